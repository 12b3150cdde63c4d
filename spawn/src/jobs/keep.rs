//! `proofrun-spawn keep`: write a record's proven checks to files that guard later changes.

use std::fs::{self, File};
use std::io::Write;

use clap::Args;
use proofrun_core::cli::log::{DIM, GOOD, PLAIN, Page};
use proofrun_core::cli::{Exit, Output, Outputs};
use proofrun_core::git::Git;
use proofrun_core::model::Slug;
use proofrun_core::model::kept::{FOLDER, KeptChecks};
use proofrun_core::model::policy::{Policy, PolicyCheck};
use proofrun_core::model::record::{Evidence, Record, Source, Subject};
use proofrun_core::model::scope;
use proofrun_core::model::verdict::{Check, CheckResult, Preparation};
use proofrun_core::{Error, OrFail, Result};

use super::record_source::RecordSource;

const HEADER: &str = "\
# A model wrote these checks, and proofrun replayed them. They now run, with no model, on each
# change to `paths`. Each `expect` is the right behaviour.
";

pub const OUTPUTS: [Output; 1] =
    [Output { name: "files", help: "The files that hold the record's checks" }];

#[derive(Args)]
pub struct Keep {
    #[command(flatten)]
    source: RecordSource,
    /// The file's name, without `.yml`. Default: that of its first check
    #[arg(long)]
    name: Option<Slug>,
    /// A path or glob that the checks guard. It can be repeated. Default: the change's files
    #[arg(long, value_name = "GLOB")]
    paths: Vec<String>,
}

/// Checks that ran one after another, with what they needed.
struct Sequence<'a> {
    subject: &'a Subject,
    preparation: Preparation,
    checks: Vec<&'a Check>,
}

impl Keep {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (record, git) = (self.source.read()?, Git::here()?);
        // Every file is checked before any is written.
        let mut files: Vec<(String, String, bool)> = Vec::new();
        for sequence in proven(&record)? {
            let kept = self.kept(&git, &sequence)?;
            let first = sequence.checks.iter().find(|it| it.fails()).unwrap_or(&sequence.checks[0]);
            let name = self.name.clone().unwrap_or_else(|| Slug::nearest(&first.name));
            let mut path = format!("{FOLDER}/{name}.yml");
            if files.iter().any(|(taken, ..)| *taken == path) {
                path = format!("{FOLDER}/{name}-{}.yml", files.len() + 1);
            }
            let text = format!("{HEADER}{}", kept.to_yaml());
            if KeptChecks::parse(text.as_bytes(), &path)? != kept {
                return Err(Error::system(format!(
                    "{path} would not be read back as it was written"
                )));
            }
            let is_there = git.folder().join(&path).symlink_metadata().is_ok();
            let existing = fs::read(git.folder().join(&path)).unwrap_or_default();
            if is_there && KeptChecks::parse(&existing, &path).ok() != Some(kept) {
                return Err(Error::input(
                    format!("{path} is already there, and holds something else"),
                    "choose another name with `--name`, or remove that file first",
                ));
            }
            files.push((path, text, is_there));
        }

        let mut page = Page::default();
        fs::create_dir_all(git.folder().join(FOLDER)).or_fail(format_args!("create {FOLDER}"))?;
        for (path, text, is_there) in &files {
            if *is_there {
                page.line(&[(PLAIN, path), (DIM, " already has these checks")]);
                continue;
            }
            File::create_new(git.folder().join(path))
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .or_fail(format_args!("write {path}"))?;
            page.line(&[(GOOD, "Wrote "), (PLAIN, path)]);
        }
        for result in record.results.iter().filter(|it| it.source == Source::Agent) {
            if !is_proven(&record, &result.check) {
                let why = if result.vacuous { "does not run the software" } else { "is a note" };
                page.line(&[(DIM, &format!("Left out {:?}, which {why}.", result.check.name))]);
            }
        }
        page.line(&[(PLAIN, "Read what was written, since a model wrote it, and then commit it.")]);
        outputs.set("files", Vec::from_iter(files.iter().map(|(path, ..)| path.as_str())))?;
        outputs.show(&page).map(|()| Exit::Yes)
    }

    fn kept(&self, git: &Git, sequence: &Sequence<'_>) -> Result<KeptChecks> {
        let Preparation { build, setup, files } = sequence.preparation.clone();
        let right_behaviour = |check: &&Check| PolicyCheck {
            name: check.name.clone(),
            run: check.run.clone(),
            expect: check.expect.clone(),
            exit: check.exit,
            ..PolicyCheck::default()
        };
        Ok(KeptChecks {
            paths: self.paths(git, sequence.subject)?,
            projects: sequence.subject.scope.projects.clone(),
            build,
            setup,
            files,
            checks: sequence.checks.iter().map(right_behaviour).collect(),
        })
    }

    /// A record of the first format names no paths, so git is asked.
    fn paths(&self, git: &Git, subject: &Subject) -> Result<Vec<String>> {
        if let Some(paths) =
            [&self.paths, &subject.scope.paths].into_iter().find(|it| !it.is_empty())
        {
            return Ok(paths.clone());
        }
        let changed = git
            .merge_base(&subject.base, &subject.head)
            .and_then(|start| git.changed_paths(&start, &subject.head));
        let paths = scope::covering(&changed.unwrap_or_default(), &Policy::default().skip)?;
        if paths.is_empty() {
            return Err(Error::input(
                "the files that these checks guard are not known",
                "name them with `--paths`, or fetch the commit that was verified",
            ));
        }
        Ok(paths)
    }
}

fn is_proven(record: &Record, check: &Check) -> bool {
    check.result != CheckResult::Note
        && !record.results.iter().any(|result| result.vacuous && result.check == *check)
}

/// The verdict's checks, and each earlier failure that they do not include.
fn proven(record: &Record) -> Result<Vec<Sequence<'_>>> {
    if record.evidence != Evidence::Replayed {
        return Err(Error::input(
            "the record is a claim, whose checks proofrun has not replayed",
            "verify the change with `proofrun-spawn`, and keep that record",
        ));
    }
    let of_verdict = record.verdict().map(|verdict| {
        let results = record.results.iter().filter(|result| result.source == Source::Agent);
        let checks = results.map(|result| &result.check).collect();
        Sequence { subject: &record.subject, preparation: verdict.preparation(), checks }
    });
    let of_failures = record.failures.iter().map(|failure| Sequence {
        subject: &failure.subject,
        preparation: failure.preparation.clone(),
        checks: failure.before.iter().chain([&failure.check]).collect(),
    });
    let mut sequences: Vec<Sequence<'_>> = Vec::new();
    for mut next in of_verdict.into_iter().chain(of_failures) {
        next.checks.retain(|check| is_proven(record, check));
        if next.subject.preview.is_some() && !next.checks.is_empty() {
            return Err(Error::input(
                "these checks ran against a preview, which a later change may not have",
                "copy those that you want into the policy's `checks`",
            ));
        }
        let includes = |all: &[&Check], some: &[&Check]| some.iter().all(|it| all.contains(it));
        let mut alike = sequences.iter_mut().filter(|it| it.preparation == next.preparation);
        match alike
            .find(|it| includes(&it.checks, &next.checks) || includes(&next.checks, &it.checks))
        {
            Some(known) if known.checks.len() < next.checks.len() => *known = next,
            None if !next.checks.is_empty() => sequences.push(next),
            _ => {}
        }
    }
    if sequences.is_empty() {
        return Err(Error::input(
            "the record has no check that an agent proved",
            "keep the record of a verification in which an agent gave a verdict",
        ));
    }
    Ok(sequences)
}
