//! Some checks, with the scripts and files that they run after.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::model::sha256;
use crate::model::verdict::{Check, CheckResult, Preparation};

/// The hex digits of a hash that an identity keeps.
const DIGITS: usize = 10;

/// The policy's checks, a project's, a kept file, a verdict and the checks that a record carries
/// are all suites. One run has one suite: its steps, and then its checks in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suite {
    #[serde(skip)]
    pub origin: Origin,
    #[serde(skip)]
    pub version: Version,
    /// The policy's projects that are built first. If there is only one, it is started too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<String>,
    #[serde(flatten)]
    pub preparation: Preparation,
    pub checks: Vec<Check>,
    /// The places of the checks that are run only for what they leave to later ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unjudged: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// The policy, or one of its projects.
    Policy,
    /// The file of kept checks at this path.
    Kept(String),
    Verdict,
    /// An earlier record.
    #[default]
    Carried,
}

/// Whose version of the policy's scripts and folder the head runs with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// The default branch's.
    #[default]
    Trusted,
    /// The change's own.
    Own,
}

/// What comes before a suite's checks, in the order in which it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    PolicyBuild,
    Build,
    /// A seed has a run of its own, before those that start with its data.
    PolicySeed,
    Seed,
    PolicySetup,
    Setup,
}

/// One of a suite's commands. They are ordered as they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Step(Step),
    Check(usize),
}

/// The one identity of a check, or of a step: a hash of what it runs and expects, and of everything
/// that is run before it. Its name, and what is claimed of it, are no part of that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CheckId(String);

impl Suite {
    /// A suite that ends with `check`, which is the only one of it that is judged.
    pub fn ending_with(
        check: &Check,
        before: &[Check],
        preparation: &Preparation,
        projects: &[String],
    ) -> Self {
        Self {
            projects: projects.to_vec(),
            preparation: preparation.clone(),
            checks: before.iter().chain([check]).cloned().collect(),
            unjudged: (0..before.len()).collect(),
            ..Self::default()
        }
    }

    /// The checks that are judged, with their places.
    pub fn judged(&self) -> impl DoubleEndedIterator<Item = (usize, &Check)> {
        self.checks.iter().enumerate().filter(|(place, _)| !self.unjudged.contains(place))
    }

    /// Whether it only ends failures, and so is no evidence that a later job would have to replay.
    pub fn is_only_intended(&self) -> bool {
        self.judged().all(|(_, check)| check.result == CheckResult::Intended)
    }

    /// Whether its own scripts could be why a step fails. Its build and its seed run before the
    /// policy's setup.
    pub fn may_have_broken(&self, step: Step) -> bool {
        let Preparation { build, seed, .. } = &self.preparation;
        let comes_first = !build.trim().is_empty() || !seed.trim().is_empty();
        !step.is_policys() || step == Step::PolicySetup && comes_first
    }

    /// The identity of the last check, if there is one.
    pub fn last_id(&self) -> Option<CheckId> {
        self.checks.len().checked_sub(1).map(|last| self.id(Place::Check(last)))
    }

    /// The identity that a command has once a record carries it, whoever it came from.
    pub fn carried_id(&self, place: Place) -> CheckId {
        Self { origin: Origin::Carried, ..self.clone() }.id(place)
    }

    pub fn id(&self, place: Place) -> CheckId {
        let mut preparation = self.preparation.clone();
        // The same command is another check when another project has been started.
        if let [started] = &self.projects[..] {
            preparation.setup += started;
        }
        let mut identity = match place {
            Place::Step(step) => json!([step.name(), self.projects, self.scripts_through(step)]),
            Place::Check(index) => {
                let before: Vec<_> = self.checks[..index].iter().map(|check| &check.run).collect();
                let Check { run, expect, exit, same, within, .. } = &self.checks[index];
                let identity = json!([preparation, before, run, expect, exit]);
                if *same { json!(["same", within, identity]) } else { identity }
            }
        };
        // The policy's checks run in a stricter shell, where the same text means something else.
        if self.origin == Origin::Policy && matches!(place, Place::Check(_)) {
            identity = json!(["strict", identity]);
        }
        if self.version == Version::Own {
            identity = json!(["own", identity]);
        }
        CheckId(short_hash(&identity))
    }

    /// The suite's own scripts as far as `step`, with its files if any script could use them.
    fn scripts_through(&self, step: Step) -> Preparation {
        let Preparation { build, setup, seed, files } = &self.preparation;
        let build = if step >= Step::Build { build.trim() } else { "" };
        let seed = if step >= Step::Seed { seed.trim() } else { "" };
        let setup = if step >= Step::Setup || !seed.is_empty() { setup.trim() } else { "" };
        let has_script = !build.is_empty() || !setup.is_empty() || !seed.is_empty();
        let files = if has_script { files.clone() } else { Vec::new() };
        Preparation { build: build.into(), setup: setup.into(), seed: seed.into(), files }
    }
}

pub fn short_hash(value: &serde_json::Value) -> String {
    sha256(value.to_string())[..DIGITS].to_owned()
}

impl Step {
    pub const ALL: [Self; 6] = [
        Self::PolicyBuild,
        Self::Build,
        Self::PolicySeed,
        Self::Seed,
        Self::PolicySetup,
        Self::Setup,
    ];

    pub fn is_policys(self) -> bool {
        matches!(self, Self::PolicyBuild | Self::PolicySeed | Self::PolicySetup)
    }

    pub fn is_build(self) -> bool {
        matches!(self, Self::PolicyBuild | Self::Build)
    }

    pub fn is_seed(self) -> bool {
        matches!(self, Self::PolicySeed | Self::Seed)
    }

    /// The key that has its script.
    pub fn kind(self) -> &'static str {
        match self {
            Self::PolicyBuild | Self::Build => "build",
            Self::PolicySeed | Self::Seed => "seed",
            Self::PolicySetup | Self::Setup => "setup",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::PolicyBuild => "the policy's build",
            Self::Build => "the verdict's build",
            Self::PolicySeed => "the policy's seed",
            Self::Seed => "the verdict's seed",
            Self::PolicySetup => "the policy's setup",
            Self::Setup => "the verdict's setup",
        }
    }
}
