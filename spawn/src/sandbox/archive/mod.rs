//! Carrying stored builds to another machine, as a tar archive compressed with zstd.
//!
//! Each build is a numbered folder, which has what the store keeps of it and a description. A folder
//! comes just before what is in it. A file with several names is kept once, under `shared`, and each
//! name is a hard link to that. So neither side has to remember a path for each such file.
//!
//! An archive keeps modes, times to the nanosecond, symbolic and hard links, and the marks of what
//! a build removed from a toolchain. It does not keep owners, setuid and setgid bits, sockets or
//! other extended attributes.

mod format;
mod pack;
mod restore;
mod unpack;

pub use pack::save;
pub use restore::restore;
