//! What runs get of the package tools' settings, and of the folders around a toolchain.

use crate::{in_mode, sandboxed, till};

#[test]
fn in_files_mode_a_login_that_the_parser_passes_over_is_unreadable_too() {
    let till = till("");
    let maven = "<settings><offline>true</offline>HIDDEN</settings>";
    for (name, content) in [
        ("twice/etc/npmrc", "registry=https://HIDDEN@a.test/\nregistry=https://b.test/\n"),
        ("section/etc/npmrc", "[work]\n//a.test/:_authToken=HIDDEN\n"),
        ("no-value/etc/npmrc", "//a.test/:_authToken HIDDEN\n"),
        ("like-the-host/pip.conf", "[global]\nindex-url = https://HIDDEN@HIDDEN.test/\n"),
        ("loose-text/conf/settings.xml", maven),
        ("harmless/etc/npmrc", "registry = https://harmless.test/\n"),
    ] {
        till.world().write(format!("home/.nvm/versions/{name}"), content);
    }
    let versions = till.world().path("home/.nvm/versions");
    // The letters' case is changed, so that redaction could not hide a leak from this test.
    let read = format!("find {} -type f -exec cat {{}} + | tr A-Z a-z", versions.display());
    in_mode(&till, "files", &read).exits(0).says("harmless.test").never_says("hidden");
}

#[test]
fn a_key_that_is_given_twice_has_the_value_that_its_tool_would_take() {
    let till = till("");
    let world = till.world();
    world.write(
        "home/.gemrc",
        "gem: -N\n:sources: [https://old.test]\n:sources: [https://gems.test]\n",
    );
    world.write("home/.pip/pip.conf", "[global]\nindex_url = https://old.test\n");
    world.write("home/.config/pip/pip.conf", "[global]\nIndex-URL = https://wheels.test\n");
    let run = sandboxed(&till, "cat ~/.gemrc ~/.config/pip/pip.conf").exits(0);
    run.says("gems.test").says("index-url = https://wheels.test").never_says("old.test");
}

#[test]
fn the_projects_in_a_gopath_stay_hidden_when_its_programs_are_on_path() {
    let till = till("");
    let world = till.world();
    let secret = world.write("home/code/src/other/.env", "HIDDEN");
    world.script("home/code/bin/linter", "echo linted");
    world.mkdir("home/code/pkg/mod");
    world.set_env("GOPATH", world.path("home/code")).add_to_path(&world.path("home/code/bin"));
    for mode in ["true", "files"] {
        let script = format!("cat {}; linter", secret.display());
        in_mode(&till, mode, &script).exits(0).says("linted").never_says("HIDDEN");
    }
}

#[test]
fn npm_has_the_certificates_that_it_has_by_hand() {
    let till = till("");
    till.world().add_tool("node").add_tool("npm");
    let pem = |body| format!(r#""-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----""#);
    let show =
        "npm config list --json --no-update-notifier | node -p 'JSON.parse(fs.readFileSync(0)).ca'";
    for settings in [
        format!("ca[]={}\nca[]={}\n", pem("Zmlyc3Q="), pem("c2Vjb25k")),
        format!("ca={}", pem("Zmlyc3Q=")),
    ] {
        till.world().write("home/.npmrc", settings);
        let by_hand = till.sh(show).exits(0).says("Zmlyc3Q=").stdout;
        assert_eq!(sandboxed(&till, show).exits(0).stdout.trim(), by_hand.trim());
    }
}

#[test]
fn a_mirror_that_cannot_be_passed_on_is_named_in_a_warning() {
    let till = till("");
    let world = till.world();
    world.write("home/.npmrc", "sass_binary_site=https://me:HIDDEN@a.test/\n");
    world.write(
        "home/.gradle/init.gradle",
        "repositories { maven { url System.getenv('HIDDEN') } }",
    );
    world.write(
        "home/.config/pnpm/config.yaml",
        "registries: {'https://a.test/?HIDDEN': {prefix: a}}",
    );
    sandboxed(&till, "grep -r . ~/.npmrc ~/.gradle ~/.config; true")
        .exits(0)
        .says("`sass_binary_site` in")
        .says("init.gradle has text or syntax besides its addresses")
        .says("config.yaml has a login in its name")
        .never_says("HIDDEN");
}

#[test]
fn the_settings_in_a_gradle_installation_lose_their_logins() {
    let till = till("");
    let world = till.world();
    let program = world.script("home/apps/gradle-9/bin/gradle", "true");
    let script =
        "repositories { maven { url 'https://mirror.test'; credentials { password 'HIDDEN' } } }";
    world.write("home/apps/gradle-9/init.d/firm.gradle", script);
    let proxy = "systemProp.https.proxyHost=proxy.test\nsystemProp.https.proxyPort=3128\n";
    world.write(
        "home/apps/gradle-9/gradle.properties",
        format!("{proxy}systemProp.https.proxyPassword=HIDDEN"),
    );
    world.sh(&format!("ln -s {} bin", program.display())).exits(0);
    let read =
        format!("grep -rhs . ~/.gradle {}; true", world.path("home/apps/gradle-9").display());
    for mode in ["true", "files"] {
        in_mode(&till, mode, &read)
            .exits(0)
            .says("mirror.test")
            .says(proxy.trim())
            .never_says("HIDDEN");
    }
}
