//! `proofrun-spawn keep`: write a record's proven checks to files that guard later changes.

use std::fs::{self, File};
use std::io::Write;

use clap::Args;
use proofrun_core::cli::log::{DIM, GOOD, PLAIN, Page};
use proofrun_core::cli::{Exit, Output, Outputs};
use proofrun_core::git::Git;
use proofrun_core::model::kept::{FOLDER, KeptChecks};
use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::record::{Source, Subject};
use proofrun_core::model::verdict::{CheckResult, Preparation};
use proofrun_core::model::{Slug, scope};
use proofrun_core::os::files;
use proofrun_core::{Error, OrFail, Result};

use super::proven_checks::{self, Sequence};
use super::record_source::RecordSource;

const HEADER: &str = "\
# A model wrote these checks, and proofrun replayed them. They now run on later changes, with no
# model. Each `expect` is the right behaviour.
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
    /// A path or glob that the checks guard. It can be repeated. Default: the change's projects and its other files, or `**` if the policy has no projects
    #[arg(long, value_name = "GLOB")]
    paths: Vec<String>,
}

/// One file of kept checks, before it is written.
struct Planned {
    path: String,
    /// Absent if the file already has these checks.
    text: Option<String>,
    kept: KeptChecks,
}

impl Keep {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (record, git) = (self.source.read()?, Git::here()?);
        let sequences = proven_checks::of(&record)?;
        let policy = working_policy(&git)?;
        // Every file is checked before any is written.
        let mut files = Vec::new();
        for sequence in sequences {
            files.push(self.plan(&git, &policy, &sequence, &files)?);
        }

        let mut page = Page::default();
        fs::create_dir_all(git.folder().join(FOLDER)).or_fail(format_args!("create {FOLDER}"))?;
        for Planned { path, text, kept } in &files {
            if let Some(text) = text {
                File::create_new(git.folder().join(path))
                    .and_then(|mut file| file.write_all(text.as_bytes()))
                    .or_fail(format_args!("write {path}"))?;
                page.line(&[(GOOD, "Wrote "), (PLAIN, path)]);
            } else {
                page.line(&[(PLAIN, path), (DIM, " already has these checks")]);
            }
            page.line(&[(PLAIN, &format!("  Its checks run on {}.", guarded_changes(kept)))]);
        }
        page.line(&[(
            DIM,
            "To guard other paths, edit the file's `paths`, or give `--paths` for a new file.",
        )]);
        if !policy.has_hash(&record.subject.policy) {
            let warning = "These checks were proven under another policy. Remove any `build`, \
                `setup` or `seed` that the policy now has, and try them with `doctor --run`.";
            page.line(&[(PLAIN, warning)]);
        }
        for result in record.results.iter().filter(|it| it.source == Source::Agent) {
            if !proven_checks::is_proven(&record, &result.check) {
                let why = match result.check.result {
                    _ if result.vacuous => "does not run the software",
                    CheckResult::Intended => "is meant to fail",
                    _ => "is a note",
                };
                page.line(&[(
                    DIM,
                    &format!("{:?} {why}, so its result is not kept.", result.check.name),
                )]);
            }
        }
        page.line(&[(PLAIN, "Read what was written, since a model wrote it, and then commit it.")]);
        outputs.set("files", Vec::from_iter(files.iter().map(|file| file.path.as_str())))?;
        outputs.show(&page).map(|()| Exit::Yes)
    }

    fn plan(
        &self,
        git: &Git,
        policy: &Policy,
        sequence: &Sequence<'_>,
        earlier: &[Planned],
    ) -> Result<Planned> {
        let kept = self.kept(git, policy, sequence)?;
        let name = self.name.clone().unwrap_or_else(|| Slug::nearest(sequence.name()));
        let mut path = format!("{FOLDER}/{name}.yml");
        if earlier.iter().any(|file| file.path == path) {
            path = format!("{FOLDER}/{name}-{}.yml", earlier.len() + 1);
        }
        policy.check_projects_of(&kept, &path).map_err(|error| {
            error.with_help("run `keep` on a branch whose policy has that project")
        })?;
        let text = format!("{HEADER}{}", kept.to_yaml());
        if KeptChecks::parse(text.as_bytes(), &path)? != kept {
            return Err(Error::system(format!("{path} would not be read back as it was written")));
        }
        if git.folder().join(&path).symlink_metadata().is_err() {
            return Ok(Planned { path, text: Some(text), kept });
        }
        // A person may have edited what the file guards, and that stands unless `--paths` is given.
        let is_same = |existing: &KeptChecks| {
            let KeptChecks { paths, whole_projects, .. } =
                if self.paths.is_empty() { existing } else { &kept }.clone();
            *existing == KeptChecks { paths, whole_projects, ..kept.clone() }
        };
        let existing = fs::read(git.folder().join(&path)).unwrap_or_default();
        match KeptChecks::parse(&existing, &path).ok().filter(is_same) {
            Some(existing) => Ok(Planned { path, text: None, kept: existing }),
            None => Err(Error::input(
                format!("{path} is already there, and holds something else"),
                "choose another name with `--name`, or remove that file first",
            )),
        }
    }

    fn kept(&self, git: &Git, policy: &Policy, sequence: &Sequence<'_>) -> Result<KeptChecks> {
        let Preparation { build, setup, seed, files } = sequence.preparation.clone();
        let subject = sequence.subject;
        let projects = sequence.projects.clone();
        let whole_projects = self.paths.is_empty() && !projects.is_empty();
        let paths = if self.paths.is_empty() {
            default_paths(git, subject, policy)?
        } else {
            self.paths.clone()
        };
        if paths.is_empty() && !whole_projects {
            return Err(Error::input(
                "the files that these checks guard are not known",
                "name them with `--paths`, or fetch the commit that was verified",
            ));
        }
        let checks = sequence.kept_checks();
        Ok(KeptChecks { paths, projects, whole_projects, build, setup, seed, files, checks })
    }
}

/// The policy that a kept file will be committed beside.
fn working_policy(git: &Git) -> Result<Policy> {
    let file = git.folder().join(policy::PATH);
    if !file.exists() {
        return Ok(Policy::default());
    }
    Policy::parse(&files::read(&file, policy::MAX_BYTES)?, policy::PATH)
}

fn default_paths(git: &Git, subject: &Subject, policy: &Policy) -> Result<Vec<String>> {
    let mut scope = subject.scope.clone();
    // A record of the first format names no paths, so git is asked.
    if scope.paths.is_empty() {
        let changed = git
            .merge_base(&subject.base, &subject.head)
            .and_then(|start| git.changed_paths(&start, &subject.head));
        scope.paths = scope::covering(&changed.unwrap_or_default(), &policy.skip)?;
    }
    scope.guarded_paths(policy)
}

/// Completes the sentence "Its checks run on ...".
fn guarded_changes(kept: &KeptChecks) -> String {
    if kept.paths == [scope::EVERYTHING] {
        return "every change that the policy does not skip".into();
    }
    let projects = kept.projects.iter().filter(|_| kept.whole_projects);
    let projects = projects.map(|name| format!("the project `{name}`"));
    let paths = kept.paths.iter().map(|path| format!("{path:?}"));
    format!("a change to {}", Vec::from_iter(projects.chain(paths)).join(", "))
}
