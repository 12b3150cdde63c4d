//! Whether the head takes more processor time or memory than a comparison's `within` allows.

use std::collections::BTreeSet;

use serde_json::json;

use super::trial::Executed;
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

/// A busy machine only ever adds to processor time, so each side's best run counts. Memory is
/// sampled and a peak can be missed, so the head's least is held against the base's most.
pub fn of(within: Factor, on_base: &[Executed], on_head: &[Executed]) -> Excess {
    let over = |kind: fn(&Usage) -> &Amounts, of_base: fn(u64, u64) -> u64, least: u64| {
        let growth = |part: Part| {
            let amount = |run: &Executed| {
                run.usage.as_ref().map(|usage| kind(usage).get(&part).copied().unwrap_or(0))
            };
            let base = on_base.iter().filter_map(amount).reduce(of_base)?;
            let head = on_head.iter().filter_map(amount).min()?;
            let growth = Growth { base, head, part: Some(part) };
            (head > within.times(base.max(least))).then_some(growth)
        };
        let parts = [Part::Command, Part::Servers, Part::Pages];
        let mut found: Vec<_> = parts.into_iter().filter_map(growth).collect();
        found.sort_by_key(|it| it.head.saturating_mul(100) / it.base.max(least));
        found
    };
    let processor_ms = over(|it| &it.processor_ms, u64::min, LEAST_PROCESSOR_MS);
    let clear = over(|it| &it.processor_ms, u64::max, LEAST_PROCESSOR_MS);
    let memory_kib = over(|it| &it.memory_kib, u64::max, LEAST_MEMORY_KIB);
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
