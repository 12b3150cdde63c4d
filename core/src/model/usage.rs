//! What a command uses, which a comparison's `within` limits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The parts of a run that are measured apart, so that a large one cannot hide a small one's growth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// The command, and every process that it starts.
    Command,
    /// The processes that were running before the command started, and those that they start.
    Servers,
    /// The pages that `proofrun-browse` prints, without the browser's own work.
    Pages,
}

/// How much each part used of one thing. A part that is absent used none.
pub type Amounts = BTreeMap<Part, u64>;

/// What a run used while one command ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub processor_ms: Amounts,
    /// The most that each part held at once.
    pub memory_kib: Amounts,
}

impl Part {
    /// Such as `in its servers`.
    pub fn place(self) -> &'static str {
        match self {
            Self::Command => "in the command itself",
            Self::Servers => "in its servers",
            Self::Pages => "in its pages",
        }
    }
}

impl Usage {
    /// Such as `0.10 s and 3 MiB in the command itself, 0.52 s and 61 MiB in its servers`.
    pub fn describe(&self) -> String {
        let describe = |(part, ms): (&Part, &u64)| {
            let memory = self.memory_kib.get(part).map(|kib| format!(" and {}", mebibytes(*kib)));
            format!("{}{} {}", seconds(*ms), memory.unwrap_or_default(), part.place())
        };
        Vec::from_iter(self.processor_ms.iter().map(describe)).join(", ")
    }
}

pub fn seconds(ms: u64) -> String {
    format!("{:.2} s", ms as f64 / 1000.0)
}

pub fn mebibytes(kib: u64) -> String {
    format!("{} MiB", kib >> 10)
}
