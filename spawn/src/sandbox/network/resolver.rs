//! Reads a run's DNS queries and writes the replies.

use std::net::Ipv4Addr;

use proofrun_core::model::network::{Host, host_name};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use super::address::LookupFailure;

const TTL_SECONDS: u32 = 60;

/// The reply to a query, unless it is malformed. A name has one IPv4 address and no other record.
pub fn reply(
    query: &[u8],
    address_of: impl FnOnce(Host) -> Result<Ipv4Addr, LookupFailure>,
) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok()?;
    let [question] = &query.questions[..] else { return None };
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());
    let name = host_name(&question.qname.to_string()).ok_or(LookupFailure::NoSuchName);
    match name.map(Host::Name).and_then(address_of) {
        Ok(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
            let (name, data) = (question.qname.clone(), RData::A(address.into()));
            reply.answers.push(ResourceRecord::new(name, CLASS::IN, TTL_SECONDS, data));
        }
        Ok(_) => {}
        Err(LookupFailure::NoSuchName) => *reply.rcode_mut() = RCODE::NameError,
        Err(LookupFailure::Temporary) => *reply.rcode_mut() = RCODE::ServerFailure,
    }
    reply.build_bytes_vec_compressed().ok()
}
