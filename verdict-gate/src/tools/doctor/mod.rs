//! `doctor`: examines a machine and a repository, one topic at a time. Each problem names its fix.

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
