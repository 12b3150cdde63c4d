//! Asks the machine's name servers for a record that is not an address.

use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::time::Duration;

use simple_dns::rdata::OPT;
use simple_dns::{Packet, PacketFlag, Question};

use super::layout::Family;

/// The largest message that is safe to send over UDP.
pub const MAX_MESSAGE: u16 = 1232;
/// As many as the C library tries, and for as long as it waits for each.
const MAX_SERVERS: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(5);

/// The first reply, under the id `reply_id`. The query is written afresh, so that the question is
/// all of the run's that leaves the machine.
pub fn ask(question: &Question<'_>, reply_id: u16) -> Option<Vec<u8>> {
    let mut query = Packet::new_query(fastrand::u16(..));
    query.set_flags(PacketFlag::RECURSION_DESIRED);
    query.questions.push(question.clone());
    *query.opt_mut() =
        Some(OPT { opt_codes: Vec::new(), udp_packet_size: MAX_MESSAGE, version: 0 });
    let query = query.build_bytes_vec().ok()?;
    let mut reply = servers().into_iter().find_map(|server| exchange(server, &query))?;
    reply[..2].copy_from_slice(&reply_id.to_be_bytes());
    Some(reply)
}

fn servers() -> Vec<IpAddr> {
    let settings = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let server =
        |line: &str| line.strip_prefix("nameserver")?.split_whitespace().next()?.parse().ok();
    let servers: Vec<_> = settings.lines().filter_map(server).take(MAX_SERVERS).collect();
    if servers.is_empty() { vec![Ipv4Addr::LOCALHOST.into()] } else { servers }
}

fn exchange(server: IpAddr, query: &[u8]) -> Option<Vec<u8>> {
    let socket = UdpSocket::bind((Family::of(server).unspecified(), 0)).ok()?;
    socket.set_read_timeout(Some(TIMEOUT)).ok()?;
    socket.connect((server, 53)).ok()?;
    socket.send(query).ok()?;
    let mut reply = vec![0; MAX_MESSAGE.into()];
    let length = socket.recv(&mut reply).ok()?;
    reply.truncate(length);
    // A message starts with its id.
    reply.starts_with(&query[..2]).then_some(reply)
}
