//! Finding each finding's line, and the lines that ran, in the head.
//!
//! An agent counts the lines of the tree that it was given, which is the head merged into the base.
//! People read the head itself, on the diff or in their checkout.

use proofrun_core::cli::log;
use proofrun_core::model::coverage::{FileCoverage, Lines};
use proofrun_core::model::record::{HeadLine, Outcome, Record};
use proofrun_core::model::verdict::path_and_line;

use super::diff::Diff;

/// Fills in `head_lines`, for the record and for each failure that it has just proven, and has its
/// coverage count the head's lines.
pub fn add(record: &mut Record, diff: &Diff) {
    if let Some(coverage) = &mut record.coverage {
        let files = coverage.files.iter_mut().filter(|file| !file.version.is_empty());
        let files: Vec<_> = files.collect();
        let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        let versions = diff.versions_in_head(&paths).unwrap_or_default();
        for file in files {
            versions.get(&file.path).inspect(|version| renumber(file, version, diff));
        }
    }
    if diff.commits.tested == diff.head {
        return;
    }
    let Record { subject, outcome, failures, .. } = record;
    for failure in failures
        .iter_mut()
        .filter(|it| it.subject.tree == subject.tree && it.subject.head == subject.head)
    {
        failure.subject.head_lines = Vec::from_iter(moved(&failure.check.at, diff));
    }
    if let Outcome::Verdict(verdict) = outcome {
        let of_concerns = verdict.concerns.iter().map(|concern| &concern.at);
        let lines = verdict.checks.iter().map(|check| &check.at).chain(of_concerns);
        subject.head_lines = lines.filter_map(|at| moved(at, diff)).collect();
    }
}

/// If git no longer has the version that was run, the file keeps that one's numbers.
fn renumber(file: &mut FileCoverage, version: &str, diff: &Diff) {
    if file.version == version {
        return;
    }
    let Ok(patch) = diff.between_versions(&file.version, version) else { return };
    let after = |line: usize| Some(line_after(&patch, line.try_into().ok()?)? as usize);
    let moved = |Lines(first, last)| Some(Lines(after(first)?, after(last)?));
    file.ran = file.ran.iter().copied().filter_map(moved).collect();
    for missed in &mut file.missed {
        missed.lines = moved(missed.lines).unwrap_or(missed.lines);
    }
    file.version = version.to_owned();
}

/// Returns `None` if `at` names no line, or the head has that line at the same number.
fn moved(at: &str, diff: &Diff) -> Option<HeadLine> {
    let (path, tested) = path_and_line(at)?;
    let line = match diff.back_to_head(path) {
        Ok(patch) => line_after(&patch, tested),
        Err(error) => {
            log::warn(&format!("a finding's line could not be found in the head: {error}"));
            None
        }
    };
    (line != Some(tested)).then(|| HeadLine { at: at.to_owned(), line })
}

/// Where `line` is after a patch without context, or `None` if the patch may have removed it.
fn line_after(patch: &str, line: u32) -> Option<u32> {
    let range = |text: &str| {
        let (start, count) = text.get(1..)?.split_once(',').unwrap_or((&text[1..], "1"));
        start.parse::<i64>().ok().zip(count.parse::<i64>().ok())
    };
    let (line, mut shift) = (i64::from(line), 0);
    for header in patch.lines() {
        match header.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["Binary", "files", ..] => return None,
            ["@@", old, new, _] => {
                let ((start, removed), (_, added)) = (range(old)?, range(new)?);
                // A hunk that removes nothing names the line before its own.
                if line >= start + removed.max(1) {
                    shift += added - removed;
                } else if line >= start && removed > 0 {
                    return None;
                }
            }
            _ => {}
        }
    }
    (line + shift).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::line_after;

    #[test]
    fn a_line_moves_with_the_hunks_above_it_and_is_lost_inside_one() {
        let patch = "--- a/x\n+++ b/x\n@@ -0,0 +1,2 @@\n+a\n+@@ -1 +1 @@\n@@ -2,2 +3,0 @@ fn a\n-b\n-c\n\
                     @@ -5,0 +6 @@\n+d\n@@ -7 +8 @@\n-e\n+f\n";
        let lines: Vec<_> = (1..=8).map(|line| line_after(patch, line)).collect();
        assert_eq!(lines, [Some(3), None, None, Some(4), Some(5), Some(7), None, Some(9)]);
        assert_eq!(line_after("Binary files a/x and b/x differ\n", 1), None);
    }
}
