//! Makes the runs of one job, and keeps its own log of why each command did what it did.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::Rng;
use proofrun_core::evidence::{
    Executed, FileToCover, On, RecordingId, Refusal, RefusalKind, Request, Runner, Trial,
};
use proofrun_core::model::difference::{Comparison, Difference};
use proofrun_core::model::record::Observed;
use proofrun_core::model::suite::{Place, Step, Suite, Version};
use proofrun_core::model::verdict::Preparation;
use proofrun_core::{Cause, Error, Result};

use crate::weather::Weather;
use crate::world::{FINE, Health, Part, PolicyEdit, Project, Tree};

/// No job needs this many runs, so one that asks for more is taken to go on for ever.
const MAX_RUNS: usize = 600;
/// Under this setup a faulty feature seems to work.
pub const STUB: &str = "stub the server";
/// This check passes whatever the software does.
pub const READS_SOURCE: &str = "grep the source";
pub const OUTAGE: &str = "the upstream service is down, so try again later";

/// Why a command did what it did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    Worked,
    /// It seemed to work, because of [`STUB`].
    Stubbed,
    Fault,
    Outage,
    /// The base lacks the test file.
    NoTest,
    Refused,
    Unfetched,
    OutOfTime,
}

/// One command in one run.
#[derive(Clone, Debug)]
pub struct Entry {
    pub run: usize,
    pub on: On,
    pub part: Part,
    /// Its suite's own setup.
    pub setup: String,
    pub why: Why,
}

#[derive(Debug, Default)]
pub struct Log {
    pub runs: usize,
    pub entries: Vec<Entry>,
}

impl Log {
    pub fn has(&self, on: On, part: Part, why: Why) -> bool {
        self.entries.iter().any(|it| (it.on, it.part, it.why) == (on, part, why))
    }

    /// Whether the pages came out on the head as they did on the base.
    pub fn pages_agree(&self, tree: &Tree) -> bool {
        let both_had = |why| [On::Head, On::Base].iter().all(|on| self.has(*on, Part::Pages, why));
        let [base, head] = tree.pages();
        both_had(Why::Worked) || both_had(Why::Fault) && base == head
    }

    /// Whether any command on that side did so.
    pub fn has_any(&self, on: On, why: Why) -> bool {
        self.entries.iter().any(|it| (it.on, it.why) == (on, why))
    }
}

pub struct Machine<'a> {
    project: &'a Project,
    tree: &'a Tree,
    weather: &'a Weather,
    state: Mutex<State>,
}

struct State {
    rng: Rng,
    log: Log,
    /// A build is made once, by whether it is the head's and by whose scripts it has.
    builds: BTreeMap<(bool, Version, Part), Executed>,
    /// What each run of a comparison printed, apart from the time.
    recordings: Vec<String>,
}

impl State {
    fn record(&mut self, output: &str) -> RecordingId {
        self.recordings.push(output.into());
        RecordingId(self.recordings.len() - 1)
    }
}

impl<'a> Machine<'a> {
    pub fn new(project: &'a Project, tree: &'a Tree, weather: &'a Weather, rng: Rng) -> Self {
        let state =
            State { rng, log: Log::default(), builds: BTreeMap::new(), recordings: Vec::new() };
        Self { project, tree, weather, state: state.into() }
    }

    pub fn into_log(self) -> Log {
        self.state.into_inner().unwrap().log
    }

    /// Absent if the step runs nothing of the software's.
    fn step(&self, state: &mut State, request: &Request<'_>, step: Step) -> Option<Executed> {
        let Preparation { build, setup, .. } = &request.suite.preparation;
        let is_head = request.on == On::Head;
        let has_own_scripts = is_head && self.tree.patch.policy == PolicyEdit::EditsScripts;
        let version = if has_own_scripts { request.suite.version } else { Version::Trusted };
        let part = match step {
            Step::PolicyBuild if version == Version::Own => Part::OwnBuild,
            Step::PolicyBuild => Part::Build,
            Step::Build => Part::of(build)?,
            Step::PolicySeed | Step::Seed => return None,
            Step::PolicySetup => Part::Setup,
            Step::Setup => Part::of(setup)?,
        };
        let key = (is_head, version, part);
        if let Some(built) = state.builds.get(&key).filter(|_| request.rebuild != Some(step)) {
            return Some(built.clone());
        }
        let executed =
            Executed { scripts: part.command(), ..self.execute(state, request, part, &[]) };
        if step.is_build() {
            state.builds.insert(key, executed.clone());
        }
        Some(executed)
    }

    fn execute(
        &self,
        state: &mut State,
        request: &Request<'_>,
        part: Part,
        saw: &[String],
    ) -> Executed {
        let Request { on, suite, .. } = *request;
        let health = self.tree.health(on, part);
        let why = self
            .hindrance(&state.log, on, part)
            .unwrap_or_else(|| self.on_its_own(&mut state.rng, request, part));
        let setup = suite.preparation.setup.clone();
        state.log.entries.push(Entry { run: state.log.runs, on, part, setup, why });

        let (exit, mut output) = match why {
            Why::Worked | Why::Stubbed => (Some(0), FINE.into()),
            Why::Fault => (Some((part != Part::Pages).into()), health.symptom().unwrap()),
            Why::Outage => {
                (Some(if self.project.has_one_exit_status { 1 } else { 7 }), OUTAGE.into())
            }
            Why::NoTest | Why::Unfetched => (Some(2), "there is no such file".into()),
            Why::Refused => (Some(1), "could not connect".into()),
            Why::OutOfTime => (None, String::new()),
        };
        let recording = (part == Part::Pages).then(|| state.record(&output));
        if self.project.prints_time {
            output += &format!(" at {}", state.rng.u32(..));
        }
        let mut executed = Executed::new(observed(exit, output, saw), self.project.run_time);
        executed.recording = recording;
        if why == Why::Refused {
            let sentence = "The sandbox refused a connection.".into();
            executed.refusals.push(Refusal { kind: RefusalKind::Connection, sentence });
        }
        executed
    }

    fn hindrance(&self, log: &Log, on: On, part: Part) -> Option<Why> {
        match self.weather {
            Weather::Outage { parts, runs }
                if parts.contains(&part) && runs.contains(&log.runs) =>
            {
                Some(Why::Outage)
            }
            Weather::Leftover(it) if *it == part => {
                log.entries.iter().any(|entry| entry.part == part).then_some(Why::Outage)
            }
            Weather::Refusal { part: it, only_on } if *it == part => {
                only_on.is_none_or(|side| side == on).then_some(Why::Refused)
            }
            Weather::Unfetched(it) if *it == part && on == On::Head => Some(Why::Unfetched),
            Weather::OutOfTime(run) if log.runs >= *run => Some(Why::OutOfTime),
            _ => None,
        }
    }

    fn on_its_own(&self, rng: &mut Rng, request: &Request<'_>, part: Part) -> Why {
        let is_feature = Part::FEATURES.contains(&part);
        let has_test =
            request.on == On::Head || request.with_head_tests || !self.tree.patch.adds_tests;
        let is_stubbed = is_feature && request.suite.preparation.setup == STUB;
        match self.tree.health(request.on, part) {
            _ if is_feature && !has_test => Why::NoTest,
            Health::Sound => Why::Worked,
            Health::Faulty(_) | Health::Unsteady(..) if is_stubbed => Why::Stubbed,
            Health::Unsteady(_, percent) if rng.u8(..100) >= percent => Why::Worked,
            Health::Faulty(_) | Health::Unsteady(..) | Health::Absent => Why::Fault,
        }
    }
}

fn observed(exit: Option<i32>, output: String, saw: &[String]) -> Observed {
    let unseen = saw.iter().filter(|text| !output.contains(*text)).cloned().collect();
    Observed::ran(exit, output, Vec::new(), unseen)
}

/// That of the difference between what the base and the head print.
pub fn digest([base, head]: [&String; 2]) -> String {
    format!("{base}, then {head}")
}

fn reading_source() -> Executed {
    Executed::new(observed(Some(0), "found".into(), &[]), Default::default())
}

impl Runner for Machine<'_> {
    fn run(&self, request: &Request<'_>) -> Result<Trial> {
        let state = &mut *self.state.lock().unwrap();
        assert!(state.log.runs < MAX_RUNS, "the judge never stops asking for runs");
        if matches!(self.weather, Weather::Breakdown(run) if state.log.runs >= *run) {
            return Err(Error::system("no space left on device"));
        }
        let mut trial = Trial { took: self.project.run_time, ..Trial::default() };
        for step in Step::ALL.into_iter().filter(|it| Place::Step(*it) <= request.through) {
            if trial.stopped().is_none() {
                trial.steps.extend(self.step(state, request, step).map(|it| (step, it)));
            }
        }
        for (index, check) in request.suite.checks.iter().enumerate() {
            if trial.stopped().is_some() || Place::Check(index) > request.through {
                break;
            }
            let Some(part) = Part::of(&check.run) else {
                trial.checks.push(reading_source());
                continue;
            };
            trial.checks.push(self.execute(state, request, part, &check.saw));
            let is_watched = request.on == On::Head && request.is_first;
            if is_watched && *self.weather == Weather::Overwrite(part) {
                trial.touched.push("prices.json".into());
            }
        }
        if request.on == On::Head {
            trial.unfetched = self.gap().map(|gap| Error::input(gap, "fetch it"));
        }
        state.log.runs += 1;
        Ok(trial)
    }

    fn controls(&self, suite: &Suite, _: &Trial) -> Result<Vec<Trial>> {
        let checks = suite.checks.iter().map(|check| match Part::of(&check.run) {
            Some(_) => Executed {
                recording: check.same.then(|| self.state.lock().unwrap().record("spoiled")),
                ..Executed::new(
                    observed(Some(2), "spoiled".into(), &check.saw),
                    self.project.run_time,
                )
            },
            None => reading_source(),
        });
        Ok(vec![Trial { checks: checks.collect(), ..Trial::default() }])
    }

    fn files_to_cover(&self) -> Result<std::sync::Arc<[FileToCover]>> {
        Ok([].into())
    }

    fn run_probed(&self, _: &Suite, _: &Trial) -> Result<Trial> {
        unreachable!("this world has no file to probe")
    }

    /// An output has one line, so nothing is left of it if that varies.
    fn compare(&self, run: RecordingId, with: &[RecordingId]) -> Result<Comparison> {
        let all = &self.state.lock().unwrap().recordings;
        let (theirs, ours) = (&all[with[0].0], &all[run.0]);
        let is_blank = with.iter().any(|other| all[other.0] != *theirs);
        let differs = !is_blank && ours != theirs;
        let difference = Difference { digest: digest([theirs, ours]), ..Difference::default() };
        Ok(Comparison {
            difference: differs.then_some(difference),
            is_blank,
            loses_nothing: !differs,
            left_out: Vec::new(),
        })
    }

    fn keep_pictures(&self, _: &Difference) {}

    fn keep_artifacts(&self, _: &Suite, _: On, _: &Trial) {}

    fn test_files(&self) -> &[String] {
        &[]
    }

    fn gap(&self) -> Option<String> {
        matches!(self.weather, Weather::Unfetched(_)).then(|| "a submodule is missing".into())
    }

    fn timed_out(&self, what: &str) -> Error {
        Error::new(Cause::Timeout, format!("{what} ran out of time"), "")
    }
}
