//! Pictures in the comment.

use std::fs;
use std::os::unix::fs::MetadataExt;

use base64::prelude::*;
use testkit::github::{Effect, GATE_TOKEN, PICTURES_GATE_TOKEN, Reply};
use testkit::{Cmd, Value, json, picture};

use crate::scene::{GateCmd, POLICY, Scene};

pub const WANTED: &str = "report: {pictures: true}";
const REF: &str = "refs/proofrun/pictures/proofrun/7";
const PATHS: [&str; 3] = ["base/policy/home.png", "head/policy/home.png", "marked/policy/home.png"];
const COLOURS: [[u8; 3]; 3] = [[0, 0, 200], [0, 200, 0], [200, 0, 0]];

pub fn versions() -> [Vec<u8>; 3] {
    COLOURS.map(|colour| picture::png(8, 8, colour, "smuggled text"))
}

/// Gives the record's first check a difference, and uploads a report page that has its pictures.
pub fn with_pictures(pr: &Scene, mut record: Value, versions: [Vec<u8>; 3]) -> Value {
    let mut page = String::new();
    for (path, bytes) in PATHS.iter().zip(versions) {
        let hash = pr.world.sh(r#"printf %s "$0" | sha256sum"#).arg(path).exits(0).stdout;
        let (id, data) = (&hash[..16], BASE64_STANDARD.encode(bytes));
        page += &format!(r#"<img data-picture="{id}" src="data:image/png;base64,{data}">"#);
    }
    let folder = pr.world.mkdir("uploaded");
    let file = folder.join(format!("{}.html", record["created"]));
    fs::write(&file, page).unwrap();
    pr.github.state().serve_artifacts(folder);
    let id = fs::metadata(file).unwrap().ino();
    record["artifacts"] = json!({"workflow_run": 1, "count": 3, "files": PATHS, "page": id});
    record["results"][0]["observed"]["difference"] = json!({"pictures": [{"pixels": 64,
        "name": "home\"><img src=x>.png", "before": PATHS[0], "after": PATHS[1], "marked": PATHS[2]}]});
    record
}

fn allowed(gate: Cmd) -> Cmd {
    gate.env("GITHUB_TOKEN", PICTURES_GATE_TOKEN)
}

/// The files that the comment's images lead to. Each has to be in the commit that the ref keeps.
fn shown(pr: &Scene) -> Vec<Vec<u8>> {
    let (words, state) = (pr.words(), pr.github.state());
    let file = |tag: &str| {
        let commit = state.git.tip(REF).expect("the pictures' ref");
        let start = format!(r#"src="{}/acme/shop/blob/{commit}/"#, state.origin);
        let name = tag.strip_prefix(&start).expect(tag).split_once("?raw=true").unwrap().0;
        state.git.file(&commit, name).expect("the picture")
    };
    let outside_code: String = words.split("```").step_by(2).collect();
    outside_code.split("<img ").skip(1).map(file).collect()
}

fn colours(pr: &Scene) -> Vec<[u8; 3]> {
    shown(pr).iter().map(|bytes| picture::colour(bytes)).collect()
}

fn kept(pr: &Scene) -> Option<String> {
    pr.github.state().git.tip(REF)
}

#[test]
fn only_the_pixels_are_stored_and_each_push_replaces_them_until_the_pull_request_closes() {
    let pr = Scene::with_policy(WANTED);
    let trailing = versions().map(|bytes| [&bytes[..], b"smuggled trailer"].concat());
    allowed(pr.gate(&with_pictures(&pr, pr.fail(), trailing))).gives(1, "incorrect");
    assert_eq!(colours(&pr), COLOURS);
    assert!(shown(&pr).iter().all(|it| !String::from_utf8_lossy(it).contains("smuggled")));
    pr.shows(&["Before</th>", "After</th>", "Marked</th>", "differs in 64 pixels"]);

    pr.github.take_log();
    allowed(pr.command("maintainer", &format!("/proofrun accept {} fine", pr.head()))).exits(0);
    assert_eq!(colours(&pr), COLOURS);
    assert_eq!(pr.github.count("POST /git/"), 0);

    pr.push(&[("price.py", "print(102)\n")]);
    let [before, after, marked] = versions();
    let record = with_pictures(&pr, pr.fail(), [after, before, marked]);
    allowed(pr.gate(&record)).gives(1, "incorrect");
    assert_eq!(colours(&pr), [COLOURS[1], COLOURS[0], COLOURS[2]]);

    let stored = pr.stored();
    pr.edit(|pull| pull.closed = true);
    allowed(pr.gate_on(&pr.event("closed"))).gives(1, "closed");
    assert_eq!((kept(&pr), shown(&pr).len(), pr.stored()), (None, 0, stored));
    pr.shows(&["ten items cost 1000"]);

    pr.edit(|pull| pull.closed = false);
    allowed(pr.gate_on(&pr.event("reopened"))).gives(1, "incorrect");
    assert_eq!(shown(&pr).len(), 3);
}

#[test]
fn a_finding_that_is_no_difference_shows_what_the_checks_saved() {
    let pr = Scene::with_policy(WANTED);
    let mut record = with_pictures(&pr, pr.fail(), versions());
    record["results"][0]["observed"]["difference"].take();
    allowed(pr.gate(&record)).gives(1, "incorrect");
    assert_eq!(colours(&pr), COLOURS[..2]);
    pr.shows(&["policy/home.png</td>"]);
}

#[test]
fn the_gates_own_merge_deletes_them() {
    let pr = Scene::with_policy(WANTED);
    allowed(pr.gate(&with_pictures(&pr, pr.fail(), versions()))).gives(1, "incorrect");
    assert!(kept(&pr).is_some());
    assert_eq!(allowed(pr.accept("maintainer").merging()).exits(0).output("merged"), "true");
    assert_eq!((kept(&pr), shown(&pr).len()), (None, 0));
}

#[test]
fn what_is_no_image_or_is_enormous_is_left_out_with_a_word() {
    let pr = Scene::with_policy(WANTED);
    let [_, after, _] = versions();
    let (drawing, huge) = (b"<svg/>".to_vec(), picture::claiming_to_be(100_000));
    let record = with_pictures(&pr, pr.fail(), [drawing, after.clone(), huge.clone()]);
    allowed(pr.gate(&record)).gives(1, "incorrect");
    assert_eq!(colours(&pr), [COLOURS[1]]);
    let left_out = || pr.words().matches("it is not a PNG image or is too large").count();
    assert_eq!(left_out(), 2);

    let record = with_pictures(&pr, pr.fail(), [Vec::new(), after[..60].to_vec(), huge]);
    allowed(pr.gate(&record)).gives(1, "incorrect");
    assert_eq!((shown(&pr).len(), left_out()), (0, 3));
}

#[test]
fn a_picture_that_could_hold_a_secret_or_is_a_strangers_is_never_fetched() {
    let refused = |pr: &Scene, why: &str| {
        allowed(pr.gate(&with_pictures(pr, pr.fail(), versions()))).exits(1);
        assert_eq!((pr.github.count("GET /artifacts/"), kept(pr)), (0, None), "{why}");
        assert_eq!(pr.words().contains("The pictures are not shown here"), !why.is_empty());
        pr.shows(&[why]);
    };
    refused(&Scene::new(), "");
    let fork = Scene::fork(&format!("{WANTED}\nforks: true"));
    fork.say("maintainer", &format!("/proofrun verify {}", fork.head()));
    refused(&fork, "comes from a fork");
    for name in ["STRIPE_KEY", "PREVIEW_HEADERS"] {
        let pr = Scene::with_policy(&format!("{WANTED}\nsandbox: {{env: [{name}]}}"));
        refused(&pr, "cannot be redacted");
        pr.github.commit("main", &[(POLICY, WANTED)]);
        refused(&pr, "another policy");
    }
}

#[test]
fn pictures_that_cannot_be_stored_cost_no_verdict_and_the_comment_says_why() {
    let pr = Scene::with_policy(WANTED);
    let record = with_pictures(&pr, pr.fail(), versions());
    let explains = |gate: Cmd, why: &str| {
        gate.gives(1, "incorrect").says("the comment has no pictures");
        pr.shows(&["ten items cost 1000", "The pictures are not shown here", why]);
        assert_eq!((pr.state(), kept(&pr)), ("failure".into(), None));
    };
    explains(pr.gate(&record), "permission <code>actions: read</code>");
    pr.github.state().tokens.get_mut(GATE_TOKEN).unwrap().grants.insert("actions:read".into());
    explains(pr.gate(&record), "permission <code>contents: write</code>");
    pr.github.fault("GET /artifacts/", 1, Effect::Refuse(Reply::error(410, "Gone")));
    explains(allowed(pr.gate(&record)), "The artifact has expired");

    allowed(pr.gate(&record)).gives(1, "incorrect");
    assert_eq!(colours(&pr), COLOURS);
    assert!(!pr.words().contains("not shown here"));
}
