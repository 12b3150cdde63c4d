//! spawn's flags, and choosing the job that they describe.

use std::path::Path;

use clap::{Args, Parser, Subcommand};
use proofrun_core::agent::flags::{API_KEY, BackendArgs, ChangeArgs, PromptArgs};
use proofrun_core::agent::local::Local;
use proofrun_core::agent::metering::metered;
use proofrun_core::agent::murmur;
use proofrun_core::agent::outputs::{OUTPUTS, publish};
use proofrun_core::agent::request::{AgentOptions, OnIdle, Request, Settings, refuse_flags};
use proofrun_core::cli::{App, Exit, Output, Outputs, SecretInput, Switch, log};
use proofrun_core::git::Git;
use proofrun_core::model::{Slug, text};
use proofrun_core::os::files;
use proofrun_core::secrets::redact;
use proofrun_core::{Error, Result};

use crate::jobs::answer::{self, Schema};
use crate::jobs::clean;
use crate::jobs::draft_policy::{self, DraftPolicy};
use crate::jobs::keep::{self, Keep};
use crate::jobs::reproduce::{self, Reproduce};
use crate::jobs::restore::{self, Restore};
use crate::jobs::task::flags::TaskArgs;
use crate::jobs::warm::{self, Warm};

const MAX_SCHEMA: usize = 64 * 1024;
const MAX_PURPOSE: usize = 240;
const MAX_TAGS: usize = 8;
/// A day, in seconds.
const MAX_TIMEOUT: u64 = 86_400;

/// Starts an agent: to verify a change, to answer a prompt, or to write a change
///
/// With no flags, verifies the working tree against the default branch. Exits 0 for yes, 1 for no
/// and 2 if it could not tell.
#[derive(Parser)]
#[command(name = "proofrun-spawn", args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    spawn: Spawn,
}

#[derive(Subcommand)]
enum Command {
    /// Has the agent write a first policy for the commit that is checked out, and keeps it once it works
    DraftPolicy(DraftPolicy),
    /// Runs a record's checks on the working tree, with no model and no key
    Replay(Reproduce),
    /// Writes a record's proven checks to .proofrun/checks, where they guard later changes
    Keep(Keep),
    /// Removes the builds that are stored on this machine
    Clean,
    /// Builds the default branch from nothing and stores it, so that no verification has to
    Warm(Warm),
    /// Adds a build that `warm` saved on another machine to this one's store, if its digest is right
    Restore(Restore),
}

#[derive(Args)]
struct Spawn {
    /// The agent's name, for follow-ups. Without one, nothing of it is kept after the wait
    #[arg(long)]
    slug: Option<Slug>,
    #[command(flatten)]
    prompt: PromptArgs,
    /// A JSON Schema that the answer must fit: inline, or `@path`
    #[arg(long, value_name = "SCHEMA")]
    output_schema: Option<String>,
    /// What a prompt should produce: respond, report, diff, none or free text; on Murmur also pr or push
    #[arg(long, value_name = "KIND", default_value = "respond")]
    expected_output: String,
    /// What the agent does when it has no more work
    #[arg(long, value_name = "WHAT", default_value = "terminate")]
    on_idle: OnIdle,
    /// Replace an agent that has this slug
    #[arg(long, value_name = "BOOL", default_value = "false")]
    force_new: Switch,
    /// Wait for the first turn to end
    #[arg(long, value_name = "BOOL", default_value = "true")]
    wait: Switch,
    /// Seconds for a turn, or 0 for no limit. Default: 600 for a prompt, otherwise the policy's limits
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(..=MAX_TIMEOUT))]
    timeout: Option<u64>,
    /// What the agent is for, in up to 240 characters
    #[arg(long, value_name = "TEXT")]
    purpose: Option<String>,
    /// Up to 8 labels, separated by commas
    #[arg(long, value_name = "TAGS")]
    tags: Vec<String>,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    task: TaskArgs,
    #[command(flatten)]
    options: AgentOptions,
    #[command(flatten)]
    backend: BackendArgs,
}

impl App for Cli {
    fn secrets(subcommand: Option<&str>) -> &'static [SecretInput] {
        if matches!(subcommand, None | Some("draft-policy")) { &[API_KEY] } else { &[] }
    }

    fn outputs(subcommand: Option<&str>) -> &'static [Output] {
        match subcommand {
            Some("draft-policy") => &draft_policy::OUTPUTS,
            Some("keep") => &keep::OUTPUTS,
            Some("clean") => &[],
            Some("warm") => &warm::OUTPUTS,
            Some("restore") => &restore::OUTPUTS,
            Some(_) => &reproduce::OUTPUTS,
            None => &OUTPUTS,
        }
    }

    fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        match self.command {
            Some(Command::DraftPolicy(draft)) => draft.run(outputs),
            Some(Command::Replay(reproduce)) => reproduce.run(outputs),
            Some(Command::Keep(keep)) => keep.run(outputs),
            Some(Command::Clean) => clean::run(),
            Some(Command::Warm(warm)) => warm.run(outputs),
            Some(Command::Restore(restore)) => restore.run(outputs),
            None => self.spawn.run(outputs),
        }
    }
}

impl Spawn {
    fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (mut settings, request) = self.job()?;
        let is_local = self.backend.murmur()?.is_none();
        if is_local {
            let may_get_prompts =
                matches!(request, Request::Prompt(_)) || self.on_idle != OnIdle::Terminate;
            if may_get_prompts && settings.task.is_none() {
                settings.hosts = Some(settings.trusted.policy()?.sandbox.hosts);
            }
            Self::check_local(&settings)?;
        }
        // The policy has been read by now. Whoever reads the purpose later may lack its variables.
        settings.purpose = settings.purpose.map(|purpose| redact::text(&purpose).into_owned());
        let slug = self.slug.clone().unwrap_or_else(Local::temporary_slug);
        let backend = self.backend.open_for(&request, self.wait)?;
        // A local worker checks the answer against the schema itself.
        let schema = if is_local { None } else { settings.output_schema.clone() };
        let turn = backend.spawn(&slug, settings, request, self.force_new, self.wait)?;
        outputs.set("agent-ref", slug.as_str())?;
        if !self.wait {
            log::say(&format!("Agent `{slug}` has started."));
            return Ok(Exit::Yes);
        }
        let finished =
            metered(self.change.record_is_success, &slug, outputs, || backend.wait(&slug, turn));
        if is_local && self.slug.is_none() && self.on_idle == OnIdle::Terminate {
            Local::here()?.forget(&slug);
        }
        let mut finished = finished?;
        if let Some((schema, turn)) = schema.zip(finished.turn.as_mut()) {
            Schema::parse(&schema)?.enforce(turn);
        }
        publish(finished, self.change.record_is_success, outputs)
    }

    /// The agent's settings and its first turn.
    fn job(&self) -> Result<(Settings, Request)> {
        let settings = Settings {
            options: self.options.clone(),
            output_schema: self.output_schema.as_deref().map(output_schema).transpose()?,
            expected_output: Some(self.expected_output.clone())
                .filter(|it| !it.eq_ignore_ascii_case("respond")),
            on_idle: self.on_idle,
            purpose: self.purpose.as_deref().map(purpose).transpose()?,
            tags: tags(&self.tags)?,
            timeout: self.timeout,
            base: self.change.base.clone(),
            ..Settings::default()
        };
        let prompt = self.prompt.read()?;
        if self.task.given() {
            if self.backend.murmur()?.is_some() {
                return Err(murmur::no_tasks());
            }
            self.task.job(self.slug.as_ref(), prompt, &self.change, settings)
        } else if self.prompt.given() && self.change.first_given().is_none() {
            self.prompt_job(prompt, settings)
        } else {
            self.verification_job(prompt, settings)
        }
    }

    fn prompt_job(
        &self,
        prompt: Option<String>,
        mut settings: Settings,
    ) -> Result<(Settings, Request)> {
        let prompt = prompt.ok_or_else(|| {
            Error::input("the prompt is empty", "give the text in `--prompt` or `--prompt-file`")
        })?;
        if self.backend.given() {
            // Murmur has its own checkout and personas, so git is not asked.
            settings.trusted.policy_file = self.change.policy.clone();
        } else {
            settings.root = Git::discover().map(|git| git.folder().to_owned());
            settings.trusted = self.change.trusted_by_default()?;
        }
        Ok((settings, Request::Prompt(prompt)))
    }

    fn verification_job(
        &self,
        claim: Option<String>,
        mut settings: Settings,
    ) -> Result<(Settings, Request)> {
        let unhonoured = [
            ("output-schema", settings.output_schema.is_some()),
            ("expected-output", settings.expected_output.is_some()),
        ];
        let help = "leave it out or, to ask a question, give `--prompt` without `--base`";
        refuse_flags("a verification", &unhonoured, help)?;
        let change = self.change.resolve(claim)?;
        settings.base = self.change.lasting_base(&change.base);
        settings.root = Some(change.root.clone());
        settings.trusted = change.trusted.clone();
        Ok((settings, Request::Verify(change.into())))
    }

    /// Refuses whatever would make a local agent's first turn fail, before anything is started.
    fn check_local(settings: &Settings) -> Result<()> {
        settings.options.check_local()?;
        answer::expectation(settings.expected_output.as_deref())?;
        if let Some(name) = &settings.options.agent_persona {
            settings.trusted.persona(name, settings.options.sandbox_mode())?;
        }
        Ok(())
    }
}

fn output_schema(given: &str) -> Result<String> {
    let schema = match given.strip_prefix('@') {
        Some(path) => files::read_text(Path::new(path), MAX_SCHEMA)?,
        None => given.to_owned(),
    };
    text::within(MAX_SCHEMA, schema.len(), "`--output-schema`")?;
    Schema::parse(&schema).map(|_| schema)
}

fn purpose(given: &str) -> Result<String> {
    if given.chars().count() <= MAX_PURPOSE {
        return Ok(given.to_owned());
    }
    Err(Error::input(format!("`--purpose` is longer than {MAX_PURPOSE} characters"), "shorten it"))
}

fn tags(given: &[String]) -> Result<Vec<String>> {
    let tags = given.iter().flat_map(|line| line.split(',')).map(str::trim);
    let tags: Vec<_> = tags.filter(|tag| !tag.is_empty()).map(str::to_owned).collect();
    // A tag is a slug, except that it may also start with a digit.
    let is_valid = |tag: &str| match tag.strip_prefix(|c: char| c.is_ascii_digit()) {
        Some(rest) => format!("a{rest}").parse::<Slug>().is_ok(),
        None => tag.parse::<Slug>().is_ok(),
    };
    let problem = match tags.iter().find(|tag| !is_valid(tag)) {
        Some(tag) => format!("`--tags`: {tag:?} is not a valid tag"),
        None if tags.len() > MAX_TAGS => format!("`--tags` has more than {MAX_TAGS} tags"),
        None => return Ok(tags),
    };
    Err(Error::input(
        problem,
        format!("give up to {MAX_TAGS}, each of up to 63 of a-z, 0-9 and -, like `ci,pr-7`"),
    ))
}
