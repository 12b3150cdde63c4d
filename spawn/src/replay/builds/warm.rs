//! Making sure that the store has a clean build of the default branch.

use proofrun_core::evidence::Executed;
use proofrun_core::model::suite::Step;
use proofrun_core::model::verdict::Preparation;
use proofrun_core::os::build_store::{BuildStore, Entry, Held};
use proofrun_core::{Error, Result};

use super::job::Builds;
use super::layer::Layer;
use super::request::BuildRequest;

pub enum Warmed {
    StoredAlready(Held),
    Built(Held),
    Failed(Executed),
}

impl Builds {
    /// Stores the first layer of a base, just as a verification on that base will ask for it.
    pub fn warm(&self, request: BuildRequest<'_>) -> Result<Warmed> {
        if !request.is_on_default_branch() {
            return Err(Error::input(
                format!("{} is not on the default branch", request.side.commit.short()),
                "name one of that branch's commits, since no change's build is the start of another",
            ));
        }
        let (before, preparation) = (&self.checkout(request)?, &Preparation::default());
        let layer = Layer { request, step: Step::PolicyBuild, preparation, before };
        let (store, key) = (BuildStore::here()?, layer.stored_key()?);
        let will_do = |Entry { build, .. }: &Entry| {
            let may_be_used = !request.context.is_to_be_saved || build.is_made_to_be_saved();
            let is_current = request.context.has_toolchains_of(build);
            build.key == key && build.clean.is_some() && may_be_used && is_current
        };
        let find = || store.list().into_iter().filter(will_do).find_map(Entry::hold);
        if let Some(held) = find() {
            return Ok(Warmed::StoredAlready(held));
        }

        let built = layer.make(Some("later builds will start from it"))?;
        if built.timed_out() {
            return Err(request.context.timed_out("the policy's build"));
        }
        if let Some((_, failed)) = built.trial.stopped() {
            return Ok(Warmed::Failed(failed.clone()));
        }
        find().map(Warmed::Built).ok_or_else(|| {
            Error::system("the build passed, but could not be stored").with_help("the log says why")
        })
    }
}
