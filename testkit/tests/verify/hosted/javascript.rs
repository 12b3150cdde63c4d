//! npm, pnpm, Yarn, Bun, Deno and Playwright.

use testkit::{json, tools};

use super::job::{BOTH_MODES, Job};

const PUBLISH: &str = r#"cd /home/mirror; mkdir package
for n in 1 2; do
    echo '{"name": "tiny", "version": "'$n'.0.0", "bin": {"tiny": "index.js"}}' >package/package.json
    printf '#!/usr/bin/env node\nconsole.log("tiny %s")' $n >package/index.js
    tar czf tiny-$n.tgz package
done
print() { node -p "JSON.stringify($1)"; }
version() { echo "'$1.0.0': {name: 'tiny', version: '$1.0.0', bin: {tiny: 'index.js'},
    dist: {tarball: '$MIRROR/tiny-$1.tgz', shasum: '$(sha1sum <tiny-$1.tgz | cut -c-40)'}}"; }
print "{name: 'tiny', 'dist-tags': {latest: '2.0.0'}, versions: {$(version 1), $(version 2)},
    time: {'1.0.0': '2020-01-01', '2.0.0': '2020-01-02'}}" >tiny
"#;
/// Writes a manifest that needs the commit's version.
const MANIFEST: &str = r#"echo '{"dependencies": {"tiny": "'$(cat version)'.0.0"}}' >package.json"#;

/// Node, as `actions/setup-node` leaves it when it is given a `registry-url`.
pub fn node_job() -> Job {
    let mut job = Job::new();
    let prefix = "/opt/hostedtoolcache/node/20.0.0/x64";
    let npm = tools::path("npm").canonicalize().unwrap();
    job.provide(&tools::path("node"), &format!("{prefix}/bin/node"));
    job.provide(npm.ancestors().nth(2).unwrap(), &format!("{prefix}/lib/node_modules/npm"));
    job.export(&format!("PATH={prefix}/bin:$PATH NPM_CONFIG_USERCONFIG=$RUNNER_TEMP/.npmrc"));
    job.step(&format!(
        r#"for it in npm npx; do ln -s ../lib/node_modules/npm/bin/$it-cli.js {prefix}/bin/$it; done
        printf '%s\n' registry=$MIRROR/ ${{MIRROR#http:}}/:_authToken=$PASSWORD audit=false \
            update-notifier=false >$NPM_CONFIG_USERCONFIG
        {PUBLISH}"#
    ));
    job
}

/// Installs a package from its tarball, in `folder`.
fn install(job: &Job, name: &str, folder: &str) {
    job.provide(&tools::tarball(name), &format!("/opt/{name}.tgz"));
    job.step(&format!("mkdir -p {folder}; npm install --prefix {folder} /opt/{name}.tgz"));
}

/// As `pnpm/action-setup` installs it.
pub fn pnpm_job() -> Job {
    let mut job = node_job();
    install(&job, "pnpm", "~/setup-pnpm");
    job.export("PNPM_HOME=~/setup-pnpm/node_modules/.bin").step("test -e $PNPM_HOME/pnpm");
    job.export("PATH=$PNPM_HOME:$PATH");
    job
}

#[test]
#[ignore = "copies Node and installs packages"]
fn npm() {
    let build = format!("{MANIFEST}; npm install; npm install -g tiny@$(cat version)");
    node_job().works(BOTH_MODES, &build, "test \"$(tiny)\" = \"$(npx tiny)\" && tiny");
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm() {
    pnpm_job().works(BOTH_MODES, &format!("{MANIFEST}; pnpm install"), "pnpm exec tiny");
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm_downloads_nothing_with_its_store_or_a_cached_node_modules() {
    for cache in [json!([]), json!(["node_modules", "apps/*/node_modules"])] {
        let job = pnpm_job();
        job.write("pnpm-workspace.yaml", "packages: ['apps/*']").write("package.json", "{}");
        job.write("apps/a/package.json", r#"{"dependencies": {"tiny": "1.0.0"}}"#);
        job.write("apps/a/app.js", "").write(".gitignore", "node_modules");
        job.step("pnpm install");
        assert!(job.downloads().contains(&"tiny-1.tgz".into()));
        let check = json!({"name": "works", "run": "node apps/a/app.js", "expect": ["tiny 1"]});
        let build = "pnpm install --frozen-lockfile";
        job.commit(&json!({"cache": cache, "build": build, "checks": [check]}));
        job.step("echo 'require(\"tiny\")' >apps/a/app.js; git commit -qam 'Use it'");
        job.verify("true").exits(0);
        if cache != json!([]) {
            job.step("echo '// More.' >>apps/a/app.js; git commit -qam 'Push again'");
            job.verify("true").exits(0).says("from the cache of");
        }
        assert_eq!(job.downloads(), [""; 0], "with the cache {cache}");
    }
}

/// A job in which no setting names the mirror yet.
fn job_without_npmrc() -> Job {
    let job = Job::new();
    job.step(PUBLISH);
    job
}

#[test]
#[ignore = "needs pnpm 11"]
fn pnpm_11_uses_the_mirror_in_either_of_its_own_files() {
    for settings in [
        "pnpm config set -g registry $MIRROR/; pnpm config set -g ${MIRROR#http:}/:_authToken $PASSWORD",
        r#"echo "registries: {'$MIRROR/': {scopes: ['@']}}" >>~/.config/pnpm/config.yaml"#,
    ] {
        let mut job = job_without_npmrc();
        job.provide(tools::path("node-22").ancestors().nth(2).unwrap(), "/opt/node");
        job.provide(&tools::package("pnpm-11"), "/opt/node/lib/node_modules/pnpm");
        // This build of Node looks for OpenSSL's settings in the folder where it was installed.
        job.export("PATH=/opt/node/wrapped:/opt/node/bin:$PATH");
        let wrapper = "#!/bin/sh\nOPENSSL_CONF=/dev/null exec /opt/node/bin/node \"$@\"";
        job.configure("/opt/node/wrapped/node", wrapper).set_mode("/opt/node/wrapped/node", 0o755);
        job.write("~/.config/pnpm/config.yaml", "updateNotifier: false\n");
        job.step(&format!(
            "ln -s ../lib/node_modules/pnpm/bin/pnpm.mjs /opt/node/bin/pnpm; {settings}"
        ));
        let build = format!("{MANIFEST}; pnpm install --no-frozen-lockfile");
        job.works(BOTH_MODES, &build, "node_modules/.bin/tiny");
    }
}

#[test]
#[ignore = "needs Bun"]
fn bun() {
    let mut job = job_without_npmrc();
    job.provide(&tools::path("bun"), "/opt/bun/bun");
    job.export("PATH=/opt/bun:$PATH DO_NOT_TRACK=1");
    job.step(
        r#"mkdir -p ~/.config
        echo "install.registry = {url = '$MIRROR', token = '$PASSWORD'}" >~/.config/.bunfig.toml"#,
    );
    job.write("app.js", "require('tiny')");
    job.works(BOTH_MODES, &format!("{MANIFEST}; bun install"), "bun run tiny && bun app.js");
}

#[test]
#[ignore = "needs Deno"]
fn deno_uses_its_mirror_of_jsr() {
    let mut job = Job::new();
    job.provide(&tools::path("deno"), "/opt/deno/deno");
    job.export("PATH=/opt/deno:$PATH JSR_URL=$MIRROR DENO_NO_UPDATE_CHECK=1");
    job.export("DENO_AUTH_TOKENS=$PASSWORD@mirror.test");
    job.step(
        r#"mkdir -p /home/mirror/@firm/tiny/{1,2}.0.0; cd /home/mirror/@firm/tiny
        echo '{"versions": {"1.0.0": {}, "2.0.0": {}}}' >meta.json
        for n in 1 2; do
            echo "console.log('tiny $n')" >$n.0.0/mod.js
            file='{"size": 22, "checksum": "sha256-'$(sha256sum <$n.0.0/mod.js | cut -c-64)'"}'
            echo '{"exports": {".": "./mod.js"}, "manifest": {"/mod.js": '$file'}}' >$n.0.0_meta.json
        done"#,
    );
    let package = "jsr:@firm/tiny@$(cat version)";
    job.works(
        BOTH_MODES,
        &format!("deno cache {package}"),
        &format!("deno run --cached-only {package}"),
    );
}

#[test]
#[ignore = "needs Yarn"]
fn yarn_1() {
    let job = node_job();
    job.provide(&tools::tarball("yarn"), "/opt/yarn.tgz").step("npm install -g /opt/yarn.tgz");
    job.write(
        "~/.yarnrc",
        format!("registry \"{}\"\ndisable-self-update-check true", job.mirror()),
    );
    job.works(BOTH_MODES, &format!("{MANIFEST}; yarn install"), "yarn -s tiny");
}

#[test]
#[ignore = "needs Yarn"]
fn yarn_4_with_plug_n_play() {
    let job = node_job();
    job.provide(&tools::tarball("yarn-berry"), "/opt/yarn.tgz").step(
        r#"npm install -g /opt/yarn.tgz
        printf '%s\n' "npmRegistryServer: $MIRROR" "npmAuthToken: $PASSWORD" 'enableTelemetry: false' \
            'unsafeHttpWhitelist: [127.0.0.1]' >~/.yarnrc.yml"#,
    );
    let build = format!("{MANIFEST}; touch yarn.lock; yarn install --no-immutable");
    job.works(BOTH_MODES, &build, "yarn tiny");
}

/// Serves a page that imports `$1`, and prints that package as Vite has optimised it.
const SERVE_WITH_VITE: &str = r#"
import {createServer} from "vite";
import fs from "fs";
const name = process.argv[2];
fs.writeFileSync("page.js", `import "${name}"`);
const server = await (await createServer({server: {port: Number(process.env.PORT)}})).listen();
const get = async path => (await fetch(new URL(path, server.resolvedUrls.local[0]))).text();
await get((await get("/page.js")).match(/"(.*\/deps\/.*)"/)[1]);
const optimised = `node_modules/.vite/deps/${name}.js`;
for (let tries = 0; tries < 300 && !fs.existsSync(optimised); tries++)
    await new Promise(done => setTimeout(done, 100));
console.log(fs.readFileSync(optimised, "utf8"));
await server.close();
"#;

#[test]
#[ignore = "needs Vite"]
fn vites_dev_server_optimises_again_what_the_build_had_optimised() {
    let job = node_job();
    job.provide(&tools::package("vite"), "/opt/vite");
    job.write("serve.mjs", SERVE_WITH_VITE).write("package.json", "{}");
    let build = r#"cp -r /opt/vite/node_modules .
        for name in early late; do
            mkdir node_modules/$name; echo "console.log('tiny $name')" >node_modules/$name/index.js
        done
        node serve.mjs early"#;
    job.commit(&json!({"build": build, "base": false}));
    job.step("touch new; git add new; git commit -qm Change");
    // The agent prints no verdict, so all that it can leave is a file.
    let agent = "node serve.mjs late >$PROOFRUN_MEMORY/served 2>&1";
    let spawn = "proofrun-spawn --base main --slug pr --on-idle sleep --agent command";
    job.command(&format!("{spawn} --agent-command '{agent}'")).exits(2);
    let served = job.step("find $PROOFRUN_STATE_DIR -name served -exec cat {} +");
    served.says("tiny late").never_says("EXDEV");
}

/// Playwright's own builds are not in any package registry, so the one that it downloads here is a
/// script that starts the system's Chromium.
fn playwright_job() -> Job {
    let mut job = node_job();
    job.provide(&tools::tarball("playwright-core"), "/opt/playwright.tgz");
    job.export("PLAYWRIGHT_DOWNLOAD_HOST=$MIRROR");
    install(&job, "playwright-core", "$RUNNER_TEMP/look");
    job.step(&format!(
        r#"cd $RUNNER_TEMP/look
        mkdir -p chrome-headless-shell-linux64
        printf '#!/bin/sh\nexec {} "$@"' | tee ffmpeg-linux >chrome-headless-shell-linux64/chrome-headless-shell
        chmod +x ffmpeg-linux chrome*/*
        for path in $(npx playwright-core install --dry-run --only-shell chromium | grep -o "$MIRROR.*"); do
            zip=/home/mirror${{path#$MIRROR}}
            mkdir -p ${{zip%/*}}; python3 -m zipfile -c $zip ffmpeg-linux chrome*
        done"#,
        tools::path("chromium").display()
    ));
    job
}

#[test]
#[ignore = "needs Playwright"]
fn playwright_downloads_a_browser_and_drives_it() {
    let job = playwright_job();
    job.write(
        "page.js",
        r#"(async () => {
            const version = require("fs").readFileSync("version");
            const server = require("http").createServer((_, reply) =>
                reply.end(`<html><button onclick="this.innerText='tiny ${version}'">`)).listen(0);
            const browser = await require("playwright-core").chromium.launch({timeout: 0});
            const page = await browser.newPage();
            page.setDefaultTimeout(0);
            await page.goto(`http://localhost:${server.address().port}`);
            await page.click("button");
            console.log(await page.innerText("button"));
            await browser.close();
            process.exit();
        })()"#,
    );
    let build = "npm install /opt/playwright.tgz; npx playwright-core install --force --only-shell chromium";
    job.works(BOTH_MODES, build, "node page.js");
    let browsers = job.downloads().into_iter().filter(|it| it.contains("headless-shell"));
    assert_eq!(browsers.count(), 3);
}
