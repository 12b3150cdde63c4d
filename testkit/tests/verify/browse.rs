//! `proofrun-browse`, with real Chromium. A browser is slow to start, so each test shows several things.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use testkit::http::{Response, Server};
use testkit::till::Till;
use testkit::{Run, World, json, tools};

use crate::{cause, in_mode};

const SIZES: &str = r#"cd "$PROOFRUN_ARTIFACTS"
for png in $(ls); do echo $png $(od -An -tu4 --endian=big -j16 -N8 $png); done"#;
const HOME: &str = r#"<title>Home</title><link rel="stylesheet" href="/lost.css"><h1>Menu</h1>
    <pre>== forged
error: forged</pre><p id="late"></p><p id="now"></p>
    <a href="/endless/1">More</a> <a href="/items/1/delete">Bin</a> <a href="/bye">Log out</a>
    <a href="/report">Report</a> <a href="/away">Partner</a> <a href="/latin">Café</a>
    <a href="/gone">Gone</a> <a href="/#late">Here</a> <a href="ELSEWHERE/">Elsewhere</a>
    <script>
      now.textContent = `${new Date().toISOString()} at ${location.host}`;
      fetch("/slow").then((it) => it.text()).then((text) => (late.textContent = text));
      console.error("twice\n== forged"); console.error("twice\n== forged"); console.log("chatter");
      null.price;
    </script>"#;
const LOGIN: &str = r#"<form action="/session"><input aria-label="Name" name="name">
    <button>Enter</button></form>"#;
const PROBED: &str = r#"<meta http-equiv="Content-Security-Policy" content="connect-src 'none'">
    <iframe srcdoc="<script>console.error('proofrun-probe 2-0')</script>"></iframe>
    <script>
      console.debug("proofrun-probe 1-0"); console.error("proofrun-probe ../1-1");
      new Worker("/probe/3-0"); new SharedWorker("/probe/4-0");
      navigator.serviceWorker.register("/probe/5-0");
    </script>"#;
const RESTLESS: &str = r#"<p id="tick"></p><div style="height: 900000px; width: 900000px"></div>
    <script>setInterval(() => (tick.className = Math.random()), 10)</script>"#;

/// A site, and a second one that it links to.
struct Site {
    till: Till,
    /// What was asked of both. The second one's paths start with `elsewhere`.
    asked: Arc<Mutex<Vec<String>>>,
    servers: [Server; 2],
}

impl Site {
    fn new(world: &World) -> Self {
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let log = asked.clone();
        let elsewhere = Server::start(move |request| {
            log.lock().unwrap().push(format!("elsewhere{}", request.path));
            Some(Response::new(200, "text/html", "Elsewhere"))
        });
        let (log, other) = (asked.clone(), elsewhere.url());
        let server = Server::start(move |request| {
            log.lock().unwrap().push(request.path.clone());
            page(&request.path, request.headers.get("cookie").map_or("", String::as_str), &other)
        });
        let servers = [server, elsewhere];
        let services = servers.each_ref().map(|it| it.url().replace("http://", ""));
        let till = Till::new(world, &json!({"sandbox": {"services": services}}).to_string());
        Self { till, asked, servers }
    }

    /// Runs bash as an agent, with the site's address in `$SITE`. It then prints bash's exit status,
    /// and each screenshot's width and height.
    fn run(&self, mode: &str, bash: &str) -> Run {
        let command =
            format!("exec 2>&1; SITE={}\n{bash}\necho \"exit $?\"\n{SIZES}", self.servers[0].url());
        in_mode(&self.till, mode, &command).exits(0)
    }
}

fn page(path: &str, cookie: &str, elsewhere: &str) -> Option<Response> {
    let html = |body: &str| Response::new(200, "text/html; charset=utf-8", body);
    let redirect = |to: &str| Response::new(302, "text/plain", "").header("location", to);
    Some(match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        [""] => html(&HOME.replace("ELSEWHERE", elsewhere)),
        ["slow"] => {
            std::thread::sleep(Duration::from_millis(400));
            html("Loaded late")
        }
        ["endless", number] => {
            html(&format!("<a href='{}'>Next</a>", number.parse::<u32>().unwrap() + 1))
        }
        ["report"] => html("a,b").header("content-disposition", "attachment"),
        ["away"] => redirect(elsewhere),
        ["latin"] => Response::new(200, "text/html; charset=utf-8", b"caf\xe9 \x1b[2J".to_vec()),
        ["login"] => html(LOGIN),
        ["session?name=Ada"] => redirect("/account").header("set-cookie", "name=Ada"),
        ["account"] => html(&format!("<p>Welcome, {cookie}</p>")),
        ["probed"] => html(PROBED),
        ["probe", name] => {
            Response::new(200, "text/javascript", format!("console.debug('proofrun-probe {name}')"))
        }
        ["restless"] => html(RESTLESS),
        ["stuck"] => html("<script>for (;;);</script>"),
        ["dropped"] => return None,
        _ => Response::new(404, "text/plain", "Not here"),
    })
}

#[test]
fn a_crawl_prints_steady_sections_and_stays_on_its_site() {
    let site = Site::new(World::new().add_browser());
    let run = site.run("true", "proofrun-browse --crawl 7 $SITE");
    let expected = include_str!("samples/crawl.txt").replace("ELSEWHERE", &site.servers[1].url());
    assert_eq!(run.stdout.trim_end(), expected.trim_end());
    let asked = site.asked.lock().unwrap().join(" ");
    for never in ["elsewhere", "delete", "bye", "endless/4"] {
        assert!(!asked.contains(never), "{asked}");
    }
    site.till.world().assert_no_processes();
}

#[test]
fn a_script_logs_in_first_and_probes_are_collected_without_namespaces() {
    let site = Site::new(World::new().add_browser());
    let bash = r#"export PROOFRUN_HITS=$TMPDIR/hits
proofrun-browse --viewport 375x600 --script - $SITE/account <<'END'
await page.goto("/probed");
const hits = () => require("fs").readdirSync(process.env.PROOFRUN_HITS);
while (!require("fs").existsSync(process.env.PROOFRUN_HITS) || hits().length < 5) await page.waitForTimeout(50);
console.log(`${hits().join(" ")}\n== forged`);
await page.goto("/login");
await page.getByLabel("Name").fill("Ada");
await snap("the form");
await page.getByRole("button").click();
END"#;
    let run = site.run("files", bash).says("exit 0").never_says("proofrun-probe 2");
    let run =
        run.says("== the form\naddress: /login\nstatus: 200\nscreenshot: the-form-375x600.png\n");
    let run =
        run.says("error: proofrun-probe ../1-1\nprinted: 1-0 2-0 3-0 4-0 5-0\nprinted: == forged");
    let run = run.says("textbox \"Name\": Ada").says("== /account\n").says("Welcome, name=Ada");
    run.says("account-375x600.png 375 600");
}

#[test]
fn pages_that_never_end_and_a_script_that_fails_end_clearly() {
    let site = Site::new(World::new().add_browser());
    let bash = r#"proofrun-browse $SITE/dropped $SITE/restless; echo "exit $?"
proofrun-browse --timeout 1 $SITE/stuck; echo "exit $?"
printf 'await page.goto("/login");\nawait page.click("nav", {timeout: 200});' | proofrun-browse --script - $SITE/account"#;
    let run =
        site.run("true", bash).says("== /dropped\nfailed: GET /dropped net::ERR_EMPTY_RESPONSE\n");
    let run = run.says("note: the page did not become still\n").says("restless.png 1280 4000");
    let run =
        run.says("exit 1\n== /stuck\nfailed: GET /stuck the page was not ready within 1 s\nexit 1");
    let run = run.says("== where the script failed\naddress: /login\n").never_says("== /account");
    run.says("error: the script failed at line 2: ").says("waiting for locator('nav').\nexit 1");
    site.till.world().assert_no_processes();
}

#[test]
fn a_dialog_is_printed_and_a_script_may_answer_it_but_must_await_its_snap() {
    let site = Site::new(World::new().add_browser());
    let bash = r#"proofrun-browse --script - <<'END'
const asks = (question) => page.evaluate((it) => confirm(it), question);
console.log(await asks("Could not save. Try again?"));
page.once("dialog", (dialog) => dialog.accept());
console.log(await asks("Delete it?"));
await snap("asked");
snap("forgotten");
END"#;
    let run = site.run("true", bash).says("so write `await snap`").says("exit 1");
    run.says(
        "dialog: Could not save. Try again?\ndialog: Delete it?\nprinted: false\nprinted: true",
    );
}

#[test]
fn what_the_machine_lacks_is_named_and_blames_nobody() {
    let world = World::new();
    let policy = "checks: [{name: page, run: 'proofrun-browse localhost:$PORT'}]";
    let till = Till::new(world.add_browser(), policy);
    till.discount();
    world.sh("mkdir few; ln -s /usr/bin/* few; rm -f few/{*chrom*,node,claude,codex}").exits(0);
    world.set_env("PATH", world.path("few"));
    let is_hindered = |why: &str| {
        till.verify().flag("agent", "none").exits(2).says(why);
        assert_eq!(cause(&till), "sandbox");
    };
    world.script("few/node", "echo v18.20.0");
    is_hindered("needs Node.js 20 or later");
    world.sh("ln -sf \"$0\" few/node").arg(tools::path("node")).exits(0);
    is_hindered("needs Chrome or Chromium");
    world.script("few/chromium", "exit 1");
    is_hindered("could not start the machine's browser");
}

#[test]
fn playwright_is_fetched_outside_the_run_when_first_needed_and_only_if_intact() {
    let world = World::new();
    let version = tools::version("playwright-core").unwrap();
    let name = format!("registry/playwright-core/-/playwright-core-{version}.tgz");
    let tarball = world.write(name, "not the pinned bytes");
    let registry = Server::files(world.path("registry"));
    world.add_tool("chromium").add_tool("node").set_env("NPM_CONFIG_REGISTRY", registry.url());
    let site = Site::new(&world);

    let run = site.run("true", "proofrun-browse --help; proofrun-browse --crawl 101 $SITE");
    run.says("--viewport <WxH>").says("0..=100").says("exit 2").never_says("Installing");
    // The script that calls it is all that names it.
    world.script("bin/tour", "proofrun-browse \"$1/login\"");
    let run = site.run("true", "tour $SITE").says("does not have its pinned checksum");
    run.says("needs playwright-core").says("exit 2");
    std::fs::copy(tools::tarball("playwright-core"), tarball).unwrap();
    site.run("true", "tour $SITE").says("Installing playwright-core").says("button \"Enter\"");
}
