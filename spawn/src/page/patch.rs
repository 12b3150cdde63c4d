//! The change's diff, with the lines that ran.

use proofrun_core::Result;
use proofrun_core::model::coverage::{FileCoverage, Lines};
use proofrun_core::model::record::Record;
use proofrun_core::model::text;
use proofrun_core::secrets::escapes;

use super::redaction;
use crate::evaluate::{Diff, Kind, Shown};

/// Source may take twice as many bytes.
const ROOM: usize = 300_000;
const MAX_ROWS: usize = 10_000;
const MAX_LINE: usize = 2000;
/// A longer file is folded.
const MAX_OPEN_ROWS: usize = 300;

#[derive(Clone, Default)]
pub struct Patch {
    pub files: Vec<File>,
    /// The files of which some or all is missing.
    pub left_out: Vec<String>,
}

#[derive(Clone)]
pub struct File {
    pub path: String,
    is_source: bool,
    /// The start of the id that git gives the head's version of it.
    version: String,
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub struct Row {
    /// `+`, `-` or a space, or `@` for a row that is git's own and no line of the file.
    pub sign: char,
    /// Its number in the head.
    pub number: Option<usize>,
    pub text: String,
    /// Whether it ran, if that is known.
    pub has_run: Option<bool>,
}

impl Patch {
    /// It counts the head's own lines, as a record does.
    pub fn of(diff: &Diff, record: &Record) -> Result<Self> {
        let fitted = diff.own_patch(ROOM)?;
        let left_out = fitted.left_out.into_iter().map(|(_, path)| path).collect();
        let mut patch = Self { files: Vec::new(), left_out };
        let mut room = MAX_ROWS;
        for shown in fitted.shown {
            let mut file = File::read(shown);
            if file.rows.len() > room {
                file.rows.truncate(room);
                if !patch.left_out.contains(&file.path) {
                    patch.left_out.push(file.path.clone());
                }
            }
            if room > 0 {
                room -= file.rows.len().max(1);
                let mut covered = record.coverage.iter().flat_map(|coverage| &coverage.files);
                covered.find(|it| it.path == file.path).inspect(|coverage| file.mark(coverage));
                patch.files.push(file);
            }
        }
        patch.redact();
        Ok(patch)
    }

    /// Long lines are cut only after that, since half of a secret would not be found.
    fn redact(&mut self) {
        let mut lines: Vec<_> = self.left_out.iter_mut().map(|path| (' ', path)).collect();
        for File { path, rows, .. } in &mut self.files {
            lines.push((' ', path));
            lines.extend(rows.iter_mut().map(|row| (row.sign, &mut row.text)));
        }
        redaction::redact(&mut lines);
        for (_, line) in lines.into_iter().filter(|(_, line)| line.len() > MAX_LINE) {
            *line = text::shorten(line, MAX_LINE).into_owned();
        }
    }

    /// The id of the row that shows this line of the head, if one does.
    pub fn anchor(&self, path: &str, line: u32) -> Option<String> {
        let (index, file) = self.files.iter().enumerate().find(|(_, file)| file.path == path)?;
        let is_shown = file.rows.iter().any(|row| row.number == Some(line as usize));
        is_shown.then(|| format!("line-{index}-{line}"))
    }

    pub fn has_marks(&self) -> bool {
        self.files.iter().flat_map(|file| &file.rows).any(|row| row.has_run.is_some())
    }
}

impl File {
    fn read(Shown { path, kind, patch }: Shown) -> Self {
        let is_source = kind == Kind::Source;
        let mut file = Self { path, is_source, version: String::new(), rows: Vec::new() };
        // The number of the head's next line. It is absent in a header.
        let mut next = None;
        for line in String::from_utf8_lossy(&patch).lines() {
            let (sign, text) = match (line.chars().next(), next) {
                (Some(sign @ ('+' | '-' | ' ')), Some(_)) => (sign, &line[1..]),
                (Some('@'), _) => {
                    next = first_line(line);
                    ('@', line)
                }
                _ if line.starts_with("diff ") => {
                    next = None;
                    continue;
                }
                _ if line.starts_with("index ") => {
                    file.version = line.split(['.', ' ']).nth(3).unwrap_or_default().to_owned();
                    continue;
                }
                (Some('+' | '-'), None) => continue,
                _ => ('@', line),
            };
            let number = next.filter(|_| matches!(sign, '+' | ' '));
            next = number.map(|number| number + 1).or(next);
            let text = String::from_utf8_lossy(&escapes::strip(text.as_bytes())).into_owned();
            file.rows.push(Row { sign, number, text, has_run: None });
        }
        file
    }

    /// Lines that were counted in another version of the file would mark the wrong rows.
    fn mark(&mut self, coverage: &FileCoverage) {
        if !coverage.version.starts_with(&self.version) {
            return;
        }
        for row in &mut self.rows {
            let Some(number) = row.number else { continue };
            let has_it = |Lines(first, last): &Lines| (*first..=*last).contains(&number);
            if coverage.missed.iter().any(|missed| has_it(&missed.lines)) {
                row.has_run = Some(false);
            } else if coverage.ran.iter().any(has_it) {
                row.has_run = Some(true);
            }
        }
    }

    pub fn is_open(&self) -> bool {
        self.is_source && self.rows.len() <= MAX_OPEN_ROWS
    }

    pub fn count(&self, sign: char) -> usize {
        self.rows.iter().filter(|row| row.sign == sign).count()
    }
}

/// The head's first line in a hunk whose header is like `@@ -3,7 +4,8 @@`.
fn first_line(header: &str) -> Option<usize> {
    header.split_once(" +")?.1.split([',', ' ']).next()?.parse().ok()
}

impl Row {
    /// One that is no part of the change's diff, such as a line of a difference.
    pub fn unnumbered(sign: char, text: &str) -> Self {
        Self { sign, number: None, text: text.to_owned(), has_run: None }
    }

    pub fn class(&self) -> &'static str {
        match self.sign {
            '+' => "added",
            '-' => "removed",
            '@' => "heading",
            _ => "same",
        }
    }
}
