//! Sharing values and work between threads.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends the whole process, so a poisoned lock has nothing to report.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does two things at the same time.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

/// Starts the jobs numbered `0..count` in order, with `at_once` of them running at a time. No job
/// starts after one has failed.
pub fn in_parallel<E: Send>(
    at_once: usize,
    count: usize,
    job: impl Fn(usize) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let (next, failure) = (AtomicUsize::new(0), Mutex::new(None));
    let work = || {
        while lock(&failure).is_none() {
            let number = next.fetch_add(1, Ordering::Relaxed);
            if number >= count {
                return;
            }
            if let Err(error) = job(number) {
                lock(&failure).get_or_insert(error);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(work);
        }
    });
    lock(&failure).take().map_or(Ok(()), Err)
}

/// The value that `cache` has for `key`, which is made if there is none. The lock is not held meanwhile.
pub fn remembered<T: Clone, E>(
    cache: &Mutex<HashMap<String, T>>,
    key: String,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    if let Some(known) = lock(cache).get(&key) {
        return Ok(known.clone());
    }
    let made = make()?;
    lock(cache).insert(key, made.clone());
    Ok(made)
}
