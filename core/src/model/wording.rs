//! The sentences that the terminal report, the pull request comment and the report page share.

use std::time::Duration;

use crate::Cause;
use crate::model::entry::{Entry, Kind};
use crate::model::record::{
    Basis, CommandStatus, Evidence, Observed, Outcome, Record, Source, Spend, Standing, TimeSpent,
};
use crate::model::reuse::NO_AGENT;
use crate::model::sandbox_mode::SandboxMode;
use crate::model::text;
use crate::model::verdict::{Check, Conclusion};

/// Introduces the lines of a difference.
pub const SIGNS: &str = "Lines with `-` are the base's, and lines with `+` the head's";
/// A part of a job that took less than this is left out of its time.
const SHORTEST_PART_MS: u64 = 100;

pub fn headline(record: &Record) -> &'static str {
    match record.standing() {
        Standing::Pass if record.agent == NO_AGENT => "The policy's checks passed",
        Standing::Pass => "Confirmed correct",
        Standing::Incorrect => "Confirmed incorrect",
        Standing::Untestable => "Not locally testable",
        Standing::StandDown if !record.results.is_empty() => "The policy's checks passed",
        Standing::StandDown => "Nothing to run",
        Standing::Unresolved => "An earlier failure still stands",
        Standing::BrokenPolicy => "This change would break the policy file",
        Standing::Error => match cause(record) {
            Some(Cause::BaseBroken) => "No verdict (broken base)",
            Some(Cause::Flaky) => "No verdict (flaky results)",
            _ => "No verdict",
        },
    }
}

/// Why there is no verdict, if the outcome is an error.
pub fn cause(record: &Record) -> Option<Cause> {
    if let Outcome::Error(error) = &record.outcome { Some(error.cause) } else { None }
}

/// Untrusted text: it comes from the agent or from the change's output.
pub fn summary(record: &Record) -> &str {
    match &record.outcome {
        // The verdict's own summary would say that the change works.
        Outcome::Verdict(_) if record.standing() == Standing::Unresolved => {
            "This verdict finds no fault, but it cannot overrule a check that has already proved one."
        }
        Outcome::Verdict(verdict) => &verdict.summary,
        Outcome::StandDown => {
            "The change touches only paths that the policy skips, or that hold no software."
        }
        Outcome::Error(error) => &error.message,
    }
}

/// The summary in sentences and, after an error's first line, what a command printed.
pub fn summary_and_output(record: &Record) -> (String, &str) {
    let summary = summary(record);
    if record.verdict().is_some() {
        return (summary.to_owned(), "");
    }
    let (words, output) = summary.split_once('\n').unwrap_or((summary, ""));
    (sentence(words.trim_end_matches(':')), output)
}

/// Errors are written for a log line: in lower case, with no full stop.
pub fn sentence(clause: &str) -> String {
    let mut text = clause.trim_end().trim_end_matches('.').to_owned();
    let starts_with_word =
        text.split(' ').next().is_some_and(|word| word.bytes().all(|b| b.is_ascii_lowercase()));
    if let Some(first) = text.get_mut(..1).filter(|_| starts_with_word) {
        first.make_ascii_uppercase();
    }
    text + "."
}

/// What comes before a check's name. That is the right behaviour, so a finding says that it is unmet.
pub fn kind(entry: &Entry<'_>) -> &'static str {
    match entry.kind {
        Kind::Failure => "Fails: ",
        Kind::Note if entry.check.same => "Differs from the base: ",
        Kind::Note => "Fails, but does not block: ",
        Kind::Intended => "Changed on purpose: ",
        Kind::Unproven | Kind::Pass => "",
    }
}

/// What a check expected, and what it saw in its place. `list` quotes untrusted texts.
pub fn expectation(entry: &Entry<'_>, list: fn(&[String]) -> String) -> String {
    let expected = match (&entry.check.expect[..], entry.check.exit) {
        _ if entry.check.same => "what the base does".into(),
        ([], exit) => format!("exit {exit}"),
        (expect, 0) => list(expect),
        (expect, exit) => format!("{} and exit {exit}", list(expect)),
    };
    match entry.seen() {
        seen if seen.is_empty() => format!("Expected {expected}."),
        seen => format!("Expected {expected}, but saw {}.", list(&seen)),
    }
}

/// Such as `On the head, it fails with exit 1`.
pub fn ending(side: &str, check: &Check, observed: &Observed) -> String {
    let ending = match observed.status {
        CommandStatus::Passed { exit: 0 } => "passes".into(),
        CommandStatus::Passed { exit } => format!("passes with exit {exit}"),
        CommandStatus::Failed { exit: 0 } if check.exit == 0 => "fails".into(),
        CommandStatus::Failed { exit } => format!("fails with exit {exit}"),
        CommandStatus::TimedOut => "runs out of time".into(),
        CommandStatus::CouldNotRun => "cannot be run".into(),
    };
    format!("On the {side}, it {ending}")
}

/// Each build, setup and seed that the agent's checks run after, with its title. Only the first
/// `failures` of the earlier failures count.
pub fn scripts(record: &Record, failures: usize) -> Vec<(&'static str, &str)> {
    let own =
        record.verdict().map(|it| [("Build", &it.build), ("Setup", &it.setup), ("Seed", &it.seed)]);
    let earlier = record.earlier_failures().take(failures).map(|it| &it.preparation).map(|it| {
        [
            ("An earlier failure's build", &it.build),
            ("An earlier failure's setup", &it.setup),
            ("An earlier failure's seed", &it.seed),
        ]
    });
    let named =
        record.suites.iter().filter(|_| record.has_agents_checks()).map(|it| &it.preparation);
    let named = named.map(|it| {
        [
            ("An earlier check's build", &it.build),
            ("An earlier check's setup", &it.setup),
            ("An earlier check's seed", &it.seed),
        ]
    });
    let mut scripts = Vec::new();
    for (title, script) in own.into_iter().chain(named).chain(earlier).flatten() {
        if !script.trim().is_empty() && scripts.iter().all(|(_, known)| known != script) {
            scripts.push((title, script.as_str()));
        }
    }
    scripts
}

/// A sentence on what evidence the verdict has, or `None` if there is no verdict.
pub fn basis(record: &Record) -> Option<&'static str> {
    record.verdict()?;
    let has_evidence = record.results.iter().any(|result| result.source == Source::Agent);
    Some(match (record.evidence, record.basis) {
        (Evidence::Claimed, _) => "Claimed: proofrun did not replay this evidence.",
        (_, Basis::Agent) if has_evidence => "The agent's evidence was replayed with no model.",
        (_, Basis::Agent) => "The agent gave no check to run.",
        (_, Basis::Policy) if record.results.is_empty() => "No check was run. No agent was asked.",
        (_, Basis::Policy) => "From the policy's own checks. No agent was asked.",
        (_, Basis::SameTree) => "Carried over: this exact tree has already passed.",
        (_, Basis::SamePatch) if record.results.is_empty() => "Carried over: the same patch.",
        (_, Basis::SamePatch) => {
            "Carried over: the same patch to the software, and its checks still pass."
        }
        (_, Basis::StillFailing) => "An earlier check still fails in the same way.",
    })
}

/// The agent's response to the record's message, which is untrusted text, or else why there is none.
pub fn response(record: &Record) -> Result<&str, &'static str> {
    match record.verdict().map(|verdict| verdict.response.trim()) {
        None => Err("This run reached no verdict, so nothing answers that."),
        Some("") if record.agents_verdict().is_some() => Err("The agent did not answer that."),
        Some("") => Err("The policy's checks settled this, so no agent was asked."),
        Some(response) => Ok(response),
    }
}

/// The agent's claim that a change which it passes was not meant to alter anything.
pub fn unaltered(record: &Record) -> Option<&'static str> {
    let verdict = record.verdict().filter(|it| it.verdict == Conclusion::ConfirmedCorrect)?;
    (!verdict.alters_behaviour && record.agent != NO_AGENT)
        .then_some("The agent says that this change alters no behaviour.")
}

/// Such as `31.4 s (building 20.1 s, model 9.8 s)`.
fn time(record: &Record) -> String {
    let seconds = |ms| format!("{:.1} s", Duration::from_millis(ms).as_secs_f64());
    let named = |TimeSpent { building_ms, checks_ms, model_ms }| {
        [("building", building_ms), ("checks", checks_ms), ("model", model_ms)]
    };
    let parts = record.time_spent.into_iter().flat_map(named);
    let parts = parts.filter(|(_, ms)| *ms >= SHORTEST_PART_MS);
    let parts: Vec<_> = parts.map(|(name, ms)| format!("{name} {}", seconds(ms))).collect();
    let whole = seconds(record.duration_ms);
    if parts.is_empty() { whole } else { format!("{whole} ({})", parts.join(", ")) }
}

/// In dollars, or in tokens for an agent that reports no cost.
pub fn price(spend: &Spend) -> Option<String> {
    match (spend.dollars, spend.input_tokens.saturating_add(spend.output_tokens)) {
        (Some(dollars), _) => Some(format!("${dollars:.2}")),
        (None, 0) => None,
        (None, tokens) => Some(format!("{tokens} tokens")),
    }
}

/// The cost, the time and the sandbox, as short phrases.
pub fn cost(record: &Record) -> Vec<String> {
    let spend = &record.spend;
    let mut parts = Vec::new();
    if spend.turns > 0 {
        parts.push(record.model.clone().unwrap_or_else(|| format!("agent: {}", record.agent)));
        if spend.calls > 0 {
            parts.push(text::count(spend.calls as usize, "model call"));
        }
    } else if record.evidence == Evidence::Replayed {
        parts.push("no model call".into());
    }
    parts.extend(price(spend));
    if spend.total_dollars >= spend.dollars.unwrap_or(0.0) + 0.005 {
        let runs = text::count(spend.attempts as usize, "attempt");
        parts.push(format!("${:.2} over {runs}", spend.total_dollars));
    }
    if record.duration_ms > 0 {
        parts.push(time(record));
    }
    parts.extend(record.sandbox.map(|mode| match mode {
        SandboxMode::Namespaces => "sandbox: namespaces".into(),
        SandboxMode::Files => "sandbox: files".into(),
        SandboxMode::Off => "no sandbox".into(),
    }));
    parts
}
