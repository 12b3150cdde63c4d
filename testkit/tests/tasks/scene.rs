//! A small program with a bug, and command agents that fix it and review it.

use testkit::{Cmd, Repo, Run, Value, World, json};

pub const POLICY: &str = ".proofrun/policy.yml";
/// The program prints 3 for 1 and 2, but only by luck.
pub const BUGGY: &str = "echo $(($1 * $2 + 1))";
pub const FIX: &str = "sed -i 's/\\* $2 + 1/+ $2/' src/add";
pub const PROMPT: &str = "Make add print the sum.";

pub struct Scene {
    pub world: World,
    pub repo: Repo,
    /// The worktree of the task `fix`.
    pub worktree: Repo,
}

impl Scene {
    pub fn new(policy: &str) -> Self {
        let world = World::new();
        let repo = world.repo("app");
        repo.script("src/add", BUGGY).write("README.md", "Adds.\n").write("other/note", "note\n");
        repo.write(".gitignore", ".env\n__pycache__/\n").write(POLICY, policy).commit("Add add");
        Self { worktree: Repo::open(&world, "app-fix"), world, repo }
    }

    /// A scene whose task has passed.
    pub fn attested() -> Self {
        let scene = Self::new("");
        scene.task(FIX, &approves()).exits(0);
        scene
    }

    /// The task `fix`, which owns `src`, with no agents named.
    pub fn spawn(&self) -> Cmd {
        self.repo.spawn().args(["--slug", "fix", "--prompt", PROMPT, "--owned", "src"])
    }

    pub fn task(&self, writer: &str, reviewer: &str) -> Cmd {
        with_agents(self.spawn(), writer, reviewer)
    }

    pub fn review_again(&self) -> Cmd {
        self.repo.queue_add().args(["--slug", "fix", "--wait"])
    }

    pub fn commit(&self) -> Cmd {
        self.repo.verdict_gate().args(["commit", "--slug", "fix", "-m", "Fix add"])
    }

    pub fn kill(&self) -> Run {
        self.repo.kill().flag("slug", "fix").exits(0)
    }

    pub fn install_hooks(&self) {
        self.repo.verdict_gate().args(["hook", "install"]).exits(0);
    }

    /// The folder of the agent `fix`.
    pub fn folder(&self) -> std::path::PathBuf {
        let repositories = std::fs::read_dir(self.world.state_dir().join("agents")).unwrap();
        repositories.flatten().map(|it| it.path().join("fix")).find(|it| it.is_dir()).unwrap()
    }

    pub fn stored(&self, file: &str) -> Value {
        serde_json::from_str(&self.world.read(self.folder().join(file))).unwrap()
    }

    pub fn edit_agent(&self, edit: impl FnOnce(&mut Value)) {
        let mut agent = self.stored("agent.json");
        edit(&mut agent);
        self.world.write(self.folder().join("agent.json"), agent.to_string());
    }

    pub fn follow_up(&self, prompt: &str) -> Cmd {
        self.review_again().flag("prompt", prompt)
    }

    /// Commits the submodule `lib`, which has one file and ignores `.env`.
    pub fn add_submodule(&self) {
        self.world.repo("lib").write("file", "lib\n").write(".gitignore", ".env\n").commit("Lib");
        self.repo.git(["-c", "protocol.file.allow=always", "submodule", "add", "../lib", "lib"]);
        self.repo.commit("Add lib");
    }

    pub fn check_out_submodule(&self) {
        self.worktree.git(["-c", "protocol.file.allow=always", "submodule", "update", "--init"]);
    }

    /// Whether any object of the repository's has this text, whether or not a ref leads to it.
    pub fn git_holds(&self, text: &str) -> bool {
        let search = format!("git cat-file --batch-all-objects --batch | grep -acF {text} || true");
        self.repo.sh(&search).exits(0).stdout.trim() != "0"
    }

    #[track_caller]
    pub fn assert_nothing_was_created(&self) {
        assert_eq!(self.repo.git(["branch", "--list", "proofrun/*"]), "");
        assert!(!self.worktree.path().exists() && !self.world.state_dir().join("agents").exists());
    }
}

pub fn with_agents(spawn: Cmd, writer: &str, reviewer: &str) -> Cmd {
    let spawn = spawn.args(["--agent", "command", "--agent-command", writer]);
    spawn.args(["--reviewer", "command", "--reviewer-command", reviewer])
}

/// A verdict with one check, which fails if it `saw` something.
pub fn verdict(run: &str, expect: &str, saw: Option<&str>) -> Value {
    json!({
        "verdict": if saw.is_some() { "confirmed_incorrect" } else { "confirmed_correct" },
        "commit": "HEAD_SHA",
        "summary": if saw.is_some() { "The sum is wrong." } else { "The sum is right." },
        "alters_behaviour": true, "setup": "", "missing": "",
        "untested": [{"paths": ["**"], "why": "Only src/add is a program."}],
        "checks": [{"name": "it adds", "run": run, "expect": [expect], "saw": Vec::from_iter(saw),
                    "result": if saw.is_some() { "fail" } else { "pass" }, "detail": "Sums."}],
    })
}

/// Bash that gives `verdict` for the commit that it is asked about.
pub fn says(verdict: &Value) -> String {
    format!("sed \"s/HEAD_SHA/$PROOFRUN_COMMIT/\" <<'END'\n{verdict}\nEND\n")
}

pub fn approves() -> String {
    says(&verdict("src/add 20 30", "50", None))
}

/// Assembled here, so that this file holds no secret.
pub fn dummy_secret() -> String {
    format!("ghp_{}", "Z9".repeat(18))
}

/// A password that no rule for secrets would know, so only the file that it is in can protect it.
pub const PASSWORD: &str = "plain-horse-battery";

/// A reviewer that approves, unless it can find [`PASSWORD`]. Then it fails the command.
pub fn approves_unless_shown() -> String {
    format!("{}\n{}", fails_if_shown(), approves())
}

/// Bash that exits 1 if [`PASSWORD`] is in its prompt or in a file. It leaves the prompt in
/// `$prompt`.
pub fn fails_if_shown() -> String {
    let pattern = PASSWORD.replace('-', "[-]");
    format!(
        "prompt=$(cat); files=$(grep -rsal '{pattern}' . ../app-fix || true)
        if [[ $prompt =~ {pattern} || $files ]]; then echo Shown the password: $files >&2; exit 1; fi"
    )
}
