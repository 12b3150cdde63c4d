//! The addresses inside a run. They come from 198.18.0.0/15, which is reserved for test networks.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};

use serde::{Deserialize, Serialize};

/// The run's `/etc/resolv.conf`. The timeout leaves room for the machine's own resolver to retry.
pub const RESOLV_CONF: &str = "nameserver 198.18.0.1\noptions timeout:20\n";

/// The run's `/etc/hosts`. The machine's entries are served by the resolver, which must see a name
/// in order to relay it.
pub const HOSTS: &str = "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n";

/// One of the two links from a run to its gateway. Each is a /16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The relay listens on this link.
    Open,
    /// The default route. Nothing listens here, so the kernel refuses each connection at once.
    Closed,
}

impl Link {
    pub const PREFIX: u8 = 16;

    pub fn address(self, number: u16) -> Ipv4Addr {
        let [high, low] = number.to_be_bytes();
        Ipv4Addr::new(198, if self == Self::Open { 18 } else { 19 }, high, low)
    }

    /// The inverse of [`Self::address`], for either link.
    pub fn number(address: Ipv4Addr) -> Option<u16> {
        let [198, 18 | 19, high, low] = address.octets() else { return None };
        Some(u16::from_be_bytes([high, low]))
    }

    pub fn gateway(self) -> Ipv4Addr {
        self.address(1)
    }

    pub fn run(self) -> Ipv4Addr {
        self.address(2)
    }
}

/// Where the relay must listen for one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listeners {
    /// Ports in the gateway.
    pub(super) ports: BTreeSet<u16>,
    /// The machine's loopback services, which appear on the run's loopback.
    pub(super) loopback: BTreeSet<SocketAddr>,
    /// Services that are named by address, which must be routed over the open link.
    pub(super) addresses: BTreeSet<Ipv4Addr>,
}
