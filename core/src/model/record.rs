//! An outcome and the facts that proofrun saw. No fact here comes from a model.

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::model::carried::{Ended, Ending, Explained, Failure, Prerequisites, Withdrawn};
use crate::model::coverage::Coverage;
use crate::model::history::History;
use crate::model::last_verdict::LastVerdict;
use crate::model::levels::Levels;
use crate::model::message::Message;
pub use crate::model::observed::{CommandStatus, Observed};
pub use crate::model::replayed::{Label, Replayed, Source};
use crate::model::sandbox_mode::SandboxMode;
pub use crate::model::subject::{HeadLine, Subject};
use crate::model::suite::Suite;
use crate::model::task::Attestation;
use crate::model::verdict::{Conclusion, Verdict};
use crate::{Error, Result};

pub const FORMAT: u32 = 3;
/// The most JSON that a record may have, as a file or once decompressed.
pub const MAX_BYTES: usize = 4 * 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// When the run started, in milliseconds since 1970. Of two records, the later one applies.
    pub created: u64,
    /// The `created` of the record that the run started from, whose failures it therefore knew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<u64>,
    /// The last verdict that an agent gave, if this record has none of an agent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_verdict: Option<LastVerdict>,
    /// What a person wrote to the agent. The verdict's `response` answers it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    pub subject: Subject,
    pub outcome: Outcome,
    pub evidence: Evidence,
    pub basis: Basis,
    /// The word for an `AgentKind`, or `murmur`, or the name of another tool.
    pub agent: String,
    pub model: Option<String>,
    pub spend: Spend,
    pub duration_ms: u64,
    /// Absent if the job ended before it could run anything, or its release did not measure this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_spent: Option<TimeSpent>,
    /// Tool calls that the agent made and was refused.
    pub denied: Vec<String>,
    /// What each check did on the head when proofrun ran it.
    pub results: Vec<Replayed>,
    /// A kept check was stale. An outage looks the same, so a later job has to run it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_stale: bool,
    /// The last agent's verdict's checks, with what each runs after. It is left out where the
    /// record's own verdict says the same, so read it with [`Self::last_suites`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suites: Vec<Suite>,
    /// Checks that the change broke, and that the agent left out of its verdict. They never block,
    /// and are carried into later records until they pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<Withdrawn>,
    /// The differences that verdicts have let through. Each stands for as long as it stays the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub explained: Vec<Explained>,
    /// Every failure proven on this pull request that has not ended since.
    pub failures: Vec<Failure>,
    /// The latest of the failures that have ended, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended: Vec<Ended>,
    /// What each check has been seen to do on this tree, and which have failed on earlier ones.
    #[serde(default, skip_serializing_if = "History::is_empty")]
    pub history: History,
    /// Which of the changed lines a passing verdict's evidence ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// What a pass by an earlier release has in its place.
    #[serde(rename = "reach", default, skip_serializing_if = "Option::is_none")]
    pub levels: Option<Levels>,
    /// How its commands were confined. Absent if the job ran none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxMode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifacts: Option<Artifacts>,
    /// Why the policy file would not load after this change.
    pub broken_policy: Option<String>,
    /// Sentences for the report, such as why there are no labels.
    pub notes: Vec<String>,
    /// Present if the change was written as a task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Attestation>,
}

/// The screenshots, logs and other files that a job kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifacts {
    /// The workflow run on whose page they are. Absent in a terminal.
    pub workflow_run: Option<u64>,
    /// How many files the checks saved. The logs of builds and setups are not counted.
    pub count: usize,
    /// The first of those, from the artifacts' folder.
    pub files: Vec<String>,
    /// The id of the workflow artifact that is the report page, once that has been uploaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a record has only one, and it is mostly a verdict")]
pub enum Outcome {
    Verdict(Verdict),
    StandDown,
    Error(Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Replayed,
    Claimed,
}

/// Where the outcome came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Agent,
    Policy,
    SameTree,
    SamePatch,
    StillFailing,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// This run's cost. Absent if no model was asked, or its vendor reports none.
    pub dollars: Option<f64>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// How often this run asked the agent, repairs included.
    pub turns: u32,
    /// How often the model was called in those turns. It is 0 for an agent that does not say.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub calls: u32,
    /// The cost of every run on this pull request, this one included.
    pub total_dollars: f64,
    /// How many of those runs asked the agent.
    pub attempts: u32,
}

/// Where a job's wall time went. No moment counts twice, so the parts fit in its duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeSpent {
    pub building_ms: u64,
    pub checks_ms: u64,
    pub model_ms: u64,
}

/// What a record amounts to, before anything that GitHub knows is taken into account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Pass,
    StandDown,
    Incorrect,
    Untestable,
    /// It would be a pass, but an earlier failure has not ended.
    Unresolved,
    BrokenPolicy,
    Error,
}

impl Record {
    /// A record with only its outcome filled in.
    pub fn new(created: u64, subject: Subject, agent: &str, outcome: Outcome) -> Self {
        Self {
            format: FORMAT,
            created,
            follows: None,
            earlier_verdict: None,
            message: None,
            subject,
            outcome,
            evidence: Evidence::Replayed,
            basis: Basis::Policy,
            agent: agent.to_owned(),
            model: None,
            spend: Spend::default(),
            duration_ms: 0,
            time_spent: None,
            denied: Vec::new(),
            results: Vec::new(),
            has_stale: false,
            suites: Vec::new(),
            withdrawn: Vec::new(),
            explained: Vec::new(),
            failures: Vec::new(),
            ended: Vec::new(),
            history: History::default(),
            coverage: None,
            levels: None,
            sandbox: None,
            artifacts: None,
            broken_policy: None,
            notes: Vec::new(),
            task: None,
        }
    }

    pub fn from_json(json: &str) -> Result<Self> {
        Self::from_value(serde_json::from_str(json).map_err(damaged)?)
    }

    pub fn from_value(value: Value) -> Result<Self> {
        super::known_format(&value, FORMAT, "the record")?;
        serde_json::from_value(value).map_err(damaged)
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        match &self.outcome {
            Outcome::Verdict(verdict) => Some(verdict),
            Outcome::StandDown | Outcome::Error(_) => None,
        }
    }

    pub fn standing(&self) -> Standing {
        let conclusion = match &self.outcome {
            Outcome::Error(_) => return Standing::Error,
            Outcome::StandDown => None,
            Outcome::Verdict(verdict) => Some(verdict.verdict),
        };
        match conclusion {
            Some(Conclusion::ConfirmedIncorrect) => Standing::Incorrect,
            _ if self.broken_policy.is_some() => Standing::BrokenPolicy,
            Some(Conclusion::NotLocallyTestable) => Standing::Untestable,
            _ if !self.failures.is_empty() => Standing::Unresolved,
            Some(Conclusion::ConfirmedCorrect) => Standing::Pass,
            None => Standing::StandDown,
        }
    }

    /// Whether its verdict is an agent's, with checks that were run on this subject. A record that
    /// only repeats earlier failures has none, since each of those has a subject of its own.
    pub fn has_agents_checks(&self) -> bool {
        self.verdict().is_some()
            && self.basis != Basis::StillFailing
            && self.results.iter().any(|result| result.source == Source::Agent)
    }

    /// The last verdict that an agent gave, in this record or an earlier one.
    pub fn last_verdict(&self) -> Option<LastVerdict> {
        self.agents_verdict().map(LastVerdict::of).or_else(|| self.earlier_verdict.clone())
    }

    /// Its verdict, if an agent gave that, now or on a change that it was carried over from.
    pub fn agents_verdict(&self) -> Option<&Verdict> {
        self.verdict().filter(|_| self.basis == Basis::Agent || self.has_agents_checks())
    }

    /// The checks of the last verdict that an agent gave, in this record or an earlier one.
    pub fn last_suites(&self) -> Vec<Suite> {
        let Some(verdict) = self.verdict().filter(|_| self.has_agents_checks()) else {
            return self.suites.clone();
        };
        if !self.suites.is_empty() {
            return self.suites.clone();
        }
        let results = self.results.iter().filter(|result| result.source == Source::Agent);
        vec![Suite {
            projects: self.subject.scope.projects.clone(),
            preparation: verdict.preparation(),
            checks: results.map(|result| result.check.clone()).collect(),
            ..Suite::default()
        }]
    }

    /// Makes these the ones that [`Self::last_suites`] gives.
    pub fn set_last_suites(&mut self, suites: Vec<Suite>) {
        self.suites.clear();
        if serde_json::json!(self.last_suites()) != serde_json::json!(suites) {
            self.suites = suites;
        }
    }

    /// The failures that `results` does not show.
    pub fn earlier_failures(&self) -> impl Iterator<Item = &Failure> {
        let shown = |failure: &Failure| self.results.iter().any(|it| it.check == failure.check);
        self.failures.iter().filter(move |failure| !shown(failure))
    }
}

fn damaged(error: serde_json::Error) -> Error {
    Error::input(format!("the record is damaged: {error}"), "verify the change again")
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Spend {
    pub fn add(&mut self, more: &Self) {
        self.dollars = self.dollars.into_iter().chain(more.dollars).reduce(|a, b| a + b);
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.turns += more.turns;
        self.calls = self.calls.saturating_add(more.calls);
        self.total_dollars += more.total_dollars;
        self.attempts += more.attempts;
    }
}

impl Standing {
    pub fn passes(self) -> bool {
        matches!(self, Self::Pass | Self::StandDown)
    }

    /// The `outcome` output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => Conclusion::ConfirmedCorrect.as_str(),
            Self::Incorrect => Conclusion::ConfirmedIncorrect.as_str(),
            Self::Untestable => Conclusion::NotLocallyTestable.as_str(),
            Self::StandDown => "stand_down",
            Self::Unresolved => "earlier_failure",
            Self::BrokenPolicy => "broken_policy",
            Self::Error => "error",
        }
    }
}
