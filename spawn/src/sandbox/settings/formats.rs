//! Parsing a settings file, and writing a new one from the values that are allowed.

use std::collections::BTreeMap;

use configparser::ini::{Ini, IniDefault};
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

use super::properties;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Python's: sections, and values that continue on indented lines.
    Ini,
    /// `key=value`, with comments that may follow a value, and a `key[]=value` for each item of a list.
    Npmrc,
    /// `KEY=value`, taken literally.
    Assignments,
    /// `"key" "value"`.
    Yarnrc,
    /// `key word word`.
    Words,
    /// Java's. A proxy's port is read as part of its host, and written apart again.
    Properties,
    Toml,
    Yaml,
    /// See [`super::xml`].
    Xml,
    /// See [`super::gradle`].
    GradleScript,
}

impl Format {
    /// What a warning calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Toml => "TOML",
            Self::Yaml => "YAML",
            Self::Xml => "XML in UTF-8",
            Self::Ini | Self::Npmrc => "INI",
            Self::GradleScript => "Groovy or Kotlin",
            Self::Assignments | Self::Yarnrc | Self::Words | Self::Properties => {
                "as a list of keys and values"
            }
        }
    }
}

/// Given a setting's path and value, returns the value that a run gets, if any.
pub type Allow<'a> = dyn FnMut(&[String], &str) -> Option<String> + 'a;

/// A parser's error is not returned, since it would quote the file.
pub fn parse(format: Format, text: &str) -> Option<Value> {
    let (delimiters, inline_comments): (&[char], &[char]) = match format {
        Format::Toml => return toml::from_str(text).ok(),
        Format::Yaml => {
            // Ruby takes the last of two equal keys, and scripts that append to `.gemrc` rely on it.
            let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
            return serde_saphyr::from_str_with_options(text, options).ok();
        }
        Format::Xml | Format::GradleScript => return None,
        Format::Properties => return Some(properties::parse(text)),
        Format::Ini => (&['=', ':'], &[]),
        Format::Npmrc => (&['='], &['#', ';']),
        Format::Assignments => (&['='], &[]),
        Format::Yarnrc | Format::Words => (&[' ', '\t'], &['#']),
    };
    let mut dialect = IniDefault::default();
    dialect.delimiters = delimiters.to_vec();
    dialect.inline_comment_symbols = Some(inline_comments.to_vec());
    dialect.case_sensitive = true;
    dialect.multiline = format == Format::Ini;
    let unnamed = dialect.default_section.clone();
    let lines = text.lines().map(without_remark).enumerate();
    let text =
        lines.map(|(number, line)| numbered(format, line, number)).collect::<Vec<_>>().join("\n");
    let mut sections = Ini::new_from_defaults(dialect).read(text).ok()?;
    if format == Format::Ini {
        // Keys are spelled as pip spells them, so that one file's overrides another's.
        let spelled = |(key, value): (String, _)| (key.to_lowercase().replace('_', "-"), value);
        let sections = sections.into_iter();
        let sections =
            sections.map(|(name, keys)| (name, Value::from_iter(keys.into_iter().map(spelled))));
        return Some(sections.collect());
    }
    let unquoted = |text: &str| match format {
        Format::Npmrc | Format::Yarnrc => {
            serde_json::from_str(text).unwrap_or_else(|_| text.trim_matches(['"', '\'']).to_owned())
        }
        _ => text.to_owned(),
    };
    let pairs = sections.remove(&unnamed).unwrap_or_default().into_iter();
    let pairs = pairs.filter_map(|(key, value)| Some((unquoted(&key), unquoted(&value?))));
    let mut tree = Map::new();
    for (key, value) in pairs.collect::<BTreeMap<_, _>>() {
        match key.split_once("[]") {
            Some((list, _)) if format == Format::Npmrc => match tree.get_mut(list) {
                Some(Value::Array(items)) => items.push(value.into()),
                _ => drop(tree.insert(list.to_owned(), vec![value].into())),
            },
            _ => drop(tree.insert(key, value.into())),
        }
    }
    Some(tree.into())
}

/// Gives an item of one of npm's lists a key of its own, which sorts in the order of the file. The
/// parser would keep only the last of the lines that have the same key.
fn numbered(format: Format, line: &str, number: usize) -> String {
    match line.split_once('=') {
        Some((key, value)) if format == Format::Npmrc && key.trim_end().ends_with("[]") => {
            format!("{}{number:09}={value}", key.trim_end())
        }
        _ => line.to_owned(),
    }
}

/// People write remarks after a value even where the tool takes them for part of it.
fn without_remark(line: &str) -> &str {
    let indent = line.len() - line.trim_start().len();
    let starts = [" #", "\t#", " ;", "\t;"].iter().filter_map(|mark| line[indent..].find(mark));
    starts.min().map_or(line, |start| &line[..indent + start])
}

/// A new tree that holds only the allowed values. A list's items share the list's path.
pub fn select(value: &Value, path: &mut Vec<String>, allow: &mut Allow<'_>) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) => allow(path, text).map(Value::String),
        Value::Bool(_) | Value::Number(_) => allow(path, &value.to_string()).map(|_| value.clone()),
        Value::Array(items) => {
            let kept: Vec<_> = items.iter().filter_map(|item| select(item, path, allow)).collect();
            (!kept.is_empty()).then_some(kept.into())
        }
        Value::Object(table) => {
            let mut kept = Map::new();
            for (key, value) in table {
                path.push(key.clone());
                if let Some(value) = select(value, path, allow) {
                    kept.insert(key.clone(), value);
                }
                path.pop();
            }
            (!kept.is_empty()).then_some(kept.into())
        }
    }
}

pub fn merge(weaker: &mut Value, stronger: Value) {
    match (weaker, stronger) {
        (Value::Object(weaker), Value::Object(stronger)) => {
            for (key, value) in stronger {
                merge(weaker.entry(key).or_insert(Value::Null), value);
            }
        }
        (weaker, stronger) => *weaker = stronger,
    }
}

/// A file with these settings, unless there are none.
pub fn write(format: Format, tree: &Value) -> Option<String> {
    match format {
        _ if tree.is_null() => return None,
        Format::Toml => return toml::to_string(tree).ok(),
        Format::Xml | Format::GradleScript => return tree.as_str().map(str::to_owned),
        _ => {}
    }
    let mut file = String::new();
    for (key, value) in tree.as_object()? {
        let text = value.as_str().unwrap_or_default();
        file += &match format {
            Format::Ini => {
                let mut section = format!("[{key}]\n");
                for (key, value) in value.as_object()? {
                    section += &format!("{key} = {}\n", value.as_str()?.replace('\n', "\n    "));
                }
                section
            }
            Format::Npmrc => match value {
                Value::Array(items) => {
                    items.iter().map(|item| format!("{key}[]={item}\n")).collect()
                }
                // Only in quotes can a value have a line break, as a certificate does.
                _ if text.contains('\n') => format!("{key}={value}\n"),
                _ => format!("{key}={text}\n"),
            },
            Format::Assignments => format!("{key}={text}\n"),
            Format::Properties => properties::line(key, text),
            Format::Yarnrc if text.parse::<bool>().is_ok() || text.parse::<u64>().is_ok() => {
                format!("{key:?} {text}\n")
            }
            Format::Yarnrc => format!("{key:?} {value}\n"),
            Format::Words => format!("{key} {text}\n"),
            // RubyGems and Bundler read only the block style, with keys that are not quoted.
            Format::Yaml => match value {
                Value::Array(items) => {
                    let items: String = items.iter().map(|item| format!("- {item}\n")).collect();
                    format!("{key}:\n{items}")
                }
                _ => format!("{key}: {value}\n"),
            },
            Format::Toml | Format::Xml | Format::GradleScript => return None,
        };
    }
    Some(file)
}
