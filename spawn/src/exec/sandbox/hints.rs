//! Telling, from a command's output, what the sandbox refused and which policy key would allow it.

use std::path::{Path, PathBuf};

use super::Machine;
use crate::exec::process::Grants;

const REFUSALS: [&str; 3] = ["permission denied", "eacces", "os error 13"];
const ABSENCES: [&str; 6] = ["unbound", "not set", "keyerror", "missing", "required", "undefined"];
const MAX_HINTS: usize = 3;

pub fn denials(machine: &Machine, grants: &Grants, output: &str) -> Vec<String> {
    let mut hints = Vec::new();
    let lines: Vec<_> = output.lines().collect();
    for (index, line) in lines.iter().enumerate() {
        let says = |phrases: &[&str]| phrases.iter().any(|p| line.to_lowercase().contains(p));
        let hint = if says(&REFUSALS) {
            // Cargo names the path a few lines above the cause.
            let nearby = lines[index.saturating_sub(3)..=index].iter().rev();
            nearby.flat_map(|line| paths(line)).find_map(|path| about_path(grants, path))
        } else if says(&ABSENCES) {
            let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            words.find(|word| word.contains('_') && machine.withholds(word)).map(|name| {
                format!("The sandbox withholds ${name}. To pass it, add it to `sandbox.env` in the policy.")
            })
        } else {
            None
        };
        hints.extend(hint.filter(|hint| !hints.contains(hint)));
        if hints.len() == MAX_HINTS {
            break;
        }
    }
    hints
}

/// Last first, since a shell's message starts with the program's own path.
fn paths(line: &str) -> impl Iterator<Item = &Path> {
    let words = line.rsplit(|c: char| c.is_whitespace() || "'\"`‘’():,".contains(c));
    words
        .filter(|word| word.len() > 1 && word.starts_with('/') && !word.starts_with("//"))
        .map(Path::new)
        .take(1)
}

fn about_path(grants: &Grants, path: &Path) -> Option<String> {
    let under = |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
    let key = if under(&grants.write) || path.starts_with("/proc") || path.starts_with("/sys") {
        return None;
    } else if under(&grants.read) || !path.exists() {
        "`sandbox.write`"
    } else {
        "`sandbox.read` (or `sandbox.write`)"
    };
    let existing = path.ancestors().find(|path| path.exists()).unwrap_or(path);
    let instead = if path.starts_with("/tmp") { ", or use $TMPDIR" } else { "" };
    Some(format!(
        "The sandbox denied {}. To allow it, add {} to {key} in the policy{instead}.",
        path.display(),
        existing.display()
    ))
}
