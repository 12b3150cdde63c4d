//! Where the launcher lifts Ubuntu's restriction on namespaces. `sudo` and `sysctl` are stand-ins.

use crate::fixture::Fixture;

const KEY: &str = "kernel.apparmor_restrict_unprivileged_userns";

/// A machine with the restriction, on which only `sudo` can lift it.
fn restricted() -> Fixture {
    let it = Fixture::unreleased();
    let setting = it.world.write("setting", "1");
    it.world.set_env("PROOFRUN_BIN_DIR", it.world.path("built")).set_env("SETTING", setting);
    it.world.script("bin/sudo", r#"touch "$SETTING.asked"; [[ $1 == -n ]] && ROOT=1 "${@:2}""#);
    let sysctl = format!(
        r#"case $* in
          "-n {KEY}") cat "$SETTING" ;;
          "-q -w {KEY}=0") [[ $ROOT ]] && printf 0 >"$SETTING" ;;
          *) exit 1 ;;
        esac"#
    );
    it.world.script("bin/sysctl", &sysctl);
    it
}

fn hosted(it: &Fixture, program: &str) -> testkit::Cmd {
    it.launch(program).in_actions().env("RUNNER_ENVIRONMENT", "github-hosted")
}

#[test]
fn the_actions_that_start_runs_lift_the_restriction_on_a_hosted_runner() {
    let it = restricted();
    for program in ["spawn", "queue-add"] {
        it.world.write("setting", "1");
        hosted(&it, program).exits(0).says(&format!("set {KEY}=0")).says("released");
        assert_eq!(it.world.read("setting"), "0");
    }
}

#[test]
fn sudo_is_used_nowhere_else() {
    let it = restricted();
    for command in [
        it.launch("spawn"),
        it.launch("spawn").in_actions(),
        it.launch("spawn").env("RUNNER_ENVIRONMENT", "github-hosted"),
        hosted(&it, "spawn").env("RUNNER_ENVIRONMENT", "self-hosted"),
        hosted(&it, "spawn").input("sandbox", "Files"),
        hosted(&it, "spawn").input("sandbox", "false"),
        hosted(&it, "spawn").env("SETTING", it.world.write("lifted", "0")),
        hosted(&it, "spawn").env("SETTING", it.world.path("absent")),
        hosted(&it, "verdict-gate"),
        hosted(&it, "kill"),
    ] {
        command.exits(0).says("released").never_says(KEY);
    }
    it.world.sh("! compgen -G '*.asked'").exits(0);
}

#[test]
fn the_program_still_starts_if_sudo_refuses() {
    let it = restricted();
    it.world.script("bin/sudo", "exit 1");
    hosted(&it, "spawn").exits(0).says("released spawn").never_says(KEY);
}
