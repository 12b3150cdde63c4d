//! Every sample is run or linted. The page on tasks is run by the tests for tasks.

use std::path::PathBuf;

use testkit::till::Till;
use testkit::{Repo, Value, World, project_root};

use crate::{pages, read};

const PIN: &str = "0123456789abcdef0123456789abcdef01234567";

struct Sample {
    page: PathBuf,
    language: String,
    text: String,
}

fn samples(language: &str) -> Vec<Sample> {
    let mut samples = Vec::new();
    for page in pages() {
        for block in read(&page).split("\n```").skip(1).step_by(2) {
            let (language, text) = block.split_once('\n').unwrap();
            let text = format!("{}\n", text.replace("RELEASE_SHA", PIN));
            samples.push(Sample { page: page.clone(), language: language.into(), text });
        }
    }
    let known = ["sh", "yaml", "json", "markdown", "text"];
    assert_eq!(
        samples.iter().map(|it| &it.language).find(|it| !known.contains(&it.as_str())),
        None
    );
    samples.retain(|sample| sample.language == language);
    assert!(!samples.is_empty());
    samples
}

#[test]
fn each_yaml_sample_is_a_valid_policy() {
    let world = World::new();
    // One sample allows Docker, and must never reach the machine's.
    world.add_to_path(world.script("stand-ins/docker", "exit 1").parent().unwrap());
    let till = Till::new(&world, "");
    for Sample { text, .. } in samples("yaml") {
        let policy = world.write("policy.yml", text);
        till.spawn().flag("agent", "none").flag("policy", policy).exits(0);
    }
}

#[test]
fn each_json_sample_is_a_verdict_and_each_markdown_sample_a_persona() {
    let world = World::new();
    for Sample { text, .. } in samples("json") {
        let run = world.verdict_gate().flag("verdict", &text).flag("head", PIN).run();
        run.exits(if text.contains("incorrect") { 1 } else { 0 });
    }
    let till = Till::new(&world, "");
    for Sample { text, .. } in samples("markdown") {
        till.move_base(".proofrun/personas/sample.md", &text);
        let ask = [
            "--prompt",
            "hi",
            "--agent",
            "command",
            "--agent-command",
            "cat",
            "--agent-persona",
            "sample",
        ];
        till.spawn().args(ask).exits(0).says(text.lines().last().unwrap());
    }
}

#[test]
fn each_shell_sample_is_clean_and_every_command_in_the_manual_has_real_flags() {
    let world = World::new();
    world.add_tool("shellcheck");
    let mut commands = Vec::new();
    for Sample { page, text, .. } in samples("sh") {
        // Samples source generated scripts, and quote variables for an agent to expand.
        let lint = world.command("shellcheck").args([
            "--shell=bash",
            "--exclude=SC1090,SC2016,SC2164",
            "-",
        ]);
        lint.stdin(&text).exits(0);
        commands
            .extend(text.replace("\\\n", " ").lines().map(|line| (page.clone(), line.to_owned())));
    }
    for page in pages() {
        let prose: String = read(&page).split("\n```").step_by(2).collect();
        commands.extend(
            prose.split('`').skip(1).step_by(2).map(|code| (page.clone(), code.to_owned())),
        );
    }
    let xtask = read("xtask/src/main.rs").to_lowercase();
    for (page, line) in commands {
        let line = line.split(" #").next().unwrap().rsplit("| ").next().unwrap();
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["cargo", "xtask", task, ..] => {
                assert!(xtask.contains(&format!("task::{}", task.replace('-', ""))), "{line}")
            }
            [binary, ref words @ ..]
                if project_root()
                    .join(binary.trim_start_matches("proofrun-"))
                    .join("action.yml")
                    .exists()
                    && binary.starts_with("proofrun-") =>
            {
                let mut command = world.command(binary).arg("--describe").exits(0).json();
                for word in words
                    .iter()
                    .filter(|word| !["--json", "--help", "--completions"].contains(word))
                {
                    let named = |list: &Value, name: &str| {
                        list.as_array().unwrap().iter().find(|it| it["name"] == name).cloned()
                    };
                    match word.strip_prefix("--") {
                        Some(flag) => assert!(
                            named(&command["inputs"], flag).is_some(),
                            "{}: {line}",
                            page.display()
                        ),
                        None => command = named(&command["subcommands"], word).unwrap_or(command),
                    }
                }
            }
            _ => {}
        }
    }
}

/// The first shell sample of `page` that has the text `with`.
fn script(page: &str, with: &str) -> String {
    let mut samples = samples("sh").into_iter();
    samples.find(|it| it.page.ends_with(page) && it.text.contains(with)).unwrap().text
}

#[test]
fn the_life_of_an_agent_runs_as_written() {
    let run = World::new().shop().sh(&script("agents.md", "counter")).exits(0);
    run.says("1\n2\n").says("counter  sleeping").says("has ended");
}

#[test]
fn getting_started_runs_as_written() {
    let world = World::new();
    let step = |with: &str| script("getting-started.md", with);
    let clone = world.mkdir("proofrun");
    std::os::unix::fs::symlink(project_root().join("examples"), clone.join("examples")).unwrap();
    world.sh(&step("cp -R")).cwd(clone).exits(0);

    let shop = Repo::open(&world, world.path("my-shop"));
    let run = |with: &str| shop.sh(&step(with)).exits(0);
    run("mkdir .proofrun");
    run("doctor --run").says("two lattes cost 900 cents");
    run("475").says("regression").says("950").says("blocked, with exit status 1");
    run("record.json").says("The policy's checks passed").says("1 check passed.");
    run("init --action").says("PROOFRUN_API_KEY");
    assert!(shop.read(".github/workflows/proofrun.yml").contains(PIN));
    assert!(shop.read(".proofrun/policy.yml").contains("two lattes"));
}
