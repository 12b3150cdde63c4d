//! A model that plays a script, for the real Claude Code and Codex CLIs and `--agent api` to talk to.
//!
//! Each request takes the next [`Step`], so one script spans a conversation and its resumes. Past
//! the end of the script a request gets HTTP 400.

mod anthropic;
mod chat;
mod codex;
mod responses;
mod step;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use crate::http::{Request, Response, Server};
use step::Action;
pub use step::Step;

const USE_RESPONSES: &str = "Function tools with reasoning_effort are not supported for this model \
    in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to \
    'none'.";

pub struct Model {
    server: Server,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    /// Each script with the text that chooses it. The main script's text is empty.
    scripts: Vec<(String, VecDeque<Step>)>,
    calls: Vec<Call>,
    releases: usize,
    serves: Serves,
}

/// Which of OpenAI's two protocols the server takes. A request in another takes no step.
#[derive(Clone, Copy, Debug, Default)]
pub enum Serves {
    #[default]
    Both,
    OnlyChat,
    OnlyResponses,
    /// It has both, but like OpenAI's current models takes tools only through the Responses API.
    ToolsInResponses,
}

/// One request to the model.
#[derive(Clone, Debug)]
pub struct Call {
    /// `/v1/messages` from Claude Code, `/v1/responses` from Codex, and that or
    /// `/v1/chat/completions` from `--agent api`.
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Call {
    /// Every string in the request, unescaped, one after another: all that the model was told.
    pub fn text(&self) -> String {
        strings(&self.body)
    }

    /// The same for the newest message alone, such as a tool's result or a follow-up.
    pub fn latest(&self) -> String {
        let messages = self.body["messages"].as_array().or(self.body["input"].as_array());
        let spoken = |message: &&Value| message["role"] != "system";
        messages.and_then(|all| all.iter().rfind(spoken)).map(strings).unwrap_or_default()
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<String> {
        match self.path.as_str() {
            anthropic::PATH => anthropic::tools(&self.body),
            chat::PATH => chat::tools(&self.body),
            _ => codex::tools(&self.body).into_keys().collect(),
        }
    }
}

fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

impl Model {
    /// The dummy key that [`World::use_claude`](crate::World::use_claude) sets.
    pub const KEY: &str = "dummy-model-key-5f1c09e7b3a2";

    pub fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        let shared = Arc::new(Shared::default());
        let handler = shared.clone();
        let model = Self { server: Server::start(move |request| handler.answer(request)), shared };
        model.push(steps);
        model
    }

    /// `http://127.0.0.1:PORT`. Codex wants `/v1` after it.
    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn serve(&self, serves: Serves) -> &Self {
        self.shared.state.lock().unwrap().serves = serves;
        self
    }

    /// Adds steps to the main script.
    pub fn push(&self, steps: impl IntoIterator<Item = Step>) -> &Self {
        self.when("", steps)
    }

    /// Adds steps to a separate script, for requests that contain `text`. Of the scripts that fit
    /// and have steps left, the one with the longest text plays.
    pub fn when(&self, text: &str, steps: impl IntoIterator<Item = Step>) -> &Self {
        let steps = steps.into_iter().flat_map(|step| vec![step.clone(); step.times]).collect();
        self.shared.state.lock().unwrap().scripts.push((text.to_owned(), steps));
        self
    }

    /// Drops every step that has not been played.
    pub fn clear(&self) -> &Self {
        self.shared.state.lock().unwrap().scripts.clear();
        self
    }

    /// Lets the requests that are now held go on. See [`Step::held`].
    pub fn release(&self) {
        self.shared.state.lock().unwrap().releases += 1;
        self.shared.released.notify_all();
    }

    /// How many requests have arrived.
    pub fn calls(&self) -> usize {
        self.shared.state.lock().unwrap().calls.len()
    }

    pub fn requests(&self) -> Vec<Call> {
        self.shared.state.lock().unwrap().calls.clone()
    }

    #[track_caller]
    pub fn last_request(&self) -> Call {
        self.requests().pop().expect("the model was never called")
    }

    /// Whether any request contained `text`.
    pub fn saw(&self, text: &str) -> bool {
        self.requests().iter().any(|call| call.text().contains(text))
    }

    pub fn steps_left(&self) -> usize {
        self.shared.state.lock().unwrap().scripts.iter().map(|(_, steps)| steps.len()).sum()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.release();
    }
}

impl Shared {
    fn answer(&self, request: Request) -> Option<Response> {
        if request.headers.contains_key("upgrade") {
            // Codex tries a WebSocket first, and falls back at once on this status.
            return Some(refusal(426, "use HTTP"));
        }
        let path = request.path.split('?').next().unwrap_or_default().to_owned();
        match (path.as_str(), self.state.lock().unwrap().serves) {
            (chat::PATH, Serves::ToolsInResponses) => return Some(refusal(400, USE_RESPONSES)),
            (anthropic::PATH, _)
            | (chat::PATH, Serves::Both | Serves::OnlyChat)
            | (responses::PATH, Serves::Both | Serves::OnlyResponses | Serves::ToolsInResponses) => {
            }
            _ => return Some(refusal(404, "no such endpoint")),
        }
        let Ok(body) = serde_json::from_slice(&request.body) else {
            return Some(refusal(400, "the body is not JSON"));
        };
        let call = Call { path, headers: request.headers, body };
        let (validity, respond): (_, fn(&Step, &Call) -> Response) = match call.path.as_str() {
            anthropic::PATH => (Ok(()), |step, call| stream(anthropic::events(step, &call.body))),
            chat::PATH => {
                (chat::validate(&call.body), |step, call| chat::response(step, &call.body))
            }
            _ if call.body["stream"] == true => {
                (Ok(()), |step, call| stream(codex::events(step, &call.body)))
            }
            _ => (responses::validate(&call), responses::response),
        };
        if let Err(fault) = validity {
            return Some(refusal(400, &fault));
        }
        let step = self.next_step(&call).resolve(&call);
        let mut response = match &step.action {
            Action::HangUp => return None,
            Action::Fail(status) => refusal(*status, &step.message),
            Action::Body(body) => Response::new(200, "application/json", body.clone()),
            _ => respond(&step, &call),
        };
        if step.cut {
            response.headers.insert("content-length".into(), response.body.len().to_string());
            response.body.truncate(response.body.len() / 2);
        }
        response.headers.extend(step.headers);
        Some(response)
    }

    fn next_step(&self, call: &Call) -> Step {
        let text = call.text();
        let mut state = self.state.lock().unwrap();
        state.calls.push(call.clone());
        let fitting = state.scripts.iter_mut().rev();
        let step = fitting
            .filter(|(key, steps)| !steps.is_empty() && text.contains(key.as_str()))
            .max_by_key(|(key, _)| key.len())
            .and_then(|(_, steps)| steps.pop_front())
            .unwrap_or_else(|| Step::http(400).message("the script has no steps left"));
        let releases = state.releases;
        drop(self.released.wait_while(state, |state| step.held && state.releases == releases));
        step
    }
}

fn stream(events: Vec<Value>) -> Response {
    let frame =
        |event: Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    Response::new(200, "text/event-stream", events.into_iter().map(frame).collect::<String>())
}

/// An error in a shape that both vendors' clients read.
fn refusal(status: u16, message: &str) -> Response {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let body = json!({"type": "error", "error": {"type": kind, "message": message}});
    Response::new(status, "application/json", body.to_string())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

fn fresh_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}
