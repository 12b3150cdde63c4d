//! The report page.

use testkit::http::{Response, Server};
use testkit::till::*;
use testkit::{Cmd, Run, World, bin_dir, json, picture};

use crate::{sandboxed, till};

const HOSTILE: &str =
    "</pre></title><script>console.error('ran')</script><img src=/leak>\" onclick=\"";
const MENU: &str = r#"<!doctype html>
<link rel="icon" href="data:,">
<style>
  body { font: 18px sans-serif; margin: 24px }
  p { display: flex; gap: 32px }
  b { flex: 1 }
</style>
<h1>Menu</h1>
<p><b>Latte</b> <span>12</span> <span>450</span></p>
<p><b>Mocha</b> <span>16</span> <span>520</span></p>
"#;
/// Opens every fold, and then looks at each page on a phone and on a desk, by day and by night.
const LOOK: &str = r#"for (const name of process.env.PAGES.split(" ")) {
  await page.goto(`${process.env.SITE}/${name}`);
  for (const width of [375, 1280]) {
    for (const colorScheme of ["light", "dark"]) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      await snap(`${name}-${width}-${colorScheme}`);
    }
  }
  await page.setViewportSize({ width: 375, height: 800 });
  console.log(name, await page.evaluate(() => {
    for (const fold of document.querySelectorAll("details")) fold.open = true;
    const images = [...document.images];
    return JSON.stringify({
      width: document.documentElement.scrollWidth,
      night: getComputedStyle(document.body).backgroundColor,
      scripts: document.scripts.length,
      images: images.length,
      drawn: images.filter((image) => image.naturalWidth).length,
    });
  }));
}"#;

/// Runs a verification, and reads the page that its log names.
fn page_of(verify: Cmd, exit: i32) -> String {
    let run = verify.in_actions().exits(exit);
    let path = run.output("page");
    assert!(path.ends_with("/report.html"), "{path}");
    run.says(&format!("The full report is {path}"));
    std::fs::read_to_string(path).unwrap()
}

/// What a reader sees of some HTML, with one space between words.
fn words(html: &str) -> String {
    let body = html.split_once("</style>").map_or(html, |(_, body)| body);
    let texts = body.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text));
    let mut text = texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    for c in ['"', '\'', '<', '>', '&'] {
        text = text.replace(&format!("&#{};", c as u32), &c.to_string());
    }
    text
}

#[track_caller]
fn in_order(html: &str, parts: &[&str]) {
    let text = words(html);
    parts.iter().fold(text.as_str(), |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is out of order in:\n{text}")).1
    });
}

/// Shows the pages to Chromium, and leaves the screenshots beside the binaries' folder.
fn in_chromium(pages: &[(&str, &str)]) -> Run {
    let names: Vec<_> = pages.iter().map(|(name, _)| *name).collect();
    let served: Vec<_> =
        pages.iter().map(|(name, it)| (format!("/{name}"), it.to_string())).collect();
    let site = Server::start(move |request| {
        let (_, page) = served.iter().find(|(path, _)| *path == request.path).expect("a page");
        Some(Response::new(200, "text/html", page.clone()))
    });
    let (world, pictures) = (World::new(), bin_dir().with_file_name("report-pages"));
    world.add_browser();
    let policy = json!({"sandbox": {"services": [site.url().replace("http://", "")]}});
    let till = Till::new(&world, &policy.to_string());
    let (url, names) = (site.url(), names.join(" "));
    let look =
        format!("SITE={url} PAGES='{names}' proofrun-browse --script - <<'END'\n{LOOK}\nEND");
    let run = sandboxed(&till, &look).exits(0).never_says("\nerror: ").never_says("\nfailed: ");
    let copy = world.sh(r#"mkdir -p "$0" && cp "$TMPDIR"/proofrun-tmp.*/command/*.png "$0""#);
    copy.arg(pictures).exits(0);
    run
}

/// What [`LOOK`] prints for a page that fits a phone, has its style and draws this many images.
fn sound(name: &str, images: usize) -> String {
    format!(
        r#"{name} {{"width":375,"night":"rgb(16, 20, 26)","scripts":0,"images":{images},"drawn":{images}}}"#
    )
}

#[test]
fn a_page_gives_the_verdict_then_the_findings_then_the_diff_and_then_all_output() {
    let till = till("build: echo compiled the till");
    till.overcharge();
    till.move_base("price", &till.git(["show", "main:price"]).replace("source", "\n\nsource"));
    let probe = "seq 100000 100300; ./price 10";
    let check =
        with(&fails("bash $PROOFRUN_FILES/probe.sh", "cents 1000", "cents 1100"), "at", "price:8");
    let files = json!([{"path": "probe.sh", "content": probe}]);
    let page = page_of(till.verify_as(&with(&verdict(INCORRECT, [check]), "files", files)), 1);
    in_order(
        &page,
        &[
            "Confirmed incorrect I ran it.",
            "Findings Fails: prints cents 1000 regression price:6",
            r#"Expected "cents 1000", but saw "cents 1100"."#,
            "On the base, it passes",
            "On the head, it fails",
            "The change price +1 −1",
            "- cents=$(($1 * rate)) 6 + cents=$((($1 + 1) * rate)) Fails: prints cents 1000",
            "Commands and output",
            "100150",
            probe,
            "logs/head-build.log compiled the till",
            "sandbox: namespaces",
        ],
    );
    assert!(page.contains(r##"href="#line-0-6""##) && page.contains(r#"id="line-0-6""#));
}

#[test]
fn a_pass_marks_the_lines_that_ran_and_an_error_says_what_to_do() {
    let till = till("");
    let tax = "def tax(cents):\n    if cents < 0:\n        raise ValueError(cents)\n    return cents // 10\n";
    till.write("tax.py", tax).commit("Add a tax");
    let check = passes("python3 -B -c 'import tax; print(tax.tax(500))'", "50");
    let pass = page_of(till.verify_as(&verdict(CORRECT, [check])), 0);
    in_order(
        &pass,
        &[
            "Confirmed correct",
            "1 check passed. Ran 2 of 3 changed statements.",
            "Not run: tax.py:3, in tax.",
            "✓ 2 + if",
            "✗ 3 + raise",
            "✓ 4 + return",
            "A new check passes only with the change",
        ],
    );

    till.move_base(".proofrun/policy.yml", "setup: echo the database is down; exit 7");
    let error = page_of(till.verify().flag("agent", "none"), 2);
    in_order(&error, &["No verdict (broken base)", "Next step:", "the database is down", "tax.py"]);
    in_chromium(&[("pass", &pass), ("error", &error)])
        .says(&sound("pass", 0))
        .says(&sound("error", 0));
}

/// A till with a web page, whose policy compares how that looks on a phone.
fn till_with_a_menu() -> Till {
    let setup = "python3 -m http.server -b 127.0.0.1 $PORT >/dev/null 2>&1 &
        until curl -s localhost:$PORT >/dev/null; do sleep 0.1; done";
    let tour = "proofrun-browse --viewport 375x260 http://localhost:$PORT/menu.html";
    let policy =
        json!({"setup": setup, "checks": [{"name": "the menu", "run": tour, "same": true}]});
    let till = Till::new(World::new().add_browser(), &policy.to_string());
    till.rebase_on("menu.html", MENU);
    till
}

#[test]
fn a_visual_regression_has_its_pictures_after_a_persons_message_and_before_the_concerns() {
    let till = till_with_a_menu();
    till.replace("menu.html", "gap: 32px", "gap: 0").commit("Tighten the rows");
    let finding = json!({"name": "the menu", "result": "fail", "at": "menu.html:5",
        "detail": "With no `gap`, the size and the price read as one number."});
    let mut answer = verdict(INCORRECT, [finding]);
    answer["summary"] = "On a phone, each drink's size runs into its price.".into();
    answer["response"] = "I tried it at 375 px, and the two numbers touch.".into();
    answer["concerns"] =
        json!([{"at": "menu.html:5", "text": "A printed receipt may use the same <style>."}]);
    let message = json!({"comment": 1, "by": "maintainer", "text": "Try it on a <b>phone</b>."});
    let message = till.world().write("message.json", message.to_string());
    let page = page_of(till.verify_as(&answer).flag("message-file", message), 1);
    in_order(
        &page,
        &[
            "maintainer wrote Try it on a <b>phone</b>. Response I tried it at 375 px",
            "Findings Fails: the menu",
            "menu.html:5 With no gap",
            "pixels. Before After Marked",
            "Not checked",
            "menu.html:5 A printed receipt may use the same <style>.",
            "The change",
        ],
    );
    let images = page.matches("<img ").count();
    in_chromium(&[("regression", &page)]).says(&sound("regression", images));
}

#[test]
fn a_change_made_on_purpose_has_its_reason_its_pictures_and_its_lines() {
    let till = till_with_a_menu();
    till.replace("menu.html", "Mocha", "Flat white").commit("Change a drink");
    let why = "The change takes the mocha off the menu.";
    let check = passes("curl -s localhost:$PORT/menu.html", "Flat white");
    let answer = verdict(CORRECT, [check, intended("the menu", why)]);
    let answer = with(&answer, "summary", "The menu now offers a flat white.");
    let page = page_of(till.verify_as(&answer), 0);
    in_order(
        &page,
        &["Changed on purpose the menu", why, "Before After Marked", "Mocha", "Flat", "The change"],
    );
    let images = page.matches("<img ").count();
    in_chromium(&[("intended", &page)]).says(&sound("intended", images));
}

#[test]
fn the_text_of_a_pictured_change_that_is_meant_is_folded_unless_it_has_a_new_error() {
    for (line, is_open) in [("a new line", false), ("error: it is undefined", true)] {
        let run = "./price 1; cat lines; cp logo.png $PROOFRUN_ARTIFACTS";
        let till =
            till(&json!({"checks": [{"name": "logo", "run": run, "same": true}]}).to_string());
        till.write("logo.png", picture::png(32, 32, [0, 0, 200], "")).write("lines", "");
        till.commit("Add a logo");
        till.git(["branch", "--force", "main"]);
        till.write("logo.png", picture::png(32, 32, [0, 200, 0], "")).write("lines", line);
        till.discount();
        let checks = [passes("./price 20", "1900"), intended("logo", "It is green now.")];
        let answer = leaving_out(&verdict(CORRECT, checks), &["logo.png", "lines"]);
        let page = page_of(till.verify_as(&answer), 0);
        let (before, _) = page.split_once("<summary>The text that differs").unwrap();
        assert_eq!(before.trim_end().ends_with(" open>"), is_open, "{line}");
    }
}

#[test]
fn text_stays_text_and_what_is_no_image_or_is_enormous_is_left_out_with_a_word() {
    let till = till("");
    till.overcharge();
    let name = "<img src=leak onerror=\"x\">";
    till.write(name, format!("{HOSTILE}\n\u{202e}reversed\n{}\n", "wide".repeat(5000)));
    till.write("good.png", picture::png(900, 300, [200, 0, 0], ""));
    till.write("huge.png", picture::claiming_to_be(20_000));
    till.write("fake.png", "<svg onload=\"console.error('ran')\"/>");
    till.commit("Add odd files");
    let run = "cat ./'<'*; cp *.png $PROOFRUN_ARTIFACTS; cp good.png \"$PROOFRUN_ARTIFACTS/$(ls | grep leak).png\"
        (cat good.png; head -c 4M /dev/zero) >$PROOFRUN_ARTIFACTS/heavy.png; ./price 10";
    let check = with(&with(&fails(run, "1000", "1100"), "name", HOSTILE), "detail", HOSTILE);
    let page = page_of(till.verify_as(&with(&verdict(INCORRECT, [check]), "summary", HOSTILE)), 1);
    in_order(
        &page,
        &[
            HOSTILE,
            "agent/fake.png After This picture is left out, since it is not a PNG or JPEG image.",
            "agent/huge.png After This picture is left out, since it is too large.",
            "The change",
            name,
            "\u{fffd}reversed",
        ],
    );
    in_order(&page, &["agent/heavy.png", "After This picture is left out, since it is too large."]);
    assert!(!page.contains("<script") && !page.contains("<svg") && !page.contains('\u{202e}'));
    in_chromium(&[("hostile", &page)]).says(&sound("hostile", 2));
}

#[test]
fn the_diff_loses_its_secrets_and_keeps_its_line_numbers() {
    let till = till("sandbox: {env: [PGPASSWORD]}\nchecks: [{name: ten, run: ./price 10}]");
    let key = |middle: &str| {
        let edge = |word| format!("-----{word} PRIVATE KEY-----");
        format!("{}\n{}\n{}\n", edge("BEGIN"), middle.repeat(8), edge("END"))
    };
    till.rebase_on("key.pem", &key("b2xkS2V5"));
    till.write("key.pem", key("bmV3S2V5") + "password Dummy-pw-1\nlast\n");
    till.write("Dummy-pw-1.txt", "a\n").commit("Change the key");
    let page = page_of(till.verify().flag("agent", "none").env("PGPASSWORD", "Dummy-pw-1"), 0);
    for secret in ["b2xkS2V5", "bmV3S2V5", "Dummy-pw-1"] {
        assert!(!page.contains(secret), "{secret}: {}", words(&page));
    }
    in_order(&page, &["[redacted].txt", "4 + password [redacted] 5 + last"]);
}

#[test]
fn a_page_stays_within_its_limit_and_names_what_it_leaves_out() {
    let save = "./price 10
        for n in $(seq 8); do (cat a.png; head -c 2M /dev/zero) >$PROOFRUN_ARTIFACTS/$n.png; done";
    let till = till(&json!({"checks": [{"name": "saves", "run": save}]}).to_string());
    till.write("a.png", picture::png(4, 4, [0; 3], "")).write("long.c", "<\n".repeat(50_000));
    till.write("vast.c", "int vast;\n".repeat(100_000)).commit("Add a lot");
    let page = page_of(till.verify().flag("agent", "none"), 0);
    assert!(page.len() <= 20 * 1024 * 1024);
    assert_eq!(page.matches("<img ").count(), 4);
    in_order(&page, &["There is no room for all of", "vast.c", "the page has no more room"]);
    in_order(&page, &["There is no room for all of", "long.c"]);
}

#[test]
fn a_folder_that_is_used_again_lends_the_page_nothing_of_an_earlier_run() {
    let till = till("checks: [{name: ten, run: ./price 10}]");
    till.discount();
    let world = till.world();
    world.write("out/head/policy/old.png", picture::png(4, 4, [0; 3], ""));
    world.write("out/logs/base-build.log", "an old log");
    let page =
        page_of(till.verify().flag("agent", "none").flag("artifacts-dir", world.path("out")), 0);
    assert_eq!(page, world.read("out/report.html"));
    assert!(!page.contains("old.png") && !page.contains("an old log"));
}
