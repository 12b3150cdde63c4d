//! What a pass must have run of the change, and which hits count.

use std::collections::BTreeMap;

use testkit::till::*;
use testkit::{Value, json};

const BILLING: &str = "\
import sys

def fee(items):
    return 0

def refund(items):
    return items * 100

if __name__ == '__main__':
    print('fee', fee(int(sys.argv[1])))
";
const NOT_REACHED: &str = "The checks do not reach these parts of the change";

/// A till that has `billing.py` on its base.
fn billing_till(policy: &Value) -> Till {
    let till = crate::till(&policy.to_string());
    till.world().add_tool("python3");
    till.rebase_on("billing.py", BILLING);
    till
}

fn add_fee(till: &Till) {
    let body = "    if items < 0:\n        raise ValueError(items)\n    return 20\n";
    till.replace("billing.py", "    return 0\n", body).commit("Add a fee");
}

fn fee_works() -> Value {
    verdict(CORRECT, [passes("python3 billing.py 1", "fee 20")])
}

fn altering_nothing(verdict: &Value) -> Value {
    with(verdict, "alters_behaviour", false)
}

fn states(till: &Till) -> Value {
    let record = till.record();
    let files = record["coverage"]["files"].as_array().unwrap().iter();
    json!(BTreeMap::from_iter(files.map(|file| (file["path"].as_str().unwrap(), &file["state"]))))
}

#[test]
fn a_line_that_did_not_run_is_listed_and_does_not_block() {
    let till = billing_till(&json!({}));
    add_fee(&till);
    let run = till.verify_as(&fee_works()).exits(0);
    run.says("Ran 2 of 3 changed statements.").says("Not run: billing.py:5, in fee.");
    assert_eq!(till.record()["coverage"]["files"][0]["ran"], json!([[3, 4], [6, 6]]));
}

#[test]
fn a_function_that_is_never_entered_goes_back_until_it_has_a_reason() {
    let till = billing_till(&json!({}));
    till.replace("billing.py", "items * 100", "items * 1000");
    add_fee(&till);
    till.verify_as(&fee_works()).exits(2).says("billing.py:8-9: `refund` is never entered");
    till.verify_as(&leaving_out(&fee_works(), &["other.py"])).exits(2);
    let run = till.verify_as(&leaving_out(&fee_works(), &["*.py"])).exits(0);
    run.says("Not run: billing.py:8-9, in refund. The till does not use them.");
}

#[test]
fn only_a_file_that_was_never_loaded_may_have_lost_its_hits() {
    let till = billing_till(&json!({}));
    till.replace("billing.py", "items * 100", "items * 1000");
    till.discount();
    let unseen = "It is not seen in a build, in a container";
    till.verify_as(&discount_works()).exits(2).says(unseen);

    let checks = [passes("./price 20", "1900"), passes("python3 billing.py 1", "fee 0")];
    let loads = verdict(CORRECT, checks);
    till.verify_as(&loads).exits(2).says("`refund` is never entered").never_says(unseen);
    till.verify_as(&leaving_out(&loads, &["billing.py"])).exits(0);
    assert_eq!(states(&till)["billing.py"], "only_loaded");
}

#[test]
fn a_function_that_only_lost_lines_must_be_entered() {
    let till = billing_till(&json!({}));
    let guarded = BILLING.replace("    return items", "    assert items > 0\n    return items");
    till.rebase_on("billing.py", &guarded);
    till.write("billing.py", BILLING);
    till.discount();
    till.verify_as(&discount_works()).exits(2).says("`refund` is never entered");
}

#[test]
fn source_that_is_only_read_or_does_not_parse_is_not_run() {
    let till = billing_till(&json!({}));
    add_fee(&till);
    till.write("broken.py", "def bill(:\n");
    till.discount();
    let reads = verdict(CORRECT, [passes("cat billing.py broken.py && ./price 20", "1900")]);
    let run = till.verify_as(&reads).exits(2);
    run.says("`fee` is never entered").says("broken.py: not probed, since it does not parse");
}

#[test]
fn odd_bytes_in_source_never_count_as_run() {
    let till = billing_till(&json!({}));
    till.write("latin.py", b"# coding: latin-1\ndef name():\n    return 'caf\xe9'\n");
    till.write("wide.py", b"\xff\xfed\0e\0f\0 \0f\0(\0)\0:\0 \x001\0\n\0");
    till.write("huge.py", "def f():\n".to_owned() + &"    x = 1\n".repeat(500_000));
    till.write("tight.js", "function f(){return 1};".repeat(5000));
    till.discount();
    let opens = verdict(CORRECT, [passes("cksum *.py *.js && ./price 20", "1900")]);
    let run = till.verify_as(&opens).exits(2);
    run.says("- latin.py").says("- wide.py").says("- huge.py").says("- tight.js");
}

#[test]
fn a_file_saved_with_a_bom_and_crlf_gives_the_same_lines() {
    let till = billing_till(&json!({}));
    add_fee(&till);
    till.write("billing.py", format!("\u{feff}{}", till.read("billing.py").replace('\n', "\r\n")));
    till.commit("Save it on Windows");
    let run = till.verify_as(&fee_works()).exits(0);
    run.says("Ran 2 of 3 changed statements.").says("Not run: billing.py:5, in fee.");
}

#[test]
fn a_change_of_which_nothing_is_reached_is_not_locally_testable() {
    let till = billing_till(&json!({}));
    add_fee(&till);
    till.write("tests/test_price.py", "print('tested')\n").commit("Test something else");
    let checks = [passes("./price 1", "100"), passes("python3 tests/test_price.py", "tested")];
    let elsewhere = leaving_out(&altering_nothing(&verdict(CORRECT, checks)), &["billing.py"]);
    let run = till.verify_as(&elsewhere).exits(1);
    run.says("Ran 0 of 3 changed statements.").says("A check that reaches the change");
    assert_eq!(till.record()["outcome"]["verdict"]["verdict"], "not_locally_testable");
}

#[test]
fn a_file_with_no_statement_must_be_opened_even_if_it_was_emptied() {
    let till = billing_till(&json!({"build": "cp logo.png ~/logo.png"}));
    for path in ["rates.json", "page.html", "logo.png", "gone", "old-name"] {
        till.rebase_on(path, &format!("{{\"of\": \"{path}\"}}"));
    }
    till.git(["mv", "old-name", "new-name"]);
    till.write("rates.json", "")
        .write("page.html", "<p>Welcome</p>")
        .write("logo.png", b"\x89PNG\0");
    till.remove("gone").write("README.md", "Skipped.\n").sh("ln -s price link").exits(0);
    till.replace("billing.py", "import sys", "import sys  # For its arguments.");
    till.discount();

    let checks = [passes("./price 20", "1900"), passes("cat page.html new-name", "Welcome")];
    let opens = verdict(CORRECT, checks);
    till.verify_as(&opens).exits(2).says("- rates.json: not opened");
    till.verify_as(&leaving_out(&opens, &["rates.json"])).exits(0);
    let expected = json!({
        "price": "run", "page.html": "opened", "new-name": "opened", "logo.png": "built",
        "rates.json": "not_opened",
    });
    assert_eq!(states(&till), expected);
}

#[test]
fn what_a_check_that_proves_nothing_runs_or_opens_does_not_count() {
    let till = billing_till(&json!({}));
    add_fee(&till);
    till.write("rates.json", "{");
    till.discount();
    let ignoring = passes("python3 billing.py 1; cat rates.json; echo done", "done");
    let run = till.verify_as(&verdict(CORRECT, [ignoring, passes("./price 20", "1900")])).exits(2);
    run.says("`fee` is never entered").says("rates.json: not opened").says("proves nothing");
}

#[test]
fn hits_during_a_build_do_not_count() {
    let till = billing_till(&json!({"build": "python3 billing.py 1"}));
    add_fee(&till);
    till.discount();
    till.verify_as(&discount_works()).exits(2).says("`fee` is never entered");
}

#[test]
fn a_server_that_is_killed_has_its_hits_in_every_sandbox() {
    let till = billing_till(&json!({}));
    add_fee(&till);
    let server = "import billing, time; print('fee', billing.fee(1), flush=True); time.sleep(600)";
    let setup = format!(
        "env -i \"$(command -v python3)\" -B -c \"{server}\" >$PROOFRUN_FILES/out 2>&1 &
         until [ -s $PROOFRUN_FILES/out ]; do sleep 0.02; done; kill -9 $!"
    );
    let served =
        with(&verdict(CORRECT, [passes("cat $PROOFRUN_FILES/out", "fee 20")]), "setup", setup);
    for sandbox in ["true", "files", "false"] {
        let run = till.verify_as(&served).flag("sandbox", sandbox).exits(0);
        run.says("Ran 2 of 3 changed statements.");
    }
}

const WITH_PROBES: &str = "build on the head with probes";

#[test]
fn three_hundred_files_take_one_more_build_and_none_if_the_build_opens_none() {
    for (build, builds) in [("cp -r parts ~/", 1), ("ln -s $PWD/parts ~/parts", 0)] {
        let till = billing_till(&json!({"build": format!("mkdir -p parts; {build}")}));
        for number in 0..300 {
            till.write(
                &format!("parts/part{number}.py"),
                format!("def f():\n    return {number}\n"),
            );
        }
        till.commit("Add parts");
        let sum = "cd; python3 -c \"print(sum(__import__(f'parts.part{n}', fromlist='f').f() for n in range(300)))\"";
        let run = till
            .verify_as(&verdict(CORRECT, [passes(sum, "44850")]))
            .exits(0)
            .says("Ran 300 of 300 changed statements.");
        assert_eq!(run.stderr.matches(WITH_PROBES).count(), builds, "{}", run.stderr);
    }
}

#[test]
fn a_slow_build_does_not_excuse_a_file_that_nothing_runs() {
    // Only the build that has probes is slow, so that the test waits once.
    let build = "cp billing.py ~/; ! grep -q proofrun billing.py || sleep 11";
    let till = billing_till(&json!({"build": build}));
    till.replace("billing.py", "items * 100", "no_such_name");
    till.discount();
    till.verify_as(&discount_works()).exits(2).says(NOT_REACHED).says("`refund` is never entered");
}

#[test]
fn a_build_that_cannot_be_repeated_over_its_output_starts_afresh() {
    let builds = [
        "mkdir ~/out; cp billing.py ~/out",
        "[ -e ~/out ] || install -Dt ~/out billing.py",
        "git diff --exit-code; install -Dt ~/out billing.py",
    ];
    let installed = verdict(CORRECT, [passes("python3 ~/out/billing.py 1", "fee 20")]);
    for build in builds {
        let of_policy = billing_till(&json!({"build": build}));
        add_fee(&of_policy);
        of_policy.verify_as(&installed).exits(0).says("Ran 2 of 3");

        let of_verdict = billing_till(&json!({"build": "true"}));
        add_fee(&of_verdict);
        let own = with(&installed, "build", format!("set -e; {build}"));
        of_verdict.verify_as(&own).exits(0).says("Ran 2 of 3");
    }
}

#[test]
fn a_verdicts_build_follows_the_policys_on_the_probed_tree() {
    let till = billing_till(&json!({"build": "cp billing.py ~/first.py"}));
    add_fee(&till);
    let copied = verdict(CORRECT, [passes("python3 ~/second.py 1", "fee 20")]);
    let run = till.verify_as(&with(&copied, "build", "cp ~/first.py ~/second.py")).exits(0);
    run.says("Ran 2 of 3");
}

const LINTER: &str =
    "python3 -c \"assert max(map(len, open('billing.py'))) < 50, 'line too long'\"";

#[test]
fn a_linter_in_the_build_loses_the_probes_and_says_so() {
    let till = billing_till(&json!({"build": LINTER}));
    add_fee(&till);
    let why = "With probes in the code, the policy's build exited 1";
    till.verify_as(&fee_works()).exits(2).says(why).says("A linter belongs in a check");
    let run = till.verify_as(&leaving_out(&fee_works(), &["billing.py"])).exits(0);
    run.says("Ran 0 of 3").says(why);
    let doctor = till.verdict_gate().args(["doctor", "--only", "scripts"]).exits(0);
    doctor.says("with probes in the code, the build of the policy fails").says("linter");
}

#[test]
fn a_check_that_fails_with_probes_loses_only_its_own_hits() {
    let till = billing_till(&json!({}));
    add_fee(&till);
    let lints = passes(&format!("{LINTER} && ./price 1"), "100");
    let both = verdict(CORRECT, [lints, passes("python3 billing.py 1", "fee 20")]);
    till.verify_as(&both).exits(0).says("Ran 2 of 3").says("Running that again on the head");
}

#[test]
fn a_failure_with_probes_has_the_head_run_again() {
    let till = billing_till(&json!({}));
    let counter = till.world().path("shared");
    std::fs::create_dir(&counter).unwrap();
    let policy = json!({"sandbox": {"write": [counter]}});
    till.rebase_on(".proofrun/policy.yml", &policy.to_string());
    add_fee(&till);
    // It starts to fail in the probed run, and fails from then on.
    let broken = counter.join("broken").display().to_string();
    let run = format!(
        "[ -z \"$PROOFRUN_HITS\" ] || touch {broken}; [ ! -e {broken} ] && python3 billing.py 1"
    );
    let racy = leaving_out(&verdict(CORRECT, [passes(&run, "fee 20")]), &["billing.py"]);
    till.verify_as(&racy).exits(2).says("If the check is at fault");
}

#[test]
fn a_test_that_is_only_compiled_is_not_counted_as_run_and_needs_no_reason() {
    let till = billing_till(&json!({"build": "python3 -m compileall -q ."}));
    till.write("test_billing.py", "def test_fee():\n    assert False\n");
    add_fee(&till);
    let run = till.verify_as(&fee_works()).exits(0);
    run.says("Ran 2 of 3 changed statements.")
        .says("a test that the agent did not run: test_billing.py");
}

#[test]
fn a_change_to_tests_alone_passes_only_if_they_are_run() {
    let till = billing_till(&json!({}));
    till.write("test_billing.py", "import billing\nprint('free', billing.fee(1) == 0)\n");
    till.commit("Test the fee");
    let elsewhere = altering_nothing(&verdict(CORRECT, [passes("./price 1", "100")]));
    till.verify_as(&elsewhere).exits(1).says("A check that reaches the change");
    let runs_them = verdict(CORRECT, [passes("python3 test_billing.py", "free True")]);
    till.verify_as(&altering_nothing(&runs_them)).exits(0).says("Reached 1 of 1 changed file.");
}

#[test]
fn a_bump_that_the_build_reads_a_deletion_and_a_comment_all_pass() {
    let still_works = altering_nothing(&verdict(CORRECT, [passes("./price 1", "100")]));
    let changes: [fn(&Till); 3] = [
        |till| _ = till.write("needs.txt", "v2\n"),
        |till| _ = till.remove("billing.py"),
        |till| _ = till.replace("billing.py", "def fee", "# In cents.\ndef fee"),
    ];
    for change in changes {
        let till = billing_till(&json!({"build": "cp needs.txt ~/installed"}));
        till.rebase_on("needs.txt", "v1\n");
        change(&till);
        till.commit("Tidy");
        till.verify_as(&still_works).exits(0).says("alters no behaviour").never_says("probes");
    }
}

#[test]
fn a_reformatted_file_must_be_opened_since_its_layout_may_break_it() {
    let till = billing_till(&json!({}));
    till.replace("billing.py", "if __name__", " if __name__");
    till.discount();
    till.verify_as(&discount_works()).exits(2).says(NOT_REACHED).says("- billing.py");
}

#[test]
fn git_does_not_open_the_changed_files_for_a_build_that_stamps_its_version() {
    let till = billing_till(&json!({"build": "git describe --always --dirty >~/version"}));
    till.write("migration.sql", "CREATE\n");
    till.discount();
    till.verify_as(&discount_works()).exits(2).says("migration.sql: not opened");
}

#[test]
fn a_check_that_fails_with_probes_before_any_hit_is_named() {
    let till = billing_till(&json!({}));
    add_fee(&till);
    let linted = passes("! grep -q _proofrun billing.py && python3 billing.py 1", "fee 20");
    till.verify_as(&verdict(CORRECT, [linted])).exits(2).says("With probes in the code, check");
}

#[test]
fn lines_are_those_of_the_head_and_follow_a_rebase_with_no_probes() {
    let till = billing_till(&json!({}));
    add_fee(&till);
    till.move_base("billing.py", &format!("# Billing.\n{BILLING}"));
    till.verify_as(&fee_works()).exits(0).says("with probes").says("billing.py:5, in fee.");
    till.rebase_on("billing.py", &format!("# Billing.\n# In cents.\n{BILLING}"));
    let run = till.verify_again_with_no_answer().exits(0).never_says("with probes");
    run.says("Ran 2 of 3 changed statements.").says("Not run: billing.py:7, in fee.");
}

#[test]
fn a_page_has_its_hits_under_a_strict_content_security_policy() {
    let till = crate::till("");
    till.world().add_browser().add_tool("python3");
    let page = "<meta http-equiv=Content-Security-Policy content=\"default-src 'self'\">\
        <body><script src=app.js></script>";
    let script = "function fee() {\n  return 0;\n}\nfunction refund() {\n  return 1;\n}\n\
        document.body.append(`fee ${fee()}`);\n";
    till.rebase_on("index.html", page);
    till.rebase_on("app.js", script);
    till.replace("app.js", "return 0", "return 20").replace("app.js", "return 1", "return nothing");
    till.commit("Add a fee");

    let setup = "python3 -m http.server --bind 127.0.0.1 $PORT &>/dev/null &
        until (: </dev/tcp/127.0.0.1/$PORT) 2>/dev/null; do sleep 0.05; done";
    let shown = verdict(CORRECT, [passes("proofrun-browse http://127.0.0.1:$PORT", "fee 20")]);
    let run = till.verify_as(&with(&shown, "setup", setup)).exits(2);
    run.says("app.js:4-5: `refund` is never entered").never_says("`fee` is never entered");
}
