use testkit::murmur::{Murmur, Via};
use testkit::{Cmd, Repo, World, eventually_some, json};

fn status(repo: &Repo) -> Cmd {
    repo.verdict_gate().arg("status")
}

fn spawn(repo: &Repo, slug: &str, command: &str) -> Cmd {
    let spawn = repo.spawn().args(["--agent", "command", "--on-idle", "sleep", "--prompt", "go"]);
    spawn.flag("slug", slug).flag("agent-command", command)
}

#[test]
fn it_lists_this_repositorys_agents_only() {
    let repo = crate::initialised();
    status(&repo).exits(0).says("no agents");
    spawn(&repo, "sleeper", "echo hello").flag("purpose", "Says hello").flag("tags", "ci").exits(0);
    spawn(&repo, "worker", "sleep 600").flag("wait", "false").exits(0);
    let table = status(&repo).exits(0).stdout;
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!([&rows[1][..2], &rows[2][..2]], [["sleeper", "sleeping"], ["worker", "running"]]);
    assert!(rows[1].ends_with(&["Says", "hello"]), "{table}");
    let agents = status(&repo).arg("--json").exits(0).json()["agents"].take();
    assert_eq!((&agents[0]["tags"], &agents[1]["pending"]), (&json!(["ci"]), &json!(1)));
    status(&repo).flag("slug", "sleeper").exits(0).says("Last answer\n  hello");
    status(&repo.world().repo("other")).exits(0).says("no agents");
    status(&repo).flag("slug", "nobody").exits(1).says("no agent `nobody`");
}

#[test]
fn it_shows_live_progress_and_then_the_verdict() {
    let repo = crate::initialised();
    let go = repo.world().mkdir("signals").join("go");
    let check = json!({"name": "it greets", "run": "cat greeting.txt", "expect": ["hello"]});
    let policy = json!({
        "setup": format!("until [ -e {} ]; do sleep 0.02; done", go.display()),
        "checks": [check], "sandbox": {"read": [go.parent()]},
    });
    repo.write(crate::POLICY, policy.to_string()).commit("Add a check");
    let head = repo.branch("greet").write("greeting.txt", "hello").commit("Greet");
    let verify = ["--slug=greet", "--agent=none", "--base=main", "--on-idle=sleep", "--wait=false"];
    repo.spawn().args(verify).exits(0);
    let look =
        || status(&repo).args(["--slug=greet", "--json"]).exits(0).json()["agents"][0].take();
    let agent =
        eventually_some("there is progress", || Some(look()).filter(|it| it["progress"] != ""));
    assert_eq!((&agent["phase"], &agent["outcome"]), (&json!("PHASE_RUNNING"), &json!(null)));

    repo.world().write(go, "");
    // The gate waits for the agent, and collects its record.
    repo.verdict_gate().flag("slug", "greet").exits(0);
    let agent = look();
    assert_eq!([&agent["outcome"], &agent["head"]], ["confirmed_correct", &head]);
    status(&repo).flag("slug", "greet").exits(0).says("checks passed").says("✓ it greets");
    status(&repo).exits(0).says(&format!("confirmed_correct at {}  $0.00", &head[..7]));
}

#[test]
fn a_damaged_agent_hides_no_other() {
    let repo = crate::initialised();
    for slug in ["damaged", "whole"] {
        spawn(&repo, slug, "echo hello").exits(0);
    }
    repo.sh(r#"echo { | tee "$PROOFRUN_STATE_DIR"/agents/*/damaged/agent.json"#).exits(0);
    status(&repo).exits(0).says("agent `damaged`").says("whole  sleeping");
}

#[test]
fn it_shows_one_agent_on_murmur() {
    let world = World::new();
    let murmur = Murmur::start(&world, Via::Cli);
    murmur.says("All quiet.");
    world.spawn().args(["--slug=remote", "--prompt=go", "--on-idle=keep_alive"]).exits(0);
    let status = || world.verdict_gate().arg("status");
    status().flag("slug", "remote").exits(0).says("remote  idle").says("All quiet.");
    status().exits(2).says("`--slug`");
}

#[test]
fn a_purpose_may_start_with_a_dash() {
    let repo = crate::initialised();
    spawn(&repo, "dashed", "echo hello").args(["--purpose", "-x marks it"]).exits(0);
    status(&repo).exits(0).says("-x marks it");
}
