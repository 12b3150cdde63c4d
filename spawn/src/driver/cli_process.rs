//! Running an agent CLI: in an empty folder, with a cleared environment, and with no tools but
//! proofrun's. It holds the model key, so it runs no command itself and needs no sandbox.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::model::text;
use proofrun_core::os::env;
use proofrun_core::secrets::Secret;
use proofrun_core::{Cause, Error, OrFail, Result};
use serde_json::Value;

use super::run_tool::RunTool;
use super::{mcp, shell};
use crate::sandbox::process::{Job, ProcessTree, Setup};
use crate::sandbox::{Capture, trusted_path};

/// An event can carry screenshots. A longer line is dropped.
const MAX_EVENT: usize = 32 * 1024 * 1024;
const MAX_CONNECTIONS: usize = 64;
/// How long an interrupted CLI may take to exit. Claude Code reports its spend in that time.
const LAST_WORDS: Duration = Duration::from_secs(2);
const NETWORK: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy \
    no_proxy SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS LANG TZ";
/// The system prompt of an agent with no persona. A CLI's default describes tools that are off here.
pub const DEFAULT_SYSTEM: &str =
    "Do what is asked. Your `run` tool runs bash in a scratch checkout.";

pub struct CliProcess {
    processes: ProcessTree,
    pub env: BTreeMap<String, String>,
}

pub struct Launch<'a> {
    pub argv: Vec<String>,
    pub prompt: &'a str,
    /// Given as file descriptor 3, which the CLI's children do not inherit.
    pub key: Option<&'a Secret>,
    /// The most commands that it may run.
    pub max_commands: Option<u32>,
}

pub struct Ended {
    pub exit: Option<i32>,
    pub stderr: String,
    pub commands: u32,
    /// Why the CLI was stopped, if it was.
    pub stopped: Option<Error>,
}

impl CliProcess {
    pub fn new(tool: &RunTool<'_>) -> Result<Self> {
        let processes = ProcessTree::new()?;
        let mut variables =
            BTreeMap::from([("PATH".into(), trusted_path(&tool.context.repository))]);
        for (name, folder) in [("HOME", "home"), ("TMPDIR", "tmp")] {
            variables.insert(name.into(), processes.make(folder)?.display().to_string());
        }
        variables
            .extend(NETWORK.split_whitespace().filter_map(|name| Some((name.into(), env(name)?))));
        // Claude Code reads only Node's name for a private CA.
        if let Some(file) = env("SSL_CERT_FILE") {
            variables.entry("NODE_EXTRA_CA_CERTS".into()).or_insert(file);
        }
        Ok(Self { processes, env: variables })
    }

    /// Writes a file for the CLI, and returns its path.
    pub fn file(&self, name: &str, content: &str) -> Result<String> {
        let path = self.processes.folder().join(name);
        std::fs::write(&path, content).or_fail(format_args!("write the agent's {name}"))?;
        Ok(path.display().to_string())
    }

    pub fn system_file(&self, system: &str) -> Result<String> {
        self.file("system.md", if system.trim().is_empty() { DEFAULT_SYSTEM } else { system })
    }

    /// The MCP server's program and arguments.
    pub fn server(&self) -> Result<(String, [String; 2])> {
        let program = std::env::current_exe().or_fail("find this program")?;
        Ok((program.display().to_string(), ["mcp".into(), self.socket().display().to_string()]))
    }

    fn socket(&self) -> PathBuf {
        self.processes.folder().join("mcp")
    }

    /// Runs the CLI, passing each event to `on_event`, which says when there is no need to wait for more.
    pub fn run(
        self,
        launch: Launch<'_>,
        tool: &RunTool<'_>,
        on_event: &mut dyn FnMut(&Value) -> bool,
    ) -> Result<Ended> {
        let listener = UnixListener::bind(self.socket()).or_fail("open the tool's socket")?;
        let (commands, stopped) = (AtomicU32::new(0), OnceLock::new());
        let call = |name: &str, arguments: &Value| {
            let within = launch.max_commands.is_none_or(|max| commands.load(Relaxed) < max);
            commands.fetch_add(1, Relaxed);
            let content = if within { tool.call(name, arguments) } else { Err(out_of_turns()) };
            content
                .unwrap_or_else(|error| vec![shell::words(&stopped.get_or_init(|| error).message)])
        };
        let (mut lines, mut stderr, done) =
            (Lines::default(), Capture::default(), AtomicBool::new(false));
        let exit = std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut open = Vec::new();
                for stream in listener.incoming().map_while(Result::ok).take(MAX_CONNECTIONS) {
                    let (call, stream) = (&call, Arc::new(stream));
                    open.push(stream.clone());
                    scope.spawn(move || mcp::serve(&*stream, &*stream, &tool.tools(), call));
                }
                // An older kernel lets a command connect too, and it must not hold the turn open.
                open.iter().for_each(|stream| drop(stream.shutdown(std::net::Shutdown::Both)));
            });
            let mut on_stdout = |bytes: &[u8]| {
                lines.feed(bytes, |event| _ = done.fetch_or(on_event(event), Relaxed));
            };
            let stop = || done.load(Relaxed) || stopped.get().is_some();
            let exit =
                self.start(&launch, tool, &mut on_stdout, &mut |bytes| stderr.feed(bytes), &stop);
            let _ = rustix::net::shutdown(&listener, rustix::net::Shutdown::Both);
            tool.interrupt();
            exit
        });
        tool.resume();
        let exit = exit?;
        let timed_out =
            (exit.is_none() && !done.into_inner()).then(|| tool.context.timed_out("the agent"));
        let stopped = stopped.into_inner().or(timed_out);
        Ok(Ended { exit, stderr: stderr.finish(), commands: commands.into_inner(), stopped })
    }

    /// Every process of the CLI's has gone when this returns.
    fn start(
        mut self,
        launch: &Launch<'_>,
        tool: &RunTool<'_>,
        stdout: &mut dyn FnMut(&[u8]),
        stderr: &mut dyn FnMut(&[u8]),
        stop: &dyn Fn() -> bool,
    ) -> Result<Option<i32>> {
        // A prompt that starts with `/` would be taken for a command.
        let prompt = self.file("prompt.md", &format!("From proofrun:\n\n{}", launch.prompt))?;
        let (key, mut writer) = std::io::pipe().or_fail("make a pipe")?;
        writer
            .write_all(launch.key.map_or("", Secret::expose).as_bytes())
            .or_fail("pass the key")?;
        drop(writer);
        let mut job = Job::bash("-c", r#"exec "$@" 3<&0 <"$0""#, tool.context.remaining()?);
        job.argv.extend([prompt].into_iter().chain(launch.argv.iter().cloned()));
        job.grace = LAST_WORDS;
        let folder = self.processes.make("empty")?;
        self.processes.start(Setup { folder, env: self.env, ..Setup::default() })?;
        self.processes
            .run(
                &job,
                Some(key.as_fd()),
                &mut |bytes| stdout(bytes),
                Some(&mut |bytes| stderr(bytes)),
                stop,
            )
            .map(|ending| ending.exit)
    }
}

impl Ended {
    /// The error for a CLI that ended without saying how its turn went.
    pub fn silent(&self, name: &str) -> Error {
        let how = self.exit.map_or("was stopped".into(), |code| format!("exited {code}"));
        Error::new(
            Cause::Agent,
            format!("{name} {how} without a result: {}", text::one_line(&self.stderr, 1000)),
            "run it again; if the CLI on PATH is old, upgrade it, or remove it to use the pinned one",
        )
    }
}

pub fn out_of_turns() -> Error {
    let help = "raise the policy's `limits.turns`, or the persona's `maxTurns`";
    Error::new(Cause::Budget, "the agent reached the limit on its turns", help)
}

pub fn out_of_dollars() -> Error {
    let help = "raise the policy's `limits.dollars` or `limits.dollars-per-pull`";
    Error::new(Cause::Budget, "the agent reached the limit on its spend before it answered", help)
}

/// A vendor's refusal, by its HTTP status if that is known.
pub fn vendor_failure(name: &str, status: Option<u64>, said: &str) -> Error {
    let (cause, help) = match status {
        Some(401 | 403) => {
            (Cause::Auth, "check the key in `api-key` or PROOFRUN_API_KEY, or log in again")
        }
        Some(429) => (Cause::RateLimit, "wait, then run it again"),
        _ => (Cause::Agent, "run it again"),
    };
    let status = status.map(|status| format!(" with HTTP {status}")).unwrap_or_default();
    let said = text::one_line(&proofrun_core::secrets::redact::text(said), 1000);
    Error::new(cause, format!("{name} failed{status}: {said}"), help)
}

/// Changing `agent` and not `api-key` must not send one vendor's key to the other.
pub fn refuse_foreign_key(name: &str, options: &AgentOptions, prefixes: &[&str]) -> Result<()> {
    let key = Secret::from_env(&["PROOFRUN_API_KEY"]).filter(|_| !options.second_vendor);
    if !key.is_some_and(|key| prefixes.iter().any(|prefix| key.expose().starts_with(prefix))) {
        return Ok(());
    }
    Err(Error::new(
        Cause::NoKey,
        format!("the model key is another vendor's, so it was not given to {name}"),
        "make `api-key` or PROOFRUN_API_KEY match `agent`",
    ))
}

pub fn no_key(name: &str, login: &str) -> Error {
    Error::new(
        Cause::NoKey,
        format!("there is no model key, so {name} cannot be asked"),
        format!(
            "set the `api-key` input or PROOFRUN_API_KEY, or run `{login}`; \
             `--agent none` runs the policy's checks alone"
        ),
    )
}

/// Splits a stream into JSON lines, passing over any that are not.
#[derive(Default)]
struct Lines(Vec<u8>);

impl Lines {
    fn feed(&mut self, bytes: &[u8], mut on_event: impl FnMut(&Value)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.0.len() <= MAX_EVENT {
                self.0.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                serde_json::from_slice(&std::mem::take(&mut self.0)).iter().for_each(&mut on_event);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_survive_noise_and_any_split() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut stream = Vec::new();
            for number in 0..5 {
                stream.push(b'!');
                stream.extend((0..rng.usize(..20)).map(|_| rng.u8(11..)));
                stream.extend(format!("\n{{\"n\":{number},\"é\":1}}\r\n").bytes());
            }
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            for chunk in stream.chunks(rng.usize(1..30)) {
                lines.feed(chunk, |event| seen.extend(event["n"].as_u64()));
            }
            assert_eq!(seen, [0, 1, 2, 3, 4]);
        }
    }
}
