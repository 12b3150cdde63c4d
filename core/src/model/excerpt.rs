//! Shortening a command's output to the lines that matter.

use std::borrow::Cow;
use std::ops::Range;

use crate::model::text::{self, CUT};

/// What a gap costs: its mark, and a line end on each side.
const GAP: usize = CUT.len() + 2;
/// A longer line is taken in pieces of this size, so that it cannot crowd the others out.
const PIECE: usize = 160;
/// Output of up to this many lines is shown whole.
const FEW_LINES: usize = 12;
/// How many lines are shown on each side of one that matters.
const CONTEXT: usize = 3;

/// At most `limit` bytes, with as much as fits around each of `marks` and at both ends.
/// Redact first.
pub fn fit<'a>(output: &'a str, marks: &[String], limit: usize) -> Cow<'a, str> {
    let mut places = places(output, marks);
    if output.len() <= limit || places.is_empty() {
        return text::shorten(output, limit);
    }
    places.extend([output.len()..output.len(), 0..0]);
    around(output, places, usize::MAX, limit).into()
}

/// For a person to read: a few lines around each of `marks`, or at both ends if none was printed.
pub fn near<'a>(output: &'a str, marks: &[String], limit: usize) -> Cow<'a, str> {
    let output = output.trim_end();
    if output.len() <= limit && output.lines().count() <= FEW_LINES {
        return output.into();
    }
    match places(output, marks) {
        none if none.is_empty() => {
            around(output, vec![output.len()..output.len(), 0..0], 2 * CONTEXT - 1, limit).into()
        }
        places => around(output, places, CONTEXT, limit).into(),
    }
}

/// Where each mark is first printed. As in a check, a number matches whole.
fn places(output: &str, marks: &[String]) -> Vec<Range<usize>> {
    let is_digit = |c: char| c.is_ascii_digit();
    let place = |mark: &String| {
        let mut all = output.match_indices(mark.as_str()).map(|(at, _)| at..at + mark.len());
        all.find(|place| {
            let joins_before =
                mark.starts_with(is_digit) && output[..place.start].ends_with(is_digit);
            let joins_after = mark.ends_with(is_digit) && output[place.end..].starts_with(is_digit);
            !joins_before && !joins_after
        })
    };
    marks.iter().filter_map(place).collect()
}

/// Widens each place in turn to its own line and `lines` more on each side, while there is room.
/// The earlier places come first.
fn around(output: &str, places: Vec<Range<usize>>, lines: usize, limit: usize) -> String {
    let Some(mut room) = limit.checked_sub(GAP) else { return String::new() };
    let mut kept: Vec<Range<usize>> = Vec::new();
    for place in places {
        let Some(left) = room.checked_sub(GAP) else { break };
        let end = output.floor_char_boundary(place.end.min(place.start + left));
        room = left - (end - place.start);
        kept.push(place.start..end);
    }
    for step in 0..=lines {
        let before = room;
        // After the first step, a place is bounded by line ends, which the next step passes.
        let skip = usize::from(step > 0);
        for index in 0..kept.len() {
            // An edge that has run into another place would only spend room on what that one has.
            let is_free = |edge| !kept.iter().any(|other| other.start < edge && edge < other.end);
            let Range { mut start, mut end } = kept[index];
            let (earlier, later) = (piece_start(output, start, skip), piece_end(output, end, skip));
            if is_free(start) && start - earlier <= room {
                (room, start) = (room - (start - earlier), earlier);
            }
            if is_free(end) && later - end <= room {
                (room, end) = (room - (later - end), later);
            }
            kept[index] = start..end;
        }
        if step > 0 && room == before {
            break;
        }
    }
    join(output, kept)
}

fn piece_start(output: &str, from: usize, skip: usize) -> usize {
    let least = output.ceil_char_boundary(from.saturating_sub(PIECE));
    let text = &output.as_bytes()[least..from.saturating_sub(skip).max(least)];
    text.iter().rposition(|&byte| byte == b'\n').map_or(least, |at| least + at + 1)
}

fn piece_end(output: &str, from: usize, skip: usize) -> usize {
    let most = output.floor_char_boundary(from + PIECE);
    let start = (from + skip).min(most);
    output.as_bytes()[start..most]
        .iter()
        .position(|&byte| byte == b'\n')
        .map_or(most, |at| start + at)
}

fn join(output: &str, mut places: Vec<Range<usize>>) -> String {
    places.retain(|place| !place.is_empty());
    places.sort_by_key(|place| place.start);
    let (mut joined, mut done) = (String::new(), 0);
    // The empty place at the end marks whatever is left out there.
    for place in places.into_iter().chain(std::iter::once(output.len()..output.len())) {
        if place.start > done + GAP {
            joined += if done > 0 { "\n" } else { "" };
            joined += CUT;
            joined += if place.is_empty() { "" } else { "\n" };
            done = place.start;
        }
        joined += &output[done..place.end.max(done)];
        done = place.end.max(done);
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(lines: Range<usize>) -> String {
        lines.map(|number| format!("line {number}\n")).collect()
    }

    #[test]
    fn a_reader_gets_the_lines_around_the_mark_or_else_both_ends() {
        let output = numbered(100..200) + &numbered(0..100);
        let shown = near(&output, &["line 15".into()], 2000);
        assert_eq!(shown, format!("{CUT}\n{}{CUT}", numbered(12..19)));
        let shown = near(&output, &["absent".into()], 2000);
        assert_eq!(shown, format!("{}{CUT}\n{}", numbered(100..106), numbered(94..100).trim_end()));
    }

    #[test]
    fn the_mark_survives_any_number_of_cuts_within_any_limit() {
        let marks = ["NaN".to_owned()];
        for filler in ["é漢🙂", "é漢🙂\n", "\n"] {
            let mut output = format!("{0}NaN{0}", filler.repeat(300));
            for limit in (0..output.len()).rev().step_by(7) {
                let shown = near(&output, &marks, limit).into_owned();
                output = fit(&output, &marks, limit).into_owned();
                for short in [&shown, &output] {
                    assert!(short.len() <= limit, "{limit}: {short}");
                    assert!(limit < 40 || short.contains("NaN"), "{limit}: {short}");
                }
            }
        }
    }
}
