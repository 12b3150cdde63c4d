//! Decoding text in order to search it, while remembering where each byte came from.

use std::ops::Range;

use anstyle_parse::state::{State, state_change};

pub const ESC: u8 = 0x1b;
/// The longest terminal escape. A title or a link is far shorter.
const MAX_ESCAPE: usize = 4096;

/// What an ESC begins.
pub enum Escape {
    /// This many bytes are not text. Of an escape that never ends, that is only its opening.
    Ends(usize),
    /// More input is needed to tell, but if none comes, this many bytes are not text.
    Open(usize),
}

/// Runs the terminal's state machine over `bytes`, which start with ESC. Unlike a terminal, it
/// gives an escape up at the end of a line, so that a broken one cannot hide what follows.
pub fn escape(bytes: &[u8]) -> Escape {
    let (mut state, mut opening) = (State::Escape, 1);
    for (index, &byte) in bytes.iter().enumerate().skip(1) {
        let in_string = matches!(
            state,
            State::OscString | State::DcsPassthrough | State::DcsIgnore | State::SosPmApcString
        );
        match (byte, bytes.get(index + 1)) {
            (ESC, None) => break,
            (ESC, Some(b'\\')) if in_string => return Escape::Ends(index + 2),
            (0x07, _) if in_string => return Escape::Ends(index + 1),
            _ if index == MAX_ESCAPE => return Escape::Ends(opening),
            (0x80.., _) if in_string => continue,
            (..0x20 | 0x7f.., _) => return Escape::Ends(opening),
            _ => {}
        }
        match state_change(state, byte).0 {
            State::Ground => return Escape::Ends(index + 1),
            State::Anywhere => {}
            next => state = next,
        }
        opening = 2;
    }
    Escape::Open(opening)
}

/// A decoded copy of some text.
#[derive(Default)]
pub struct Reading {
    pub bytes: Vec<u8>,
    /// For each code that was replaced: its place here, and its place in the source.
    changes: Vec<(Range<usize>, Range<usize>)>,
}

impl Reading {
    /// Where a range that is not empty lies in the source.
    pub fn in_source(&self, range: &Range<usize>) -> Range<usize> {
        self.source_of(range.start).start..self.source_of(range.end - 1).end
    }

    fn source_of(&self, at: usize) -> Range<usize> {
        let before = self.changes.partition_point(|(here, _)| here.start <= at);
        let start = match self.changes[..before].last() {
            Some((here, source)) if here.contains(&at) => return source.clone(),
            Some((here, source)) => source.end + (at - here.end),
            None => at,
        };
        start..start + 1
    }
}

/// Replaces each code that starts with `lead`. `decode` appends a code's meaning and returns its
/// length. Nothing is returned if there was no code.
fn read(
    source: &[u8],
    lead: u8,
    decode: impl Fn(&[u8], &mut Vec<u8>) -> Option<usize>,
) -> Option<Reading> {
    read_at(source, |rest| memchr::memchr(lead, rest), decode)
}

/// Like [`read`], but `find` says where the next code may start.
fn read_at(
    source: &[u8],
    find: impl Fn(&[u8]) -> Option<usize>,
    decode: impl Fn(&[u8], &mut Vec<u8>) -> Option<usize>,
) -> Option<Reading> {
    let (mut reading, mut next) = (Reading::default(), 0);
    while let Some(offset) = find(&source[next..]) {
        let at = next + offset;
        reading.bytes.extend(&source[next..at]);
        let start = reading.bytes.len();
        if let Some(length) = decode(&source[at..], &mut reading.bytes) {
            next = at + length;
            reading.changes.push((start..reading.bytes.len(), at..next));
        } else {
            reading.bytes.push(source[at]);
            next = at + 1;
        }
    }
    if reading.changes.is_empty() {
        return None;
    }
    reading.bytes.extend(&source[next..]);
    Some(reading)
}

pub fn without_escapes(source: &[u8]) -> Option<Reading> {
    read(source, ESC, |code, _| {
        let (Escape::Ends(length) | Escape::Open(length)) = escape(code);
        Some(length)
    })
}

/// Leaves out the control characters that a terminal does not show, such as NUL, BEL and CR.
pub fn without_controls(source: &[u8]) -> Option<Reading> {
    let is_control = |byte: &u8| byte.is_ascii_control() && !matches!(byte, b'\n' | b'\t');
    let find = |rest: &[u8]| rest.iter().position(|byte| is_control(byte) || *byte == 0xc2);
    read_at(source, find, |code, _| match code {
        // These are the controls U+0080 to U+009F, in UTF-8.
        [0xc2, 0x80..=0x9f, ..] => Some(2),
        [0xc2, ..] => None,
        _ => Some(code.iter().take_while(|byte| is_control(byte)).count()),
    })
}

/// As a JSON string is read. `\xNN` and `\'`, which debuggers and shells print, are read too.
pub fn unquoted(source: &[u8]) -> Option<Reading> {
    read(source, b'\\', |code, out| {
        let (byte, length) = match *code.get(1)? {
            b'u' => {
                let unit = |at: usize| hex(code.get(at..at + 4)?);
                let units = [unit(2)?].into_iter().chain(unit(8));
                let character = char::decode_utf16(units).next()?.ok()?;
                out.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
                return Some(6 * character.len_utf16());
            }
            b'x' => (hex(code.get(2..4)?)? as u8, 4),
            b'b' => (0x08, 2),
            b'f' => (0x0c, 2),
            b'n' => (b'\n', 2),
            b'r' => (b'\r', 2),
            b't' => (b'\t', 2),
            byte if byte.is_ascii_punctuation() || byte == b' ' => (byte, 2),
            _ => return None,
        };
        out.push(byte);
        Some(length)
    })
}

/// As XML or HTML is read. Test reports are written in these.
pub fn without_entities(source: &[u8]) -> Option<Reading> {
    read(source, b'&', |code, out| {
        let end = code.iter().take(10).position(|&byte| byte == b';')?;
        let character = match str::from_utf8(&code[1..end]).ok()? {
            "amp" => '&',
            "lt" => '<',
            "gt" => '>',
            "quot" => '"',
            "apos" => '\'',
            name => {
                let number = name.strip_prefix('#')?;
                let (digits, radix) = number.strip_prefix('x').map_or((number, 10), |it| (it, 16));
                char::from_u32(u32::from_str_radix(digits, radix).ok()?)?
            }
        };
        out.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
        Some(end + 1)
    })
}

pub fn percent_decoded(source: &[u8]) -> Option<Reading> {
    read(source, b'%', |code, out| {
        out.push(hex(code.get(1..3)?)? as u8);
        Some(3)
    })
}

fn hex(digits: &[u8]) -> Option<u16> {
    digits.iter().try_fold(0, |sum, &it| Some(sum * 16 + char::from(it).to_digit(16)? as u16))
}
