//! Getting proofrun and adopting it: the launcher, the archives and the examples.
#![allow(clippy::unwrap_used, reason = "this crate is test code")]

mod adoption;
mod builds;
mod download;
mod examples;
mod fixture;
mod install;
mod namespaces;
mod publish;
mod source;
