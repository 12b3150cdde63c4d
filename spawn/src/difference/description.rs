//! Gathering what differs into a description of bounded size, and a hash of it all.

use std::collections::HashMap;
use std::ops::Range;

use proofrun_core::model::difference::{Change, Difference, Sides};
use proofrun_core::model::text;
use proofrun_core::secrets::redact::{self, MAX_SECRET};
use sha2::{Digest as _, Sha256};

use super::lines::Lines;
use super::noise::{Edit, is_error, shape};
use super::recording::Digest;

/// How many errors are described, and how many other changes.
const MAX_CHANGES: usize = 50;
/// How many lines of each side one change shows.
const MAX_LINES: usize = 100;
const MAX_PLACES: usize = 3;
/// How many bytes of a line are shown, and how many of those come before where it starts to differ.
const MAX_LINE: usize = 240;
const LEAD: usize = 80;
const CONTEXT: usize = 2;
/// Each line that is shown is searched for secrets with the text around it, which takes time.
const MAX_SHOWN_LINES: usize = 600;
/// How many of the pages and files that are left out are named.
const MAX_LEFT_OUT: usize = 100;
/// The hex digits of a difference's hash.
const DIGITS: usize = 16;

#[derive(Default)]
pub struct Description {
    errors: Group,
    others: Group,
    more_lines: usize,
    shown_lines: usize,
    hasher: Sha256,
    /// How much has been hashed, which is nothing until something differs.
    pub parts: usize,
    /// The head lacks something that the base has.
    pub has_loss: bool,
    pub left_out: Vec<String>,
}

#[derive(Default)]
struct Group {
    changes: Vec<Change>,
    /// By the hash of its lines, the place of each change and how many lines it leaves out.
    known: HashMap<Digest, (usize, usize)>,
}

/// Where some lines come from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// Absent for the output.
    pub file: Option<&'a str>,
    /// Their first line is a heading.
    pub section: bool,
    /// They have been rewritten, so their numbers mean nothing.
    pub has_json: bool,
}

/// Two versions of some lines.
#[derive(Clone, Copy)]
struct Pair<'a> {
    source: Source<'a>,
    base: Lines<'a>,
    head: Lines<'a>,
}

impl Description {
    /// Names a file or an output that is hardly compared, or the section of it that has these lines.
    pub fn leave_out(&mut self, file: Option<&str>, section: Option<Lines<'_>>) {
        if self.left_out.len() < MAX_LEFT_OUT {
            self.left_out.push(place(file, section.map(heading)));
        }
    }

    /// Makes these bytes a part of the difference's hash.
    pub fn hash(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes.len().to_le_bytes());
        self.hasher.update(bytes);
        self.parts += 1;
    }

    pub fn add(&mut self, source: Source<'_>, base: Lines<'_>, head: Lines<'_>, edits: &[Edit]) {
        let pair = Pair { source, base, head };
        for (index, edit) in edits.iter().enumerate() {
            let (errors, added): (Vec<_>, Vec<_>) =
                edit.added.iter().partition(|line| is_error(head.get(**line)));
            for line in errors {
                let error = Edit { added: vec![line], place: line..line + 1, ..Edit::default() };
                self.add_change(pair, &error, error.place.clone(), true);
            }
            let (removed, missing) = (edit.removed.clone(), edit.missing.clone());
            self.has_loss |= !removed.is_empty() || !missing.is_empty();
            let earliest = index.checked_sub(1).map_or(0, |before| edits[before].place.end);
            let earliest = earliest.max(usize::from(source.section)).min(edit.place.start);
            let latest = edits.get(index + 1).map_or(head.len, |next| next.place.start);
            let start = edit.place.start.saturating_sub(CONTEXT).max(earliest);
            let context = start..latest.min(edit.place.end + CONTEXT);
            let rest = Edit { removed, missing, added, place: edit.place.clone() };
            self.add_change(pair, &rest, context, false);
        }
    }

    fn add_change(&mut self, pair: Pair<'_>, edit: &Edit, context: Range<usize>, is_error: bool) {
        let changed = edit.removed.len() + edit.missing.len() + edit.added.len();
        if changed == 0 {
            return;
        }
        let key = pair.key(edit);
        self.hash(pair.source.file.unwrap_or_default().as_bytes());
        self.hash(pair.heading().map_or(&[], |lines| lines.get(0)));
        self.hash(&key);

        let group = if is_error { &mut self.errors } else { &mut self.others };
        let has_room = is_error || self.shown_lines < MAX_SHOWN_LINES;
        if !group.known.contains_key(&key) && group.changes.len() < MAX_CHANGES && has_room {
            let lines = pair.lines(edit, context);
            let shown = lines.iter().filter(|line| !line.starts_with(' ')).count();
            self.shown_lines += lines.len();
            group.known.insert(key, (group.changes.len(), changed - shown));
            group.changes.push(Change { places: Vec::new(), count: 0, lines });
        }
        let Some(&(index, left_out)) = group.known.get(&key) else {
            self.more_lines += changed;
            return;
        };
        self.more_lines += left_out;
        let change = &mut group.changes[index];
        change.count += 1;
        if change.count <= MAX_PLACES {
            let place = pair.place(edit);
            if !change.places.contains(&place) {
                change.places.push(place);
            }
        }
    }

    /// Adds something that cannot be shown by its lines, with what is to be said of each side.
    pub fn add_whole(
        &mut self,
        file: Option<&str>,
        base: Option<&str>,
        head: Option<&str>,
        identity: &[u8],
    ) {
        self.hash(file.unwrap_or_default().as_bytes());
        self.hash(identity);
        self.has_loss |= base.is_some();
        let sides = [('-', base), ('+', head)].into_iter();
        let lines: Vec<_> = sides.filter_map(|(sign, it)| Some(format!("{sign}{}", it?))).collect();
        if self.others.changes.len() < MAX_CHANGES {
            let places = vec![file.unwrap_or("the output").to_owned()];
            self.others.changes.push(Change { places, count: 1, lines });
        } else {
            self.more_lines += lines.len();
        }
    }

    /// The difference, without its pictures, if anything differs.
    pub fn finish(mut self, exit: Option<Sides<Option<i32>>>) -> Option<Difference> {
        if let Some(exit) = exit {
            self.hash(format!("{:?} {:?}", exit.base, exit.head).as_bytes());
        }
        if self.parts == 0 {
            return None;
        }
        let hash = self.hasher.finalize();
        let digest = hash[..DIGITS / 2].iter().map(|byte| format!("{byte:02x}")).collect();
        let changes = [self.errors.changes, self.others.changes].concat();
        Some(Difference {
            digest,
            exit,
            changes,
            more_lines: self.more_lines,
            ..Difference::default()
        })
    }
}

impl<'a> Pair<'a> {
    /// A hash of what an edit changes, wherever it is.
    fn key(self, edit: &Edit) -> Digest {
        let mut hasher = Sha256::new();
        for (sign, lines, side) in
            [(b"-", &edit.removed, self.base), (b"+", &edit.added, self.head)]
        {
            for line in lines {
                hasher.update(sign);
                hasher.update(side.get(*line));
            }
        }
        for line in &edit.missing {
            hasher.update(shape(self.base.get(*line)).to_le_bytes());
        }
        hasher.finalize().into()
    }

    /// The lines whose first is the heading, if there is one.
    fn heading(self) -> Option<Lines<'a>> {
        self.source.section.then_some(if self.head.len > 0 { self.head } else { self.base })
    }

    fn place(self, edit: &Edit) -> String {
        let within = match self.heading() {
            Some(lines) => Some(heading(lines)),
            None if self.source.has_json => None,
            None => Some(format!("line {}", edit.added.first().unwrap_or(&edit.place.start) + 1)),
        };
        place(self.source.file, within)
    }

    fn lines(self, edit: &Edit, context: Range<usize>) -> Vec<String> {
        let Self { base, head, .. } = self;
        let of_both = |line| format!(" {}", shown(head, line, None));
        let mut removed: Vec<_> =
            edit.removed.iter().chain(&edit.missing).take(MAX_LINES).collect();
        removed.sort();
        let of_base = removed.iter().enumerate().map(|(index, line)| {
            format!("-{}", shown(base, **line, edit.added.get(index).map(|it| head.get(*it))))
        });
        let of_head = edit.added.iter().take(MAX_LINES).enumerate().map(|(index, line)| {
            format!("+{}", shown(head, *line, removed.get(index).map(|it| base.get(**it))))
        });
        let before = (context.start..edit.place.start).map(of_both);
        before
            .chain(of_base)
            .chain(of_head)
            .chain((edit.place.end..context.end).map(of_both))
            .collect()
    }
}

fn heading(section: Lines<'_>) -> String {
    shown(section, 0, None).trim_start_matches("== ").to_owned()
}

fn place(file: Option<&str>, within: Option<String>) -> String {
    match (file, within) {
        (Some(file), Some(within)) => format!("{file}, {within}"),
        (Some(file), None) => file.to_owned(),
        (None, within) => within.unwrap_or("the output".into()),
    }
}

/// One line as redacted text. A long one is cut to where it starts to differ from `other`.
fn shown(lines: Lines<'_>, index: usize, other: Option<&[u8]>) -> String {
    let (line, (bytes, range)) = (lines.get(index), lines.locate(index));
    let length = line.strip_suffix(b"\n").unwrap_or(line).len();
    let shared =
        other.map_or(0, |other| line.iter().zip(other).take_while(|(a, b)| a == b).count());
    let start = if length > MAX_LINE { shared.saturating_sub(LEAD) } else { 0 };
    let end = length.min(start + MAX_LINE);
    // A secret may have many lines, so it is looked for in all that lies around this one.
    let from = (range.start + start).saturating_sub(MAX_SECRET);
    let around = &bytes[from..bytes.len().min(range.start + end + MAX_SECRET)];
    let clean = redact::bytes(around, range.start + start - from..range.start + end - from);
    let cut = |is_cut| if is_cut { text::CUT } else { "" };
    let lacks_line_end = other.is_some_and(|other| other.strip_suffix(b"\n") == Some(line));
    let ending = if lacks_line_end { " [no line end]" } else { cut(end < length) };
    format!("{}{}{ending}", cut(start > 0), visible(&clean))
}

/// The bytes as text, with an escape for each that would not show.
pub fn visible(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\t' => text.push(character),
                _ if character.is_control() => text.extend(character.escape_default()),
                _ => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text
}
