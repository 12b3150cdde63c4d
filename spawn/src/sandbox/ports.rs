//! Free ports for a run that shares the machine's network.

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
