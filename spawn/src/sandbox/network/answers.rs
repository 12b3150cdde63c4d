//! Sees how the kernel answered a run's packets, most of which no listener hears of.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};

use socket2::{Domain, Protocol, SockFilter, Socket, Type};

use super::layout::Family;

const SYN_ACK: u8 = 0x12;
const RST_ACK: u8 = 0x14;
const HEADERS_BYTES: usize = 192;
const ICMP_HEADER_BYTES: usize = 8;
const IPV6_HEADER_BYTES: usize = 40;

/// How an attempt to reach an address was answered.
pub enum Answer {
    Accepted(SocketAddr),
    Refused(SocketAddr),
    /// A packet that is not TCP went no further than the gateway.
    Undelivered(SocketAddr),
    /// The gateway answered a ping in this host's place.
    Echoed(IpAddr),
    Other,
}

/// Raw sockets that get a copy of each such answer in this namespace. The copy is queued before the
/// program that it is for is woken, so none is missing once that program has ended.
pub fn sockets(family: Family) -> io::Result<[Socket; 2]> {
    use libc::{
        BPF_B, BPF_IMM, BPF_IND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_LDX, BPF_MSH, BPF_RET, BPF_W,
    };
    let step = |code: u32, if_true, if_false, value| {
        SockFilter::new(code as u16, if_true, if_false, value)
    };
    // Only an IPv4 socket is given the IP header.
    let (domain, icmp, skip_ip_header) = match family {
        Family::V4 => (Domain::IPV4, Protocol::ICMPV4, BPF_LDX | BPF_B | BPF_MSH),
        Family::V6 => (Domain::IPV6, Protocol::ICMPV6, BPF_LDX | BPF_W | BPF_IMM),
    };
    let tcp = Socket::new(domain, Type::RAW, Some(Protocol::TCP))?;
    tcp.attach_filter(&[
        step(skip_ip_header, 0, 0, 0),
        // Load the TCP flags.
        step(BPF_LD | BPF_B | BPF_IND, 0, 0, 13),
        step(BPF_JMP | BPF_JEQ, 3, 0, SYN_ACK.into()),
        step(BPF_JMP | BPF_JEQ, 0, 3, RST_ACK.into()),
        // A reset that answers a SYN has the sequence number 0.
        step(BPF_LD | BPF_W | BPF_IND, 0, 0, 4),
        step(BPF_JMP | BPF_JEQ, 0, 1, 0),
        // Keep the headers, or keep nothing.
        step(BPF_RET, 0, 0, HEADERS_BYTES as u32),
        step(BPF_RET, 0, 0, 0),
    ])?;
    Ok([tcp, Socket::new(domain, Type::RAW, Some(icmp))?])
}

/// One of the [`sockets`], which must not block.
pub struct Watcher {
    /// A raw socket is read as one for UDP is.
    pub socket: UdpSocket,
    is_tcp: bool,
}

impl Watcher {
    pub fn new(socket: Socket) -> io::Result<Self> {
        Ok(Self { is_tcp: socket.protocol()? == Some(Protocol::TCP), socket: socket.into() })
    }

    /// The next answer that is waiting.
    pub fn next(&self) -> Option<Answer> {
        let mut buffer = [0; HEADERS_BYTES];
        let (length, sender) = self.socket.recv_from(&mut buffer).ok()?;
        let read = if self.is_tcp { read_tcp } else { read_icmp };
        let message = match sender.ip() {
            IpAddr::V4(_) => after_ipv4_header(&buffer[..length]),
            IpAddr::V6(_) => Some(&buffer[..length]),
        };
        Some(message.and_then(|message| read(sender.ip(), message)).unwrap_or(Answer::Other))
    }
}

fn read_tcp(sender: IpAddr, segment: &[u8]) -> Option<Answer> {
    let by = SocketAddr::new(sender, u16::from_be_bytes(bytes_at(segment, 0)?));
    Some(if *segment.get(13)? == SYN_ACK { Answer::Accepted(by) } else { Answer::Refused(by) })
}

/// An error quotes the start of the packet that caused it.
fn read_icmp(sender: IpAddr, message: &[u8]) -> Option<Answer> {
    let quoted = message.get(ICMP_HEADER_BYTES..)?;
    let (address, transport) = match (Family::of(sender), message[0]) {
        // Echo replies.
        (Family::V4, 0) | (Family::V6, 129) => return Some(Answer::Echoed(sender)),
        // Destination unreachable.
        (Family::V4, 3) => (bytes_at::<4>(quoted, 16)?.into(), after_ipv4_header(quoted)?),
        (Family::V6, 1) => (bytes_at::<16>(quoted, 24)?.into(), quoted.get(IPV6_HEADER_BYTES..)?),
        _ => return None,
    };
    let port = u16::from_be_bytes(bytes_at(transport, 2)?);
    Some(Answer::Undelivered(SocketAddr::new(address, port)))
}

fn after_ipv4_header(packet: &[u8]) -> Option<&[u8]> {
    packet.get(usize::from(packet.first()? & 0xf) * 4..)
}

fn bytes_at<const N: usize>(packet: &[u8], offset: usize) -> Option<[u8; N]> {
    packet.get(offset..)?.first_chunk().copied()
}
