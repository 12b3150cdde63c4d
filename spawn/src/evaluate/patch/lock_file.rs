//! The versions that a change to a lock file alters.
//!
//! One rule reads every format. A line gives a package and its version together, or gives a version
//! for the package that was named last. The lines after it may say where that package comes from.

use std::collections::{BTreeMap, BTreeSet};

const PUNCTUATION: [char; 10] = ['"', '\'', '=', ',', '(', ')', '{', '}', '[', ']'];
/// The keys whose values say which bytes a version stands for.
const ORIGINS: &str =
    "source resolved resolution integrity checksum reference resolved_reference url sdist";

/// Each package's versions, with what is said of each one's origin.
type Packages<'a> = BTreeMap<&'a str, BTreeMap<&'a str, BTreeSet<Vec<&'a str>>>>;

/// One line for each package that differs.
pub fn changes(old: &str, new: &str) -> Vec<String> {
    let (old, new, none) = (packages(old), packages(new), BTreeMap::new());
    let mut lines = Vec::new();
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let (old, new) = (old.get(name).unwrap_or(&none), new.get(name).unwrap_or(&none));
        let only_in = |one: &BTreeMap<&str, _>, other: &BTreeMap<&str, _>| {
            let versions = one.keys().filter(|version| !other.contains_key(*version));
            versions.copied().collect::<Vec<_>>().join(", ")
        };
        match (&*only_in(old, new), &*only_in(new, old)) {
            ("", "") => {}
            ("", added) => lines.push(format!("{name} {added} added")),
            (removed, "") => lines.push(format!("{name} {removed} removed")),
            (before, after) => lines.push(format!("{name} {before} -> {after}")),
        }
        for (version, origin) in new {
            if old.get(version).is_some_and(|before| !origin.is_subset(before)) {
                lines.push(format!("{name} {version} has another source or checksum"));
            }
        }
    }
    lines
}

fn packages(text: &str) -> Packages<'_> {
    let mut packages = Packages::new();
    let (mut named, mut current) = ("", None);
    for line in text.lines().map(str::trim) {
        let words = line.split(|c: char| c.is_whitespace() || PUNCTUATION.contains(&c));
        let words: Vec<_> =
            words.map(|word| word.trim_end_matches(':')).filter(|it| !it.is_empty()).collect();
        let opens_entry = line.ends_with([':', '{']) || line.ends_with("{}");
        let is_origin = |key: &str| ORIGINS.split(' ').any(|it| it == key);
        let (found, origin) = match words[..] {
            // These are a reference to another entry, as in `{ name = "idna" }`, or one of its files.
            _ if line.starts_with(['{', '#']) => continue,
            [key, ..] if opens_entry => {
                let (name, version) = split_key(key);
                named = name;
                (version.map(|version| (name, version)), None)
            }
            ["name", name] => {
                named = name;
                (None, None)
            }
            ["version", version, ..] if !named.is_empty() => (Some((named, version)), None),
            [key, ..] if is_origin(key) => (None, Some(words.clone())),
            // This is `rack (3.0.1)`, or `rsc.io/quote v1.5.2 h1:…`. A range has a sign before it.
            [name, version, ..] if follows_directly(line, name, version) && is_exact(version) => {
                let is_module = !version.ends_with("/go.mod");
                let checksum = (is_module && words.len() > 2).then(|| words.clone());
                (Some((name, version.trim_end_matches("/go.mod"))), checksum)
            }
            _ => continue,
        };
        current = found.or(current);
        if let Some((name, version)) = current {
            packages.entry(name).or_default().entry(version).or_default().extend(origin);
        }
    }
    packages
}

/// The package that a key such as `node_modules/@a/b`, `b@^1.0` or `/b@1.2.3` names, and its version.
fn split_key(key: &str) -> (&str, Option<&str>) {
    let key = key.rsplit("node_modules/").next().unwrap_or(key).trim_start_matches('/');
    match key.match_indices('@').find(|(at, _)| *at > 0) {
        Some((at, _)) => {
            let version = &key[at + 1..];
            let is_whole = version.matches('.').count() >= 2 && !version.ends_with(['x', '*']);
            (&key[..at], (is_whole && is_exact(version)).then_some(version))
        }
        None => (key, None),
    }
}

fn follows_directly(line: &str, name: &str, version: &str) -> bool {
    line.strip_prefix(name).is_some_and(|it| it.trim_start_matches([' ', '(']).starts_with(version))
}

fn is_exact(version: &str) -> bool {
    version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each has the package NAME at VERSION, with the checksum SUM, and one that depends on it.
    const FORMATS: [(&str, &str); 9] = [
        (
            "Cargo",
            "version = 4\n[[package]]\nname = \"app\"\nversion = \"0.1.0\"\ndependencies = [\n \
             \"NAME VERSION\",\n]\n[[package]]\nname = \"NAME\"\nversion = \"VERSION\"\n\
             source = \"registry+https://example.com\"\nchecksum = \"SUM\"",
        ),
        (
            "uv",
            "[[package]]\nname = \"app\"\nversion = \"0.1.0\"\ndependencies = [\n\
             { name = \"NAME\" },\n]\n[[package]]\nname = \"NAME\"\nversion = \"VERSION\"\n\
             sdist = { url = \"https://example.com/a\", hash = \"sha256:SUM\" }",
        ),
        (
            "Poetry",
            "[[package]]\nname = \"app\"\nversion = \"0.1.0\"\n[package.dependencies]\n\
             NAME = \"VERSION\"\nb = {version = \">=VERSION\"}\n[[package]]\nname = \"NAME\"\n\
             version = \"VERSION\"\n[package.source]\nresolved_reference = \"SUM\"",
        ),
        (
            "npm",
            "{\n\"packages\": {\n\"node_modules/app\": {\n\"version\": \"0.1.0\",\n\
             \"dependencies\": {\n\"NAME\": \"^VERSION\"\n}\n},\n\
             \"node_modules/app/node_modules/NAME\": {\n\"version\": \"VERSION\",\n\
             \"integrity\": \"sha512-SUM==\"\n}\n}\n}",
        ),
        (
            "pnpm",
            "importers:\n.:\ndependencies:\n'NAME':\nspecifier: ^VERSION\n\
             version: VERSION(app@0.1.0)\npackages:\n'NAME@VERSION':\n\
             resolution: {integrity: sha512-SUM==}\nsnapshots:\napp@0.1.0: {}\n\
             'NAME@VERSION(app@0.1.0)':\ndependencies:\napp: 0.1.0",
        ),
        (
            "Yarn",
            "app@^0.1.0:\nversion \"0.1.0\"\ndependencies:\nNAME \"VERSION\"\n\n\
             \"NAME@1.x.x\", \"NAME@^1.0\":\nversion \"VERSION\"\nintegrity sha512-SUM==",
        ),
        ("Yarn 2", "\"NAME@npm:^1.0.0\":\nversion: VERSION\nchecksum: SUM"),
        ("Go", "NAME VERSION h1:SUM=\nNAME VERSION/go.mod h1:a=\napp v0.1.0/go.mod h1:b="),
        (
            "Composer",
            "\"packages\": [\n{\n\"name\": \"NAME\",\n\"version\": \"VERSION\",\n\"source\": {\n\
             \"reference\": \"SUM\"\n},\n\"authors\": [\n{\n\"name\": \"Ada\"\n}\n]\n}\n]",
        ),
    ];

    #[test]
    fn each_format_gives_its_versions_and_a_new_checksum_of_the_same_version() {
        for (tool, format) in FORMATS {
            for name in ["left-pad", "@scope/pad"] {
                let lock = |version, sum| {
                    format.replace("NAME", name).replace("VERSION", version).replace("SUM", sum)
                };
                let old = lock("1.2.3", "aaa");
                let bumped = changes(&old, &lock("1.3.0", "bbb"));
                assert_eq!(bumped, [format!("{name} 1.2.3 -> 1.3.0")], "{tool}");
                let swapped = changes(&old, &lock("1.2.3", "bbb"));
                assert_eq!(swapped, [format!("{name} 1.2.3 has another source or checksum")]);
            }
        }
    }

    #[test]
    fn a_copy_that_stays_at_its_version_has_no_new_source() {
        let lock =
            |first| format!("pad@{first}:\nintegrity sha512-{first}\npad@1.0.0:\nresolved here");
        assert_eq!(changes(&lock("1.0.0"), &lock("1.1.0")), ["pad 1.1.0 added"]);
    }

    #[test]
    fn bundlers_gems_are_added_and_removed_and_their_ranges_are_no_versions() {
        let old = "GEM\n  specs:\n    rack (2.2.8)\n    rails (7.1.0)\n      rack (= 2.2.7)";
        let new = "GEM\n  specs:\n    puma (6.4.0)\n    rails (7.1.0)\n      puma (~> 6.0)";
        assert_eq!(changes(old, new), ["puma 6.4.0 added", "rack 2.2.8 removed"]);
    }
}
