//! Running the script, visiting the pages and following their links, with a section for each.

use std::path::Path;
use std::time::Duration;

use proofrun_core::cli::{Exit, log};
use proofrun_core::os::{env, files};
use proofrun_core::{Error, Result};
use url::Url;

use super::args::Args;
use super::crawl::{self, Crawl};
use super::driver::Driver;
use super::lack::Stop;
use super::page_time::PageTime;
use super::probes;
use super::protocol::{Event, Order, Snap};
use super::screenshots::Screenshots;
use super::section::Section;
use super::steady::Steadier;

const MAX_SCRIPT: usize = 1024 * 1024;
const MAX_SNAPS: usize = 100;
/// How many times `--timeout` a whole script may take.
const SCRIPT_TIMEOUTS: u32 = 10;
/// How long the driver has to replace a page that has reached `--timeout`.
const RECOVERY: Duration = Duration::from_secs(30);

struct Tour {
    driver: Driver,
    timeout: Duration,
    steadier: Steadier,
    screenshots: Screenshots,
    crawl: Crawl,
    page_time: PageTime,
    /// What has happened since the last section was printed.
    section: Section,
}

/// The answer is no if the script failed, or a page that was given could not be opened.
pub fn make(args: &Args, folder: &Path) -> Result<Exit, Stop> {
    let script = args.script.as_deref().map(|it| files::read_text(it, MAX_SCRIPT)).transpose()?;
    let mut tour = Tour {
        driver: Driver::start(args, folder)?,
        timeout: Duration::from_secs(args.timeout.into()),
        steadier: Steadier::new(&args.urls, env),
        screenshots: Screenshots::new(args.viewport),
        crawl: Crawl::new(&args.urls, args.crawl),
        page_time: PageTime::default(),
        section: Section::default(),
    };
    if let Some(source) = script
        && !tour.run_script(&source)?
    {
        return Ok(Exit::No);
    }
    let mut exit = Exit::Yes;
    for url in &args.urls {
        if !tour.visit(url, None)? {
            exit = Exit::No;
        }
    }
    let sites = tour.crawl.sites.clone();
    while let Some(url) = tour.crawl.next() {
        tour.visit(&url, Some(&sites))?;
    }
    Ok(exit)
}

impl Tour {
    /// Returns whether it ran to its end.
    fn run_script(&mut self, source: &str) -> Result<bool> {
        self.driver.send(&Order::Script { source }, self.timeout * SCRIPT_TIMEOUTS)?;
        let mut snaps = 0;
        let failure = loop {
            match self.driver.next()? {
                Event::Snap(_) if snaps == MAX_SNAPS => {
                    let message = format!("the script called `snap` more than {MAX_SNAPS} times");
                    return Err(Error::input(message, "share its work between several checks"));
                }
                Event::Snap(snap) => {
                    snaps += 1;
                    let name = self.steadier.text(snap.name.as_deref().unwrap_or_default());
                    self.add_snap(&name, &snap)?;
                    self.print(&name)?;
                }
                Event::Done { failure } => break failure,
                other => self.note(other),
            }
        };
        if let Some(stack) = &failure {
            let place =
                line_in_script(stack).map(|it| format!(" at line {it}")).unwrap_or_default();
            self.add_error(&format!("the script failed{place}: {}", reason(stack)));
        }
        if !self.section.is_empty() {
            self.print("script")?;
        }
        Ok(failure.is_none())
    }

    /// Returns whether the page was opened. With `sites`, it may lead to no others.
    fn visit(&mut self, url: &Url, sites: Option<&[String]>) -> Result<bool> {
        self.driver.send(&Order::Visit { url: url.as_str(), sites }, self.timeout + RECOVERY)?;
        let name = self.steadier.address(url.as_str());
        let (mut snap, mut left_for) = (None, None);
        let failure = loop {
            match self.driver.next()? {
                // What the last page did after its section was printed depends on timing.
                Event::Arrived => self.section = Section::default(),
                Event::Left { url } => left_for = Url::parse(&url).ok(),
                Event::Snap(taken) => snap = Some(taken),
                Event::Done { failure } => break failure,
                other => self.note(other),
            }
        };
        match snap.as_ref().filter(|_| left_for.is_none()) {
            Some(snap) => {
                self.add_snap(&name, snap)?;
                self.crawl.add(&snap.url, &snap.links);
                if let Some(status @ 400..) = snap.status {
                    self.add_failed("GET", &snap.url, &status.to_string());
                }
            }
            // How far a page got before it failed or left depends on timing too.
            None => self.section = Section::default(),
        }
        let is_download = failure.as_ref().is_some_and(|it| it.contains("Download is starting"));
        if let Some(other) = left_for {
            let site = self.steadier.text(&crawl::site(&other));
            self.section.add_fact("note", &format!("it leads to another site, {site}"));
        } else if is_download {
            self.section.add_fact("note", "it is a download, which was not saved");
        } else if let Some(stack) = &failure {
            self.add_failed("GET", url.as_str(), &reason(stack));
        }
        self.print(&name)?;
        Ok(snap.is_some() || is_download)
    }

    /// Adds what a page or the script did to the coming section.
    fn note(&mut self, event: Event) {
        match event {
            Event::Console { text, .. } if probes::collect(&text) => {}
            // The request has a line of its own, which names it.
            Event::Console { text, .. } if text.starts_with("Failed to load resource: ") => {}
            Event::Console { level, text } if level == "error" || level == "assert" => {
                self.add_error(&text);
            }
            Event::Dialog { text } => self.section.dialogs.add(&self.steadier.text(&text)),
            Event::Thrown { text } => self.add_error(&text),
            // The page itself gave the request up, or was left.
            Event::Failed { why, .. } if why == "net::ERR_ABORTED" => {}
            Event::Failed { method, url, why } => self.add_failed(&method, &url, &why),
            Event::Printed { text } => self.section.add_printed(&self.steadier.text(&text)),
            _ => {}
        }
    }

    /// A stack is left out, since it names bundles and lines that any change moves.
    fn add_error(&mut self, text: &str) {
        let message = text.split("\n    at ").next().unwrap_or(text);
        self.section.errors.add(&self.steadier.text(message));
    }

    fn add_failed(&mut self, method: &str, url: &str, why: &str) {
        let (address, why) = (self.steadier.address(url), self.steadier.text(why));
        self.section.failed.add(&format!("{method} {address} {why}"));
    }

    fn add_snap(&mut self, name: &str, snap: &Snap) -> Result<()> {
        let Self { section, steadier, screenshots, .. } = self;
        let facts = [
            ("address", Some(steadier.address(&snap.url)).filter(|address| address != name)),
            ("status", snap.status.map(|status| status.to_string())),
            ("title", Some(steadier.text(&snap.title)).filter(|title| !title.is_empty())),
            ("screenshot", screenshots.save(name, &snap.screenshot)?),
            ("note", (!snap.is_still).then(|| "the page did not become still".into())),
        ];
        for (label, text) in facts {
            text.inspect(|text| section.add_fact(label, text));
        }
        section.set_tree(steadier.text(&snap.tree));
        snap.work.iter().try_for_each(|work| self.page_time.add(work))
    }

    fn print(&mut self, name: &str) -> Result<()> {
        log::print_raw(&std::mem::take(&mut self.section).render(name))
    }
}

/// An error's message and the first step of Playwright's log. Later steps count their retries.
fn reason(stack: &str) -> String {
    // Node quotes the line of a syntax error before its message.
    let mut lines = stack.lines();
    let is_quoting = stack.starts_with("proofrun-script:");
    let first = lines.find(|line| !is_quoting || line.starts_with("SyntaxError")).unwrap_or(stack);
    let message = first.trim_start_matches("Error: ");
    if let Some(start) = message.find("net::ERR_") {
        return message[start..].split(' ').next().unwrap_or(message).to_owned();
    }
    let step = lines.find_map(|line| line.split_once("- waiting for ")).map(|(_, what)| what);
    match step {
        Some(what) => {
            format!("{message} It was waiting for {}.", what.trim_end_matches("\x1b[22m"))
        }
        None => message.to_owned(),
    }
}

fn line_in_script(stack: &str) -> Option<u32> {
    let (_, rest) = stack.split_once("proofrun-script:")?;
    rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}
