//! Whether a verdict's evidence held. Pure. Each problem is a sentence for the agent.

use proofrun_core::model::record::{Label, Observed, Replayed, Source};
use proofrun_core::model::text;
use proofrun_core::model::verdict::{Check, Conclusion, Verdict};

use super::trial::Trial;
use crate::checkout::tracked::lock_file_advice;

/// How much of a command's output the agent is shown again, and a record keeps.
pub const MAX_SHOWN: usize = 4000;

pub struct Runs {
    pub head: Trial,
    pub control: Vec<Observed>,
    /// Or why there are no labels.
    pub base: Result<Trial, &'static str>,
}

/// The results, if the verdict stands.
pub fn judge(verdict: &Verdict, runs: &Runs) -> Result<Vec<Replayed>, String> {
    let problems = head_problems(verdict, &runs.head);
    if !problems.is_empty() {
        return Err(problems.join("\n\n"));
    }
    let base = runs.base.as_ref().map_or(&[][..], |trial| &trial.checks);
    let results = results(Source::Agent, &verdict.checks, &runs.head.checks, &runs.control, base);
    let proofs =
        |failing| results.iter().filter(move |it| !it.vacuous && it.check.fails() == failing);
    let is_new = |result: &Replayed| result.label.is_none_or(|label| label == Label::New);
    let problem = match verdict.verdict {
        Conclusion::ConfirmedIncorrect if proofs(true).next().is_none() => {
            "Every failing check prints its `saw` in an empty folder too, with nothing started, so \
             none shows a fault in this software. Make `saw` something that only the software prints."
        }
        Conclusion::ConfirmedIncorrect
            if !runs.head.denials.is_empty()
                && proofs(true).all(|it| it.label != Some(Label::Regression)) =>
        {
            return Err(format!(
                "A failing check was stopped by the sandbox, and none passes on the base, so the \
                 fault may not be the change's. Show it another way, or answer \
                 `not_locally_testable`.\n{}",
                runs.head.denials.join("\n")
            ));
        }
        Conclusion::ConfirmedCorrect if proofs(false).next().is_none() => {
            "Every check passes in an empty folder too, with nothing started, so none proves \
             anything. Give a check that runs the software."
        }
        Conclusion::ConfirmedCorrect if verdict.alters_behaviour && !proofs(false).any(is_new) => {
            "No check is `new`: each one passes on the base too, so none shows the behaviour that \
             this change alters. Give a check that fails before the change and passes after it."
        }
        _ => return Ok(results),
    };
    Err(problem.to_owned())
}

/// Lines up each check with what it did. `control` and `base` may be empty.
pub fn results(
    source: Source,
    checks: &[Check],
    head: &[Observed],
    control: &[Observed],
    base: &[Observed],
) -> Vec<Replayed> {
    let result = |(index, (check, observed)): (usize, (&Check, &Observed))| Replayed {
        source,
        check: check.clone(),
        observed: brief(observed),
        label: base.get(index).map(|before| Label::of(before.passed(), observed.passed())),
        vacuous: control.get(index).is_some_and(|empty| {
            if check.fails() { empty.unseen.is_empty() } else { empty.passed() }
        }),
    };
    checks.iter().zip(head).enumerate().map(result).collect()
}

pub fn brief(observed: &Observed) -> Observed {
    Observed { output: text::shorten(&observed.output, MAX_SHOWN).into(), ..observed.clone() }
}

/// How the run on the head differs from what the verdict claims.
pub fn head_problems(verdict: &Verdict, head: &Trial) -> Vec<String> {
    let mut problems = Vec::new();
    for (name, failed) in [("The policy's `setup`", &head.policy_setup), ("`setup`", &head.setup)] {
        problems.extend(failed.iter().map(|it| shown(&format!("{name} {}.", it.describe()), it)));
    }
    for (check, observed) in verdict.checks.iter().zip(&head.checks) {
        let how = match (check.fails(), observed.passed()) {
            _ if observed.timed_out() => "ran out of time".to_owned(),
            (false, false) => format!("is marked `pass`, but it {}", observed.describe()),
            (true, true) => "is marked `fail`, but it exited 0 and printed every `expect`".into(),
            (true, false) if !observed.unseen.is_empty() => {
                format!("did not print its `saw`: {}", text::quoted(&observed.unseen))
            }
            _ => continue,
        };
        problems.push(shown(&format!("Check {:?} {how}.", check.name), observed));
    }
    if !head.touched.is_empty() {
        problems.push(format!(
            "`setup` or a check wrote to tracked files: {}. Evidence must run the change as it is.{}",
            some_of(&head.touched),
            lock_file_advice(&head.touched).map_or(String::new(), |advice| format!(" {advice}."))
        ));
    }
    if !problems.is_empty() {
        problems.extend(head.denials.iter().cloned());
    }
    problems
}

fn shown(sentence: &str, observed: &Observed) -> String {
    match text::shorten(observed.output.trim_end(), MAX_SHOWN) {
        output if output.is_empty() => format!("{sentence} It printed nothing."),
        output => format!("{sentence} It printed:\n{output}"),
    }
}

/// The first few of a list.
pub fn some_of(items: &[String]) -> String {
    const FEW: usize = 8;
    let listed = items[..items.len().min(FEW)].join(", ");
    if items.len() > FEW { format!("{listed} and {} more", items.len() - FEW) } else { listed }
}
