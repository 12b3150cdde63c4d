//! `doctor`: independent probes of a machine and a repository. Each problem names its fix.

mod guards;
mod machine;
mod project;
mod protection;
mod workflow;

use clap::Args;
use proofrun_core::agent::args::{API_KEY, BackendArgs};
use proofrun_core::agent::request::AgentKind;
use proofrun_core::cli::log::{BAD, DIM, GOOD, PLAIN, Page, UNSURE};
use proofrun_core::cli::{Exit, Output, Outputs, SecretInput};
use proofrun_core::model::{Slug, text};
use proofrun_core::{Error, Result};
use serde::Serialize;
use serde_json::json;

use crate::gate::target::{DEFAULT_NAME, GITHUB_TOKEN};

/// A probe's error is a failing finding, and stops no other probe.
type Probe = fn(&Doctor) -> Result<Vec<Finding>>;

const PROBES: &[(&str, Probe)] = &[
    ("git", machine::git),
    ("sandbox", machine::sandbox),
    ("agent", machine::agent),
    ("guards", guards::probe),
    ("policy", project::policy),
    ("personas", project::personas),
    ("workflow", workflow::probe),
    ("protection", protection::probe),
];

pub const SECRETS: &[SecretInput] = &[
    API_KEY,
    SecretInput { help: "With a token, branch protection is checked too", ..GITHUB_TOKEN },
];

pub const OUTPUTS: [Output; 1] = [Output {
    name: "findings",
    help: "A JSON list of findings: probe, level (ok, skipped, warning or problem), message and fix",
}];

#[derive(Args)]
pub struct Doctor {
    /// The local agent to check. Default: claude
    #[arg(long, conflicts_with = "workspace")]
    agent: Option<AgentKind>,
    /// The verifier's name, which is the status that the default branch should require
    #[arg(long, default_value = DEFAULT_NAME)]
    name: Slug,
    #[command(flatten)]
    backend: BackendArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Skipped,
    Warning,
    Problem,
}

#[derive(Debug)]
struct Finding {
    level: Level,
    message: String,
    /// Empty only when all is well.
    fix: String,
}

impl Finding {
    fn ok(message: impl Into<String>) -> Self {
        Level::Ok.finding(message, "")
    }
}

impl Level {
    fn finding(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { level: self, message: message.into(), fix: fix.into() }
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        Level::Problem.finding(error.message, error.help.unwrap_or_default())
    }
}

/// `findings`, or if there are none, one that says `well`.
fn or_ok(findings: Vec<Finding>, well: impl Into<String>) -> Vec<Finding> {
    if findings.is_empty() { vec![Finding::ok(well)] } else { findings }
}

impl Doctor {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (mut all, mut problems) = (Vec::new(), 0);
        for (probe, run) in PROBES {
            for finding in run(&self).unwrap_or_else(|error| vec![error.into()]) {
                outputs.show(&page(probe, &finding))?;
                let Finding { level, message, fix } = finding;
                problems += usize::from(level == Level::Problem);
                all.push(json!({"probe": probe, "level": level, "message": message, "fix": fix}));
            }
        }
        outputs.set("findings", all)?;
        outputs.show(&Page::plain(&format!("\nFound {}.", text::count(problems, "problem"))))?;
        Ok(if problems == 0 { Exit::Yes } else { Exit::No })
    }
}

fn page(probe: &str, finding: &Finding) -> Page {
    let mark = match finding.level {
        Level::Ok => (GOOD, "✓ "),
        Level::Skipped => (DIM, "- "),
        Level::Warning => (UNSURE, "! "),
        Level::Problem => (BAD, "✗ "),
    };
    let mut page = Page::default();
    page.line(&[mark, (DIM, &format!("{probe:11}")), (PLAIN, &finding.message)]);
    page.block(&format!("{:13}fix: ", ""), PLAIN, &finding.fix);
    page
}
