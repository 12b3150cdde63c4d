//! The Node process that runs `driver.cjs`.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use proofrun_core::cli::log;
use proofrun_core::model::text;
use proofrun_core::os::env;
use proofrun_core::{Cause, Error, OrFail, Result};
use rustix::process;

use super::args::Args;
use super::lack::{Lack, Stop};
use super::protocol::{Event, Order, Settings};
use super::section::MAX_TREE;
use super::{page_time, playwright, programs};
use crate::descendants;

const START_LIMIT: Duration = Duration::from_secs(120);
const CLOSE_LIMIT: Duration = Duration::from_secs(5);
/// More than the largest screenshot takes.
const MAX_EVENT: u64 = 128 * 1024 * 1024;
/// Takes the place of accounts.google.com for the browser alone, since a page may need the real one.
const NO_ACCOUNTS: &str = "accounts.invalid";
/// The browser calls these by itself. A run that is refused a connection is hindered, so those
/// calls would hide a real failure.
const BROWSERS_OWN_HOSTS: [&str; 10] = [
    NO_ACCOUNTS,
    "*.gvt1.com",
    "android.clients.google.com",
    "clients2.google.com",
    "content-autofill.googleapis.com",
    "mtalk.google.com",
    "optimizationguide-pa.googleapis.com",
    "passwordsleakcheck-pa.googleapis.com",
    "safebrowsing.googleapis.com",
    "update.googleapis.com",
];

/// Dropping it closes the browser.
pub struct Driver {
    node: Child,
    socket: BufReader<UnixStream>,
    /// When the present order must be over, and how long it was given.
    deadline: (Instant, Duration),
}

impl Driver {
    /// Returns once the browser has a page. `folder` is where playwright-core is put.
    pub fn start(args: &Args, folder: &Path) -> Result<Self, Stop> {
        let (node, settings) = (programs::node()?, settings(args)?);
        let script = playwright::driver(folder)?;
        let (ours, theirs) = UnixStream::pair().or_fail("make a socket")?;
        process::set_child_subreaper(Some(process::getpid())).or_fail("adopt orphans")?;
        let node = programs::plain_node(&node)
            .arg(script)
            .arg(serde_json::to_string(&settings).or_fail("write JSON")?)
            .env("no_proxy", unproxied())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()
            .or_fail("start Node")?;
        let deadline = (Instant::now() + START_LIMIT, START_LIMIT);
        let mut driver = Self { node, socket: BufReader::new(ours), deadline };
        loop {
            match driver.next() {
                Ok(Event::Done { .. }) => return Ok(driver),
                Ok(_) => {}
                Err(error) => {
                    log::error(&error);
                    return Err(Lack::WorkingBrowser.into());
                }
            }
        }
    }

    /// The driver keeps its own time. `limit` is for when it cannot, as in a script's endless loop.
    pub fn send(&mut self, order: &Order<'_>, limit: Duration) -> Result<()> {
        self.deadline = (Instant::now() + limit, limit);
        let line = serde_json::to_string(order).or_fail("write JSON")? + "\n";
        self.socket.get_ref().write_all(line.as_bytes()).or_fail("reach the browser")
    }

    pub fn next(&mut self) -> Result<Event> {
        let line = self.read_line()?;
        if line.is_empty() {
            return Err(Error::system("Node ended before the tour did"));
        }
        match serde_json::from_str(&line).or_fail("understand the browser's driver")? {
            Event::Broken { why } => {
                Err(Error::system(format!("the browser failed: {}", text::one_line(&why, 2000))))
            }
            event => Ok(event),
        }
    }

    /// It is empty once the driver has ended.
    fn read_line(&mut self) -> Result<String> {
        let (deadline, limit) = self.deadline;
        let late = || {
            let message =
                format!("the page or the script had not ended after {} s", limit.as_secs());
            Error::new(Cause::Timeout, message, "if it needs longer, raise `--timeout`")
        };
        let left = deadline.checked_duration_since(Instant::now()).ok_or_else(late)?;
        self.socket.get_ref().set_read_timeout(Some(left)).or_fail("wait for the browser")?;
        let mut line = String::new();
        match self.socket.by_ref().take(MAX_EVENT).read_line(&mut line) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err(late()),
            read => read.map(|_| line).or_fail("hear from the browser"),
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
        self.deadline = (Instant::now() + CLOSE_LIMIT, CLOSE_LIMIT);
        while self.read_line().is_ok_and(|line| !line.is_empty()) {}
        let _ = self.node.kill();
        let _ = self.node.wait();
        // The browser's helpers outlive it for a moment, and would be measured with the next check.
        descendants::kill();
    }
}

/// A proxy would look the browser's own hosts up itself, so they must go round it.
fn unproxied() -> String {
    let given = env("no_proxy").or_else(|| env("NO_PROXY"));
    Vec::from_iter(given.as_deref().into_iter().chain(BROWSERS_OWN_HOSTS)).join(",")
}

fn settings(args: &Args) -> Result<Settings, Lack> {
    let unresolved = BROWSERS_OWN_HOSTS.map(|host| format!("MAP {host} ~NOTFOUND"));
    let own_server = || env("PORT").map(|port| format!("http://localhost:{port}"));
    Ok(Settings {
        browser: programs::browser()?,
        flags: vec![
            format!("--host-resolver-rules={}", unresolved.join(",")),
            format!("--gaia-url=https://{NO_ACCOUNTS}"),
        ],
        base_url: args.urls.first().map(ToString::to_string).or_else(own_server),
        viewport: args.viewport,
        clock: "2025-01-15T12:00:00Z",
        timeout: u32::from(args.timeout) * 1000,
        still_for: 150,
        max_motion: 3000,
        max_request_wait: 10_000,
        max_height: 4000,
        // One more than is printed, so that a cut shows.
        max_text: MAX_TREE + 1,
        max_links: 1000,
        is_measured: env(page_time::VARIABLE).is_some(),
    })
}
