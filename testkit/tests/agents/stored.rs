//! What an earlier release stored opens whole.

use testkit::{World, project_root};

use crate::*;

#[test]
fn a_format_1_agent_runs_its_waiting_turn_and_keeps_its_settings() {
    runs_its_waiting_turn_and_keeps_its_settings("format-1");
}

#[test]
fn a_format_2_agent_runs_its_waiting_turn_and_keeps_its_settings() {
    runs_its_waiting_turn_and_keeps_its_settings("format-2");
}

fn runs_its_waiting_turn_and_keeps_its_settings(sample: &str) {
    let world = World::new();
    let folder = world.mkdir("state/agents/no-repository");
    world
        .command("cp")
        .arg("-r")
        .arg(project_root().join("testkit/tests/agents").join(sample))
        .arg(folder.join("a"))
        .exits(0);
    let settings = state(&world)["settings"].clone();
    let run = follow_up(&world, "cat note; echo $PROOFRUN_MODEL").flag("wait", "true").exits(0);
    assert_eq!(run.stdout, "from the first turn\nfrom the waiting turn\nsmall\n");
    for (name, value) in settings.as_object().unwrap() {
        assert_eq!(&state(&world)["settings"][name], value, "{name}");
    }
}

#[test]
fn a_newer_format_asks_for_an_upgrade_and_is_left_alone() {
    let world = World::new();
    let file = world.write("state/agents/no-repository/a/agent.json", r#"{"format": 99}"#);
    follow_up(&world, "true")
        .flag("tolerate-not-running", "true")
        .exits(2)
        .says("upgrade proofrun");
    spawn(&world, "true").flag("force-new", "true").exits(2).says("upgrade proofrun");
    assert_eq!(world.read(file), r#"{"format": 99}"#);
}
