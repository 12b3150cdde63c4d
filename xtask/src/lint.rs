//! `cargo xtask lint`: every linter but the workspace's usual rustfmt and Clippy, which `.ci/run` runs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::Result;
use crate::project::{Run, Tools, cargo, command, root};

pub fn run() -> Result {
    let tools = Tools::install(Tools::FOR_TESTS)?;
    let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let listed = command("git").args(list).read()?;
    let files: Vec<_> =
        listed.split_terminator('\0').filter(|file| root().join(file).exists()).collect();
    shell(&tools, &files)?;
    python(&tools, &files)?;
    javascript(&tools, &files)?;
    the_gate_cannot_start_a_worker()?;
    rust_examples(&files)?;
    workflows_and_actions(&tools, &files)?;

    // Advisories change without a commit and need the network, so a scheduled workflow checks them.
    println!("cargo-deny");
    tools.command("cargo-deny")?.args(["--locked", "check", "bans", "licenses", "sources"]).run()
}

fn select<'a>(files: &[&'a str], is_wanted: impl Fn(&str) -> bool) -> Vec<&'a str> {
    files.iter().copied().filter(|file| is_wanted(file)).collect()
}

/// A file's text, or nothing if it is not text.
fn text(file: &str) -> String {
    fs::read_to_string(root().join(file)).unwrap_or_default()
}

fn shell(tools: &Tools, files: &[&str]) -> Result {
    let names_shell = |line: &str| line.starts_with("#!") && line.ends_with("sh");
    let scripts = select(files, |file| {
        file.ends_with(".sh") || text(file).lines().next().is_some_and(names_shell)
    });
    println!("shellcheck: {} scripts", scripts.len());
    tools.command("shellcheck")?.args(scripts).run()
}

fn python(tools: &Tools, files: &[&str]) -> Result {
    let python = select(files, |file| file.ends_with(".py"));
    println!("ruff and mypy: {} files", python.len());
    for check in [&["check"][..], &["format", "--check"]] {
        tools.command("ruff")?.args(check).args(["--quiet", "--no-cache"]).args(&python).run()?;
    }
    // Each example is a program of its own.
    let programs: BTreeSet<PathBuf> =
        python.iter().map(|file| Path::new(file).iter().take(2).collect()).collect();
    for program in programs {
        let mut mypy = tools.command("mypy")?;
        mypy.args(["--strict", "--no-error-summary", "--cache-dir=/dev/null", "."]);
        mypy.current_dir(root().join(program)).run()?;
    }
    Ok(())
}

fn javascript(tools: &Tools, files: &[&str]) -> Result {
    let scripts = select(files, |file| file.ends_with(".cjs"));
    println!("biome and tsc: {} files", scripts.len());
    let style = ["--indent-style=space", "--line-width=100", "--error-on-warnings"];
    tools.command("biome")?.arg("ci").args(style).args(&scripts).run()?;

    // The packages are in the tools' cache, and only a project file can say where.
    let package = |name| tools.bin(name).map(|bin| bin.with_file_name("package"));
    let project = json!({
        "files": Vec::from_iter(scripts.iter().map(|file| root().join(file))),
        "compilerOptions": {
            "checkJs": true,
            "strict": true,
            "noEmit": true,
            "skipLibCheck": true,
            "target": "es2024",
            "module": "node16",
            "paths": {"playwright-core": [package("playwright-core")?.join("index.d.ts")]},
            "typeRoots": [package("node-types")?.join("node_modules/@types")],
        },
    });
    let file = root().join("target/tsconfig.json");
    fs::create_dir_all(root().join("target"))?;
    fs::write(&file, project.to_string())?;
    command("node").arg(package("typescript")?.join("bin/tsc")).arg("--project").arg(file).run()
}

/// The Rust examples are outside the workspace, so its own rustfmt and Clippy miss them.
fn rust_examples(files: &[&str]) -> Result {
    for manifest in
        select(files, |file| file.starts_with("examples/") && file.ends_with("/Cargo.toml"))
    {
        println!("rustfmt and clippy: {manifest}");
        cargo().args(["fmt", "--check", "--manifest-path", manifest]).run()?;
        let clippy = ["clippy", "--quiet", "--locked", "--target-dir=target/examples"];
        // They find the workspace's `clippy.toml`, whose lists are only for its pure modules.
        let lints = ["-Dwarnings", "-Aclippy::disallowed_methods", "-Aclippy::disallowed_types"];
        cargo().args(clippy).args(["--manifest-path", manifest, "--"]).args(lints).run()?;
    }
    Ok(())
}

fn workflows_and_actions(tools: &Tools, files: &[&str]) -> Result {
    let workflows = select(files, |file| {
        file.ends_with(".yml")
            && (file.starts_with(".github/") || file.starts_with("examples/"))
            && text(file).lines().any(|line| line == "jobs:")
    });
    let actions = select(files, |file| Path::new(file).ends_with("action.yml"));
    println!("actionlint and zizmor: {} workflows, {} actions", workflows.len(), actions.len());
    let shellcheck = tools.bin("shellcheck")?.join("shellcheck");
    // actionlint does not know `cache-mode` yet.
    let ignored = ["-ignore", "unexpected key \"cache-mode\""];
    tools
        .command("actionlint")?
        .args(ignored)
        .arg("-shellcheck")
        .arg(shellcheck)
        .args(&workflows)
        .run()?;
    let offline = [
        "--offline",
        "--quiet",
        "--no-progress",
        "--strict-collection",
        "--config=.github/zizmor.yml",
    ];
    tools.command("zizmor")?.args(offline).args(workflows).args(actions).run()
}

/// Clippy has one list of disallowed methods for a run, and the usual run's list defines I/O, which
/// most of the gate may do. So the methods that none of it may call get a run of their own.
fn the_gate_cannot_start_a_worker() -> Result {
    println!("clippy: the gate starts no worker");
    let mut clippy = cargo();
    clippy.env("CLIPPY_CONF_DIR", root().join(".config/clippy-gate"));
    clippy.args(["clippy", "--quiet", "--locked", "--no-deps", "--package=proofrun-verdict-gate"]);
    let output = clippy.args(["--", "--force-warn=clippy::disallowed_methods"]).output()?;
    // `--force-warn` overrides any `#[allow]`. Clippy also only warns of a listed method that has
    // been renamed, which would leave it unguarded. So any warning is a failure.
    let said = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() || said.contains("warning") {
        return Err(format!("the check that the gate starts no worker failed:\n{said}").into());
    }
    Ok(())
}
