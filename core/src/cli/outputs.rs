//! A step's outputs: to `$GITHUB_OUTPUT` at once, and with `--json` to stdout at the end.

use std::fs::OpenOptions;
use std::io::Write;

use serde_json::{Map, Value, json};

use super::log;
use crate::model::{sha256, text};
use crate::os::env;
use crate::secrets::{escapes, redact};
use crate::{Error, OrFail, Result};

/// GitHub drops a summary of more than 1 MiB whole.
const MAX_SUMMARY: usize = 1_000_000;

/// The outputs that proofrun stamps itself. Later steps act on them, so they are never redacted.
/// A record was redacted before it was encoded, and its base64 can look like a key.
const STAMPED: &str = "action agent-ref artifacts base base-branch branch comment-url commit
    decision digest head merge-commit outcome page phase previous prompt-file reason record
    record-file slug trusted";

pub struct Outputs {
    json: bool,
    values: Map<String, Value>,
}

impl Outputs {
    pub(super) fn new(json: bool) -> Self {
        Self { json, values: Map::new() }
    }

    /// Strings are written as they are, and other values as JSON. Both are redacted, unless
    /// the output is one that proofrun stamps.
    pub fn set(&mut self, name: &'static str, value: impl Into<Value>) -> Result<()> {
        let is_stamped = STAMPED.split_whitespace().any(|stamped| stamped == name);
        let value = if is_stamped { value.into() } else { redact::all(&value.into())? };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        // No text contains its own hash, so no value can end itself early.
        let end = sha256(&text);
        append("GITHUB_OUTPUT", &format!("{name}<<{end}\n{text}\n{end}\n"))?;
        self.values.insert(name.to_owned(), value);
        Ok(())
    }

    /// Adds Markdown to the job summary, if there is one.
    pub fn summary(&self, markdown: &str) -> Result<()> {
        let markdown = escapes::strip(markdown.as_bytes());
        let markdown = redact::excerpt(&markdown, 0..markdown.len());
        append("GITHUB_STEP_SUMMARY", &format!("{}\n", text::shorten(&markdown, MAX_SUMMARY)))
    }

    /// Shows the result to a person: on stdout, unless `--json` has that.
    pub fn show(&self, page: &log::Page) -> Result<()> {
        if self.json { log::say_page(page) } else { log::print_page(page) }
    }

    pub(super) fn finish(mut self, error: Option<&Error>) -> Result<()> {
        if !self.json {
            return Ok(());
        }
        if let Some(error) = error {
            self.values.insert("error".into(), json!(redact::all(error)?));
        }
        // The runner reads `##[` anywhere in a line as a command.
        log::print_raw(&format!("{}\n", Value::from(self.values)).replace("##[", "#\\u0023["))
    }
}

fn append(variable: &str, text: &str) -> Result<()> {
    let Some(path) = env(variable) else { return Ok(()) };
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .or_fail(format_args!("write ${variable}"))
}
