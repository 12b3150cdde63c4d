//! Making the runs that the judge asks for, and reporting what was seen. Nothing is decided here.
//!
//! Each tree is built once, and every run starts from that build's snapshot.

mod builds;
mod changed_files;
mod commits;
mod control;
mod execute;
mod live_output;
mod pipe_watch;
mod pipe_writers;
mod probed;
mod probed_tree;
mod renames;
mod replayer;
mod runner;
mod scripts;
mod seed_rounds;
mod seedings;
mod seeds;
mod setup_watch;
mod side;
mod spoil;
mod strict_shell;

pub use builds::{BuildRequest, Builds, Warmed};
pub use changed_files::POLICY_FOLDER;
pub use commits::Commits;
pub use replayer::Replayer;
pub use scripts::Scripts;
pub use side::Side;
