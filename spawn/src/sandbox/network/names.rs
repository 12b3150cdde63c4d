//! The address that stands for each name in one run.

use std::net::Ipv4Addr;

use proofrun_core::model::network::Host;

use super::layout::Link;
use super::refusal::Refusal;
use super::rules::Resolution;

const MAX_NAMES: usize = 4096;
/// Lower numbers are kept for the ends of the links.
const FIRST: u16 = 256;

/// A name keeps its number for the whole run, with the result of its latest lookup.
#[derive(Default)]
pub struct Names(Vec<(Host, Resolution)>);

impl Names {
    pub fn assign(
        &mut self,
        host: Host,
        resolution: Resolution,
        link: Link,
    ) -> Result<Ipv4Addr, Refusal> {
        let index = self.0.iter().position(|(known, _)| *known == host).unwrap_or(self.0.len());
        match self.0.get_mut(index) {
            Some(entry) => entry.1 = resolution,
            None if index == MAX_NAMES => return Err(Refusal::TooManyNames(MAX_NAMES)),
            None => self.0.push((host, resolution)),
        }
        Ok(link.address(FIRST + index as u16))
    }

    /// What a run means by an address. One that no name was given means itself.
    pub fn meaning(&self, address: Ipv4Addr) -> (Host, Resolution) {
        let index = Link::number(address).and_then(|number| number.checked_sub(FIRST));
        match index.and_then(|index| self.0.get(usize::from(index))) {
            Some(entry) => entry.clone(),
            None => (Host::Address(address.into()), Resolution::Found(vec![address.into()])),
        }
    }
}
