//! `cargo xtask bench`: builds a release as `dist` does, and has the testkit measure it.

use std::env::consts::ARCH;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{self, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use crate::Result;
use crate::dist::Dist;
use crate::project::{self, Run, Tools, cargo, command, root};

#[derive(clap::Args)]
pub struct Bench {
    /// Run only these groups, such as `builds`. An unknown name lists them all
    groups: Vec<String>,
    /// Generate the inputs of an earlier run again. Default: new ones
    #[arg(long)]
    seed: Option<u64>,
    /// Measure the four binaries in this folder, instead of building
    #[arg(long)]
    binaries: Option<PathBuf>,
    #[command(flatten, next_help_heading = "For the group `builds`")]
    builds: Builds,
}

#[derive(clap::Args)]
struct Builds {
    /// Run only this app
    #[arg(long, value_parser = ["cargo", "make", "vite", "django"])]
    app: Option<String>,
    /// How often each app is measured
    #[arg(long, default_value = "1")]
    rounds: NonZeroUsize,
    /// The size of the apps, in percent
    #[arg(long, default_value = "100")]
    scale: NonZeroUsize,
    /// The folder with the binaries of commit 3285839. It adds the row with nothing stored
    #[arg(long)]
    before_store: Option<PathBuf>,
    /// Show the log of each verification
    #[arg(long)]
    verbose: bool,
}

impl Builds {
    fn pass_to(self, bench: &mut Command) -> Result {
        bench.env("BENCH_ROUNDS", self.rounds.to_string());
        bench.env("BENCH_SCALE", self.scale.to_string());
        bench.envs(self.app.map(|app| ("BENCH_APP", app)));
        bench.envs(self.verbose.then_some(("BENCH_VERBOSE", "1")));
        if let Some(folder) = self.before_store {
            bench.env("BENCH_BEFORE_STORE", with_spawn(folder)?);
        }
        Ok(())
    }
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
        self.builds.pass_to(&mut bench)?;
        bench.arg(&release).arg(seed.to_string()).args(self.groups).run()
    }
}

/// The absolute path of a folder that must hold `proofrun-spawn`.
fn with_spawn(folder: PathBuf) -> Result<PathBuf> {
    if !folder.join("proofrun-spawn").is_file() {
        return Err(format!("{} has no proofrun-spawn", folder.display()).into());
    }
    Ok(path::absolute(folder)?)
}
