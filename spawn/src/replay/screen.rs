//! The policy's own checks, and telling a wrong change from a flake or a broken setup.

use std::time::Instant;

use proofrun_core::cli::log;
use proofrun_core::model::record::{Observed, Replayed, Source};
use proofrun_core::model::text;
use proofrun_core::model::verdict::{Check, CheckResult};
use proofrun_core::{Cause, Error, Result};

use super::trial::{self, Plan, Side, Trial};
use super::{Commits, judge, runs};
use crate::sandbox::RunContext;

/// How a shell exits when there is no such program, or a required variable is not set.
const NOT_FOUND: i32 = 127;

pub enum Screening {
    Passed(Vec<Replayed>),
    /// The change is wrong. Each check that shows it is marked as failing.
    Failed(Vec<Replayed>),
}

/// Runs the policy's setup and checks in a fresh checkout of the tested commit.
pub fn screen(context: &RunContext, commits: &Commits) -> Result<Screening> {
    let checks = trial::policy_checks(&context.policy);
    let plan = Plan { policy_checks: &checks, ..Plan::default() };
    let started = Instant::now();
    let first = trial::fresh(context, &commits.tested, Side::Head, plan)?;
    if first.all_passed() {
        let results = judge::results(Source::Policy, &checks, &first.policy_checks, &[], &[]);
        return Ok(Screening::Passed(results));
    }
    let took = started.elapsed();
    refuse_timed_out(context, &checks, &first)?;
    log::say("Running that again from a fresh setup, in case it is a flake.");
    let second = trial::fresh(context, &commits.tested, Side::Head, plan)?;
    refuse_timed_out(context, &checks, &second)?;
    let failing = failing_twice(&checks, &first, &second)?;

    // Whose fault a setup is can be told only from the base, so a preview does not spare that run.
    let needs_base = second.policy_setup.is_some() && context.policy.base;
    let base = match runs::base_skipped(context) {
        Some(why) if !needs_base => Err(why),
        _ => runs::base_alone(context, &commits.base, plan, took)?.ok_or(runs::TIMED_OUT),
    };
    second.denials.iter().for_each(|hint| context.note(hint.clone()));
    if let Some(observed) = &second.policy_setup {
        return broken_setup(context, observed, base.ok());
    }
    let base = base.inspect_err(|why| context.note(runs::no_labels(why))).unwrap_or_default();
    let fails_on_base =
        |&index: &usize| base.policy_checks.get(index).is_none_or(|it| !it.passed());
    if let Some(hint) = second.denials.first().filter(|_| failing.iter().all(fails_on_base)) {
        let message =
            format!("the sandbox stopped the policy's check {:?}", checks[failing[0]].name);
        return Err(Error::new(Cause::Sandbox, message, hint));
    }
    let on_both =
        |&index: &usize| Some((&second.policy_checks[index], base.policy_checks.get(index)?));
    if let Some(runs) = failing.iter().map(on_both).collect::<Option<Vec<_>>>() {
        refuse_unrunnable(context, &checks[failing[0]], &runs)?;
    }
    let mut results =
        judge::results(Source::Policy, &checks, &second.policy_checks, &[], &base.policy_checks);
    for index in failing {
        results[index].check.result = CheckResult::Fail;
    }
    Ok(Screening::Failed(results))
}

/// `runs` has each failing check on the head and on the base, starting with `first`.
fn refuse_unrunnable(
    context: &RunContext,
    first: &Check,
    runs: &[(&Observed, &Observed)],
) -> Result<()> {
    let not_found = |run: &Observed| run.exit() == Some(NOT_FOUND);
    let help = match context.gap() {
        _ if runs.iter().all(|(head, base)| not_found(head) && not_found(base)) => {
            "supply what it lacks, in the policy's `setup` or before this step"
        }
        Some(gap) if runs.iter().all(|(_, base)| !base.passed()) => gap,
        _ => return Ok(()),
    };
    let (name, account) = (&first.name, account(runs[0].0));
    let message =
        format!("the policy's check {name:?} cannot run here, even on the base. {account}");
    Err(Error::new(Cause::Setup, message, help))
}

fn refuse_timed_out(context: &RunContext, checks: &[Check], trial: &Trial) -> Result<()> {
    if !trial.timed_out() {
        return Ok(());
    }
    trial.denials.iter().for_each(|hint| context.note(hint.clone()));
    Err(context.timed_out(&match trial.policy_checks.len() {
        0 => "the policy's setup".to_owned(),
        ran => format!("the policy's check {:?}", checks[ran - 1].name),
    }))
}

/// The checks that failed in both runs. Empty if the setup did.
fn failing_twice(checks: &[Check], first: &Trial, second: &Trial) -> Result<Vec<usize>> {
    let pairs = first.policy_checks.iter().zip(&second.policy_checks).enumerate();
    let failing: Vec<_> =
        pairs.filter(|(_, (a, b))| !a.passed() && !b.passed()).map(|(i, _)| i).collect();
    if !failing.is_empty() || first.policy_setup.is_some() && second.policy_setup.is_some() {
        return Ok(failing);
    }
    let failed_check = checks.iter().zip(&first.policy_checks).find(|(_, it)| !it.passed());
    let failed_check = failed_check.map(|(check, it)| (format!("check {:?}", check.name), it));
    let setup = first.policy_setup.as_ref().or(second.policy_setup.as_ref());
    let (what, observed) = setup.map(|it| ("setup".into(), it)).or(failed_check).unzip();
    Err(Error::new(
        Cause::Flaky,
        format!(
            "the policy's {} is flaky: it failed in one of two runs. {}",
            what.unwrap_or_default(),
            observed.map(account).unwrap_or_default()
        ),
        "run the job again, and make it dependable",
    ))
}

fn broken_setup(
    context: &RunContext,
    observed: &Observed,
    base: Option<Trial>,
) -> Result<Screening> {
    if base.is_none_or(|base| base.policy_setup.is_some()) {
        return Err(Error::new(
            Cause::Setup,
            format!(
                "the policy's setup fails, and was not seen to work on the base. {}",
                account(observed)
            ),
            "mend the setup on the default branch, or install what it needs before this step",
        ));
    }
    let setup = trial::passing(
        "the policy's setup works",
        context.policy.setup.as_deref().unwrap_or_default(),
        &[],
    );
    let check = Check { result: CheckResult::Fail, ..setup };
    let worked = Observed::ran(Some(0), String::new(), Vec::new(), Vec::new());
    Ok(Screening::Failed(judge::results(
        Source::Policy,
        &[check],
        std::slice::from_ref(observed),
        &[],
        &[worked],
    )))
}

pub fn account(observed: &Observed) -> String {
    format!("It {}: {}", observed.describe(), text::shorten(observed.output.trim(), 1500))
}
