//! The images that a command saved, as an agent is shown them.

use std::io::Read;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofrun_core::model::text;
use proofrun_core::secrets::redact;
use serde_json::{Value, json};

use crate::sandbox::artifacts::{self, Artifact};

/// The vendors take images of up to 5 MB in base64.
const MAX_BYTES: u64 = 3_500_000;
/// How many one tool call shows.
const MAX_IMAGES: usize = 4;
/// How many of the others it names.
const MAX_NAMED: usize = 40;
const MAX_NAME: usize = 200;

/// Text, as MCP content.
pub fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// An image that is read only if there is room to show it.
pub struct Image<'a> {
    /// What the agent is told that it is.
    pub name: String,
    /// Gives nothing if it is too large.
    pub read: Box<dyn FnOnce() -> Option<Vec<u8>> + 'a>,
}

impl<'a> Image<'a> {
    /// The images in `folder` that were not there `before`.
    pub fn new_in(folder: &'a Path, before: &[Artifact]) -> Vec<Self> {
        let mut saved = artifacts::list(folder);
        saved.retain(|file| before.binary_search(file).is_err());
        let image = |file: Artifact| {
            let start = artifacts::open(folder, &file)?;
            let (name, size) = (file.name.clone(), file.size);
            Self::of_file(&name, start, size, move || artifacts::read(folder, &file))
        };
        saved.into_iter().filter_map(image).collect()
    }

    /// Absent unless `start` begins as an image does.
    pub fn of_file(
        path: &Path,
        mut start: impl Read,
        size: u64,
        read: impl FnOnce() -> Option<Vec<u8>> + 'a,
    ) -> Option<Self> {
        let mut signature = [0; 4];
        start.read_exact(&mut signature).ok()?;
        media_type(&signature)?;
        let name = text::one_line(&redact::text(&path.to_string_lossy()), MAX_NAME);
        Some(Self { name, read: Box::new(move || (size <= MAX_BYTES).then(read)?) })
    }
}

/// The first few images as MCP content, each after its name, and then the names of the rest.
pub fn show<'a>(images: impl IntoIterator<Item = Image<'a>>) -> Vec<Value> {
    let (mut content, mut shown, mut left_out) = (Vec::new(), 0, Vec::new());
    for Image { name, read } in images {
        if shown == MAX_IMAGES {
            left_out.push(name);
            continue;
        }
        let bytes = read().filter(|bytes| bytes.len() as u64 <= MAX_BYTES);
        match bytes.map(artifacts::cleaned) {
            None => left_out.push(format!("{name} (too large)")),
            Some(None) => left_out.push(format!("{name} (its file holds a secret)")),
            Some(Some(bytes)) => {
                let (kind, data) = (media_type(&bytes), STANDARD.encode(&bytes));
                content.push(words(&format!("Image {}: {name}", shown + 1)));
                content.push(json!({"type": "image", "mimeType": kind, "data": data}));
                shown += 1;
            }
        }
    }
    if let Some(more @ 1..) = left_out.len().checked_sub(MAX_NAMED) {
        left_out.splice(MAX_NAMED.., [format!("and {more} more")]);
    }
    if !left_out.is_empty() {
        content.push(words(&format!(
            "Images that were left out: {}. One call shows {MAX_IMAGES}, so `touch` one to see it.",
            left_out.join("; ")
        )));
    }
    content
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        _ => None,
    }
}
