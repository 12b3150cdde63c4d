//! The table of languages.

mod component;
mod simplify;

mod bash;
mod c;
mod go;
mod java;
mod javascript;
mod php;
mod python;
mod ruby;
mod rust;

use std::path::Path;

use super::language::Language;

const TABLE: &[&Language] = &[
    &python::PYTHON,
    &javascript::JAVASCRIPT,
    &javascript::TYPESCRIPT,
    &javascript::TSX,
    &javascript::COMPONENT,
    &go::GO,
    &rust::RUST,
    &java::JAVA,
    &ruby::RUBY,
    &php::PHP,
    &c::C,
    &bash::BASH,
];

/// Finds a file's language by its extension or, if it has none, by its shebang.
pub fn recognise(path: &Path, text: &[u8]) -> Option<&'static Language> {
    let mut table = TABLE.iter().copied();
    match path.extension() {
        Some(_) if javascript::is_declaration_file(path) => None,
        Some(extension) => table.find(|row| row.extensions.iter().any(|known| extension == *known)),
        None => {
            let interpreter = interpreter(text)?;
            table.find(|row| row.interpreters.contains(&interpreter))
        }
    }
}

/// The program that a shebang names, without its folder and its version.
fn interpreter(text: &[u8]) -> Option<&str> {
    let line = text.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let words = str::from_utf8(line).ok()?.split_whitespace();
    let words = words.filter(|word| !word.starts_with('-') && !word.contains('='));
    let program = words.filter_map(|word| word.rsplit('/').next()).find(|name| *name != "env")?;
    Some(program.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.'))
}
