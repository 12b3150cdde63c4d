//! The labels that a real verification gives its checks, as the comment shows them.

use testkit::json;
use testkit::till::{INCORRECT, fails, verdict};

use crate::accepted_failures::verify;
use crate::rendering::render;
use crate::scene::{GateCmd, Scene};

#[test]
fn a_finding_that_the_base_fails_too_says_whether_it_fails_alike() {
    let pr = Scene::with("", &[("express.py", "print(640)\n")]);
    let findings =
        [fails("python3 express.py", "520", "640"), fails("python3 price.py", "90", "100")];
    verify(&pr, pr.world.spawn(), &verdict(INCORRECT, findings)).gives(1, "incorrect");
    pr.shows(&["<b>prints 520</b> (fails its claim)", "<b>prints 90</b> (not fixed)"]);
}

#[test]
fn a_kept_check_is_labelled_with_its_file_whose_name_stays_text() {
    let hostile = ".proofrun/checks/<img src=x> | @maintainer **bold** [a](b) `<h1>.yml";
    let plain = ".proofrun/checks/price.yml";
    let kept = "paths: [price.py]\nchecks: [{name: price, run: python3 price.py, expect: [100]}]";
    let pr = Scene::new();
    pr.github.commit("main", &[(plain, kept), (hostile, kept)]);
    let run = verify(&pr, pr.world.spawn(), &json!({})).gives(1, "incorrect");
    pr.shows(&[&format!("<b>price</b> (regression, {plain})")]);

    for markdown in [pr.report().body, run.summary] {
        let html = render(&pr, &markdown);
        assert!(html.contains("(regression, .proofrun/checks/&lt;img src=x&gt; | "), "{html}");
        for live in ["<img", "@maintainer", "<strong>bold", "href=\"b\"", "<h1"] {
            assert!(!html.contains(live), "{live:?} is live in:\n{html}");
        }
    }
}
