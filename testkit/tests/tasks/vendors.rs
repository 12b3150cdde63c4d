//! The real CLIs as writer and reviewer, against the scripted model.

use testkit::model::Call;
use testkit::{Model, Step, Value};

use crate::scene::{FIX, PROMPT, Scene, verdict};

/// In each one's persona, and nowhere else.
pub const WRITER: &str = "You write one change";
pub const REVIEWER: &str = "## Your review";
const SECOND_KEY: &str = "dummy-second-vendor-key-77a1c0";
const CLAUDE: &str = "/v1/messages";
const CODEX: &str = "/v1/responses";
const CHAT: &str = "/v1/chat/completions";

fn with_both(policy: &str) -> (Scene, Model) {
    let (scene, model) = (Scene::new(policy), Model::start([]));
    scene.world.use_claude(&model).use_codex(&model);
    (scene, model)
}

fn with_second_keys(policy: &str) -> (Scene, Model) {
    let (scene, model) = with_both(policy);
    scene.world.set_env("ANTHROPIC_API_KEY", SECOND_KEY).set_env("CODEX_API_KEY", SECOND_KEY);
    (scene, model)
}

pub fn answers(verdict: Value) -> Step {
    Step::computed(move |call| {
        let (text, mut verdict) = (call.text(), verdict.clone());
        verdict["commit"] = text.split_once("Verify commit ").unwrap().1[..40].into();
        Step::result(verdict)
    })
}

fn approval() -> Step {
    answers(verdict("src/add 20 30", "50", None))
}

fn calls(model: &Model, role: &str) -> Vec<Call> {
    model.requests().into_iter().filter(|call| call.text().contains(role)).collect()
}

fn a_wrong_first_attempt_is_fixed_and_committed(writer: &str, reviewer: &str) {
    let (scene, model) =
        with_second_keys(&format!("tasks: {{writer: {writer}, reviewer: {reviewer}}}"));
    model.when(
        WRITER,
        [
            Step::run("sed -i 's/ + 1//' src/add # albatross"),
            Step::say("Trust me, albatross."),
            Step::run("sed -i 's/\\*/+/' src/add"),
            Step::say("Fixed, albatross."),
        ],
    );
    let fault = answers(verdict("src/add 20 30", "50", Some("600")));
    model.when(REVIEWER, [Step::run("git log --all -p; git status"), fault, approval()]);
    scene.spawn().flag("kind", "bug").exits(0).says("Sending the findings back").says("(new)");

    let (writes, reviews) = (calls(&model, WRITER), calls(&model, REVIEWER));
    let sent_back = writes[2].latest();
    assert!(sent_back.contains("$ src/add 20 30\n600"), "{sent_back}");
    assert_eq!((writes.len(), reviews.len()), (4, 3));
    for review in &reviews {
        assert!(review.text().contains(PROMPT) && !review.text().contains("albatross"));
        assert_eq!(review.path, if reviewer == "claude" { CLAUDE } else { CODEX });
        let headers = format!("{:?}", review.headers);
        assert_eq!(headers.contains(Model::KEY), writer == reviewer, "whose key: {headers}");
    }
    assert!(!reviews[2].text().contains("git log --all"), "the second review was not fresh");
    assert_eq!(writes[0].path, if writer == "claude" { CLAUDE } else { CODEX });

    let digest = scene.commit().arg("--json").exits(0).json()["digest"].clone();
    let message = scene.repo.git(["log", "-1", "--format=%B", "proofrun/fix"]);
    assert_eq!(message, format!("Fix add\n\nProofrun-Record: {}", digest.as_str().unwrap()));
    scene.world.assert_no_processes();
}

#[test]
fn claude_writes_and_codex_reviews() {
    a_wrong_first_attempt_is_fixed_and_committed("claude", "codex");
}

#[test]
fn codex_writes_and_claude_reviews() {
    a_wrong_first_attempt_is_fixed_and_committed("codex", "claude");
}

#[test]
fn claude_writes_and_reviews() {
    a_wrong_first_attempt_is_fixed_and_committed("claude", "claude");
}

#[test]
fn codex_writes_and_reviews() {
    a_wrong_first_attempt_is_fixed_and_committed("codex", "codex");
}

#[test]
fn api_writes_and_reviews_with_one_model() {
    let (scene, model) = with_both("");
    model.when(WRITER, [Step::run(FIX), Step::say("Done, albatross.")]);
    model.when(REVIEWER, [Step::run("src/add 20 30"), approval()]);
    scene.spawn().args(["--agent", "api", "--reviewer", "api", "--model", "small-one"]).exits(0);
    let review = calls(&model, REVIEWER).pop().unwrap();
    assert_eq!((review.path.as_str(), &review.body["model"]), (CHAT, &"small-one".into()));
    assert!(review.latest().contains("50") && !review.text().contains("albatross"));
    scene.commit().exits(0);
}

#[test]
fn claude_reviews_a_high_risk_in_the_work_of_api_and_never_gets_its_key() {
    let (scene, model) = with_second_keys("");
    model.when(WRITER, [Step::run(FIX), Step::say("Done.")]).when(REVIEWER, [approval().times(2)]);
    let spawn = scene.spawn().args(["--agent", "api", "--reviewer", "api", "--model", "small-one"]);
    spawn.flag("risk", "lock").exits(0).says("so claude reviews");
    assert_eq!(calls(&model, REVIEWER).len(), 2);
    for call in model.requests() {
        assert_eq!(format!("{:?}", call.headers).contains(Model::KEY), call.path == CHAT);
    }
}

#[test]
fn api_reviews_with_its_personas_model_and_never_gets_claudes_key() {
    let (scene, model) = with_both("");
    let persona = "---\nmodel: small-one\n---\n";
    scene.repo.write(".proofrun/personas/review-adversarial.md", persona).commit("Name a model");
    model.when(WRITER, [Step::run(FIX), Step::say("Done.")]).when(REVIEWER, [approval()]);
    scene.spawn().flag("reviewer", "api").exits(0);
    let review = model.last_request();
    assert_eq!((review.path.as_str(), review.headers.get("authorization")), (CHAT, None));
}

#[test]
fn a_high_risk_that_a_path_implies_is_reviewed_by_the_other_vendor() {
    let (scene, model) = with_second_keys("risks: {protocol: [src/add]}");
    model.when(WRITER, [Step::run(FIX), Step::say("Done.")]).when(REVIEWER, [approval().times(2)]);
    scene.spawn().exits(0).says("The `protocol` risk needs the other vendor, so codex reviews");
    assert!(calls(&model, REVIEWER).iter().all(|call| call.path == CODEX));
    assert_eq!(calls(&model, "Your review: protocols").len(), 1);
    assert_eq!(scene.stored("record.json")["task"]["reviews"][1]["agent"], "codex");
}

#[test]
fn without_the_other_vendor_a_high_risk_stops_before_the_writer_starts() {
    for (policy, flags) in [("", &["--risk", "lock"][..]), ("risks: {lock: [src/add]}", &[])] {
        let (scene, model) = with_both(policy);
        let run = scene.spawn().args(flags).exits(2).says("`lock` risk needs the other vendor");
        run.says("CODEX_API_KEY").says("--allow-same-vendor-high-risk");
        assert_eq!(model.calls(), 0);
        scene.assert_nothing_was_created();
    }
}

#[test]
fn allowing_the_same_vendor_warns_and_is_recorded() {
    let (scene, model) = with_both("");
    model.when(WRITER, [Step::run(FIX), Step::say("Done.")]).when(REVIEWER, [approval().times(2)]);
    let run = scene.spawn().args(["--risk", "egress", "--allow-same-vendor-high-risk"]).exits(0);
    run.says("warning: The writer's own vendor reviewed the `egress` risk");
    assert_eq!(scene.stored("record.json")["task"]["same_vendor_high_risk"], true);
}

#[test]
fn the_writer_and_the_reviewers_share_one_limit_on_spend() {
    // Claude Code prices these tokens. One such call fits the limit, and so would each review alone.
    let costly = |step: Step| step.tokens(0, 10_000);
    let (scene, model) = with_both("");
    model.when(WRITER, [Step::run(FIX), costly(Step::say("Done."))]).when(REVIEWER, [approval()]);
    scene.spawn().exits(0);
    let one = scene.stored("record.json")["spend"]["dollars"].as_f64().unwrap();

    let (scene, model) = with_both(&format!("limits: {{dollars: {}}}", one * 2.5));
    model.when(WRITER, [Step::run(FIX), costly(Step::say("Done."))]);
    model.when(REVIEWER, [costly(Step::run("true")).times(2), approval().times(2)]);
    scene.spawn().flag("risk", "ui").exits(2).says("limit on its spend");
    let spend = &scene.stored("record.json")["spend"];
    assert!(spend["dollars"].as_f64().unwrap() > one * 2.5 && spend["attempts"] == 1, "{spend}");
    scene.commit().exits(1);

    let policy = format!("limits: {{dollars-per-pull: {one}}}");
    scene.repo.write(crate::scene::POLICY, policy).commit("Lower the limit");
    let before = model.calls();
    scene.review_again().exits(2).says("this task has spent");
    assert_eq!(model.calls(), before);
}

#[test]
fn the_policy_may_name_api_and_a_missing_model_stops_the_task_before_it_starts() {
    let (scene, model) = with_both("tasks: {writer: api, reviewer: API}");
    scene.spawn().exits(2).says("has no model").says("--model");
    scene.spawn().flag("agent", "claude").exits(2).says("personas/review-adversarial.md");
    let persona = "---\nmodel: small-one\n---\n";
    scene.repo.write(".proofrun/personas/review-adversarial.md", persona).commit("Name a model");
    scene.spawn().args(["--agent", "claude", "--risk", "ui"]).exits(2).says("review-ui.md");
    assert_eq!(model.calls(), 0);
    scene.assert_nothing_was_created();

    scene.repo.write(".proofrun/personas/writer.md", persona).commit("Name the writer's model");
    model.when(WRITER, [Step::run(FIX), Step::say("Done.")]).when(REVIEWER, [approval()]);
    scene.spawn().exits(0);
    assert!(model.requests().iter().all(|call| call.path == CHAT));
}
