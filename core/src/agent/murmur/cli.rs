//! Murmur's CLI: the one on `PATH`, or else its image.
//!
//! The key travels in the environment and never in an argument. The CLI gets no GitHub token or
//! model key. It takes a prompt of up to 128 KiB, where MCP takes 1 MiB.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::error::{CallError, Reply};
use super::transport::{RemoteStatus, Transport, expected_output};
use crate::agent::request::{AgentOptions, Settings};
use crate::cli::actions;
use crate::http;
use crate::model::Slug;
use crate::model::agent_kind::word;
use crate::secrets::{Secret, redact};
use crate::{Cause, Error, OrFail, Result};

const IMAGE: &str = "ghcr.io/prassoai/murmur-cli:v319.2@sha256:c4df4033475a70a0186188d4606c0c2ae820e7a8ea6ae002f992ab25b1a08c33";
const KEY: &str = "MURMUR_API_KEY";
const ADDRESS: &str = "MURMUR_API_ADDRESS";
/// The longest argument that Linux passes to a program.
const MAX_ARGUMENT: usize = 128 * 1024 - 1;
/// This is long enough for Docker to pull the image.
const CALL_LIMIT: Duration = Duration::from_secs(300);

pub struct Cli {
    pub workspace: String,
    pub address: Option<String>,
    pub key: Secret,
}

/// A command that ran to its end.
struct CliOutput {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

impl CliOutput {
    fn stdout(self, slug: &Slug) -> Reply<String> {
        if self.succeeded {
            Ok(self.stdout)
        } else {
            Err(CallError::from_message(&self.stderr, slug))
        }
    }
}

impl Cli {
    /// Runs the CLI with `words`, the workspace, `flags` and then `operands` as its arguments.
    fn run(&self, words: &[&str], flags: &[(&str, &str)], operands: &[&str]) -> Result<CliOutput> {
        let mut arguments: Vec<_> = words.iter().map(|&word| word.to_owned()).collect();
        let flags = [("workspace", self.workspace.as_str())].into_iter().chain(flags.to_vec());
        arguments.extend(flags.map(|(name, value)| format!("--{name}={value}")));
        arguments.extend(["--"].iter().chain(operands).map(|&word| word.to_owned()));
        if arguments.iter().any(|word| word.len() > MAX_ARGUMENT || word.contains('\0')) {
            return Err(Error::input(
                format!(
                    "Murmur's CLI takes no prompt or schema of over {MAX_ARGUMENT} bytes, or with a NUL"
                ),
                "shorten it, or send it over HTTP with `api-url`",
            ));
        }
        // Files, unlike pipes, neither fill up nor are held open by what the CLI leaves running.
        let scratch = || tempfile::tempfile().or_fail("make a temporary file");
        let stdout = scratch()?;
        let stderr = scratch()?;
        let succeeded = finish(self.start(&arguments, &stdout, &stderr)?)?;
        Ok(CliOutput { succeeded, stdout: read(stdout)?, stderr: read(stderr)? })
    }

    fn start(&self, arguments: &[String], stdout: &File, stderr: &File) -> Result<Child> {
        let image = ["docker", "run", "--rm", "-e", KEY, "-e", ADDRESS, IMAGE];
        for words in [&["murmur"][..], &image] {
            let mut command = Command::new(words[0]);
            command.args(&words[1..]).args(arguments).stdin(Stdio::null());
            command.stdout(stdout.try_clone().or_fail("share a file")?);
            command.stderr(stderr.try_clone().or_fail("share a file")?);
            for (name, _) in std::env::vars_os() {
                if !may_pass(&name.to_string_lossy()) {
                    command.env_remove(name);
                }
            }
            command.env(KEY, self.key.expose());
            let address = self.address.clone().or_else(|| crate::os::env(ADDRESS));
            match command.env(ADDRESS, address.unwrap_or_default()).spawn() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                started => return started.or_fail(format_args!("start {}", words[0])),
            }
        }
        Err(Error::input(
            "neither `murmur` nor `docker` is on PATH",
            "install one of them, or reach Murmur over HTTP with `api-url`",
        ))
    }
}

/// Whether Murmur's CLI may inherit this variable.
fn may_pass(variable: &str) -> bool {
    !redact::MODEL_KEYS.contains(&variable) && !actions::is_token_or_input(variable)
}

/// Waits for the CLI, and returns whether it succeeded.
fn finish(mut child: Child) -> Result<bool> {
    let started = Instant::now();
    while started.elapsed() < CALL_LIMIT {
        match child.try_wait().or_fail("wait for Murmur's CLI")? {
            Some(status) if status.code().is_some() => return Ok(status.success()),
            Some(_) => break,
            None => std::thread::sleep((started.elapsed() / 50).max(Duration::from_micros(200))),
        }
    }
    let _ = child.kill().and_then(|()| child.wait());
    Err(Error::new(Cause::Timeout, "Murmur's CLI did not run to its end", "run this again"))
}

fn read(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    let read = file.rewind().and_then(|()| file.take(http::MAX_BODY).read_to_end(&mut bytes));
    read.or_fail("read the CLI's output").map(|_| String::from_utf8_lossy(&bytes).into_owned())
}

/// The persona, the model and the effort. An empty flag leaves Murmur's choice alone.
fn option_flags(options: &AgentOptions) -> [String; 3] {
    let persona = options.agent_persona.as_ref().map(Slug::to_string);
    [persona, options.model.clone(), options.reasoning_effort.map(word)]
        .map(Option::unwrap_or_default)
}

impl Transport for Cli {
    fn spawn(&self, slug: &Slug, prompt: &str, settings: &Settings, force_new: bool) -> Reply<()> {
        let [persona, model, effort] = option_flags(&settings.options);
        let on_idle = word(settings.on_idle);
        let mut flags = vec![
            ("agent", persona.as_str()),
            ("out", expected_output(settings)),
            ("on-idle", &on_idle),
            ("force-new", if force_new { "true" } else { "false" }),
            ("model", &model),
            ("reasoning-effort", &effort),
            ("purpose", settings.purpose.as_deref().unwrap_or_default()),
            ("output-schema", settings.output_schema.as_deref().unwrap_or_default()),
        ];
        flags.extend(settings.tags.iter().map(|tag| ("tag", tag.as_str())));
        self.run(&["spawn", "--json"], &flags, &[slug.as_str(), prompt])?.stdout(slug).map(drop)
    }

    fn queue_add(
        &self,
        slug: &Slug,
        prompt: &str,
        options: &AgentOptions,
        preempt: bool,
    ) -> Reply<()> {
        let [persona, model, effort] = option_flags(options);
        let words = ["queue", "add", "--json", &format!("--preempt={preempt}")];
        let flags = [("agent", &*persona), ("model", &model), ("reasoning-effort", &effort)];
        self.run(&words, &flags, &[slug.as_str(), prompt])?.stdout(slug).map(drop)
    }

    fn status(&self, slug: &Slug) -> Reply<RemoteStatus> {
        RemoteStatus::parse(&self.run(&["status", "--json"], &[], &[slug.as_str()])?.stdout(slug)?)
    }

    fn wait(&self, slug: &Slug, seconds: u64) -> Reply<RemoteStatus> {
        let flags = [("timeout", &*seconds.to_string())];
        let ran = self.run(&["wait", "--json"], &flags, &[slug.as_str()])?;
        if !ran.succeeded && ran.stderr.contains("wait timed out after") {
            return RemoteStatus::parse(&ran.stdout).or_else(|_| self.status(slug));
        }
        RemoteStatus::parse(&ran.stdout(slug)?)
    }

    fn kill(&self, slug: &Slug) -> Reply<()> {
        self.run(&["kill", "--json"], &[], &[slug.as_str()])?.stdout(slug).map(drop)
    }
}
