//! Any program as an agent: the prompt on stdin, the answer on stdout, in the sandbox.

use std::io::{Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::record::Observed;
use proofrun_core::model::text;
use proofrun_core::os::{env, files};
use proofrun_core::{Cause, Error, OrFail, Result};
use tempfile::NamedTempFile;

use super::budget::Meter;
use super::interface::{Driver, Limits, MAX_ANSWER, Question};
use super::run_tool::RunTool;
use crate::sandbox::process::Job;
use crate::sandbox::{Capture, Run};

pub struct Command {
    options: AgentOptions,
    memory: PathBuf,
}

impl Command {
    pub fn new(options: &AgentOptions, memory: PathBuf) -> Self {
        Self { options: options.clone(), memory }
    }

    fn run(&self, run: &mut Run<'_>, question: Question<'_>, tool: &RunTool<'_>) -> Result<String> {
        let gap = if question.system.is_empty() { "" } else { "\n\n" };
        let prompt = [question.system, gap, question.prompt].concat();
        // Where the sandbox can read it, since opening `/dev/stdin` opens the file anew.
        let temp = run.processes.folder().join("tmp");
        let prompt = write(&temp, &prompt)?;
        let schema = question.schema.map(|it| write(&temp, &it.to_string())).transpose()?;
        let variables = [
            ("PROOFRUN_API_KEY", env("PROOFRUN_API_KEY")),
            ("PROOFRUN_ROLE", Some(question.role.as_str().into())),
            ("PROOFRUN_COMMIT", question.commit.map(ToString::to_string)),
            ("PROOFRUN_SCHEMA", schema.as_ref().map(|file| file.path().display().to_string())),
            ("PROOFRUN_MEMORY", Some(self.memory.display().to_string())),
            ("PROOFRUN_MODEL", self.options.model.clone()),
            ("PROOFRUN_REASONING_EFFORT", self.options.reasoning_effort.map(word)),
        ];
        let script = self.options.agent_command.as_deref().unwrap_or_default();
        let mut job = Job::bash("-c", script, tool.context.remaining()?);
        job.env = variables.map(|(name, value)| (name.into(), value.unwrap_or_default())).into();

        let (mut answer, mut stderr) = (Vec::new(), Capture::default());
        let mut keep = |bytes: &[u8]| {
            if answer.len() <= MAX_ANSWER {
                answer.extend_from_slice(bytes);
            }
        };
        let exit = run.processes.run(
            &job,
            Some(prompt.as_fd()),
            &mut keep,
            Some(&mut |bytes| stderr.feed(bytes)),
            &|| false,
        )?;
        let observed = Observed::ran(exit, stderr.finish(), Vec::new(), Vec::new());
        match exit {
            Some(0) => Ok(String::from_utf8_lossy(&answer).into_owned()),
            Some(code) => Err(Error::new(
                Cause::Agent,
                format!(
                    "the agent's command exited {code}: {}",
                    text::one_line(&observed.output, 1000)
                ),
                run.denials(&observed).pop().unwrap_or_else(|| "mend `--agent-command`".into()),
            )),
            None => Err(tool.context.timed_out("the agent")),
        }
    }
}

impl Driver for Command {
    fn prepare(&mut self, _: &[PathBuf]) -> Result<()> {
        files::make_private(&self.memory)
    }

    fn ask(
        &self,
        question: Question<'_>,
        _: Limits,
        tool: &RunTool<'_>,
        _: &Meter<'_>,
    ) -> Result<String> {
        tool.with_run(|run| self.run(run, question, tool))
    }

    fn remembers(&self) -> bool {
        false
    }

    fn writable(&self) -> Option<&Path> {
        Some(&self.memory)
    }
}

/// A new file, ready to be read from its start.
fn write(folder: &Path, content: &str) -> Result<NamedTempFile> {
    let write = || -> std::io::Result<_> {
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(content.as_bytes())?;
        file.rewind().map(|()| file)
    };
    write().or_fail("write the agent's input")
}
