//! `proofrun-browse`, which opens pages in a browser and prints what it finds. It runs inside a run.
//!
//! Kept checks store its arguments, and comparisons read its output line by line. So both are an
//! interface, which `docs/browse.md` describes.

mod args;
mod crawl;
mod driver;
mod lack;
pub mod page_time;
pub mod playwright;
mod probes;
mod programs;
mod protocol;
mod screenshots;
mod section;
mod steady;
mod tour;

use std::path::PathBuf;
use std::process::ExitCode;

use proofrun_core::cli::{Exit, log};

use self::args::Args;
pub use self::lack::Lack;
use self::lack::Stop;

pub const NAME: &str = "proofrun-browse";
/// The first argument with which spawn is `proofrun-browse`. The second is the folder that has
/// [`playwright`], and the rest are the caller's.
pub const ROLE: &str = "browse";

pub fn main() -> ExitCode {
    let exit = run().unwrap_or_else(|stop| {
        match stop {
            Stop::Error(error) => log::error(&error),
            Stop::Lack(lack) => log::say(lack.sentence()),
        }
        Exit::CouldNotTell
    });
    ExitCode::from(exit as u8)
}

fn run() -> Result<Exit, Stop> {
    let mut words = std::env::args_os().skip(2);
    let folder = PathBuf::from(words.next().unwrap_or_default());
    match Args::read(words)? {
        Some(args) => tour::make(&args, &folder),
        None => Ok(Exit::Yes),
    }
}
