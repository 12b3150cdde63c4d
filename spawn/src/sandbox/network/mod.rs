//! A run's network: a loopback of its own, and a relay to what the policy allows.
//!
//! No packet leaves a run. Its interfaces lead to a second, empty namespace, the gateway, to which
//! every address belongs, and in which the worker holds a resolver and some listeners. The resolver
//! gives a name its real addresses and remembers them, so the address that a connection arrives at
//! says which names it may be for. The worker checks those against the [`Rules`], connects from the
//! machine's network, and copies the bytes. Because the listeners are in the gateway, every port of
//! the run is free.

mod address;
mod answers;
mod connection;
mod destination;
mod greeting;
mod journal;
mod layout;
mod names;
mod namespace;
mod netlink;
mod outbound;
mod refusal;
mod registries;
mod relay;
mod request;
mod resolver;
mod rules;
mod splice;
mod traffic;
mod upstream;

pub use layout::Listeners;
pub use layout::{HOSTS, RESOLV_CONF};
pub use namespace::enter;
pub use refusal::Refusal;
pub use relay::Relay;
pub use rules::{Access, Rules};
pub use traffic::Reached;
