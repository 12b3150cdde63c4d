//! The shop on the fake GitHub, with a workflow and a model.

use std::fs;

use testkit::github::{Event, FakeGitHub, MERGE_TOKEN, Pull};
use testkit::runner::Runner;
use testkit::{Cmd, Model, Repo, Step, World, json, project_root};

/// It runs only the unit tests, so whatever else is found, the agent found.
pub const POLICY: &str = "setup: scripts/up.sh
contract: [docs/api.md]
checks:
  - {name: unit tests, run: python3 -m unittest -v, expect: [tests.test_shop, OK]}
";

pub struct Stage {
    pub world: World,
    /// The author's clone.
    pub shop: Repo,
    pub github: FakeGitHub,
    pub model: Model,
    pub runner: Runner,
}

impl Stage {
    /// With one of the workflows in `examples/workflows`.
    pub fn new(workflow: &str) -> Self {
        let file = project_root().join(format!("examples/workflows/{workflow}.yml"));
        Self::with(&fs::read_to_string(file).unwrap())
    }

    pub fn with(workflow: &str) -> Self {
        let (world, github, model) = (World::new(), FakeGitHub::empty(), Model::start([]));
        let shop = world.use_claude(&model).example("shop");
        shop.git(["remote", "add", "origin", github.git_dir().to_str().unwrap()]);
        let runner = Runner::new(&world, &github, workflow);
        let stage = Self { world, shop, github, model, runner };
        stage.shop.write(".proofrun/policy.yml", POLICY);
        stage.push("Check only the unit tests");
        stage
    }

    /// Commits the author's work and pushes it. Returns the commit.
    pub fn push(&self, message: &str) -> String {
        let commit = self.shop.commit(message);
        self.shop.git(["push", "--quiet", "origin", "HEAD"]);
        commit
    }

    /// Opens a pull request with one of the example changes.
    pub fn open(&self, change: &str) -> Pull {
        self.shop.branch(change).apply(change);
        self.push(change);
        self.github.open_branch(change)
    }

    /// The workflow, with no merge token.
    pub fn on(&self, event: &Event) -> Cmd {
        self.runner.on(event)
    }

    pub fn merging_on(&self, event: &Event) -> Cmd {
        self.on(event).flag("secret", format!("PROOFRUN_MERGE_TOKEN={MERGE_TOKEN}"))
    }

    /// The local agents, as `status` lists them.
    pub fn agents(&self) -> String {
        self.shop.verdict_gate().args(["status", "--json"]).envs(self.github.env()).exits(0).stdout
    }
}

/// The command that asks the price of some lattes.
pub fn price(server: &str, count: u32) -> String {
    format!("curl -s \"{server}/api/price?item=latte&n={count}\"")
}

pub const LOCAL: &str = "localhost:$PORT";

/// The agent's answer when ten lattes get their discount.
pub fn discount_works(commit: &str, server: &str) -> Step {
    Step::result(json!({
        "verdict": "confirmed_correct",
        "commit": commit,
        "summary": "Ten lattes get a tenth off.",
        "alters_behaviour": true,
        "setup": "",
        "checks": [{"name": "ten lattes cost 4050", "run": price(server, 10),
            "expect": ["\"cents\":4050"], "saw": [], "result": "pass", "detail": ""}],
        "untested": [{"paths": ["tests/**"], "why": "The project's own tests."}],
        "missing": "",
    }))
}

/// The agent's answer when the fields were renamed.
pub fn field_is_gone(commit: &str, server: &str) -> Step {
    Step::result(json!({
        "verdict": "confirmed_incorrect",
        "commit": commit,
        "summary": "The price no longer has the field that the page reads.",
        "alters_behaviour": true,
        "setup": "",
        "checks": [{"name": "a price has cents", "run": price(server, 2),
            "expect": ["\"cents\":900"], "saw": ["\"total_cents\":900"], "result": "fail",
            "detail": "docs/api.md calls it cents."}],
        "untested": [{"paths": ["tests/**"], "why": "The project's own tests."}],
        "missing": "",
    }))
}

/// The state of the required status on the head, or nothing if there is none.
pub fn status(pull: &Pull) -> String {
    pull.status("proofrun").map(|status| status.state).unwrap_or_default()
}

pub fn merged_heads(pull: &Pull) -> Vec<String> {
    pull.merges().into_iter().map(|merge| merge.head).collect()
}
