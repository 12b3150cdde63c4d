//! A comparison's `within`.

use std::fmt;

use serde::{Deserialize, Serialize};

const MAX: f64 = 1000.0;

/// How many times as much, to two decimal places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Factor {
    hundredths: u64,
}

impl Factor {
    pub fn times(self, amount: u64) -> u64 {
        amount.saturating_mul(self.hundredths) / 100
    }
}

impl TryFrom<f64> for Factor {
    type Error = String;

    fn try_from(factor: f64) -> Result<Self, String> {
        let hundredths = (factor * 100.0).round();
        if hundredths > 100.0 && factor <= MAX {
            return Ok(Self { hundredths: hundredths as u64 });
        }
        Err(format!(
            "`within` is {factor}, but it needs a number above 1 and up to {MAX}, like 1.5"
        ))
    }
}

impl From<Factor> for f64 {
    fn from(factor: Factor) -> Self {
        factor.hundredths as f64 / 100.0
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f64::from(*self).fmt(f)
    }
}
