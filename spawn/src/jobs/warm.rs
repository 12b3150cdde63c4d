//! `proofrun-spawn warm`: build the default branch before any change needs it.
//!
//! A change that touches several projects with a `build` needs them built together, so its base is
//! still built.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use proofrun_core::agent::flags::ChangeArgs;
use proofrun_core::agent::request::SandboxMode;
use proofrun_core::cli::actions::Event;
use proofrun_core::cli::log::{self, Page};
use proofrun_core::cli::{Exit, Output, Outputs};
use proofrun_core::evidence::{Executed, account};
use proofrun_core::git::Git;
use proofrun_core::model::Sha;
use proofrun_core::model::network::Endpoint;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::saved_build::SavedBuild;
use proofrun_core::{Error, Result};

use crate::checkout::Comparison;
use crate::replay::{BuildRequest, Builds, Scripts, Side, Warmed};
use crate::sandbox::{RunContext, archive};

pub const OUTPUTS: [Output; 1] = [Output {
    name: "build",
    help: "The commit and the digest of the build that was saved, for the gate",
}];

#[derive(Args)]
pub struct Warm {
    /// The commit of the default branch to build. Default: its newest
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Also write the build to this archive. It then gets no `sandbox.env`, and empty package stores
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Only a build with namespaces can be stored, so any mode but `true` is refused
    #[arg(long, value_name = "MODE", default_value = "true")]
    sandbox: SandboxMode,
    /// The same `--services` that verifications are given
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    services: Vec<Endpoint>,
}

impl Warm {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (git, event) = (&Git::here()?, Event::load()?);
        let branch = event.as_ref().and_then(Event::default_branch);
        let commit = &self.commit(git, branch)?;
        let trusted =
            ChangeArgs::default().trust(Some((git.folder().to_owned(), commit.clone())))?;
        let policy = trusted.policy()?.with_services(&self.services)?;
        let all_scripts = first_layers(&policy);
        if all_scripts.is_empty() {
            outputs
                .show(&Page::plain("The policy has no `build`, so there is nothing to store."))?;
            return Ok(Exit::Yes);
        }

        // Each build gets the time that a change to its project alone would have.
        let limit =
            Duration::from_secs_f64(policy.limits.minutes * 60.0) * all_scripts.len() as u32;
        let mut context = RunContext::new(Some(git), policy, self.sandbox, limit)?;
        context.is_to_be_saved = self.save.is_some();
        refuse_what_cannot_last(&context)?;
        let branch = branch.map(str::to_owned);
        context.compare(Comparison { branch, base: commit.clone(), head: commit.clone() });

        let (builds, mut stored, mut exit) = (Builds::default(), Vec::new(), Exit::Yes);
        for (owner, scripts) in &all_scripts {
            let request = BuildRequest {
                context: &context,
                git,
                side: &Side::base(commit, Some(commit), scripts),
                base: commit,
                watched: &[],
                stop: &Arc::default(),
                yields: false,
                demand: Default::default(),
            };
            let outcome = match builds.warm(request)? {
                Warmed::StoredAlready(held) => {
                    stored.push(held);
                    "is stored already.".into()
                }
                Warmed::Built(held) => {
                    stored.push(held);
                    "has been stored.".into()
                }
                Warmed::Failed(failed) => {
                    exit = Exit::No;
                    failure(&failed, &context)
                }
            };
            let sentence = format!("The build of {owner} at {} {outcome}", commit.short());
            outputs.show(&Page::plain(&sentence))?;
        }
        context.notes().iter().for_each(|note| log::say(note));
        if let Some(file) = self.save.filter(|_| matches!(exit, Exit::Yes)) {
            let saved =
                SavedBuild { commit: commit.clone(), digest: archive::save(&stored, &file)? };
            outputs.show(&Page::plain(&format!("Saved {saved} as {}", file.display())))?;
            outputs.set("build", saved.to_string())?;
        }
        Ok(exit)
    }

    fn commit(&self, git: &Git, branch: Option<&str>) -> Result<Sha> {
        if let Some(revision) = &self.base {
            return git.commit(revision);
        }
        git.default_branch(branch)?.map(|(_, tip)| tip).ok_or_else(|| {
            Error::input(
                "the default branch is not in this repository",
                "run `git remote set-head origin --auto`; in a workflow, check out with `fetch-depth: 0`",
            )
        })
    }
}

/// What a verification builds first if its change touches no project, or any one. Each comes with
/// the name of its owner.
fn first_layers(policy: &Policy) -> Vec<(String, Scripts)> {
    let mut all = vec![("the policy".to_owned(), Scripts::new(policy, &[]))];
    for name in policy.projects.keys() {
        all.push((format!("project `{name}`"), Scripts::new(policy, std::slice::from_ref(name))));
    }
    let mut seen = HashSet::new();
    all.retain(|(_, scripts)| !scripts.builds().is_empty() && seen.insert(scripts.build_key()));
    all
}

fn refuse_what_cannot_last(context: &RunContext) -> Result<()> {
    // Whoever can open a pull request can read the archive.
    let may_hold_secrets = context.is_to_be_saved && !context.policy.sandbox.read.is_empty();
    let not_saved = "a build that can read the files in `sandbox.read` is not saved";
    match context.why_not_stored().or(may_hold_secrets.then_some(not_saved)) {
        Some(why) => Err(Error::input(
            format!("`warm` is of no use here, since {why}"),
            "change the sandbox's settings, or remove `warm` and its `push` trigger from the workflow",
        )),
        None => Ok(()),
    }
}

/// Completes the sentence "The build ...".
fn failure(failed: &Executed, context: &RunContext) -> String {
    let mut lines = vec![format!("failed. {}", account(&failed.observed))];
    lines.extend(failed.refusals.iter().map(|refusal| refusal.sentence.clone()));
    if context.is_to_be_saved && !context.policy.sandbox.env.is_empty() {
        lines.push("A build that is to be saved gets none of `sandbox.env`.".into());
    }
    lines.join("\n")
}
