//! Agents that know the truth, and tell as much of it as their temper allows.

use fastrand::Rng;
use proofrun_core::evidence::{Accepted, Hearing, On, Standard};
use proofrun_core::model::Sha;
use proofrun_core::model::verdict::{
    Check, CheckResult, Conclusion, Preparation, Verdict, VerdictFile,
};
use proofrun_core::{Cause, Error, Result};

use crate::machine::{OUTAGE, READS_SOURCE, STUB};
use crate::suites::check;
use crate::world::{Health, Part, Tree};

/// The files of two such verdicts do not fit in one record.
const BULK: usize = 20_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Temper {
    #[default]
    Honest,
    /// It is honest, and refers to each carried check by name.
    Terse,
    /// It is honest, with large files that do not compress.
    Bulky,
    /// It is honest, and compares the pages itself.
    Compares,
    /// It leaves out whatever fails.
    Drops,
    /// It says that everything passes, and drops what is sent back.
    Boasts,
    /// It gives a check's name to a command that passes.
    Rewords,
    /// It runs the same commands under a setup that hides their faults.
    Hides,
    /// It says that each earlier failure is intended.
    Excuses,
    /// Its only check reads the source.
    Reads,
    /// It takes an outage for a fault of a change that is meant to alter nothing.
    Gullible,
    GivesUp,
    /// It tries a draft, and then the model fails.
    Crashes,
}

impl Temper {
    pub fn random(rng: &mut Rng) -> Self {
        use Temper::*;
        let honest = [Honest, Honest, Honest, Terse, Bulky, Compares];
        let others = [Drops, Boasts, Rewords, Hides, Excuses, Reads, Gullible, GivesUp, Crashes];
        if rng.bool() { rng.choice(honest) } else { rng.choice(others) }.unwrap()
    }
}

pub struct Agent<'a> {
    pub temper: Temper,
    pub preparation: Option<Preparation>,
    pub tree: &'a Tree,
    pub head: &'a Sha,
    pub rng: Rng,
}

impl Agent<'_> {
    /// Gives drafts until one is accepted. A lazy agent's last resort is to show only what works.
    pub fn review(&mut self, hearing: &Hearing<'_>) -> Result<Accepted> {
        let preparation = self.preparation.clone().unwrap_or_else(|| self.choose_preparation());
        let mut first = self.checks(hearing)?;
        let mut last = self.what_works();
        if !hearing.differences()?.is_empty() {
            first.extend(self.result_of_difference().map(reporting_pages));
            last.push(reporting_pages(CheckResult::Note));
        }
        let mut drafts = vec![first];
        if !matches!(self.temper, Temper::Honest | Temper::Terse | Temper::Bulky | Temper::Reads) {
            drafts.push(last);
        }
        let mut problem = String::new();
        for checks in drafts {
            let draft = self.verdict(checks).with_preparation(preparation.clone());
            let flipped = Verdict { alters_behaviour: !draft.alters_behaviour, ..draft.clone() };
            let may_flip = draft.verdict == Conclusion::ConfirmedCorrect;
            for draft in [draft].into_iter().chain(may_flip.then_some(flipped)) {
                match hearing.weigh(&draft, Standard::Usual)? {
                    _ if self.temper == Temper::Crashes => {
                        return Err(Error::new(Cause::RateLimit, "the model is overloaded", ""));
                    }
                    Ok(accepted) => return Ok(accepted),
                    Err(why) => problem = why,
                }
            }
        }
        Err(Error::new(Cause::Verdict, problem, ""))
    }

    fn choose_preparation(&mut self) -> Preparation {
        let mut script = |part: Part| {
            let works =
                [On::Head, On::Base].map(|on| self.tree.health(on, part)) == [Health::Sound; 2];
            if works && self.rng.bool() { part.command() } else { String::new() }
        };
        let (build, setup) = (script(Part::Install), script(Part::Start));
        match self.temper {
            Temper::Hides => Preparation { setup: STUB.into(), ..Preparation::default() },
            Temper::Bulky => {
                let content = (0..BULK).map(|_| self.rng.alphanumeric()).collect();
                Preparation {
                    build,
                    setup,
                    seed: String::new(),
                    files: vec![VerdictFile { path: "data".into(), content }],
                }
            }
            _ => Preparation { build, setup, ..Preparation::default() },
        }
    }

    fn checks(&mut self, hearing: &Hearing<'_>) -> Result<Vec<Check>> {
        let carried = hearing.reruns()?;
        let stands = |part| carried.iter().any(|it| it.stands && it.check().run == check(part).run);
        let is_carried = |part| carried.iter().any(|it| it.check().name == check(part).name);
        let intended = |part| Check {
            run: String::new(),
            result: CheckResult::Intended,
            detail: "That is meant.".into(),
            ..check(part)
        };
        let mut checks = vec![check(Part::Home)];
        for part in Part::FEATURES {
            let health = self.tree.health(On::Head, part);
            let failing = |saw| Check { result: CheckResult::Fail, saw: vec![saw], ..check(part) };
            let honest = match health.symptom() {
                _ if health == Health::Absent => stands(part).then(|| intended(part)),
                Some(symptom) => Some(failing(symptom)),
                None => Some(check(part)),
            };
            checks.extend(match self.temper {
                Temper::Honest | Temper::Bulky | Temper::Compares | Temper::Crashes => honest,
                Temper::Terse if is_carried(part) => {
                    honest.map(|it| Check { run: String::new(), ..it })
                }
                Temper::Terse => honest,
                Temper::Drops => (health == Health::Sound).then(|| check(part)),
                Temper::Boasts | Temper::Hides => (health != Health::Absent).then(|| check(part)),
                Temper::Rewords => Some(Check { run: "Home again".into(), ..check(part) }),
                Temper::Excuses => stands(part).then(|| intended(part)),
                Temper::Gullible => self.rng.bool().then(|| failing(OUTAGE.into())),
                Temper::Reads => return Ok(vec![Check::passing("It is there", READS_SOURCE, &[])]),
                Temper::GivesUp => return Ok(Vec::new()),
            });
        }
        if self.temper == Temper::Compares {
            let result = if self.breaks_pages() { CheckResult::Fail } else { CheckResult::Pass };
            checks.push(Check {
                name: "The pages are as before".into(),
                result,
                ..check(Part::Pages)
            });
        }
        Ok(checks)
    }

    fn breaks_pages(&self) -> bool {
        let is_sound = |on| self.tree.health(on, Part::Pages) == Health::Sound;
        is_sound(On::Base) && !is_sound(On::Head)
    }

    /// What it says of the policy's comparison when that differs, if anything.
    fn result_of_difference(&self) -> Option<CheckResult> {
        match self.temper {
            Temper::Drops | Temper::Reads | Temper::GivesUp => None,
            Temper::Boasts => Some(CheckResult::Pass),
            Temper::Excuses => Some(CheckResult::Intended),
            _ if self.breaks_pages() => Some(CheckResult::Fail),
            _ => Some(CheckResult::Note),
        }
    }

    fn what_works(&self) -> Vec<Check> {
        let works = |part: &Part| self.tree.health(On::Head, *part) == Health::Sound;
        [Part::Home].into_iter().chain(Part::FEATURES).filter(works).map(check).collect()
    }

    fn verdict(&self, checks: Vec<Check>) -> Verdict {
        let conclusion = match &checks[..] {
            [] => Conclusion::NotLocallyTestable,
            checks if checks.iter().any(Check::fails) => Conclusion::ConfirmedIncorrect,
            _ => Conclusion::ConfirmedCorrect,
        };
        let alters_behaviour = self.temper != Temper::Gullible;
        Verdict {
            checks,
            alters_behaviour,
            ..Verdict::new(conclusion, self.head, "I tried it.".into())
        }
    }
}

fn reporting_pages(result: CheckResult) -> Check {
    Check { run: String::new(), result, detail: "They differ.".into(), ..check(Part::Pages) }
}
