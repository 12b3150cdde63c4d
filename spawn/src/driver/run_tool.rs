//! The `run` tool, with which an agent runs commands in a sandboxed checkout.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofrun_core::Result;
use proofrun_core::agent::request::MAX_COMMAND;
use proofrun_core::cli::log;
use proofrun_core::model::text;
use proofrun_core::secrets::redact;
use serde_json::{Value, json};

use crate::sandbox::{Run, RunContext, Script, artifacts};

const DEFAULT_SECONDS: u64 = 300;
/// The vendors take images of up to 5 MB in base64.
const MAX_IMAGE: u64 = 3_500_000;
const MAX_IMAGES: usize = 4;

type Opener<'a> = Box<dyn Fn() -> Result<Run<'a>> + Send + Sync + 'a>;

/// The run is opened when the agent first needs it, and closed when its turn ends.
pub struct RunTool<'a> {
    pub context: &'a RunContext,
    open: Opener<'a>,
    run: Mutex<Option<Run<'a>>>,
    stop: Arc<AtomicBool>,
}

impl<'a> RunTool<'a> {
    pub fn new(
        context: &'a RunContext,
        open: impl Fn() -> Result<Run<'a>> + Send + Sync + 'a,
    ) -> Self {
        Self { context, open: Box::new(open), run: Mutex::default(), stop: Arc::default() }
    }

    pub(super) fn with_run<T>(&self, work: impl FnOnce(&mut Run<'a>) -> Result<T>) -> Result<T> {
        let mut slot = self.slot();
        let run = match &mut *slot {
            Some(run) => run,
            empty => empty.insert((self.open)()?),
        };
        run.stop = self.stop.clone();
        work(run)
    }

    /// Ends the command that is running, if any.
    pub(super) fn interrupt(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    /// Lets commands run again, once the interrupted one has returned.
    pub(super) fn resume(&self) {
        self.stop.store(false, Ordering::Relaxed);
    }

    pub fn close(&self) {
        let run = self.slot().take();
        run.into_iter().for_each(Run::close);
    }

    fn slot(&self) -> MutexGuard<'_, Option<Run<'a>>> {
        self.run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Every tool on offer, as MCP describes one: `name`, `description` and `inputSchema`.
    pub(super) fn tools(&self) -> Vec<Value> {
        vec![json!({
            "name": "run",
            "description": "Runs one bash command from the checkout's root, and returns its exit \
                status and both streams. Long output loses its middle. Files and background \
                processes last between calls. New images in $PROOFRUN_ARTIFACTS are returned too.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "command": {"type": "string"},
                    "seconds": {"type": "integer", "description": format!("The time limit. Default: {DEFAULT_SECONDS}.")},
                },
                "required": ["command"],
            },
        })]
    }

    /// Calls one of [`Self::tools`], and returns its result as MCP content. The CLIs cut or hide a
    /// result that is marked as an error, so the agent's mistakes and a command's failure are text.
    pub(super) fn call(&self, name: &str, arguments: &Value) -> Result<Vec<Value>> {
        match name {
            "run" => self.run_command(arguments),
            _ => Ok(vec![words(&format!("There is no tool named {name:?}."))]),
        }
    }

    fn run_command(&self, arguments: &Value) -> Result<Vec<Value>> {
        let usable = |command: &&str| command.len() <= MAX_COMMAND && !command.contains('\0');
        let Some(command) = arguments["command"].as_str().filter(usable) else {
            return Ok(vec![words(&format!("Give `command`, of at most {MAX_COMMAND} bytes."))]);
        };
        let seconds = arguments["seconds"].as_u64().filter(|&s| s > 0).unwrap_or(DEFAULT_SECONDS);
        log::say(&format!("  $ {}", text::one_line(&redact::text(command), 160)));
        self.with_run(|run| {
            let (folder, limit) = (run.artifacts(), Some(Duration::from_secs(seconds)));
            let before = artifacts::list(&folder);
            let observed = run.execute(Script { limit, ..command.into() })?;
            let status = match observed.exit() {
                Some(code) => format!("exit {code}"),
                None => format!("killed after its time limit of {seconds} s"),
            };
            let hints: Vec<_> = run.refusals().into_iter().map(|it| it.sentence).collect();
            let hints = hints.join("\n");
            let said = words(format!("{status}\n{}\n{hints}", observed.output).trim_end());
            let saved = artifacts::list(&folder).into_iter();
            let new =
                saved.filter(|file| file.size <= MAX_IMAGE && before.binary_search(file).is_err());
            let images = new.filter_map(|file| image(&artifacts::read(&folder, &file)?));
            Ok([said].into_iter().chain(images.take(MAX_IMAGES)).collect())
        })
    }
}

impl Drop for RunTool<'_> {
    fn drop(&mut self) {
        self.close();
    }
}

pub(super) fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image(bytes: &[u8]) -> Option<Value> {
    let kind = match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        _ => return None,
    };
    Some(json!({"type": "image", "mimeType": kind, "data": STANDARD.encode(bytes)}))
}
