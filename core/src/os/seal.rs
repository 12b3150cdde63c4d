//! Noticing that anything in a folder has been changed, without reading its files.

use std::fs;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A file system gives out space in units of this size.
const BLOCK: u64 = 4096;

/// A digest of each file's name, inode and change time. No program can set a change time, so an
/// edit shows even if the file keeps its size and its other times.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seal {
    digest: [u8; 32],
    /// What the files take of the disk.
    pub bytes: u64,
}

impl Seal {
    /// The seal of all that is in `top`, apart from its own file `except`.
    pub fn of(top: &Path, except: &str) -> io::Result<Self> {
        let (mut digest, mut bytes, mut pending) = ([0; 32], 0, vec![top.to_owned()]);
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(&folder)? {
                let entry = entry?;
                let (name, about) = (entry.file_name(), entry.metadata()?);
                if name == except && folder == top {
                    continue;
                }
                let mut one = Sha256::new_with_prefix(name.as_encoded_bytes());
                // An overlay marks each deleted file with a link to one device of its own. That has
                // no content, and its change time moves when the overlay's own link goes.
                if !about.file_type().is_char_device() {
                    one.update(about.ctime().to_le_bytes());
                    one.update(about.ctime_nsec().to_le_bytes());
                }
                for number in [about.ino(), about.len()] {
                    one.update(number.to_le_bytes());
                }
                // Adding makes the order in which a folder lists its files irrelevant.
                for (sum, byte) in digest.iter_mut().zip(one.finalize()) {
                    *sum = u8::wrapping_add(*sum, byte);
                }
                if about.is_dir() {
                    bytes += BLOCK;
                    pending.push(entry.path());
                } else {
                    let on_disk = about.len().next_multiple_of(BLOCK);
                    bytes += on_disk / about.nlink();
                }
            }
        }
        Ok(Self { digest, bytes })
    }
}
