//! The four rtnetlink requests that a run's network needs. See rtnetlink(7).

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

const HEADER_BYTES: usize = 16;
const VETH_INFO_PEER: u16 = 1;
/// Large packets make a download cheaper, and these never meet a wire.
const MTU: u32 = 65_520;

/// Configures the network namespace in which it was opened, wherever the process goes afterwards.
pub struct Netlink(OwnedFd);

#[derive(Clone, Copy)]
pub struct Interface {
    pub index: u32,
    pub name: &'static str,
}

pub enum Route {
    /// Every address belongs to this namespace.
    AllLocal,
    /// One address is on this interface, as an exception to `AllLocal`.
    Neighbour(Ipv4Addr, Interface),
    Via {
        network: Ipv4Addr,
        prefix: u8,
        gateway: Ipv4Addr,
    },
}

pub const LOOPBACK: Interface = Interface { index: 1, name: "lo" };

impl Netlink {
    pub fn open() -> io::Result<Self> {
        let (family, flags) = (AddressFamily::NETLINK, SocketFlags::CLOEXEC);
        Ok(Self(rustix::net::socket_with(family, SocketType::RAW, flags, None)?))
    }

    /// Makes a veth pair, with `peer` in the namespace that this process is in now.
    pub fn add_veth(&self, own: Interface, peer: Interface) -> io::Result<()> {
        let end = |interface: Interface| {
            [
                link_header(interface, 0),
                attribute(libc::IFLA_IFNAME, format!("{}\0", interface.name).as_bytes()),
                attribute(libc::IFLA_MTU, &MTU.to_ne_bytes()),
                attribute(libc::IFLA_NUM_TX_QUEUES, &1u32.to_ne_bytes()),
                attribute(libc::IFLA_NUM_RX_QUEUES, &1u32.to_ne_bytes()),
            ]
            .concat()
        };
        let namespace = attribute(libc::IFLA_NET_NS_PID, &std::process::id().to_ne_bytes());
        let peer = attribute(VETH_INFO_PEER, &[end(peer), namespace].concat());
        let info =
            [attribute(libc::IFLA_INFO_KIND, b"veth"), attribute(libc::IFLA_INFO_DATA, &peer)];
        let body = [end(own), attribute(libc::IFLA_LINKINFO, &info.concat())];
        self.request(libc::RTM_NEWLINK, libc::NLM_F_CREATE, &body.concat())
    }

    pub fn set_up(&self, interface: Interface) -> io::Result<()> {
        self.request(libc::RTM_SETLINK, 0, &link_header(interface, libc::IFF_UP as u32))
    }

    pub fn add_address(
        &self,
        interface: Interface,
        address: Ipv4Addr,
        prefix: u8,
    ) -> io::Result<()> {
        let body = [
            &[libc::AF_INET as u8, prefix, 0, libc::RT_SCOPE_UNIVERSE][..],
            &interface.index.to_ne_bytes(),
            &attribute(libc::IFA_LOCAL, &address.octets()),
        ];
        self.request(libc::RTM_NEWADDR, libc::NLM_F_CREATE, &body.concat())
    }

    pub fn add_route(&self, route: Route) -> io::Result<()> {
        use libc::{RT_SCOPE_HOST, RT_SCOPE_LINK, RT_SCOPE_UNIVERSE, RTN_LOCAL, RTN_UNICAST};
        let (local, main) = (libc::RT_TABLE_LOCAL, libc::RT_TABLE_MAIN);
        let device = |to: Interface| attribute(libc::RTA_OIF, &to.index.to_ne_bytes());
        let (network, prefix, table, scope, kind, next) = match route {
            Route::AllLocal => {
                (Ipv4Addr::UNSPECIFIED, 0, local, RT_SCOPE_HOST, RTN_LOCAL, device(LOOPBACK))
            }
            Route::Neighbour(address, interface) => {
                (address, 32, local, RT_SCOPE_LINK, RTN_UNICAST, device(interface))
            }
            Route::Via { network, prefix, gateway } => {
                let next = attribute(libc::RTA_GATEWAY, &gateway.octets());
                (network, prefix, main, RT_SCOPE_UNIVERSE, RTN_UNICAST, next)
            }
        };
        let body = [
            &[libc::AF_INET as u8, prefix, 0, 0, table, libc::RTPROT_BOOT, scope, kind][..],
            &0u32.to_ne_bytes(),
            &attribute(libc::RTA_DST, &network.octets()),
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
    [0, interface.index, flags, flags].map(u32::to_ne_bytes).concat()
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = 4 + value.len() as u16;
    let mut bytes = [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}
