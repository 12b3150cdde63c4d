//! What `cargo xtask bench` runs: each step beside its baseline, as Markdown tables.
//!
//! Usage: bench RELEASE_FOLDER SEED [GROUP...]
//!
//! `BENCH_BEFORE_STORE` names the folder with the binaries of commit 3285839.
#![allow(clippy::unwrap_used, reason = "a step that does not do its work ends its group")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "a tool for the terminal")]

mod apps;
mod meter;
mod project;
mod release;
mod table;
mod timeline;

mod browse;
mod builds;
mod comparisons;
mod coverage;
mod features;
mod hosted;
mod large;
mod page;
mod projects;
mod replay;
mod root_action;
mod tasks;
mod workflow;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

use release::Release;

/// The name that selects it, its heading, and what prints its rows.
type Group = (&'static str, &'static str, fn(&Release));

const GROUPS: &[Group] = &[
    ("builds", "Stored builds", builds::rows),
    ("action", "The root action", root_action::rows),
    ("life", "Model turns", workflow::rows),
    ("large", "Large repositories", large::rows),
    ("hosted", "A hosted runner's toolchains", hosted::rows),
    ("projects", "Many projects and kept checks", projects::rows),
    ("coverage", "Coverage", coverage::rows),
    ("replay", "Replays with nothing to build", replay::rows),
    ("features", "One feature at a time", features::rows),
    ("output", "Checks that print a lot", replay::output_rows),
    ("browse", "Pages in a browser", browse::rows),
    ("comparisons", "Comparisons", comparisons::rows),
    ("page", "The report page", page::rows),
    ("tasks", "Tasks and hooks", tasks::rows),
];

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let names: Vec<_> = GROUPS.iter().map(|(name, ..)| *name).collect();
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
    let (started, mut failed) = (Instant::now(), Vec::new());
    for &(name, heading, rows) in GROUPS {
        if !wanted.is_empty() && !wanted.iter().any(|it| it == name) {
            continue;
        }
        fastrand::seed(seed);
        table::head(heading);
        let group_started = Instant::now();
        if catch_unwind(AssertUnwindSafe(|| rows(&release))).is_err() {
            table::row("**This group failed here**", Default::default(), "", "", false);
            failed.push(name);
        }
        println!("\nThe group `{name}` took {} s.\n", group_started.elapsed().as_secs());
    }
    table::foot(seed, started.elapsed());
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: these groups failed, for the reasons above: {}", failed.join(", "));
    ExitCode::FAILURE
}
