//! Working in folders that a command could have filled with links.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use proofrun_core::os::files;
use proofrun_core::{OrFail, Result};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, mkdirat, mknodat, openat, openat2};
use rustix::fs::{XattrFlags, lgetxattr, lsetxattr};
use rustix::io::Errno;

const PLACE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);
const OPAQUE: &str = "user.overlay.opaque";

/// Opens a folder only to name it, or what is in it.
pub fn open(folder: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(folder, PLACE | OFlags::DIRECTORY, Mode::empty())?)
}

/// A path that leads to what `fd` has open, for as long as it is open.
pub fn by_fd(fd: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

/// `path` without its leading `/`.
pub fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

/// Opens `path` as a process whose root folder is `root` would.
pub fn open_in_root(root: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    Ok(openat2(root, path, PLACE, Mode::empty(), ResolveFlags::IN_ROOT)?)
}

/// Opens the folder `path` under `top`. A link on the way is an error.
pub fn open_beneath(top: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let how = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
    let path = Path::new(".").join(path);
    Ok(openat2(top, path, PLACE | OFlags::DIRECTORY, Mode::empty(), how)?)
}

pub fn is_folder_beneath(top: &Path, path: &Path) -> bool {
    open(top).and_then(|top| open_beneath(top, path)).is_ok()
}

/// Opens the folder `path` under `top`, making what is missing. A link on the way is an error.
pub fn make_beneath(top: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let mut folder = top.as_fd().try_clone_to_owned()?;
    for name in names(path)? {
        match mkdirat(&folder, name, Mode::from_raw_mode(0o755)) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        let flags = PLACE | OFlags::DIRECTORY | OFlags::NOFOLLOW;
        folder = openat(&folder, name, flags, Mode::empty())?;
    }
    Ok(folder)
}

/// The same for a file, which is made empty if it is missing.
pub fn touch_beneath(top: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let parent = make_beneath(top, parent)?;
    match mknodat(&parent, name, FileType::RegularFile, Mode::from_raw_mode(0o644), 0) {
        Ok(()) | Err(Errno::EXIST) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(openat2(&parent, name, PLACE, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// The names along `path`, which may not climb with `..`.
pub fn names(path: &Path) -> io::Result<Vec<&OsStr>> {
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name),
            Component::RootDir | Component::CurDir => {}
            _ => return Err(io::Error::other("the path leaves its folder")),
        }
    }
    Ok(names)
}

/// Makes the mark that hides a lower layer's file from an overlay.
pub fn whiteout(path: &Path) -> io::Result<()> {
    Ok(mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// Whether a folder of a layer hides the folders of its name in the layers below.
pub fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    lgetxattr(folder, OPAQUE, &mut value).is_ok() && value == *b"y"
}

pub fn make_opaque(folder: &Path) -> io::Result<()> {
    Ok(lsetxattr(folder, OPAQUE, b"y", XattrFlags::empty())?)
}

/// Copies what is in `from` into `to`, with its times. `link` shares files in place of copying them.
pub fn copy(from: &Path, to: &Path, link: bool) -> Result<()> {
    let mut copy = Command::new("cp");
    copy.args(["-aT", if link { "--link" } else { "--reflink=auto" }, "--"]).arg(from).arg(to);
    let output = copy.stdin(Stdio::null()).output().or_fail("run cp")?;
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&output.stderr)).or_fail("copy a snapshot")
}

/// Removes a folder. What cannot be removed is left behind, which is no reason to fail a run.
pub fn remove(folder: &Path) {
    let _ = files::remove_folder(folder);
}

/// What is in a folder, or nothing if it cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
