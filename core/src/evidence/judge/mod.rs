//! The one judge. It reads the log, and either asks for the next run or says what is true of each
//! command of a suite. It does not know where a suite came from, or what will follow.
//!
//! A run that has not been made is asked for, so a missing run can never be taken for a good one.

mod command;
mod compared;
mod seed;
mod shown;
mod suite;

pub use suite::judge;
