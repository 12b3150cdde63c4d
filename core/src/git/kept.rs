//! Reading a commit's kept checks.

use super::Git;
use crate::model::Sha;
use crate::model::kept::{self, FOLDER, KeptChecks, MAX_FILES, MAX_TOTAL_BYTES};
use crate::model::text;
use crate::{Error, Result};

pub struct KeptFile {
    pub path: String,
    /// The id of its content.
    pub object: String,
    pub content: Result<KeptChecks>,
}

/// The kept files of a commit or tree for whose paths `is_wanted` holds. One git call lists them and
/// one reads them all. The inner error says that the folder as a whole is past a limit.
pub fn kept_in(
    git: &Git,
    commit: &Sha,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Result<Vec<KeptFile>>> {
    let listing = git.list(&["ls-tree", "-r", "-z", "--long", commit.as_str(), "--", FOLDER])?;
    let (mut files, mut readable, mut count, mut total) = (Vec::new(), Vec::new(), 0, 0);
    for (about, path) in listing.iter().filter_map(|entry| entry.split_once('\t')) {
        let words: Vec<_> = about.split_whitespace().collect();
        let [mode, _, object, size] = words[..] else { continue };
        if !kept::is_kept_file(path) {
            continue;
        }
        let size = size.parse().unwrap_or(0);
        (count, total) = (count + 1, total + size.min(kept::MAX_BYTES));
        if is_wanted(path) {
            let content = check_entry(path, mode, size).map(|()| KeptChecks::default());
            if content.is_ok() {
                readable.push((files.len(), size));
            }
            files.push(KeptFile { path: path.to_owned(), object: object.to_owned(), content });
        }
    }
    if count > MAX_FILES || total > MAX_TOTAL_BYTES {
        return Ok(Err(Error::input(
            format!("{FOLDER} has more than {MAX_FILES} files or {MAX_TOTAL_BYTES} bytes"),
            "remove the stale ones, and move others into the project's own tests",
        )));
    }
    if readable.is_empty() {
        return Ok(Ok(files));
    }
    let objects: String = readable.iter().map(|(at, _)| files[*at].object.clone() + "\n").collect();
    let batch = git.feed(&["cat-file", "--batch=%(objectname)", "--buffer"], objects.as_bytes())?;
    let mut rest = &batch[..];
    for (at, size) in readable {
        let file = &mut files[at];
        let body = rest.strip_prefix(format!("{}\n", file.object).as_bytes());
        let (bytes, after) = body
            .and_then(|body| body.split_at_checked(size + 1))
            .ok_or_else(|| Error::system(format!("git could not read {}", file.path)))?;
        (file.content, rest) = (KeptChecks::parse(&bytes[..size], &file.path), after);
    }
    Ok(Ok(files))
}

fn check_entry(path: &str, mode: &str, size: usize) -> Result<()> {
    if !mode.starts_with("100") {
        return Err(Error::input(format!("{path} is not a plain file"), "replace it with one"));
    }
    if ![".yml", ".yaml"].iter().any(|ending| path.to_lowercase().ends_with(ending)) {
        let help = format!("end its name with `.yml`, or move it out of {FOLDER}");
        return Err(Error::input(format!("{path} is not read under that name"), help));
    }
    text::within(kept::MAX_BYTES, size, path)
}
