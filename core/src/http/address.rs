//! The URLs that proofrun will send a request to.

use ureq::http::Uri;
use url::{Host, Url};

use crate::model::network::Endpoint;
use crate::{Error, Result};

/// Refuses anything but a well-formed HTTP or HTTPS URL.
pub fn parse(text: &str) -> Result<Url> {
    // `Url` alone repairs spaces, line breaks and slashes as a browser does. Callers also give the
    // text to git and to checks, which would not, so it must be a valid `Uri` as it stands.
    let is_http = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    Url::parse(text).ok().filter(|_| text.parse().is_ok_and(is_http)).ok_or_else(|| {
        Error::input(format!("{text:?} is not a URL"), "start it with https:// or http://")
    })
}

/// `scheme://host`, with the port unless it is the scheme's default.
pub fn origin(url: &str) -> Result<String> {
    Ok(parse(url)?.origin().ascii_serialization())
}

/// The host and port that a URL names.
pub fn endpoint(url: &str) -> Result<Endpoint> {
    let url = parse(url)?;
    let port = url.port_or_known_default().unwrap_or_default();
    format!("{}:{port}", url.host_str().unwrap_or_default()).parse()
}

pub fn is_loopback(url: &str) -> bool {
    parse(url).is_ok_and(|url| names_loopback(&url))
}

pub(super) fn names_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_has_one_spelling() {
        for url in ["https://example.com", "HTTPS://me@Example.COM:443/a?b#c"] {
            assert_eq!(origin(url).unwrap(), "https://example.com");
        }
        assert_eq!(origin("http://[::1]:8080/a").unwrap(), "http://[::1]:8080");
    }

    #[test]
    fn what_only_a_browser_would_accept_is_refused() {
        for text in
            ["example.com", "ftp://a", "http:a", "http://a/b c", "http://a/\nb", "http://a\\@b"]
        {
            assert!(parse(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn only_the_host_makes_a_url_loopback() {
        assert!(
            ["http://LocalHost:1", "http://127.0.0.2", "http://[::1]"].into_iter().all(is_loopback)
        );
        assert!(
            !["http://localhost@example.com", "http://127.0.0.1.example.com"]
                .into_iter()
                .any(is_loopback)
        );
    }
}
