//! One command of an agent's: reading it from a tool call, running it, and saying what it did.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use proofrun_core::Result;
use proofrun_core::agent::request::MAX_COMMAND;
use proofrun_core::cli::log;
use proofrun_core::model::text;
use proofrun_core::secrets::redact;
use serde_json::{Value, json};

use super::images::{self, Image, words};
use crate::difference::{Recorder, Recording};
use crate::sandbox::{Run, Script, artifacts};

const DEFAULT_SECONDS: u64 = 300;

pub struct ShellCommand<'a> {
    pub script: &'a str,
    seconds: u64,
}

pub struct ShellOutput {
    /// How the command ended, such as `exit 0`.
    pub status: String,
    /// The two ends of what it printed.
    pub printed: String,
    /// What the sandbox refused it.
    pub refusals: Vec<String>,
    pub took: Duration,
    exit: Option<i32>,
}

impl<'a> ShellCommand<'a> {
    /// The `run` tool, as MCP describes one.
    pub fn tool() -> Value {
        let seconds = format!("The time limit. Default: {DEFAULT_SECONDS}.");
        json!({
            "name": "run",
            "description": "Runs one bash command from the checkout's root, and returns its exit \
                status and both streams. Long output loses its middle. Files and background \
                processes last between calls. New images in $PROOFRUN_ARTIFACTS are returned too.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "command": {"type": "string"},
                    "seconds": {"type": "integer", "description": seconds},
                },
                "required": ["command"],
            },
        })
    }

    /// The error is for the agent.
    pub fn from_arguments(arguments: &'a Value) -> Result<Self, String> {
        let usable = |command: &&str| command.len() <= MAX_COMMAND && !command.contains('\0');
        let Some(script) = arguments["command"].as_str().filter(usable) else {
            return Err(format!("Give `command`, of at most {MAX_COMMAND} bytes."));
        };
        let seconds = arguments["seconds"].as_u64().filter(|&s| s > 0).unwrap_or(DEFAULT_SECONDS);
        Ok(Self { script, seconds })
    }

    pub fn log(&self, prefix: &str) {
        log::say(&format!("  {prefix}$ {}", text::one_line(&redact::text(self.script), 160)));
    }

    /// Returns what it did as MCP content, with the images that it saved.
    pub fn execute(&self, run: &mut Run<'_>) -> Result<Vec<Value>> {
        let folder = run.artifacts();
        let saved_before = artifacts::list(&folder);
        let ShellOutput { status, printed, refusals, .. } = self.run(run, &|_| ())?;
        let text = format!("{status}\n{printed}\n{}", refusals.join("\n"));
        let images = images::show(Image::new_in(&folder, &saved_before));
        Ok([words(text.trim_end())].into_iter().chain(images).collect())
    }

    /// Keeps all that it prints and saves in `folder`, which is empty.
    pub fn record(&self, run: &mut Run<'_>, folder: PathBuf) -> Result<(ShellOutput, Recording)> {
        let recorder = Recorder::start(folder, run.artifacts());
        let output = self.run(run, &|bytes| recorder.feed(bytes))?;
        let recording = recorder.finish(output.exit, &[])?;
        Ok((output, recording))
    }

    fn run(&self, run: &mut Run<'_>, sink: &(dyn Fn(&[u8]) + Sync)) -> Result<ShellOutput> {
        let limit = Some(Duration::from_secs(self.seconds));
        let started = Instant::now();
        let observed = run.execute(Script { limit, sink: Some(sink), ..self.script.into() })?;
        let (took, exit) = (started.elapsed(), observed.exit());
        let status = match exit {
            Some(code) => format!("exit {code}"),
            None => format!("killed after its time limit of {} s", self.seconds),
        };
        let refusals = run.refusals().into_iter().map(|it| it.sentence).collect();
        Ok(ShellOutput { status, printed: observed.output, refusals, took, exit })
    }
}
