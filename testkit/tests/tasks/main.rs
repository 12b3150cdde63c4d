//! Tasks: writing, reviewing, attesting and committing, and the hooks.
#![allow(clippy::unwrap_used, reason = "this is test code")]

mod agreement;
mod attestation;
mod bounds;
mod changed_rules;
mod doctor;
mod ending;
mod hooks;
mod lane;
mod private_files;
mod recovery;
mod refusals;
mod reviews;
mod scene;
mod secrets;
mod stored;
mod vendors;
mod walkthrough;
mod writer;
mod writers_copy;
