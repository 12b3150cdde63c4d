//! Moving a build's snapshot into the machine's store of builds, and starting from one that is there.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proofrun_core::agent::request::SandboxMode;
use proofrun_core::model::sha256;
use proofrun_core::os::build_store::{self, Build, BuildStore, Entry, Held, LAYER};
use proofrun_core::{Error, OrFail, Result};
use serde_json::json;

use super::context::RunContext;
use super::folders;
use super::machine::{Image, place_in_layout};
use super::snapshot::{Layer, Snapshot, StoredLayer};

impl RunContext {
    /// Whether a stored build's checkout has this folder.
    pub fn had_folder(&self, layer: &StoredLayer, folder: &Path) -> bool {
        let Ok(store) = self.store() else { return false };
        folders::is_folder_beneath(&layer.0.folder.join("0"), &store.checkout.join(folder))
    }

    /// A digest of the times of the toolchains' files. A build that is to be saved has none, since
    /// two runners install the same files at different times.
    pub fn installed_digest(&self) -> Result<Option<&str>> {
        Ok(Some(&*self.store()?.fingerprint().times).filter(|_| !self.is_to_be_saved))
    }

    /// Whether no file of a toolchain is known to have been edited since `build` was made.
    pub fn has_toolchains_of(&self, build: &Build) -> bool {
        let is_same =
            |theirs: &String| self.store().is_ok_and(|it| it.fingerprint().times == *theirs);
        build.installed.as_ref().is_none_or(is_same)
    }

    /// Why no build of this job can be stored, if that is so.
    pub fn why_not_stored(&self) -> Option<&'static str> {
        if self.mode != SandboxMode::Namespaces {
            Some("only a build with namespaces can be stored")
        } else if !self.policy.sandbox.write.is_empty() {
            Some("a build that can write to a shared folder is not stored")
        } else {
            None
        }
    }

    /// A digest of what every build here is given, besides its scripts and `sandbox.env`.
    pub fn machine_digest(&self) -> Result<&str> {
        let store = self.store()?;
        Ok(store.digest.get_or_init(|| {
            let (sandbox, machine) = (&self.policy.sandbox, &store.machine);
            let mut variables = store.variables.clone();
            variables.retain(|name, _| {
                !sandbox.env.contains(name) && !self.policy.env.contains_key(name)
            });
            let settings: Vec<_> = machine.settings.files.values().collect();
            let given = json!({
                "format": build_store::FORMAT,
                "version": env!("CARGO_PKG_VERSION"),
                "architecture": std::env::consts::ARCH,
                "checkout": store.checkout.to_string_lossy(),
                "toolchains": store.fingerprint().contents,
                "variables": variables,
                "settings": settings,
                "hosts": sandbox.hosts,
                "services": sandbox.services,
            });
            sha256(given.to_string())
        }))
    }

    /// A digest of the values of `sandbox.env`.
    pub fn passed_digest(&self) -> Result<String> {
        let variables = self.variables()?.iter();
        let passed = variables.filter(|(name, _)| self.policy.sandbox.env.contains(name));
        Ok(sha256(json!(BTreeMap::from_iter(passed)).to_string()))
    }

    /// The machine's folders that a layer's numbered folders lie over.
    pub fn layout(&self) -> Result<Vec<PathBuf>> {
        Ok(self.image()?.overlaid.clone())
    }

    /// `None` if the build has gone, been altered or had other toolchains, or if it wrote to a folder that runs no longer have.
    pub fn open_stored(&self, entry: Entry) -> Option<StoredLayer> {
        let entry = Some(entry).filter(|entry| self.has_toolchains_of(&entry.build))?;
        self.link_to(entry.hold()?).ok()
    }

    /// The snapshot that a stored build made of `checkout`.
    pub fn stored_snapshot(&self, layer: &StoredLayer, checkout: &Snapshot) -> Result<Snapshot> {
        let store = self.store()?;
        Ok(store.stack(layer.0.clone(), &store.empty, checkout.checkout.clone()))
    }

    /// Stores what a build left in a plain copy, which no run may have started from yet.
    /// `beside` is a folder from [`Self::make_folder`], whose files are stored with it. After an error, `built` is as it was.
    pub fn store_snapshot(
        &self,
        built: &Snapshot,
        build: Build,
        beside: &Path,
    ) -> Result<StoredLayer> {
        let trash = self.store()?.new_layer();
        let (own, moved) = (&built.layers[0].folder, beside.join(LAYER));
        fs::create_dir(&trash.folder)
            .and_then(|()| fs::rename(own, &moved))
            .or_fail("move the build")?;
        let held = BuildStore::here().and_then(|store| store.add(beside, build, &trash.folder));
        let linked = held.map_err(|error| (error, moved)).and_then(|held| {
            let stored = held.entry.folder.join(LAYER);
            self.link_to(held).map_err(|error| (error, stored))
        });
        linked.or_else(|(error, layer)| {
            fs::rename(layer, own).or_fail("keep a run's files")?;
            Err(error)
        })
    }

    /// Makes a layer of links into a stored one. Overlays are numbered afresh in each job, since a
    /// machine gains and loses package stores.
    fn link_to(&self, held: Held) -> Result<StoredLayer> {
        let (layout, theirs) = (&self.image()?.overlaid, &held.entry.build.layout);
        let (stored, folder) = (held.entry.folder.join(LAYER), self.store()?.new_folder());
        let link = || -> io::Result<()> {
            for (overlaid, number) in theirs.iter().zip(1..) {
                if stored.join(number.to_string()).exists() && !layout.contains(overlaid) {
                    return Err(io::Error::other("it wrote to a folder that runs no longer have"));
                }
            }
            fs::create_dir(&folder)?;
            let roots = [Path::new("/")].into_iter().chain(layout.iter().map(PathBuf::as_path));
            for (number, root) in roots.enumerate() {
                let part = place_in_layout(theirs, root);
                if folders::is_folder_beneath(&stored, &part) {
                    symlink(stored.join(part), folder.join(number.to_string()))?;
                }
            }
            Ok(())
        };
        link().or_fail("use a stored build")?;
        Ok(StoredLayer(Arc::new(Layer { folder, held: Some(held) })))
    }

    pub(super) fn image(&self) -> Result<&Image> {
        let image = self.store()?.image.as_ref();
        image.ok_or_else(|| Error::system("runs without namespaces have no image"))
    }
}
