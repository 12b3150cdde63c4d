//! Unpacking an archive into one folder, whatever its entries say.
//!
//! No path from the archive is ever resolved. Each entry is made by its last name, in a folder that
//! was made here and is still open, and nothing is written to that exists already.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use proofrun_core::model::text;
use proofrun_core::os::build_store::{LAYER, READ};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Timespec, Timestamps};
use tar::{Archive, Entry, EntryType};

use super::format::{DESCRIPTION, MODE_BITS, OPAQUE, SHARED, TIME, Tally, WINDOW_LOG};
use crate::sandbox::folders;

const BUFFER: usize = 128 * 1024;
const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Fills the empty folder `top` with one numbered folder for each build.
pub fn unpack(compressed: impl Read, top: &Path) -> io::Result<()> {
    let mut zstd = zstd::Decoder::new(compressed)?;
    zstd.window_log_max(WINDOW_LOG)?;
    let mut archive = Archive::new(BufReader::with_capacity(BUFFER, zstd));
    let top_fd = folders::open(top)?;
    let shared = folders::make_beneath(&top_fd, Path::new(SHARED))?;
    let mut unpacker = Unpacker { top: top_fd, shared, open: Vec::new(), buffer: vec![0; BUFFER] };
    let mut tally = Tally::default();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        tally.count(entry.size(), path.iter().count())?;
        unpacker.add(&mut entry, &path).map_err(|error| {
            io::Error::other(format!("{}: {error}", text::one_line(&path.to_string_lossy(), 200)))
        })?;
    }
    unpacker.leave_until(Path::new(""))?;
    // Reading on shows whether the compressed data is whole.
    archive.into_inner().fill_buf()?;
    std::fs::remove_dir_all(top.join(SHARED))
}

struct Unpacker {
    top: OwnedFd,
    /// It has only regular files.
    shared: OwnedFd,
    /// The folders that may still get entries, each inside the one before.
    open: Vec<OpenFolder>,
    buffer: Vec<u8>,
}

struct OpenFolder {
    path: PathBuf,
    fd: OwnedFd,
    /// These are set last, since a folder may be read-only and each entry changes its time.
    attributes: Attributes,
}

struct Attributes {
    mode: Mode,
    times: Timestamps,
    is_opaque: bool,
}

impl Unpacker {
    fn add(&mut self, entry: &mut Entry<'_, impl Read>, path: &Path) -> io::Result<()> {
        let (kind, attributes) = (entry.header().entry_type(), Attributes::of(entry)?);
        let (parent, name) = place(path, kind).ok_or_else(|| refuse("no build has such a path"))?;
        let folder = if parent == Path::new(SHARED) {
            &self.shared
        } else {
            self.leave_until(parent)?;
            self.open.last().map_or(&self.top, |folder| &folder.fd)
        };
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match kind {
            EntryType::Directory => {
                fs::mkdirat(folder, name, Mode::RWXU)?;
                if attributes.is_opaque {
                    folders::make_opaque(&folders::by_fd(folder).join(name))?;
                }
                let fd = fs::openat(folder, name, FOLDER, Mode::empty())?;
                self.open.push(OpenFolder { path: path.to_owned(), fd, attributes });
                return Ok(());
            }
            EntryType::Regular => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(fs::openat(folder, name, flags, Mode::RUSR)?);
                loop {
                    match entry.read(&mut self.buffer)? {
                        0 => return attributes.apply(&file.into()),
                        count => file.write_all(&self.buffer[..count])?,
                    }
                }
            }
            EntryType::Link => {
                let (_, original) = place(&target, EntryType::Regular)
                    .filter(|(parent, _)| *parent == Path::new(SHARED))
                    .ok_or_else(|| refuse("it is a hard link to a file that is not shared"))?;
                return Ok(fs::linkat(&self.shared, original, folder, name, AtFlags::empty())?);
            }
            EntryType::Symlink => fs::symlinkat(&target, folder, name)?,
            EntryType::Fifo => {
                fs::mknodat(folder, name, FileType::Fifo, Mode::empty(), 0)?;
                fs::chmodat(folder, name, attributes.mode, AtFlags::empty())?;
            }
            EntryType::Char if is_whiteout(entry.header()) => {
                folders::whiteout(&folders::by_fd(folder).join(name))?;
            }
            _ => return Err(refuse("no build has a file of that kind")),
        }
        Ok(fs::utimensat(folder, name, &attributes.times, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Finishes the open folders that are inside `parent`, which must be open itself or the top.
    fn leave_until(&mut self, parent: &Path) -> io::Result<()> {
        while let Some(folder) = self.open.pop_if(|folder| folder.path != parent) {
            folder.attributes.apply(&folder.fd)?;
        }
        if self.open.is_empty() && parent != Path::new("") {
            return Err(refuse("it is not in a folder of the archive's own"));
        }
        Ok(())
    }
}

impl Attributes {
    fn of(entry: &mut Entry<'_, impl Read>) -> io::Result<Self> {
        let mode = entry.header().mode()?;
        if mode & !MODE_BITS != 0 {
            return Err(refuse("it is setuid or setgid"));
        }
        let (mut time, mut is_opaque) = (Timespec::default(), false);
        for extension in entry.pax_extensions()?.into_iter().flatten() {
            let extension = extension?;
            match extension.key() {
                Ok(TIME) => {
                    let parsed = extension.value().ok().and_then(parse_time);
                    time = parsed.ok_or_else(|| refuse("its time is not valid"))?;
                }
                Ok(OPAQUE) => is_opaque = true,
                _ => {}
            }
        }
        let times = Timestamps { last_access: time, last_modification: time };
        Ok(Self { mode: Mode::from_raw_mode(mode), times, is_opaque })
    }

    fn apply(&self, fd: &OwnedFd) -> io::Result<()> {
        fs::fchmod(fd, self.mode)?;
        Ok(fs::futimens(fd, &self.times)?)
    }
}

/// The folder and the name of `path`, if an archive may have an entry of this kind there. The store
/// follows the paths down to an overlay's own folder, so none of those may be a link.
fn place(path: &Path, kind: EntryType) -> Option<(&Path, &OsStr)> {
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    let names: Vec<_> = path.iter().take(4).map(|name| name.to_str().unwrap_or("?")).collect();
    let is_number = |name: &str| name.parse::<u64>().is_ok();
    let is_allowed = match names[..] {
        [SHARED, number] | [number, DESCRIPTION | READ] => is_number(number) && kind.is_file(),
        [number] | [number, LAYER] | [number, LAYER, _] => is_number(number) && kind.is_dir(),
        [number, LAYER, _, _] => is_number(number),
        _ => false,
    };
    path.parent().zip(path.file_name()).filter(|_| is_plain && is_allowed)
}

fn is_whiteout(header: &tar::Header) -> bool {
    matches!((header.device_major(), header.device_minor()), (Ok(Some(0)), Ok(Some(0))))
}

fn parse_time(text: &str) -> Option<Timespec> {
    let (seconds, nanoseconds) = text.split_once('.').filter(|(_, digits)| digits.len() == 9)?;
    Some(Timespec { tv_sec: seconds.parse().ok()?, tv_nsec: nanoseconds.parse().ok()? })
}

fn refuse(why: &str) -> io::Error {
    io::Error::other(why)
}
