//! `status`: this repository's agents and the machine's stored builds, or one agent in full. Starts and wakes nothing.

use clap::Args;
use proofrun_core::agent::StatusReader;
use proofrun_core::agent::flags::BackendArgs;
use proofrun_core::agent::local::Local;
use proofrun_core::agent::status::{Phase, Status as Agent};
use proofrun_core::cli::log::{self, BAD, BOLD, DIM, PLAIN, Page};
use proofrun_core::cli::{Exit, Output, Outputs, report};
use proofrun_core::model::{Slug, text};
use proofrun_core::os::build_store::{BuildStore, Entry};
use proofrun_core::os::now;
use proofrun_core::secrets::redact;
use proofrun_core::{Error, Result};
use serde_json::{Value, json};

const PROGRESS_LINES: usize = 20;
const LISTED_BUILDS: usize = 10;

pub const OUTPUTS: [Output; 1] = [Output {
    name: "agents",
    help: "A JSON list of agents: slug, phase, stalled, pending, outcome, head, dollars, attempts, purpose, tags and updated. With `slug`, also progress, response, is-error and verdict",
}];

#[derive(Args)]
pub struct Status {
    /// Show this agent in full. Default: list the local agents of this repository
    #[arg(long)]
    slug: Option<Slug>,
    #[command(flatten)]
    backend: BackendArgs,
}

impl Status {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let Some(slug) = &self.slug else { return self.list(outputs) };
        let Some(agent) = self.backend.reader()?.status(slug)?.map(redacted) else {
            log::say(&format!("There is no agent `{slug}`."));
            return outputs.set("agents", json!([])).map(|()| Exit::No);
        };
        let mut json = facts(&agent);
        json["progress"] = json!(progress(&agent));
        json["response"] = json!(agent.last.as_ref().map(|turn| &turn.response));
        json["is-error"] = json!(agent.last.as_ref().map(|turn| turn.error.is_some()));
        json["verdict"] = json!(agent.record.as_ref().and_then(|record| record.verdict()));
        outputs.set("agents", vec![json])?;
        show(&agent, outputs).map(|()| Exit::Yes)
    }

    fn list(&self, outputs: &mut Outputs) -> Result<Exit> {
        if self.backend.murmur()?.is_some() {
            let help = "name one with `--slug`, or see Murmur's dashboard";
            return Err(Error::input("agents on Murmur cannot be listed from here", help));
        }
        let local = Local::here()?;
        let (mut rows, mut agents) = (Vec::new(), Vec::new());
        for slug in local.slugs() {
            match local.status(&slug) {
                Ok(None) => {}
                Ok(Some(agent)) => {
                    let agent = redacted(agent);
                    rows.push(row(&agent));
                    agents.push(facts(&agent));
                }
                // One damaged folder must not hide the rest.
                Err(error) => log::warn(&format!("agent `{slug}`: {error}")),
            }
        }
        outputs.set("agents", agents)?;
        let mut page = table(&rows);
        add_stored_builds(&mut page);
        outputs.show(&page).map(|()| Exit::Yes)
    }
}

/// Redacts the purpose before it is shortened. The first release stored it as it was given.
fn redacted(mut agent: Agent) -> Agent {
    if let Some(purpose) = &mut agent.settings.purpose {
        // Reading the policy tells redaction its variables. An unreadable one must not hide the agent.
        let _ = agent.settings.trusted.policy();
        *purpose = redact::text(purpose).into_owned();
    }
    agent
}

fn facts(agent: &Agent) -> Value {
    json!({
        "slug": agent.slug,
        "phase": agent.phase.as_str(),
        "stalled": agent.stalled,
        "pending": agent.pending,
        "outcome": agent.record.as_ref().map(|record| record.standing().as_str()),
        "head": agent.record.as_ref().map(|record| &record.subject.head),
        "dollars": agent.spend.total_dollars,
        "attempts": agent.spend.attempts,
        "purpose": agent.settings.purpose,
        "tags": agent.settings.tags,
        "updated": Some(agent.updated).filter(|&time| time > 0),
    })
}

type Row = [String; 6];

fn row(agent: &Agent) -> Row {
    let verdict = agent
        .record
        .as_ref()
        .map(|record| format!("{} at {}", record.standing().as_str(), record.subject.head.short()));
    [
        agent.slug.to_string(),
        phase(agent),
        verdict.unwrap_or_else(|| "-".into()),
        format!("${:.2}", agent.spend.total_dollars),
        age(agent.updated),
        text::one_line(agent.settings.purpose.as_deref().unwrap_or_default(), 60),
    ]
}

fn table(rows: &[Row]) -> Page {
    if rows.is_empty() {
        return Page::plain("This repository has no agents.");
    }
    let heading =
        ["AGENT", "PHASE", "LAST VERDICT", "SPENT", "UPDATED", "PURPOSE"].map(String::from);
    let widths: [usize; 6] = std::array::from_fn(|column| {
        rows.iter().chain([&heading]).map(|row| row[column].len()).max().unwrap_or(0) + 2
    });
    let line = |row: &Row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    let mut page = Page::default();
    page.block("", BOLD, &line(&heading))
        .line(&[(PLAIN, rows.iter().map(line).collect::<String>().trim_end())]);
    page
}

/// The store is the machine's, so this counts every repository's builds.
fn add_stored_builds(page: &mut Page) {
    let entries = BuildStore::here().map(|store| store.list()).unwrap_or_default();
    if entries.is_empty() {
        return;
    }
    let mebibytes = |bytes: u64| bytes.div_ceil(1 << 20);
    let count = text::count(entries.len(), "stored build");
    let size = mebibytes(entries.iter().map(Entry::bytes).sum());
    page.line(&[]).line(&[(BOLD, &format!("This machine has {count}, of {size} MiB."))]);
    for entry in entries.iter().take(LISTED_BUILDS) {
        let (build, size) = (&entry.build, mebibytes(entry.bytes()));
        let kind = if build.clean.is_some() { "clean" } else { "" };
        let repository = text::one_line(&build.repository.to_string_lossy(), 200);
        let (commit, age) = (build.commit.short(), age(build.ended));
        page.line(&[(
            PLAIN,
            &format!("  {commit}  {kind:5}  {size:>5} MiB  {age:>10}  {repository}"),
        )]);
    }
    page.line(&[(DIM, "`proofrun-spawn clean` removes them.")]);
}

fn show(agent: &Agent, outputs: &Outputs) -> Result<()> {
    let mut page = Page::default();
    page.line(&[(BOLD, agent.slug.as_str()), (PLAIN, "  "), (PLAIN, &phase(agent))]);
    let spent = (agent.spend.attempts > 0).then(|| {
        let attempts = text::count(agent.spend.attempts as usize, "attempt");
        format!("${:.2} over {attempts}", agent.spend.total_dollars)
    });
    for (label, value) in [
        ("Purpose  ", agent.settings.purpose.clone()),
        ("Tags     ", Some(agent.settings.tags.join(", "))),
        ("Waiting  ", (agent.pending > 1).then(|| text::count(agent.pending - 1, "follow-up"))),
        ("Spent    ", spent),
        ("Updated  ", (agent.updated > 0).then(|| age(agent.updated))),
    ] {
        page.block(label, PLAIN, &value.unwrap_or_default());
    }
    if agent.stalled {
        page.line(&[(BAD, "Its worker died. "), (PLAIN, "The next queue-add starts another.")]);
    }
    if agent.phase == Phase::Running && !agent.progress.is_empty() {
        page.line(&[]).line(&[(BOLD, "Now")]).block("  ", DIM, &progress(agent));
    }
    if let Some(turn) = agent.last.as_ref().filter(|turn| turn.record.is_none()) {
        let heading = if turn.error.is_some() { "Last turn's error" } else { "Last answer" };
        page.line(&[]).line(&[(BOLD, heading)]).block("  ", PLAIN, &turn.response);
    }
    let Some(record) = &agent.record else { return outputs.show(&page) };
    outputs.show(page.line(&[]))?;
    outputs.show(&report::page(record))
}

fn phase(agent: &Agent) -> String {
    let phase = if agent.stalled { "stalled" } else { agent.phase.as_str() };
    phase.trim_start_matches("PHASE_").replace('_', " ").to_lowercase()
}

/// The running turn's latest lines.
fn progress(agent: &Agent) -> String {
    let lines: Vec<_> = agent.progress.lines().collect();
    lines[lines.len().saturating_sub(PROGRESS_LINES)..].join("\n")
}

fn age(updated: u64) -> String {
    let seconds = now().saturating_sub(updated) / 1000;
    let units = [(86_400, "d"), (3600, "h"), (60, "min")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "s"));
    format!("{} {unit} ago", seconds / size)
}
