//! A build starts from a clean build of the default branch, and ends as a clean one would.

use testkit::till::*;
use testkit::{Cmd, Value, json};

use crate::till;

/// Copies each source that is newer than its copy, as make would, and never removes one.
pub const COMPILE: &str = r#"mkdir -p dist
for file in src/*; do
  if [ $file -nt dist/${file#src/} ]; then echo "compiling $file"; cat $file >dist/${file#src/}; fi
done"#;

/// A till whose `src/app` is built into `dist`, and needs `src/tax`. `more` adds to its policy.
pub fn built_till(more: &Value) -> Till {
    let check = json!({"name": "runs", "run": "bash dist/app", "expect": ["tax 5"]});
    let mut policy = json!({"cache": ["dist"], "build": COMPILE, "checks": [check]});
    policy.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let till = till(&policy.to_string());
    till.checkout("main").write(".gitignore", "dist\n").write("src/tax", "tax=5\n");
    till.write("src/app", "set -e\nsource dist/tax\necho tax $tax\n").commit("Add an app");
    till.checkout("change").git(["rebase", "-q", "main"]);
    till
}

pub fn with_no_agent(till: &Till) -> Cmd {
    till.verify().flag("agent", "none")
}

/// The same till, after one good push has been verified and has left the base stored.
pub fn warm_till(more: &Value) -> Till {
    let till = built_till(more);
    till.write("src/app", till.read("src/app") + "# The first push.\n").commit("Push");
    let first = with_no_agent(&till).exits(0);
    first.says("Building the head from nothing").says("Building the base from nothing");
    till.git(["reset", "-q", "--hard", "main"]);
    till
}

#[test]
fn a_second_push_builds_only_what_it_changes() {
    let till = warm_till(&json!({}));
    till.write("src/app", till.read("src/app") + "echo thanks\n").commit("Say thanks");
    let works = verdict(CORRECT, [passes("bash dist/app", "thanks")]);
    let run = till.verify_as(&works).exits(0);
    run.says("Building the head from the cache of")
        .says("compiling src/app")
        .says("(new)")
        .says("on the base as it was stored")
        .never_says("Building the base")
        .never_says("compiling src/tax");

    let again = till.verify_as(&works).exits(0);
    again.says("on the head as it was stored").never_says("Building the");
    let replay = till.spawn().arg("replay").flag("record-file", till.record_file()).exits(0);
    replay.says("on the head as it was stored").never_says("Building the");
}

#[test]
fn a_head_starts_from_the_nearest_clean_build_before_its_base() {
    let till = warm_till(&json!({}));
    till.rebase_on("src/tax", "tax=5 # As before.\n");
    till.write("src/more", "true\n").commit("Add a module");
    let run = with_no_agent(&till).exits(0);
    run.says("from the cache of")
        .says("compiling src/tax")
        .says("compiling src/more")
        .never_says("compiling src/app")
        .never_says("Building the base");
}

#[test]
fn what_one_change_built_is_never_the_start_of_another() {
    let till = warm_till(&json!({}));
    till.write("src/extra", "true\n").commit("Add a module");
    with_no_agent(&till).exits(0);

    // The change is now the base of another, but it has not been merged.
    till.branch("stacked");
    till.write("src/app", till.read("src/app") + "echo thanks\n").commit("Say thanks");
    let works = verdict(CORRECT, [passes("bash dist/app", "thanks")]);
    let stacked = || {
        let spawn = till.spawn().flag("base", "change").flag("agent", "command");
        spawn.flag("agent-command", answer(&works)).exits(0)
    };
    stacked().says("compiling src/extra");
    till.write("src/app", till.read("src/app") + "# Again.\n").commit("Push again");
    stacked().says("on the base as it was stored").says("compiling src/extra");
}

#[test]
fn nothing_comes_from_the_workspace() {
    let till = warm_till(&json!({}));
    till.write("dist/stray", "true\n");
    till.write("src/app", format!("source dist/stray || exit\n{}", till.read("src/app")));
    till.commit("Use a file that no commit makes");
    with_no_agent(&till).exits(1).says("(regression");
}

#[test]
fn the_base_never_has_a_program_that_the_workflow_built_from_the_head() {
    let till = built_till(&json!({}));
    till.write("src/report", "echo total\n").commit("Add a program");
    till.sh(COMPILE).exits(0);
    let works = verdict(CORRECT, [passes("bash dist/report", "total")]);
    till.verify_as(&works).exits(0).says("(new)");
}

#[test]
fn a_cache_does_not_hide_a_removed_or_renamed_module() {
    for (change, why) in [("rm src/tax", "removed"), ("mv src/tax src/vat", "renamed")] {
        let till = warm_till(&json!({}));
        till.sh(change).exits(0);
        till.commit("Lose a module");
        let run = with_no_agent(&till).exits(1);
        run.says("(regression").says(&format!("because src/tax has been {why}"));
    }
}

#[test]
fn a_cache_does_not_stand_in_for_a_build_that_misses_the_change() {
    let lazy = "git describe --always --dirty\nmkdir dist 2>/dev/null || exit 0";
    let till = warm_till(&json!({"build": format!("{lazy}\n{COMPILE}")}));
    till.write("src/tax", "tax=7\n").commit("Raise the tax");
    with_no_agent(&till).exits(1).says("(regression").says("did not read src/tax");

    for added in ["src/more", "src/new/folder/more"] {
        till.git(["reset", "-q", "--hard", "main"]);
        till.write(added, "true\n").commit("Add a module");
        with_no_agent(&till).run().says(&format!("did not read {added}"));
    }
}

#[test]
fn a_cache_does_not_stand_in_for_a_build_that_would_be_skipped() {
    let till = warm_till(
        &json!({"build": format!("cat src/* | bash -n\n[ ! -d ./dist ] || exit 0\n{COMPILE}")}),
    );
    till.write("src/tax", "tax=7\n").commit("Raise the tax");
    let run = with_no_agent(&till).exits(1).says("(regression");
    run.says("asks whether `dist` exists").never_says("Building the base");
}

#[test]
fn a_cache_does_not_hide_a_change_of_mode() {
    let till = warm_till(&json!({}));
    till.sh("chmod +x src/app").exits(0);
    till.commit("Make it a program");
    with_no_agent(&till).exits(0).says("from nothing, because src/app has changed");
}

#[test]
fn a_check_that_fails_only_from_the_cache_blames_nobody() {
    let stamp = "mkdir -p dist; (set -C; git rev-parse HEAD >dist/stamp) 2>/dev/null || :";
    let check = json!({"name": "knows its commit", "run": "git rev-parse HEAD | cmp - dist/stamp"});
    let till = warm_till(&json!({"build": stamp, "checks": [check]}));
    till.discount();
    let run = with_no_agent(&till).exits(0).says("from the cache of");
    run.says("from nothing, because something has failed");
    with_no_agent(&till).exits(0).never_says("Building the");
}

#[test]
fn a_clean_build_that_the_default_branch_has_outgrown_is_replaced() {
    let till = warm_till(&json!({"build": COMPILE.replace("src/*", "src/a* src/t*")}));
    till.rebase_on("src/unused", "true\n");
    let push = |word: &str| {
        till.write("src/app", format!("{}# {word}\n", till.read("src/app"))).commit("Push");
        with_no_agent(&till).exits(0)
    };
    push("One").says("did not read src/unused");
    push("Two").says("Building the base from nothing");
    push("Three").says("from the cache of").never_says("from nothing");
}

#[test]
fn a_cache_does_not_hide_that_the_build_no_longer_makes_a_file() {
    for (build, recipe) in [("bash tools/bundle", "tools/bundle"), ("bash Make*", "Makefile")] {
        let till = built_till(&json!({"build": build}));
        till.rebase_on(recipe, COMPILE);
        till.discount();
        with_no_agent(&till).exits(0);
        till.write(recipe, "exit\n").commit("Build less");
        let run = with_no_agent(&till).exits(1);
        run.says("(regression").says(&format!("because {recipe} has changed"));
    }
}

#[test]
fn a_build_that_fails_only_from_the_cache_blames_nobody() {
    let till = warm_till(&json!({"build": format!("mkdir dist\n{COMPILE}")}));
    till.write("src/app", till.read("src/app") + "# More.\n").commit("Push");
    let run = with_no_agent(&till).exits(0);
    run.says("from the cache of").says("Building the head from nothing").never_says("flaky");

    till.write("src/app", till.read("src/app") + "echo thanks\n").commit("Say thanks");
    till.verify_as(&verdict(CORRECT, [passes("bash dist/app", "thanks")])).exits(0);
    till.write("src/app", till.read("src/app") + "# Not committed.\n");
    till.spawn().arg("replay").flag("record-file", till.record_file()).exits(0);
}

#[test]
fn a_broken_build_is_reported_at_once_and_the_stored_base_is_not_built() {
    let build = format!("{COMPILE}\ncat dist/* | bash -n || {{ sleep 2; false; }}");
    let till = warm_till(&json!({"build": build}));
    till.write("src/app", "if\n").commit("Break the build");
    let run = with_no_agent(&till).exits(1);
    let run = run.says("On the head, the policy's build exited").never_says("Building the base");
    assert_eq!(run.stderr.matches("Building the head").count(), 2, "{}", run.stderr);
}

#[test]
fn a_job_that_is_run_again_after_a_block_builds_the_head_from_nothing() {
    let till = warm_till(&json!({}));
    till.write("src/tax", "tax=7\n").commit("Raise the tax");
    with_no_agent(&till).exits(1).says("from the cache of").says("from nothing");
    let again = with_no_agent(&till).flag("previous", till.record_file()).exits(1);
    again.says("Building the head from nothing, because it was blocked");
}

#[test]
fn git_sees_no_edit_in_a_checkout_that_starts_from_a_cache() {
    let till = warm_till(&json!({"build": format!("git diff-index --quiet HEAD\n{COMPILE}")}));
    till.write("src/app", till.read("src/app") + "# More.\n").commit("Push");
    with_no_agent(&till).exits(0).says("from the cache of").never_says("from nothing");
}

#[test]
fn a_build_starts_from_nothing_if_git_cannot_refresh_its_index() {
    let till = built_till(&json!({}));
    let world = till.world();
    let refuse = "[ \"$*\" != 'update-index -q --refresh' ] || exit 128";
    world.script("tools/bin/git", &format!("{refuse}\nexec /usr/bin/git \"$@\""));
    world.add_to_path(&world.path("tools/bin"));
    till.discount();
    with_no_agent(&till).exits(0);

    till.write("src/app", till.read("src/app") + "# More.\n").commit("Push");
    let run = with_no_agent(&till).exits(0);
    run.says("from nothing, because git could not refresh its index").says("compiling src/tax");
}

#[test]
fn a_tools_own_cache_is_passed_on_even_where_the_policys_is_not() {
    let download =
        "mkdir -p ~/.cache/pip; test -e ~/.cache/pip/wheel && echo had it; >~/.cache/pip/wheel";
    let till = warm_till(&json!({"build": format!("{download}\n{COMPILE}")}));
    till.write("requirements.txt", "more\n").commit("Add a dependency");
    with_no_agent(&till).exits(0).says("had it").says("compiling src/tax");

    // The machine has gained that folder, so runs now have it in an overlay of its own.
    till.world().write("home/.cache/pip/theirs", "");
    till.write("requirements.txt", "other\n").commit("Change it");
    with_no_agent(&till).exits(0).says("had it");
}

#[test]
fn a_cache_takes_globs_and_follows_no_link_of_the_change() {
    let made = "apps/a/node_modules/x apps/b/node_modules/x .turbo/x apps/b/deep/.turbo/x one.o";
    let build = format!(
        "{COMPILE}
        for file in {made} node_modules/x; do
          if [ -e $file ]; then echo \"kept $file.\"; else install -D /dev/null $file || :; fi
        done"
    );
    let cache = ["apps/*/node_modules", "**/.turbo", "absent/*", "*.o"];
    let till = warm_till(&json!({"cache": cache, "build": build}));
    till.discount();
    let mut run = with_no_agent(&till).exits(0).never_says("kept node_modules/x");
    for file in made.split(' ') {
        run = run.says(&format!("kept {file}."));
    }

    let outside = till.world().mkdir("outside");
    till.sh(&format!("ln -s {} apps", outside.display())).exits(0);
    till.commit("Lead the cache elsewhere");
    with_no_agent(&till).exits(0);
    assert_eq!(std::fs::read_dir(outside).unwrap().count(), 0);
}

#[test]
fn a_cache_may_name_only_what_git_does_not_track() {
    let till = built_till(&json!({}));
    till.write("dist/app", "the head's").git(["add", "-f", "dist/app"]);
    till.commit("Track it");
    with_no_agent(&till).exits(2).says("`cache` names `dist`, and git tracks dist/app");

    let outside = crate::till("cache: [~/.m2]");
    with_no_agent(&outside).exits(2).says("not a folder inside the repository");
}
