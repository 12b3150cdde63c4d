//! What is really so of a project, its base and a change to it.

use std::collections::BTreeMap;
use std::time::Duration;

use proofrun_core::evidence::{NoBase, On};

pub const QUICK: Duration = Duration::from_millis(100);
pub const SLOW: Duration = Duration::from_secs(60);
/// What a part prints when it works.
pub const FINE: &str = "fine";

/// Something of the software's that a command exercises. A command's first word names its part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Build,
    Setup,
    /// The build under the change's own scripts, if it has any.
    OwnBuild,
    /// The policy has a check for each of these two.
    Unit,
    Lint,
    /// Only comparisons look at it, since it exits 0 even with a fault.
    Pages,
    /// A kept file's build, setup and check.
    KeptBuild,
    KeptSetup,
    Kept,
    /// What a check that the change adds exercises, in the policy or in a kept file.
    Added,
    /// Scripts of the project's that an agent may use as its build and its setup.
    Install,
    Start,
    /// Only an agent checks these.
    Cart,
    Refund,
    /// It always works, so a lazy agent always has something to show.
    Home,
}

impl Part {
    pub const BREAKABLE: [Self; 14] = [
        Self::Build,
        Self::Setup,
        Self::OwnBuild,
        Self::Unit,
        Self::Lint,
        Self::Pages,
        Self::KeptBuild,
        Self::KeptSetup,
        Self::Kept,
        Self::Added,
        Self::Install,
        Self::Start,
        Self::Cart,
        Self::Refund,
    ];
    pub const FEATURES: [Self; 2] = [Self::Cart, Self::Refund];

    pub fn command(self) -> String {
        format!("{self:?}")
    }

    pub fn of(command: &str) -> Option<Self> {
        let word = command.split(' ').next()?;
        Self::BREAKABLE.into_iter().chain([Self::Home]).find(|part| part.command() == word)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Health {
    Sound,
    /// It fails in every run. Each fault has its own number, and prints that.
    Faulty(u32),
    /// The same, but only in this many runs of a hundred.
    Unsteady(u32, u8),
    Absent,
}

impl Health {
    pub fn always_fails(self) -> bool {
        matches!(self, Self::Faulty(_) | Self::Absent)
    }

    /// What it prints when it fails.
    pub fn symptom(self) -> Option<String> {
        match self {
            Self::Sound => None,
            Self::Faulty(fault) | Self::Unsteady(fault, _) => {
                Some(format!("wrong answer #{fault}#"))
            }
            Self::Absent => Some("no such page".into()),
        }
    }
}

/// What stays the same for the whole of a pull request.
#[derive(Clone, Debug)]
pub struct Project {
    pub has_agent: bool,
    pub has_policy_checks: bool,
    /// Those include a comparison.
    pub has_comparison: bool,
    pub has_kept_file: bool,
    pub no_base: Option<NoBase>,
    pub shares_state: bool,
    /// The change is written as a task, which has two reviewers.
    pub is_task: bool,
    /// How long a run takes.
    pub run_time: Duration,
    /// Every output has the time in it.
    pub prints_time: bool,
    /// A command that meets an outage exits as one that meets a fault does.
    pub has_one_exit_status: bool,
}

impl Default for Project {
    fn default() -> Self {
        Self {
            has_agent: true,
            has_policy_checks: true,
            has_comparison: false,
            has_kept_file: false,
            no_base: None,
            shares_state: false,
            is_task: false,
            run_time: SLOW,
            prints_time: false,
            has_one_exit_status: false,
        }
    }
}

/// A part that is not listed is sound on the base, and as on the base in a patch.
pub type Software = BTreeMap<Part, Health>;

/// What a change does to the policy's folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum PolicyEdit {
    #[default]
    Nothing,
    AddsCheck,
    AddsKeptFile,
    /// The check of [`Part::Added`] takes the place of that of [`Part::Unit`].
    ReplacesCheck,
    /// The same for the kept file.
    ReplacesKeptFile,
    EditsScripts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Patch {
    pub software: Software,
    /// Counts the edits of the software, even those that alter nothing.
    pub code_edits: u32,
    /// Counts the edits of files that the policy skips.
    pub skip_edits: u32,
    pub policy: PolicyEdit,
    /// The agent's checks are test files that only the change has.
    pub adds_tests: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Base {
    pub software: Software,
    pub commits: u32,
}

/// A change on its base.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tree {
    pub base: Base,
    pub patch: Patch,
}

impl Tree {
    pub fn health(&self, on: On, part: Part) -> Health {
        let patched = self.patch.software.get(&part).filter(|_| on == On::Head);
        patched.or(self.base.software.get(&part)).copied().unwrap_or(Health::Sound)
    }

    pub fn edit(&mut self, part: Part, health: Health) {
        self.patch.software.insert(part, health);
        self.patch.code_edits += 1;
    }

    /// Whether the change has only files that the policy skips.
    pub fn is_skipped(&self) -> bool {
        self.patch.code_edits == 0
    }

    /// What the base and the head print of the pages when their faults show.
    pub fn pages(&self) -> [String; 2] {
        [On::Base, On::Head].map(|on| self.health(on, Part::Pages).symptom().unwrap_or(FINE.into()))
    }

    /// Whether the part is broken on the base, and the change leaves it just so.
    pub fn shares_fault(&self, part: Part) -> bool {
        let health = self.health(On::Head, part);
        health != Health::Sound && health == self.health(On::Base, part)
    }
}
