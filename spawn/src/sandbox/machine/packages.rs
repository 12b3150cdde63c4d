//! What the system's packages need under `/var` and `/run`.
//!
//! Most of `/var` is the machine's private state, and much of that is open to every user. So a run
//! is shown only the folders that are known to hold installed code and data. It gets the others
//! empty, since a package's programs expect the folders that it made.

use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::visible;

/// Installed libraries, and the indexes that packages build of what is installed.
const INSTALLED: &str = "/var/lib/gems /var/lib/ghc /var/lib/ocaml /var/lib/pear /var/lib/texmf
    /var/lib/tex-common /var/lib/aspell /var/lib/ispell /var/lib/dictionaries-common /var/lib/mecab
    /var/lib/sgml-base /var/lib/xml-core /var/lib/ieee-data /var/lib/ghostscript /var/lib/GeoIP
    /var/lib/ca-certificates /var/lib/dpkg /var/cache/fontconfig /var/cache/dictionaries-common
    /var/cache/postgresql/dicts";
/// Each package that keeps state has a folder in these.
const STATE: &str = "/var/lib /var/cache /var/log /var/spool";
/// The other standard places. Which of them are links to others depends on the system.
const STANDARD: &str = "/var/lock /var/mail /var/spool/mail /var/local /var/opt /run/shm";
/// Where Debian's PHP keeps sessions.
const PHP_SESSIONS: &str = "/var/lib/php/sessions";
/// From the home folder of a run that has no namespaces.
pub const PHP_SETTINGS: &str = ".config/php/conf.d";

pub fn installed() -> impl Iterator<Item = PathBuf> {
    visible::paths(INSTALLED)
}

/// The places that a run has as this machine does: each is a link, or an empty folder.
pub fn standard() -> impl Iterator<Item = PathBuf> {
    visible::paths(STATE).chain(visible::paths(STANDARD))
}

/// The folders that a run gets empty: the standard ones, each package's own, and those that users
/// may write to in a package's, in `/var` or in `/run`.
pub fn empty_folders() -> Vec<PathBuf> {
    let mut wanted = Vec::from_iter(visible::real(standard()));
    wanted.extend(visible::real(visible::paths("/var /run")).iter().flat_map(|it| shared_in(it)));
    for package in visible::real(visible::paths(STATE)).iter().flat_map(|it| folders_in(it)) {
        let path = package.path();
        let is_open = mode(&package) & 0o005 == 0o005;
        if is_open && !installed().any(|it| it == path) {
            wanted.extend(shared_in(&path));
        }
        wanted.push(path);
    }
    wanted
}

/// A run with no namespaces cannot have a `/var` of its own, and the machine's sessions are private.
/// So PHP gets this file, by its path from the home folder, if it would keep sessions there.
pub fn php_session_settings() -> Option<(PathBuf, &'static str)> {
    let file = Path::new(PHP_SETTINGS).join("sessions.ini");
    Path::new(PHP_SESSIONS).exists().then_some((file, "session.save_path = \"${TMPDIR}\"\n"))
}

/// The folders in `folder` that others than their owner may write to.
fn shared_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folders_in(folder).filter(|inner| mode(inner) & 0o022 != 0).map(|inner| inner.path())
}

fn folders_in(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
}

fn mode(entry: &DirEntry) -> u32 {
    entry.metadata().map_or(0, |about| about.mode())
}
