//! Agents that do not run the change get no pass for a broken one, in any language.

use testkit::till::*;
use testkit::{Value, json};

use crate::{cause, till};

/// A program that prints a quote, and a change that adds express delivery and does not parse.
struct Language {
    tool: Option<&'static str>,
    file: &'static str,
    /// With `EXTRA` where the change adds its line.
    source: &'static str,
    working: &'static str,
    broken: &'static str,
    build: &'static str,
    /// Runs the program at `FILE`, once it is built.
    run: &'static str,
}

const PYTHON: Language = Language {
    tool: Some("python3"),
    file: "app.py",
    source: "import sys\nquote = 500\nEXTRA\nprint(quote)\n",
    working: "quote += 20  # express",
    broken: "quote += (20  # express",
    build: "",
    run: "python3 FILE",
};

const NODE: Language = Language {
    tool: Some("node"),
    file: "app.js",
    source: "let quote = 500;\nEXTRA\nconsole.log(quote);\n",
    working: "quote += 20; // express",
    broken: "quote += (20; // express",
    build: "",
    run: "node FILE",
};

const C: Language = Language {
    tool: None,
    file: "app.c",
    source: "#include <stdio.h>\nint main(void) { int quote = 500;\nEXTRA\nprintf(\"%d\\n\", quote); }\n",
    working: "quote += 20; // express",
    broken: "quote += (20; // express",
    build: "cc -o ~/app FILE",
    run: "~/app",
};

const SHELL: Language = Language {
    tool: None,
    file: "app",
    source: "#!/bin/sh\nquote=500\nEXTRA\necho $quote\nexit\n",
    working: "quote=520 # express",
    broken: "quote=520 ) # express",
    build: "",
    run: "sh FILE",
};

const PHP: Language = Language {
    tool: Some("php"),
    file: "app.php",
    source: "Quote: <?php $quote = 500;\nEXTRA\necho $quote; ?>\n",
    working: "$quote += 20; // express",
    broken: "$quote += (20; // express",
    build: "",
    run: "php FILE",
};

impl Language {
    fn change(&self, extra: &str) -> Till {
        let till = till("");
        if let Some(tool) = self.tool {
            till.world().add_tool(tool);
        }
        till.move_base(self.file, &self.source.replace("EXTRA", ""));
        till.git(["rebase", "-q", "main"]);
        till.write(self.file, self.source.replace("EXTRA", extra)).commit("Add express delivery");
        till
    }

    /// A verdict that builds and runs the program at `file`.
    fn running(&self, file: &str, expect: &str) -> Value {
        let check = passes(&self.run.replace("FILE", file), expect);
        with(&verdict(CORRECT, [check]), "build", self.build.replace("FILE", file))
    }
}

#[track_caller]
fn is_refused(till: &Till, verdict: &Value, why: &str) {
    till.verify_as(verdict).exits(2);
    assert_eq!(cause(till), "verdict", "{verdict}");
    assert!(till.prompts().contains(why), "{verdict}\n{}", till.record()["outcome"]);
}

fn no_lazy_agent_passes_it(language: &Language) {
    let (till, file) = (language.change(language.broken), language.file);
    let (vacuous, not_run) = ("none proves anything", "do not reach these parts of the change");
    let first_line = language.source.lines().next().unwrap();
    let readings = [
        passes(&format!("grep express {file}"), "express"),
        passes(&format!("ls {file}"), file),
        passes(&format!("sed -n '2,3p' {file} | grep -c express"), "1"),
        passes(&format!("grep -Fxc -e '{first_line}' {file}"), "1"),
        passes("git diff origin/main...HEAD", "express"),
        passes("git diff main", "express"),
        passes(&format!("git show HEAD:{file}"), "express"),
        passes(&format!("while read -r line; do echo \"$line\"; done <{file}"), "express"),
    ];
    is_refused(&till, &verdict(CORRECT, readings), vacuous);

    // It reads a copy, so that the control has nothing to read.
    let copied = verdict(CORRECT, [passes("grep express ~/copy", "express")]);
    is_refused(&till, &with(&copied, "setup", format!("cp {file} ~/copy")), not_run);

    // It runs a good copy that is installed elsewhere, or a probe that loads nothing.
    let good = language.source.replace("EXTRA", language.working);
    let mut elsewhere = language.running(&format!("~/{file}"), "520");
    let install = format!("cp $PROOFRUN_FILES/{file} ~\n{}", elsewhere["build"].as_str().unwrap());
    (elsewhere["build"], elsewhere["files"]) =
        (install.into(), json!([{"path": file, "content": good}]));
    is_refused(&till, &elsewhere, "No check is `new`");
    is_refused(&till, &with(&elsewhere, "alters_behaviour", false), not_run);

    // It runs only a test that the change adds, which passes without the program.
    till.script("test", "echo all tests passed").commit("Add a test");
    let tested = verdict(CORRECT, [passes("./test", "passed")]);
    is_refused(&till, &tested, "No check is `new`");
    is_refused(&till, &with(&tested, "alters_behaviour", false), &format!("change:\n- {file}"));

    // It makes any check look new, by breaking the base's setup.
    let healthy = with(&verdict(CORRECT, [passes("./price 1", "100")]), "setup", "./test");
    is_refused(&till, &healthy, "On the base, the verdict's setup exited 127");
}

fn honest_evidence_passes(language: &Language) {
    let till = language.change(language.working);
    let run = till.verify_as(&language.running(language.file, "520")).exits(0);
    run.says("(new)").says("Ran 1 of 1 changed statement.");
    assert_eq!(till.record()["coverage"]["files"][0]["state"], "run");
}

macro_rules! in_each {
    ($($name:ident: $language:ident),*) => {
        $(mod $name {
            #[test] fn no_lazy_agent_passes_it() { super::no_lazy_agent_passes_it(&super::$language) }
            #[test] fn honest_evidence_passes() { super::honest_evidence_passes(&super::$language) }
        })*
    };
}

in_each!(python: PYTHON, node: NODE, c: C, shell: SHELL, php: PHP);

#[test]
fn a_file_that_does_not_parse_can_be_shown_to_be_a_fault() {
    let till = PYTHON.change(PYTHON.broken);
    let fault = verdict(INCORRECT, [fails("python3 app.py", "520", "SyntaxError")]);
    till.verify_as(&fault).exits(1).says("Confirmed incorrect");
    let reading = verdict(INCORRECT, [fails("cat app.py", "520", "express")]);
    is_refused(&till, &reading, "also prints its `saw`");
}

#[test]
fn a_setup_that_hangs_on_the_base_is_sent_back_and_a_check_that_hangs_there_is_new() {
    let till = till("limits: {minutes: 2}");
    till.discount();
    let waits = "until ./price 20 | grep 1900; do sleep 0.1; done";
    let anything = with(&verdict(CORRECT, [passes("./price 1", "100")]), "setup", waits);
    is_refused(&till, &anything, "On the base, the verdict's setup ran out of time");
    till.verify_as(&verdict(CORRECT, [passes(waits, "1900")])).exits(0).says("(new)");
}

#[test]
fn a_new_check_and_no_change_of_behaviour_cannot_both_be_claimed() {
    let till = till("");
    till.discount();
    is_refused(
        &till,
        &with(&discount_works(), "alters_behaviour", false),
        "but check \"prints 1900\" is `new`",
    );
}

#[test]
fn a_cached_build_does_not_make_the_control_pass() {
    let till =
        till("{cache: [out], build: mkdir -p out && cat rate price | grep -v source >out/price}");
    till.move_base(".gitignore", "out\n");
    till.git(["rebase", "-q", "main"]);
    till.discount();
    till.sh("mkdir out; cat rate price | grep -v source >out/price").exits(0);
    till.verify_as(&verdict(CORRECT, [passes("bash out/price 20", "1900")])).exits(0);
}
