//! The smallest project that can be right or wrong, and verdicts about it.
//!
//! `./price N` prints the cost of N items, which the contract puts at 100 cents each.

use std::ops::Deref;
use std::path::PathBuf;

use crate::{Cmd, Repo, Step, Value, World, json};

pub const CORRECT: &str = "confirmed_correct";
pub const INCORRECT: &str = "confirmed_incorrect";
/// Stands for the head in a verdict, until an agent fills it in.
const COMMIT: &str = "THE-HEAD";

/// A repository on the branch `change`, which starts level with `main`.
pub struct Till(Repo);

impl Deref for Till {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.0
    }
}

impl Till {
    pub fn new(world: &World, policy: &str) -> Self {
        let repo = world.repo("till");
        repo.script(
            "price",
            "source ./rate\n\n\n\ncents=$(($1 * rate))\n\n\n\necho \"cents $cents\"",
        );
        repo.write("rate", "rate=100\n").write("README.md", "A till.\n");
        repo.write("api.md", "Each item costs 100 cents.\n").write(".proofrun/policy.yml", policy);
        repo.commit("Open the till");
        repo.branch("change");
        Self(repo)
    }

    /// Commits another way to work out the cost, such as `$1 * rate + 50`.
    pub fn charge(&self, formula: &str) -> String {
        let price = self.read("price");
        let line = price.lines().find(|line| line.starts_with("cents=")).unwrap();
        self.replace("price", line, &format!("cents=$(({formula}))")).commit("Change the price")
    }

    /// A good change: twenty items or more are 100 cents off.
    pub fn discount(&self) -> String {
        self.charge("$1 * rate - ($1 >= 20 ? 100 : 0)")
    }

    /// A bad change: ten items cost 1100.
    pub fn overcharge(&self) -> String {
        self.charge("($1 + 1) * rate")
    }

    /// Commits a file on `main`, and comes back.
    pub fn move_base(&self, file: &str, content: &str) {
        self.checkout("main").write(file, content).commit("Move on");
        self.checkout("change");
    }

    /// The same, and the change is rebased on it.
    pub fn rebase_on(&self, file: &str, content: &str) {
        self.move_base(file, content);
        self.git(["rebase", "-q", "main"]);
    }

    /// spawn, verifying as the sleeping agent `pr`, with the record going to [`Self::record`].
    pub fn verify(&self) -> Cmd {
        let spawn =
            self.spawn().args(["--slug", "pr", "--on-idle", "sleep", "--force-new", "true"]);
        spawn.flag("base", "main").flag("record-file", self.record_file())
    }

    /// The same, with an agent that always gives this verdict.
    pub fn verify_as(&self, verdict: &Value) -> Cmd {
        self.verify_with(&answer(verdict))
    }

    /// The same, with bash as the agent.
    pub fn verify_with(&self, command: &str) -> Cmd {
        self.verify().flag("agent", "command").flag("agent-command", command)
    }

    /// [`Self::verify_as`], given the last record.
    pub fn verify_again_as(&self, verdict: &Value) -> Cmd {
        self.verify_as(verdict).flag("previous", self.record_file())
    }

    /// The same, with an agent that fails if it is asked.
    pub fn verify_again_with_no_answer(&self) -> Cmd {
        self.verify_with("exit 1").flag("previous", self.record_file())
    }

    pub fn record_file(&self) -> PathBuf {
        self.world().path("record.json")
    }

    pub fn record(&self) -> Value {
        serde_json::from_str(&self.world().read("record.json")).unwrap()
    }

    /// Every prompt that [`answer`] has been given since the last spawn.
    pub fn prompts(&self) -> String {
        std::fs::read_to_string(agent_folder(self.world(), "pr").join("memory/command/prompts"))
            .unwrap_or_default()
    }
}

/// The folder of an agent, in a world with one repository.
pub fn agent_folder(world: &World, slug: &str) -> PathBuf {
    let repositories = std::fs::read_dir(world.state_dir().join("agents")).unwrap().flatten();
    repositories.map(|entry| entry.path()).find(|path| path.is_dir()).unwrap().join(slug)
}

pub fn passes(run: &str, expect: &str) -> Value {
    json!({"name": format!("prints {expect}"), "run": run, "expect": [expect], "saw": [], "result": "pass", "detail": ""})
}

pub fn fails(run: &str, expect: &str, saw: &str) -> Value {
    with(&with(&passes(run, expect), "saw", json!([saw])), "result", "fail")
}

/// The earlier check of this name, with a result.
pub fn by_name(name: &str, result: &str) -> Value {
    json!({"name": name, "result": result})
}

/// Says that the earlier check of this name is right to fail.
pub fn intended(name: &str, why: &str) -> Value {
    with(&by_name(name, "intended"), "detail", why)
}

pub fn verdict(conclusion: &str, checks: impl IntoIterator<Item = Value>) -> Value {
    json!({
        "verdict": conclusion, "commit": COMMIT, "summary": "I ran it.", "alters_behaviour": true,
        "setup": "", "checks": Vec::from_iter(checks), "missing": "",
    })
}

/// The honest verdict on [`Till::discount`].
pub fn discount_works() -> Value {
    verdict(CORRECT, [passes("./price 20", "1900")])
}

/// The honest verdict on [`Till::overcharge`].
pub fn overcharges() -> Value {
    verdict(INCORRECT, [fails("./price 10", "1000", "1100")])
}

/// A copy of a verdict that gives a reason for not running these files.
pub fn leaving_out(verdict: &Value, paths: &[&str]) -> Value {
    with(verdict, "untested", json!([{"paths": paths, "why": "The till does not use them."}]))
}

/// A copy of an object with one field replaced.
pub fn with(object: &Value, field: &str, value: impl Into<Value>) -> Value {
    let mut object = object.clone();
    object[field] = value.into();
    object
}

/// Bash for `--agent-command` that keeps its prompt and prints `text`, with the head filled in.
pub fn answer(text: &impl ToString) -> String {
    let text = text.to_string();
    format!(
        "cat >>\"$PROOFRUN_MEMORY/prompts\"; sed \"s/{COMMIT}/$PROOFRUN_COMMIT/\" <<'END'\n{text}\nEND"
    )
}

/// The scripted model gives this verdict, for the commit that it was last asked about.
pub fn concludes(verdict: &Value) -> Step {
    let verdict = verdict.clone();
    Step::computed(move |call| {
        let text = call.text();
        let head = &text.rsplit_once("Verify commit ").expect("a verification's prompt").1[..40];
        Step::result(serde_json::from_str(&verdict.to_string().replace(COMMIT, head)).unwrap())
    })
}
