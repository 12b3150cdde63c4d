//! The files that differ between two trees, and what git can tell of each.

use std::collections::{HashMap, HashSet};

use proofrun_core::Result;
use proofrun_core::git::{self, Git};
use proofrun_core::model::Sha;

use super::kind::Kind;

/// Plumbing, so that no one's configuration alters the output.
pub const DIFF: [&str; 5] =
    ["diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];
/// The comment with which a tool signs its output, and how far down a file it may be.
const SIGNATURE: &str = "^[[:space:]]*[/#*<;-].*(@generated|generated.*do not (edit|modify))";
const SIGNATURE_LINES: usize = 5;
/// How many paths one git command is given, and how many are searched for a signature in all.
const PATHS_AT_ONCE: usize = 200;
const MAX_SEARCHED: usize = 3000;

/// Two commits or trees.
pub struct Range<'a> {
    pub git: Git,
    pub from: &'a Sha,
    pub to: &'a Sha,
}

pub struct PatchedFile {
    pub path: String,
    /// Its path before the change. Absent if it is new.
    pub old_path: Option<String>,
    pub kind: Kind,
}

impl Range<'_> {
    /// Git's arguments for their difference, with renames found.
    pub(super) fn diff<'a>(&'a self, format: &[&'a str]) -> Vec<&'a str> {
        [&DIFF[..], format, &["-M", self.from.as_str(), self.to.as_str()]].concat()
    }

    /// In the order of git's patch.
    pub fn files(&self) -> Result<Vec<PatchedFile>> {
        let mut fields = self.git.list(&self.diff(&["--name-status", "-z"]))?.into_iter();
        let mut files = Vec::new();
        while let (Some(status), Some(first)) = (fields.next(), fields.next()) {
            let renamed = if status.starts_with('R') { fields.next() } else { None };
            let path = renamed.unwrap_or_else(|| first.clone());
            let (kind, old_path) = (Kind::of(&path, None), (status != "A").then_some(first));
            files.push(PatchedFile { path, old_path, kind });
        }
        let (declared, signed) = (self.declared(&files)?, self.signed(&files)?);
        for PatchedFile { path, old_path, kind } in &mut files {
            // A change cannot hide its edit to a file by adding a signature to it.
            let original = match old_path {
                Some(old_path) => format!("{}:{old_path}", self.from),
                None => format!("{}:{path}", self.to),
            };
            let is_signed = signed.contains(&original).then_some(true);
            *kind = Kind::of(path, declared.get(path).copied().or(is_signed));
        }
        Ok(files)
    }

    /// Whether the older side's `.gitattributes` call each file generated or vendored, where they say.
    fn declared(&self, files: &[PatchedFile]) -> Result<HashMap<String, bool>> {
        let source = format!("--source={}", self.from);
        let ask =
            ["check-attr", &source, "-z", "--stdin", "linguist-generated", "linguist-vendored"];
        let mut declared = HashMap::new();
        let paths: String = files.iter().map(|file| format!("{}\0", file.path)).collect();
        // Before 2.40, git refuses `--source` and prints nothing, so no file is declared.
        let answer = self.git.output(&ask, paths.as_bytes())?.stdout;
        let answer = String::from_utf8_lossy(&answer);
        let fields: Vec<_> = answer.split('\0').collect();
        for [path, _, value] in fields.as_chunks().0 {
            if *value != "unspecified" {
                *declared.entry((*path).to_owned()).or_default() |=
                    matches!(*value, "set" | "true");
            }
        }
        Ok(declared)
    }

    /// Each `TREE:PATH` that starts with a tool's signature.
    fn signed(&self, files: &[PatchedFile]) -> Result<HashSet<String>> {
        let unknown = files.iter().filter(|file| file.kind != Kind::Generated).take(MAX_SEARCHED);
        let paths: Vec<_> = unknown.map(|it| it.old_path.as_deref().unwrap_or(&it.path)).collect();
        let search = "--literal-pathspecs grep -z -n -o -I -i -E -m1 --no-color --no-column \
            --full-name --no-recurse-submodules -e";
        let mut signed = HashSet::new();
        for paths in paths.chunks(PATHS_AT_ONCE) {
            let mut args: Vec<_> = search.split(' ').collect();
            args.extend([SIGNATURE, self.from.as_str(), self.to.as_str(), "--"]);
            args.extend(paths);
            let output = self.git.output(&args, b"")?;
            // It exits 1 if nothing matches.
            if !matches!(output.status.code(), Some(0 | 1)) {
                return Err(git::failure(&args, &output));
            }
            for found in String::from_utf8_lossy(&output.stdout).lines() {
                if let [file, line, _] = found.split('\0').collect::<Vec<_>>()[..]
                    && line.parse().is_ok_and(|line: usize| line <= SIGNATURE_LINES)
                {
                    signed.insert(file.to_owned());
                }
            }
        }
        Ok(signed)
    }
}
