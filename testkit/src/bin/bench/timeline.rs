//! When things happened inside a verification, seen from outside it.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use testkit::{Cmd, Run, Value, World, json, tools};

const STAMP_LINES: &str =
    r#""$@" 2>&1 | while IFS= read -r line; do echo "$EPOCHREALTIME $line"; done"#;

/// The time since 1970, which is what bash's `$EPOCHREALTIME` gives too.
pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

/// Makes a command put the time before each line that it prints.
pub fn stamped(command: Cmd) -> Cmd {
    command.under(tools::path("bash"), ["-o", "pipefail", "-c", STAMP_LINES, "stamp"])
}

/// Lines of text, each with its time.
pub struct Timeline(Vec<(Duration, String)>);

impl Timeline {
    /// What a [`stamped`] command printed.
    pub fn of(run: &Run) -> Self {
        Self::parse(&run.stdout)
    }

    fn parse(text: &str) -> Self {
        let parse = |line: &str| {
            let (seconds, text) = line.split_once(' ').unwrap();
            (Duration::from_secs_f64(seconds.parse().unwrap()), text.to_owned())
        };
        Self(text.lines().map(parse).collect())
    }

    /// The time of each line that contains `text`.
    pub fn times(&self, text: &str) -> Vec<Duration> {
        self.0.iter().filter(|(_, line)| line.contains(text)).map(|(time, _)| *time).collect()
    }

    /// When the changed files began to be measured, and how long it was until the next line.
    pub fn measuring(&self) -> (Duration, Duration) {
        let index = self.0.iter().position(|(_, line)| line.contains("Measuring "));
        let index = index.expect("the changed files were measured");
        (self.0[index].0, self.0[index + 1].0 - self.0[index].0)
    }
}

/// A file outside the runs, in which a policy's scripts note when they ran.
pub struct Marks(PathBuf);

impl Marks {
    pub fn new(world: &World) -> Self {
        Self(world.write("marks/all", ""))
    }

    /// The policy's `sandbox`, which lets its scripts write the file.
    pub fn sandbox(&self) -> Value {
        json!({"write": [self.0.parent()]})
    }

    /// Bash that makes a mark.
    pub fn mark(&self, text: &str) -> String {
        format!("echo $EPOCHREALTIME {text} >>{}", self.0.display())
    }

    /// Bash that marks a build, with its commit unless it starts from a finished build.
    pub fn mark_build(&self) -> String {
        self.mark("build $(test -e ~/.built || git rev-parse HEAD; touch ~/.built)")
    }

    /// The marks since the last call.
    pub fn take(&self) -> Timeline {
        let text = fs::read_to_string(&self.0).unwrap();
        fs::write(&self.0, "").unwrap();
        Timeline::parse(&text)
    }
}

/// How often each side was built.
#[derive(Clone, Copy, Default)]
pub struct Builds {
    pub head: usize,
    pub base: usize,
    /// The builds that were repeated on the head's snapshot, to measure the changed files.
    pub repeats: usize,
}

impl Builds {
    pub fn count(marks: &Timeline, head: &str, base: &str) -> Self {
        let (head, base) = (marks.times(head).len(), marks.times(base).len());
        Self { head, base, repeats: marks.times("build").len() - head - base }
    }

    pub fn once_each(self) -> bool {
        (self.head, self.base) == (1, 1)
    }
}

impl std::fmt::Display for Builds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} + {}, and {} for measuring", self.head, self.base, self.repeats)
    }
}
