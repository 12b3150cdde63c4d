//! The one lock that tasks' setups and checks take turns under. The kernel frees it on a crash.

use std::fs::{self, File, TryLockError};
use std::time::Duration;

use proofrun_core::cli::log;
use proofrun_core::os::{files, places};
use proofrun_core::{OrFail, Result};

use super::{RunContext, process};

const POLL: Duration = Duration::from_millis(10);

/// Held until dropped. Whoever holds it waits for nothing but their own commands.
pub struct Lane(File);

impl Drop for Lane {
    fn drop(&mut self) {
        process::share_lane(None);
        // Closing it would not do, since a supervisor that is still running may have a copy.
        let _ = self.0.unlock();
    }
}

impl RunContext {
    /// Waits for the lane, within the run's time. `None` for a run that does not use it.
    pub fn take_lane(&self, doing: &str) -> Result<Option<Lane>> {
        let Some(who) = &self.lane_name else { return Ok(None) };
        let state = places::state()?;
        files::make_private(&state)?;
        let path = state.join("lane");
        let lock =
            File::options().create(true).append(true).open(&path).or_fail("open the lane")?;
        let mut announced = String::new();
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {}
                taken => break taken.or_fail("take the lane")?,
            }
            let holder = fs::read_to_string(&path).unwrap_or_default();
            if !holder.is_empty() && !holder.starts_with(who) && holder != announced {
                log::say(&format!("Waiting for the lane, which is held by {holder}."));
                announced = holder;
            }
            self.remaining().map_err(|_| self.timed_out("the wait for the lane"))?;
            std::thread::sleep(POLL);
        }
        let holder = format!("{who} (process {}) for {doing}", std::process::id());
        fs::write(&path, holder).or_fail("sign the lane")?;
        process::share_lane(Some(lock.try_clone().or_fail("share the lane")?));
        Ok(Some(Lane(lock)))
    }
}
