//! Bad input is refused by name before anything happens, and good input arrives whole.

use testkit::World;

use crate::till;

#[test]
fn a_bad_flag_exits_2_with_its_fix_before_any_side_effect() {
    let till = till("");
    let long = "x".repeat(241);
    for (args, said) in [
        (&["--slug", "React"][..], "like `react`"),
        (&["--slug", "2048"], "like `agent-2048`"),
        (&["--slug", "socket.io"], "like `socket-io`"),
        (&["--slug", "../x"], "like `x`"),
        (&["--wait", "flase"], "possible values: true, false"),
        (&["--on-idel", "sleep"], "--on-idle"),
        (&["--base", "nowhere"], "\"nowhere\" is not a commit"),
        (&["--agent", "command"], "--agent-command"),
        (&["--agent-command", "true"], "cannot honour `--agent-command`"),
        (&["--reasoning-effort", "none"], "cannot honour `--reasoning-effort none`"),
        (&["--agent-persona", "absent"], "commit .proofrun/personas/absent.md"),
        (&["--prompt", "hi", "--expected-output", "pr"], "cannot honour `--expected-output pr`"),
        (&["--prompt", "hi", "--agent", "none"], "cannot answer a prompt"),
        (&["--prompt", "hi", "--output-schema", "{\"type\": 7}"], "`--output-schema` is not valid"),
        (&["--prompt-file", "absent"], "could not read absent"),
        (&["--output-schema", "{}"], "cannot honour `--output-schema`"),
        (&["--tags", "ok,Not"], "\"Not\" is not a valid tag"),
        (&["--tags", "a,b,c,d,e,f,g,h,i"], "more than 8"),
        (&["--purpose", &long], "longer than 240"),
        (&["--record-file", "absent/record.json"], "a folder that exists"),
        (&["--previous", "rate"], "not one of proofrun's"),
        (&["--preview-url", "example"], "is not a URL"),
        (&["--policy", "rate"], "rate: "),
    ] {
        till.spawn().args(args).exits(2).says(said).says("help: ");
    }
    till.spawn()
        .env("GITHUB_EVENT_PATH", till.path().join("rate"))
        .exits(2)
        .says("not a JSON object");
    till.spawn()
        .flag("wait", "false")
        .env("RUNNER_ENVIRONMENT", "github-hosted")
        .exits(2)
        .says("hosted runner");
    till.move_base(".proofrun/policy.yml", "base: true\nsetpu: make\n");
    till.spawn().exits(2).says("`setpu` at line 2").says("did you mean `setup`");
    till.spawn().args(["--prompt", "hi", "--wait", "false"]).exits(2).says("`setpu` at line 2");
    till.world().spawn().exits(2).says("not in a git repository");
    // The working tree's snapshot has been removed, which leaves only the empty folder for those.
    let left = "cd \"$PROOFRUN_STATE_DIR\"; find . -mindepth 1 ! -path ./objects";
    assert_eq!(till.world().sh(left).exits(0).stdout, "");
}

#[test]
fn the_sandbox_flag_may_stand_alone() {
    let till = till("checks: [{name: runs, run: ./price 20, expect: ['1900']}]");
    till.discount();
    till.verify().args(["--sandbox", "--agent", "none"]).exits(0);
}

#[test]
fn a_prompt_arrives_unchanged_at_any_size_up_to_the_limit() {
    let world = World::new();
    let checksum = || world.spawn().args(["--agent", "command", "--agent-command", "cksum"]);
    let expected = |prompt: &str| world.sh("cksum").stdin(prompt).run().stdout;
    let steps = "--not-a-flag\n# Steps\n\n  $(touch x) `y` 'z'\n";
    assert_eq!(checksum().input("prompt", steps).exits(0).stdout, expected(steps));
    assert_eq!(checksum().flag("prompt", steps).exits(0).stdout, expected(steps));
    let largest = "é\n# ".repeat(1024 * 1024 / 5) + "x";
    assert_eq!(
        checksum().flag("prompt-file", "-").stdin(&largest).exits(0).stdout,
        expected(&largest)
    );
    checksum()
        .flag("prompt-file", "-")
        .stdin(largest + "x")
        .exits(2)
        .says("limit of 1048576 bytes");
}

#[test]
fn a_list_keeps_every_entry_around_a_comment() {
    let world = World::new();
    let spawn = world.spawn().args([
        "--slug",
        "a",
        "--prompt",
        "hi",
        "--agent",
        "command",
        "--agent-command",
        "cat",
    ]);
    spawn.input("tags", "first\r\n# keep this short\r\n2nd, third,\r\n").exits(0);
    let status = world.verdict_gate().args(["status", "--slug", "a", "--json"]).exits(0).stdout;
    assert!(status.contains(r#"["first","2nd","third"]"#), "{status}");
}

#[test]
fn an_answer_is_checked_against_the_schema_and_sent_back_once_refused() {
    let world = World::new();
    world.write("schema.json", "\u{feff}{\"type\": \"object\",\r\n\"required\": [\"n\"]}");
    let ask = |command: &str| {
        let spawn =
            world.spawn().args(["--prompt", "Count.", "--output-schema", "@schema.json", "--json"]);
        spawn.flag("agent", "command").flag("agent-command", command)
    };
    let learns = r#"grep -q required $PROOFRUN_SCHEMA && if grep -q 'was checked and refused'; then echo '{"n": 1}'; else echo '{}'; fi"#;
    let outputs = ask(learns).exits(0).json();
    assert_eq!(
        (&outputs["structured-output"], &outputs["phase"]),
        (&r#"{"n":1}"#.into(), &"PHASE_COMPLETED".into())
    );
    let outputs = ask("echo one").exits(1).json();
    assert_eq!((&outputs["is-error"], &outputs["phase"]), (&true.into(), &"PHASE_FAILED".into()));
    let outputs = ask("sleep 600").flag("timeout", "1").exits(2).json();
    assert!(outputs["agent-ref"].is_string() && outputs["phase"].is_null());
    world.assert_no_processes();
}

#[test]
fn a_policy_from_a_pipe_is_refused_rather_than_read_as_empty() {
    let till = till("");
    till.write("README.md", "New words.\n");
    let spawn = testkit::bin_dir().join("proofrun-spawn");
    let script = format!("{} --agent none --policy <(echo 'skip: []')", spawn.display());
    till.sh(&script).exits(2).says("`--policy` needs a regular file");
}

#[test]
fn a_record_file_that_is_a_link_is_written_through() {
    let till = till("");
    let real = till.world().write("real.json", "stale");
    std::os::unix::fs::symlink(real, till.record_file()).unwrap();
    till.verify().flag("agent", "none").exits(0);
    assert!(till.world().read("real.json").contains("stand_down"));
}

#[test]
fn a_prompt_can_come_from_a_socket_as_it_does_under_node() {
    let launch = "import os, socket, sys; ours, theirs = socket.socketpair(); ours.send(b'ECHOED'); \
        ours.close(); os.dup2(theirs.fileno(), 0); os.execv(sys.argv[1], sys.argv[1:])";
    let python = World::new().command("python3").args(["-c", launch]);
    let spawn = python.arg(testkit::bin_dir().join("proofrun-spawn"));
    spawn
        .args(["--agent", "command", "--agent-command", "cat", "--prompt-file", "-"])
        .exits(0)
        .says("ECHOED");
}
