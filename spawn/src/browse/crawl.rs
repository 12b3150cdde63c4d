//! Choosing the links to follow: breadth first, and in the order in which each page has them.

use std::collections::{BTreeSet, VecDeque};

use url::{Position, Url};

use super::protocol::Link;

/// A link with one of these words, in its address or its text, may change data or end the login.
const UNSAFE_WORDS: &str =
    "close delete destroy logoff logout remove revert revoke signoff signout unsubscribe";
const MAX_ADDRESS: usize = 2000;

pub struct Crawl {
    /// The origins of the addresses that were given.
    pub sites: Vec<String>,
    seen: BTreeSet<Url>,
    waiting: VecDeque<Url>,
    /// How many more links may be added.
    room: u16,
}

impl Crawl {
    pub fn new(given: &[Url], most: u16) -> Self {
        Self {
            sites: given.iter().map(site).collect(),
            seen: given.iter().cloned().map(page).collect(),
            waiting: VecDeque::new(),
            room: most,
        }
    }

    /// Takes in the links of the page that a visit ended at.
    pub fn add(&mut self, address: &str, links: &[Link]) {
        self.seen.extend(Url::parse(address).map(page));
        for link in links.iter().filter(|link| link.url.len() <= MAX_ADDRESS) {
            let Ok(url) = Url::parse(&link.url).map(page) else { continue };
            let is_ours = url.scheme().starts_with("http") && self.sites.contains(&site(&url));
            let is_safe = !is_unsafe(&url[Position::BeforePath..]) && !is_unsafe(&link.text);
            if self.room > 0 && is_ours && is_safe && self.seen.insert(url.clone()) {
                self.room -= 1;
                self.waiting.push_back(url);
            }
        }
    }

    pub fn next(&mut self) -> Option<Url> {
        self.waiting.pop_front()
    }
}

pub fn site(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// A fragment names a place in a page, unless it is a single-page app's route.
fn page(mut url: Url) -> Url {
    if !url.fragment().is_some_and(|it| it.starts_with(['/', '!'])) {
        url.set_fragment(None);
    }
    url
}

fn is_unsafe(text: &str) -> bool {
    let words = words(text);
    let pairs = words.windows(2).map(<[String]>::concat);
    words.iter().cloned().chain(pairs).any(|word| UNSAFE_WORDS.split(' ').any(|it| it == word))
}

/// In lower case. A capital after a small letter starts a word too.
fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut before) = (String::new(), ' ');
    for character in text.chars() {
        if character.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() { character } else { ' ' });
        before = character;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_that_may_change_data_is_known_by_its_words() {
        for text in ["/items/3/delete", "/?do=deleteItem", "Log out", "/users/sign_out", "LOGOUT"] {
            assert!(is_unsafe(text), "{text}");
        }
        for text in ["/issues?state=closed", "/blog/outline", "Deleted items", "/signup"] {
            assert!(!is_unsafe(text), "{text}");
        }
    }

    #[test]
    fn each_page_of_the_site_is_followed_once_up_to_the_limit() {
        let mut crawl = Crawl::new(&["http://a.test/".parse().unwrap()], 3);
        let links = "http://a.test/#top http://a.test/b#x http://a.test/b http://a.test:81/ \
            https://a.test/ blob:http://a.test/1 mailto:a@a.test http://a.test/home \
            http://a.test/#/route http://a.test/c http://a.test/d";
        let link = |url: &str| Link { url: url.into(), text: String::new() };
        crawl.add("http://a.test/home", &Vec::from_iter(links.split(' ').map(link)));
        let followed: Vec<String> = std::iter::from_fn(|| crawl.next()).map(Into::into).collect();
        assert_eq!(followed, ["http://a.test/b", "http://a.test/#/route", "http://a.test/c"]);
    }
}
