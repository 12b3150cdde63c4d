//! The status by which the gate vouches for a saved build of the default branch.

use proofrun_core::cli::actions::Event;
use proofrun_core::cli::log::Page;
use proofrun_core::cli::{Exit, Outputs};
use proofrun_core::model::saved_build::SavedBuild;
use proofrun_core::model::{Sha, Slug};
use proofrun_core::{Error, Result};

use super::target::Target;
use super::workflow;
use crate::github::types::{NewStatus, Status, StatusState};

/// What comes before the digest in the status's description.
const LEAD: &str = "Saved as sha256:";

/// The commit that the event pushed to the default branch, if it is such a push.
pub fn pushed_commit() -> Result<Option<Sha>> {
    let pushed = |event: Event| {
        let branch = event.text("/ref")?.strip_prefix("refs/heads/")?;
        let is_default = event.name == "push" && Some(branch) == event.default_branch();
        event.text("/after").filter(|_| is_default)?.parse().ok()
    };
    Ok(Event::load()?.and_then(pushed))
}

pub fn publish(target: &Target, build: &SavedBuild, outputs: &mut Outputs) -> Result<Exit> {
    // On any other event, the job that made the build may have run a change.
    if pushed_commit()?.as_ref() != Some(&build.commit) {
        return Err(Error::input(
            format!("the event is not the push of {} to the default branch", build.commit.short()),
            "give the gate `build` only from the job that runs `warm` on such a push",
        ));
    }
    let github = target.connect()?;
    let status = NewStatus {
        context: context(&target.name),
        state: StatusState::Success,
        description: format!("{LEAD}{}", build.digest),
        target_url: workflow::run_url(github.repository()).unwrap_or_default(),
    };
    github.post_status(&build.commit, &status)?;
    let commit = build.commit.short();
    outputs.show(&Page::plain(&format!("Published the digest of the build of {commit}.")))?;
    Ok(Exit::Yes)
}

/// The build that `gate` last published among the statuses of `commit`, which are newest first.
pub fn published(statuses: &[Status], commit: &Sha, name: &Slug, gate: &str) -> Option<SavedBuild> {
    let is_gates = |status: &&Status| {
        status.context == context(name)
            && status.creator.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(gate))
    };
    let status = statuses.iter().find(is_gates).filter(|it| it.state == StatusState::Success)?;
    let digest = status.description.as_ref()?.strip_prefix(LEAD)?;
    format!("{commit}-{digest}").parse().ok()
}

fn context(name: &Slug) -> String {
    format!("{name}/build")
}
