//! A run's network: a loopback of its own, and a relay to what the policy allows.
//!
//! No packet leaves a run. Its interfaces lead to a second, empty namespace, the gateway, in which
//! the worker holds a resolver and some listeners. The resolver gives each name an address of its
//! own, so the address that a connection arrives at says which name it is for. The worker checks
//! that name against the [`Rules`], connects to it from the machine's network, and copies the
//! bytes. Because the listeners are in the gateway, every port of the run is free.

mod address;
mod connection;
mod layout;
mod names;
mod namespace;
mod netlink;
mod outbound;
mod refusal;
mod registries;
mod relay;
mod request;
mod resets;
mod resolver;
mod rules;
mod splice;

pub use layout::Listeners;
pub use layout::{HOSTS, RESOLV_CONF};
pub use namespace::enter;
pub use refusal::Refusal;
pub use relay::Relay;
pub use rules::{Access, Rules};
