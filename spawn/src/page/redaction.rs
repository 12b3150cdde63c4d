//! Hiding secrets in the lines of a patch, so that each line keeps its place.

use std::ops::Range;

use proofrun_core::secrets::redact;

/// Each line is its sign and its text. A secret of several lines is whole only in the text of one
/// side, without the signs and the other side's lines, so each side is searched on its own.
pub fn redact(lines: &mut [(char, &mut String)]) {
    let mut secrets = vec![Vec::<Range<usize>>::new(); lines.len()];
    for other_side in ['-', '+'] {
        let (mut side, mut spans) = (String::new(), Vec::new());
        for (index, (_, text)) in lines.iter().enumerate().filter(|(_, it)| it.0 != other_side) {
            spans.push((index, side.len()..side.len() + text.len()));
            side += text;
            side.push('\n');
        }
        for found in redact::find(side.as_bytes()) {
            let Range { start, end } = found.range;
            let first = spans.partition_point(|(_, span)| span.end <= start);
            for (index, span) in spans[first..].iter().take_while(|(_, span)| span.start < end) {
                let within = |at: usize| at.clamp(span.start, span.end) - span.start;
                secrets[*index].push(within(start)..within(end));
            }
        }
    }
    for ((_, text), secrets) in lines.iter_mut().zip(secrets) {
        if !secrets.is_empty() {
            **text = without(text, secrets);
        }
    }
}

fn without(text: &str, mut secrets: Vec<Range<usize>>) -> String {
    secrets.sort_by_key(|secret| secret.start);
    let (mut clean, mut next) = (String::new(), 0);
    for Range { start, end } in secrets {
        if start >= next {
            clean += &text[next..text.floor_char_boundary(start)];
            clean += redact::MARK;
        }
        next = next.max(text.ceil_char_boundary(end));
    }
    clean + &text[next..]
}
