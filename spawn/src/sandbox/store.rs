//! The folder that holds one verification's snapshots and runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use proofrun_core::agent::request::SandboxMode;
use proofrun_core::model::policy::Policy;
use proofrun_core::os::{files, places};
use proofrun_core::{OrFail, Result};

use super::browse_folder::BrowseFolder;
use super::folders::{self, relative};
use super::machine::{Fingerprint, Image, Machine};
use super::process::ProcessTree;
use super::snapshot::{CleanCheckout, Layer, Snapshot};

/// Where a run with namespaces finds what proofrun gives it.
pub const GIVEN: &str = "/run/proofrun";
/// Where a prompt outside a repository starts.
const NO_WORKSPACE: &str = "/run/proofrun/work";

pub struct Store {
    pub machine: Machine,
    /// `None` without namespaces.
    pub image: Option<Image>,
    /// The `/` of a run with namespaces. Otherwise the one folder that each run is copied to.
    pub root: PathBuf,
    /// Where the checkout is, from `root`.
    pub checkout: PathBuf,
    pub variables: BTreeMap<String, String>,
    pub browse: BrowseFolder,
    /// A sentence for the report.
    pub note: Option<String>,
    /// What every snapshot starts from.
    pub empty: Snapshot,
    /// See [`RunContext::machine_digest`](super::RunContext::machine_digest).
    pub digest: OnceLock<String>,
    fingerprint: OnceLock<Fingerprint>,
    layers: AtomicUsize,
    /// Its supervisor removes the folder, however this process ends.
    keeper: ProcessTree,
}

impl Store {
    pub fn open(
        repository: &[PathBuf],
        policy: &Policy,
        mode: SandboxMode,
        is_to_be_saved: bool,
    ) -> Result<Self> {
        let isolated = mode == SandboxMode::Namespaces;
        // An overlay must write to a disk, and `/tmp` is often memory. A plain checkout must not
        // lie under the home folder, where tools would look for settings that they may not read.
        let runs = places::cache()?.join("runs");
        let parent = if isolated { runs.clone() } else { std::env::temp_dir() };
        files::make_private(&parent)?;
        let mut machine = Machine::survey(repository, policy, mode)?;
        let policy = &mut policy.clone();
        if is_to_be_saved {
            policy.sandbox.env.clear();
            machine.empty_package_stores();
        }
        let keeper = ProcessTree::inside(&parent, None)?;
        keeper.sweep(runs);
        let layer = keeper.make("0")?;
        let (image, root, checkout, (mut variables, note));
        if isolated {
            let made = Image::isolated(&machine, &layer).or_fail("prepare the runs' files")?;
            let workspace = repository.first().map(|root| root.canonicalize()).transpose();
            let workspace = workspace.or_fail("resolve the repository")?;
            checkout = relative(workspace.as_deref().unwrap_or(Path::new(NO_WORKSPACE))).to_owned();
            (variables, note) = (machine.isolated_variables(policy, &made.user)?, None);
            (image, root) = (Some(made), PathBuf::from("/"));
        } else {
            Image::plain_home(&machine, &layer.join("0/home")).or_fail("prepare a home folder")?;
            (image, root, checkout) = (None, keeper.folder().join("run"), PathBuf::from("work"));
            (variables, note) =
                machine.plain_variables(policy, &root.join("home"), &root.join(&checkout))?;
        }
        fs::create_dir_all(layer.join("0").join(&checkout)).or_fail("prepare the runs' files")?;
        let browse = BrowseFolder::make(keeper.make("browse")?, isolated, repository)?;
        browse.add_to_path(&mut variables);
        let empty = Snapshot {
            layers: vec![Arc::new(Layer { folder: layer, held: None })],
            checkout: None,
        };
        Ok(Self {
            machine,
            image,
            root,
            checkout,
            variables,
            browse,
            note,
            empty,
            digest: OnceLock::new(),
            fingerprint: OnceLock::new(),
            layers: 1.into(),
            keeper,
        })
    }

    pub fn fingerprint(&self) -> &Fingerprint {
        self.fingerprint.get_or_init(|| self.machine.fingerprint())
    }

    pub fn folder(&self) -> &Path {
        self.keeper.folder()
    }

    /// A path in the store that nothing has used.
    pub fn new_folder(&self) -> PathBuf {
        self.folder().join(self.layers.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// A layer whose folder does not exist yet.
    pub fn new_layer(&self) -> Arc<Layer> {
        Arc::new(Layer { folder: self.new_folder(), held: None })
    }

    /// A layer in which to change the checkout of `below`, and the checkout's folder in it.
    /// A file there must be replaced and never written to, since `below` may share it.
    pub fn layer_over(&self, below: &Snapshot) -> Result<(Arc<Layer>, PathBuf)> {
        let layer = self.new_layer();
        let (top, image) = (layer.folder.join("0"), self.empty.layers[0].folder.join("0"));
        if self.image.is_none() {
            folders::copy(&below.layers[0].folder, &layer.folder, true)?;
        } else {
            // The newest layer decides a folder's mode, and `/tmp` may be on the way.
            let make = || -> std::io::Result<()> {
                fs::create_dir_all(top.join(&self.checkout))?;
                for folder in self.checkout.ancestors() {
                    let mode = image.join(folder).metadata()?.permissions();
                    fs::set_permissions(top.join(folder), mode)?;
                }
                Ok(())
            };
            make().or_fail("make a snapshot")?;
        }
        Ok((layer, top.join(&self.checkout)))
    }

    /// The snapshot that `layer` makes of `below`.
    pub fn stack(
        &self,
        layer: Arc<Layer>,
        below: &Snapshot,
        checkout: Option<Arc<CleanCheckout>>,
    ) -> Snapshot {
        let lower = below.layers.iter().filter(|_| self.image.is_some()).cloned();
        let checkout = checkout.or_else(|| below.checkout.clone());
        Snapshot { layers: [layer].into_iter().chain(lower).collect(), checkout }
    }
}
