//! Decides where a connection goes, from the address that the run dialled.
//!
//! Several names may share that address. The connection is allowed if the rules allow one of them
//! on that port, which opens nothing that the run could not have reached under that name.

use std::net::{IpAddr, SocketAddr, TcpStream};

use proofrun_core::model::network::Endpoint;

use super::names::Meaning;
use super::refusal::Refusal;
use super::rules::{Rules, WEB_PORTS};
use super::{greeting, outbound};

pub struct Destination {
    pub to: Endpoint,
    /// Those that the rules allow, in the order in which to try them.
    pub addresses: Vec<IpAddr>,
}

/// Each of the `meanings` of `dialled` that the rules allow. If there is none, the error is why the
/// first is refused.
pub fn allowed(
    rules: &Rules,
    dialled: SocketAddr,
    meanings: &[Meaning],
) -> Result<Vec<Destination>, Refusal> {
    let mut allowed = Vec::new();
    let mut first_refusal = None;
    for meaning in meanings {
        match check(rules, dialled, meaning) {
            Ok(destination) => allowed.push(destination),
            Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
        }
    }
    match first_refusal {
        Some(refusal) if allowed.is_empty() => Err(refusal),
        _ => Ok(allowed),
    }
}

fn check(rules: &Rules, dialled: SocketAddr, meaning: &Meaning) -> Result<Destination, Refusal> {
    let (host, resolution) = meaning;
    let to = Endpoint { host: host.clone(), port: dialled.port() };
    if rules.is_proxy(&to) {
        return Ok(Destination { to, addresses: Vec::new() });
    }
    let mut addresses = rules.check(&to, resolution)?;
    // A stand-in is none of the name's own addresses, and means any of them.
    if resolution.addresses().contains(&dialled.ip()) {
        let Some(index) = addresses.iter().position(|it| *it == dialled.ip()) else {
            return Err(Refusal::NotPublic(to, dialled.ip()));
        };
        addresses[..=index].rotate_right(1);
    }
    Ok(Destination { to, addresses })
}

/// The one of the `allowed` destinations that the client means.
pub fn choose(mut allowed: Vec<Destination>, client: &TcpStream) -> Option<Destination> {
    // The name matters only to a proxy, which may be asked by name or be skipped for some names.
    let name_matters =
        |it: &Destination| WEB_PORTS.contains(&it.to.port) && outbound::is_proxied(&it.to);
    if allowed.len() > 1
        && allowed.iter().any(name_matters)
        && let Some(host) = greeting::host(client)
        && let Some(index) = allowed.iter().position(|it| it.to.host == host)
    {
        return Some(allowed.swap_remove(index));
    }
    // An address that only some of the names have may be the wrong server.
    let mut allowed = allowed.into_iter();
    let mut latest = allowed.next()?;
    for other in allowed {
        latest.addresses.retain(|address| other.addresses.contains(address));
    }
    Some(latest)
}
