//! One place to run commands: a checkout, a home, two ports and a sandbox around them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use proofrun_core::Result;
use proofrun_core::agent::request::MAX_COMMAND;
use proofrun_core::model::record::Observed;
use proofrun_core::model::{Sha, text};

use super::capture::Capture;
use super::context::{CheckoutKind, RunContext};
use super::lane::Lane;
use super::machine;
use super::matcher::Matcher;
use super::ports::Port;
use super::process::{Grants, Job, ProcessTree, Setup};
use crate::checkout::Checkout;
use crate::checkout::tracked::{self, Stamps};

/// A teardown gets this long even after the run's own time is up.
const TEARDOWN_LIMIT: Duration = Duration::from_secs(120);

/// Bash to run, and the texts to look for in what it prints.
#[derive(Clone, Copy, Default)]
pub struct Script<'a> {
    pub run: &'a str,
    pub expect: &'a [String],
    pub saw: &'a [String],
    /// Stop at the first command that fails.
    pub strict: bool,
    /// Less than the time that the context has left.
    pub limit: Option<Duration>,
}

impl<'a> From<&'a str> for Script<'a> {
    fn from(run: &'a str) -> Self {
        Self { run, ..Self::default() }
    }
}

/// Dropping it ends its processes, then runs the teardown briefly. [`Run::close`] is gentler.
pub struct Run<'a> {
    pub processes: ProcessTree,
    /// Set from another thread, this ends the running command as if it had timed out.
    pub stop: Arc<AtomicBool>,
    context: &'a RunContext,
    checkout: Option<Checkout>,
    stamps: Option<Stamps>,
    grants: Option<Grants>,
    teardown: Option<String>,
    _ports: [Port; 2],
    /// Last, so that it is given up only when the run's servers have gone.
    pub lane: Option<Lane>,
}

impl RunContext {
    /// `writable` is more that its commands may write.
    pub fn open(&self, kind: CheckoutKind<'_>, writable: &[PathBuf]) -> Result<Run<'_>> {
        let mut processes = ProcessTree::new()?;
        let folder = match kind {
            CheckoutKind::Worktree { folder, .. } => folder.to_owned(),
            _ => processes.make("work")?,
        };
        let (home, temp) = (processes.make("home")?, processes.make("tmp")?);
        let (artifacts, env_file) = (processes.make("artifacts")?, home.join(".proofrun-env"));
        let mut grants = self.machine.grants.clone();
        grants.write.extend([&folder, &home, &temp, &artifacts].map(PathBuf::clone));
        grants.write.extend_from_slice(writable);

        let ports = [Port::reserve()?, Port::reserve()?];
        let mut env = self.machine.populate(&home, &folder)?;
        let mut set = |name: &str, value: &dyn ToString| env.insert(name.into(), value.to_string());
        set("PORT", &ports[0].number);
        set("PORT2", &ports[1].number);
        set("PROOFRUN_RUN_ID", &format_args!("run{:012x}", fastrand::u64(..1 << 48)));
        set("PROOFRUN_ENV", &env_file.display());
        set("PROOFRUN_ARTIFACTS", &artifacts.display());
        set("TMPDIR", &temp.display());
        let is_empty = matches!(kind, CheckoutKind::Empty);
        let dead = format!("http://127.0.0.1:{}", ports[1].number);
        self.preview.as_ref().map(|url| set("PREVIEW_URL", if is_empty { &dead } else { url }));

        let checkout = match kind {
            CheckoutKind::Empty => None,
            CheckoutKind::Worktree { head, .. } => {
                for (name, path) in self.lend_git(&processes, &folder, head, &mut grants)? {
                    set(name, &path.display());
                }
                None
            }
            CheckoutKind::Commit(commit) => Some(self.check_out(commit, &folder, &mut grants)?),
            CheckoutKind::Pair { head, base } => {
                let beside = processes.make("base")?;
                self.check_out(base, &beside, &mut grants)?;
                set("PROOFRUN_BASE", &beside.display());
                grants.write.push(beside);
                Some(self.check_out(head, &folder, &mut grants)?)
            }
        };
        let grants = self.sandboxed.then_some(grants);
        let teardown = self.policy.teardown.clone().filter(|_| checkout.is_some());
        let env_file = Some(env_file);
        processes.start(Setup {
            folder,
            env,
            env_file,
            grants: grants.clone(),
            teardown: teardown.clone(),
        })?;
        let stop = Arc::default();
        let (stamps, lane) = (None, None);
        Ok(Run {
            processes,
            stop,
            context: self,
            checkout,
            stamps,
            grants,
            teardown,
            _ports: ports,
            lane,
        })
    }

    fn check_out(&self, commit: &Sha, folder: &Path, grants: &mut Grants) -> Result<Checkout> {
        let mut checkout = self.origin()?.check_out(commit, folder, &self.policy.cache)?;
        grants.read.append(&mut checkout.objects);
        checkout.gaps.drain(..).for_each(|gap| self.note_gap(gap));
        Ok(checkout)
    }
}

impl Run<'_> {
    pub fn execute(&mut self, script: Script<'_>) -> Result<Observed> {
        let remaining = self.context.remaining()?;
        self.execute_within(script, script.limit.map_or(remaining, |limit| limit.min(remaining)))
    }

    fn execute_within(&mut self, script: Script<'_>, limit: Duration) -> Result<Observed> {
        text::within(MAX_COMMAND, script.run.len(), "a command")?;
        let job = Job::bash(if script.strict { "-ec" } else { "-c" }, script.run, limit);
        let mut matcher = Matcher::new(script.expect.iter().chain(script.saw));
        let mut capture = Capture::default();
        let mut sink = |bytes: &[u8]| {
            matcher.feed(bytes);
            capture.feed(bytes);
        };
        let stop = &self.stop;
        let exit =
            self.processes.run(&job, None, &mut sink, None, &|| stop.load(Ordering::Relaxed))?;
        let unfound = matcher.finish();
        let absent = |texts: &[String]| {
            texts.iter().filter(|text| unfound.contains(&text.as_str())).cloned().collect()
        };
        let (missing, unseen) = (absent(script.expect), absent(script.saw));
        Ok(Observed::ran(exit, capture.finish(), missing, unseen))
    }

    /// What the sandbox seems to have refused a command, each with the key that would allow it.
    pub fn denials(&self, observed: &Observed) -> Vec<String> {
        let checkout = self.checkout.as_ref().map(|checkout| checkout.folder.as_path());
        let hints =
            |grants| machine::denials(&self.context.machine, grants, checkout, &observed.output);
        self.grants.as_ref().map(hints).unwrap_or_default()
    }

    pub fn artifacts(&self) -> PathBuf {
        self.processes.folder().join("artifacts")
    }

    pub fn keep_artifacts(&self) -> Result<()> {
        self.context.keep_artifacts(&self.artifacts())
    }

    /// The tracked files written to since this was last asked. The first time, none.
    pub fn touched(&mut self) -> Vec<String> {
        let Some(checkout) = &self.checkout else { return Vec::new() };
        match &mut self.stamps {
            Some(stamps) => stamps.touched(checkout),
            None => {
                self.stamps = Some(Stamps::take(checkout));
                Vec::new()
            }
        }
    }

    /// Those of [`Self::touched`] that now differ from the commit.
    pub fn altered(&mut self) -> Result<Vec<String>> {
        let (touched, git_dir) = (self.touched(), self.processes.folder().join("pristine.git"));
        self.checkout.as_ref().map_or(Ok(Vec::new()), |it| tracked::altered(it, touched, &git_dir))
    }

    /// Runs the teardown while the servers are still up, then ends them.
    pub fn close(mut self) {
        if let Some(script) = self.teardown.take() {
            // If it cannot be run here, dropping the processes has the supervisor run it.
            let Ok(observed) = self.execute_within(script.as_str().into(), TEARDOWN_LIMIT) else {
                return;
            };
            if !observed.passed() {
                let (how, output) = (observed.describe(), text::one_line(&observed.output, 300));
                self.context.note(format!("The policy's `teardown` {how}. {output}"));
            }
        }
        self.processes.close();
    }
}
