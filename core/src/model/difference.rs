//! How the head differs from the base, described for a person.

use serde::{Deserialize, Serialize};

use crate::model::text;
use crate::model::usage::{Part, mebibytes, seconds};

/// What naming one picture costs of a description's room.
const PICTURE_ROOM: usize = 150;
/// A change that is cut keeps at least this many bytes of its lines, or is left out.
const LEAST_ROOM: usize = 40;
/// An excess that has grown by more than this factor is another difference.
const MAX_GROWTH: f64 = 1.25;

/// Its texts come from the change, and are untrusted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Difference {
    /// A hash of all that differs, including what is not described here.
    pub digest: String,
    /// The exit statuses, if they differ. A side that has none ran out of time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<Sides<Option<i32>>>,
    /// The processor time in milliseconds, if the head took too much.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processor_ms: Option<Growth>,
    /// The peak memory in kibibytes, if the head took too much.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_kib: Option<Growth>,
    /// The errors and failed requests that only the head has come first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// How many changed lines those leave out.
    #[serde(skip_serializing_if = "is_zero")]
    pub more_lines: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
    /// How many more pictures differ.
    #[serde(skip_serializing_if = "is_zero")]
    pub more_pictures: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sides<T> {
    pub base: T,
    pub head: T,
}

/// How much each side uses, in the part of the run that has grown most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Growth {
    pub base: u64,
    pub head: u64,
    /// Absent in a record that measured the run as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
}

/// Some lines that differ, and everywhere that they differ in the same way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// The first few places, such as a page, `line 12` or `out.csv, line 3`.
    pub places: Vec<String>,
    /// How many places there are.
    pub count: usize,
    /// As in a patch: `-` starts a line of the base's, `+` one of the head's, and a space one of both.
    pub lines: Vec<String>,
}

/// An image that differs. Each version of it is a path in the artifacts' folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    /// The name that the check saved it under.
    pub name: String,
    /// Absent if only the head saved it.
    pub before: Option<String>,
    /// Absent if only the base saved it.
    pub after: Option<String>,
    /// The head's image with what changed marked, if both sides have one.
    pub marked: Option<String>,
    /// How many pixels differ.
    pub pixels: u64,
    /// The width and height, if those differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Sides<(u32, u32)>>,
}

/// What comparing one run with the base's runs shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    pub difference: Option<Difference>,
    /// Next to nothing was left to compare, once what varies on the base was left out.
    pub is_blank: bool,
    /// The run has all that the base's have, whatever else it adds.
    pub loses_nothing: bool,
    /// The pages and files of which all or most was left out. Their names are untrusted.
    pub left_out: Vec<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Difference {
    /// Whether this is the same difference as an earlier one.
    pub fn repeats(&self, earlier: &Self) -> bool {
        let is_no_worse = |now: Option<Growth>, then: Option<Growth>| match (now, then) {
            (Some(now), Some(then)) => now.factor() <= then.factor() * MAX_GROWTH,
            (now, _) => now.is_none(),
        };
        self.digest == earlier.digest
            && is_no_worse(self.processor_ms, earlier.processor_ms)
            && is_no_worse(self.memory_kib, earlier.memory_kib)
    }

    /// A sentence each for the exit status, the time and the memory, where they differ.
    pub fn sentences(&self) -> Vec<String> {
        let ending = |exit: Option<i32>| {
            exit.map_or("runs out of time".into(), |status| format!("exits {status}"))
        };
        let exit = self.exit.map(|Sides { base, head }| {
            format!("The head {}, and the base {}.", ending(head), ending(base))
        });
        let time = self.processor_ms.map(|it| it.sentence("processor time", seconds));
        let memory = self.memory_kib.map(|it| it.sentence("memory", mebibytes));
        exit.into_iter().chain(time).chain(memory).collect()
    }

    /// A sentence that counts what is not described, if there is any.
    pub fn rest(&self) -> Option<String> {
        let counts = [(self.more_lines, "changed line"), (self.more_pictures, "picture")];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(count, noun)| text::count(*count, noun)).collect();
        (!counts.is_empty()).then(|| format!("Not shown: {}.", counts.join(" and ")))
    }

    /// All of it as plain text, in the manner of a patch.
    pub fn text(&self) -> String {
        let mut lines = self.sentences();
        for change in &self.changes {
            lines.push(format!("@@ {} @@", change.heading()));
            lines.extend_from_slice(&change.lines);
        }
        for picture in &self.pictures {
            let shown = picture.marked.as_ref().or(picture.after.as_ref());
            let see = shown.or(picture.before.as_ref()).map(|path| format!(" See {path}"));
            lines.push(picture.sentence() + &see.unwrap_or_default());
        }
        lines.extend(self.rest());
        lines.join("\n")
    }

    /// A copy whose lines and pictures take about `room` bytes at most. The rest are counted.
    pub fn shortened(&self, mut room: usize) -> Self {
        let mut short = Self { changes: Vec::new(), ..self.clone() };
        short.pictures.truncate(room / 2 / PICTURE_ROOM);
        short.more_pictures += self.pictures.len() - short.pictures.len();
        room -= short.pictures.len() * PICTURE_ROOM;
        for (index, change) in self.changes.iter().enumerate() {
            // One long change must leave room for those after it.
            let is_last = index + 1 == self.changes.len();
            let kept = change.shortened(if is_last { room } else { room / 2 });
            let shown = kept.as_ref().map_or(0, Change::changed_lines);
            short.more_lines += (change.changed_lines() - shown) * change.count;
            room -= kept.as_ref().map_or(0, Change::size);
            short.changes.extend(kept);
        }
        short
    }
}

impl Growth {
    /// How many times the base's the head's is.
    fn factor(self) -> f64 {
        self.head as f64 / self.base.max(1) as f64
    }

    fn sentence(self, what: &str, amount: fn(u64) -> String) -> String {
        let place = self.part.map(|part| format!(" {}", part.place())).unwrap_or_default();
        let (head, base) = (amount(self.head), amount(self.base));
        format!("The head takes {head} of {what}{place}, and the base {base}.")
    }
}

impl Change {
    /// Where it is, such as `/orders, /cart and 3 more`.
    pub fn heading(&self) -> String {
        match self.count.saturating_sub(self.places.len()) {
            0 => self.places.join("; "),
            more => format!("{} and {more} more", self.places.join("; ")),
        }
    }

    fn changed_lines(&self) -> usize {
        self.lines.iter().filter(|line| !line.starts_with(' ')).count()
    }

    fn size(&self) -> usize {
        self.places.iter().chain(&self.lines).map(|text| text.len() + 1).sum()
    }

    /// What fits in `room` bytes. It loses its context first, and then lines of its longer side.
    fn shortened(&self, room: usize) -> Option<Self> {
        if self.size() <= room {
            return Some(self.clone());
        }
        let mut short = Self { lines: Vec::new(), ..self.clone() };
        short.places.truncate(1);
        let mut room = room.checked_sub(short.size()).filter(|room| *room >= LEAST_ROOM)?;
        let of_side = |sign| self.lines.iter().filter(move |line| line.starts_with(sign));
        let mut sides = [(of_side('-'), Vec::new()), (of_side('+'), Vec::new())];
        let longest = room / 2 - 1;
        for turn in 0..2 * self.lines.len() {
            let (lines, kept) = &mut sides[turn % 2];
            let Some(line) = lines.next().map(|line| text::shorten(line, longest)) else {
                continue;
            };
            let Some(left) = room.checked_sub(line.len() + 1) else { break };
            room = left;
            kept.push(line.into_owned());
        }
        short.lines = sides.into_iter().flat_map(|(_, kept)| kept).collect();
        Some(short)
    }
}

impl Picture {
    pub fn sentence(&self) -> String {
        let Self { name, pixels, .. } = self;
        match (&self.before, &self.after, self.size) {
            (None, _, _) => format!("Only the head saves the picture {name}."),
            (_, None, _) => format!("Only the base saves the picture {name}."),
            (_, _, Some(Sides { base, head })) => format!(
                "The picture {name} is {}x{} on the head, and {}x{} on the base.",
                head.0, head.1, base.0, base.1
            ),
            (_, _, None) => {
                format!("The picture {name} differs in {}.", text::count(*pixels as usize, "pixel"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_both_sides_and_counts_every_line_that_it_leaves_out() {
        let side = |sign: char| (0..30).map(move |row| format!("{sign}row {row} é漢🙂"));
        let lines = [" before".to_owned()].into_iter().chain(side('-')).chain(side('+')).collect();
        let change = Change { places: vec!["/a".into(), "/b".into()], count: 3, lines };
        let whole = Difference { changes: vec![change; 4], ..Difference::default() };
        for room in 0..6000 {
            let short = whole.shortened(room);
            let shown: usize = short.changes.iter().map(|it| it.changed_lines() * it.count).sum();
            assert_eq!(shown + short.more_lines, 4 * 3 * 60, "{room}");
            assert!(short.changes.iter().map(Change::size).sum::<usize>() <= room);
            let text = short.text();
            assert!(room < 100 || text.contains("\n-row 0") && text.contains("\n+row 0"), "{text}");
        }
        assert_eq!(whole.shortened(usize::MAX), whole);
    }

    #[test]
    fn a_slowdown_that_has_grown_is_another_difference() {
        let taking = |head| Difference {
            processor_ms: Some(Growth { base: 1000, head, part: Some(Part::Servers) }),
            ..Difference::default()
        };
        assert!(taking(2200).repeats(&taking(2000)) && taking(1600).repeats(&taking(2000)));
        assert!(!taking(4000).repeats(&taking(2000)));
    }

    #[test]
    fn a_stored_slowdown_of_a_whole_run_still_opens() {
        let stored = r#"{"digest": "a", "processor_ms": {"base": 1140, "head": 1760}}"#;
        let difference: Difference = serde_json::from_str(stored).unwrap();
        let sentence = "The head takes 1.76 s of processor time, and the base 1.14 s.";
        assert_eq!(difference.sentences(), [sentence]);
    }
}
