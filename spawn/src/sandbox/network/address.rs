//! What kind of address a name has on this machine.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use dns_lookup::{AddrInfoHints, LookupErrorKind, SockType};

const MAX_ADDRESSES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Public,
    /// Private, shared or reserved.
    Private,
    /// Where clouds serve a machine's credentials.
    LinkLocal,
    Loopback,
}

pub fn scope(address: IpAddr) -> Scope {
    match address.to_canonical() {
        IpAddr::V4(address) => scope_v4(address),
        IpAddr::V6(address) => scope_v6(address),
    }
}

fn scope_v4(address: Ipv4Addr) -> Scope {
    match address.octets() {
        [127, ..] | [0, 0, 0, 0] => Scope::Loopback,
        // Azure serves its machines' settings at an address that looks public.
        [169, 254, ..] | [168, 63, 129, 16] => Scope::LinkLocal,
        [0 | 10 | 224..=255, ..]
        | [100, 64..=127, ..]
        | [172, 16..=31, ..]
        | [192, 168, ..]
        | [192, 0, 0 | 2, _]
        | [198, 18 | 19, ..]
        | [198, 51, 100, _]
        | [203, 0, 113, _] => Scope::Private,
        _ => Scope::Public,
    }
}

fn scope_v6(address: Ipv6Addr) -> Scope {
    let carried = |high: u16, low: u16| match scope_v4(Ipv4Addr::from(
        u32::from(high) << 16 | u32::from(low),
    )) {
        Scope::Loopback => Scope::Private,
        scope => scope,
    };
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Scope::Loopback,
        [0xfe80..=0xfebf, ..] => Scope::LinkLocal,
        // NAT64 and 6to4 addresses carry an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
        [0x2001, 0..=0x1ff | 0xdb8, ..] => Scope::Private,
        [0x2000..=0x3ffe, ..] => Scope::Public,
        _ => Scope::Private,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupFailure {
    NoSuchName,
    Temporary,
}

/// Asks the machine's resolver, with its hosts file and search domains.
pub fn lookup(name: &str) -> Result<Vec<IpAddr>, LookupFailure> {
    let hints = AddrInfoHints { socktype: SockType::Stream.into(), ..AddrInfoHints::default() };
    match dns_lookup::getaddrinfo(Some(name), None, Some(hints)) {
        Ok(found) => Ok(found
            .flatten()
            .map(|it| it.sockaddr.ip().to_canonical())
            .take(MAX_ADDRESSES)
            .collect()),
        Err(error) => Err(match error.kind() {
            LookupErrorKind::NoName | LookupErrorKind::NoData => LookupFailure::NoSuchName,
            _ => LookupFailure::Temporary,
        }),
    }
}

/// Whether the hosts file gives a name a loopback address, or the name is the machine's own.
/// Unlike [`lookup`], this tells nobody else the name.
pub fn is_this_machine(name: &str) -> bool {
    let hosts = std::fs::read_to_string("/etc/hosts").unwrap_or_default();
    let lists_it = |line: &str| {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        let address = words.next().and_then(|word| word.parse::<IpAddr>().ok());
        address.is_some_and(|address| address.is_loopback())
            && words.any(|word| word.eq_ignore_ascii_case(name))
    };
    dns_lookup::get_hostname().is_ok_and(|own| own.eq_ignore_ascii_case(name))
        || hosts.lines().any(lists_it)
}

/// Whether the machine has an IPv6 address that is good beyond one link.
pub fn machine_has_ipv6() -> bool {
    let table = std::fs::read_to_string("/proc/thread-self/net/if_inet6").unwrap_or_default();
    // The fourth field is the address's scope.
    table.lines().any(|line| line.split_whitespace().nth(3) == Some("00"))
}

/// Whether a program on the machine listens on a port that its loopback reaches.
pub fn machine_listens_on(port: u16) -> bool {
    let is_listener = |line: &str| {
        let mut fields = line.split_whitespace();
        let (local, state) = (fields.nth(1)?, fields.nth(1)?);
        Some(state == "0A" && local.ends_with(&format!(":{port:04X}")))
    };
    ["/proc/thread-self/net/tcp", "/proc/thread-self/net/tcp6"].into_iter().any(|table| {
        let table = std::fs::read_to_string(table).unwrap_or_default();
        table.lines().any(|line| is_listener(line) == Some(true))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_one_scope_in_every_spelling() {
        for (expected, addresses) in [
            (Scope::Loopback, "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1"),
            (
                Scope::LinkLocal,
                "169.254.0.1 ::ffff:169.254.0.1 64:ff9b::a9fe:1 2002:a9fe:1:: fe80::1",
            ),
            (Scope::Private, "10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 224.0.0.1 0.0.0.1"),
            (Scope::Private, "fd00::1 ::10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2001::1 ff02::1"),
            (Scope::Public, "11.0.0.1 172.32.0.1 100.128.0.1 2600::1 64:ff9b::b00:1"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(scope(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
