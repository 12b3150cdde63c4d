//! The root action keeps one verifier for the life of a pull request.

use testkit::{Step, eventually};

use crate::stage::{LOCAL, Stage, discount_works, status};

const FIRST_TURN: &str = "echo remembered-from-the-first-turn";

#[test]
fn a_push_wakes_the_verifier_closing_ends_it_and_reopening_starts_clean() {
    let it = Stage::new("verify-and-merge");
    let pull = it.open("shop-discount");
    it.model.push([Step::run(FIRST_TURN), discount_works(&pull.head(), LOCAL)]);
    it.on(&pull.event("opened")).exits(0);
    assert!(it.agents().contains("SLEEPING"), "{}", it.agents());
    it.world.assert_no_processes();

    it.shop.replace("shop/pricing.py", "300", "325");
    let second = it.push("Charge more for espresso");
    it.model.push([discount_works(&second, LOCAL)]);
    it.on(&pull.event("synchronize")).exits(0).says("delivered=true");
    assert!(it.model.last_request().text().contains(FIRST_TURN));
    assert!(it.model.last_request().latest().contains(&second));
    assert_eq!(status(&pull), "success");

    pull.edit(|pull| pull.closed = true);
    it.on(&pull.event("closed")).exits(0);
    assert!(!it.agents().contains("SLEEPING"), "{}", it.agents());

    pull.edit(|pull| pull.closed = false);
    it.shop.replace("shop/pricing.py", "325", "330");
    it.model.push([discount_works(&it.push("And more again"), LOCAL)]);
    it.on(&pull.event("reopened")).exits(0);
    assert!(!it.model.last_request().text().contains(FIRST_TURN));
    assert_eq!((status(&pull).as_str(), it.model.calls()), ("success", 4));
    pull.report();
}

#[test]
fn a_push_preempts_the_turn_in_progress_and_the_older_run_adds_only_its_cost() {
    let it = Stage::new("verify-and-merge");
    let pull = it.open("shop-discount");
    // An answer about the wrong commit is paid for and sent back.
    it.model.push([discount_works(&pull.base(), LOCAL), Step::run("sleep 86400")]);
    let older = it.on(&pull.event("opened")).start();
    let sleeping = || it.world.processes().iter().any(|it| it.command == "sleep 86400");
    eventually("the agent's command runs", || sleeping() || !older.is_running());
    assert!(sleeping(), "{}", older.text());

    it.shop.replace("shop/pricing.py", "300", "325");
    let newer = it.push("Charge more for espresso");
    it.model.when(&newer, [discount_works(&newer, LOCAL)]);
    it.on(&pull.event("synchronize")).exits(0);
    older.wait().says("reason=superseded");

    assert_eq!(status(&pull), "success");
    let report = pull.report().body;
    assert!(report.contains("Ten lattes get a tenth off"));
    let spend = report.lines().find(|line| line.contains("proofrun-spend")).unwrap();
    assert_eq!(spend.matches(':').count(), 2, "both runs are counted: {spend}");
    it.world.assert_no_processes();
}

#[test]
fn on_a_hosted_runner_the_comment_is_the_memory_and_an_empty_commit_costs_nothing() {
    let it = Stage::new("verify-and-merge");
    let pull = it.open("shop-discount");
    let hosted = |action: &str| {
        let act = it.on(&pull.event(action)).flag("env", "RUNNER_ENVIRONMENT=github-hosted");
        act.env("PROOFRUN_STATE_DIR", it.world.fresh_path("state")).exits(0)
    };
    it.model.push([discount_works(&pull.head(), LOCAL)]);
    hosted("opened");

    it.push("Nothing");
    hosted("synchronize").says("delivered=false");
    assert_eq!((status(&pull).as_str(), it.model.calls()), ("success", 1));
}

#[test]
fn a_merge_queue_commit_gets_its_status_without_the_model() {
    let it = Stage::new("verify-and-merge");
    let pull = it.open("shop-discount");
    it.model.push([discount_works(&pull.head(), LOCAL)]);
    it.on(&pull.event("opened")).exits(0);

    it.github.commit("main", &[("shop/unrelated.py", "")]);
    it.github.state().rules.queue = true;
    let queued = pull.enqueue();
    it.on(&pull.merge_group_event()).exits(0);
    let state = it.github.state().status(&queued, "proofrun").map(|status| status.state.clone());
    assert_eq!((state.as_deref(), it.model.calls()), (Some("success"), 1));
}

#[test]
fn each_binarys_action_passes_its_inputs_as_text_and_returns_its_outputs() {
    let it = Stage::with(
        r##"on: pull_request
jobs:
  agent:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - id: spawn
        uses: OWNER/proofrun/spawn@RELEASE_SHA
        with:
          slug: greeter
          on-idle: sleep
          api-key: ${{ secrets.PROOFRUN_API_KEY }}
          prompt: ${{ github.event.pull_request.title }}
      - id: missing
        uses: OWNER/proofrun/queue-add@RELEASE_SHA
        with: {slug: nobody, prompt: Hello, tolerate-not-running: true}
      - uses: OWNER/proofrun/kill@RELEASE_SHA
        with: {slug: greeter, tolerate-missing: false}
      - run: echo "got $GOT"
        env:
          GOT: ${{ steps.spawn.outputs.response }}/${{ steps.missing.outputs.delivered }}
"##,
    );
    let pull = it.open("shop-discount");
    let title = "--greet \"$(echo me)\" `id` # 'please'";
    pull.edit(|pull| pull.title = title.into());
    it.model.push([Step::say("Good morning")]);
    it.on(&pull.event("opened")).exits(0).says("got Good morning/false");
    assert!(it.model.saw(title));
    assert!(!it.agents().contains("SLEEPING"));
}
