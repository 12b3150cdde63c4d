//! A text's lines, and where two stretches of them differ.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// How many lines of each side are matched at a time. That keeps the time in proportion to the
/// texts, however they differ.
const WINDOW: usize = 32 * 1024;

/// Any bytes, of less than 4 GiB.
pub struct Text {
    bytes: Vec<u8>,
    /// Where each line starts, and then where the last one ends.
    bounds: Vec<u32>,
}

/// Some lines of a text that follow each other.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    text: &'a Text,
    /// The place of the first one in the text.
    pub start: usize,
    pub len: usize,
}

/// Lines of one side that have others in their place on the other side.
#[derive(Clone, Debug)]
pub struct Hunk {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

impl Text {
    pub fn new(bytes: Vec<u8>) -> Self {
        let mut bounds = vec![0];
        bounds.extend(memchr::memchr_iter(b'\n', &bytes).map(|at| at as u32 + 1));
        if !bytes.is_empty() && !bytes.ends_with(b"\n") {
            bounds.push(bytes.len() as u32);
        }
        Self { bytes, bounds }
    }

    pub fn lines(&self) -> Lines<'_> {
        Lines { text: self, start: 0, len: self.bounds.len() - 1 }
    }
}

impl<'a> Lines<'a> {
    /// A line, with its line end.
    pub fn get(self, index: usize) -> &'a [u8] {
        let (bytes, range) = self.locate(index);
        &bytes[range]
    }

    /// The whole text, and where a line is in it.
    pub fn locate(self, index: usize) -> (&'a [u8], Range<usize>) {
        let bounds = &self.text.bounds[self.start + index..];
        (&self.text.bytes, bounds[0] as usize..bounds[1] as usize)
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        (0..self.len).map(move |index| self.get(index))
    }

    pub fn part(self, range: Range<usize>) -> Self {
        Self { text: self.text, start: self.start + range.start, len: range.len() }
    }
}

/// The hunks that turn `before` into `after`, in order.
pub fn hunks(before: Lines<'_>, after: Lines<'_>) -> Vec<Hunk> {
    let (mut old, mut new) = (0..before.len, 0..after.len);
    let mut all: Vec<Hunk> = Vec::new();
    let mut is_first = true;
    loop {
        let (rest_before, rest_after) = (before.part(old.clone()), after.part(new.clone()));
        let same = count_equal(rest_before.iter(), rest_after.iter());
        (old.start, new.start) = (old.start + same, new.start + same);
        if std::mem::take(&mut is_first) {
            let (rest_before, rest_after) = (before.part(old.clone()), after.part(new.clone()));
            let same = count_equal(rest_before.iter().rev(), rest_after.iter().rev());
            (old.end, new.end) = (old.end - same, new.end - same);
        }
        if old.is_empty() && new.is_empty() {
            return all;
        }
        let window = |rest: &Range<usize>| rest.start..rest.end.min(rest.start + WINDOW);
        let (old_window, new_window) = (window(&old), window(&new));
        let mut found = hunks_within(before, after, &old_window, &new_window);
        // The last hunk may only be where the windows end, so it is looked at again with what follows.
        let is_last_window = old_window.end == old.end && new_window.end == new.end;
        let is_unfinished = |last: &mut Hunk| {
            let progress = (last.before.start - old.start).max(last.after.start - new.start);
            !is_last_window && progress >= WINDOW / 2
        };
        (old.start, new.start) = match found.pop_if(is_unfinished) {
            Some(last) => (last.before.start, last.after.start),
            None => (old_window.end, new_window.end),
        };
        for hunk in found {
            match all.last_mut().filter(|last| last.before.end == hunk.before.start) {
                Some(last) => (last.before.end, last.after.end) = (hunk.before.end, hunk.after.end),
                None => all.push(hunk),
            }
        }
    }
}

fn count_equal<'a>(
    one: impl Iterator<Item = &'a [u8]>,
    other: impl Iterator<Item = &'a [u8]>,
) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

fn hunks_within<'a>(
    before: Lines<'a>,
    after: Lines<'a>,
    old: &Range<usize>,
    new: &Range<usize>,
) -> Vec<Hunk> {
    let mut input = InternedInput::default();
    input.reserve(old.len() as u32, new.len() as u32);
    input.update_before(before.part(old.clone()).iter());
    input.update_after(after.part(new.clone()).iter());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let moved = |range: Range<u32>, by: usize| by + range.start as usize..by + range.end as usize;
    let hunk = |it: imara_diff::Hunk| Hunk {
        before: moved(it.before, old.start),
        after: moved(it.after, new.start),
    };
    diff.hunks().map(hunk).collect()
}
