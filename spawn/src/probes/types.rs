//! What the prober is given, and what it returns.

use std::ops::RangeInclusive;
use std::path::Path;

/// In a browser page, a hit is `console.debug` of this prefix followed by `{file}-{probe}`.
pub const PAGE_PREFIX: &str = "proofrun-probe ";

/// A changed file.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub path: &'a Path,
    /// The base's text, or `None` if the file is new.
    pub old: Option<&'a [u8]>,
    pub new: &'a [u8],
}

/// Where a file's hits go. A hit is the making of the folder `{folder}/{file}-{probe}`.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// An absolute path. While it does not exist, as during a build, a hit does nothing.
    pub folder: &'a str,
    pub file: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Only comments and blank lines differ.
    Unchanged,
    /// The grammar sees the same code. It is more lenient than the language, which may not.
    Reformatted,
    /// The language is unknown, or what changed holds no statement that can take a probe.
    NoStatement,
    /// Source in a known language that could not be probed.
    Unprobed(Unprobed),
    Probed(ProbedFile),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unprobed {
    DoesNotParse,
    /// It has too many bytes or changes, is nested too deeply, or takes too much scanning.
    TooLarge,
    Minified,
    /// It has another encoding, or holds a NUL.
    NotUtf8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProbedFile {
    pub text: Vec<u8>,
    pub functions: Vec<Function>,
    pub statements: Vec<Statement>,
    /// The probe that is hit when the file is loaded, in languages where that can be seen.
    pub load: Option<usize>,
}

/// A changed function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    pub line: usize,
    /// Whether it is test code inside a source file.
    pub is_test: bool,
    /// The probe that is hit when the function is entered.
    pub probe: usize,
}

/// A changed statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// Lines of the new text, from 1. Those of a compound statement leave out its body.
    pub lines: RangeInclusive<usize>,
    /// An index into the file's `functions`.
    pub function: Option<usize>,
    /// It is `None` if no probe can stand there.
    pub probe: Option<usize>,
}
