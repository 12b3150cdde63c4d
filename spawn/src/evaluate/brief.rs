//! The prompt for a review. Each one stands alone, so a lost conversation loses nothing.

use proofrun_core::Result;
use proofrun_core::evidence::{Hearing, Rerun};
use proofrun_core::model::text::{self, fenced};
use proofrun_core::model::verdict::Preparation;
use proofrun_core::secrets::PREVIEW_HEADERS;
use proofrun_core::secrets::redact;

use super::candidate::Candidate;
use super::patch::Patch;
use crate::sandbox::RunContext;

const MAX_PATHS: usize = 3000;
const MAX_LEFT_OUT: usize = 200;
const MAX_DIFF: usize = 80_000;
const MAX_CONTRACT: usize = 120_000;
const MAX_MESSAGES: usize = 8000;
const MAX_OUTPUT: usize = 4000;
const BY_NAME: &str = "To use one in your verdict, give only its `name` and a `result`, and it brings \
    its own scripts and files. If one fails and is right to, its result is `intended`, with the reason \
    in `detail`.";

pub struct Brief<'a> {
    pub context: &'a RunContext,
    pub candidate: &'a Candidate,
    pub hearing: &'a Hearing<'a>,
    pub earlier: &'a [Rerun],
}

impl Brief<'_> {
    /// `machine` is the section on what runs have.
    pub fn write(&self, machine: &str) -> Result<String> {
        let (head, base) = (&self.candidate.diff.head, &self.candidate.diff.commits.base);
        let has_headers =
            self.context.policy.sandbox.env.iter().any(|name| name == PREVIEW_HEADERS);
        let headers = if has_headers {
            " Send it the headers in $PREVIEW_HEADERS, one to a line."
        } else {
            ""
        };
        let preview = self
            .context
            .preview
            .as_ref()
            .map(|url| format!("\nIt is deployed at $PREVIEW_URL, {url}.{headers}"));
        let sections = [
            format!(
                "Verify commit {head}, merged into the base {base}.{}",
                preview.unwrap_or_default()
            ),
            self.claim()?,
            self.change()?,
            self.contract()?,
            machine.to_owned(),
            self.policy(),
            self.candidate.selection.briefing(&self.context.policy),
            self.notes(),
            self.earlier(),
            // Each driver passes the schema on in its own way.
            format!("# Your answer\n\nAnswer with one JSON object. Its `commit` is {head}."),
        ];
        Ok(sections
            .into_iter()
            .filter(|section| !section.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n"))
    }

    fn claim(&self) -> Result<String> {
        let range = format!("{}..{}", self.candidate.diff.merge_base, self.candidate.diff.head);
        let claim = match &self.candidate.claim {
            Some(claim) => redact::text(claim).into_owned(),
            None => {
                let log = [
                    "rev-list",
                    "--no-merges",
                    "--no-commit-header",
                    "-n30",
                    "--format=%B",
                    &range,
                ];
                text::shorten(&redact::text(&self.candidate.diff.git.text(&log)?), MAX_MESSAGES)
                    .into_owned()
            }
        };
        Ok(format!("# What its author says\n\n{}", fenced(&claim)))
    }

    fn change(&self) -> Result<String> {
        let (paths, base) = (&self.candidate.diff.paths, &self.candidate.diff.commits.base);
        let mut listed = fenced(&paths[..paths.len().min(MAX_PATHS)].join("\n"));
        if paths.len() > MAX_PATHS {
            listed += &format!(
                "\nThis list is shortened. `git diff --name-only {base} HEAD` gives all of it."
            );
        }
        let patch = self.patch(&[])?;
        Ok(format!("# The change: {}\n\n{listed}\n\n{patch}", text::count(paths.len(), "path")))
    }

    /// The diff of `paths`, or of all if there are none.
    fn patch(&self, paths: &[&str]) -> Result<String> {
        let Patch { text, has_moves, left_out } = self.candidate.diff.patch(paths, MAX_DIFF)?;
        let mut parts = vec![fenced(&text)];
        if has_moves {
            parts.push(
                "Lines marked `<` were moved, unchanged, to where they are marked `>`.".into(),
            );
        }
        if !left_out.is_empty() {
            let (base, listed) =
                (&self.candidate.diff.commits.base, left_out.len().min(MAX_LEFT_OUT));
            parts.push(format!(
                "This diff is shortened by {}. Read one with `git diff {base} HEAD -- PATH`. {}\n{}",
                text::count(left_out.len(), "whole file"),
                if listed < left_out.len() { "The first are:" } else { "They are:" },
                fenced(&left_out[..listed].join("\n"))
            ));
        }
        Ok(parts.join("\n"))
    }

    fn contract(&self) -> Result<String> {
        let Some((commit, paths)) = &self.candidate.contract.trusted else {
            return Ok(String::new());
        };
        let (mut section, mut room) =
            ("# The contract, from the default branch".to_owned(), MAX_CONTRACT);
        for path in paths.iter().take(MAX_PATHS) {
            let file =
                if room > 0 { self.candidate.diff.git.file(commit, path, room)? } else { None };
            match file.filter(|bytes| bytes.len() <= room) {
                Some(bytes) => {
                    room -= bytes.len();
                    section += &format!(
                        "\n\n{path}:\n{}",
                        fenced(&redact::excerpt(&bytes, 0..bytes.len()))
                    );
                }
                None => {
                    section += &format!(
                        "\n\n{path} is left out for its size. Read it with `git show {commit}:{path}`."
                    )
                }
            }
        }
        if !self.candidate.contract.edited.is_empty() {
            let edited: Vec<_> =
                self.candidate.contract.edited.iter().take(200).map(String::as_str).collect();
            let edits = self.patch(&edited)?;
            section += &format!("\n\nThe change edits it. This is its stated intent:\n{edits}");
        }
        Ok(section)
    }

    fn notes(&self) -> String {
        let notes = [self.hearing.remarks(), self.context.notes()].concat();
        if notes.is_empty() { String::new() } else { format!("# Notes\n\n{}", notes.join("\n\n")) }
    }

    fn policy(&self) -> String {
        let mut parts = Vec::new();
        if let Some(build) = &self.context.policy.build {
            parts.push(format!(
                "Its `build` has run, and runs before yours. Do not repeat it.\n{}",
                fenced(build)
            ));
        }
        if let Some(setup) = &self.context.policy.setup {
            parts.push(format!(
                "Its `setup` has run, and runs before yours. Do not repeat it.\n{}",
                fenced(setup)
            ));
        }
        if !self.hearing.policy_results().is_empty() {
            let checks = self
                .hearing
                .policy_results()
                .iter()
                .map(|it| format!("# {}\n{}", it.check.name, it.check.run));
            parts.push(format!(
                "Its own checks pass. Look beyond them.\n{}",
                fenced(&checks.collect::<Vec<_>>().join("\n"))
            ));
        }
        if parts.is_empty() {
            String::new()
        } else {
            format!("# The policy\n\n{}", parts.join("\n\n"))
        }
    }

    /// The checks that earlier records carry, each under the scripts and files that it runs after.
    pub fn earlier(&self) -> String {
        let mut preparations: Vec<&Preparation> = Vec::new();
        for rerun in self.earlier {
            if !preparations.contains(&&rerun.suite.preparation) {
                preparations.push(&rerun.suite.preparation);
            }
        }
        if preparations.is_empty() {
            return String::new();
        }
        let mut parts = vec![format!("# Earlier checks, run again on this commit\n\n{BY_NAME}")];
        for preparation in preparations {
            let Preparation { build, setup, files } = preparation;
            for (name, script) in [("build", build), ("setup", setup)] {
                if !script.trim().is_empty() {
                    parts.push(format!("With this {name}:\n{}", fenced(script)));
                }
            }
            for file in files {
                parts.push(format!("With the file {:?}:\n{}", file.path, fenced(&file.content)));
            }
            let reruns = self.earlier.iter().filter(|it| it.suite.preparation == *preparation);
            parts.extend(reruns.map(earlier_check));
        }
        parts.join("\n\n")
    }
}

fn earlier_check(rerun: &Rerun) -> String {
    let check = rerun.check();
    let observed = rerun.observed().shortened(check, MAX_OUTPUT);
    let now = match (rerun.passes(), rerun.stands) {
        (true, _) => "passes now".to_owned(),
        (false, true) => {
            format!("is a proven failure that has not passed since. It {}", observed.describe())
        }
        (false, false) => format!("fails now. It {}", observed.describe()),
    };
    let hidden = rerun.hidden().map(|it| format!(" But it {}. {}", it.describe(), it.advice()));
    format!(
        "{:?}, expecting [{}], {now}.{}\n{}",
        check.name,
        text::quoted(&check.expect),
        hidden.unwrap_or_default(),
        fenced(&format!("$ {}\n{}", check.run, observed.output))
    )
}
