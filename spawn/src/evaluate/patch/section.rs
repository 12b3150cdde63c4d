//! The text that gives an agent a patch, and tells it what is missing from that.

use proofrun_core::model::text::{self, fenced};
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Result};

use super::fit::{self, Fitted};
use super::kind::{self, Kind};
use super::listing::{PatchedFile, Range};
use super::path_list::path_list;
use super::{lock_file, moves};

const MAX_LEFT_OUT: usize = 200;
const MAX_LOCK_FILES: usize = 20;
const MAX_LOCK_FILE: usize = 16 * 1024 * 1024;
/// The most bytes of versions that are listed, for all lock files together.
const MAX_VERSIONS: usize = 16_000;

/// The patch of the `wanted` paths. Source may take twice `limit`.
pub fn section(range: &Range<'_>, wanted: impl Fn(&str) -> bool, limit: usize) -> Result<String> {
    let files = range.files()?;
    let lock_files = files.iter().filter(|it| kind::is_lock_file(&it.path) && wanted(&it.path));
    let mut versions = Vec::new();
    for file in lock_files.take(MAX_LOCK_FILES) {
        versions.extend(changed_versions(range, file)?.map(|list| (file.path.clone(), list)));
    }

    let is_listed = |path: &str| versions.iter().any(|(listed, _)| listed == path);
    let Fitted { shown, left_out } =
        fit::fitted(range, files, |path| wanted(path) && !is_listed(path), limit)?;
    let patch: Vec<_> = shown.into_iter().flat_map(|file| file.patch).collect();

    let mut parts = Vec::new();
    if !patch.is_empty() {
        let plain = redact::excerpt(&patch, 0..patch.len());
        let marked = moves::mark_moves(&plain);
        parts.push(fenced(&marked));
        if marked != plain {
            parts.push(
                "Lines marked `<` were moved, unchanged, to where they are marked `>`.".into(),
            );
        }
    }
    for (path, list) in &versions {
        let list = fenced(&text::shorten(&redact::text(list), MAX_VERSIONS / versions.len()));
        parts.push(format!("In place of the diff of {path:?}, these are its versions:\n{list}"));
    }
    parts.extend(describe_left_out(&left_out));
    Ok(parts.join("\n"))
}

/// `None` if none can be told, and then the file's patch is treated as a generated file's is.
fn changed_versions(range: &Range<'_>, file: &PatchedFile) -> Result<Option<String>> {
    let read = |tree, path| match range.git.file(tree, path, MAX_LOCK_FILE) {
        Ok(bytes) => Ok(Some(bytes.unwrap_or_default()).filter(|it| it.len() <= MAX_LOCK_FILE)),
        // It is a submodule, or a link that leads nowhere.
        Err(error) if error.cause == Cause::Input => Ok(None),
        Err(error) => Err(error),
    };
    let old_path = file.old_path.as_ref().unwrap_or(&file.path);
    let (Some(old), Some(new)) = (read(range.from, old_path)?, read(range.to, &file.path)?) else {
        return Ok(None);
    };
    let lines = lock_file::changes(&String::from_utf8_lossy(&old), &String::from_utf8_lossy(&new));
    Ok((!lines.is_empty()).then(|| lines.join("\n")))
}

fn describe_left_out(left_out: &[(Kind, String)]) -> Vec<String> {
    let describe = |files: &[(Kind, String)]| {
        let what = match files[0].0 {
            Kind::Source => "source",
            Kind::Test => "tests",
            Kind::Document => "documents and data",
            Kind::Formatting => "changes of formatting",
            Kind::Generated => "vendored, minified or generated code",
        };
        let paths: Vec<_> = files.iter().map(|(_, path)| path.as_str()).collect();
        let count = text::count(files.len(), "file");
        format!("This diff leaves out {what}, in {count}:\n{}", path_list(&paths, MAX_LEFT_OUT))
    };
    left_out.chunk_by(|one, other| one.0 == other.0).map(describe).collect()
}
