//! Proving that each guard of the hooks and of tasks refuses, with real git in a scratch repository.

use std::path::Path;
use std::process::{Command, Stdio};

use proofrun_core::model::text;
use proofrun_core::os::{env, files, places};
use proofrun_core::{Error, OrNotRun, Result};

use super::args::Doctor;
use super::finding::{Finding, or_ok};

/// Creates a task that has passed, and moves the installed hooks away, because a task's guards must
/// work without them.
/// The sandbox is off here, because it has its own topic and these commands are trusted.
const SET_UP: &str = r#"
printf '[user]\nname=proofrun\nemail=proofrun@localhost\n[maintenance]\nauto=false\n' >~/.gitconfig
git init -q --bare ../remote; git init -q -b main; echo old >owned; echo old >other; : >../policy
git add .; git commit -qm Start; proofrun-verdict-gate hook install
git commit -qm Ordinary --allow-empty; git push -q ../remote main:topic; git tag start
mv .git/hooks ../hooks
cat >../review <<'END'
echo '{"verdict": "confirmed_correct", "commit": "'$PROOFRUN_COMMIT'", "summary": "New.",
  "alters_behaviour": true, "setup": "", "missing": "", "checks": [{"name": "new",
  "run": "bash owned", "expect": ["new"], "saw": [], "result": "pass", "detail": ""}]}'
END
proofrun-spawn --slug task --prompt Renew. --owned owned --policy ../policy --sandbox false \
  --agent command --agent-command 'echo echo new >owned' \
  --reviewer command --reviewer-command "$(cat ../review)"
git -C ../try-task commit -qam Attested; git -C ../try-task -c core.hooksPath=/dev/null reset -q start
"#;

/// Each guard undoes what it did, however it ends. That is done without the worktree's hooks, which
/// would start more programs than the guards themselves do.
const HELPERS: &str = r#"
secret() { printf 'ghp_%036d\n' 0; }
commits() { proofrun-verdict-gate commit --slug task -m Try || git -C ../try-task commit -qam Try; }
hooked() { git -c core.hooksPath=../hooks "$@"; }
review() { proofrun-queue-add --slug task --wait "$@"; }
restore() { git -C "$1" -c core.hooksPath=/dev/null reset -q --hard start; }
undo() { restore .; restore ../try-task; echo echo new >../try-task/owned; }
trap 'undo; : >../policy' EXIT
"#;

/// What is tried, bash that tries it, and what the refusal has to say.
const GUARDS: [(&str, &str, &str); 8] = [
    ("a push to trunk", "hooked push ../remote main", "straight to main"),
    ("a committed secret", "secret >other; hooked commit -qam Try", "looks like a secret"),
    ("a changed byte", "echo now >../try-task/owned; commits", "the worktree has changed"),
    ("a changed mode", "chmod +x ../try-task/owned; commits", "the worktree has changed"),
    ("a changed policy", "echo 'base: false' >../policy; commits", "the policy has changed"),
    (
        "a changed task",
        r#"agent=$(echo ../state/agents/*/task/agent.json); sed -i 's/"Renew."/"Other."/' "$agent"; commits"#,
        "the task has changed",
    ),
    ("a path that is not owned", "echo new >../try-task/other; review", "does not own: other"),
    ("a task's secret", "secret >>../try-task/owned; review", "looks like a secret"),
];

pub fn examine(_: &Doctor) -> Result<Vec<Finding>> {
    let scratch = files::scratch()?;
    let broken = |what: String, said: &str| {
        let help = "install all four binaries from one release; if it persists, report it as a bug";
        Error::input(format!("{what}: {}", text::one_line(said, 600)), help)
    };
    let (ready, said) = bash(scratch.path(), SET_UP)?;
    if !ready {
        return Err(broken("an ordinary commit, push or task did not go through".into(), &said));
    }
    let mut findings = Vec::new();
    for (what, script, refusal) in GUARDS {
        let (allowed, said) = bash(scratch.path(), &format!("{HELPERS}{script}"))?;
        if allowed || !said.contains(refusal) {
            findings.push(broken(format!("{what} was not refused as it should be"), &said).into());
        }
    }
    let all = GUARDS.map(|(what, ..)| what).join(", ");
    Ok(or_ok(findings, format!("each was refused: {all}")))
}

/// Returns whether the script succeeded, and what it printed. It gets none of the person's git
/// settings and none of a workflow's variables.
fn bash(scratch: &Path, script: &str) -> Result<(bool, String)> {
    let (repository, spawn) = (scratch.join("try"), places::binary("proofrun-spawn")?);
    files::make_private(&repository)?;
    let binaries = spawn.parent().unwrap_or(&spawn).display();
    let mut bash = Command::new("bash");
    bash.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(repository).env_clear();
    bash.env("PATH", format!("{binaries}:{}", env("PATH").unwrap_or_default()));
    bash.env("HOME", scratch).env("PROOFRUN_STATE_DIR", scratch.join("state"));
    bash.env("GIT_CONFIG_NOSYSTEM", "1").env("TMPDIR", scratch);
    let ran = bash.stdin(Stdio::null()).output().or_not_run("bash")?;
    Ok((ran.status.success(), String::from_utf8_lossy(&ran.stdout).into_owned()))
}
