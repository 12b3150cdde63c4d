//! `cargo xtask demo`: changes to the example shop, verified in a scratch repository.
//!
//! By default a stored verdict stands in for the agent, and is replayed as any agent's would be.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::project::{self, Run, on_path, root};

const POLICY: &str = ".proofrun/policy.yml";
/// How the policy's last check begins. It is the one that needs a browser.
const PAGE_CHECK: &str = "  - name: the page";
/// Prints the section `== blank` if a run can drive a browser, and otherwise what it lacks.
const TRIAL: &str = r#"proofrun-browse --script - <<<'await snap("blank")' 2>&1 || true"#;

/// A patch in `examples/changes`, which has a verdict of the same name in `examples/verdicts`.
struct Change {
    name: &'static str,
    has_fault: bool,
    needs_browser: bool,
    /// What there is to see on its report page.
    shows: &'static str,
}

const CHANGES: [Change; 3] = [
    Change {
        name: "shop-cheapest-first",
        has_fault: false,
        needs_browser: true,
        shows: "the shop's page before and after, and a line that did not run",
    },
    Change {
        name: "shop-discount",
        has_fault: false,
        needs_browser: false,
        shows: "the changed lines that ran",
    },
    Change {
        name: "shop-range-check",
        has_fault: true,
        needs_browser: false,
        shows: "a fault that the shop's tests miss",
    },
];

#[derive(clap::Args)]
pub struct Demo {
    /// Who gives the verdict. `claude` and `codex` use your own login, and cost money. `none` runs
    /// only the policy's checks, which miss the bad change
    #[arg(long, default_value = "stored", value_parser = ["stored", "none", "claude", "codex"])]
    agent: String,
    /// How the shop is isolated. Default: `true` where namespaces can be had, and otherwise `files`
    #[arg(long, value_parser = ["true", "files", "false"])]
    sandbox: Option<String>,
    /// The folder for the report pages. Default: `target/demo`
    #[arg(long)]
    out: Option<PathBuf>,
}

impl Demo {
    pub fn run(self) -> Result {
        if let Some(missing) = ["git", "python3", "curl"].iter().find(|tool| !on_path(tool)) {
            return Err(format!("the demo needs {missing}: install it and try again").into());
        }
        let shop = Shop::create(project::build()?.join("proofrun-spawn"))?;
        if self.agent == "stored" {
            println!("No model is called. The verdicts in examples/verdicts are model-written and");
            println!("stored, and proofrun replays their commands as it would a live agent's.");
            println!("With `--agent claude`, an agent explores each change and writes its own.");
        }
        let sandbox = match &self.sandbox {
            Some(given) => given,
            None => shop.choose_sandbox()?,
        };
        let no_browser = shop.why_no_browser(sandbox)?;
        if no_browser.is_some() {
            shop.drop_page_check()?;
        }

        let mut pages = String::new();
        for change in CHANGES.iter().filter(|it| !it.needs_browser || no_browser.is_none()) {
            pages += &self.verify(&shop, change, sandbox)?;
        }
        println!("\n=== The report pages, to open in a browser ===\n\n{pages}");
        if let Some(why) = no_browser {
            println!("The demo left out the change with pictures, and the check of the page.");
            println!("For those, install Chrome or Chromium, and Node.js 20 or later with npm.");
            println!("Its attempt to open a page ended with:\n\n{why}");
        }
        Ok(())
    }

    /// Returns the lines that introduce the change's report page.
    fn verify(&self, shop: &Shop, change: &Change, sandbox: &str) -> Result<String> {
        let title = shop.commit(change.name)?;
        println!("\n=== {title} ===\n");
        let out = self.out.clone().unwrap_or(project::debug_folder().with_file_name("demo"));
        let artifacts = std::path::absolute(out)?.join(change.name);
        let mut verify = shop.spawn();
        verify.args(["--base", "main", "--head", change.name, "--prompt", &title]);
        verify.args(["--sandbox", sandbox, "--artifacts-dir"]).arg(&artifacts);
        match self.agent.as_str() {
            "stored" => verify.args(["--agent", "command", "--agent-command", &answer(change)?]),
            agent => verify.args(["--agent", agent]),
        };
        let status = verify.status()?;
        let is_blocked = change.has_fault && self.agent != "none";
        let (expected, outcome) = if is_blocked { (1, "Blocked") } else { (0, "Passed") };
        if status.code() != Some(expected) {
            return Err(format!("expected exit status {expected}, but got {status}").into());
        }
        let remark = match self.agent.as_str() {
            "stored" => format!("  It shows {}.\n", change.shows),
            "none" if change.has_fault => "  It has a fault, which only an agent finds.\n".into(),
            _ => String::new(),
        };
        Ok(format!("{outcome}: {title}\n{remark}  {}\n", artifacts.join("report.html").display()))
    }
}

/// A command that prints the stored verdict on `change`, naming the commit that is being verified.
fn answer(change: &Change) -> Result<String> {
    let file = root().join(format!("examples/verdicts/{}.json", change.name));
    let verdict = fs::read_to_string(file)?;
    Ok(format!("sed \"s/[$]PROOFRUN_COMMIT/$PROOFRUN_COMMIT/\" <<'END'\n{verdict}END"))
}

/// A scratch repository that holds a copy of `examples/shop`.
struct Shop {
    spawn: PathBuf,
    scratch: tempfile::TempDir,
}

impl Shop {
    fn create(spawn: PathBuf) -> Result<Self> {
        let shop = Self { spawn, scratch: tempfile::tempdir()? };
        project::command("cp").args(["-R", "examples/shop"]).arg(shop.folder()).run()?;
        shop.git(&["init", "--quiet", "--initial-branch=main"])?;
        shop.git(&["add", "--all"])?;
        shop.git(&["commit", "--quiet", "--message", "Add the shop"])?;
        Ok(shop)
    }

    fn folder(&self) -> PathBuf {
        self.scratch.path().join("shop")
    }

    /// Tries an empty command. If its run cannot have namespaces, says why and how to allow them.
    fn choose_sandbox(&self) -> Result<&'static str> {
        let ran = self.in_a_run("echo", "true").output()?;
        let said = String::from_utf8_lossy(&ran.stderr);
        // Any other failure is left for the first verification to report.
        if ran.status.success() || !said.contains("--sandbox files") {
            return Ok("true");
        }
        println!("\nThe demo uses `--sandbox files`, because the default mode says:\n\n{said}");
        Ok("files")
    }

    /// Tries a browser in a run, since one that is on `PATH` may be a snap or lack a recent Node.
    fn why_no_browser(&self, sandbox: &str) -> Result<Option<String>> {
        println!("\nLooking for a browser. The first use of one fetches playwright-core from npm.");
        let ran = self.in_a_run(TRIAL, sandbox).output()?;
        let [answer, log] = [&ran.stdout, &ran.stderr].map(|it| String::from_utf8_lossy(it));
        Ok((!answer.contains("== blank")).then(|| format!("{log}{answer}").trim().to_owned()))
    }

    fn drop_page_check(&self) -> Result {
        let file = self.folder().join(POLICY);
        let policy = fs::read_to_string(&file)?;
        let (rest, _) = policy.split_once(PAGE_CHECK).ok_or("the policy has no page check")?;
        fs::write(file, rest)?;
        self.git(&["commit", "--quiet", "--all", "--message", "Do without a browser"])
    }

    /// Commits a change on a branch of its name, and returns its title.
    fn commit(&self, change: &str) -> Result<String> {
        let patch = root().join(format!("examples/changes/{change}.patch"));
        let title = fs::read_to_string(&patch)?.lines().next().unwrap_or(change).to_owned();
        self.git(&["checkout", "--quiet", "-b", change, "main"])?;
        self.git(&["apply", "--index", &patch.to_string_lossy()])?;
        self.git(&["commit", "--quiet", "--message", &title])?;
        Ok(title)
    }

    /// Has proofrun run a script as if it were an agent.
    fn in_a_run(&self, script: &str, sandbox: &str) -> Command {
        let mut command = self.spawn();
        command.args(["--prompt", "Try.", "--agent", "command", "--agent-command", script]);
        command.args(["--sandbox", sandbox]);
        command
    }

    fn spawn(&self) -> Command {
        let mut command = Command::new(&self.spawn);
        command.current_dir(self.folder());
        command.env("PROOFRUN_STATE_DIR", self.scratch.path().join("state"));
        // Under Actions, proofrun would otherwise take the job's event for the shop's.
        for (name, _) in std::env::vars_os() {
            let is_of = |prefix: &&str| name.to_string_lossy().starts_with(prefix);
            if ["GITHUB_", "RUNNER_"].iter().any(is_of) {
                command.env_remove(name);
            }
        }
        command
    }

    /// Git without the person's own settings, such as hooks and signing.
    fn git(&self, args: &[&str]) -> Result {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(["-c", "user.name=author", "-c", "user.email=author@example.com"]);
        git.args(args).current_dir(self.folder()).run()
    }
}
