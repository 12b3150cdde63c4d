//! The command line.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use clap::{Parser, value_parser};
use proofrun_core::cli::{self, log};
use proofrun_core::{Error, Result};
use serde::Serialize;
use url::Url;

/// The most addresses that may be given, and the most links that may be followed.
const MAX_PAGES: u16 = 100;
const MAX_SIDE: u16 = 4000;

/// Opens pages in Chrome or Chromium. For each, prints its status, errors, failed requests and
/// accessibility tree, and saves a screenshot in $PROOFRUN_ARTIFACTS.
#[derive(Parser)]
#[command(name = "proofrun-browse", bin_name = "proofrun-browse", no_binary_name = true)]
pub struct Args {
    /// The pages to open
    #[arg(value_name = "URL", value_parser = address, required_unless_present = "script")]
    pub urls: Vec<Url>,
    /// Playwright statements to run first, which have `page` and `snap(name)`. `-` is standard input
    #[arg(long, value_name = "FILE")]
    pub script: Option<PathBuf>,
    /// Follow up to this many links on the same site
    #[arg(long, value_name = "N", default_value_t = 0, requires = "urls")]
    #[arg(value_parser = value_parser!(u16).range(..=i64::from(MAX_PAGES)))]
    pub crawl: u16,
    /// The size of the window
    #[arg(long, value_name = "WxH", value_parser = viewport, default_value_t = Viewport::DEFAULT)]
    pub viewport: Viewport,
    /// The limit for each page, and for each step of the script
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = value_parser!(u16).range(1..=600))]
    pub timeout: u16,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Viewport {
    width: u16,
    height: u16,
}

impl Args {
    /// `None` once the help has been printed.
    pub fn read(words: impl Iterator<Item = OsString>) -> Result<Option<Self>> {
        match Self::try_parse_from(words) {
            Ok(args) if args.urls.len() > MAX_PAGES.into() => Err(Error::input(
                format!("there are more than {MAX_PAGES} addresses"),
                "share them between several checks",
            )),
            Ok(args) => Ok(Some(args)),
            Err(error) if error.use_stderr() => Err(cli::refusal(&error)),
            Err(help) => log::print_raw(&help.to_string()).map(|()| None),
        }
    }
}

impl Viewport {
    pub const DEFAULT: Self = Self { width: 1280, height: 800 };
}

impl fmt::Display for Viewport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// As with curl, `http://` may be left out.
fn address(text: &str) -> Result<Url> {
    let has_scheme = text.split(['/', '?', '#']).next().is_some_and(|it| it.ends_with(':'));
    let is_path = text.starts_with(['/', '.']);
    let whole = if has_scheme || is_path { text.to_owned() } else { format!("http://{text}") };
    let url = Url::parse(&whole).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        Error::input(
            format!("{text:?} is not an HTTP or HTTPS address"),
            "serve the page, and give an address such as http://localhost:$PORT/",
        )
    })
}

fn viewport(text: &str) -> Result<Viewport> {
    let side = |text: &str| text.parse().ok().filter(|side| (1..=MAX_SIDE).contains(side));
    let sides =
        text.split_once(['x', 'X']).and_then(|(width, height)| side(width).zip(side(height)));
    sides.map(|(width, height)| Viewport { width, height }).ok_or_else(|| {
        Error::input(
            format!("{text:?} is not a size"),
            format!("give a width and a height of at most {MAX_SIDE}, such as 375x667"),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_addresses_are_taken() {
        let url = address("localhost:80/a?to=http://b").unwrap();
        assert_eq!(url.as_str(), "http://localhost/a?to=http://b");
        assert_eq!(address("HTTPS://Shop.test").unwrap().as_str(), "https://shop.test/");
        for bad in ["", "/about", "./index.html", "file:///index.html", "localhost:port"] {
            assert!(address(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_viewport_has_two_sides_within_the_limit() {
        assert_eq!(viewport("375X4000").unwrap().to_string(), "375x4000");
        for bad in ["375", "0x1", "1x4001", "-1x1", "1x1x1"] {
            assert!(viewport(bad).is_err(), "{bad}");
        }
    }
}
