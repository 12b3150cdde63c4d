//! One pull request: its jobs, the ways that their records travel, and the gate.

use std::collections::BTreeSet;
use std::fmt;

use fastrand::Rng;
use proofrun_core::evidence::{self, Case, Conditions, Reuse};
use proofrun_core::model::record::{Failure, Outcome, Record, Standing};
use proofrun_core::model::reuse::{NO_AGENT, Route};
use proofrun_core::model::verdict::Preparation;
use proofrun_core::model::{Sha, line};

use crate::agent::{Agent, Temper};
use crate::machine::{Log, Machine};
use crate::suites;
use crate::weather::Weather;
use crate::world::{Health, Part, Project, Tree};

/// How one job goes. By default nothing goes wrong.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub weather: Weather,
    pub temper: Temper,
    /// The agent's build and setup, if it is not to choose them itself.
    pub preparation: Option<Preparation>,
    pub is_fresh: bool,
    /// How many of the gate's latest records the job is not given.
    pub missed_records: usize,
    /// The agent slept, and so has the last job's record.
    pub has_memory: bool,
    /// The job's record never reaches the gate.
    pub is_lost: bool,
    /// Its record travels as a line, and so may be shortened.
    pub is_encoded: bool,
}

/// A record, and the jobs whose findings have gone into it.
#[derive(Clone)]
pub struct Handed {
    pub record: Record,
    pub knows: BTreeSet<usize>,
}

pub struct Job {
    pub plan: Plan,
    pub tree: Tree,
    pub route: Route,
    pub asked_model: bool,
    pub log: Log,
    /// What it started from.
    pub previous: Option<Record>,
    pub made: Handed,
}

pub struct Pull {
    pub project: Project,
    pub tree: Tree,
    /// Counts the pushes.
    pub commit: u32,
    /// Counts the times that a person has changed the task.
    pub contract: u32,
    pub jobs: Vec<Job>,
    /// Each record that the gate has stored, oldest first.
    pub stored: Vec<Handed>,
    /// Each failure that a person has accepted, with the commit that they accepted.
    pub accepted: Vec<(Sha, Failure)>,
    pub rng: Rng,
}

impl Pull {
    pub fn open(project: Project, tree: Tree, rng: Rng) -> Self {
        Self {
            project,
            tree,
            commit: 0,
            contract: 0,
            jobs: Vec::new(),
            stored: Vec::new(),
            accepted: Vec::new(),
            rng,
        }
    }

    /// A change that adds the cart, and breaks these parts.
    pub fn with_faults(project: Project, faults: &[Part]) -> Self {
        let mut tree = Tree::default();
        tree.base.software.insert(Part::Cart, Health::Absent);
        tree.edit(Part::Cart, Health::Sound);
        for part in faults {
            tree.edit(*part, Health::Faulty(1));
        }
        Self::open(project, tree, Rng::with_seed(0))
    }

    pub fn push(&mut self, edit: impl FnOnce(&mut Tree)) {
        edit(&mut self.tree);
        self.commit += 1;
    }

    /// A person accepts the commit that the gate last reported on.
    pub fn accept(&mut self) {
        if let Some(Handed { record, .. }) = self.stored.last() {
            let head = &record.subject.head;
            self.accepted.extend(record.failures.iter().map(|it| (head.clone(), it.clone())));
        }
    }

    pub fn standing(&self) -> Standing {
        self.stored.last().unwrap().record.standing()
    }

    /// Runs the verify job, and then the gate.
    pub fn verify(&mut self, plan: Plan) -> &Job {
        let mut rng = self.rng.fork();
        let Self { project, tree, .. } = &*self;
        let subject = suites::subject(project, tree, self.commit, self.contract);
        // An accepted commit's own record keeps its failures.
        let of_others = self.accepted.iter().filter(|(commit, _)| *commit != subject.head);
        let accepted: Vec<_> = of_others.map(|(_, failure)| failure.id()).collect();
        let (previous, mut knows) = self
            .previous(&plan, &accepted)
            .map(|it| (Some(it.record), it.knows))
            .unwrap_or_default();
        knows.insert(self.jobs.len());
        let case = Case {
            started: 1000 * (self.jobs.len() as u64 + 1),
            subject: &subject,
            has_message: false,
            selection: &suites::selection(project, tree),
            conditions: Conditions {
                no_base: project.no_base,
                shares_state: project.shares_state,
                changes_tests: tree.patch.adds_tests,
                changes_only_tests: false,
            },
            previous: previous.as_ref(),
            accepted: &accepted,
            reuse: match (plan.is_fresh, project.is_task) {
                (true, _) => Reuse::Nothing,
                (false, true) => Reuse::FailuresOnly,
                (false, false) => Reuse::Anything,
            },
            needs_no_agent: tree.is_skipped(),
            is_empty: tree.is_skipped() && tree.patch.skip_edits == 0,
            agent: if project.has_agent { "command" } else { NO_AGENT },
        };

        let machine = Machine::new(project, tree, &plan.weather, rng.fork());
        let mut agent = Agent {
            temper: plan.temper,
            preparation: plan.preparation.clone(),
            tree,
            head: &subject.head,
            rng,
        };
        let reviewers = if project.is_task { 2 } else { 1 };
        let mut asked_model = false;
        let record = evidence::evaluate(&machine, &case, &mut |hearing| {
            asked_model = true;
            Ok((0..reviewers).map(|_| agent.review(hearing)).collect())
        });

        let job = Job {
            tree: tree.clone(),
            route: case.route(),
            asked_model,
            log: machine.into_log(),
            previous,
            made: Handed { record, knows },
            plan,
        };
        if !job.plan.is_lost {
            self.gate(&job, &accepted);
        }
        self.jobs.push(job);
        self.jobs.last().unwrap()
    }

    /// The newer of the gate's record and the agent's own, with whatever only the older one holds.
    fn previous(&self, plan: &Plan, accepted: &[String]) -> Option<Handed> {
        let own = self.jobs.last().map(|job| &job.made).filter(|_| plan.has_memory);
        let given = self.stored.iter().rev().nth(plan.missed_records);
        let mut both: Vec<_> = own.into_iter().chain(given).cloned().collect();
        both.sort_by_key(|it| it.record.created);
        both.into_iter().reduce(|older, mut newer| {
            evidence::carry(&older.record, &mut newer.record, accepted);
            newer.knows.extend(older.knows);
            newer
        })
    }

    fn gate(&mut self, job: &Job, accepted: &[String]) {
        let travel = |record: &Record| match job.plan.is_encoded {
            true => line::decode(&line::encode(record).unwrap()).unwrap(),
            false => record.clone(),
        };
        let (mut record, mut knows) = (travel(&job.made.record), job.made.knows.clone());
        let given = record.clone();
        if let Some(stored) = self.stored.last() {
            evidence::carry_at_the_gate(&stored.record, &mut record, accepted);
            knows.extend(&stored.knows);
        }
        if record.standing() == Standing::Unresolved {
            evidence::end_accepted(&mut record, accepted);
        }
        if record != given {
            record = travel(&record);
        }
        self.stored.push(Handed { record, knows });
    }
}

/// The whole story, for whoever has to understand a broken promise.
impl fmt::Display for Pull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.project)?;
        for (number, Job { plan, tree, route, log, made, .. }) in self.jobs.iter().enumerate() {
            let Handed { record, knows } = made;
            writeln!(f, "Job {number} knows {knows:?}\n  {tree:?}\n  {plan:?}")?;
            for run in log.entries.chunk_by(|one, next| one.run == next.run) {
                let commands: Vec<_> = run.iter().map(|it| (it.part, it.why)).collect();
                writeln!(f, "    {:?} {:?} {commands:?}", run[0].on, run[0].setup)?;
            }
            let failures: Vec<_> = record.failures.iter().map(|it| &it.check.run).collect();
            writeln!(f, "  {route:?} {:?} {failures:?} {:?}", record.standing(), record.notes)?;
            if let Outcome::Error(error) = &record.outcome {
                writeln!(f, "  {error}")?;
            }
        }
        Ok(())
    }
}
