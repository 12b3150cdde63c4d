//! Completing a verdict from what its agent has already given, so that nothing is typed twice.

use std::path::Path;

use proofrun_core::model::Sha;
use proofrun_core::model::verdict::{MAX_BYTES, Verdict};
use serde_json::{Map, Value, json};

use crate::sandbox::artifacts;

/// The field that says to start from the last draft.
const FROM_TRY: &str = "from_try";
/// The field that says to start from the last verdict.
const FROM_LAST: &str = "from_last";

/// What a draft or an answer may start from.
pub struct Drafts<'a> {
    pub head: &'a Sha,
    /// The fields that the last verdict gives, if there is one.
    pub last_verdict: Option<&'a Value>,
    /// What `try` was last given. Its files are still only named, so an edit to one is seen.
    pub last_try: Option<Value>,
}

/// The verdict's schema for an agent that has the tools, and so may leave fields out.
pub fn schema() -> Value {
    let mut schema = Verdict::schema();
    schema["required"] = json!([]);
    let properties = &mut schema["properties"];
    properties[FROM_TRY] = json!({
        "type": "boolean",
        "description": "If true, each field that is left out is as in your last `try`. Otherwise \
            give at least `verdict`, `summary`, `alters_behaviour`, `setup`, `checks` and `missing`.",
    });
    properties[FROM_LAST] = json!({
        "type": "boolean",
        "description": "If true, this starts from the last verdict, as the request describes.",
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

impl Drafts<'_> {
    /// The fields that the agent gave, over those that it asks to start from.
    pub fn amend(&self, given: Value) -> Result<Value, String> {
        let Value::Object(mut given) = given else {
            return Err("A verdict is a JSON object.".into());
        };
        given.retain(|_, value| !value.is_null());
        let mut asks_for = |flag| given.remove(flag) == Some(true.into());
        let fields_of = |start: Option<&Value>| start.and_then(Value::as_object).cloned();
        let mut all = match (asks_for(FROM_TRY), asks_for(FROM_LAST)) {
            (true, _) => fields_of(self.last_try.as_ref()).ok_or_else(|| {
                format!(
                    "`{FROM_TRY}` needs a call of `try` about this commit. Give the whole verdict."
                )
            })?,
            (false, true) => {
                let last = fields_of(self.last_verdict).ok_or_else(|| {
                    format!("`{FROM_LAST}` needs an earlier verdict. Give the whole verdict.")
                })?;
                keep_items(&last, &mut given);
                last
            }
            (false, false) => Map::new(),
        };
        all.append(&mut given);
        all.entry("commit").or_insert_with(|| self.head.as_str().into());
        Ok(all.into())
    }
}

/// Puts the items of the `last` lists before those of the `given` ones, unless they are given anew.
fn keep_items(last: &Map<String, Value>, given: &mut Map<String, Value>) {
    for (list, key) in [("checks", "name"), ("files", "path"), ("untested", "paths")] {
        if let (Some(Value::Array(old)), Some(Value::Array(new))) =
            (last.get(list), given.get_mut(list))
        {
            let is_kept = |item: &&Value| new.iter().all(|other| other[key] != item[key]);
            let kept: Vec<_> = old.iter().filter(is_kept).cloned().collect();
            new.splice(..0, kept);
        }
    }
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
