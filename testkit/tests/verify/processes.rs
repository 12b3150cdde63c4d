//! Whatever a command does, it ends within its limit and leaves nothing behind.

use std::path::Path;

use testkit::till::*;
use testkit::{Process, Signal, World, eventually};

use crate::{cause, till};

const STUBBORN: &str =
    "setsid bash -c 'trap \"\" TERM INT; (sleep 600 &); while :; do sleep 1; done' &";

fn assert_clean(till: &Till) {
    till.world().assert_no_processes();
    // Folders are removed in the background, after the processes have gone.
    for folder in [till.world().tmp(), till.world().path("home/.cache/proofrun/runs")] {
        eventually("no folder is left", || {
            let mut left = std::fs::read_dir(&folder).into_iter().flatten().flatten();
            left.all(|it| holds_only_the_report_page(&it.path()))
        });
    }
}

fn holds_only_the_report_page(folder: &Path) -> bool {
    folder.join("report.html").exists() && folder.read_dir().is_ok_and(|files| files.count() == 1)
}

#[test]
fn a_server_that_holds_the_agents_output_does_not_hold_up_the_verdict() {
    let till = till("");
    till.discount();
    let verdict = with(
        &discount_works(),
        "setup",
        format!("{STUBBORN}\nmkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a"),
    );
    till.verify_with(&format!("{STUBBORN}\n{}", answer(&verdict))).exits(0);
    assert_clean(&till);
}

#[test]
fn a_policy_check_that_hangs_is_a_time_out_and_not_a_fault() {
    let till = till(
        "limits: {minutes: 0.03}\nchecks: [{name: stuck, run: \"trap '' TERM INT; sleep 600\"}]",
    );
    till.discount();
    till.verify().flag("agent", "none").exits(2).says("check \"stuck\" timed out");
    assert_eq!(cause(&till), "timeout");
    assert_clean(&till);
}

#[test]
fn an_agent_is_told_of_its_check_that_hangs() {
    let till = till("limits: {minutes: 0.1}");
    till.discount();
    till.verify_as(&verdict(CORRECT, [passes("./price 20; sleep 600", "1900")])).exits(2);
    assert!(till.prompts().contains("ran out of time"));
    assert_clean(&till);
}

#[test]
fn a_flood_is_matched_in_its_middle_and_cut() {
    let flood = "yes | head -c 50000000";
    let till = till(&format!(
        "checks: [{{name: loud, run: '{flood} && ./price 7 && {flood}', expect: [700]}}]"
    ));
    till.discount();
    till.verify().flag("agent", "none").exits(0);
    let output = till.record()["results"][0]["observed"]["output"].to_string();
    assert!(output.contains("cut") && output.len() < 10_000);
}

#[test]
fn a_daemon_that_floods_forever_and_bytes_that_are_not_text_do_no_harm() {
    let till = till(
        "setup: yes &\nchecks:\n  - name: raw\n    run: printf '\\xff\\0\\e[2J'; ./price 1; printf '\\xc3'\n    expect: [100]",
    );
    till.overcharge();
    // What the daemon prints before the setup ends is kept in the setup's log.
    let verify = till.verify().flag("artifacts-dir", till.world().path("artifacts"));
    verify.flag("agent", "none").exits(1).says("cents 200").never_says("\x1b[2J");
    assert_clean(&till);
}

#[test]
fn cancelling_the_job_ends_the_turn_runs_the_teardown_and_gives_no_verdict() {
    for signal in [Signal::INT, Signal::TERM] {
        let world = World::new();
        let log = world.mkdir("log").display().to_string();
        let till =
            Till::new(&world, &format!("sandbox: {{write: [{log}]}}\nteardown: touch {log}/down"));
        till.discount();
        let running = till.verify_with(&format!("{STUBBORN}\ntouch {log}/up; sleep 600")).start();
        eventually("the agent has started", || world.path("log/up").exists());
        running.signal(signal);
        running.wait().exits(2).says("interrupted");
        assert!(world.path("log/down").exists() && !till.record_file().exists());
        assert_clean(&till);
    }
}

fn parent(process: &Process) -> Process {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.pid)).unwrap();
    let pid = stat.rsplit_once(") ").unwrap().1.split(' ').nth(1).unwrap().parse().unwrap();
    let command = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    Process { pid, command }
}

#[test]
fn nothing_is_left_whichever_of_proofruns_processes_is_killed() {
    for mode in ["true", "files"] {
        for role in ["\0confine\0", "\0supervise\0", "\0work\0"] {
            let till = till("");
            till.discount();
            let agent = format!("{STUBBORN}\nsleep 601; true");
            let running = till.verify_with(&agent).flag("sandbox", mode).start();
            let find = || till.world().processes().into_iter().find(|it| it.command == "sleep 601");
            eventually("the agent has started", || find().is_some());
            let mut ancestors = std::iter::successors(find(), |it| Some(parent(it))).take(6);
            ancestors.find(|it| it.command.contains(role)).unwrap().signal(Signal::KILL);
            if role == "\0work\0" {
                // Its turn is tried again, by a new worker.
                till.kill().flag("slug", "pr").exits(0);
            }
            running.wait().exits(2);
            assert_clean(&till);
        }
    }
}

/// Runs `script` as an agent, after `caps` in a user and a mount namespace of the test's own.
fn under_caps(till: &Till, caps: &str, script: &str) -> testkit::Run {
    let spawn = till.spawn().args(["--agent", "command", "--prompt", "go"]);
    let caps = format!("{caps} && exec \"$@\"");
    let how = ["--map-root-user", "--mount", "bash", "-c", &caps, "bash"];
    spawn.flag("agent-command", format!("{script}\nsleep 600")).under("unshare".into(), how).run()
}

#[test]
fn a_run_that_takes_too_much_is_ended_and_told_why() {
    let till = till("");
    // Each of these stops by itself, far short of what the machine has.
    let hog = "python3 -c 'import time; held = b\"x\" * (96 << 20); time.sleep(600)' &";
    under_caps(&till, "ulimit -m 49152", hog).exits(1).says("too little memory");
    let small_disk = "mount -t tmpfs -o size=32m tmpfs ~/.cache";
    under_caps(&till, small_disk, "head -c 40M /dev/zero >big").exits(1).says("too little disk");
    let swarm = "for n in $(seq 150); do sleep 600 & done";
    under_caps(&till, "ulimit -Su 200", swarm).exits(1).says("too many processes");
    assert_clean(&till);
}

#[test]
fn a_command_that_cannot_start_is_told_what_an_earlier_one_did() {
    let till = crate::till("");
    till.discount();
    for (earlier, said) in [
        (
            "echo 'PATH=$PWD/bin:$PATH' >>$PROOFRUN_ENV",
            "the PATH that $PROOFRUN_ENV sets has no bash",
        ),
        ("printf 'A=%131070s' >>$PROOFRUN_ENV", "limit of 131072 bytes"),
        ("printf '%1048577s' >>$PROOFRUN_ENV", "limit of 1048576 bytes"),
        (r"printf 'A=\0' >>$PROOFRUN_ENV", "holds a zero byte"),
        ("rm -r $PWD", "an earlier command removed the folder"),
    ] {
        let checks = [("earlier", earlier), ("later", "./price 1")];
        let checks = checks.map(|(name, run)| testkit::json!({"name": name, "run": run}));
        let policy = testkit::json!({"checks": checks});
        let policy = till.world().write("policy.yml", policy.to_string());
        till.verify().flag("agent", "none").flag("policy", policy).exits(2).says(said);
    }
}
