//! Starts an agent, and is every process that a local agent consists of.
//! A module imports only those above it.

mod exec;

mod replay;

mod driver;

mod jobs;

mod cli;
mod worker;

use std::path::Path;
use std::process::ExitCode;

use proofrun_core::agents::store::Folder;
use proofrun_core::console::{self, Exit, log};
use proofrun_core::{OrFail, Result};

fn main() -> ExitCode {
    match internal() {
        None => console::main::<cli::Cli>(),
        Some(Ok(())) => ExitCode::SUCCESS,
        Some(Err(error)) => {
            log::error(&error);
            ExitCode::from(Exit::CouldNotTell as u8)
        }
    }
}

/// The roles in which proofrun starts this program for itself.
fn internal() -> Option<Result<()>> {
    let words: Vec<_> = std::env::args_os().skip(1).take(4).collect();
    Some(match (words.first()?.to_str()?, &words[1..]) {
        ("work", [folder, id]) => {
            let id = id.to_string_lossy().parse().or_fail("read the worker's id");
            id.and_then(|id| worker::main(&Folder::at(folder), id))
        }
        ("supervise", [temp]) => exec::process::supervisor::main(Path::new(temp)),
        ("confine", []) => exec::process::runner::main(),
        ("mcp", [socket]) => driver::mcp::relay(Path::new(socket)),
        _ => return None,
    })
}
