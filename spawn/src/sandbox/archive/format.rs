//! The names, limits and digest on which saving and restoring agree.

use std::io::{self, Read, Write};

use proofrun_core::os::build_store::MAX_BYTES;
use sha2::{Digest, Sha256};

/// The file that describes a build. Another format would have another name.
pub const DESCRIPTION: &str = "build-1.json";
pub const SHARED: &str = "shared";
/// The keys of an entry's extended header.
pub const TIME: &str = "mtime";
pub const OPAQUE: &str = "SCHILY.xattr.user.overlay.opaque";
/// Every bit of a mode but setuid and setgid.
pub const MODE_BITS: u32 = 0o1777;
/// zstd remembers 2 to this power of bytes, which bounds its memory.
pub const WINDOW_LOG: u32 = 21;

/// The Actions cache holds no more than this for a whole repository.
pub const MAX_ARCHIVE_BYTES: u64 = 10 << 30;
const MAX_ENTRIES: u64 = 2_000_000;
const MAX_DEPTH: usize = 200;

/// Holds an archive's entries to the limits.
#[derive(Default)]
pub struct Tally {
    entries: u64,
    bytes: u64,
}

impl Tally {
    pub fn count(&mut self, bytes: u64, depth: usize) -> io::Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        let problem = if self.entries > MAX_ENTRIES {
            format!("it has more than {MAX_ENTRIES} files")
        } else if self.bytes > MAX_BYTES {
            format!("its files have more than {} GiB", MAX_BYTES >> 30)
        } else if depth > MAX_DEPTH {
            format!("it has a path of more than {MAX_DEPTH} names")
        } else {
            return Ok(());
        };
        Err(io::Error::other(problem))
    }
}

/// Hashes all that is read from an archive or written to it.
pub struct Hashed<T> {
    inner: T,
    hasher: Sha256,
    bytes: u64,
}

impl<T> Hashed<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, hasher: Sha256::new(), bytes: 0 }
    }

    pub fn digest(self) -> String {
        self.hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn add(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.bytes += bytes.len() as u64;
        if self.bytes > MAX_ARCHIVE_BYTES {
            let limit = MAX_ARCHIVE_BYTES >> 30;
            return Err(io::Error::other(format!("it is larger than {limit} GiB")));
        }
        Ok(bytes.len())
    }
}

impl<T: Read> Read for Hashed<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.add(&buffer[..count])
    }
}

impl<T: Write> Write for Hashed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.add(&bytes[..count])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
