//! What the relay refused, and what would allow it.

use std::fmt;
use std::net::IpAddr;

use proofrun_core::model::network::Endpoint;

/// Displays as whole sentences. The only text in it from the run is a valid host name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The name is not in `sandbox.hosts`.
    Unlisted(Endpoint),
    /// The name resolves to an address that is not public.
    NotPublic(Endpoint, IpAddr),
    /// The port is not 80 or 443.
    Port(Endpoint),
    /// The run gave an address in place of a name.
    Literal(Endpoint),
    /// Nothing listens on this port of the run's loopback, but something does on the machine's.
    MachineLoopback(u16),
    /// The machine's proxy could not be used.
    Proxy(Endpoint, String),
    TooManyConnections(usize),
    TooManyNames(usize),
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut refused =
            |to: &dyn fmt::Display, why: &str, entry: &dyn fmt::Display, key: &str| {
                write!(
                    formatter,
                    "A connection to {to} was refused, because {why}. \
                 To allow it, add `{entry}` to the policy's `sandbox.{key}`."
                )
            };
        match self {
            Self::Unlisted(to) => {
                refused(to, "the policy does not list that host", &to.host, "hosts")
            }
            Self::NotPublic(to, address) => {
                refused(to, &format!("its address, {address}, is not public"), to, "services")
            }
            Self::Port(to) => refused(to, "only ports 80 and 443 are open", to, "services"),
            Self::Literal(to) => refused(to, "runs reach hosts only by name", to, "services"),
            Self::MachineLoopback(port) => {
                let to = format!("localhost:{port}");
                let why = "a run has its own loopback, and that port is open only on the machine's";
                refused(&to, why, &to, "services")
            }
            Self::Proxy(to, problem) => write!(
                formatter,
                "A connection to {to} failed, because the machine's proxy {problem}. \
                 Check `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`."
            ),
            Self::TooManyConnections(limit) => write!(
                formatter,
                "A connection was refused, because a run may have {limit} outside connections at once."
            ),
            Self::TooManyNames(limit) => {
                write!(formatter, "A lookup was refused, because a run may look up {limit} names.")
            }
        }
    }
}
