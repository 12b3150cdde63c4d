//! Spoiling a file, so that software which needs it stops working.
//!
//! Source code keeps its text, so a command that only reads it, such as `grep`, gives the same
//! result as before and is seen to prove nothing. Pages, styles and other data are emptied, since
//! most parsers of those would pass over a stray line.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::sandbox::{FileContent, FileEdit, Snapshot};

/// No language lets a file start so. PHP prints what comes before its tag, so the tag has its own
/// stray brackets. The open ones are for SQL clients, which go on after a statement that fails.
const STRAY_TEXT: &str = ")]} <?php )]} spoiled by proofrun ((( ";
/// A larger file is not source code.
const MAX_SOURCE: u64 = 4 * 1024 * 1024;

/// Any other text is taken for source code, which errs toward refusing a check that only reads it.
const DATA_EXTENSIONS: &str = "\
    html htm xhtml svg css scss sass less styl \
    md markdown mdx rst adoc txt tex \
    j2 jinja jinja2 njk twig liquid hbs handlebars mustache ejs erb haml slim pug tmpl tpl gohtml \
    tera eta edge vm tt gotmpl jsp cshtml razor eex heex leex latte mako mjml eml text prompt \
    template in example sample dist xlf xliff arb strings resx ics vtt srt dat \
    json jsonc json5 jsonl ndjson geojson webmanifest yaml yml toml xml plist \
    ini cfg conf config properties env lock sum mod csv tsv po pot ftl snap golden";

/// Where the stray text goes. A check that only reads a file passes under at least one of these.
#[derive(Clone, Copy)]
pub enum Placement {
    /// Every line keeps its text, and moves down by one.
    OwnLine,
    /// Every line keeps its number, and only the first is altered.
    FirstLine,
}

/// `None` for a link, and for data that is empty already.
pub fn spoil(checkout: &Snapshot, path: &Path, placement: Placement) -> Option<FileEdit> {
    let mut file = checkout.open_clean(path)?;
    let about = file.metadata().ok().filter(|about| about.is_file())?;
    let executable = about.permissions().mode() & 0o100 != 0;
    let mut text = Vec::new();
    let may_be_source = !is_named_as_data(path) && about.len() <= MAX_SOURCE;
    if may_be_source {
        file.read_to_end(&mut text).ok()?;
    }
    let is_source = may_be_source && !text.contains(&0);
    let bytes = match placement {
        _ if about.len() == 0 && !is_source => return None,
        // A shell would take an empty program for one that succeeds.
        _ if !is_source && executable && !is_named_as_data(path) => STRAY_TEXT.into(),
        _ if !is_source => Vec::new(),
        Placement::OwnLine => [STRAY_TEXT.as_bytes(), b"\n", &text].concat(),
        Placement::FirstLine => [STRAY_TEXT.as_bytes(), &text].concat(),
    };
    Some(FileEdit { path: path.to_owned(), content: FileContent::File { bytes, executable } })
}

/// Of names with no extension, those like `.env` are settings, and those like `VERSION` are text.
fn is_named_as_data(path: &Path) -> bool {
    match path.extension() {
        Some(extension) => DATA_EXTENSIONS.split(' ').any(|it| extension.eq_ignore_ascii_case(it)),
        None => path.file_name().map(|name| name.as_encoded_bytes()).is_some_and(|name| {
            name.starts_with(b".") || name.iter().all(|it| it.is_ascii_uppercase() || *it == b'_')
        }),
    }
}
