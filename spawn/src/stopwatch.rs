//! Where a job's wall time goes.
//!
//! Several things can be under way at once, and each moment counts for only one of them. A build
//! comes before checks, which wait for it, and both come before the model, which waits for its tools.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use proofrun_core::model::record::TimeSpent;

use crate::sync::lock;

/// A moment counts for the first of these that is under way.
#[derive(Clone, Copy)]
pub enum Activity {
    Building,
    Checks,
    Model,
}

#[derive(Default)]
pub struct Stopwatch(Mutex<Tally>);

/// Its arrays are in the order of [`Activity`].
#[derive(Default)]
struct Tally {
    under_way: [usize; 3],
    spent: [Duration; 3],
    counted_until: Option<Instant>,
}

/// An activity is under way until this is dropped.
#[must_use]
pub struct Lap<'a> {
    stopwatch: &'a Stopwatch,
    activity: Activity,
}

impl Stopwatch {
    pub fn start(&self, activity: Activity) -> Lap<'_> {
        lock(&self.0).catch_up().under_way[activity as usize] += 1;
        Lap { stopwatch: self, activity }
    }

    pub fn read(&self) -> TimeSpent {
        let spent = lock(&self.0).catch_up().spent;
        let [building_ms, checks_ms, model_ms] = spent.map(|time| time.as_millis() as u64);
        TimeSpent { building_ms, checks_ms, model_ms }
    }
}

impl Drop for Lap<'_> {
    fn drop(&mut self) {
        lock(&self.stopwatch.0).catch_up().under_way[self.activity as usize] -= 1;
    }
}

impl Tally {
    /// Counts the time since the last call.
    fn catch_up(&mut self) -> &mut Self {
        let now = Instant::now();
        let since = self.counted_until.replace(now).unwrap_or(now);
        if let Some(first) = self.under_way.iter().position(|&count| count > 0) {
            self.spent[first] += now - since;
        }
        self
    }
}
