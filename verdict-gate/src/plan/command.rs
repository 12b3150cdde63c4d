//! `plan`: from an event to what the verify job should do.

use std::path::Path;

use proofrun_core::cli::log::{self, Page};
use proofrun_core::cli::{Exit, Output, Outputs, SecretInput, Switch};
use proofrun_core::git::Git;
use proofrun_core::model::Slug;
use proofrun_core::model::receipt::Receipt;
use proofrun_core::model::record::{Outcome, Record, Subject};
use proofrun_core::model::reuse::NO_AGENT;
use proofrun_core::os::{files, now};
use proofrun_core::secrets::redact;
use proofrun_core::{Error, OrFail, Result};
use serde_json::json;

use super::fetch;
use super::preview::{HEADERS, Preview};
use super::saved_build::Search;
use crate::decide::encoded::EncodedRecord;
use crate::decide::facts::Facts;
use crate::decide::plan::{self, Action};
use crate::decide::trigger::Kind;
use crate::decide::{accept, acknowledge, charge};
use crate::gate::gather::{Answers, Query};
use crate::gate::saved_build::pushed_commit;
use crate::gate::target::{DEFAULT_NAME, GITHUB_TOKEN, Target};
use crate::github::GitHub;

pub const SECRETS: &[SecretInput] = &[GITHUB_TOKEN, HEADERS];

pub const OUTPUTS: &[Output] = &[
    Output { name: "action", help: "`verify`, `warm`, `skip` or `kill`" },
    Output { name: "reason", help: "A stable word for why" },
    Output { name: "slug", help: "The name of this pull request's agent" },
    Output {
        name: "ref",
        help: "With `ref-only`: the commit to check out, or nothing for the event's own",
    },
    Output { name: "pull", help: "The pull request's number" },
    Output { name: "base", help: "The commit to merge the change into" },
    Output { name: "base-branch", help: "The branch that the pull request targets" },
    Output { name: "head", help: "The commit to verify" },
    Output { name: "trusted", help: "The default branch's commit, where the policy is read" },
    Output { name: "merge-queue", help: "`true` if the commit to verify is a merge group's" },
    Output { name: "fresh", help: "`true` if a person asked for the agent's opinion afresh" },
    Output {
        name: "force-new",
        help: "`true` if the pull request was reopened, so that its agent is gone",
    },
    Output {
        name: "previous",
        help: "A file that holds the stored record, if a status vouches for one",
    },
    Output {
        name: "prompt-file",
        help: "A file that holds the change's claim: its title and description",
    },
    Output {
        name: "message-file",
        help: "A file that holds what a person wrote after `/proofrun verify`, if they wrote anything",
    },
    Output { name: "spent", help: "The dollars that this pull request's runs have cost so far" },
    Output {
        name: "estimated",
        help: "The further dollars that are assumed for jobs which left no output",
    },
    Output {
        name: "accepted-failures",
        help: "The ids of the failures that a person has accepted",
    },
    Output {
        name: "receipt",
        help: "What the gate is told if the job ends here: that it cost nothing, or why there was no preview",
    },
    Output { name: "preview-url", help: "The preview's address, once it answers" },
    Output { name: "build", help: "With `warm`: the saved build to restore, if there is one" },
];

#[derive(clap::Args)]
#[group(id = "plan")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    preview: Preview,
    /// The login that the gate comments as, if the gate has a `github-token` of its own
    #[arg(long, value_name = "LOGIN")]
    comment_author: Option<String>,
    /// Only give the `ref` output, for a checkout that comes before the verification
    #[arg(long, value_name = "BOOL", default_value = "false")]
    ref_only: Switch,
    /// Save a build on a push to the default branch, and restore the nearest one before verifying
    #[arg(long, value_name = "BOOL", default_value = "false")]
    warm: Switch,
}

pub fn run(args: &Args, outputs: &mut Outputs) -> Result<Exit> {
    let trigger = args.target.trigger()?.ok_or_else(|| {
        Error::input(
            "there is no event to plan for",
            "run this in a workflow, or pass `--pull NUMBER`",
        )
    })?;
    if args.warm
        && let Some(commit) = pushed_commit()?
    {
        outputs.set("base", commit.as_str())?;
        return announce(outputs, Action::Warm, "pushed");
    }
    let Some(number) = trigger.pull else { return announce(outputs, Action::Skip, "no-pull") };
    let github = args.target.connect()?;
    let query = Query {
        github: &github,
        name: &args.target.name,
        trigger: &trigger,
        number,
        author: args.comment_author.as_deref(),
        wants_paths: args.preview.is_wanted(),
        wants_readiness: false,
    };
    let facts = query.gather(&mut Answers::default())?.facts;
    let (action, reason) = plan::decide(&facts)?;
    if args.ref_only {
        // The job's own steps run outside the sandbox, so they never get a fork's files.
        let is_safe = action == Action::Verify && !facts.pull.is_fork();
        outputs.set("ref", if is_safe { facts.tested().as_str() } else { "" })?;
        return announce(outputs, Action::Skip, "ref-only");
    }
    if let Some(why) = acknowledge::refusal(&facts) {
        log::warn(&format!("the command was ignored: {why}"));
    }
    if action == Action::Verify {
        // This comes before the fetch and the wait for a preview, which can both take minutes.
        outputs.set("receipt", Receipt { started: now(), dollars: Some(0.0) }.to_string())?;
        prepare(args, &github, &facts, outputs)?;
    }
    outputs.set("slug", slug(&facts).as_str())?;
    outputs.set("pull", number)?;
    // The action is set last, so that a plan that fails half-way starts nothing.
    announce(outputs, action, reason)
}

fn announce(outputs: &mut Outputs, action: Action, reason: &str) -> Result<Exit> {
    outputs.show(&Page::plain(&format!("Plan: {} ({reason})", action.as_str())))?;
    outputs.set("reason", reason)?;
    outputs.set("action", action.as_str())?;
    Ok(Exit::Yes)
}

/// A merge group has an agent of its own, so that it never preempts the pull request's.
fn slug(facts: &Facts) -> Slug {
    let kind = if facts.trigger.group().is_some() { "queue" } else { "pr" };
    let name = if facts.name.as_str() == DEFAULT_NAME { "" } else { facts.name.as_str() };
    Slug::nearest(&format!(
        "verify-{}-{kind}-{}-{name}",
        facts.pull.base.repo.id, facts.pull.number
    ))
}

fn prepare(args: &Args, github: &GitHub, facts: &Facts, outputs: &mut Outputs) -> Result<()> {
    let started = now();
    let (git, pull, head) = (Git::here()?, &facts.pull, facts.tested());
    let (branch, default) = (&pull.base.branch, &pull.base.repo.default_branch);
    let trusted = github.branch_tip(default)?;
    let base = match &facts.trigger.kind {
        Kind::MergeGroup { base, .. } => base.clone(),
        _ if branch == default => trusted.clone(),
        _ => github.branch_tip(branch)?,
    };
    fetch::ensure(&git, &pull.base.repo.clone_url, github.token(), &[head, &base, &trusted])?;
    if let Some(last) = facts.vouched_records().next().and_then(|it| it.record.last_verdict()) {
        // After a force push it is in no branch. If GitHub has dropped it too, the brief says so.
        let _ = fetch::ensure(&git, &pull.base.repo.clone_url, github.token(), &[&last.commit]);
    }

    let (policy, fresh) = (facts.policy.as_ref().map_err(Clone::clone)?, facts.verify_requested());
    let stands_down = !fresh
        && facts.paths.as_ref().map(|paths| policy.needs_no_agent(paths)).transpose()?
            == Some(true);
    let preview = if stands_down { Ok(None) } else { args.preview.wait(github, head, policy) };
    if let Err(error) = &preview {
        let subject = Subject {
            repository: Some(pull.base.repo.full_name.clone()),
            pull: Some(pull.number),
            base_branch: Some(branch.clone()),
            merge_queue: facts.trigger.group().is_some(),
            head: head.clone(),
            base: base.clone(),
            tree: None,
            patch_id: None,
            software: None,
            policy: policy.hash(),
            contract: String::new(),
            preview: None,
            scope: Default::default(),
            head_lines: Vec::new(),
        };
        let record = Record::new(started, subject, NO_AGENT, Outcome::Error(error.clone()));
        outputs.set("receipt", EncodedRecord::new(redact::record(&record)?)?.line)?;
    }
    let preview = preview?;

    let gate = args.comment_author.as_ref().unwrap_or(&facts.timeline.viewer);
    let search = Search { github, git: &git, name: &facts.name, gate };
    if args.warm
        && !stands_down
        && let Some(build) = search.nearest(&base, &trusted)
    {
        outputs.set("build", build.to_string())?;
    }

    let folder = files::scratch()?.keep();
    let claim = format!("{}\n\n{}", pull.title, pull.body.as_deref().unwrap_or_default());
    let previous = facts
        .vouched_records()
        .next()
        .map(|encoded| serde_json::to_string(&encoded.record))
        .transpose()
        .or_fail("write the record")?;
    let previous = previous.map(|json| write(&folder, "previous.json", &json)).transpose()?;
    outputs.set("prompt-file", write(&folder, "claim.md", claim.trim_end())?)?;
    outputs.set("previous", previous.unwrap_or_default())?;
    let message = facts.message().map(|message| json!(message).to_string());
    let message = message.map(|json| write(&folder, "message.json", &json)).transpose()?;
    outputs.set("message-file", message.unwrap_or_default())?;
    let ledger = charge::ledger(facts);
    outputs.set("spent", (ledger.total_dollars() - ledger.estimated_dollars()).max(0.0))?;
    // An estimate may be for a job that never reached a model, so it never stops a person's request.
    outputs.set("estimated", if fresh { 0.0 } else { ledger.estimated_dollars() })?;
    outputs.set("accepted-failures", accept::ended_failures(facts, head).join(","))?;
    outputs.set("preview-url", preview.unwrap_or_default())?;
    outputs.set("base", base.as_str())?;
    outputs.set("base-branch", branch.as_str())?;
    outputs.set("head", head.as_str())?;
    outputs.set("trusted", trusted.as_str())?;
    outputs.set("merge-queue", facts.trigger.group().is_some())?;
    outputs.set("fresh", fresh)?;
    outputs.set("force-new", matches!(facts.trigger.kind, Kind::Reopened))
}

fn write(folder: &Path, name: &str, text: &str) -> Result<String> {
    let path = folder.join(name);
    std::fs::write(&path, text).or_fail(format_args!("write {}", path.display()))?;
    Ok(path.display().to_string())
}
