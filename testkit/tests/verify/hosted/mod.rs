//! What works by hand in a job on a hosted runner works in a run, with the real tools.
//!
//! Each mirror has versions 1 and 2 of a package named `tiny`. The base needs the first, which is
//! installed by hand. The head needs the second, so a run finds a used store and must still download.

mod compiled;
mod gradle;
mod javascript;
mod job;
mod logins;
mod python;
mod recipes;
mod ruby;
mod servers;
mod system;
