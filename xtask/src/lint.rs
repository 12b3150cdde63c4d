//! `cargo xtask lint`: a linter for everything but the workspace's own Rust, which `.ci/run` checks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::project::{Run, Tools, cargo, command, root};

pub fn run() -> Result {
    let tools = Tools::install(Tools::FOR_TESTS)?;
    let listed = ["ls-files", "--cached", "--others", "--exclude-standard"];
    let listed = command("git").args(listed).read()?;
    let text = |file: &str| fs::read_to_string(root().join(file)).unwrap_or_default();
    let files = |wanted: &dyn Fn(&str) -> bool| -> Vec<&str> {
        listed.lines().filter(|file| root().join(file).exists() && wanted(file)).collect()
    };

    let is_shell = |line: &str| line.starts_with("#!") && line.ends_with("sh");
    let scripts =
        files(&|file| file.ends_with(".sh") || text(file).lines().next().is_some_and(is_shell));
    println!("shellcheck: {} scripts", scripts.len());
    tools.command("shellcheck")?.args(scripts).run()?;

    let python = files(&|file| file.ends_with(".py"));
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

    // The Rust examples are outside the workspace.
    for manifest in files(&|file| file.starts_with("examples/") && file.ends_with("/Cargo.toml")) {
        println!("rustfmt and clippy: {manifest}");
        cargo().args(["fmt", "--check", "--manifest-path", manifest]).run()?;
        let clippy = ["clippy", "--quiet", "--locked", "--target-dir=target/examples"];
        cargo().args(clippy).args(["--manifest-path", manifest, "--", "-Dwarnings"]).run()?;
    }

    let workflows = files(&|file| {
        file.ends_with(".yml")
            && (file.starts_with(".github/") || file.starts_with("examples/"))
            && text(file).lines().any(|line| line == "jobs:")
    });
    let actions = files(&|file| Path::new(file).ends_with("action.yml"));
    println!("actionlint and zizmor: {} workflows, {} actions", workflows.len(), actions.len());
    let shellcheck = tools.bin("shellcheck")?.join("shellcheck");
    tools.command("actionlint")?.arg("-shellcheck").arg(shellcheck).args(&workflows).run()?;
    let offline = [
        "--offline",
        "--quiet",
        "--no-progress",
        "--strict-collection",
        "--config=.github/zizmor.yml",
    ];
    tools.command("zizmor")?.args(offline).args(workflows).args(actions).run()?;

    // Advisories change without a commit and need the network, so a scheduled workflow checks them.
    println!("cargo-deny");
    tools.command("cargo-deny")?.args(["--locked", "check", "bans", "licenses", "sources"]).run()
}
