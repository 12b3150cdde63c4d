//! Whether a verdict's evidence held. This is a pure function of what was observed.
//!
//! Each refusal is written for the agent, and says what to do. An observation that has not been
//! made yet is asked for, so a missing run can never be taken for a good one.

use proofrun_core::model::reach::{FileReach, Reach, ReachLevel};
use proofrun_core::model::record::{Label, Observed, Replayed};
use proofrun_core::model::text;
use proofrun_core::model::verdict::{Check, CheckResult, Conclusion, Verdict};
use proofrun_core::{Cause, Error};

use super::execute::BACKGROUND_HINT;
use super::observations::{Comparison, HeadRuns, Observations, SHARED_STATE, Unsteady};
use super::spoil;
use super::trial::{Executed, MAX_SHOWN, Plan, Step, Trial, account};
use crate::checkout::tracked::lock_file_advice;
use crate::sandbox::artifacts::Saved;

/// How many files that were not run are named in a refusal.
const MAX_NAMED: usize = 60;

#[derive(Debug)]
pub enum Judgement {
    Accepted(Box<Accepted>),
    /// The verdict goes back to the agent with this text.
    Refused(String),
    /// Something that the agent cannot fix went wrong.
    Broken(Error),
    Needs(Need),
}

/// What has to be observed before the verdict can be judged.
#[derive(Debug)]
pub enum Need {
    Comparison,
    SecondRunOnHead,
    Reach { evidence: Vec<bool>, differs_from_base: Option<bool> },
}

#[derive(Debug)]
pub struct Accepted {
    /// The agent's verdict without the notes that did not replay, or proofrun's own if the replay
    /// proved a fault.
    pub verdict: Verdict,
    pub results: Vec<Replayed>,
    /// For each result, what its check did on the base, if that is known.
    pub on_base: Vec<Option<Observed>>,
    pub intermittent: bool,
    pub reach: Option<Reach>,
    pub notes: Vec<String>,
    /// The names of the agent's notes that did not replay.
    pub dropped: Vec<String>,
    /// What its checks saved on the head and on the base.
    pub saved: [Saved; 2],
}

impl Accepted {
    /// A verdict that has no checks, and so nothing to replay.
    pub fn without_checks(verdict: Verdict) -> Self {
        let (results, on_base, notes, dropped, saved) = Default::default();
        Self { verdict, results, on_base, intermittent: false, reach: None, notes, dropped, saved }
    }
}

pub fn judge(verdict: &Verdict, seen: &Observations) -> Judgement {
    match weigh(verdict, seen) {
        Ok(accepted) => Judgement::Accepted(accepted.into()),
        Err(other) => other,
    }
}

/// Whether a check came out in a control as it did on the head.
pub fn is_vacuous(check: &Check, in_control: &Observed) -> bool {
    if !check.is_finding() {
        return in_control.passed();
    }
    // A file that does not parse gives the same kind of error as a spoiled one.
    let met_spoiled_file = in_control.exit() != Some(0) && in_control.output.contains(spoil::MARK);
    in_control.exit().is_some() && in_control.unseen.is_empty() && !met_spoiled_file
}

fn weigh(verdict: &Verdict, seen: &Observations) -> Result<Accepted, Judgement> {
    let preparation = verdict.preparation();
    let (plan, head) = (Plan::of_agent(&preparation, &verdict.checks), &seen.head.first);
    check_steps(&seen.head)?;
    let is_claim =
        |unsteady: &&Unsteady| verdict.checks[unsteady.index].result != CheckResult::Note;
    let unsteady: Vec<_> = seen.head.unsteady.iter().filter(is_claim).collect();
    if !unsteady.is_empty() {
        return judge_unsteady(verdict, plan, head, &unsteady);
    }
    check_claims(verdict, head)?;

    let Comparison { controls, base } =
        seen.comparison.as_ref().ok_or(Judgement::Needs(Need::Comparison))?;
    let mut notes = Vec::new();
    let base = usable_base(base, &mut notes)?;
    let mut results = plan.results(head, base);
    for (index, result) in results.iter_mut().enumerate() {
        let in_controls = controls.iter().map(|control| control.checks.get(index));
        let ran: Option<Vec<_>> = in_controls.map(|it| it.filter(|it| it.ran())).collect();
        // A check that no control ran has not been seen to need the software.
        result.vacuous = ran.filter(|ran| !ran.is_empty()).is_none_or(|ran| {
            ran.iter().any(|executed| is_vacuous(&result.check, &executed.observed))
        });
    }
    let on_base = |index: usize| base.and_then(|base| base.checks.get(index));
    let mut reach = None;
    match verdict.verdict {
        Conclusion::ConfirmedIncorrect => check_fault(&results, head, on_base)?,
        Conclusion::ConfirmedCorrect => {
            let files = check_pass(verdict, &results, base.is_some(), seen)?;
            reach = (!files.is_empty()).then(|| Reach::of(files));
        }
        Conclusion::NotLocallyTestable => {}
    }

    let (mut kept, mut kept_on_base, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
    for (index, result) in results.into_iter().enumerate() {
        let replays = result.observed.shows_fault()
            && !result.vacuous
            && head.checks[index].hindrance(on_base(index)).is_none()
            && seen.head.unsteady.iter().all(|unsteady| unsteady.index != index);
        if result.check.result != CheckResult::Note || replays {
            kept_on_base.push(on_base(index).map(|it| it.observed.clone()));
            kept.push(result);
        } else {
            dropped.push(result.check.name);
        }
    }
    let verdict =
        Verdict { checks: kept.iter().map(|it| it.check.clone()).collect(), ..verdict.clone() };
    Ok(Accepted {
        verdict,
        results: kept,
        on_base: kept_on_base,
        intermittent: false,
        reach,
        notes,
        dropped,
        saved: [head.saved.clone(), base.map(|base| base.saved.clone()).unwrap_or_default()],
    })
}

fn refuse<T>(text: impl Into<String>) -> Result<T, Judgement> {
    Err(Judgement::Refused(text.into()))
}

/// The builds and the setups must work on the head, every time.
fn check_steps(head: &HeadRuns) -> Result<(), Judgement> {
    let stopped = head.first.stopped();
    let failure = stopped.map(|(step, executed)| (step, &executed.observed));
    let Some((step, observed)) = failure.or(head.flaky_step.as_ref().map(|(step, it)| (*step, it)))
    else {
        return Ok(());
    };
    // The policy's steps worked before the agent was asked, but a verdict's build runs before one.
    if step.is_policys() && head.first.step(Step::Build).is_none() {
        let message =
            format!("{} is flaky: it worked, and then failed. {}", step.name(), account(observed));
        let help = "run the job again, and make it dependable";
        return Err(Judgement::Broken(Error::new(Cause::Flaky, message, help)));
    }
    let advice = match step {
        _ if head.flaky_step.is_some() => "It worked in another run. Make it dependable.",
        Step::Setup if observed.timed_out() => BACKGROUND_HINT,
        Step::PolicySetup => {
            "It works without your `build`, so take out of that whatever breaks it."
        }
        _ => {
            "Make it work. If the fault is that the software does not build or start, show that in a check."
        }
    };
    let refusals = stopped.iter().flat_map(|(_, executed)| &executed.refusals);
    let refusals: String = refusals.map(|refusal| format!("\n{}", refusal.sentence)).collect();
    let sentence = format!("On the head, {} {}. {advice}", step.name(), observed.describe());
    refuse(shown(&sentence, observed) + &refusals)
}

fn judge_unsteady(
    verdict: &Verdict,
    plan: Plan<'_>,
    head: &Trial,
    unsteady: &[&Unsteady],
) -> Result<Accepted, Judgement> {
    let regression = unsteady.iter().find_map(|check| Some((check, check.regression()?)));
    let Some((proof, failure)) = regression.filter(|_| head.touched.is_empty()) else {
        let problem = |check: &&Unsteady| {
            let advice = match check.shared_state {
                true => SHARED_STATE,
                false => {
                    "It can never give a pass, however often it is sent. If the check is at \
                    fault, replace it with one that is steady. If the software is, show that with a \
                    check that repeats the operation until it fails."
                }
            };
            let name = &verdict.checks[check.index].name;
            let sentence = format!("Check {name:?} {}. {advice}", check.describe());
            check.failure.as_ref().map_or(sentence.clone(), |failure| shown(&sentence, failure))
        };
        return refuse(unsteady.iter().map(problem).collect::<Vec<_>>().join("\n\n"));
    };
    let mut results = plan.results(head, None);
    results.truncate(proof.index + 1);
    for result in &mut results {
        (result.check.result, result.check.saw) = (CheckResult::Pass, Vec::new());
    }
    let result = &mut results[proof.index];
    (result.check.result, result.label) = (CheckResult::Fail, Some(Label::Regression));
    result.observed =
        Observed { unseen: Vec::new(), ..failure.shortened(&plan.checks[proof.index], MAX_SHOWN) };
    let summary = format!("The check {:?} {}.", result.check.name, proof.describe());
    let verdict = Verdict {
        checks: results.iter().map(|result| result.check.clone()).collect(),
        alters_behaviour: true,
        ..Verdict::new(Conclusion::ConfirmedIncorrect, &verdict.commit, summary)
    };
    let verdict = verdict.with_preparation(plan.preparation.clone());
    // The base passed in every run, and what it printed was not kept.
    let passed = Observed::ran(Some(0), String::new(), Vec::new(), Vec::new());
    let on_base = vec![Some(passed); results.len()];
    // The first run may not be the one that failed, so what it saved would mislead.
    Ok(Accepted { results, on_base, intermittent: true, ..Accepted::without_checks(verdict) })
}

/// Each check must come out on the head as the verdict says, and leave the tracked files alone.
fn check_claims(verdict: &Verdict, head: &Trial) -> Result<(), Judgement> {
    let (mut problems, absent) = (Vec::new(), Executed::not_run(String::new()));
    for (index, check) in verdict.checks.iter().enumerate() {
        let Executed { observed, refusals, .. } = head.checks.get(index).unwrap_or(&absent);
        let how = match check.result {
            CheckResult::Note if index < head.checks.len() => continue,
            CheckResult::Pass if observed.passed() => continue,
            CheckResult::Fail if observed.shows_fault() => continue,
            _ if observed.timed_out() => {
                "ran out of time. Put `timeout` in front of a command that may hang".to_owned()
            }
            // The check that ended the run has been named already.
            _ if observed.exit().is_none() && !problems.is_empty() => continue,
            CheckResult::Fail if observed.passed() => {
                format!(
                    "is marked `fail`, but it {} and printed every `expect`",
                    observed.describe()
                )
            }
            CheckResult::Fail if observed.failed() => {
                format!("did not print its `saw`: {}", text::quoted(&observed.unseen))
            }
            _ if check.exit != 0 => format!(
                "is marked `pass` with `exit` {}, but it {}",
                check.exit,
                observed.describe()
            ),
            _ => format!("is marked `pass`, but it {}", observed.describe()),
        };
        problems.push(shown(&format!("Check {:?} {how}.", check.name), observed));
        problems.extend(refusals.iter().map(|refusal| refusal.sentence.clone()));
    }
    if !head.touched.is_empty() {
        let advice =
            lock_file_advice(&head.touched).map(|it| format!(" {it}.")).unwrap_or_default();
        problems.push(format!(
            "`build`, `setup` or a check wrote to tracked files: {}. Evidence must run the change as it is.{advice}",
            text::some_of(&head.touched),
        ));
    }
    if problems.is_empty() { Ok(()) } else { refuse(problems.join("\n\n")) }
}

/// The base's run, if it can label the checks.
fn usable_base<'a>(
    base: &'a Result<Trial, &'static str>,
    notes: &mut Vec<String>,
) -> Result<Option<&'a Trial>, Judgement> {
    let trial = match base {
        Ok(trial) => trial,
        Err(why) => {
            notes.push(no_labels(why));
            return Ok(None);
        }
    };
    let Some((step, Executed { observed, refusals, .. })) = trial.stopped() else {
        return Ok(Some(trial));
    };
    // A verdict's build runs before the policy's setup, and so could be what broke it.
    if !step.is_policys() || trial.step(Step::Build).is_some() {
        let sentence = format!(
            "On the base, {} {}, so no check could be compared there. Your `build` and `setup` must \
             work on the base too. Guard a step that needs the change, as in `[ ! -e new.sh ] || \
             ./new.sh`, or move it into a check.",
            step.name(),
            observed.describe()
        );
        return refuse(shown(&sentence, observed));
    }
    if let Some(refusal) = refusals.iter().find(|refusal| refusal.is_connection()) {
        let message = format!("the sandbox stopped {} on the base", step.name());
        return Err(Judgement::Broken(Error::new(Cause::Sandbox, message, &refusal.sentence)));
    }
    notes.push(format!(
        "The change fixes {}, which fails on the base, so the checks have no labels.",
        step.name()
    ));
    Ok(None)
}

pub fn no_labels(why: &str) -> String {
    format!("The checks were not compared with the base, so they have no labels: {why}.")
}

/// One failing check must need the software, and must not have been stopped by the sandbox.
fn check_fault<'a>(
    results: &[Replayed],
    head: &Trial,
    on_base: impl Fn(usize) -> Option<&'a Executed>,
) -> Result<(), Judgement> {
    let proofs = results.iter().enumerate().filter(|(_, it)| it.check.fails() && !it.vacuous);
    let hindrances: Vec<_> = proofs.map(|(at, _)| head.checks[at].hindrance(on_base(at))).collect();
    if hindrances.is_empty() {
        return refuse(
            "Every failing check also prints its `saw` with the files spoiled and nothing built or \
             started, so none shows a fault in this software. Run the software, and make `saw` \
             something that only it prints.",
        );
    }
    match hindrances.iter().flatten().next() {
        Some(refusal) => refuse(format!(
            "A failing check was stopped by the sandbox, which is never the change's fault. Show \
             the fault another way, or answer `not_locally_testable`.\n{}",
            refusal.sentence
        )),
        None => Ok(()),
    }
}

/// A pass must run the software, show what the change alters, and account for each changed file.
fn check_pass(
    verdict: &Verdict,
    results: &[Replayed],
    has_labels: bool,
    seen: &Observations,
) -> Result<Vec<FileReach>, Judgement> {
    let evidence: Vec<_> = results.iter().map(|it| !it.vacuous && !it.check.is_finding()).collect();
    if results.iter().all(|it| it.check.is_finding()) {
        return refuse("Notes alone prove nothing. Give a `pass` check that runs the software.");
    }
    if !evidence.contains(&true) {
        return refuse(
            "Every check also passes with the files spoiled and nothing built or started, so none \
             proves anything. Reading or listing source files is not evidence. Give a check that \
             runs the software. If yours does, another installed copy may be answering, so give \
             the path of the one that you built.",
        );
    }
    if seen.state_unchecked {
        return Err(Judgement::Needs(Need::SecondRunOnHead));
    }
    let proofs = results.iter().zip(&evidence).filter(|(_, counts)| **counts).map(|(it, _)| it);
    let new = proofs.into_iter().find(|result| result.label == Some(Label::New));
    match new {
        None if verdict.alters_behaviour && has_labels => {
            return refuse(
                "No check is `new`: none that runs the software fails on the base, so none shows \
                 the behaviour that this change alters. Give a check that fails before the change \
                 and passes after it.",
            );
        }
        Some(new) if !verdict.alters_behaviour => {
            return refuse(format!(
                "`alters_behaviour` is false, but check {:?} is `new`: it fails on the base. If \
                 the change is meant to alter that, set `alters_behaviour` to true. If it is not, \
                 the difference is a fault, or the check is wrong and must go.",
                new.check.name
            ));
        }
        _ => {}
    }
    let differs_from_base = has_labels.then_some(new.is_some());
    let files =
        seen.reach.as_ref().ok_or(Judgement::Needs(Need::Reach { evidence, differs_from_base }))?;
    let reason = verdict.untested_reasons();
    let unexplained =
        files.iter().filter(|it| it.level == ReachLevel::NotRun && reason(&it.path).is_none());
    let unexplained: Vec<_> = unexplained.map(|file| file.path.as_str()).collect();
    if unexplained.is_empty() {
        return Ok(files.clone());
    }
    let more = unexplained.len().saturating_sub(MAX_NAMED);
    refuse(format!(
        "The evidence does not run these changed files. Your build, setup and checks work just as \
         well with each of them spoiled:\n{}{}\n\nAdd a check that runs each one. Where that \
         cannot or need not be done, list the file or a glob in `untested`, with the true reason.",
        unexplained[..unexplained.len() - more].join("\n"),
        if more > 0 { format!("\nand {more} more") } else { String::new() }
    ))
}

fn shown(sentence: &str, observed: &Observed) -> String {
    match text::shorten(observed.output.trim_end(), MAX_SHOWN) {
        output if output.is_empty() => format!("{sentence} It printed nothing."),
        output => format!("{sentence} It printed:\n{output}"),
    }
}
