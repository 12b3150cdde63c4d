//! `proofrun-spawn draft-policy`: an agent writes a first policy, which is kept once it is seen to work.

mod brief;
mod command;
mod draft;
mod policy_file;
mod rehearsal;
mod tools;

pub use command::{DraftPolicy, OUTPUTS};
