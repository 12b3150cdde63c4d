//! `cargo xtask bench`: builds a release as `dist` does, and has the testkit measure it.

use std::env::consts::ARCH;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::Result;
use crate::dist::Dist;
use crate::project::{self, Run, Tools, cargo, command, root};

#[derive(clap::Args)]
pub struct Bench {
    /// Run only these: gate, murmur, agents, replay, large, network, life, tasks or launch
    groups: Vec<String>,
    /// Generate the inputs of an earlier run again. Default: new ones
    #[arg(long)]
    seed: Option<u64>,
    /// Measure the four binaries in this folder, instead of building
    #[arg(long)]
    binaries: Option<PathBuf>,
}

impl Bench {
    pub fn run(self) -> Result {
        Tools::install(Tools::FOR_TESTS)?;
        // Unoptimised, the fakes would take longer to answer than the binaries take to run.
        let optimised = "--config=profile.dev.package.testkit.opt-level=2";
        cargo().args(["build", "--workspace", "--bin=bench", "--locked", optimised]).run()?;
        let release = root().join("target/bench-release");
        let _ = fs::remove_dir_all(&release);
        Dist::native(release.clone(), self.binaries).run()?;
        let unpack = ["-c", "tar -xzf proofrun-*.tar.gz"];
        command("bash").args(unpack).current_dir(&release).run()?;

        let seed = self.seed.unwrap_or(SystemTime::UNIX_EPOCH.elapsed()?.as_secs() % 100_000);
        let mut bench = command(project::debug_folder().join("bench"));
        bench
            .env("TESTKIT_BIN_DIR", release.join(ARCH))
            .env("CARGO_MANIFEST_DIR", root().join("testkit"));
        bench.arg(&release).arg(seed.to_string()).args(self.groups).run()
    }
}
