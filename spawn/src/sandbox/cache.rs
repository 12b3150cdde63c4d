//! Choosing what a build is given of a stored one: the policy's `cache`, and the tools' own caches.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proofrun_core::model::paths::Patterns;
use proofrun_core::{OrFail, Result};

use super::context::RunContext;
use super::folders;
use super::process::Cached;
use super::snapshot::StoredLayer;

/// Parts of a stored build, which a run's plain copy is given as well as its snapshot.
pub struct Cache {
    pub source: StoredLayer,
    /// By the number of the overlay.
    pub(super) parts: BTreeMap<usize, Cached>,
    /// Whether it has anything that may have been built from the repository's own files.
    pub has_outputs: bool,
}

impl RunContext {
    /// The tools' caches in `source` and, if `with_outputs`, what it built. `None` if that is nothing.
    pub fn cache(&self, source: StoredLayer, with_outputs: bool) -> Result<Option<Cache>> {
        let (store, image, layer) = (self.store()?, self.image()?, &source.0.folder);
        let is_there = |path: &PathBuf| {
            let (number, rest) = split(path);
            folders::is_folder_beneath(&layer.join(number.to_string()), rest)
        };
        let places = |outputs| {
            let folders = store.machine.tool_caches(outputs).into_iter();
            folders.map(|folder| image.in_any_layer(&folder, &store.machine)).filter(is_there)
        };
        let mut paths = BTreeSet::new();
        if with_outputs {
            paths.extend(places(true));
            let checkout = Path::new("0").join(&store.checkout);
            let found = matching(&layer.join(&checkout), &self.policy.cache)?;
            paths.extend(found.iter().map(|path| checkout.join(path)));
        }
        let has_outputs = !paths.is_empty();
        paths.extend(places(false));

        let mut lists = BTreeMap::<_, Vec<u8>>::new();
        for path in paths.iter().filter(|it| !it.ancestors().skip(1).any(|up| paths.contains(up))) {
            let (number, rest) = split(path);
            let list = lists.entry(number).or_default();
            list.extend(rest.as_os_str().as_encoded_bytes());
            list.push(0);
        }
        let mut parts = BTreeMap::new();
        for (number, paths) in lists {
            let list = store.new_folder();
            fs::write(&list, paths).or_fail("list the cache")?;
            parts.insert(number, Cached { layer: layer.join(number.to_string()), list });
        }
        Ok((!parts.is_empty()).then_some(Cache { source, parts, has_outputs }))
    }
}

/// The number of the overlay that a path in a layer belongs to, and the rest of that path.
fn split(path: &Path) -> (usize, &Path) {
    let mut parts = path.iter();
    let number = parts.next().and_then(|number| number.to_str()?.parse().ok());
    (number.unwrap_or_default(), parts.as_path())
}

/// The paths under `root` that the globs match, and that no link leads to.
fn matching(root: &Path, globs: &[String]) -> Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    for glob in globs {
        let names = glob.split('/').filter(|name| !["", "."].contains(name));
        let parts: Result<Vec<_>> = names.map(Part::of).collect();
        expand(root, Path::new(""), &parts?, &mut found);
    }
    Ok(found)
}

/// One name of a glob.
enum Part<'a> {
    Plain(&'a str),
    Wildcard(Patterns),
    AnyDepth,
}

impl<'a> Part<'a> {
    fn of(name: &'a str) -> Result<Self> {
        Ok(match name {
            "**" => Self::AnyDepth,
            _ if name.contains(['*', '?', '[', '{']) => {
                Self::Wildcard(Patterns::new(&[name.to_owned()])?)
            }
            _ => Self::Plain(name),
        })
    }
}

fn expand(root: &Path, path: &Path, parts: &[Part<'_>], found: &mut BTreeSet<PathBuf>) {
    let Ok(about) = root.join(path).symlink_metadata() else { return };
    let [part, rest @ ..] = parts else {
        if path.parent().is_some() && !path.ends_with(".git") {
            found.insert(path.to_owned());
        }
        return;
    };
    if !about.is_dir() || path.ends_with(".git") {
        return;
    }
    let names = || {
        let entries = fs::read_dir(root.join(path)).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name())
    };
    match part {
        Part::Plain(name) => expand(root, &path.join(name), rest, found),
        Part::Wildcard(glob) => {
            for name in names().filter(|name| glob.matches(&name.to_string_lossy())) {
                expand(root, &path.join(name), rest, found);
            }
        }
        Part::AnyDepth => {
            expand(root, path, rest, found);
            if !found.contains(path) {
                names().for_each(|name| expand(root, &path.join(name), parts, found));
            }
        }
    }
}
