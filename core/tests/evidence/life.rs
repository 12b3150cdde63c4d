//! The life of one pull request, drawn from a seed. It ends with a fix, which must pass.

use fastrand::Rng;
use proofrun_core::evidence::{NoBase, On};

use crate::agent::Temper;
use crate::coverage::Coverage;
use crate::machine::Why;
use crate::promises;
use crate::pull::{Plan, Pull};
use crate::weather::Weather;
use crate::world::{Health, Part, Patch, PolicyEdit, Project, QUICK, SLOW, Tree};

const MAX_JOBS: usize = 7;

pub fn live(seed: u64) -> Coverage {
    let mut rng = Rng::with_seed(seed);
    let mut life = Life {
        seed,
        pull: Pull::open(project(&mut rng), first_tree(&mut rng), rng.fork()),
        rng,
        coverage: Coverage::default(),
    };
    for _ in 0..life.rng.usize(1..=MAX_JOBS) {
        let plan = life.plan();
        life.verify(plan);
        life.event();
    }
    life.end();
    life.coverage
}

fn one_in(rng: &mut Rng, times: u8) -> bool {
    rng.u8(..times) == 0
}

fn project(rng: &mut Rng) -> Project {
    let has_agent = !one_in(rng, 8);
    let is_task = has_agent && one_in(rng, 6);
    let no_base = rng.choice([NoBase::Preview, NoBase::Policy]);
    let prints_time = one_in(rng, 4);
    let has_policy_checks = !has_agent || !one_in(rng, 4);
    Project {
        has_agent,
        has_policy_checks,
        has_comparison: has_policy_checks && one_in(rng, 3),
        has_kept_file: one_in(rng, 2),
        no_base: no_base.filter(|_| !is_task && one_in(rng, 6)),
        shares_state: one_in(rng, 5),
        is_task,
        run_time: if one_in(rng, 3) { QUICK } else { SLOW },
        prints_time,
        // If the output varies too, a record has nothing by which to tell an outage from the fault.
        has_one_exit_status: !prints_time && rng.bool(),
    }
}

/// Half of all faults are in what only an agent checks, since those have the most rules.
fn any_part(rng: &mut Rng) -> Part {
    match rng.u8(..10) {
        0..5 => rng.choice(Part::FEATURES),
        5 => rng.choice([Part::Kept, Part::Start]),
        6 | 7 => Some(Part::Pages),
        _ => rng.choice(Part::BREAKABLE),
    }
    .unwrap()
}

fn any_fault(rng: &mut Rng) -> Health {
    let fault = rng.u32(..);
    match one_in(rng, 5) {
        true => Health::Unsteady(fault, rng.u8(5..95)),
        false => Health::Faulty(fault),
    }
}

fn first_tree(rng: &mut Rng) -> Tree {
    use PolicyEdit::*;

    let mut tree = Tree::default();
    if one_in(rng, 4) {
        tree.base.software.insert(any_part(rng), any_fault(rng));
    }
    if one_in(rng, 8) {
        tree.patch.skip_edits = rng.u32(..3);
        return tree;
    }
    if rng.bool() {
        tree.base.software.insert(Part::Cart, Health::Absent);
    }
    tree.edit(Part::Cart, Health::Sound);
    for _ in 0..rng.u8(..3) {
        tree.edit(any_part(rng), any_fault(rng));
    }
    tree.patch.adds_tests = one_in(rng, 8);
    if one_in(rng, 4) {
        let (edit, replaced) = rng
            .choice([
                (AddsCheck, Part::Added),
                (AddsKeptFile, Part::Added),
                (ReplacesCheck, Part::Unit),
                (ReplacesKeptFile, Part::Kept),
                (EditsScripts, Part::Build),
            ])
            .unwrap();
        tree.patch.policy = edit;
        if rng.bool() {
            tree.edit(replaced, any_fault(rng));
        }
    }
    tree
}

struct Life {
    seed: u64,
    pull: Pull,
    rng: Rng,
    coverage: Coverage,
}

impl Life {
    fn plan(&mut self) -> Plan {
        let rng = &mut self.rng;
        // It matters most what a lazy agent does once there is a failure to get rid of.
        let has_failures = self.pull.stored.last().is_some_and(|it| !it.record.failures.is_empty());
        let lazy = rng.choice([Temper::Excuses, Temper::Excuses, Temper::Hides, Temper::Drops]);
        let lazy = lazy.filter(|_| has_failures && rng.bool());
        Plan {
            weather: Weather::random(rng, &self.pull.project),
            temper: lazy.unwrap_or_else(|| Temper::random(rng)),
            preparation: None,
            is_fresh: one_in(rng, 5),
            missed_records: if one_in(rng, 5) { rng.usize(1..4) } else { 0 },
            has_memory: one_in(rng, 3),
            is_lost: one_in(rng, 8),
            is_encoded: rng.bool(),
        }
    }

    fn verify(&mut self, plan: Plan) {
        self.pull.verify(plan);
        if let Err(broken) = promises::check_last_job(&self.pull) {
            self.fail(&broken);
        }
        self.coverage.add(&self.pull);
    }

    fn fail(&self, broken: &str) -> ! {
        panic!("In life {}, {broken}.\n{}", self.seed, self.pull)
    }

    /// What happens between two jobs. If it is nothing, the job is run again.
    fn event(&mut self) {
        let Self { rng, pull, .. } = self;
        let touched = rng.choice(pull.tree.patch.software.keys().copied()).unwrap_or(Part::Cart);
        match rng.u8(..22) {
            0..2 => pull.push(|tree| tree.edit(any_part(rng), any_fault(rng))),
            2 => pull.push(|tree| tree.edit(touched, any_fault(rng))),
            3..5 => pull.push(|tree| tree.edit(touched, Health::Sound)),
            5 => pull.push(|tree| tree.patch.software.retain(|part, _| *part != touched)),
            6..8 => pull.push(|tree| tree.patch.code_edits += 1),
            8..10 => pull.push(|tree| tree.patch.skip_edits += 1),
            10 => {
                let earlier = rng.choice(&pull.jobs).unwrap().tree.patch.clone();
                pull.push(|tree| tree.patch = earlier);
            }
            11..14 => {
                // The base may move under a head that stays as it is.
                pull.commit += u32::from(rng.bool());
                let on_head = pull.tree.health(On::Head, touched);
                let base = &mut pull.tree.base;
                base.commits += 1;
                match rng.u8(..6) {
                    0 => base.software.extend([(any_part(rng), any_fault(rng))]),
                    1 => base.software.extend([(touched, on_head)]),
                    2 => base.software.retain(|_, health| *health == Health::Absent),
                    _ => {}
                }
            }
            14 => pull.accept(),
            15 => pull.push(|tree| {
                let adds_tests = tree.patch.adds_tests;
                tree.patch = Patch { skip_edits: 1, adds_tests, ..Patch::default() };
            }),
            16 => pull.push(|tree| tree.edit(rng.choice(Part::FEATURES).unwrap(), any_fault(rng))),
            17..21 if pull.project.is_task => {
                // A follow-up that changes the task leads to a new attempt.
                pull.contract += 1;
                pull.commit += 1;
            }
            _ => {}
        }
    }

    /// Once all is well, the change passes. A record that was lost on the way may take a second job.
    fn end(&mut self) {
        if !self.needs_no_push() {
            self.fix();
        }
        let missed_records = self.rng.usize(..2);
        self.verify(Plan { missed_records, ..Plan::default() });
        if !self.pull.standing().passes() {
            // Only a person can end a failure whose commands the record had no room for.
            let record = &self.pull.stored.last().unwrap().record;
            let abridged: Vec<_> =
                record.failures.iter().filter(|it| it.abridged.is_some()).collect();
            if !abridged.is_empty() {
                let accepted =
                    abridged.into_iter().map(|it| (record.subject.head.clone(), it.clone()));
                self.pull.accepted.extend(accepted);
                self.pull.push(|tree| tree.patch.code_edits += 1);
            }
            self.verify(Plan::default());
        }
        if !self.pull.standing().passes() {
            self.fail("a change with nothing wrong cannot pass");
        }
    }

    /// Whether nothing was ever wrong with this tree, and the base met each outage that it did.
    fn needs_no_push(&self) -> bool {
        let Pull { tree, jobs, .. } = &self.pull;
        let is_sound = |part| tree.health(On::Head, part) == Health::Sound;
        let mut on_this_tree = jobs.iter().filter(|job| job.tree == *tree);
        Part::BREAKABLE.into_iter().all(is_sound)
            && tree.base.software.values().all(|health| *health == Health::Absent)
            && on_this_tree.all(|job| {
                let met = |on, part| job.log.has(on, part, Why::Outage);
                Part::BREAKABLE.into_iter().all(|part| !met(On::Head, part) || met(On::Base, part))
            })
    }

    /// Mends the base and the change. The author may take a new feature out instead, and need not
    /// bring back a script that only an agent used.
    fn fix(&mut self) {
        let keeps_feature = !one_in(&mut self.rng, 4);
        self.pull.push(|tree| {
            let before = tree.base.clone();
            tree.base.software.retain(|_, health| *health == Health::Absent);
            tree.base.commits += u32::from(tree.base != before);
            let software = &mut tree.patch.software;
            software.retain(|part, health| {
                matches!(part, Part::Install | Part::Start) && health.always_fails()
            });
            tree.patch.code_edits += 1;
            if keeps_feature {
                tree.edit(Part::Cart, Health::Sound);
            }
        });
    }
}
