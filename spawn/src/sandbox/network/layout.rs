//! The addresses of the links between a run and its gateway. They come from 198.18.0.0/15, which is
//! reserved for test networks, and from a private IPv6 network that ends in the same four bytes.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::{Deserialize, Serialize};

/// The run's `/etc/resolv.conf`. The timeout leaves room for the machine's own resolver to retry.
pub const RESOLV_CONF: &str = "nameserver 198.18.0.1\noptions timeout:20\n";

/// The run's `/etc/hosts`. The machine's entries are served by the resolver, which must see a name
/// in order to relay it.
pub const HOSTS: &str = "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n";

const IPV6_NETWORK: Ipv6Addr = Ipv6Addr::new(0xfd70, 0x726f, 0x6f66, 0, 0, 0, 0, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    pub fn unspecified(self) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::UNSPECIFIED.into(),
            Self::V6 => Ipv6Addr::UNSPECIFIED.into(),
        }
    }

    /// The length of an address.
    pub fn bits(self) -> u8 {
        match self {
            Self::V4 => 32,
            Self::V6 => 128,
        }
    }
}

/// One of the two links from a run to its gateway.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The relay listens on this link. An address is routed over it once it is known to be allowed.
    Open,
    /// The default route. Nothing listens here, so the kernel refuses each connection at once.
    Closed,
}

impl Link {
    /// The length of each link's IPv4 network.
    pub const PREFIX: u8 = 16;

    pub fn address(self, family: Family, number: u16) -> IpAddr {
        let [high, low] = number.to_be_bytes();
        let address = Ipv4Addr::new(198, if self == Self::Open { 18 } else { 19 }, high, low);
        match family {
            Family::V4 => address.into(),
            Family::V6 => {
                Ipv6Addr::from_bits(IPV6_NETWORK.to_bits() | u128::from(address.to_bits())).into()
            }
        }
    }

    pub fn gateway(self, family: Family) -> IpAddr {
        self.address(family, 1)
    }

    pub fn run(self, family: Family) -> IpAddr {
        self.address(family, 2)
    }
}

/// Whether an address is in the network of either link.
pub fn is_on_a_link(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [198, 18 | 19, ..]),
        IpAddr::V6(address) => address.segments()[..6] == IPV6_NETWORK.segments()[..6],
    }
}

/// Whether a packet for this address stays in the run.
pub fn is_the_run(address: IpAddr) -> bool {
    let family = Family::of(address);
    address.is_loopback() || [Link::Open.run(family), Link::Closed.run(family)].contains(&address)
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
    /// Whether the run has IPv6 beyond its loopback, which it has if the machine does.
    pub(super) has_ipv6: bool,
}

impl Listeners {
    pub(super) fn families(&self) -> &'static [Family] {
        if self.has_ipv6 { &[Family::V4, Family::V6] } else { &[Family::V4] }
    }
}
