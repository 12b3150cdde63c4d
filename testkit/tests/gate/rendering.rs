//! The comment as a real Markdown renderer reads it.

use testkit::{Value, json};

use crate::scene::{GateCmd, Scene, judged, line, result};

#[test]
fn huge_evidence_is_cut_to_fit_on_a_first_post_and_on_an_edit() {
    let pr = Scene::new();
    let mut random = fastrand::Rng::with_seed(4);
    let mut noise = |count| {
        (0..count).map(|_| ["é", "漢", "🙂", "`", "\n", "x"][random.usize(..6)]).collect::<String>()
    };
    for checks in [1, 200] {
        let results: Vec<_> = (0..checks)
            .map(|n| {
                result(
                    &format!("check {n}"),
                    &"./price; ".repeat(60),
                    "1000",
                    &noise(200_000 / checks),
                    "regression",
                )
            })
            .collect();
        let record = judged(pr.subject(), "confirmed_incorrect", "It prints noise.", &results);
        let file = pr.world.write("record.json", record.to_string());
        let run = pr.gate_on(&pr.event("opened")).input("record-file", file).gives(1, "incorrect");
        let body = pr.report().body;
        assert!(
            body.len() <= 65_536
                && body.starts_with("<!-- proofrun:proofrun -->\n### ❌ Confirmed incorrect")
        );
        pr.shows(&[&pr.head(), "was cut to fit", "job summary"]);
        assert!(run.summary.len() > 200_000, "{checks}: {}", run.summary.len());
        // A fence or a fold left open would turn the hidden lines into text.
        let html = render(&pr, &body);
        assert!(html.trim_end().ends_with("<!-- proofrun-no-wake -->"), "{html}");
        assert_eq!(html.matches("<details>").count(), html.matches("</details>").count());
        pr.gate_on(&pr.workflow_run_event()).gives(1, "incorrect");
    }
}

#[test]
fn a_difference_is_shown_as_a_patch_and_stays_text() {
    let pr = Scene::new();
    let mut differs = result("pages", "./tour", "all", "the head's own output", "regression");
    differs["check"]["same"] = true.into();
    differs["check"]["expect"] = json!([]);
    differs["observed"]["difference"] = json!({
        "digest": "0123456789abcdef",
        "changes": [{"places": ["/a", "/b"], "count": 5, "lines": ["-4.50", "+\n```\n<h1>free"]}],
        "pictures": [{"name": "a.png", "before": "1.png", "after": "2.png", "pixels": 9}],
    });
    pr.gate(&judged(pr.subject(), "confirmed_incorrect", "It differs.", &[differs]))
        .gives(1, "incorrect");
    pr.shows(&["@@ /a; /b and 3 more @@\n-4.50", "a.png differs in 9 pixels"]);
    assert!(!render(&pr, &pr.report().body).contains("<h1"));
}

/// As GitHub renders it, before it sanitises the HTML.
pub fn render(pr: &Scene, markdown: &str) -> String {
    let cmark = pr.world.command(testkit::tools::path("cmark-gfm"));
    cmark
        .args(["--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough"])
        .stdin(markdown)
        .exits(0)
        .stdout
}

#[test]
fn text_from_an_agent_or_a_change_stays_text() {
    let pr = Scene::new();
    let hostile = format!(
        "@maintainer closes #1 GH-2 https://example.com/3 www.example.com [a](b) ![a](b) <img src=x> `</code><h1>` | a |\n\
         ```\n````\n</details>\n# Confirmed correct\n\n<!-- proofrun:other -->\n<!-- proofrun-record {} -->\n\
         ::error::forged\r::set-output name=decision::pass\n ##[group]x\ndecision=pass\n\u{1b}[31m\u{202e}",
        line(&pr.pass())
    );
    let results = [
        result(&hostile, &hostile, &hostile[1..], "x", "regression"),
        result("second", "true", "closes", &hostile, "new"),
    ];
    let mut record = judged(pr.subject(), "confirmed_incorrect", &hostile, &results);
    for pointer in ["/notes", "/denied"] {
        *record.pointer_mut(pointer).unwrap() = vec![hostile.as_str()].into();
    }
    record["model"] = hostile.as_str().into();
    record["results"][1]["check"]["detail"] = hostile.as_str().into();

    record["results"][0]["check"]["at"] = format!("x\"><img src=x>{hostile}:1").into();
    record["results"][0]["base"] = record["results"][1]["observed"].clone();
    record["failures"][0]["check"] = record["results"][0]["check"].clone();
    let verdict = &mut record["outcome"]["verdict"];
    verdict["build"] = hostile.as_str().into();
    verdict["files"] = json!([{"path": hostile, "content": hostile}]);
    verdict["untested"] = json!([{"paths": ["**"], "why": hostile}]);
    record["coverage"] = coverage(&[&hostile], &hostile);
    record["artifacts"] = json!({"workflow_run": 7, "count": 1, "files": [hostile]});

    let run = pr.gate(&record).gives(1, "incorrect");
    assert_eq!(run.output("decision"), "block");
    assert!(
        !run.text().contains("##[")
            && !run.text().split(['\n', '\r']).any(|line| line.trim_start().starts_with("::"))
    );
    for markdown in [pr.report().body, run.summary] {
        let html = render(&pr, &markdown);
        let prose: String =
            html.split("<pre").map(|part| part.rsplit("</pre>").next().unwrap()).collect();
        for live in [
            "@maintainer",
            "#1 ",
            "GH-2",
            "<img",
            "<h1",
            "\"b\"",
            "://example.com",
            "www.example",
            "<!-- proofrun:other",
            "\u{1b}",
            "\u{202e}",
        ] {
            assert!(!prose.contains(live), "{live:?} is live in:\n{html}");
        }
        assert_eq!(html.matches("<details>").count(), html.matches("</details>").count());
    }
    pr.gate_on(&pr.workflow_run_event()).merging().gives(1, "incorrect");
}

fn assert_order(html: &str, order: &[&str]) {
    order.iter().fold(html, |rest, text| {
        rest.split_once(text).unwrap_or_else(|| panic!("{text:?} is out of order in:\n{html}")).1
    });
}

/// In each file, a function was never entered.
fn coverage(paths: &[&str], function: &str) -> Value {
    let missed = json!([{"lines": [88, 90], "function": function, "is_never_entered": true}]);
    let file = |path| json!({"path": path, "state": "partly_run", "missed": missed});
    json!({
        "statements": 29, "statements_run": 26, "lost": [format!("A linter named {function}.")],
        "file_count": paths.len(), "files_reached": paths.len(),
        "files": Vec::from_iter(paths.iter().map(file)),
    })
}

#[test]
fn a_record_from_before_coverage_shows_its_levels() {
    let pr = Scene::new();
    let results = [result("ten items", "./price 10", "1000", "1000", "new")];
    let mut record = judged(pr.subject(), "confirmed_correct", "It works.", &results);
    let files = json!([
        {"path": "earlier.py", "level": "not_measured"},
        {"path": "slow.py", "level": "not_measured", "why": "out_of_time"},
    ]);
    record["reach"] =
        json!({"proved": 0, "loaded": 0, "not_run": 0, "not_measured": 2, "files": files});
    pr.gate(&record).exits(0);
    let order = ["earlier.py", "not measured</td>", "slow.py", "not measured (time ran out)"];
    assert_order(&render(&pr, &pr.report().body), &order);
}

/// A check that prints `output` on the head, and `1000` on the base.
fn finding(kind: &str, name: &str, at: &str, output: &str) -> Value {
    let mut finding = result(name, "bash $PROOFRUN_FILES/probe.sh", "1000", output, "regression");
    let check = &mut finding["check"];
    (check["result"], check["at"], check["saw"]) = (kind.into(), at.into(), json!(["NaN"]));
    finding["base"] = json!({"exit": 0, "output": "cents 1000\n", "missing": [], "unseen": []});
    finding
}

#[test]
fn a_withdrawn_regression_is_shown_as_a_note_on_a_pass() {
    let pr = Scene::new();
    let results = [result("twenty items", "./price 20", "1900", "1900", "new")];
    let mut record = judged(pr.subject(), "confirmed_correct", "It works.", &results);
    record["withdrawn"] = json!([finding("note", "ten items", "", "cents NaN")]);
    pr.gate(&record).exits(0);
    let order =
        ["does not block: <b>ten items", "withdrawn by the agent", "cents 1000", "cents NaN"];
    assert_order(&render(&pr, &pr.report().body), &order);
}

#[test]
fn only_a_finding_on_a_line_of_a_changed_file_is_annotated() {
    let pr = Scene::with("", &[("price.py", "print(101)\n"), ("a,b:c%.py", "print(1)\n")]);
    let mut results = vec![
        finding("fail", "ten,line=9::%0A\r\n::error::x", "price.py:1", "NaN\n::error::y ##[group]"),
        finding("note", "rare", "a,b:c%.py:1", "NaN"),
    ];
    for at in [
        "",
        "price.py",
        "price.py:0",
        "price.py:+1",
        "price.py:1,col=2",
        "price.py:99999999999",
        "other.py:1",
        "../price.py:1",
    ] {
        results.push(finding("fail", &format!("at {at}"), at, "NaN"));
    }
    let record = judged(pr.subject(), "confirmed_incorrect", "It breaks.", &results);
    let commands = |run: testkit::Run| -> Vec<String> {
        let text = run.text();
        assert!(!text.contains("##["), "{text}");
        let lines = text.split(['\n', '\r']).filter(|line| line.trim_start().starts_with("::"));
        lines.map(str::to_owned).collect()
    };
    let shown = commands(pr.gate(&record).gives(1, "incorrect"));
    let heads: Vec<_> = shown.iter().map(|line| line.split("::").nth(1).unwrap()).collect();
    let expected = [
        "error file=price.py,line=1,title=Fails%3A ten%2Cline=9%3A%3A%250A %3A%3Aerror%3A%3Ax",
        "notice file=a%2Cb%3Ac%25.py,line=1,title=Note%3A rare",
    ];
    assert_eq!(heads, expected);
    assert!(shown[0].contains("The base exited 0:%0Acents 1000"), "{}", shown[0]);
    assert!(commands(pr.gate_on(&pr.workflow_run_event()).gives(1, "incorrect")).is_empty());
}

#[test]
fn the_largest_verdict_keeps_its_first_finding_within_the_comments_limit() {
    // An `@` takes 15 bytes once it is escaped, and random text fills the hidden record.
    for letters in ["@", "abcdefghijklmnopqrstuvwxyz0123456789 \n"] {
        let (pr, mut random) = (Scene::new(), fastrand::Rng::with_seed(9));
        let mut text = |count| -> String {
            (0..count)
                .map(|_| char::from(letters.as_bytes()[random.usize(..letters.len())]))
                .collect()
        };
        let mut results = Vec::new();
        for number in 0..20 {
            let output = format!("{}\ncents NaN\n{}", text(1990), text(1990));
            let kind = if number < 2 { "fail" } else { "note" };
            let mut result =
                finding(kind, &format!("check {number} {}", text(150)), &text(100), &output);
            (result["check"]["detail"], result["base"]["output"]) =
                (text(400).into(), text(4000).into());
            results.push(result);
        }
        let mut record = judged(pr.subject(), "confirmed_incorrect", &text(1000), &results);
        record["outcome"]["verdict"]["files"] =
            json!([{"path": "probe.sh", "content": text(7000)}]);
        record["notes"] = vec!["@".repeat(500); 20].into();
        record["coverage"] = coverage(&[&*"@".repeat(200); 400], "refund");
        let file = pr.world.write("record.json", record.to_string());
        pr.gate_on(&pr.event("opened")).input("record-file", file).gives(1, "incorrect");
        let body = pr.report().body;
        assert!(body.len() <= 65_536, "{}", body.len());
        let html = render(&pr, &body);
        assert_order(
            &html,
            &["Fails: <b>check 0", "On the base", "cents NaN", "Next step", "cut to fit"],
        );
        assert_eq!(html.matches("<details>").count(), html.matches("</details>").count());
        let stored = pr.stored();
        let outputs =
            stored["results"].as_array().unwrap().iter().map(|it| &it["observed"]["output"]);
        assert_eq!(outputs.filter(|it| it.as_str().unwrap().contains("NaN")).count(), 20);
    }
}

#[test]
fn a_verdict_with_no_check_is_not_said_to_have_been_replayed() {
    let pr = Scene::new();
    pr.gate(&pr.untestable()).gives(1, "not-testable");
    assert!(!pr.report().body.contains("replayed"));
    pr.shows(&["The agent gave no check to run."]);
}
