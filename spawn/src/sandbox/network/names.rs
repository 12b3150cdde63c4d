//! The addresses that one run has been given for each name, and the routes to them.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::net::IpAddr;

use proofrun_core::model::network::Host;

use super::layout::{self, Family, Link};
use super::netlink::{Netlink, Route};
use super::refusal::Refusal;
use super::rules::Resolution;

const MAX_NAMES: usize = 4096;
/// A name can have new addresses each time that it is looked up.
const MAX_ADDRESSES: usize = 65_536;
/// Lower numbers are kept for the ends of the links.
const FIRST_STAND_IN: u16 = 256;

/// A host that a run may mean by an address, with the lookup that gave it that address.
pub type Meaning = (Host, Resolution);

pub struct Names {
    routes: Netlink,
    has_ipv6: bool,
    /// Each name keeps its number for the whole run.
    numbers: BTreeMap<Host, u16>,
    /// An address keeps its names for the whole run too, since programs keep what they looked up.
    /// The latest is last.
    meanings: HashMap<IpAddr, Vec<Meaning>>,
    addresses_given: usize,
}

/// What a run is told of a name.
pub struct Given {
    pub addresses: Vec<IpAddr>,
    /// Whether one of them stands in for real addresses that are unknown, or of no use in a run.
    pub has_stand_in: bool,
}

impl Names {
    /// `routes` belongs to the run's namespace.
    pub fn new(routes: Netlink, has_ipv6: bool) -> Self {
        let (numbers, meanings) = (BTreeMap::new(), HashMap::new());
        Self { routes, has_ipv6, numbers, meanings, addresses_given: 0 }
    }

    /// `reachable` holds the addresses at which the rules allow some port, if they allow any.
    pub fn give(
        &mut self,
        meaning: &Meaning,
        reachable: Option<Vec<IpAddr>>,
    ) -> Result<Given, Refusal> {
        let (host, resolution) = meaning;
        let number = self.number(host)?;
        let link = if reachable.is_some() { Link::Open } else { Link::Closed };
        let mut addresses = reachable.unwrap_or_else(|| resolution.addresses().to_vec());
        addresses.retain(|address| leads_to_gateway(*address));
        let has_ipv6 = self.has_ipv6;
        let has_route = |address: &IpAddr| address.is_ipv4() || has_ipv6;
        let has_stand_in = !addresses.iter().any(has_route);
        if has_stand_in {
            addresses.push(link.address(Family::V4, FIRST_STAND_IN + number));
        }
        for address in addresses.iter().copied().filter(has_route) {
            self.remember(address, meaning)?;
            if link == Link::Open && !has_stand_in {
                self.open(address).map_err(|error| Refusal::Route(host.clone(), error.kind()))?;
            }
        }
        Ok(Given { addresses, has_stand_in })
    }

    /// What a run may mean by an address: each name that was given it, latest first, and then itself.
    pub fn meanings(&self, address: IpAddr) -> Vec<Meaning> {
        let names = self.meanings.get(&address).into_iter().flatten().rev().cloned();
        names.chain([(Host::Address(address), Resolution::Found(vec![address]))]).collect()
    }

    fn number(&mut self, host: &Host) -> Result<u16, Refusal> {
        let next = self.numbers.len();
        if next == MAX_NAMES && !self.numbers.contains_key(host) {
            return Err(Refusal::TooManyNames(MAX_NAMES));
        }
        Ok(*self.numbers.entry(host.clone()).or_insert(next as u16))
    }

    fn remember(&mut self, address: IpAddr, meaning: &Meaning) -> Result<(), Refusal> {
        let names = self.meanings.get_mut(&address);
        let earlier = names.and_then(|names| {
            let index = names.iter().position(|(host, _)| *host == meaning.0)?;
            Some(names.remove(index))
        });
        if earlier.is_none() {
            if self.addresses_given == MAX_ADDRESSES {
                return Err(Refusal::TooManyAddresses(MAX_ADDRESSES));
            }
            self.addresses_given += 1;
        }
        self.meanings.entry(address).or_default().push(meaning.clone());
        Ok(())
    }

    /// This only lets connections reach the relay, which checks each of them.
    fn open(&self, address: IpAddr) -> std::io::Result<()> {
        match self.routes.add_route(Route::host(address, Link::Open)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            result => result,
        }
    }
}

/// Whether an address would mean the same host in a run as it does on the machine.
fn leads_to_gateway(address: IpAddr) -> bool {
    let is_special = match address {
        IpAddr::V4(address) => address.octets()[0] == 0 || address.is_broadcast(),
        IpAddr::V6(address) => address.is_unspecified() || address.is_unicast_link_local(),
    };
    !(is_special
        || address.is_loopback()
        || address.is_multicast()
        || layout::is_on_a_link(address))
}
