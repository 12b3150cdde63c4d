//! Starting Codex for one turn, and resuming its conversation for the next.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::model::agent_kind::{CODEX, word};
use proofrun_core::os::{env, files};
use proofrun_core::secrets::redact;
use proofrun_core::{OrFail, Result};
use serde_json::{Value, json};

use super::events::Events;
use super::progress::{Conversation, Progress};
use super::strict_schema;
use crate::driver::budget::{Meter, Usage};
use crate::driver::cli_process::{CliProcess, Ended, Flow, Launch};
use crate::driver::interface::{Driver, Limits, Question};
use crate::driver::key::KeyRules;
use crate::driver::run_tool::RunTool;
use crate::driver::vendor::{ANTHROPIC, OPENAI};
use crate::driver::{errors, install};
use crate::sync::lock;

const NAME: &str = "Codex";
const KEY: KeyRules = KeyRules {
    recipient: NAME,
    variables: &CODEX.keys,
    address_variable: "OPENAI_BASE_URL",
    own: &OPENAI,
    foreign: &ANTHROPIC,
};
/// How often the file in which Codex saves its conversation is read for new tokens.
const POLL: Duration = Duration::from_millis(200);
const FLAGS: &str =
    "--json --strict-config --ignore-user-config --ignore-rules --skip-git-repo-check";
const SETTINGS: &str = "sandbox_mode=read-only approval_policy=never web_search=disabled
    agents.enabled=false analytics.enabled=false project_doc_max_bytes=0
    include_environment_context=false include_permissions_instructions=false
    skills={include_instructions=false,bundled={enabled=false}}
    tools.experimental_request_user_input.enabled=false
    features={shell_tool=false,view_image=false,image_generation=false,apps=false,plugins=false,hooks=false,goals=false,sleep_tool=false,unbounded_connection_retries=false}";

pub struct Codex {
    options: AgentOptions,
    folder: PathBuf,
    program: PathBuf,
}

impl Codex {
    pub fn new(options: &AgentOptions, folder: PathBuf) -> Self {
        Self { options: options.clone(), folder, program: PathBuf::new() }
    }

    /// The CLI's own list of models, without their patch and JavaScript tools. It has no switch for those.
    fn catalog(&self, process: &CliProcess) -> Result<String> {
        let mut command = Command::new(&self.program);
        command.args(["debug", "models", "--bundled"]).env_clear().envs(&process.env);
        command.current_dir("/").stdin(Stdio::null());
        let output = command.output().or_fail("run codex")?;
        let Ok(mut catalog) = serde_json::from_slice::<Value>(&output.stdout) else {
            let said = redact::excerpt(&output.stderr, 0..output.stderr.len());
            return Err(errors::unusable_cli(&format!("{NAME} did not list its models"), &said));
        };
        let off = json!({"apply_patch_tool_type": null, "tool_mode": "direct", "experimental_supported_tools": []});
        let models = catalog.get_mut("models").and_then(Value::as_array_mut).into_iter().flatten();
        for model in models.filter_map(Value::as_object_mut) {
            model.extend(off.as_object().cloned().unwrap_or_default());
        }
        process.file("models.json", &catalog.to_string())
    }

    fn argv(
        &self,
        process: &CliProcess,
        question: Question<'_>,
        resume: Option<&str>,
    ) -> Result<Vec<String>> {
        let (command, args) = process.server()?;
        // A JSON string or list is valid TOML too. Without `cwd`, a resumed conversation would start
        // the server in its first turn's folder, which has gone.
        let server = format!(
            "mcp_servers.proofrun={{command={},args={},cwd=\"/\",required=true,tool_timeout_sec=86400,\
             default_tools_approval_mode=\"approve\",omit_tools_from=[\"deferred\",\"code_mode\"]}}",
            json!(command),
            json!(args)
        );
        let chosen = [
            ("model_catalog_json", Some(self.catalog(process)?)),
            (
                "model_instructions_file",
                Some(process.file("system.md", question.system_or_default())?),
            ),
            ("model", self.options.model.clone()),
            ("model_reasoning_effort", self.options.reasoning_effort.map(word)),
            ("openai_base_url", env(KEY.address_variable)),
        ];
        let chosen = chosen
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}={}", json!(value?))));
        let settings = SETTINGS.split_whitespace().map(str::to_owned).chain(chosen).chain([server]);

        let mut argv = vec![self.program.display().to_string(), "exec".into()];
        if let Some(id) = resume {
            argv.extend(["resume".into(), id.into()]);
        }
        argv.extend(FLAGS.split(' ').map(str::to_owned));
        argv.extend(settings.flat_map(|setting| ["-c".into(), setting]));
        if let Some(schema) = output_schema(question) {
            argv.extend([
                "--output-schema".into(),
                process.file("schema.json", &schema.to_string())?,
            ]);
        }
        argv.push("-".into());
        Ok(argv)
    }

    /// Gives the CLI the key, or else the person's own login.
    fn log_in(&self, process: &mut CliProcess) -> Result<()> {
        let link = self.folder.join("auth.json");
        let _ = std::fs::remove_file(&link);
        if let Some(key) = KEY.find(&self.options)? {
            process.env.insert("CODEX_API_KEY".into(), key.secret.expose().into());
        } else if let Some(file) = CODEX.stored() {
            // The login is linked and not copied, so that a refreshed token reaches the person's file.
            std::os::unix::fs::symlink(file, link).or_fail("link the login")?;
        }
        Ok(())
    }

    fn turn(
        &self,
        before: &Conversation,
        question: Question<'_>,
        limits: Limits,
        tool: &RunTool<'_>,
        meter: &Meter<'_>,
    ) -> Result<(Ended, Events)> {
        let mut process = CliProcess::new(tool)?;
        process.env.insert("CODEX_HOME".into(), self.folder.display().to_string());
        let argv = self.argv(&process, question, before.id.as_deref())?;
        self.log_in(&mut process)?;
        let launch =
            Launch { argv, prompt: question.prompt, key: None, max_commands: limits.turns };
        let progress = &Mutex::new(Progress::new(&self.folder, meter, before));
        let mut events = Events::default();
        let mut on_event = |event: &Value| {
            events.read(event);
            lock(progress).read(event)?;
            // The CLI would linger for two seconds after its turn.
            Ok(if events.ending.is_some() { Flow::Done } else { Flow::Continue })
        };
        let ended = std::thread::scope(|scope| {
            // Dropping the sender ends the polling.
            let (_running, finished) = mpsc::channel::<()>();
            scope.spawn(move || {
                while finished.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    // If the ledger cannot be written, that is reported when the turn ends.
                    let _ = lock(progress).poll();
                }
            });
            process.run(launch, tool, &mut on_event)
        })?;
        lock(progress).poll()?;
        Ok((ended, events))
    }
}

impl Driver for Codex {
    fn prepare(&mut self, repository: &[PathBuf]) -> Result<()> {
        if KEY.find(&self.options)?.is_none() && CODEX.stored().is_none() {
            return Err(errors::no_key(NAME, CODEX.command));
        }
        self.program = install::CODEX.find_or_install(repository)?;
        Ok(())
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
        meter.check_tokens()?;
        files::make_private(&self.folder)?;
        let before = Conversation::load(&self.folder)?;
        let (mut ended, mut events) = self.turn(&before, question, limits, tool, meter)?;
        if events.ending.is_none() && ended.stderr.contains("no rollout found") {
            (ended, events) = self.turn(&Conversation::default(), question, limits, tool, meter)?;
        }
        // Codex reports a refused call to one of its own tools only on stderr.
        let refusals =
            ended.stderr.lines().filter_map(|line| line.split_once("tools::router: error="));
        events.denied.extend(refusals.map(|(_, refusal)| refusal.to_owned()));
        meter.set(Usage { turns: ended.commands, denied: events.denied, ..meter.usage() })?;
        match (ended.stopped.take(), events.ending) {
            (Some(error), _) => Err(error),
            (None, Some(Ok(()))) => Ok(in_schema(events.answer, question)),
            (None, Some(Err(said))) => Err(errors::vendor_failure(NAME, status_in(&said), &said)),
            (None, None) => Err(ended.silent(NAME)),
        }
    }
}

/// The HTTP status in one of Codex's errors, if it is one that has a fix of its own.
fn status_in(said: &str) -> Option<u64> {
    [401, 403, 429].into_iter().find(|status| {
        said.contains(&format!("status {status}")) || said.contains(&format!("status: {status}"))
    })
}

/// A schema that has no strict form is left to the prompt. Every answer is checked either way.
fn output_schema(question: Question<'_>) -> Option<Value> {
    strict_schema::strict(question.schema.filter(|schema| schema["type"] == "object")?)
}

/// The answer without the nulls that stand for the optional properties which it leaves out.
fn in_schema(answer: String, question: Question<'_>) -> String {
    let schema = question.schema.filter(|_| output_schema(question).is_some());
    let (Some(schema), Ok(given)) = (schema, serde_json::from_str::<Value>(&answer)) else {
        return answer;
    };
    let mut value = given.clone();
    strict_schema::remove_nulls(&mut value, schema);
    if value == given { answer } else { value.to_string() }
}
