//! Refusals, outages and lost replies.

use testkit::http::{Response, Server};
use testkit::murmur::{Outage, Via};

use crate::{SLUG, Scene};

#[test]
fn a_missing_persona_workspace_or_key_is_never_a_missing_agent() {
    for scene in Scene::each().map(Scene::working) {
        let send = || scene.queue_add("hello").flag("tolerate-not-running", "true");
        // The persona has the slug's name, so only the message's end tells them apart.
        let run = send().flag("agent-persona", SLUG).exits(2).says("not found in catalog");
        assert!(run.outputs().is_empty());
        for command in [send(), scene.kill()] {
            command.flag("workspace", "shpo").exits(2).says(r#"workspace "shpo" not found"#);
        }
        for command in [send(), scene.kill()] {
            command.env("PROOFRUN_API_KEY", "mur_revoked").exits(2).says("`api-key`");
        }
    }
}

#[test]
fn a_stopped_docker_is_not_an_agent_that_is_not_running() {
    let scene = Scene::new(Via::Docker);
    scene.world.script("bin/docker", "echo 'agent: the daemon is not running' >&2; exit 125");
    scene.queue_add("hello").flag("tolerate-not-running", "true").exits(2).says("the daemon");
}

#[test]
fn a_wrong_url_is_not_a_missing_agent() {
    let scene = Scene::new(Via::Json);
    let url = scene.murmur.url();
    scene.kill().flag("api-url", format!("{url}/v2")).exits(2).says("404").says("`api-url`");
    scene.kill().flag("api-url", format!("{url}/mcp/")).exits(0);
}

#[test]
fn the_key_does_not_follow_a_redirect_to_another_host() {
    let scene = Scene::new(Via::Json);
    let elsewhere = format!("{}/mcp", scene.murmur.url());
    let server = Server::start(move |_| {
        Some(Response::new(307, "text/plain", "").header("location", &elsewhere))
    });
    scene.kill().flag("api-url", server.url()).exits(2).says("307");
    assert!(scene.murmur.take_calls().is_empty());
}

#[test]
fn waits_and_kills_are_tried_again() {
    for via in [Via::Json, Via::Cli] {
        let scene = Scene::new(via);
        scene.murmur.says("done").spoil("wait", Outage::Down).spoil("wait", Outage::Busy);
        scene.spawn("go").flag("on-idle", "sleep").exits(0).says("done");
        scene.murmur.spoil("kill", Outage::Down).spoil("kill", Outage::ReplyLost);
        scene.kill().exits(0);
        assert_eq!(scene.murmur.agent(SLUG).phase, "CANCELED");
    }
}

#[test]
fn a_spawn_or_a_follow_up_takes_effect_exactly_once() {
    for via in [Via::Json, Via::Cli] {
        for (outage, calls) in [
            (Outage::Busy, "spawn spawn queue_add queue_add"),
            (Outage::Down, "spawn status spawn queue_add status queue_add"),
            (Outage::ReplyLost, "spawn status queue_add status"),
        ] {
            let scene = Scene::new(via);
            scene.murmur.spoil("spawn", outage).spoil("queue_add", outage);
            scene.spawn("first").flag("wait", "false").exits(0);
            scene.queue_add("second").exits(0);
            assert_eq!(scene.murmur.take_names().join(" "), calls);
            assert_eq!(scene.prompts(), (vec!["first".into()], vec!["second".into()]));
        }
    }
}

#[test]
fn another_agent_with_the_slug_is_not_taken_for_a_lost_spawn() {
    let scene = Scene::new(Via::Json).working();
    scene.murmur.spoil("spawn", Outage::Down);
    scene.spawn("second").flag("wait", "false").exits(2).says("is already running");
}

#[test]
fn a_lasting_rate_limit_ends_in_an_error() {
    let scene = Scene::new(Via::Json);
    for _ in 0..10 {
        scene.murmur.spoil("kill", Outage::Busy);
    }
    scene.kill().exits(2).says("429");
    assert_eq!(scene.murmur.take_calls().len(), 5);
}
