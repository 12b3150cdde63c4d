//! Builds and runs a sample of each language's awkward forms, with and without probes.
//!
//! A comment at the end of a sample's line says what becomes of each statement that starts there:
//! `ran`, `missed`, or `bare` if it can take no probe.

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod harness;

mod bash;
mod c;
mod go;
mod java;
mod php;
mod ruby;
mod rust;
