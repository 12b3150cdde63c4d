//! Deciding when a suite's data is seeded afresh.
//!
//! An agent sees the data in its own runs, and in what each draft prints. A check that it writes
//! after that could rest on a random id there, so it is run on data that nobody has seen yet.

use std::collections::BTreeMap;

use proofrun_core::model::suite::{CheckId, Origin, Place, Suite};

/// The round of the policy's checks, the kept and the carried ones, and the agent's own runs.
pub const FIRST: usize = 0;

/// A check, alone or with one text of its `saw`.
type Claim = (CheckId, Option<String>);

#[derive(Default)]
pub struct Rounds {
    /// The latest round in which each was run.
    claims: BTreeMap<Claim, usize>,
    latest: usize,
}

impl Rounds {
    /// The round whose data a suite's runs have. A verdict that claims nothing new needs no new one.
    pub fn of(&mut self, suite: &Suite) -> usize {
        let claims = claims(suite);
        let round = if suite.origin == Origin::Verdict {
            let known = claims.iter().map(|claim| self.claims.get(claim).copied());
            let known: Option<Vec<_>> = known.collect();
            known.and_then(|rounds| rounds.into_iter().max()).unwrap_or_else(|| self.next())
        } else {
            FIRST
        };
        for claim in claims {
            self.claims.entry(claim).and_modify(|it| *it = round.max(*it)).or_insert(round);
        }
        round
    }

    fn next(&mut self) -> usize {
        self.latest += 1;
        self.latest
    }
}

fn claims(suite: &Suite) -> Vec<Claim> {
    let mut claims = Vec::new();
    for (index, check) in suite.judged() {
        let id = suite.id(Place::Check(index));
        // A comparison's `saw` is not the agent's writing.
        let saw = check.saw.iter().filter(|_| !check.same);
        claims.extend(saw.map(|text| (id.clone(), Some(text.clone()))));
        claims.push((id, None));
    }
    claims
}

#[cfg(test)]
mod tests {
    use proofrun_core::model::verdict::Check;

    use super::*;

    #[test]
    fn only_a_verdict_that_claims_something_new_starts_a_round() {
        let check = |run: &str, saw: &[&str]| Check {
            saw: saw.iter().map(|&text| text.into()).collect(),
            ..Check::passing("", run, &[])
        };
        let mut rounds = Rounds::default();
        for (origin, checks, round) in [
            (Origin::Carried, vec![check("old", &["x"])], FIRST),
            (Origin::Verdict, vec![check("old", &[])], FIRST),
            (Origin::Verdict, vec![check("a", &[])], 1),
            (Origin::Verdict, vec![check("a", &[])], 1),
            (Origin::Verdict, vec![check("a", &["id 7"])], 2),
            (Origin::Verdict, vec![check("a", &[]), check("b", &[])], 3),
            (Origin::Verdict, vec![check("a", &[])], 3),
            (Origin::Policy, vec![check("c", &[])], FIRST),
        ] {
            let suite = Suite { origin, checks, ..Suite::default() };
            assert_eq!(rounds.of(&suite), round, "{suite:?}");
        }
    }
}
