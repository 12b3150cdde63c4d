//! `draft-policy`: what it writes, what it sends back, and what it leaves alone.

use testkit::till::*;
use testkit::{Cmd, Model, Step, json};

use crate::tools::call;
use crate::vendors::scene;

const POLICY: &str = ".proofrun/policy.yml";
const CHECKS: &str = r#"checks:
  - {name: ten, run: ./price 10, expect: [cents 1000]}
  - name: prices
    run: for count in 1 2 5 20 99; do ./price $count; done
    same: true
"#;
const SCRIPTS: &str = r#"build: mkdir -p out && cp price out/price
cache: [out]
setup: touch "$PROOFRUN_DATA/sales"
seed: out/price 3 >>"$PROOFRUN_DATA/sales"
"#;

/// A till on `main` that has no policy.
fn bare(vendor: &str, steps: impl IntoIterator<Item = Step>) -> (Till, Model) {
    let (till, model) = scene(vendor, "", steps);
    till.checkout("main").remove(POLICY).write(".gitignore", "out\n").commit("Have no policy");
    (till, model)
}

fn draft(till: &Till) -> Cmd {
    till.spawn().arg("draft-policy")
}

fn tries(policy: &str) -> Step {
    Step::tool("try", json!({"policy": policy}))
}

fn answers(policy: &str) -> Step {
    Step::result(json!({"policy": policy, "summary": "It prices things."}))
}

fn as_tried() -> Step {
    Step::result(json!({"summary": "It prices things."}))
}

/// Tries each policy, and expects the refusal to have that text.
fn refuses(cases: &[(String, &str)]) {
    let (till, model) = bare("api", cases.iter().map(|(policy, _)| tries(policy)));
    model.push([as_tried().times(3)]);
    draft(&till).exits(2).says("`try` has accepted none");
    for (call, (policy, why)) in model.requests()[1..].iter().zip(cases) {
        let said = call.latest();
        assert!(said.contains("would be refused") && said.contains(why), "{policy}\n{why}\n{said}");
    }
    assert_eq!(till.git(["status", "--porcelain"]), "");
}

fn with_check(run: &str, rest: &str) -> String {
    format!("{CHECKS}  - name: more\n    run: |\n      {run}\n    {rest}\n")
}

pub fn drafts_a_policy_that_then_guards_the_project(vendor: &str) {
    let good = with_check("./price 1; cat $PROOFRUN_DATA/sales", "expect: [cents 300]") + SCRIPTS;
    let tries = |policy: &str| call(vendor, "try", json!({"policy": policy}));
    let steps = [Step::run("./price 7"), tries(&good.replace("cents 1000", "cents 999"))];
    let (till, model) = bare(vendor, steps);
    model.push([tries(&good), as_tried()]);
    let run = draft(&till).exits(0).says("Wrote .proofrun/policy.yml").says("It prices things.");
    assert_eq!(run.text().matches("Trying a draft policy.").count(), 2);
    assert!(model.saw("cents 700") && model.saw("would be refused"));
    assert!(till.read(POLICY).ends_with(&good));
    assert_eq!(till.git(["status", "--porcelain", "-uall"]), format!("?? {POLICY}"));

    till.commit("Add the policy");
    till.branch("dearer");
    till.overcharge();
    let verify = till.verify().flag("agent", "none").env("PROOFRUN_INPUT_MODEL", "");
    verify.exits(1).says("regression");
}

#[test]
fn the_agent_is_shown_the_projects_ci_dockerfile_and_readme_as_committed() {
    let (till, model) = bare("api", [answers(CHECKS)]);
    till.write(".github/workflows/ci.yml", "FROM-CI").write("docker/Dockerfile", "FROM-IMAGE");
    till.write("README.md", format!("FROM-README\n{}", "words ".repeat(50_000)));
    till.write("Dockerfile", "FROM-ROOT");
    till.write("compose.yml", [0xff, 0xfe]).commit("Describe it");
    till.write("README.md", "UNCOMMITTED");
    draft(&till).cwd(till.path().join("docker")).flag("prompt", "FROM-PERSON").exits(0);
    let brief = model.requests()[0].text();
    for text in [
        "FROM-CI",
        "FROM-ROOT",
        "FROM-IMAGE",
        "FROM-README",
        "FROM-PERSON",
        "help\n\n```\ncompose.yml",
    ] {
        assert!(brief.contains(text), "{text}: {brief}");
    }
    assert!(!brief.contains("UNCOMMITTED") && brief.len() < 30_000);
    assert!(till.read(POLICY).ends_with(CHECKS));
}

#[test]
fn a_malformed_or_overreaching_draft_is_refused_before_anything_is_run() {
    let with = |more: &str| format!("build: exit 7\n{more}\n{CHECKS}");
    refuses(&[
        (with("setpu: a"), "unknown key `setpu` at line 2"),
        (with("sandbox: {env: [HOME_TOKEN]}"), "Give only the keys"),
        (with("protected: []"), "Give only the keys"),
        (with("base: false"), "Give only the keys"),
        (with(&format!("env: {{TOKEN: ghp_{}}}", "a1B2".repeat(9))), "looks like a secret"),
        (with("# \u{202e}"), "invisible character"),
        (with("contract: [nowhere.md]"), "matches no file"),
        ("build: exit 7".into(), "needs a check with an `expect`"),
        (CHECKS.replace("same: true", "expect: [cents]"), "needs a comparison"),
    ]);
}

#[test]
fn scripts_that_do_not_work_go_back() {
    let with = |more: &str| format!("{more}\n{CHECKS}");
    refuses(&[
        (with("build: echo no-compiler; exit 7"), "no-compiler"),
        (with("build: echo >>rate"), "changed tracked files: rate"),
        (with("build: 'true'\ncache: [rate]"), "git tracks rate"),
        (with("seed: ./price 1"), "unchanged or empty"),
        (with("setup: mkdir $PROOFRUN_DATA/db\nseed: ./price 1 >$PROOFRUN_DATA/db/a"), "exists"),
    ]);
}

#[test]
fn checks_that_prove_nothing_go_back() {
    refuses(&[
        (with_check("echo fine", "expect: [fine]"), "\"more\" proves nothing"),
        (with_check("./price $RANDOM$RANDOM", "same: true"), "next to nothing"),
        (with_check("./missing", "same: true"), "\"more\" exited 127"),
    ]);
}

#[test]
fn a_draft_that_works_only_at_first_goes_back() {
    let (till, model) = bare("api", []);
    let shared = till.world().mkdir("shared");
    let settings = format!("sandbox: {{write: [{}]}}\n", shared.display());
    till.write(POLICY, &settings);
    // The check passes on each of the first round's runs, and the seed tells the rounds apart.
    let seed =
        format!("seed: echo a | tee -a {0}/seeds; cp {0}/seeds $PROOFRUN_DATA", shared.display());
    let check = with_check("./price $(wc -l <$PROOFRUN_DATA/seeds)", "expect: [cents 100]");
    model.push([Step::run("true"), tries(&format!("{check}{seed}\n")), answers(CHECKS)]);
    draft(&till).exits(0);
    let said = model.last_request().latest();
    assert!(said.contains("not steady") && said.contains("cents 200"), "{said}");
    assert!(till.read(POLICY).starts_with(&settings));
}

#[test]
fn a_setup_that_never_returns_costs_only_the_time_of_its_try() {
    let hangs = json!({"policy": format!("setup: sleep 600\n{CHECKS}"), "seconds": 5});
    let (till, model) = bare("api", [Step::tool("try", hangs), answers(CHECKS)]);
    draft(&till).exits(0);
    assert!(model.saw("timed out"), "{}", model.last_request().latest());
}

#[test]
fn an_answer_that_was_never_tried_is_run_and_goes_back_until_it_works() {
    let (till, model) = bare("api", [answers(&CHECKS.replace("1000", "999")), answers(CHECKS)]);
    draft(&till).flag("sandbox", "files").exits(0).says("Sending the answer back");
    assert!(model.saw("cents 1000") && till.read(POLICY).ends_with(CHECKS));
}

#[test]
fn a_command_can_be_the_agent() {
    let (till, _model) = bare("api", []);
    let given = json!({"policy": CHECKS.replace('\n', "\r\n"), "summary": "::error::no"});
    let command = format!("[ $PROOFRUN_ROLE = drafter ] || exit 1\n{}", answer(&given));
    let spawn = draft(&till).flag("agent", "command").flag("agent-command", command);
    let outputs = spawn.arg("--json").exits(0).json();
    assert_eq!(outputs, json!({"summary": "::error::no", "missing": ""}));
    assert!(till.read(POLICY).ends_with(CHECKS));
}

#[test]
fn software_that_cannot_run_gets_no_policy() {
    let gives_up = json!({"summary": "It needs a mainframe.", "missing": "A mainframe."});
    let (till, _model) = bare("api", [Step::result(gives_up)]);
    draft(&till).exits(1).says("Missing: A mainframe.");
    assert!(!till.path().join(POLICY).exists());
}

#[test]
fn it_overwrites_no_policy_and_asks_no_model_to() {
    let (till, model) = bare("api", []);
    for mine in ["setup: ./up\n", "checks:\n", "projects: {a: {paths: [a]}}\n", "{base: false}"] {
        till.write(POLICY, mine);
        draft(&till).exits(2).says("there is a policy in .proofrun/policy.yml already");
        assert_eq!(till.read(POLICY), mine);
    }
    till.remove(POLICY).write(".proofrun/policy.yaml", "");
    draft(&till).exits(2).says("not read under that name");
    till.sh("cd .proofrun && mv policy.yaml other && ln -s other policy.yml").exits(0);
    draft(&till).exits(2).says("not a plain file");
    assert_eq!(model.calls(), 0);
}

#[test]
fn a_policy_that_is_written_meanwhile_is_kept_and_the_draft_is_printed() {
    let (till, model) = bare("api", []);
    let path = till.world().mkdir("till/.proofrun").join("policy.yml");
    model.push([Step::computed(move |_| {
        std::fs::write(&path, "# Mine.\n").unwrap();
        answers(CHECKS)
    })]);
    draft(&till).exits(2).says("changed while").says("run: ./price 10");
    assert_eq!(till.read(POLICY), "# Mine.\n");
}

#[test]
fn it_adds_to_what_init_wrote_and_cannot_reach_into_that() {
    let indented: String = CHECKS.lines().map(|line| format!("  {line}\n")).collect();
    let (till, model) = bare("api", [tries(&format!("  env: {{}}\n{indented}")), answers(CHECKS)]);
    till.verdict_gate().arg("init").exits(0).says("proofrun-spawn draft-policy");
    let settings = (till.read(POLICY) + "sandbox:\n  read: []").replace('\n', "\r\n");
    till.write(POLICY, &settings);
    draft(&till).exits(0);
    assert!(model.saw("would be refused"));
    let added = till.read(POLICY).strip_prefix(&settings).unwrap().to_owned();
    assert!(added.ends_with(&CHECKS.replace('\n', "\r\n")), "{added}");
}
