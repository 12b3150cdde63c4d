//! The tools of an agent that drafts a policy: `run` and `try`.

use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use proofrun_core::Result;
use proofrun_core::model::text;
use proofrun_core::secrets::redact;
use serde_json::{Value, json};

use super::rehearsal::Rehearsal;
use crate::driver::{MAX_RESULT, ShellCommand, Toolset, words};
use crate::sandbox::Run;
use crate::sync::lock;

/// A setup that never returns costs this long.
const DEFAULT_SECONDS: u64 = 600;

pub struct DraftingTools<'a> {
    pub rehearsal: &'a Rehearsal<'a>,
    pub open: &'a (dyn Fn() -> Result<Run<'a>> + Sync),
    /// It is opened when the agent first needs it.
    pub run: Mutex<Option<Run<'a>>>,
}

impl DraftingTools<'_> {
    fn run(&self, arguments: &Value, stop: &Arc<AtomicBool>) -> Result<Vec<Value>> {
        let command = match ShellCommand::from_arguments(arguments) {
            Ok(command) => command,
            Err(mistake) => return Ok(vec![words(&mistake)]),
        };
        command.log("");
        let mut slot = lock(&self.run);
        let run = slot.take().map_or_else(self.open, Ok)?;
        let run = slot.insert(run);
        run.stop = stop.clone();
        command.execute(run)
    }

    fn try_draft(&self, arguments: &Value) -> Result<String> {
        let Some(policy) = arguments["policy"].as_str() else {
            return Ok("Give `policy`, which is YAML in a string.".into());
        };
        let seconds = arguments["seconds"].as_u64().filter(|&it| it > 0).unwrap_or(DEFAULT_SECONDS);
        if !self.rehearsal.context.is_parallel() {
            self.close();
        }
        Ok(match self.rehearsal.run(policy, Duration::from_secs(seconds))? {
            Ok(_) => "This would be accepted: it works, and is steady. Nothing is written yet. To \
                give this policy, leave `policy` out of your answer."
                .into(),
            Err(problems) => format!("This would be refused.\n\n{problems}"),
        })
    }
}

impl Toolset for DraftingTools<'_> {
    fn tools(&self) -> Vec<Value> {
        let mut description = "Runs a whole policy several times, from a clean checkout that has \
            nothing of your own run, and says whether it would be accepted."
            .to_owned();
        if !self.rehearsal.context.is_parallel() {
            description += " Only one run can exist here, so this ends yours.";
        }
        let seconds = format!("The time limit for all of that. Default: {DEFAULT_SECONDS}.");
        let try_draft = json!({
            "name": "try",
            "description": description,
            "inputSchema": {
                "type": "object",
                "properties": {
                    "policy": {"type": "string", "description": "The policy, as YAML."},
                    "seconds": {"type": "integer", "description": seconds},
                },
                "required": ["policy"],
            },
        });
        vec![ShellCommand::tool(), try_draft]
    }

    fn call(&self, name: &str, arguments: &Value, stop: &Arc<AtomicBool>) -> Result<Vec<Value>> {
        if name == "run" {
            return self.run(arguments, stop);
        }
        let said = self.try_draft(arguments)?;
        Ok(vec![words(&text::shorten(&redact::text(&said), MAX_RESULT))])
    }

    fn close(&self) {
        if let Some(run) = lock(&self.run).take() {
            run.close();
        }
    }
}
