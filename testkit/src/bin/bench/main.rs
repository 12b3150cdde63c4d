//! What `cargo xtask bench` runs: each step beside its baseline, as one Markdown table.
//!
//! Usage: bench RELEASE_FOLDER SEED [GROUP...]
#![allow(clippy::unwrap_used, reason = "a step that does not do its work ends the run")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "a tool for the terminal")]

mod meter;
mod project;
mod release;
mod table;

mod agents;
mod gate;
mod launch;
mod murmur;
mod network;
mod projects;
mod replay;
mod tasks;
mod workflow;

use std::process::ExitCode;
use std::time::Instant;

use release::Release;

type Group = (&'static str, fn(&Release));

const GROUPS: [Group; 10] = [
    ("gate", gate::rows),
    ("murmur", murmur::rows),
    ("agents", agents::rows),
    ("replay", replay::rows),
    ("large", replay::large_rows),
    ("projects", projects::rows),
    ("network", network::rows),
    ("life", workflow::rows),
    ("tasks", tasks::rows),
    ("launch", launch::rows),
];

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let names = GROUPS.map(|(name, _)| name);
    let (release, seed, wanted) = match &args[..] {
        [release, seed, wanted @ ..] if wanted.iter().all(|it| names.contains(&it.as_str())) => {
            (Release::at(release), seed.parse().expect("the seed is a number"), wanted)
        }
        _ => {
            eprintln!(
                "error: run `cargo xtask bench [GROUP...]`, with any of {}",
                names.join(", ")
            );
            return ExitCode::from(2);
        }
    };
    let started = Instant::now();
    table::head();
    for (name, rows) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            fastrand::seed(seed);
            rows(&release);
        }
    }
    table::foot(seed, started.elapsed());
    ExitCode::SUCCESS
}
