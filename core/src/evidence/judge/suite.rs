//! Judging each command of a suite, and turning what the undecided ones need into one run.

use std::sync::Arc;
use std::time::Duration;

use super::command::{self, Need};
use super::{compared, seed, shown};
use crate::evidence::log::{Inquest, Log};
use crate::evidence::question::{Conditions, Question};
use crate::evidence::runner::{On, Request, Times};
use crate::evidence::sighting::{Reading, Sighting, Sightings};
use crate::evidence::trial::Trial;
use crate::evidence::truth::{Hindrance, Judged, Judgement, Truth};
use crate::evidence::wording;
use crate::model::history::Seen;
use crate::model::suite::{Place, Step};
use crate::model::verdict::Check;

/// One command that is asked about, with all its runs.
struct Command {
    place: Place,
    question: Question,
    sightings: Sightings,
    /// Its check, if that is a comparison.
    comparison: Option<Check>,
}

/// The error is the run to make before asking again.
pub fn judge<'a>(
    log: &Log,
    inquest: &Inquest<'a>,
    conditions: Conditions,
) -> Result<Judgement, Box<Request<'a>>> {
    if let Some((trial, hindrance)) = log.overwrite(inquest) {
        let why = wording::overwrote(&trial.touched);
        let checks = each_check(inquest, &Judged::hindered(hindrance, why));
        return Ok(Judgement { steps: Vec::new(), checks, head: trial.clone(), base: None });
    }
    let command = |&(place, question): &(Place, Question)| {
        let comparison = match place {
            Place::Check(index) => Some(&inquest.suite.checks[index]).filter(|it| it.same).cloned(),
            Place::Step(_) => None,
        };
        let sightings = log.sightings(inquest.id(place));
        let mut command = Command { place, question, sightings, comparison };
        if command.is_bases_seed() && command.sightings.on(On::Head).next().is_some() {
            command.sightings = seed::latest(&command.sightings);
        }
        command
    };
    let commands: Vec<_> = inquest.questions.iter().map(command).collect();
    let ask = |need, through| {
        let mut request = request(inquest, &commands, need, through);
        request.plain_copy |= log.needs_plain_copy;
        Box::new(request)
    };
    if let Some((need, through)) = before_the_head(&commands) {
        return Err(ask(need, through));
    }
    if commands.iter().any(|it| !it.sightings.has_run_on(On::Head)) {
        return Err(ask(Need::Head, inquest.last()));
    }

    let mut steps = Vec::new();
    let mut checks = Vec::new();
    let mut undecided = Vec::new();
    for command in &commands {
        let saw = inquest.saw(command.place);
        match (command.truth(saw, conditions), command.place) {
            // Nothing after a step can be judged before the step is.
            (Err(need), Place::Step(_)) => return Err(ask(need, command.place)),
            (Err(need), Place::Check(_)) => undecided.push((need, command)),
            (Ok(truth), Place::Step(step)) => {
                let judged = shown::judged(truth, &command.sightings, saw);
                if !judged.truth.passes() {
                    let why = wording::needs(step, &judged.head.observed);
                    checks = each_check(inquest, &Judged::hindered(Hindrance::NotReached, why));
                    steps.push((step, judged));
                    break;
                }
                steps.push((step, judged));
            }
            (Ok(truth), Place::Check(index)) => {
                checks.push((index, shown::judged(truth, &command.sightings, saw)));
            }
        }
    }
    if let Some((_, last)) = undecided.last() {
        return Err(ask(next_turn(&undecided), last.place));
    }
    let head = whole_run(&commands, On::Head, &checks).unwrap_or_default();
    let base = whole_run(&commands, On::Base, &[]);
    Ok(Judgement { steps, checks, head, base })
}

/// A comparison starts with the base. The head is built first, since that may settle the matter,
/// and the base can be built meanwhile.
fn before_the_head(commands: &[Command]) -> Option<(Need, Place)> {
    let lacks_base = |it: &&Command| {
        it.comparison.is_some() && it.question.has_base && !it.sightings.has_run_on(On::Base)
    };
    let last = commands.iter().rfind(lacks_base)?;
    let build = commands.iter().find(|it| it.place == Place::Step(Step::Build))?;
    if !build.sightings.has_run_on(On::Head) {
        return Some((Need::Head, build.place));
    }
    let steps = commands.iter().filter(|it| matches!(it.place, Place::Step(_)));
    let mut runs = steps.flat_map(|step| step.sightings.on(On::Head));
    runs.all(|(_, reading)| *reading == Reading::Passed).then_some((Need::Base, last.place))
}

impl Command {
    fn is_bases_seed(&self) -> bool {
        self.question.has_base && matches!(self.place, Place::Step(step) if step.is_seed())
    }

    fn truth(&self, saw: &[String], conditions: Conditions) -> Result<Truth, Need> {
        if self.is_bases_seed() {
            return seed::truth(&self.sightings);
        }
        let weigh = || command::truth(&self.sightings, self.question, conditions);
        let truth = match &self.comparison {
            None => weigh()?,
            Some(check) => {
                let truth = compared::before_weighing(&self.sightings, self.question);
                compared::after_weighing(truth.unwrap_or_else(weigh)?, &self.sightings, check)?
            }
        };
        // An output is searched as it comes, so a `saw` that is given later takes another run.
        let has_looked = self.sightings.on(On::Head).any(|(it, _)| it.has_looked_for(saw));
        if truth.fails() && !has_looked { Err(Need::Head) } else { Ok(truth) }
    }

    /// The longest that it has taken to pass. The head's own time counts before the base's.
    fn usual_time(&self) -> Option<Duration> {
        let on = |on| {
            let passes = self.sightings.on(on).filter(|(_, reading)| *reading == Reading::Passed);
            passes.filter_map(|(sighting, _)| Some(sighting.executed()?.took)).max()
        };
        match self.place {
            // A build that is made again can take any time.
            Place::Step(step) if step.is_build() => None,
            Place::Step(_) if !self.sightings.has_run_on(On::Head) => None,
            Place::Step(_) => on(On::Head).or_else(|| on(On::Base)),
            // The base has to finish too, however much quicker the head has become.
            Place::Check(_) if self.comparison.is_some() => {
                on(On::Head).and(on(On::Head).max(on(On::Base)))
            }
            // A change may be meant to make a check slower.
            Place::Check(_) => on(On::Head),
        }
    }
}

/// Where the checks need different sides, the sides take turns. `undecided` is not empty.
fn next_turn(undecided: &[(Need, &Command)]) -> Need {
    let changes_side = |(need, command): &&(Need, &Command)| {
        command.sightings.now.last().is_some_and(|(last, _)| last.on != need.side())
    };
    undecided.iter().find(changes_side).unwrap_or(&undecided[0]).0
}

fn each_check(inquest: &Inquest<'_>, judged: &Judged) -> Vec<(usize, Judged)> {
    inquest.suite.judged().map(|(index, _)| (index, judged.clone())).collect()
}

/// A run that got to the suite's end, and if possible one in which each of `checks` did what is true of it.
fn whole_run(commands: &[Command], on: On, checks: &[(usize, Judged)]) -> Option<Arc<Trial>> {
    let agrees = |trial: &&Arc<Trial>| {
        checks.iter().all(|(index, judged)| {
            let check = trial.checks.get(*index);
            check.is_some_and(|it| it.recording.is_some())
                || check.is_some_and(|it| it.observed.passed()) == judged.truth.passes()
        })
    };
    let Sightings { now, uncounted, .. } = &commands.last()?.sightings;
    let runs = now.iter().map(|(sighting, _)| sighting).chain(uncounted);
    let mut trials = runs.filter(|it| it.on == on && !it.with_head_tests).map(|it| &it.trial);
    trials.clone().find(agrees).or_else(|| trials.next()).cloned()
}

fn request<'a>(
    inquest: &Inquest<'a>,
    commands: &[Command],
    need: Need,
    through: Place,
) -> Request<'a> {
    let on = need.side();
    let commands = &commands[..commands.partition_point(|it| it.place <= through)];
    let last = commands.last().map(|command| &command.sightings);
    let last_on = |on| last.and_then(|sightings| sightings.on(on).next_back());
    let has_failed = |command: &Command| {
        let did_not_pass = |(_, reading): &(Sighting, Reading)| *reading != Reading::Passed;
        command.sightings.earlier.contains(&Seen::HeadFailed)
            || command.sightings.on(On::Head).any(did_not_pass)
    };
    let rebuild = match (through, last_on(on)) {
        (Place::Step(step), _) => Some(step),
        (_, Some((_, Reading::Blocked(step)))) => Some(*step),
        _ => None,
    };
    let usual: Times =
        commands.iter().filter_map(|it| Some((it.place, it.usual_time()?))).collect();
    Request {
        suite: inquest.suite,
        on,
        through,
        is_first: last_on(on).is_none_or(|(_, reading)| matches!(reading, Reading::Blocked(_))),
        rebuild: rebuild.filter(|step: &Step| step.is_build()),
        failed_project: last_on(On::Head).and_then(|(it, _)| it.trial.failed_project.clone()),
        plain_copy: commands.iter().any(has_failed),
        with_head_tests: need == Need::BaseWithHeadTests,
        usual,
    }
}
