//! Decides what runs may reach.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::OnceLock;

use proofrun_core::http;
use proofrun_core::model::network::{Endpoint, Host, Hosts};
use proofrun_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::address::{self, LookupFailure, Scope};
use super::layout::Listeners;
use super::refusal::Refusal;
use super::registries;

pub const WEB_PORTS: [u16; 2] = [80, 443];
/// Linux passes at most 253 file descriptors in one message.
const MAX_LISTENERS: usize = 200;

/// What [`Rules`] are made from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Access {
    pub hosts: Hosts,
    /// The policy's services and the input's.
    pub services: Vec<Endpoint>,
    /// The preview's URL.
    pub preview: Option<String>,
    /// The URLs of the registries and mirrors that the machine's settings name.
    pub registries: Vec<String>,
    /// The URLs of the proxies that the run's settings name. The relay answers in their place, so
    /// a tool that uses one is held to the same rules.
    pub proxies: Vec<String>,
    /// A `PATH` on which to find the machine's package tools, with no folder of the repository.
    pub tool_path: String,
}

/// The runs of one verification share these, so that the package tools are asked only once.
pub struct Rules {
    hosts: Hosts,
    /// Reachable whatever their address: services, the preview and the registries in settings.
    named: BTreeSet<Endpoint>,
    /// The services and the preview.
    services: Vec<Endpoint>,
    registries: Vec<Endpoint>,
    proxies: Vec<Endpoint>,
    tool_path: String,
    has_ipv6: bool,
    registry_addresses: OnceLock<BTreeSet<IpAddr>>,
    resolves_public_names: OnceLock<bool>,
}

/// What is known of a host before any connection to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// It means the local machine, which in a run is the run.
    Loopback,
    /// It was not looked up, because a lookup would itself carry data out.
    Unlisted,
    /// The addresses are empty if only the machine's proxy can resolve it.
    Found(Vec<IpAddr>),
}

impl Resolution {
    pub fn addresses(&self) -> &[IpAddr] {
        match self {
            Self::Found(addresses) => addresses,
            Self::Loopback | Self::Unlisted => &[],
        }
    }
}

impl Rules {
    pub fn new(access: Access) -> Result<Self> {
        // Settings may also name folders and other schemes, which need no relay.
        let endpoints = |urls: &[String]| -> Vec<_> {
            urls.iter().filter_map(|url| http::endpoint(url).ok()).collect()
        };
        let preview = access.preview.as_deref().map(http::endpoint).transpose()?;
        let mut registries = endpoints(&access.registries);
        // Maven's stock settings name a mirror at 0.0.0.0, which is meant to lead nowhere.
        registries.retain(|it| !matches!(it.host, Host::Address(to) if to.is_unspecified()));
        let services: Vec<_> = access.services.into_iter().chain(preview).collect();
        let rules = Self {
            hosts: access.hosts,
            named: services.iter().chain(&registries).cloned().collect(),
            services,
            registries,
            proxies: endpoints(&access.proxies),
            tool_path: access.tool_path,
            has_ipv6: address::machine_has_ipv6(),
            registry_addresses: OnceLock::new(),
            resolves_public_names: OnceLock::new(),
        };
        let Listeners { ports, loopback, .. } = rules.listeners();
        if ports.len() + loopback.len() > MAX_LISTENERS {
            return Err(Error::input(
                format!("the services and registries need more than {MAX_LISTENERS} listeners"),
                "name fewer of them",
            ));
        }
        Ok(rules)
    }

    pub(super) fn is_service(&self, to: &Endpoint) -> bool {
        let is_same_host =
            |host: &Host| *host == to.host || host.is_loopback() && to.host.is_loopback();
        self.services.iter().any(|it| it.port == to.port && is_same_host(&it.host))
    }

    /// The argument for [`enter`](super::enter).
    pub fn listeners(&self) -> Listeners {
        let mut listeners =
            Listeners { ports: WEB_PORTS.into(), has_ipv6: self.has_ipv6, ..Listeners::default() };
        for Endpoint { host, port } in self.named.iter().chain(&self.proxies) {
            if host.is_loopback() {
                let addresses = loopback_addresses(host).into_iter();
                listeners.loopback.extend(addresses.map(|it| std::net::SocketAddr::new(it, *port)));
                continue;
            }
            listeners.ports.insert(*port);
            if let Host::Address(IpAddr::V4(address)) = host {
                listeners.addresses.insert(*address);
            }
        }
        listeners
    }

    /// The endpoint for which the relay listens at an address of the run's loopback.
    pub(super) fn on_loopback(&self, address: IpAddr, port: u16) -> Option<&Endpoint> {
        self.named.iter().chain(&self.proxies).find(|it| {
            it.port == port
                && it.host.is_loopback()
                && loopback_addresses(&it.host).contains(&address)
        })
    }

    pub(super) fn is_proxy(&self, endpoint: &Endpoint) -> bool {
        self.proxies.contains(endpoint) && !self.named.contains(endpoint)
    }

    /// What a host is, if no name server needs to be asked about it, or may be.
    pub(super) fn without_lookup(&self, host: &Host) -> Option<Resolution> {
        match host {
            _ if host.is_loopback() => Some(Resolution::Loopback),
            Host::Address(address) => Some(Resolution::Found(vec![*address])),
            _ if self.names(host) => None,
            Host::Name(name) if address::is_this_machine(name) => Some(Resolution::Loopback),
            Host::Name(name) => (!self.hosts.allows(name)).then_some(Resolution::Unlisted),
        }
    }

    pub(super) fn resolve(&self, host: &Host) -> Result<Resolution, LookupFailure> {
        if let Some(resolution) = self.without_lookup(host) {
            return Ok(resolution);
        }
        let (name, is_named) = (&host.to_string(), self.names(host));
        match address::lookup(name) {
            Ok(found)
                if !is_named && found.iter().all(|it| address::scope(*it) == Scope::Loopback) =>
            {
                Ok(Resolution::Loopback)
            }
            Ok(found) => Ok(Resolution::Found(found)),
            Err(_) if self.only_proxy_resolves(name, is_named) => Ok(Resolution::Found(Vec::new())),
            Err(failure) => Err(failure),
        }
    }

    /// The addresses at which some port of a host can be reached, unless none can.
    pub(super) fn reachable(&self, host: &Host, resolution: &Resolution) -> Option<Vec<IpAddr>> {
        if self.names(host) {
            return Some(resolution.addresses().to_vec());
        }
        self.check(&Endpoint { host: host.clone(), port: 443 }, resolution).ok()
    }

    /// The addresses at which a connection to `to` may be made.
    pub(super) fn check(
        &self,
        to: &Endpoint,
        resolution: &Resolution,
    ) -> Result<Vec<IpAddr>, Refusal> {
        let is_named = self.named.contains(to);
        let (name, found) = match (&to.host, resolution) {
            (_, Resolution::Found(found)) if is_named => return Ok(found.clone()),
            (host, Resolution::Loopback) if is_named => return Ok(loopback_addresses(host)),
            (_, Resolution::Loopback) => {
                return Err(Refusal::NotPublic(to.clone(), Ipv4Addr::LOCALHOST.into()));
            }
            (Host::Address(_), _) => return Err(Refusal::Literal(to.clone())),
            _ if !WEB_PORTS.contains(&to.port) => return Err(Refusal::Port(to.clone())),
            (_, Resolution::Unlisted) => return Err(Refusal::Unlisted(to.clone())),
            (Host::Name(name), Resolution::Found(found)) => (name, found),
        };
        if !self.hosts.allows(name) {
            return Err(Refusal::Unlisted(to.clone()));
        }
        let is_allowed = |address: &IpAddr| match address::scope(*address) {
            Scope::Public => true,
            Scope::Private => self.registry_addresses().contains(address),
            Scope::LinkLocal | Scope::Loopback => false,
        };
        let allowed: Vec<_> = found.iter().copied().filter(is_allowed).collect();
        match found.first() {
            Some(first) if allowed.is_empty() => Err(Refusal::NotPublic(to.clone(), *first)),
            _ => Ok(allowed),
        }
    }

    fn names(&self, host: &Host) -> bool {
        self.named.iter().chain(&self.proxies).any(|endpoint| endpoint.host == *host)
    }

    /// A registry often serves its files under a second name, so its whole address is allowed.
    /// A registry on another port says nothing about what ports 80 and 443 serve there.
    fn registry_addresses(&self) -> &BTreeSet<IpAddr> {
        self.registry_addresses.get_or_init(|| {
            let asked = registries::ask_tools(&self.tool_path);
            let all = asked.iter().chain(&self.registries);
            let addresses = |registry: &Endpoint| match &registry.host {
                Host::Name(name) => address::lookup(name).unwrap_or_default(),
                Host::Address(address) => vec![*address],
            };
            all.filter(|registry| WEB_PORTS.contains(&registry.port)).flat_map(addresses).collect()
        })
    }

    /// Behind some proxies the machine can resolve no public name. Only there is a name passed on
    /// unchecked. Elsewhere a name's owner could avoid the check by failing the first lookup.
    fn only_proxy_resolves(&self, name: &str, is_named: bool) -> bool {
        let is_proxied = |scheme| matches!(http::proxy(&format!("{scheme}://{name}")), Ok(Some(_)));
        let resolves_public_names =
            || *self.resolves_public_names.get_or_init(|| address::lookup("example.com").is_ok());
        (is_proxied("https") || is_proxied("http") || !self.proxies.is_empty())
            && (is_named || name.contains('.') && !resolves_public_names())
    }
}

/// `localhost`, `127.0.0.1` and `::1` stand for each other, since tools differ in which they try.
fn loopback_addresses(host: &Host) -> Vec<IpAddr> {
    match host {
        Host::Address(IpAddr::V4(other))
            if other.is_loopback() && *other != Ipv4Addr::LOCALHOST =>
        {
            vec![(*other).into()]
        }
        _ => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
    }
}
