//! Finding secrets in text, however it has been quoted or coloured.

use std::ops::Range;

use super::readings::{self, Reading};
use super::{known, rules};

pub struct Finding {
    /// What it looks like, such as "GitHub token".
    pub kind: &'static str,
    pub range: Range<usize>,
}

type Decoder = fn(&[u8]) -> Option<Reading>;

/// Each is applied to what the one before gave. A log in JSON often quotes coloured text or JSON.
const DECODERS: [Decoder; 10] = [
    readings::without_escapes,
    readings::without_controls,
    readings::without_entities,
    readings::unquoted,
    readings::without_escapes,
    readings::without_controls,
    readings::unquoted,
    readings::without_escapes,
    readings::without_controls,
    readings::percent_decoded,
];

/// Every secret in `bytes`, in order. No two overlap.
pub fn find(bytes: &[u8]) -> Vec<Finding> {
    let mut found = search(bytes, &DECODERS);
    found.sort_by_key(|finding| finding.range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            if kept.kind == known::PASSED {
                kept.kind = next.kind;
            }
        }
        overlaps
    });
    found
}

fn search(bytes: &[u8], decoders: &[Decoder]) -> Vec<Finding> {
    let mut found = Vec::new();
    for (value, &kind) in known::values().iter() {
        let starts = memchr::memmem::find_iter(bytes, value);
        found.extend(starts.map(|start| Finding { kind, range: start..start + value.len() }));
    }
    found.extend(rules::matches(bytes).into_iter().map(|(kind, range)| Finding { kind, range }));

    let decoded = (1..).zip(decoders).find_map(|(used, decode)| Some((used, decode(bytes)?)));
    if let Some((used, reading)) = decoded {
        for Finding { kind, range } in search(&reading.bytes, &decoders[used..]) {
            found.push(Finding { kind, range: reading.in_source(&range) });
        }
    }
    found
}
