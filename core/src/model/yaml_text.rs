//! Writing YAML for a person to review.

/// `key: value` and its line end, for a key that stands `indent` spaces from the margin. The spaces
/// before the key are the caller's to write. A value of several lines becomes a block scalar.
pub fn entry(key: &str, value: &str, indent: usize) -> String {
    let fits_a_block = is_all_visible(value);
    let needs_quotes = scalar(value) != value;
    if !fits_a_block || value.trim().is_empty() || !(value.contains('\n') || needs_quotes) {
        return format!("{key}: {}\n", scalar(value));
    }
    let width = if value.starts_with(char::is_whitespace) { "2" } else { "" };
    let (body, chomping) = match value.strip_suffix('\n') {
        None => (value, "-"),
        Some(body) if body.ends_with('\n') => (body, "+"),
        Some(body) => (body, ""),
    };
    let mut text = format!("{key}: |{width}{chomping}\n");
    for line in body.split('\n') {
        let margin = if line.is_empty() { 0 } else { indent + 2 };
        text += &format!("{:margin$}{line}\n", "");
    }
    text
}

/// What to append to a file that holds `text`, so that `lines` follow a blank line and have its line ends.
pub fn addition(text: &str, lines: &str) -> String {
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    format!("{gap}{lines}").replace('\n', line_end)
}

/// Whether a reviewer would see all that these lines hold.
pub fn is_all_visible(lines: &str) -> bool {
    lines.chars().all(|c| matches!(c, '\n' | '\t') || is_visible(c))
}

/// A text on one line, in quotes unless YAML can only read it as that text.
pub fn scalar(value: &str) -> String {
    let is_word = ["null", "true", "false", "yes", "no", "on", "off", "y", "n", ".inf", ".nan"]
        .contains(&value.to_lowercase().as_str());
    let is_plain = (value.starts_with(char::is_alphabetic) || value.starts_with("./"))
        && value.chars().all(is_visible)
        && !value.ends_with([' ', ':'])
        && !value.contains(": ")
        && !value.contains(" #");
    if is_plain && !is_word { value.to_owned() } else { quoted(value) }
}

/// `["a", "b"]`.
pub fn list(items: &[String]) -> String {
    format!("[{}]", items.iter().map(|item| quoted(item)).collect::<Vec<_>>().join(", "))
}

fn quoted(value: &str) -> String {
    let mut text = String::from('"');
    for c in value.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => text.extend(c.escape_default()),
            _ if is_visible(c) => text.push(c),
            _ => text += &format!("\\u{:04x}", u32::from(c)),
        }
    }
    text + "\""
}

/// False for what YAML forbids, and for what could hide text from a reviewer or reorder it.
fn is_visible(c: char) -> bool {
    !c.is_control()
        && !matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        && !matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::model::{text, yaml};

    #[test]
    fn any_text_is_read_back_as_it_was_written() {
        let pieces = [
            "a", "null", " ", "\n", "\n", "\t", "\r", ":", "#", "-", "---", "\"", "'", "\\", "é",
            "\u{85}", "\u{202e}", "\u{1b}", "1", "./", "|", "{", "~",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let value: String =
                (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let written = entry("a", &value, 0) + &entry("b", &value, 0);
            let read: Result<BTreeMap<String, String>, _> =
                yaml::parse(&text::decode(written.as_bytes(), "").unwrap(), "");
            let expected = ["a", "b"].map(|key| (key.to_owned(), value.clone()));
            assert_eq!(read, Ok(expected.into()), "{written:?}");
        }
    }
}
