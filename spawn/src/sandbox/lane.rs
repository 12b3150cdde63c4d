//! The lock under which runs that share something take turns. The kernel frees it on a crash.

use std::fs::{self, File, TryLockError};
use std::time::Duration;

use proofrun_core::cli::log;
use proofrun_core::os::{files, places};
use proofrun_core::{OrFail, Result};

use super::context::RunContext;

const POLL: Duration = Duration::from_millis(10);

/// Held until dropped.
pub struct Lane(pub File);

impl Drop for Lane {
    fn drop(&mut self) {
        // Closing it would not do, since a child that is being started may have a copy.
        let _ = self.0.unlock();
    }
}

impl Lane {
    /// Waits for its turn, within the context's time.
    pub fn take(context: &RunContext) -> Result<Self> {
        let state = places::state()?;
        files::make_private(&state)?;
        let path = state.join("lane");
        let lock =
            File::options().create(true).append(true).open(&path).or_fail("open the lane")?;
        let own = format!("{} (process {})", context.name, std::process::id());
        let mut announced = String::new();
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {}
                taken => break taken.or_fail("take the lane")?,
            }
            let holder = fs::read_to_string(&path).unwrap_or_default();
            if !holder.is_empty() && holder != own && holder != announced {
                log::say(&format!("Waiting for the lane, which is held by {holder}."));
                announced = holder;
            }
            context.remaining().map_err(|_| context.timed_out("the wait for the lane"))?;
            std::thread::sleep(POLL);
        }
        fs::write(&path, own).or_fail("sign the lane")?;
        Ok(Self(lock))
    }
}
