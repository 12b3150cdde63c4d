//! A tour with `proofrun-browse`, beside the same Playwright by hand. Both are in a run.

use testkit::http::{Response, Server};
use testkit::till::Till;
use testkit::{json, project_root, tools};

use crate::meter::{BESIDE, Side, measure};
use crate::project;
use crate::release::Release;
use crate::table::{self, Goal};

pub fn rows(release: &Release) {
    let rows: String = (0..30).map(|_| format!("<tr><td>{}", project::text(60))).collect();
    let site = Server::start(move |request| {
        let next = request.path[1..].parse().unwrap_or(0) + 1;
        let page = format!("<a href='/{next}'>Page {next}</a><table>{rows}</table>");
        Some(Response::new(200, "text/html", page))
    });
    let (world, url) = (release.world(), site.url());
    world.add_browser().set_env("CHROME_BIN", tools::path("chromium"));
    let by_hand = world.mkdir("by-hand/node_modules").with_file_name("");
    let copy = world.sh(r#"cp -R "$0" node_modules/playwright-core; cp "$1" ."#).cwd(&by_hand);
    let script = project_root().join("testkit/baselines/tour.cjs");
    copy.args([tools::package("playwright-core"), script]).exits(0);
    let sandbox = json!({"read": [by_hand], "services": [url.replace("http://", "")]});
    let till = Till::new(&world, &json!({"sandbox": sandbox}).to_string());

    for pages in [2, 20] {
        let times = measure(&world, BESIDE, |side, meter| {
            let command = match side {
                Side::Baseline => format!("node {}/tour.cjs {url} {pages}", by_hand.display()),
                _ => format!("proofrun-browse --crawl {} {url}", pages - 1),
            };
            let spawn = till.spawn().args(["--agent", "command", "--prompt", "go"]);
            let run = meter.run(spawn.flag("agent-command", command));
            run.exits(0).says(&format!("Page {pages}"));
        });
        table::timed(&format!("A tour of {pages} pages"), Goal::AtMost(1.2), &times);
    }
}
