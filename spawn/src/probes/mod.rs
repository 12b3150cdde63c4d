//! Puts a probe before each changed statement of a source file, and at the entry of each changed
//! function. It does no I/O, and uses nothing else of proofrun.

mod types;

mod syntax;

mod language;

mod languages;

mod outline;

mod changes;

mod insert;

#[cfg(test)]
mod tests;

use std::path::Path;

pub use types::*;

use language::Language;
use outline::Outline;
use syntax::{Parsed, Syntax};

/// The size of the largest file that is probed.
pub const MAX_BYTES: usize = 1 << 20;

/// A file whose lines have more bytes than this, on average, is minified.
pub const MAX_MEAN_LINE: usize = 500;

/// A smaller file is never taken for minified, since one long string could make it seem so.
const MIN_MINIFIED_BYTES: usize = 16 << 10;

/// The most changed statements and functions that one file can have.
pub const MAX_CHANGES: usize = 20_000;

/// Whether a file is in one of the table's languages.
pub fn is_source(path: &Path, text: &[u8]) -> bool {
    languages::recognise(path, text).is_some()
}

/// Finds what changed in a file, and returns its text with the probes in place.
pub fn place(source: Source<'_>, target: Target<'_>) -> Placement {
    let Some(language) = languages::recognise(source.path, source.new) else {
        return Placement::NoStatement;
    };
    if source.old == Some(source.new) || source.new.trim_ascii().is_empty() {
        return Placement::NoStatement;
    }
    place_in(language, source, target).unwrap_or_else(Placement::Unprobed)
}

fn place_in(
    language: &Language,
    source: Source<'_>,
    target: Target<'_>,
) -> Result<Placement, Unprobed> {
    let text = readable(source.new)?;
    let script = (language.script)(text);
    let parsed = Parsed::new(&script.grammar, script.parser_input())?;
    let syntax = Syntax::new(&parsed, &script.code)?;
    let new = Outline::new(language, &syntax, &script.markup);

    // If the base's text cannot be read, the whole file counts as changed.
    let old = source.old.and_then(|old| {
        let text = readable(old).ok()?;
        let script = (language.script)(text);
        let parsed = parsed.other_version(&script.grammar, script.parser_input()).ok()?;
        let syntax = Syntax::new(&parsed, &script.code).ok()?;
        Some((Outline::new(language, &syntax, &script.markup), without_comments(text, &syntax)))
    });
    let (old, old_lines) = old.unwrap_or_default();
    if !old_lines.is_empty() && old.digest == new.digest {
        let has_same_lines = old_lines == without_comments(text, &syntax);
        return Ok(if has_same_lines { Placement::Unchanged } else { Placement::Reformatted });
    }

    let changes = changes::between(&old, &new);
    if changes.functions.len() + changes.statements.len() > MAX_CHANGES {
        return Err(Unprobed::TooLarge);
    }
    if changes.touch_an_error || (changes.add_an_error && !language.tolerates_errors) {
        return Err(Unprobed::DoesNotParse);
    }
    // Even an old error may hold what changed.
    let may_be_swallowed = !new.errors.is_empty() && !language.tolerates_errors;
    match insert::probes(language, text, &syntax, &changes, target) {
        Some(file) => Ok(Placement::Probed(file)),
        None if changes.add_an_error || may_be_swallowed => Err(Unprobed::DoesNotParse),
        None => Ok(Placement::NoStatement),
    }
}

/// The lines that hold more than comments, with their indentation and any CR at their end.
fn without_comments(text: &str, syntax: &Syntax<'_>) -> Vec<String> {
    let (mut code, mut from) = (String::new(), 0);
    for comment in syntax.root().subtree().filter(|node| node.kind().ends_with("comment")) {
        if comment.start() >= from {
            code += &text[from..comment.start()];
            // Some grammars take the end of the line for a part of its comment.
            from = comment.start() + comment.text().trim_end().len();
        }
    }
    code += &text[from..];
    let lines = code.split_inclusive('\n').filter(|line| !line.trim().is_empty());
    lines
        .map(|line| {
            format!("{}{}", line.trim_end(), if line.ends_with("\r\n") { "\r" } else { "" })
        })
        .collect()
}

fn readable(bytes: &[u8]) -> Result<&str, Unprobed> {
    if bytes.len() > MAX_BYTES {
        return Err(Unprobed::TooLarge);
    }
    // UTF-16 without a byte order mark can be valid UTF-8, but is full of NULs.
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or(Unprobed::NotUtf8)?;
    if text.len() > MIN_MINIFIED_BYTES.max(MAX_MEAN_LINE * text.lines().count()) {
        return Err(Unprobed::Minified);
    }
    Ok(text)
}
