//! Each policy in docs/recipes.md passes a good change and blocks a bad one, with the real tools.

use std::fs;
use std::net::TcpListener;

use rustix::process::Signal;
use testkit::{Run, World, json, project_root, tools};

use super::compiled::maven_job;
use super::javascript::pnpm_job;
use super::job::Job;
use super::python::uv_job;

const SCHEMA: &str = "create table menu (item text primary key, cents int);
insert into menu values ('latte', 450);\n";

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

/// Commits the project with `policy`. A blank line at the end of `file` must then pass, and making
/// its 450 into 475 must be blocked for printing `wrong`. Returns the run that passed.
#[track_caller]
fn guards(job: &Job, policy: &str, file: &str, wrong: &str) -> Run {
    job.write(".proofrun/policy.yml", policy);
    job.step("git add -A; git commit -qm Start; git checkout -qb change");
    job.step(&format!("echo >>{file}; git commit -qam 'Add a line'"));
    let passed = job.verify("true").exits(0).says("The policy's checks passed");
    job.step(&format!("sed -i s/450/475/ {file}; git commit -qam 'Raise the price'"));
    job.verify("true").exits(1).says("regression").says(wrong);
    passed
}

#[test]
#[ignore = "makes three database clusters"]
fn postgresql_in_a_run() {
    let mut job = Job::new();
    let add_to_path = sample("PostgreSQL in a run", "sh\n");
    job.step(&format!("GITHUB_PATH=$RUNNER_TEMP/path\n{add_to_path}"));
    job.export("PATH=$(cat $RUNNER_TEMP/path):$PATH");
    guards(job.write("schema.sql", SCHEMA), &recipe("PostgreSQL in a run"), "schema.sql", "475");
}

/// The schema cannot be loaded twice, so this fails if two runs ever share a database.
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
    guards(job.write("schema.sql", SCHEMA), &policy, "schema.sql", "475");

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
    guards(&job, &recipe("Redis"), "visit", "visit 52");
}

#[test]
#[ignore = "starts a browser five times"]
fn a_web_page() {
    let job = Job::new();
    let version = tools::version("playwright-core").unwrap();
    job.provide(&tools::tarball("playwright-core"), "/opt/playwright.tgz");
    job.step(&format!(
        "cached=~/.cache/proofrun/cli/playwright-core-{version}
        mkdir -p $cached; tar -xzf /opt/playwright.tgz -C $cached"
    ));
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
