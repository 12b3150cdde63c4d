//! The cleaning step for output: terminal escapes are removed, and CRLF becomes LF.

use std::sync::Arc;

use super::known::{self, Known};
use super::readings::{self, ESC, Escape};
use super::rules;

/// How far past an escape to look for a secret whose start it swallowed.
const LOOKAHEAD: usize = 16;
/// How many bytes of a known secret must follow an escape to show that.
const EVIDENCE: usize = 4;

/// Cleans a stream. The result does not depend on where the stream was split.
pub struct Cleaner {
    /// An escape that cannot be judged until more has been read.
    held: Vec<u8>,
    /// Carriage returns that will be dropped if a line feed comes next.
    returns: usize,
    keeps_returns: bool,
    known: Arc<Known>,
}

impl Default for Cleaner {
    fn default() -> Self {
        Self { held: Vec::new(), returns: 0, keeps_returns: false, known: known::values() }
    }
}

/// A whole text without its escapes. Its line ends are left as they are.
pub fn strip(bytes: &[u8]) -> Vec<u8> {
    let mut clean = Vec::with_capacity(bytes.len());
    let mut cleaner = Cleaner { keeps_returns: true, ..Cleaner::default() };
    cleaner.clean(bytes, true, &mut |text| clean.extend_from_slice(text));
    clean
}

impl Cleaner {
    pub fn feed(&mut self, bytes: &[u8], sink: &mut dyn FnMut(&[u8])) {
        let mut held = std::mem::take(&mut self.held);
        if held.is_empty() {
            self.clean(bytes, false, sink);
        } else {
            held.extend_from_slice(bytes);
            self.clean(&held, false, sink);
        }
    }

    pub fn finish(&mut self, sink: &mut dyn FnMut(&[u8])) {
        let held = std::mem::take(&mut self.held);
        self.clean(&held, true, sink);
        sink(&b"\r".repeat(std::mem::take(&mut self.returns)));
    }

    fn clean(&mut self, mut rest: &[u8], ended: bool, sink: &mut dyn FnMut(&[u8])) {
        if self.returns == 0 && memchr::memchr2(ESC, b'\r', rest).is_none() {
            return sink(rest);
        }
        let mut clean = Vec::with_capacity(rest.len());
        while let Some(&first) = rest.first() {
            let length = if first == ESC {
                match readings::escape(rest) {
                    Escape::Ends(length) if ended || length + LOOKAHEAD <= rest.len() => {
                        self.before_secret(rest, length)
                    }
                    Escape::Open(length) if ended => self.before_secret(rest, length),
                    _ => {
                        self.held = rest.to_vec();
                        break;
                    }
                }
            } else if first == b'\r' && !self.keeps_returns {
                // A longer run means no more to a terminal, and would take memory to give back.
                self.returns = (self.returns + 1).min(LOOKAHEAD);
                1
            } else {
                let returns = std::mem::take(&mut self.returns);
                if first != b'\n' {
                    clean.extend(std::iter::repeat_n(b'\r', returns));
                }
                let length =
                    memchr::memchr2(ESC, b'\r', &rest[1..]).map_or(rest.len(), |at| at + 1);
                clean.extend_from_slice(&rest[..length]);
                length
            };
            rest = &rest[length..];
        }
        sink(&clean);
    }

    /// How much of an escape of `length` bytes to remove. One that was cut short takes the start
    /// of the next text for its own end, and without its start a secret would not be recognised.
    fn before_secret(&self, bytes: &[u8], length: usize) -> usize {
        let begins_secret = |start: &usize| {
            let text = &bytes[*start..bytes.len().min(length + LOOKAHEAD)];
            let swallowed = length - start;
            let begins = |secret: &Vec<u8>| {
                secret.len() > swallowed
                    && text.starts_with(&secret[..secret.len().min(swallowed + EVIDENCE)])
            };
            self.known.keys().any(begins) || swallowed == 1 && rules::begins_key(text)
        };
        (1..length).find(begins_secret).unwrap_or(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleaned(bytes: &[u8], chunk: usize) -> Vec<u8> {
        let (mut cleaner, mut clean) = (Cleaner::default(), Vec::new());
        let mut sink = |text: &[u8]| clean.extend_from_slice(text);
        for chunk in bytes.chunks(chunk) {
            cleaner.feed(chunk, &mut sink);
        }
        cleaner.finish(&mut sink);
        clean
    }

    #[test]
    fn escapes_go_and_broken_ones_hide_nothing() {
        let long = "x".repeat(5000);
        for (output, expected) in [
            ("\x1b[1;32mPASS\x1b(B\x1b[m é", "PASS é"),
            ("\x1b]8;;http://a/é\x1b\\link\x1b]8;;\x07\x1bP1$r\x1b\\.", "link."),
            ("a\r\nb\r\x1b[K\nc\r\r\nd\re\r", "a\nb\nc\nd\re\r"),
            ("\x1b]0;title\nnext\x07", "0;title\nnext\x07"),
            ("\x1b_FAILED \x1b[0m3", "FAILED 3"),
            ("\x1b[é\x1b\x1b", "é"),
            (&format!("\x1b]{long}\x07"), &format!("{long}\x07")),
        ] {
            for chunk in [1, 3, 10_000] {
                assert_eq!(cleaned(output.as_bytes(), chunk), expected.as_bytes(), "{output:?}");
            }
        }
    }

    #[test]
    fn any_bytes_give_the_same_text_however_they_are_split() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alphabet = b"\x1b\x1b\x1b[]P\\(0;mx\r\n\x07\xc3\xa9";
        for _ in 0..5000 {
            let bytes: Vec<_> = (0..60).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            let whole = cleaned(&bytes, 60);
            assert_eq!(cleaned(&bytes, rng.usize(1..20)), whole, "{bytes:?}");
            assert!(!whole.contains(&ESC));
        }
    }
}
