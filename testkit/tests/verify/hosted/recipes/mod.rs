//! Each policy in docs/recipes.md passes a good change and blocks a bad one, with the real tools.

mod django;
mod vite;

use std::fs;
use std::net::TcpListener;

use rustix::process::Signal;
use testkit::{Run, World, json, project_root, tools};

use super::compiled::maven_job;
use super::javascript::pnpm_job;
use super::job::Job;
use super::python::uv_job;

/// The price is in a view, so that a change to it shows in the base's rows too.
const SCHEMA: &str = "create table if not exists drinks (item text primary key);
create or replace view menu as select item, 450 as cents from drinks;\n";
const DEMO: &str = "insert into drinks values ('latte'), ('mocha');\n";

/// The policy under this heading of the page.
fn recipe(heading: &str) -> String {
    sample(heading, "yaml\n")
}

/// The first block of code under this heading of the page whose fence ends in `language`.
fn sample(heading: &str, language: &str) -> String {
    let page = fs::read_to_string(project_root().join("docs/recipes.md")).unwrap();
    let section = page.split("\n## ").find(|it| it.lines().next() == Some(heading)).unwrap();
    section.split("```").find_map(|block| block.strip_prefix(language)).unwrap().to_owned()
}

/// Commits the project with `policy`, and starts a change.
fn start_change(job: &Job, policy: &str) {
    job.write(".proofrun/policy.yml", policy);
    job.step("git add -A; git commit -qm Start; git checkout -qb change");
}

/// Gives the machine the playwright-core that `proofrun-browse` would fetch.
fn add_browser(job: &Job) {
    let version = tools::version("playwright-core").unwrap();
    job.provide(&tools::tarball("playwright-core"), "/opt/playwright.tgz");
    job.step(&format!(
        "cached=~/.cache/proofrun/cli/playwright-core-{version}
        mkdir -p $cached; tar -xzf /opt/playwright.tgz -C $cached"
    ));
}

/// The change must pass, and not because its tour was skipped or proves nothing.
#[track_caller]
fn tour_agrees(job: &Job) -> Run {
    job.verify("true").exits(0).says("The policy's checks passed").never_says("The comparison")
}

/// The change must be left to a person, since no agent is there to judge the difference.
#[track_caller]
fn tour_differs(job: &Job) -> Run {
    job.verify("true").exits(1).says("Not locally testable")
}

/// Commits the project with `policy`. A blank line at the end of `file` must then pass, and making
/// its 450 into 475 must be blocked for printing `wrong`, by a build that starts from the policy's
/// `cache` if it has one. Returns the run that passed.
#[track_caller]
fn guards(job: &Job, policy: &str, file: &str, wrong: &str) -> Run {
    start_change(job, policy);
    job.step(&format!("echo >>{file}; git commit -qam 'Add a line'"));
    let passed = job.verify("true").exits(0).says("The policy's checks passed");
    job.step(&format!("sed -i s/450/475/ {file}; git commit -qam 'Raise the price'"));
    let blocked = job.verify("true").exits(1).says("regression").says(wrong);
    if policy.contains("\ncache:") {
        blocked.says("Building the head from the cache");
    }
    passed
}

/// The same for a database, in which a migration that fails only on the seed's rows is blocked too.
#[track_caller]
fn guards_rows(job: &Job, policy: &str) {
    job.write("schema.sql", SCHEMA).write("demo.sql", DEMO);
    guards(job, policy, "schema.sql", "475");
    job.step(
        "git checkout -qb tables main
        echo 'alter table drinks add column if not exists code int unique default 1;' >>schema.sql
        git commit -qam 'Give each drink a code'",
    );
    job.verify("true").exits(1).says("could not create unique index").says("works on the base");
}

#[test]
#[ignore = "makes several database clusters"]
fn postgresql_in_a_run() {
    let mut job = Job::new();
    let add_to_path = sample("PostgreSQL in a run", "sh\n");
    job.step(&format!("GITHUB_PATH=$RUNNER_TEMP/path\n{add_to_path}"));
    job.export("PATH=$(cat $RUNNER_TEMP/path):$PATH");
    guards_rows(&job, &recipe("PostgreSQL in a run"));
}

/// The seed's rows cannot be loaded twice, so this fails if two runs ever share a database.
#[test]
#[ignore = "starts a database server"]
fn postgresql_as_a_service() {
    let world = World::new();
    world.add_to_path(&tools::path("initdb").with_file_name("")).write("password", "postgres");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    // PostgreSQL refuses to run as root. In a user namespace, the same user has another id.
    world
        .sh("unshare --user initdb -N -U postgres -A scram-sha-256 --pwfile password data")
        .exits(0);
    let serve = format!("exec unshare --user postgres -D data -F -h 127.0.0.1 -k '' -p {port}");
    let server = world.sh(&serve).start();
    server.until_it_says("ready to accept connections");

    let job = Job::new();
    let policy = recipe("PostgreSQL as a service").replace("5432", &port);
    guards_rows(&job, &policy);

    let list = format!("PGPASSWORD=postgres psql -h 127.0.0.1 -p {port} -U postgres -Atl");
    world.sh(&list).exits(0).says("template1").never_says("run_");
    server.signal(Signal::INT);
    server.wait().exits(0);
}

#[test]
#[ignore = "needs Redis"]
fn redis() {
    let job = Job::new();
    let visit = "#!/bin/bash\necho visit $(redis-cli -u $REDIS_URL incrby visits $((450 - 449)))\n";
    job.write("visit", visit).step("chmod +x visit");
    guards(&job, &recipe("Redis"), "visit", "visit 92");
}

#[test]
#[ignore = "starts a browser five times"]
fn a_web_page() {
    let job = Job::new();
    add_browser(&job);
    job.write(
        "server.js",
        r#"const page = `<html><button onclick="this.innerText = 'Total: ' + 2 * 450">Order</button>`;
        require("http").createServer((_, reply) => reply.end(page)).listen(process.env.PORT);"#,
    );
    guards(&job, &recipe("A web page"), "server.js", "Total: 950");
}

#[test]
#[ignore = "needs pnpm"]
fn a_pnpm_workspace() {
    let job = pnpm_job();
    job.write("pnpm-workspace.yaml", "packages: ['apps/*', 'packages/*']");
    job.write("package.json", "{}").write(".gitignore", "node_modules\ndist\n");
    job.write("packages/prices/package.json", r#"{"name": "prices", "version": "1.0.0"}"#);
    job.write("packages/prices/index.js", "exports.latte = 450\n");
    for name in ["api", "web"] {
        let manifest = json!({"name": name, "scripts": {"build": "mkdir -p dist && cp main.js dist"},
            "dependencies": {"prices": "workspace:*", "tiny": "1.0.0"}});
        job.write(&format!("apps/{name}/package.json"), manifest.to_string());
        job.write(&format!("apps/{name}/main.js"), "console.log(require('prices').latte)\n");
    }
    job.step("pnpm install");
    let shared = guards(&job, &recipe("A pnpm workspace"), "packages/prices/index.js", "475");
    shared.says("the API prices").says("the page prices");

    job.step("git checkout -qb api main; echo >>apps/api/main.js; git commit -qam 'Add a line'");
    job.verify("true").exits(0).says("the API prices").never_says("apps/web");
}

#[test]
#[ignore = "needs uv"]
fn uv() {
    let job = uv_job();
    job.write("prices.py", "import sys, tiny\nprint({'latte': 450}[sys.argv[1]])\n");
    job.step("uv init --bare --name app; uv add tiny==1");
    guards(&job, &recipe("uv"), "prices.py", "475");
}

#[test]
#[ignore = "needs Maven"]
fn maven() {
    let job = maven_job(
        r#"var pack = "javac -d target/classes App.java; jar cfe target/app.jar App -C target/classes .";
        if (new ProcessBuilder("bash", "-ec", pack).inheritIO().start().waitFor() != 0)
            throw new Exception("The build failed.");"#,
    );
    job.write(
        "pom.xml",
        "<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>
        <groupId>test</groupId><artifactId>app</artifactId><version>1</version>
        <build><plugins><plugin><groupId>test</groupId><artifactId>tiny</artifactId><version>1</version>
        <executions><execution><phase>package</phase><goals><goal>run</goal></goals></execution></executions>
        </plugin></plugins></build></project>",
    );
    let app =
        "public class App { public static void main(String[] it) { System.out.println(450); } }\n";
    guards(job.write("App.java", app), &recipe("Maven"), "App.java", "475");
}

#[test]
fn cargo() {
    let world = World::new();
    let tally = world.add_rust().example("tally");
    tally.write(".proofrun/policy.yml", recipe("Cargo")).commit("Follow the recipe");
    tally.sh("cargo build --quiet").exits(0);
    let verify = || tally.spawn().args(["--agent", "none", "--base", "main"]);
    tally.branch("comment").write("src/main.rs", tally.read("src/main.rs") + "// The end.\n");
    tally.commit("Add a comment");
    verify().exits(0).says("The policy's checks passed");
    tally.checkout("main").change("tally-simpler-sort");
    verify().exits(1).says("regression").says("1 a,2 b");
}
