//! What can be done with an agent, wherever it runs.

use super::request::{FollowUp, Request, Settings};
use super::status::{Finished, Status};
use crate::Result;
use crate::model::Slug;
use crate::model::queue::TurnId;

/// Looks at agents, and never starts or wakes one.
pub trait StatusReader {
    /// Returns `None` if there is no such agent.
    fn status(&self, slug: &Slug) -> Result<Option<Status>>;
}

/// Starts, feeds and ends agents.
///
/// These methods are the only way to start a worker, which runs a change's code. verdict-gate holds
/// write tokens, so `.config/clippy-gate/clippy.toml` forbids it to call them.
pub trait Backend {
    /// Starts an agent on its first turn. `wait` says whether the caller will wait for it.
    fn spawn(
        &self,
        slug: &Slug,
        settings: Settings,
        first: Request,
        force_new: bool,
        wait: bool,
    ) -> Result<TurnId>;

    /// Returns `None` if no such agent is running or asleep.
    fn queue_add(&self, slug: &Slug, follow_up: FollowUp) -> Result<Option<TurnId>>;

    /// Blocks until the turn has ended, in any way.
    fn wait(&self, slug: &Slug, turn: TurnId) -> Result<Finished>;

    /// Returns false if there is no such agent.
    fn kill(&self, slug: &Slug) -> Result<bool>;
}
