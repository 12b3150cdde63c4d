//! Finding and writing the one comment.

use std::sync::{Arc, Barrier};

use testkit::github::{BOT, Effect};

use crate::scene::{GateCmd, Scene};

#[test]
fn the_comment_is_found_on_a_later_page_and_an_unread_page_is_not_an_empty_one() {
    let pr = Scene::new();
    let chat = |count| (0..count).for_each(|n| drop(pr.say("author", &format!("Remark {n}"))));
    chat(214);
    pr.gate(&pr.fail()).gives(1, "incorrect");
    chat(25);
    pr.writes();
    pr.github.fault("GET comments?per_page=100&page=3", 1, Effect::status(404, "Not Found"));
    pr.gate(&pr.pass()).gives(2, "gate-error");
    assert_eq!(pr.writes(), 0);
    pr.github.fault("GET comments?per_page=100&page=3", 1, Effect::status(502, "Bad Gateway"));
    pr.gate(&pr.pass()).gives(0, "verified");
    assert_eq!((pr.comments().len(), pr.comments()[214].id), (240, pr.report().id));
    pr.shows(&["Confirmed correct"]);
}

#[test]
fn the_same_accounts_other_comments_are_untouched() {
    let pr = Scene::new();
    pr.say(BOT, "Coverage: 91%\n<!-- proofrun:proofrun -->");
    pr.gate(&pr.fail()).input("name", "proofrun-ui").gives(1, "incorrect");
    let others = pr.comments();
    pr.gate(&pr.untestable()).gives(1, "not-testable");
    pr.gate(&pr.pass()).merging().gives(0, "checks-failing").says("proofrun-ui");
    assert_eq!((pr.comments().len(), &pr.comments()[..2]), (3, &others[..]));
    assert_eq!(
        (pr.status("proofrun-ui").unwrap().state.as_str(), pr.state().as_str()),
        ("failure", "success")
    );
}

#[test]
fn a_persons_copy_of_the_comment_is_neither_edited_nor_read() {
    let pr = Scene::new();
    pr.gate(&pr.pass()).gives(0, "verified");
    let copy = pr.say("maintainer", &pr.report().body);
    pr.github.state().comments.remove(0);
    pr.gate_on(&pr.workflow_run_event()).merging().gives(1, "not-verified");
    pr.gate(&pr.fail()).gives(1, "incorrect");
    pr.shows(&["Confirmed incorrect"]);
    assert_eq!((&pr.comments()[0], pr.merges().len()), (&copy, 0));
}

#[test]
fn a_comment_deleted_just_before_its_edit_is_made_again() {
    let pr = Scene::new();
    pr.gate(&pr.fail()).gives(1, "incorrect");
    let github = pr.github.clone();
    pr.github.fault("PATCH /comments/", 1, Effect::before(move || github.state().comments.clear()));
    pr.gate(&pr.pass()).gives(0, "verified");
    pr.shows(&["Confirmed correct"]);
}

#[test]
fn a_creation_whose_reply_is_lost_is_not_repeated() {
    let pr = Scene::new();
    pr.github.fault("POST /comments", 1, Effect::HangUp);
    pr.gate(&pr.pass()).merging().gives(0, "verified");
    assert_eq!(
        (pr.github.count("POST /comments"), pr.comments().len(), pr.merges().len()),
        (1, 1, 1)
    );
}

#[test]
fn two_gates_that_both_create_a_comment_leave_one_with_the_newer_record() {
    for newer_passes in [false, true, false, true] {
        let pr = Scene::new();
        let records = if newer_passes { [pr.fail(), pr.pass()] } else { [pr.pass(), pr.fail()] };
        // Neither gate's first write is served until both have read that there is no comment.
        let both = Arc::new(Barrier::new(2));
        pr.github.fault("POST /repos/", 2, Effect::before(move || _ = both.wait()));
        for gate in records.each_ref().map(|record| pr.gate(record).start()) {
            gate.wait();
        }
        assert_eq!(pr.stored()["created"], records[1]["created"]);
        assert_eq!(pr.state(), if newer_passes { "success" } else { "failure" });
    }
}

#[test]
fn gates_on_either_side_of_a_merge_do_not_delete_each_others_comment() {
    let pr = Scene::new();
    let record = pr.pass();
    pr.gate(&record).gives(0, "verified");
    let oldest = pr.report();
    pr.say(BOT, &oldest.body);

    // One gate has read the open pull request and is about to delete the duplicate. Meanwhile the
    // pull request is merged, and a second gate finds it closed with both comments still there.
    let (racer, same) = (pr.clone(), record.clone());
    let race = move || {
        racer.edit(|pull| (pull.closed, pull.merge_commit) = (true, Some("1".repeat(40))));
        racer.gate(&same).gives(0, "already-merged");
    };
    pr.github.fault("DELETE /comments/", 1, Effect::before(race));
    pr.gate(&record).exits(0);
    pr.github.clear_faults();
    assert_eq!(pr.comments().iter().map(|it| it.id).collect::<Vec<_>>(), [oldest.id]);
}

#[test]
fn on_a_closed_pull_request_the_oldest_comment_is_kept_with_the_newest_report() {
    let pr = Scene::new();
    pr.gate(&pr.fail()).gives(1, "incorrect");
    let (oldest, newer) = (pr.report(), pr.pass());
    pr.gate(&newer).gives(0, "verified");
    pr.say(BOT, &pr.report().body);
    pr.github.state().comments[0].body = oldest.body;
    pr.edit(|pull| pull.closed = true);
    pr.gate(&newer).gives(1, "closed");
    assert_eq!((pr.report().id, &pr.stored()["created"]), (oldest.id, &newer["created"]));
    pr.shows(&["Confirmed correct"]);
}

#[test]
fn the_summary_lists_denied_tools_and_cost_and_the_wake_marker_can_be_set() {
    let pr = Scene::new();
    let mut record = pr.fail();
    record["denied"] = vec!["Read: /etc/hosts", "WebFetch"].into();
    record["spend"]["calls"] = 14.into();
    record["time_spent"] =
        testkit::json!({"building_ms": 20_100, "checks_ms": 40, "model_ms": 9_800});
    let run = pr.gate(&record).input("wake-marker", "<!-- quiet -->").gives(1, "incorrect");
    let time = "31.4 s (building 20.1 s, model 9.8 s)";
    for text in ["Denied tool calls (2)", "Read: /etc/hosts", "14 model calls", "$0.25", time] {
        assert!(run.summary.contains(text), "{run}");
    }
    assert!(pr.report().body.ends_with("\n<!-- quiet -->"));
    let status = pr.status("proofrun").unwrap();
    assert!(status.description.ends_with("is blocked, and what to do."), "{status:?}");
    let (link, digest) = status.target_url.as_ref().unwrap().split_once("#record/").unwrap();
    pr.shows(&[&format!(
        "gh pr view 7 --json comments | proofrun-spawn replay --digest {}\n",
        &digest[..12]
    )]);
    pr.shows(&[&format!("comments | proofrun-spawn keep --digest {}\n", &digest[..12])]);
    assert!(link.ends_with("/acme/shop/actions/runs/1"));
}
