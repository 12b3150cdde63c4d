//! `--agent api` against llama.cpp's server and a real model that is far too small to judge.

use testkit::till::Till;
use testkit::{Model, Step, World, tools};

use crate::cause;

#[test]
#[ignore = "runs a real model: run `cargo xtask test --slow`"]
fn a_real_server_takes_the_requests_and_a_broken_change_gets_no_pass() {
    let world = World::new();
    let template = world.write("template.jinja", include_str!("../../local-model/template.jinja"));
    let options = "--host 127.0.0.1 --port 0 --offline --no-webui --jinja --alias smollm2 \
        --threads 1 --parallel 1 --ctx-size 8192 --n-predict 64 --temp 0";
    let server = world.command(tools::path("llama-server")).args(options.split_whitespace());
    let server =
        server.flag("model", tools::gguf("smollm2")).flag("chat-template-file", template).start();
    let log = server.until_it_says("all slots are idle").text();
    let address = log.split_once("listening on ").unwrap().1.split_whitespace().next().unwrap();
    world.set_env("OPENAI_BASE_URL", format!("{address}/v1"));
    let api = ["--agent", "api", "--model", "smollm2"];
    let till = Till::new(&world, "limits: {minutes: 20, turns: 3, tokens: 12000}");

    // This model calls a tool only by imitation, so a scripted one starts the conversation.
    let teacher = Model::start([Step::run("ls"), Step::say("Done.")]);
    let lesson = till.spawn().args(api).args(["--slug", "pupil", "--on-idle", "sleep"]);
    let lesson = lesson.env("OPENAI_BASE_URL", format!("{}/v1", teacher.url()));
    lesson.flag("prompt", "List files.").exits(0);
    let again = till.queue_add().args(["--slug", "pupil", "--prompt", "List files.", "--wait"]);
    again.exits(0).says("$ ls");

    let long = till.spawn().args(api).flag("prompt", "It is so. ".repeat(3000));
    long.exits(1).says("does not fit the model's context").says("exceeds the available context");

    till.overcharge();
    let verified = till.verify().args(api).limit(std::time::Duration::from_secs(1300)).exits(2);
    let record = till.record();
    assert!(["agent", "verdict", "budget"].iter().any(|it| cause(&till) == *it), "{record}");
    assert_eq!(record["model"], "smollm2");
    let tokens = record["spend"]["input_tokens"].as_u64().unwrap();
    assert!((500..12_000 + 8192).contains(&tokens), "{record}");
    println!("{}", verified.never_says("HTTP 4").never_says("HTTP 5").text());
}
