//! Agents, behind one interface for both back ends.

pub mod args;
pub mod change;
pub mod local;
pub mod login;
pub mod metering;
pub mod murmur;
pub mod publish;
pub mod request;
pub mod status;

use request::{FollowUp, Request, Settings};
use status::{Finished, Status};

use crate::Result;
use crate::model::Slug;
use crate::model::queue::TurnId;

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

    /// `None` if no such agent is running or asleep.
    fn queue_add(&self, slug: &Slug, follow_up: FollowUp) -> Result<Option<TurnId>>;

    /// Blocks until the turn has ended, in any way.
    fn wait(&self, slug: &Slug, turn: TurnId) -> Result<Finished>;

    /// `None` if there is no such agent. Starts nothing.
    fn status(&self, slug: &Slug) -> Result<Option<Status>>;

    /// False if there is no such agent.
    fn kill(&self, slug: &Slug) -> Result<bool>;
}
