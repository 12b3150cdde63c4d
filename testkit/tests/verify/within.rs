//! A comparison's `within`, which limits the head's processor time and memory.

use testkit::till::Till;
use testkit::{Cmd, World, json};

use crate::till;

/// Bash that takes one second of processor time, however busy the machine is.
const A_SECOND: &str = "(ulimit -St 1; trap exit XCPU; while :; do :; done)";
/// Answers with `page.html`, after spending as many milliseconds as the file `work` says.
const SERVER: &str = "const read = (name) => require('fs').readFileSync(name);
    const spent = (since) => Object.values(process.cpuUsage(since)).reduce((a, b) => a + b) / 1000;
    require('http').createServer((request, response) => {
        const [since, work] = [process.cpuUsage(), request.url === '/' ? Number(read('work')) : 0];
        while (spent(since) < work);
        response.setHeader('content-type', 'text/html').end(read('page.html'));
    }).listen(process.env.PORT);";

fn checks_only(till: &Till) -> Cmd {
    till.verify().flag("agent", "none")
}

/// A site whose policy holds `run` to twice what the base uses.
fn site(world: &World, run: &str) -> Till {
    let setup = "node serve.cjs & until curl -s localhost:$PORT/up; do sleep 0.1; done";
    let check = json!({"name": "the page", "run": run, "same": true, "within": 2});
    let till = Till::new(world, &json!({"setup": setup, "checks": [check]}).to_string());
    till.checkout("main").write("serve.cjs", SERVER).write("work", "0");
    till.write("page.html", "<h1>Menu</h1>").commit("Serve a page");
    till.checkout("change").git(["rebase", "-q", "main"]);
    till
}

#[test]
fn the_head_is_held_to_the_bases_processor_time_and_memory() {
    let check = json!({"name": "prices", "run": "./price 1", "same": true, "within": 2});
    let till = till(&json!({"checks": [check]}).to_string());
    let price = till.read("price");
    let after = |work: &str| {
        till.write("price", format!("{price}\n{work}\n")).commit("Do more");
        checks_only(&till)
    };
    let log = after("sleep 0.3").exits(0).text();
    // The control's runs, whose software is spoiled, have no figures.
    assert_eq!(log.matches("On the head, \"prices\" took ").count(), 1, "{log}");
    after(A_SECOND).exits(1).says("processor time in the command itself");
    after("printf -v held %90000000s; sleep 0.3").exits(1).says("MiB of memory");
}

#[test]
fn a_busy_command_does_not_hide_a_server_that_has_slowed() {
    let run = format!("{A_SECOND}; curl -s localhost:$PORT");
    let till = site(World::new().add_tool("node"), &run);
    till.write("work", "400").commit("Work harder");
    checks_only(&till).exits(1).says("processor time in its servers");
}

#[test]
fn a_process_that_ends_during_the_check_does_not_hide_a_server() {
    let till = site(World::new().add_tool("node"), "kill $(cat ~/worker); curl -s localhost:$PORT");
    let worker = format!(
        "({A_SECOND}; echo $BASHPID >~/worker; exec sleep 600) & \
         until [ -s ~/worker ]; do sleep 0.1; done; node"
    );
    let policy = ".proofrun/policy.yml";
    till.rebase_on(policy, &till.read(policy).replacen("node", &worker, 1));
    till.write("work", "400").commit("Work harder");
    checks_only(&till).exits(1).says("processor time in its servers");
}

#[test]
fn the_browser_does_not_hide_a_page_that_has_slowed() {
    // No process of the browser's is left to be taken for a server by a later check.
    let run = "proofrun-browse localhost:$PORT && ! grep -i chrom /proc/[0-9]*/comm";
    let till = site(World::new().add_browser(), run);
    // It works after an `await`, which the browser does not count as a script's time.
    let script = "fetch('/up').then(() => { for (let n = 0; n < 1e8; n++) Math.random(); })";
    till.write("page.html", format!("<h1>Menu</h1><script>{script}</script>")).commit("Count");
    checks_only(&till).exits(1).says("processor time in its pages").never_says("/comm:");
    assert_eq!(till.record()["results"][0]["observed"]["exit"], 0);
}
