//! What a command may see of this machine: its toolchains and their settings, and no credential.

pub mod adoption;
mod environment;
mod fingerprint;
mod image;
mod installations;
mod packages;
mod programs;
mod python;
mod survey;
mod toolchains;
mod versions;
mod visible;

pub use environment::trusted_path;
pub use fingerprint::Fingerprint;
pub use image::{Image, place_in_layout};
pub use survey::Machine;
