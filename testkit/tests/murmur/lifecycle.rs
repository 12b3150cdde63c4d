//! Spawning, following up and killing.

use testkit::json;
use testkit::murmur::{Reply, Tools, Via};

use crate::{SLUG, Scene};

#[test]
fn spawn_waits_through_unfinished_and_unknown_phases_and_gives_every_output() {
    for scene in Scene::each() {
        scene.murmur.reply(Reply::Json(json!({"count": 3})));
        let run = scene.spawn("count").flag("wait", "True").exits(0);
        let expected = json!({
            "agent-ref": SLUG, "phase": "PHASE_COMPLETED", "is-error": "false",
            "response": "Done.", "structured-output": r#"{"count":3}"#,
        });
        assert_eq!(json!(run.outputs()), expected);
    }
}

#[test]
fn the_usual_spawn_follow_up_and_kill_are_one_call_each() {
    for scene in Scene::each() {
        let run = scene.spawn("first").flag("wait", "false").exits(0);
        assert_eq!(json!(run.outputs()), json!({"agent-ref": SLUG}));
        let run = scene.queue_add("second").exits(0);
        assert_eq!(json!(run.outputs()), json!({"agent-ref": SLUG, "delivered": "true"}));
        assert_eq!(scene.prompts(), (vec!["first".into()], vec!["second".into()]));
        scene.kill().exits(0);
        assert_eq!(scene.murmur.take_names(), ["spawn", "queue_add", "kill"]);
        assert_eq!(scene.murmur.agent(SLUG).phase, "CANCELED");
        scene.kill().flag("tolerate-missing", "false").exits(0);
        scene.world.assert_no_processes();
    }
}

#[test]
fn an_error_or_a_failed_phase_exits_1_after_the_outputs() {
    for via in [Via::Json, Via::Cli] {
        for (reply, phase, is_error) in [
            (Reply::Error("out of credit".into()), "PHASE_COMPLETED", "true"),
            (Reply::Ends("FAILED"), "PHASE_FAILED", "false"),
            (Reply::Ends("CANCELED"), "PHASE_CANCELED", "false"),
        ] {
            let scene = Scene::new(via);
            scene.murmur.reply(reply);
            let run = scene.spawn("go").exits(1);
            assert_eq!([run.output("phase"), run.output("is-error")], [phase, is_error]);
        }
    }
}

#[test]
fn a_time_out_fails_and_gives_only_the_agents_name() {
    for via in [Via::Json, Via::Cli] {
        let run =
            Scene::new(via).spawn("go").flag("timeout", "1").exits(2).says("has not answered");
        assert_eq!(json!(run.outputs()), json!({"agent-ref": SLUG}));
    }
}

#[test]
fn a_timeout_of_0_is_a_loop_of_short_waits() {
    let scene = Scene::new(Via::Json);
    scene.murmur.says("done");
    scene.spawn("go").flag("timeout", "0").exits(0).says("done");
}

#[test]
fn a_follow_up_is_never_given_the_last_turns_answer() {
    for scene in Scene::each().map(Scene::asleep) {
        scene.murmur.says("new").says("new");
        for _ in 0..2 {
            let run = scene.queue_add("again").flag("wait", "true").exits(0);
            assert_eq!([run.output("response"), run.output("phase")], ["new", "PHASE_SLEEPING"]);
        }
        assert_eq!(scene.murmur.agent(SLUG).prompts, ["first", "again", "again"]);
    }
}

#[test]
fn a_follow_up_that_fails_gives_no_earlier_answer() {
    let scene = Scene::new(Via::Json).asleep();
    scene.murmur.reply(Reply::Ends("FAILED"));
    let run = scene.queue_add("again").flag("wait", "true").exits(1);
    assert_eq!([run.output("phase"), run.output("response")], ["PHASE_FAILED", ""]);
}

#[test]
fn a_follow_up_waits_for_its_own_answer_behind_a_running_turn() {
    for scene in Scene::each().map(Scene::working) {
        scene.murmur.says("to the first").says("to the second");
        let run = scene.queue_add("second").flag("wait", "true").exits(0);
        assert_eq!(run.output("response"), "to the second");
    }
}

#[test]
fn a_preempt_drops_the_queue_and_the_running_turn() {
    let emulated = ["tools/list", "tools/list", "clear_queue", "interrupt", "queue_add"];
    for (via, tools, calls) in [
        (Via::Json, Tools::Stdio, &emulated[..]),
        (Via::Json, Tools::Full, &["tools/list", "tools/list", "queue_add"]),
        (Via::Cli, Tools::Hosted, &["queue_add"]),
    ] {
        let scene = Scene::new(via).working();
        scene.queue_add("dropped").exits(0);
        scene.murmur.offers(tools).take_calls();
        scene.queue_add("latest").flag("preempt", "true").exits(0);
        assert_eq!(scene.murmur.take_names(), calls);
        assert_eq!(scene.prompts(), (vec!["first".into(), "latest".into()], vec![]));
    }
}

#[test]
fn a_preempt_reaches_an_agent_that_has_nothing_to_interrupt() {
    let scene = Scene::new(Via::Json).asleep();
    scene.queue_add("latest").flag("preempt", "true").exits(0);
    assert_eq!(scene.prompts().0, ["first", "latest"]);
}

#[test]
fn a_missing_or_ended_agent_is_tolerated_only_on_request() {
    for scene in Scene::each() {
        scene.kill().exits(0).says("workspace `shop`");
        scene.kill().flag("tolerate-missing", "false").exits(1);
        for ended in [false, true] {
            if ended {
                scene.murmur.says("bye");
                scene.spawn("go").exits(0);
            }
            for preempt in ["false", "true"] {
                let send = || scene.queue_add("hello").flag("preempt", preempt);
                assert!(send().exits(1).outputs().is_empty());
                let run = send().flag("tolerate-not-running", "true").exits(0);
                assert_eq!(run.output("delivered"), "false");
            }
        }
    }
}

#[test]
fn force_new_replaces_a_live_agent_whether_or_not_murmur_would() {
    for (via, replaces) in [(Via::Json, true), (Via::Json, false), (Via::Cli, false)] {
        let scene = Scene::new(via).working();
        if replaces {
            scene.murmur.force_new_replaces();
        }
        let spawn = || scene.spawn("second").flag("wait", "false");
        spawn().exits(2).says("is already running");
        assert_eq!(scene.prompts().0, ["first"]);
        spawn().flag("force-new", "true").flag("agent-persona", "typo").exits(2);
        assert_eq!(scene.murmur.agent(SLUG).phase, "STARTING");
        spawn().flag("force-new", "true").exits(0);
        assert_eq!(scene.prompts().0, ["second"]);
    }
}
