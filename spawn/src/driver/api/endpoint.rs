//! The server at `OPENAI_BASE_URL`: its key, its protocol, and one call to it, with retries.

use std::time::Duration;

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::cli::log;
use proofrun_core::http::{self, Http, Request, Url};
use proofrun_core::model::agent_kind::API_KEY_VARIABLE;
use proofrun_core::model::text;
use proofrun_core::secrets::Secret;
use proofrun_core::{Cause, Error, Result};
use serde_json::Value;

use super::failure::{Attempt, Failure, SERVER, classify};
use super::reply::Reply;
use super::request::ModelRequest;
use super::{chat, responses};
use crate::driver::key::KeyRules;
use crate::driver::vendor::{ANTHROPIC, OPENAI};
use crate::sandbox::RunContext;

const KEY: KeyRules = KeyRules {
    recipient: SERVER,
    variables: &[API_KEY_VARIABLE, "OPENAI_API_KEY"],
    address_variable: "OPENAI_BASE_URL",
    own: &OPENAI,
    foreign: &ANTHROPIC,
};
const MAX_RETRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(500);

struct Protocol {
    name: &'static str,
    path: &'static str,
    write: fn(&ModelRequest<'_>) -> Value,
    read: fn(&Value) -> Option<Reply>,
}

const CHAT: Protocol = Protocol {
    name: "Chat Completions",
    path: "/chat/completions",
    write: chat::write,
    read: chat::read,
};
const RESPONSES: Protocol = Protocol {
    name: "the Responses API",
    path: "/responses",
    write: responses::write,
    read: responses::read,
};

pub struct Endpoint {
    http: Http,
    /// The address without a protocol's path.
    root: Url,
    key: Option<Secret>,
    protocol: &'static Protocol,
    /// The other protocol, until the server has shown which one it takes.
    untried: Option<&'static Protocol>,
}

impl Endpoint {
    pub fn from_env(options: &AgentOptions) -> Result<Self> {
        let mut root = http::model_server()?;
        let path = root.path().trim_end_matches('/').to_owned();
        // Nearly every server has Chat Completions, and some have only part of the Responses API.
        let (protocol, other) =
            if path.ends_with(RESPONSES.path) { (&RESPONSES, &CHAT) } else { (&CHAT, &RESPONSES) };
        root.set_path(path.trim_end_matches(protocol.path));

        let key = KEY.find(options)?.map(|key| key.secret);
        if key.is_some() {
            http::may_send_model_key(&root)?;
        }
        Ok(Self { http: Http::default(), root, key, protocol, untried: Some(other) })
    }

    /// Asks for one reply. If the server rejects the first request, it is sent in the other protocol.
    /// No list of models or of servers' wordings decides that, so none can go out of date.
    pub fn ask(
        &mut self,
        request: &ModelRequest<'_>,
        context: &RunContext,
    ) -> Result<Reply, Failure> {
        let result = self.send(request, context);
        if result.is_ok() {
            self.untried = None;
        }
        let (first, other) = match (result, self.untried) {
            (Err(Failure::Rejected { status: ..500, error }), Some(other)) => (error, other),
            (result, _) => return result,
        };
        (self.protocol, self.untried) = (other, None);
        log::say(&format!("Trying {}: {}", other.name, text::one_line(&first.message, 300)));
        self.send(request, context).map_err(|failure| match failure {
            // The server does not have the other protocol, which says nothing of what is wrong.
            Failure::Rejected { status: 404 | 405, .. } => Failure::Other(first),
            Failure::Rejected { error, .. } | Failure::Other(error) => {
                let first = first.message.trim_end_matches('.');
                let message = format!("{first}. Through {}, {}", other.name, error.message);
                Failure::Other(Error { message, ..error })
            }
            mendable => mendable,
        })
    }

    /// Sends the request in the present protocol, within the time that the run has left.
    fn send(&self, request: &ModelRequest<'_>, context: &RunContext) -> Result<Reply, Failure> {
        let body = (self.protocol.write)(request).to_string();
        let remaining =
            || context.remaining().map_err(|_| Failure::Other(context.timed_out("the model")));
        let mut retries = 0;
        loop {
            let (failure, after) = match self.attempt(body.as_bytes(), remaining()?) {
                Ok(reply) => return Ok(reply),
                Err(Attempt::Final(failure)) => return Err(failure),
                Err(Attempt::Retry { failure, after }) => (failure, after),
            };
            // The random part keeps a task's reviewers from all coming back at the same moment.
            let backoff = (FIRST_WAIT * 2_u32.pow(retries)).mul_f64(1.0 - fastrand::f64() / 4.0);
            let wait = after.unwrap_or(backoff);
            if wait >= remaining()? || retries == MAX_RETRIES {
                return Err(failure);
            }
            if let Failure::Rejected { error, .. } | Failure::Other(error) = &failure {
                let why = text::one_line(&error.message, 200);
                log::say(&format!("Trying again in {:.1} s: {why}", wait.as_secs_f64()));
            }
            std::thread::sleep(wait);
            retries += 1;
        }
    }

    fn attempt(&self, body: &[u8], timeout: Duration) -> Result<Reply, Attempt> {
        let mut url = self.root.clone();
        url.set_path(&format!("{}{}", self.root.path().trim_end_matches('/'), self.protocol.path));
        let bearer = self.key.as_ref().map(|key| format!("Bearer {}", key.expose()));
        let mut headers =
            vec![("content-type", "application/json"), ("accept", "application/json")];
        headers.extend(bearer.as_deref().map(|bearer| ("authorization", bearer)));
        let request = Request {
            method: "POST",
            url: url.as_str(),
            headers: &headers,
            body: Some(body),
            timeout,
        };
        let response = self.http.send(&request).map_err(|error| match error.cause {
            Cause::Network | Cause::Timeout => {
                Attempt::Retry { failure: Failure::Other(error), after: None }
            }
            _ => Attempt::Final(Failure::Other(error)),
        })?;
        let json: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let reply = (self.protocol.read)(&json).filter(|_| response.status == 200);
        reply.ok_or_else(|| classify(&response, &json, self.key.is_some()))
    }
}
