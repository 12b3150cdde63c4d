//! `doctor`'s self-test of the guards.

use testkit::Value;

use crate::scene::Scene;

fn guards(scene: &Scene) -> Vec<Value> {
    let run = scene.repo.verdict_gate().args(["doctor", "--agent", "none", "--json"]).run();
    let findings = run.json()["findings"].as_array().unwrap().clone();
    findings.into_iter().filter(|finding| finding["probe"] == "guards").collect()
}

#[test]
fn each_guard_is_proved_and_nothing_is_left_behind() {
    let scene = Scene::new("");
    let found = guards(&scene);
    assert!(found.len() == 1 && found[0]["level"] == "ok", "{found:#?}");
    scene.assert_nothing_was_created();
    scene.world.assert_no_processes();
}

#[test]
fn a_git_that_runs_no_hooks_fails_every_guard_that_needs_one() {
    let scene = Scene::new("");
    let git = testkit::tools::path("git");
    let skip = "[[ \" $* \" =~ \" \"(commit|push)\" \" ]] && set -- \"$@\" --no-verify";
    scene.world.script("bin/git", &format!("{skip}\nexec {} \"$@\"", git.display()));
    let found = Value::from(guards(&scene)).to_string();
    for what in ["a push to trunk", "a committed secret", "a changed byte", "a changed task"] {
        assert!(found.contains(&format!("{what} was not refused")), "{found}");
    }
}
