//! A verdict from Murmur is replayed here when the job waits for it.

use testkit::murmur::{Reply, Tools, Via};
use testkit::{Cmd, Repo, Signal, Value, eventually, json};

use crate::{SLUG, Scene};

/// The check that `price` prints `cents`.
pub fn verdict(head: &str, cents: &str) -> Value {
    let check = json!({"name": "the price", "run": "cat price.txt", "expect": [cents], "saw": [],
        "result": "pass", "detail": ""});
    json!({"verdict": "confirmed_correct", "commit": head, "summary": "It is cheaper.",
        "alters_behaviour": true, "setup": "", "checks": [check], "missing": ""})
}

/// A repository on a branch whose one commit changes the price from 1000 to 900.
fn change(via: Via) -> (Scene, Repo, String) {
    let scene = Scene::new(via);
    let repo = scene.world.repo("app");
    repo.write(".proofrun/policy.yml", "setup: ls price.txt\ncontract: [price.txt]");
    repo.write(".proofrun/personas/verifier.md", "Prices are in cents.");
    repo.write("price.txt", "1000").commit("Set the price");
    let head = repo.branch("cheaper").write("price.txt", "900").commit("Lower the price");
    (scene, repo, head)
}

fn verify(repo: &Repo) -> Cmd {
    repo.spawn().in_actions().args(["--slug", SLUG, "--base", "main"])
}

fn push(repo: &Repo) -> Cmd {
    repo.queue_add().in_actions().args(["--slug", SLUG, "--head=HEAD", "--preempt", "--wait"])
}

#[test]
fn a_verdict_is_replayed_and_nothing_is_left_on_either_side() {
    for via in Via::ALL {
        let (scene, repo, head) = change(via);
        scene.murmur.reply(Reply::Json(verdict(&head, "900")));
        let file = scene.world.path("record.json");
        verify(&repo).flag("record-file", &file).flag("prompt", "Ten percent off").exits(0);
        let record: Value = serde_json::from_str(&scene.world.read(file)).unwrap();
        let facts = [&record["agent"], &record["evidence"], &record["results"][0]["label"]];
        assert_eq!(facts, ["murmur", "replayed", "new"]);

        let agent = scene.murmur.agent(SLUG);
        for part in [&head, &repo.rev("main"), "Ten percent off", "ls price.txt", "in cents"] {
            assert!(agent.prompts[0].contains(part), "{part}");
        }
        assert!(agent.settings.contains_key("output_schema"));
        assert_eq!(agent.phase, "CANCELED");
        let status = repo.verdict_gate().arg("status").env_remove("PROOFRUN_API_KEY");
        status.input("workspace", "").input("api-url", "").exits(0).says("no agents");
        scene.world.assert_no_processes();
    }
}

#[test]
fn evidence_that_does_not_replay_goes_back_three_times_and_never_passes() {
    let (scene, repo, head) = change(Via::Json);
    for cents in ["800", "900", "800", "800", "800", "800"] {
        scene.murmur.reply(Reply::Json(verdict(&head, cents)));
    }
    verify(&repo).exits(0);
    let prompts = scene.prompts().0;
    assert!(prompts.len() == 2 && prompts[1].contains(r#""800""#), "{prompts:?}");
    let run = verify(&repo).flag("force-new", "true").exits(2).says("refused 4 times");
    assert_eq!(run.output("outcome"), "error");
}

#[test]
fn a_push_wakes_the_same_agent_and_is_not_given_the_last_verdict() {
    for via in [Via::Json, Via::Cli] {
        let (scene, repo, first) = change(via);
        push(&repo).flag("tolerate-not-running", "true").exits(0).says("nothing was sent");
        scene.murmur.reply(Reply::Json(verdict(&first, "900")));
        let record = scene.world.path("record.json");
        verify(&repo).flag("on-idle", "sleep").flag("record-file", &record).exits(0);

        // The same tree needs no agent.
        repo.commit("Change nothing");
        push(&repo).flag("previous", &record).exits(0).says("Carried over");
        assert_eq!(scene.prompts().0.len(), 1);

        let second = repo.write("price.txt", "800").commit("Lower it again");
        scene.murmur.reply(Reply::Json(verdict(&second, "800")));
        let run = push(&repo).flag("previous", &record).exits(0);
        assert!(run.output("structured-output").contains(&second), "{run}");
        let agent = scene.murmur.agent(SLUG);
        assert_eq!((agent.prompts.len(), &*agent.phase), (2, "SLEEPING"));
        assert!(agent.prompts[1].contains("# Earlier checks"));
    }
}

#[test]
fn a_model_that_no_follow_up_can_carry_gets_a_new_agent() {
    let (scene, repo, head) = change(Via::Json);
    let scene = scene.asleep();
    scene.murmur.offers(Tools::Stdio).says(&format!("```json\n{}\n```", verdict(&head, "900")));
    push(&repo).flag("model", "gpt-large").exits(0).says("the agent is replaced");
    let settings = scene.murmur.agent(SLUG).settings;
    assert!(settings["model"] == "gpt-large" && !settings.contains_key("output_schema"));
}

#[test]
fn a_failed_agent_is_no_verdict_and_another_s_agent_is_not_ended() {
    let (scene, repo, _) = change(Via::Json);
    scene.murmur.reply(Reply::Error("out of credit".into()));
    assert_eq!(verify(&repo).exits(2).says("out of credit").output("outcome"), "error");

    let (scene, repo, _) = change(Via::Json);
    let scene = scene.asleep();
    verify(&repo).exits(2).says("is already running");
    assert_eq!(scene.murmur.agent(SLUG).phase, "SLEEPING");
}

#[test]
fn an_interrupted_job_ends_its_agent() {
    let (scene, repo, _) = change(Via::Json);
    let running = verify(&repo).start();
    eventually("it waits", || scene.murmur.take_names().contains(&"wait".into()));
    running.signal(Signal::INT);
    running.wait().exits(2);
    assert_eq!(scene.murmur.agent(SLUG).phase, "CANCELED");
    scene.world.assert_no_processes();
}

#[test]
fn without_a_wait_the_same_prompt_goes_in_one_call_even_from_a_hosted_runner() {
    let (scene, repo, head) = change(Via::Json);
    scene.world.set_env("RUNNER_ENVIRONMENT", "github-hosted");
    verify(&repo).flag("wait", "false").exits(0);
    assert_eq!(scene.murmur.take_names(), ["spawn"]);
    let unwaited = scene.prompts().0;
    scene.murmur.force_new_replaces().reply(Reply::Json(verdict(&head, "900")));
    verify(&repo).flag("force-new", "true").exits(0);
    assert_eq!(scene.prompts().0, unwaited);
}

#[test]
fn what_murmur_cannot_see_or_make_is_refused() {
    let (scene, repo, _) = change(Via::Json);
    for (flag, value) in [("record-file", "r"), ("artifacts-dir", "a"), ("sandbox", "true")] {
        verify(&repo).flag("wait", "false").flag(flag, value).exits(2).says(&format!("`--{flag}`"));
    }
    // Murmur's agent has a GitHub login, and would be given only this persona's prompt.
    let persona = "---\ndisallowedTools: ['Bash(gh pr merge*)']\n---\nBe brief.";
    scene.world.write("own/personas/verifier.md", persona);
    let policy = scene.world.write("own/policy.yml", "setup: ls price.txt");
    verify(&repo).flag("policy", policy).exits(2).says("put the persona in its catalog");
    verify(repo.write("price.txt", "1")).exits(2).says("uncommitted");
    assert!(scene.murmur.take_calls().is_empty());
}

#[test]
fn the_agent_is_told_the_variables_and_projects_that_the_replay_will_have() {
    let (scene, repo, _) = change(Via::Json);
    let policy = scene.world.write(
        "policy.yml",
        "env: {CURRENCY: euro}
projects:
  prices: {paths: [price.txt], build: make prices, setup: serve prices, contract: [prices.md]}
  web: {paths: [web], build: make web}",
    );
    verify(&repo).flag("policy", policy).flag("wait", "false").exits(0);
    let prompt = scene.prompts().0.remove(0);
    for part in [r#""CURRENCY":"euro""#, "make prices", "serve prices", "prices.md"] {
        assert!(prompt.contains(part), "{part}");
    }
    assert!(!prompt.contains("make web"));
}
