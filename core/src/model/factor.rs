//! A comparison's `within`.

use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

const MAX: f64 = 1000.0;

/// How many times as much, to two decimal places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "f64")]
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

impl<'de> Deserialize<'de> for Factor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FactorVisitor)
    }
}

/// Gives something like `50%` the same advice as a number that is out of range.
struct FactorVisitor;

impl Visitor<'_> for FactorVisitor {
    type Value = Factor;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "how many times the base's use `within` allows, like 1.5")
    }

    fn visit_f64<E: de::Error>(self, factor: f64) -> Result<Factor, E> {
        factor.try_into().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, factor: u64) -> Result<Factor, E> {
        self.visit_f64(factor as f64)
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
