//! A change is not blamed for the machine, or for how a run differs from a shell.

use testkit::till::*;
use testkit::{Cmd, World};

use crate::plain_copies::RENAME;
use crate::{as_ordinary_user, cause, till};

/// A till whose change adds `command` to the build.
fn building(world: &World, command: &str) -> Till {
    let till = Till::new(
        world,
        "build: '[ ! -e step ] || bash -e step'\nchecks: [{name: a, run: ./price 1}]",
    );
    till.write("step", command).commit("Add a step");
    till
}

fn checks_only(till: &Till) -> Cmd {
    till.verify().flag("agent", "none")
}

#[test]
fn a_disk_that_is_out_of_space_or_inodes_is_the_machines_fault() {
    for (command, said) in [
        ("fallocate -l 1G big", "ran out of disk space"),
        ("mkdir many; trap 'rm -r many' EXIT; touch many/{1..3000}", "inodes"),
        (
            "while touch $((n++))-{1..10}; do (($(stat -fc %d .) > 150)) || sleep 0.2; done",
            "too few inodes",
        ),
    ] {
        let till = building(&World::new(), command);
        let small_disk = "mount -t tmpfs -o size=64m,nr_inodes=2000 none $TMPDIR && exec \"$@\"";
        let how = ["--map-root-user", "--mount", "sh", "-c", small_disk, "sh"];
        let verify = checks_only(&till).flag("sandbox", "files").under("unshare".into(), how);
        verify.exits(2).says(said);
        assert_eq!(cause(&till), "sandbox");
    }
}

#[test]
fn a_change_that_only_says_that_the_disk_is_full_gets_no_pass() {
    let till = till("checks: [{name: ten, run: ./price 10, expect: [1000]}]");
    till.script("price", "echo 'Disk quota exceeded'; exit 1").commit("Blame the disk");
    for mode in ["true", "false"] {
        checks_only(&till).flag("sandbox", mode).exits(2).says("a quota");
    }
    till.script("price", "echo 1000 >/dev/full || { echo see /dev/full; exit 1; }").commit("Ask");
    checks_only(&till).exits(1);
}

#[test]
fn what_works_only_outside_a_run_is_not_the_changes_fault() {
    for (command, said) in [
        ("mkdir point; mount -t tmpfs none point", "cannot mount anything"),
        ("touch file; chown 54321 file", "has one user"),
        (
            &format!("{RENAME}; rename ~/.cache/pip/wheels"),
            "cannot rename a folder of the machine's",
        ),
        ("ln ~/.cache/pip/wheels/one .", "between the checkout and a toolchain"),
    ] {
        let world = World::new();
        world.write("home/.cache/pip/wheels/one", "");
        let till = building(&world, command);
        checks_only(&till).exits(2).says(said);
        assert_eq!(cause(&till), "sandbox");
    }
}

#[test]
fn what_only_root_may_do_to_a_file_blames_nobody_if_proofrun_is_root() {
    for command in
        ["mkdir o; echo a >o/f; chmod -R a-w o; rm -rf o", "echo a >o; chmod 444 o; echo b >>o"]
    {
        let till = building(&World::new(), command);
        if rustix::process::geteuid().is_root() {
            for mode in ["true", "files"] {
                checks_only(&till).flag("sandbox", mode).exits(2).says("proofrun is root here");
                assert_eq!(cause(&till), "sandbox");
            }
        }
        as_ordinary_user(till.world(), checks_only(&till)).exits(1).says("Permission denied");
    }
}

#[test]
fn a_program_that_is_not_executable_is_the_changes_fault_even_for_root() {
    for command in ["./rate", "./rate || exit 1"] {
        checks_only(&building(&World::new(), command)).exits(1).says("Permission denied");
    }
}

#[test]
fn without_namespaces_a_lock_in_a_folder_of_the_machines_blames_nobody() {
    let world = World::new();
    let locks = world.mkdir("locks").display().to_string();
    let till = building(&world, &format!("flock {locks}/build.lock true"));
    let verify = as_ordinary_user(&world, checks_only(&till).flag("sandbox", "files"));
    verify.exits(2).says(&format!("lets no run write to {locks}"));
    assert_eq!(cause(&till), "sandbox");
}

/// Verifies as an ordinary user. If the tests run as root, `tools` is another user's and open to all.
fn with_open_tools(till: &Till) -> Cmd {
    let world = till.world();
    world.set_env("RUNNER_TOOL_CACHE", world.path("tools"));
    let verify = as_ordinary_user(world, checks_only(till));
    world.sh("chmod -R a+rwX tools; chown -R $(id -u):$(id -g) tools").exits(0);
    verify
}

#[test]
fn every_folder_of_a_toolchain_on_path_can_be_written_to_at_once() {
    let world = World::new();
    world.add_to_path(&world.mkdir("tools/python/3/x64/bin"));
    world.sh("mkdir -p tools/python/3/x64/lib/{1..50}/{1..50}").exits(0);
    let install =
        format!("touch $(printf '%s/new ' {}/tools/*/*/*/lib/*/*)", world.root().display());
    let till = building(&world, &install);
    let log = with_open_tools(&till).exits(0).text();
    assert_eq!(log.matches("build on the head").count(), 1, "{log}");
}

#[test]
fn a_toolchain_that_is_not_on_path_becomes_writable_when_a_build_writes_to_it() {
    for write in [
        "touch SDK/platforms/35/new",
        "cd SDK/platforms; mkdir 36",
        "mkdir SDK/platforms/36 2>/dev/null || { echo Failed to install in SDK; exit 1; }",
    ] {
        let world = World::new();
        world.mkdir("tools/android/sdk/platforms/35");
        let sdk = world.path("tools/android/sdk");
        let till = building(&world, &write.replace("SDK", &sdk.display().to_string()));
        with_open_tools(&till).exits(0);
        assert_eq!(world.sh("find tools -name new -o -name 36").run().stdout, "");
    }
}

#[test]
fn a_toolchain_of_ones_own_can_be_written_to_inside_another_users_folder() {
    for is_on_path in [true, false] {
        let world = World::new();
        let bin = world.mkdir("tools/python/3/x64/bin");
        world.mkdir("tools/python/3/x64/lib");
        if is_on_path {
            world.add_to_path(&bin);
        }
        let till = building(&world, &format!("touch {}/new", bin.display()));
        let verify = with_open_tools(&till);
        world.sh("chown -R --reference=home tools/python").exits(0);
        let log = verify.exits(0).text();
        assert!(!is_on_path || log.matches("build on the head").count() == 1, "{log}");
    }
}

#[test]
fn editing_another_users_file_in_place_is_not_the_changes_fault() {
    let world = World::new();
    world.add_to_path(&world.mkdir("tools/bin"));
    let file = world.write("tools/bin/settings", "");
    let till = building(&world, &format!("echo more >>{}", file.display()));
    // Only root can make a file that is another user's.
    if rustix::process::geteuid().is_root() {
        with_open_tools(&till).exits(2).says("another user's file in place");
        assert_eq!(cause(&till), "sandbox");
    } else {
        with_open_tools(&till).exits(0);
    }
}

#[test]
fn a_full_disk_on_the_base_does_not_make_a_check_new() {
    let till = till("");
    till.discount();
    let full_on_base = "./price 20 | grep 1900 || { echo No space left on device; exit 1; }";
    till.verify_as(&verdict(CORRECT, [passes(full_on_base, "1900")])).exits(2);
}

#[test]
fn a_check_that_renames_a_folder_blames_nobody() {
    let till = till("checks: [{name: a, run: './price 1; [ ! -e step ] || bash -e step'}]");
    till.write("step", format!("{RENAME}; rename .proofrun")).commit("Add a step");
    checks_only(&till).exits(0);
}
