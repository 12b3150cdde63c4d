//! The tools `build`, `run` and `try`, and the parts of a verdict that an agent need not retype.

use testkit::till::*;
use testkit::{Step, Value, json};

use crate::vendors::{PNG, scene};
use crate::{cause, till};

const PROBE: &str = "bash $PROOFRUN_FILES/probe.sh";

pub fn call(vendor: &str, tool: &str, arguments: Value) -> Step {
    let prefix = if vendor == "claude" { "mcp__proofrun__" } else { "" };
    Step::tool(&format!("{prefix}{tool}"), arguments)
}

fn run_on(side: &str, command: &str) -> Step {
    Step::run_with(json!({"command": command, "on": side}))
}

fn tries(vendor: &str, till: &Till, verdict: &Value) -> Step {
    call(vendor, "try", with(verdict, "commit", till.head()))
}

fn as_tried() -> Step {
    Step::result(json!({"from_try": true}))
}

fn naming(path: &str) -> Value {
    with(&verdict(CORRECT, [passes(PROBE, "1900")]), "files", json!([{"path": path}]))
}

/// `vendors` runs this with each driver.
pub fn builds_compares_and_tries_and_nothing_is_done_twice(vendor: &str) {
    let (till, model) = scene(vendor, "setup: echo ready >/tmp/state", []);
    // Codex must give every field, so it gives null for those that it leaves out.
    let answer = json!({"from_try": true, "summary": "Twenty cost 1900."});
    model.push([
        call(vendor, "build", json!({"command": "cp price built"})),
        Step::run("echo 'cat /tmp/state; ./built 20' >$PROOFRUN_FILES/probe.sh"),
        run_on("both", PROBE),
        run_on("base", "./built 1"),
        tries(vendor, &till, &naming("probe.sh")),
        Step::result(if vendor == "codex" { with(&answer, "checks", Value::Null) } else { answer }),
    ]);
    let log = till.verify().exits(0).text();
    let calls = model.requests();
    assert!(calls[1].latest().contains("The head and the base are built."));
    let compared = calls[3].latest();
    assert!(compared.contains(" ready\n-cents 2000\n+cents 1900"), "{compared}");
    assert!(calls[4].latest().contains("exit 0\ncents 100"));
    assert!(calls[5].latest().contains("fails on the base and passes on the head"));
    for once in ["verdict's build on the head.", "verdict's build on the base", "Replaying 1 check"]
    {
        assert_eq!(log.matches(once).count(), 1, "{once}: {log}");
    }
    let record = till.record();
    let given = &record["outcome"]["verdict"];
    assert_eq!(
        (&given["build"], &given["summary"]),
        (&json!("cp price built"), &json!("Twenty cost 1900."))
    );
    assert_eq!(given["files"][0]["content"], "cat /tmp/state; ./built 20\n");
    assert_eq!((&record["spend"]["turns"], calls.len()), (&json!(1), 6));
    assert!(record["denied"].as_array().is_none_or(Vec::is_empty));

    let request = &calls[0].body;
    assert_eq!(request.to_string().matches("The head's 40 hex digits").count(), 1);
    if vendor == "codex" {
        let check = &request["text"]["format"]["schema"]["properties"]["checks"]["items"];
        let properties = check["properties"].as_object().unwrap();
        assert_eq!(check["required"].as_array().unwrap().len(), properties.len());
        assert_eq!(properties["at"]["type"], json!(["string", "null"]));
    }
    till.world().assert_no_processes();
}

#[test]
fn where_runs_take_turns_each_tool_ends_the_run_before_it() {
    for (policy, mode) in [("sandbox: {services: ['db.example:5432']}", "true"), ("", "files")] {
        let (till, model) = scene("api", policy, []);
        model.push([
            Step::run("echo './price 20' >$PROOFRUN_FILES/probe.sh"),
            call("api", "build", json!({"command": "true"})),
            run_on("both", PROBE).times(2),
            tries("api", &till, &naming("probe.sh")),
            run_on("base", PROBE),
            as_tried(),
        ]);
        till.verify().flag("sandbox", mode).exits(0);
        let calls = model.requests();
        assert!(calls[0].body.to_string().contains("Only one run can exist here"));
        assert!(calls[3..5].iter().all(|it| it.latest().contains("-cents 2000\n+cents 1900")));
    }
}

#[test]
fn a_build_that_fails_is_reported_by_side_and_is_kept_only_if_the_head_has_it() {
    let (till, model) = scene("api", "", []);
    model.push([
        call("api", "build", json!({"command": "./price 20 | grep 1900"})),
        call("api", "build", json!({"command": "echo no compiler; exit 3"})),
        tries("api", &till, &discount_works()),
        call("api", "try", json!({"from_try": true, "build": ""})),
        as_tried(),
    ]);
    till.verify().exits(0);
    let calls = model.requests();
    assert!(
        calls[1].latest().contains("The head is built. On the base, the verdict's build failed")
    );
    assert!(calls[2].latest().contains("no compiler") && calls[2].latest().contains("not kept"));
    assert!(calls[3].latest().contains("must work on the base too"));
    assert!(calls[4].latest().contains("would be accepted"));
}

#[test]
fn refused_drafts_cost_no_repair_and_only_plain_small_files_can_be_named() {
    let (till, model) = scene("api", "", []);
    let outside = till.world().write("outside.sh", "SENTINEL");
    model.push([Step::run(format!(
        "cd $PROOFRUN_FILES; ln -s {} link; ln -s {} folder; printf '\\377' >binary; \
         head -c 30000 /dev/zero >large",
        outside.display(),
        outside.parent().unwrap().display(),
    ))]);
    let cases = [
        ("link", "no plain file"),
        ("folder/outside.sh", "no plain file"),
        ("../outside.sh", "no plain file"),
        ("binary", "not UTF-8"),
        ("large", "passes its limit"),
    ];
    model.push(cases.map(|(path, _)| tries("api", &till, &naming(path))));
    model.push([concludes(&discount_works())]);
    till.verify().exits(0).never_says("Sending the answer back");
    for (call, (path, why)) in model.requests()[2..].iter().zip(cases) {
        assert!(call.latest().contains(why), "{path}: {}", call.latest());
    }
    assert!(!model.saw("SENTINEL"));
}

#[test]
fn trying_again_does_not_turn_a_race_into_a_pass() {
    let (till, model) = scene("api", "", []);
    let shared = till.world().write("shared/keep", "").parent().unwrap().display().to_string();
    till.move_base(".proofrun/policy.yml", &format!("sandbox: {{write: ['{shared}']}}"));
    let race = format!("echo >>{shared}/ran; (( $(wc -l <{shared}/ran) % 4 != 1 )) && ./price 20");
    let draft = verdict(CORRECT, [passes(&race, "1900")]);
    model.push([tries("api", &till, &draft).times(3), as_tried().times(3)]);
    till.verify().exits(2).says("both passed and failed");
    assert_eq!(cause(&till), "verdict");
    assert!(!model.saw("would be accepted, as"));
}

#[test]
fn a_fault_that_try_proves_is_recorded_only_if_the_agent_reports_it() {
    let (till, model) = scene("api", "", []);
    let fault = verdict(INCORRECT, [fails("./price 20", "2000", "1900")]);
    model.push([tries("api", &till, &fault), concludes(&discount_works())]);
    till.verify().exits(0);
    assert!(model.saw("would be accepted, as `confirmed_incorrect`"));
    assert!(till.record()["failures"].as_array().is_none_or(Vec::is_empty));

    model.push([as_tried(), tries("api", &till, &fault), as_tried()]);
    till.verify().exits(1).says("needs a call of `try`");
    assert_eq!(till.record()["failures"].as_array().unwrap().len(), 1);
}

#[test]
fn try_names_the_lines_that_did_not_run() {
    let (till, model) = scene("api", "", []);
    till.write("price", till.read("price") + "if [ $1 = 0 ]; then\n  echo empty\nfi\n");
    till.commit("Say when the basket is empty");
    model.push([tries("api", &till, &discount_works()), as_tried()]);
    till.verify().exits(0);
    assert!(model.saw("Ran 2 of 3 changed statements.") && model.saw("Not run: price:"));
}

#[test]
fn a_plain_prompt_has_only_a_plain_run() {
    let (till, model) = scene("api", "", [Step::say("Done.")]);
    till.spawn().flag("prompt", "Look.").exits(0);
    assert_eq!(model.last_request().tools(), ["run"]);
    assert!(!model.last_request().body.to_string().contains("\"both\""));
}

#[test]
fn a_command_has_a_third_repair_and_no_file_of_its_verdict_leaves_the_folder() {
    let till = till("");
    till.discount();
    let absolute = till.world().path("escaped");
    for path in ["../escaped", absolute.to_str().unwrap()] {
        let files = json!([{"path": path, "content": "x"}]);
        let run = till.verify_as(&with(&discount_works(), "files", files)).exits(2);
        run.says("refused 4 times").says("needs a plain relative path");
    }
    assert!(!absolute.exists());
    assert_eq!(till.prompts().matches("The head's 40 hex digits").count(), 4, "once a prompt");
}

#[test]
fn what_a_command_saves_as_an_artifact_is_kept() {
    let till = till("");
    till.discount();
    let agent = format!("echo seen >$PROOFRUN_ARTIFACTS/notes.txt; {}", answer(&discount_works()));
    let kept = till.verify_with(&agent).in_actions().exits(0).output("artifacts");
    assert_eq!(std::fs::read_to_string(format!("{kept}/command/notes.txt")).unwrap(), "seen\n");
}

#[test]
fn whole_outputs_are_compared_and_only_what_differs_is_shown() {
    let long = |count: u32| run_on("both", &format!("seq 30000; ./price {count}; seq 30000"));
    let (till, model) = scene("api", "", [long(20), long(1), concludes(&discount_works())]);
    till.verify().exits(0);
    let calls = model.requests();
    let differing = calls[1].latest();
    assert!(
        differing.contains("@@ line 30001 @@\n 29999\n 30000\n-cents 2000\n+cents 1900\n 1\n 2")
    );
    assert!(differing.len() < 500, "{differing}");
    assert!(calls[2].latest().contains("Both gave this"));
}

#[test]
fn both_sides_run_at_once_and_every_image_is_named() {
    let meet = "touch $PROOFRUN_FILES/$(./price 20 | tr -dc 0-9); \
        until [ -e $PROOFRUN_FILES/1900 -a -e $PROOFRUN_FILES/2000 ]; do sleep 0.02; done";
    let save = format!(
        "for name in a b c; do echo {PNG} | base64 -d >$PROOFRUN_ARTIFACTS/$name.png; done; \
         printf '\\377\\330\\377\\0%s' \"$(./price 20)\" >$PROOFRUN_ARTIFACTS/d.jpg"
    );
    let steps = [run_on("both", meet), run_on("both", &save), concludes(&discount_works())];
    let (till, model) = scene("api", "", steps);
    till.verify().exits(0);
    let calls = model.requests();
    assert!(calls[1].latest().contains("Both gave this:\nexit 0"));
    let sent = calls[2].body.to_string();
    for said in [
        "Image 1: d.jpg, on the base",
        "Image 2: d.jpg, on the head",
        "Image 4: b.png, the same on both",
        "left out: c.png, the same on both.",
    ] {
        assert!(sent.contains(said), "{said}");
    }
    assert_eq!(sent.matches("data:image/").count(), 4);
}

#[test]
fn an_image_whose_file_holds_a_secret_is_not_sent_to_the_model() {
    let (till, model) = scene("api", "sandbox: {env: [SHOP_TOKEN]}", []);
    till.world().set_env("SHOP_TOKEN", "Tok-91827364-abcdef");
    let save = format!("(echo {PNG} | base64 -d; echo $SHOP_TOKEN) >$PROOFRUN_ARTIFACTS/a.png");
    model.push([Step::run(save), concludes(&discount_works())]);
    till.verify().exits(0);
    assert!(model.saw("a.png (its file holds a secret)"));
    assert!(!model.last_request().body.to_string().contains("data:image"));
}

#[test]
fn a_build_has_the_files_that_it_reaches_without_naming_them() {
    let (till, model) = scene("api", "", []);
    model.push([
        Step::run("echo 'cp price built' >$PROOFRUN_FILES/step.sh"),
        call("api", "build", json!({"command": "bash $PROOFRUN_FILES/*.sh"})),
        concludes(&with(
            &verdict(CORRECT, [passes("./built 20", "1900")]),
            "files",
            json!([{"path": "step.sh"}]),
        )),
    ]);
    let log = till.verify().exits(0).text();
    assert!(model.saw("The head and the base are built."));
    assert_eq!(log.matches("verdict's build on the head.").count(), 1, "{log}");
}

#[test]
fn a_verdict_must_hold_without_the_note_that_is_dropped() {
    let till = till("");
    till.discount();
    let note = with(&fails("./price 20 >$TMPDIR/price", "right", "wrong"), "result", "note");
    let dependent = verdict(CORRECT, [note.clone(), passes("cat $TMPDIR/price", "1900")]);
    till.verify_as(&dependent).exits(2).says("do not hold without them");

    till.verify_as(&verdict(CORRECT, [note, passes("./price 20", "1900")])).exits(0);
    assert_eq!(till.record()["outcome"]["verdict"]["checks"].as_array().unwrap().len(), 1);
}
