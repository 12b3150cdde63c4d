//! Secrets that checks print reach nothing that spawn, the gate or a replay shows or stores.

use std::fs;

use fastrand::Rng;
use testkit::{Cmd, json};

use crate::scene::Scene;

const CHECKS: usize = 4;
/// The random part of each secret is made of these, so that any piece of one is easy to spot.
const LETTERS: &str = "QZXJ";
const COMPLETE: [&str; 4] = ["\x1b[32m", "\x1b[1;38;5;9m", "\x1b(B", "\x1b]8;;http://a\x1b\\"];
const UNFINISHED: [&str; 6] = ["\x1b", "\x1b[", "\x1b[3;", "\x1b(", "\x1b]0;", "\x1bP"];

fn random(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| char::from(rng.choice(LETTERS.bytes()).unwrap())).collect()
}

fn encoded(text: &str, code: fn(u32) -> String) -> String {
    text.chars()
        .map(|c| if c.is_ascii_alphanumeric() { c.into() } else { code(c.into()) })
        .collect()
}

/// One way in which a program might print `secret`.
fn disguised(rng: &mut Rng, secret: &str) -> String {
    let mut text = secret.to_owned();
    if rng.bool() {
        let at = text.floor_char_boundary(rng.usize(..text.len()));
        text.insert_str(at, rng.choice(COMPLETE).unwrap());
        text.insert_str(0, &format!("word{}", rng.choice(COMPLETE).unwrap()));
    } else if rng.bool() {
        text.insert_str(0, rng.choice(UNFINISHED).unwrap());
    } else if rng.bool() {
        return format!("?q={}", encoded(&text, |code| format!("%{code:02x}")));
    }
    match rng.u8(..5) {
        0 => json!({"log": format!("line\n{text}")}).to_string(),
        1 => json!(json!(text).to_string()).to_string(),
        2 => encoded(&text, |code| format!("\\u{code:04X}")),
        3 => text.replace('\n', "\r\n"),
        _ => text,
    }
}

/// Bash that prints `output` in small pieces to either stream, without holding it as text.
fn printing(rng: &mut Rng, output: &str) -> String {
    let (mut script, mut rest) = (String::new(), output.as_bytes());
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rng.usize(1..60).min(rest.len()));
        let octal: String = piece.iter().map(|byte| format!("\\{byte:03o}")).collect();
        script += &format!("env printf '{octal}' >&{}\n", rng.u8(1..3));
    }
    script
}

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    // A record's line is base64, and is checked once it has been decoded.
    for word in text.split_whitespace().filter(|word| !word.contains("proofrun1.")) {
        let longest = word.split(|c| !LETTERS.contains(c)).map(str::len).max();
        assert!(longest < Some(6), "{place} holds part of a secret: {word:?}");
    }
}

#[test]
fn no_planted_secret_reaches_a_log_record_comment_summary_or_artifact() {
    for seed in 0..2 {
        let rng = &mut Rng::with_seed(seed);
        let password = format!("{}@{}", random(rng, 12), random(rng, 12));
        let url = format!("postgres://app:{}@localhost/db", password.replace('@', "%40"));
        let variables = [
            ("PGPASSWORD", format!("12{}\"/\\ &{}", random(rng, 12), random(rng, 12))),
            ("DATABASE_URL", url),
            ("LICENCE", format!("{}\n{}", random(rng, 16), random(rng, 16))),
            ("PROOFRUN_API_KEY", format!("dummy-{}", random(rng, 16))),
        ];
        let mut secrets: Vec<_> = variables.iter().map(|(_, value)| value.clone()).collect();
        secrets.extend([password, variables[2].1[17..].to_owned()]);
        secrets.extend([format!("ghp_{}", random(rng, 36)), format!("AKIA{}", random(rng, 16))]);

        let mut policy =
            "sandbox: {env: [PGPASSWORD, DATABASE_URL, LICENCE]}\nchecks:\n".to_owned();
        let mut files = Vec::new();
        for check in 0..CHECKS {
            let lines = secrets.iter().cycle().take(3 * secrets.len());
            let output: String = lines.map(|it| disguised(rng, it) + " shown\n").collect();
            files.push((format!("leak{check}"), printing(rng, &output)));
            policy += &format!(
                "  - name: check {check}\n    run: test -e price.py && ! bash leak{check} 2>&1 \
                 | (tee $PROOFRUN_ARTIFACTS/{check}; test -e leak{check})\n"
            );
        }
        let change: Vec<_> = files.iter().map(|(name, text)| (&**name, &**text)).collect();
        let scene = Scene::with(&policy, &change);
        let repo = scene.checkout(&["--no-single-branch"]);
        let event = scene.event("opened").write(&scene.world.mkdir("opened"));
        let in_job = |command: Cmd| {
            let command = command.in_actions().envs(scene.github.env()).envs(variables.clone());
            command.env("GITHUB_EVENT_PATH", &event).env("GITHUB_EVENT_NAME", "pull_request")
        };

        let file = scene.world.path("record.json");
        let spawn = repo.spawn().args(["--slug", "pr", "--on-idle", "sleep", "--agent", "none"]);
        let verify = in_job(spawn.flag("base", "main").flag("record-file", &file)).exits(1);
        let gate = scene.gate_on(&scene.event("opened")).input("record", verify.output("record"));
        let gate = gate.exits(1);
        let replay =
            repo.spawn().arg("replay").flag("record-file", &file).flag("head", scene.head());
        let replay = in_job(replay).exits(1);

        for run in [&verify, &gate, &replay] {
            for text in [&run.stdout, &run.stderr, &run.output_file, &run.summary] {
                assert_clean(&run.command, text);
            }
        }
        scene.shows(&["[redacted] shown"]);
        assert_clean("the comment", &scene.report().body);
        assert_clean("the comment's record", &scene.stored().to_string());
        let state = scene.world.sh("find record.json state -type f -exec cat {} +").exits(0);
        assert_clean("the agent's state", &state.stdout);
        for check in 0..CHECKS {
            let text =
                fs::read_to_string(format!("{}/head/policy/{check}", verify.output("artifacts")))
                    .unwrap();
            assert_clean("an artifact", &text);
            assert_eq!(text.matches(" shown\n").count(), 3 * secrets.len(), "{text}");
        }
    }
}

#[test]
fn the_fields_that_proofrun_stamps_are_never_redacted() {
    let policy = "sandbox: {env: [PROJECT, COMMIT, WORD]}\n\
        checks: [{name: prints, run: python3 price.py && echo $PROJECT $WORD}]";
    let scene = Scene::with_policy(policy);
    let repository = scene.subject()["repository"].as_str().unwrap().to_owned();
    let event = scene.event("opened").write(&scene.world.mkdir("opened"));
    let spawn =
        scene.checkout(&["--no-single-branch"]).spawn().in_actions().envs(scene.github.env());
    let verify = spawn
        .args(["--base", "main", "--agent", "none"])
        .env("GITHUB_EVENT_PATH", event)
        .envs([("GITHUB_EVENT_NAME", "pull_request"), ("WORD", "confirmed_correct")])
        .envs([("PROJECT", &repository), ("SONAR_PROJECT_KEY", &repository)])
        .env("COMMIT", scene.head())
        .exits(0);
    scene.gate_on(&scene.event("opened")).input("record", verify.output("record")).exits(0);
    let record = scene.stored();
    assert_eq!(record["subject"]["repository"], repository);
    assert_eq!(verify.output("outcome"), "confirmed_correct");
    let output = &record["results"][0]["observed"]["output"];
    assert_eq!(*output, format!("101\n{repository} [redacted]\n"));
}
