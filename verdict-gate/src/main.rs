//! Reports a record on its pull request, and merges what passed. It never runs a change's code.
//! Each module imports only those listed above it.

mod github;

#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
mod decide;

#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
mod report;

mod gate;

mod plan;

mod tools;

mod cli;

fn main() -> std::process::ExitCode {
    proofrun_core::cli::main::<cli::Cli>()
}
