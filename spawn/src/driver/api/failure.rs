//! What a server's failure means, and whether another attempt may go better.

use std::time::{Duration, SystemTime};

use proofrun_core::http::Response;
use proofrun_core::{Cause, Error};
use serde_json::Value;

use crate::driver::errors;

pub const SERVER: &str = "the model's server";
/// Servers agree on no code for a conversation that is too long, but each says one of these.
const TOO_LONG: [&str; 6] = [
    "context length",
    "context_length",
    "context size",
    "context window",
    "maximum model length",
    "prompt is too long",
];
/// How the Responses API speaks of reasoning that it cannot give, or will not take back.
const REASONING: [&str; 4] =
    ["encrypted content", "encrypted_content", "type 'reasoning'", "'reasoning' item"];

pub enum Failure {
    /// The conversation does not fit the model's context. This holds what the server said.
    TooLong(String),
    /// The server would not give the model's reasoning, or would not take it back.
    Reasoning(Error),
    /// The server answered, and something else in the request may be why it failed.
    Rejected {
        status: u16,
        error: Error,
    },
    Other(Error),
}

/// A failed attempt.
pub enum Attempt {
    Final(Failure),
    Retry { failure: Failure, after: Option<Duration> },
}

/// `json` is the response's body, which is not a reply.
pub fn classify(response: &Response, json: &Value, has_key: bool) -> Attempt {
    let status = status_of(response, json);
    // A failed response repeats the request's instructions, which must not be read as its error.
    let details = match &json["error"] {
        error @ Value::Object(_) => error.to_string(),
        _ => String::from_utf8_lossy(&response.body).into_owned(),
    };
    let places = [&json["error"]["message"], &json["error"], &json["message"], &json["detail"]];
    let said = places.into_iter().find_map(Value::as_str).unwrap_or(&details);
    let error = errors::vendor_failure(SERVER, Some(status.into()), said);
    let lowercase = details.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
    let after = retry_after(response);
    let fail = |error| Attempt::Final(Failure::Other(error));
    let reject = |error| Attempt::Final(Failure::Rejected { status, error });
    let address_help = "check `--model`, and OPENAI_BASE_URL, which usually ends in /v1";
    match status {
        401 | 403 if !has_key => fail(Error::new(
            Cause::NoKey,
            format!("there is no model key, and {}", error.message),
            "set the `api-key` input, PROOFRUN_API_KEY or OPENAI_API_KEY",
        )),
        401 | 403 => fail(error.with_help("check that the key is for OPENAI_BASE_URL")),
        429 if json["error"]["code"] == "insufficient_quota" => {
            fail(error.with_help("add credit to the key's account"))
        }
        429 => {
            let help = after.map(|wait| format!("run it again in {} s", wait.as_secs().max(1)));
            let error = Error { help: help.or(error.help), ..error };
            Attempt::Retry { failure: Failure::Other(error), after }
        }
        300..400 => fail(error.with_help(address_help)),
        // OpenRouter answers 404 if no provider of the model takes the request's images.
        404 | 405 => reject(error.with_help(address_help)),
        400.. if status == 413 || mentions(&TOO_LONG) => {
            Attempt::Final(Failure::TooLong(error.message))
        }
        ..300 => {
            let error = Error::new(
                Cause::Agent,
                format!("the reply is cut short, or is not a model's: {}", error.message),
                "check that OPENAI_BASE_URL serves Chat Completions or the Responses API, then run \
                 it again",
            );
            Attempt::Retry { failure: Failure::Other(error), after }
        }
        // llama.cpp rejects an image with 500, and a gateway may pass a rejection on as 502.
        500..=502 => Attempt::Retry { failure: Failure::Rejected { status, error }, after },
        408 | 409 | 503.. => Attempt::Retry { failure: Failure::Other(error), after },
        _ if mentions(&REASONING) => Attempt::Final(Failure::Reasoning(error)),
        _ => reject(error.with_help(
            "check that the server and `--model` support tool calls, and any `--reasoning-effort`",
        )),
    }
}

/// A failure that comes after the server has answered 200 is told only in the body. OpenRouter gives
/// the status there, and the Responses API gives a code.
fn status_of(response: &Response, json: &Value) -> u16 {
    if response.status != 200 {
        return response.status;
    }
    let code = &json["error"]["code"];
    match (code.as_u64().and_then(|code| u16::try_from(code).ok()), code.as_str()) {
        (Some(status @ 400..600), _) => status,
        (_, Some("rate_limit_exceeded")) => 429,
        (_, Some("server_error")) => 500,
        (_, Some(_)) if json["status"] == "failed" => 400,
        _ => 200,
    }
}

/// `Retry-After` is a number of seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.header("retry-after")?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
