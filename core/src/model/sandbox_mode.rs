//! `--sandbox`: how commands are kept from the machine and from each other.

use clap::ValueEnum;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum SandboxMode {
    #[default]
    #[value(name = "true")]
    Namespaces,
    #[value(name = "files")]
    Files,
    #[value(name = "false")]
    Off,
}

/// Format 1 stores `true` and `false` as booleans.
impl Serialize for SandboxMode {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Namespaces => to.serialize_bool(true),
            Self::Files => to.serialize_str("files"),
            Self::Off => to.serialize_bool(false),
        }
    }
}

impl<'de> Deserialize<'de> for SandboxMode {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let word = match Value::deserialize(from)? {
            Value::String(word) => word,
            other => other.to_string(),
        };
        Self::from_str(&word, false).map_err(D::Error::custom)
    }
}
