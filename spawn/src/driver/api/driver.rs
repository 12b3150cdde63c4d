//! The loop that calls the model, runs the tools that it asks for, and calls it again.
//!
//! Some servers silently drop what does not fit their context. That is noticed only if the server
//! counts far fewer tokens than the prompt has words.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::cli::log;
use proofrun_core::model::agent_kind::Effort;
use proofrun_core::model::text;
use proofrun_core::os::files;
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, Result};

use super::conversation::Conversation;
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::reply::{Finish, Message, ToolCall};
use super::request::ModelRequest;
use crate::driver::budget::{Meter, Usage};
use crate::driver::errors;
use crate::driver::interface::{Driver, Limits, Question};
use crate::driver::run_tool::RunTool;

/// How many replies in a row may be empty or hold a tool call that is not JSON.
const MAX_UNUSABLE: u32 = 3;
/// For a server that does not count tokens. Most text has more, so the estimate errs high.
const BYTES_PER_TOKEN: usize = 3;
/// No model's context is smaller, so a lower count is not the sign of a prompt that was cut.
const SMALLEST_CONTEXT: u64 = 1000;

pub struct Api {
    options: AgentOptions,
    folder: PathBuf,
    /// Made for this job's first question.
    job: RefCell<Option<Job>>,
}

/// What lasts from one of a job's questions to the next.
struct Job {
    endpoint: Endpoint,
    conversation: Conversation,
}

/// The work on one question.
struct Turn<'a, 'run> {
    endpoint: &'a mut Endpoint,
    model: String,
    effort: Option<Effort>,
    system: String,
    conversation: &'a mut Conversation,
    file: PathBuf,
    limits: Limits,
    tool: &'a RunTool<'run>,
    meter: &'a Meter<'a>,
    usage: Usage,
}

impl Api {
    pub fn new(options: &AgentOptions, folder: PathBuf) -> Self {
        Self { options: options.clone(), folder, job: RefCell::default() }
    }

    fn model(&self) -> Result<String> {
        self.options.model.clone().ok_or_else(|| {
            Error::input(
                "the `api` agent has no model to ask",
                "name one with `--model`, or as `model` in the agent's persona",
            )
        })
    }
}

impl Driver for Api {
    fn prepare(&mut self, _: &[PathBuf]) -> Result<()> {
        Endpoint::from_env(&self.options)?;
        self.model().map(drop)
    }

    fn conversation(&self) -> Option<&Path> {
        Some(&self.folder)
    }

    fn ask(
        &self,
        question: Question<'_>,
        limits: Limits,
        tool: &RunTool<'_>,
        meter: &Meter<'_>,
    ) -> Result<String> {
        files::make_private(&self.folder)?;
        let file = self.folder.join("conversation.json");
        let mut job = self.job.borrow_mut();
        let Job { endpoint, conversation } = match &mut *job {
            Some(job) => job,
            empty => {
                let endpoint = Endpoint::from_env(&self.options)?;
                empty.insert(Job { endpoint, conversation: resume(&file) })
            }
        };
        conversation.add_prompt(question.prompt);
        let mut turn = Turn {
            endpoint,
            model: self.model()?,
            effort: self.options.reasoning_effort,
            system: system_prompt(question),
            conversation,
            file,
            limits,
            tool,
            meter,
            usage: Usage::default(),
        };
        turn.answer()
    }
}

impl Turn<'_, '_> {
    fn answer(&mut self) -> Result<String> {
        let mut unusable = 0;
        loop {
            let message = self.next_message()?;
            let text = message.text.clone();
            let is_last = message.calls.is_empty();
            let fault = fault_in(&message);
            self.conversation.add_message(message);
            self.save()?;
            match fault {
                None if is_last => return Ok(text),
                None => unusable = 0,
                Some(_) if unusable + 1 < MAX_UNUSABLE => unusable += 1,
                Some(fault) => {
                    return Err(Error::new(
                        Cause::Agent,
                        format!("the model gave {MAX_UNUSABLE} unusable replies in a row: {fault}"),
                        "run it again, or choose a model that is better at calling tools",
                    ));
                }
            }
            if is_last {
                self.conversation.add_prompt("Your reply was empty. Call a tool, or answer.");
            }
            // There is no point in running a command whose output no model will read.
            self.check_limits()?;
            while let Some(call) = self.conversation.pending_call() {
                if let Some(denied) = run_call(call, self.tool)? {
                    self.usage.denied.push(denied);
                    self.meter.set(self.usage.clone())?;
                }
                self.save()?;
            }
        }
    }

    /// Calls the model until the conversation is one that it takes, and its reply is whole.
    fn next_message(&mut self) -> Result<Message> {
        loop {
            self.check_limits()?;
            self.conversation.fit();
            self.save()?;
            match self.call_model() {
                Ok(message) => return Ok(message),
                Err(Failure::TooLong(why)) => {
                    if !self.conversation.halve() {
                        return Err(Error::new(
                            Cause::Agent,
                            format!("the conversation does not fit the model's context: {why}"),
                            "raise the server's limits on context and output, or choose a larger model",
                        ));
                    }
                    log::say("The model's context is full, so older output is left out.");
                }
                Err(Failure::Reasoning(error)) => {
                    if !self.conversation.give_up_reasoning() {
                        return Err(error);
                    }
                    let why = text::one_line(&error.message, 200);
                    log::say(&format!("Going on without the model's earlier reasoning: {why}"));
                }
                Err(Failure::Rejected { error, .. }) => {
                    if !self.conversation.give_up_images() {
                        return Err(error);
                    }
                    let note = "The model's server refused images, so the agent saw none.";
                    self.tool.context.note(note.into());
                }
                Err(Failure::Other(error)) => return Err(error),
            }
        }
    }

    /// One call, whose tokens are stored whatever its reply holds.
    fn call_model(&mut self) -> Result<Message, Failure> {
        let request = ModelRequest {
            model: &self.model,
            effort: self.effort,
            system: &self.system,
            tools: &self.tool.tools(),
            conversation: self.conversation,
        };
        let texts = request.texts();
        let bytes: usize = texts.iter().map(|text| text.len()).sum();
        let words: u64 = texts.into_iter().map(count_words).sum();
        let reply = self.endpoint.ask(&request, self.tool.context)?;

        let estimate = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        self.usage.turns += 1;
        self.usage.calls += 1;
        self.usage.model = reply.model.map(|model| text::one_line(&redact::model(&model), 200));
        self.usage.input_tokens += reply.input_tokens.unwrap_or(estimate(bytes));
        self.usage.output_tokens += reply.output_tokens.unwrap_or(estimate(reply.message.size()));
        self.meter.set(self.usage.clone()).map_err(Failure::Other)?;

        // Ollama drops what does not fit and reports success. A word takes about a token at the
        // least, so a count far below the words shows that the model did not read them all.
        let too_few = SMALLEST_CONTEXT..words / 3 * 2;
        if let Some(read) = reply.input_tokens.filter(|read| too_few.contains(read)) {
            let why = format!("the server read only {read} tokens of a prompt of {words} words");
            return Err(Failure::TooLong(why));
        }
        match reply.finish {
            Finish::Complete => Ok(reply.message),
            Finish::Cut => Err(Failure::TooLong("the reply was cut off at its limit".into())),
            Finish::Refused(why) => {
                let why = text::one_line(&redact::text(&why), 500);
                Err(Failure::Other(Error::new(
                    Cause::Agent,
                    format!("the model refused to answer: {why}"),
                    "run it again, or choose another model",
                )))
            }
        }
    }

    fn check_limits(&self) -> Result<()> {
        if self.limits.turns.is_some_and(|limit| self.usage.turns >= limit) {
            return Err(errors::out_of_turns());
        }
        self.meter.check_tokens()
    }

    /// Called after each change, since a preempt can end this process at any moment.
    fn save(&self) -> Result<()> {
        files::store(&self.file, &*self.conversation)
    }
}

fn resume(file: &Path) -> Conversation {
    let stored = files::load(file).unwrap_or_else(|error| {
        log::say(&format!("Starting a new conversation: {error}"));
        None
    });
    stored.unwrap_or_default()
}

/// The persona, with the answer's schema unless the question has that already.
fn system_prompt(question: Question<'_>) -> String {
    let persona = question.system_or_default();
    match question.schema_request() {
        Some(request) => format!("{persona}\n\n{request}"),
        None => persona.to_owned(),
    }
}

/// Why a reply cannot be acted on, if it cannot.
fn fault_in(message: &Message) -> Option<String> {
    if message.is_empty() {
        return Some("the last was empty".into());
    }
    let error = message.calls.iter().find_map(|call| call.parsed_arguments().err())?;
    let error = text::one_line(&redact::text(&error.to_string()), 200);
    Some(format!("the last called a tool with arguments that are not a JSON object ({error})"))
}

/// Gives the call its output. Returns the call in words if it was for a tool that is not on offer.
fn run_call(call: &mut ToolCall, tool: &RunTool<'_>) -> Result<Option<String>> {
    let arguments = match call.parsed_arguments() {
        Ok(arguments) => arguments,
        Err(error) => {
            call.output = Some(format!(
                "Nothing was run, because the arguments are not a JSON object: {error}. They were:\n{}",
                text::shorten(&call.arguments, 2000)
            ));
            return Ok(None);
        }
    };
    let mut texts = Vec::new();
    for part in tool.call(&call.name, &arguments)? {
        match (part["mimeType"].as_str(), part["data"].as_str()) {
            (Some(kind), Some(data)) => call.images.push(format!("data:{kind};base64,{data}")),
            _ => texts.extend(part["text"].as_str().map(str::to_owned)),
        }
    }
    call.output = Some(texts.join("\n"));
    let offered = tool.tools().iter().any(|offered| offered["name"] == call.name);
    Ok((!offered).then(|| format!("{}: {arguments}", call.name)))
}

fn count_words(text: &str) -> u64 {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).count() as u64
}
