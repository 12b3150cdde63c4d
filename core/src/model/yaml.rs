//! Reading the YAML that people write, with errors that name the line and the nearest key.

use clap::ValueEnum;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use crate::{Error, Result};

/// `name` is the file's, for the error. Keys may be in any letter case, and numbers and
/// booleans in quotes.
pub fn parse<T: DeserializeOwned>(text: &str, name: &str) -> Result<T> {
    let mut lines: Vec<String> = text.split('\n').map(str::to_owned).collect();
    loop {
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let error = match serde_saphyr::from_str_with_options(&lines.join("\n"), options) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let serde_saphyr::Error::SerdeUnknownField { field, expected, location } = &error else {
            if error.location().and_then(|at| unquote(&mut lines, at.line(), at.column())).is_some()
            {
                continue;
            }
            if let serde_saphyr::Error::NullIntoString { location } = &error {
                let message = format!("{name}: a value is missing at line {}", location.line());
                return Err(Error::input(message, "fill it in, or remove its key"));
            }
            return Err(Error::input(format!("{name}: {error}"), help(text)));
        };
        let number = location.line() as usize;
        let same = expected.iter().find(|key| key.eq_ignore_ascii_case(field));
        let line = lines.get_mut(number.saturating_sub(1));
        let column = (location.column() as usize).saturating_sub(1);
        if let Some((key, line)) = same.zip(line)
            && let Some((start, _)) = line.char_indices().nth(column)
            && line[start..].starts_with(field.as_str())
        {
            line.replace_range(start..start + field.len(), key);
            continue;
        }
        let distance = |key: &&&str| strsim::damerau_levenshtein(&field.to_lowercase(), key);
        let nearest = expected.iter().min_by_key(distance).copied().unwrap_or_default();
        return Err(Error::input(
            format!("{name}: unknown key `{field}` at line {number}"),
            format!("did you mean `{nearest}`? The keys there are: {}", expected.join(", ")),
        ));
    }
}

/// Takes the quotes off a number or a boolean that starts at this place, if one does.
fn unquote(lines: &mut [String], line: u64, column: u64) -> Option<()> {
    let line = lines.get_mut((line as usize).checked_sub(1)?)?;
    let (start, quote) = line.char_indices().nth((column as usize).checked_sub(1)?)?;
    let (inner, _) = line[start..].strip_prefix(['"', '\''])?.split_once(quote)?;
    let bare = inner.to_lowercase();
    let is_scalar = bare.parse::<f64>().is_ok() || bare.parse::<bool>().is_ok();
    let range = start..start + inner.len() + 2;
    is_scalar.then(|| line.replace_range(range, &format!(" {bare} ")))
}

/// What pasting leaves behind is invisible, or makes the parser stop on another line.
fn help(text: &str) -> String {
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
