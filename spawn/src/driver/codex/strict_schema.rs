//! The form of a schema that OpenAI's API takes, in which no property is optional.
//!
//! Each optional property is made nullable, and a null is taken as left out. This has been tested
//! with the real CLI, but not with the vendor's API.

use serde_json::{Value, json};

const UNSUPPORTED: [&str; 6] = ["$schema", "$ref", "oneOf", "anyOf", "allOf", "if"];

/// The schema with each optional property made required and nullable. `None` if it has an open
/// object or a keyword that the API refuses.
pub(super) fn strict(schema: &Value) -> Option<Value> {
    let mut form = schema.as_object()?.clone();
    if UNSUPPORTED.iter().any(|keyword| form.contains_key(*keyword)) {
        return None;
    }
    form.remove("default");
    if let Some(items) = form.get_mut("items") {
        *items = strict(items)?;
    }
    if let Some(properties) = form.get_mut("properties").and_then(Value::as_object_mut) {
        for (name, property) in properties.iter_mut() {
            *property = strict(property)?;
            if !is_required(schema, name) {
                allow_null(property)?;
            }
        }
        let names = properties.keys().cloned().collect();
        form.insert("required".into(), names);
    }
    let is_open = schema["type"] == "object" && schema["additionalProperties"] != false;
    (!is_open).then(|| form.into())
}

/// Turns an answer in the strict form of `schema` into one in `schema` itself.
pub(super) fn remove_nulls(answer: &mut Value, schema: &Value) {
    match answer {
        Value::Object(fields) => {
            let is_optional =
                |name: &str| schema["properties"].get(name).is_some() && !is_required(schema, name);
            fields.retain(|name, value| !(value.is_null() && is_optional(name)));
            for (name, value) in fields {
                remove_nulls(value, &schema["properties"][name]);
            }
        }
        Value::Array(items) => {
            for item in items {
                remove_nulls(item, &schema["items"]);
            }
        }
        _ => {}
    }
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
}

fn allow_null(property: &mut Value) -> Option<()> {
    property["type"] = json!([property["type"].as_str()?, "null"]);
    if let Some(choices) = property.get_mut("enum").and_then(Value::as_array_mut) {
        choices.push(Value::Null);
    }
    Some(())
}
