//! When what an earlier commit built could make a build differ from a clean one.
//!
//! There are three rules. A build seldom removes what an earlier one made, so a change that removes
//! a file gets no `cache`. Nor does one that changes how things are built. And a build that did not
//! read a changed file again has missed the change.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use proofrun_core::model::paths::Patterns;
use proofrun_core::model::text;
use proofrun_core::{OrFail, Result};

use crate::replay::changed_files::{ChangedFile, EntryKind};
use crate::replay::scripts::Scripts;

/// The files that say what to install or build. Even a line that is added to one can take an output
/// away. A C header is among them, because many makefiles do not say which files include one.
const BUILD_FILES: &str = "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-*.yaml
    bun.lock* .npmrc .yarnrc* *.patch tsconfig*.json *.config.{js,cjs,mjs,ts,mts,json} .babelrc
    {turbo,nx,angular}.json *requirements*.{txt,in} requirements/* pyproject.toml setup.{py,cfg}
    MANIFEST.in Pipfile* {uv,poetry,pdm}.lock environment.{yml,yaml} Gemfile* *.gemspec Rakefile
    composer.{json,lock} go.{mod,work} Cargo.{toml,lock} .cargo/* build.rs rust-toolchain*
    {GNUm,M,m}akefile* *.mk {J,j}ustfile Taskfile.* CMakeLists.txt *.cmake meson.build configure*
    *.{h,hh,hpp,hxx,inc} pom.xml *.gradle *.gradle.kts *.{cs,fs}proj *.props .gitattributes
    .tool-versions .nvmrc .*-version VERSION* .env* *.sh";
/// Folders of dependencies, which hold nothing that was built from the project's own files.
const INSTALLED: [&str; 6] = ["node_modules", "vendor", ".yarn", ".venv", "venv", "env"];

/// What has changed since a clean build.
pub struct Changes {
    files: Vec<ChangedFile>,
    /// Those that the clean build read. For an added file, it read another of its kind
    /// beside it or, if its folder is new, anywhere under the nearest one that is not.
    read: BTreeSet<PathBuf>,
}

impl Changes {
    /// `list` is the clean build's list of what it read, and `had_folder` asks about its checkout.
    pub fn new(
        files: Vec<ChangedFile>,
        list: &Path,
        had_folder: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let (added, older): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.is_added());
        let older: BTreeSet<_> = older.iter().map(|it| it.path.as_path()).collect();
        let mut unread = BTreeMap::<Kind, Vec<PathBuf>>::new();
        for file in added {
            unread
                .entry(Kind::of_added(&file.path, &had_folder))
                .or_default()
                .push(file.path.clone());
        }
        let mut read = BTreeSet::new();
        let list = File::open(list).or_fail("open a stored build")?;
        for path in BufReader::new(list).split(0) {
            let path = path.or_fail("open a stored build")?;
            let path = Path::new(OsStr::from_bytes(&path));
            if !unread.is_empty() {
                read.extend(Kind::all_of(path).filter_map(|kind| unread.remove(&kind)).flatten());
            }
            if older.contains(path) {
                read.insert(path.to_owned());
            }
        }
        Ok(Self { files, read })
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|file| &file.path)
    }

    /// Why the build may not start from what the clean one built, if that is so.
    pub fn why_stale(&self, scripts: &Scripts, cache: &[String]) -> Result<Option<String>> {
        let builds = Vec::from_iter(scripts.builds().iter().map(|script| script.bash));
        if let Some(output) = cache.iter().find(|it| is_tested_for(&builds, it)) {
            return Ok(Some(format!(
                "`build` asks whether `{output}` exists, and could skip its work"
            )));
        }
        let anywhere = BUILD_FILES.split_whitespace().map(|name| format!("**/{name}"));
        let build_files = Patterns::new(&Vec::from_iter(anywhere))?;
        let is_break = |c: char| c.is_whitespace() || ";&|<>()'\"=".contains(c);
        let words = builds.iter().flat_map(|bash| bash.split(is_break));
        let words =
            words.map(|word| Path::new(word.trim_start_matches("../").trim_start_matches("./")));
        let named: BTreeSet<_> = words.filter(|word| word.file_name().is_some()).collect();

        Ok(self.files.iter().find_map(|file| {
            let path = file.path.to_string_lossy();
            // A script may change folder first, or write a path out in full.
            let is_named =
                named.iter().any(|word| file.path.ends_with(word) || word.ends_with(&file.path));
            if let Some(old) = file.renamed_from() {
                Some(format!("{} has been renamed", shown(old)))
            } else if file.kind == EntryKind::Absent {
                Some(format!("{} has been removed", shown(&file.path)))
            } else if !file.is_plain() || is_named || build_files.matches(&path) {
                Some(format!("{} has changed", shown(&file.path)))
            } else {
                None
            }
        }))
    }

    /// A change that was missed by a build which opened only these files.
    pub fn missed(&self, opened: Option<&BTreeSet<PathBuf>>) -> Option<&PathBuf> {
        self.read.iter().find(|path| opened.is_none_or(|opened| !opened.contains(*path)))
    }
}

/// The files with one extension in a folder, or anywhere under it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    folder: PathBuf,
    is_deep: bool,
    extension: Option<OsString>,
}

impl Kind {
    fn new(path: &Path, folder: &Path, is_deep: bool) -> Self {
        Self {
            folder: folder.to_owned(),
            is_deep,
            extension: path.extension().map(OsStr::to_owned),
        }
    }

    fn of_added(path: &Path, had_folder: impl Fn(&Path) -> bool) -> Self {
        let folder = path.ancestors().skip(1).find(|it| had_folder(it)).unwrap_or(Path::new(""));
        Self::new(path, folder, Some(folder) != path.parent())
    }

    fn all_of(path: &Path) -> impl Iterator<Item = Self> {
        let beside = path.parent().map(|folder| Self::new(path, folder, false));
        path.ancestors().skip(1).map(|folder| Self::new(path, folder, true)).chain(beside)
    }
}

/// Whether a build acts on the absence of something that it makes, as in `test -d dist || make`.
fn is_tested_for(builds: &[&str], cached: &str) -> bool {
    let cached = Path::new(cached.trim_start_matches("./"));
    let is_test = |words: &[&str]| {
        let path = Path::new(words[1].trim_matches(['"', '\'']).trim_start_matches("./"));
        ["-d", "-e", "-f", "-s", "-x"].contains(&words[0]) && path.starts_with(cached)
    };
    let mut commands = builds.iter().flat_map(|bash| bash.split(['\n', ';']));
    let is_installed = INSTALLED.iter().any(|name| cached.ends_with(name));
    !is_installed
        && commands.any(|command| {
            let words: Vec<_> = command.split_whitespace().collect();
            words.iter().any(|it| ["test", "[", "[["].contains(it)) && words.windows(2).any(is_test)
        })
}

fn shown(path: &Path) -> String {
    text::one_line(&path.to_string_lossy(), 200)
}
