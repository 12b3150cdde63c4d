//! How long the gate pauses between rounds, and when it gives up.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// The pauses before trying again after GitHub has failed, refused or not yet caught up.
const RETRIES_MS: [u64; 4] = [0, 500, 1500, 3000];
/// The pauses before reading back what was stored. Only a race needs more than the first.
const READ_BACKS_MS: [u64; 6] = [0, 0, 200, 500, 1500, 3000];
const CHECK_PAUSES: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(60);
const LOCK_PAUSES: RangeInclusive<Duration> = Duration::from_millis(250)..=Duration::from_secs(30);

/// What should follow a round.
#[derive(Clone, Copy)]
pub enum Next {
    Stop,
    /// See that what was written is still there.
    ReadBack,
    Retry,
    /// No replay will come, so decide again. This can happen only once for each record.
    WithoutReplay,
    /// Storing pictures took a while, so read again before writing. This happens once in a run.
    ShowPictures,
    WaitForChecks,
    /// Another gate has held the merge lock for this long.
    WaitForLock(Duration),
    /// One last round, to put GitHub's answer to the merge in the comment.
    Explain,
}

pub struct Schedule {
    started: Instant,
    merge_wait: Duration,
    retries: usize,
    read_backs: usize,
}

impl Schedule {
    pub fn start(merge_wait: Duration) -> Self {
        Self { started: Instant::now(), merge_wait, retries: 0, read_backs: 0 }
    }

    /// Returns `None` if `next` asks for no ordinary round, or its kind has been used up.
    pub fn pause_before(&mut self, next: Next) -> Option<Duration> {
        let take = |pauses: &[u64], used: &mut usize| {
            let pause = Duration::from_millis(*pauses.get(*used)?);
            *used += 1;
            Some(pause)
        };
        match next {
            Next::Stop | Next::Explain => None,
            Next::ReadBack => take(&READ_BACKS_MS, &mut self.read_backs),
            Next::Retry => take(&RETRIES_MS, &mut self.retries),
            Next::WithoutReplay | Next::ShowPictures => Some(Duration::ZERO),
            Next::WaitForChecks => {
                Some(backoff(self.started.elapsed(), CHECK_PAUSES).min(self.time_left()))
            }
            Next::WaitForLock(waited) => Some(backoff(waited, LOCK_PAUSES)),
        }
    }

    pub fn has_retried(&self) -> bool {
        self.retries > 0
    }

    pub fn is_last_try(&self) -> bool {
        self.retries == RETRIES_MS.len()
    }

    /// How much longer the gate may wait for other checks.
    pub fn time_left(&self) -> Duration {
        self.merge_wait.saturating_sub(self.started.elapsed())
    }
}

/// A pause that grows with the time that has been spent waiting.
pub fn backoff(waited: Duration, bounds: RangeInclusive<Duration>) -> Duration {
    (waited / 2).clamp(*bounds.start(), *bounds.end())
}
