//! How often a check that fails only in some runs is misjudged. The manual has the table.

use std::time::Duration;

use fastrand::Rng;
use proofrun_core::model::record::Standing;

use crate::pull::{Plan, Pull};
use crate::world::{Health, Part, Project, QUICK, SLOW, Tree};

const MANUAL: &str = include_str!("../../../docs/performance.md");
const CHANGES: usize = 1000;

/// The outcome of the first job for each of many changes, in which one check fails this often.
fn outcomes(percent: u8, run_time: Duration, is_old: bool) -> Vec<Standing> {
    let mut tree = Tree::default();
    tree.edit(Part::Cart, Health::Sound);
    let side = if is_old { &mut tree.base.software } else { &mut tree.patch.software };
    side.insert(Part::Unit, Health::Unsteady(1, percent));
    let project = Project { has_agent: false, run_time, ..Project::default() };
    let outcome = |seed| {
        let mut pull = Pull::open(project.clone(), tree.clone(), Rng::with_seed(seed as u64));
        pull.verify(Plan::default()).made.record.standing()
    };
    (0..CHANGES).map(outcome).collect()
}

fn share(outcomes: &[Standing], wanted: Standing) -> String {
    let count = outcomes.iter().filter(|standing| **standing == wanted).count();
    format!("{:.1}%", 100.0 * count as f64 / CHANGES as f64)
}

#[test]
fn the_manual_has_the_rates_for_races_and_flakes() {
    let mut table = String::new();
    for percent in [2, 10, 30, 60] {
        for (speed, run_time) in [("Quick", QUICK), ("Slow", SLOW)] {
            let race = outcomes(percent, run_time, false);
            let flake = outcomes(percent, run_time, true);
            table += &format!(
                "| {percent}% | {speed} | {} | {} | {} |\n",
                share(&race, Standing::Pass),
                share(&flake, Standing::Incorrect),
                share(&flake, Standing::Error)
            );
        }
    }
    assert!(MANUAL.contains(&table), "docs/performance.md needs these rows:\n{table}");
}
