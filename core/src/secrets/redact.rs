//! Hiding secrets in text, in records and in other values.
//!
//! This happens before anything is shortened, stored or printed, since a cut could leave a part of
//! a secret that is no longer recognised.

use std::borrow::Cow;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use super::find::{Finding, MAX_SECRET, find};
pub use super::known::{GITHUB_TOKENS, MODEL_KEYS, note_passed_value};
use super::{fields, known, rules};
use crate::model::Sha;
use crate::model::record::Record;
use crate::{OrFail, Result};

pub const MARK: &str = "[redacted]";

/// Whether `bytes` hold something in the form of a key, whatever the environment holds.
pub fn holds_key(bytes: &[u8]) -> bool {
    !rules::matches(bytes).is_empty()
}

/// `bytes[keep]`, without any secret that lies wholly or partly inside it.
pub fn bytes(bytes: &[u8], keep: Range<usize>) -> Vec<u8> {
    let (mut clean, mut next) = (Vec::with_capacity(keep.len()), keep.start);
    for Finding { range, .. } in find(bytes) {
        if range.end > next && range.start < keep.end {
            clean.extend(&bytes[next..range.start.max(next)]);
            clean.extend(MARK.as_bytes());
            next = range.end.min(keep.end);
        }
    }
    clean.extend(&bytes[next..keep.end]);
    clean
}

/// The same as [`bytes`], as text.
pub fn excerpt(source: &[u8], keep: Range<usize>) -> String {
    String::from_utf8_lossy(&bytes(source, keep)).into_owned()
}

pub fn text(text: &str) -> Cow<'_, str> {
    if find(text.as_bytes()).is_empty() {
        return text.into();
    }
    excerpt(text.as_bytes(), 0..text.len()).into()
}

/// Redacts every field of a record but those that proofrun stamps itself.
pub fn record(record: &Record) -> Result<Record> {
    all_but(record, |path, text| {
        fields::is_stamped(path) || path.ends_with("/model") && is_model_name(text)
    })
}

/// Redacts a model's name only if a key has been put in its place.
pub fn model(name: &str) -> Cow<'_, str> {
    if is_model_name(name) { name.into() } else { text(name) }
}

/// A model is named by a flag, a persona or the vendor, and never by the change. Its name stays
/// readable even if a variable such as `MODEL_KEY` holds it too.
fn is_model_name(name: &str) -> bool {
    !holds_key(name.as_bytes()) && !known::holds_own_credential(name)
}

/// Redacts every string in a value that holds no record. A commit's id stays an id, even if a
/// variable such as `CACHE_KEY` holds it.
pub fn all<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    all_but(value, |path, text| {
        ["/commit", "/head", "/base", "/tree"].iter().any(|name| path.ends_with(name))
            && text.parse::<Sha>().is_ok()
    })
}

/// Given a string's path and the string, says whether it is left as it is.
type Exempt = fn(&str, &str) -> bool;

fn all_but<T: Serialize + DeserializeOwned>(value: &T, exempt: Exempt) -> Result<T> {
    let mut json = serde_json::to_value(value).or_fail("redact")?;
    walk(&mut json, "", exempt);
    serde_json::from_value(json).or_fail("redact")
}

fn walk(value: &mut Value, path: &str, exempt: Exempt) {
    match value {
        Value::String(string) if !exempt(path, string) => *string = text(string).into_owned(),
        Value::Array(items) => {
            for item in items {
                walk(item, path, exempt);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                walk(field, &format!("{path}/{name}"), exempt);
            }
        }
        _ => {}
    }
}
