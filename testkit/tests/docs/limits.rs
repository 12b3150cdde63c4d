//! Each stated limit, at it and just past it, under caps on memory and processor time.

use testkit::till::*;
use testkit::{Cmd, World, json};

const KIB: usize = 1024;

fn capped(till: &Till, binary: &str) -> Cmd {
    let script = "ulimit -d 400000 -t 60; exec \"$@\"";
    till.world().command("bash").args(["-c", script, "-", binary]).cwd(till.path())
}

/// `start`, padded with `filler` to exactly `size` bytes.
fn sized(start: &str, filler: &str, size: usize) -> String {
    format!("{start}{}", filler.repeat(size - start.len()))
}

#[test]
fn an_input_is_taken_at_its_limit_and_refused_just_past_it() {
    let till = Till::new(&World::new(), "");
    till.discount();
    till.verify_as(&discount_works()).exits(0);
    let record = till.record().to_string();
    let file = |content: String| {
        till.world().write(till.world().fresh_path("input"), content).display().to_string()
    };
    let checks =
        |count| file(format!("checks:\n{}", "  - {name: a, run: ./price 1}\n".repeat(count)));
    let persona = |size| {
        till.move_base(".proofrun/personas/big.md", &sized("", "a", size));
        "big".to_owned()
    };
    type Make<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(&str, usize, Make); 11] = [
        ("slug", 63, &|size| sized("", "a", size)),
        ("tags", 8, &|count| vec!["a"; count].join(",")),
        ("purpose", 240, &|count| "é".repeat(count)),
        ("prompt-file", KIB * KIB, &|size| file(sized("", "`", size))),
        ("policy", 64 * KIB, &|size| file(sized("#", "a", size))),
        ("policy", 200, &checks),
        ("policy", 1440, &|minutes| file(format!("limits: {{minutes: {minutes}}}"))),
        ("agent-persona", 64 * KIB, &persona),
        ("agent-command", 64 * KIB, &|size| {
            sized(&format!("{}\n#", answer(&discount_works())), "a", size)
        }),
        ("previous", 4 * KIB * KIB, &|size| file(sized(&record, " ", size))),
        ("output-schema", 64 * KIB, &|size| format!("@{}", file(sized("{}", " ", size)))),
    ];
    for (flag, limit, make) in cases {
        let run = |size| {
            let job = if flag == "output-schema" { ("prompt", "hi") } else { ("base", "main") };
            let spawn =
                capped(&till, "proofrun-spawn").input(job.0, job.1).flag("agent", "command");
            spawn.input("agent-command", answer(&discount_works())).flag(flag, make(size))
        };
        run(limit).exits(0);
        run(limit + 1).exits(2).says(&limit.to_string());
    }
}

#[test]
fn an_event_is_taken_at_its_limit_and_refused_just_past_it() {
    let till = Till::new(&World::new(), "");
    for (size, exit) in [(25 * KIB * KIB, 0), (25 * KIB * KIB + 1, 2)] {
        let event = till.world().write("event.json", sized("{}", " ", size));
        capped(&till, "proofrun-spawn").env("GITHUB_EVENT_PATH", event).exits(exit);
    }
}

#[test]
fn evidence_is_taken_at_its_limit_and_refused_just_past_it() {
    let till = Till::new(&World::new(), "");
    let head = till.discount();
    let spawn = |agent: &str| {
        capped(&till, "proofrun-spawn").args(["--agent", "command", "--agent-command", agent])
    };
    let small = with(&discount_works(), "commit", head);
    let of_size =
        |size: usize| with(&small, "setup", sized("#", "a", size - small.to_string().len()));
    let with_checks = |count| with(&small, "checks", json!(vec![&small["checks"][0]; count]));
    for (at, past, said) in [
        (of_size(24 * KIB), of_size(24 * KIB + 1), "24576"),
        (with_checks(20), with_checks(21), "at most 20"),
    ] {
        spawn(&answer(&at)).exits(0);
        spawn(&answer(&past)).exits(2).says(said);
    }
    let answer_of = |size: usize| spawn(&format!("yes | head -c {size}")).flag("prompt", "hi");
    answer_of(KIB * KIB).exits(0);
    answer_of(KIB * KIB + 1).exits(1).says("1048576");

    for (save, kept) in [
        ("touch $(seq 100)", true),
        ("touch $(seq 101)", false),
        ("truncate -s 16M a", true),
        ("truncate -s 16777217 a", false),
    ] {
        let check = passes(&format!("./price 20 && cd $PROOFRUN_ARTIFACTS && {save}"), "1900");
        let run = spawn(&answer(&verdict(CORRECT, [check]))).exits(0);
        assert_eq!(run.text().contains("Some artifacts were not kept"), !kept, "{save}");
    }
}

#[test]
fn a_queue_takes_256_follow_ups() {
    let till = Till::new(&World::new(), "");
    let busy = [
        "--slug",
        "a",
        "--wait",
        "false",
        "--prompt",
        "hi",
        "--agent",
        "command",
        "--agent-command",
        "sleep 600",
    ];
    till.spawn().args(busy).exits(0);
    let add = || capped(&till, "proofrun-queue-add").args(["--slug", "a", "--prompt", "more"]);
    (0..256).for_each(|_| drop(add().exits(0)));
    add().exits(2).says("256 follow-ups");
    till.kill().flag("slug", "a").exits(0);
}
