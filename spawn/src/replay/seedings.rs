//! The data that one evaluation has seeded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proofrun_core::evidence::SeededOnHead;

use super::seed_rounds::{FIRST, Rounds};
use crate::sandbox::Data;
use crate::sync::lock;

/// How many of the verdicts' rounds keep their data. An older one is seeded again if it is needed.
const MAX_ROUNDS: usize = 8;

#[derive(Default)]
pub struct Seedings {
    pub rounds: Mutex<Rounds>,
    slots: Mutex<HashMap<(usize, String), Slot>>,
    /// Whether the head's setups have always worked without a seed's data, by that seed's key.
    pub works_unseeded: Mutex<HashMap<String, bool>>,
}

/// It is locked while its seed is under way. A failure is not kept, since it may not come again.
type Slot = Arc<Mutex<Sides>>;

#[derive(Default)]
pub struct Sides {
    pub base: Option<Seeding>,
    pub head: Option<Seeding>,
}

/// One run of a seed that worked.
#[derive(Clone)]
pub struct Seeding {
    pub data: Data,
    pub on_head: Option<SeededOnHead>,
    /// How long the setups before it took, and how long it took itself.
    pub setups_took: Duration,
    pub took: Duration,
}

impl Seedings {
    pub fn slot(&self, round: usize, key: String) -> Slot {
        let mut slots = lock(&self.slots);
        slots.retain(|(other, _), _| *other == FIRST || other + MAX_ROUNDS > round);
        slots.entry((round, key)).or_default().clone()
    }
}
