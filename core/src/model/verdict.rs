//! What an agent claims. Doc comments on fields are the schema's descriptions, which agents read.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Sha, answer};

pub const MAX_BYTES: usize = 24 * 1024;
pub const MAX_CHECKS: usize = 20;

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
    /// False only if the change is meant to alter nothing that a user can observe.
    pub alters_behaviour: bool,
    /// Bash that installs, builds and starts what the checks need, and returns when it is ready. May be empty.
    pub setup: String,
    pub checks: Vec<Check>,
    /// For not_locally_testable, the smallest setup that would do. Otherwise empty.
    pub missing: String,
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
    /// One bash command, run from the checkout's root.
    pub run: String,
    /// Texts that right behaviour prints. The check passes if it exits 0 and prints them all.
    pub expect: Vec<String>,
    /// In a failing check, texts that it prints which show the fault. Otherwise empty.
    pub saw: Vec<String>,
    pub result: CheckResult,
    /// Why that behaviour is the right one.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckResult {
    Pass,
    Fail,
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
    pub fn fails(&self) -> bool {
        self.result == CheckResult::Fail
    }

    fn problem(&self) -> Option<&'static str> {
        if self.name.trim().is_empty() || self.run.trim().is_empty() {
            Some("needs a `name` and a `run`")
        } else if self.expect.iter().chain(&self.saw).any(|text| text.trim().is_empty()) {
            Some("has a blank `expect` or `saw`, which any output would match")
        } else if self.fails() && self.saw.is_empty() {
            Some("fails, so `saw` needs the text that shows the fault")
        } else if !self.fails() && !self.saw.is_empty() {
            Some("passes, so `saw` must be empty")
        } else {
            None
        }
    }
}

impl Verdict {
    /// In the subset of JSON Schema that both vendors accept.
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

    /// Reads an agent's answer about `head`. The error says what to mend, one fault a line.
    pub fn from_answer(answer: &str, head: &Sha) -> Result<Self, String> {
        let mut value = answer::json_in(answer)?;
        let size = value.to_string().len();
        if size > MAX_BYTES {
            return Err(format!("The verdict has {size} bytes, and the limit is {MAX_BYTES}."));
        }
        fold_word(value.get_mut("verdict"));
        for check in value.get_mut("checks").and_then(Value::as_array_mut).into_iter().flatten() {
            fold_word(check.get_mut("result"));
        }
        let verdict: Self = serde_json::from_value(value)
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
            ("/checks/0/result", json!("fail"), "`saw` needs"),
            ("/checks/0/saw", json!(["x"]), "`saw` must be empty"),
            ("/checks/0/expect", json!([" "]), "blank"),
            ("/setup", json!("x".repeat(MAX_BYTES)), "the limit is"),
        ] {
            let error = read(|verdict| *verdict.pointer_mut(pointer).unwrap() = value).unwrap_err();
            assert!(error.contains(why), "{pointer}: {error}");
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
            let properties = object["properties"].as_object().unwrap();
            assert_eq!(object["required"].as_array().unwrap().len(), properties.len());
        }
    }
}
