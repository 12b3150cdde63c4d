//! The Vite recipe, on a single-page app whose orders are behind a login.

use testkit::{json, tools};

use super::{add_browser, recipe, start_change, tour_agrees, tour_differs};
use crate::hosted::javascript::node_job;
use crate::hosted::job::Job;

/// Puts Vite and all that it needs on the mirror, and writes a lock file that names them there.
const PUBLISH: &str = r#"
import {execFileSync} from "node:child_process";
import fs from "node:fs";
const lock = JSON.parse(fs.readFileSync("/opt/vite/package-lock.json"));
for (const [folder, entry] of Object.entries(lock.packages)) {
    if (!folder || !fs.existsSync(`/opt/vite/${folder}`)) continue;
    const file = `${folder.replaceAll("/", "-")}.tgz`;
    const contents = ["-C", `/opt/vite/${folder}`, "--transform=s,^\\.,package,", "."];
    execFileSync("tar", ["-cf", `/home/mirror/${file}`, ...contents]);
    entry.resolved = `${process.argv[2]}/${file}`;
    delete entry.integrity;
}
fs.writeFileSync("package-lock.json", JSON.stringify(lock));
"#;

const CONFIG: &str = r#"export default {server: {proxy: {"/api": "http://127.0.0.1:3000"}}};"#;

/// It stores each table as a file, and gives each row a random id.
const API: &str = r#"
import fs from "node:fs";
import {createServer} from "node:http";
import {json} from "node:stream/consumers";

const file = table => `${process.env.DATA_DIR}/${table}.json`;
const rows = table => (fs.existsSync(file(table)) ? JSON.parse(fs.readFileSync(file(table))) : []);

async function answer(request) {
    const table = request.url.replace("/api/", "");
    if (table === "health") return "ok";
    if (request.method === "POST") {
        const row = {id: crypto.randomUUID(), ...(await json(request))};
        fs.writeFileSync(file(table), JSON.stringify([...rows(table), row]));
        return row;
    }
    const isCaller = user => request.headers.cookie === `login=${user.name}:${user.password}`;
    return rows("users").some(isCaller) ? rows(table) : null;
}

createServer(async (request, reply) => reply.end(JSON.stringify(await answer(request)))).listen(3000);
"#;

const PAGE: &str = r#"<!doctype html><title>Cafe</title><main></main><script type="module" src="/app.js"></script>"#;

const APP: &str = r#"
const main = document.querySelector("main");

function showLogin() {
    main.innerHTML = `<form><label>Name <input name="user"></label>
        <label>Password <input name="password"></label><button>Log in</button></form>`;
    main.onsubmit = ({target: {user, password}}) => {
        document.cookie = `login=${user.value}:${password.value}; path=/`;
        show();
        return false;
    };
}

async function show() {
    const orders = await (await fetch("/api/orders")).json();
    if (!orders) return showLogin();
    const order = orders.find(it => location.pathname === `/orders/${it.id}`);
    const links = orders.map(it => `<p><a href="/orders/${it.id}">${it.item}</a>`);
    main.innerHTML = order
        ? `<h1>${order.id}</h1><p>One ${order.item.toUpperCase()}`
        : `<h1>Orders</h1>${links.join("")}`;
}

show();
"#;

fn app() -> Job {
    let job = node_job();
    add_browser(&job);
    job.provide(&tools::package("vite"), "/opt/vite");
    job.write("$RUNNER_TEMP/publish.mjs", PUBLISH).step("node $RUNNER_TEMP/publish.mjs $MIRROR");
    let manifest = json!({"type": "module", "scripts": {"build": "vite build"},
        "dependencies": {"vite": tools::version("vite")}});
    job.write("package.json", manifest.to_string()).write(".gitignore", "node_modules\ndist\n");
    job.write("vite.config.js", CONFIG).write("api.js", API);
    job.write("index.html", PAGE).write("app.js", APP);
    start_change(&job, &recipe("Vite"));
    job
}

#[test]
#[ignore = "needs Vite, and starts a browser"]
fn a_refactor_passes() {
    let job = app();
    job.step("sed -i s/links/paragraphs/ app.js; git commit -qam 'Rename a variable'");
    tour_agrees(&job);
}

#[test]
#[ignore = "needs Vite, and starts a browser"]
fn the_tour_shows_a_bundle_that_builds_and_then_crashes_behind_the_login() {
    let job = app();
    job.step(
        "sed -i s/order.item/order.name/ app.js; git commit -qam 'Rename a field in one place'",
    );
    tour_differs(&job).says("+error: TypeError").says("-    - paragraph: One LATTE");
}

/// The login then fails too, and the report must still show why.
#[test]
#[ignore = "needs Vite, and waits for a login that never comes"]
fn the_tour_shows_a_bundle_that_crashes_at_once() {
    let job = app();
    job.step("sed -i s/querySelector/querySelect/ app.js; git commit -qam 'Misspell a method'");
    tour_differs(&job).says("querySelect is not a function");
}
