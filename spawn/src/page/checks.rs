//! One check, as the page shows it.

use proofrun_core::model::difference::Difference;
use proofrun_core::model::entry::{Entry, Kind};
use proofrun_core::model::figure::Figure;
use proofrun_core::model::location::Location;
use proofrun_core::model::record::Observed;
use proofrun_core::model::{excerpt, text, wording};

use super::gallery::{Embedded, Gallery};
use super::patch::{Patch, Row};
use crate::difference::is_error;

/// The most bytes of the lines that matter in a finding's output. The whole of it comes later.
const MAX_EXCERPT: usize = 1500;

pub struct Check<'a> {
    pub entry: &'a Entry<'a>,
    pub place: Place,
    pub command: String,
    pub expectation: String,
    /// Present if it is a comparison whose sides differ.
    pub differences: Option<Differences>,
    pub outputs: Vec<Output>,
}

/// The line that a finding or a concern is about.
pub struct Place {
    pub text: String,
    /// The id of its row in the diff.
    pub anchor: Option<String>,
}

pub struct Differences {
    pub sentences: Vec<String>,
    pub figures: Vec<Embedded>,
    pub rows: Vec<Row>,
    pub rest: Option<String>,
}

pub struct Output {
    pub title: String,
    pub excerpt: String,
    pub whole: String,
}

impl<'a> Check<'a> {
    /// `room` is the most bytes of each of its texts.
    pub fn of(entry: &'a Entry<'a>, patch: &Patch, gallery: &mut Gallery<'_>, room: usize) -> Self {
        let marks = entry.check.marks();
        let output = |(side, observed): (_, &Observed)| Output {
            title: wording::ending(side, entry.check, observed),
            excerpt: excerpt::near(&observed.output, &marks, room.min(MAX_EXCERPT)).into_owned(),
            whole: excerpt::fit(&observed.output, &marks, room).into_owned(),
        };
        let difference = entry.difference();
        Self {
            entry,
            place: Place::of(entry.location(), patch),
            command: text::shorten(&entry.check.run, room).into_owned(),
            expectation: wording::expectation(entry, text::quoted),
            differences: difference.map(|it| Differences::of(&it.shortened(room), gallery)),
            outputs: entry.sides().map(output).collect(),
        }
    }

    /// Whether the text that differs may be folded. That of a fault, or a new error, stays in sight.
    pub fn pictures_are_enough(&self) -> bool {
        let Some(Differences { figures, rows, .. }) = &self.differences else { return false };
        let has_new_error = rows.iter().any(|row| row.sign == '+' && is_error(row.text.as_bytes()));
        self.entry.kind == Kind::Intended && !figures.is_empty() && !has_new_error
    }

    pub fn class(&self) -> &'static str {
        match self.entry.kind {
            Kind::Failure => "bad",
            Kind::Note => "unsure",
            Kind::Intended => "meant",
            Kind::Unproven => "plain",
            Kind::Pass => "good",
        }
    }

    pub fn mark(&self) -> char {
        match self.entry.kind {
            Kind::Failure => '✗',
            Kind::Note => '!',
            Kind::Intended => '~',
            Kind::Unproven => '–',
            Kind::Pass => '✓',
        }
    }
}

impl Place {
    pub fn of(location: Location<'_>, patch: &Patch) -> Self {
        let anchor = location.in_head().and_then(|(_, path, line)| patch.anchor(path, line));
        Self { text: location.to_string(), anchor }
    }
}

impl Differences {
    fn of(difference: &Difference, gallery: &mut Gallery<'_>) -> Self {
        let mut rows = Vec::new();
        for change in &difference.changes {
            rows.push(Row::unnumbered('@', &format!("In {}", change.heading())));
            for line in &change.lines {
                let mut text = line.chars();
                rows.push(Row::unnumbered(text.next().unwrap_or(' '), text.as_str()));
            }
        }
        let figures = difference.pictures.iter().map(Figure::of_difference);
        Self {
            sentences: difference.sentences(),
            figures: figures.map(|figure| gallery.embed(figure)).collect(),
            rows,
            rest: difference.rest(),
        }
    }
}
