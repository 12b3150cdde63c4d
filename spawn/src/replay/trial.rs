//! One run, in order: the policy's setup and checks, then a verdict's setup and checks.

use std::time::{Duration, Instant};

use proofrun_core::cli::log;
use proofrun_core::model::Sha;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::record::Observed;
use proofrun_core::model::verdict::{Check, CheckResult};
use proofrun_core::{Cause, Error, Result};

use crate::checkout::tracked::lock_file_advice;
use crate::sandbox::{Run, RunContext, RunOptions, Script};

/// What to run after the policy's setup.
#[derive(Clone, Copy, Default)]
pub struct Plan<'a> {
    pub policy_checks: &'a [Check],
    pub setup: &'a str,
    pub checks: &'a [Check],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Stops at a failed setup, watches tracked files and keeps artifacts.
    Head,
    /// Goes on after a failed setup: a check that cannot run before the change fails before it.
    Base,
}

#[derive(Default)]
pub struct Trial {
    /// What the policy's setup did, if it failed.
    pub policy_setup: Option<Observed>,
    pub policy_checks: Vec<Observed>,
    /// What the verdict's setup did, if it failed.
    pub setup: Option<Observed>,
    /// Shorter than the plan's if a setup failed or a command timed out.
    pub checks: Vec<Observed>,
    /// How long each of `checks` took.
    pub times: Vec<Duration>,
    /// Tracked files that the verdict's commands wrote to.
    pub touched: Vec<String>,
    /// What the sandbox refused to commands that then failed.
    pub denials: Vec<String>,
}

impl Trial {
    fn execute(&mut self, run: &mut Run<'_>, script: Script<'_>) -> Result<Observed> {
        let observed = run.execute(script)?;
        if !observed.passed() {
            self.denials.extend(run.refusals().into_iter().map(|refusal| refusal.sentence));
        }
        Ok(observed)
    }

    fn commands(&self) -> impl Iterator<Item = &Observed> {
        let policy = self.policy_setup.iter().chain(&self.policy_checks);
        policy.chain(&self.setup).chain(&self.checks)
    }

    pub fn all_passed(&self) -> bool {
        self.commands().all(Observed::passed) && self.touched.is_empty()
    }

    pub fn timed_out(&self) -> bool {
        self.commands().any(|observed| observed.timed_out())
    }
}

/// The policy's checks, as claims that they pass.
pub fn policy_checks(policy: &Policy) -> Vec<Check> {
    policy.checks.iter().map(|it| passing(&it.name, &it.run, &it.expect)).collect()
}

pub fn passing(name: &str, run: &str, expect: &[String]) -> Check {
    let (name, run, expect) = (name.to_owned(), run.to_owned(), expect.to_vec());
    Check { name, run, expect, saw: Vec::new(), result: CheckResult::Pass, detail: String::new() }
}

pub fn script(check: &Check) -> Script<'_> {
    Script { run: &check.run, expect: &check.expect, saw: &check.saw, ..Script::default() }
}

/// Runs `plan` in a fresh checkout, and tears it down.
pub fn fresh(context: &RunContext, commit: &Sha, side: Side, plan: Plan<'_>) -> Result<Trial> {
    let mut run = context.start(&context.checkout(commit)?, RunOptions::default())?;
    let trial = self::run(context, &mut run, side, plan);
    run.close();
    trial
}

pub fn run(context: &RunContext, run: &mut Run<'_>, side: Side, plan: Plan<'_>) -> Result<Trial> {
    let (mut trial, on_head) = (Trial::default(), side == Side::Head);
    let goes_on = |trial: &Trial| {
        !(trial.timed_out() || on_head && (trial.policy_setup.is_some() || trial.setup.is_some()))
    };
    if on_head {
        run.touched();
    }
    if let Some(setup) = &context.policy.setup {
        let observed = trial.execute(run, Script { strict: true, ..setup.as_str().into() })?;
        trial.policy_setup = Some(observed).filter(|observed| !observed.passed());
    }
    for check in plan.policy_checks {
        if goes_on(&trial) {
            let observed = trial.execute(run, script(check))?;
            trial.policy_checks.push(observed);
        }
    }
    if on_head && (context.policy.setup.is_some() || !plan.policy_checks.is_empty()) {
        refuse_altered(&run.altered()?)?;
    }

    // Half of what is left, so that the agent can still be told of a command that hangs.
    let limit = || context.remaining().map(|remaining| Some(remaining / 2));
    if goes_on(&trial) && !plan.setup.trim().is_empty() {
        let observed = trial.execute(run, Script { limit: limit()?, ..plan.setup.into() })?;
        trial.setup = Some(observed).filter(|observed| !observed.passed());
    }
    for check in plan.checks {
        if goes_on(&trial) {
            let started = Instant::now();
            let observed = trial.execute(run, Script { limit: limit()?, ..script(check) })?;
            trial.checks.push(observed);
            trial.times.push(started.elapsed());
        }
    }
    if on_head {
        if !plan.checks.is_empty() {
            trial.touched = run.touched();
        }
        run.keep_artifacts()?;
        let named = plan.policy_checks.iter().zip(&trial.policy_checks);
        for (check, observed) in named.chain(plan.checks.iter().zip(&trial.checks)) {
            log::say(&format!(
                "  {} {}",
                if observed.passed() { "pass" } else { "FAIL" },
                check.name
            ));
        }
    }
    Ok(trial)
}

/// What was run would not be what is merged.
fn refuse_altered(files: &[String]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        Cause::Setup,
        format!(
            "the policy's setup or checks changed tracked files: {}",
            super::judge::some_of(files)
        ),
        match lock_file_advice(files) {
            Some(advice) => {
                format!("commit the lock file if it is out of date; otherwise, {advice}")
            }
            None => "commit what they generate, or have git ignore it".into(),
        },
    ))
}
