//! What a finished command did, and assertions on it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

/// A finished command. Assertions chain, and a failing one shows everything it printed.
#[derive(Clone, Debug)]
pub struct Run {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// For the bench. Tests do not assert on time.
    pub elapsed: Duration,
    pub stdout: String,
    pub stderr: String,
    /// `$GITHUB_OUTPUT` as written, after [`Cmd::in_actions`](crate::Cmd::in_actions).
    pub output_file: String,
    /// `$GITHUB_STEP_SUMMARY`, likewise.
    pub summary: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit {code}\n{self}");
        self
    }

    /// Asserts that either stream contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "expected it to say {text:?}\n{self}");
        self
    }

    /// Asserts that `text` is in neither stream, nor the outputs, nor the summary.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let places = [&self.stdout, &self.stderr, &self.output_file, &self.summary];
        assert!(!places.iter().any(|place| place.contains(text)), "it said {text:?}\n{self}");
        self
    }

    /// Stdout, then stderr.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }

    /// The step outputs, read as the Actions runner reads them.
    #[track_caller]
    pub fn outputs(&self) -> BTreeMap<String, String> {
        let mut outputs = BTreeMap::new();
        let mut lines = self.output_file.lines();
        while let Some(line) = lines.next() {
            let block = line.split_once("<<").filter(|(name, _)| !name.contains('='));
            if let Some((name, end)) = block {
                assert!(lines.clone().any(|line| line == end), "{name} never ends\n{self}");
                let value: Vec<_> = lines.by_ref().take_while(|line| *line != end).collect();
                outputs.insert(name.to_owned(), value.join("\n"));
            } else if let Some((name, value)) = line.split_once('=') {
                outputs.insert(name.to_owned(), value.to_owned());
            } else {
                assert!(line.is_empty(), "{line:?} is not an output\n{self}");
            }
        }
        outputs
    }

    /// One step output. As in a workflow, one that was not set is empty.
    #[track_caller]
    pub fn output(&self, name: &str) -> String {
        self.outputs().remove(name).unwrap_or_default()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20_000;
        writeln!(f, "$ {:.2000}\nexit: {:?}", self.command, self.code)?;
        for (name, text) in [
            ("stdout", &self.stdout),
            ("stderr", &self.stderr),
            ("outputs", &self.output_file),
            ("summary", &self.summary),
        ] {
            let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN))..];
            if !tail.is_empty() {
                writeln!(f, "--- {name}\n{tail}")?;
            }
        }
        Ok(())
    }
}
