//! What the relay refused, and what would allow it.

use std::fmt;
use std::io::ErrorKind;
use std::net::IpAddr;

use proofrun_core::model::network::{Endpoint, Host};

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
    /// The run was told that it had connected, and the relay then could not.
    Down(Endpoint),
    /// The run sent a packet that is not TCP.
    NotTcp(Endpoint),
    Ping(Host),
    /// The run looked up a name that is not in `sandbox.hosts`, and did not connect to it.
    UnlistedLookup(Host),
    /// The run was given a stand-in for a name's address, and did not connect to it.
    StandIn(Host),
    /// The run asked for records that are not passed on.
    Record(Host),
    /// The kernel would not route a name's address to the relay.
    Route(Host, ErrorKind),
    TooManyConnections(usize),
    TooManyNames(usize),
    TooManyAddresses(usize),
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
            Self::Literal(to @ Endpoint { host: Host::Address(IpAddr::V6(_)), .. }) => write!(
                formatter,
                "A connection to {to} was refused, because runs reach IPv6 hosts only by name."
            ),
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
            Self::Down(to) => write!(
                formatter,
                "A connection to {to} seemed to open, but that host could not be reached. \
                 Check that it is up."
            ),
            Self::NotTcp(to) => write!(
                formatter,
                "A packet for {to} was refused, because only TCP leaves a run. \
                 Start that server in `setup`, or use `--sandbox files`."
            ),
            Self::Ping(host) => write!(
                formatter,
                "A ping of {host} was answered by proofrun, because only TCP leaves a run."
            ),
            Self::UnlistedLookup(host) => write!(
                formatter,
                "A lookup of {host} was refused, because the policy does not list that host. \
                 To allow it, add `{host}` to the policy's `sandbox.hosts`."
            ),
            Self::StandIn(host) => write!(
                formatter,
                "A lookup of {host} gave a reserved address, because the machine knows no address \
                 for it that a run could use."
            ),
            Self::Record(host) => write!(
                formatter,
                "A lookup of {host} was refused, because a run gets no list of a zone's records, \
                 no name for a private address, and no reply that is too long for UDP."
            ),
            Self::Route(host, error) => write!(
                formatter,
                "A lookup of {host} failed, because the run could not be given a route to it ({error})."
            ),
            Self::TooManyAddresses(limit) => write!(
                formatter,
                "A lookup was refused, because a run's names may have {limit} addresses in all."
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
