//! `cargo xtask test`.

use std::fs;
use std::process::Command;

use crate::project::{self, Run, Tools, cargo, root};
use crate::{Result, codegen, lint};

const LONG_TESTS: &str = "testkit/long-tests.txt";

#[derive(clap::Args)]
pub struct Test {
    /// Run only the tests whose names contain this, and no linters
    filter: Option<String>,
    /// Also run the tests that take several seconds each, as CI does
    #[arg(long, conflicts_with = "slow")]
    long: bool,
    /// Run the slow tests instead: real toolchains, the release builds, a real model and the gate's long simulation
    #[arg(long)]
    slow: bool,
}

impl Test {
    pub fn run(self) -> Result {
        Tools::install(Tools::FOR_TESTS)?;
        let binaries = project::build()?;
        if self.slow {
            Tools::install(Tools::FOR_SLOW_TESTS)?;
            return self.tests().run();
        }
        if self.filter.is_none() {
            codegen::check(&binaries)?;
            lint::run()?;
        }
        let mut long = self.long_tests()?;
        if self.long {
            long.clear();
        }
        let mut tests = self.tests();
        if !long.is_empty() {
            tests.arg("--").args(long.iter().flat_map(|name| ["--skip", name]));
        }
        let outcome = tests.run();
        if !long.is_empty() {
            let is_left_out = |test: &&String| long.iter().any(|name| test.contains(name));
            let count = self.list(&[])?.iter().filter(is_left_out).count();
            println!("{count} long tests were not run. `cargo xtask test --long` runs them too.");
        }
        outcome.and(self.name_slow_tests())
    }

    /// A slow test is one marked `#[ignore]`.
    fn tests(&self) -> Command {
        let (runner, only_ignored) = if project::on_path("cargo-nextest") {
            (["nextest", "run"], ["--run-ignored", "only"])
        } else {
            (["test", "--no-fail-fast"], ["--", "--ignored"])
        };
        let mut tests = cargo();
        tests.args(runner).args(["--workspace", "--locked"]).args(&self.filter);
        // Most tests spend longer waiting for their processes than computing.
        let threads = 2 * std::thread::available_parallelism().map_or(1, usize::from);
        for name in ["NEXTEST_TEST_THREADS", "RUST_TEST_THREADS"] {
            if std::env::var_os(name).is_none() {
                tests.env(name, threads.to_string());
            }
        }
        if self.slow {
            tests.args(only_ignored);
        }
        tests
    }

    /// A test that is asked for by name is never left out.
    fn long_tests(&self) -> Result<Vec<String>> {
        if self.filter.is_some() {
            return Ok(Vec::new());
        }
        let (text, known) = (fs::read_to_string(root().join(LONG_TESTS))?, self.list(&[])?);
        let names = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let names: Vec<_> = names.map(str::to_owned).collect();
        match names.iter().find(|name| !known.contains(name)) {
            Some(name) => Err(format!("{name} is not a test: remove it from {LONG_TESTS}").into()),
            None => Ok(names),
        }
    }

    fn list(&self, flags: &[&str]) -> Result<Vec<String>> {
        let mut list = cargo();
        list.args(["test", "--quiet", "--workspace", "--locked", "--tests"]).args(&self.filter);
        let list = list.args(["--", "--list"]).args(flags).read()?;
        Ok(list.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
    }

    fn name_slow_tests(&self) -> Result {
        let names = self.list(&["--ignored"])?;
        if !names.is_empty() {
            println!("These slow tests were not run. `cargo xtask test --slow` runs them.");
            println!("  {}", names.join("\n  "));
        }
        Ok(())
    }
}
