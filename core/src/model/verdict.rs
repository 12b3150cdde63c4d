//! What an agent claims. Doc comments on fields are the schema's descriptions, which agents read.

use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::concern::{Concern, MAX_CONCERNS};
use crate::model::factor::Factor;
use crate::model::paths::Patterns;
use crate::model::{Sha, answer};

pub const MAX_BYTES: usize = 24 * 1024;
pub const MAX_CHECKS: usize = 20;
/// The longest name that Linux gives a file.
const MAX_FILE_NAME: usize = 255;

/// A conclusion about one change, and the commands that show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    /// confirmed_correct: at least one check, none failing. confirmed_incorrect: at least one failing. not_locally_testable: none failing, and `missing` is filled in.
    pub verdict: Conclusion,
    /// The head's 40 hex digits.
    #[schemars(with = "String")]
    pub commit: Sha,
    /// One to three sentences, the most important first.
    pub summary: String,
    /// Only if the request has a message from a person: your answer to it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub response: String,
    /// False only if the change is meant to alter nothing that a user can observe.
    pub alters_behaviour: bool,
    /// Bash that installs and compiles what the checks need. It runs once for each tree, after the policy's `build`, and only its files are kept. May be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub build: String,
    /// Bash that starts what the checks need, and returns when it is ready. It runs before every replay. May be empty.
    pub setup: String,
    /// Bash that stores data in $PROOFRUN_DATA. It runs on the base, after `setup`, and every replay of both sides starts with a copy of that folder. Usually empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub seed: String,
    /// Scripts and fixtures, which are written to $PROOFRUN_FILES, outside the checkout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<VerdictFile>,
    pub checks: Vec<Check>,
    /// For confirmed_correct, the reason for each changed file that the checks do not run, or that has a changed function which they do not enter. Tests need none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untested: Vec<Untested>,
    /// Faults that you suspect from reading and could not run. They are reported as not checked, and never block.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<Concern>,
    /// For not_locally_testable, the smallest setup that would do. Otherwise empty.
    pub missing: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerdictFile {
    /// A relative path, such as check.js.
    pub path: String,
    pub content: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Untested {
    /// Paths or globs, from the repository's root.
    pub paths: Vec<String>,
    /// Why the checks do not run them, for the report.
    pub why: String,
}

/// What a verdict's checks need in order to run, besides what the policy provides.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preparation {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub build: String,
    pub setup: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub seed: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<VerdictFile>,
}

// Doc comments on variants would become `oneOf`, which the vendors' strict schemas refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    ConfirmedCorrect,
    ConfirmedIncorrect,
    NotLocallyTestable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The right behaviour, in a few words.
    pub name: String,
    /// One bash command, run from the checkout's root. Leave it out, with `expect` and `exit`, to mean the earlier check that has this name, with its own scripts and files.
    #[serde(default)]
    pub run: String,
    /// Texts that right behaviour prints. The check passes if it exits with `exit` and prints them all.
    #[serde(default)]
    pub expect: Vec<String>,
    /// The exit status of right behaviour. Usually 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    #[schemars(transform = remove_format)]
    pub exit: u8,
    /// Makes it a comparison: in place of `expect`, it must exit, print and save in $PROOFRUN_ARTIFACTS what the base does. Its difference is its `saw`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub same: bool,
    /// For a comparison, how many times the base's processor time and memory the head may take, such as 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "f64", transform = remove_format)]
    pub within: Option<Factor>,
    /// In a failing check or a note, texts that it prints which show the fault. Otherwise empty.
    #[serde(default)]
    pub saw: Vec<String>,
    /// A `fail` blocks the change. A `note` is a finding that is replayed in the same way, and does not block. `intended` says that the check fails on the head and that this is right, for the reason in `detail`.
    pub result: CheckResult,
    /// For a finding, the line of the head that causes it, such as lib/request.js:41. May be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub at: String,
    /// Why that behaviour is the right one.
    #[serde(default)]
    pub detail: String,
    /// Only a check of the policy has one, and a record does not store it.
    #[serde(skip)]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckResult {
    Pass,
    Fail,
    Note,
    Intended,
}

/// The vendors know no format for a number.
fn remove_format(schema: &mut schemars::Schema) {
    schema.remove("format");
}

fn is_zero(exit: &u8) -> bool {
    *exit == 0
}

impl Conclusion {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ConfirmedCorrect => "confirmed_correct",
            Self::ConfirmedIncorrect => "confirmed_incorrect",
            Self::NotLocallyTestable => "not_locally_testable",
        }
    }
}

impl Check {
    /// Whether both run and expect the same, whatever scripts they follow.
    pub fn has_same_command(&self, other: &Self) -> bool {
        (&self.run, &self.expect, self.exit) == (&other.run, &other.expect, other.exit)
            && (self.same, self.within) == (other.same, other.within)
    }

    /// A check that is claimed to exit 0 and print each of `expect`.
    pub fn passing(name: &str, run: &str, expect: &[String]) -> Self {
        Self {
            name: name.to_owned(),
            run: run.to_owned(),
            expect: expect.to_vec(),
            exit: 0,
            same: false,
            within: None,
            saw: Vec::new(),
            result: CheckResult::Pass,
            at: String::new(),
            detail: String::new(),
            timeout: None,
        }
    }

    /// The same command as a check that only has to exit as it should.
    pub fn without_comparing(&self) -> Self {
        Self { same: false, within: None, ..self.clone() }
    }

    /// Completes "Check NAME ...", if it mixes a comparison's keys with another check's.
    pub(super) fn comparison_problem(&self) -> Option<&'static str> {
        if self.same && !self.expect.is_empty() {
            Some("has both `same` and `expect`, and a comparison expects only what the base does")
        } else if self.within.is_some() && !self.same {
            Some("has `within`, which needs `same: true`")
        } else {
            None
        }
    }

    /// Whether it is claimed to show a fault, blocking or not.
    pub fn is_finding(&self) -> bool {
        matches!(self.result, CheckResult::Fail | CheckResult::Note)
    }

    pub fn is_claimed_to_pass(&self) -> bool {
        self.result == CheckResult::Pass
    }

    /// Whether it stands for the earlier check that has its name.
    pub fn is_by_name(&self) -> bool {
        self.run.trim().is_empty()
    }

    pub fn fails(&self) -> bool {
        self.result == CheckResult::Fail
    }

    /// The texts to keep when its output is shortened, the fault first.
    pub fn marks(&self) -> Vec<String> {
        [&self.saw[..], &self.expect].concat()
    }

    fn problem(&self) -> Option<&'static str> {
        if self.name.trim().is_empty() {
            Some("needs a `name`")
        } else if self.is_by_name() && (!self.expect.is_empty() || self.exit != 0) {
            Some("needs a `run`, or else no `expect` and no `exit` if it means an earlier check")
        } else if self.result == CheckResult::Intended && self.detail.trim().is_empty() {
            Some("is `intended`, so `detail` needs the reason why it is right to fail")
        } else if self.expect.iter().chain(&self.saw).any(|text| text.trim().is_empty()) {
            Some("has a blank `expect` or `saw`, which any output would match")
        } else if self.is_finding() && self.saw.is_empty() && !self.is_by_name() && !self.same {
            Some("is a finding, so it needs `same`, or `saw` needs the text that shows the fault")
        } else if self.is_claimed_to_pass() && !self.saw.is_empty() {
            Some("passes, so `saw` must be empty")
        } else {
            problem_with_at(&self.at).or(self.comparison_problem())
        }
    }
}

/// The path and the line that an `at` names.
pub fn path_and_line(at: &str) -> Option<(&str, u32)> {
    let (path, line) = at.rsplit_once(':')?;
    let is_number = line.bytes().all(|byte| byte.is_ascii_digit());
    let line = line.parse().ok().filter(|line| is_number && *line > 0)?;
    is_plain_path(path).then_some((path, line))
}

fn problem_with_at(at: &str) -> Option<&'static str> {
    (!at.is_empty() && path_and_line(at).is_none()).then_some(
        "needs an `at` that is empty, or is a path from the repository's root and one line, such as `lib/request.js:41`",
    )
}

/// Whether a path is relative, and stays inside its folder.
fn is_plain_path(path: &str) -> bool {
    let is_name = |name: &str| !matches!(name, "" | "." | "..") && name.len() <= MAX_FILE_NAME;
    path.split('/').all(is_name) && !path.contains(char::is_control)
}

impl Preparation {
    /// The part that its build uses. A verdict that only changes the rest is not built again.
    pub fn as_built(&self) -> Self {
        let uses_files = self.build.contains("PROOFRUN_FILES");
        let files = if uses_files { self.files.clone() } else { Vec::new() };
        Self { build: self.build.clone(), files, ..Self::default() }
    }
}

impl VerdictFile {
    pub(super) fn problem(&self, all: &[Self]) -> Option<&'static str> {
        let clashes = |other: &&Self| Path::new(&other.path).starts_with(&self.path);
        if !is_plain_path(&self.path) {
            Some("needs a plain relative path, such as `check.js`, with no `.` or `..` in it")
        } else if all.iter().filter(clashes).count() > 1 {
            Some("is given twice, or is also the folder of another file")
        } else {
            None
        }
    }
}

impl Verdict {
    /// A verdict that needs no preparation, and has no check yet.
    pub fn new(verdict: Conclusion, commit: &Sha, summary: String) -> Self {
        Self {
            verdict,
            commit: commit.clone(),
            summary,
            response: String::new(),
            alters_behaviour: false,
            build: String::new(),
            setup: String::new(),
            seed: String::new(),
            files: Vec::new(),
            checks: Vec::new(),
            untested: Vec::new(),
            concerns: Vec::new(),
            missing: String::new(),
        }
    }

    pub fn preparation(&self) -> Preparation {
        Preparation {
            build: self.build.clone(),
            setup: self.setup.clone(),
            seed: self.seed.clone(),
            files: self.files.clone(),
        }
    }

    pub fn with_preparation(self, preparation: Preparation) -> Self {
        let Preparation { build, setup, seed, files } = preparation;
        Self { build, setup, seed, files, ..self }
    }

    /// Gives the reason that `untested` has for a path, if it has one.
    pub fn untested_reasons<'a>(&'a self) -> impl Fn(&str) -> Option<&'a str> {
        let patterns: Vec<_> =
            self.untested.iter().map(|it| Patterns::new(&it.paths).ok()).collect();
        move |path| {
            // A name such as `app/[id].tsx` is no glob, so it is also compared as it is written.
            let covers = |(untested, patterns): &(&Untested, &Option<Patterns>)| {
                untested.paths.iter().any(|named| named == path)
                    || patterns.as_ref().is_some_and(|patterns| patterns.matches(path))
            };
            self.untested.iter().zip(&patterns).find(covers).map(|(it, _)| it.why.as_str())
        }
    }

    /// The published schema. It uses only keywords that both vendors accept.
    pub fn schema() -> Value {
        let settings = SchemaSettings::draft07().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }

    /// The part of a prompt that asks for a verdict on `head`.
    pub fn request(head: &Sha) -> String {
        let schema = Self::schema();
        format!(
            "# Your answer\n\nOne JSON object, with `commit` set to {head}, in this schema:\n{schema}"
        )
    }

    /// Reads an agent's answer about `head`. The error says what to fix, one fault a line.
    pub fn from_answer(answer: &str, head: &Sha) -> Result<Self, String> {
        let mut value = answer::json_in(answer)?;
        answer::within(MAX_BYTES, &value)?;
        fold_word(value.get_mut("verdict"));
        for check in value.get_mut("checks").and_then(Value::as_array_mut).into_iter().flatten() {
            fold_word(check.get_mut("result"));
        }
        let verdict: Self = serde_path_to_error::deserialize(value)
            .map_err(|error| format!("The verdict does not fit the schema: {error}."))?;
        let problems = verdict.problems(head);
        if problems.is_empty() { Ok(verdict) } else { Err(problems.join("\n")) }
    }

    fn problems(&self, head: &Sha) -> Vec<String> {
        let mut problems = Vec::new();
        if self.commit != *head {
            problems.push(format!("The verdict is for {}, but the head is {head}.", self.commit));
        }
        if self.checks.len() > MAX_CHECKS {
            problems.push(format!("A verdict has at most {MAX_CHECKS} checks."));
        }
        let failing = self.checks.iter().any(Check::fails);
        let unmet = match self.verdict {
            _ if self.summary.trim().is_empty() => Some("a `summary`"),
            Conclusion::ConfirmedCorrect if failing || self.checks.is_empty() => {
                Some("at least one check, and none failing")
            }
            Conclusion::ConfirmedIncorrect if !failing => Some("a failing check"),
            Conclusion::NotLocallyTestable if failing || self.missing.trim().is_empty() => {
                Some("`missing`, and no failing check")
            }
            _ => None,
        };
        problems.extend(unmet.map(|need| format!("`{}` needs {need}.", self.verdict.as_str())));
        for check in &self.checks {
            problems.extend(check.problem().map(|why| format!("Check {:?} {why}.", check.name)));
        }
        for file in &self.files {
            let problem = file.problem(&self.files);
            problems.extend(problem.map(|why| format!("The file {:?} {why}.", file.path)));
        }
        if self.untested.iter().any(|untested| untested.why.trim().is_empty()) {
            problems.push("Each entry of `untested` needs a `why`.".into());
        }
        if self.concerns.len() > MAX_CONCERNS {
            problems.push(format!("A verdict has at most {MAX_CONCERNS} concerns."));
        }
        for (number, concern) in (1..).zip(&self.concerns) {
            let is_blank = concern.text.trim().is_empty();
            let problem = is_blank.then_some("needs a `text`").or(problem_with_at(&concern.at));
            problems.extend(problem.map(|why| format!("Concern {number} {why}.")));
        }
        problems
    }
}

/// `PASS` can only mean `pass`, and sending it back would cost a turn.
fn fold_word(word: Option<&mut Value>) {
    if let Some(Value::String(word)) = word {
        *word = word.trim().to_lowercase();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(edit: impl FnOnce(&mut Value)) -> Result<Verdict, String> {
        let head: Sha = "a".repeat(40).parse().unwrap();
        let mut verdict = json!({
            "verdict": "confirmed_correct", "commit": head, "summary": "Works.",
            "alters_behaviour": true, "setup": "", "missing": "",
            "checks": [{"name": "n", "run": "./r", "expect": ["1"], "saw": [],
                        "result": "pass", "detail": ""}],
        });
        edit(&mut verdict);
        Verdict::from_answer(&verdict.to_string(), &head)
    }

    #[test]
    fn each_rule_is_named_when_broken() {
        assert!(read(|_| ()).is_ok());
        for (pointer, value, why) in [
            ("/commit", json!("b".repeat(40)), "but the head is"),
            ("/commit", json!("aaaaaaa"), "full commit SHA"),
            ("/checks", json!([]), "at least one check"),
            ("/verdict", json!("confirmed_incorrect"), "needs a failing check"),
            ("/verdict", json!("not_locally_testable"), "needs `missing`"),
            ("/verdict", json!("probably"), "does not fit the schema"),
            ("/checks/0/expect", json!("520"), "checks[0].expect: invalid type"),
            ("/checks/0/result", json!("fail"), "`saw` needs"),
            ("/checks/0/saw", json!(["x"]), "`saw` must be empty"),
            ("/checks/0/expect", json!([" "]), "blank"),
            ("/checks/0/run", json!(""), "needs a `run`"),
            ("/checks/0/result", json!("intended"), "`detail` needs the reason"),
            ("/setup", json!("x".repeat(MAX_BYTES)), "the limit is"),
        ] {
            let error = read(|verdict| *verdict.pointer_mut(pointer).unwrap() = value).unwrap_err();
            assert!(error.contains(why), "{pointer}: {error}");
        }
    }

    #[test]
    fn at_is_a_path_and_a_line() {
        let with_at = |at: &str| read(|verdict| verdict["checks"][0]["at"] = at.into());
        assert_eq!(
            path_and_line(&with_at("a b/c:d.js:41").unwrap().checks[0].at),
            Some(("a b/c:d.js", 41))
        );
        for at in ["a.js", "a.js:0", "a.js:+1", "a.js:1-3", ":1", "/a.js:1", "../a:1", "a\nb:1"] {
            assert!(with_at(at).unwrap_err().contains("needs an `at`"), "{at}");
        }
    }

    #[test]
    fn a_concern_has_a_text_and_at_most_one_line_and_there_are_few() {
        let with = |concerns: Value| read(|verdict| verdict["concerns"] = concerns);
        let concern = json!({"at": "a.js:1", "text": "It may leak."});
        assert!(with(json!([concern, {"text": "It may be slow."}])).is_ok());
        for (concerns, why) in [
            (json!([concern, {"text": " "}]), "Concern 2 needs a `text`"),
            (json!([{"at": "a.js", "text": "It may leak."}]), "Concern 1 needs an `at`"),
            (json!(vec![concern; MAX_CONCERNS + 1]), "at most 10 concerns"),
        ] {
            assert!(with(concerns).unwrap_err().contains(why), "{why}");
        }
    }

    #[test]
    fn its_words_may_be_in_any_letter_case() {
        let shouted = read(|verdict| {
            verdict["verdict"] = "CONFIRMED_CORRECT".into();
            verdict["checks"][0]["result"] = " Pass ".into();
        });
        assert_eq!(shouted.unwrap(), read(|_| ()).unwrap());
    }

    #[test]
    fn the_schema_is_strict_and_flat() {
        let schema = Verdict::schema();
        for banned in ["$schema", "$ref", "oneOf", "allOf", "anyOf", "if"] {
            assert!(!schema.to_string().contains(&format!("\"{banned}\"")), "{banned}");
        }
        for object in [&schema, &schema["properties"]["checks"]["items"]] {
            assert_eq!(object["additionalProperties"], false);
        }
    }
}
