//! The README's picture is the gate's own comment on the example's bad change.

use testkit::github::FakeGitHub;
use testkit::{World, bin_dir, tools};

const STYLE: &str = "<!doctype html><meta charset=utf-8><style>
body{margin:0;padding:4px 20px;font:14px/1.5 sans-serif;color:#1f2328;border:1px solid #d1d9e0;border-radius:6px}
h3{margin:14px 0}p,table,details,pre{margin:0 0 12px}a{color:#0969da;text-decoration:none}
pre,code{font:12px/1.45 monospace;background:#f6f8fa;border-radius:6px}pre{padding:12px;white-space:pre-wrap}
p code,h3 code{padding:2px 5px}table{border-collapse:collapse}td,th{border:1px solid #d1d9e0;padding:5px 12px}
sub{color:#59636e}</style>";

#[test]
fn the_examples_report_is_drawn() {
    let (world, github) = (World::new(), FakeGitHub::empty());
    let shop = world.add_tool("chromium").example("shop");
    shop.change("shop-rename-fields");
    shop.git(["push", "--quiet", "--all", github.git_dir().to_str().unwrap()]);
    shop.git(["update-ref", "refs/remotes/origin/main", "main"]);
    let pull = github.open_branch("shop-rename-fields");
    let event = pull.event("opened").write(world.root());
    let step = |command: testkit::Cmd| {
        command
            .in_actions()
            .envs(github.env())
            .env("GITHUB_EVENT_NAME", "pull_request")
            .env("GITHUB_EVENT_PATH", &event)
    };
    let record = step(shop.spawn().flag("agent", "none")).exits(1).output("record");
    step(world.verdict_gate().input("record", record))
        .env("GITHUB_TOKEN", testkit::github::GATE_TOKEN)
        .exits(1);

    let html = world
        .command(tools::path("cmark-gfm"))
        .args(["--unsafe", "-e", "table"])
        .stdin(pull.report().body)
        .exits(0)
        .stdout;
    assert!(
        html.contains("Confirmed incorrect") && html.contains("<table>") && html.contains("$NaN")
    );
    let (page, picture) =
        (world.write("report.html", format!("{STYLE}{html}")), world.path("report.png"));
    let flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update --hide-scrollbars --force-device-scale-factor=2 --window-size=720,622";
    world
        .command("chromium")
        .args(flags.split(' '))
        .arg(format!("--screenshot={}", picture.display()))
        .arg(page)
        .exits(0);
    assert!(std::fs::copy(picture, bin_dir().with_file_name("report.png")).unwrap() > 10_000);
}
