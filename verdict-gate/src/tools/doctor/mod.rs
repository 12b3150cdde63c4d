//! `doctor`: independent probes of a machine and a repository. Each problem names its fix.

mod args;
mod command;
mod finding;
mod guards;
mod machine;
mod project;
mod protection;
mod scripts;
mod workflow;
mod workflow_file;

pub use args::Doctor;
pub use command::{OUTPUTS, SECRETS};
