use testkit::{World, json};

use crate::{PERSONA, POLICY, RELEASE, WORKFLOW, init};

#[test]
fn it_writes_three_pinned_files_at_the_root_and_says_what_is_left() {
    let world = World::new();
    let repo = world.repo("app");
    let run = init(&repo).cwd(world.mkdir("app/src/deep")).exits(0);
    let run = run.says("install your toolchains").says("doctor --run");
    run.says("gh secret set PROOFRUN_API_KEY").says("dependabot").says("status `proofrun`");
    repo.commit("Add proofrun");
    assert_eq!(repo.git(["ls-files"]), [WORKFLOW, PERSONA, POLICY].join("\n"));
    let workflow = repo.read(WORKFLOW);
    assert!(workflow.contains(&format!("uses: acme/checks@{RELEASE}\n")));
    assert!(workflow.contains(&format!("uses: acme/checks/verdict-gate@{RELEASE}\n")));
    assert!(repo.read(POLICY).contains(&format!("/acme/checks/{RELEASE}/schemas/policy.json\n")));
}

#[test]
fn without_a_release_it_writes_no_workflow_and_says_how_to_try_it_on_a_laptop() {
    let repo = World::new().repo("app");
    let run = repo.verdict_gate().arg("init").exits(0).never_says("gh secret");
    run.says("proofrun-spawn draft-policy").says("init --action");
    repo.commit("Add proofrun");
    assert_eq!(repo.git(["ls-files"]), [PERSONA, POLICY].join("\n"));
    assert!(repo.read(POLICY).starts_with("# Every key is optional."));

    let outputs = init(&repo).arg("--json").exits(0).json();
    assert_eq!(outputs, json!({"written": [WORKFLOW], "kept": [POLICY, PERSONA]}));
}

#[test]
fn the_workflow_warms_the_default_branch_whatever_its_name() {
    let repo = World::new().repo("app");
    repo.commit("Start");
    repo.git(["branch", "-m", "trunk"]);
    init(&repo).exits(0);
    assert!(repo.read(WORKFLOW).contains("  push:\n    branches: [\"trunk\"]\n"));
}

#[test]
fn it_overwrites_nothing_and_adds_no_twin() {
    let repo = World::new().repo("app");
    repo.write(POLICY, "base: false").write(".github/workflows/proofrun.yaml", "mine");
    let outputs = init(&repo).arg("--json").exits(0).json();
    assert_eq!(outputs, json!({"written": [PERSONA], "kept": [WORKFLOW, POLICY]}));
    assert_eq!(repo.read(POLICY), "base: false");
    assert!(!repo.path().join(WORKFLOW).exists());
}

#[test]
fn the_starter_policys_examples_are_valid_once_uncommented() {
    let repo = crate::initialised();
    let uncomment = |line: &str| {
        let code = line.strip_prefix("# ").filter(|it| !it.starts_with(|c: char| c.is_uppercase()));
        code.filter(|it| !it.starts_with("yaml-")).unwrap_or(line).to_owned() + "\n"
    };
    let policy: String = repo.read(POLICY).lines().map(uncomment).collect();
    assert!(policy.contains("\nchecks:\n  - name"), "{policy}");
    repo.write(POLICY, policy).write("docs/api.md", "").commit("Fill in the policy");
    repo.verdict_gate().arg("doctor").run().says("policy.yml is valid");
}

#[test]
fn anything_but_a_full_pin_in_a_repository_writes_nothing() {
    let world = World::new();
    let repo = world.repo("app");
    let (one, three, hostile) =
        ["acme", "a/b/c", "a/b: {}\nx"].map(|it| format!("{it}@{RELEASE}")).into();
    for action in ["acme/checks", "acme/checks@v1", "acme/checks@0123456", &one, &three, &hostile] {
        repo.verdict_gate().args(["init", "--action", action]).exits(2).says("OWNER/REPO@SHA");
    }
    assert_eq!(repo.git(["status", "--porcelain"]), "");
    init(&repo).cwd(world.tmp()).exits(2).says("not in a git repository");
}
