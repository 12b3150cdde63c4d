//! Answers a run's DNS queries.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Mutex;

use proofrun_core::model::network::{Host, host_name};
use simple_dns::rdata::RData;
use simple_dns::{
    CLASS, Packet, PacketFlag, QCLASS, QTYPE, Question, RCODE, ResourceRecord, TYPE, header_buffer,
};

use super::address::{self, LookupFailure, Scope};
use super::journal::Journal;
use super::names::Names;
use super::refusal::Refusal;
use super::rules::{Resolution, Rules};
use super::{layout, upstream};
use crate::sync::lock;

const TTL_SECONDS: u32 = 60;

pub struct Resolver<'a> {
    pub rules: &'a Rules,
    pub names: &'a Mutex<Names>,
    pub journal: &'a Mutex<Journal>,
}

enum Found {
    Addresses(Vec<IpAddr>),
    /// A whole reply from the machine's name server.
    Reply(Vec<u8>),
}

impl Resolver<'_> {
    /// The reply to a query, unless it is malformed.
    pub fn reply(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok()?;
        let [question] = &query.questions[..] else { return None };
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions.push(question.clone());
        match self.find(question, query.id()) {
            Ok(Found::Reply(reply)) => return Some(reply),
            Ok(Found::Addresses(addresses)) => {
                reply.answers.extend(addresses.into_iter().filter_map(|it| record(question, it)));
            }
            Err(LookupFailure::NoSuchName) => *reply.rcode_mut() = RCODE::NameError,
            Err(LookupFailure::Temporary) => *reply.rcode_mut() = RCODE::ServerFailure,
        }
        reply.build_bytes_vec_compressed().ok()
    }

    fn find(&self, question: &Question<'_>, id: u16) -> Result<Found, LookupFailure> {
        let name = host_name(&question.qname.to_string()).ok_or(LookupFailure::NoSuchName)?;
        if matches!(question.qtype, QTYPE::TYPE(TYPE::A | TYPE::AAAA)) {
            return self.addresses(Host::Name(name)).map(Found::Addresses);
        }
        let reversed = reversed_address(&name);
        // Servers ask for the name of their own address when they start.
        if reversed
            .is_some_and(|it| address::scope(it) == Scope::Loopback || layout::is_on_a_link(it))
        {
            return Err(LookupFailure::NoSuchName);
        }
        let host = Host::Name(name);
        match self.rules.without_lookup(&host) {
            Some(Resolution::Unlisted) => return Err(self.refuse(Refusal::UnlistedLookup(host))),
            Some(_) => return Ok(Found::Addresses(Vec::new())),
            None => {}
        }
        // These would let a run list the hosts of a private network.
        let is_listing = !matches!(question.qtype, QTYPE::TYPE(_))
            || question.qclass != QCLASS::CLASS(CLASS::IN)
            || reversed.is_some_and(|it| address::scope(it) != Scope::Public);
        if is_listing {
            return Err(self.refuse(Refusal::Record(host)));
        }
        let reply = upstream::ask(question, id).ok_or(LookupFailure::Temporary)?;
        if header_buffer::has_flags(&reply, PacketFlag::TRUNCATION).unwrap_or(true) {
            return Err(self.refuse(Refusal::Record(host)));
        }
        Ok(Found::Reply(reply))
    }

    fn addresses(&self, host: Host) -> Result<Vec<IpAddr>, LookupFailure> {
        let resolution = self.rules.resolve(&host)?;
        if resolution == Resolution::Loopback {
            return Ok(vec![Ipv4Addr::LOCALHOST.into()]);
        }
        let reachable = self.rules.reachable(&host, &resolution);
        let unless_dialled = match resolution {
            Resolution::Unlisted => Refusal::UnlistedLookup(host.clone()),
            _ => Refusal::StandIn(host.clone()),
        };
        let given = lock(self.names).give(&(host.clone(), resolution), reachable);
        let given = given.map_err(|refusal| self.refuse(refusal))?;
        if given.has_stand_in {
            lock(self.journal).gave_stand_in(&host, unless_dialled);
        }
        Ok(given.addresses)
    }

    fn refuse(&self, refusal: Refusal) -> LookupFailure {
        lock(self.journal).record(refusal);
        LookupFailure::Temporary
    }
}

/// The record for an address, if it is of the kind that was asked for.
fn record<'a>(question: &Question<'a>, address: IpAddr) -> Option<ResourceRecord<'a>> {
    let data = match (question.qtype, address) {
        (QTYPE::TYPE(TYPE::A), IpAddr::V4(address)) => RData::A(address.into()),
        (QTYPE::TYPE(TYPE::AAAA), IpAddr::V6(address)) => RData::AAAA(address.into()),
        _ => return None,
    };
    Some(ResourceRecord::new(question.qname.clone(), CLASS::IN, TTL_SECONDS, data))
}

/// The address that a name such as `1.0.0.10.in-addr.arpa` asks about.
fn reversed_address(name: &str) -> Option<IpAddr> {
    if let Some(bytes) = name.strip_suffix(".in-addr.arpa") {
        return Some(
            Ipv4Addr::from_bits(bytes.parse::<Ipv4Addr>().ok()?.to_bits().swap_bytes()).into(),
        );
    }
    let digits: String = name.strip_suffix(".ip6.arpa")?.rsplit('.').collect();
    Some(Ipv6Addr::from_bits(u128::from_str_radix(&digits, 16).ok()?).into())
}
