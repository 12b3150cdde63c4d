//! Takes the scripts out of a Vue or Svelte component.

use std::ops::Range;

use super::super::language::Script;

/// The languages that a script can name. Of two scripts, the one later in this list decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dialect {
    JavaScript,
    TypeScript,
    Tsx,
}

struct Element {
    /// Where its opening tag starts.
    start: usize,
    content: Range<usize>,
    /// It is `None` if the content is data, or is in another language.
    dialect: Option<Dialect>,
}

pub fn script(text: &str) -> Script<'_> {
    let mut code = String::with_capacity(text.len());
    let mut markup = String::new();
    let mut dialect = Dialect::JavaScript;
    let mut at = 0;
    while let Some(character) = text[at..].chars().next() {
        if text[at..].starts_with("<!--") {
            let end = text[at..].find("-->").map(|length| at + length + "-->".len());
            if end.is_none() {
                markup += &text[at..];
            }
            at = end.unwrap_or(text.len());
        } else if let Some(element) = element_at(text, at) {
            let Element { start, content, .. } = &element;
            markup += &text[*start..content.start];
            if let Some(own) = element.dialect {
                dialect = dialect.max(own);
                // The tag becomes an empty block, which keeps each probe inside its own script.
                blank(&mut code, text, *start);
                code.push('{');
                blank(&mut code, text, content.start - 1);
                code.push('}');
                code += &text[content.clone()];
            } else {
                markup += &text[content.clone()];
            }
            at = content.end;
        } else {
            markup.push(character);
            at += character.len_utf8();
        }
    }
    blank(&mut code, text, text.len());
    let grammar = match dialect {
        Dialect::JavaScript => tree_sitter_javascript::LANGUAGE,
        Dialect::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Dialect::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
    };
    let words: Vec<_> = markup.trim_start_matches('\u{feff}').split_ascii_whitespace().collect();
    Script { grammar: grammar.into(), code: code.into(), simplified: None, markup: words.join(" ") }
}

/// Extends the code up to an offset of the text, with only that text's line breaks.
fn blank(code: &mut String, text: &str, until: usize) {
    let bytes = &text.as_bytes()[code.len()..until];
    code.extend(bytes.iter().map(|&byte| if byte == b'\n' { '\n' } else { ' ' }));
}

/// The script element that starts at an offset. One that is indented, or follows other text, is a
/// part of the template. One that is never closed takes the rest of the file.
fn element_at(text: &str, start: usize) -> Option<Element> {
    let rest = text[start..].strip_prefix("<script")?;
    let is_outermost = start == 0 || text[..start].ends_with(['\n', '>', '\u{feff}']);
    if !is_outermost || !rest.starts_with(|next: char| next.is_ascii_whitespace() || next == '>') {
        return None;
    }
    let Some(length) = attributes_length(rest) else {
        return Some(Element { start, content: start..text.len(), dialect: None });
    };
    let attributes = &rest[..length];
    let from = start + "<script>".len() + length;
    if attributes.ends_with('/') {
        return Some(Element { start, content: from..from, dialect: None });
    }
    let to = text[from..].find("</script").map_or(text.len(), |length| from + length);
    let dialect = match attribute(attributes, "lang").or(attribute(attributes, "type")) {
        None | Some("js" | "jsx" | "javascript" | "module" | "text/javascript") => {
            Some(Dialect::JavaScript)
        }
        Some("ts" | "typescript" | "text/typescript") => Some(Dialect::TypeScript),
        Some("tsx") => Some(Dialect::Tsx),
        Some(_) => None,
    };
    Some(Element { start, content: from..to, dialect })
}

/// The offset of the `>` that ends a tag. A quoted value can hold one too, as `generic` does.
fn attributes_length(tag: &str) -> Option<usize> {
    let mut quote = None;
    tag.bytes().position(|byte| {
        match quote {
            None if byte == b'"' || byte == b'\'' => quote = Some(byte),
            Some(open) if byte == open => quote = None,
            _ => {}
        }
        quote.is_none() && byte == b'>'
    })
}

fn attribute<'a>(attributes: &'a str, name: &str) -> Option<&'a str> {
    let mut words = attributes.split_ascii_whitespace();
    let value = words.find_map(|word| word.strip_prefix(name)?.strip_prefix('='))?;
    Some(value.trim_matches(['"', '\'']))
}
