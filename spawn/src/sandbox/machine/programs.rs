//! What the programs on `PATH` need to be shown, wherever they are installed.
//!
//! A program may be a link, or a script that names an interpreter. A run is shown what that leads
//! to, and as much around it as is safe:
//!
//! - All of a virtual or conda environment, a version manager's `shims`, or `node_modules`.
//! - All of an unpacked release, except whatever at its top is closed to other users.
//! - Only the folders of programs and libraries in any other installation, since one such as
//!   `~/.tool` also keeps logins.
//! - The program alone in a folder with `.git` or `.env`, or anywhere else.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::environment::Variables;
use super::visible::{self, MAX_LINKS};
use crate::sandbox::folders::children;

/// The parts of an installation that hold its programs and libraries, and no login.
const CODE: &str = "bin lib lib64 libexec share include";
/// The starts of the names of files that come with published software, in lower case.
const PUBLISHED: [&str; 6] = ["license", "licence", "copying", "notice", "release", "version"];
/// The folder of programs in a version manager's own, such as pyenv's, which is often a git clone.
pub const SHIMS: &str = "shims";
/// As much of a script's first line as Linux reads.
const SHEBANG_BYTES: u64 = 256;

#[derive(Default)]
pub struct InUse {
    /// The paths in the variables, and the installations that the programs on `PATH` belong to.
    pub paths: Vec<PathBuf>,
    /// What is closed to other users at the top of an installation that only a link leads to.
    pub private: BTreeSet<PathBuf>,
}

impl InUse {
    pub fn find(variables: &Variables, home: &Path) -> Self {
        let absolute = |value: &str| -> Vec<_> {
            value.split(':').filter(|path| path.starts_with('/')).map(PathBuf::from).collect()
        };
        let bins = absolute(variables.get("PATH").map_or("", String::as_str));
        let mut paths: Vec<_> = variables.values().flat_map(|value| absolute(value)).collect();
        paths.extend(bins.iter().filter_map(|bin| prefix_of(bin, home)));
        let bins = visible::real(bins);
        let mut search = Search {
            found: Self { paths, private: BTreeSet::new() },
            home,
            system: visible::system().chain(visible::real(visible::system())).collect(),
            searched: bins.clone(),
        };
        for bin in &bins {
            search.add_programs_in(bin);
        }
        search.found
    }
}

struct Search<'a> {
    found: InUse,
    home: &'a Path,
    system: BTreeSet<PathBuf>,
    /// The folders whose installation has been added, by their real paths and as links spell them.
    searched: BTreeSet<PathBuf>,
}

impl Search<'_> {
    fn add_programs_in(&mut self, bin: &Path) {
        // The system's own scripts are many, and their interpreters are the system's too.
        let reads_scripts = !self.is_system(bin) || bin.starts_with("/usr/local");
        let mut interpreters = BTreeSet::new();
        for entry in fs::read_dir(bin).into_iter().flatten().flatten() {
            if reads_scripts || entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                let program = entry.path();
                self.follow(&program);
                if reads_scripts {
                    interpreters.extend(interpreter(&program));
                }
            }
        }
        for interpreter in interpreters {
            self.follow(&interpreter);
        }
    }

    /// Adds the installation at each step of the way from `program` to its file. A virtual
    /// environment's Python, for one, is a link to another.
    fn follow(&mut self, program: &Path) {
        let next = |step: &PathBuf| Some(step.parent()?.join(fs::read_link(step).ok()?));
        let steps = std::iter::successors(Some(program.to_owned()), next).take(MAX_LINKS);
        let is_new = |step: &PathBuf| step.parent().is_some_and(|it| !self.searched.contains(it));
        let steps: Vec<_> = steps.filter(is_new).collect();
        for step in steps {
            let Some(Ok(folder)) = step.parent().map(Path::canonicalize) else { continue };
            if !self.is_system(&folder) || !self.is_system(&step) {
                if !is_executable(program) {
                    return;
                }
                self.found.paths.push(step.clone());
            }
            // Another program in a folder that is no installation may yet show that it is one.
            let is_done = self.searched.contains(&folder)
                || self.add_installation(&folder, &step)
                || self.is_system(&folder);
            if is_done {
                // Outside the system, each step is shown for the sake of the links that it goes by.
                let spelled =
                    step.parent().filter(|it| self.is_system(it) && self.is_system(&folder));
                self.searched.extend(spelled.map(Path::to_owned));
                self.searched.insert(folder);
            }
        }
    }

    /// Nobody put `folder` on `PATH`, so it may be a person's own. Returns whether it was shown.
    fn add_installation(&mut self, folder: &Path, program: &Path) -> bool {
        let packages = folder.ancestors().filter(|it| it.ends_with("node_modules")).last();
        let manager = folder.parent().filter(|_| folder.ends_with(SHIMS));
        if let Some(whole) = packages.or(manager) {
            self.found.paths.push(whole.to_owned());
            return true;
        }
        let is_in_bin = folder.ends_with("bin") || folder.ends_with("sbin");
        let top = if is_in_bin { folder.parent().unwrap_or(folder) } else { folder };
        let is_installation = has_libraries(top) || is_named_after(top, program);
        if !is_installation || is_personal(top, self.home) || self.system.contains(top) {
            return false;
        }
        if !self.is_system(top) && !holds_only_software(top, self.home) {
            self.found.paths.extend(CODE.split(' ').map(|part| top.join(part)));
            return is_in_bin;
        }
        // If the program itself is closed to others, then modes say nothing about this folder.
        if is_open_to_others(program) {
            self.found
                .private
                .extend(children(top).filter(|it| !it.is_symlink() && !is_open_to_others(it)));
        }
        self.found.paths.push(top.to_owned());
        true
    }

    fn is_system(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.system.contains(folder))
    }
}

/// The source folder that a program may load the rest of itself from: the project that it lies in,
/// or else, if it `is_alone`, the folder around it. `program` and `home` are real paths.
pub fn source_folder<'a>(program: &'a Path, is_alone: bool, home: &Path) -> Option<&'a Path> {
    let folder = program.parent().filter(|_| is_executable(program))?;
    let mut above = folder.ancestors().take_while(|it| !home.starts_with(it));
    let holds_programs = ["bin", "sbin", "scripts"].iter().any(|it| folder.ends_with(it));
    let around = above.clone().take(if holds_programs { 2 } else { 1 }).last();
    above.find(|it| is_project(it)).or(around.filter(|_| is_alone))
}

/// The folder above one on `PATH`, if that is a toolchain's own.
fn prefix_of(bin: &Path, home: &Path) -> Option<PathBuf> {
    let is_manager = bin.ends_with(SHIMS) || bin.ends_with("node_modules/.bin");
    let is_toolchain = |prefix: &Path| has_libraries(prefix) && !is_personal(prefix, home);
    bin.parent().filter(|prefix| is_manager || is_toolchain(prefix)).map(Path::to_owned)
}

fn has_libraries(prefix: &Path) -> bool {
    // Go itself has `pkg/tool`. A `GOPATH` has `pkg` too, beside a person's projects.
    ["lib", "libexec", "pkg/tool"].iter().any(|part| prefix.join(part).is_dir())
}

/// As an archive's folder is, such as `zig-linux-0.14` for `zig`.
fn is_named_after(folder: &Path, program: &Path) -> bool {
    let words = |path: &Path| format!("-{}-", name(path).replace(['_', '.'], "-"));
    words(folder).contains(&words(&program.with_extension("")))
}

/// Whether a folder is an environment or an unpacked release, and not a person's own.
fn holds_only_software(folder: &Path, home: &Path) -> bool {
    if ["pyvenv.cfg", "conda-meta"].iter().any(|it| folder.join(it).exists()) {
        return true;
    }
    let has_version = name(folder).contains(|c: char| c.is_ascii_digit());
    let is_published = |file: PathBuf| PUBLISHED.iter().any(|start| name(&file).starts_with(start));
    (has_version || children(folder).any(is_published))
        && !is_settings_folder(folder, home)
        && !children(folder).any(|inner| is_project(&inner))
}

/// In lower case.
fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_personal(folder: &Path, home: &Path) -> bool {
    is_project(folder)
        || folder == home
        || [".local", "go"].iter().any(|it| folder == home.join(it))
}

fn is_project(folder: &Path) -> bool {
    [".git", ".env"].iter().any(|part| folder.join(part).exists())
}

/// Whether it is one such as `~/.tool`, where a tool keeps its login beside its code.
fn is_settings_folder(folder: &Path, home: &Path) -> bool {
    let is_dotted = name(folder).starts_with('.');
    let parents = [".config", ".local/share", ".local/state"].map(|it| home.join(it));
    is_dotted || parents.iter().any(|parent| folder.parent() == Some(parent))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.is_file() && about.mode() & 0o111 != 0)
}

fn is_open_to_others(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.mode() & 0o004 != 0)
}

/// The program that a script's first line names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    if !is_executable(script) {
        return None;
    }
    let mut start = Vec::new();
    File::open(script).ok()?.take(SHEBANG_BYTES).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let path = PathBuf::from(str::from_utf8(line).ok()?.split_whitespace().next()?);
    path.is_absolute().then_some(path)
}
