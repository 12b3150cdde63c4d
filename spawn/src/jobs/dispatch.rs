//! Choosing the job for a request.

use proofrun_core::Error;
use proofrun_core::agent::request::Request;
use proofrun_core::agent::status::Turn;

use super::agent::Agent;
use super::{answer, task, verify};

/// Runs the job. A failure becomes the turn's error, or a record whose outcome is an error.
pub fn run(agent: &Agent<'_>, request: &Request) -> Turn {
    match (request, &agent.settings.task) {
        (Request::Prompt(prompt), None) => answer::run(agent, prompt),
        (Request::Prompt(prompt), Some(task)) => task::run(agent, task, Some(prompt)),
        (Request::Review, Some(task)) => task::run(agent, task, None),
        (Request::Review, None) => Err(Error::system("there is no task to review")),
        (Request::Verify(change), _) => verify::run(agent, change),
    }
    .unwrap_or_else(Turn::from)
}
