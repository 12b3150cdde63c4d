//! Makes a run's network namespace and its gateway.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;

use proofrun_core::{Cause, Error, Result};
use rustix::thread::UnshareFlags;
use socket2::{Domain, Socket, Type};

use super::layout::{Link, Listeners};
use super::netlink::{Interface, LOOPBACK, Netlink, Route};
use super::resets;

const BACKLOG: i32 = 1024;

/// Each link with its end in the run and its end in the gateway. The two ends have different
/// indexes, because otherwise the kernel may take a second to notice that the link is up.
const LINKS: [(Link, Interface, Interface); 2] = [
    (Link::Open, Interface { index: 2, name: "eth0" }, OPEN),
    (Link::Closed, Interface { index: 3, name: "eth1" }, Interface { index: 5, name: "closed" }),
];
const OPEN: Interface = Interface { index: 4, name: "open" };

/// Moves this process into a new network namespace, and returns the sockets for
/// [`Relay::start`](super::Relay::start), which needs them in this order. There are fewer than 253,
/// so one message can carry them.
///
/// The process must have one thread, be root in its user namespace and have `/proc` mounted. It must
/// close the sockets before it starts a command.
pub fn enter(listeners: &Listeners) -> Result<Vec<OwnedFd>> {
    create(listeners).map_err(|error| {
        let help = if error.raw_os_error() == Some(libc::EOPNOTSUPP) {
            "run `sudo modprobe veth`, or use `--sandbox files`"
        } else {
            "allow network namespaces on this machine, or use `--sandbox files`"
        };
        Error::new(Cause::Sandbox, format!("could not make the run's network: {error}"), help)
    })
}

fn create(listeners: &Listeners) -> io::Result<Vec<OwnedFd>> {
    // A socket stays in the namespace that it was made in, and keeps that namespace alive.
    let gateway = new_namespace()?;
    let resolver = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    let mut relayed = Vec::new();
    for port in &listeners.ports {
        relayed.push((Socket::new(Domain::IPV4, Type::STREAM, None)?, *port));
    }

    let run = new_namespace()?;
    // Commands have no capabilities, and may still listen on ports below 1024.
    std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")?;
    connect(&run, &gateway, listeners)?;

    resolver.bind(&SocketAddr::from((Link::Open.gateway(), 53)).into())?;
    let mut sockets = vec![resolver, resets::socket()?];
    for (socket, port) in relayed {
        socket.bind_device(Some(OPEN.name.as_bytes()))?;
        sockets.push(listen(socket, (Ipv4Addr::UNSPECIFIED, port).into())?);
    }
    for address in &listeners.loopback {
        let socket = Socket::new(Domain::for_address(*address), Type::STREAM, None);
        match socket.and_then(|socket| listen(socket, *address)) {
            Ok(socket) => sockets.push(socket),
            // The machine has IPv6 turned off.
            Err(_) if address.is_ipv6() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(sockets.into_iter().map(OwnedFd::from).collect())
}

fn new_namespace() -> io::Result<Netlink> {
    #[expect(deprecated, reason = "only unsharing the table of file descriptors is unsound")]
    rustix::thread::unshare(UnshareFlags::NEWNET)?;
    let netlink = Netlink::open()?;
    netlink.set_up(LOOPBACK)?;
    Ok(netlink)
}

fn connect(run: &Netlink, gateway: &Netlink, listeners: &Listeners) -> io::Result<()> {
    for (link, in_run, in_gateway) in LINKS {
        gateway.add_veth(in_gateway, in_run)?;
        gateway.add_address(in_gateway, link.gateway(), 32)?;
        gateway.set_up(in_gateway)?;
        run.add_address(in_run, link.run(), 30)?;
        run.set_up(in_run)?;
        gateway.add_route(Route::Neighbour(link.run(), in_gateway))?;
    }
    gateway.add_route(Route::AllLocal)?;
    let route = |network, prefix, link: Link| {
        run.add_route(Route::Via { network, prefix, gateway: link.gateway() })
    };
    route(Ipv4Addr::UNSPECIFIED, 0, Link::Closed)?;
    route(Link::Open.address(0), Link::PREFIX, Link::Open)?;
    for address in &listeners.addresses {
        route(*address, 32, Link::Open)?;
    }
    Ok(())
}

fn listen(socket: Socket, address: SocketAddr) -> io::Result<Socket> {
    // The machine's default may pace packets, which only slows a link with no wire.
    socket.set_tcp_congestion(b"reno")?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket)
}
