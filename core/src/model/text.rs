//! Decoding and shortening text.

use std::borrow::Cow;

use crate::{Error, Result};

/// A file's text, without a byte-order mark and with LF line ends. `name` is for the error.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let text = str::from_utf8(bytes).map_err(|error| {
        Error::input(format!("{name} is not UTF-8: {error}"), "save the file as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Refuses an input of more than `limit` bytes.
pub fn within(limit: usize, size: usize, name: &str) -> Result<()> {
    if size <= limit {
        return Ok(());
    }
    Err(Error::input(format!("{name} is larger than the limit of {limit} bytes"), "shorten it"))
}

/// What stands in for text that was left out.
pub const CUT: &str = "[… cut …]";

/// At most `limit` bytes: the start and the end, with a mark between them. Redact first.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let Some(room) = limit.checked_sub(CUT.len()) else { return "".into() };
    let head = text.floor_char_boundary(room / 2);
    let tail = text.ceil_char_boundary(text.len() - room / 2);
    format!("{}{CUT}{}", &text[..head], &text[tail..]).into()
}

/// One line of at most `limit` bytes.
pub fn one_line(text: &str, limit: usize) -> String {
    shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), limit).into_owned()
}

/// Whether it is a control character other than a tab, or a mark that reorders text.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Wraps the text in a Markdown code fence that the text cannot close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// Quotes each text and joins them with commas, as in `"a", "b"`.
pub fn quoted(items: &[String]) -> String {
    items.iter().map(|item| format!("{item:?}")).collect::<Vec<_>>().join(", ")
}

/// Whether a script has a path from the repository's root as one of its words, or as a word's end.
pub fn names_path(script: &str, path: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    script.match_indices(path).any(|(start, _)| {
        let (before, after) = (&script[..start], &script[start + path.len()..]);
        !before.ends_with(is_in_name) && !after.starts_with(is_in_name) && !after.starts_with('/')
    })
}

/// The first few of a list, and how many more there are.
pub fn some_of(items: &[impl AsRef<str>]) -> String {
    const FEW: usize = 8;
    let listed = items.iter().take(FEW).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() > FEW { format!("{listed} and {} more", items.len() - FEW) } else { listed }
}

/// A number with its noun, as in `1 check` or `2 checks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_both_ends_within_any_limit() {
        let text = format!("start{}end", "é漢🙂".repeat(20));
        for limit in 0..text.len() {
            let short = shorten(&text, limit);
            assert!(short.len() <= limit);
            if limit > 30 {
                assert!(short.starts_with("start") && short.contains(CUT));
                assert!(short.ends_with("end"));
            }
        }
        assert_eq!(shorten(&text, text.len()), text);
    }
}
