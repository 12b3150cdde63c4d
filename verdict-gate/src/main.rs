//! Reports a record on its pull request, and merges what passed. Never runs a change's code.
//! A module imports only those above it.

mod decide;

mod report;

mod github;

mod gate;

mod plan;

mod tools;

mod cli;

fn main() -> std::process::ExitCode {
    proofrun_core::cli::main::<cli::Cli>()
}
