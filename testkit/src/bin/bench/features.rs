//! Verifications that each lean on one feature, beside the same work by hand.

use testkit::till::{CORRECT, Till, answer, discount_works, leaving_out, passes, verdict};
use testkit::{Cmd, Run, Value, json};

use crate::meter::{ALL, BESIDE, Side, measure, measure_roughly};
use crate::project;
use crate::release::{Release, step, wait_for_cleanup};
use crate::table::{self, Goal, thousands};

/// `on BRANCH SCRIPT` runs a script in a new checkout.
const ON: &str = r#"set -e
on() { git worktree add --quiet --detach ../by-hand/$1 $1; (cd ../by-hand/$1; eval "$2"); }"#;
const TIDY: &str = "rm -rf ../by-hand ../count/*; git worktree prune";

/// Each takes how many times the usual size its input is.
const FEATURES: [fn(&Release, usize); 7] =
    [redaction, race, broken_base, cache, files_mode, working_tree, keep];

pub fn rows(release: &Release) {
    for feature in FEATURES {
        feature(release, 1);
        feature(release, 10);
    }
}

/// The build's log is shown live and kept, and a check prints it and saves it as an artifact.
fn redaction(release: &Release, scale: usize) {
    let (world, count, kilobytes) = (release.world(), 10 * scale, 400 * scale);
    let names: Vec<_> = (0..count).map(|index| format!("SERVICE_{index}")).collect();
    let values: Vec<String> =
        names.iter().map(|_| (0..40).map(|_| fastrand::alphanumeric()).collect()).collect();
    for (name, value) in names.iter().zip(&values) {
        world.set_env(name, value);
    }
    let line = |value: &String| format!("{} {value}\n", project::text(1000 - 42));
    let log: String = values.iter().cycle().take(kilobytes).map(line).collect();
    let log = world.write("log/all", log);
    let print = format!("cat {}", log.display());
    let check = format!("{print} | tee $PROOFRUN_ARTIFACTS/log.txt; ./price 3");
    let policy = json!({
        "sandbox": {"env": names, "read": [log]},
        "build": print,
        "checks": [{"name": "prints the log", "run": check, "expect": ["cents 300"]}],
    });
    let till = Till::new(&world, &policy.to_string());
    till.discount();

    let edits: String = values.iter().map(|value| format!("s/{value}/[redacted]/g\n")).collect();
    let hide = format!("{print} | sed -f {}", world.write("edits", edits).display());
    beside(
        &format!("Redacting {count} secrets in a log of {} KB, beside sed", thousands(kilobytes)),
        &till,
        &format!("on change '{hide}; {hide} >log.txt; ./price 3'"),
        |spawn| spawn.input("artifacts-dir", world.fresh_path("artifacts")),
        |run| run.exits(0).says("[redacted]").never_says(&values[count - 1]),
    );
}

/// One check fails on every second run of the head, so it is repeated ten times on each side.
fn race(release: &Release, scale: usize) {
    let world = release.world();
    let count = world.mkdir("count");
    let mut checks = steady_checks(3 * scale - 1, "cents 100");
    checks.push(json!({"name": "races", "run": "./price 10", "expect": ["1000"]}));
    let policy = json!({"sandbox": {"write": [count]}, "checks": checks});
    let till = Till::new(&world, &policy.to_string());
    let runs = format!("$(echo >>{0}/runs; wc -l <{0}/runs)", count.display());
    till.charge(&format!("$1 * rate + $(test $1 = 10 && echo {runs} || echo 0) % 2 * 50"));
    project::grow(&till, "main", 500 * scale);
    till.git(["rebase", "--quiet", "main"]);
    let repeat = "for _ in {1..10}; do ./price 10; done";
    beside(
        &format!("Repeating one racing check of {}: {} files", 3 * scale, thousands(500 * scale)),
        &till,
        &format!("on change '{}; {repeat}'; on main '{repeat}'", price_loop(3 * scale)),
        |spawn| spawn,
        |run| run.exits(1).says("0 of 10 on the base"),
    );
}

fn broken_base(release: &Release, scale: usize) {
    let policy = json!({"checks": steady_checks(3 * scale, "cents 99")});
    let till = among_files(release, &policy, 500 * scale);
    beside(
        &format!("Blaming the base for {} checks: {} files", 3 * scale, thousands(500 * scale)),
        &till,
        &format!("on change '{0}'; on main '{0}'", price_loop(3 * scale)),
        |spawn| spawn,
        |run| run.exits(2).says("broken base"),
    );
}

/// The base's build installs the packages, and the head's finds them in its `cache`.
fn cache(release: &Release, scale: usize) {
    let (world, files) = (release.world(), 2000 * scale);
    let packages = world.repo("packages");
    packages.write("README.md", "Packages.\n").commit("Start");
    project::grow(&packages, "main", files);
    project::settle(&packages);
    let packages = packages.path().join("src");

    let install = format!("cp -a {} node_modules", packages.display());
    let count = "find node_modules -type f | wc -l";
    let policy = json!({
        "sandbox": {"read": [packages]},
        "build": format!("if [ -d node_modules ]; then echo up to date; else {install}; fi"),
        "cache": ["node_modules"],
        "checks": [{"name": "has the cache", "run": count, "expect": [files.to_string()]}],
    });
    let till = Till::new(&world, &policy.to_string());
    till.discount();
    beside(
        &format!("A `cache` of {} files, beside `cp -a`", thousands(files)),
        &till,
        &format!("on change '{install}; {count}'"),
        |spawn| {
            // The first push stores the base, and the second is timed.
            till.spawn().args(["--agent", "none", "--base", "main"]).exits(0);
            tidy(&till);
            // A build waits for the end of the second in which its cache was made.
            std::thread::sleep(std::time::Duration::from_secs(1));
            till.write("README.md", till.read("README.md") + "More.\n").commit("Push again");
            spawn
        },
        |run| run.exits(0).says("Building the head from the cache").says("up to date"),
    );
}

/// The agent's check is replayed on both sides and in the control, and the change is measured.
fn files_mode(release: &Release, scale: usize) {
    let till = among_files(release, &json!({}), 500 * scale);
    let agent = answer(&discount_works());
    beside(
        &format!("An agent's verdict with `--sandbox files`: {} files", thousands(500 * scale)),
        &till,
        "on change './price 20'; on main './price 20'",
        |it| it.input("sandbox", "files").input("agent", "command").input("agent-command", &agent),
        |run| run.exits(0).says("Confirmed correct"),
    );
}

/// A workflow always names a commit, so this has no action.
fn working_tree(release: &Release, scale: usize) {
    let policy = json!({"checks": steady_checks(1, "cents 100")});
    let (till, edited) = (among_files(release, &policy, 500 * scale), 10 * scale);
    project::settle(&till);
    till.sh(&format!("git ls-files src | sed -n 1,{edited}p | xargs sed -i '$a# Edited.'"))
        .exits(0);
    let times = measure(till.world(), BESIDE, |side, meter| {
        let command = match side {
            Side::Baseline => till.sh(&format!("{ON}\non $(git stash create) './price 1'")),
            _ => till.spawn().args(["--agent", "none", "--base", "main"]),
        };
        meter.run(command).exits(0);
        tidy(&till);
    });
    let step = format!("A working tree of {} files, {edited} edited", thousands(500 * scale));
    table::timed(&step, Goal::None, &times);
}

/// A person runs `keep`, so it has no action.
fn keep(release: &Release, scale: usize) {
    let (till, count) = (among_files(release, &json!({}), 500 * scale), 2 * scale);
    let check =
        |items: usize| passes(&format!("./price {items}"), &(items * 100 - 100).to_string());
    let works = leaving_out(&verdict(CORRECT, (20..).take(count).map(check)), &["src/**"]);
    till.verify_as(&works).exits(0);
    let times = measure(till.world(), &[Side::Binary], |_, meter| {
        meter.run(till.spawn().arg("keep").flag("record-file", till.record_file())).exits(0);
        let kept = till.sh("cat .proofrun/checks/*; rm -r .proofrun/checks").exits(0).stdout;
        assert_eq!(kept.matches("./price").count(), count);
    });
    table::timed(&format!("`keep`: a record of {count} checks"), Goal::None, &times);
}

/// Times a verification of `change`, which has no agent unless `adjust` gives it one.
fn beside(
    name: &str,
    till: &Till,
    by_hand: &str,
    adjust: impl Fn(Cmd) -> Cmd,
    check: impl Fn(Run) -> Run,
) {
    let times = measure_roughly(till.world(), ALL, |side, meter| {
        if side == Side::Baseline {
            meter.run(till.sh(&format!("{ON}\n{by_hand}"))).exits(0);
        } else {
            let spawn = step(till.world(), side, "spawn --base main --head change");
            check(meter.run(adjust(spawn.cwd(&**till).input("agent", "none"))));
        }
        tidy(till);
    });
    table::timed(name, Goal::None, &times);
}

fn tidy(till: &Till) {
    till.sh(TIDY).exits(0);
    wait_for_cleanup(till.world());
}

/// A till with a good change, on a base that has this many other files.
fn among_files(release: &Release, policy: &Value, files: usize) -> Till {
    let till = Till::new(&release.world(), &policy.to_string());
    till.discount();
    project::grow(&till, "main", files);
    till.git(["rebase", "--quiet", "main"]);
    till
}

fn steady_checks(count: usize, expect: &str) -> Vec<Value> {
    let check = |n| json!({"name": format!("check {n}"), "run": format!("./price 1 {n}"), "expect": [expect]});
    (0..count).map(check).collect()
}

/// What [`steady_checks`] run.
fn price_loop(count: usize) -> String {
    format!("for n in $(seq {count}); do ./price 1 $n; done")
}
