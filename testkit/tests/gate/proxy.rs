//! A company's network: a proxy that opens TLS with certificates from a private CA.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::scene::{GateCmd, Scene};

/// A reserved name, which only the proxy is ever asked for.
const HOST: &str = "github.invalid";

/// Puts the fake behind a new proxy, and returns the proxy's address.
#[expect(deprecated, reason = "the provider that the binaries use")]
fn start_proxy(pr: &Scene) -> String {
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let script = format!(
        "for ca in ca other; do {new} -subj /CN=$ca -keyout $ca.key -out $ca.pem; done
         {new} -subj /CN={HOST} -CA ca.pem -CAkey ca.key -keyout host.key -out host.pem \
           -addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE"
    );
    pr.world.sh(&script).exits(0);
    let certificate = CertificateDer::from_pem_file(pr.world.path("host.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(pr.world.path("host.key")).unwrap();
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![certificate], key).unwrap());

    let origin = std::mem::replace(&mut pr.github.state().origin, format!("https://{HOST}"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (config, fake) = (Arc::clone(&config), origin.replace("http://", ""));
            thread::spawn(move || relay(client, config, &fake));
        }
    });
    address
}

fn head(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head)? > 0 {}
    Ok(head)
}

fn relay(mut client: TcpStream, config: Arc<ServerConfig>, fake: &str) -> io::Result<()> {
    assert!(head(&mut BufReader::new(&client))?.starts_with(&format!("CONNECT {HOST}:443 ")));
    client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
    let mut tls = BufReader::new(StreamOwned::new(ServerConnection::new(config).unwrap(), client));
    let (request, mut upstream) = (head(&mut tls)?, TcpStream::connect(fake)?);
    let length = request
        .to_lowercase()
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    io::copy(&mut request.as_bytes().chain(tls.by_ref().take(length.unwrap_or(0))), &mut upstream)?;
    io::copy(&mut upstream, tls.get_mut())?;
    tls.get_mut().conn.send_close_notify();
    tls.get_mut().flush()
}

#[test]
fn a_private_ca_is_trusted_when_named_and_never_otherwise() {
    let pr = Scene::new();
    pr.github.state().enterprise = true;
    pr.world.set_env("HTTPS_PROXY", start_proxy(&pr));
    pr.gate(&pr.pass()).gives(2, "gate-error").says("certificate").says("SSL_CERT_FILE");
    pr.gate(&pr.pass())
        .env("SSL_CERT_FILE", pr.world.path("other.pem"))
        .gives(2, "gate-error")
        .says("certificate");
    assert!(pr.github.take_log().is_empty());

    pr.world.set_env("SSL_CERT_FILE", pr.world.path("ca.pem"));
    pr.plan(&pr.event("opened")).gives(0, "changed");
    assert!(pr.github.count("POST /git-upload-pack") > 0);
    pr.gate(&pr.pass()).merging().gives(0, "verified");
    assert_eq!(pr.merges().len(), 1);
}
