//! Taking out of a text what differs from one run to the next.

use url::{Position, Url};

use super::crawl;

const LOOPBACK: [&str; 4] = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"];
/// A folder comes before any that may hold it.
const VARYING: [&str; 6] = [
    "PROOFRUN_ARTIFACTS",
    "PROOFRUN_FILES",
    "PROOFRUN_DATA",
    "PROOFRUN_RUN_ID",
    "PREVIEW_URL",
    "TMPDIR",
];

pub struct Steadier {
    /// The origin that addresses are printed without.
    home: Option<String>,
    /// Each text that varies, and what stands for it.
    replacements: Vec<(String, String)>,
}

impl Steadier {
    /// `given` are the addresses on the command line.
    pub fn new(given: &[Url], variable: impl Fn(&str) -> Option<String>) -> Self {
        let named = ["PORT", "PORT2"].map(|name| Some((variable(name)?, format!("${name}"))));
        let others = given.iter().filter_map(|url| Some((url.port()?.to_string(), "PORT".into())));
        let mut replacements = Vec::new();
        for (port, name) in named.into_iter().flatten().chain(others) {
            for (host, colon) in LOOPBACK.iter().flat_map(|host| [(host, ":"), (host, "%3A")]) {
                replacements.push((format!("{host}{colon}{port}"), format!("{host}{colon}{name}")));
            }
        }
        for name in VARYING {
            // A run with namespaces has the same `/tmp` every time.
            let value = variable(name).filter(|value| value != "/tmp");
            replacements
                .extend(value.map(|it| (it.trim_end_matches('/').into(), format!("${name}"))));
        }
        let own_server = || variable("PORT").map(|port| format!("http://localhost:{port}"));
        Self { home: given.first().map(crawl::site).or_else(own_server), replacements }
    }

    /// An address on the first site is only its path and what follows.
    pub fn address(&self, address: &str) -> String {
        match Url::parse(address) {
            // The rest of such an address is random, or is the content itself.
            Ok(url) if url.cannot_be_a_base() && url.scheme() != "about" => {
                format!("{}:…", url.scheme())
            }
            Ok(url) if self.home == Some(crawl::site(&url)) => {
                self.text(&url[Position::BeforePath..])
            }
            _ => self.text(address),
        }
    }

    pub fn text(&self, text: &str) -> String {
        let replacements = self.replacements.iter().filter(|(from, _)| !from.is_empty());
        replacements.fold(text.to_owned(), |text, (from, to)| replace_whole(&text, from, to))
    }
}

/// Replaces `from` wherever no digit follows it, so that one port is never taken for part of another.
fn replace_whole(text: &str, from: &str, to: &str) -> String {
    let mut pieces = text.split(from);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        replaced += if piece.starts_with(|it: char| it.is_ascii_digit()) { from } else { to };
        replaced += piece;
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_varies_is_replaced() {
        let variables = [("PORT", "2468"), ("PORT2", "24681"), ("PROOFRUN_FILES", "/tmp/a/files")];
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        let steadier = Steadier::new(&["http://127.0.0.1:4100/app".parse().unwrap()], variable);
        for (text, steady) in [
            ("localhost:2468/a and [::1]:24681", "localhost:$PORT/a and [::1]:$PORT2"),
            ("?next=localhost%3A2468%2F", "?next=localhost%3A$PORT%2F"),
            ("ws://127.0.0.1:4100", "ws://127.0.0.1:PORT"),
            ("2468 cents at localhost:3000", "2468 cents at localhost:3000"),
            ("in /tmp/a/files/x.js", "in $PROOFRUN_FILES/x.js"),
        ] {
            assert_eq!(steadier.text(text), steady);
        }
        assert_eq!(steadier.address("http://127.0.0.1:4100/a?b#c"), "/a?b#c");
        assert_eq!(steadier.address("http://localhost:24681/a"), "http://localhost:$PORT2/a");
        assert_eq!(steadier.address("blob:http://127.0.0.1:4100/5f0e"), "blob:…");
    }
}
