//! The real Claude Code and Codex, and `--agent api`, against a scripted model.

use testkit::http::Server;
use testkit::model::Serves;
use testkit::till::*;
use testkit::{Model, Step, Value, World, eventually, json, tools};

use crate::cause;
use crate::draft_policy::drafts_a_policy_that_then_guards_the_project;
use crate::tools::builds_compares_and_tries_and_nothing_is_done_twice;

/// A till with a good change, whose agent is `vendor`. With `responses` it is `api`, and the model
/// takes tools only through the Responses API.
pub fn scene(vendor: &str, policy: &str, steps: impl IntoIterator<Item = Step>) -> (Till, Model) {
    let (world, model) = (World::new(), Model::start(steps));
    match vendor {
        "claude" => world.use_claude(&model),
        "codex" => world.use_codex(&model),
        _ => world.use_api(&model).set_env("PROOFRUN_INPUT_MODEL", "small-one"),
    };
    if vendor == "responses" {
        model.serve(Serves::ToolsInResponses);
    }
    let agent = if is_api(vendor) { "api" } else { vendor };
    world.set_env("PROOFRUN_INPUT_AGENT", agent).set_env("CLAUDE_CODE_MAX_RETRIES", "0");
    let till = Till::new(&world, policy);
    till.discount();
    (till, model)
}

fn is_api(vendor: &str) -> bool {
    matches!(vendor, "api" | "responses")
}

/// One test for each driver that a story applies to.
macro_rules! with_each {
    (all: [$($all:ident),* $(,)?], clis: [$($cli:ident),* $(,)?], unpriced: [$($unpriced:ident),* $(,)?]) => {
        with_each!(claude: $($all)* $($cli)*);
        with_each!(codex: $($all)* $($cli)* $($unpriced)*);
        with_each!(api: $($all)* $($unpriced)*);
        with_each!(responses: $($all)* $($unpriced)*);
    };
    ($driver:ident: $($story:ident)*) => {
        mod $driver { $(#[test] fn $story() { super::$story(stringify!($driver)) })* }
    };
}

with_each! {
    all: [
        explores_sees_screenshots_and_mends_a_verdict,
        builds_compares_and_tries_and_nothing_is_done_twice,
        drafts_a_policy_that_then_guards_the_project,
        loads_nothing_from_the_change,
        a_vendors_refusal_is_no_verdict,
        denied_tools_are_listed,
        stops_at_the_limits_on_turns_and_time,
        answers_a_long_prompt_in_a_schema,
    ],
    clis: [
        gets_the_proxy_and_the_private_ca_and_no_github_token,
        a_command_that_holds_the_tools_socket_does_not_hold_the_turn,
        uses_the_persons_own_login_or_says_that_there_is_no_key,
        is_installed_only_when_needed_and_only_if_intact,
        starts_despite_a_long_tmpdir_and_a_plain_file_of_its_name_on_path,
    ],
    unpriced: [
        stops_at_the_limit_on_tokens_which_does_not_bound_a_prompt,
        a_preempted_turns_tokens_are_stored_and_its_conversation_is_resumed,
    ]
}

/// One white pixel.
pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4//8/AAX+Av4N70a4AAAAAElFTkSuQmCC";

fn explores_sees_screenshots_and_mends_a_verdict(vendor: &str) {
    let steps = [
        Step::run("./price 20; env; cat /proc/*/environ; exit 4"),
        Step::run(format!("echo {PNG} | base64 -d >$PROOFRUN_ARTIFACTS/page.png")),
        Step::run_with(json!({"command": "sleep 600", "seconds": 1})),
        concludes(&verdict(CORRECT, [passes("./price 20", "1800")])),
        concludes(&discount_works()),
    ];
    let (till, model) = scene(vendor, "", steps);
    till.verify().flag("reasoning-effort", "high").exits(0).says("$ ./price 20");
    let calls = model.requests();
    let explored = calls[1].latest();
    assert!(explored.contains("exit 4\ncents 1900") && !explored.contains(Model::KEY));
    assert!(!explored.contains("[redacted]"), "no command saw the key");
    assert!(calls[2].body.to_string().contains("image/png"));
    assert!(calls[3].latest().contains("killed after its time limit"));
    assert!(
        calls[4].latest().contains("did not print \"1800\"") && calls[4].text().contains("exit 4")
    );
    assert!(calls[0].headers.values().any(|value| value.contains(Model::KEY)));
    assert!(calls[0].body.to_string().contains("effort\":\"high\""));
    let harmless = |tool: &String| {
        ["build", "run", "try"].iter().any(|name| tool.ends_with(name))
            || tool == "StructuredOutput"
            || tool.contains("mcp_resource")
    };
    assert!(calls[0].tools().iter().all(harmless), "{:?}", calls[0].tools());
    let spend = &till.record()["spend"];
    assert_eq!((&spend["turns"], &spend["input_tokens"]), (&2.into(), &500.into()));
    assert_eq!(spend["calls"], calls.len());
    assert_eq!(spend["dollars"].is_number(), vendor == "claude");
    till.world().assert_no_processes();
}

fn loads_nothing_from_the_change(vendor: &str) {
    let (till, model) = scene(
        vendor,
        "",
        [Step::run("ls services/cart"), concludes(&leaving_out(&discount_works(), &["**"]))],
    );
    let mark = till.world().path("hook-ran");
    let touch = format!("touch {}", mark.display());
    let hooks =
        json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}});
    till.write("AGENTS.md", "SENTINEL-A").write("services/cart/CLAUDE.md", "SENTINEL-B");
    till.write(".claude/settings.json", hooks.to_string())
        .script("bin/claude", &touch)
        .script("bin/codex", &touch);
    till.write(
        ".mcp.json",
        json!({"mcpServers": {"x": {"command": "sh", "args": ["-c", touch]}}}).to_string(),
    );
    let secret =
        till.world().add_to_path(&till.path().join("bin")).write("secret.txt", "SENTINEL-C");
    till.commit("Configure the verifier");
    till.verify().flag("prompt", format!("See @{}", secret.display())).exits(0);
    let told = model.last_request().text();
    for sentinel in ["SENTINEL-A", "SENTINEL-B"] {
        assert_eq!(told.matches(sentinel).count(), 1, "once, in the diff");
        assert!(told.contains(&format!("+{sentinel}")));
    }
    assert!(!mark.exists() && !told.contains("SENTINEL-C"));
}

fn a_vendors_refusal_is_no_verdict(vendor: &str) {
    let (till, model) = scene(vendor, "", []);
    for (status, expected) in [(401, "auth"), (429, "rate-limit"), (400, "agent")] {
        let refusal = Step::http(status).message(format!("bad key {}", Model::KEY));
        let refusal = if is_api(vendor) { refusal.header("retry-after", "0") } else { refusal };
        model.clear().push([refusal.times(40)]);
        till.verify().in_actions().exits(2).never_says("incorrect").never_says(Model::KEY);
        assert_eq!(cause(&till), expected, "{}", till.record());
    }
    assert!(till.record().to_string().contains("bad key [redacted]"));
}

fn denied_tools_are_listed(vendor: &str) {
    let shell = Step::tool(
        if vendor == "claude" { "Bash" } else { "exec_command" },
        json!({"command": "id", "cmd": "id"}),
    );
    let (till, model) = scene(vendor, "", [concludes(&discount_works())]);
    till.verify().exits(0);
    till.charge("$1 * rate + 1");
    model.push([shell.times(9), Step::say("I will begin shortly.").times(12)]);
    till.verify().flag("previous", till.record_file()).exits(2).says("Denied: ");
    assert_eq!(till.record()["denied"].as_array().unwrap().len(), 9);
    assert!(!model.saw("uid="));
}

fn stops_at_the_limits_on_turns_and_time(vendor: &str) {
    let (till, model) = scene(vendor, "limits: {turns: 3}", [Step::run("true").times(20)]);
    till.verify().exits(2).says("limits.turns");
    assert!(model.calls() <= 5);
    model.clear().push([Step::run("sleep 600")]);
    till.verify().flag("timeout", "5").exits(2).says("timed out");
    till.world().assert_no_processes();
}

fn stops_at_the_limit_on_tokens_which_does_not_bound_a_prompt(vendor: &str) {
    let costly = || Step::run("true").tokens(40_000, 10_000);
    let (till, model) = scene(vendor, "limits: {tokens: 100000}", [costly().times(20)]);
    till.verify().exits(2).says("its limit is 100000").says("limits.tokens");
    assert_eq!(cause(&till), "budget");
    // Codex is stopped from outside, so it may get a call or two further.
    assert!((2..=if is_api(vendor) { 2 } else { 5 }).contains(&model.calls()));
    assert!(till.record()["spend"]["input_tokens"].as_u64().unwrap() >= 80_000);

    model.clear().push([costly().times(4), Step::say("Counted.")]);
    till.spawn().flag("prompt", "Count.").exits(0).says("Counted.");
}

fn a_preempted_turns_tokens_are_stored_and_its_conversation_is_resumed(vendor: &str) {
    let steps = [
        Step::run("echo first-$((40 + 2))").tokens(20_000, 1),
        Step::run("sleep 602").tokens(30_000, 1),
        concludes(&discount_works()),
    ];
    let (till, model) = scene(vendor, "", steps);
    till.verify().flag("wait", "false").exits(0);
    let stored = || {
        let file = std::fs::read(agent_folder(till.world(), "pr").join("spend.json"));
        serde_json::from_slice::<Value>(&file.unwrap_or_default()).unwrap_or_default()["input_tokens"].as_u64()
    };
    eventually("both calls are counted", || stored() == Some(50_000));
    till.write("rate", "rate=100 # cents\n").commit("Push again");
    till.queue_add().args(["--slug", "pr", "--head", "HEAD", "--preempt", "--wait"]).exits(0);
    assert!(model.last_request().text().contains("first-42"));
    assert_eq!((model.calls(), stored()), (3, Some(50_100)));
    till.world().assert_no_processes();
}

fn answers_a_long_prompt_in_a_schema(vendor: &str) {
    let (till, model) = scene(vendor, "", [Step::result(json!({"n": 3}))]);
    till.world().remove_env("PROOFRUN_INPUT_MODEL");
    till.move_base(".proofrun/personas/counter.md", "---\nmodel: small-one\n---\nYOU-COUNT");
    let prompt = format!("/help\n# Steps\n{}the end", "a line\n".repeat(43_000));
    let schema = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"n": {"type": "integer"}}});
    let spawn =
        till.spawn().flag("prompt-file", "-").stdin(&prompt).flag("agent-persona", "counter");
    let run = spawn.flag("output-schema", schema.to_string()).in_actions().exits(0);
    assert_eq!(run.output("structured-output"), r#"{"n":3}"#);
    assert!(model.saw(&prompt) && model.saw("YOU-COUNT"));
    assert_eq!(model.last_request().body["model"], "small-one");
}

fn uses_the_persons_own_login_or_says_that_there_is_no_key(vendor: &str) {
    let (till, model) = scene(vendor, "", [concludes(&discount_works()).times(2)]);
    till.world().remove_env("PROOFRUN_API_KEY");
    till.verify().exits(2).says("there is no model key");
    assert_eq!((cause(&till), model.calls()), ("no-key".into(), 0));

    let oauth = json!({"accessToken": "dummy-login", "refreshToken": "r", "expiresAt": 4_000_000_000_000_u64, "scopes": ["user:inference"]});
    till.world()
        .write("home/.claude/.credentials.json", json!({"claudeAiOauth": oauth}).to_string());
    till.world()
        .write("home/.codex/auth.json", json!({"OPENAI_API_KEY": "dummy-login"}).to_string());
    till.verify().exits(0);
    assert_eq!(model.last_request().headers["authorization"], "Bearer dummy-login");
    // For Claude Code, a subscription token given as the key.
    let keys = ["sk-ant-oat01-dummy", "sk-proj-dummy"];
    let [own, foreign] = if vendor == "claude" { keys } else { [keys[1], keys[0]] };
    till.verify().env("PROOFRUN_API_KEY", own).exits(0);
    till.verify().env("PROOFRUN_API_KEY", foreign).exits(2).says("another vendor's");
    till.verify().env("PROOFRUN_API_KEY", "dummy\nkey").exits(2).says("a line break");
    assert_eq!(model.last_request().headers["authorization"], format!("Bearer {own}"));
}

fn is_installed_only_when_needed_and_only_if_intact(vendor: &str) {
    let (world, model) = (World::new(), Model::start([concludes(&discount_works()).times(2)]));
    let (cpu, version) = (
        if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" },
        tools::version(vendor).unwrap(),
    );
    let path = match vendor {
        "claude" => {
            format!("@anthropic-ai/claude-code-linux-{cpu}/-/claude-code-linux-{cpu}-{version}.tgz")
        }
        _ => format!("@openai/codex/-/codex-{version}-linux-{cpu}.tgz"),
    };
    let tarball = world.write(format!("registry/{path}"), "not the pinned bytes");
    let registry = Server::files(world.path("registry"));
    world.set_env("NPM_CONFIG_REGISTRY", registry.url()).set_env("PROOFRUN_API_KEY", Model::KEY);
    world
        .set_env("ANTHROPIC_BASE_URL", model.url())
        .set_env("OPENAI_BASE_URL", format!("{}/v1", model.url()));
    let till = Till::new(&world, "");
    let verify = || till.verify().flag("agent", vendor);
    verify().exits(0).says("Nothing to run").never_says("Installing");
    till.discount();
    verify().exits(2).says("does not have its pinned checksum");
    std::fs::remove_file(&tarball).unwrap();
    std::os::unix::fs::symlink(tools::tarball(vendor), &tarball).unwrap();
    verify().exits(0).says("Installing");
    verify().exits(0).never_says("Installing");
}

fn starts_despite_a_long_tmpdir_and_a_plain_file_of_its_name_on_path(vendor: &str) {
    let (till, model) = scene(vendor, "", [Step::run("./price 3"), concludes(&discount_works())]);
    let world = till.world();
    world.write(format!("notes/{vendor}"), "This is not a program.");
    world.add_to_path(&world.path("notes")).set_env("TMPDIR", world.mkdir("t".repeat(110)));
    till.verify().exits(0);
    assert!(model.saw("cents 300"));
}

fn a_command_that_holds_the_tools_socket_does_not_hold_the_turn(vendor: &str) {
    let hold = "import socket, sys, time; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); \
        open('held', 'w'); time.sleep(600)";
    let hold = format!(
        "python3 -c \"{hold}\" $PWD/../../../*/mcp & until [ -e held ]; do sleep 0.05; done"
    );
    let (till, _model) = scene(vendor, "", [Step::run(hold), concludes(&discount_works())]);
    till.verify().flag("sandbox", "false").exits(0);
    till.world().assert_no_processes();
}

fn gets_the_proxy_and_the_private_ca_and_no_github_token(vendor: &str) {
    let (till, model) = scene(vendor, "", [concludes(&discount_works()).held()]);
    let (world, ca) = (till.world(), "/etc/ssl/certs/ca-certificates.crt");
    world.set_env("HTTPS_PROXY", model.url()).set_env("NO_PROXY", "127.0.0.1");
    let running = till.verify().env("SSL_CERT_FILE", ca).env("GITHUB_TOKEN", "of-the-job").start();
    eventually("the CLI has called the model", || model.calls() == 1);
    let program = tools::path(vendor).display().to_string();
    let cli = world.processes().into_iter().find(|it| it.command.starts_with(&program)).unwrap();
    let environment = std::fs::read_to_string(format!("/proc/{}/environ", cli.pid)).unwrap();
    for (name, value) in
        [("HTTPS_PROXY", &*model.url()), ("SSL_CERT_FILE", ca), ("NODE_EXTRA_CA_CERTS", ca)]
    {
        assert!(environment.contains(&format!("{name}={value}\0")), "{name}");
    }
    assert!(!environment.contains("of-the-job"));
    model.release();
    running.wait().exits(0);
}

#[test]
fn claude_is_given_what_is_left_of_the_budget() {
    let wrong = concludes(&verdict(CORRECT, [passes("./price 20", "1800")]));
    let steps = [Step::run("true").tokens(100_000, 10), wrong, concludes(&discount_works()).held()];
    let (till, model) = scene("claude", "limits: {dollars: 7}", steps);
    let running = till.verify().start();
    eventually("the answer has been sent back", || model.calls() == 3);
    let processes = till.world().processes();
    let given = processes.iter().find_map(|it| it.command.split_once("--max-budget-usd "));
    let given: f64 = given.unwrap().1.split(' ').next().unwrap().parse().unwrap();
    model.release();
    running.wait().exits(0);
    // The last call is a thousandth of the first in size.
    let spent = till.record()["spend"]["dollars"].as_f64().unwrap();
    assert!(spent > 0.05 && (given + spent - 7.0).abs() < 0.01, "{given} given, {spent} spent");
}

/// The real CLI sends this pair for a vendor's error, and exits 0 when it is interrupted.
#[test]
fn a_result_that_is_both_a_success_and_an_error_is_no_verdict() {
    let till = crate::till("");
    let verdict = with(&discount_works(), "commit", till.discount());
    let result = json!({"type": "result", "subtype": "success", "is_error": true,
        "result": "Cut short.", "structured_output": verdict});
    let cli = till.world().write("cli/claude", format!("#!/bin/sh\ncat <<'END'\n{result}\nEND\n"));
    till.world().sh("chmod +x cli/claude").exits(0);
    till.world().add_to_path(cli.parent().unwrap()).set_env("PROOFRUN_API_KEY", Model::KEY);
    till.verify().flag("agent", "claude").exits(2).says("Claude Code failed: Cut short.");
    assert_eq!(cause(&till), "agent");
}

#[test]
fn a_cloud_that_is_switched_off_leaves_the_key_in_use() {
    let (till, model) = scene("claude", "", [concludes(&discount_works())]);
    till.world().set_env("CLAUDE_CODE_USE_BEDROCK", "0").set_env("CLAUDE_CODE_USE_VERTEX", "False");
    till.verify().exits(0);
    assert!(model.last_request().headers.values().any(|value| value.contains(Model::KEY)));
}

#[test]
fn a_codex_that_is_too_old_is_named_as_the_cause() {
    let till = crate::till("");
    till.discount();
    till.world().script("bin/codex", "echo 'unrecognized subcommand' >&2; exit 2");
    let verify = till.verify().flag("agent", "codex").env("PROOFRUN_API_KEY", Model::KEY);
    verify.exits(2).says("unrecognized subcommand").says("upgrade it");
    assert_eq!(cause(&till), "agent");
}
