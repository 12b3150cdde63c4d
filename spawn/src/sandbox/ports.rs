//! Free ports for a run, and noticing a server that ignored them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::ops::Range;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use proofrun_core::{Error, Result};

/// Below the range that Linux gives to outgoing connections and to servers that ask for any port.
const OURS: Range<u16> = 20_000..32_768;

/// A port that was free, and that no other run on this machine gets while this is held.
pub struct Port {
    pub number: u16,
    _claim: UnixDatagram,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        let attempt = |_| {
            let number = fastrand::u16(OURS);
            let _claim = UnixDatagram::bind_addr(&claim(number)?).ok()?;
            TcpListener::bind(("0.0.0.0", number)).ok().map(|_| Self { number, _claim })
        };
        (0..1000).find_map(attempt).ok_or_else(|| Error::system("there is no free TCP port"))
    }
}

fn claim(port: u16) -> Option<SocketAddr> {
    SocketAddr::from_abstract_name(format!("proofrun-port-{port}")).ok()
}

/// The ports with a server that chose its own number.
pub fn fixed_listeners() -> BTreeSet<u16> {
    let claimed = |port| {
        let probe = UnixDatagram::unbound().ok().zip(claim(port));
        probe.is_some_and(|(socket, name)| socket.connect_addr(&name).is_ok())
    };
    let listener = |line: String| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let port = fields.get(1)?.rsplit(':').next()?;
        u16::from_str_radix(port, 16).ok().filter(|_| fields.get(3) == Some(&"0A"))
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    // Each table lists its listeners first.
    tables
        .flat_map(|table| {
            BufReader::new(table).lines().map_while(Result::ok).skip(1).map_while(listener)
        })
        .filter(|&port| port < OURS.end && !claimed(port))
        .collect()
}
