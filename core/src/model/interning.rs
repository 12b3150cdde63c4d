//! Writing each long text of a JSON value once.
//!
//! A record repeats a verdict's commands in its results and its failures. Gzip finds a repeat only
//! within 32 KiB, so the copies of a large verdict would otherwise each take their whole size.

use std::collections::HashMap;

use serde_json::{Value, json};

/// A shorter text takes no more room than a reference to it.
const MIN_BYTES: usize = 24;
/// The field that has the texts.
const TEXTS: &str = "$texts";
/// The only field of an object that stands for one of them.
const TEXT: &str = "$text";

/// Moves the long texts in an object to a list at its top.
pub fn intern(object: &mut Value) {
    let mut texts = Vec::new();
    let mut places = HashMap::new();
    visit(object, &mut |value| {
        if let Some(text) = value.as_str().filter(|text| text.len() >= MIN_BYTES) {
            let place = *places.entry(text.to_owned()).or_insert_with(|| {
                texts.push(text.to_owned());
                texts.len() - 1
            });
            *value = json!({TEXT: place});
        }
    });
    object[TEXTS] = texts.into();
}

/// Puts the texts back. Returns false if one is missing, or if they come to more than `limit` bytes.
pub fn restore(object: &mut Value, limit: usize) -> bool {
    let Some(texts) = object.as_object_mut().and_then(|fields| fields.remove(TEXTS)) else {
        return true;
    };
    let mut room = Some(limit);
    visit(object, &mut |value| {
        if let Some(place) = value[TEXT].as_u64() {
            let text = texts[place as usize].as_str();
            room = room.zip(text).and_then(|(room, text)| room.checked_sub(text.len()));
            *value = room.and(text).into();
        }
    });
    room.is_some()
}

/// Calls `edit` on each value, after the values inside it.
fn visit(value: &mut Value, edit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| visit(field, edit)),
        _ => {}
    }
    edit(value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_written_once_and_cannot_expand_past_the_limit() {
        let long = "x".repeat(100);
        let original = json!({"a": long, "b": [{"c": long}, "short", 7]});
        let mut interned = original.clone();
        intern(&mut interned);
        assert_eq!(interned.to_string().matches(&long).count(), 1);
        assert!(!restore(&mut interned.clone(), 199));
        assert!(restore(&mut interned, 200));
        assert_eq!(interned, original);
    }
}
