//! Telling, from a command's output, what the sandbox refused and which policy key would allow it.

use std::path::{Path, PathBuf};

use super::{Machine, python, variables};
use crate::sandbox::process::Grants;

const REFUSALS: [&str; 3] = ["permission denied", "eacces", "os error 13"];
const ABSENCES: [&str; 6] = ["unbound", "not set", "keyerror", "missing", "required", "undefined"];
/// Where installers put a project's dependencies, inside the project.
const INSTALLS: [&str; 3] = ["node_modules", ".venv", "venv"];
const MAX_HINTS: usize = 3;

pub fn denials(
    machine: &Machine,
    grants: &Grants,
    checkout: Option<&Path>,
    output: &str,
) -> Vec<String> {
    let mut hints = Vec::new();
    let lines: Vec<_> = output.lines().collect();
    for (index, line) in lines.iter().enumerate() {
        let says = |phrases: &[&str]| phrases.iter().any(|p| line.to_lowercase().contains(p));
        let hint = if says(&REFUSALS) {
            // Cargo names the path a few lines above the cause.
            let nearby = lines[index.saturating_sub(3)..=index].iter().rev();
            nearby.flat_map(|line| paths(line)).find_map(|path| about_path(machine, grants, path))
        } else if let Some(name) = sought(line) {
            machine
                .workspace
                .as_deref()
                .zip(checkout)
                .and_then(|(from, to)| left_out(from, to, name))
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

/// The program or package that a shell, Node or Python says it could not find.
fn sought(line: &str) -> Option<&str> {
    let endings = [": command not found", ": not found", ": No such file or directory"];
    let openings = ["Cannot find module ", "Cannot find package ", "No module named "];
    let program = endings.iter().find_map(|it| line.strip_suffix(it)?.rsplit(' ').next());
    let package = || openings.iter().find_map(|it| line.split_once(it)?.1.split(' ').next());
    let name = program.or_else(package)?.trim_matches('\'').trim_start_matches("./");
    Some(name).filter(|name| !name.is_empty() && !name.starts_with('/') && !name.contains(".."))
}

/// For something that works in the person's own folder, because they installed it there.
fn left_out(workspace: &Path, checkout: &Path, name: &str) -> Option<String> {
    let holds_it = |folder: &PathBuf| {
        let theirs = workspace.join(folder);
        let programs = ["", "bin", ".bin"].map(|part| theirs.join(part));
        Path::new(name).starts_with(folder) && workspace.join(name).exists()
            || programs
                .into_iter()
                .chain(python::libraries(&theirs))
                .any(|it| it.join(name).exists())
    };
    let on_path = variables::workspace_path(workspace);
    let prefixes = on_path.iter().filter_map(|bin| bin.parent());
    let installs = INSTALLS.iter().map(Path::new).chain(prefixes).map(Path::to_owned);
    // Installing a Python package often generates a module, such as its version.
    let modules =
        ["", "src/"].map(|root| PathBuf::from(format!("{root}{}.py", name.replace('.', "/"))));
    let generated =
        modules.into_iter().filter(|file| file.is_relative() && workspace.join(file).exists());
    let absent =
        installs.filter(holds_it).chain(generated).find(|it| !checkout.join(it).exists())?;
    Some(format!(
        "`{name}` comes from the workspace's {0}, which a fresh checkout lacks. Install it in `setup`, or add {0} to `cache` in the policy.",
        absent.display()
    ))
}

fn about_path(machine: &Machine, grants: &Grants, path: &Path) -> Option<String> {
    let under = |folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it) && it.exists());
    let key = if under(&grants.write) || path.starts_with("/proc") || path.starts_with("/sys") {
        return None;
    } else if let Some(part) = machine.workspace.as_ref().and_then(|it| path.strip_prefix(it).ok())
    {
        // Allowing it would give every run the workspace's code, whichever commit it is for.
        return Some(format!(
            "The sandbox denied {}, which is in the workspace. Use the checkout's own ./{}; if git ignores it, make it in `setup` or add it to `cache` in the policy.",
            path.display(),
            part.display()
        ));
    } else if under(&grants.read) || !path.exists() {
        "`sandbox.write`"
    } else {
        "`sandbox.read` (or `sandbox.write`)"
    };
    let existing = path.ancestors().find(|path| path.exists()).unwrap_or(path);
    let instead = if path.starts_with("/tmp") && !path.exists() { ", or use $TMPDIR" } else { "" };
    Some(format!(
        "The sandbox denied {}. To allow it, add {} to {key} in the policy{instead}.",
        path.display(),
        existing.display()
    ))
}
