//! Parallel reads, and lists of more than one page.

use std::panic::resume_unwind;
use std::thread::{self, ScopedJoinHandle};

use proofrun_core::http::Response;
use proofrun_core::{Cause, Error};
use serde::de::DeserializeOwned;
use url::Url;

use super::call::Call;
use super::client::{GitHub, parse};
use super::failure::Failure;

const MAX_PAGES: u32 = 200;
/// GitHub allows 100 requests at once, and two long lists can be read together.
const MAX_AT_ONCE: usize = 32;

pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// Calls `work` on the items in parallel. The results keep the items' order.
pub fn in_parallel<I: Sync, T: Send, E: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let batch = |batch: &[I]| {
        thread::scope(|scope| {
            let threads: Vec<_> = batch.iter().map(|item| scope.spawn(|| work(item))).collect();
            threads.into_iter().map(join).collect::<Vec<_>>()
        })
    };
    items.chunks(MAX_AT_ONCE).flat_map(batch).collect()
}

impl GitHub {
    /// A whole list, or a failure: a page that cannot be read is never taken for an empty one.
    pub(super) fn list<T: DeserializeOwned + Send>(
        &self,
        path: &str,
        needs: &str,
    ) -> Result<Vec<T>, Failure> {
        Ok(self.pages::<Vec<T>>(path, needs)?.into_iter().flatten().collect())
    }

    /// The first page says how many there are, and the rest are read in parallel.
    pub(super) fn pages<P: DeserializeOwned + Send>(
        &self,
        path: &str,
        needs: &str,
    ) -> Result<Vec<P>, Failure> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let read = |page: &u32| -> Result<_, Failure> {
            let response = self.rest(&Call::new(
                "GET",
                &format!("{path}{joint}per_page=100&page={page}"),
                needs,
            ))?;
            Ok((parse::<P>(&response)?, last_page(&response)))
        };
        let (first, mut last) = read(&1)?;
        let mut pages = vec![first];
        while last as usize > pages.len() {
            if last > MAX_PAGES {
                let message = format!("{path} has more than {MAX_PAGES} pages");
                return Err(Error::new(Cause::Input, message, "open a new pull request").into());
            }
            for (page, its_last) in
                in_parallel(&(pages.len() as u32 + 1..=last).collect::<Vec<_>>(), read)?
            {
                pages.push(page);
                last = last.max(its_last);
            }
        }
        Ok(pages)
    }
}

/// Only the numbers in `Link` are used, so that it cannot lead the token to another host.
fn last_page(response: &Response) -> u32 {
    let links = response.header("link").unwrap_or_default().split(['<', '>']);
    let page = |url: Url| url.query_pairs().find(|(name, _)| name == "page")?.1.parse().ok();
    links.filter_map(|link| page(Url::parse(link).ok()?)).max().unwrap_or(1)
}
