//! Writing a new Gradle init script from one that names repositories.
//!
//! Gradle has no setting for a mirror, so people set one in a script. The new script keeps the
//! code, and loses its comments and its `credentials` blocks. A login can then only be in a literal,
//! so each literal must be an address, or be in a place that is known to be harmless. A script with
//! any other is left out whole, since a part of it could do something else.

use super::address;
use super::formats::Allow;

/// Calls and blocks that only give a repository its login.
const LOGINS: [&str; 2] = ["credentials", "authentication"];
const DECLARATIONS: [&str; 5] = ["def", "val", "var", "String", "final"];
/// The text after these is for people, and is emptied.
const MESSAGES: &str = "println print lifecycle quiet info warn debug";
/// The text after these names a repository, or the packages in one.
const LABELS: &str =
    "name setName includeGroup excludeGroup includeGroupByRegex excludeGroupByRegex
    includeGroupAndSubgroups excludeGroupAndSubgroups";
/// A longer number could be a password.
const MAX_DIGITS: usize = 5;
const UNKNOWN: &str = "has text or syntax besides its addresses, which could be a login";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    Text {
        quote: &'a str,
        text: &'a str,
    },
    /// Any other character, white space included.
    Mark(char),
}

/// The new script, unless this one names no repository. The error is the rest of a sentence that
/// starts with the file's name.
pub fn select(script: &str, allow: &mut Allow<'_>) -> Result<Option<String>, String> {
    if !script.to_ascii_lowercase().contains("repositories") {
        return Ok(None);
    }
    let tokens = without_unused_variables(&without_logins(&tokens(script).ok_or(UNKNOWN)?));
    let mut addresses = Vec::new();
    let mut pieces = Vec::new();
    let mut last_word = "";
    for token in tokens {
        pieces.push(match token {
            Token::Word(word) if is_long_number(word) => return Err(UNKNOWN.into()),
            Token::Word(word) => {
                last_word = word;
                word.to_owned()
            }
            Token::Mark(mark) => {
                last_word = if " \t(=".contains(mark) { last_word } else { "" };
                mark.to_string()
            }
            Token::Text { quote, .. } if is_one_of(MESSAGES, last_word) => quote.repeat(2),
            Token::Text { quote, text } if is_address(text) => {
                addresses.push((pieces.len(), quote, text));
                String::new()
            }
            Token::Text { quote, text } if is_one_of(LABELS, last_word) || is_path(text) => {
                format!("{quote}{text}{quote}")
            }
            Token::Text { .. } => return Err(UNKNOWN.into()),
        });
    }
    if addresses.is_empty() {
        return Err("does not spell out the address of its repositories".into());
    }
    // Last, because an allowed address is opened to runs.
    for (index, quote, text) in addresses {
        let address = allow(&["url".into()], text).ok_or(UNKNOWN)?;
        pieces[index] = format!("{quote}{address}{quote}");
    }
    Ok(Some(pieces.concat()))
}

fn is_one_of(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

fn is_long_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit()) && word.len() > MAX_DIGITS
}

fn is_address(text: &str) -> bool {
    ["https://", "http://", "file://"].iter().any(|scheme| text.starts_with(scheme))
        && !text.contains(|c: char| c.is_whitespace() || "'\"".contains(c))
}

/// Whether it is the rest of an address that a variable starts, as in `"$mirror/releases"`.
fn is_path(text: &str) -> bool {
    let Some((start, path)) = text.split_once('/') else { return false };
    let variable = start.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
    variable.map_or(start.is_empty(), |name| name.chars().all(is_in_word))
        && path.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "/-_.".contains(c))
        && !path.split(['/', '-', '_', '.']).any(address::looks_random)
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The script without its comments. Groovy also has literals between slashes, which cannot be told
/// from division without parsing it, so a script with a bare slash has no tokens.
fn tokens(mut rest: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        if rest.starts_with("//") {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        } else if let Some(comment) = rest.strip_prefix("/*") {
            // Kotlin's comments nest, and Groovy's do not.
            rest = comment.split_once("*/").filter(|(inside, _)| !inside.contains("/*"))?.1;
            tokens.push(Token::Mark(' '));
        } else if first == '/' || first == '`' {
            return None;
        } else if let Some(quote) =
            ["\"\"\"", "'''", "\"", "'"].into_iter().find(|it| rest.starts_with(it))
        {
            let inside = &rest[quote.len()..];
            let (text, after) = inside.split_at(end_of_text(inside, quote)?);
            tokens.push(Token::Text { quote, text });
            rest = &after[quote.len()..];
        } else if is_in_word(first) {
            let (word, after) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
            tokens.push(Token::Word(word));
            rest = after;
        } else {
            tokens.push(Token::Mark(first));
            rest = &rest[first.len_utf8()..];
        }
    }
    Some(tokens)
}

/// Where the closing `quote` is. One inside `${...}` does not count.
fn end_of_text(inside: &str, quote: &str) -> Option<usize> {
    let mut depth = 0;
    let mut characters = inside.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '{' if depth > 0 || quote.starts_with('"') && inside[..at].ends_with('$') => depth += 1,
            '}' if depth > 0 => depth -= 1,
            _ if depth == 0 && inside[at..].starts_with(quote) => return Some(at),
            _ => {}
        }
    }
    None
}

fn without_logins<'a>(mut tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut kept = Vec::new();
    while let Some((first, rest)) = tokens.split_first() {
        let is_statement = kept.last() != Some(&Token::Mark('.'));
        let is_login = matches!(first, Token::Word(word) if LOGINS.contains(word)) && is_statement;
        if is_login && let Some(after) = after_group(rest) {
            // Both `credentials(Kind)` and `credentials(Kind) { ... }` are written.
            tokens = after_group(after).unwrap_or(after);
        } else {
            kept.push(*first);
            tokens = rest;
        }
    }
    kept
}

/// What follows the brackets or braces that `tokens` start with.
fn after_group<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let start = tokens.iter().position(|it| !matches!(it, Token::Mark(' ' | '\t')))?;
    if nesting(&tokens[start]) != 1 {
        return None;
    }
    let mut depth = 0;
    let length = tokens[start..].iter().position(|token| {
        depth += nesting(token);
        depth == 0
    })?;
    Some(&tokens[start + length + 1..])
}

fn nesting(token: &Token<'_>) -> i32 {
    match token {
        Token::Mark('(' | '{' | '[') => 1,
        Token::Mark(')' | '}' | ']') => -1,
        _ => 0,
    }
}

/// Drops each line that declares a variable which nothing uses, as one for a password now is.
fn without_unused_variables<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut uses = std::collections::HashMap::<_, usize>::new();
    for token in tokens {
        let (Token::Word(text) | Token::Text { text, .. }) = token else { continue };
        for word in text.split(|c| !is_in_word(c)) {
            *uses.entry(word).or_default() += 1;
        }
    }
    let is_unused = |line: &[Token<'_>]| {
        let mut words = line.iter().filter(|it| !matches!(it, Token::Mark(' ' | '\t')));
        matches!(words.next(), Some(Token::Word(word)) if DECLARATIONS.contains(word))
            && matches!(words.next(), Some(Token::Word(name)) if uses.get(name) == Some(&1))
            && !line.contains(&Token::Mark(';'))
            && line.iter().map(nesting).sum::<i32>() == 0
    };
    let lines = tokens.split_inclusive(|token| *token == Token::Mark('\n'));
    lines.filter(|line| !is_unused(line)).flatten().copied().collect()
}
