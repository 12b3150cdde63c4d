//! The gate: its inputs and outputs.

use std::time::Duration;

use proofrun_core::agent::args::API_KEY;
use proofrun_core::cli::{Exit, Output, Outputs, SecretInput, log};
use proofrun_core::os::env;
use proofrun_core::{Error, Result};

use super::gather::Query;
use super::local;
use super::rounds::{Ending, Rounds};
use super::source::Source;
use super::target::{GITHUB_TOKEN, Target, duration};
use crate::decide::gate::Decision;
use crate::decide::merge::OwnWorkflow;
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
    let exit = decide(args).and_then(|ending| finish(ending, outputs));
    if exit.is_err() {
        outputs.set("decision", "block")?;
        outputs.set("reason", Reason::GateError.as_str())?;
        outputs.set("merged", false)?;
    }
    exit
}

fn decide(args: &Args) -> Result<Ending> {
    let trigger = args.target.trigger()?;
    let given = args.source.read(trigger.as_ref())?;
    let sealed = given.as_ref().map(|given| given.sealed(None)).transpose()?;
    let (trigger, number) = match (trigger.as_ref().map(|trigger| (trigger, trigger.pull)), &sealed)
    {
        (Some((trigger, Some(number))), _) => (trigger, number),
        (_, Some(sealed)) => {
            return Ok(Ending::new(local::decide(
                sealed.clone(),
                args.source.record_file.as_deref(),
            )?));
        }
        (Some(_), None) => return Ok(Ending::new(Decision::unwritten(Reason::NoPull, None))),
        (None, None) => {
            return Err(Error::input(
                "there is no record and no pull request",
                "pass `--record-file FILE`, as `proofrun-spawn` writes it",
            ));
        }
    };
    let (github, merge_token) = (args.target.connect()?, env(MERGE_TOKEN.env));
    let query = Query {
        github: &github,
        name: &args.target.name,
        trigger,
        number,
        author: None,
        given: sealed.as_ref().map(|sealed| &sealed.record),
        wants_paths: true,
        wants_readiness: merge_token.is_some() && trigger.group().is_none(),
    };
    let run = env("GITHUB_RUN_ID").and_then(|id| id.parse().ok());
    // OWNER/NAME/.github/workflows/FILE@REF
    let path = env("GITHUB_WORKFLOW_REF")
        .and_then(|full| Some(full.splitn(3, '/').nth(2)?.split('@').next()?.to_owned()));
    let run_url = env("GITHUB_SERVER_URL")
        .zip(run)
        .map(|(server, run)| format!("{server}/{}/actions/runs/{run}", github.repository()));
    let rounds = Rounds {
        query,
        given: given.as_ref(),
        merge_token: merge_token.as_deref(),
        merge_wait: args.merge_wait,
        workflow: OwnWorkflow { run, path },
        run_url,
        wake_marker: &args.wake_marker,
    };
    rounds.run()
}

fn finish(ending: Ending, outputs: &mut Outputs) -> Result<Exit> {
    let report = Report {
        decision: &ending.decision,
        facts: ending.facts.as_ref(),
        hold: ending.hold.as_ref(),
    };
    if env("GITHUB_STEP_SUMMARY").is_some() {
        outputs.summary(&report.summary())?;
    }
    outputs.show(&report.terminal())?;
    if let Some(error) = ending.error {
        return Err(error);
    }
    if let Some(commit) = &ending.merge_commit {
        log::say(&format!("Merged as {commit}"));
    }
    let reason = ending.hold.as_ref().unwrap_or(&ending.decision.finding).reason;
    outputs.set("decision", if ending.decision.passes() { "pass" } else { "block" })?;
    outputs.set("reason", reason.as_str())?;
    outputs.set("merged", ending.merged)?;
    outputs.set("merge-commit", ending.merge_commit.unwrap_or_default())?;
    outputs.set("comment-url", ending.comment_url.unwrap_or_default())?;
    Ok(reason.exit())
}
