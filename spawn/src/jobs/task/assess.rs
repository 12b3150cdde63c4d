//! Reaching a verdict on one tree: all that needs no model first, and then the reviews.

use proofrun_core::cli::log;
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::record::{Basis, Record};
use proofrun_core::model::verdict::{Conclusion, Verdict};
use proofrun_core::model::{reuse, text};
use proofrun_core::{Error, Result};

use super::panel::Panel;
use super::review::{self, Hearing, Reviewed};
use super::{TaskRun, bounds, words};
use crate::jobs::verify::brief::Brief;
use crate::jobs::verify::diff::{Contract, Diff};
use crate::jobs::verify::stamp;
use crate::replay::earlier::{self, Rerun};
use crate::replay::screen::{self, Screening};
use crate::sandbox::CheckoutKind;

impl TaskRun<'_> {
    /// Fills in `record`, which starts with only its subject and the earlier failures.
    pub fn assess(&self, diff: &Diff<'_>, record: &mut Record) -> Result<Verdict> {
        let wrong =
            |summary| stamp::verdict(Conclusion::ConfirmedIncorrect, &diff.head, summary, &[]);
        let faults = bounds::faults(self.task, diff)?;
        if !faults.is_empty() {
            return Ok(wrong(faults.join(" ")));
        }
        if !self.screen(diff, record)? {
            return Ok(stamp::policy_failed(&diff.head, &record.results));
        }
        let reruns = self.rerun(diff, record)?;
        // A fresh reviewer might miss what an earlier one proved.
        if let Some(failure) = record.failures.iter().find(|it| reuse::applies(it, &record.subject))
        {
            record.basis = Basis::StillFailing;
            return Ok(wrong(failure.summary.clone()));
        }
        self.hear(diff, &reruns, record)
    }

    fn screen(&self, diff: &Diff<'_>, record: &mut Record) -> Result<bool> {
        let context = self.context;
        if context.policy.setup.is_none() && context.policy.checks.is_empty() {
            return Ok(true);
        }
        let _lane = context.take_lane("the policy's checks")?;
        log::say("Running the policy's setup and checks.");
        let run = context.open(CheckoutKind::Commit(&diff.commits.tested), &[])?;
        let passed;
        (record.results, passed) = match screen::screen(context, &diff.commits, run)? {
            Screening::Failed(results) => (results, false),
            Screening::Passed(results, run) => {
                run.close();
                (results, true)
            }
        };
        Ok(passed)
    }

    fn rerun(&self, diff: &Diff<'_>, record: &mut Record) -> Result<Vec<Rerun>> {
        if record.failures.is_empty() {
            return Ok(Vec::new());
        }
        let _lane = self.context.take_lane("the earlier checks")?;
        log::say("Running the checks that failed before.");
        let reruns = earlier::rerun(self.context, &diff.commits.tested, record)?;
        earlier::update(&mut record.failures, &reruns);
        Ok(reruns)
    }

    fn hear(&self, diff: &Diff<'_>, earlier: &[Rerun], record: &mut Record) -> Result<Verdict> {
        let (task, context) = (self.task, self.context);
        let risks = task.risks_of(&context.policy, &diff.paths)?;
        let panel = Panel::choose(task, &self.agent.settings.options, &risks);
        let waived = panel.clash.filter(|_| task.allow_same_vendor).inspect(|&risk| {
            let note = format!("The writer's own vendor reviewed the `{}` risk.", word(risk));
            log::warn(&note);
            context.note(note);
        });
        panel.escalation(task).inspect(|why| log::say(&format!("{why}.")));

        let trusted = self.trusted.commit.as_ref().map_or(&diff.commits.base, |(_, commit)| commit);
        let contract = &Contract::of(diff, trusted, &context.policy.contract)?;
        let (claim, policy_results) = (words::statement(task), &record.results);
        let brief = Brief {
            context,
            diff,
            contract,
            claim: Some(&claim),
            policy_results,
            earlier,
            failures: &[],
        };
        let topics: Vec<_> = [None].into_iter().chain(risks.into_iter().map(Some)).collect();
        let (prompt, dollars) = (&brief.write()?, self.purse.share(topics.len())?);
        let hearing = &Hearing { run: self, diff, panel: &panel, prompt, dollars };
        let names: Vec<_> = topics.iter().copied().map(review::name).collect();
        log::say(&format!("Asking for reviews ({}): {}.", word(panel.reviewer), names.join(", ")));
        let heard: Vec<_> = std::thread::scope(|scope| {
            let start = |&risk| scope.spawn(move || hearing.review(risk));
            let threads: Vec<_> = topics.iter().map(start).collect();
            let panicked = |_| Err(Error::system("proofrun panicked, which is a bug"));
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(panicked)).collect()
        });
        record.task.iter_mut().for_each(|task| task.same_vendor_high_risk = waived.is_some());
        self.conclude(heard.into_iter().zip(names), record)
    }

    /// The worst verdict stands. A proven fault is worth sending back even if another review broke.
    fn conclude(
        &self,
        heard: impl Iterator<Item = (Result<Reviewed>, String)>,
        record: &mut Record,
    ) -> Result<Verdict> {
        let (mut reviews, mut broken) = (Vec::new(), None);
        for (reviewed, name) in heard {
            match reviewed {
                Ok(reviewed) => reviews.push(reviewed),
                Err(error) => {
                    let message = format!("the {name} review: {error}");
                    broken.get_or_insert(Error { message, ..error });
                }
            }
        }
        record.basis = Basis::Agent;
        for Reviewed { review, results, denied } in &reviews {
            earlier::absorb(&mut record.failures, &review.verdict, results, &record.subject);
            record.denied.extend_from_slice(denied);
            record.task.iter_mut().for_each(|task| task.reviews.push(review.clone()));
            let (name, verdict) = (review::name(review.risk), &review.verdict);
            let summary = text::one_line(&verdict.summary, 300);
            log::say(&format!("The {name} review: {}. {summary}", verdict.verdict.as_str()));
        }
        let first = |conclusion| reviews.iter().find(|it| it.review.verdict.verdict == conclusion);
        let lead = match (first(Conclusion::ConfirmedIncorrect), broken) {
            (None, Some(error)) => return Err(error),
            (fault, _) => fault.or(first(Conclusion::NotLocallyTestable)).unwrap_or(&reviews[0]),
        };
        if lead.review.verdict.verdict == Conclusion::ConfirmedCorrect {
            for failure in record.failures.drain(..) {
                self.context.note(format!(
                    "{:?} still fails. It is from before the task or policy changed, and no review held to it.",
                    failure.check.name
                ));
            }
        }
        record.results.extend_from_slice(&lead.results);
        Ok(lead.review.verdict.clone())
    }
}
