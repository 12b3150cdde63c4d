//! What passes between this program and `driver.cjs`, as one line of JSON each.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::args::Viewport;

/// The driver's one argument. Times are in milliseconds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub browser: PathBuf,
    pub flags: Vec<String>,
    /// What a script's relative addresses start from.
    pub base_url: Option<String>,
    pub viewport: Viewport,
    pub clock: &'static str,
    pub timeout: u32,
    /// A page is still once it has made no request and no change for this long.
    pub still_for: u32,
    /// How long to wait for a page that keeps changing after its requests have been answered.
    pub max_motion: u32,
    /// How long to wait for a page whose requests go on.
    pub max_request_wait: u32,
    /// Of a screenshot, in pixels.
    pub max_height: u32,
    /// Every text is cut to this many UTF-16 units.
    pub max_text: usize,
    pub max_links: usize,
    /// Whether each [`Snap`] has its [`Work`].
    pub is_measured: bool,
}

/// The driver answers each with any number of events, and then [`Event::Done`].
#[derive(Serialize)]
#[serde(tag = "order", rename_all = "lowercase")]
pub enum Order<'a> {
    Script {
        source: &'a str,
    },
    Visit {
        url: &'a str,
        /// If given, the only origins that the page may go on to.
        sites: Option<&'a [String]>,
    },
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event {
    /// A page, a frame or a worker wrote to its console.
    Console {
        level: String,
        text: String,
    },
    /// A page showed an alert, or asked a question.
    Dialog {
        text: String,
    },
    /// Nothing caught an exception.
    Thrown {
        text: String,
    },
    /// `why` is a status, or the browser's name for a network error.
    Failed {
        method: String,
        url: String,
        why: String,
    },
    /// The script printed this.
    Printed {
        text: String,
    },
    /// The visited page has replaced the one before.
    Arrived,
    /// The page was stopped from going to this address on another site.
    Left {
        url: String,
    },
    Snap(Snap),
    /// The browser has started, or an order is over. A failure is an error with its stack.
    Done {
        failure: Option<String>,
    },
    /// The driver cannot go on.
    Broken {
        why: String,
    },
}

/// A page as it was at one moment.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snap {
    /// What a script called it.
    pub name: Option<String>,
    pub url: String,
    pub status: Option<u16>,
    pub title: String,
    pub tree: String,
    pub links: Vec<Link>,
    pub is_still: bool,
    /// A PNG, in base64.
    pub screenshot: String,
    pub work: Option<Work>,
}

/// The processor time that a document has taken so far, for its scripts, styles and layout.
#[derive(Deserialize)]
pub struct Work {
    /// The same for as long as the page has this document.
    pub document: String,
    pub ms: usize,
}

#[derive(Deserialize)]
pub struct Link {
    pub url: String,
    pub text: String,
}
