//! Finding the secrets that a change adds, by redaction's rules.
//!
//! A `sandbox.env` value counts against a change only if it is a password, or its variable's name
//! marks it as a credential.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};

use super::{known, redact};
use crate::git::{self, Git};
use crate::{OrFail, OrNotRun, Result};

/// Every file as text, whatever anyone's attributes or configuration say.
const DIFF: &str = "-c core.quotePath=false diff -M -U0 --text --no-color --no-ext-diff \
    --no-textconv --no-relative --no-prefix --submodule=short";
/// How much added text is held at once.
const WINDOW: usize = 1024 * 1024;
const MAX_LEAKS: usize = 50;

/// Each as `path:line (kind)`, never with its text. `what` is `--cached`, or two trees.
pub fn added_secrets(git: &Git, what: &[&str]) -> Result<Vec<String>> {
    let args: Vec<_> = DIFF.split_whitespace().chain(what.iter().copied()).chain(["--"]).collect();
    let mut child = git.command(&args).spawn().or_not_run("git")?;
    let leaks = child.stdout.take().map(|patch| scan(BufReader::new(patch))).transpose();
    let output = child.wait_with_output().or_fail("wait for git")?;
    if !output.status.success() {
        return Err(git::failure(&args, &output));
    }
    Ok(leaks.or_fail("read the diff")?.unwrap_or_default())
}

/// The secrets that must not be committed. A change may well name a region or a host that the
/// policy also passes in, so those are left out.
pub fn credentials(text: &[u8]) -> impl Iterator<Item = redact::Finding> + use<> {
    redact::find(text).into_iter().filter(|it| it.kind != known::PASSED)
}

/// Added lines that follow one another, since a private key spans several.
#[derive(Default)]
struct Added {
    path: String,
    /// The line that `text` starts on.
    line: usize,
    text: Vec<u8>,
    leaks: BTreeSet<(String, usize, &'static str)>,
}

impl Added {
    /// A file's name is committed too.
    fn scan_name(&mut self, path: &str) {
        let room = MAX_LEAKS.saturating_sub(self.leaks.len());
        for finding in credentials(path.as_bytes()).take(room) {
            self.leaks.insert((redact::text(path.trim()).into_owned(), 1, finding.kind));
        }
    }

    /// Scans the text, and forgets all but the last `keep` bytes.
    fn flush(&mut self, keep: usize) {
        let line_at =
            |end: usize| self.line + memchr::memchr_iter(b'\n', &self.text[..end]).count();
        let room = MAX_LEAKS.saturating_sub(self.leaks.len());
        for finding in credentials(&self.text).take(room) {
            self.leaks.insert((self.path.clone(), line_at(finding.range.start), finding.kind));
        }
        let done = self.text.len().saturating_sub(keep);
        self.line = line_at(done);
        self.text.drain(..done);
    }
}

fn scan(mut patch: impl BufRead) -> io::Result<Vec<String>> {
    let (mut added, mut piece) = (Added::default(), Vec::new());
    let (mut in_hunk, mut starts_line, mut adding) = (false, true, false);
    let mut header = String::new();
    while patch.by_ref().take(WINDOW as u64).read_until(b'\n', &mut piece)? > 0 {
        if starts_line {
            adding = in_hunk && piece[0] == b'+';
        }
        if adding {
            added.text.extend(&piece[usize::from(starts_line)..]);
            if added.text.len() > WINDOW {
                added.flush(redact::MAX_SECRET);
            }
        } else if starts_line && !(in_hunk && piece[0] == b'-') {
            added.flush(0);
            let line = String::from_utf8_lossy(&piece);
            if let Some(path) = line.strip_prefix("+++ ") {
                added.path = path.trim_end().to_owned();
            } else if let Some(path) = line.strip_prefix("rename to ") {
                added.scan_name(path);
            } else if line.starts_with("new file mode ") {
                // An empty file has no `+++` line. The header names it twice, with a space between.
                added.scan_name(header.get(header.len() / 2..).unwrap_or(&header));
            } else if let Some(paths) = line.strip_prefix("diff --git ") {
                (in_hunk, header) = (false, paths.trim_end().to_owned());
            } else if line.starts_with("@@ ") {
                let start = line.split('+').nth(1).and_then(|it| it.split([',', ' ']).next());
                (in_hunk, added.line) = (true, start.and_then(|it| it.parse().ok()).unwrap_or(0));
            } else {
                added.line += usize::from(line.starts_with(' '));
            }
        }
        starts_line = piece.ends_with(b"\n");
        piece.clear();
    }
    added.flush(0);
    Ok(added.leaks.iter().map(|(path, line, kind)| format!("{path}:{line} ({kind})")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaks(hunks: &str) -> Vec<String> {
        let patch = format!("diff --git a a\n--- a\n+++ a\n{hunks}");
        scan(patch.replace("TOKEN", &format!("ghp_{}", "Z9".repeat(18))).as_bytes()).unwrap()
    }

    #[test]
    fn only_added_lines_count_even_those_that_look_like_headers() {
        assert!(leaks("@@ -1 +1 @@ TOKEN\n-TOKEN\n+clean\n").is_empty());
        assert_eq!(leaks("@@ -1 +7,2 @@\n-x\n+y\n+++ TOKEN\n"), ["a:8 (GitHub token)"]);
    }

    #[test]
    fn a_secret_is_found_wherever_a_long_line_is_cut() {
        for before in (WINDOW - 45..WINDOW + 5).step_by(7) {
            let (head, tail) = (" ".repeat(before), " ".repeat(WINDOW));
            let found = leaks(&format!("@@ -0,0 +1,2 @@\n+x\n+{head}TOKEN{tail}\n"));
            assert_eq!(found, ["a:2 (GitHub token)"], "{before}");
        }
    }
}
