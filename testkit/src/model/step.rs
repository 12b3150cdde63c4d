//! One reply of the scripted model.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Call;

#[derive(Clone)]
#[must_use]
pub struct Step {
    pub(super) action: Action,
    pub(super) times: usize,
    pub(super) held: bool,
    pub(super) cut: bool,
    pub(super) input_tokens: u64,
    pub(super) output_tokens: u64,
    pub(super) message: String,
    pub(super) headers: Vec<(String, String)>,
}

#[derive(Clone)]
pub(super) enum Action {
    Run(Value),
    Tool(String, Value),
    Result(Value),
    Say(String),
    Body(String),
    Fail(u16),
    HangUp,
    Computed(Arc<dyn Fn(&Call) -> Step + Send + Sync>),
}

impl Step {
    fn new(action: Action) -> Self {
        Self {
            action,
            times: 1,
            held: false,
            cut: false,
            input_tokens: 100,
            output_tokens: 10,
            message: "scripted failure".into(),
            headers: Vec::new(),
        }
    }

    /// Calls proofrun's `run` tool.
    pub fn run(command: impl Into<String>) -> Self {
        Self::run_with(json!({"command": command.into()}))
    }

    /// Calls proofrun's `run` tool with these arguments.
    pub fn run_with(arguments: Value) -> Self {
        Self::new(Action::Run(arguments))
    }

    /// Calls any tool, whether or not it is on offer. To `--agent api` a string is sent as it is, so
    /// the arguments need not be JSON.
    pub fn tool(name: &str, arguments: Value) -> Self {
        Self::new(Action::Tool(name.to_owned(), arguments))
    }

    /// Ends the turn with a structured answer.
    pub fn result(answer: Value) -> Self {
        Self::new(Action::Result(answer))
    }

    /// Ends the turn with words.
    pub fn say(text: impl Into<String>) -> Self {
        Self::new(Action::Say(text.into()))
    }

    /// Succeeds with exactly this body.
    pub fn body(body: impl ToString) -> Self {
        Self::new(Action::Body(body.to_string()))
    }

    /// Fails with an HTTP status. Each retry by the CLI takes another step.
    pub fn http(status: u16) -> Self {
        Self::new(Action::Fail(status))
    }

    /// Sends nothing until the model is released or dropped, then hangs up.
    pub fn stall() -> Self {
        Self::new(Action::HangUp).held()
    }

    /// Works out the reply from the request, such as a verdict for the commit that it names.
    pub fn computed(reply: impl Fn(&Call) -> Self + Send + Sync + 'static) -> Self {
        Self::new(Action::Computed(Arc::new(reply)))
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Holds the reply back until [`Model::release`](super::Model::release).
    pub fn held(self) -> Self {
        Self { held: true, ..self }
    }

    /// Hangs up halfway through the body.
    pub fn cut(self) -> Self {
        Self { cut: true, ..self }
    }

    /// The usage to report, from which Claude Code works out the cost. The default is 100 and 10.
    pub fn tokens(self, input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..self }
    }

    /// The message of an [`http`](Self::http) failure.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_lowercase(), value.to_owned()));
        self
    }

    pub(super) fn resolve(self, call: &Call) -> Self {
        match &self.action {
            Action::Computed(reply) => reply(call).resolve(call),
            _ => self,
        }
    }
}

impl Action {
    /// What the model says when it calls no tool.
    pub(super) fn words(&self) -> String {
        match self {
            Self::Say(text) => text.clone(),
            Self::Result(answer) => answer.to_string(),
            _ => unreachable!("this step has no words"),
        }
    }
}
