//! Running one seed on one side.

use std::sync::Arc;
use std::time::{Duration, Instant};

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::evidence::{BadData, Executed, Times, Trial};
use proofrun_core::model::record::CommandStatus;
use proofrun_core::model::suite::{Place, Step, Suite};
use proofrun_core::model::text;
use proofrun_core::model::verdict::Preparation;
use serde_json::json;

use crate::replay::builds::Demand;
use crate::replay::changed_files::{self, POLICY_FOLDER};
use crate::replay::execute::{self, Executor, Pace};
use crate::replay::replayer::Replayer;
use crate::replay::scripts::{Script, joined};
use crate::replay::seedings::Seeding;
use crate::replay::side::Side;
use crate::sandbox::{Data, RunOptions, Snapshot};

pub(super) const SETUPS: [Step; 2] = [Step::PolicySetup, Step::Setup];

/// The policy's seed, a project's or a suite's own.
pub(super) struct Seed<'a> {
    /// It has the scripts that run before this seed, and no later ones.
    pub replayer: Replayer<'a>,
    pub preparation: Preparation,
    pub step: Step,
}

/// What is known when a seed that has worked on the head is tried on the base again.
#[derive(Clone, Copy)]
pub(super) struct SecondLook {
    pub failed: Step,
    /// Going by the head. A setup that takes far longer has hung.
    pub setups_take: Duration,
}

/// The step that kept a side from being seeded, and what it did.
pub(super) type Failure = Box<(Step, Executed)>;
pub(super) type Outcome = std::result::Result<Seeding, Failure>;

impl<'a> Seed<'a> {
    /// Those of a suite, in the order in which they run.
    pub fn all_of(replayer: &Replayer<'a>, suite: &Suite) -> Vec<Self> {
        let mut all = Vec::new();
        for script in replayer.head.scripts.seeds() {
            let mut replayer = replayer.clone();
            if script.project.is_none() {
                for side in [&mut replayer.head, &mut replayer.base] {
                    side.scripts = side.scripts.for_projects(&[]);
                }
            }
            all.push(Self { replayer, preparation: Default::default(), step: Step::PolicySeed });
        }
        if !suite.preparation.seed.trim().is_empty() {
            let (replayer, preparation) = (replayer.clone(), suite.preparation.clone());
            all.push(Self { replayer, preparation, step: Step::Seed });
        }
        all
    }

    fn script(&self) -> Option<Script<'_>> {
        match self.step {
            Step::PolicySeed => self.replayer.head.scripts.seeds().pop(),
            _ => Script::of(None, &self.preparation.seed),
        }
    }

    fn bash(&self) -> &str {
        self.script().map_or("", |script| script.bash)
    }

    /// Its project, if it is a project's.
    pub fn project(&self) -> Option<String> {
        self.script()?.project.map(str::to_owned)
    }

    /// The same for any seed that does the same after the same setups.
    pub fn key(&self) -> String {
        let Side { scripts, trusted, .. } = &self.replayer.head;
        let mut bash = Vec::from_iter(scripts.setups().iter().map(|it| it.bash));
        bash.extend([self.bash(), &self.preparation.setup]);
        let version = bash.iter().any(|it| it.contains(POLICY_FOLDER)).then_some(trusted);
        json!([bash, scripts.env(), self.preparation, version]).to_string()
    }

    /// Runs the setups, the seed and the teardown, in a run that starts with `before`.
    pub fn run(
        &self,
        side: &Side,
        before: Option<&Data>,
        second_look: Option<SecondLook>,
    ) -> Result<Outcome> {
        let Self { replayer, preparation, step } = self;
        let passing = second_look.map(|it| it.failed);
        let demand = Demand { passing, without_cache: passing.is_some(), ..Demand::default() };
        let built = replayer.build_as(side, preparation, &Arc::default(), demand)?;
        if let Some((step, failed)) = built.trial.stopped() {
            return Ok(Err((step, failed.clone()).into()));
        }
        log::say(&format!("Seeding on the {}.", side.name()));
        let context = replayer.context;
        let deadline = Some(Instant::now() + context.remaining()? / 2);
        let time = |setup| Some((Place::Step(setup), second_look?.setups_take));
        let usual = Times::from_iter(SETUPS.into_iter().filter_map(time));
        let pace = Some(Pace::patient(&usual));
        let executor = Executor { deadline, pace, is_live: true, ..Executor::quiet(context, side) };
        let snapshot = self.starting_point(side, built.snapshot)?;
        // A plain copy behaves as a shell does, so its failure needs no second look.
        let options = RunOptions { plain_copy: true, data: before, ..RunOptions::default() };
        let mut run = executor.start(&snapshot, preparation, options)?;

        let mut trial = Trial::default();
        for setup in SETUPS {
            executor.step(&mut run, setup, preparation, &mut trial)?;
        }
        let setups_took = trial.steps.iter().map(|(_, setup)| setup.took).sum();
        let listing = run.list_data()?;
        executor.step(&mut run, *step, preparation, &mut trial)?;
        execute::add_logs_of_failed_setup(&mut run, &mut trial);
        let (last, executed) = trial.steps.pop().expect("a seed has a script");
        if !executed.observed.passed() {
            let is_outdated = run.is_outdated();
            run.close();
            // A toolchain that this run could not write to has been opened to later ones.
            if is_outdated {
                return self.run(side, before, second_look);
            }
            return Ok(Err((last, executed).into()));
        }
        Ok(match run.into_data(&listing)? {
            Ok(data) => Ok(Seeding { data, on_head: None, setups_took, took: executed.took }),
            Err(bad) => Err((last, with_bad_data(executed, bad)).into()),
        })
    }

    /// If the seed is the change's own, so are the files of the policy's folder that it names.
    fn starting_point(&self, side: &Side, built: Snapshot) -> Result<Snapshot> {
        let Replayer { context, git, head, .. } = &self.replayer;
        let Some(trusted) = side.trusted.as_ref().filter(|_| head.trusted.is_none()) else {
            return Ok(built);
        };
        let mut edits = Vec::new();
        for file in changed_files::between(git, &head.commit, trusted, Some(POLICY_FOLDER))? {
            let on_head = file.renamed_from().unwrap_or(&file.path).to_string_lossy();
            if text::names_path(self.bash(), &on_head) {
                edits.extend(file.undo(git)?.pop());
            }
        }
        if edits.is_empty() { Ok(built) } else { context.edit(&built, edits) }
    }

    /// Reports a failure on `side` as this seed's own, whichever step before it had failed.
    pub fn as_own(&self, side: &Side, failure: Failure) -> Failure {
        let (step, mut executed) = *failure;
        if step != self.step {
            let output = &mut executed.observed.output;
            *output = format!(
                "[The seed did not run, because the {} before it failed on the {}.]\n{output}",
                step.kind(),
                side.name()
            );
            executed.scripts += &format!("\n{}", joined(self.script().as_slice()));
        }
        (self.step, executed).into()
    }
}

fn with_bad_data(mut executed: Executed, bad: BadData) -> Executed {
    executed.observed.status = CommandStatus::Failed { exit: 0 };
    executed.observed.output += &format!("[The seed {}.]\n", bad.describe());
    Executed { bad_data: Some(bad), ..executed }
}
