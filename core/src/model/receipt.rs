//! What a verify job hands the gate in place of a record when it ends without one.

use std::fmt;

const PREFIX: &str = "proofrun-spent.";
const UNKNOWN: &str = "unknown";

/// The cost of a run that has no record. It says nothing about the change, so it can never take
/// the place of a verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Receipt {
    /// When the run started, in milliseconds since 1970. This tells one run from another.
    pub started: u64,
    /// `None` while the run may still be calling the model.
    pub dollars: Option<f64>,
}

impl Receipt {
    /// Returns `None` if the text is not a receipt.
    pub fn parse(text: &str) -> Option<Self> {
        let (started, dollars) = text.trim().strip_prefix(PREFIX)?.split_once(':')?;
        let dollars = match dollars {
            UNKNOWN => None,
            number => Some(number.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)?),
        };
        Some(Self { started: started.parse().ok()?, dollars })
    }
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.dollars {
            Some(dollars) => write!(f, "{PREFIX}{}:{dollars:.6}", self.started),
            None => write!(f, "{PREFIX}{}:{UNKNOWN}", self.started),
        }
    }
}
