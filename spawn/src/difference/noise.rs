//! The lines on which the base's runs disagree, and what is left of a difference without them.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use super::lines::{Hunk, Lines, hunks};

/// What varies between the runs of one text. Places are those of the first run's lines.
pub struct Noise<'a> {
    first: Lines<'a>,
    /// In order, with a steady line between each and the next.
    regions: Vec<Region>,
    /// The [`shape`] of each line that varies.
    shapes: HashSet<u64>,
    has_error: bool,
}

/// A stretch that is not the same in every run. It is empty where only the other runs have lines.
struct Region {
    lines: Range<usize>,
    /// The fewest and the most lines that a run has there.
    least: usize,
    most: usize,
}

/// Lines that differ for another reason than noise.
#[derive(Default)]
pub struct Edit {
    /// The base's steady lines that the head lacks.
    pub removed: Vec<usize>,
    /// The base's varying lines that have nothing in their place on the head.
    pub missing: Vec<usize>,
    /// The head's lines.
    pub added: Vec<usize>,
    /// The stretch of the head that it lies in.
    pub place: Range<usize>,
}

/// Whether a line reports an error or a failed request, as `proofrun-browse` writes those.
pub fn is_error(line: &[u8]) -> bool {
    line.starts_with(b"error: ") || line.starts_with(b"failed: ")
}

/// A hash of a line without the words that have a digit, which is how a time or an id varies.
pub fn shape(line: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    let words =
        line.chunk_by(|one, next| one.is_ascii_alphanumeric() && next.is_ascii_alphanumeric());
    for word in words.filter(|word| !word.iter().any(u8::is_ascii_digit)) {
        hasher.write(word);
    }
    hasher.finish()
}

impl<'a> Noise<'a> {
    pub fn of(first: Lines<'a>, others: &[Lines<'_>]) -> Self {
        let mut noise =
            Self { first, regions: Vec::new(), shapes: HashSet::new(), has_error: false };
        let all: Vec<_> = others.iter().map(|other| hunks(first, *other)).collect();
        let mut ranges: Vec<_> = all.iter().flatten().map(|hunk| hunk.before.clone()).collect();
        ranges.sort_by_key(|range| range.start);
        for lines in joined(ranges) {
            noise.note(first.part(lines.clone()));
            noise.regions.push(Region { least: lines.len(), most: lines.len(), lines });
        }
        for (other, hunks) in others.iter().zip(&all) {
            hunks.iter().for_each(|hunk| noise.note(other.part(hunk.after.clone())));
            let mut rest = &hunks[..];
            for region in &mut noise.regions {
                let inside = take_through(&mut rest, region.lines.end, |hunk| &hunk.before);
                let count = region.lines.len() + count(inside, |hunk| &hunk.after)
                    - count(inside, |hunk| &hunk.before);
                (region.least, region.most) = (region.least.min(count), region.most.max(count));
            }
        }
        noise
    }

    fn note(&mut self, lines: Lines<'_>) {
        for line in lines.iter() {
            self.shapes.insert(shape(line));
            self.has_error |= is_error(line);
        }
    }

    /// The lines that every run has.
    pub fn steady_lines(&self) -> impl Iterator<Item = &'a [u8]> {
        let starts = [0].into_iter().chain(self.regions.iter().map(|it| it.lines.end));
        let ends = self.regions.iter().map(|it| it.lines.start).chain([self.first.len]);
        starts.zip(ends).flat_map(|(start, end)| self.first.part(start..end).iter())
    }

    pub fn varying_lines(&self) -> usize {
        self.regions.iter().map(|region| region.most).sum()
    }

    /// How the head differs from the first run, apart from the noise.
    pub fn edits(&self, head: Lines<'_>) -> Vec<Edit> {
        let hunks = hunks(self.first, head);
        let of_regions = self.regions.iter().map(|region| region.lines.clone());
        let mut ranges: Vec<_> =
            hunks.iter().map(|it| it.before.clone()).chain(of_regions).collect();
        ranges.sort_by_key(|range| range.start);
        let (mut hunks, mut regions) = (&hunks[..], &self.regions[..]);
        let edit = |stretch: Range<usize>| {
            let hunks = take_through(&mut hunks, stretch.end, |hunk| &hunk.before);
            let regions = take_through(&mut regions, stretch.end, |region| &region.lines);
            self.edit(head, hunks, regions)
        };
        joined(ranges).into_iter().filter_map(edit).collect()
    }

    /// For hunks and regions that touch. The head may have other lines in place of those that vary,
    /// and as many as some run of the base has.
    fn edit(&self, head: Lines<'_>, hunks: &[Hunk], regions: &[Region]) -> Option<Edit> {
        let place = hunks.first()?.after.start..hunks.last()?.after.end;
        let varies = |line: &usize| {
            let next = regions.partition_point(|region| region.lines.end <= *line);
            regions.get(next).is_some_and(|region| region.lines.contains(line))
        };
        let (mut missing, mut removed): (Vec<_>, Vec<_>) =
            hunks.iter().flat_map(|hunk| hunk.before.clone()).partition(varies);
        let mut added: Vec<_> = hunks.iter().flat_map(|hunk| hunk.after.clone()).collect();

        let least: usize = regions.iter().map(|region| region.least).sum();
        let most: usize = regions.iter().map(|region| region.most).sum();
        let resembles = |line: &[u8]| !regions.is_empty() && self.shapes.contains(&shape(line));
        // Where even the number of lines varies, as when something polls, any number of them will do.
        let is_any_number = least < most;
        let mut filled = count(regions, |region| &region.lines) - missing.len();
        let mut excuse = |is_excused: &dyn Fn(&[u8], usize) -> bool| {
            added.retain(|line| {
                let is_noise = is_excused(head.get(*line), filled);
                filled += usize::from(is_noise);
                !is_noise
            });
        };
        excuse(&|line, filled| (is_any_number || filled < most) && resembles(line));
        excuse(&|line, filled| filled < most && (self.has_error || !is_error(line)));
        removed.retain(|line| !(is_any_number && resembles(self.first.get(*line))));
        missing.truncate(least.saturating_sub(filled));

        let is_empty = removed.is_empty() && missing.is_empty() && added.is_empty();
        (!is_empty).then_some(Edit { removed, missing, added, place })
    }
}

/// Joins those that touch. They are in the order of their starts.
fn joined(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

/// Takes the first items, as far as the last that starts no later than `end`.
fn take_through<'a, T>(rest: &mut &'a [T], end: usize, range: fn(&T) -> &Range<usize>) -> &'a [T] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|it| range(it).start <= end).count());
    taken
}

fn count<T>(items: &[T], range: fn(&T) -> &Range<usize>) -> usize {
    items.iter().map(|item| range(item).len()).sum()
}
