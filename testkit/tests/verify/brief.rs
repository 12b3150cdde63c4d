//! What an agent is told about the change and the machine.

use testkit::till::*;

use crate::till;

/// The prompt of a verification whose agent answers nothing of use.
pub fn prompt(till: &Till) -> String {
    till.verify_with("cat >\"$PROOFRUN_MEMORY/prompts\"; exit 1").exits(2);
    till.prompts()
}

pub fn lines(name: &str, count: usize) -> String {
    (0..count).map(|number| format!("{name} has the line number {number}\n")).collect()
}

#[test]
fn a_long_diff_keeps_whole_files_with_source_first_and_marks_what_moved() {
    let till = till("");
    till.move_base("old.sh", &(lines("moved", 6) + &lines("stays", 20)));
    till.git(["rebase", "-q", "main"]);
    till.write("old.sh", lines("stays", 20))
        .write("z.sh", lines("source", 1500) + &lines("moved", 6));
    till.write("a.lock", lines("lock", 1500)).write("a_test.sh", lines("long test", 1500));
    till.write("b_test.sh", lines("short test", 2)).write(".gitattributes", "*.sh -diff\n");
    till.remove("rate").sh("ln -s price rate").exits(0);
    till.commit("Add much");
    let prompt = prompt(&till);
    let place = |text: &str| prompt.find(text).unwrap_or_else(|| panic!("no {text:?}"));
    assert!(place("+source has the line number 1499") < place("+short test has the line number 1"));
    assert!(!prompt.contains("+long test") && !prompt.contains("+lock has"));
    assert!(place("tests, in 1 file:\n```\na_test.sh") < place("code, in 1 file:\n```\na.lock"));
    assert!(place("\n<moved has the line number 0") < place("\n>moved has the line number 5"));
}

#[test]
fn a_huge_file_is_never_compared_by_line_but_still_counts_in_the_patch_id() {
    let till = till("");
    let ids = ["first", "second"].map(|name| {
        till.write(".gitattributes", "* diff\n").write("data.csv", lines(name, 100_000));
        till.commit("Add data");
        assert!(prompt(&till).contains("Binary files /dev/null and b/data.csv differ"));
        till.record()["subject"]["patch_id"].as_str().unwrap().to_owned()
    });
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn the_machine_is_described_without_values_and_without_running_the_change() {
    let till = till("sandbox: {env: [SHOP_PASSWORD, SHOP_REGION], hosts: [example.com]}");
    let world = till.world();
    world.write("tools/bin/node", "#!/bin/sh\necho v99.1.0 $(ls)\n");
    world.sh("chmod +x tools/bin/node").exits(0);
    world.add_to_path(&world.path("tools/bin")).add_to_path(&till.path().join("bin"));
    world.set_env("SHOP_PASSWORD", "Dummy-pw-1");
    till.script("bin/node", "echo PLANTED-$((1 + 1))").write("app.js", "1\n");
    till.write(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ./lib\n")
        .commit("Add an app");
    till.sh("mkdir lib").exits(0);
    till.git(["update-index", "--add", "--cacheinfo", &format!("160000,{},lib", till.head())]);
    till.git(["commit", "-qm", "Add a submodule"]);
    let prompt = prompt(&till);
    let machine = prompt.split_once("# The machine").unwrap().1;
    for told in [
        "node --version: v99.1.0\n",
        "SHOP_PASSWORD",
        "not set: SHOP_REGION.",
        "registries and [\"example.com\"]",
        "The submodule lib is empty",
    ] {
        assert!(machine.contains(told), "{told}: {machine}");
    }
    assert!(!machine.contains("Dummy-pw") && !machine.contains("[redacted]"));
}

#[test]
fn every_installed_version_of_a_toolchain_in_use_is_listed() {
    let till = till("");
    let (world, home) = (till.world(), till.world().home());
    let install = |path: &str, says: &str| world.script(home.join(path), &format!("echo {says}"));
    let default = install(".pyenv/versions/3.11.9/bin/python3", "Python 3.11.9");
    let beside = install(".pyenv/versions/3.12.4/bin/python3", "Python 3.12.4");
    let of_uv = install(".local/share/uv/python/cpython-3.13/bin/python3", "Python 3.13.1");
    let by_name = install(".pyenv/versions/3.11.9/bin/python3.9", "Python 3.9.2");
    install(".rbenv/versions/3.3.0/bin/ruby", "ruby 3.3.0");
    world.add_to_path(default.parent().unwrap());
    till.write("app.py", "print(1)\n").commit("Add an app");
    let prompt = prompt(&till);
    assert!(prompt.contains("\npython3 --version: Python 3.11.9\n"), "{prompt}");
    for (path, version) in [(beside, "3.12.4"), (of_uv, "3.13.1"), (by_name, "3.9.2")] {
        let line = format!("\n{} --version: Python {version}\n", path.display());
        assert!(prompt.contains(&line), "{line}: {prompt}");
    }
    assert!(prompt.matches("Python 3.11.9").count() == 1 && !prompt.contains("ruby 3.3.0"));
}

#[test]
fn after_a_push_it_has_what_the_author_changed_since_the_last_verdict() {
    let till = till("");
    till.write("first.sh", "FIRST-PUSH\n");
    let blocked = till.overcharge();
    till.verify_as(&overcharges()).exits(1);
    assert!(!till.prompts().contains("# Since the last verdict"));
    // No agent is asked about this push, so the next brief covers it too.
    till.write("second.sh", "SECOND-PUSH\n").commit("Try again");
    till.verify_again_with_no_answer().exits(1);

    till.rebase_on("other.sh", "FROM-THE-BASE\n");
    till.discount();
    let passes = leaving_out(&discount_works(), &["*.sh"]);
    till.verify_again_as(&passes).exits(0);
    let prompt = till.prompts();
    let since = prompt.split_once("# Since the last verdict").unwrap().1;
    for told in [&blocked[..7], "+SECOND-PUSH", "-cents=$((($1 + 1) * rate))"] {
        assert!(since.contains(told), "{told}: {since}");
    }
    assert!(!since.contains("FIRST-PUSH") && !since.contains("FROM-THE-BASE"), "{since}");

    till.charge("$1 * rate - ($1 > 19 ? 100 : 0)");
    let record = till.record().to_string().replace(&till.rev("HEAD~"), &"1".repeat(40));
    till.world().write("record.json", record);
    till.verify_again_as(&passes).exits(0);
    assert!(till.prompts().contains("It was about 1111111. That commit is gone"));
}
