//! One run's spend, which its writer and all its reviewers draw on.

use std::sync::{Mutex, PoisonError};

use proofrun_core::model::persona::Persona;
use proofrun_core::model::policy::Limits;
use proofrun_core::model::record::Spend;
use proofrun_core::{Cause, Error, Result};

use crate::driver::Allowance;
use crate::jobs::Agent;

pub struct Purse<'a> {
    agent: &'a Agent<'a>,
    limits: &'a Limits,
    /// Its totals are the task's, and the rest this run's.
    spend: Mutex<Spend>,
}

impl<'a> Purse<'a> {
    pub fn open(agent: &'a Agent<'a>, limits: &'a Limits) -> Result<Self> {
        let Spend { total_dollars, attempts, .. } = agent.ledger()?;
        let spend = Mutex::new(Spend { total_dollars, attempts, ..Spend::default() });
        Ok(Self { agent, limits, spend })
    }

    pub fn charge(&self, used: &Spend) -> Result<()> {
        let mut spend = self.spend.lock().unwrap_or_else(PoisonError::into_inner);
        let used = Spend { attempts: u32::from(spend.turns == 0), ..used.clone() };
        spend.add(&used);
        self.agent.charge(&used)
    }

    pub fn spend(&self) -> Spend {
        self.spend.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// An equal part of what is left, for one of so many conversations that run side by side.
    pub fn share(&self, among: usize) -> Result<f64> {
        let (spend, limits) = (self.spend(), self.limits);
        let mut left = f64::MAX;
        for (who, spent, limit, key) in [
            ("run", spend.dollars.unwrap_or(0.0), limits.dollars, "dollars"),
            ("task", spend.total_dollars, limits.dollars_per_pull, "dollars-per-pull"),
        ] {
            if spent >= limit {
                return Err(Error::new(
                    Cause::Budget,
                    format!("this {who} has spent ${spent:.2}, and its limit is ${limit:.2}"),
                    format!("raise the policy's `limits.{key}`, then go on with queue-add"),
                ));
            }
            left = left.min(limit - spent);
        }
        Ok(left / among as f64)
    }

    pub fn allowance(&self, persona: &Persona, dollars: f64) -> Allowance {
        let steps = persona.max_turns.unwrap_or(u32::MAX).min(self.limits.turns);
        Allowance { steps: Some(steps), dollars: Some(dollars) }
    }
}
