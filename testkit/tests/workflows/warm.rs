//! A build of the default branch, from the job that saves it to the job that restores it.

use std::fs;

use testkit::github::Event;
use testkit::{Cmd, json};

use crate::stage::{Stage, status};

const TEMPLATE: &str = include_str!("../../../verdict-gate/templates/workflow.yml");
const OWN_STEPS: &str = "      # Install toolchains here.";
/// GitHub gives every job's workspace the same path, and act gives each its own.
const SAME_WORKSPACE: &str = r#"      - run: mv "$PWD" ~/../work && ln -s ~/../work "$PWD"
"#;

/// The workflow on a hosted runner, which has the same paths as the last one and none of its files.
fn on_a_new_runner(it: &Stage, event: &Event) -> Cmd {
    it.world.sh("rm -rf home/.cache/* state/* act work").exits(0);
    it.on(event).flag("action-cache-path", it.world.path("act"))
}

#[test]
fn a_saved_build_is_restored_on_a_new_runner_and_a_forged_one_is_refused() {
    let inputs = "          agent: none\n          api-key:";
    let workflow = TEMPLATE.replace(OWN_STEPS, &format!("{SAME_WORKSPACE}{OWN_STEPS}"));
    let it = Stage::with(&workflow.replace("          api-key:", inputs));
    let policy = json!({
        "cache": ["dist"],
        "build": "mkdir -p dist; echo echo honest >dist/app",
        "checks": [{"name": "runs", "run": "bash dist/app", "expect": ["honest"]}],
    });
    it.shop.write(".proofrun/policy.yml", policy.to_string()).write(".gitignore", "dist\n");
    it.push("Build an app");
    let pushed = on_a_new_runner(&it, &it.github.push_event("main")).exits(0);
    pushed.says("has been stored").says("Published the digest");

    let pull = it.open("shop-discount");
    let verified = on_a_new_runner(&it, &pull.event("opened")).exits(0);
    verified.says("Restored 1 build").says("Building the head from the cache of");
    assert_eq!(status(&pull), "success");

    // The pull request's own entry is found first, and has the same key.
    let saved = fs::read_dir(it.runner.cache().join("main")).unwrap().next().unwrap().unwrap();
    it.world.sh(&format!("tar -xOPf {} >archive", saved.path().display())).exits(0);
    let tar = zstd::decode_all(&fs::read(it.world.path("archive")).unwrap()[..]).unwrap();
    let mut forged = tar.clone();
    let at = tar.windows(11).position(|bytes| bytes == b"echo honest").unwrap();
    forged[at..at + 11].copy_from_slice(b"echo forged");
    let entry = it.runner.cache().join(format!("pull-{}", pull.number)).join(saved.file_name());
    it.world.write("archive", zstd::encode_all(&forged[..], 1).unwrap());
    let forge = format!(
        "mkdir -p planted $(dirname {0}); touch planted/file; ln -s file planted/link
        tar -cPf {0} $PWD/planted $PWD/archive && rm -r planted",
        entry.display()
    );
    it.world.sh(&forge).exits(0);
    it.shop.write("more.py", "MORE = 1\n");
    it.push("Add a module");
    let verified = on_a_new_runner(&it, &pull.event("synchronize")).exits(0);
    verified.says("does not have the digest").says("Building the head from nothing");
    assert!(!it.world.path("planted").exists(), "the entry's own paths were written");
    assert_eq!(status(&pull), "success");
}
