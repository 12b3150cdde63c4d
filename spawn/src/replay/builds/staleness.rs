//! When what an earlier commit built could make a build differ from a clean one.
//!
//! There are three rules. A build seldom removes what an earlier one made, so a change that removes
//! a file gets no `cache`. Nor does one that changes how things are built. And a build that did not
//! read a changed file again has missed the change.

use std::collections::BTreeSet;
use std::ffi::OsStr;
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
    .tool-versions .nvmrc .*-version *.sh";

/// What has changed since a clean build.
pub struct Changes {
    files: Vec<ChangedFile>,
    /// Those that the clean build read. For an added file, it read another of its kind beside it.
    read: BTreeSet<PathBuf>,
}

impl Changes {
    /// `list` is the clean build's list of what it read.
    pub fn new(files: Vec<ChangedFile>, list: &Path) -> Result<Self> {
        let (added, older): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.is_added());
        let older: BTreeSet<_> = older.iter().map(|it| it.path.as_path()).collect();
        let mut unread_kinds: BTreeSet<_> = added.iter().map(|it| kind_of(&it.path)).collect();
        let mut read = BTreeSet::new();
        let list = File::open(list).or_fail("open a stored build")?;
        for path in BufReader::new(list).split(0) {
            let path = path.or_fail("open a stored build")?;
            let path = Path::new(OsStr::from_bytes(&path));
            unread_kinds.remove(&kind_of(path));
            if older.contains(path) {
                read.insert(path.to_owned());
            }
        }
        let added = added.iter().map(|file| &file.path);
        read.extend(added.filter(|path| !unread_kinds.contains(&kind_of(path))).cloned());
        Ok(Self { files, read })
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|file| &file.path)
    }

    /// Why the build may not start from what the clean one built, if that is so.
    pub fn why_stale(&self, scripts: &Scripts, skip: &[String]) -> Result<Option<String>> {
        let anywhere = BUILD_FILES.split_whitespace().map(|name| format!("**/{name}"));
        let (build_files, skip) = (Patterns::new(&Vec::from_iter(anywhere))?, Patterns::new(skip)?);
        let builds = scripts.builds();
        let is_break = |c: char| c.is_whitespace() || ";&|<>()'\"=".contains(c);
        let words = builds.iter().flat_map(|script| script.bash.split(is_break));
        let named: BTreeSet<_> = words.filter_map(|word| Path::new(word).file_name()).collect();

        Ok(self.files.iter().find_map(|file| {
            let name = file.path.to_string_lossy();
            let is_named = file.path.file_name().is_some_and(|it| named.contains(it));
            let is_unused = skip.matches(&name) && !self.read.contains(&file.path);
            if let Some(old) = file.renamed_from() {
                Some(format!("{} has been renamed", shown(old)))
            } else if file.kind == EntryKind::Absent {
                (!is_unused).then(|| format!("{} has been removed", shown(&file.path)))
            } else if !file.is_plain() || is_named || build_files.matches(&name) {
                Some(format!("{} has changed", shown(&file.path)))
            } else {
                None
            }
        }))
    }

    /// Why a build that opened only these files has missed a change, if it has.
    pub fn why_missed(&self, opened: Option<&BTreeSet<PathBuf>>) -> Option<String> {
        let missed =
            self.read.iter().find(|it| opened.is_none_or(|opened| !opened.contains(*it)))?;
        Some(format!("the build from the cache did not read {}, which has changed", shown(missed)))
    }
}

/// A file's folder and extension.
fn kind_of(path: &Path) -> PathBuf {
    path.with_file_name("_").with_extension(path.extension().unwrap_or_default())
}

fn shown(path: &Path) -> String {
    text::one_line(&path.to_string_lossy(), 200)
}
