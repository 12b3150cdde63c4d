//! Making the data that a suite's runs start with.
//!
//! Each seed has a run of its own, which starts with what the seeds before it have left. So suites
//! share their data for as far as they share their seeds.

mod chain;
mod seed;
mod unseeded;

pub use chain::Seeded;
