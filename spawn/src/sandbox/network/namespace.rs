//! Makes a run's network namespace and its gateway.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;

use proofrun_core::{Cause, Error, Result};
use rustix::thread::UnshareFlags;
use socket2::{Domain, Socket, Type};

use super::answers;
use super::layout::{Family, Link, Listeners};
use super::netlink::{LOOPBACK, Netlink, Peer, Route};

const BACKLOG: i32 = 1024;

/// Each link with the names of its end in the run and its end in the gateway.
const LINKS: [(Link, &str, &str); 2] =
    [(Link::Open, "eth0", OPEN), (Link::Closed, "eth1", "closed")];
const OPEN: &str = "open";

/// Moves this process into a new network namespace, and returns the sockets for
/// [`Relay::start`](super::Relay::start), which needs them in this order. There are fewer than 253,
/// so one message can carry them.
///
/// The process must have one thread, be root in its user namespace and have `/proc` mounted. It must
/// close the sockets before it starts a command.
pub fn enter(listeners: &Listeners) -> Result<Vec<OwnedFd>> {
    create(listeners).map_err(|error| {
        let help = match error.raw_os_error() {
            Some(libc::EOPNOTSUPP) => "run `sudo modprobe veth`, or use `--sandbox files`",
            Some(libc::EPERM | libc::EACCES | libc::ENOSPC | libc::EROFS) => {
                "allow network namespaces on this machine, or use `--sandbox files`"
            }
            _ => "use `--sandbox files`, which needs no network of its own",
        };
        Error::new(Cause::Sandbox, format!("could not make the run's network: {error}"), help)
    })
}

fn create(listeners: &Listeners) -> io::Result<Vec<OwnedFd>> {
    // A socket stays in the namespace that it was made in, and keeps that namespace alive.
    let gateway = new_namespace()?;
    // If both ends of a link have the same index, the kernel may take a second to notice that it is
    // up. This pair is never used, and puts the gateway's indexes ahead of the run's.
    gateway.add_veth("spare0", "spare1", Peer::Beside)?;
    // Every packet that goes no further is answered, so that its sender fails at once.
    set("ipv4/icmp_ratemask", "0")?;
    if listeners.has_ipv6 {
        set("ipv6/icmp/ratelimit", "0")?;
    }
    let resolver = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    let any = if listeners.has_ipv6 { Family::V6 } else { Family::V4 }.unspecified();
    let mut relayed = Vec::new();
    for port in &listeners.ports {
        let address = SocketAddr::new(any, *port);
        relayed.push((Socket::new(Domain::for_address(address), Type::STREAM, None)?, address));
    }

    let run = new_namespace()?;
    // Commands have no capabilities, and may still listen on ports below 1024, and ping.
    set("ipv4/ip_unprivileged_port_start", "0")?;
    set("ipv4/ping_group_range", &format!("{0} {0}", rustix::process::getegid().as_raw()))?;
    connect(&run, &gateway, listeners)?;

    resolver.bind(&SocketAddr::new(Link::Open.gateway(Family::V4), 53).into())?;
    let mut sockets = vec![resolver, OwnedFd::from(run).into()];
    for family in listeners.families() {
        sockets.extend(answers::sockets(*family)?);
    }
    for (socket, address) in relayed {
        socket.bind_device(Some(OPEN.as_bytes()))?;
        sockets.push(listen(socket, address)?);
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

/// Changes a setting of the namespace that this process is in.
fn set(name: &str, value: &str) -> io::Result<()> {
    std::fs::write(format!("/proc/sys/net/{name}"), value)
}

fn connect(run: &Netlink, gateway: &Netlink, listeners: &Listeners) -> io::Result<()> {
    for (link, in_run, in_gateway) in LINKS {
        gateway.add_veth(in_gateway, in_run, Peer::WithThisProcess)?;
        let (in_run, in_gateway) = (run.interface(in_run)?, gateway.interface(in_gateway)?);
        gateway.set_up(in_gateway)?;
        run.set_up(in_run)?;
        for &family in listeners.families() {
            gateway.add_address(in_gateway, link.gateway(family), family.bits())?;
            run.add_address(in_run, link.run(family), family.bits() - 2)?;
            gateway.add_route(Route::Neighbour(link.run(family), in_gateway))?;
        }
    }
    for &family in listeners.families() {
        gateway.add_route(Route::AllLocal(family))?;
        run.add_route(Route::Over {
            network: family.unspecified(),
            prefix: 0,
            link: Link::Closed,
        })?;
    }
    let stand_ins = Link::Open.address(Family::V4, 0);
    run.add_route(Route::Over { network: stand_ins, prefix: Link::PREFIX, link: Link::Open })?;
    for address in &listeners.addresses {
        run.add_route(Route::host((*address).into(), Link::Open))?;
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
