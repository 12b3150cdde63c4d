//! `proofrun-spawn replay`: run a record's checks on one's own checkout, with no model or key.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use proofrun_core::agent::flags::ChangeArgs;
use proofrun_core::agent::request::SandboxMode;
use proofrun_core::cli::log::{self, Page};
use proofrun_core::cli::{Exit, Output, Outputs, report};
use proofrun_core::evidence;
use proofrun_core::model::entry::Entry;
use proofrun_core::model::network::Endpoint;
use proofrun_core::model::record::Replayed;
use proofrun_core::model::text;
use proofrun_core::model::verdict::CheckResult;
use proofrun_core::{Error, Result};

use super::record_source::RecordSource;
use crate::evaluate::Candidate;
use crate::replay::Builds;
use crate::sandbox::RunContext;

pub const OUTPUTS: [Output; 2] = [
    Output { name: "passed", help: "How many checks passed" },
    Output { name: "failed", help: "How many checks failed" },
];

#[derive(Args)]
pub struct Reproduce {
    #[command(flatten)]
    source: RecordSource,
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
        let record = self.source.read()?;
        let preview_url = self.preview_url.or(record.subject.preview.clone());
        let args = ChangeArgs {
            base: self.base,
            head: self.head,
            policy: self.policy,
            preview_url,
            ..Default::default()
        };
        let change = args.resolve(None)?;
        let git = change.git()?;
        let policy = change.trusted.policy()?.with_services(&self.services)?;
        let candidate = Candidate::of(&git, &change, &policy)?;
        let limit = Duration::from_secs_f64(policy.limits.minutes * 60.0);
        let mut context = RunContext::new(Some(&git), policy, self.sandbox, limit)?;
        context.preview = change.preview;
        let builds = Builds::default();
        let replayer = candidate.replayer(&context, &builds);
        let Candidate { subject, suites, .. } = &candidate;
        let (results, remarks) =
            evidence::reproduce(&replayer, replayer.conditions(), subject, suites, &record)?;
        if results.is_empty() {
            return Err(Error::input(
                "the record has no check to run",
                "verify the change with `proofrun-spawn`",
            ));
        }
        for note in [remarks, context.notes()].concat() {
            log::say(&note);
        }
        if let Some(folder) = context.artifacts() {
            log::say(&format!("Artifacts are in {}", folder.display()));
        }
        show(&results, outputs)?;
        if results.iter().any(|it| it.observed.timed_out() && it.check.timeout.is_none()) {
            return Err(context.timed_out("a check"));
        }
        let blocks = |it: &Replayed| {
            !it.observed.passed()
                && matches!(it.check.result, CheckResult::Pass | CheckResult::Fail)
        };
        Ok(if results.iter().any(blocks) { Exit::No } else { Exit::Yes })
    }
}

fn show(results: &[Replayed], outputs: &mut Outputs) -> Result<()> {
    let mut page = Page::default();
    for result in results {
        report::check(&mut page, &Entry::of_result(result));
    }
    let failed = results.iter().filter(|result| !result.observed.passed()).count();
    let all = text::count(results.len(), "check");
    let total = match failed {
        0 => format!("{all} passed."),
        _ => format!("{failed} of {all} failed."),
    };
    page.line(&[(log::BOLD, &total)]);
    outputs.set("passed", results.len() - failed)?;
    outputs.set("failed", failed)?;
    outputs.show(&page)
}
