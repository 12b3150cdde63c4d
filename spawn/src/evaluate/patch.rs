//! Fitting a change's patch into a prompt, by whole files and with moved code marked.

use std::collections::HashSet;
use std::io::{self, BufRead};

use proofrun_core::secrets::redact;

/// Lines have moved if this many in a row were removed in one place and added in another,
const MOVED_LINES: usize = 4;
/// and they have at least this many letters and digits, which closing brackets do not.
const MOVED_LETTERS: usize = 40;

pub struct Patch {
    pub text: String,
    /// Whether `text` has lines that start with `<` or `>`, in place of `-` or `+`.
    pub has_moves: bool,
    /// The files for which there was no room, the most important first.
    pub left_out: Vec<String>,
}

/// What a file is, in the order in which files are given room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Source,
    Test,
    Document,
    Generated,
}

impl Kind {
    fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let ends = |endings: &str| endings.split(' ').any(|it| name.to_lowercase().ends_with(it));
        let is_test_word = |word: &str| {
            ["test", "tests", "spec", "specs", "testdata", "fixtures", "e2e"].contains(&word)
                || word.ends_with("Test")
                || word.ends_with("Tests")
        };
        if ends(".lock -lock.json -lock.yaml .lock.json shrinkwrap.json go.sum .min.js .map .snap")
        {
            Self::Generated
        } else if path.split(['/', '.', '_', '-']).any(is_test_word) {
            Self::Test
        } else if ends(".md .rst .adoc") {
            Self::Document
        } else {
            Self::Source
        }
    }
}

pub fn is_test(path: &str) -> bool {
    Kind::of(path) == Kind::Test
}

impl Patch {
    /// Reads git's patch for `paths`, which are in its order. Little more than `limit` bytes of each
    /// kind of file is ever held.
    pub fn read(patch: impl BufRead, paths: Vec<String>, limit: usize) -> io::Result<Self> {
        let mut files: Vec<_> = paths.into_iter().map(|it| (Kind::of(&it), it, None)).collect();
        let (mut room, mut lines) = ([limit; 4], patch.split(b'\n'));
        let mut header = lines.next().transpose()?;
        for (kind, _, kept) in &mut files {
            let Some(first) = header.take() else { break };
            let (room, mut bytes) = (&mut room[*kind as usize], first.clone());
            for line in lines.by_ref() {
                let line = line?;
                // A file that becomes a link has two parts, under the same header.
                if line.starts_with(b"diff --git ") && line != first {
                    header = Some(line);
                    break;
                }
                if bytes.len() <= *room {
                    bytes.push(b'\n');
                    bytes.extend(line);
                }
            }
            if bytes.len() <= *room {
                *room -= bytes.len();
                *kept = Some(bytes);
            }
        }

        files.sort_by_key(|(kind, ..)| *kind);
        let (mut shown, mut left_out) = (Vec::new(), Vec::new());
        for (_, path, kept) in files {
            match kept.filter(|bytes| shown.len() + bytes.len() <= limit) {
                Some(bytes) => shown.extend(bytes.into_iter().chain([b'\n'])),
                None => left_out.push(path),
            }
        }
        let plain = redact::excerpt(&shown, 0..shown.len());
        let text = mark_moves(&plain);
        Ok(Self { has_moves: text != plain, text, left_out })
    }
}

fn mark_moves(patch: &str) -> String {
    let lines: Vec<_> = patch.split_inclusive('\n').collect();
    let block = |start: usize, sign: char| -> Option<String> {
        let lines = lines.get(start..start + MOVED_LINES)?.iter();
        let block: String = lines.map(|line| line.strip_prefix(sign)).collect::<Option<_>>()?;
        (block.chars().filter(|it| it.is_alphanumeric()).count() >= MOVED_LETTERS).then_some(block)
    };
    let mut marked: Vec<_> = lines.iter().map(|line| (*line).to_owned()).collect();
    for (sign, opposite, mark) in [('-', '+', "<"), ('+', '-', ">")] {
        let elsewhere: HashSet<_> = (0..lines.len()).filter_map(|at| block(at, opposite)).collect();
        for start in 0..lines.len() {
            if block(start, sign).is_some_and(|block| elsewhere.contains(&block)) {
                for line in &mut marked[start..start + MOVED_LINES] {
                    line.replace_range(..1, mark);
                }
            }
        }
    }
    marked.concat()
}
