//! Running every probe, and showing what each found.

use proofrun_core::Result;
use proofrun_core::agent::flags::API_KEY;
use proofrun_core::cli::log::{BAD, DIM, GOOD, PLAIN, Page, UNSURE};
use proofrun_core::cli::{Exit, Output, Outputs, SecretInput};
use proofrun_core::model::text;
use serde_json::json;

use super::args::Doctor;
use super::finding::{Finding, Level};
use super::{guards, machine, project, protection, scripts, workflow};
use crate::gate::target::GITHUB_TOKEN;

/// A probe's error is a failing finding, and stops no other probe.
type Probe = fn(&Doctor) -> Result<Vec<Finding>>;

const PROBES: &[(&str, Probe)] = &[
    ("git", machine::git),
    ("sandbox", machine::sandbox),
    ("agent", machine::agent),
    ("guards", guards::probe),
    ("policy", project::policy),
    ("scripts", scripts::probe),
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
