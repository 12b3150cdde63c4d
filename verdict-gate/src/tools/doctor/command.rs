//! Examining every topic, and showing what was found.

use clap::ValueEnum;
use proofrun_core::Result;
use proofrun_core::agent::flags::API_KEY;
use proofrun_core::cli::log::{BAD, DIM, GOOD, PLAIN, Page, UNSURE};
use proofrun_core::cli::{Exit, Output, Outputs, SecretInput};
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::text;
use serde_json::json;

use super::args::{Doctor, Topic};
use super::finding::{Finding, Level};
use super::{guards, machine, project, protection, scripts, workflow};
use crate::gate::target::GITHUB_TOKEN;

pub const SECRETS: &[SecretInput] = &[
    API_KEY,
    SecretInput { help: "With a token, branch protection is checked too", ..GITHUB_TOKEN },
];

pub const OUTPUTS: [Output; 1] = [Output {
    name: "findings",
    help: "A JSON list of findings: probe (the topic), level (ok, skipped, warning or problem), message and fix",
}];

impl Doctor {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (mut all, mut problems) = (Vec::new(), 0);
        for &topic in Topic::value_variants().iter().filter(|topic| self.wants(**topic)) {
            let name = word(topic);
            // A topic's error is a failing finding, and stops no other topic.
            for finding in self.findings(topic).unwrap_or_else(|error| vec![error.into()]) {
                outputs.show(&page(&name, &finding))?;
                let Finding { level, message, fix } = finding;
                problems += usize::from(level == Level::Problem);
                all.push(json!({"probe": name, "level": level, "message": message, "fix": fix}));
            }
        }
        outputs.set("findings", all)?;
        outputs.show(&Page::plain(&format!("\nFound {}.", text::count(problems, "problem"))))?;
        Ok(if problems == 0 { Exit::Yes } else { Exit::No })
    }

    fn findings(&self, topic: Topic) -> Result<Vec<Finding>> {
        match topic {
            Topic::Git => machine::git(self),
            Topic::Sandbox => machine::sandbox(self),
            Topic::Agent => machine::agent(self),
            Topic::Guards => guards::examine(self),
            Topic::Policy => project::policy(self),
            Topic::Scripts => scripts::examine(self),
            Topic::Personas => project::personas(self),
            Topic::Workflow => workflow::examine(self),
            Topic::Protection => protection::examine(self),
        }
    }
}

fn page(topic: &str, finding: &Finding) -> Page {
    let mark = match finding.level {
        Level::Ok => (GOOD, "✓ "),
        Level::Skipped => (DIM, "- "),
        Level::Warning => (UNSURE, "! "),
        Level::Problem => (BAD, "✗ "),
    };
    let mut page = Page::default();
    page.line(&[mark, (DIM, &format!("{topic:11}")), (PLAIN, &finding.message)]);
    page.block(&format!("{:13}fix: ", ""), PLAIN, &finding.fix);
    page
}
