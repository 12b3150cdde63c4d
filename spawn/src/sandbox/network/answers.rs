//! Sees the connections that the kernel refused in a run, which no listener hears of.

use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddrV4};

use socket2::{Domain, Protocol, SockFilter, Socket, Type};

const SYN_ACK: u8 = 0x12;
const RST_ACK: u8 = 0x14;

/// How an attempt to connect to an address was answered.
pub enum Answer {
    Accepted(SocketAddrV4),
    Refused(SocketAddrV4),
}

/// A raw socket that gets a copy of each such answer in this namespace. The copy is queued before
/// the program that connected is woken, so none is missing once that program has ended.
pub fn socket() -> io::Result<Socket> {
    use libc::{BPF_B, BPF_IND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_LDX, BPF_MSH, BPF_RET, BPF_W};
    let step = |code: u32, if_true, if_false, value| {
        SockFilter::new(code as u16, if_true, if_false, value)
    };
    let socket = Socket::new(Domain::IPV4, Type::RAW, Some(Protocol::TCP))?;
    socket.attach_filter(&[
        // Skip the IP header, and load the TCP flags.
        step(BPF_LDX | BPF_B | BPF_MSH, 0, 0, 0),
        step(BPF_LD | BPF_B | BPF_IND, 0, 0, 13),
        step(BPF_JMP | BPF_JEQ, 3, 0, SYN_ACK.into()),
        step(BPF_JMP | BPF_JEQ, 0, 3, RST_ACK.into()),
        // A reset that answers a SYN has the sequence number 0.
        step(BPF_LD | BPF_W | BPF_IND, 0, 0, 4),
        step(BPF_JMP | BPF_JEQ, 0, 1, 0),
        // Keep the headers, or keep nothing.
        step(BPF_RET, 0, 0, 128),
        step(BPF_RET, 0, 0, 0),
    ])?;
    Ok(socket)
}

/// The next answer that is waiting on a socket that does not block.
pub fn next(mut socket: &Socket) -> Option<Answer> {
    let mut packet = [0; 128];
    socket.read(&mut packet).ok().filter(|length| *length > 0)?;
    let tcp = &packet[usize::from(packet[0] & 0xf) * 4..];
    let source = Ipv4Addr::new(packet[12], packet[13], packet[14], packet[15]);
    let source = SocketAddrV4::new(source, u16::from_be_bytes([tcp[0], tcp[1]]));
    Some(if tcp[13] == SYN_ACK { Answer::Accepted(source) } else { Answer::Refused(source) })
}
