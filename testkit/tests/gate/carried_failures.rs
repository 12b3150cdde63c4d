//! A failure that a real verification has proven outlasts every later job that has not ended it.

use testkit::till::{CORRECT, INCORRECT, fails, intended, passes, verdict, with};
use testkit::{Cmd, Value, json};

use crate::accepted_failures::verify;
use crate::scene::{GateCmd, Scene};

const PRICE: &str = "python3 price.py";

/// Runs a verify job, and returns its gate job.
fn job(pr: &Scene, verdict: &Value) -> Cmd {
    verify(pr, pr.world.spawn(), verdict).merging()
}

#[track_caller]
fn assert_blocked(pr: &Scene) {
    assert_eq!((pr.state().as_str(), pr.merges().len()), ("failure", 0));
    assert_eq!(pr.stored()["failures"].as_array().unwrap().len(), 1);
}

#[test]
fn a_run_that_did_not_know_of_it_cannot_end_it_with_a_setup_that_hides_the_fault() {
    let pr = Scene::with("", &[("price.py", "import os\nprint(os.environ.get('CENTS', 640))\n")]);
    let hiding = with(&verdict(CORRECT, [passes(PRICE, "100")]), "alters_behaviour", false);
    let hiding = with(&hiding, "setup", "echo CENTS=100 >>$PROOFRUN_ENV");
    // Both verifications end before either gate starts.
    let proving = job(&pr, &verdict(INCORRECT, [fails(PRICE, "100", "640")]));
    let unaware = job(&pr, &hiding);
    proving.gives(1, "incorrect");
    unaware.gives(1, "earlier-failure");
    assert_blocked(&pr);
    job(&pr, &hiding).gives(1, "incorrect");
    assert_blocked(&pr);
}

#[test]
fn it_is_stored_even_if_its_verdict_is_full_of_text_that_does_not_compress() {
    let mut random = fastrand::Rng::with_seed(6);
    let noise: String = (0..23_000).map(|_| random.char('('..='[')).collect();
    let in_command = verdict(INCORRECT, [fails(&format!("{PRICE} # {noise}"), "100", "101")]);
    let plain = verdict(INCORRECT, [fails(PRICE, "100", "101")]);
    let in_file = with(&plain, "files", json!([{"path": "data", "content": noise}]));
    for large in [in_command, in_file] {
        let pr = Scene::new();
        job(&pr, &large).gives(1, "incorrect");
        pr.push(&[("price.py", "print(101) # Nothing is fixed.\n")]);
        let careless = verdict(CORRECT, [passes(PRICE, "101")]);
        job(&pr, &careless).gives(1, "incorrect");
        assert_blocked(&pr);

        pr.push(&[("price.py", "print(100, 'cents')\n")]);
        job(&pr, &verdict(CORRECT, [passes(PRICE, "100 cents")])).gives(0, "verified");
    }
}

#[test]
fn a_stand_down_does_not_end_one_that_is_in_a_skipped_file() {
    let pr = Scene::with("", &[("prompt.md", "Answer rudely.\n")]);
    pr.github.commit("main", &[("ask.py", "print(open('prompt.md').read())\n")]);
    let wrong = verdict(INCORRECT, [fails("python3 ask.py", "kindly", "rudely")]);
    // The agent is not asked in these jobs, so its answer does not matter.
    let usual = || job(&pr, &json!({}));
    let proving = verify(&pr, pr.world.spawn().flag("fresh", "true"), &wrong);
    let unaware = usual();
    proving.gives(1, "incorrect");
    unaware.gives(1, "earlier-failure");
    assert_blocked(&pr);
    usual().gives(1, "incorrect");
    assert_blocked(&pr);

    pr.push(&[("prompt.md", "Answer kindly.\n")]);
    usual().exits(0);
    pr.shows(&["has ended: its check passes"]);
}

#[test]
fn intended_ends_one_and_the_comment_shows_both_outputs_and_the_reason() {
    let pr = Scene::with("", &[("price.py", "print('total', 250)\n")]);
    job(&pr, &verdict(INCORRECT, [fails(PRICE, "100", "250")])).gives(1, "incorrect");
    pr.push(&[("price.py", "print('total', 212)\n")]);
    job(&pr, &verdict(CORRECT, [passes(PRICE, "212")])).gives(1, "earlier-failure");

    let why = "The old total left out the tax.";
    job(&pr, &verdict(CORRECT, [passes(PRICE, "212"), intended("prints 100", why)]))
        .gives(0, "verified");
    assert_eq!(pr.merges().len(), 1);
    let words = pr.words();
    let shown = words.split_once("Changed on purpose: <b>prints 100</b>").expect(&words).1;
    let shown = shown.split_once("</table>").expect(&words).0;
    for part in [why, "```text\n100\n", "```text\ntotal 212\n"] {
        assert!(shown.contains(part), "{part}\n{words}");
    }
}
