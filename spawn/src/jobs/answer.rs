//! The plain job: answer a prompt, in a schema if one was given.

use jsonschema::{ValidationError, Validator};
use proofrun_core::agent::status::Turn;
use proofrun_core::cli::log;
use proofrun_core::git::Git;
use proofrun_core::model::persona::Persona;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::record::Spend;
use proofrun_core::model::{answer, text};
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, Result};
use serde_json::Value;

use super::agent::{Agent, seconds};
use crate::driver::{Budget, Limits, Payer, Question, Role, RunTool, Session};
use crate::sandbox::{RunContext, RunOptions};

pub const DEFAULT_TIMEOUT: u64 = 600;
/// The most that is said of one way in which an answer departs from the schema.
const MAX_MISMATCH: usize = 2000;

pub struct Schema {
    json: Value,
    validator: Validator,
}

impl Schema {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |why: String| {
            let help = "give a JSON Schema that refers to no other file, inline or as `@path`";
            Error::input(format!("`--output-schema` is not valid: {why}"), help)
        };
        let json = serde_json::from_str(text).map_err(|error| invalid(error.to_string()))?;
        let validator = jsonschema::validator_for(&json)
            .map_err(|error| invalid(format!("at `#{}`, {error}", error.instance_path())))?;
        Ok(Self { json, validator })
    }

    /// Checks a turn that ran on Murmur, whatever Murmur promises.
    pub fn enforce(&self, turn: &mut Turn) {
        match self.check(&turn.structured.take().unwrap_or_else(|| turn.response.clone())) {
            Ok(value) => turn.structured = Some(value.to_string()),
            Err(why) => {
                let help = "run it again, or loosen `--output-schema`";
                turn.error.get_or_insert(Error::new(Cause::Verdict, why, help));
            }
        }
    }

    /// The JSON in `answer`, or how it departs from the schema.
    pub fn check(&self, answer: &str) -> Result<Value, String> {
        let value = answer::json_in(answer)?;
        let errors = self.validator.iter_errors(&value).take(10);
        let errors: Vec<_> = errors.map(|error| describe(&error)).collect();
        if errors.is_empty() {
            return Ok(value);
        }
        Err(format!("The answer does not fit the schema.\n{}", errors.join("\n")))
    }
}

/// The validator quotes the whole of the value that does not fit, which may be most of the answer.
fn describe(error: &ValidationError<'_>) -> String {
    let sentence = format!("At `{}`: {error}.", error.instance_path());
    text::shorten(&redact::text(&sentence), MAX_MISMATCH).into_owned()
}

/// What `--expected-output` adds to the system prompt. A local agent has no way to push.
pub fn expectation(expected: Option<&str>) -> Result<Option<String>> {
    let Some(expected) = expected else { return Ok(None) };
    Ok(match expected.to_lowercase().as_str() {
        "respond" | "none" => None,
        "report" => Some("Answer with a report of what you found.".into()),
        "diff" => Some(
            "Answer with your changes as a unified diff, since the checkout is not kept.".into(),
        ),
        "pr" | "push" => {
            return Err(Error::input(
                format!(
                    "a local agent cannot honour `--expected-output {expected}`: it has no GitHub token"
                ),
                "write the change as a task, with `--owned`, or run the agent on Murmur",
            ));
        }
        _ => Some(format!("The expected output is: {}", text::shorten(expected, 4096))),
    })
}

pub fn run(agent: &Agent<'_>, prompt: &str) -> Result<Turn> {
    let settings = agent.settings;
    let schema = settings.output_schema.as_deref().map(Schema::parse).transpose()?;
    let persona = match &settings.options.agent_persona {
        Some(name) => settings.trusted.persona(name, settings.options.sandbox_mode())?,
        None => Persona::default(),
    };
    let system = [
        Some(persona.prompt.clone()).filter(|prompt| !prompt.is_empty()),
        expectation(settings.expected_output.as_deref())?,
        schema.as_ref().map(|it| format!("Answer with one JSON value in this schema: {}", it.json)),
    ];
    let system = system.into_iter().flatten().collect::<Vec<_>>().join("\n\n");

    let git = repository(agent)?;
    let commit = git.as_ref().map(|git| git.snapshot(&[])).transpose()?;
    let policy = if git.is_some() || settings.trusted.policy_file.is_some() {
        settings.trusted.policy()?
    } else {
        // Of all the policy's keys, only this one gives a run more reach when it is left out.
        let mut policy = Policy::default();
        policy.sandbox.hosts = settings.hosts.clone().unwrap_or_default();
        policy
    };
    // Its setup is not run here, so there is nothing to tear down.
    let policy = Policy { teardown: None, ..policy }.with_services(&settings.options.services)?;
    let limit = seconds(settings.timeout.unwrap_or(DEFAULT_TIMEOUT));
    let context = RunContext::new(git.as_ref(), policy, settings.options.sandbox_mode(), limit)?;

    // The policy's limits are for verifications and tasks. A prompt's spend is only counted.
    let ledger = agent.folder.ledger();
    let budget =
        Budget::open(ledger, &Spend::default(), &context.policy.limits, Payer::PullRequest)?
            .without_token_limit();
    let limits = Limits { turns: persona.max_turns, dollars: None };
    let mut session =
        Session::new(&agent.options(&persona), &agent.folder.memory(), &budget, limits)?;
    let writable = session.writable();
    let commit = commit.as_ref();
    let tool = RunTool::new(&context, || {
        let snapshot = commit.map_or_else(|| context.empty(), |it| context.checkout(it))?;
        let options = RunOptions { writable: &writable, plain_copy: true, ..RunOptions::default() };
        context.start(&snapshot, options)
    });
    let json = schema.as_ref().map(|schema| &schema.json);
    let question = Question { role: Role::Plain, system: &system, prompt, schema: json, commit };
    session.converse(question, &tool, |answer| {
        let structured = schema.as_ref().map(|schema| schema.check(answer)).transpose();
        Ok(structured.map(|structured| Turn {
            response: answer.trim_end().to_owned(),
            structured: structured.map(|value| value.to_string()),
            artifacts: context.artifacts(),
            ..Turn::default()
        }))
    })
}

/// The repository that the agent was spawned in, if there is one that can be checked out.
fn repository(agent: &Agent<'_>) -> Result<Option<Git>> {
    let Some(root) = &agent.settings.root else { return Ok(None) };
    let git = Git::at(root);
    // It may be new, or a runner's workspace that has been wiped since the agent was spawned.
    if git.commit("HEAD").is_err() {
        let root = root.display();
        log::warn(&format!("{root} has no commit, so the agent starts in an empty folder."));
        return Ok(None);
    }
    git.with_store(agent.objects).map(Some)
}
