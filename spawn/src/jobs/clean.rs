//! `clean`: emptying this machine's store of builds.

use proofrun_core::Result;
use proofrun_core::cli::{Exit, log};
use proofrun_core::model::text;
use proofrun_core::os::build_store::BuildStore;

pub fn run() -> Result<Exit> {
    match BuildStore::here()?.empty()? {
        0 => log::say("The store of builds is empty."),
        in_use => log::say(&format!(
            "The store of builds is empty, apart from {} that a job is using.",
            text::count(in_use, "build")
        )),
    }
    Ok(Exit::Yes)
}
