//! The project's own chores: `cargo xtask --help`.
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "a tool for the terminal")]

mod bench;
mod codegen;
mod demo;
mod dist;
mod kernel;
mod lint;
mod project;
mod test;

use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Verify changes to the example shop with no key or GitHub, and keep their report pages
    Demo(demo::Demo),
    /// Install the tools that the tests need, then run the linters and all but the slow tests
    Test(test::Test),
    /// Run the isolation tests on Linux 6.1, under qemu
    TestKernel(kernel::TestKernel),
    /// Lint the shell scripts, Python, workflows, actions and dependencies
    Lint,
    /// Write the action.yml files, the schemas and the reference page
    Codegen(codegen::Codegen),
    /// Time each step beside its baseline, and print the results as tables
    Bench(bench::Bench),
    /// Build the release's archives, manifest and installer
    Dist(dist::Dist),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Demo(demo) => demo.run(),
        Task::Test(test) => test.run(),
        Task::TestKernel(test) => test.run(),
        Task::Lint => lint::run(),
        Task::Codegen(codegen) => codegen.run(),
        Task::Bench(bench) => bench.run(),
        Task::Dist(dist) => dist.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
