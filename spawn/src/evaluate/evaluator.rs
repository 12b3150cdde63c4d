//! Evaluating one change with real runs and real reviewers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use proofrun_core::cli::log;
use proofrun_core::evidence::{self, Accepted, Case, Hearing, Reuse};
use proofrun_core::model::message::Message;
use proofrun_core::model::policy::Risk;
use proofrun_core::model::record::{Outcome, Record, Standing};
use proofrun_core::model::reuse::Route;
use proofrun_core::model::text;
use proofrun_core::model::verdict::{Preparation, Verdict};
use proofrun_core::os::env;
use proofrun_core::{Error, Result};

use super::brief::Brief;
use super::candidate::Candidate;
use super::review::{Review, Reviewer, VerdictRequest};
use super::starting_point::StartingPoint;
use super::{head_lines, machine, message};
use crate::driver::{self, Budget};
use crate::replay::{Builds, Replayer};
use crate::sandbox::RunContext;

/// What the evaluations of one job share.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub context: &'a RunContext,
    pub budget: &'a Budget,
    pub builds: &'a Builds,
    pub reuse: Reuse,
    /// When the job started, in milliseconds since 1970.
    pub started: u64,
    /// The name that the record gives its agent.
    pub agent: &'a str,
    /// The ids of the failures that a person has accepted.
    pub accepted: &'a [String],
    pub message: Option<&'a Message>,
}

/// The verdict of one reviewer.
pub struct ReviewVerdict {
    pub risk: Option<Risk>,
    pub model: Option<String>,
    pub verdict: Verdict,
}

/// The reviewers of one change, and what is learned from asking them.
struct Panel<'a> {
    replayer: &'a Replayer<'a>,
    budget: &'a Budget,
    candidate: &'a Candidate,
    reviewers: &'a [Reviewer],
    /// The brief's section on the machine.
    machine: &'a OnceLock<Result<String>>,
    /// The brief's section on a person's message, if there is one.
    message: Option<String>,
    verdicts: Vec<ReviewVerdict>,
    model: Option<String>,
    denied: Vec<String>,
}

impl Evaluator<'_> {
    /// Returns the record, without the job's spend and time, and the verdict of each reviewer that gave one.
    pub fn evaluate(
        self,
        candidate: &Candidate,
        reviewers: &[Reviewer],
        previous: Option<&Record>,
    ) -> Result<(Record, Vec<ReviewVerdict>)> {
        let Self { context, budget, builds, reuse, started, agent, accepted, message } = self;
        let Candidate { subject, diff, suites, .. } = candidate;
        let is_blocked =
            |it: &Record| it.subject.tree == subject.tree && it.standing() == Standing::Incorrect;
        let why_clean = previous.is_some_and(is_blocked).then_some("it was blocked the last time");
        let replayer = &Replayer { why_clean, ..candidate.replayer(context, builds) };
        context.discard_artifacts();
        for note in candidate.notes(&context.policy)? {
            context.note(note);
        }
        let case = Case {
            started,
            subject,
            selection: suites,
            has_message: message.is_some(),
            conditions: replayer.conditions(),
            previous,
            accepted,
            reuse,
            needs_no_agent: context.policy.needs_no_agent(&diff.paths)?,
            is_empty: diff.paths.is_empty(),
            agent,
        };
        let machine = &OnceLock::new();
        let mut panel = Panel {
            replayer,
            budget,
            candidate,
            reviewers,
            machine,
            message: message.map(|it| message::briefing(it, previous)),
            verdicts: Vec::new(),
            model: None,
            denied: Vec::new(),
        };

        let route = case.route();
        let may_ask = !reviewers.is_empty() && matches!(route, Route::Ask | Route::ReplayFailures);
        // A hosted runner's store ends with its job.
        let is_lasting = env("RUNNER_ENVIRONMENT").as_deref() != Some("github-hosted");
        let runs_head = !matches!(route, Route::StandDown | Route::CarryOver);
        let fills_cache = is_lasting && runs_head && replayer.would_fill_cache();
        let mut record = std::thread::scope(|scope| {
            // The toolchains are asked for their versions now, so that the agent need not wait.
            if may_ask && context.is_parallel() && !candidate.selection.groups.is_empty() {
                scope.spawn(|| machine.get_or_init(|| machine::describe(context, diff)));
            }
            // An agent's verdict needs the base, and so does a seed. After an error the builds take turns, so that
            // running the job again helps if building both at once was the cause.
            let follows_error = previous.is_some_and(|it| matches!(it.outcome, Outcome::Error(_)));
            let is_seeded = suites.required.iter().any(|it| replayer.has_seed(&it.suite));
            if (may_ask || fills_cache || runs_head && is_seeded) && !follows_error {
                replayer.build_base_meanwhile(scope);
            }
            let record = evidence::evaluate(replayer, &case, &mut |hearing| panel.ask(hearing));
            let is_error = matches!(record.outcome, Outcome::Error(_));
            if fills_cache && !is_error && replayer.has_stored_head() {
                // The verdict does not depend on this.
                let _ = replayer.fill_cache();
            }
            replayer.stop_building_base();
            record
        });
        record.broken_policy = candidate.broken_policy.clone();
        record.sandbox = context.mode_used().or(record.sandbox);
        record.artifacts = context.artifact_list().or(record.artifacts);
        record.model = panel.model.or(record.model);
        record.denied = panel.denied;
        head_lines::add(&mut record, diff);
        Ok((record, panel.verdicts))
    }
}

impl Panel<'_> {
    /// Asks every reviewer at the same time.
    fn ask(&mut self, hearing: &Hearing<'_>) -> Result<Vec<Result<Accepted>>> {
        let Self { budget, candidate, reviewers, .. } = *self;
        let (version, projects) = hearing.scripts();
        let replayer = &self.replayer.with(version, projects);
        replayer.context.check_sandbox()?;
        let dollars = budget.dollars_left()? / reviewers.len() as f64;
        let earlier = &hearing.reruns()?;
        let has_tools = reviewers.iter().all(|it| driver::calls_tools(&it.options));
        let last_verdict = hearing.last_verdict();
        let start = last_verdict.filter(|_| has_tools).map(|it| StartingPoint::new(it, earlier));
        let (context, start) = (replayer.context, start.as_ref());
        let message = self.message.as_deref();
        let brief =
            Brief { context, candidate, hearing, earlier, last_verdict, start, message, has_tools };
        let prompt = &self.prompt(&brief)?;
        let agent = reviewers[0].options.name();
        let topics: Vec<_> = reviewers.iter().filter_map(Reviewer::topic).collect();
        if topics.is_empty() {
            log::say(&format!("Asking the agent ({agent})."));
        } else {
            log::say(&format!("Asking for reviews ({agent}): {}.", topics.join(", ")));
        }

        let head = &candidate.diff.head;
        let needs_response = has_tools && message.is_some();
        let request = &VerdictRequest {
            replayer,
            hearing,
            budget,
            head,
            prompt,
            start,
            needs_response,
            dollars,
        };
        let mut reviews: Vec<Option<Review>> = reviewers.iter().map(|_| None).collect();
        let answered = &Arc::<AtomicBool>::default();
        std::thread::scope(|scope| {
            scope.spawn(|| prepare_for_replay(replayer, answered));
            std::thread::scope(|scope| {
                for (reviewer, review) in reviewers.iter().zip(&mut reviews) {
                    scope.spawn(move || *review = Some(request.send_to(reviewer)));
                }
            });
            answered.store(true, Ordering::Relaxed);
        });
        let reviews = reviewers.iter().zip(reviews.into_iter().flatten());
        Ok(reviews.map(|(reviewer, review)| self.take_note(reviewer, review)).collect())
    }

    fn prompt(&self, brief: &Brief<'_>) -> Result<String> {
        let Self { candidate, machine, .. } = *self;
        let context = self.replayer.context;
        if let Some(murmur) = &self.reviewers[0].options.murmur {
            let projects = candidate.selection.remote_briefing(&context.policy);
            let message = brief.message.map(|it| format!("{it}\n\n")).unwrap_or_default();
            return Ok(murmur.prompt_with(&(message + &projects + &brief.earlier())));
        }
        brief.write(&machine.get_or_init(|| machine::describe(context, &candidate.diff)).clone()?)
    }

    fn take_note(&mut self, reviewer: &Reviewer, review: Review) -> Result<Accepted> {
        let Review { answer, model, denied } = review;
        self.denied.extend(denied);
        self.model = self.model.take().or(model.clone());
        let accepted = answer.map_err(|error| match reviewer.topic() {
            Some(topic) => Error { message: format!("the {topic} review: {error}"), ..error },
            None => error,
        })?;
        let verdict = accepted.verdict().clone();
        if let Some(topic) = reviewer.topic() {
            let summary = text::one_line(&verdict.summary, 300);
            log::say(&format!("The {topic} review: {}. {summary}", verdict.verdict.as_str()));
        }
        self.verdicts.push(ReviewVerdict { risk: reviewer.risk, model, verdict });
        Ok(accepted)
    }
}

/// Uses the time in which the model thinks. Whatever fails here fails again when it is needed.
fn prepare_for_replay(replayer: &Replayer<'_>, stop: &Arc<AtomicBool>) {
    let replayer = Replayer { is_ahead: true, ..replayer.clone() };
    let is_free = replayer.context.is_parallel() && !replayer.is_building_base();
    if is_free && replayer.no_base.is_none() {
        let _ = replayer.build_until(&replayer.base, &Preparation::default(), stop);
    }
    if !stop.load(Ordering::Relaxed) {
        let _ = replayer.spoiled();
        let _ = replayer.build_probed_ahead(stop);
    }
}
