//! `cargo xtask test`.

use std::process::Command;

use crate::project::{self, Run, Tools, cargo};
use crate::{Result, codegen, lint};

#[derive(clap::Args)]
pub struct Test {
    /// Run only the tests whose names contain this, and no linters
    filter: Option<String>,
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
        let outcome = self.tests().run();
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

    fn name_slow_tests(&self) -> Result {
        let mut list = cargo();
        list.args(["test", "--quiet", "--workspace", "--locked", "--tests"]).args(&self.filter);
        let list = list.args(["--", "--list", "--ignored"]).read()?;
        let names: Vec<_> = list.lines().filter_map(|line| line.strip_suffix(": test")).collect();
        if !names.is_empty() {
            println!("These slow tests were not run. `cargo xtask test --slow` runs them.");
            println!("  {}", names.join("\n  "));
        }
        Ok(())
    }
}
