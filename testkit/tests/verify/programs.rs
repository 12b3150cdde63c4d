//! Any program on `PATH` works in a run, and what lies around it stays hidden.

use crate::{in_mode, till};

const MODES: [&str; 2] = ["true", "files"];

/// Prints the file at this path from the folder that the program is really in.
fn reads(path: &str) -> String {
    format!(r#"cat "$(dirname "$(readlink -f "$0")")/{path}""#)
}

#[test]
fn a_program_works_through_a_link_into_its_installation() {
    let till = till("");
    let world = till.world();
    for (program, data) in [
        ("apps/builder-9.1/bin/builder", "../lib/data"),
        ("apps/sdk/bin/cloud", "../lib/data"),
        ("apps/jdk/bin/compile", "../conf/data"),
        ("apps/zag-linux-0.14/zag", "data"),
        (".deployer/bin/deployer", "../lib/data"),
        (".config/packages/node_modules/linter/cli/lint", "../../other/data"),
    ] {
        let program = world.script(format!("home/{program}"), &reads(data));
        let name = program.file_name().unwrap().display();
        world.write(program.with_file_name(data), format!("{name} works\n"));
        let link = format!("mkdir -p ~/.local/bin; ln -s {} ~/.local/bin", program.display());
        world.sh(&link).exits(0);
    }
    world.write("home/apps/jdk/LICENSE", "");
    world.mkdir("home/apps/jdk/lib");
    // A link by way of another, and a script whose interpreter is in an environment of its own.
    world.write("home/envs/docs/lib/data", "docs works\n");
    let interpreter = world.script("home/envs/docs/bin/interpret", &reads("../lib/data"));
    world.write("home/.local/bin/docs", format!("#!{}\n", interpreter.display()));
    let rest = "cd ~/.local/bin; chmod +x docs; ln -s sdk ~/apps/current
        ln -sf ../../apps/current/bin/cloud cloud";
    world.sh(rest).exits(0);
    world.add_to_path(&world.path("home/.local/bin"));
    let names = ["builder", "cloud", "compile", "zag", "deployer", "lint", "docs"];
    for mode in MODES {
        let expected = names.map(|name| format!("{name} works")).join("\n");
        in_mode(&till, mode, &names.join(" && ")).exits(0).says(&expected);
    }
}

#[test]
fn a_link_on_path_shows_nothing_private_that_lies_near_its_program() {
    let till = till("");
    let world = till.world();
    let programs = [
        "Downloads/one",
        "project/bin/two",
        "work-2/bin/three",
        ".four/bin/four",
        "five-1.0/bin/five",
        ".local/share/six/six",
        "seven/seven",
        "tools/bin/eight",
    ];
    let secrets = [
        "Downloads/statement",
        "project/.env",
        "project/lib/source",
        "work-2/shop/.env",
        "work-2/notes",
        ".four/login",
        "five-1.0/licence-key",
        ".local/share/six/login",
        "seven/token",
        "tools/token",
        "diary",
    ];
    let secrets =
        secrets.map(|it| world.write(format!("home/{it}"), "HIDDEN").display().to_string());
    for program in programs {
        world.script(format!("home/{program}"), "echo ran");
    }
    let link = format!(
        "cd; mkdir -p links {{work-2,.four,five-1.0,tools}}/lib; chmod 600 five-1.0/licence-key
        for it in {} diary; do ln -s ~/$it links; done",
        programs.join(" ")
    );
    world.sh(&link).exits(0);
    world.add_to_path(&world.path("home/links"));
    let script =
        format!("cat {}; one; two; three; four; five; six; seven; eight", secrets.join(" "));
    for mode in MODES {
        in_mode(&till, mode, &script).exits(0).says(&["ran"; 8].join("\n")).never_says("HIDDEN");
    }
}

#[test]
fn in_files_mode_other_folders_can_be_listed_only_on_a_machine_with_bun() {
    let till = till("");
    let world = till.world();
    let secret = world.write("home/letters/to-the-bank", "HIDDEN");
    let script =
        format!("ls {}; cat {} 2>/dev/null; true", world.home().display(), secret.display());
    in_mode(&till, "files", &script).exits(0).never_says("letters");
    world.script("bin/bun", "true");
    in_mode(&till, "files", &script).exits(0).says("letters").never_says("HIDDEN");
}

#[test]
fn a_program_that_lacks_the_rest_of_its_source_folder_blames_nobody() {
    let policy = "checks: [{name: a, run: './price 1; [ ! -e step ] || bash -e step'}]";
    let tool = "#!/usr/bin/env python3
import os, sys
sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)) + '/..')
import mylib
sys.exit(len(sys.argv) - 1)";
    for other_file in [".git/config", "notes"] {
        let till = till(policy);
        let world = till.world();
        world.add_tool("python3").add_to_path(&world.mkdir("home/.local/bin"));
        world.write("home/src/kit/scripts/tool", tool);
        world.write("home/src/kit/mylib/__init__.py", "");
        world.write(format!("home/src/kit/{other_file}"), "");
        world
            .sh("chmod +x ~/src/kit/scripts/tool; ln -s ~/src/kit/scripts/tool ~/.local/bin")
            .exits(0);
        till.write("step", "tool").commit("Use the tool");
        let verify = || till.verify().flag("agent", "none");
        let fix = format!("add {} to `sandbox.read`", world.path("home/src/kit").display());
        for mode in MODES {
            verify().flag("sandbox", mode).exits(2).says(&fix);
        }
        let allowing = format!("{policy}\nsandbox: {{read: [~/src/kit]}}");
        till.rebase_on(".proofrun/policy.yml", &allowing);
        verify().exits(0);
        till.write("step", "tool fail").commit("Misuse the tool");
        verify().exits(1);
    }
}
