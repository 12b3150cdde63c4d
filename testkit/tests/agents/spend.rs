//! Spend is stored as it happens, so a turn that never ends still counts.

use testkit::till::{Till, agent_folder, concludes, discount_works};
use testkit::{Model, Step, Value, World, eventually};

fn ledger(world: &World) -> Value {
    let file = std::fs::read_to_string(agent_folder(world, "pr").join("spend.json"));
    serde_json::from_str(&file.unwrap_or_default()).unwrap_or_default()
}

#[test]
fn a_preempted_turns_spend_counts_toward_the_limit() {
    let costly = || Step::run("sleep 602").tokens(400_000, 0);
    let (world, model) = (World::new(), Model::start([costly(), costly()]));
    let till = Till::new(world.use_claude(&model), "limits: {dollars-per-pull: 10}");
    let push = || till.queue_add().args(["--slug", "pr", "--head", "HEAD", "--preempt"]);
    till.overcharge();
    till.verify().flag("wait", "false").exits(0);
    eventually("the first call is paid for", || ledger(&world)["input_tokens"] == 400_000);
    till.commit("Push again");
    push().exits(0);
    eventually("the second call is paid for", || ledger(&world)["input_tokens"] == 800_000);

    till.discount();
    model.push([concludes(&discount_works())]);
    push().arg("--wait").exits(2).says("this pull request has spent $12.00");
    assert_eq!((model.calls(), &ledger(&world)["attempts"]), (2, &2.into()));
}

#[test]
fn a_preempted_turns_spend_is_added_to_that_of_an_earlier_machine() {
    let steps =
        [Step::say("No verdict.").tokens(400_000, 0), Step::run("sleep 602").tokens(100_000, 0)];
    let (world, model) = (World::new(), Model::start(steps));
    let till = Till::new(world.use_claude(&model), "limits: {dollars: 1}");
    till.discount();
    till.verify().exits(2);
    let earlier = till.record()["spend"]["total_dollars"].as_f64().unwrap();
    till.verify().flag("previous", till.record_file()).flag("wait", "false").exits(0);
    eventually("the call is paid for", || ledger(&world)["input_tokens"] == 100_000);
    till.kill().flag("slug", "pr").exits(0);
    let total = ledger(&world)["total_dollars"].as_f64().unwrap();
    assert!(earlier > 1.0 && (total - earlier - 1.5).abs() < 0.001, "{earlier} then {total}");
}
