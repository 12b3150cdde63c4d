//! Whole workflows under act, on a hosted runner that has Docker and no `murmur`.

use testkit::github::{FakeGitHub, Pull};
use testkit::murmur::{Murmur, Reply, Via};
use testkit::runner::Runner;
use testkit::{Cmd, json};

use crate::Scene;
use crate::verify::verdict;

const SLUG: &str = "verify-4242-pr-7";

struct Stage {
    murmur: Murmur,
    pull: Pull,
    runner: Runner,
}

impl Stage {
    fn new(workflow: &str) -> Self {
        let Scene { world, murmur } = Scene::new(Via::Docker);
        world.remove_env("PROOFRUN_INPUT_WORKSPACE");
        let github = FakeGitHub::start(&[("price.txt", "1000")]);
        let pull = github.open("cheaper", &[("price.txt", "900")]);
        Self { murmur, pull, runner: Runner::new(&world, &github, workflow) }
    }

    fn on(&self, action: &str) -> Cmd {
        self.pull.edit(|pull| pull.closed = action == "closed");
        (self.runner.on(&self.pull.event(action)))
            .flag("secret", format!("MURMUR_API_KEY={}", Murmur::KEY))
            .flag("var", format!("MURMUR_WORKSPACE={}", Murmur::WORKSPACE))
            .flag("env", "RUNNER_ENVIRONMENT=github-hosted")
    }

    fn passed(&self) -> bool {
        self.pull.status("proofrun").is_some_and(|status| status.state == "success")
    }
}

#[test]
fn a_workflow_for_murmur_actions_needs_only_its_uses_lines_changed() {
    let theirs = include_str!("murmur-actions.yml");
    let change = |line: &str| match line.contains("uses: ") {
        true => {
            line.replace("prassoai/murmur-actions", "OWNER/proofrun").replace("v1", "RELEASE_SHA")
        }
        false => line.to_owned(),
    };
    let it = Stage::new(&theirs.split_inclusive('\n').map(change).collect::<String>());
    it.murmur.reply(Reply::Json(json!({"works": true})));
    it.on("opened").exits(0).says(&format!("{SLUG} PHASE_SLEEPING, Done. false, works=true"));
    assert_eq!(it.murmur.agent(SLUG).settings["tags"], json!(["ci", "pr-verify"]));

    let second = it.pull.push(&[("price.txt", "800")]);
    it.on("synchronize").exits(0);
    let agent = it.murmur.agent(SLUG);
    assert_eq!(agent.prompts[1..], [format!("The head is now {second}.")]);
    assert_eq!(agent.settings["model"], "small");

    it.on("closed").exits(0);
    assert_eq!(it.murmur.agent(SLUG).phase, "CANCELED");

    // With no live agent, a push falls through to a spawn.
    it.on("synchronize").exits(0);
    assert_eq!(it.murmur.agent(SLUG).prompts, [format!("Verify {second}.")]);
}

#[test]
fn the_example_keeps_one_verifier_and_replays_its_verdicts() {
    let it = Stage::new(include_str!("../../../examples/workflows/murmur.yml"));
    it.murmur.reply(Reply::Json(verdict(&it.pull.head(), "900")));
    it.on("opened").exits(0);
    assert!(it.passed() && it.pull.report().body.contains("replayed with no model"));

    let second = it.pull.push(&[("price.txt", "800")]);
    it.murmur.reply(Reply::Json(verdict(&second, "800")));
    it.on("synchronize").exits(0);
    assert!(it.passed());
    assert_eq!(it.murmur.agent(SLUG).prompts.len(), 2);

    it.on("closed").exits(0);
    assert_eq!(it.murmur.agent(SLUG).phase, "CANCELED");
}

#[test]
fn a_workflow_collects_a_verdict_that_no_job_waited_for() {
    let it = Stage::new(include_str!("../../../examples/workflows/murmur-no-replay.yml"));
    it.murmur.reply(Reply::Json(verdict(&it.pull.head(), "900")));
    it.on("opened").exits(0);
    assert!(it.passed() && it.pull.report().body.contains("Claimed"));

    let second = it.pull.push(&[("price.txt", "800")]);
    it.murmur.reply(Reply::Json(verdict(&second, "800")));
    it.on("synchronize").exits(0);
    assert!(it.passed());

    it.on("closed").exits(0);
    assert_eq!(it.murmur.agent("verify-pr-7").phase, "CANCELED");
}
