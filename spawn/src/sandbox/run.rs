//! One isolated machine, in which commands run one after another.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use proofrun_core::agent::request::MAX_COMMAND;
use proofrun_core::evidence::{BadData, ProbeId, Refusal, RefusalKind};
use proofrun_core::model::record::Observed;
use proofrun_core::model::text;
use proofrun_core::model::usage::{Part, Usage};
use proofrun_core::{OrFail, Result};

use super::artifacts::Saved;
use super::capture::Capture;
use super::context::RunContext;
use super::data::{Data, DataFolder, Listing};
use super::diagnosis::Conditions;
use super::folders::{self, by_fd, relative};
use super::lane::Lane;
use super::machine::adoption::Adopted;
use super::network::{self, Reached, Relay};
use super::opens::Opens;
use super::ports::Port;
use super::process::{Census, Job, ProcessTree, Setup, Stream};
use super::refusal::{self, Surroundings};
use super::snapshot::Snapshot;
use super::store::Store;
use crate::browse::page_time;
use crate::checkout::tracked::{self, Stamps, View};

/// A teardown gets this long even after the run's own time is up.
const TEARDOWN_LIMIT: Duration = Duration::from_secs(120);
/// How long a seed's servers have between SIGTERM and SIGKILL, in which to write what they hold.
const SEED_GRACE: Duration = Duration::from_secs(30);
/// The file under `$PROOFRUN_FILES` in which `proofrun-browse` notes the time of its pages.
const PAGE_TIME: &str = ".proofrun-page-time";

type Sink<'a> = &'a (dyn Fn(&[u8]) + Sync);

/// Bash to run, and the texts to look for in what it prints.
#[derive(Clone, Copy, Default)]
pub struct Script<'a> {
    pub run: &'a str,
    pub expect: &'a [String],
    pub saw: &'a [String],
    /// Less than the time that the context has left.
    pub limit: Option<Duration>,
    /// Is given the output as it comes, not yet redacted.
    pub sink: Option<Sink<'a>>,
    /// Whether [`Run::usage`] is to say what it used.
    pub is_measured: bool,
}

impl<'a> From<&'a str> for Script<'a> {
    fn from(run: &'a str) -> Self {
        Self { run, ..Self::default() }
    }
}

/// What a run holds, in the order in which it lets go.
pub(super) struct Parts {
    /// The root folder as commands see it.
    pub root: OwnedFd,
    pub processes: ProcessTree,
    pub relay: Option<Relay>,
    pub snapshot: Snapshot,
    pub is_plain_copy: bool,
    /// What had been adopted, since the image was made, when it started.
    pub adopted: Vec<Adopted>,
    pub data: DataFolder,
    /// The machine's folder in which its probes record their hits.
    pub hits: Option<PathBuf>,
    pub _base: Option<Snapshot>,
    pub _ports: Vec<Port>,
    pub _lane: Option<Lane>,
}

/// Dropping it ends its processes, then runs the teardown briefly. [`Run::close`] is gentler.
pub struct Run<'a> {
    /// Set from another thread, this ends the running command as if it had timed out.
    pub stop: Arc<AtomicBool>,
    context: &'a RunContext,
    store: &'a Store,
    setup: Setup,
    teardown: Option<String>,
    /// Bash that removes the run's Compose project.
    compose_down: Option<String>,
    stamps: Option<Stamps>,
    opens: Option<Opens>,
    refusals: Vec<Refusal>,
    usage: Option<Usage>,
    is_outdated: bool,
    parts: Parts,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        context: &'a RunContext,
        store: &'a Store,
        setup: Setup,
        parts: Parts,
        teardown: Option<String>,
        compose_down: Option<String>,
    ) -> Self {
        Self {
            stop: Arc::default(),
            context,
            store,
            setup,
            teardown,
            compose_down,
            stamps: None,
            opens: None,
            refusals: Vec::new(),
            usage: None,
            is_outdated: false,
            parts,
        }
    }

    pub fn execute(&mut self, script: Script<'_>) -> Result<Observed> {
        let remaining = self.context.remaining()?;
        self.execute_within(script, script.limit.map_or(remaining, |limit| limit.min(remaining)))
    }

    fn execute_within(&mut self, script: Script<'_>, limit: Duration) -> Result<Observed> {
        text::within(MAX_COMMAND, script.run.len(), "a command")?;
        let mut job = Job { is_measured: script.is_measured, ..Job::bash("-c", script.run, limit) };
        if script.is_measured {
            let file = format!("{}/{PAGE_TIME}", self.setup.env["PROOFRUN_FILES"]);
            job.env.push((page_time::VARIABLE.into(), file));
        }
        let mut capture = Capture::looking_for(script.expect.iter().chain(script.saw));
        let mut sink = |bytes: &[u8]| {
            capture.feed(bytes);
            if let Some(sink) = script.sink {
                sink(bytes);
            }
        };
        let exit = self.run_job(&job, None, &mut sink, None)?;
        let (output, unfound) = capture.finish_with_unfound();
        let absent = |texts: &[String]| {
            texts.iter().filter(|text| unfound.contains(&text.as_str())).cloned().collect()
        };
        let (missing, unseen) = (absent(script.expect), absent(script.saw));
        let observed = Observed::ran(exit, output, missing, unseen);
        self.explain_failure(script.run, &observed);
        Ok(observed)
    }

    /// Runs an agent's own program, and returns what it did and printed on stderr. No other
    /// command's processes can read its environment or its memory.
    pub fn execute_agent(
        &mut self,
        job: Job,
        stdin: BorrowedFd<'_>,
        stdout: Stream<'_>,
    ) -> Result<Observed> {
        let (job, mut stderr) = (Job { holds_key: true, ..job }, Capture::default());
        let exit = self.run_job(
            &job,
            Some(stdin),
            &mut |bytes| stdout(bytes),
            Some(&mut |bytes| stderr.feed(bytes)),
        )?;
        let observed = Observed::ran(exit, stderr.finish(), Vec::new(), Vec::new());
        self.explain_failure("", &observed);
        Ok(observed)
    }

    fn run_job<'s>(
        &mut self,
        job: &Job,
        stdin: Option<BorrowedFd<'_>>,
        stdout: Stream<'s>,
        stderr: Option<Stream<'s>>,
    ) -> Result<Option<i32>> {
        let stop = || self.stop.load(Ordering::Relaxed);
        let ending = self.parts.processes.run(job, stdin, stdout, stderr, &stop)?;
        self.usage = ending.usage.map(|mut usage| {
            let of_pages = page_time::take(&self.files().join(PAGE_TIME));
            usage.processor_ms.extend(of_pages.map(|ms| (Part::Pages, ms)));
            usage
        });
        self.refusals = ending.exhausted.map(refusal::of_limit).into_iter().collect();
        for refused in self.parts.relay.iter().flat_map(Relay::take_refusals) {
            let kind = match refused {
                network::Refusal::MachineLoopback(_) => RefusalKind::Hint,
                _ => RefusalKind::Connection,
            };
            self.refusals.push(Refusal { kind, sentence: refused.to_string() });
        }
        Ok(ending.exit)
    }

    /// If a command failed, adds the refusals that its output shows.
    fn explain_failure(&mut self, command: &str, observed: &Observed) {
        if observed.passed() {
            return;
        }
        let conditions = Conditions {
            store: self.store,
            is_confined: self.setup.grants.is_some(),
            is_plain_copy: self.parts.is_plain_copy,
            adopted: &self.parts.adopted,
        };
        let diagnosis = conditions.diagnose(command, &observed.output);
        self.refusals.extend(diagnosis.refusals);
        self.is_outdated |= diagnosis.is_mended;
        self.find_missing(observed);
    }

    /// Whether a command failed to write to a toolchain that a new run could write to.
    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    fn find_missing(&mut self, observed: &Observed) {
        let (Some(grants), Some(exit)) = (&self.setup.grants, observed.exit()) else { return };
        let checkout = self.parts.snapshot.checkout.as_ref();
        let surroundings = Surroundings {
            store: self.store,
            root: &self.parts.root,
            variables: &self.setup.env,
            workspace: checkout.and(self.context.repository.first()).map(PathBuf::as_path),
            granted: &grants.write,
        };
        self.refusals.extend(surroundings.missing(exit, &observed.output));
        // Any other refusal explains a denial better.
        if self.refusals.iter().all(Refusal::is_hint) {
            self.refusals.extend(surroundings.denied_as_not_root(exit, &observed.output));
        }
    }

    /// What the last command was refused. A limit stays here once it has ended the run's processes.
    pub fn refusals(&self) -> Vec<Refusal> {
        self.refusals.clone()
    }

    /// What its processes used during the last command, if that was measured.
    pub fn usage(&self) -> Option<Usage> {
        self.usage.clone()
    }

    /// Lists its processes, even while a command is running.
    pub fn census(&self) -> Census {
        self.parts.processes.census()
    }

    /// How far its commands have reached. A run that has the machine's network may have reached anything.
    pub fn reached(&self) -> Reached {
        self.parts.relay.as_ref().map_or(Reached::Service, Relay::reached)
    }

    pub fn artifacts(&self) -> PathBuf {
        self.parts.processes.folder().join("artifacts")
    }

    /// Where its own `$PROOFRUN_FILES` is on the machine.
    pub fn files(&self) -> PathBuf {
        self.parts.processes.folder().join("files")
    }

    /// Sets its artifacts aside, until it is known whether the report is about this run.
    pub fn save_artifacts(&self) -> Saved {
        Saved::from_run(&self.artifacts(), self.store.new_folder())
    }

    /// Writes a new file under `$PROOFRUN_FILES`, and returns its path as commands see it.
    pub fn add_file(&self, content: &str) -> Result<String> {
        let name = format!(".proofrun-{:x}", fastrand::u64(..));
        File::create_new(self.files().join(&name))
            .and_then(|mut file| file.write_all(content.as_bytes()))
            .or_fail("write a file for the run")?;
        Ok(format!("{}/{name}", self.setup.env["PROOFRUN_FILES"]))
    }

    /// Runs a script of proofrun's own, whose input is these paths, each ended by a NUL.
    pub fn execute_with_paths<'p>(
        &mut self,
        bash: &str,
        paths: impl Iterator<Item = &'p Path>,
    ) -> Result<()> {
        let list =
            self.add_file(&String::from_iter(paths.map(|it| format!("{}\0", it.display()))))?;
        let name = Path::new(&list).file_name().unwrap_or_default().display();
        let list = format!("\"$PROOFRUN_FILES/{name}\"");
        self.execute(format!("{{ {bash}; }} <{list}; rm {list}").as_str().into()).map(drop)
    }

    /// Where its checkout is, as seen from outside the run.
    pub fn checkout_folder(&self) -> PathBuf {
        self.view().folder()
    }

    fn view(&self) -> View {
        let upper = self.parts.processes.folder().join("upper/0");
        View {
            root: by_fd(&self.parts.root),
            checkout: relative(&self.setup.folder).to_owned(),
            upper: self.store.image.as_ref().map(|_| upper),
        }
    }

    /// The tracked files whose content or mode has changed since this was last asked, even if it
    /// was put back. The first time, none.
    pub fn touched(&mut self) -> Vec<String> {
        let (Some(checkout), view) = (&self.parts.snapshot.checkout, self.view()) else {
            return Vec::new();
        };
        match &mut self.stamps {
            Some(stamps) => stamps.touched(&checkout.files, &view),
            None => {
                self.stamps = Some(Stamps::take(&checkout.files, &view));
                Vec::new()
            }
        }
    }

    /// Those of [`Self::touched`] that now differ from the commit.
    pub fn altered(&mut self) -> Result<Vec<String>> {
        let mut touched = self.touched();
        if let Some(checkout) = &self.parts.snapshot.checkout {
            let view = self.view();
            touched.retain(|path| !tracked::is_clean(&checkout.files, &view, Path::new(path)));
        }
        Ok(touched)
    }

    /// From now on, notes which of these files of the checkout are opened or executed.
    pub fn watch_opens(&mut self, paths: &[impl AsRef<Path>]) {
        self.opens = Opens::watch(&self.view().folder(), paths.iter().map(AsRef::as_ref));
    }

    /// The watched files that have been opened, or `None` if that is not known. A file that was
    /// written to also counts once [`Self::touched`] or [`Self::altered`] has read it.
    pub fn opened(&mut self) -> Option<BTreeSet<PathBuf>> {
        self.opens.as_mut()?.opened()
    }

    /// Those of the watched files that have been opened since this was last asked.
    pub fn take_opened(&mut self) -> BTreeSet<PathBuf> {
        self.opens.as_mut().map(Opens::take_recent).unwrap_or_default()
    }

    /// The probes that have been hit since this was last asked.
    pub fn take_hits(&self) -> BTreeSet<ProbeId> {
        self.parts.hits.as_deref().map(super::hits::take).unwrap_or_default()
    }

    /// Runs the teardown while the servers are still up, then ends them.
    pub fn close(mut self) {
        let reached_limit = self.refusals.iter().any(Refusal::is_limit);
        // If it cannot be run here, dropping the processes has the supervisor run it.
        if self.tear_down().is_err() {
            return;
        }
        let _ = self.end();
        // It may have filled the disk, so the next run must not start until its files have gone.
        if reached_limit {
            self.parts.processes.wait_for_removal();
            if self.store.image.is_none() {
                folders::remove(&self.store.root);
            }
        }
    }

    fn tear_down(&mut self) -> Result<()> {
        let Some(script) = self.teardown.take() else { return Ok(()) };
        let observed = self.execute_within(script.as_str().into(), TEARDOWN_LIMIT)?;
        if !observed.passed() {
            let (how, output) = (observed.describe(), text::one_line(&observed.output, 300));
            self.context.note(format!("The policy's `teardown` {how}. {output}"));
        }
        Ok(())
    }

    /// What is in `$PROOFRUN_DATA` before a seed.
    pub fn list_data(&self) -> Result<Listing> {
        self.parts.data.list_before_seed()
    }

    /// Closes a seed's run, giving its servers time to stop, and keeps what is in `$PROOFRUN_DATA`.
    pub fn into_data(mut self, before: &Listing) -> Result<Result<Data, BadData>> {
        self.tear_down()?;
        if !self.parts.processes.stop_all(SEED_GRACE)? {
            self.context.note(format!(
                "A process of the seed's run was killed {} s after SIGTERM, so its data is as a \
                 crash would leave it. Stop that process in `teardown`.",
                SEED_GRACE.as_secs()
            ));
        }
        self.end()?;
        self.parts.data.keep(self.store, before)
    }

    /// Ends a run in which no command has run.
    pub(super) fn abandon(mut self) {
        let _ = self.parts.processes.end();
    }

    fn end(&mut self) -> Result<()> {
        if let Some(script) = self.compose_down.take() {
            let observed = self.execute_within(script.as_str().into(), TEARDOWN_LIMIT)?;
            if !observed.passed() {
                let output = text::one_line(&observed.output, 300);
                self.context.note(format!("A run's Compose project was not removed. {output}"));
            }
        }
        self.parts.processes.end()
    }

    /// Ends its processes, with no teardown, and keeps its files and `$PROOFRUN_ENV`.
    pub fn into_snapshot(mut self) -> Result<Snapshot> {
        self.end()?;
        let Self {
            store,
            parts: Parts { root, processes, snapshot, is_plain_copy, _lane, .. },
            stamps,
            opens,
            ..
        } = self;
        // These keep the overlays mounted.
        drop((root, stamps, opens));
        let layer = store.new_layer();
        let keep = || -> std::io::Result<()> {
            if store.image.is_none() {
                fs::create_dir(&layer.folder)?;
                return fs::rename(&store.root, layer.folder.join("0"));
            }
            fs::rename(processes.folder().join("upper"), &layer.folder)?;
            for overlay in folders::children(&layer.folder) {
                // This removes only the empty ones, which would make each lookup slower.
                let _ = fs::remove_dir(overlay);
            }
            Ok(())
        };
        keep().or_fail("keep a run's files")?;
        // A copy holds all of its snapshot, so it needs nothing under it but the image.
        let below = if is_plain_copy { &store.empty } else { &snapshot };
        Ok(store.stack(layer, below, snapshot.checkout.clone()))
    }
}
