//! Turning a verdict into suites. A check with a `name` and no `run` brings its own scripts and files.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::json;

use super::rerun::{Rerun, Setting};
use crate::model::suite::{Origin, Place, Suite};
use crate::model::verdict::{Check, CheckResult, Verdict};
use crate::model::{abridge, line, text};

const TOO_LARGE: &str = "With the scripts and files of the checks that it names, this verdict is too \
    large for a record. Name fewer of them, or make your own files smaller. An earlier failure is \
    run whether or not you name it.";

/// Some of a verdict's checks that share a run.
#[derive(Clone)]
pub struct Part {
    pub suite: Suite,
    /// For each judged check's place in the suite, its place in the verdict.
    pub places: BTreeMap<usize, usize>,
}

/// The error is for the agent.
pub fn parts(
    setting: &Setting<'_>,
    verdict: &Verdict,
    carried: &[Rerun],
) -> Result<Vec<Part>, String> {
    let mut own = Part {
        suite: Suite {
            origin: Origin::Verdict,
            version: setting.version,
            projects: setting.projects.clone(),
            preparation: verdict.preparation(),
            ..Suite::default()
        },
        places: BTreeMap::new(),
    };
    let mut named = Vec::new();
    for (place, check) in verdict.checks.iter().enumerate() {
        if check.is_by_name() {
            for rerun in meant_by(check, carried)? {
                named.push((place, filled_in(check, rerun)?, rerun));
            }
        } else {
            own.places.insert(own.suite.checks.len(), place);
            let saw = if check.same { Vec::new() } else { check.saw.clone() };
            own.suite.checks.push(Check { saw, ..check.clone() });
        }
    }

    let has_named = !named.is_empty();
    let mut parts = Vec::new();
    named.sort_by_key(|(_, _, rerun)| Reverse(rerun.index()));
    for (place, check, rerun) in named {
        let index = rerun.index();
        let runs_it = |part: &Part| {
            part.suite.unjudged.contains(&index) && part.suite.id(Place::Check(index)) == rerun.id()
        };
        let known = parts.iter().position(runs_it).unwrap_or_else(|| {
            // A comparison of the policy's stays the policy's, so that its runs count.
            let mut suite = rerun.suite.clone();
            if suite.origin == Origin::Carried {
                suite.origin = Origin::Verdict;
            }
            parts.push(Part { suite, places: BTreeMap::new() });
            parts.len() - 1
        });
        let part = &mut parts[known];
        part.suite.checks[index] = check;
        part.suite.unjudged.retain(|other| *other != index);
        part.places.insert(index, place);
    }
    if !own.suite.checks.is_empty() {
        parts.insert(0, own);
    }
    let stored = parts.iter().filter(|part| part.suite.origin == Origin::Verdict);
    let suites = abridge::needed(&Vec::from_iter(stored.map(|part| part.suite.clone())));
    if has_named && !line::has_room_for(&json!({ "suites": suites, "own": verdict.preparation() }))
    {
        return Err(TOO_LARGE.into());
    }
    Ok(parts)
}

/// Every standing failure of that name, or else the first other carried check that has it.
fn meant_by<'a>(check: &Check, carried: &'a [Rerun]) -> Result<Vec<&'a Rerun>, String> {
    let mut same_name = carried.iter().filter(|rerun| rerun.check().name == check.name);
    let standing = || same_name.clone().filter(|rerun| rerun.stands);
    // The policy's comparison stands for the failure that it once proved.
    let is_repeated = |rerun: &Rerun| {
        let mut of_policy = standing().filter(|it| it.suite.origin != Origin::Carried);
        rerun.suite.origin == Origin::Carried && of_policy.any(|it| it.carried_id() == rerun.id())
    };
    let failures: Vec<_> = standing().filter(|rerun| !is_repeated(rerun)).collect();
    if !failures.is_empty() {
        return Ok(failures);
    }
    same_name.next().map(|rerun| vec![rerun]).ok_or_else(|| {
        let mut names: Vec<_> = carried.iter().map(|rerun| rerun.check().name.clone()).collect();
        names.dedup();
        let known = match &names[..] {
            [] => "There are none.".to_owned(),
            names => format!("They are {}.", text::quoted(names)),
        };
        format!("Check {:?} has no `run`, and no earlier check has that name. {known}", check.name)
    })
}

/// The earlier check, with what the verdict now claims of it.
fn filled_in(given: &Check, rerun: &Rerun) -> Result<Check, String> {
    let earlier = rerun.check();
    let saw = match given.result {
        _ if earlier.same => Vec::new(),
        CheckResult::Fail | CheckResult::Note if given.saw.is_empty() => earlier.saw.clone(),
        _ => given.saw.clone(),
    };
    if given.is_finding() && saw.is_empty() && !earlier.same {
        let name = &given.name;
        return Err(format!(
            "Check {name:?} is a finding, so `saw` needs the text that shows the fault."
        ));
    }
    let detail = if given.detail.is_empty() && earlier.result != CheckResult::Note {
        earlier.detail.clone()
    } else {
        given.detail.clone()
    };
    Ok(Check { saw, result: given.result, at: given.at.clone(), detail, ..earlier.clone() })
}
