//! What goes wrong in one job that is no doing of the change's or the base's.

use std::ops::Range;

use fastrand::Rng;
use proofrun_core::evidence::On;

use crate::world::{Part, Project};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Weather {
    #[default]
    Calm,
    /// A service that these parts need is down during these runs of the job.
    Outage { parts: Vec<Part>, runs: Range<usize> },
    /// The first use of this part leaves something in a shared service that fails each later use.
    Leftover(Part),
    /// The sandbox refuses what this part needs, on one side or on both.
    Refusal { part: Part, only_on: Option<On> },
    /// This part needs a submodule that the change adds, and that nobody fetched.
    Unfetched(Part),
    /// This part writes to a tracked file.
    Overwrite(Part),
    /// The job's time is up from this run on.
    OutOfTime(usize),
    /// The machine cannot make this run, or any later one.
    Breakdown(usize),
}

impl Weather {
    pub fn random(rng: &mut Rng, project: &Project) -> Self {
        let part = rng.choice(Part::BREAKABLE).unwrap();
        let feature = rng.choice(Part::FEATURES).unwrap();
        match rng.u8(..30) {
            0..8 => {
                let mut parts = match rng.u8(..4) {
                    0 => vec![part],
                    1 => vec![Part::Kept, Part::Pages],
                    2 => Part::FEATURES.to_vec(),
                    _ => Part::BREAKABLE.to_vec(),
                };
                if parts.len() > Part::FEATURES.len() {
                    parts.retain(|_| rng.bool());
                }
                let start = if rng.bool() { 0 } else { rng.usize(..8) };
                let end = if rng.bool() { usize::MAX } else { start + rng.usize(1..6) };
                Self::Outage { parts, runs: start..end }
            }
            8..10 if project.shares_state => Self::Leftover(feature),
            10..13 => {
                let only_on = rng.choice([None, Some(On::Head), Some(On::Base)]).unwrap();
                Self::Refusal { part: if rng.bool() { part } else { feature }, only_on }
            }
            13 => Self::Unfetched(part),
            14 => Self::Overwrite(if rng.bool() { Part::Kept } else { feature }),
            15 => Self::OutOfTime(rng.usize(..8)),
            16 => Self::Breakdown(rng.usize(..8)),
            _ => Self::Calm,
        }
    }
}
