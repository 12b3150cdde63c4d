//! A stored build is used only if it is whole, and was made from the same things.

use rustix::process::Signal;
use testkit::http::Server;
use testkit::till::*;
use testkit::{Run, World, json};

use crate::caches::{COMPILE, built_till, warm_till, with_no_agent};

const STORE: &str = "~/.cache/proofrun/builds";

/// Pushes a change that an agent can show to be new, so that both sides are needed.
fn push(till: &Till, word: &str) -> testkit::Cmd {
    till.write("src/app", format!("{}echo {word}\n", till.read("src/app"))).commit("Say more");
    till.verify_as(&verdict(CORRECT, [passes("bash dist/app", word)]))
}

/// A server whose `/rate` is 5, for as long as its world has that file.
fn rate_server(world: &World) -> Server {
    world.write("served/rate", "5");
    Server::files(world.path("served"))
}

#[track_caller]
fn builds_base_again(run: Run) -> Run {
    run.exits(0).says("Building the base from nothing").never_says("as it was stored")
}

#[test]
fn a_build_that_is_cut_short_or_altered_is_built_again() {
    let damages = [
        "rm $(find . -path '*/dist/tax')",
        "for it in $(find . -path '*/dist/tax'); do cp -p $it ~/old; echo tax=9 >$it; touch -r ~/old $it; done",
        "for it in $(find . -name dist); do touch $it/stray; done",
        "truncate -s 20 */manifest.json",
        "truncate -s 0 */read",
        "rm -r */layer",
        "sed -i 's/\"boot\":\"/&earlier/' */manifest.json",
        "sed -i 's/\"format\":1/\"format\":99/' */manifest.json",
        "sed -i 's/\"ended\":1/\"ended\":/' */manifest.json",
    ];
    let till = warm_till(&json!({}));
    for (number, damage) in damages.into_iter().enumerate() {
        till.sh(&format!("cd {STORE}; {damage}")).exits(0);
        builds_base_again(push(&till, &format!("word{number}")).run()).never_says("from the cache");
    }
    push(&till, "whole").exits(0).says("on the base as it was stored");
}

#[test]
fn a_build_that_deleted_a_file_stays_stored_when_its_whiteout_loses_a_link() {
    // Runs see the machine's package stores through overlays, which mark a deleted file with a whiteout.
    let till = built_till(&json!({"build": format!("{COMPILE}\nrm ~/.cache/pip/wheel")}));
    till.world().write("home/.cache/pip/wheel", "");
    push(&till, "first").exits(0);

    let relink = r#"whiteouts=$(find . -type c); test -n "$whiteouts"
        for it in $whiteouts; do ln $it ~/link; rm ~/link; done"#;
    till.sh(&format!("cd {STORE}; {relink}")).exits(0);
    push(&till, "second").exits(0).says("on the base as it was stored");
}

#[test]
fn a_build_from_another_toolchain_is_built_again() {
    let till = built_till(&json!({}));
    let world = till.world();
    world.script("tools/bin/compiler", "echo 1");
    world.add_to_path(&world.path("tools/bin"));
    push(&till, "first").exits(0);

    world.script("tools/bin/compiler", "echo 2");
    builds_base_again(push(&till, "second").run());
    world.write("tools/lib/python3/site-packages/more-1.0.dist-info/RECORD", "");
    builds_base_again(push(&till, "third").run());
    world.write("tools/lib/rate", "520");
    push(&till, "before").exits(0);
    world.write("tools/lib/rate", "999");
    builds_base_again(push(&till, "after").run());
    world.set_env("CC", "clang");
    builds_base_again(push(&till, "fourth").run());
}

#[test]
fn a_build_is_not_used_with_other_variables_tags_or_scripts() {
    let till = built_till(&json!({"sandbox": {"env": ["EDITION"]}}));
    push(&till, "first").env("EDITION", "free").exits(0);
    let paid = |word| push(&till, word).env("EDITION", "paid").run();
    builds_base_again(paid("second")).says("had other scripts or variables");

    till.git(["tag", "v2", "main"]);
    builds_base_again(paid("third"));
    till.rebase_on(".proofrun/prepare", "true");
    builds_base_again(paid("fourth"));
}

#[test]
fn a_build_that_depends_on_what_no_snapshot_holds_is_not_stored() {
    let elsewhere = World::new();
    let server = rate_server(&elsewhere);
    let fetch = format!("curl -s {}/rate\n{COMPILE}", server.url());
    let service = server.url().replace("http://", "");
    let till = built_till(&json!({"build": fetch, "sandbox": {"services": [service]}}));
    push(&till, "first").exits(0).says("is not stored: it connected to a service");
    builds_base_again(push(&till, "second").run());

    let till = built_till(&json!({"sandbox": {"write": ["~/shared"]}}));
    till.world().mkdir("home/shared");
    push(&till, "first").exits(0);
    builds_base_again(push(&till, "second").run()).says("can write to a shared folder");
    till.sh(&format!("test ! -e {STORE}")).exits(0);
}

#[test]
fn a_stored_base_is_built_again_before_a_head_that_downloaded_is_blamed() {
    // The registry loses a file after two pushes, which breaks both sides alike.
    let elsewhere = World::new();
    let registry = rate_server(&elsewhere);
    let download = format!("curl -sf {}/rate >dist/rate || :", registry.url());
    let check = json!({"name": "has a rate", "run": "cat dist/rate", "expect": ["5"]});
    let till = built_till(&json!({"build": format!("{COMPILE}\n{download}"), "checks": [check]}));
    till.world().write("home/.npmrc", format!("registry={}/\n", registry.url()));
    push(&till, "first").exits(0);
    push(&till, "second").exits(0).says("on the base as it was stored");

    std::fs::remove_file(elsewhere.path("served/rate")).unwrap();
    let run = push(&till, "third").exits(2).never_says("(regression");
    run.says("Building the base from nothing, because the head has failed");
}

#[test]
fn an_edit_to_an_agents_build_does_not_repeat_the_policys() {
    let till = built_till(&json!({}));
    push(&till, "thanks").exits(0);
    let works = verdict(CORRECT, [passes("bash dist/app", "thanks")]);
    let building = |script: &str| till.verify_as(&with(&works, "build", script)).exits(0);
    building("echo made one").says("made one").never_says("compiling");
    building("echo made two").says("made two").never_says("compiling");
    building("echo made one").never_says("│ made one");
}

#[test]
fn jobs_that_run_at_once_share_the_store() {
    let till = built_till(&json!({}));
    let heads = ["one", "two", "three"].map(|word| {
        till.git(["reset", "-q", "--hard", "main"]);
        (word, till.write("src/app", format!("{}echo {word}\n", till.read("src/app"))).commit(word))
    });
    for _ in 0..2 {
        let jobs = heads.iter().map(|(word, head)| {
            let works = answer(&verdict(CORRECT, [passes("bash dist/app", word)]));
            let spawn = till.spawn().flag("base", "main").flag("head", head);
            spawn.flag("agent", "command").flag("agent-command", works).start()
        });
        let jobs: Vec<_> = jobs.collect();
        till.spawn().arg("clean").exits(0);
        for job in jobs {
            job.wait().exits(0).says("(new)");
        }
    }
}

#[test]
fn a_job_that_is_killed_while_it_builds_leaves_nothing_to_trust() {
    let wait = "echo half built; while [ -n \"$HANG\" ]; do sleep 1; done";
    let till = built_till(
        &json!({"build": format!("mkdir -p dist; echo tax=0 >dist/tax\n{wait}\nrm dist/tax\n{COMPILE}"),
        "sandbox": {"env": ["HANG"]}}),
    );
    let job = push(&till, "first").env("HANG", "yes").start();
    job.until_it_says("base │ half built");
    let processes = till.world().all_processes();
    for signal in [Signal::STOP, Signal::KILL] {
        processes.iter().for_each(|process| process.signal(signal));
    }
    job.wait();
    till.sh(&format!("! ls {STORE}/*")).exits(0);
    builds_base_again(push(&till, "second").run());
}

#[test]
fn a_build_that_the_disk_has_no_room_to_store_is_still_used() {
    let fill = "head -c 20M /dev/zero >dist/large";
    let till = built_till(&json!({"build": format!("{COMPILE}\n{fill}"), "cache": []}));
    till.discount();
    let small_disk = "mkdir -p ~/.cache; mount -t tmpfs -o size=36m tmpfs ~/.cache; exec \"$@\"";
    let how = ["--map-root-user", "--mount", "bash", "-ec", small_disk, "bash"];
    let run = with_no_agent(&till).under("unshare".into(), how);
    run.exits(0).says("The head's build is not stored: it has 20 MiB");
}

#[test]
fn status_lists_the_store_and_clean_empties_it() {
    let till = warm_till(&json!({}));
    let base = &till.git(["rev-parse", "--short=7", "main"]);
    till.verdict_gate()
        .arg("status")
        .exits(0)
        .says("2 stored builds")
        .says(base.trim())
        .says("clean");
    till.spawn().arg("clean").exits(0).says("is empty");
    till.verdict_gate().arg("status").exits(0).never_says("stored build");
    builds_base_again(push(&till, "again").run());
}
