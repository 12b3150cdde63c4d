//! Digests that change when the machine's toolchains do.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use proofrun_core::model::sha256;
use sha2::{Digest, Sha256};

use super::survey::Machine;
use super::{toolchains, visible};

/// The folders whose programs come from the system's packages, and the records of those packages.
const PACKAGED: &str = "/usr/bin /usr/sbin /bin /sbin";
const PACKAGE_RECORDS: &str = "/var/lib/dpkg/status /lib/apk/db/installed /var/lib/pacman/local
    /var/lib/rpm/rpmdb.sqlite /usr/lib/sysimage/rpm/rpmdb.sqlite";
/// This reaches the name of a package in `lib/python3.13/site-packages`.
const TOOLCHAIN_DEPTH: usize = 4;
/// A script is shorter than this, and a program has the linker's digest of itself within it.
const START_OF_FILE: u64 = 64 * 1024;
/// What tools write beside themselves when they are merely used.
const LITTER: [&str; 4] = ["__pycache__", "tmp", "downloads", "var"];

pub struct Fingerprint {
    /// Two runners that were set up alike agree on this.
    pub contents: String,
    /// This changes when a toolchain's file is edited, or installed again.
    pub times: String,
}

impl Machine {
    pub fn fingerprint(&self) -> Fingerprint {
        let stores = toolchains::all_parts(&self.home, &self.repository, |place| place.stores);
        let mut print =
            Surveyor { digest: Sha256::new(), times: Sha256::new(), stores: visible::real(stores) };
        let packaged = visible::real(visible::paths(PACKAGED));
        let path = self.passed.get("PATH").map_or("", String::as_str);
        for folder in visible::real(path.split(':').map(PathBuf::from)) {
            for program in sorted_children(&folder) {
                if packaged.contains(&folder) {
                    print.add_times(&program);
                } else {
                    print.add_content(&program);
                }
            }
        }
        visible::paths(PACKAGE_RECORDS).for_each(|record| print.add_record(&record));

        let system = visible::real(visible::system());
        for toolchain in self.toolchains.difference(&system) {
            if !packaged.contains(toolchain) && !print.stores.contains(toolchain) {
                print.add_toolchain(toolchain);
            }
        }
        for shown in &self.asked_for {
            print.add_whole(shown);
        }
        Fingerprint {
            contents: sha256(print.digest.finalize()),
            times: sha256(print.times.finalize()),
        }
    }
}

struct Surveyor {
    digest: Sha256,
    times: Sha256,
    /// The package stores, which change whenever anything is installed.
    stores: BTreeSet<PathBuf>,
}

impl Surveyor {
    /// The files at its top often say which version is in use.
    fn add_toolchain(&mut self, folder: &Path) {
        let is_settings = |file: &PathBuf| !is_litter(file) && file.is_file();
        for file in sorted_children(folder).into_iter().filter(is_settings) {
            self.add_content(&file);
        }
        self.add_names(folder, TOOLCHAIN_DEPTH);
    }

    fn add_names(&mut self, folder: &Path, depth: usize) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let is_folder = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
        let entries: BTreeSet<_> = entries.map(|it| (it.path(), is_folder(&it))).collect();
        for (path, is_folder) in entries {
            if !is_litter(&path) && !self.stores.contains(&path) {
                self.add_name(&path);
                if is_folder && depth > 1 {
                    self.add_names(&path, depth - 1);
                } else if !is_folder && let Ok(about) = path.symlink_metadata() {
                    self.times.update(about.mtime().to_le_bytes());
                    self.times.update(about.mtime_nsec().to_le_bytes());
                }
            }
        }
    }

    /// What the policy asks for may be data, any of which a build could read.
    fn add_whole(&mut self, path: &Path) {
        if path.symlink_metadata().is_ok_and(|about| about.is_dir()) {
            sorted_children(path).iter().for_each(|inner| self.add_whole(inner));
        } else {
            self.add_times(path);
        }
    }

    /// Two runners that installed the same packages did so at different times.
    fn add_record(&mut self, record: &Path) {
        if record.is_dir() {
            return self.add_names(record, 1);
        }
        self.add_name(record);
        let Ok(mut file) = File::open(record) else { return };
        let mut buffer = vec![0; START_OF_FILE as usize];
        while let Ok(count @ 1..) = file.read(&mut buffer) {
            self.digest.update(&buffer[..count]);
        }
    }

    fn add_times(&mut self, file: &Path) {
        self.add_name(file);
        if let Ok(about) = file.metadata() {
            self.digest.update(about.len().to_le_bytes());
            self.digest.update(about.mtime().to_le_bytes());
            self.digest.update(about.mtime_nsec().to_le_bytes());
        }
    }

    fn add_content(&mut self, file: &Path) {
        self.add_name(file);
        let Some(about) = file.metadata().ok().filter(|about| about.is_file()) else { return };
        let mut start = Vec::new();
        let _ = File::open(file).and_then(|it| it.take(START_OF_FILE).read_to_end(&mut start));
        self.digest.update(about.len().to_le_bytes());
        self.digest.update(start);
    }

    fn add_name(&mut self, path: &Path) {
        self.digest.update(path.as_os_str().as_encoded_bytes());
        self.digest.update([0]);
    }
}

fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".") || LITTER.iter().any(|litter| name == *litter)
}

fn sorted_children(folder: &Path) -> BTreeSet<PathBuf> {
    crate::sandbox::folders::children(folder).collect()
}
