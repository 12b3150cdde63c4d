//! The gate's own comments on the example's changes, drawn for a person to look at. One of them is
//! the README's picture.

use testkit::github::FakeGitHub;
use testkit::till::{CORRECT, INCORRECT, answer, verdict};
use testkit::{Repo, Value, World, bin_dir, json, tools};

use crate::read;

const STYLE: &str = "<!doctype html><meta charset=utf-8><style>
body{margin:0;padding:4px 20px;font:14px/1.5 sans-serif;color:#1f2328;border:1px solid #d1d9e0;border-radius:6px}
h3,h4{margin:14px 0}td pre{margin:0}p,table,details,pre{margin:0 0 12px}a{color:#0969da;text-decoration:none}
pre,code{font:12px/1.45 monospace;background:#f6f8fa;border-radius:6px}pre{padding:12px;white-space:pre-wrap}
p code,h3 code,summary code{padding:2px 5px}table{border-collapse:collapse}td,th{border:1px solid #d1d9e0;padding:5px 12px}
sub{color:#59636e}</style>";

const BROWSER: &str = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update --hide-scrollbars --force-device-scale-factor=2";

fn shop(change: &str) -> Repo {
    let shop = World::new().add_browser().example("shop");
    shop.change(change);
    shop
}

/// The comment on `branch` as HTML, after the agent has given `verdict`, or with no agent.
fn comment(shop: &Repo, branch: &str, verdict: Option<&Value>) -> String {
    let (world, github) = (shop.world(), FakeGitHub::empty());
    shop.git(["push", "--quiet", "--all", github.git_dir().to_str().unwrap()]);
    shop.git(["update-ref", "refs/remotes/origin/main", "main"]);
    let pull = github.open_branch(branch);
    let event = pull.event("opened").write(world.root());
    let step = |command: testkit::Cmd| {
        let command = command.in_actions().envs(github.env()).env("GITHUB_EVENT_PATH", &event);
        command.envs([("GITHUB_EVENT_NAME", "pull_request"), ("GITHUB_RUN_ID", "1")])
    };
    let spawn = match verdict {
        Some(verdict) => {
            shop.spawn().flag("agent", "command").flag("agent-command", answer(verdict))
        }
        None => shop.spawn().flag("agent", "none"),
    };
    let record = step(spawn).run().output("record");
    let gate = step(world.verdict_gate().input("record", record));
    gate.env("GITHUB_TOKEN", testkit::github::GATE_TOKEN).run();
    let cmark = world.command(tools::path("cmark-gfm")).args(["--unsafe", "-e", "table"]);
    cmark.stdin(pull.report().body).exits(0).stdout
}

/// Leaves the picture beside the binaries' folder, once it is seen to have each of `texts`.
fn draw(shop: &Repo, html: &str, name: &str, height: u32, texts: &[&str]) {
    for text in texts {
        assert!(html.contains(text), "{text:?} is not in:\n{html}");
    }
    let world = shop.world();
    let (page, picture) = (world.write("report.html", format!("{STYLE}{html}")), world.path(name));
    let browser = world.command("chromium").args(BROWSER.split(' '));
    let browser = browser.arg(format!("--window-size=720,{height}"));
    browser.arg(format!("--screenshot={}", picture.display())).arg(page).exits(0);
    assert!(std::fs::copy(picture, bin_dir().with_file_name(name)).unwrap() > 10_000);
}

/// To redraw the README's picture, run this and copy `target/report.png` to `docs`.
#[test]
fn the_replay_of_the_demos_stored_verdict_is_drawn() {
    let shop = shop("shop-range-check");
    let mut verdict: Value = read("examples/verdicts/shop-range-check.json").parse().unwrap();
    verdict["commit"] = shop.head().into();
    let html = comment(&shop, "shop-range-check", Some(&verdict));
    let texts =
        ["Confirmed incorrect", "model-written", "24750", "n must be 1 to 99", "regression"];
    draw(&shop, &html, "report.png", 790, &texts);
}

#[test]
fn a_failure_of_the_policys_checks_is_drawn() {
    let shop = shop("shop-rename-fields");
    let html = comment(&shop, "shop-rename-fields", None);
    let texts = ["Confirmed incorrect", "$9.00", "$NaN", "base/policy/order.png"];
    draw(&shop, &html, "report-policy.png", 900, &texts);
}

#[test]
fn a_pass_with_a_note_is_drawn() {
    let shop = shop("shop-discount");
    let probe = "from shop.pricing import total\n\nnine, ten = total('tea', 9), total('tea', 10)\n\
        print(f'9 teas: {nine}')\nprint(f'10 teas: {ten}')\n\
        print('the tenth is free' if ten <= nine else 'the tenth is paid for')\n";
    let checks = [
        json!({"name": "ten lattes get 10% off", "result": "pass", "expect": ["4050"], "saw": [],
            "run": "curl -s \"localhost:$PORT/api/price?item=latte&n=10\"", "detail": "docs/api.md says so."}),
        json!({"name": "ten items cost more than nine", "result": "note", "at": "shop/pricing.py:15",
            "run": "PYTHONPATH=. python3 $PROOFRUN_FILES/tenth.py", "expect": ["the tenth is paid for"],
            "saw": ["the tenth is free"], "detail": "The discount applies to the whole order at once."}),
    ];
    let mut verdict = verdict(CORRECT, checks);
    verdict["summary"] = "Ten or more of an item get 10% off, as documented.".into();
    verdict["files"] = json!([{"path": "tenth.py", "content": probe}]);
    let html = comment(&shop, "shop-discount", Some(&verdict));
    let texts = [
        "Confirmed correct",
        "does not block",
        "10 teas: 2500",
        "10 teas: 2250",
        "Ran 4 of 4 changed statements",
    ];
    draw(&shop, &html, "report-note.png", 810, &texts);
}

#[test]
fn an_agents_regression_with_screenshots_is_drawn() {
    let shop = World::new().add_browser().example("shop");
    shop.write(".proofrun/policy.yml", "setup: scripts/up.sh\n")
        .commit("Leave the checks to the agent");
    shop.change("shop-rename-fields");
    let order = r#"proofrun-browse --script - <<<'await page.goto("/"); await page.click("button"); await snap("order")'"#;
    let check = json!({"name": "the page totals an order", "result": "fail", "at": "shop/api.py:11",
        "run": order,
        "expect": ["Total: $3.00"], "saw": ["Total: $NaN"], "detail": "The page still reads `cents`."});
    let mut verdict = verdict(INCORRECT, [check]);
    verdict["summary"] =
        "Renaming `cents` in the API breaks the order page, which shows every price as $NaN."
            .into();
    let html = comment(&shop, "shop-rename-fields", Some(&verdict));
    let texts =
        ["shop/api.py#L11", "base/agent/order.png", "head/agent/order.png", "runs/1#artifacts"];
    draw(&shop, &html, "report-regression.png", 620, &texts);
}

#[test]
fn a_broken_base_is_drawn_with_no_advice_to_push() {
    let shop = World::new().add_browser().example("shop");
    shop.replace("tests/test_shop.py", "900)", "950)").commit("Break a test");
    shop.branch("wording")
        .replace("shop/pricing.py", "is not on the menu", "is unknown")
        .commit("Reword");
    let html = comment(&shop, "wording", None);
    // The encoded record can spell any word.
    let (shown, _) = html.split_once("<!-- proofrun-record").unwrap();
    assert!(!shown.to_lowercase().contains("push"), "{html}");
    let texts = ["broken base", "Fix the base branch", "FAILED (failures=1)\n</code></pre>"];
    draw(&shop, &html, "report-error.png", 230, &texts);
}
