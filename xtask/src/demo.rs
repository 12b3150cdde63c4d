//! `cargo xtask demo`: one good change and one bad one, verified in a scratch repository.
//!
//! By default a stored verdict stands in for the agent, and is replayed as any agent's would be.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::project::{self, Run, on_path, root};

const POLICY: &str = ".proofrun/policy.yml";
/// How the policy's last check begins. It is the one that needs a browser.
const PAGE_CHECK: &str = "  - name: the page";

/// Each patch in `examples/changes`, with the exit code that proofrun should give it.
const CHANGES: [(&str, i32); 2] = [("shop-discount", 0), ("shop-range-check", 1)];

#[derive(clap::Args)]
pub struct Demo {
    /// Who gives the verdict. `claude` and `codex` use your own login, and cost money. `none` runs
    /// only the policy's checks, which miss the bad change
    #[arg(long, default_value = "stored", value_parser = ["stored", "none", "claude", "codex"])]
    agent: String,
    /// How the shop is isolated. Default: `true` where namespaces can be had, and otherwise `files`
    #[arg(long, value_parser = ["true", "files", "false"])]
    sandbox: Option<String>,
}

impl Demo {
    pub fn run(self) -> Result {
        if let Some(missing) = ["git", "python3", "curl"].iter().find(|tool| !on_path(tool)) {
            return Err(format!("the demo needs {missing}: install it and try again").into());
        }
        let spawn = project::build()?.join("proofrun-spawn");
        let scratch = tempfile::tempdir()?;
        let shop = scratch.path().join("shop");
        if self.agent == "stored" {
            println!("No model is called. The verdicts in examples/verdicts are model-written and");
            println!("stored, and proofrun replays their commands as it would a live agent's.");
            println!("With `--agent claude`, an agent explores each change and writes its own.");
        }
        create(&shop)?;
        let sandbox = match self.sandbox {
            Some(given) => given,
            None => choose_sandbox(&spawn, scratch.path())?.into(),
        };

        for (change, expected) in CHANGES {
            let title = commit(&shop, change)?;
            println!("\n=== {title} ===\n");
            let mut verify = command(&spawn, scratch.path());
            verify.args(["--base", "main", "--head", change, "--prompt", &title]);
            match self.agent.as_str() {
                "stored" => {
                    verify.args(["--agent", "command", "--agent-command", &answer(change)?])
                }
                agent => verify.args(["--agent", agent]),
            };
            let status = verify.args(["--sandbox", &sandbox]).status()?;
            let expected = if self.agent == "none" { 0 } else { expected };
            if status.code() != Some(expected) {
                return Err(format!("expected exit status {expected}, but got {status}").into());
            }
        }
        if self.agent == "none" {
            println!("\nBoth changes passed the policy's checks, though the second has a fault.");
        } else {
            println!("\nThe first change passed. The second was blocked, though its tests pass.");
        }
        Ok(())
    }
}

/// A command that prints the stored verdict on `change`, naming the commit that is being verified.
fn answer(change: &str) -> Result<String> {
    let verdict = fs::read_to_string(root().join(format!("examples/verdicts/{change}.json")))?;
    Ok(format!("sed \"s/[$]PROOFRUN_COMMIT/$PROOFRUN_COMMIT/\" <<'END'\n{verdict}END"))
}

/// Tries an empty command in a run. If that cannot have namespaces, says why and how to allow them.
fn choose_sandbox(spawn: &Path, scratch: &Path) -> Result<&'static str> {
    let trial = ["--prompt", "Try.", "--agent", "command", "--agent-command", "echo"];
    let ran = command(spawn, scratch).args(trial).output()?;
    let said = String::from_utf8_lossy(&ran.stderr);
    // Any other failure is left for the first verification to report.
    if ran.status.success() || !said.contains("--sandbox files") {
        return Ok("true");
    }
    println!("\nThe demo uses `--sandbox files`, because the default mode says:\n\n{said}");
    Ok("files")
}

/// `spawn`, in the shop.
fn command(spawn: &Path, scratch: &Path) -> Command {
    let mut command = Command::new(spawn);
    command.current_dir(scratch.join("shop")).env("PROOFRUN_STATE_DIR", scratch.join("state"));
    // Under Actions, proofrun would otherwise take the job's event for the shop's.
    for (name, _) in std::env::vars_os() {
        if ["GITHUB_", "RUNNER_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

fn create(shop: &Path) -> Result {
    project::command("cp").args(["-R", "examples/shop"]).arg(shop).run()?;
    let has_browser = ["chromium", "google-chrome", "chromium-browser"].into_iter().any(on_path);
    if !has_browser || !on_path("npm") {
        println!(
            "Chromium or npm is not installed, so the check that drives the page is left out."
        );
        let policy = fs::read_to_string(shop.join(POLICY))?;
        let (rest, _) = policy.split_once(PAGE_CHECK).ok_or("the policy has no page check")?;
        fs::write(shop.join(POLICY), rest)?;
    }
    git(shop, &["init", "--quiet", "--initial-branch=main"])?;
    git(shop, &["add", "--all"])?;
    git(shop, &["commit", "--quiet", "--message", "Add the shop"])
}

/// Commits a change on a branch of its name, and returns its title.
fn commit(shop: &Path, change: &str) -> Result<String> {
    let patch = root().join(format!("examples/changes/{change}.patch"));
    let title = fs::read_to_string(&patch)?.lines().next().unwrap_or(change).to_owned();
    git(shop, &["checkout", "--quiet", "-b", change, "main"])?;
    git(shop, &["apply", "--index", &patch.to_string_lossy()])?;
    git(shop, &["commit", "--quiet", "--message", &title])?;
    Ok(title)
}

/// Git without the person's own settings, such as hooks and signing.
fn git(shop: &Path, args: &[&str]) -> Result {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=author", "-c", "user.email=author@example.com"]);
    git.args(args).current_dir(shop).run()
}
