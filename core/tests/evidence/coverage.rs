//! Which ways to an outcome the lives have taken. A new way does not compile until it is listed
//! here, and then fails until a life takes it.

use std::collections::BTreeSet;

use proofrun_core::model::record::{Basis, Ending, Outcome, Record};
use proofrun_core::model::reuse::Route;

use crate::pull::Pull;

/// Lists the variants of an enum, and has the compiler make sure that none is missing.
macro_rules! every {
    ($($variant:path),+ $(,)?) => {{
        let all = [$($variant),+];
        match all[0] {
            $($variant => {})+
        }
        all
    }};
}

/// The basis and the kind of outcome of each pass that some life must reach by a route.
fn ways_to_a_pass(route: Route) -> &'static [(Basis, Kind)] {
    const BY_AGENT: (Basis, Kind) = (Basis::Agent, Kind::Verdict);
    const BY_POLICY: (Basis, Kind) = (Basis::Policy, Kind::Verdict);
    const STAND_DOWN: (Basis, Kind) = (Basis::Policy, Kind::StandDown);
    match route {
        Route::Ask => &[BY_AGENT, BY_POLICY],
        Route::StandDown => &[STAND_DOWN],
        Route::CarryOver => &[(Basis::SameTree, Kind::Verdict)],
        Route::ReplayPass => &[(Basis::SamePatch, Kind::Verdict), BY_AGENT],
        Route::ReplayFailures => &[BY_AGENT, STAND_DOWN],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Verdict,
    StandDown,
    Error,
}

fn kind(record: &Record) -> Kind {
    match record.outcome {
        Outcome::Verdict(_) => Kind::Verdict,
        Outcome::StandDown => Kind::StandDown,
        Outcome::Error(_) => Kind::Error,
    }
}

fn pass(route: Route, basis: Basis, kind: Kind) -> String {
    format!("a pass by {route:?}, {basis:?} and {kind:?}")
}

const FULL_RECORD: &str = "a record with no room for a failure's commands";
const CARRIED_DIFFERENCE: &str = "a pass with a difference, and no model";
const PROVEN_DIFFERENCE: &str = "a failure that a comparison proved";

#[derive(Default)]
pub struct Coverage(BTreeSet<String>);

impl Coverage {
    pub fn add(&mut self, pull: &Pull) {
        let job = pull.jobs.last().unwrap();
        let record = &job.made.record;
        if record.standing().passes() {
            self.0.insert(pass(job.route, record.basis, kind(record)));
        }
        self.0.insert(format!("the basis {:?}", record.basis));
        self.0.insert(format!("the outcome {:?}", kind(record)));
        self.0.extend(record.ended.iter().map(|it| format!("the ending {:?}", it.how)));
        if record.failures.iter().any(|failure| failure.abridged.is_some()) {
            self.0.insert(FULL_RECORD.into());
        }
        let differs = record.results.iter().any(|result| result.observed.difference.is_some());
        if differs && record.basis == Basis::SamePatch {
            self.0.insert(CARRIED_DIFFERENCE.into());
        }
        if record.failures.iter().any(|failure| failure.check.same) {
            self.0.insert(PROVEN_DIFFERENCE.into());
        }
    }

    pub fn assert_complete(&self) {
        use Basis::{Agent, Policy, SamePatch, SameTree, StillFailing};
        use Ending::{Accepted, FailsAlike, Intended, Overruled, Passes, ProvenAgain};
        use Route::{Ask, CarryOver, ReplayFailures, ReplayPass, StandDown};

        let mut wanted =
            BTreeSet::from([FULL_RECORD, CARRIED_DIFFERENCE, PROVEN_DIFFERENCE].map(str::to_owned));
        for route in every![Ask, StandDown, CarryOver, ReplayPass, ReplayFailures] {
            wanted.extend(
                ways_to_a_pass(route).iter().map(|&(basis, kind)| pass(route, basis, kind)),
            );
        }
        let bases = every![Agent, Policy, SameTree, SamePatch, StillFailing];
        wanted.extend(bases.map(|basis| format!("the basis {basis:?}")));
        let kinds = every![Kind::Verdict, Kind::StandDown, Kind::Error];
        wanted.extend(kinds.map(|kind| format!("the outcome {kind:?}")));
        let endings = every![Passes, FailsAlike, Intended, Accepted, Overruled, ProvenAgain];
        wanted.extend(endings.map(|how| format!("the ending {how:?}")));

        let missed: Vec<_> = wanted.difference(&self.0).collect();
        assert!(missed.is_empty(), "No life had {missed:?}.");
    }
}

impl FromIterator<Self> for Coverage {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        let mut union = BTreeSet::new();
        all.into_iter().for_each(|coverage| union.extend(coverage.0));
        Self(union)
    }
}
