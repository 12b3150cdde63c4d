//! Pull request lives through the real binary: pushes, rebases, base moves, replays, stacks, late
//! and repeated jobs, racing gates, server errors and crashes between writes.
//!
//! Whatever lands must have been accepted with every check that it fails, or be a tree that a passing
//! run had, apart from prose.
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
use testkit::github::{
    DISPATCHING_GATE_TOKEN, Effect, Event, MERGE_TOKEN, Merge, Pull, Reply, RunStart,
};
use testkit::{Signal, Value, World};

use crate::scene::{Scene, broken, checked, line, shop};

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

/// The checks that every verdict has. A bad patch fails one or both.
const CHECKS: [&str; 2] = ["price", "tax"];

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

/// A writer's acceptance, and the checks that their patch had been shown to fail by then.
struct Acceptance {
    patch: u32,
    failing: BTreeSet<String>,
    /// The jobs whose records had a status by then.
    known: BTreeSet<usize>,
}

struct Life {
    pr: Scene,
    random: Rng,
    merging: bool,
    /// Its records are of a preview, which is built from the head alone.
    previewed: bool,
    /// Its failing checks are the policy's.
    has_policy_checks: bool,
    /// The open pull request whose branch is this one's base.
    below: Option<Pull>,
    /// The patches that the base has since broken.
    clashes: BTreeSet<u32>,
    started: BTreeSet<usize>,
    truths: BTreeMap<String, Truth>,
    accepted: Vec<Acceptance>,
    /// Where each patch was first proven to fail each check. Later runs replay that proof.
    proofs: BTreeMap<(u32, String), Value>,
    jobs: Vec<Job>,
    /// The jobs not run yet, and those whose record has reached GitHub at least in part.
    waiting: Vec<usize>,
    landed: BTreeSet<usize>,
    /// The jobs whose record has reached a status.
    stamped: BTreeSet<usize>,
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
            has_policy_checks: random.bool(),
            below,
            clashes: BTreeSet::new(),
            started: BTreeSet::new(),
            truths: [(pull.head(), first)].into(),
            pr: Scene { world: world.clone(), pull, policy_hash: policy_hash.into() },
            random,
            accepted: Vec::new(),
            proofs: BTreeMap::new(),
            stamped: BTreeSet::new(),
            jobs: Vec::new(),
            waiting: Vec::new(),
            landed: BTreeSet::new(),
            story: vec![format!("seed {seed}")],
        };
        life.pr.github.state().rules.required = vec!["proofrun".into()];
        if life.random.u8(..4) > 0 {
            life.pr.allow_replays();
        }
        if life.random.u8(..5) == 0 {
            life.pr.github.state().run_start = RunStart::Forbidden;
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
            luck if luck == 2 || self.truth().good => {
                ("pass", Some(checked(subject, &CHECKS.map(|name| (name, false)))))
            }
            _ => ("failure", Some(self.failure(subject))),
        };
        let failing = record.as_ref().map(failing_checks).unwrap_or_default();
        self.add(&format!("{what} {failing:?}"), event, record);
        if self.random.u8(..3) == 0 && unreliable {
            self.move_base();
        }
    }

    /// A record that fails some of the checks. They are an agent's, or else the policy's, which a
    /// record does not list among its proven failures.
    fn failure(&mut self, subject: Value) -> Value {
        let fails = [[true, false], [false, true], [true, true]][self.random.usize(..3)];
        let mut record = checked(subject, &[0, 1].map(|index| (CHECKS[index], fails[index])));
        let (patch, failures) = (self.truth().patch, record["failures"].as_array_mut().unwrap());
        if self.has_policy_checks {
            failures.clear();
        }
        for failure in failures {
            let proof = self.proofs.entry((patch, failure["check"]["name"].to_string()));
            failure["subject"] = proof.or_insert(failure["subject"].clone()).clone();
        }
        record
    }

    fn accept(&mut self, login: &str) {
        let (head, patch) = (self.pr.head(), self.truth().patch);
        let event = self.pr.comment_event(login, &format!("/proofrun accept {head} looked at it"));
        if login == "maintainer" {
            let shown = self.records(&self.stamped, &head).last().map(|(_, record)| record);
            let mut failing = BTreeSet::new();
            if shown.is_some_and(|record| !is_pass(record)) {
                // A report also shows the failures that earlier records proved.
                let commits = self.truths.iter().filter(|(_, truth)| truth.patch == patch);
                let earlier = commits.flat_map(|(commit, _)| self.records(&self.stamped, commit));
                failing.extend(earlier.flat_map(|(_, record)| failing_checks(record)));
            }
            if self.has_policy_checks {
                failing = shown.map(failing_checks).unwrap_or_default();
            }
            self.accepted.push(Acceptance { patch, failing, known: self.stamped.clone() });
        }
        self.add(&format!("accept by {login}"), event, None);
    }

    /// A failure is accepted while a label holds the merge back, and then the patch fails again.
    fn accept_then_fail(&mut self) {
        let head = self.pr.head();
        self.truths.get_mut(&head).unwrap().good = false;
        self.pr.edit(|pull| pull.labels.push("do-not-merge".into()));
        self.verify(true);
        self.run(&[self.jobs.len() - 1], CALM);
        self.accept("maintainer");
        self.run(&[self.jobs.len() - 1], CALM);
        self.pr.edit(|pull| pull.labels.clear());
        if self.random.bool() {
            self.move_base();
            self.rebase(false);
        } else {
            self.verify(false);
        }
        let trouble = self.random.u8(..10);
        self.run(&[self.jobs.len() - 1], trouble);
    }

    /// The records of `head` on the present base branch among `jobs`, oldest first.
    fn records<'a>(
        &'a self,
        jobs: &'a BTreeSet<usize>,
        head: &'a str,
    ) -> impl Iterator<Item = (usize, &'a Value)> {
        let base = self.base_branch();
        let records = jobs.iter().filter_map(|job| Some((*job, self.jobs[*job].record.as_ref()?)));
        records.filter(move |(_, it)| {
            it["subject"]["head"] == head && it["subject"]["base_branch"] == base
        })
    }

    /// The records that a gate may take as the head's: its newest on GitHub, and newer ones in hand.
    fn candidates(&self, head: &str, running: &[usize]) -> Vec<(usize, Value)> {
        let newest = self.records(&self.landed, head).last().map(|(job, _)| job);
        let jobs =
            running.iter().copied().chain(newest).filter(|job| Some(*job) >= newest).collect();
        self.records(&jobs, head).map(|(job, record)| (job, record.clone())).collect()
    }

    /// Whether a writer accepted the patch when it was failing every check that it fails now.
    fn is_accepted(&self, head: &str, running: &[usize]) -> bool {
        let has_none = |jobs: &BTreeSet<usize>| self.records(jobs, head).next().is_none();
        let may_have_no_record =
            has_none(&self.landed) && running.iter().any(|job| has_none(&[*job].into()));
        let mut of_patch = self.accepted.iter().filter(|it| it.patch == self.truths[head].patch);
        of_patch.any(|Acceptance { failing, known, .. }| {
            let is_covered = |(job, record): &(usize, Value)| {
                // A run that broke leaves standing what was found since the acceptance.
                let before = self.records(&self.stamped, head).filter(|(it, _)| it < job).last();
                let standing = before.filter(|(it, _)| is_error(record) && !known.contains(it));
                failing_checks(standing.map_or(record, |(_, record)| record)).is_subset(failing)
            };
            may_have_no_record || self.candidates(head, running).iter().any(is_covered)
        })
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
            13 if self.pr.merges().is_empty() => self.accept_then_fail(),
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
            self.stamped.extend(stamped.then_some(job));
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
        let is_accepted = self.is_accepted(&merge.head, running);
        let git = &self.pr.github.state().git;
        is_accepted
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
        let verified = self.candidates(head, running).iter().any(|(_, record)| is_pass(record));
        self.is_accepted(head, running) || (verified && !self.truths[head].protected)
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
        let reports = reports - self.pr.replies().len();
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

fn is_error(record: &Value) -> bool {
    record["outcome"].get("error").is_some()
}

fn failing_checks(record: &Value) -> BTreeSet<String> {
    let checks = record["outcome"]["verdict"]["checks"].as_array().into_iter().flatten();
    let failing = checks.filter(|check| check["result"] == "fail");
    failing.map(|check| check["name"].as_str().unwrap().to_owned()).collect()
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
            // Many lives are over before a step would have chosen this.
            if seed % 2 == 1 {
                life.accept_then_fail();
            }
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
