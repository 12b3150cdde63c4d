//! Starting a run from a snapshot.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proofrun_core::agent::request::SandboxMode;
use proofrun_core::model::Sha;
use proofrun_core::os::files;
use proofrun_core::{Error, OrFail, Result};

use super::cache::Cache;
use super::context::RunContext;
use super::data::{Data, DataFolder};
use super::folders;
use super::hits;
use super::lane::Lane;
use super::machine::Image;
use super::machine::adoption::Adopted;
use super::network::{Access, Relay};
use super::ports::Port;
use super::process::{Bind, Grants, Overlay, ProcessTree, Root, Setup};
use super::run::{Parts, Run};
use super::snapshot::Snapshot;
use super::store::{GIVEN, Store};

/// `$PORT` and `$PORT2` in a run that has a network of its own.
const OWN_PORTS: [u16; 2] = [24_680, 24_681];
const COMPOSE_DOWN: &str =
    "docker compose --project-name PROJECT down --volumes --remove-orphans --rmi local --timeout 1";

#[derive(Clone, Copy, Default)]
pub struct RunOptions<'a> {
    /// Folders of the machine's that its commands may write to.
    pub writable: &'a [PathBuf],
    /// The snapshot whose checkout it gets as `$PROOFRUN_BASE`.
    pub base: Option<&'a Snapshot>,
    /// Takes the place of the policy's `env`, as when a change's own policy is in use.
    pub env: Option<&'a BTreeMap<String, String>>,
    /// A control has a dead preview, and no teardown.
    pub control: bool,
    /// The path and content of each file to write under `$PROOFRUN_FILES`.
    pub files: &'a [(&'a str, &'a str)],
    /// A folder from [`RunContext::make_folder`] to be `$PROOFRUN_FILES`, in place of `files`.
    pub shared_files: Option<&'a Path>,
    /// What `$PROOFRUN_DATA` starts as a copy of. Otherwise it is empty.
    pub data: Option<&'a Data>,
    /// Starts from a copy of the snapshot's files, in which renaming folders and hard links work as
    /// in a shell. That takes time in proportion to the snapshot. A run without namespaces always does.
    pub plain_copy: bool,
    /// What its plain copy is given of a stored build.
    pub cache: Option<&'a Cache>,
    /// Its commands get only the processor time that others leave.
    pub yields: bool,
    /// It has the folder in which probes record their hits.
    pub takes_hits: bool,
}

/// The writer's copy of a task's worktree, and the commit that the worktree is at.
#[derive(Clone, Copy)]
struct WritersCopy<'a> {
    folder: &'a Path,
    head: &'a Sha,
}

impl RunContext {
    /// Unless [`Self::is_parallel`], this waits until every other run has ended, the caller's too.
    pub fn start(&self, snapshot: &Snapshot, options: RunOptions<'_>) -> Result<Run<'_>> {
        let lane = if self.is_parallel() { None } else { Some(Lane::take(self)?) };
        self.launch(snapshot, options, None, lane)
    }

    /// Starts a run in the writer's copy of a task's worktree, which is at `head`. What it writes
    /// in the copy is kept, and it has no teardown.
    pub fn start_in_writers_copy(
        &self,
        folder: &Path,
        head: &Sha,
        options: RunOptions<'_>,
    ) -> Result<Run<'_>> {
        let lane = if self.is_parallel() { None } else { Some(Lane::take(self)?) };
        self.launch(&self.empty()?, options, Some(WritersCopy { folder, head }), lane)
    }

    /// An empty folder that lasts as long as the snapshots do.
    pub fn make_folder(&self) -> Result<PathBuf> {
        let folder = self.store()?.new_folder();
        files::make_private(&folder).map(|()| folder)
    }

    /// Fails, with the fix, if this machine cannot start a run. Call it before any model.
    pub fn check_sandbox(&self) -> Result<()> {
        if self.mode == SandboxMode::Off || self.has_started.get().is_some() {
            return Ok(());
        }
        let options = RunOptions { control: true, ..RunOptions::default() };
        // This run starts no command, so it waits its turn only where runs share one folder.
        let lane = if self.mode == SandboxMode::Files { Some(Lane::take(self)?) } else { None };
        self.launch(&self.empty()?, options, None, lane)?.abandon();
        Ok(())
    }

    fn launch(
        &self,
        snapshot: &Snapshot,
        options: RunOptions<'_>,
        copy: Option<WritersCopy<'_>>,
        lane: Option<Lane>,
    ) -> Result<Run<'_>> {
        let store = self.store()?;
        let mut processes = ProcessTree::inside(store.folder(), lane.as_ref().map(|it| &it.0))?
            .without_removal_wait();
        let own = processes.folder().to_owned();
        let given = if store.image.is_some() { Path::new(GIVEN) } else { &own };
        // Each folder of the machine's that commands may write, and where they find it.
        let mut shared: Vec<_> =
            options.writable.iter().map(|it| (it.clone(), it.clone())).collect();
        let mut env = store.variables.clone();
        if let Some(own) = options.env {
            env.retain(|name, _| !self.policy.env.contains_key(name));
            env.extend(own.clone());
        }
        let mut set = |name: &str, value: &dyn ToString| env.insert(name.into(), value.to_string());
        for (name, folder) in [("PROOFRUN_ARTIFACTS", "artifacts"), ("PROOFRUN_FILES", "files")] {
            let mut source = processes.make(folder)?;
            if let Some(files) = options.shared_files.filter(|_| folder == "files") {
                source = files.to_owned();
            }
            let seen = if store.image.is_some() { given.join(folder) } else { source.clone() };
            set(name, &seen.display());
            shared.push((source, seen));
        }
        write_files(&own.join("files"), options.files)?;
        if options.base.is_some() {
            set("PROOFRUN_BASE", &given.join("base").display());
        }
        let mut hits = None;
        if options.takes_hits {
            let seen = self.hits_folder()?;
            set(hits::VARIABLE, &seen.display());
            hits = Some(seen.clone());
            if store.image.is_some() {
                shared.push((hits.insert(processes.make("hits")?).clone(), seen));
            }
        }
        let data = DataFolder::of(store, &own);
        set("PROOFRUN_DATA", &data.seen.display());
        if store.image.is_some() {
            shared.push((data.on_machine.clone(), data.seen.clone()));
        }
        let env_file = if store.image.is_some() { given } else { &store.root }.join("env");
        set("PROOFRUN_ENV", &env_file.display());
        let id = format!("run{:012x}", fastrand::u64(..1 << 48));
        set("PROOFRUN_RUN_ID", &id);

        let (mut reserved, mut ports) = (Vec::new(), OWN_PORTS);
        if store.image.is_none() {
            reserved = vec![Port::reserve()?, Port::reserve()?];
            ports = [reserved[0].number, reserved[1].number];
            let temp = processes.make("tmp")?;
            set("TMPDIR", &temp.display());
            shared.push((temp.clone(), temp));
        }
        set("PORT", &ports[0]);
        set("PORT2", &ports[1]);
        if let Some(url) = &self.preview {
            let dead = format!("http://127.0.0.1:{}", ports[1]);
            set("PREVIEW_URL", if options.control { &dead } else { url });
        }
        let mut compose_down = None;
        if self.policy.sandbox.docker {
            set("COMPOSE_PROJECT_NAME", &format_args!("proofrun-{id}"));
            compose_down = Some(COMPOSE_DOWN.replace("PROJECT", &format!("proofrun-{id}")));
        }

        let mut folder = store.root.join(&store.checkout);
        if let Some(copy) = copy {
            let git_dir = processes.make("git")?;
            self.stand_in(&git_dir, copy.folder, copy.head)?;
            folder = copy.folder.canonicalize().or_fail("find the writer's copy")?;
            // The copy's `.git` file names a folder in the real repository. With namespaces,
            // that path leads to the stand-in.
            let seen =
                if store.image.is_some() { linked_git_dir(&folder)? } else { git_dir.clone() };
            set("PROOFRUN_GIT_DIR", &seen.display());
            shared.extend([(folder.clone(), folder.clone()), (git_dir, seen)]);
        }

        let adopted = store.image.as_ref().map(Image::adopted).unwrap_or_default();
        let (root, grants) = match &store.image {
            Some(image) => {
                let layers = Layers::of(snapshot, options, &adopted);
                let root = mounts(store, image, &own, &layers, shared, self.access()?);
                // Landlock is a second layer here: it keeps commands to what is mounted for them.
                (Some(root), Some(Grants { write: vec!["/".into()], ..Grants::default() }))
            }
            None => {
                let mut grants = store.machine.grants(&self.policy);
                grants.write.extend(shared.into_iter().map(|(folder, _)| folder));
                grants.write.extend([store.root.clone(), own.join("base")]);
                store.browse.grant(&mut grants);
                copy_in(store, &own, snapshot, options.base)?;
                hits.as_deref().map(files::make_private).transpose()?;
                (None, Some(grants).filter(|_| self.mode == SandboxMode::Files))
            }
        };
        data.fill(options.data)?;
        let tears_down = !options.control && snapshot.checkout.is_some();
        let teardown = self.policy.teardown.clone().filter(|_| tears_down);
        let setup = Setup {
            folder,
            env,
            env_file: Some(env_file),
            root,
            grants,
            limited: true,
            yields: options.yields && !is_machine_busy(),
            teardown: teardown.iter().chain(&compose_down).cloned().collect(),
        };
        let rules = setup.root.as_ref().map(|_| self.rules()).transpose()?;
        let started = processes.start(setup.clone())?;
        let relay = rules.map(|rules| Relay::start(started.network, rules)).transpose()?;
        self.has_started.get_or_init(|| ());
        let parts = Parts {
            root: started.root,
            processes,
            relay,
            snapshot: snapshot.clone(),
            is_plain_copy: options.plain_copy,
            adopted,
            data,
            hits,
            _base: options.base.cloned(),
            _ports: reserved,
            _lane: lane,
        };
        Ok(Run::new(self, store, setup, parts, teardown, compose_down))
    }
}

pub fn write_files(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
    for (name, content) in files {
        let path = Path::new(name);
        if path.is_absolute() || !folders::names(path).is_ok_and(|names| !names.is_empty()) {
            return Err(Error::input(
                format!("the file {name:?} would not be under $PROOFRUN_FILES"),
                "give it a relative path with no `..`",
            ));
        }
        let file = folder.join(path);
        files::make_private(file.parent().unwrap_or(folder))?;
        fs::write(file, content).or_fail(format_args!("write the file {name:?}"))?;
    }
    Ok(())
}

fn linked_git_dir(copy: &Path) -> Result<PathBuf> {
    let link = fs::read_to_string(copy.join(".git")).or_fail("read .git in the writer's copy")?;
    let path = link.trim_end_matches('\n').strip_prefix("gitdir: ").map(PathBuf::from);
    path.ok_or_else(|| Error::system(".git in the writer's copy names no folder"))
}

/// The folders of the layers that a run is made of, newest first.
struct Layers<'a> {
    copied: Vec<&'a Path>,
    cache: Option<&'a Cache>,
    mounted: Vec<&'a Path>,
    /// Those of `$PROOFRUN_BASE`.
    base: Option<Vec<&'a Path>>,
}

impl<'a> Layers<'a> {
    fn of(snapshot: &'a Snapshot, options: RunOptions<'a>, adopted: &'a [Adopted]) -> Self {
        let folders = |snapshot: &'a Snapshot| {
            snapshot.layers.iter().map(|layer| layer.folder.as_path()).collect::<Vec<_>>()
        };
        let mut copied = folders(snapshot);
        // The last layer is the image, which is never copied.
        let mut mounted = copied.split_off(if options.plain_copy { copied.len() - 1 } else { 0 });
        mounted.extend(adopted.iter().map(|it| it.layer.as_path()));
        Self { copied, cache: options.cache, mounted, base: options.base.map(folders) }
    }
}

/// The mounts of a run whose own folder is `own`. No file of the snapshot is visited.
fn mounts(
    store: &Store,
    image: &Image,
    own: &Path,
    layers: &Layers<'_>,
    shared: Vec<(PathBuf, PathBuf)>,
    network: Access,
) -> Root {
    let short = |path: &Path| path.strip_prefix(store.folder()).unwrap_or(path).to_owned();
    let parts = |layers: &[&Path], number: usize| {
        let folders = layers.iter().map(|layer| layer.join(number.to_string()));
        folders.filter(|folder| folder.exists()).map(|folder| short(&folder)).collect()
    };
    let machine = [None].into_iter().chain(image.overlaid.iter().cloned().map(Some));
    let overlay = |(number, machine): (usize, Option<PathBuf>)| Overlay {
        target: machine.clone().unwrap_or_else(|| "/".into()),
        upper: short(own).join("upper").join(number.to_string()),
        copied: parts(&layers.copied, number),
        cached: layers.cache.and_then(|cache| cache.parts.get(&number).cloned()),
        layers: parts(&layers.mounted, number),
        machine,
        part: None,
    };
    let mut overlays: Vec<_> = machine.enumerate().map(overlay).collect();
    overlays.extend(layers.base.as_ref().map(|base| Overlay {
        target: Path::new(GIVEN).join("base"),
        upper: short(own).join("base"),
        copied: Vec::new(),
        cached: None,
        layers: parts(base, 0),
        machine: None,
        part: Some(store.checkout.clone()),
    }));
    let shared = shared.into_iter().map(|(source, target)| Bind { source, target, writable: true });
    Root {
        store: store.folder().to_owned(),
        scratch: short(own),
        overlays,
        binds: image.binds.iter().cloned().chain(store.browse.binds()).chain(shared).collect(),
        network,
        uid: image.uid,
        gid: image.gid,
        privileged: rustix::process::geteuid().is_root(),
    }
}

/// Without namespaces, a snapshot is copied to the one folder in which it was built.
fn copy_in(store: &Store, own: &Path, snapshot: &Snapshot, base: Option<&Snapshot>) -> Result<()> {
    if store.root.exists() {
        fs::rename(&store.root, &store.new_layer().folder).or_fail("clear away the last run")?;
    }
    folders::copy(&snapshot.layers[0].folder.join("0"), &store.root, false)?;
    let Some(base) = base else { return Ok(()) };
    let checkout = base.layers[0].folder.join("0").join(&store.checkout);
    if checkout.is_symlink() {
        return Err(Error::system("the base's build replaced its checkout with a link"));
    }
    folders::copy(&checkout, &own.join("base"), false)
}

/// A run that yields does so to every process, so where other jobs fill the cores it would take ten
/// times as long, even once this job has nothing else to wait for.
fn is_machine_busy() -> bool {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let loads = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let last_minute = loads.split(' ').next().and_then(|load| load.parse::<f64>().ok());
    last_minute.is_some_and(|load| load > cores as f64)
}
