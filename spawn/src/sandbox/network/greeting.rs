//! Reads which host a web client asks for, and leaves its bytes in the socket.
//!
//! The client can say anything, so this only ever chooses among hosts that are allowed already.

use std::net::TcpStream;
use std::time::{Duration, Instant};

use proofrun_core::model::network::Host;
use rustls::server::Acceptor;

use super::request::{MAX_HEAD, MAX_HEADERS};

/// A web client speaks first, and at once. Another kind of client may wait for its server.
const PATIENCE: Duration = Duration::from_secs(2);
/// The wait for the rest of a greeting that has begun.
const PAUSE: Duration = Duration::from_millis(2);
/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 22;

enum Greeting {
    Partial,
    Whole(Option<Host>),
}

/// The server's name in a TLS hello, or the `Host` of an HTTP request.
pub fn host(client: &TcpStream) -> Option<Host> {
    client.set_read_timeout(Some(PATIENCE)).ok()?;
    let host = wait_for_host(client);
    client.set_read_timeout(None).ok()?;
    host
}

fn wait_for_host(client: &TcpStream) -> Option<Host> {
    let started = Instant::now();
    let mut buffer = vec![0; MAX_HEAD];
    while started.elapsed() < PATIENCE {
        let length = client.peek(&mut buffer).ok()?;
        let bytes = &buffer[..length];
        let greeting = if *bytes.first()? == TLS_HANDSHAKE { tls(bytes) } else { http(bytes) };
        match greeting {
            Greeting::Whole(host) => return host,
            Greeting::Partial => std::thread::sleep(PAUSE),
        }
    }
    None
}

fn tls(mut bytes: &[u8]) -> Greeting {
    let mut acceptor = Acceptor::default();
    while acceptor.read_tls(&mut bytes).is_ok_and(|length| length > 0) {
        match acceptor.accept() {
            Ok(Some(accepted)) => {
                return Greeting::Whole(
                    accepted.client_hello().server_name().and_then(Host::parse),
                );
            }
            Ok(None) => {}
            Err(_) => return Greeting::Whole(None),
        }
    }
    Greeting::Partial
}

fn http(bytes: &[u8]) -> Greeting {
    let mut headers = vec![httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    if request.parse(bytes).is_ok_and(|status| status.is_partial()) {
        return Greeting::Partial;
    }
    let header = request.headers.iter().find(|it| it.name.eq_ignore_ascii_case("host"));
    let authority = header.and_then(|it| str::from_utf8(it.value).ok());
    Greeting::Whole(authority.and_then(|it| Host::parse(it.split(':').next()?)))
}
