//! The rules of evidence, driven through whole pull requests in a world whose truth is known.
//!
//! `world`, `weather`, `machine` and `agent` make that world, and use none of the judge's rules.
//! `pull` joins them to the judge and the gate, `life` chooses what happens, and `promises` says
//! what must hold of it. `rare` has the stories that take thousands of lives to come up.
#![cfg(test)]

mod agent;
mod costs;
mod coverage;
mod life;
mod machine;
mod promises;
mod pull;
mod rare;
mod rates;
mod suites;
mod weather;
mod world;

use std::num::NonZero;
use std::ops::Range;

use coverage::Coverage;

const QUICK_LIVES: u64 = 1000;
const ALL_LIVES: u64 = 100_000;

#[test]
fn the_judge_keeps_its_promises_on_every_way_to_a_pass() {
    live(0..QUICK_LIVES).assert_complete();
}

#[test]
#[ignore = "it keeps every core busy for minutes"]
fn the_judge_keeps_its_promises_in_100_000_lives() {
    live(0..ALL_LIVES).assert_complete();
}

/// Lives the life of each seed, on every core.
fn live(seeds: Range<u64>) -> Coverage {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let share = |core| seeds.clone().skip(core).step_by(cores).map(life::live).collect();
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..cores).map(|core| scope.spawn(move || -> Coverage { share(core) })).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
