//! A persona's `tools` and `disallowedTools`, and what each rule means for a local agent.

use serde::Deserialize;

/// The names of a local agent's tools, in lower case. Each of them runs any command.
const SHELLS: [&str; 4] = ["bash", "run", "build", "try"];
/// What Claude Code puts before the name of one of proofrun's tools.
const SERVER: &str = "mcp__proofrun";

/// Rules such as `Edit` or `Bash(git push*)`.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of tool names")]
pub(super) enum ToolRules {
    List(Vec<String>),
    Line(String),
}

/// What becomes of a rule in `disallowedTools`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Restriction {
    /// It names a tool that a local agent does not have.
    Absent,
    /// It names commands that can do nothing without a GitHub login, which a run lacks.
    NeedsLogin,
    /// It forbids something that a local agent can do.
    Unenforced,
}

impl ToolRules {
    /// Commas and spaces part the rules, except inside a rule's brackets.
    pub(super) fn each(&self) -> impl Iterator<Item = &str> {
        let lines = match self {
            Self::List(lines) => lines.as_slice(),
            Self::Line(line) => std::slice::from_ref(line),
        };
        let rules = lines.iter().flat_map(|line| {
            let mut depth = 0;
            line.split(move |character: char| {
                depth += i32::from(character == '(') - i32::from(character == ')');
                depth <= 0 && (character == ',' || character.is_whitespace())
            })
        });
        rules.filter(|rule| !rule.is_empty())
    }

    /// Whether one of the rules is the shell, with no pattern.
    pub(super) fn name_the_shell(&self) -> bool {
        self.each()
            .any(|rule| rule.eq_ignore_ascii_case("bash") || rule.eq_ignore_ascii_case("run"))
    }
}

impl Restriction {
    pub(super) fn of(rule: &str) -> Self {
        let (tool, pattern) = rule.split_once('(').unwrap_or((rule, ""));
        if !names_a_shell(&tool.to_lowercase()) {
            return Self::Absent;
        }
        // The program must be named whole, since `gh*` matches `ghc` too.
        let pattern = pattern.strip_suffix(')').unwrap_or_default().replace(":*", " *");
        match pattern.split_whitespace().collect::<Vec<_>>()[..] {
            ["gh", ..] | ["git", "push" | "push*", ..] => Self::NeedsLogin,
            _ => Self::Unenforced,
        }
    }
}

fn names_a_shell(tool: &str) -> bool {
    let mut names = SHELLS.into_iter().chain([SERVER]);
    tool.starts_with(SERVER)
        || match tool.split_once('*') {
            Some((start, _)) => names.any(|name| name.starts_with(start)),
            None => names.any(|name| name == tool),
        }
}
