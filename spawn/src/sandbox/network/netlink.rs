//! The four rtnetlink requests that a run's network needs. See rtnetlink(7).

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::layout::{Family, Link};

const HEADER_BYTES: usize = 16;
const VETH_INFO_PEER: u16 = 1;
/// Large packets make a download cheaper, and these never meet a wire.
const MTU: u32 = 65_520;
/// Both ends of a link have this hardware address, so neither has to ask for the other's.
const HARDWARE_ADDRESS: [u8; 6] = [2, 0, 0, 0, 0, 1];

/// Configures the network namespace in which it was opened, wherever the process goes afterwards.
pub struct Netlink(OwnedFd);

/// The index that the kernel gave an interface.
#[derive(Clone, Copy)]
pub struct Interface(u32);

/// The namespace for the second end of a veth pair.
pub enum Peer {
    /// That of the first end.
    Beside,
    WithThisProcess,
}

pub enum Route {
    /// Every address belongs to this namespace.
    AllLocal(Family),
    /// One address is on this interface, as an exception to `AllLocal`.
    Neighbour(IpAddr, Interface),
    /// From a run to its gateway.
    Over { network: IpAddr, prefix: u8, link: Link },
}

impl Route {
    pub fn host(address: IpAddr, link: Link) -> Self {
        Self::Over { network: address, prefix: Family::of(address).bits(), link }
    }
}

/// It is the first interface of every namespace.
pub const LOOPBACK: Interface = Interface(1);
/// Leaves the choice of an index to the kernel.
const NEW: Interface = Interface(0);

impl From<OwnedFd> for Netlink {
    fn from(socket: OwnedFd) -> Self {
        Self(socket)
    }
}

impl From<Netlink> for OwnedFd {
    fn from(netlink: Netlink) -> Self {
        netlink.0
    }
}

impl Netlink {
    pub fn open() -> io::Result<Self> {
        let (family, flags) = (AddressFamily::NETLINK, SocketFlags::CLOEXEC);
        Ok(Self(rustix::net::socket_with(family, SocketType::RAW, flags, None)?))
    }

    pub fn interface(&self, name: &str) -> io::Result<Interface> {
        Ok(Interface(rustix::net::netdevice::name_to_index(&self.0, name)?))
    }

    pub fn add_veth(&self, own: &str, peer: &str, place: Peer) -> io::Result<()> {
        let end = |name: &str| {
            [
                link_header(NEW, libc::IFF_NOARP as u32),
                attribute(libc::IFLA_IFNAME, format!("{name}\0").as_bytes()),
                attribute(libc::IFLA_ADDRESS, &HARDWARE_ADDRESS),
                attribute(libc::IFLA_MTU, &MTU.to_ne_bytes()),
                attribute(libc::IFLA_NUM_TX_QUEUES, &1u32.to_ne_bytes()),
                attribute(libc::IFLA_NUM_RX_QUEUES, &1u32.to_ne_bytes()),
            ]
            .concat()
        };
        let namespace = match place {
            Peer::Beside => Vec::new(),
            Peer::WithThisProcess => {
                attribute(libc::IFLA_NET_NS_PID, &std::process::id().to_ne_bytes())
            }
        };
        let peer = attribute(VETH_INFO_PEER, &[end(peer), namespace].concat());
        let info =
            [attribute(libc::IFLA_INFO_KIND, b"veth"), attribute(libc::IFLA_INFO_DATA, &peer)];
        let body = [end(own), attribute(libc::IFLA_LINKINFO, &info.concat())];
        self.request(libc::RTM_NEWLINK, libc::NLM_F_CREATE, &body.concat())
    }

    pub fn set_up(&self, interface: Interface) -> io::Result<()> {
        self.request(libc::RTM_SETLINK, 0, &link_header(interface, libc::IFF_UP as u32))
    }

    pub fn add_address(&self, interface: Interface, address: IpAddr, prefix: u8) -> io::Result<()> {
        let at_once = libc::IFA_F_NODAD as u8;
        let body = [
            &[address_family(address), prefix, at_once, libc::RT_SCOPE_UNIVERSE][..],
            &interface.0.to_ne_bytes(),
            &address_attribute(libc::IFA_LOCAL, address),
        ];
        self.request(libc::RTM_NEWADDR, libc::NLM_F_CREATE, &body.concat())
    }

    pub fn add_route(&self, route: Route) -> io::Result<()> {
        use libc::{RT_SCOPE_HOST, RT_SCOPE_LINK, RT_SCOPE_UNIVERSE, RTN_LOCAL, RTN_UNICAST};
        let (local, main) = (libc::RT_TABLE_LOCAL, libc::RT_TABLE_MAIN);
        let device = |to: Interface| attribute(libc::RTA_OIF, &to.0.to_ne_bytes());
        let (network, prefix, table, scope, kind, next) = match route {
            Route::AllLocal(family) => {
                (family.unspecified(), 0, local, RT_SCOPE_HOST, RTN_LOCAL, device(LOOPBACK))
            }
            Route::Neighbour(address, interface) => {
                let prefix = Family::of(address).bits();
                (address, prefix, local, RT_SCOPE_LINK, RTN_UNICAST, device(interface))
            }
            Route::Over { network, prefix, link } => {
                let next = address_attribute(libc::RTA_GATEWAY, link.gateway(Family::of(network)));
                (network, prefix, main, RT_SCOPE_UNIVERSE, RTN_UNICAST, next)
            }
        };
        let body = [
            &[address_family(network), prefix, 0, 0, table, libc::RTPROT_BOOT, scope, kind][..],
            &0u32.to_ne_bytes(),
            &address_attribute(libc::RTA_DST, network),
            &next,
        ];
        self.request(libc::RTM_NEWROUTE, libc::NLM_F_CREATE, &body.concat())
    }

    fn request(&self, kind: u16, flags: i32, body: &[u8]) -> io::Result<()> {
        let flags = (flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16;
        let length = (HEADER_BYTES + body.len()) as u32;
        let message =
            [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body];
        rustix::net::send(&self.0, &message.concat(), SendFlags::empty())?;
        // The acknowledgement is a header, then zero or a negated error number.
        let mut reply = [0; HEADER_BYTES + 4];
        rustix::net::recv(&self.0, &mut reply, RecvFlags::empty())?;
        let [.., a, b, c, d] = reply;
        match i32::from_ne_bytes([a, b, c, d]) {
            0 => Ok(()),
            error => Err(io::Error::from_raw_os_error(-error)),
        }
    }
}

/// A `struct ifinfomsg` that sets `flags`.
fn link_header(interface: Interface, flags: u32) -> Vec<u8> {
    [0, interface.0, flags, flags].map(u32::to_ne_bytes).concat()
}

fn address_family(address: IpAddr) -> u8 {
    if address.is_ipv4() { libc::AF_INET as u8 } else { libc::AF_INET6 as u8 }
}

fn address_attribute(kind: u16, address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => attribute(kind, &address.octets()),
        IpAddr::V6(address) => attribute(kind, &address.octets()),
    }
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = 4 + value.len() as u16;
    let mut bytes = [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}
