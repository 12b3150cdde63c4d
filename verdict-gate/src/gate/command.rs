//! The gate: its inputs and outputs.

use std::time::Duration;

use proofrun_core::agent::flags::API_KEY;
use proofrun_core::cli::{Exit, Output, Outputs, SecretInput, log};
use proofrun_core::model::saved_build::SavedBuild;
use proofrun_core::os::env;
use proofrun_core::{Error, Result};

use super::gather::Query;
use super::job::Job;
use super::result::GateResult;
use super::source::Source;
use super::target::{GITHUB_TOKEN, Target, duration};
use super::{local, rounds, saved_build, workflow};
use crate::decide::gate::Decision;
use crate::decide::reason::Reason;
use crate::report::Report;

const MAX_MARKER: usize = 200;
const MERGE_TOKEN: SecretInput = SecretInput {
    name: "merge-token",
    env: "PROOFRUN_MERGE_TOKEN",
    help: "An App's or a person's token that may merge. Without one, nothing is merged",
    default: None,
};
const MURMUR_KEY: SecretInput =
    SecretInput { help: "With `slug` and `workspace`: Murmur's key", ..API_KEY };

pub const SECRETS: &[SecretInput] = &[GITHUB_TOKEN, MERGE_TOKEN, MURMUR_KEY];

pub const OUTPUTS: &[Output] = &[
    Output { name: "decision", help: "`pass` or `block`" },
    Output { name: "reason", help: "A stable word for why, or for why a pass was not merged" },
    Output { name: "merged", help: "`true` if the pull request is merged at the tested commit" },
    Output { name: "merge-commit", help: "The commit that the merge put on the base branch" },
    Output { name: "comment-url", help: "The address of the gate's comment" },
];

#[derive(clap::Args)]
#[group(id = "gate")]
pub struct Args {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    target: Target,
    /// The `build` output of the job that ran `warm`. The gate then only publishes its digest
    #[arg(long, value_name = "COMMIT-DIGEST")]
    build: Option<SavedBuild>,
    /// How long a merge waits for other checks to finish
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    merge_wait: Duration,
    /// The HTML comment that tells agents not to wake for the gate's comment
    #[arg(long, value_name = "HTML", default_value = "<!-- proofrun-no-wake -->", value_parser = html_comment)]
    wake_marker: String,
}

fn html_comment(raw: &str) -> Result<String> {
    let inner = raw.strip_prefix("<!--").and_then(|rest| rest.strip_suffix("-->"));
    if raw.len() <= MAX_MARKER && inner.is_some_and(|inner| !inner.contains(['>', '\n', '\r'])) {
        return Ok(raw.to_owned());
    }
    Err(Error::input(
        format!("it is not one HTML comment of at most {MAX_MARKER} bytes"),
        "write it like `<!-- no-wake -->`",
    ))
}

pub fn run(args: &Args, outputs: &mut Outputs) -> Result<Exit> {
    if let Some(build) = &args.build {
        return saved_build::publish(&args.target, build, outputs);
    }
    let exit = decide(args).and_then(|result| finish(result, outputs));
    if exit.is_err() {
        outputs.set("decision", "block")?;
        outputs.set("reason", Reason::GateError.as_str())?;
        outputs.set("merged", false)?;
    }
    exit
}

fn decide(args: &Args) -> Result<GateResult> {
    let trigger = args.target.trigger()?;
    let given = args.source.read(trigger.as_ref())?;
    let Some((trigger, number)) = trigger.as_ref().and_then(|it| Some((it, it.pull?))) else {
        return match (given.record(None)?, &trigger) {
            (Some(encoded), _) => {
                local::decide(encoded, args.source.record_file.as_deref()).map(GateResult::new)
            }
            (None, Some(_)) => Ok(GateResult::new(Decision::unreported(Reason::NoPull, None))),
            (None, None) => Err(Error::input(
                "there is no record and no pull request",
                "pass `--record-file FILE`, as `proofrun-spawn` writes it",
            )),
        };
    };
    let (github, merge_token) = (args.target.connect()?, env(MERGE_TOKEN.env));
    let query = Query {
        github: &github,
        name: &args.target.name,
        trigger,
        number,
        author: None,
        wants_paths: true,
        wants_readiness: merge_token.is_some() && trigger.group().is_none(),
    };
    let job = Job {
        query,
        given: &given,
        merge_token: merge_token.as_deref(),
        merge_wait: args.merge_wait,
        workflow: workflow::own(),
        is_rerun: workflow::is_rerun(),
        run_url: workflow::run_url(github.repository()),
        wake_marker: &args.wake_marker,
    };
    rounds::run(&job)
}

fn finish(result: GateResult, outputs: &mut Outputs) -> Result<Exit> {
    let report = Report { decision: &result.decision, facts: result.facts.as_ref() };
    if env("GITHUB_STEP_SUMMARY").is_some() {
        outputs.summary(&report.summary())?;
    }
    outputs.show(&report.terminal())?;
    for annotation in report.annotations() {
        log::annotate(&annotation);
    }
    if let Some(error) = result.error {
        return Err(error);
    }
    if let Some(commit) = &result.merge_commit {
        log::say(&format!("Merged as {commit}"));
    }
    let reason = result.decision.reason();
    outputs.set("decision", if result.decision.passes() { "pass" } else { "block" })?;
    outputs.set("reason", reason.as_str())?;
    outputs.set("merged", result.merged)?;
    outputs.set("merge-commit", result.merge_commit.unwrap_or_default())?;
    outputs.set("comment-url", result.comment_url.unwrap_or_default())?;
    Ok(reason.exit())
}
