//! The values of `--reasoning-effort` that each agent takes.

use std::collections::BTreeSet;

use testkit::{Step, Value, tools};

use crate::vendors::scene;

#[test]
fn codex_takes_exactly_the_efforts_that_the_pinned_cli_lists() {
    let (till, model) = scene("codex", "", []);
    let list = till.world().command(tools::path("codex")).args(["debug", "models", "--bundled"]);
    let catalog: Value = serde_json::from_str(&list.exits(0).stdout).unwrap();
    let models = catalog["models"].as_array().unwrap().iter();
    let levels = models.flat_map(|model| model["supported_reasoning_levels"].as_array().unwrap());
    let listed: BTreeSet<_> = levels.map(|level| level["effort"].as_str().unwrap()).collect();

    let ask = |effort: &str| till.spawn().flag("prompt", "Hi.").flag("reasoning-effort", effort);
    let said = ask("hard").exits(2).text();
    let known = said.split_once("possible values: ").unwrap().1.split_once(']').unwrap().0;
    let known: BTreeSet<_> = known.split(", ").collect();
    assert!(listed.is_subset(&known), "{listed:?} against {known:?}");
    for effort in known.difference(&listed) {
        ask(effort).exits(2).says(&format!("cannot honour `--reasoning-effort {effort}`"));
    }
    // One effort also lets the model read the clock.
    let harmless =
        |tool: &String| tool == "run" || tool == "curr_time" || tool.contains("mcp_resource");
    for effort in listed {
        model.push([Step::say("Hello.")]);
        ask(effort).exits(0).says("Hello.");
        let tools = model.last_request().tools();
        assert!(tools.iter().all(harmless), "{effort}: {tools:?}");
    }
    assert!(model.requests().iter().any(|call| call.body["reasoning"]["effort"] == "max"));
}

#[test]
fn codexs_own_modes_are_refused_for_other_agents() {
    for agent in ["claude", "api"] {
        let (till, model) = scene(agent, "", []);
        for mode in ["ultra", "persistent"] {
            let verify = till.verify().flag("reasoning-effort", mode);
            verify.exits(2).says(&format!("cannot honour `--reasoning-effort {mode}`"));
        }
        assert_eq!(model.calls(), 0);
    }
}
