//! The tools that every driver offers, and the run that a `command` agent executes in.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use proofrun_core::Result;
use serde_json::Value;

use super::images::words;
use super::shell::ShellCommand;
use crate::sandbox::{Run, RunContext};
use crate::stopwatch::Activity;
use crate::sync::lock;

/// Both agent CLIs pass a tool's result whole up to about 45 KB.
pub const MAX_RESULT: usize = 38_000;

/// Tools that whoever asks the question offers in place of the plain `run`.
pub trait Toolset: Sync {
    /// As MCP describes a tool: `name`, `description` and `inputSchema`.
    fn tools(&self) -> Vec<Value>;

    /// Calls one of them, and returns MCP content. `stop` is set when nobody waits for it any more.
    fn call(&self, name: &str, arguments: &Value, stop: &Arc<AtomicBool>) -> Result<Vec<Value>>;

    /// Ends every run that the tools have started.
    fn close(&self);
}

type Opener<'a> = Box<dyn Fn() -> Result<Run<'a>> + Send + Sync + 'a>;

/// The run is opened when the agent first needs it, and closed when its turn ends.
pub struct RunTool<'a> {
    pub context: &'a RunContext,
    open: Opener<'a>,
    run: Mutex<Option<Run<'a>>>,
    toolset: Option<&'a dyn Toolset>,
    stop: Arc<AtomicBool>,
}

impl<'a> RunTool<'a> {
    pub fn new(
        context: &'a RunContext,
        open: impl Fn() -> Result<Run<'a>> + Send + Sync + 'a,
    ) -> Self {
        Self {
            context,
            open: Box::new(open),
            run: Mutex::default(),
            toolset: None,
            stop: Arc::default(),
        }
    }

    pub fn offering(mut self, toolset: &'a dyn Toolset) -> Self {
        self.toolset = Some(toolset);
        self
    }

    pub(super) fn has_toolset(&self) -> bool {
        self.toolset.is_some()
    }

    pub(super) fn with_run<T>(&self, work: impl FnOnce(&mut Run<'a>) -> Result<T>) -> Result<T> {
        let mut slot = lock(&self.run);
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
        let run = lock(&self.run).take();
        if let Some(run) = run {
            run.close();
        }
        if let Some(toolset) = self.toolset {
            toolset.close();
        }
    }

    /// Every tool on offer, as MCP describes one: `name`, `description` and `inputSchema`.
    pub(super) fn tools(&self) -> Vec<Value> {
        self.toolset.map_or_else(|| vec![ShellCommand::tool()], Toolset::tools)
    }

    /// Calls one of [`Self::tools`], and returns its result as MCP content. The CLIs cut or hide a
    /// result that is marked as an error, so the agent's mistakes and a command's failure are text.
    pub(super) fn call(&self, name: &str, arguments: &Value) -> Result<Vec<Value>> {
        if !self.tools().iter().any(|tool| tool["name"] == name) {
            return Ok(vec![words(&format!("There is no tool named {name:?}."))]);
        }
        let _lap = self.context.stopwatch.start(Activity::Checks);
        if let Some(toolset) = self.toolset {
            return toolset.call(name, arguments, &self.stop);
        }
        match ShellCommand::from_arguments(arguments) {
            Ok(command) => {
                command.log("");
                self.with_run(|run| command.execute(run))
            }
            Err(mistake) => Ok(vec![words(&mistake)]),
        }
    }
}

impl Drop for RunTool<'_> {
    fn drop(&mut self) {
        self.close();
    }
}
