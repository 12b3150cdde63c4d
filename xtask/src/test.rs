//! `cargo xtask test`.

use crate::project::{self, Run, Tools, cargo};
use crate::{Result, codegen, lint};

#[derive(clap::Args)]
pub struct Test {
    /// Run only the tests whose names contain this, and no linters
    filter: Option<String>,
}

impl Test {
    pub fn run(self) -> Result {
        Tools::install(Tools::FOR_TESTS)?;
        let binaries = project::build()?;
        if self.filter.is_none() {
            codegen::check(&binaries)?;
            lint::run()?;
        }
        let runner: &[&str] = match project::on_path("cargo-nextest") {
            true => &["nextest", "run"],
            false => &["test", "--no-fail-fast"],
        };
        cargo().args(runner).args(["--workspace", "--locked"]).args(self.filter).run()
    }
}
