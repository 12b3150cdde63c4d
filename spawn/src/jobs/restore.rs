//! `proofrun-spawn restore`: add what `warm` saved on another machine to this one's store.

use std::path::PathBuf;

use clap::Args;
use proofrun_core::Result;
use proofrun_core::cli::log::Page;
use proofrun_core::cli::{Exit, Output, Outputs};
use proofrun_core::model::saved_build::SavedBuild;
use proofrun_core::model::text;

use crate::sandbox::archive;

pub const OUTPUTS: [Output; 1] =
    [Output { name: "restored", help: "`true` if the archive's builds are now in the store" }];

#[derive(Args)]
pub struct Restore {
    /// The file that `warm --save` wrote
    #[arg(long, value_name = "FILE")]
    archive: PathBuf,
    /// The `build` output of that `warm`, from a source that you trust
    #[arg(long, value_name = "COMMIT-DIGEST")]
    build: SavedBuild,
}

impl Restore {
    /// An archive that cannot be used is no error, since a verification can build what it lacks.
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (restored, commit) = (archive::restore(&self.archive, &self.build), self.build.commit);
        let commit = commit.short();
        outputs.show(&Page::plain(&match &restored {
            Ok(count) => format!("Restored {} of {commit}.", text::count(*count, "build")),
            Err(error) => format!("The saved build of {commit} is not used: {}.", error.message),
        }))?;
        outputs.set("restored", restored.is_ok())?;
        Ok(Exit::Yes)
    }
}
