//! `cargo xtask test`.

use crate::project::{self, Run, Tools, cargo};
use crate::{Result, codegen, lint};

#[derive(clap::Args)]
pub struct Test {
    /// Run only the tests whose names contain this, and no linters
    filter: Option<String>,
    /// Also run the tests that make release builds, which take some minutes each
    #[arg(long)]
    release_builds: bool,
}

impl Test {
    pub fn run(self) -> Result {
        Tools::install(Tools::FOR_TESTS)?;
        let binaries = project::build()?;
        if self.filter.is_none() {
            codegen::check(&binaries)?;
            lint::run()?;
        }
        let (runner, include_ignored) = match project::on_path("cargo-nextest") {
            true => (["nextest", "run"], ["--run-ignored", "all"]),
            false => (["test", "--no-fail-fast"], ["--", "--include-ignored"]),
        };
        let mut tests = cargo();
        tests.args(runner).args(["--workspace", "--locked"]).args(self.filter);
        if self.release_builds {
            tests.args(include_ignored);
        }
        tests.run()
    }
}
