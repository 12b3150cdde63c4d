//! Writing stored builds to an archive.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use proofrun_core::os::build_store::{Entry, Held, LAYER, READ};
use proofrun_core::{OrFail, Result};
use rustix::fs::FileType;
use tar::{Builder, EntryType, Header};
use tempfile::NamedTempFile;

use super::format::{DESCRIPTION, Hashed, MODE_BITS, OPAQUE, SHARED, TIME, Tally, WINDOW_LOG};
use crate::sandbox::folders;

/// Replaces the file `archive` with a whole archive, and returns its digest.
pub fn save(builds: &[Held], archive: &Path) -> Result<String> {
    let write = || -> io::Result<String> {
        let archive = std::path::absolute(archive)?;
        let file = NamedTempFile::new_in(archive.parent().unwrap_or(&archive))?;
        let mut zstd =
            zstd::Encoder::new(Hashed::new(file.reopen()?), zstd::DEFAULT_COMPRESSION_LEVEL)?;
        zstd.window_log(WINDOW_LOG)?;
        let mut packer =
            Packer { tar: Builder::new(zstd), shared: HashSet::new(), tally: Tally::default() };
        for (number, held) in builds.iter().enumerate() {
            packer.add_build(&held.entry, Path::new(&number.to_string()))?;
        }
        let digest = packer.tar.into_inner()?.finish()?.digest();
        file.persist(archive)?;
        Ok(digest)
    };
    write().or_fail(format_args!("save the build as {}", archive.display()))
}

struct Packer<W: Write> {
    tar: Builder<W>,
    /// The inodes of the files that are under [`SHARED`] so far.
    shared: HashSet<u64>,
    tally: Tally,
}

impl<W: Write> Packer<W> {
    fn add_build(&mut self, entry: &Entry, name: &Path) -> io::Result<()> {
        self.append(header(EntryType::Directory, 0o700, 0), name, io::empty())?;
        let json = serde_json::to_vec(&entry.build)?;
        let described = header(EntryType::Regular, 0o600, json.len() as u64);
        self.append(described, &name.join(DESCRIPTION), &json[..])?;
        self.add(&entry.folder.join(READ), &name.join(READ))?;
        self.add(&entry.folder.join(LAYER), &name.join(LAYER))
    }

    /// Adds `source`, and all that is in it, as `name`.
    fn add(&mut self, source: &Path, name: &Path) -> io::Result<()> {
        let about = source.symlink_metadata()?;
        match FileType::from_raw_mode(about.mode()) {
            FileType::Directory => {
                let header = self.describe(EntryType::Directory, source, &about)?;
                self.append(header, name, io::empty())?;
                for inner in fs::read_dir(source)? {
                    let inner = inner?.file_name();
                    self.add(&source.join(&inner), &name.join(&inner))?;
                }
                Ok(())
            }
            FileType::RegularFile if about.nlink() == 1 => self.add_file(source, &about, name),
            FileType::RegularFile => {
                let shared = Path::new(SHARED).join(about.ino().to_string());
                if self.shared.insert(about.ino()) {
                    self.add_file(source, &about, &shared)?;
                }
                self.append_link(header(EntryType::Link, 0, 0), name, &shared)
            }
            FileType::Symlink => {
                let header = self.describe(EntryType::Symlink, source, &about)?;
                self.append_link(header, name, &fs::read_link(source)?)
            }
            FileType::CharacterDevice if about.rdev() == 0 => {
                let mut header = self.describe(EntryType::Char, source, &about)?;
                header.set_device_major(0)?;
                header.set_device_minor(0)?;
                self.append(header, name, io::empty())
            }
            FileType::Fifo => {
                let header = self.describe(EntryType::Fifo, source, &about)?;
                self.append(header, name, io::empty())
            }
            // Nothing listens on a socket once its build has ended.
            FileType::Socket => Ok(()),
            _ => Err(io::Error::other(format!("{} is a device", source.display()))),
        }
    }

    fn add_file(&mut self, source: &Path, about: &Metadata, name: &Path) -> io::Result<()> {
        let header = self.describe(EntryType::Regular, source, about)?;
        self.append(header, name, File::open(source)?.take(about.len()))
    }

    /// Writes what a plain header has no room for, and returns the plain one that must follow.
    fn describe(&mut self, kind: EntryType, source: &Path, about: &Metadata) -> io::Result<Header> {
        let time = format!("{}.{:09}", about.mtime(), about.mtime_nsec());
        let opaque = (about.is_dir() && folders::is_opaque(source)).then_some((OPAQUE, &b"y"[..]));
        self.tar.append_pax_extensions([(TIME, time.as_bytes())].into_iter().chain(opaque))?;
        Ok(header(kind, about.mode() & MODE_BITS, if about.is_file() { about.len() } else { 0 }))
    }

    fn append(&mut self, mut header: Header, name: &Path, content: impl Read) -> io::Result<()> {
        self.tally.count(header.size()?, name.iter().count())?;
        self.tar.append_data(&mut header, name, content)
    }

    fn append_link(&mut self, mut header: Header, name: &Path, target: &Path) -> io::Result<()> {
        // The library tidies a short target, unless it is given as bytes.
        if header.set_link_name_literal(target.as_os_str().as_bytes()).is_ok() {
            return self.append(header, name, io::empty());
        }
        self.tally.count(0, name.iter().count())?;
        self.tar.append_link(&mut header, name, target)
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}
