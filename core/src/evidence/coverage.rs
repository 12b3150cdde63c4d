//! Whether a pass has run the change: which hits count, and what must have one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::control;
use super::inquiry::Inquiry;
use super::probe::{FileToCover, ProbeId, ProbeKind};
use super::proof::Weighed;
use super::question::NoBase;
use super::trial::{Executed, Trial};
use crate::Result;
use crate::model::coverage::{Coverage, FileCoverage, FileState};
use crate::model::suite::{Place, Suite};
use crate::model::text;
use crate::model::verdict::Verdict;

/// How many places that did not run are named in a problem.
const MAX_NAMED: usize = 60;
/// How much of what a command printed on the probed tree is kept.
const MAX_QUOTED: usize = 400;

/// What a verdict's runs reached.
#[derive(Default)]
struct Reached {
    hits: BTreeSet<ProbeId>,
    opened: BTreeSet<PathBuf>,
    built: BTreeSet<PathBuf>,
    /// Each check that proves nothing, with its hits and a sentence that says so.
    uncounted: Vec<(BTreeSet<ProbeId>, String)>,
    /// A sentence for each step that failed on the probed tree.
    stopped: Vec<String>,
    /// The same for each check that ended otherwise there.
    differing: Vec<String>,
    /// A command has failed on the probed tree, and has not been run on the head since.
    is_in_doubt: bool,
}

pub enum Covered {
    /// The change has nothing to run, or what was run is a preview.
    Exempt,
    /// The head has to be run again first.
    InDoubt,
    /// Every file is listed.
    Known(Coverage),
}

/// Finds out what the checks of a passing verdict run.
pub fn cover(inquiry: &Inquiry<'_>, verdict: &Verdict, all: &[Weighed]) -> Result<Covered> {
    if inquiry.conditions.no_base == Some(NoBase::Preview) {
        return Ok(Covered::Exempt);
    }
    let files = inquiry.runner.files_to_cover()?;
    if files.is_empty() {
        return Ok(Covered::Exempt);
    }
    let mut reached = Reached::default();
    for weighed in all {
        let mut probes = files.iter().flat_map(FileToCover::probes);
        let needs_probes = probes.any(|probe| !reached.hits.contains(&probe.id));
        reached.add(inquiry, weighed, needs_probes)?;
    }
    if reached.is_in_doubt {
        return Ok(Covered::InDoubt);
    }
    let has_tests = !inquiry.conditions.tests_are_software(verdict.alters_behaviour);
    let is_test = |file: &FileToCover| {
        has_tests && (inquiry.runner.test_files().contains(&file.path) || file.has_only_tests())
    };
    Ok(Covered::Known(reached.coverage(&files, is_test)))
}

impl Reached {
    fn add(&mut self, inquiry: &Inquiry<'_>, weighed: &Weighed, needs_probes: bool) -> Result<()> {
        let (suite, head) = (&weighed.part.suite, &*weighed.judgement.head);
        let controls = inquiry.runner.controls(suite, head)?;
        let proves_nothing = |index: usize| {
            let judged = weighed.judgement.checks.iter().find(|(at, _)| *at == index);
            let peers = judged.map_or(&[][..], |(_, judged)| &judged.peers);
            control::proves_nothing(inquiry.runner, suite, index, peers, &controls)
        };
        let vacuous = (0..suite.checks.len()).map(proves_nothing).collect::<Result<Vec<_>>>()?;
        let is_vacuous = |index: usize| vacuous.get(index) != Some(&false);

        self.built.extend(head.opened_by_builds.iter().flatten().cloned());
        let checks = head.checks.iter().take(suite.checks.len()).enumerate();
        let evidence = checks.filter(|(index, _)| !is_vacuous(*index)).map(|(_, check)| check);
        self.opened.extend(setups(head).chain(evidence).flat_map(|it| it.opened.iter().cloned()));
        if !needs_probes {
            return Ok(());
        }

        let probed = inquiry.runner.run_probed(suite, head)?;
        if let Some((step, failed)) = probed.stopped() {
            let advice = if step.is_build() { " A linter belongs in a check." } else { "" };
            self.stopped.push(failure("No hit counts", step.name(), failed) + advice);
            self.is_in_doubt |= !step.is_build() && doubt(inquiry, suite, Place::Step(step));
            return Ok(());
        }
        self.hits.extend(setups(&probed).flat_map(|setup| &setup.hits));
        for (index, (on_head, on_probed)) in head.checks.iter().zip(&probed.checks).enumerate() {
            let what = format!("check {:?}", suite.checks[index].name);
            let hits = on_probed.hits.clone();
            if on_head.observed.status != on_probed.observed.status {
                self.differing.push(failure("Its hits do not count", &what, on_probed));
                self.is_in_doubt |= doubt(inquiry, suite, Place::Check(index));
            } else if is_vacuous(index) {
                let why = format!(
                    "The hits of {what} do not count, since it proves nothing. A server reports \
                     each line only once, so put that check last."
                );
                self.uncounted.push((hits, why));
            } else {
                self.hits.extend(hits);
            }
        }
        Ok(())
    }

    fn coverage(self, files: &[FileToCover], is_test: impl Fn(&FileToCover) -> bool) -> Coverage {
        let of_file = |file: &FileToCover| {
            let if_no_statement = match Path::new(&file.path) {
                path if self.opened.contains(path) => FileState::Opened,
                path if self.built.contains(path) => FileState::Built,
                _ => FileState::NotOpened,
            };
            file.coverage(&self.hits, if_no_statement, is_test(file))
        };
        let covered: Vec<_> = files.iter().map(of_file).collect();
        let probes = files.iter().filter(|file| !is_test(file)).flat_map(FileToCover::probes);
        let statements = probes.filter(|it| it.kind == ProbeKind::Statement && !it.is_test);
        let matters = |(hits, _): &(BTreeSet<_>, String)| !hits.is_subset(&self.hits);
        let uncounted = self.uncounted.iter().filter(|it| matters(it)).map(|(_, why)| why.clone());
        let mut all_probes = files.iter().flat_map(FileToCover::probes);
        let lacks_hits = all_probes.any(|probe| !self.hits.contains(&probe.id));
        let differing = self.differing.iter().filter(|_| lacks_hits);
        Coverage {
            statements: statements.clone().count(),
            statements_run: statements.filter(|probe| self.hits.contains(&probe.id)).count(),
            file_count: covered.len(),
            files_reached: covered.iter().filter(|file| file.state.is_reached()).count(),
            files: covered,
            lost: self.stopped.iter().chain(differing).cloned().chain(uncounted).collect(),
        }
    }
}

fn setups(trial: &Trial) -> impl Iterator<Item = &Executed> {
    trial.steps.iter().filter(|(step, _)| !step.is_build()).map(|(_, setup)| setup)
}

/// The probed tree is no evidence, but a failure there may be a race that the head has too.
fn doubt(inquiry: &Inquiry<'_>, suite: &Suite, place: Place) -> bool {
    inquiry.log().doubt(&suite.id(place))
}

fn failure(consequence: &str, what: &str, failed: &Executed) -> String {
    let output =
        text::one_line(&text::shorten(&failed.observed.output, MAX_QUOTED), MAX_QUOTED * 2);
    let printed = if output.is_empty() { output } else { format!(" It printed: {output}") };
    format!(
        "With probes in the code, {what} {}. {consequence}.{printed}",
        failed.observed.describe()
    )
}

/// The error is for the agent, and names each file and function that has neither a hit nor a reason.
pub fn require_reasons(verdict: &Verdict, coverage: &Coverage) -> Result<(), String> {
    let reason = verdict.untested_reasons();
    let is_unexplained = |file: &&FileCoverage| file.needs_reason() && reason(&file.path).is_none();
    let unexplained: Vec<_> = coverage.files.iter().filter(is_unexplained).collect();
    let mut places: Vec<_> = unexplained.iter().flat_map(|file| places_to_run(file)).collect();
    if places.is_empty() {
        return Ok(());
    }
    if places.len() > MAX_NAMED {
        let more = places.split_off(MAX_NAMED).len();
        places.push(format!("and {more} more"));
    }
    let mut paragraphs = vec![
        format!("The checks do not reach these parts of the change:\n- {}", places.join("\n- ")),
        "Add a check that runs each one. Where that cannot or need not be done, list the file or a \
         glob in `untested`, with the true reason."
            .into(),
    ];
    paragraphs.extend(coverage.lost.iter().cloned());
    if unexplained.iter().any(|file| file.state == FileState::NotRun) && coverage.lost.is_empty() {
        paragraphs.push(
            "Code is seen to run in a setup or a check, and in a page that `proofrun-browse` loads. \
             It is not seen in a build, in a container or in another browser."
                .into(),
        );
    }
    Err(paragraphs.join("\n\n"))
}

fn places_to_run(file: &FileCoverage) -> Vec<String> {
    let path = &file.path;
    let functions = file.missed.iter().filter(|missed| missed.is_never_entered).map(|missed| {
        let name = missed.function.as_deref().unwrap_or_default();
        format!("{path}:{}: `{name}` is never entered", missed.lines)
    });
    let mut places: Vec<_> = functions.collect();
    if places.is_empty() {
        let lines = file.missed.first().map(|missed| format!(":{}", missed.lines));
        let advice = if file.state.is_unprobed() { ", so it needs a reason" } else { "" };
        places.push(format!(
            "{path}{}: {}{advice}",
            lines.unwrap_or_default(),
            file.state.as_str()
        ));
    }
    places
}

/// Whether no check reached the software that the change touches, or its tests if it touches only those.
pub fn reaches_nothing(coverage: &Coverage) -> bool {
    let has_only_tests = coverage.files.iter().all(|file| file.is_test);
    let mut telling = coverage.files.iter().filter(|file| has_only_tests || !file.is_test);
    !telling.any(|file| file.state.is_reached())
}
