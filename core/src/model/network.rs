//! How a policy names what runs may reach.

use core::net::IpAddr;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub const MAX_SERVICES: usize = 32;

/// A name in lower case with no final dot, or an address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        let address = match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inner) => inner.parse().ok().map(IpAddr::V6),
            None => text.parse().ok().map(IpAddr::V4),
        };
        match address {
            Some(address) => Some(Self::Address(address.to_canonical())),
            None => host_name(text).map(Self::Name),
        }
    }

    /// Whether this means the local machine without any lookup.
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost" || name.ends_with(".localhost"),
            Self::Address(address) => address.is_loopback() || address.is_unspecified(),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(formatter, "{name}"),
            Self::Address(IpAddr::V4(address)) => write!(formatter, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(formatter, "[{address}]"),
        }
    }
}

/// Normalises a host name. Other spellings of an address, such as `127.1` and `0x7f000001`, end in
/// a number and are not names.
pub fn host_name(text: &str) -> Option<String> {
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let last = name.rsplit('.').next()?;
    let is_number = match last.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => last.bytes().all(|byte| byte.is_ascii_digit()),
    };
    (name.len() <= 253 && name.split('.').all(is_label) && !is_number).then_some(name)
}

/// A host and a TCP port, written `host:port`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.trim().rsplit_once(':').and_then(|(host, port)| {
            Some((Host::parse(host)?, port.parse().ok().filter(|port| *port != 0)?))
        });
        match parts {
            Some((Host::Address(IpAddr::V6(address)), _)) if !address.is_loopback() => {
                Err(Error::input(
                    format!("{text:?} has an IPv6 address, which runs can reach only by name"),
                    "use the host's name",
                ))
            }
            Some((host, port)) => Ok(Self { host, port }),
            None => Err(Error::input(
                format!("{text:?} is not a host and a port"),
                "write it like `localhost:5432` or `db:5432`",
            )),
        }
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|error: Error| error.sentences().join(": "))
    }
}

impl From<Endpoint> for String {
    fn from(endpoint: Endpoint) -> Self {
        endpoint.to_string()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

/// `sandbox.hosts`. Each pattern is `*`, a name, or `*.name` for every name below that one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Hosts(Vec<String>);

impl Hosts {
    pub fn patterns(&self) -> &[String] {
        &self.0
    }

    /// `name` is as [`host_name`] returns it.
    pub fn allows(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| match pattern.strip_prefix('*') {
            Some(suffix) => name.ends_with(suffix),
            None => name == pattern,
        })
    }
}

impl Default for Hosts {
    fn default() -> Self {
        Self(vec!["*".into()])
    }
}

impl TryFrom<Vec<String>> for Hosts {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let normalise = |pattern: &String| {
            let normal = match pattern.strip_prefix("*.") {
                Some(parent) => host_name(parent).map(|parent| format!("*.{parent}")),
                None if pattern == "*" => Some(pattern.clone()),
                None => host_name(pattern),
            };
            normal.ok_or_else(|| {
                format!(
                    "{pattern:?} is not a host name: write it like `example.com` or \
                     `*.example.com`, and put an address or a port in `sandbox.services`"
                )
            })
        };
        patterns.iter().map(normalise).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_only_the_names_below_it() {
        let hosts = Hosts::try_from(vec!["*.Example.com.".into(), "a.test".into()]).unwrap();
        for name in ["a.example.com", "a.b.example.com", "a.test"] {
            assert!(hosts.allows(name), "{name}");
        }
        for name in ["example.com", "badexample.com", "a.example.com.test", "b.a.test"] {
            assert!(!hosts.allows(name), "{name}");
        }
    }

    #[test]
    fn an_endpoint_is_a_host_and_a_port_and_nothing_else() {
        for (text, normal) in [
            ("DB.:5432", "db:5432"),
            ("[::1]:80", "[::1]:80"),
            ("[::ffff:10.0.0.1]:80", "10.0.0.1:80"),
        ] {
            assert_eq!(text.parse::<Endpoint>().unwrap().to_string(), normal);
        }
        for text in ["db", "5432", "db:0", "db:65536", "http://db:80", "127.1:80", "0x7f:80", ":1"]
        {
            assert!(text.parse::<Endpoint>().is_err(), "{text}");
        }
    }
}
