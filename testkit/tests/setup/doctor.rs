use testkit::github::{FakeGitHub, READ_TOKEN, Rules};
use testkit::murmur::{Murmur, Via};
use testkit::{Cmd, Repo, World};

use crate::{PERSONA, POLICY, RELEASE, WORKFLOW, initialised};

fn doctor(repo: &Repo) -> Cmd {
    repo.verdict_gate().args(["doctor", "--json"])
}

/// The same as [`finds_among_all`], but no other topic is run.
#[track_caller]
fn finds(doctor: Cmd, topic: &str, level: &str, text: &str) {
    finds_among_all(doctor.flag("only", topic), topic, level, text);
}

/// Asserts that one of a topic's findings has this level and text, and that all name their fixes.
#[track_caller]
fn finds_among_all(doctor: Cmd, topic: &str, level: &str, text: &str) {
    let run = doctor.run();
    let findings = run.json()["findings"].as_array().cloned().unwrap_or_default();
    let found = findings.iter().any(|it| {
        let words = format!("{} {}", it["message"], it["fix"]);
        it["probe"] == topic && it["level"] == level && words.contains(text)
    });
    assert!(found, "no {level} from {topic} with {text:?}\n{run}");
    assert!(findings.iter().all(|it| (it["level"] == "ok") == (it["fix"] == "")), "{run}");
    run.exits(findings.iter().any(|it| it["level"] == "problem").into());
}

#[test]
fn what_init_wrote_has_no_problem_and_the_trial_leaves_nothing_behind() {
    let repo = initialised();
    let world = repo.world();
    let doctor =
        repo.verdict_gate().arg("doctor").in_actions().env("PROOFRUN_API_KEY", "dummy-key");
    let run = doctor.exits(0).says("Found 0 problems").says("✓ sandbox").never_says("dummy-key");
    assert!(!run.stdout.contains("! "), "{run}");
    assert_eq!(Vec::from_iter(run.outputs().keys()), ["findings"]);
    assert_eq!(repo.git(["status", "--porcelain"]), "");
    assert_eq!(world.sh("ls -A t state | grep -vc -e : -e '^$' || true").exits(0).stdout, "0\n");
    world.assert_no_processes();
}

#[test]
fn one_topics_failure_stops_no_other() {
    let world = World::new();
    let doctor = || world.verdict_gate().args(["doctor", "--json"]);
    finds_among_all(doctor(), "policy", "problem", "not in a git repository");
    finds_among_all(doctor(), "sandbox", "ok", "trial command");
}

#[test]
fn only_the_named_probes_run_and_the_scripts_when_they_are_asked_for() {
    let repo = initialised();
    repo.write(POLICY, "build: 'true'");
    let probes = |words: &str| {
        let run = doctor(&repo).args(words.split(' ')).exits(0);
        let findings = run.json()["findings"].as_array().cloned().unwrap();
        let mut names: Vec<_> = findings.iter().map(|it| it["probe"].as_str().unwrap()).collect();
        names.dedup();
        names.join(" ")
    };
    assert_eq!(probes("--only workflow --only Git"), "git workflow");
    assert_eq!(probes("--only git --run"), "git scripts");
    assert_eq!(probes("--only scripts"), "scripts");
    doctor(&repo).flag("only", "workflows").exits(2).says("protection");
}

#[test]
fn a_machine_without_namespaces_is_told_the_fix() {
    let repo = initialised();
    // The limit belongs to the test's own user namespace, so the machine's is unchanged.
    let forbid = r#"echo 0 >/proc/sys/user/max_user_namespaces; exec "$@""#;
    let words = ["--map-root-user", "bash", "-ec", forbid, "-"];
    let restricted = || doctor(&repo).under(testkit::tools::path("unshare"), words);
    let in_container = ["/.dockerenv", "/run/.containerenv"].map(std::fs::exists);
    let fix = match in_container {
        [Ok(false), Ok(false)] => "sudo sysctl -w user.max_user_namespaces=15000",
        _ => "this is a container, so use `--sandbox files`",
    };
    finds_among_all(restricted(), "sandbox", "problem", fix);
    finds(restricted().flag("sandbox", "files"), "sandbox", "ok", "trial command");
}

#[test]
fn an_old_git_is_named() {
    let repo = initialised();
    repo.world().script("bin/git", "echo git version 2.9.5");
    finds_among_all(doctor(&repo), "git", "problem", "2.39");
}

#[test]
fn a_lone_binary_cannot_vouch_for_the_sandbox() {
    let repo = initialised();
    let alone = repo.world().mkdir("alone").join("proofrun-verdict-gate");
    let ours = testkit::bin_dir().join("proofrun-verdict-gate");
    repo.world().command("cp").arg(ours).arg(&alone).exits(0);
    let doctor = repo.world().command(alone).cwd(&repo).args(["doctor", "--json"]);
    finds_among_all(doctor, "sandbox", "problem", "all four");
}

#[test]
fn the_agents_cli_and_login_are_looked_for() {
    let repo = initialised();
    let codex = || doctor(&repo).flag("agent", "codex");
    finds(codex(), "agent", "warning", "codex login");
    repo.world().add_tool("codex").write("home/.codex/auth.json", "{}");
    finds(codex(), "agent", "ok", "auth.json");
    finds(codex(), "agent", "ok", "codex-cli");
    finds(doctor(&repo).env("CLAUDE_CODE_USE_BEDROCK", "1"), "agent", "ok", "BEDROCK is set");
    repo.world().script("bin/claude", "exit 1");
    finds(doctor(&repo), "agent", "problem", "reinstall");
}

#[test]
fn murmurs_key_and_workspace_are_tried_without_starting_an_agent() {
    let repo = initialised();
    let murmur = Murmur::start(repo.world(), Via::Json);
    finds(doctor(&repo), "agent", "ok", "Murmur answers");
    assert_eq!(murmur.take_names(), ["status"]);
    finds(doctor(&repo).flag("workspace", "shpo"), "agent", "problem", "shpo");
}

#[test]
fn faults_in_the_policy_and_personas_are_named() {
    let repo = initialised();
    repo.write(POLICY, "base: false\nsetpu: make\n");
    finds(doctor(&repo), "policy", "problem", "`setpu` at line 2");
    repo.write(POLICY, "contract: [docs/api.md]");
    finds(doctor(&repo), "policy", "warning", "matches no file");
    finds(doctor(&repo), "policy", "warning", "not the one in force");
    repo.remove(POLICY).write(".proofrun/policy.yaml", "");
    finds(doctor(&repo), "policy", "problem", "rename it");
    repo.write(PERSONA, "---\nmodle: x\n---\n").write(".proofrun/personas/Night Owl.md", "");
    finds(doctor(&repo), "personas", "problem", "`model`");
    finds(doctor(&repo), "personas", "warning", "night-owl.md");
}

#[test]
fn faults_in_the_workflow_are_named() {
    let repo = initialised();
    let (good, gate) = (repo.read(WORKFLOW), format!("verdict-gate@{RELEASE}"));
    for (old, new, level, text) in [
        (RELEASE, "v1", "problem", "`acme/checks@v1` can move"),
        ("checkout@", "checkout@v7 #", "warning", "`actions/checkout@v7` can move"),
        (&gate, &gate.replace('0', "f"), "problem", "different releases"),
        ("statuses: write", "statuses: read", "problem", "`gate` lacks `statuses: write`"),
        (", statuses: read", "", "problem", "`verify` lacks `statuses: read`"),
        ("pull-requests: read", "pull-requests: write", "problem", "and can write"),
        ("  pull_request:", "  pull_request_target:", "problem", "pull_request_target"),
        ("always() && ", "", "problem", "always()"),
        ("fetch-depth: 0", "fetch-depth: 1", "problem", "fetch-depth: 0"),
        ("jobs:", "jobs: [", "problem", "line"),
    ] {
        repo.write(WORKFLOW, &good).replace(WORKFLOW, old, new);
        finds(doctor(&repo), "workflow", level, text);
    }
    let ungated = good.split_once("  gate:").unwrap().0.replace("acme/checks", "acme/proofrun");
    finds(doctor(repo.write(WORKFLOW, ungated)), "workflow", "problem", "no gate");
    finds(doctor(repo.remove(WORKFLOW)), "workflow", "warning", "init --action");
}

#[test]
fn pictures_need_a_gate_that_can_keep_them_and_runs_to_delete_them() {
    let repo = initialised();
    repo.write(POLICY, "report: {pictures: true}");
    for text in ["`gate` lacks `contents: write`", "`gate` lacks `actions: read`", "add `closed`"] {
        finds(doctor(&repo), "workflow", "problem", text);
    }
    let permissions = "{actions: read, contents: write, pull-requests: write";
    repo.replace(WORKFLOW, "{contents: read, pull-requests: write", permissions);
    repo.replace(WORKFLOW, "edited]", "edited, closed]");
    finds(doctor(&repo), "workflow", "ok", "has the permissions that it needs");
    repo.replace(WORKFLOW, "always() && ", "always() && github.event.action != 'closed' && ");
    finds(doctor(&repo), "workflow", "problem", "cannot delete the pictures");
}

#[test]
fn branch_protection_is_read_when_there_is_a_token() {
    let (repo, github) = (initialised(), FakeGitHub::start(&[("README", "")]));
    finds(doctor(&repo).envs(github.env()), "protection", "skipped", "GITHUB_TOKEN");
    let doctor = || doctor(&repo).envs(github.env()).env("GITHUB_TOKEN", READ_TOKEN);
    finds(doctor(), "protection", "problem", "does not require the status `proofrun`");
    for classic in [false, true] {
        let required = vec!["proofrun".into(), "verify".into()];
        github.state().rules = Rules { classic, required, ..Rules::default() };
        finds(doctor(), "protection", "ok", "`main` requires the status `proofrun`");
        finds(doctor(), "protection", "warning", "requires `verify`");
    }
}
