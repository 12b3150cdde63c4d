//! One review: asking an agent for a verdict, and accepting only one that replays.

use std::path::PathBuf;

use proofrun_core::Result;
use proofrun_core::agent::request::AgentOptions;
use proofrun_core::evidence::{Accepted, Hearing, Standard};
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::concern::MAX_CONCERNS;
use proofrun_core::model::policy::Risk;
use proofrun_core::model::verdict::{Check, Conclusion, Preparation, Verdict};
use proofrun_core::model::{Sha, answer};
use proofrun_core::secrets::redact;
use serde_json::{Value, json};

use super::starting_point::StartingPoint;
use super::tools::ReviewTools;
use super::{draft, exploration};
use crate::driver::{Budget, Limits, Question, Role, RunTool, Session};
use crate::replay::Replayer;
use crate::sandbox::{Run, RunOptions};

/// An agent that is asked for a verdict, and what it is told.
pub struct Reviewer {
    pub role: Role,
    /// The one risk that a task's review is for, if it is not the general review.
    pub risk: Option<Risk>,
    pub options: AgentOptions,
    pub system: String,
    pub max_turns: Option<u32>,
    /// The folder in which it keeps its conversation.
    pub memory: PathBuf,
    pub standard: Standard,
}

/// What came of asking one reviewer.
pub struct Review {
    pub answer: Result<Accepted>,
    pub model: Option<String>,
    pub denied: Vec<String>,
}

/// What the reviews of one change have in common.
#[derive(Clone, Copy)]
pub struct VerdictRequest<'a> {
    pub replayer: &'a Replayer<'a>,
    pub hearing: &'a Hearing<'a>,
    pub budget: &'a Budget,
    /// The commit that a verdict must name.
    pub head: &'a Sha,
    pub prompt: &'a str,
    pub start: Option<&'a StartingPoint>,
    /// A person's message must be answered. An agent without the tools is only asked to, since it
    /// may be a script that knows nothing of messages.
    pub needs_response: bool,
    /// What each reviewer may spend.
    pub dollars: f64,
}

impl Reviewer {
    /// What tells a task's reviews apart. A verification has one review, which needs no name.
    pub fn topic(&self) -> Option<String> {
        (self.role == Role::Reviewer).then(|| Self::topic_of(self.risk))
    }

    pub fn topic_of(risk: Option<Risk>) -> String {
        risk.map_or("adversarial".into(), word)
    }
}

impl<'a> VerdictRequest<'a> {
    pub fn send_to(&self, reviewer: &Reviewer) -> Review {
        let turns = Some(self.budget.turn_limit(reviewer.max_turns));
        let limits = Limits { turns, dollars: Some(self.dollars) };
        match Session::new(&reviewer.options, &reviewer.memory, self.budget, limits) {
            Ok(mut session) => {
                let answer = self.converse(reviewer, &mut session);
                if answer.as_ref().is_ok_and(|it| passes_by_reading(it.verdict())) {
                    let note = "Only documents changed, so they were reviewed by reading.";
                    self.replayer.context.note(note.into());
                }
                Review { answer, model: session.model, denied: session.denied }
            }
            Err(error) => Review { answer: Err(error), model: None, denied: Vec::new() },
        }
    }

    fn converse(&self, reviewer: &Reviewer, session: &mut Session<'_>) -> Result<Accepted> {
        let (this, writable, has_tools) = (*self, session.writable(), session.calls_tools());
        let schema = if has_tools { draft::schema() } else { Verdict::schema() };
        let standard = reviewer.standard;
        let try_draft = |draft: &str| match self.read(standard, draft) {
            Ok(verdict) => self.hearing.weigh(&verdict, standard),
            Err(mistake) => Ok(Err(mistake)),
        };
        let tools = ReviewTools::new(self.replayer, &try_draft, self.head, self.start)?;
        let tool = RunTool::new(self.replayer.context, move || this.run_for_command(&writable));
        let tool = tool.offering(&tools);
        let question = Question {
            role: reviewer.role,
            system: &reviewer.system,
            prompt: self.prompt,
            schema: Some(&schema),
            commit: Some(self.head),
        };
        session.converse(question, &tool, |answer| {
            if !has_tools {
                return self.weigh_answer(standard, answer);
            }
            match tools.complete(answer) {
                Ok(verdict) => self.weigh_answer(standard, &verdict),
                Err(mistake) => Ok(Err(mistake)),
            }
        })
    }

    /// The inner error is for the agent, and says what to change.
    fn weigh_answer(&self, standard: Standard, answer: &str) -> Result<Result<Accepted, String>> {
        match self.read(standard, answer) {
            Ok(verdict) => self.hearing.weigh(&verdict, standard),
            Err(mistake) => {
                // The agent has stated a finding, so it must not get to drop that unseen.
                if let Some(draft) = self.with_findings(answer) {
                    self.hearing.find_regressions(&draft)?;
                }
                Ok(Err(mistake))
            }
        }
    }

    /// The commands of an answer that is no valid verdict, if it has a finding and they can be run.
    /// Its claims are replaced, since they may be what is wrong with it.
    fn with_findings(&self, answer: &str) -> Option<Verdict> {
        let given = answer::json_in(answer).ok()?;
        let checks = given["checks"].as_array()?;
        let is_pass = |word: &str| word.trim().eq_ignore_ascii_case("pass");
        if checks.iter().all(|check| check["result"].as_str().is_none_or(is_pass)) {
            return None;
        }
        let mut draft =
            json!(Verdict::new(Conclusion::ConfirmedCorrect, self.head, "Draft".into()));
        copy_fields(&given, &mut draft, &["build", "setup", "seed", "files"]);
        let as_passing = |check| {
            let mut passing = json!(Check::passing("", "", &[]));
            copy_fields(check, &mut passing, &["name", "run", "expect", "exit"]);
            passing
        };
        draft["checks"] = checks.iter().map(as_passing).collect();
        Verdict::from_answer(&draft.to_string(), self.head).and_then(storable).ok()
    }

    fn read(&self, standard: Standard, answer: &str) -> Result<Verdict, String> {
        let head = self.head;
        if standard == Standard::Reading
            && let Ok(verdict) = serde_json::from_value::<Verdict>(answer::json_in(answer)?)
            && passes_by_reading(&verdict)
            && verdict.commit == *head
        {
            let Verdict { verdict, summary, mut concerns, .. } = verdict;
            concerns.truncate(MAX_CONCERNS);
            return Ok(Verdict { concerns, ..Verdict::new(verdict, head, summary) });
        }
        let verdict = Verdict::from_answer(answer, head).and_then(storable)?;
        if self.needs_response && verdict.response.trim().is_empty() {
            return Err("The verdict needs a `response` to the person's message.".into());
        }
        Ok(verdict)
    }

    /// The run of a `command` agent. It is always closed before its own verdict is replayed.
    fn run_for_command(&self, writable: &[PathBuf]) -> Result<Run<'a>> {
        let Replayer { context, git, head, base, .. } = self.replayer;
        let base = base.checkout(context, git)?;
        let options = RunOptions { writable, base: Some(&base), ..RunOptions::default() };
        let (run, trial) = self.replayer.explore(head, &Preparation::default(), options)?;
        match trial.stopped() {
            Some((step, failure)) => {
                Err(exploration::unreliable(context, step.name(), &failure.observed))
            }
            None => Ok(run),
        }
    }
}

fn copy_fields(from: &Value, to: &mut Value, names: &[&str]) {
    for &name in names.iter().filter(|&&name| !from[name].is_null()) {
        to[name] = from[name].clone();
    }
}

fn passes_by_reading(verdict: &Verdict) -> bool {
    verdict.verdict == Conclusion::ConfirmedCorrect && verdict.checks.is_empty()
}

/// A record is redacted, and its commands must replay as they are stored.
fn storable(verdict: Verdict) -> Result<Verdict, String> {
    let checks = verdict.checks.iter().flat_map(|check| {
        let texts = [&check.run].into_iter().chain(&check.expect).chain(&check.saw);
        texts.map(move |text| (format!("Check {:?}", check.name), text))
    });
    let files = verdict.files.iter().flat_map(|file| {
        [&file.path, &file.content].map(|text| (format!("The file {:?}", file.path), text))
    });
    let scripts = [
        ("`build`".into(), &verdict.build),
        ("`setup`".into(), &verdict.setup),
        ("`seed`".into(), &verdict.seed),
    ];
    for (place, text) in checks.chain(files).chain(scripts) {
        if let Some(finding) = redact::find(text.as_bytes()).first() {
            return Err(format!(
                "{place} holds what looks like a secret ({}). Redaction would change it, and a stored \
                 command must replay as it is. Refer to a passed value by its variable, \
                 or use a value that looks like no real key.",
                finding.kind
            ));
        }
        if text.contains('\0') {
            return Err(format!("{place} holds a NUL character, which no command can."));
        }
    }
    Ok(verdict)
}
