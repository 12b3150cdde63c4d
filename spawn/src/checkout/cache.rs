//! Which of the workspace's untracked folders the policy's `cache` copies into each checkout.
//!
//! A build or an install adds and replaces files, but seldom removes what an earlier one made. So
//! a cache could hide that a change took something away, and it is not used for such a change.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use proofrun_core::git::Git;
use proofrun_core::model::paths::Patterns;
use proofrun_core::model::policy::Policy;
use proofrun_core::{Cause, Error, OrFail, OrNotRun, Result};

use super::comparison::Comparison;

/// The files that say which dependencies to install.
const MANIFESTS: &str = "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-*.yaml
    bun.lock* *requirements*.{txt,in} requirements/* pyproject.toml setup.{py,cfg} Pipfile*
    {uv,poetry,pdm}.lock environment.{yml,yaml} Gemfile* *.gemspec composer.{json,lock} go.mod";
/// The files that say what to build. Even a line that is added to one can take an output away.
const BUILD_FILES: &str = "package.json tsconfig*.json *.config.{js,cjs,mjs,ts,mts,json} .babelrc
    {turbo,nx,angular}.json {GNUm,M,m}akefile *.mk {J,j}ustfile Taskfile.* Rakefile CMakeLists.txt
    *.cmake meson.build Cargo.toml build.rs pom.xml *.gradle *.gradle.kts *.{cs,fs}proj *.props
    pyproject.toml setup.{py,cfg} MANIFEST.in *.sh";
/// A `setup` also names the programs that it starts. Of its files, only these steer an install.
const STEERING: [&str; 9] = ["txt", "in", "lock", "toml", "json", "yml", "yaml", "cfg", "sh"];
/// Folders of dependencies, which hold nothing that was built from the project's own files.
const INSTALLED: [&str; 3] = ["node_modules", "vendor", ".yarn"];

#[derive(Default)]
pub struct Cache {
    root: PathBuf,
    /// From `root`.
    pub paths: Vec<PathBuf>,
    /// A sentence for each kind of cache that was left out.
    pub notes: Vec<String>,
}

/// What a change does that could take something away, in words, for each kind of cache.
#[derive(Default)]
struct Removals {
    from_built: Option<String>,
    from_installed: Option<String>,
}

impl Cache {
    /// `moves` is whether checkouts are at another path than the workspace.
    pub fn find(
        git: &Git,
        policy: &Policy,
        comparison: Option<&Comparison>,
        moves: bool,
    ) -> Result<Self> {
        let root = git.folder().canonicalize().or_fail("resolve the repository")?;
        let mut found = BTreeSet::new();
        for pattern in &policy.cache {
            let parts: Vec<_> = pattern.split('/').filter(|it| !["", "."].contains(it)).collect();
            expand(&root, Path::new(""), &parts, &mut found)?;
        }
        let mut cache = Self { root, ..Self::default() };
        let removals = match comparison {
            Some(comparison) if !found.is_empty() => Removals::of(git, comparison, policy)?,
            _ => Removals::default(),
        };
        let mut left_out = Vec::<(String, Vec<String>)>::new();
        for path in found.iter().filter(|it| !it.ancestors().skip(1).any(|up| found.contains(up))) {
            cache.refuse_unless_untracked(git, path)?;
            let is_venv = cache.root.join(path).join("pyvenv.cfg").exists();
            let is_installed =
                is_venv || path.iter().any(|it| INSTALLED.iter().any(|name| it == *name));
            let removal =
                if is_installed { &removals.from_installed } else { &removals.from_built };
            let why = if is_venv && moves {
                "a virtual environment works only at its own path, which needs namespaces".into()
            } else if !is_installed && is_tested_for(policy, path) {
                "the policy asks whether it exists, and so could skip building this commit".into()
            } else if let Some(removal) = removal {
                format!("the change {removal}, and the cache could hide that")
            } else {
                cache.paths.push(path.clone());
                continue;
            };
            let name = format!("`{}`", path.display());
            match left_out.iter_mut().find(|(reason, _)| *reason == why) {
                Some((_, names)) => names.push(name),
                None => left_out.push((why, vec![name])),
            }
        }
        for (why, names) in left_out {
            let more =
                if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { "".into() };
            cache.notes.push(format!("The cache of {}{more} was not used: {why}.", names[0]));
        }
        Ok(cache)
    }

    fn refuse_unless_untracked(&self, git: &Git, path: &Path) -> Result<()> {
        let (source, name) = (self.root.join(path), path.to_string_lossy());
        let tracked = git.list(&["--literal-pathspecs", "ls-files", "-z", "--", &name])?;
        if tracked.is_empty() && source.canonicalize().is_ok_and(|real| real == source) {
            return Ok(());
        }
        Err(Error::new(
            Cause::Setup,
            format!("`cache` names `{name}`, which is a link or holds tracked files"),
            "cache only real folders that git ignores, so one commit's files never reach another",
        ))
    }

    /// Keeps the files' times, so that a checkout made afterwards is newer than anything built.
    /// A time in the future, as from a machine with another clock, is put back to the present.
    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        if self.paths.is_empty() {
            return Ok(());
        }
        let mut copy = Command::new("cp");
        copy.args(["-a", "--no-preserve=ownership", "--reflink=auto", "--parents", "--"]);
        copy.args(&self.paths).arg(folder).current_dir(&self.root);
        let mut backdate = Command::new("find");
        backdate.args(self.paths.iter().map(|path| folder.join(path)));
        backdate.args(["-newermt", "now", "-exec", "touch", "-hd", "1 second ago", "{}", "+"]);
        for (name, mut command) in [("cp", copy), ("find", backdate)] {
            let output = command.output().or_not_run(name)?;
            if !output.status.success() {
                return Err(String::from_utf8_lossy(&output.stderr))
                    .or_fail("copy the policy's `cache`");
            }
        }
        Ok(())
    }
}

/// Adds what the `parts` of a glob match under `folder`. A wildcard leads through no link.
fn expand(root: &Path, folder: &Path, parts: &[&str], found: &mut BTreeSet<PathBuf>) -> Result<()> {
    let [part, rest @ ..] = parts else {
        if root.join(folder).exists() && folder.parent().is_some() {
            found.insert(folder.to_owned());
        }
        return Ok(());
    };
    if !part.contains(['*', '?', '[', '{']) {
        return expand(root, &folder.join(part), rest, found);
    }
    let glob = if *part == "**" {
        expand(root, folder, rest, found)?;
        None
    } else {
        Some(Patterns::new(&[(*part).to_owned()])?)
    };
    for entry in fs::read_dir(root.join(folder)).into_iter().flatten().flatten() {
        let (name, kind) = (entry.file_name(), entry.file_type().or_fail("find the `cache`")?);
        let inner = folder.join(&name);
        if name == ".git" || kind.is_symlink() || found.contains(&inner) || found.contains(folder) {
            continue;
        }
        match &glob {
            None if kind.is_dir() => expand(root, &inner, parts, found)?,
            Some(glob) if glob.matches(&name.to_string_lossy()) => {
                expand(root, &inner, rest, found)?
            }
            _ => {}
        }
    }
    Ok(())
}

impl Removals {
    fn of(git: &Git, comparison: &Comparison, policy: &Policy) -> Result<Self> {
        let diff = |how: &str| {
            let (base, head) = (comparison.base.as_str(), comparison.head.as_str());
            let how = ["diff-tree", "-r", "-z", "--no-renames"].into_iter().chain(how.split(' '));
            git.list(&Vec::from_iter(how.chain([base, head])))
        };
        let anywhere = |names: &str| {
            Patterns::new(&Vec::from_iter(names.split_whitespace().map(|it| format!("**/{it}"))))
        };
        let (manifests, build_files) = (anywhere(MANIFESTS)?, anywhere(BUILD_FILES)?);
        let skip = Patterns::new(&policy.skip)?;
        let deleted = diff("--name-only --diff-filter=D")?;
        let deleted = deleted.iter().find(|path| !skip.matches(path));
        let mut removals =
            Self { from_built: deleted.map(|path| format!("removes {path}")), ..Self::default() };
        // Each entry is `ADDED\tREMOVED\tPATH`.
        for entry in diff("--numstat")? {
            let [_, removed, path] = entry.splitn(3, '\t').collect::<Vec<_>>()[..] else {
                continue;
            };
            let is_named = is_named_by(policy, Path::new(path));
            if is_named || build_files.matches(path) {
                removals.from_built.get_or_insert_with(|| format!("edits {path}"));
            }
            if removed != "0" && (is_named || manifests.matches(path)) {
                removals.from_installed.get_or_insert_with(|| format!("takes lines out of {path}"));
            }
        }
        Ok(removals)
    }
}

fn builds(policy: &Policy) -> impl Iterator<Item = &String> {
    policy.build.iter().chain(policy.projects.values().flat_map(|project| &project.build))
}

fn setups(policy: &Policy) -> impl Iterator<Item = &String> {
    policy.setup.iter().chain(policy.projects.values().flat_map(|project| &project.setup))
}

/// Whether the policy acts on the absence of a cached path, as in `test -d dist || make`.
fn is_tested_for(policy: &Policy, cached: &Path) -> bool {
    let is_test = |words: &[&str]| {
        let path = Path::new(words[1].trim_matches(['"', '\'']).trim_start_matches("./"));
        ["-d", "-e", "-f", "-s", "-x"].contains(&words[0]) && path.starts_with(cached)
    };
    let scripts = builds(policy).chain(setups(policy));
    scripts.flat_map(|script| script.split(['\n', ';'])).any(|command| {
        let words: Vec<_> = command.split_whitespace().collect();
        let has = |any: &[&str]| words.iter().any(|word| any.contains(word));
        has(&["test", "[", "[["]) && has(&["if", "||", "&&"]) && words.windows(2).any(is_test)
    })
}

/// Whether the policy installs or builds by this file, as in `pip install -r deps.txt`.
fn is_named_by(policy: &Policy, file: &Path) -> bool {
    let steers = file.extension().is_some_and(|it| STEERING.iter().any(|kind| it == *kind));
    let scripts = builds(policy).chain(setups(policy).filter(|_| steers));
    let is_break = |c: char| c.is_whitespace() || ";&|<>()'\"=".contains(c);
    let mut words = scripts.flat_map(|script| script.split(is_break));
    words.any(|word| Path::new(word).file_name() == file.file_name())
}
