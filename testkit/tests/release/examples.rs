//! Each example, verified in the sandbox with its own policy and its real dependencies.

use std::fs;

use testkit::{Cmd, Model, Repo, Run, Step, World, bin_dir, json, project_root};

/// Verifies the branch that is checked out, with the policy's checks alone.
fn verify(repo: &Repo) -> Cmd {
    repo.spawn().args(["--agent", "none", "--base", "main", "--head", "HEAD"])
}

/// The binaries are built already, and a second cargo would wait for the first.
fn demo(world: &World) -> Cmd {
    (world.command(bin_dir().join("xtask")).arg("demo").env("CARGO", "true"))
        .flag("out", world.path("demo"))
        .env("CARGO_TARGET_DIR", bin_dir().parent().unwrap())
        .env("CARGO_MANIFEST_DIR", project_root().join("xtask"))
}

/// The report page of a change, whose path the demo must have printed.
fn page(world: &World, run: &Run, change: &str) -> String {
    let path = world.path(format!("demo/{change}/report.html"));
    assert!(run.stdout.contains(&format!("\n  {}\n", path.display())), "{run}");
    world.read(path)
}

#[test]
fn the_demo_replays_stored_verdicts_and_keeps_pages_with_pictures_and_the_lines_that_ran() {
    let world = World::new();
    let run = demo(world.add_browser()).exits(0).says("No model is called").never_says("left out");
    let pictured = page(&world, &run, "shop-cheapest-first");
    for part in ["Changed on purpose", "alt=\"Before", "alt=\"After", "\"Ran\"", "\"Not run\""] {
        assert!(pictured.contains(part), "{part}");
    }
    assert!(page(&world, &run, "shop-range-check").contains("n must be 1 to 99"));
    run.says("Passed: Give 10% off").says("Blocked: Simplify the check");
    world.assert_no_processes();
}

#[test]
fn without_namespaces_the_demo_works_and_says_how() {
    // The limit belongs to the test's own user namespace, so the machine's is unchanged.
    let forbid = r#"echo 0 >/proc/sys/user/max_user_namespaces; exec "$@""#;
    let words = ["--map-root-user", "bash", "-ec", forbid, "-"];
    let restricted = demo(World::new().add_browser()).under(testkit::tools::path("unshare"), words);
    restricted.exits(0).says("The demo uses `--sandbox files`").says("help: ");
}

#[test]
fn without_a_browser_or_node_the_demo_says_what_it_left_out_and_what_to_install() {
    for (hidden, lack) in [("*chrom*", "needs Chrome or Chromium"), ("node*", "needs Node.js 20")] {
        let world = World::new();
        let programs = "mkdir few; ln -s /usr/bin/* few; cd few";
        world.add_browser().sh(&format!("{programs}; rm -f claude codex {hidden}")).exits(0);
        let run = demo(&world).env("PATH", world.path("few")).exits(0);
        assert!(page(&world, &run, "shop-discount").contains("title=\"Ran\""));
        let run = run.says("left out the change with pictures").says(lack);
        run.says("Blocked: Simplify the check").never_says("the page totals");
    }
}

#[test]
fn a_web_app_is_checked_against_postgresql_and_in_a_browser() {
    let world = World::new();
    let guestbook = world.add_browser().example("guestbook");
    guestbook.branch("title").replace("app.py", "<h1>Guestbook", "<h1>Visitors").commit("Retitle");
    verify(&guestbook).flag("artifacts-dir", world.path("kept")).exits(0);
    let found = world.sh("find kept -name index.png | head -n 1").exits(0);
    assert!(fs::read(world.path(found.stdout.trim_end())).unwrap().starts_with(b"\x89PNG"));

    // It still answers "stored", but never commits.
    guestbook.checkout("main").change("guestbook-transaction");
    verify(&guestbook).exits(1).says("rows: 0");
    world.assert_no_processes();
}

#[test]
fn a_library_with_no_policy_is_verified_by_calling_it() {
    let (world, model) = (World::new(), Model::start([]));
    let durations = world.use_claude(&model).example("durations");
    let call = "python3 -c 'import durations; print(durations.seconds(\"1d1s\"))'";
    let verdict = json!({
        "verdict": "confirmed_correct",
        "commit": durations.change("durations-days"),
        "summary": "Days are read.",
        "alters_behaviour": true,
        "setup": "",
        "checks": [{"name": "a day and a second", "run": call, "expect": ["86401"], "saw": [],
            "result": "pass", "detail": ""}],
        "missing": "",
    });
    model.push([Step::run(call), Step::result(verdict)]);
    durations.spawn().args(["--head", "HEAD", "--record-file", "../record.json"]).exits(0);

    assert!(model.last_request().latest().contains("86401"));
    let record: testkit::Value = world.read("record.json").parse().unwrap();
    assert_eq!(record["results"][0]["label"], "new");
}

#[test]
fn a_tools_build_cache_never_stands_in_for_the_changed_code() {
    let world = World::new();
    let tally = world.add_rust().example("tally");
    tally.change("tally-simpler-sort");
    // What the workspace has is newer than either commit, and holds the base's program.
    tally.checkout("main").sh("cargo build --quiet").exits(0);
    let run = tally.spawn().args(["--agent", "none", "--head", "tally-simpler-sort"]);
    run.exits(1).says("1 a,2 b").says("regression");

    tally
        .branch("comment")
        .write("src/main.rs", format!("// Counts.\n{}", tally.read("src/main.rs")));
    tally.commit("Add a comment");
    verify(&tally).exits(0).says("from the cache of");
}
