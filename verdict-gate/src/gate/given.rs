//! What the gate was given to decide on.

use proofrun_core::Result;
use proofrun_core::model::Sha;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::receipt::Receipt;
use proofrun_core::model::record::{Basis, Evidence, Outcome, Record, Subject};
use proofrun_core::model::verdict::Verdict;
use proofrun_core::os::now;
use proofrun_core::secrets::redact;

use super::workflow;
use crate::decide::charge::Handover;
use crate::decide::claim;
use crate::decide::encoded::EncodedRecord;
use crate::decide::facts::Facts;

pub enum Given {
    Record(Box<EncodedRecord>),
    /// Another tool's verdict. It becomes a record once the pull request has been read.
    Claim {
        verdict: Box<Verdict>,
        received: u64,
        agent: String,
    },
    /// The verify job ended without a record, and said what it had cost.
    Receipt(Receipt),
    /// The verify job handed over nothing, or did not run.
    Nothing,
    /// The gate is set up for another tool's verdict, and there is none.
    NoClaim,
}

impl Given {
    pub fn from_record(record: Record) -> Result<Self> {
        Ok(Self::Record(Box::new(EncodedRecord::new(record)?)))
    }

    pub fn from_claim(json: &str, head: &Sha, agent: String) -> Result<Self> {
        let verdict = Box::new(claim::read(json, head)?);
        Ok(Self::Claim { verdict, received: now(), agent })
    }

    /// The commit that it is about.
    pub fn head(&self) -> Option<&Sha> {
        match self {
            Self::Record(encoded) => Some(&encoded.record.subject.head),
            Self::Claim { verdict, .. } => Some(&verdict.commit),
            Self::Receipt(_) | Self::Nothing | Self::NoClaim => None,
        }
    }

    /// What the verify job's cost is worked out from. Another tool's cost is not counted.
    pub fn handover(&self, workflow_run: Option<u64>) -> Option<Handover<'_>> {
        match self {
            Self::Record(encoded) => Some(Handover::Record(&encoded.record)),
            Self::Receipt(receipt) => Some(Handover::Receipt(*receipt)),
            Self::Nothing => Some(Handover::Nothing { workflow_run: workflow_run?, now: now() }),
            Self::Claim { .. } | Self::NoClaim => None,
        }
    }

    /// `facts` is absent in a terminal, and before GitHub has been read.
    pub fn record(&self, facts: Option<&Facts>) -> Result<Option<EncodedRecord>> {
        let (verdict, created, agent) = match self {
            Self::Record(encoded) => return Ok(Some(EncodedRecord::clone(encoded))),
            Self::Claim { verdict, received, agent } => (&**verdict, *received, agent),
            Self::Receipt(_) | Self::Nothing | Self::NoClaim => return Ok(None),
        };
        let pull = facts.map(|facts| &facts.pull);
        // The event says what the tool tested against, even if the base branch has changed since.
        let base_branch = facts.map(|facts| {
            facts.trigger.base_branch.as_ref().unwrap_or(&facts.pull.base.branch).clone()
        });
        let subject = Subject {
            repository: pull.map(|pull| pull.base.repo.full_name.clone()),
            pull: pull.map(|pull| pull.number),
            base_branch,
            merge_queue: facts.is_some_and(|facts| facts.trigger.group().is_some()),
            head: verdict.commit.clone(),
            base: pull.map_or(&verdict.commit, |pull| &pull.base.sha).clone(),
            tree: None,
            patch_id: None,
            software: None,
            policy: facts
                .and_then(|facts| facts.policy.as_ref().ok())
                .map(Policy::hash)
                .unwrap_or_default(),
            contract: String::new(),
            preview: None,
            scope: Default::default(),
            head_lines: Vec::new(),
        };
        let record = Record::new(created, subject, agent, Outcome::Verdict(verdict.clone()));
        let record =
            redact::record(&Record { evidence: Evidence::Claimed, basis: Basis::Agent, ..record })?;
        let created = facts.and_then(|facts| first_received(facts, &record)).unwrap_or(created);
        EncodedRecord::new(Record { created, ..record }).map(Some)
    }
}

/// A job that is run again repeats its claim. The claim keeps its first time, so that it does not
/// replace a later one.
fn first_received(facts: &Facts, claim: &Record) -> Option<u64> {
    if !workflow::is_rerun() {
        return None;
    }
    let mut stored = facts.memory.records.iter().map(|encoded| &encoded.record);
    let same = stored.find(|stored| {
        let (then, now) = (&stored.subject, &claim.subject);
        (&stored.outcome, stored.evidence) == (&claim.outcome, claim.evidence)
            && then.base_branch == now.base_branch
            && (then.policy == now.policy
                || facts.policy.as_ref().is_ok_and(|policy| policy.has_hash(&then.policy)))
    });
    same.map(|stored| stored.created)
}
