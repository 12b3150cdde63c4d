//! Writing JSON as a line for each value, so that neither its layout nor the order of its keys counts.

use std::io::Write;

use serde_json::Value;

/// A longer text is compared as it is, since parsing takes many times its size in memory.
pub const MAX_BYTES: usize = 16 * 1024 * 1024;
/// Each line repeats the keys above it. A document that would grow more than this is left as it is.
const MAX_GROWTH: usize = 16;
/// Past this, a whole number is parsed as a float, which would make different numbers equal.
const LARGEST_EXACT: f64 = i64::MAX as f64;

/// The text with its JSON rewritten, if it is one object or array, or has lines that are.
pub fn by_values(text: &[u8]) -> Option<Vec<u8>> {
    if let Some(whole) = document(text) {
        return Some(whole);
    }
    let (mut rewritten, mut has_json) = (Vec::new(), false);
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let values = document(line);
        has_json |= values.is_some();
        rewritten.extend_from_slice(values.as_deref().unwrap_or(line));
    }
    has_json.then_some(rewritten)
}

fn document(text: &[u8]) -> Option<Vec<u8>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
    if !matches!(text, [b'{', .., b'}'] | [b'[', .., b']']) {
        return None;
    }
    let mut value: Value = serde_json::from_slice(text).ok()?;
    value.sort_all_objects();
    // Without a line of its own, two documents could be taken for one.
    let mut lines = Vec::from(b"$\n");
    write(&value, &mut Vec::from(b"$"), &mut lines, text.len() * MAX_GROWTH)?;
    Some(lines)
}

/// Adds lines such as `$.items[0].price: 640`.
fn write(value: &Value, path: &mut Vec<u8>, lines: &mut Vec<u8>, limit: usize) -> Option<()> {
    let length = path.len();
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (key, field) in fields {
                let is_word = |c: char| c.is_alphanumeric() || "_-".contains(c);
                match !key.is_empty() && key.chars().all(is_word) {
                    true => write!(path, ".{key}").ok()?,
                    false => write!(path, ".{}", Value::from(key.as_str())).ok()?,
                }
                write(field, path, lines, limit)?;
                path.truncate(length);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                write!(path, "[{index}]").ok()?;
                write(item, path, lines, limit)?;
                path.truncate(length);
            }
        }
        Value::Number(it) if it.is_f64() && it.as_f64()?.abs() >= LARGEST_EXACT => return None,
        _ => {
            lines.extend_from_slice(path);
            writeln!(lines, ": {value}").ok()?;
        }
    }
    (lines.len() <= limit).then_some(())
}
