//! Finding texts in output of any length, once it has been cleaned of terminal escapes.
//!
//! A match never splits a word or a number, so `520` is not in `5200`, `-520`, `520.99`, `$1,520` or
//! `-$520`.

use memchr::memmem::Finder;

/// How many bytes before and after a place decide whether it splits a word or a number.
const BEFORE: usize = 32;
const AFTER: usize = 32;
const MINUS_SIGNS: [&str; 2] = ["-", "\u{2212}"];
const CURRENCY_SIGNS: [&str; 5] = ["$", "€", "£", "¥", "₹"];

#[derive(Default)]
pub struct Matcher<'a> {
    unfound: Vec<(&'a str, Finder<'static>)>,
    /// The end of the stream so far: enough for the longest text and the bytes around it.
    window: Vec<u8>,
    /// Bytes before this place in the window are only there to show what came before a match.
    from: usize,
}

impl<'a> Matcher<'a> {
    pub fn new(texts: impl IntoIterator<Item = &'a String>) -> Self {
        let finder = |text: &str| Finder::new(&text.replace("\r\n", "\n")).into_owned();
        let unfound = texts.into_iter().map(|text| (text.as_str(), finder(text))).collect();
        Self { unfound, ..Self::default() }
    }

    /// Takes the next piece of the cleaned output.
    pub fn feed(&mut self, bytes: &[u8]) {
        let Some(longest) = self.unfound.iter().map(|(text, _)| text.len()).max() else { return };
        self.window.extend_from_slice(bytes);
        self.look(false);
        let excess = self.window.len().saturating_sub(BEFORE + longest + AFTER);
        if excess > 0 {
            self.window.drain(..excess);
            self.from = BEFORE;
        }
    }

    /// The texts that were not in the stream.
    pub fn finish(mut self) -> Vec<&'a str> {
        self.look(true);
        self.unfound.into_iter().map(|(text, _)| text).collect()
    }

    fn look(&mut self, ended: bool) {
        self.unfound.retain(|(_, finder)| !occurs(finder, &self.window, self.from, ended));
    }
}

fn occurs(finder: &Finder<'_>, window: &[u8], mut from: usize, ended: bool) -> bool {
    while let Some(offset) = window.get(from..).and_then(|rest| finder.find(rest)) {
        let (start, end) = (from + offset, from + offset + finder.needle().len());
        if (ended || end + AFTER <= window.len()) && !splits(window, start) && !splits(window, end)
        {
            return true;
        }
        from = start + 1;
        while from < window.len() && splits(window, from) {
            from += 1;
        }
    }
    false
}

/// Whether the place before `text[at]` lies inside a word or a number.
fn splits(text: &[u8], at: usize) -> bool {
    let before = &text[at.saturating_sub(BEFORE)..at];
    let after = &text[at..text.len().min(at + AFTER)];
    match (before, after) {
        ([.., last], [next, ..])
            if last.is_ascii_alphanumeric() && next.is_ascii_alphanumeric() =>
        {
            true
        }
        ([.., b'0'..=b'9'], [b'.', b'0'..=b'9', ..])
        | ([.., b'0'..=b'9', b'.'], [b'0'..=b'9', ..]) => true,
        ([.., b'0'..=b'9'], [b',', b'0'..=b'9', ..])
        | ([.., b'0'..=b'9', b','], [b'0'..=b'9', ..]) => groups_thousands(before, after),
        (_, [b'0'..=b'9', ..]) => {
            let mut without_currency =
                CURRENCY_SIGNS.iter().map(|it| before.strip_suffix(it.as_bytes()));
            opens_number(before, ".")
                || has_minus(without_currency.find_map(|rest| rest).unwrap_or(before))
        }
        _ => {
            let mut amounts =
                CURRENCY_SIGNS.iter().filter_map(|it| after.strip_prefix(it.as_bytes()));
            has_minus(before)
                && amounts.any(|amount| amount.first().is_some_and(u8::is_ascii_digit))
        }
    }
}

fn has_minus(before: &[u8]) -> bool {
    MINUS_SIGNS.iter().any(|sign| opens_number(before, sign))
}

/// After a word, as in `order-7`, or repeated, as in `...7`, a mark is only punctuation.
fn opens_number(before: &[u8], mark: &str) -> bool {
    before.strip_suffix(mark.as_bytes()).is_some_and(|rest| {
        !rest.last().is_some_and(|it| it.is_ascii_alphanumeric() || mark.as_bytes() == [*it])
    })
}

/// Whether the digits and commas around a place are one number, such as `1,520`, and not some of a
/// list, such as `latte,450,900` or `[450,900]`.
fn groups_thousands(before: &[u8], after: &[u8]) -> bool {
    let is_inside = |byte: &&u8| byte.is_ascii_digit() || **byte == b',';
    let (opening, start) =
        before.split_at(before.len() - before.iter().rev().take_while(is_inside).count());
    let (end, closing) = after.split_at(after.iter().take_while(is_inside).count());
    let mut digits = [start, end].concat();
    // A comma with a space after it belongs to the sentence.
    if closing.first().is_none_or(u8::is_ascii_whitespace) && digits.ends_with(b",") {
        digits.pop();
    }
    let mut groups = digits.split(|byte| *byte == b',');
    let starts_number =
        !opening.last().is_some_and(|it| it.is_ascii_alphabetic() || b"[.".contains(it));
    starts_number
        && groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && first[0] != b'0')
        && groups.all(|group| group.len() == 3)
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
            ("520", "-520 \u{2212}520 520.99 0.520 .520", false),
            ("520.", "520.99", false),
            ("520", "It costs 520.", true),
            ("520", "order-520", true),
            ("520", "waiting...520", true),
            ("-520", "total -520", true),
            ("520", "$1,520 $520,000 -$520 \u{2212}€520 1,520,000.50", false),
            ("520", "It costs $1,520, and no more", false),
            ("$520", "-$520", false),
            ("520", "$520 each", true),
            ("520", "It costs 520, or 640", true),
            ("1,520", "$1,520", true),
            ("450", "latte,450,900", true),
            ("900", "latte,450,900", true),
            ("450", "450,900,latte", true),
            ("450", "[450,900]", true),
            ("450", "2024,450", true),
            ("450", "{\"cents\":450,\"n\":100}", true),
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
        for _ in 0..10_000 {
            let mut pick = |length, from: &[u8]| -> Vec<u8> {
                (0..rng.usize(length)).map(|_| from[rng.usize(..from.len())]).collect()
            };
            let (text, output) = (pick(1..4, b"a1 .-,$"), pick(0..120, b"a1111 .-,,$\xff"));
            let joined = |at: usize| splits(&output, at);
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
