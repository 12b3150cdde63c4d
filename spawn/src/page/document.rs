//! Putting the page together, within its limit of size.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofrun_core::cli::log;
use proofrun_core::model::coverage_summary::CoverageSummary;
use proofrun_core::model::entry::{self, Entry, Kind};
use proofrun_core::model::figure::{Figure, MAX_PAGE};
use proofrun_core::model::record::{Label, Outcome, Record, Standing};
use proofrun_core::model::{text, wording};
use proofrun_core::os::files;
use proofrun_core::{Error, OrFail, Result};
use sha2::{Digest, Sha256};

use super::checks::{Check, Place};
use super::gallery::{Embedded, Gallery};
use super::patch::Patch;
use super::prose;
use crate::evaluate::Diff;
use crate::sandbox::RunContext;
use crate::sandbox::artifacts::{self, Artifact};

const NAME: &str = "report.html";
const STYLE: &str = include_str!("../../templates/report.css");
/// How many places that did not run are named.
const MAX_NOT_RUN: usize = 20;

#[derive(Clone, Copy)]
struct Room {
    /// The bytes of all images.
    images: u64,
    /// The bytes of one script, output or log.
    text: usize,
}

/// Each is tried in turn, until the page fits.
const ROOMS: [Room; 3] = [
    Room { images: 10 * 1024 * 1024, text: 32_000 },
    Room { images: 4 * 1024 * 1024, text: 2000 },
    Room { images: 0, text: 200 },
];

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
struct Document<'a> {
    record: &'a Record,
    checks: Vec<Check<'a>>,
    concerns: Vec<(Place, &'a str)>,
    /// The images that the checks saved.
    saved: Vec<Embedded>,
    coverage: Option<CoverageSummary>,
    patch: &'a Patch,
    /// The builds, setups, files and logs, each with its title.
    texts: Vec<(String, String)>,
}

/// Writes the page of a record that has been redacted, and returns its path. A page that cannot be
/// written costs no verdict.
pub fn write(context: &RunContext, record: &Record, diff: Option<&Diff>) -> Option<PathBuf> {
    let has_nothing_to_show = record.standing() == Standing::StandDown && record.results.is_empty();
    // A pass that is carried over keeps the page of the run that had its pictures.
    let is_uploaded = record.artifacts.as_ref().is_some_and(|it| it.page.is_some());
    if has_nothing_to_show || is_uploaded {
        return None;
    }
    log::say("Writing the report page.");
    let written = context.artifacts_folder().and_then(|folder| {
        let patch = diff.map(|diff| Patch::of(diff, record)).transpose()?.unwrap_or_default();
        let path = folder.join(NAME);
        files::replace(&path, fitted(record, &patch, folder)?)?;
        Ok(path)
    });
    written.inspect_err(|error| log::warn(&format!("there is no report page: {error}"))).ok()
}

fn fitted(record: &Record, patch: &Patch, folder: &Path) -> Result<String> {
    let (entries, artifacts) = (entry::entries(record), artifacts::list(folder));
    // A folder that is used again also holds what earlier runs saved.
    let started = UNIX_EPOCH + Duration::from_millis(record.created);
    let own: Vec<_> = artifacts.iter().filter(|it| it.modified >= started).collect();
    let paths: Vec<_> = own.iter().map(|it| it.name.display().to_string()).collect();
    for room in ROOMS {
        let mut gallery = Gallery::new(folder, &artifacts, room.images);
        let check = |entry| Check::of(entry, patch, &mut gallery, room.text);
        let checks = entries.iter().map(check).collect();
        let document = Document {
            record,
            checks,
            concerns: entry::concerns(record).map(|(at, it)| (Place::of(at, patch), it)).collect(),
            saved: Figure::of_saved(&paths).into_iter().map(|it| gallery.embed(it)).collect(),
            coverage: CoverageSummary::of_record(record),
            patch,
            texts: [scripts(record, &entries, room), logs(folder, &own, room)].concat(),
        };
        let html = document.render().or_fail("write the report page")?;
        // Nothing is removed, since that could join the halves of a secret.
        let html = html.replace(|c| !matches!(c, '\n' | '\r') && text::is_hidden(c), "\u{fffd}");
        if html.len() <= MAX_PAGE {
            return Ok(html);
        }
    }
    Err(Error::system(format!("it would be larger than {MAX_PAGE} bytes")))
}

fn scripts(record: &Record, entries: &[Entry<'_>], room: Room) -> Vec<(String, String)> {
    let mut all = wording::scripts(record, usize::MAX);
    for file in entries.iter().flat_map(|entry| entry.files) {
        let file = (file.path.as_str(), file.content.as_str());
        if !all.contains(&file) {
            all.push(file);
        }
    }
    let short =
        |(title, script): (&str, _)| (title.into(), text::shorten(script, room.text).into());
    all.into_iter().map(short).collect()
}

fn logs(folder: &Path, artifacts: &[&Artifact], room: Room) -> Vec<(String, String)> {
    let log = |artifact: &&Artifact| {
        let bytes = artifacts::read(folder, artifact)?;
        let short = text::shorten(&String::from_utf8_lossy(&bytes), room.text).into_owned();
        Some((artifact.name.display().to_string(), short))
    };
    artifacts.iter().filter(|it| it.name.starts_with("logs")).filter_map(log).collect()
}

/// The page's security policy allows only the style sheet that has this hash.
fn style_hash() -> String {
    STANDARD.encode(Sha256::digest(STYLE))
}

impl Document<'_> {
    fn class(&self) -> &'static str {
        match self.record.standing() {
            Standing::Pass | Standing::StandDown => "good",
            Standing::Untestable | Standing::Error => "unsure",
            Standing::Incorrect | Standing::Unresolved | Standing::BrokenPolicy => "bad",
        }
    }

    /// What to do about an error.
    fn help(&self) -> Option<String> {
        let Outcome::Error(error) = &self.record.outcome else { return None };
        error.help.as_deref().map(wording::sentence)
    }

    fn missing(&self) -> Option<&str> {
        self.record.verdict().map(|verdict| verdict.missing.trim()).filter(|it| !it.is_empty())
    }

    /// The checks of these kinds, each with its number.
    fn of_kinds(&self, kinds: &[Kind]) -> Vec<(usize, &Check<'_>)> {
        self.checks.iter().enumerate().filter(|(_, it)| kinds.contains(&it.entry.kind)).collect()
    }

    fn findings(&self) -> Vec<(usize, &Check<'_>)> {
        self.of_kinds(&[Kind::Failure, Kind::Note])
    }

    fn intended(&self) -> Vec<(usize, &Check<'_>)> {
        self.of_kinds(&[Kind::Intended])
    }

    /// Counts the checks that a pass rests on. Any other page leads with what went wrong.
    fn passes(&self) -> Option<String> {
        let count = self.of_kinds(&[Kind::Pass]).len();
        let is_shown = self.record.standing() == Standing::Pass && count > 0;
        is_shown.then(|| format!("{} passed.", text::count(count, "check")))
    }

    /// Whether a check has one of the two labels that do not explain themselves.
    fn has_new_or_unchanged(&self) -> bool {
        let mut labels = self.record.results.iter().filter_map(|result| result.label);
        labels.any(|label| matches!(label, Label::New | Label::Unchanged))
    }

    /// Whether what the checks saved may be evidence. A difference has pictures of its own.
    fn saved_is_evidence(&self) -> bool {
        self.checks.iter().any(|check| check.entry.is_finding() && check.differences.is_none())
    }

    /// The findings that are about this line of the file at this place in the diff.
    fn findings_at(&self, file: &usize, line: &usize) -> Vec<(usize, &Check<'_>)> {
        let anchor = Some(format!("line-{file}-{line}"));
        let findings = self.checks.iter().enumerate().take_while(|(_, it)| it.entry.is_finding());
        findings.filter(|(_, check)| check.place.anchor == anchor).collect()
    }

    /// A few words on how much of a file ran.
    fn state_of(&self, path: &str) -> Option<&str> {
        let files = &self.coverage.as_ref()?.files;
        files.iter().find(|(known, _)| known == path).map(|(_, state)| state.as_str())
    }

    fn not_run(&self) -> Vec<String> {
        self.coverage.iter().flat_map(|summary| summary.not_run_sentences(MAX_NOT_RUN)).collect()
    }
}
