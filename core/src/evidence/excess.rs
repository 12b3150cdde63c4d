//! Whether the head takes more processor time or memory than a comparison's `within` allows.

use std::collections::BTreeSet;

use serde_json::json;

use crate::model::difference::{Difference, Growth};
use crate::model::factor::Factor;
use crate::model::suite::short_hash;
use crate::model::usage::{Amounts, Part, Usage};

/// A base that takes less counts as taking this much, since less cannot be measured well.
const LEAST_PROCESSOR_MS: u64 = 100;
const LEAST_MEMORY_KIB: u64 = 32 * 1024;

/// Each list has the parts of the run that take too much, and the worst is last.
pub struct Excess {
    processor_ms: Vec<Growth>,
    memory_kib: Vec<Growth>,
    /// The head's time is too much beside the base's best run, but not beside its worst.
    pub is_close: bool,
}

/// Picks the amount that stands for a side, from those of its runs in rising order.
type Pick = fn(&[u64]) -> Option<&u64>;
const LEAST: Pick = <[u64]>::first;
const MOST: Pick = <[u64]>::last;
const MEDIAN: Pick = |amounts| amounts.get(amounts.len().saturating_sub(1) / 2);

/// A busy machine only ever adds to processor time, so each side's best run counts. Memory is
/// sampled and a peak can be missed, so the head's median is held against the base's most.
pub fn of(within: Factor, on_base: &[&Usage], on_head: &[&Usage]) -> Excess {
    let over = |kind: fn(&Usage) -> &Amounts, of_base: Pick, of_head: Pick, least: u64| {
        let growth = |part: Part| {
            let picked = |runs: &[&Usage], pick: Pick| {
                let amount = |usage: &&Usage| kind(usage).get(&part).copied().unwrap_or(0);
                let mut amounts: Vec<_> = runs.iter().map(amount).collect();
                amounts.sort_unstable();
                pick(&amounts).copied()
            };
            let (base, head) = (picked(on_base, of_base)?, picked(on_head, of_head)?);
            let growth = Growth { base, head, part: Some(part) };
            (head > within.times(base.max(least))).then_some(growth)
        };
        let parts = [Part::Command, Part::Servers, Part::Pages];
        let mut found: Vec<_> = parts.into_iter().filter_map(growth).collect();
        found.sort_by_key(|it| it.head.saturating_mul(100) / it.base.max(least));
        found
    };
    let processor_ms = over(|it| &it.processor_ms, LEAST, LEAST, LEAST_PROCESSOR_MS);
    let clear = over(|it| &it.processor_ms, MOST, LEAST, LEAST_PROCESSOR_MS);
    let memory_kib = over(|it| &it.memory_kib, MOST, MEDIAN, LEAST_MEMORY_KIB);
    let is_close = !processor_ms.is_empty() && clear.is_empty();
    Excess { processor_ms, memory_kib, is_close }
}

impl Excess {
    pub fn added_to(&self, difference: Option<Difference>) -> Option<Difference> {
        let both = [&self.processor_ms, &self.memory_kib];
        if both.iter().all(|parts| parts.is_empty()) {
            return difference;
        }
        let rest = difference.unwrap_or_default();
        // The amounts are never quite the same twice, and nor is their order.
        let parts = both.map(|all| BTreeSet::from_iter(all.iter().map(|it| it.part)));
        let digest = short_hash(&json!([rest.digest, parts]));
        let [processor_ms, memory_kib] = both.map(|all| all.last().copied());
        Some(Difference { digest, processor_ms, memory_kib, ..rest })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_missed_peak_of_memory_does_not_clear_the_head_and_one_high_peak_does_not_blame_it() {
        let holding = |mib: &u64| Usage {
            memory_kib: Amounts::from([(Part::Command, mib * 1024)]),
            ..Usage::default()
        };
        for (on_head, expected) in
            [(&[64, 74, 45][..], Some(64)), (&[45, 74, 40], None), (&[74, 45], None), (&[], None)]
        {
            let on_head: Vec<_> = on_head.iter().map(holding).collect();
            let excess = of(1.5.try_into().unwrap(), &[&holding(&8)], &Vec::from_iter(&on_head));
            assert_eq!(excess.memory_kib.last().map(|it| it.head / 1024), expected, "{on_head:?}");
        }
    }
}
