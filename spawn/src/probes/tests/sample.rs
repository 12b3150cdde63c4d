//! Runs a sample with and without its probes.
//!
//! A sample says what to expect. After `~~`, a line has a word for each statement that starts on
//! it: `hit`, `missed`, or `unprobed`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

use super::super::{PAGE_PREFIX, ProbedFile, Source, Target, place};

const FILE: usize = 7;

pub struct Sample {
    root: TempDir,
    name: &'static str,
    text: String,
    pub probed: ProbedFile,
}

impl Sample {
    /// Probes every statement of a new file.
    #[track_caller]
    pub fn new(name: &'static str, text: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let hits = hits_in(root.path());
        let source = Source { path: Path::new(name), old: None, new: text.as_bytes() };
        let target = Target { folder: hits.to_str().unwrap(), file: FILE };
        let probed = super::probed(place(source, target));
        for (side, text) in [("plain", text.as_bytes()), ("probed", &probed.text)] {
            fs::create_dir(root.path().join(side)).unwrap();
            fs::write(root.path().join(side).join(name), text).unwrap();
        }
        fs::create_dir(hits).unwrap();
        Self { root, name, text: text.into(), probed }
    }

    /// Puts a file with no probes beside the sample.
    pub fn add(&self, name: &str, text: &str) {
        for side in ["plain", "probed"] {
            fs::write(self.root.path().join(side).join(name), text).unwrap();
        }
    }

    /// Runs a command on both sides, checks that it behaves alike, and returns what it printed.
    #[track_caller]
    pub fn run(&self, program: &str, arguments: &[&str]) -> String {
        let [plain, probed] = ["plain", "probed"].map(|side| self.output(side, program, arguments));
        assert_eq!(plain, probed, "{} behaves otherwise with probes", self.name);
        assert_eq!(String::from_utf8_lossy(&plain.stderr), "");
        String::from_utf8(plain.stdout).unwrap()
    }

    /// Checks the hits of a shell command that prints `done`, and that it also runs alike
    /// with no folder for them.
    #[track_caller]
    pub fn check(&self, command: &str, entered: &[&str], missed: &[&str]) {
        let output = self.run("sh", &["-c", command]);
        assert!(output.contains("done\n"), "{output}");
        self.assert_hits(entered, missed);
        self.remove_hits();
        self.run("sh", &["-c", command]);
    }

    /// Runs a command that prints a page's console, and counts the hits in that.
    pub fn run_page(&self, program: &str, arguments: &[&str]) -> String {
        let console = String::from_utf8(self.output("probed", program, arguments).stdout).unwrap();
        let (hits, others): (Vec<_>, Vec<_>) =
            console.lines().partition(|line| line.starts_with(PAGE_PREFIX));
        for hit in hits {
            // This fails if a probe has reported twice.
            fs::create_dir(hits_in(self.root.path()).join(&hit[PAGE_PREFIX.len()..])).unwrap();
        }
        others.join("\n")
    }

    fn output(&self, side: &str, program: &str, arguments: &[&str]) -> Output {
        let mut command = Command::new(testkit::tools::path(program));
        command.args(arguments).current_dir(self.root.path().join(side)).output().unwrap()
    }

    /// Takes away the folder for hits, which a build does not have.
    pub fn remove_hits(&self) {
        fs::remove_dir_all(hits_in(self.root.path())).unwrap();
    }

    pub fn is_hit(&self, probe: usize) -> bool {
        hits_in(self.root.path()).join(format!("{FILE}-{probe}")).is_dir()
    }

    /// Checks each statement against the sample's words, and which functions were entered.
    #[track_caller]
    pub fn assert_hits(&self, entered: &[&str], missed: &[&str]) {
        for (text, line) in self.text.lines().zip(1..) {
            let words = text.split_once("~~").map_or("", |(_, words)| words);
            let words = words.split("*/").next().unwrap_or_default();
            let here = self.probed.statements.iter().filter(|it| *it.lines.start() == line);
            let found = here.map(|statement| match statement.probe {
                Some(probe) if self.is_hit(probe) => "hit",
                Some(_) => "missed",
                None => "unprobed",
            });
            assert_eq!(found.collect::<Vec<_>>().join(" "), words.trim(), "line {line}: {text}");
        }
        let names = |is_hit| {
            let functions = self.probed.functions.iter();
            let chosen = functions.filter(|function| self.is_hit(function.probe) == is_hit);
            chosen.map(|function| function.name.as_str()).collect::<Vec<_>>()
        };
        assert_eq!(names(true), entered);
        assert_eq!(names(false), missed);
        assert!(self.probed.load.is_none_or(|load| self.is_hit(load)), "the load was not seen");
    }
}

/// Its name has characters that each language must escape.
fn hits_in(root: &Path) -> PathBuf {
    root.join("hits '\"\\%${é😀}")
}
