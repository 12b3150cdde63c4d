//! Choosing the hunks of a patch that a prompt, or the report page, has room for.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};

use proofrun_core::{Error, OrFail, OrNotRun, Result};

use super::formatting::{is_minified, is_only_formatting};
use super::kind::Kind;
use super::listing::{PatchedFile, Range};

/// How much of each kind of hunk is held in memory to choose from. No longer hunk is read whole.
const MAX_HELD: usize = 2 * 1024 * 1024;

#[derive(Default)]
pub struct Fitted {
    pub shown: Vec<Shown>,
    /// The files that lost some or all of their hunks, the most important first.
    pub left_out: Vec<(Kind, String)>,
}

/// One file's header, and those of its hunks that fit.
pub struct Shown {
    pub path: String,
    pub kind: Kind,
    pub patch: Vec<u8>,
}

/// One file's part of a patch.
struct FilePatch {
    file: PatchedFile,
    header: Vec<u8>,
    /// A file with no hunk in git's patch has an empty one, which stands for its header.
    hunks: Vec<Hunk>,
}

struct Hunk {
    kind: Kind,
    size: usize,
    /// Absent if there was no room to hold it.
    bytes: Option<Vec<u8>>,
    is_shown: bool,
}

/// The hunks of the `wanted` ones among a range's `files`. [`fit`] says what `limit` allows.
pub fn fitted(
    range: &Range<'_>,
    files: Vec<PatchedFile>,
    wanted: impl Fn(&str) -> bool,
    limit: usize,
) -> Result<Fitted> {
    let mut git = range.git.command(&range.diff(&["-p"])).spawn().or_not_run("git")?;
    let output = git.stdout.take().ok_or_else(|| Error::system("git gave no diff"))?;
    let parts = read(BufReader::new(output), files, wanted);
    Ok(fit(git.wait().and(parts).or_fail("read the diff")?, limit))
}

/// Reads git's patch for `files`, which are in its order, and keeps the parts that are `wanted`.
fn read(
    patch: impl BufRead,
    files: Vec<PatchedFile>,
    wanted: impl Fn(&str) -> bool,
) -> io::Result<Vec<FilePatch>> {
    let (mut lines, mut held) = (patch.split(b'\n'), BTreeMap::new());
    let mut next_header = lines.next().transpose()?;
    let mut parts = Vec::new();
    for file in files {
        let Some(first) = next_header.take() else { break };
        let is_wanted = wanted(&file.path);
        let header = [&first[..], b"\n"].concat();
        let mut part = FilePatch { file, header, hunks: Vec::new() };
        let mut hunk = Vec::new();
        for line in lines.by_ref() {
            let line = line?;
            // A file that becomes a link has two parts, under the same header.
            if line.starts_with(b"diff --git ") && line != first {
                next_header = Some(line);
                break;
            }
            let starts_hunk = line.starts_with(b"@@ ");
            if starts_hunk && !hunk.is_empty() && is_wanted {
                part.add(std::mem::take(&mut hunk), &mut held);
            }
            let into = if starts_hunk || !hunk.is_empty() { &mut hunk } else { &mut part.header };
            if into.len() <= MAX_HELD {
                into.extend(line);
                into.push(b'\n');
            }
        }
        if is_wanted {
            part.add(hunk, &mut held);
            parts.push(part);
        }
    }
    Ok(parts)
}

impl FilePatch {
    fn add(&mut self, bytes: Vec<u8>, held: &mut BTreeMap<Kind, usize>) {
        let (path, text, size) = (&self.file.path, String::from_utf8_lossy(&bytes), bytes.len());
        let kind = match self.file.kind {
            kind if size == 0 || kind == Kind::Generated => kind,
            _ if is_minified(path, &text) => Kind::Generated,
            _ if size <= MAX_HELD && is_only_formatting(path, &text) => Kind::Formatting,
            kind => kind,
        };
        let held = held.entry(kind).or_default();
        let has_room = *held + size <= MAX_HELD;
        if has_room {
            *held += size;
        }
        self.hunks.push(Hunk { kind, size, bytes: has_room.then_some(bytes), is_shown: false });
    }

    fn size_of(&self, kind: Kind) -> usize {
        self.hunks.iter().filter(|hunk| hunk.kind == kind).map(|hunk| hunk.size).sum()
    }

    /// Shows each hunk of one kind that there is `room` for, and takes that room.
    fn show(&mut self, kind: Kind, room: &mut usize) {
        let mut has_header = self.hunks.iter().any(|hunk| hunk.is_shown);
        for hunk in self.hunks.iter_mut().filter(|it| it.kind == kind && it.bytes.is_some()) {
            let header = if has_header { 0 } else { self.header.len() };
            if let Some(left) = room.checked_sub(header + hunk.size) {
                *room = left;
                hunk.is_shown = true;
                has_header = true;
            }
        }
    }

    /// The most important kind of hunk that it has lost.
    fn lost(&self) -> Option<Kind> {
        self.hunks.iter().filter(|hunk| !hunk.is_shown).map(|hunk| hunk.kind).min()
    }
}

/// Source may take twice `limit`. The other kinds fill what it leaves of `limit`, and only if none
/// of it was lost. Generated files get at most an eighth, which is enough to show an edit by hand.
fn fit(mut parts: Vec<FilePatch>, limit: usize) -> Fitted {
    let mut used = 0;
    for kind in [Kind::Source, Kind::Test, Kind::Document, Kind::Formatting, Kind::Generated] {
        let allowed = match kind {
            Kind::Source => 2 * limit,
            Kind::Generated => limit.saturating_sub(used).min(limit / 8),
            _ => limit.saturating_sub(used),
        };
        // The smallest go first, so that one large file cannot crowd out many.
        parts.sort_by_cached_key(|part| part.size_of(kind));
        let mut room = allowed;
        for part in &mut parts {
            part.show(kind, &mut room);
        }
        used += allowed - room;
        if parts.iter().any(|part| part.lost() == Some(Kind::Source)) {
            break;
        }
    }

    parts.sort_by_cached_key(|part| (part.file.kind, part.file.path.clone()));
    let mut fitted = Fitted::default();
    for part in parts {
        fitted.left_out.extend(part.lost().map(|kind| (kind, part.file.path.clone())));
        let shown = part.hunks.into_iter().filter(|hunk| hunk.is_shown);
        let hunks: Vec<_> = shown.filter_map(|hunk| hunk.bytes).collect();
        if !hunks.is_empty() {
            let PatchedFile { path, kind, .. } = part.file;
            fitted.shown.push(Shown { path, kind, patch: [part.header, hunks.concat()].concat() });
        }
    }
    fitted.left_out.sort();
    fitted
}
