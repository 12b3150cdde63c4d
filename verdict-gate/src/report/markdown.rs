//! Untrusted text in Markdown, where it stays text.

use proofrun_core::model::text;

/// Invisible, and enough to stop GitHub from seeing a mention, a reference or a link.
const BREAK: &str = "&#8288;";

/// One line for a paragraph, a table cell or an HTML element. Only paired backticks keep their meaning.
pub fn inline(raw: &str, limit: usize) -> String {
    let line = text::one_line(&printable(raw), limit);
    // GitHub reads what is between two dollar signs as a formula, unless they are in elements.
    let dollar = if line.matches('$').count() > 1 { "<span>$</span>" } else { "$" };
    let prose = |piece: &str| escape(piece).replace('$', dollar);
    if !line.matches('`').count().is_multiple_of(2) {
        return prose(&line);
    }
    let piece = |(index, piece): (usize, &str)| {
        if index % 2 == 1 { format!("<code>{}</code>", escape(piece)) } else { prose(piece) }
    };
    line.split('`').enumerate().map(piece).collect()
}

/// Up to ten names, as code.
pub fn list(names: &[String]) -> String {
    let mut shown: Vec<_> = names.iter().take(10).map(|name| code(name, 120)).collect();
    shown.extend((names.len() > 10).then(|| format!("and {} more", names.len() - 10)));
    shown.join(", ")
}

/// One line of code, such as a path.
pub fn code(raw: &str, limit: usize) -> String {
    format!("<code>{}</code>", escape(&text::one_line(&printable(raw), limit)))
}

/// A repository's file as part of an address.
pub fn url_path(path: &str) -> String {
    let encode = |byte: u8| match byte {
        b'/' | b'.' | b'-' | b'_' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}

/// Entities, unlike backslashes, work both in Markdown and inside HTML.
fn escape(line: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        let follows = |word: &str| {
            before
                .get(at.saturating_sub(word.len())..)
                .is_some_and(|end| end.eq_ignore_ascii_case(word))
        };
        match c {
            '_' if before.ends_with(char::is_alphanumeric)
                && after.starts_with(char::is_alphanumeric) =>
            {
                escaped.push(c)
            }
            '&' | '<' | '>' | '\\' | '`' | '*' | '_' | '~' | '[' | ']' | '|' => {
                escaped += &format!("&#{};", c as u32)
            }
            '@' | '#' => escaped += &format!("{BREAK}{c}{BREAK}"),
            '-' | '+' | '=' | '/' if at == 0 => escaped += &format!("&#{};", c as u32),
            ':' if after.starts_with("//") => escaped += &format!(":{BREAK}"),
            '.' if follows("www") => escaped += &format!("{BREAK}."),
            '-' if follows("gh") => escaped += &format!("{BREAK}-"),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A code block whose fence is longer than any run of backticks inside it.
pub fn fence(language: &str, raw: &str) -> String {
    let body = printable(raw);
    let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", body.trim_end_matches('\n'))
}

/// `title` is already safe, and `body` ends with a blank line.
pub fn fold(title: &str, body: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{body}</details>\n\n")
}

/// Blocks side by side. Each title is already safe, and each body ends with a blank line.
pub fn columns(columns: &[(String, String)]) -> String {
    let (mut titles, mut bodies) = (String::new(), String::new());
    for (title, body) in columns {
        titles += &format!("<th align=\"left\">{title}</th>");
        bodies += &format!("<td valign=\"top\">\n\n{body}</td>");
    }
    format!("<table><tr>{titles}</tr><tr>{bodies}</tr></table>\n\n")
}

/// Without colour codes, control characters, or marks that reorder text.
fn printable(raw: &str) -> String {
    let lines = raw
        .split('\n')
        .map(|line| anstream::adapter::strip_str(line).to_string().replace(text::is_hidden, ""));
    lines.collect::<Vec<_>>().join("\n")
}
