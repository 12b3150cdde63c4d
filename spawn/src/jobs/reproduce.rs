//! `proofrun-spawn replay`: run a record's checks on one's own checkout, with no model or key.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use proofrun_core::agent::flags::ChangeArgs;
use proofrun_core::agent::request::SandboxMode;
use proofrun_core::cli::log::{self, Page};
use proofrun_core::cli::{Exit, Output, Outputs, report};
use proofrun_core::model::history::History;
use proofrun_core::model::network::Endpoint;
use proofrun_core::model::record::{Record, Replayed, Source};
use proofrun_core::model::verdict::CheckResult;
use proofrun_core::model::{line, text};
use proofrun_core::os::files;
use proofrun_core::{Cause, Error, Result};

use crate::evaluate::Candidate;
use crate::replay::earlier::{self, Rerun};
use crate::replay::{Builds, Plan, account, policy_checks};
use crate::sandbox::RunContext;

/// This leaves room for a thousand comments of the greatest length that GitHub allows.
const MAX_STDIN: usize = 64 * 1024 * 1024;
const MIN_DIGEST: usize = 12;

pub const OUTPUTS: [Output; 2] = [
    Output { name: "passed", help: "How many checks passed" },
    Output { name: "failed", help: "How many checks failed" },
];

#[derive(Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Reproduce {
    /// The record, as JSON or as a line
    #[arg(long, value_name = "FILE", group = "source")]
    record_file: Option<PathBuf>,
    /// The record's line
    #[arg(long, value_name = "LINE", group = "source")]
    record: Option<String>,
    /// Find the record with this digest on stdin, such as in `gh pr view --json comments`
    #[arg(long, value_name = "HEX", group = "source")]
    digest: Option<String>,
    /// What to merge into, and where the policy is. Default: the default branch
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The commit to run the checks on. Default: the working tree
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// A policy file to use in place of the base's
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// What checks get as $PREVIEW_URL. Default: the record's
    #[arg(long, value_name = "URL")]
    preview_url: Option<String>,
    /// `true` gives each run its own namespaces, `files` uses Landlock alone, and `false` is no sandbox
    #[arg(long, value_name = "MODE", default_value = "true")]
    sandbox: SandboxMode,
    /// What runs may reach besides the policy's `sandbox.services`, such as `localhost:5432`
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    services: Vec<Endpoint>,
}

impl Reproduce {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let record = self.record()?;
        let preview_url = self.preview_url.or(record.subject.preview.clone());
        let args = ChangeArgs {
            base: self.base,
            head: self.head,
            policy: self.policy,
            preview_url,
            ..Default::default()
        };
        let change = args.resolve(None)?;
        let (git, policy) =
            (change.git()?, change.trusted.policy()?.with_services(&self.services)?);
        let candidate = Candidate::of(&git, &change, &policy)?;
        let limit = Duration::from_secs_f64(policy.limits.minutes * 60.0);
        let mut context = RunContext::new(Some(&git), policy, self.sandbox, limit)?;
        context.preview = change.preview;
        let builds = Builds::default();
        let replayer = candidate.replayer(&context, &builds, History::default());

        let mut results: Vec<Replayed> = Vec::new();
        if record.results.iter().any(|result| result.source == Source::Policy) {
            let checks = policy_checks(&context.policy);
            let plan = Plan::of_policy(&checks);
            let trial = replayer.first_on_head(plan)?;
            if let Some((step, failure)) = trial.stopped() {
                let message = format!("{} failed. {}", step.name(), account(&failure.observed));
                return Err(Error::new(
                    Cause::Setup,
                    message,
                    "fix the change, or install what that needs",
                ));
            }
            results = plan.results(&trial, None);
        }
        let reruns =
            earlier::rerun(&replayer, earlier::agents_evidence(&record), &record.failures)?;
        results.extend(reruns.into_iter().flat_map(Rerun::worst_results));
        if results.is_empty() {
            return Err(Error::input(
                "the record has no check to run",
                "verify the change with `proofrun-spawn`",
            ));
        }
        context.notes().iter().for_each(|note| log::say(note));
        context
            .artifacts()
            .inspect(|path| log::say(&format!("Artifacts are in {}", path.display())));
        show(&results, outputs)?;
        if results.iter().any(|result| result.observed.timed_out()) {
            return Err(context.timed_out("a check"));
        }
        let blocks = |it: &Replayed| !it.observed.passed() && it.check.result != CheckResult::Note;
        Ok(if results.iter().any(blocks) { Exit::No } else { Exit::Yes })
    }

    fn record(&self) -> Result<Record> {
        let Some(digest) = self.digest.as_deref().map(str::to_lowercase) else {
            let from_line = || line::decode(self.record.as_deref().unwrap_or_default());
            return self.record_file.as_deref().map_or_else(from_line, files::read_record);
        };
        let help = "copy the command from proofrun's comment as it is now";
        if digest.len() < MIN_DIGEST {
            return Err(Error::input(
                format!("`--digest` needs at least {MIN_DIGEST} hex digits"),
                help,
            ));
        }
        // Anyone can post a record. The digest picks the one that the gate stored.
        let input = files::read_text(Path::new("-"), MAX_STDIN)?;
        let found = line::find_all(&input).find(|line| line::digest(line).starts_with(&digest));
        line::decode(found.ok_or_else(|| {
            Error::input(format!("no record on stdin has the digest {digest}"), help)
        })?)
    }
}

fn show(results: &[Replayed], outputs: &mut Outputs) -> Result<()> {
    let mut page = Page::default();
    for result in results {
        report::check(&mut page, &result.check, &result.observed, None);
    }
    let failed = results.iter().filter(|result| !result.observed.passed()).count();
    page.line(&[(
        log::BOLD,
        &format!("{failed} of {} failed.", text::count(results.len(), "check")),
    )]);
    outputs.set("passed", results.len() - failed)?;
    outputs.set("failed", failed)?;
    outputs.show(&page)
}
