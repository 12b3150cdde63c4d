//! Any program as an agent: the prompt on stdin, the answer on stdout, in the sandbox.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::text;
use proofrun_core::os::{env, files};
use proofrun_core::{Cause, Error, OrFail, Result};
use rustix::fs::{MemfdFlags, memfd_create};

use super::budget::Meter;
use super::interface::{Driver, Limits, MAX_ANSWER, Question, check_answer_size};
use super::run_tool::RunTool;
use crate::sandbox::Run;
use crate::sandbox::process::Job;

pub struct Command {
    options: AgentOptions,
    memory: PathBuf,
}

impl Command {
    pub fn new(options: &AgentOptions, memory: PathBuf) -> Result<Self> {
        files::make_private(&memory)?;
        // It is mounted in the run, where a link on the way to it is not followed.
        let memory = memory.canonicalize().or_fail("resolve the agent's memory")?;
        Ok(Self { options: options.clone(), memory })
    }

    fn run(&self, run: &mut Run<'_>, question: Question<'_>, tool: &RunTool<'_>) -> Result<String> {
        let gap = if question.system.is_empty() { "" } else { "\n\n" };
        let prompt = [question.system, gap, question.prompt].concat();
        let prompt = match question.schema_request() {
            Some(request) => format!("{prompt}\n\n{request}"),
            None => prompt,
        };
        let prompt = in_memory(&prompt).or_fail("write the agent's input")?;
        let schema = question.schema.map(|it| run.add_file(&it.to_string())).transpose()?;
        let variables = [
            ("PROOFRUN_API_KEY", env("PROOFRUN_API_KEY")),
            ("PROOFRUN_ROLE", Some(question.role.as_str().into())),
            ("PROOFRUN_COMMIT", question.commit.map(ToString::to_string)),
            ("PROOFRUN_SCHEMA", schema),
            ("PROOFRUN_MEMORY", Some(self.memory.display().to_string())),
            ("PROOFRUN_MODEL", self.options.model.clone()),
            ("PROOFRUN_REASONING_EFFORT", self.options.reasoning_effort.map(word)),
        ];
        let script = self.options.agent_command.as_deref().unwrap_or_default();
        let mut job = Job::bash("-c", script, tool.context.remaining()?);
        job.env = variables.map(|(name, value)| (name.into(), value.unwrap_or_default())).into();

        let mut answer = Vec::new();
        let mut size = 0;
        let mut keep = |bytes: &[u8]| {
            size += bytes.len();
            if size <= MAX_ANSWER {
                answer.extend_from_slice(bytes);
            }
        };
        let observed = run.execute_agent(job, prompt.as_fd(), &mut keep)?;
        tool.context.keep_artifacts(&run.save_artifacts(), "command");
        let refused: Vec<_> = run.refusals().into_iter().map(|it| it.sentence).collect();
        match observed.exit() {
            Some(0) => {
                check_answer_size(size).map(|()| String::from_utf8_lossy(&answer).into_owned())
            }
            Some(code) => Err(Error::new(
                Cause::Agent,
                format!(
                    "the agent's command exited {code}: {}",
                    text::one_line(&observed.output, 1000)
                ),
                if refused.is_empty() { "fix `--agent-command`".into() } else { refused.join(" ") },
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

/// A file that is ready to be read from its start, and that a sandbox can open as `/dev/stdin`.
fn in_memory(content: &str) -> io::Result<File> {
    let mut file = File::from(memfd_create("prompt", MemfdFlags::CLOEXEC)?);
    file.write_all(content.as_bytes())?;
    file.rewind().map(|()| file)
}
