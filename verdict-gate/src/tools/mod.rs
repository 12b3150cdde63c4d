//! The commands that people run by hand.

pub mod commit;
pub mod doctor;
pub mod hook;
pub mod init;
pub mod page;
mod proven_scripts;
pub mod schema;
pub mod status;
