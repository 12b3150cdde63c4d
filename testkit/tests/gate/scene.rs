//! A repository with one open pull request, hand-made records, and the gate as a workflow runs it.

use std::io::{Read, Write};
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

use base64::prelude::*;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use testkit::github::{
    DISPATCHING_GATE_TOKEN, Event, FakeGitHub, GATE_TOKEN, MERGE_TOKEN, MERGING_GATE_TOKEN, Pull,
    READ_TOKEN,
};
use testkit::{Cmd, Repo, Run, Value, World, json};

pub const POLICY: &str = ".proofrun/policy.yml";
pub const CLAIM: &str = r#"{"decision": "merge", "summary": "Works.", "checks": [{"name": "price", "result": "pass", "detail": "Ordered ten."}]}"#;

/// Each record is made later than the one before.
static CLOCK: AtomicU64 = AtomicU64::new(1_700_000_000_000);

#[derive(Clone)]
pub struct Scene {
    pub world: World,
    pub pull: Pull,
    pub policy_hash: String,
}

impl Deref for Scene {
    type Target = Pull;

    fn deref(&self) -> &Pull {
        &self.pull
    }
}

pub fn shop(policy: &str) -> FakeGitHub {
    let files = [
        ("price.py", "print(100)\n"),
        ("README.md", "Shop\n"),
        (".github/ci.yml", "on: push\n"),
        (POLICY, policy),
    ];
    FakeGitHub::start(&files[..if policy.is_empty() { 3 } else { 4 }])
}

impl Scene {
    pub fn new() -> Self {
        Self::with("", &[("price.py", "print(101)\n")])
    }

    pub fn with_policy(policy: &str) -> Self {
        Self::with(policy, &[("price.py", "print(101)\n")])
    }

    pub fn with(policy: &str, change: &[(&str, &str)]) -> Self {
        Self::around(policy, shop(policy).open("fix-tax", change))
    }

    pub fn fork(policy: &str) -> Self {
        Self::around(policy, shop(policy).open_fork("fix-tax", &[("price.py", "print(101)\n")]))
    }

    fn around(policy: &str, pull: Pull) -> Self {
        // A hash is of what the policy means, so it is taken from a record that proofrun stamped.
        let probe = Self {
            world: World::new(),
            pull: shop(policy).open("probe", &[("a", "")]),
            policy_hash: String::new(),
        };
        probe
            .gate_on(&probe.event("opened"))
            .input("verdict", CLAIM)
            .input("head", probe.head())
            .run();
        Self {
            pull,
            policy_hash: probe.stored()["subject"]["policy"].as_str().unwrap().into(),
            world: probe.world,
        }
    }

    /// The gate job of the sample workflow, with no record yet.
    pub fn gate_on(&self, event: &Event) -> Cmd {
        let path = event.write(&self.world.mkdir(self.world.fresh_path("event")));
        let gate = self.world.verdict_gate().in_actions().envs(self.github.env());
        gate.env("GITHUB_EVENT_PATH", path).envs([
            ("GITHUB_EVENT_NAME", event.name),
            ("GITHUB_TOKEN", GATE_TOKEN),
            ("GITHUB_RUN_ID", "1"),
            ("GITHUB_WORKFLOW_REF", "acme/shop/.github/workflows/proofrun.yml@refs/heads/main"),
        ])
    }

    /// The gate after a push, with the verify job's record.
    pub fn gate(&self, record: &Value) -> Cmd {
        self.gate_on(&self.event("synchronize")).input("record", line(record))
    }

    /// The gate after a comment.
    pub fn command(&self, author: &str, body: &str) -> Cmd {
        self.gate_on(&self.comment_event(author, body))
    }

    pub fn accept(&self, author: &str) -> Cmd {
        self.command(author, &format!("/proofrun accept {} tried it by hand", self.head()))
    }

    /// A clone of `main` alone.
    pub fn checkout(&self, options: &[&str]) -> Repo {
        let (folder, url) =
            (self.world.fresh_path("clone"), format!("file://{}", self.github.git_dir().display()));
        self.world
            .command("git")
            .args(["clone", "-q", "--single-branch"])
            .args(options)
            .arg(url)
            .arg(&folder)
            .exits(0);
        Repo::open(&self.world, folder)
    }

    pub fn plan_in(&self, repo: &Repo, event: &Event) -> Cmd {
        self.gate_on(event).arg("plan").cwd(repo.path()).env("GITHUB_TOKEN", READ_TOKEN)
    }

    pub fn plan(&self, event: &Event) -> Cmd {
        self.plan_in(&self.checkout(&[]), event)
    }

    /// A step of the root action after `plan`, on a runner whose state is in the folder `runner`.
    pub fn verify_step(&self, command: Cmd, event: &Event, runner: &str) -> Cmd {
        let checkout = self.checkout(&[]);
        let plan = self.plan_in(&checkout, event).exits(0).outputs();
        let mut command = command.cwd(&checkout).in_actions().envs(self.github.env());
        let names = "slug base head previous spent estimated accepted-failures message-file fresh pull base-branch trusted";
        for name in names.split(' ') {
            command = command.input(name, &plan[name]);
        }
        command.flag("record-is-success", "true").env("PROOFRUN_STATE_DIR", self.world.path(runner))
    }

    /// Another pull request in the same repository.
    pub fn beside(&self, branch: &str, files: &[(&str, &str)]) -> Self {
        Self { pull: self.github.open(branch, files), ..self.clone() }
    }

    /// Gives the workflow the trigger that `init` writes.
    pub fn allow_replays(&self) {
        let inputs = vec!["replay-pull".into(), "replay-head".into()];
        self.github.state().dispatchable.insert("proofrun.yml".into(), inputs);
    }

    /// The state of the status `proofrun` on the head, or `none`.
    pub fn state(&self) -> String {
        self.status("proofrun").map_or("none".into(), |status| status.state)
    }

    /// The part of the comment that people see.
    pub fn words(&self) -> String {
        self.report().body.rsplit_once("\n\n").unwrap().0.into()
    }

    /// The newest record hidden in the comment.
    pub fn stored(&self) -> Value {
        let body = self.report().body;
        let encoded = body.split("proofrun1.").nth(1).unwrap().split(' ').next().unwrap();
        let mut json = String::new();
        GzDecoder::new(&BASE64_URL_SAFE_NO_PAD.decode(encoded).unwrap()[..])
            .read_to_string(&mut json)
            .unwrap();
        serde_json::from_str(&json).unwrap()
    }

    #[track_caller]
    pub fn shows(&self, texts: &[&str]) {
        let body = self.report().body;
        texts.iter().for_each(|text| assert!(body.contains(text), "expected {text:?} in:\n{body}"));
    }

    /// How many requests since the last call could have changed something.
    pub fn writes(&self) -> usize {
        self.github.take_log().iter().filter(|exchange| exchange.request.is_write()).count()
    }

    pub fn subject(&self) -> Value {
        let script =
            format!("git diff {}...{} | git patch-id --verbatim", self.base(), self.head());
        let patch = self.world.sh(&script).env("GIT_DIR", self.github.git_dir()).exits(0).stdout;
        self.subject_with(&patch[..40])
    }

    pub fn subject_with(&self, patch_id: &str) -> Value {
        json!({"repository": "acme/shop", "pull": self.number, "base_branch": self.edit(|pull| pull.base.clone()),
            "merge_queue": false, "head": self.head(), "base": self.base(), "tree": null, "patch_id": patch_id,
            "policy": self.policy_hash, "contract": "", "preview": null})
    }

    pub fn pass(&self) -> Value {
        passing(self.subject())
    }

    pub fn fail(&self) -> Value {
        failing(self.subject())
    }

    pub fn error(&self, cause: &str) -> Value {
        broken(self.subject(), cause)
    }

    pub fn stand_down(&self) -> Value {
        record(self.subject(), json!("stand_down"))
    }

    pub fn untestable(&self) -> Value {
        let mut record =
            judged(self.subject(), "not_locally_testable", "The change needs a card reader.", &[]);
        record["outcome"]["verdict"]["missing"] = "A simulated card reader.".into();
        record
    }
}

fn record(subject: Value, outcome: Value) -> Value {
    json!({"format": 1, "created": CLOCK.fetch_add(1000, Ordering::Relaxed), "subject": subject, "outcome": outcome,
        "evidence": "replayed", "basis": "agent", "agent": "claude", "model": "a-model", "duration_ms": 31_400,
        "spend": {"dollars": null, "input_tokens": 0, "output_tokens": 0, "turns": 0, "total_dollars": 0.0, "attempts": 0},
        "denied": [], "results": [], "failures": [], "broken_policy": null, "notes": []})
}

/// A replayed check that fails unless `output` has `expect`.
pub fn result(name: &str, run: &str, expect: &str, output: &str, label: &str) -> Value {
    let passed = output.contains(expect);
    let (saw, missing) =
        if passed { (vec![], vec![]) } else { (vec![output.trim()], vec![expect]) };
    let check = json!({"name": name, "run": run, "expect": [expect], "saw": saw.iter().map(|saw| &saw[..saw.floor_char_boundary(40)]).collect::<Vec<_>>(),
        "result": if passed { "pass" } else { "fail" }, "detail": "docs/api.md says 100 an item."});
    json!({"source": "agent", "check": check, "label": label, "hollow": false,
        "observed": {"exit": 0, "output": output, "missing": missing, "unseen": []}})
}

pub fn judged(subject: Value, conclusion: &str, summary: &str, results: &[Value]) -> Value {
    let checks: Vec<_> = results.iter().map(|result| &result["check"]).collect();
    let verdict = json!({"verdict": conclusion, "commit": subject["head"], "summary": summary,
        "alters_behaviour": true, "setup": "./serve --port $PORT &", "checks": checks, "missing": ""});
    let failures = results.iter().filter(|result| result["check"]["result"] == "fail").map(|result| {
        json!({"check": result["check"], "setup": "./serve", "summary": summary, "subject": subject, "now": result["observed"]})
    });
    let failures: Value = failures.collect();
    let mut record = record(subject, json!({"verdict": verdict}));
    (record["results"], record["failures"]) = (results.into(), failures);
    // Its run started from the record before it, and so knew of that one's failures.
    record["follows"] = (record["created"].as_u64().unwrap() - 1).into();
    record["spend"] = json!({"dollars": 0.25, "input_tokens": 9000, "output_tokens": 700, "turns": 1, "total_dollars": 0.25, "attempts": 1});
    record
}

const PRICE: &str = "curl -s localhost:$PORT/price?n=10";

pub fn passing(subject: Value) -> Value {
    judged(
        subject,
        "confirmed_correct",
        "Ten items cost 1000.",
        &[result("ten items cost 1000", PRICE, "1000", "{\"cents\":1000}\n", "new")],
    )
}

pub fn failing(subject: Value) -> Value {
    let wrong = result("ten items cost 1000", PRICE, "1000", "{\"cents\":1100}\n", "regression");
    judged(subject, "confirmed_incorrect", "Ten items are charged as eleven.", &[wrong])
}

/// The same record from a run that started from no other.
pub fn unaware(mut record: Value) -> Value {
    record["follows"].take();
    record
}

/// A verdict on the checks that are named, each of which fails if it is paired with `true`.
pub fn checked(subject: Value, checks: &[(&str, bool)]) -> Value {
    let replayed = |&(name, fails): &(&str, bool)| {
        let (output, label) = if fails { ("wrong", "regression") } else { ("right", "new") };
        result(name, &format!("./check {name}"), "right", output, label)
    };
    let is_wrong = checks.iter().any(|(_, fails)| *fails);
    let conclusion = if is_wrong { "confirmed_incorrect" } else { "confirmed_correct" };
    judged(subject, conclusion, "It was run.", &checks.iter().map(replayed).collect::<Vec<_>>())
}

pub fn broken(subject: Value, cause: &str) -> Value {
    record(
        subject,
        json!({"error": {"cause": cause, "message": "the model did not answer", "help": "try again later"}}),
    )
}

/// The one-line form.
pub fn line(record: &Value) -> String {
    pack(record.to_string().as_bytes())
}

pub fn pack(bytes: &[u8]) -> String {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(bytes).unwrap();
    format!("proofrun1.{}", BASE64_URL_SAFE_NO_PAD.encode(gzip.finish().unwrap()))
}

pub trait GateCmd {
    /// With a merge token, and the further permissions that the manual asks for.
    fn merging(self) -> Self;
    /// The same, with `actions: write`.
    fn replaying(self) -> Self;
    /// Runs it, and asserts its exit code and its `reason`.
    fn gives(self, code: i32, reason: &str) -> Run;
}

impl GateCmd for Cmd {
    fn merging(self) -> Self {
        self.envs([("GITHUB_TOKEN", MERGING_GATE_TOKEN), ("PROOFRUN_MERGE_TOKEN", MERGE_TOKEN)])
    }

    fn replaying(self) -> Self {
        self.merging().env("GITHUB_TOKEN", DISPATCHING_GATE_TOKEN)
    }

    #[track_caller]
    fn gives(self, code: i32, reason: &str) -> Run {
        let run = self.exits(code);
        assert!(run.output("reason") == reason, "expected the reason {reason}\n{run}");
        run
    }
}
