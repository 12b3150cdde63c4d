//! Pull request lives through the real binary: pushes, rebases, base moves, replays, stacks, late
//! and repeated jobs, racing gates, server errors and crashes between writes.
//!
//! Whatever lands must have been accepted, or be a tree that a passing run had, apart from prose.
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
use testkit::github::{DISPATCHING_GATE_TOKEN, Effect, Event, MERGE_TOKEN, Merge, Pull, Reply};
use testkit::{Signal, Value, World};

use crate::scene::{Scene, broken, failing, line, passing, shop};

/// Lives spend much of their time in the gate's own pauses.
const WORKERS: usize = 32;
/// Three kinds of trouble: a merge that lands but leaves its pull request open, a push to the base
/// while the gate runs, and none.
const STALL: u8 = 3;
const RACE: u8 = 6;
const CALM: u8 = 9;
/// The first four are made before the gate's last read of the base.
const WRITES: [&str; 7] = [
    "POST /statuses/",
    "POST /comments",
    "PATCH /comments/",
    "POST /git/refs",
    "PUT /merge",
    "POST /dispatches",
    "PUT /update-branch",
];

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
    /// Its records are of a preview, which is built from the head alone.
    previewed: bool,
    /// The open pull request whose branch is this one's base.
    below: Option<Pull>,
    /// The patches that the base has since broken.
    clashes: BTreeSet<u32>,
    started: BTreeSet<usize>,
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
        let (github, shape) = (shop(""), random.u8(..8));
        let below = (shape < 2).then(|| github.open("below", &[("below.py", "")]));
        if let Some(head) = below.as_ref().map(Pull::head) {
            github.state().git.set("refs/heads/change", &head);
        }
        let pull = github.open("change", &[("price.py", "0")]);
        if below.is_some() {
            pull.edit(|pull| pull.base = "below".into());
        }
        // Shape 0 is stacked by hand. 1 is the top of one of GitHub's stacks, and 2 is the bottom.
        for member in below.iter().chain([&pull]).filter(|_| matches!(shape, 1 | 2)) {
            member.edit(|pull| pull.stack = Some("main".into()));
        }
        let first = Truth { patch: 0, good: random.bool(), protected: false };
        let mut life = Self {
            merging: random.u8(..4) > 0,
            previewed: random.u8(..6) == 0,
            below,
            clashes: BTreeSet::new(),
            started: BTreeSet::new(),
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
        if life.random.u8(..4) > 0 {
            life.pr.allow_replays();
        }
        life.verify(true);
        life
    }

    fn truth(&self) -> Truth {
        let truth = self.truths[&self.pr.head()];
        Truth { good: truth.good && !self.clashes.contains(&truth.patch), ..truth }
    }

    fn base_branch(&self) -> String {
        self.pr.edit(|pull| pull.base.clone())
    }

    /// The base gains prose, code, or code that breaks the present patch.
    fn move_base(&mut self) {
        let kind = self.random.u8(..8);
        let file = if kind == 0 { "NEWS.md" } else { "news.py" };
        self.story.push(format!("the base moves, in {file}"));
        self.pr.github.commit(&self.base_branch(), &[(file, &self.story.len().to_string())]);
        if kind == 1 {
            self.clashes.insert(self.truth().patch);
        }
    }

    fn rebase(&mut self, unreliable: bool) {
        let truth = self.truth();
        self.truths.insert(self.pr.rebase(), truth);
        self.verify(unreliable);
    }

    /// A person merges the pull request below, and this one is retargeted.
    fn land_below(&mut self, unreliable: bool) {
        let Some(below) = self.below.take() else { return };
        self.story.push("the pull request below lands".into());
        let head = below.head();
        below.edit(|pull| pull.closed = true);
        self.pr.github.state().git.set("refs/heads/main", &head);
        let event = self.pr.retarget_event("main");
        self.accepted.clear();
        self.verify_on(event, unreliable);
    }

    fn add(&mut self, what: &str, event: Event, record: Option<Value>) {
        self.story.push(format!("job {}: {what} at {:.7}", self.jobs.len(), self.pr.head()));
        self.waiting.push(self.jobs.len());
        self.jobs.push(Job { event, record });
    }

    fn verify(&mut self, unreliable: bool) {
        self.verify_on(self.pr.event("synchronize"), unreliable);
    }

    /// An unreliable run can break, hand over nothing, or miss a fault.
    fn verify_on(&mut self, event: Event, unreliable: bool) {
        let mut subject = self.pr.subject_with(&format!("{:08x}", self.truth().patch).repeat(5));
        if self.previewed {
            subject["preview"] = "https://preview.example.com".into();
        }
        let (what, record) = match if unreliable { self.random.u8(..12) } else { 11 } {
            0 => ("error", Some(broken(subject, "timeout"))),
            1 => ("no record", None),
            luck if luck == 2 || self.truth().good => ("pass", Some(passing(subject))),
            _ => ("failure", Some(failing(subject))),
        };
        self.add(what, event, record);
        if self.random.u8(..3) == 0 && unreliable {
            self.move_base();
        }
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
                self.move_base();
                if roll == 5 && self.pr.merges().is_empty() {
                    self.rebase(true);
                }
            }
            11..=12 if self.below.is_some() => self.land_below(true),
            6..=7 => self.verify(true),
            8 => self.accept("maintainer"),
            9 => self.accept("outsider"),
            10 => self.add("another workflow ends", self.pr.workflow_run_event(), None),
            roll => {
                let jobs: Vec<_> =
                    (0..if roll > 17 { 2 } else { 1 }).map(|_| self.pick()).collect();
                let trouble = self.random.u8(..10);
                // What GitHub does with two merges at once, of which one stalls, is not known.
                // And a push during one gate's write could come after another gate's last read.
                let is_undefined = jobs.len() > 1 && matches!(trouble, STALL | RACE);
                self.run(&jobs, if is_undefined { CALM } else { trouble });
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
        let (github, write) = (self.pr.github.clone(), WRITES[self.random.usize(..WRITES.len())]);
        let unavailable = Reply::error(503, "Unavailable").header("Retry-After", "0");
        match trouble {
            0 => github.fault("* /", self.random.usize(1..30), Effect::Refuse(unavailable)),
            1 => github.fault(write, self.random.usize(1..7), Effect::Refuse(unavailable)),
            2 => github.fault(write, 1, Effect::LoseReply(unavailable)),
            STALL => self.pr.edit(|pull| pull.merge_stalls = self.random.u8(..3) == 0),
            RACE => {
                let (handle, base, text) =
                    (github.clone(), self.base_branch(), self.story.len().to_string());
                let push = move || drop(handle.commit(&base, &[("race.py", &text)]));
                github.fault(WRITES[self.random.usize(..4)], 1, Effect::before(push));
            }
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

    /// Runs jobs at once. `trouble` below 7 makes something go wrong.
    fn run(&mut self, jobs: &[usize], trouble: u8) {
        let (github, victim) = (self.pr.github.clone(), Arc::new(OnceLock::new()));
        let statuses = github.state().statuses.len();
        let (merges, head, truth) = (self.pr.merges().len(), self.pr.head(), self.truth());
        let suffix = |index: usize| format!("-{}-{index}", self.story.len());
        let suffixes: Vec<_> = (0..jobs.len()).map(suffix).collect();
        self.arrange(trouble, &suffixes[0], &victim);
        let start = |(job, suffix): (&usize, &String)| {
            // Tokens of its own, so that nothing sent by a killed gate arrives during a later step.
            let [token, merger] = [DISPATCHING_GATE_TOKEN, MERGE_TOKEN].map(|kind| {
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
                .input("merge-wait", "0s")
                .env("GITHUB_RUN_ATTEMPT", if self.started.contains(job) { "2" } else { "1" })
                .env("PROOFRUN_MERGE_TOKEN", if self.merging { &merger } else { "" })
                .start()
        };
        let gates: Vec<_> = jobs.iter().zip(&suffixes).map(start).collect();
        victim.set(gates[0].pid()).unwrap();
        let runs: Vec<_> = gates.into_iter().map(|gate| gate.wait()).collect();
        github.clear_faults();
        github.take_log();
        github.state().finish_async_merges();
        self.started.extend(jobs);
        self.truths.entry(self.pr.head()).or_insert(truth);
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
        for merge in &self.pr.merges()[merges..] {
            assert_eq!(merge.base, "main", "{:#?}", self.story);
            assert!(self.was_run(merge, jobs), "landed a tree that nobody ran: {:#?}", self.story);
        }
        assert!(self.below.iter().all(|below| below.merges().is_empty()), "{:#?}", self.story);
        let comments = self.pr.comments();
        for (job, record) in
            jobs.iter().filter_map(|job| Some((*job, self.jobs[*job].record.as_ref()?)))
        {
            let stamped = posted.iter().any(|status| {
                status
                    .target_url
                    .iter()
                    .any(|url| url.contains(&format!("/{}/", record["created"])))
            });
            if stamped || comments.iter().any(|comment| comment.body.contains(&line(record))) {
                self.landed.insert(job);
            }
        }

        // These are the runs that the gate has started, by a dispatch or by updating the branch.
        for event in github.take_dispatches() {
            self.verify_on(event, trouble != CALM);
        }
        if self.pr.head() != head {
            self.verify(trouble != CALM);
        }
    }

    /// Whether the patch was accepted, or a passing run had the tree that landed, apart from prose.
    fn was_run(&self, merge: &Merge, running: &[usize]) -> bool {
        let records =
            self.landed.iter().chain(running).filter_map(|job| self.jobs[*job].record.as_ref());
        let mut passes = records.filter(|it| is_pass(it) && it["subject"]["head"] == merge.head);
        let git = &self.pr.github.state().git;
        self.accepted.contains(&self.truths[&merge.head].patch)
            || passes.any(|record| {
                let base = if self.previewed {
                    &merge.head
                } else {
                    record["subject"]["base"].as_str().unwrap()
                };
                let tested = git.merged_tree(base, &merge.head).unwrap();
                let differences =
                    git.run(&["diff", "--name-only", &tested, &merge.commit], b"").unwrap();
                String::from_utf8(differences).unwrap().lines().all(|path| path.ends_with(".md"))
            })
    }

    /// The head was accepted, or has a pass that no record already on GitHub is newer than.
    fn deserves(&self, head: &str, running: &[usize]) -> bool {
        let base = self.base_branch();
        let of_head = |job: &usize| {
            let is_of_head =
                |subject: &Value| subject["head"] == head && subject["base_branch"] == base;
            self.jobs[*job].record.as_ref().filter(|record| is_of_head(&record["subject"]))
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

    /// Things calm down. A good change then needs no more than its newest job run again, and the
    /// runs that the gate itself starts.
    fn end(&mut self) {
        self.land_below(false);
        if self.random.bool() {
            self.move_base();
        }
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
        self.follow(job);
        if self.ended_in("replaying") {
            // The replay that it waits for has been lost, so the job is run again.
            self.follow(job);
        }
        if self.ended_in("moved-base") && self.pr.edit(|pull| pull.stack.is_some()) {
            // Only a person can rebase a stack that cannot be replayed.
            self.rebase(false);
            self.follow(self.jobs.len() - 1);
        }
        if truth.protected && self.pr.state() != "success" {
            self.accept("maintainer");
            self.follow(self.jobs.len() - 1);
        }
        let reports =
            self.pr.comments().iter().filter(|comment| comment.author.ends_with("[bot]")).count();
        assert_eq!((self.pr.state().as_str(), reports), ("success", 1), "{:#?}", self.story);
        let unknown = self.ended_in("merge-unknown");
        assert!(
            !self.merging || unknown || self.pr.merges().len() == 1,
            "not merged: {:#?}",
            self.story
        );
    }

    /// Runs a job, and then the one run that its gate may start. That one must start no other.
    fn follow(&mut self, job: usize) {
        let known = self.jobs.len();
        self.run(&[job], CALM);
        if self.jobs.len() > known {
            self.run(&[known], CALM);
        }
        assert!(self.jobs.len() <= known + 1, "it keeps starting runs: {:#?}", self.story);
    }

    fn ended_in(&self, reason: &str) -> bool {
        self.story.last().is_some_and(|line| line.ends_with(reason))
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
        "replaying",
        "branch-updated",
        "moved-base",
        "stacked",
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
