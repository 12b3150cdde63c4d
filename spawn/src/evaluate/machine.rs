//! What an agent is told of the machine that its commands run on.

use std::path::Path;
use std::time::Duration;

use proofrun_core::Result;
use proofrun_core::agent::request::SandboxMode;
use proofrun_core::model::text::{self, fenced};

use super::diff::Diff;
use crate::sandbox::{RunContext, RunOptions, Script};

/// How long the toolchains have, together, to give their versions.
const VERSIONS_LIMIT: Duration = Duration::from_secs(3);
const MAX_OTHER_VERSIONS: usize = 40;

/// The command that prints a toolchain's version, and how the names of files that use it end.
const TOOLCHAINS: [(&str, &str); 9] = [
    ("node --version", "package.json .js .mjs .cjs .jsx .ts .tsx"),
    ("python3 --version", "pyproject.toml requirements.txt .py"),
    ("rustc --version", "Cargo.toml .rs"),
    ("go version", "go.mod .go"),
    ("java -version", "pom.xml .gradle .kts .java .kt"),
    ("ruby --version", "Gemfile .rb"),
    ("php --version", "composer.json .php"),
    ("dotnet --version", ".sln .csproj .cs"),
    ("cc --version", "CMakeLists.txt configure.ac .c .cc .cpp .h"),
];
const OTHER_PROGRAMS: &str = "npm pnpm yarn bun deno corepack pip uv poetry cargo mvn gradle bundle \
    composer make cmake clang curl jq psql postgres mysql sqlite3 redis-server chromium \
    google-chrome firefox";

/// The brief's section on the machine.
pub fn describe(context: &RunContext, diff: &Diff) -> Result<String> {
    let root = diff.git.list(&["ls-tree", "-z", "--name-only", diff.tree.as_str()])?;
    if root.iter().any(|name| name == ".gitmodules") {
        // Making the checkout adds a note for each submodule that is empty.
        context.checkout(&diff.commits.tested)?;
    }
    let variables = context.variables()?;
    let folders = variables.get("PATH").map_or("", String::as_str).split(':');
    let is_there = |name: &&str| folders.clone().any(|it| Path::new(it).join(name).is_file());
    let programs = TOOLCHAINS.iter().map(|(command, _)| program(command));
    let programs: Vec<_> = programs.chain(OTHER_PROGRAMS.split(' ')).filter(is_there).collect();
    let mut parts = vec![format!("These are among the programs on PATH: {}.", programs.join(", "))];

    let is_used = |endings: &str| {
        let mut names = root.iter().chain(&diff.paths);
        names.any(|name| endings.split(' ').any(|ending| name.ends_with(ending)))
    };
    let used = TOOLCHAINS.iter().filter(|(_, endings)| is_used(endings));
    let (mut defaults, mut others) = (Vec::new(), Vec::new());
    let used: Vec<_> = used.map(|(command, _)| *command).collect();
    let copies = context.other_versions(&Vec::from_iter(used.iter().map(|it| program(it))))?;
    for command in used {
        defaults.extend(programs.contains(&program(command)).then(|| command.to_owned()));
        others.extend(copies.iter().filter_map(|copy| with_copy(command, copy)));
    }
    others.truncate(MAX_OTHER_VERSIONS);
    let answers = ask_versions(context, &[&defaults[..], &others].concat())?;
    for (commands, introduction) in [
        (defaults, "Unless the project selects others, the versions are:"),
        (others, "These are installed too. To use one, put its folder first on PATH, or name it:"),
    ] {
        // One that was too slow to answer is still there, and its path often says enough.
        let answered = |command: &String| {
            let answer = answers.lines().find(|line| line.starts_with(&format!("{command}: ")));
            text::one_line(answer.unwrap_or(command), 300)
        };
        if !commands.is_empty() {
            let lines: Vec<_> = commands.iter().map(answered).collect();
            parts.push(format!("{introduction}\n{}", fenced(&lines.join("\n"))));
        }
    }

    let names: Vec<_> = variables.keys().map(String::as_str).collect();
    parts.push(format!("These variables are set, besides proofrun's own: {}.", names.join(", ")));
    let mut unset = context.policy.sandbox.env.clone();
    unset.retain(|name| !variables.contains_key(name));
    if !unset.is_empty() {
        parts.push(format!(
            "The policy passes these on, but they are not set: {}.",
            unset.join(", ")
        ));
    }
    parts.extend(differences(context));
    Ok(format!("# The machine\n\n{}", parts.join("\n\n")))
}

fn program(command: &str) -> &str {
    command.split(' ').next().unwrap_or(command)
}

/// The command with `copy` as its program, if that is a copy of it and its path needs no quoting.
fn with_copy(command: &str, copy: &Path) -> Option<String> {
    let (program, arguments) = command.split_once(' ')?;
    let is_plain = |path: &&str| path.chars().all(|c| c.is_alphanumeric() || "/._-+@".contains(c));
    let path = copy.to_str().filter(is_plain)?;
    copy.file_name()?.to_str()?.starts_with(program).then(|| format!("{path} {arguments}"))
}

/// A line of `COMMAND: ANSWER` for each. They run in an empty folder, so nothing of the change's is read.
fn ask_versions(context: &RunContext, commands: &[String]) -> Result<String> {
    if commands.is_empty() {
        return Ok(String::new());
    }
    let ask = |it: &String| format!("echo \"{it}: $({it} 2>&1 | head -n 1)\" &\n");
    let script = commands.iter().map(ask).collect::<String>() + "wait";
    let options = RunOptions { control: true, ..RunOptions::default() };
    let mut run = context.start(&context.empty()?, options)?;
    let observed = run.execute(Script { limit: Some(VERSIONS_LIMIT), ..script.as_str().into() })?;
    run.close();
    Ok(observed.output)
}

/// How runs here differ from those that the persona describes.
fn differences(context: &RunContext) -> Vec<String> {
    let (sandbox, mut sentences) = (&context.policy.sandbox, Vec::new());
    if context.mode != SandboxMode::Namespaces {
        sentences.push(
            "Runs share the machine's network, so listen only on $PORT and $PORT2. Write only in \
             the checkout, $HOME, $TMPDIR and proofrun's folders, and not in /tmp or a toolchain."
                .into(),
        );
    } else if !sandbox.hosts.patterns().iter().any(|pattern| pattern == "*") {
        let hosts = text::quoted(sandbox.hosts.patterns());
        sentences
            .push(format!("Of the internet, runs reach only package registries and [{hosts}]."));
    }
    if !sandbox.services.is_empty() {
        let services: Vec<_> = sandbox.services.iter().map(ToString::to_string).collect();
        sentences.push(format!("All runs share these services: {}.", services.join(", ")));
    }
    if sandbox.docker {
        sentences.push("Docker can be used, and each run has its own Compose project.".into());
    }
    sentences
}
