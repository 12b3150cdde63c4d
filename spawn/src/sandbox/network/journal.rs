//! What happened on a run's network during one command, and which of it the command was refused.
//!
//! Wherever a run's network did not behave as the machine's would have, the command gets a refusal,
//! so that nobody is blamed for its failure. What the command made up for is left out, since a
//! refusal would hide a real failure: a host that came up later, or QUIC that fell back to TCP.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use proofrun_core::model::network::{Endpoint, Host};

use super::address;
use super::refusal::Refusal;

const MAX_REFUSALS: usize = 20;
/// Of each other thing that is noted, so that a run cannot fill the worker's memory.
const MAX_NOTED: usize = 4096;

#[derive(Default)]
pub struct Journal {
    command: Command,
    /// Ports of the run's loopback that have ever accepted a connection, and so are the run's own.
    own_ports: BTreeSet<u16>,
}

#[derive(Default)]
struct Command {
    refusals: Vec<Refusal>,
    /// Each name that was given a stand-in and not dialled since, as by a program that refuses
    /// reserved addresses, with what to say of it.
    undialled: Vec<(Host, Refusal)>,
    /// Where the relay's listeners accepted a connection.
    accepted: Vec<(SocketAddr, Endpoint)>,
    /// Where the relay has since connected, or failed to.
    settled: BTreeSet<SocketAddr>,
    /// Each address that the relay connected for, with what it took that to mean.
    reached: BTreeSet<(SocketAddr, Endpoint)>,
    /// The same, for the packets that were not TCP.
    undelivered: BTreeSet<(SocketAddr, Endpoint)>,
    /// Ports of the run's loopback that refused a connection.
    closed_ports: BTreeSet<u16>,
}

impl Journal {
    pub fn record(&mut self, refusal: Refusal) {
        let refusals = &mut self.command.refusals;
        if refusals.len() < MAX_NOTED && !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
    }

    /// `refusal` stands unless the command goes on to dial the host.
    pub fn gave_stand_in(&mut self, host: &Host, refusal: Refusal) {
        let undialled = &mut self.command.undialled;
        if undialled.len() < MAX_NOTED && undialled.iter().all(|(other, _)| other != host) {
            undialled.push((host.clone(), refusal));
        }
    }

    pub fn dialled(&mut self, host: &Host) {
        self.command.undialled.retain(|(other, _)| other != host);
    }

    /// The run has been told that it is connected to `to`, before the relay knows whether it can be.
    pub fn accepted(&mut self, dialled: SocketAddr, to: Endpoint) {
        let accepted = &mut self.command.accepted;
        if accepted.len() < MAX_NOTED && accepted.iter().all(|(other, _)| *other != dialled) {
            accepted.push((dialled, to));
        }
    }

    pub fn settled(&mut self, dialled: SocketAddr) {
        if self.command.settled.len() < MAX_NOTED {
            self.command.settled.insert(dialled);
        }
    }

    pub fn reached(&mut self, dialled: SocketAddr, to: &Endpoint) {
        self.command.refusals.retain(|it| !matches!(it, Refusal::Down(down) if down == to));
        if self.command.reached.len() < MAX_NOTED {
            self.command.reached.insert((dialled, to.clone()));
        }
    }

    /// The refusal stands unless the command also reaches that host, or that address, over TCP.
    pub fn undelivered(&mut self, dialled: SocketAddr, to: Endpoint) {
        if self.command.undelivered.len() < MAX_NOTED {
            self.command.undelivered.insert((dialled, to.clone()));
        }
        self.record(Refusal::NotTcp(to));
    }

    pub fn loopback_accepted(&mut self, port: u16) {
        self.own_ports.insert(port);
    }

    pub fn loopback_refused(&mut self, port: u16) {
        self.command.closed_ports.insert(port);
    }

    /// The hosts that the relay is still trying to reach.
    pub fn unsettled(&self) -> impl Iterator<Item = &Endpoint> {
        let Command { accepted, settled, .. } = &self.command;
        accepted.iter().filter(|(dialled, _)| !settled.contains(dialled)).map(|(_, to)| to)
    }

    /// Ends the command, and returns its refusals in order and without repeats.
    pub fn take(&mut self) -> Vec<Refusal> {
        for to in self.unsettled().cloned().collect::<Vec<_>>() {
            self.record(Refusal::Down(to));
        }
        let command = std::mem::take(&mut self.command);
        // Names can share an address, which then means whichever was looked up last.
        let fell_back = |it: &Refusal| {
            let Refusal::NotTcp(to) = it else { return false };
            command.reached.iter().any(|(dialled, reached)| {
                reached == to || command.undelivered.contains(&(*dialled, to.clone()))
            })
        };
        let refusals = command.refusals.into_iter().filter(|it| !fell_back(it));
        let undialled = command.undialled.into_iter().map(|(_, refusal)| refusal);
        let on_the_machine = command.closed_ports.into_iter().take(MAX_REFUSALS);
        let on_the_machine = on_the_machine
            .filter(|port| !self.own_ports.contains(port) && address::machine_listens_on(*port))
            .map(Refusal::MachineLoopback);
        refusals.chain(undialled).chain(on_the_machine).take(MAX_REFUSALS).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_is_made_up_for_by_a_connection_to_its_host_or_to_its_address() {
        for (dialled, taken_for, is_refused) in [
            ("192.0.2.1:443", "other.test:443", false),
            ("192.0.2.2:443", "one.test:443", false),
            ("192.0.2.2:443", "other.test:443", true),
            ("192.0.2.1:80", "one.test:80", true),
        ] {
            let mut journal = Journal::default();
            journal.undelivered("192.0.2.1:443".parse().unwrap(), "one.test:443".parse().unwrap());
            journal.reached(dialled.parse().unwrap(), &taken_for.parse().unwrap());
            assert_eq!(!journal.take().is_empty(), is_refused, "{dialled} as {taken_for}");
        }
    }
}
