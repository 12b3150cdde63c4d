//! Each input reaches Murmur, or is refused by name.

use testkit::murmur::{Murmur, Tools, Via};
use testkit::{World, json};

use crate::{SLUG, Scene};

const PROMPT: &str = "--help\n# Steps\n$(touch x) \"é\"";
const SCHEMA: &str = r#"{"type":"object"}"#;

#[test]
fn every_input_reaches_murmur_by_every_route() {
    for scene in Scene::each() {
        scene.murmur.offers(Tools::Full);
        scene.world.write("schema.json", format!("\u{feff}{SCHEMA}"));
        let inputs = [
            ("agent-persona", "verifier"),
            ("expected-output", "pr"),
            ("output-schema", "@schema.json"),
            ("on-idle", "keep-alive"),
            ("force-new", "true"),
            ("model", "large"),
            ("reasoning-effort", "XHigh"),
            ("purpose", "Checks things"),
            ("tags", " ci, ,pr-7,"),
            ("wait", "false"),
        ];
        inputs.iter().fold(scene.spawn(PROMPT), |cmd, (name, it)| cmd.input(name, it)).exits(0);
        let mut expected = json!({
            "slug": SLUG, "workspace": "shop", "description": PROMPT, "agent": "verifier",
            "out": "pr", "output_schema": SCHEMA, "on_idle": "keep_alive", "force_new": true,
            "model": "large", "reasoning_effort": "xhigh", "purpose": "Checks things",
            "tags": ["ci", "pr-7"],
        });
        assert_eq!(json!(scene.murmur.agent(SLUG).settings), expected);

        let send = scene.queue_add("more").flag("agent-persona", "reviewer");
        send.flag("model", "small").flag("reasoning-effort", "none").exits(0);
        (expected["agent"], expected["model"]) = ("reviewer".into(), "small".into());
        expected["reasoning_effort"] = "none".into();
        assert_eq!(json!(scene.murmur.agent(SLUG).settings), expected);
    }
}

#[test]
fn the_actions_defaults_are_sent_since_murmurs_own_differ() {
    for scene in Scene::each() {
        scene.spawn("go").flag("wait", "false").exits(0);
        let settings = scene.murmur.agent(SLUG).settings;
        assert_eq!([&settings["on_idle"], &settings["out"]], ["terminate", "respond"]);
    }
}

#[test]
fn an_input_that_the_server_would_drop_is_refused_before_any_effect() {
    let scene = Scene::new(Via::Json).working();
    let send = || scene.queue_add("more").flag("tolerate-not-running", "true");
    for (flag, value) in [("model", "small"), ("reasoning-effort", "low")] {
        send().flag("preempt", "true").flag(flag, value).exits(2).says(&format!("`--{flag}`"));
    }
    scene.murmur.offers(Tools::Hosted);
    for (flag, value) in [("force-new", "true"), ("tags", "ci")] {
        scene.spawn("go").flag(flag, value).exits(2).says(&format!("`--{flag}`"));
    }
    send().flag("preempt", "true").exits(2).says("`--preempt`");
    assert!(scene.murmur.take_names().iter().all(|name| name == "tools/list"));
    send().exits(2).says("no `queue_add` tool");
    scene.kill().exits(2).says("no `kill` tool");
}

#[test]
fn inputs_for_local_agents_are_refused_on_murmur() {
    let scene = Scene::new(Via::Json);
    for (flag, value) in [("agent", "codex"), ("agent-command", "cat"), ("sandbox", "false")] {
        for command in [scene.spawn("go"), scene.queue_add("go")] {
            command.flag(flag, value).exits(2).says(&format!("cannot honour `--{flag}`"));
        }
    }
    for mode in ["ultra", "persistent"] {
        for command in [scene.spawn("go"), scene.queue_add("go")] {
            command.flag("reasoning-effort", mode).exits(2).says(&format!("effort {mode}`"));
        }
    }
    scene.spawn("go").flag("policy", "policy.yml").exits(2).says("cannot honour `--policy`");
    scene.spawn("go").flag("owned", "src").exits(2).says("`--owned`");
    assert!(scene.murmur.take_calls().is_empty());
}

#[test]
fn inputs_for_murmur_are_refused_without_a_workspace() {
    let world = World::new();
    let kill = || world.kill().flag("slug", SLUG).input("workspace", "");
    kill().flag("api-url", "http://127.0.0.1:1").exits(2).says("`--api-url` is for Murmur");
    kill().flag("api-address", "127.0.0.1:1").exits(2).says("`--api-address` is for Murmur");
    kill().env("PROOFRUN_API_KEY", Murmur::KEY).exits(2).says("`--workspace`");
}

#[test]
fn a_bad_address_or_key_is_refused_before_any_call() {
    let scene = Scene::new(Via::Cli);
    let url = scene.murmur.url();
    scene.kill().flag("api-address", &url).exits(2).says("not a host and port");
    scene.kill().flag("api-address", "127.0.0.1:1").flag("api-url", &url).exits(2).says("two ways");
    scene.kill().flag("api-url", "http://murmur.invalid").exits(2).says("unencrypted");
    for key in ["", "sk-ant-dummy", "gsk_dummy"] {
        scene.kill().env("PROOFRUN_API_KEY", key).exits(2).says("no Murmur key");
    }
    assert!(scene.murmur.take_calls().is_empty());
    let kill = scene.kill().env("PROOFRUN_API_KEY", "gsk_dummy");
    kill.env("MURMUR_API_KEY", Murmur::KEY).exits(0);
}

#[test]
fn the_cli_gets_the_key_in_its_environment_and_no_other_secret() {
    for via in [Via::Cli, Via::Docker] {
        let scene = Scene::new(via);
        let spawn = scene.spawn("go").flag("wait", "false").flag("api-address", "127.0.0.1:1");
        let others = ["GITHUB_TOKEN", "ANTHROPIC_API_KEY", "ACTIONS_RUNTIME_TOKEN"];
        spawn.envs(others.map(|name| (name, "another-secret"))).exits(0).never_says(Murmur::KEY);
        let call = scene.murmur.take_calls().remove(0);
        let line = call.argv.join(" ");
        let arguments = "spawn --json --workspace=shop --agent= --out=respond --on-idle=terminate \
            --force-new=false --model= --reasoning-effort= --purpose= --output-schema= -- helper go";
        assert!(line.ends_with(arguments) && !line.contains(Murmur::KEY), "{line}");
        assert_eq!(call.env["MURMUR_API_KEY"], Murmur::KEY);
        assert_eq!(call.env["MURMUR_API_ADDRESS"], "127.0.0.1:1");
        assert!(!call.env.values().any(|value| value == "another-secret"));
    }
}

#[test]
fn with_no_cli_and_no_docker_the_error_names_each_route() {
    let scene = Scene::new(Via::Cli);
    let kill = scene.kill().env("PATH", scene.world.mkdir("empty"));
    kill.exits(2).says("neither `murmur` nor `docker`").says("`api-url`");
}

#[test]
fn a_long_prompt_goes_whole_over_http_and_is_refused_by_the_cli() {
    let prompt = "é ".repeat(100_000);
    let spawn = |scene: &Scene| {
        let file = scene.world.write("prompt", &prompt);
        scene.world.spawn().args(["--slug", SLUG, "--wait=false"]).flag("prompt-file", file)
    };
    let scene = Scene::new(Via::Json);
    spawn(&scene).exits(0);
    assert!(scene.prompts().0 == [prompt.as_str()]);
    spawn(&Scene::new(Via::Cli)).exits(2).says("131071 bytes").says("`api-url`");
}

#[test]
fn an_answer_stays_text_and_loses_its_secrets() {
    let scene = Scene::new(Via::Json);
    scene.murmur.says(&format!("::error::no\nphase=x\nEOF\n{}", Murmur::KEY));
    let run = scene.spawn("go").exits(0).never_says(Murmur::KEY);
    assert_eq!(run.output("response"), "::error::no\nphase=x\nEOF\n[redacted]");
    assert!(!run.text().contains("::error::"), "{run}");
}

#[test]
fn the_output_schema_is_checked_here_too() {
    let scene = Scene::new(Via::Json);
    let spawn = || scene.spawn("go").flag("output-schema", SCHEMA).flag("force-new", "true");
    scene.murmur.says("CONFIRMED CORRECT").says("```json\n{\"a\": 1}\n```");
    let run = spawn().exits(1).says("prose");
    assert_eq!([run.output("is-error"), run.output("structured-output")], ["true", ""]);
    assert_eq!(spawn().exits(0).output("structured-output"), r#"{"a":1}"#);
}

#[test]
fn an_invalid_proxy_is_named_by_the_variable_that_holds_it() {
    let scene = Scene::new(Via::Json);
    let kill = scene.kill().flag("api-url", "https://murmur.invalid");
    kill.env("ALL_PROXY", "gopher://:::").exits(2).says("correct ALL_PROXY");
}
