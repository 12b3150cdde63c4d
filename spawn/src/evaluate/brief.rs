//! The prompt for a review. Each one stands alone, so a lost conversation loses nothing.

use proofrun_core::Result;
use proofrun_core::evidence::{Hearing, Rerun};
use proofrun_core::model::last_verdict::LastVerdict;
use proofrun_core::model::text::{self, fenced};
use proofrun_core::model::verdict::Preparation;
use proofrun_core::secrets::PREVIEW_HEADERS;
use proofrun_core::secrets::redact;

use super::candidate::Candidate;
use super::contract::Reading;
use super::differences;
use super::patch;
use super::starting_point::StartingPoint;
use crate::sandbox::RunContext;

const MAX_PATHS: usize = 3000;
const MAX_DIFF: usize = 80_000;
const MAX_DIFF_SINCE: usize = 10_000;
const MAX_MESSAGES: usize = 8000;
const MAX_OUTPUT: usize = 4000;
const BY_NAME: &str = "To use one in your verdict, give only its `name` and a `result`, and it brings \
    its own scripts and files. If one fails and is right to, its result is `intended`, with the reason \
    in `detail`.";
const FROM_LAST: &str = "You can start from the last verdict. \
    A draft or an answer with `\"from_last\": true` has the fields below, so it needs only `verdict`, \
    `summary` and what differs. Your `checks`, `files` and `untested` are added to these, and replace \
    any of the same name or path. These files are in $PROOFRUN_FILES already.";

pub struct Brief<'a> {
    pub context: &'a RunContext,
    pub candidate: &'a Candidate,
    pub hearing: &'a Hearing<'a>,
    pub earlier: &'a [Rerun],
    pub last_verdict: Option<&'a LastVerdict>,
    pub start: Option<&'a StartingPoint>,
    /// The section on a person's message.
    pub message: Option<&'a str>,
    /// Whether its readers can call `build`, `run` and `try`.
    pub has_tools: bool,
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
            differences::section(&self.hearing.differences()?),
            self.claim()?,
            self.change()?,
            self.contract()?,
            machine.to_owned(),
            self.policy(),
            self.candidate.selection.briefing(&self.context.policy),
            self.notes(),
            self.since_last_verdict()?,
            self.earlier(),
            self.concerns(),
            self.message.unwrap_or_default().to_owned(),
            self.answer(),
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
        let listed = patch::path_list(&Vec::from_iter(paths.iter().map(String::as_str)), MAX_PATHS);
        // The contract's section has the edits to that.
        let patch = self.patch(|path| !self.is_in_contract(path))?;
        Ok(format!(
            "# The change: {}\n\n{listed}\n\n`git diff {base} HEAD` gives whatever is left out here.\n{patch}",
            text::count(paths.len(), "path")
        ))
    }

    fn is_in_contract(&self, path: &str) -> bool {
        self.candidate.contract.edited.contains(path)
    }

    fn patch(&self, wanted: impl Fn(&str) -> bool) -> Result<String> {
        let diff = &self.candidate.diff;
        patch::section(&diff.since(&diff.commits.base), wanted, MAX_DIFF)
    }

    fn contract(&self) -> Result<String> {
        let Candidate { contract, diff, .. } = self.candidate;
        let has_base = self.candidate.no_base(self.context).is_none();
        let reading = if self.has_tools && has_base { Reading::OnBase } else { Reading::InBrief };
        let mut section = contract.briefing(diff, reading)?;
        if !contract.edited.is_empty() {
            let edits = self.patch(|path| self.is_in_contract(path))?;
            section += &format!("\n\nThe change edits it. This is its stated intent:\n{edits}");
        }
        Ok(section)
    }

    /// Both heads are taken on today's base, so that what a rebase brought in is left out.
    fn since_last_verdict(&self) -> Result<String> {
        let diff = &self.candidate.diff;
        let Some(LastVerdict { commit, .. }) = self.last_verdict else { return Ok(String::new()) };
        let changes = match diff.tree_with(commit) {
            Some(tree) if tree == diff.tree => "The change is the same now.".into(),
            Some(tree) => format!(
                "This is what its author has changed since. Look hardest at that.\n{}",
                patch::section(&diff.since(&tree), |_| true, MAX_DIFF_SINCE)?
            ),
            None => {
                "That commit is gone or no longer merges, so any of the change may be new.".into()
            }
        };
        Ok(format!("# Since the last verdict\n\nIt was about {}. {changes}", commit.short()))
    }

    fn concerns(&self) -> String {
        let concerns = self.last_verdict.iter().flat_map(|last| &last.concerns);
        let lines: Vec<_> = concerns.map(|it| format!("{} {}", it.at, it.text)).collect();
        if lines.is_empty() {
            return String::new();
        }
        format!(
            "# The last verdict's concerns\n\nRun each if you now can. In `concerns`, give those \
             that remain, at their present lines.\n{}",
            fenced(&lines.join("\n"))
        )
    }

    /// Each driver passes the schema on in its own way.
    fn answer(&self) -> String {
        let mut section = "# Your answer\n\nAnswer with one JSON object.".to_owned();
        section += &match self.has_tools {
            true => " Leave out its `commit`.".into(),
            false => format!(" Its `commit` is {}.", self.candidate.diff.head),
        };
        if let Some(StartingPoint { preparation, fields }) = self.start {
            section += &format!("\n\n{FROM_LAST}\n{}", fenced(&fields.to_string()));
            if !preparation.build.trim().is_empty() {
                section += &format!(
                    "\nYour runs are built with this until you call `build`:\n{}",
                    fenced(&preparation.build)
                );
            }
        }
        section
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
        if let Some(seed) = &self.context.policy.seed {
            parts.push(format!(
                "Its `seed` has made the data that every run starts with. A verdict is replayed on \
                 data that is seeded afresh, so rely on no id or date that is not fixed here.\n{}",
                fenced(seed)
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
            let Preparation { build, setup, seed, files } = preparation;
            for (name, script) in [("build", build), ("setup", setup), ("seed", seed)] {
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
        _ if rerun.why_unproven().is_some() => rerun.why_unproven().unwrap_or_default(),
        (true, _) => "passes now".to_owned(),
        (false, true) => {
            format!("is a proven failure that has not passed since. It {}", observed.describe())
        }
        (false, false) => format!("fails now. It {}", observed.describe()),
    };
    let expected = match check.same {
        true => "what the base does".to_owned(),
        false => format!("[{}]", text::quoted(&check.expect)),
    };
    let hidden = rerun.hidden().map(|it| format!(" But it {}. {}", it.describe(), it.advice()));
    format!(
        "{:?}, expecting {expected}, {now}.{}\n{}",
        check.name,
        hidden.unwrap_or_default(),
        fenced(&format!("$ {}\n{}", check.run, observed.evidence()))
    )
}
