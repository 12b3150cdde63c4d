//! `warm` stores the very build that a verification asks for, here or on another machine.

use std::fs;
use std::path::PathBuf;

use testkit::till::*;
use testkit::{Cmd, json};

use crate::caches::{COMPILE, built_till, with_no_agent};

fn warm(till: &Till) -> Cmd {
    till.spawn().arg("warm").in_actions()
}

pub fn archive(till: &Till) -> PathBuf {
    till.world().path("build.tar.zst")
}

/// Saves the default branch's build and empties the store. Returns the `build` output.
pub fn save(till: &Till) -> String {
    let build = warm(till).flag("save", archive(till)).exits(0).output("build");
    till.world().assert_no_processes();
    let remove = "chmod -R u+w home/.cache/proofrun && rm -r home/.cache/proofrun";
    till.world().sh(remove).exits(0);
    build
}

pub fn restore(till: &Till, build: &str) -> Cmd {
    till.spawn().arg("restore").flag("archive", archive(till)).flag("build", build)
}

fn say_thanks(till: &Till) {
    till.write("src/app", till.read("src/app") + "echo thanks\n").commit("Say thanks");
}

fn assert_only_the_head_is_built(till: &Till) {
    say_thanks(till);
    let run = till.verify_as(&verdict(CORRECT, [passes("bash dist/app", "thanks")])).exits(0);
    run.says("Building the head from the cache of")
        .says("on the base as it was stored")
        .never_says("Building the base")
        .never_says("compiling src/tax");
}

#[test]
fn after_warm_only_the_head_is_built() {
    let till = built_till(&json!({}));
    warm(&till).exits(0).says("compiling src/tax").says("has been stored");
    warm(&till).exits(0).says("is stored already").never_says("compiling");
    assert_only_the_head_is_built(&till);
}

#[test]
fn after_a_restore_only_the_head_is_built() {
    let till = built_till(&json!({}));
    let build = save(&till);
    restore(&till, &build).exits(0).says("Restored 1 build");
    assert_only_the_head_is_built(&till);
}

#[test]
fn warm_gives_a_cache_to_a_policy_that_has_no_base() {
    let till = built_till(&json!({"base": false}));
    warm(&till).exits(0);
    say_thanks(&till);
    with_no_agent(&till).exits(0).says("from the cache of").never_says("compiling src/tax");
}

#[test]
fn each_project_that_has_a_build_is_stored_with_the_policys() {
    let app = json!({"paths": ["src/**"], "build": "echo bundling"});
    let till = built_till(&json!({"projects": {"app": app, "docs": {"paths": ["*.md"]}}}));
    let build = save(&till);
    restore(&till, &build).exits(0).says("Restored 2 builds");
    assert_only_the_head_is_built(&till);
}

#[test]
fn warm_says_why_it_stores_nothing() {
    let till = built_till(&json!({"build": "echo no compiler; exit 3"}));
    let failed = warm(&till).flag("save", archive(&till)).exits(1);
    assert!(failed.stdout.contains("no compiler") && !archive(&till).exists());
    warm(&till).flag("sandbox", "files").exits(2).says("only a build with namespaces");
    say_thanks(&till);
    warm(&till).flag("base", "change").exits(2).says("is not on the default branch");

    let till = built_till(&json!({"sandbox": {"read": ["~/.npmrc"]}}));
    warm(&till).flag("save", archive(&till)).exits(2).says("`sandbox.read` is not saved");
    warm(&crate::till("")).exits(0).says("nothing to store");
}

#[test]
fn a_saved_build_has_no_secret_and_nothing_of_the_machines_stores() {
    let gather = r#"{ env; own-tool; cat ~/.npmrc; grep -r . ~/.cargo/registry ~/go/pkg/mod; } >dist/seen || true
        echo fetched >~/.cargo/registry/crate; echo fetched >~/go/pkg/mod/module"#;
    let check = json!({"name": "has its packages", "expect": ["fetched\nfetched"],
        "run": "cat ~/.cargo/registry/crate ~/go/pkg/mod/module"});
    let till = built_till(&json!({"build": format!("{COMPILE}\n{gather}"), "checks": [check],
        "sandbox": {"env": ["SHOP_KEY"]}}));
    let world = till.world();
    world.set_env("SHOP_KEY", "SENTINEL-in-a-variable");
    world.write(
        "home/.npmrc",
        "registry=https://npm.example/\n//npm.example/:_authToken=SENTINEL\n",
    );
    world.write("home/.cargo/registry/private", "SENTINEL\n");
    world.write("home/go/pkg/mod/private", "SENTINEL\n");
    world.script("home/.cargo/bin/own-tool", "echo the tool works");
    world.add_to_path(&world.path("home/.cargo/bin"));

    // A build that was given those is never the one that is saved.
    warm(&till).exits(0);
    let build = save(&till);
    let tar = zstd::decode_all(&fs::read(archive(&till)).unwrap()[..]).unwrap();
    let tar = String::from_utf8_lossy(&tar);
    assert!(tar.contains("the tool works") && tar.contains("npm.example"));
    assert!(!tar.contains("SENTINEL"));

    restore(&till, &build).exits(0).says("Restored 1 build");
    say_thanks(&till);
    with_no_agent(&till).exits(0).says("from the cache of").never_says("compiling src/tax");
}

#[test]
fn a_restored_build_has_the_same_files() {
    let build = r#"mkdir -p dist/closed; cd dist; long=$(printf 'n%.0s' {1..150})
        echo a >file; chmod 750 file; ln file same; touch -d @1500000000.123456789 file
        echo b >$long; ln -s $long far; ln -s .//../x/ odd; mkfifo pipe; touch $'two\nlines'
        touch closed/inner; chmod 555 closed
        rm ~/.rustup/gone; rm -r ~/.rustup/replaced; mkdir ~/.rustup/replaced"#;
    let till = built_till(&json!({"build": build}));
    let world = till.world();
    world.write("home/.rustup/gone", "");
    world.write("home/.rustup/replaced/old", "");
    let list = r#"cd home/.cache/proofrun/builds/*/layer
        find . ! -type c -printf '%p %y %m %T@ %n %l\n' | sort; find . -type c | sort
        find . -type f -print0 | sort -z | xargs -0 sha256sum
        python3 -c 'import os; print(sorted(it for it, _, _ in os.walk(".") if "user.overlay.opaque" in os.listxattr(it)))'"#;
    warm(&till).flag("save", archive(&till)).exits(0);
    let before = world.sh(list).exits(0).stdout;
    for kept in ["1500000000.123456789", ".//../x/", "/gone\n", "/replaced'"] {
        assert!(before.contains(kept), "no {kept} in {before}");
    }
    restore(&till, &save(&till)).exits(0).says("Restored 1 build");
    assert_eq!(world.sh(list).exits(0).stdout, before);
}

#[test]
fn a_build_from_another_toolchain_is_not_used() {
    let till = built_till(&json!({}));
    let build = save(&till);
    till.world().script("bin/compiler", "echo 2.0");
    restore(&till, &build).exits(0);
    say_thanks(&till);
    with_no_agent(&till).exits(0).says("had other toolchains").says("compiling src/tax");
}
