//! Where the record comes from.

use std::path::PathBuf;

use proofrun_core::model::Sha;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::record::{Basis, Evidence, Outcome, Record, Subject};
use proofrun_core::model::verdict::{self, Verdict};
use proofrun_core::os::{env, files, now};
use proofrun_core::secrets::redact;
use proofrun_core::{Error, Result};

use super::collect::{Collect, Collected};
use crate::decide::claim;
use crate::decide::facts::Facts;
use crate::decide::stored::Sealed;
use crate::decide::trigger::Trigger;

#[derive(clap::Args)]
pub struct Source {
    /// The verify job's `record` output
    #[arg(long, group = "from", value_name = "LINE")]
    record: Option<String>,
    /// A file that holds a record, as JSON or as one line; `-` is standard input
    #[arg(long, group = "from", value_name = "FILE")]
    pub record_file: Option<PathBuf>,
    /// Another tool's verdict, as JSON. It is marked as claimed
    #[arg(long, group = "from", value_name = "JSON", requires = "head")]
    verdict: Option<String>,
    /// A file that holds another tool's verdict
    #[arg(long, group = "from", value_name = "FILE", requires = "head")]
    verdict_file: Option<PathBuf>,
    /// The full SHA of the commit that the other tool tested
    #[arg(long, value_name = "SHA")]
    head: Option<Sha>,
    #[command(flatten)]
    collect: Collect,
}

pub enum Given {
    Record(Box<Sealed>),
    /// A verdict, when it arrived and who gave it. Its other facts are stamped on later.
    Claim(Verdict, u64, String),
}

impl Source {
    pub fn read(&self, trigger: Option<&Trigger>) -> Result<Option<Given>> {
        let sealed = if let Some(line) = &self.record {
            Sealed::open(line.trim_start_matches('\u{feff}'))?
        } else if let Some(file) = &self.record_file {
            Sealed::new(files::read_record(file)?)?
        } else if let Some(collected) = self.collect.run(self.head.as_ref(), trigger)? {
            match collected {
                Collected::Record(record) => Sealed::new(redact::record(&record)?)?,
                Collected::Claim { json, commit, agent } => return claimed(&json, &commit, agent),
            }
        } else {
            return self.claim();
        };
        let Record { subject, .. } = &sealed.record;
        let mut named =
            self.head.iter().chain(sealed.record.verdict().map(|verdict| &verdict.commit));
        if let Some(other) = named.find(|commit| **commit != subject.head) {
            let message = format!("the record is of {}, not of {other}", subject.head);
            return Err(Error::input(message, "verify the change again"));
        }
        Ok(Some(Given::Record(Box::new(sealed))))
    }

    fn claim(&self) -> Result<Option<Given>> {
        let file = self
            .verdict_file
            .as_ref()
            .map(|file| files::read_text(file, verdict::MAX_BYTES))
            .transpose()?;
        let Some((json, head)) = file.as_ref().or(self.verdict.as_ref()).zip(self.head.as_ref())
        else {
            return Ok(None);
        };
        claimed(json.trim_start_matches('\u{feff}'), head, "another tool".into())
    }
}

fn claimed(json: &str, head: &Sha, agent: String) -> Result<Option<Given>> {
    Ok(Some(Given::Claim(claim::read(json, head)?, now(), agent)))
}

impl Given {
    /// `facts` is absent in a terminal, and before GitHub has been read.
    pub fn sealed(&self, facts: Option<&Facts>) -> Result<Sealed> {
        let (verdict, created, agent) = match self {
            Self::Record(sealed) => return Ok(Sealed::clone(sealed)),
            Self::Claim(verdict, created, agent) => (verdict, *created, agent),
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
            policy: facts
                .and_then(|facts| facts.policy.as_ref().ok())
                .map(Policy::hash)
                .unwrap_or_default(),
            contract: String::new(),
            preview: None,
        };
        let record = Record::new(created, subject, agent, Outcome::Verdict(verdict.clone()));
        let record =
            redact::record(&Record { evidence: Evidence::Claimed, basis: Basis::Agent, ..record })?;
        let created = facts.and_then(|facts| first_heard(facts, &record)).unwrap_or(created);
        Sealed::new(Record { created, ..record })
    }
}

/// A re-run job repeats its claim, which must not thereby overtake a later one.
fn first_heard(facts: &Facts, claim: &Record) -> Option<u64> {
    env("GITHUB_RUN_ATTEMPT").filter(|attempt| attempt != "1")?;
    let mut stored = facts.memory.records.iter().map(|sealed| &sealed.record);
    let same = stored.find(|stored| {
        let (then, now) = (&stored.subject, &claim.subject);
        (&stored.outcome, stored.evidence) == (&claim.outcome, claim.evidence)
            && then.base_branch == now.base_branch
            && (then.policy == now.policy
                || facts.policy.as_ref().is_ok_and(|policy| policy.has_hash(&then.policy)))
    });
    same.map(|stored| stored.created)
}
