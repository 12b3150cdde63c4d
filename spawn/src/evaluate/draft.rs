//! Completing a verdict from what its agent has already given, so that nothing is typed twice.

use std::path::Path;

use proofrun_core::model::verdict::{MAX_BYTES, Verdict};
use serde_json::{Map, Value, json};

use crate::sandbox::artifacts;

/// The field that says to start from the last draft.
const FROM_TRY: &str = "from_try";

/// The verdict's schema for an agent that has the tools, and so may leave fields out.
pub fn schema() -> Value {
    let mut schema = Verdict::schema();
    schema["required"] = json!([]);
    let properties = &mut schema["properties"];
    properties[FROM_TRY] = json!({
        "type": "boolean",
        "description": "If true, each field that is left out is as in your last `try`. Otherwise \
            only `build`, `seed`, `files` and `untested` may be left out.",
    });
    properties["files"]["items"]["required"] = json!(["path"]);
    properties["files"]["items"]["properties"]["content"]["description"] =
        "Leave it out to take the file that you wrote at this path in $PROOFRUN_FILES.".into();
    schema
}

/// The same without its descriptions, which the agent has read once already.
pub fn outline() -> Value {
    fn strip(schema: &mut Value) {
        if let Some(fields) = schema.as_object_mut() {
            fields.retain(|name, _| name != "description" && name != "title");
            fields.values_mut().for_each(strip);
        }
    }
    let mut schema = schema();
    strip(&mut schema);
    schema
}

/// The fields that the agent gave, over those of `last` if it asks for them.
pub fn amend(mut given: Value, last: Option<&Value>) -> Result<Value, String> {
    let fields = given.as_object_mut().ok_or("A verdict is a JSON object.")?;
    fields.retain(|_, value| !value.is_null());
    if fields.remove(FROM_TRY) != Some(true.into()) {
        return Ok(given);
    }
    let mut all: Map<_, _> = last.and_then(Value::as_object).cloned().ok_or_else(|| {
        format!("`{FROM_TRY}` needs a call of `try` about this commit. Give the whole verdict.")
    })?;
    all.append(fields);
    Ok(all.into())
}

/// Fills in the `build`, and the content of each file that is only named, from `folder`.
pub fn complete(mut draft: Value, build: &str, folder: &Path) -> Result<Value, String> {
    if draft["build"].is_null() {
        draft["build"] = build.into();
    }
    let (written, mut room) = (artifacts::list(folder), MAX_BYTES as u64);
    for file in draft.get_mut("files").and_then(Value::as_array_mut).into_iter().flatten() {
        let Some(path) = file["path"].as_str().filter(|_| file["content"].is_null()) else {
            continue;
        };
        let Some(found) = written.iter().find(|it| it.name.as_os_str() == path) else {
            return Err(format!(
                "The file {path:?} has no `content`, and $PROOFRUN_FILES has no plain file at \
                 that relative path. Links are not followed."
            ));
        };
        room = room.checked_sub(found.size).ok_or_else(|| {
            format!(
                "With the file {path:?}, which has {} bytes, the verdict passes its limit of \
                 {MAX_BYTES} bytes. Have `setup` or a check generate large input.",
                found.size
            )
        })?;
        let content = artifacts::read(folder, found).and_then(|it| String::from_utf8(it).ok());
        file["content"] =
            content.ok_or_else(|| format!("The file {path:?} is not UTF-8 text."))?.into();
    }
    Ok(draft)
}
