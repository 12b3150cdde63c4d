//! No secret leaves a run, and cleaning its output changes no honest result.

use std::fs;

use testkit::till::{CORRECT, INCORRECT, fails, leaving_out, passes, verdict};

use crate::{sandboxed, till};

#[test]
fn output_is_matched_without_escapes_and_a_number_matches_whole() {
    let till = till("");
    till.discount();
    for (output, expect, exit) in [
        (r"\e[32mPASS\e[0m", "PASS", 0),
        (r"\e]0;never ended\nPA\e[1mSS", "PASS", 0),
        (r"one\r\ntwo", "one\ntwo", 0),
        ("It costs 520.", "520", 0),
        ("-520 520.99 0.520", "520", 2),
        (r"520\e[2m.99", "520", 2),
    ] {
        till.script("show", &format!("printf -- '{output}'")).commit("Show it");
        let run = till
            .verify_as(&leaving_out(&verdict(CORRECT, [passes("./show", expect)]), &["price"]))
            .exits(exit);
        if exit != 0 {
            run.says("did not print");
        }
    }
}

#[test]
fn a_verdict_may_name_a_fixture_but_must_use_a_passed_value_by_its_variable() {
    let till = till("sandbox: {env: [DATABASE_URL]}");
    let url = "postgres://postgres:postgres@localhost/orders";
    till.world().set_env("DATABASE_URL", url);
    till.discount();
    let verify = |database: &str| {
        let run = format!("echo {database} as postgres; ./price 20");
        till.verify_as(&verdict(CORRECT, [passes(&run, "1900")]))
    };
    verify(url).exits(2).says("by its variable").never_says(url);
    verify("postgres://postgres:postgres@localhost/scratch").exits(0);
    verify("$DATABASE_URL").exits(0);
    let output = &till.record()["results"][0]["observed"]["output"];
    assert_eq!(output, "[redacted] as postgres\ncents 1900\n");
}

#[test]
fn a_value_that_the_policy_spells_out_stays_in_its_checks() {
    let run = "test $REGION = eu-west-1 && ./price 1";
    let till = till(&format!("sandbox: {{env: [REGION]}}\nchecks: [{{name: here, run: '{run}'}}]"));
    till.discount();
    till.verify().flag("agent", "none").env("REGION", "eu-west-1").exits(0);
    assert_eq!(till.record()["results"][0]["check"]["run"], run);
}

#[test]
fn text_artifacts_are_cleaned_and_binary_ones_are_never_altered() {
    let till = till("sandbox: {env: [PGPASSWORD]}");
    till.script(
        "save",
        r#"cd "$PROOFRUN_ARTIFACTS"
        printf '\e[31m%s\e[0m\r\n' "$PGPASSWORD" >log
        printf '\0\e[31m\xff\r\n' >clean.bin
        printf '\0%s' "$PGPASSWORD" >dump.bin
        printf %s "$PGPASSWORD" | iconv -t UTF-16 >wide.log
        touch "$PGPASSWORD.txt""#,
    );
    till.overcharge();
    let verify = till.verify_as(&verdict(INCORRECT, [fails("./save; ./price 10", "1000", "1100")]));
    let folder = verify.env("PGPASSWORD", "Dummy-pw-1").in_actions().exits(1).output("artifacts");
    let read = |name: &str| fs::read(format!("{folder}/head/agent/{name}")).ok();
    assert_eq!(read("log").unwrap(), b"[redacted]\r\n");
    assert_eq!(read("clean.bin").unwrap(), b"\0\x1b[31m\xff\r\n");
    assert!(read("dump.bin").is_none() && read("dump.bin.withheld.txt").is_some());
    assert!(read("wide.log").is_none() && read("wide.log.withheld.txt").is_some());
    assert!(read("[redacted].txt").is_some());
}

#[test]
fn a_run_gets_mirrors_by_name_and_nothing_else_from_their_files() {
    let till = till("");
    let world = till.world();
    let ca = world.write("certs/ca.pem", "the private ca");
    let npmrc = format!(
        "# //npm.test/:_authToken=HIDDEN\nregistry=https://me:HIDDEN@npm.test/\ncafile={}\n",
        ca.display()
    );
    world.set_env("NPM_CONFIG_USERCONFIG", world.write("ci/npmrc", npmrc));
    world.set_env("NPM_CONFIG_OTP", "HIDDEN").set_env("UV_PUBLISH_USERNAME", "HIDDEN");
    world.write("home/.config/mise/config.toml", "[env]\nA = 'HIDDEN'\n[tools]\nnode = '22'\n");
    world.write(
        "home/.config/uv/uv.toml",
        "index = [{ url = 'https://uv.test', password = 'HIDDEN' }]\n",
    );
    world.write(
        "home/.m2/settings.xml",
        "<settings><servers><server><password>HIDDEN</password></server></servers>
        <mirrors><mirror><url>https://maven.test</url></mirror></mirrors></settings>",
    );
    // Upper case is folded, so that redaction could not hide a leak from this test.
    let files = "~/.npmrc ~/.config/mise/config.toml ~/.config/uv/uv.toml ~/.m2/settings.xml";
    sandboxed(&till, &format!("(env; cat {files} {}) | tr A-Z a-z", ca.display()))
        .says("registry=https://npm.test/")
        .says("the private ca")
        .says("node = \"22\"")
        .says("https://uv.test")
        .says("<url>https://maven.test</url>")
        .never_says("hidden");
}

#[test]
fn a_credential_is_hidden_when_it_is_printed_alone_or_escaped() {
    // A variable's value, and what a program prints of it.
    let cases = [
        ("host=db password='Leak with spaces' user=a", "Leak with spaces"),
        ("Server=db;Pwd={Leak;in braces};", "Leak;in braces"),
        ("AccountName=a;AccountKey=Leak+azure==;", "Leak+azure=="),
        ("jdbc:mysql://db/a?user=a&password=Leak-jdbc", "Leak-jdbc"),
        ("app:Leak-go-dsn@tcp(db:3306)/a", "Leak-go-dsn"),
        (r#"{"id": 1, "client_secret": "Leak-in-json"}"#, "Leak-in-json"),
        ("Bearer Leak-header", "Leak-header"),
        ("Leak<&\"'xml", "<failure>Leak&lt;&amp;&quot;&#x27;xml</failure>"),
        ("Leak'traced", r"+ : 'Leak'\''traced'"),
    ];
    let names: Vec<_> = (0..cases.len()).map(|index| format!("V{index}")).collect();
    let checks = "checks: [{name: shows, run: cat shown, expect: [never]}]";
    let till = till(&format!("sandbox: {{env: [{}]}}\n{checks}", names.join(", ")));
    for (name, (value, _)) in names.iter().zip(cases) {
        till.world().set_env(name, value);
    }
    till.write("shown", cases.map(|(_, printed)| printed).join("\n")).commit("Show them");
    till.verify().flag("agent", "none").exits(2).says("[redacted]").never_says("Leak");
    assert!(!till.record().to_string().contains("Leak"));
}

#[test]
fn a_secret_in_the_claim_does_not_reach_the_agent() {
    let till = till("");
    till.discount();
    let claim = format!("Tried with ghp_{}", "Z9".repeat(18));
    till.verify_as(&testkit::till::discount_works()).flag("prompt", claim).exits(0);
    assert!(till.prompts().contains("Tried with [redacted]"));
}

#[test]
fn a_mirrors_login_stays_out_of_a_run_and_a_token_in_its_path_is_redacted() {
    let show = "(env; cat ~/.bundle/config) | tr A-Z a-z | grep -e hidden -e gems; echo $GOPROXY";
    // The check passes on the base, so the change is blamed and its output is reported.
    let show = format!("{show}; test ! -e new");
    let till = till(&format!("checks: [{{name: shows, run: '{show}'}}]"));
    let mirrors = "BUNDLE_MIRROR__HTTPS://ME:HIDDEN@A__TEST/: https://a.test\n\
        BUNDLE_MIRROR__ALL: https://gems.test\n";
    till.world().write("home/.bundle/config", mirrors);
    till.world().set_env("PIP_INDEX_URL", "https://a:12/HIDDEN@pip.test/simple");
    till.world().set_env("GOPROXY", "https://go.test/k3Jd9sLq0PzXw7Vb/modules");
    till.write("new", "").commit("Fail the check");
    let run = till.verify().flag("agent", "none").exits(1).says("has a login in its name");
    let run = run.says("https://gems.test").says("https://go.test/[redacted]/modules");
    run.never_says("HIDDEN").never_says(":hidden").never_says("/hidden");
    assert!(!till.record().to_string().contains("k3Jd9sLq0PzXw7Vb"));
}

#[test]
fn a_secret_that_a_control_character_splits_is_not_in_the_record() {
    let checks = "checks: [{name: shows, run: 'if cat shown; then false; fi'}]";
    let till = till(&format!("sandbox: {{env: [PGPASSWORD]}}\n{checks}"));
    let half = "Z9".repeat(9);
    let lines = ["\0", "\x07", "\r", "\x7f", "\u{85}", "\\u0000", "\\b"]
        .map(|control| format!("ghp_{half}{control}{half} Dummy{control}-pw-1\n"));
    till.write("shown", lines.concat()).commit("Show them");
    till.verify().flag("agent", "none").env("PGPASSWORD", "Dummy-pw-1").exits(1);
    let output = &till.record()["results"][0]["observed"]["output"];
    assert_eq!(*output, "[redacted] [redacted]\n".repeat(lines.len()));
}

#[test]
fn a_records_model_is_redacted_only_if_it_is_a_key() {
    let till = till("");
    till.discount();
    let name = "small-model-2026-01";
    for (variable, stored) in [("MODEL_KEY", name), ("OPENAI_API_KEY", "[redacted]")] {
        let verify = till.verify_as(&testkit::till::discount_works());
        verify.flag("model", name).env(variable, name).exits(0);
        assert_eq!(till.record()["model"], stored);
    }
}
