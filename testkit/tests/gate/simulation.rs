//! Pull request lives through the real binary: pushes, rebases, base moves, late and
//! repeated jobs, racing gates, server errors and crashes between writes.
//!
//! `SIMULATION_SEEDS=40..41` chooses the lives of the short test.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use rustix::process::{Pid, kill_process};
use testkit::github::{Effect, Event, MERGE_TOKEN, MERGING_GATE_TOKEN, Reply};
use testkit::{Signal, Value, World};

use crate::scene::{Scene, broken, failing, line, passing, shop};

/// Lives spend much of their time in the gate's own pauses.
const WORKERS: usize = 32;
/// Two kinds of trouble: a merge that lands but leaves its pull request open, and none.
const STALL: u8 = 3;
const CALM: u8 = 9;
const WRITES: [&str; 4] = ["POST /statuses/", "POST /comments", "PATCH /comments/", "PUT /merge"];

/// What is true of a commit, whatever its records say.
#[derive(Clone, Copy)]
struct Truth {
    patch: u32,
    good: bool,
    protected: bool,
}

/// A gate job, which can be run late and more than once.
#[derive(Clone)]
struct Job {
    event: Event,
    record: Option<Value>,
}

struct Life {
    pr: Scene,
    random: Rng,
    merging: bool,
    truths: BTreeMap<String, Truth>,
    /// The patches that a writer accepted.
    accepted: BTreeSet<u32>,
    jobs: Vec<Job>,
    /// The jobs not run yet, and those whose record has reached GitHub at least in part.
    waiting: Vec<usize>,
    landed: BTreeSet<usize>,
    story: Vec<String>,
}

impl Life {
    fn new(seed: u64, world: &World, policy_hash: &str) -> Self {
        let mut random = Rng::with_seed(seed);
        let pull = shop("").open("change", &[("price.py", "0")]);
        let first = Truth { patch: 0, good: random.bool(), protected: false };
        let mut life = Self {
            merging: random.u8(..4) > 0,
            truths: [(pull.head(), first)].into(),
            pr: Scene { world: world.clone(), pull, policy_hash: policy_hash.into() },
            random,
            accepted: BTreeSet::new(),
            jobs: Vec::new(),
            waiting: Vec::new(),
            landed: BTreeSet::new(),
            story: vec![format!("seed {seed}")],
        };
        life.pr.github.state().rules.required = vec!["proofrun".into()];
        life.verify(true);
        life
    }

    fn truth(&self) -> Truth {
        self.truths[&self.pr.head()]
    }

    fn add(&mut self, what: &str, event: Event, record: Option<Value>) {
        self.story.push(format!("job {}: {what} at {:.7}", self.jobs.len(), self.pr.head()));
        self.waiting.push(self.jobs.len());
        self.jobs.push(Job { event, record });
    }

    /// An unreliable run can break, hand over nothing, or miss a fault.
    fn verify(&mut self, unreliable: bool) {
        let subject = self.pr.subject_with(&format!("{:08x}", self.truth().patch).repeat(5));
        let (what, record) = match if unreliable { self.random.u8(..12) } else { 11 } {
            0 => ("error", Some(broken(subject, "timeout"))),
            1 => ("no record", None),
            luck if luck == 2 || self.truth().good => ("pass", Some(passing(subject))),
            _ => ("failure", Some(failing(subject))),
        };
        self.add(what, self.pr.event("synchronize"), record);
    }

    fn accept(&mut self, login: &str) {
        let event = self
            .pr
            .comment_event(login, &format!("/proofrun accept {} looked at it", self.pr.head()));
        self.accepted.extend((login == "maintainer").then(|| self.truth().patch));
        self.add(&format!("accept by {login}"), event, None);
    }

    fn step(&mut self) {
        let truth = self.truth();
        match self.random.u8(..20) {
            // Nobody builds on a change that has already reached the base.
            0..=2 if self.pr.merges().is_empty() => {
                let (patch, protects) = (self.truths.len() as u32, self.random.u8(..6) == 0);
                let head = self.pr.push(&[(
                    if protects { ".github/ci.yml" } else { "price.py" },
                    &patch.to_string(),
                )]);
                self.truths.insert(
                    head,
                    Truth {
                        patch,
                        good: self.random.u8(..3) > 0,
                        protected: truth.protected || protects,
                    },
                );
                self.verify(true);
            }
            roll @ 3..=5 => {
                self.story.push("the base moves".into());
                self.pr.github.commit("main", &[("news", &self.story.len().to_string())]);
                if roll == 5 && self.pr.merges().is_empty() {
                    self.truths.insert(self.pr.rebase(), truth);
                    self.verify(true);
                }
            }
            6..=7 => self.verify(true),
            8 => self.accept("maintainer"),
            9 => self.accept("outsider"),
            10 => self.add("another workflow ends", self.pr.workflow_run_event(), None),
            roll => {
                let jobs: Vec<_> =
                    (0..if roll > 17 { 2 } else { 1 }).map(|_| self.pick()).collect();
                let trouble = self.random.u8(..10);
                // What GitHub does with two merges at once, of which one stalls, is not known.
                self.run(&jobs, if jobs.len() > 1 && trouble == STALL { CALM } else { trouble });
            }
        }
    }

    fn pick(&mut self) -> usize {
        if self.waiting.is_empty() || self.random.u8(..5) == 0 {
            return self.random.usize(..self.jobs.len());
        }
        self.waiting.swap_remove(self.random.usize(..self.waiting.len()))
    }

    fn arrange(&mut self, trouble: u8, token: &str, victim: &Arc<OnceLock<u32>>) {
        let (github, write) = (self.pr.github.clone(), WRITES[self.random.usize(..4)]);
        let unavailable = Reply::error(503, "Unavailable").header("Retry-After", "0");
        match trouble {
            0 => github.fault("* /", self.random.usize(1..30), Effect::Refuse(unavailable)),
            1 => github.fault(write, self.random.usize(1..7), Effect::Refuse(unavailable)),
            2 => github.fault(write, 1, Effect::LoseReply(unavailable)),
            STALL => self.pr.edit(|pull| pull.merge_stalls = self.random.u8(..3) == 0),
            4..=5 => {
                let (token, victim, handle) =
                    (token.to_owned(), Arc::clone(victim), github.clone());
                let crash = move |request: &testkit::github::Request| {
                    // A racing gate's write may land meanwhile. Either way must be safe.
                    thread::sleep(Duration::from_millis(20));
                    let ours = request.token().ends_with(&token);
                    ours.then(|| {
                        handle.state().tokens.retain(|secret, _| !secret.ends_with(&token));
                        kill_process(Pid::from_raw(*victim.wait() as i32).unwrap(), Signal::KILL)
                            .unwrap();
                        Reply::error(500, "Nobody is listening")
                    })
                };
                github.fault(write, 1, Effect::Before(Arc::new(crash)));
            }
            _ => {}
        }
    }

    /// Runs jobs at once. `trouble` below 6 makes something go wrong.
    fn run(&mut self, jobs: &[usize], trouble: u8) {
        let (github, victim) = (self.pr.github.clone(), Arc::new(OnceLock::new()));
        let statuses = github.state().statuses.len();
        let merges = self.pr.merges().len();
        let suffix = |index: usize| format!("-{}-{index}", self.story.len());
        let suffixes: Vec<_> = (0..jobs.len()).map(suffix).collect();
        self.arrange(trouble, &suffixes[0], &victim);
        let start = |(job, suffix): (&usize, &String)| {
            // Tokens of its own, so that nothing sent by a killed gate arrives during a later step.
            let [token, merger] = [MERGING_GATE_TOKEN, MERGE_TOKEN].map(|kind| {
                let mut state = github.state();
                let grants = state.tokens[kind].clone();
                state.tokens.insert(format!("{kind}{suffix}"), grants);
                format!("{kind}{suffix}")
            });
            let Job { event, record } = &self.jobs[*job];
            let gate = self
                .pr
                .gate_on(event)
                .input("record", record.as_ref().map(line).unwrap_or_default());
            gate.env("GITHUB_TOKEN", token)
                .env("PROOFRUN_MERGE_TOKEN", if self.merging { &merger } else { "" })
                .start()
        };
        let gates: Vec<_> = jobs.iter().zip(&suffixes).map(start).collect();
        victim.set(gates[0].pid()).unwrap();
        let runs: Vec<_> = gates.into_iter().map(|gate| gate.wait()).collect();
        github.clear_faults();
        github.take_log();
        self.pr.edit(|pull| pull.merge_stalls = false);
        for (job, run) in jobs.iter().zip(&runs) {
            assert!(!run.text().contains("panicked"), "{run}");
            let ending = if run.code.is_some() { run.output("reason") } else { "killed".into() };
            self.story.push(format!("ran job {job} of {jobs:?} with trouble {trouble}: {ending}"));
        }

        let posted = github.state().statuses.clone();
        let passed = posted[statuses..]
            .iter()
            .filter(|status| status.state == "success")
            .map(|status| status.sha.clone());
        for head in passed.chain(self.pr.merges()[merges..].iter().map(|merge| merge.head.clone()))
        {
            assert!(self.deserves(&head, jobs), "{head} passed wrongly: {:#?}", self.story);
        }
        assert!(self.pr.merges().len() <= 1, "merged twice: {:#?}", self.story);
        let comments = self.pr.comments();
        for (job, record) in
            jobs.iter().filter_map(|job| Some((*job, self.jobs[*job].record.as_ref()?)))
        {
            let stamped = posted
                .iter()
                .any(|status| status.description.contains(&format!("/{}/", record["created"])));
            if stamped || comments.iter().any(|comment| comment.body.contains(&line(record))) {
                self.landed.insert(job);
            }
        }
    }

    /// The head was accepted, or has a pass that no record already on GitHub is newer than.
    fn deserves(&self, head: &str, running: &[usize]) -> bool {
        let of_head = |job: &usize| {
            self.jobs[*job].record.as_ref().filter(|record| record["subject"]["head"] == head)
        };
        let newest = self
            .landed
            .iter()
            .filter_map(of_head)
            .map(|record| record["created"].as_u64())
            .max()
            .flatten();
        let mut candidates = self.landed.iter().chain(running).filter_map(of_head);
        let verified =
            candidates.any(|record| is_pass(record) && record["created"].as_u64() >= newest);
        let truth = self.truths[head];
        self.accepted.contains(&truth.patch) || (verified && !truth.protected)
    }

    /// Things calm down. A good change then needs no more than its newest job run again.
    fn end(&mut self) {
        let (head, truth) = (self.pr.head(), self.truth());
        if !truth.good {
            return;
        }
        let of_head =
            |job: &Job| job.record.as_ref().is_some_and(|record| record["subject"]["head"] == head);
        let newest = self
            .jobs
            .iter()
            .rposition(of_head)
            .filter(|job| self.jobs[*job].record.as_ref().is_some_and(is_pass));
        let job = newest.unwrap_or_else(|| {
            self.verify(false);
            self.jobs.len() - 1
        });
        self.run(&[job], CALM);
        if truth.protected && self.pr.state() != "success" {
            self.accept("maintainer");
            self.run(&[self.jobs.len() - 1], CALM);
        }
        let reports =
            self.pr.comments().iter().filter(|comment| comment.author.ends_with("[bot]")).count();
        assert_eq!((self.pr.state().as_str(), reports), ("success", 1), "{:#?}", self.story);
        let unknown = self.story.last().unwrap().ends_with("merge-unknown");
        assert!(
            !self.merging || unknown || self.pr.merges().len() == 1,
            "not merged: {:#?}",
            self.story
        );
    }
}

fn is_pass(record: &Value) -> bool {
    record["outcome"]["verdict"]["verdict"] == "confirmed_correct"
}

#[test]
fn in_a_few_lives_only_what_was_verified_or_accepted_merges_and_good_changes_end_green() {
    let chosen = env::var("SIMULATION_SEEDS").unwrap_or("0..24".into());
    let (from, to) = chosen.split_once("..").unwrap();
    simulate(from.parse().unwrap()..to.parse().unwrap());
}

#[test]
#[ignore = "it keeps every core busy for minutes"]
fn in_a_thousand_lives_the_same_holds_and_every_ending_is_reached() {
    let endings = simulate(0..1000);
    println!("{endings:#?}");
    for ending in [
        "verified",
        "accepted",
        "incorrect",
        "superseded",
        "killed",
        "gate-error",
        "merge-unknown",
        "already-merged",
    ] {
        assert!(endings.contains_key(ending), "no run ended in {ending}");
    }
}

/// Runs one life for each seed, and counts how the gate's runs ended.
fn simulate(seeds: Range<u64>) -> BTreeMap<String, u32> {
    let (next, end) = (AtomicU64::new(seeds.start), seeds.end);
    let (policy_hash, endings) =
        (Scene::new().policy_hash, Mutex::new(BTreeMap::<String, u32>::new()));
    let worker = || {
        let world = World::new();
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| *seed < end)
        {
            let mut life = Life::new(seed, &world, &policy_hash);
            for _ in 0..life.random.usize(4..14) {
                if life.pr.edit(|pull| pull.closed) {
                    let job = life.pick();
                    life.run(&[job], CALM);
                    break;
                }
                life.step();
            }
            life.end();
            for line in life.story.iter().filter(|line| line.starts_with("ran ")) {
                *endings
                    .lock()
                    .unwrap()
                    .entry(line.rsplit(' ').next().unwrap().into())
                    .or_default() += 1;
            }
        }
    };
    thread::scope(|scope| (0..WORKERS).for_each(|_| drop(scope.spawn(worker))));
    endings.into_inner().unwrap()
}
