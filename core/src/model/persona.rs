//! `.proofrun/personas/NAME.md`: a system prompt under optional YAML frontmatter.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::model::sandbox_mode::SandboxMode;
use crate::model::tool_rules::{Restriction, ToolRules};
use crate::model::{Slug, text, yaml};
use crate::{Error, Result};

pub const FOLDER: &str = ".proofrun/personas";
pub const MAX_BYTES: usize = 64 * 1024;
const VERIFIER: &str = include_str!("../../personas/verifier.md");
const DRAFTER: &str = include_str!("../../personas/drafter.md");
const MAX_DESCRIPTION: usize = 1024;

/// What a local agent takes from a persona.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Persona {
    pub prompt: String,
    pub model: Option<String>,
    pub max_turns: Option<u32>,
    /// The rules in `disallowedTools` that hold only because a run has no GitHub login.
    pub needing_sandbox: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Frontmatter {
    description: String,
    model: Option<String>,
    tools: Option<ToolRules>,
    disallowed_tools: Option<ToolRules>,
    max_turns: u32,
    tasks: Vec<Step>,
    followups: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    subject: String,
    activate_when: Option<String>,
}

impl Persona {
    pub fn path(name: &Slug) -> String {
        format!("{FOLDER}/{name}.md")
    }

    /// The built-in verifier's system prompt, with this one added.
    pub fn as_verifier(&self) -> String {
        self.after(VERIFIER)
    }

    /// The same for the agent that drafts a policy.
    pub fn as_drafter(&self) -> String {
        self.after(DRAFTER)
    }

    fn after(&self, built_in: &str) -> String {
        match self.prompt.as_str() {
            "" => built_in.to_owned(),
            own => format!("{built_in}\n## This project\n\n{own}"),
        }
    }

    /// `name` is the file's, for errors.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        text::within(MAX_BYTES, bytes.len(), name)?;
        let (front, body) = split(&text::decode(bytes, name)?.replace('\r', "\n"), name)?;
        let front = yaml::parse::<Option<Frontmatter>>(&front, name)?.unwrap_or_default();
        text::within(MAX_DESCRIPTION, front.description.len(), &format!("{name}: `description`"))?;
        if let Some((key, why)) = front.unhonoured() {
            return Err(Error::input(
                format!("{name}: a local agent cannot honour `{key}`: {why}"),
                format!("remove `{key}`, or run the agent on Murmur"),
            ));
        }
        let needing_sandbox = front.disallowed(Restriction::NeedsLogin);
        let mut prompt = body.trim().to_owned();
        if !front.tasks.is_empty() {
            prompt.push_str("\n\nWork through these tasks:");
        }
        for Step { subject, activate_when } in front.tasks {
            let when = activate_when.map(|when| format!(" (only when: {when})"));
            prompt.push_str(&format!("\n- {subject}{}", when.unwrap_or_default()));
        }
        if !needing_sandbox.is_empty() {
            let rules = needing_sandbox.join(", ");
            prompt.push_str(&format!("\n\nRun no command that matches: {rules}"));
        }
        let max_turns = Some(front.max_turns).filter(|&turns| turns > 0);
        Ok(Self { prompt, model: front.model, max_turns, needing_sandbox })
    }

    /// Refuses a persona whose restrictions would not hold for an agent that runs commands this way.
    pub fn check_sandbox(&self, sandbox: SandboxMode, name: &str) -> Result<()> {
        match (self.needing_sandbox.first(), sandbox) {
            (Some(rule), SandboxMode::Off) => Err(Error::input(
                format!(
                    "{name}: `{rule}` in `disallowedTools` holds only in proofrun's sandbox, which \
                     has no GitHub login"
                ),
                "leave out `--sandbox false` or, on Murmur, put the persona in its catalog and name \
                 it with `--agent-persona`",
            )),
            _ => Ok(()),
        }
    }
}

impl Frontmatter {
    fn disallowed(&self, restriction: Restriction) -> Vec<String> {
        let rules = self.disallowed_tools.iter().flat_map(ToolRules::each);
        rules.filter(|rule| Restriction::of(rule) == restriction).map(Into::into).collect()
    }

    /// The key that a local agent cannot honour, and why.
    fn unhonoured(&self) -> Option<(&'static str, String)> {
        const SHELL: &str = "it works through an unrestricted shell, `Bash`, in the sandbox";
        if self.tools.as_ref().is_some_and(|tools| !tools.name_the_shell()) {
            Some(("tools", SHELL.into()))
        } else if let Some(rule) = self.disallowed(Restriction::Unenforced).first() {
            Some(("disallowedTools", format!("{SHELL}, so `{rule}` would not hold")))
        } else if !self.followups.is_empty() {
            Some(("followups", "it gets follow-ups only from queue-add".into()))
        } else {
            None
        }
    }
}

/// The frontmatter, on its own line numbers, and the body.
fn split(text: &str, name: &str) -> Result<(String, String)> {
    let lines: Vec<_> = text.lines().collect();
    let is_rule = |line: &&str| line.trim_end() == "---";
    let Some(open) = lines.iter().position(|line| !line.trim().is_empty()) else {
        return Ok(Default::default());
    };
    if !is_rule(&lines[open]) {
        return Ok((String::new(), text.to_owned()));
    }
    let rest = &lines[open + 1..];
    let close = rest.iter().position(is_rule).ok_or_else(|| {
        Error::input(format!("{name}: the frontmatter is never closed"), "end it with a `---` line")
    })?;
    Ok(("\n".repeat(open + 1) + &rest[..close].join("\n"), rest[close + 1..].join("\n")))
}
