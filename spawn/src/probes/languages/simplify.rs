//! Hides from the grammars of JavaScript and TypeScript the common things that they refuse. Each
//! stand-in has the length of what it hides, and still parses wherever else it matches.

use super::super::language::Script;

/// How many bytes are searched for the end of a list of type parameters.
const MAX_TYPE_PARAMETERS: usize = 500;

pub fn simplify(mut script: Script<'_>) -> Script<'_> {
    let code = &script.code;
    let mut bytes = code.as_bytes().to_vec();
    hide_ampersands(code, &mut bytes);
    hide_imported_types(code, &mut bytes);
    hide_exports_of_all_types(code, &mut bytes);
    // With JSX, a line that starts with `<` is far more often a tag.
    if script.grammar == tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into() {
        hide_leading_type_parameters(code, &mut bytes);
    }
    script.simplified = String::from_utf8(bytes).ok();
    script
}

/// The `&` of `href="?a=1&b=2"` becomes `|`.
fn hide_ampersands(code: &str, bytes: &mut [u8]) {
    for (at, _) in code.match_indices('&') {
        if code[at + 1..].starts_with(char::is_alphabetic) && !code[..at].ends_with(['&', ')']) {
            bytes[at] = b'|';
        }
    }
}

/// The `import("a")` of a type becomes a name.
fn hide_imported_types(code: &str, bytes: &mut [u8]) {
    for (at, opening) in code.match_indices("import(") {
        let Some(path) = code[at + opening.len()..].strip_prefix(['"', '\'']) else { continue };
        let is_in_path = |it: char| it.is_ascii_alphanumeric() || "@$#~./_-:".contains(it);
        let rest = path.trim_start_matches(is_in_path);
        if let Some(rest) = rest.strip_prefix("\")").or(rest.strip_prefix("')")) {
            bytes[at..code.len() - rest.len()].fill(b'_');
        }
    }
}

/// `export type * as a from` becomes `export type{_ as a}from`, and likewise with no `as`.
fn hide_exports_of_all_types(code: &str, bytes: &mut [u8]) {
    for (at, opening) in code.match_indices("export type *") {
        let end = at + opening.len();
        let rest = &code[end..];
        let rest = rest.strip_prefix(" as ").map_or(rest, |name| {
            name.trim_start_matches(|it: char| it.is_alphanumeric() || "_$".contains(it))
        });
        if rest.starts_with(" from") {
            bytes[end - " *".len()..end].copy_from_slice(b"{_");
            bytes[code.len() - rest.len()] = b'}';
        }
    }
}

/// In an interface with no semicolons, the grammar joins a line such as `<T>(item: T): T` to the
/// type that ends the line before. So the `<T>(` becomes `(__,`, which is one more parameter.
fn hide_leading_type_parameters(code: &str, bytes: &mut [u8]) {
    let mut hidden_until = 0;
    for (at, _) in code.match_indices('<') {
        if at < hidden_until || !code[..at].trim_end_matches([' ', '\t']).ends_with('\n') {
            continue;
        }
        if let Some(length) = type_parameters_length(&code.as_bytes()[at..]) {
            hidden_until = at + length;
            bytes[at] = b'(';
            bytes[at + 1..hidden_until].fill(b'_');
            bytes[hidden_until] = b',';
        }
    }
}

/// The length of the `<...>` that starts some code, if a `(` follows it.
fn type_parameters_length(code: &[u8]) -> Option<usize> {
    let mut depth = 0;
    for (at, byte) in code.iter().enumerate().take(MAX_TYPE_PARAMETERS) {
        match byte {
            // The `<` may be in a comment or a template, whose end must not be hidden.
            b'/' | b'`' | b'$' | b';' => return None,
            b'<' => depth += 1,
            b'>' if code[at - 1] != b'=' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return (code.get(at + 1) == Some(&b'(')).then_some(at + 1);
        }
    }
    None
}
