//! Makes a run's connection from the machine's network, through the machine's proxy if it has one.
//!
//! The proxy is asked for the address that was checked. It is given the name only if it refuses
//! addresses, or if the machine can resolve no public name. Its login is added here, so the run
//! never sees that.

use std::io::{self, ErrorKind, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use proofrun_core::http;
use proofrun_core::model::network::{Endpoint, Host};

use super::address::{self, Scope};
use super::refusal::Refusal;
use super::request;

const TIMEOUT: Duration = Duration::from_secs(30);
/// The wait for one address when there is another to try.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

pub enum Outbound {
    /// Carries bytes to the endpoint as they are.
    Stream(TcpStream),
    /// A proxy that takes plain HTTP only as requests for URLs, with the header line of its login.
    HttpProxy { stream: TcpStream, login: String },
}

pub enum Failure {
    Refused(Refusal),
    /// The connection broke, as it would have by hand.
    Io,
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Io
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// `addresses` are those that the rules allowed. `tool_proxy` is the proxy that the run's tool
/// meant to use, which serves if the machine's variables name none.
pub fn connect(
    to: &Endpoint,
    addresses: &[IpAddr],
    tool_proxy: Option<&Endpoint>,
) -> Result<Outbound, Failure> {
    // By hand, a database client ignores the proxy's variables, and so reaches a local service.
    let is_local = |address: &IpAddr| address::scope(*address) != Scope::Public;
    let is_direct = to.host.is_loopback()
        || !matches!(to.port, 80 | 443) && !addresses.is_empty() && addresses.iter().all(is_local);
    let failed = |problem: String| Refusal::Proxy(to.clone(), problem);
    let proxy = if is_direct { None } else { Proxy::choose(to, tool_proxy).map_err(failed)? };
    let Some(proxy) = proxy else {
        let stream = connect_to_any(addresses, to.port).map_err(|_| Refusal::Down(to.clone()))?;
        return Ok(Outbound::Stream(stream));
    };
    let unreachable = |error: io::Error| failed(format!("could not be reached ({error})"));
    let outcome = |status, stream| match status {
        200..=299 => Ok(Outbound::Stream(stream)),
        400..=499 => Err(failed(format!("answered {status}")).into()),
        _ => Err(Refusal::Down(to.clone()).into()),
    };
    // Ask for the very address that was checked. A proxy that forbids this has rules of its own,
    // by name or by port, and is asked by name.
    if let Some(address) = addresses.iter().find(|it| it.is_ipv4()).or(addresses.first()) {
        let checked = Endpoint { host: Host::Address(*address), port: to.port };
        let (status, stream) = proxy.tunnel(&checked).map_err(unreachable)?;
        if !matches!(status, 403 | 405) {
            return outcome(status, stream);
        }
    }
    if to.port == 80 {
        let stream = proxy.open().map_err(unreachable)?;
        return Ok(Outbound::HttpProxy { stream, login: proxy.login });
    }
    let (status, stream) = proxy.tunnel(to).map_err(unreachable)?;
    outcome(status, stream)
}

/// Whether the machine's variables name a proxy for `to`.
pub fn is_proxied(to: &Endpoint) -> bool {
    matches!(Proxy::choose(to, None), Ok(Some(_)))
}

fn connect_to_any(addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
    let mut result = Err(ErrorKind::HostUnreachable.into());
    for (index, address) in addresses.iter().enumerate() {
        let timeout = if index + 1 == addresses.len() { TIMEOUT } else { ATTEMPT_TIMEOUT };
        result = TcpStream::connect_timeout(&SocketAddr::new(*address, port), timeout);
        if result.is_ok() {
            break;
        }
    }
    result
}

struct Proxy {
    endpoint: Endpoint,
    /// A whole header line, or nothing.
    login: String,
}

impl Proxy {
    /// The error completes "the machine's proxy ...", and never holds the login.
    fn choose(to: &Endpoint, tool_proxy: Option<&Endpoint>) -> Result<Option<Self>, String> {
        let invalid = |_| "has an invalid address".to_owned();
        let scheme = if to.port == 80 { "http" } else { "https" };
        let Some(proxy) = http::proxy(&format!("{scheme}://{to}")).map_err(invalid)? else {
            return Ok(tool_proxy.map(|it| Self { endpoint: it.clone(), login: String::new() }));
        };
        if proxy.uri().scheme_str() != Some("http") {
            return Err(
                "is not an `http://` proxy, which is the only kind that runs can use".into()
            );
        }
        let login = proxy.username().map(|user| {
            let pair = format!("{user}:{}", proxy.password().unwrap_or_default());
            format!("proxy-authorization: Basic {}\r\n", BASE64_STANDARD.encode(pair))
        });
        let endpoint = format!("{}:{}", proxy.host(), proxy.port()).parse().map_err(invalid)?;
        Ok(Some(Self { endpoint, login: login.unwrap_or_default() }))
    }

    fn open(&self) -> io::Result<TcpStream> {
        let addresses = match &self.endpoint.host {
            Host::Name(name) => address::lookup(name).unwrap_or_default(),
            Host::Address(address) => vec![*address],
        };
        connect_to_any(&addresses, self.endpoint.port)
    }

    fn tunnel(&self, to: &Endpoint) -> io::Result<(u16, TcpStream)> {
        let mut stream = self.open()?;
        let head = format!("CONNECT {to} HTTP/1.1\r\nhost: {to}\r\n{}\r\n", self.login);
        stream.write_all(head.as_bytes())?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        let (status, _) = request::read_response(&stream)?;
        stream.set_read_timeout(None)?;
        Ok((status, stream))
    }
}
