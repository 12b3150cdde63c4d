//! Serves one connection from a run.

use std::io::{self, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Mutex;

use proofrun_core::http;
use proofrun_core::model::network::Endpoint;

use super::destination::Destination;
use super::journal::Journal;
use super::outbound::{self, Failure, Outbound};
use super::refusal::Refusal;
use super::request::{self, Request};
use super::rules::Rules;
use super::traffic::Traffic;
use crate::sync::lock;

pub struct Connection<'a> {
    pub client: &'a TcpStream,
    /// The address that the run connected to.
    pub dialled: SocketAddr,
    pub rules: &'a Rules,
    pub journal: &'a Mutex<Journal>,
    pub traffic: &'a Traffic,
}

impl Connection<'_> {
    /// Returns the server to join the client to, or nothing if the client has been answered.
    pub fn serve(&self, destination: &Destination) -> Result<Option<TcpStream>, Failure> {
        let Destination { to, addresses } = destination;
        self.traffic.note(to, self.rules);
        if self.rules.is_proxy(to) {
            lock(self.journal).settled(self.dialled);
            return self.serve_as_proxy(to);
        }
        self.carry(to, outbound::connect(to, addresses, None)?, None)
    }

    /// Answers a tool whose settings name a proxy. The real one would reach any address for it.
    fn serve_as_proxy(&self, proxy: &Endpoint) -> Result<Option<TcpStream>, Failure> {
        let request = Request::read(self.client)?;
        let is_tunnel = request.method == "CONNECT";
        let to = if is_tunnel { request.target.parse() } else { http::endpoint(&request.target) };
        let to = to.map_err(|_| Failure::Io)?;
        self.traffic.note(&to, self.rules);
        lock(self.journal).dialled(&to.host);
        let resolution = self.rules.resolve(&to.host).map_err(|_| Failure::Io)?;
        let addresses = self.rules.check(&to, &resolution)?;
        let outbound = outbound::connect(&to, &addresses, Some(proxy))?;
        if is_tunnel {
            (&mut &*self.client).write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        }
        self.carry(&to, outbound, (!is_tunnel).then_some(request))
    }

    /// `request` is one that has been read from the client already.
    fn carry(
        &self,
        to: &Endpoint,
        outbound: Outbound,
        request: Option<Request>,
    ) -> Result<Option<TcpStream>, Failure> {
        lock(self.journal).reached(self.dialled, to);
        lock(self.journal).settled(self.dialled);
        match (outbound, request) {
            (Outbound::Stream(server), None) => return Ok(Some(server)),
            (Outbound::Stream(server), Some(request)) => {
                self.exchange(&request, &server, request.path(), to, "")?;
            }
            (Outbound::HttpProxy { stream, login }, request) => {
                let request = request.map_or_else(|| Request::read(self.client), Ok)?;
                // The response to TRACE repeats the request, which would show the run the login.
                if request.method.eq_ignore_ascii_case("TRACE") {
                    let problem = "has a login, which TRACE would show".into();
                    return Err(Refusal::Proxy(to.clone(), problem).into());
                }
                let url = format!("http://{}{}", authority(to), request.path());
                self.exchange(&request, &stream, &url, to, &login)?;
            }
        }
        Ok(None)
    }

    /// Passes on one request. The response is copied meanwhile, as it may start before the body ends.
    fn exchange(
        &self,
        request: &Request,
        server: &TcpStream,
        target: &str,
        to: &Endpoint,
        login: &str,
    ) -> io::Result<()> {
        let mut client = self.client;
        let extra = &format!("host: {}\r\n{login}", authority(to));
        std::thread::scope(|scope| {
            std::thread::Builder::new().spawn_scoped(scope, move || {
                // The server may still answer a request that it did not read whole.
                let _ = request.forward(client, server, target, extra);
                // The client closes, or the run ends. Either way the response is no longer wanted.
                let _ = io::copy(&mut { client }, &mut io::sink());
                let _ = server.shutdown(Shutdown::Both);
            })?;
            let copied = if login.is_empty() {
                io::copy(&mut { server }, &mut client).map(drop)
            } else {
                request::copy_without_error_page(server, client, |status| {
                    let problem =
                        format!("answered {status} with a page that could show its login");
                    lock(self.journal).record(Refusal::Proxy(to.clone(), problem));
                })
            };
            let _ = client.shutdown(Shutdown::Both);
            copied
        })
    }
}

fn authority(to: &Endpoint) -> String {
    if to.port == 80 { to.host.to_string() } else { to.to_string() }
}
