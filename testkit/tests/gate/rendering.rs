//! The comment as a real Markdown renderer reads it.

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
        assert!(run.summary.len() > 200_000);
        // A fence or a fold left open would turn the hidden lines into text.
        let html = render(&pr, &body);
        assert!(html.trim_end().ends_with("<!-- proofrun-no-wake -->"), "{html}");
        assert_eq!(html.matches("<details>").count(), html.matches("</details>").count());
        pr.gate_on(&pr.workflow_run_event()).gives(1, "incorrect");
    }
}

/// As GitHub renders it, before it sanitises the HTML.
fn render(pr: &Scene, markdown: &str) -> String {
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

#[test]
fn the_verdict_and_the_fault_come_first_and_other_commands_are_folded() {
    let pr = Scene::new();
    let results = [
        result(
            "the menu lists a latte",
            "curl -s localhost:$PORT/menu",
            "latte",
            "[\"latte\"]\n",
            "unchanged",
        ),
        result(
            "ten items cost 1000",
            "curl -s localhost:$PORT/price?n=10",
            "1000",
            "1100\n",
            "regression",
        ),
    ];
    let summary = "`price_cents` counts one item too many.";
    pr.gate(&judged(pr.subject(), "confirmed_incorrect", summary, &results)).gives(1, "incorrect");
    let html = render(&pr, &pr.report().body);
    let order = [
        "<h3>❌ Confirmed incorrect at",
        "<code>price_cents</code> counts",
        "/price?n=10",
        "Expected <code>1000</code>",
        "1100",
        "Next step",
        "<table>",
        "regression",
        "unchanged",
        "<details>",
        "/menu",
        "$0.25",
    ];
    order.iter().fold(html.as_str(), |rest, text| {
        rest.split_once(text).unwrap_or_else(|| panic!("{text:?} is out of order in:\n{html}")).1
    });
}
