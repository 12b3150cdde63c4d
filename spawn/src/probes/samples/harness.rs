use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::super::{Placement, ProbedFile, Source, Target, place};

/// Each character here means something in a string literal of some language.
const AWKWARD_FOLDER: &str = "hits 'a' \"b\" $c #{d} `e` \\ %s ??/ é✓";

pub struct Sample<'a> {
    pub path: &'a str,
    pub text: &'a str,
    /// Other files, which get no probes.
    pub beside: &'a [(&'a str, &'a str)],
    /// A shell command that builds and runs the sample. It ends by printing `done`.
    pub command: &'a str,
    pub entered: &'a [&'a str],
    pub not_entered: &'a [&'a str],
}

impl Sample<'_> {
    /// The sample behaves the same with probes, whether or not their folder exists, and whether or
    /// not they were hit before. Its hits are the ones that its comments give.
    #[track_caller]
    pub fn check(&self) {
        let scratch = tempfile::tempdir().unwrap();
        let hits = scratch.path().join(AWKWARD_FOLDER);
        let file = probed(self.path, None, self.text, hits.to_str().unwrap());
        let project = scratch.path().join("project");
        fs::create_dir(&project).unwrap();
        for (path, text) in self.beside {
            fs::write(project.join(path), text).unwrap();
        }

        let plain = self.output(&project, self.text.as_bytes());
        assert!(plain.contains("done\n"), "{plain}");
        assert_eq!(self.output(&project, &file.text), plain, "with no folder");
        fs::create_dir_all(&hits).unwrap();
        assert_eq!(self.output(&project, &file.text), plain, "at the first hits");
        assert_eq!(self.output(&project, &file.text), plain, "at later hits");

        let is_hit = |probe: usize| hits.join(format!("7-{probe}")).is_dir();
        self.check_statements(&file, is_hit);
        let names = |entered| {
            let functions = file.functions.iter().filter(|it| is_hit(it.probe) == entered);
            Vec::from_iter(functions.map(|it| it.name.as_str()))
        };
        assert_eq!((&names(true)[..], &names(false)[..]), (self.entered, self.not_entered));
        assert!(file.load.is_none_or(is_hit));
    }

    fn output(&self, project: &Path, text: &[u8]) -> String {
        fs::write(project.join(self.path), text).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", self.command]).current_dir(project).env_clear();
        for name in ["PATH", "HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
            shell.envs(env::var_os(name).map(|value| (name, value)));
        }
        let output = shell.env("LC_ALL", "C.UTF-8").output().unwrap();
        let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        format!("{out}\n{errors}\n{}", output.status)
    }

    #[track_caller]
    fn check_statements(&self, file: &ProbedFile, is_hit: impl Fn(usize) -> bool) {
        let mut found: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
        for statement in &file.statements {
            found.entry(*statement.lines.start()).or_default().push(match statement.probe {
                Some(probe) if is_hit(probe) => "ran",
                Some(_) => "missed",
                None => "bare",
            });
        }
        let mut faults = String::new();
        for (number, line) in (1..).zip(self.text.lines()) {
            let words = line.split_whitespace();
            let marks = Vec::from_iter(words.filter(|it| ["ran", "missed", "bare"].contains(it)));
            let found = found.remove(&number).unwrap_or_default();
            if found != marks {
                faults += &format!("\nline {number} has {found:?}: {line}");
            }
        }
        assert!(faults.is_empty(), "{faults}");
    }
}

pub fn placed(path: &str, old: Option<&str>, new: &str, folder: &str) -> Placement {
    let source = Source { path: Path::new(path), old: old.map(str::as_bytes), new: new.as_bytes() };
    place(source, Target { folder, file: 7 })
}

#[track_caller]
pub fn probed(path: &str, old: Option<&str>, new: &str, folder: &str) -> ProbedFile {
    match placed(path, old, new, folder) {
        Placement::Probed(file) => file,
        other => panic!("{other:?}"),
    }
}

/// The first lines of the statements that change when one piece of a text is replaced.
#[track_caller]
pub fn changed_lines(path: &str, old: &str, from: &str, to: &str) -> Vec<usize> {
    let file = probed(path, Some(old), &old.replace(from, to), "/hits");
    file.statements.iter().map(|statement| *statement.lines.start()).collect()
}

#[track_caller]
pub fn assert_unchanged(path: &str, old: &str, new: &str) {
    assert_eq!(placed(path, Some(old), new, "/hits"), Placement::Unchanged);
}
