//! Finding texts in a stream of any length. A match never splits a run of ASCII letters and
//! digits, so `1000` is not in `10000`.

use memchr::memmem::Finder;

pub struct Matcher<'a> {
    unfound: Vec<(&'a str, Finder<'a>)>,
    /// The end of the stream so far: enough for the longest text and the byte before it.
    window: Vec<u8>,
    /// The window's first byte is only there to show what came before the second.
    trimmed: bool,
}

impl<'a> Matcher<'a> {
    pub fn new(texts: impl IntoIterator<Item = &'a String>) -> Self {
        let unfound = texts.into_iter().map(|text| (text.as_str(), Finder::new(text))).collect();
        Self { unfound, window: Vec::new(), trimmed: false }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let Some(longest) = self.unfound.iter().map(|(text, _)| text.len()).max() else { return };
        self.window.extend_from_slice(bytes);
        self.search(false);
        let excess = self.window.len().saturating_sub(longest + 1);
        self.window.drain(..excess);
        self.trimmed |= excess > 0;
    }

    /// The texts that were not in the stream.
    pub fn finish(mut self) -> Vec<&'a str> {
        self.search(true);
        self.unfound.into_iter().map(|(text, _)| text).collect()
    }

    fn search(&mut self, ended: bool) {
        let (window, from) = (&self.window, usize::from(self.trimmed));
        self.unfound.retain(|(_, finder)| !occurs(finder, window, from, ended));
    }
}

fn occurs(finder: &Finder<'_>, window: &[u8], mut from: usize, ended: bool) -> bool {
    let is_word = |at: usize| window.get(at).is_some_and(u8::is_ascii_alphanumeric);
    let splits_word = |at: usize| at > 0 && is_word(at - 1) && is_word(at);
    while let Some(offset) = window.get(from..).and_then(|rest| finder.find(rest)) {
        let (start, end) = (from + offset, from + offset + finder.needle().len());
        if !splits_word(start) && !splits_word(end) && (ended || end < window.len()) {
            return true;
        }
        from = start + 1;
        while splits_word(from) {
            from += 1;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str, chunks: &[&[u8]]) -> bool {
        let text = text.to_owned();
        let mut matcher = Matcher::new([&text]);
        chunks.iter().for_each(|chunk| matcher.feed(chunk));
        matcher.finish().is_empty()
    }

    #[test]
    fn a_match_never_splits_a_word_or_a_number() {
        for (text, output, expected) in [
            ("1000", "10000", false),
            ("1000", "21000", false),
            ("1000", "10000 1000", true),
            ("1000", "1000.5", true),
            ("ok", "broken", false),
            (":1000", "\"cents\":1000}", true),
            ("é", "café", true),
            ("a a", "ba a a", true),
        ] {
            assert_eq!(found(text, &[output.as_bytes()]), expected, "{text} in {output}");
        }
    }

    #[test]
    fn it_agrees_with_the_plain_rule_however_the_stream_is_split() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut hits = 0;
        for _ in 0..30_000 {
            let mut pick = |length, from: &[u8]| -> Vec<u8> {
                (0..rng.usize(length)).map(|_| from[rng.usize(..from.len())]).collect()
            };
            let (text, output) = (pick(1..4, b"a1 ."), pick(0..24, b"aa1 .\xff"));
            let joined = |at: usize| {
                at > 0
                    && output
                        .get(at - 1..=at)
                        .is_some_and(|two| two.iter().all(u8::is_ascii_alphanumeric))
            };
            let expected = (0..output.len()).any(|at| {
                output[at..].starts_with(&text) && !joined(at) && !joined(at + text.len())
            });
            let chunks: Vec<_> = output.chunks(rng.usize(1..8)).collect();
            assert_eq!(
                found(str::from_utf8(&text).unwrap(), &chunks),
                expected,
                "{text:?} {chunks:?}"
            );
            hits += usize::from(expected);
        }
        assert!(hits > 3000);
    }
}
