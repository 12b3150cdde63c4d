//! Whether the head takes more processor time or memory than a comparison's `within` allows.

use serde_json::json;

use super::trial::Executed;
use crate::model::difference::{Difference, Sides};
use crate::model::factor::Factor;
use crate::model::suite::short_hash;

/// A base that takes less counts as taking this much, since less cannot be measured well.
const LEAST_PROCESSOR_MS: u64 = 100;
const LEAST_MEMORY_KIB: u64 = 32 * 1024;

#[derive(Clone, Copy, Default)]
pub struct Excess {
    processor_ms: Option<Sides<u64>>,
    memory_kib: Option<Sides<u64>>,
    /// The head's time is too much beside the base's best run, but not beside its worst.
    pub is_close: bool,
}

/// A busy machine only ever adds to processor time, so each side's best run counts. Memory is
/// sampled and a peak can be missed, so the head's least is held against the base's most.
pub fn of(within: Factor, on_base: &[Executed], on_head: &[Executed]) -> Excess {
    let usages = |runs: &[Executed]| Vec::from_iter(runs.iter().filter_map(|it| it.usage));
    let (base, head) = (usages(on_base), usages(on_head));
    let over = |base: Option<u64>, head: Option<u64>, least: u64| {
        let sides = Sides { base: base?, head: head? };
        (sides.head > within.times(sides.base.max(least))).then_some(sides)
    };
    let base_times = base.iter().map(|it| it.processor_ms);
    let head_time = head.iter().map(|it| it.processor_ms).min();
    let processor_ms = over(base_times.clone().min(), head_time, LEAST_PROCESSOR_MS);
    let is_clear = over(base_times.max(), head_time, LEAST_PROCESSOR_MS).is_some();
    let memory_kib = over(
        base.iter().map(|it| it.memory_kib).max(),
        head.iter().map(|it| it.memory_kib).min(),
        LEAST_MEMORY_KIB,
    );
    Excess { processor_ms, memory_kib, is_close: processor_ms.is_some() && !is_clear }
}

impl Excess {
    pub fn added_to(self, difference: Option<Difference>) -> Option<Difference> {
        let Self { processor_ms, memory_kib, .. } = self;
        if processor_ms.is_none() && memory_kib.is_none() {
            return difference;
        }
        let rest = difference.unwrap_or_default();
        // The amounts are never quite the same twice.
        let digest =
            short_hash(&json!([rest.digest, processor_ms.is_some(), memory_kib.is_some()]));
        Some(Difference { digest, processor_ms, memory_kib, ..rest })
    }
}
