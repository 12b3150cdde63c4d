//! The builds that one job has made or found, and deciding whether one of them will do.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use proofrun_core::cli::log;
use proofrun_core::evidence::Trial;
use proofrun_core::model::paths::Patterns;
use proofrun_core::model::suite::Step;
use proofrun_core::model::text;
use proofrun_core::model::verdict::Preparation;
use proofrun_core::{Cause, Error, Result};
use serde_json::json;

use super::background::Background;
use super::built::Built;
use super::layer::Layer;
use super::request::BuildRequest;
use crate::replay::side::Side;
use crate::sandbox::Snapshot;
use crate::sandbox::process::out_of_memory_kills;
use crate::sync::lock;

/// The builds of one job. A task's attempts share those of the base.
#[derive(Default)]
pub struct Builds {
    slots: Mutex<HashMap<String, Slot>>,
    pub(in crate::replay) background: Background,
}

/// It is locked while its build is under way.
type Slot = Arc<Mutex<Option<Built>>>;

impl Builds {
    /// The side after the policy's build and then the preparation's.
    pub fn get(&self, request: BuildRequest<'_>, preparation: &Preparation) -> Result<Built> {
        let mut built = self.checkout(request)?;
        for scripts in request.side.scripts.layers() {
            let request =
                BuildRequest { side: &Side { scripts, ..request.side.clone() }, ..request };
            let (step, preparation) = (Step::PolicyBuild, &Preparation::default());
            built = self.layer(Layer { request, step, preparation, before: &built })?;
            if built.timed_out() {
                return Err(request.timed_out());
            }
        }
        let own = &preparation.as_built();
        self.layer(Layer { request, step: Step::Build, preparation: own, before: &built })
    }

    /// Whoever asks for a build that is under way waits for it.
    fn layer(&self, layer: Layer<'_>) -> Result<Built> {
        if !layer.before.passed() || layer.is_empty() {
            return Ok(layer.before.clone());
        }
        let BuildRequest { demand, side, yields, .. } = layer.request;
        let is_again = demand.again == Some(layer.step);
        let why_clean = demand.clean.or(is_again.then_some("its build is in question"));
        // A build that began before the head failed cannot show that there was no outage.
        if is_again && !side.is_head {
            self.background.stop();
        }
        let slot = self.slot(layer.key());
        let mut slot = lock(&slot);
        let will_do = |built: &Built| {
            !is_again
                && (built.passed() || demand.passing != Some(layer.step))
                && !(demand.clean.is_some() && built.is_earlier)
                && !((demand.clean.is_some() || demand.without_cache) && built.trial.is_from_cache)
        };
        if let Some(built) = slot.as_ref().filter(|built| will_do(built)) {
            return Ok(built.clone());
        }
        let has_failed = slot.take().is_some_and(|built| !built.passed());
        let why_clean = why_clean.or(has_failed.then_some("its build failed"));
        let stored = if why_clean.is_none() { layer.stored(will_do)? } else { None };
        let why_clean = why_clean.or(demand.without_cache.then_some("something has failed"));
        let built = stored.map_or_else(|| self.make(layer, why_clean), Ok)?;
        if built.passed() || built.timed_out() || !yields {
            *slot = Some(built.clone());
        }
        Ok(built)
    }

    /// A head that ran short of the machine while the base was being built has another try, alone.
    fn make(&self, layer: Layer<'_>, why_clean: Option<&str>) -> Result<Built> {
        let is_crowded = layer.request.side.is_head && self.background.is_running();
        let kills_before = out_of_memory_kills();
        let built = layer.make(why_clean)?;
        let ran_short = || built.reached_limit() || out_of_memory_kills() != kills_before;
        if built.passed() || !is_crowded || !ran_short() {
            return Ok(built);
        }
        log::say("The machine is too small for both builds, so they will take turns.");
        self.background.stop();
        layer.make(why_clean)
    }

    pub(super) fn checkout(&self, request: BuildRequest<'_>) -> Result<Built> {
        let BuildRequest { context, git, side, .. } = request;
        let id = json!([side.is_head, side.commit, side.trusted]).to_string();
        let slot = self.slot(id.clone());
        let mut slot = lock(&slot);
        if let Some(built) = &*slot {
            return Ok(built.clone());
        }
        let snapshot = side.checkout(context, git)?;
        if side.is_head {
            refuse_tracked_cache(&context.policy.cache, &snapshot)?;
        }
        let trial = Trial { opened_by_builds: Some(Default::default()), ..Trial::default() };
        let (used_network, is_stored, is_earlier) = Default::default();
        Ok(slot.insert(Built { trial, snapshot, used_network, is_stored, is_earlier, id }).clone())
    }

    fn slot(&self, key: String) -> Slot {
        lock(&self.slots).entry(key).or_default().clone()
    }
}

fn refuse_tracked_cache(cache: &[String], checkout: &Snapshot) -> Result<()> {
    for glob in cache {
        let inside = format!("{}/**", glob.trim_end_matches('/'));
        let patterns = Patterns::new(&[glob.clone(), inside])?;
        let mut files = checkout.tracked_files().map(|file| file.to_string_lossy().into_owned());
        if let Some(file) = files.find(|file| patterns.matches(file)) {
            return Err(Error::new(
                Cause::Setup,
                format!("`cache` names `{glob}`, and git tracks {}", text::one_line(&file, 200)),
                "cache only what git ignores, so that one commit's files never reach another",
            ));
        }
    }
    Ok(())
}
