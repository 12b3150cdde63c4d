//! Only a tree that was run is merged.

use std::sync::mpsc;
use std::time::Duration;

use testkit::github::Effect;
use testkit::till::{self, CORRECT};

use crate::scene::{CLAIM, GateCmd, Scene, line};

/// A pull request whose pass is stored, and whose base has then gained `file`.
pub fn moved(policy: &str, file: &str) -> Scene {
    let pr = Scene::with_policy(policy);
    pr.allow_replays();
    pr.gate(&pr.pass()).gives(0, "verified");
    pr.github.commit("main", &[(file, "")]);
    pr
}

pub fn look_again(pr: &Scene) -> testkit::Cmd {
    pr.gate_on(&pr.workflow_run_event()).replaying()
}

#[test]
fn one_replay_is_started_for_a_tip_unless_a_person_runs_the_job_again() {
    let pr = moved("", "other.py");
    for _ in 0..2 {
        look_again(&pr).gives(0, "replaying");
    }
    let [event] = pr.github.take_dispatches().try_into().unwrap();
    assert_eq!(
        (pr.state().as_str(), &event.payload["ref"]),
        ("success", &"refs/heads/main".into())
    );
    let plan = pr.plan(&event).gives(0, "moved-base");
    assert_eq!((plan.output("base"), plan.output("fresh")), (pr.base(), "false".into()));

    look_again(&pr).env("GITHUB_RUN_ATTEMPT", "2").gives(0, "replaying");
    assert_eq!((pr.github.take_dispatches().len(), pr.merges().len()), (1, 0));

    pr.push(&[("more.py", "")]);
    assert_eq!(pr.plan(&event).gives(0, "superseded").output("action"), "skip");
    pr.gate_on(&event).replaying().gives(1, "superseded");
}

#[test]
fn skipped_paths_an_acceptance_and_the_policy_each_let_a_moved_base_through() {
    let (skipped, accepted) = (moved("", "NEWS.md"), moved("", "other.py"));
    let allowed = moved("merge: {moved-base: merge}", "other.py");
    accepted.accept("maintainer").gives(0, "accepted");
    for pr in [skipped, accepted, allowed] {
        assert_eq!(look_again(&pr).exits(0).output("merged"), "true");
    }
}

#[test]
fn a_contract_a_rewind_and_a_list_that_may_be_cut_short_are_all_moves() {
    look_again(&moved("contract: [API.md]", "API.md")).gives(0, "replaying");

    let pr = moved("", "NEWS.md");
    let names: Vec<_> = (0..300).map(|n| format!("docs/{n}.md")).chain(["z.py".into()]).collect();
    pr.github.commit("main", &names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>());
    look_again(&pr).gives(0, "replaying");

    let pr = Scene::new();
    let before = pr.base();
    pr.allow_replays();
    pr.github.commit("main", &[("needed.py", "")]);
    let record = pr.pass();
    pr.github.state().git.set("refs/heads/main", &before);
    pr.gate(&record).replaying().gives(0, "replaying");
}

#[test]
fn a_gate_that_keeps_losing_the_race_holds_the_merge() {
    let pr = moved("", "other.py");
    look_again(&pr).gives(0, "replaying");
    for round in 1..=8 {
        let ([event], record) = (pr.github.take_dispatches().try_into().unwrap(), pr.pass());
        pr.github.commit("main", &[("other.py", &round.to_string())]);
        let gate = pr.gate_on(&event).input("record", line(&record)).replaying();
        gate.gives(0, if round < 8 { "replaying" } else { "moved-base" });
    }
    assert!(pr.github.take_dispatches().is_empty() && pr.merges().is_empty());
    pr.shows(&["merge queue"]);
}

#[test]
fn an_older_workflow_has_its_branch_updated_and_is_told_how_to_upgrade() {
    for has_trigger in [false, true] {
        let pr = moved("", "other.py");
        let mut gate = look_again(&pr);
        if has_trigger {
            gate = gate.merging();
        } else {
            pr.github.state().dispatchable.clear();
        }
        gate.gives(0, "branch-updated");
        assert!(pr.merges().is_empty());
        pr.gate(&pr.pass()).merging().gives(0, "verified");
        pr.shows(&["`workflow_dispatch`", "`actions: write`"]);
        assert_eq!(pr.merges().len(), 1);
    }
}

#[test]
fn a_preview_and_a_claim_merge_only_once_the_head_contains_the_base() {
    for is_claim in [false, true] {
        let pr = moved("", "other.py");
        for reason in ["branch-updated", "verified"] {
            let mut record = pr.pass();
            record["subject"]["preview"] = "https://preview.example.com".into();
            let gate = match is_claim {
                true => pr
                    .gate_on(&pr.event("synchronize"))
                    .input("verdict", CLAIM)
                    .input("head", pr.head()),
                false => pr.gate(&record),
            };
            gate.replaying().gives(0, reason);
        }
        assert_eq!((pr.github.take_dispatches().len(), pr.merges().len()), (0, 1));
    }
}

#[test]
fn a_base_that_moves_while_the_merge_is_being_noted_is_seen() {
    let pr = moved("", "NEWS.md");
    let github = pr.github.clone();
    pr.github.fault(
        "PATCH /comments/",
        1,
        Effect::before(move || drop(github.commit("main", &[("late.py", "")]))),
    );
    look_again(&pr).gives(0, "replaying");
    assert_eq!(pr.github.count("PUT /merge"), 0);
}

#[test]
fn a_lock_that_a_killed_gate_left_is_taken_over_by_one_gate_and_removed() {
    let pr = Scene::new();
    let tip = pr.base();
    let locks = [0, 1].map(|number| format!("refs/proofrun/lock/{tip}-{number}"));
    pr.github.state().git.set(&locks[0], &tip);
    // An answer that says nothing about the lock is no leave to merge.
    pr.github.fault("POST /git/refs", 1, Effect::status(502, "Bad Gateway"));
    // Another gate that gives up at the same moment must find the next lock taken.
    let (github, next, (send, seen)) = (pr.github.clone(), locks[1].clone(), mpsc::channel());
    let look = move || send.send(github.state().git.tip(&next)).unwrap();
    pr.github.fault("PUT /merge", 1, Effect::before(look));
    pr.gate(&pr.pass())
        .merging()
        .input("merge-wait", "0s")
        .gives(0, "verified")
        .says("another gate's merge");
    assert_eq!(seen.try_recv(), Ok(Some(tip)));
    let left = locks.map(|lock| pr.github.state().git.tip(&lock));
    assert_eq!((pr.merges().len(), left), (1, [None, None]));
}

#[test]
fn a_gate_that_may_not_create_a_lock_merges_without_waiting_and_deletes_nobodys() {
    for (status, message) in [(403, "Resource not accessible"), (422, "Reference update failed")] {
        let pr = Scene::new();
        pr.github.fault("POST /git/refs", 100, Effect::status(status, message));
        let run = pr.gate(&pr.pass()).merging().gives(0, "verified").says("without a lock");
        assert!(!run.text().contains("another gate"), "{run}");
        assert_eq!((pr.merges().len(), pr.github.count("DELETE /git/refs")), (1, 0));
    }
}

#[test]
fn nothing_is_merged_while_github_does_not_say_who_has_the_lock() {
    for (status, message) in [(502, "Bad Gateway"), (409, "Git Repository is unavailable")] {
        let pr = Scene::new();
        pr.github.fault("POST /git/refs", 100, Effect::status(status, message));
        pr.gate(&pr.pass()).merging().gives(2, "merge-refused");
        pr.shows(&[message]);
        assert_eq!((pr.state().as_str(), pr.github.count("PUT /merge")), ("success", 0));
    }
}

#[test]
fn a_forks_branch_is_never_updated_since_that_would_only_lose_its_pass() {
    let pr = Scene::fork("");
    pr.github.state().rules.up_to_date = true;
    pr.github.commit("main", &[("other.py", "")]);
    pr.accept("maintainer").merging().gives(0, "behind");
    assert_eq!((pr.github.count("PUT /update-branch"), pr.state().as_str()), (0, "success"));
}

#[test]
fn five_that_pass_together_all_land_each_on_a_tree_that_was_run_and_with_no_agent() {
    let scene = Scene::new();
    scene.allow_replays();
    let open =
        |n| scene.beside(&format!("part-{n}"), &[(&format!("part{n}.py"), "print(40 + 2)\n")]);
    let pulls: Vec<_> = (0..5).map(open).collect();
    let mut jobs: Vec<_> = pulls.iter().map(|pr| (pr.number, pr.event("opened"))).collect();
    let mut rounds = 0;
    while !jobs.is_empty() {
        let verify = |(number, event): &(u64, _)| {
            let n = pulls.iter().position(|pr| pr.number == *number).unwrap();
            let verdict =
                till::verdict(CORRECT, [till::passes(&format!("python3 part{n}.py"), "42")]);
            let agent = if rounds == 0 { till::answer(&verdict) } else { "exit 1".into() };
            let spawn = scene.world.spawn().args(["--agent", "command", "--agent-command", &agent]);
            let run = pulls[n].verify_step(spawn, event, &format!("runner-{rounds}")).exits(0);
            pulls[n].gate_on(event).input("record", run.output("record")).replaying()
        };
        let gates: Vec<_> = jobs.iter().map(verify).collect();
        // Slow answers make the gates overlap.
        scene.github.state().delay = Duration::from_millis(20);
        for gate in gates.into_iter().map(|gate| gate.start()).collect::<Vec<_>>() {
            gate.wait().exits(0);
        }
        scene.github.state().delay = Duration::ZERO;
        let number = |event: &testkit::github::Event| {
            event.payload["inputs"]["replay-pull"].as_str().unwrap().parse().unwrap()
        };
        jobs = scene
            .github
            .take_dispatches()
            .into_iter()
            .map(|event| (number(&event), event))
            .collect();
        rounds += 1;
    }
    assert_eq!(rounds, 5);
    let main = scene.checkout(&[]);
    for pr in &pulls {
        let [merge] = pr.merges().try_into().unwrap();
        assert_eq!(pr.stored()["subject"]["tree"], main.rev(&format!("{}^{{tree}}", merge.commit)));
    }
}

#[test]
fn a_finding_is_put_on_the_heads_line_when_the_base_has_edited_that_file_too() {
    let scene = Scene::new();
    let program = |top: &str, rate| format!("{top}n = 10\n\n\n\nprint(n * {rate})\n");
    scene.github.commit("main", &[("cost.py", &program("", 100))]);
    let pr = scene.beside("raise", &[("cost.py", &program("", 110))]);
    pr.github.commit("main", &[("cost.py", &program("import os\nimport sys\n", 100))]);

    let finding = |run, at| till::with(&till::fails(run, "1000", "1100"), "at", at);
    let on_the_bases_line =
        till::with(&finding("python3 ./cost.py", "cost.py:2"), "name", "imports");
    let checks = [finding("python3 cost.py", "cost.py:7"), on_the_bases_line];
    let agent = till::answer(&till::verdict(till::INCORRECT, checks));
    // The second verification only replays the failures that the first has proven.
    for (runner, agent) in [("first", agent.as_str()), ("second", "exit 1")] {
        let event = pr.event("synchronize");
        let spawn = pr.world.spawn().args(["--agent", "command", "--agent-command", agent]);
        let record = pr.verify_step(spawn, &event, runner).exits(0).output("record");
        let run = pr.gate_on(&event).input("record", record).gives(1, "incorrect");
        assert_eq!(run.text().matches("::error file=").count(), 1, "{run}");
        run.says("::error file=cost.py,line=5,").says("at cost.py:5");
        let link = format!("/blob/{}/cost.py#L5\"><code>cost.py:5</code>", pr.head());
        pr.shows(&[&link, "<code>cost.py:2, once merged</code>"]);
    }
}
