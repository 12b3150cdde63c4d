//! Choosing the job for a request.

use proofrun_core::Error;
use proofrun_core::agent::request::Request;
use proofrun_core::agent::status::Turn;

use super::agent::Agent;
use super::{answer, task, verify};

/// A turn that breaks has an error, or a record of one.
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
