//! When things happened inside a verification, seen from outside it.

use std::time::{Duration, SystemTime};

use testkit::{Cmd, Run, tools};

/// A setup that says when it ran. A file for that would need `sandbox.write`, which makes runs take
/// turns.
pub const TIMED_SETUP: &str = "echo set up at $EPOCHREALTIME";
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
        let parse = |line: &str| {
            let (seconds, text) = line.split_once(' ').unwrap();
            (Duration::from_secs_f64(seconds.parse().unwrap()), text.to_owned())
        };
        Self(run.stdout.lines().map(parse).collect())
    }

    /// The time of each line that contains `text`.
    pub fn times(&self, text: &str) -> Vec<Duration> {
        self.0.iter().filter(|(_, line)| line.contains(text)).map(|(time, _)| *time).collect()
    }

    /// When each [`TIMED_SETUP`] whose output is shown ran.
    pub fn setups(&self) -> Vec<Duration> {
        let times = self.0.iter().filter_map(|(_, line)| line.split_once("set up at "));
        times.map(|(_, seconds)| Duration::from_secs_f64(seconds.parse().unwrap())).collect()
    }

    /// How long it was from the last line that contains `text` to the next line.
    pub fn took(&self, text: &str) -> Duration {
        let index = self.0.iter().rposition(|(_, line)| line.contains(text));
        let index = index.unwrap_or_else(|| panic!("the log does not say {text:?}"));
        self.0[index + 1].0 - self.0[index].0
    }

    /// From the start of the probed tree's build, or of its run if it needs none, to that run's end.
    pub fn probing(&self) -> Duration {
        let starts = self.times("with probes");
        starts[starts.len() - 1] - starts[0] + self.took("with probes")
    }
}

/// How often each side was built.
#[derive(Clone, Copy, Default)]
pub struct Builds {
    pub head: usize,
    pub base: usize,
    pub probed: usize,
}

impl Builds {
    pub fn count(log: &Timeline) -> Self {
        let on = |side| log.times(&format!("Running the policy's build on the {side}.")).len();
        Self { head: on("head"), base: on("base"), probed: on("head with probes") }
    }

    pub fn once_each(self) -> bool {
        (self.head, self.base) == (1, 1)
    }
}

impl std::fmt::Display for Builds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} + {}, and {} with probes", self.head, self.base, self.probed)
    }
}
