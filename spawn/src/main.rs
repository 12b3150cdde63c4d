//! Starts an agent, and is every process that a local agent consists of.
//! A module imports only those above it.

mod sync;

mod stopwatch;

mod descendants;

#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
mod probes;

mod npm;

mod browse;

mod checkout;

mod sandbox;

mod difference;

mod replay;

mod driver;

mod evaluate;

mod page;

mod jobs;

mod cli;
mod worker;

use std::path::Path;
use std::process::ExitCode;

use proofrun_core::agent::local::store::Folder;
use proofrun_core::cli::{Exit, log};
use proofrun_core::{OrFail, Result};

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|role| role == browse::ROLE) {
        return browse::main();
    }
    match internal() {
        None => proofrun_core::cli::main::<cli::Cli>(),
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
        ("supervise", [temp]) => sandbox::process::supervisor::main(Path::new(temp)),
        ("time-policy", [mode, report]) => {
            jobs::time_policy::main(mode.to_str()?, Path::new(report))
        }
        ("isolate", []) => sandbox::process::namespaces::main(),
        ("confine", []) => sandbox::process::runner::main(),
        ("copy", []) => sandbox::process::plain_copy::main(),
        ("mcp", [socket]) => driver::mcp::relay(Path::new(socket)),
        _ => return None,
    })
}
