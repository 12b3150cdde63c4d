//! Noticing that a pipe hid the failure of a command in an agent's check, as `pytest | tail` does.
//!
//! The check is only watched, and still means what it does in plain bash. Turning `pipefail` on
//! would make stored checks fail on a change that has no fault, and would make others pass that
//! should not, such as `! ./fails | grep Traceback`.

use std::fs;
use std::ops::Range;
use std::path::Path;

use proofrun_core::agent::request::MAX_COMMAND;
use proofrun_core::evidence::HiddenFailure;
use proofrun_core::model::text;

use super::pipe_writers::with_hooks;

/// The most bytes of a command that a sentence quotes.
const MAX_QUOTED: usize = 300;

/// One run of one check. A writer that fails leaves an empty file in `$PROOFRUN_FILES`, whose name
/// says whether its reader had left, and has its place and status. So nothing is added to what the
/// check prints.
pub struct PipeWatch<'a> {
    script: &'a str,
    /// Absent if the script could not be rewritten.
    hooked: Option<String>,
    /// How the names of this watch's files start.
    prefix: String,
}

impl<'a> PipeWatch<'a> {
    /// `None` if the script has no pipe, or reads the statuses of its pipelines itself.
    pub fn of(script: &'a str) -> Option<Self> {
        if !script.replace("||", "").contains('|') || script.contains("PIPESTATUS") {
            return None;
        }
        let prefix = format!(".proofrun-{:x}-", fastrand::u64(..));
        // On the writing end of a pipe, `read -t 0` gives 0 only if the other end is closed.
        let hook = |Range { start, end }| {
            format!(
                "__proofrun_status=$?; case $__proofrun_status in 0 | 141) ;; *) \
                 read -t 0 <&1 && __proofrun_left=1 || __proofrun_left=0; [[ -o pipefail ]] || true \
                 >>\"$PROOFRUN_FILES/{prefix}$__proofrun_left-{start}-{end}-$__proofrun_status\" || true;; esac"
            )
        };
        let hooked = with_hooks(script, hook).filter(|hooked| hooked.len() <= MAX_COMMAND);
        Some(Self { script, hooked, prefix })
    }

    /// The text to give to `bash -c` in place of the script.
    pub fn bash(&self) -> &str {
        self.hooked.as_deref().unwrap_or(self.script)
    }

    /// The first writer that failed, preferring one whose reader was still there. `files` is the run's
    /// `$PROOFRUN_FILES`, which is tidied.
    pub fn finish(self, files: &Path) -> Option<HiddenFailure> {
        if self.hooked.is_none() {
            return (!self.script.contains("pipefail")).then_some(HiddenFailure::Unwatched);
        }
        let mut failures = Vec::new();
        for entry in fs::read_dir(files).into_iter().flatten().flatten() {
            if let Some(failure) = entry.file_name().to_str().and_then(|name| self.parse(name)) {
                failures.push(failure);
                let _ = fs::remove_file(entry.path());
            }
        }
        let (reader_had_left, start, end, exit) = failures.into_iter().min()?;
        let command = self.script.get(start..end)?.trim_end().trim_end_matches('\\').trim_end();
        let command = text::shorten(command, MAX_QUOTED).into();
        Some(HiddenFailure::Writer { command, exit, reader_had_left })
    }

    fn parse(&self, name: &str) -> Option<(bool, usize, usize, u8)> {
        let mut numbers = name.strip_prefix(&self.prefix)?.split('-');
        Some((
            numbers.next()? == "1",
            numbers.next()?.parse().ok()?,
            numbers.next()?.parse().ok()?,
            numbers.next()?.parse().ok()?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Output};

    use super::*;

    /// What was hidden, once the script has been seen to do just what it does when not watched.
    #[track_caller]
    fn watched(script: &str) -> Option<HiddenFailure> {
        let files = tempfile::tempdir().unwrap();
        let bash = |script: &str| -> Output {
            let mut command = Command::new("bash");
            command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin");
            command.env("PROOFRUN_FILES", files.path()).current_dir(&files);
            command.args(["-c", script]).output().unwrap()
        };
        let watch = PipeWatch::of(script)?;
        assert_eq!(bash(watch.bash()), bash(script), "{script}");
        let hidden = watch.finish(files.path());
        assert_eq!(fs::read_dir(&files).unwrap().count(), 0, "{script}");
        hidden
    }

    #[test]
    fn a_failed_writer_is_found_wherever_it_is_and_the_advice_clears_it() {
        for (pipeline, command, exit) in [
            ("@ | tail -5", "sh -c 'echo é; exit 3' 2>&1", 3),
            ("@ |& tail -5; echo done", "ls absent", 2),
            ("echo a | @ | wc -l", "grep b", 1),
            ("@ \\\n | cat", "{ echo a; false; }", 1),
            ("! @ | grep -q Traceback", "false", 1),
            ("@ | cat\nexit 4\nE\ntrue", "sh <<'E'", 4),
            ("set -eu; @ | cat; echo on", "false", 1),
            ("for n in 1 0; do @ | cat; done", "(exit $n)", 1),
        ] {
            for place in ["%", "f() { %\n}; f", "( %\n) 2>/dev/null", "x=$( %\n)"] {
                let script = place.replace('%', pipeline);
                let expected =
                    HiddenFailure::Writer { command: command.into(), exit, reader_had_left: false };
                assert_eq!(
                    watched(&script.replace('@', command)),
                    Some(expected.clone()),
                    "{script}"
                );
                let advice = expected.advice();
                if command.contains("<<") {
                    assert!(advice.starts_with("Run that command without the pipe."));
                    continue;
                }
                let mended = script.replace('@', advice.split('`').nth(1).unwrap());
                assert_eq!(watched(&mended), None, "{mended}");
            }
        }
    }

    #[test]
    fn sigpipe_and_statuses_that_the_script_sees_are_not_hidden() {
        for script in [
            "yes | head -1",
            "seq 1000000 | grep -q 5 && echo found",
            "echo a | false",
            "false || echo 'a | b'",
            "set -o pipefail; false | cat",
            "false | cat; echo exit ${PIPESTATUS[0]}",
            "(exit 7); echo $? | cat",
            "sleep 600 | cat & kill %1; wait",
        ] {
            assert_eq!(watched(script), None, "{script}");
        }
    }

    #[test]
    fn a_script_that_cannot_be_watched_needs_pipefail() {
        for script in ["false | cat\nfi".to_owned(), "true | true\n".repeat(200)] {
            assert_eq!(watched(&script), Some(HiddenFailure::Unwatched));
            assert_eq!(watched(&format!("set -o pipefail; {script}")), None);
        }
    }
}
