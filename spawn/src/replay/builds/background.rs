//! The base's build, which is made with whatever the head leaves of the machine.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::sync::lock;

#[derive(Default)]
pub struct Background {
    /// What stops the build, while there is one.
    running: Mutex<Option<Arc<AtomicBool>>>,
    ended: Condvar,
}

impl Background {
    /// Counts a build as running until [`Self::end`]. Returns what will tell it to stop.
    pub fn begin(&self) -> Arc<AtomicBool> {
        lock(&self.running).insert(Arc::default()).clone()
    }

    pub fn end(&self) {
        *lock(&self.running) = None;
        self.ended.notify_all();
    }

    pub fn is_running(&self) -> bool {
        lock(&self.running).is_some()
    }

    /// Returns once the build's processes have gone.
    pub fn stop(&self) {
        let running = lock(&self.running);
        running.iter().for_each(|stop| stop.store(true, Ordering::Relaxed));
        let ended = self.ended.wait_while(running, |running| running.is_some());
        drop(ended.unwrap_or_else(PoisonError::into_inner));
    }
}
