//! The tools of an agent that is asked for a verdict: `build`, `run` and `try`.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::evidence::Accepted;
use proofrun_core::model::coverage_summary::{CoverageSummary, NotRun};
use proofrun_core::model::record::{Label, Replayed};
use proofrun_core::model::verdict::Conclusion;
use proofrun_core::model::{Sha, answer, text};
use proofrun_core::secrets::redact;
use serde_json::{Value, json};

use super::draft::{self, Drafts};
use super::exploration::Exploration;
use super::starting_point::StartingPoint;
use crate::driver::{MAX_RESULT, ShellCommand, Toolset, words};
use crate::replay::Replayer;
use crate::sync::lock;

/// Reads and replays a whole verdict. The inner error is for the agent.
pub type TryDraft<'a> = &'a (dyn Fn(&str) -> Result<Result<Accepted, String>> + Sync);

pub struct ReviewTools<'a> {
    replayer: &'a Replayer<'a>,
    weigh: TryDraft<'a>,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    exploration: Exploration<'a>,
    drafts: Drafts<'a>,
}

impl<'a> ReviewTools<'a> {
    pub fn new(
        replayer: &'a Replayer<'a>,
        weigh: TryDraft<'a>,
        head: &'a Sha,
        start: Option<&'a StartingPoint>,
    ) -> Result<Self> {
        let preparation = start.map(|it| it.preparation.clone()).unwrap_or_default();
        let drafts = Drafts { head, last_verdict: start.map(|it| &it.fields), last_try: None };
        let state = State { exploration: Exploration::new(replayer, preparation)?, drafts };
        Ok(Self { replayer, weigh, state: state.into() })
    }

    /// The whole verdict that an answer stands for.
    pub fn complete(&self, answer: &str) -> Result<String, String> {
        let state = self.state();
        state.complete(state.drafts.amend(answer::json_in(answer)?)?)
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        lock(&self.state)
    }

    fn build(&self, arguments: &Value, stop: &Arc<AtomicBool>) -> Result<String> {
        match ShellCommand::from_arguments(arguments) {
            Ok(command) => {
                command.log("build ");
                self.state().exploration.build(command.script, stop)
            }
            Err(mistake) => Ok(mistake),
        }
    }

    fn run(&self, arguments: &Value, stop: &Arc<AtomicBool>) -> Result<Vec<Value>> {
        let Replayer { head, base, no_base, .. } = self.replayer;
        let command = match ShellCommand::from_arguments(arguments) {
            Ok(command) => command,
            Err(mistake) => return Ok(vec![words(&mistake)]),
        };
        let on = if arguments["on"].is_null() { Some("head") } else { arguments["on"].as_str() };
        let exploration = &mut self.state().exploration;
        match (on, no_base) {
            (Some("head"), _) => {
                command.log("");
                exploration.execute(head, &command, stop)
            }
            (Some("base" | "both"), Some(why)) => {
                Ok(vec![words(&format!("Nothing is run on the base: {}.", why.reason()))])
            }
            (Some("base"), None) => {
                command.log("base ");
                exploration.execute(base, &command, stop)
            }
            (Some("both"), None) => {
                command.log("both ");
                exploration.execute_on_both(&command, stop)
            }
            _ => Ok(vec![words("`on` is `head`, `base` or `both`.")]),
        }
    }

    fn try_draft(&self, arguments: &Value) -> Result<String> {
        log::say("Trying a draft verdict.");
        let mut state = self.state();
        let verdict = state.drafts.amend(arguments.clone()).and_then(|draft| {
            state.drafts.last_try = Some(draft.clone());
            state.complete(draft)
        });
        let judgement = match verdict {
            Ok(verdict) => {
                state.exploration.make_room();
                (self.weigh)(&verdict)?
            }
            Err(mistake) => Err(mistake),
        };
        Ok(match judgement {
            Ok(accepted) => describe(&accepted),
            Err(problems) => format!("This would be refused.\n\n{problems}"),
        })
    }
}

impl State<'_> {
    fn complete(&self, draft: Value) -> Result<String, String> {
        let (build, files) = (self.exploration.build_script(), self.exploration.files());
        Ok(draft::complete(draft, build, files)?.to_string())
    }
}

impl Toolset for ReviewTools<'_> {
    fn tools(&self) -> Vec<Value> {
        let mut run = ShellCommand::tool();
        let mut on =
            "The side to run it on. Default: head. `both` shows only what differs.".to_owned();
        if !self.replayer.context.is_parallel() {
            on += " Only one run can exist here. A change of side, `build` and `try` each end it, \
                and only $PROOFRUN_FILES is kept.";
        }
        run["inputSchema"]["properties"]["on"] =
            json!({"type": "string", "enum": ["head", "base", "both"], "description": on});
        let build = json!({
            "name": "build",
            "description": "Builds the head and the base with this bash, each from a clean checkout \
                after the policy's `build`. Later commands start in new runs that have the result. \
                It replaces your earlier `build`, and is the `build` of any verdict on this commit \
                that leaves that field out.",
            "inputSchema": {
                "type": "object",
                "properties": {"command": {"type": "string"}},
                "required": ["command"],
            },
        });
        let try_draft = json!({
            "name": "try",
            "description": "Replays a draft verdict, which has the fields of your answer, and says \
                whether it would be accepted. With `from_try`, give only the fields that differ \
                from your last draft.",
            "inputSchema": draft::outline(),
        });
        vec![build, run, try_draft]
    }

    fn call(&self, name: &str, arguments: &Value, stop: &Arc<AtomicBool>) -> Result<Vec<Value>> {
        let said = match name {
            "build" => self.build(arguments, stop)?,
            "try" => self.try_draft(arguments)?,
            _ => return self.run(arguments, stop),
        };
        Ok(vec![words(&text::shorten(&redact::text(&said), MAX_RESULT))])
    }

    fn close(&self) {
        self.state().exploration.close();
    }
}

/// How many places that did not run are named to the agent.
const MAX_NOT_RUN: usize = 40;

/// What the judge made of a draft that it accepts.
fn describe(accepted: &Accepted) -> String {
    let Accepted { results, coverage, dropped, withdrawn, standing, .. } = accepted;
    let verdict = accepted.verdict();
    let mut lines = vec![format!("This would be accepted, as `{}`.", verdict.verdict.as_str())];
    if verdict.verdict == Conclusion::ConfirmedCorrect && !standing.is_empty() {
        let names: Vec<_> = standing.iter().map(|failure| failure.check.name.clone()).collect();
        lines.push(format!(
            "But the change would stay blocked, because these earlier failures have not ended: {}. \
             Give each by its name, as `fail` if the software is wrong, or as `intended` if the check is or \
             the change has dropped what it ran.",
            text::quoted(&names)
        ));
    }
    for Replayed { check, observed, label, vacuous, .. } in results {
        let outcome = match label {
            Some(Label::Regression) if check.same => "differs from the base",
            Some(Label::Unchanged) if check.same => "does what the base does",
            None if check.same && *vacuous => {
                lines.push(format!("- {:?} proves nothing.", check.name));
                continue;
            }
            Some(Label::New) => "fails on the base and passes on the head",
            Some(Label::Regression) => "passes on the base and fails on the head",
            Some(Label::Unchanged) => "passes on both sides",
            Some(Label::AlreadyFailing) => "fails on both sides, and does not block",
            Some(Label::NotFixed) => "fails alike on both sides, so it is `not fixed`",
            Some(Label::FailsItsClaim) => {
                "fails on both sides, but not alike, so it `fails its claim`"
            }
            None if observed.passed() => "passes on the head",
            None => "fails on the head",
        };
        let caveat = if *vacuous { ", but proves nothing: it needs no software" } else { "" };
        lines.push(format!("- {:?} {outcome}{caveat}.", check.name));
    }
    lines.extend(accepted.remarks());
    for name in dropped {
        lines.push(format!("The note {name:?} did not replay, so it is dropped."));
    }
    for left_out in withdrawn.iter().filter(|_| !verdict.checks.iter().any(|it| it.fails())) {
        lines.push(format!(
            "The report will show that you left out {:?}, which the change has broken.",
            left_out.result.check.name
        ));
    }
    if let Some(coverage) = coverage {
        let summary = CoverageSummary::of(coverage, verdict);
        lines.push(summary.sentence);
        lines.extend(summary.not_run.iter().take(MAX_NOT_RUN).map(NotRun::sentence));
        lines.extend(summary.lost);
        if verdict.verdict == Conclusion::NotLocallyTestable {
            lines.push(format!("It is no pass, since it lacks this: {}", verdict.missing));
        }
    }
    lines
        .push("Nothing is recorded yet. To give this verdict, answer {\"from_try\": true}.".into());
    lines.join("\n")
}
