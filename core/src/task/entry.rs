//! One path in a folder, read and written without following any link.
//!
//! The writer can turn any folder of its copy into a link to somewhere that it cannot reach itself.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Tells what is at a path from whatever was there before, and will be there later.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Version {
    #[default]
    Absent,
    Folder,
    /// A socket, a pipe or a device, which has no content.
    Special,
    /// A file's or a link's inode, length and `ctime`. Every write changes the `ctime`, and no
    /// program can set that back.
    File(u64, u64, i64, i64),
}

impl Version {
    pub fn is_file(self) -> bool {
        matches!(self, Self::File(..))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub root: &'a Path,
    /// From the root.
    pub path: &'a Path,
}

impl Entry<'_> {
    fn full_path(self) -> PathBuf {
        self.root.join(self.path)
    }

    /// The folders that lead to it, from the nearest, without the root.
    pub fn parents(self) -> impl Iterator<Item = Self> {
        let parents = self.path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
        parents.map(move |path| Self { path, ..self })
    }

    /// The file or link that stands where one of its folders should be, if any.
    pub fn blocked_by(self) -> Option<Self> {
        let is_no_folder =
            |it: &Self| it.full_path().symlink_metadata().is_ok_and(|about| !about.is_dir());
        self.parents().filter(is_no_folder).last()
    }

    pub fn is_repository(self) -> bool {
        self.full_path().join(".git").symlink_metadata().is_ok()
    }

    pub fn version(self) -> io::Result<Version> {
        if self.blocked_by().is_some() {
            return Ok(Version::Absent);
        }
        match self.full_path().symlink_metadata() {
            Ok(it) if it.is_dir() => Ok(Version::Folder),
            Ok(it) if it.is_file() || it.is_symlink() => {
                Ok(Version::File(it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
            }
            Ok(_) => Ok(Version::Special),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Version::Absent),
            Err(error) => Err(error),
        }
    }

    /// Whether both are files or links, with the same mode and content.
    pub fn is_same_file(self, other: Self) -> io::Result<bool> {
        if !self.version()?.is_file() || !other.version()?.is_file() {
            return Ok(false);
        }
        let (one, other) = (self.full_path(), other.full_path());
        let (about_one, about_other) = (one.symlink_metadata()?, other.symlink_metadata()?);
        if about_one.mode() != about_other.mode() || about_one.len() != about_other.len() {
            Ok(false)
        } else if about_one.is_symlink() {
            Ok(fs::read_link(one)? == fs::read_link(other)?)
        } else {
            has_same_content(&one, &other)
        }
    }

    pub fn make_parents(self) -> io::Result<()> {
        if self.blocked_by().is_some() {
            return Err(ErrorKind::NotADirectory.into());
        }
        self.parents().next().map_or(Ok(()), |parent| fs::create_dir_all(parent.full_path()))
    }

    pub fn make_folder(self) -> io::Result<()> {
        self.make_parents()?;
        fs::create_dir(self.full_path())
    }

    /// Copies a file or a link to where there is nothing.
    pub fn copy_to(self, to: Self) -> io::Result<()> {
        to.make_parents()?;
        let from = self.full_path();
        if from.is_symlink() {
            symlink(fs::read_link(from)?, to.full_path())
        } else {
            fs::copy(from, to.full_path()).map(drop)
        }
    }

    /// Makes a file where there is nothing.
    pub fn create(self, content: &[u8], mode: u32) -> io::Result<()> {
        self.make_parents()?;
        let mut options = File::options();
        options.write(true).create_new(true).mode(mode).open(self.full_path())?.write_all(content)
    }

    pub fn move_to(self, to: Self) -> io::Result<()> {
        to.make_parents()?;
        fs::rename(self.full_path(), to.full_path())
    }

    /// Removes a file, a link or an empty folder, and then the folders that this leaves empty.
    pub fn remove(self) -> io::Result<()> {
        match self.version()? {
            Version::Absent => return Ok(()),
            Version::Folder => fs::remove_dir(self.full_path())?,
            Version::Special | Version::File(..) => fs::remove_file(self.full_path())?,
        }
        let _ = self.parents().try_for_each(|parent| fs::remove_dir(parent.full_path()));
        Ok(())
    }
}

/// The two files have the same length.
fn has_same_content(one: &Path, other: &Path) -> io::Result<bool> {
    let mut one = BufReader::new(File::open(one)?);
    let mut other = BufReader::new(File::open(other)?);
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
