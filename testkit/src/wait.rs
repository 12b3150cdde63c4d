//! Waiting on a condition, never for a fixed time.

use std::time::{Duration, Instant};

/// Far more than anything needs on a loaded machine. Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `holds` is true. `what` names the condition if it never is.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Waits until `look` finds something, and returns it.
#[track_caller]
pub fn eventually_some<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    match within(PATIENCE, look) {
        Some(found) => found,
        None => panic!("gave up after {PATIENCE:?} waiting until {what}"),
    }
}

pub(crate) fn within<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = look();
        if found.is_some() || start.elapsed() > limit {
            return found;
        }
        let pause = start.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_micros(500), Duration::from_millis(25)));
    }
}
