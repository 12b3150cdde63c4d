//! Reading the YAML that people write, with errors that name the line and the nearest key.

use clap::ValueEnum;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use crate::model::any_case::AnyCase;
use crate::{Error, Result};

/// How alike a valid key and an unknown one must be, from 0 to 1, for it to be suggested.
const MIN_LIKENESS: f64 = 0.6;

/// `name` is the file's, for the error. Keys may be in any letter case, and numbers and
/// booleans in quotes.
pub fn parse<T: DeserializeOwned>(text: &str, name: &str) -> Result<T> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        coerce_quoted_scalars: true,
        with_snippet: false,
    };
    let parsed = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        T::deserialize(AnyCase::new(yaml))
    });
    parsed.map_err(|error| match error {
        serde_saphyr::Error::SerdeUnknownField { field, expected, location } => Error::input(
            format!("{name}: unknown key `{field}` at line {}", location.line()),
            unknown_key_help(&field, &expected),
        ),
        serde_saphyr::Error::NullIntoString { location } => Error::input(
            format!("{name}: a value is missing at line {}", location.line()),
            "fill it in, or remove its key",
        ),
        error => Error::input(format!("{name}: {error}"), syntax_help(text)),
    })
}

fn unknown_key_help(unknown: &str, keys: &[&str]) -> String {
    let likeness = |key: &str| {
        strsim::normalized_damerau_levenshtein(&unknown.to_lowercase(), &key.to_lowercase())
    };
    let nearest = keys.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let all = keys.join(", ");
    match nearest.filter(|key| likeness(key) >= MIN_LIKENESS) {
        Some(key) => format!("did you mean `{key}`? The keys there are: {all}"),
        None => format!("remove it, or use one of the keys there: {all}"),
    }
}

/// Looks for stray characters from pasting, which are hard to see and often make the parser stop on
/// another line.
fn syntax_help(text: &str) -> String {
    let pasted = text.lines().zip(1..).find_map(|(line, number)| {
        let indent = &line[..line.len() - line.trim_start().len()];
        let what = match line {
            _ if line.starts_with("```") => "a Markdown fence: remove it",
            _ if indent.contains('\t') => "a tab in its indentation: use spaces",
            _ if line.contains('\u{a0}') => "a no-break space: retype it as a plain one",
            _ => return None,
        };
        Some(format!("line {number} has {what}"))
    });
    pasted.unwrap_or("correct that line; a list is written `[a, b]`, or as `- ` lines".into())
}

/// Reads one of an enum's words in any letter case.
pub fn word<'de, D: Deserializer<'de>, T: ValueEnum>(deserializer: D) -> Result<T, D::Error> {
    let word = String::deserialize(deserializer)?;
    T::from_str(&word, true).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<_> = values.map(|value| value.get_name().to_owned()).collect();
        D::Error::custom(format!("`{word}` is not one of {}", names.join(", ")))
    })
}

/// Reads a key with nothing under it as the default.
pub fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
