//! A record as one line of text, for job outputs and the comment.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::bufread::{GzDecoder, GzEncoder};

use crate::model::abridge::{abridged, drop_carried_commands};
use crate::model::record::{self, Record};
use crate::model::{interning, sha256};
use crate::{Error, OrFail, Result};

pub const PREFIX: &str = "proofrun1.";
pub const MAX_BYTES: usize = 32_000;
/// The part of that which one verdict's commands may take.
const MAX_COMMAND_BYTES: usize = 27_000;
/// What is tried in turn: the bytes of each output and, where the policy's checks are abridged, the
/// bytes of each of their texts and how many are kept.
const ROOMS: [(usize, Option<(usize, usize)>); 7] = [
    (usize::MAX, None),
    (2000, None),
    (2000, Some((2000, 200))),
    (500, Some((500, 200))),
    (500, Some((200, 40))),
    (100, Some((100, 20))),
    (0, Some((40, 5))),
];

/// Gzipped JSON in URL-safe base64, after [`PREFIX`]. Gzip's checksum catches damage.
///
/// A record that is too large loses output first, then what it repeats of the policy, and last the
/// commands that it only carries. It never loses a failure.
pub fn encode(record: &Record) -> Result<String> {
    let mut shortest = record.clone();
    for (room, policy_room) in ROOMS {
        shortest = match policy_room {
            Some((bytes, checks)) => abridged(record, bytes, checks),
            None => record.clone(),
        };
        shorten_output(&mut shortest, room);
        if let Some(line) = fitting_line(&shortest)? {
            return Ok(line);
        }
    }
    while drop_carried_commands(&mut shortest) {
        if let Some(line) = fitting_line(&shortest)? {
            return Ok(line);
        }
    }
    Err(Error::input(
        format!("the record's commands do not fit in {MAX_BYTES} bytes, even compressed"),
        "move long checks into scripts in the repository",
    ))
}

/// Whether a line could hold these commands as well as it holds those of the largest verdict.
pub fn has_room_for(commands: &serde_json::Value) -> bool {
    let mut commands = commands.clone();
    interning::intern(&mut commands);
    compressed(commands.to_string().as_bytes()).is_ok_and(|it| it.len() <= MAX_COMMAND_BYTES)
}

fn shorten_output(record: &mut Record, room: usize) {
    let withdrawn = record.withdrawn.iter_mut().map(|withdrawn| &mut withdrawn.result);
    for result in record.results.iter_mut().chain(withdrawn) {
        for observed in [&mut result.observed].into_iter().chain(&mut result.base) {
            *observed = observed.shortened(&result.check, room);
        }
    }
    for failure in &mut record.failures {
        failure.now = failure.now.shortened(&failure.check, room);
    }
    if let Some(artifacts) = &mut record.artifacts {
        artifacts.files.truncate(room / 50);
    }
    if let Some(coverage) = &mut record.coverage {
        coverage.shorten(room / 10, room / 50);
    }
    if let Some(levels) = &mut record.levels {
        levels.files.truncate(room / 10);
    }
}

/// The record as it is or, if that is too long, with each long text written once.
fn fitting_line(record: &Record) -> Result<Option<String>> {
    let json = serde_json::to_vec(record).or_fail("write the record")?;
    if json.len() > record::MAX_BYTES {
        return Ok(None);
    }
    let mut line = compressed(&json)?;
    if line.len() > MAX_BYTES {
        let mut value = serde_json::json!(record);
        interning::intern(&mut value);
        line = compressed(value.to_string().as_bytes())?;
    }
    Ok((line.len() <= MAX_BYTES).then_some(line))
}

fn compressed(json: &[u8]) -> Result<String> {
    let mut gzip = Vec::new();
    GzEncoder::new(json, Compression::default())
        .read_to_end(&mut gzip)
        .or_fail("compress the record")?;
    Ok(format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(gzip)))
}

pub fn decode(line: &str) -> Result<Record> {
    let refuse = |why: &str| {
        Error::input(
            format!("the record {why}"),
            "pass the verify job's `record` output unchanged, or verify the change again",
        )
    };
    let line = line.trim();
    if line.len() > MAX_BYTES {
        return Err(refuse(&format!("is longer than {MAX_BYTES} bytes")));
    }
    let encoded = line.strip_prefix(PREFIX).ok_or_else(|| refuse("is not one of proofrun's"))?;
    let gzip = URL_SAFE_NO_PAD.decode(encoded).map_err(|_| refuse("is truncated or altered"))?;
    let mut json = String::new();
    let mut reader = GzDecoder::new(&gzip[..]).take(record::MAX_BYTES as u64 + 1);
    let read = reader.read_to_string(&mut json);
    if reader.limit() == 0 {
        return Err(refuse(&format!("expands past {} bytes", record::MAX_BYTES)));
    }
    if read.is_err() || !reader.get_ref().get_ref().is_empty() {
        return Err(refuse("is truncated or altered"));
    }
    let mut value = serde_json::from_str(&json).map_err(|_| refuse("is truncated or altered"))?;
    if !interning::restore(&mut value, record::MAX_BYTES) {
        return Err(refuse(&format!("expands past {} bytes", record::MAX_BYTES)));
    }
    Record::from_value(value)
}

/// What a status or a commit trailer carries to vouch for a line.
pub fn digest(line: &str) -> String {
    sha256(line.trim())
}

/// Everything in `text` that looks like a line.
pub fn find_all(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(PREFIX).map(|(start, _)| {
        let encoded = text[start + PREFIX.len()..].bytes();
        let length = encoded.take_while(|b| b.is_ascii_alphanumeric() || b"-_".contains(b)).count();
        &text[start..start + PREFIX.len() + length]
    })
}
