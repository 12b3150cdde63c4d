//! HTTP with deadlines, the machine's proxies and CAs, and redirects that keep a request whole.

use std::io::Read;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ureq::http::{self, HeaderMap, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use crate::model::network::Endpoint;
use crate::os::env;
use crate::{Cause, Error, Result};

pub const MAX_BODY: u64 = 32 * 1024 * 1024;
const MAX_REDIRECTS: u32 = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A pool of connections. Clones share it, across threads too.
#[derive(Clone, Default)]
pub struct Http(Arc<[OnceLock<Agent>; 2]>);

pub struct Request<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: Option<&'a [u8]>,
    pub timeout: Duration,
}

/// Any status is a response. Only a failure to get one is an error.
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// Reading the CA store takes milliseconds, so it is done once, and not at all for a local server.
/// `SSL_CERT_FILE` and `SSL_CERT_DIR` replace the system's store.
#[expect(deprecated, reason = "the other provider, aws-lc, does not fit the binaries' size goal")]
fn agent(with_roots: bool) -> Agent {
    let roots = if with_roots { rustls_native_certs::load_native_certs().certs } else { vec![] };
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::Specific(roots.into()))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .max_idle_connections(16)
        .max_idle_connections_per_host(16)
        .input_buffer_size(64 * 1024)
        .output_buffer_size(16 * 1024)
        .user_agent(concat!("proofrun/", env!("CARGO_PKG_VERSION")));
    config.build().into()
}

impl Http {
    /// Follows redirects within the origin only, keeping the method, headers and body.
    /// A redirect to another origin is returned as it came, so credentials never leave.
    pub fn send(&self, request: &Request<'_>) -> Result<Response> {
        let mut url = request.url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let (parts, body) = self.start(&Request { url: &url, ..*request }, 0)?.into_parts();
            let mut bytes = Vec::new();
            let read = body.into_reader().take(MAX_BODY + 1).read_to_end(&mut bytes);
            if read.map_err(|error| failure(&url, &error.into()))? as u64 > MAX_BODY {
                return Err(failure(&url, &ureq::Error::BodyExceedsLimit(MAX_BODY)));
            }
            let response =
                Response { status: parts.status.as_u16(), headers: parts.headers, body: bytes };
            let redirected = matches!(response.status, 301 | 302 | 307 | 308);
            match response.header("location").filter(|_| redirected) {
                Some(path) if path.starts_with('/') && !path.starts_with("//") => {
                    url = format!("{}{path}", origin(&url)?);
                }
                Some(next) if origin(next).ok() == Some(origin(&url)?) => url = next.to_owned(),
                _ => return Ok(response),
            }
        }
        Err(failure(&url, &ureq::Error::TooManyRedirects))
    }

    /// Streams a public file, following redirects anywhere.
    pub fn download(&self, url: &str, timeout: Duration) -> Result<impl Read + use<>> {
        let request = Request { method: "GET", url, headers: &[], body: None, timeout };
        let response = self.start(&request, MAX_REDIRECTS)?;
        if !response.status().is_success() {
            return Err(failure(url, &ureq::Error::StatusCode(response.status().as_u16())));
        }
        Ok(response.into_body().into_reader())
    }

    fn start(&self, request: &Request<'_>, redirects: u32) -> Result<http::Response<Body>> {
        let uri = parse(request.url)?;
        let proxy = proxy_for(&uri)?;
        let mut builder = http::Request::builder().method(request.method).uri(uri);
        for (name, value) in request.headers {
            builder = builder.header(*name, *value);
        }
        let sent = match request.body {
            Some(body) => self.run(builder.body(body), request.timeout, proxy, redirects),
            None => self.run(builder.body(()), request.timeout, proxy, redirects),
        };
        sent.map_err(|error| failure(request.url, &error))
    }

    fn run(
        &self,
        request: http::Result<http::Request<impl ureq::AsSendBody>>,
        timeout: Duration,
        proxy: Option<Proxy>,
        redirects: u32,
    ) -> Result<http::Response<Body>, ureq::Error> {
        let request = request?;
        let local = request.uri().scheme_str() == Some("http") && names_loopback(request.uri());
        let agent = self.0[usize::from(local)].get_or_init(|| agent(!local));
        let config = agent.configure_request(request).timeout_global(Some(timeout));
        agent.run(config.proxy(proxy).max_redirects(redirects).build())
    }
}

/// `scheme://host:port`, for comparing URLs. Refuses anything but HTTP and HTTPS.
pub fn origin(url: &str) -> Result<String> {
    let uri = parse(url)?;
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
    Ok(format!("{scheme}://{}{port}", host.to_lowercase()))
}

pub fn is_loopback(url: &str) -> bool {
    parse(url).is_ok_and(|uri| names_loopback(&uri))
}

fn names_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}

fn parse(url: &str) -> Result<Uri> {
    let uri = url.parse::<Uri>().ok();
    uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https"))).ok_or_else(|| {
        Error::input(format!("{url:?} is not a URL"), "start it with https:// or http://")
    })
}

/// The host and port that a URL names.
pub fn endpoint(url: &str) -> Result<Endpoint> {
    let uri = parse(url)?;
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    format!("{}:{port}", uri.host().unwrap_or_default()).parse()
}

/// The proxy that the machine's variables name for a URL.
pub fn proxy(url: &str) -> Result<Option<Proxy>> {
    proxy_for(&parse(url)?)
}

/// ureq would use one variable for every scheme, and for loopback too.
fn proxy_for(uri: &Uri) -> Result<Option<Proxy>> {
    let scheme = uri.scheme_str().unwrap_or_default();
    let names = [format!("{scheme}_proxy"), "all_proxy".to_owned()];
    let address = names.iter().find_map(|name| env(name).or_else(|| env(&name.to_uppercase())));
    let exempt = || Proxy::try_from_env().is_some_and(|proxy| proxy.is_no_proxy(uri));
    let address = address.filter(|_| !names_loopback(uri) && !exempt());
    address.map(|address| Proxy::new(&address)).transpose().map_err(|error| {
        Error::input(format!("the proxy's address is invalid: {error}"), "correct HTTPS_PROXY")
    })
}

fn failure(url: &str, error: &ureq::Error) -> Error {
    let message = format!("the request to {} failed: {error}", origin(url).unwrap_or_default());
    if matches!(error, ureq::Error::Timeout(_)) {
        Error::new(Cause::Timeout, message, "run this again")
    } else if message.contains("certificate") {
        let help = "for a private CA, add it to the system's store or name it in SSL_CERT_FILE";
        Error::new(Cause::Auth, message, help)
    } else {
        Error::new(Cause::Network, message, "check the address and any proxy, then run this again")
    }
}
