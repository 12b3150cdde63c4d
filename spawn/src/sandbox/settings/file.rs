//! Reading one settings file, and keeping what is allowed of it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::formats::{self, Allow, Format};
use super::{gradle, xml};

const MAX_FILE: u64 = 1024 * 1024;

/// What is allowed of one of the machine's files.
pub struct Selection {
    /// A tree, or for XML and scripts their text. Null if nothing is allowed.
    pub allowed: Value,
    /// Whether the file holds any word that the allowed settings do not.
    pub may_hold_login: bool,
}

/// The error says what is wrong with the file, as the rest of a sentence that starts with its name.
/// It never quotes the file.
pub fn select(path: &Path, format: Format, allow: &mut Allow<'_>) -> Result<Selection, String> {
    let text = read(path)?;
    let malformed = || format!("is not valid {}", format.name());
    // The whole text is compared, because a parser passes over comments, sections that the tool
    // does not read, and the first of two lines with the same key.
    let (allowed, content) = if format == Format::Xml {
        // XML's comments are overlooked. Maven ships a file full of them, and stops if it cannot
        // read that file.
        let document = xml::parse(&text).ok_or_else(malformed)?;
        (xml::select(&document, allow).into(), xml::values(&document))
    } else if format == Format::GradleScript {
        (gradle::select(&text, allow)?.into(), text)
    } else {
        let tree = formats::parse(format, &text).ok_or_else(malformed)?;
        (formats::select(&tree, &mut Vec::new(), allow).unwrap_or_default(), text)
    };
    let rewritten = formats::write(format, &allowed).unwrap_or_default();
    Ok(Selection { allowed, may_hold_login: has_other_words(&content, &rewritten) })
}

fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let size = File::open(path)
        .and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot be read ({})", error.kind()))?;
    if size as u64 > MAX_FILE {
        return Err(format!("is larger than the limit of {MAX_FILE} bytes"));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Words are counted, since a password may also be part of its host's name.
fn has_other_words(original: &str, rewritten: &str) -> bool {
    let kept = count_words(rewritten);
    count_words(original).iter().any(|(word, count)| count > kept.get(word).unwrap_or(&0))
}

fn count_words(text: &str) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        *counts.entry(word).or_default() += 1;
    }
    counts
}
