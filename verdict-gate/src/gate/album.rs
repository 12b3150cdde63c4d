//! Keeping a pull request's pictures in the repository, where a comment can show them.
//!
//! They are in one commit, under a ref that is no branch. The verify job chooses only their pixels:
//! the gate names the files, and encodes each one itself.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::model::figure::MAX_PAGE;
use proofrun_core::model::raster::Raster;

use crate::decide::facts::Facts;
use crate::decide::memory::Album;
use crate::decide::pictures::Selection;
use crate::github::GitHub;

/// The most bytes of one picture, once it has been encoded again.
const MAX_BYTES: usize = 5 * 1024 * 1024;

/// Copies the pictures from their report page, in place of the pull request's earlier ones.
pub fn store(github: &GitHub, facts: &Facts, selection: &Selection<'_>) -> Result<Album> {
    let page = github.artifact(selection.page, MAX_PAGE)?;
    let page = String::from_utf8_lossy(&page);
    let (mut ids, mut files) = (Vec::new(), Vec::new());
    for id in selection.figures.iter().flat_map(|(_, it)| &it.versions).map(|it| it.id()) {
        if !ids.contains(&id)
            && let Some(picture) = encoded_again(&page, &id)
        {
            files.push((Album::file(&id), picture));
            ids.push(id);
        }
    }
    if files.is_empty() {
        return Ok(Album { page: selection.page, commit: None, ids });
    }
    // A number after `#` would put the commit in the pull request's timeline.
    let message = format!("Keep the pictures of pull request {}", facts.pull.number);
    let (commit, name) = (github.commit_files(&files, &message)?, ref_name(facts));
    if !github.create_ref(&name, &commit)? {
        github.delete_ref(&name)?;
        github.create_ref(&name, &commit)?;
    }
    Ok(Album { page: selection.page, commit: Some(commit), ids })
}

fn encoded_again(page: &str, id: &str) -> Option<Vec<u8>> {
    let start = format!(r#"<img data-picture="{id}" src="data:image/png;base64,"#);
    let (base64, _) = page.split_once(&start)?.1.split_once('"')?;
    let picture = Raster::decode(&STANDARD.decode(base64).ok()?)?.encode().ok()?;
    (picture.len() <= MAX_BYTES).then_some(picture)
}

/// Deletes the pictures of a pull request that has closed, if it can have any.
pub fn delete(github: &GitHub, facts: &Facts) {
    // A gate can stop after it has stored them, and before the comment says so.
    let is_wanted = facts.policy.as_ref().is_ok_and(|policy| policy.report.pictures);
    if facts.pull.is_fork() || (!is_wanted && facts.memory.album.is_none()) {
        return;
    }
    let name = ref_name(facts);
    if let Err(failure) = github.delete_ref(&name) {
        let why = failure.error.sentences().join("; ");
        log::warn(&format!("any pictures in refs/{name} were not deleted: {why}"));
    }
}

fn ref_name(facts: &Facts) -> String {
    format!("proofrun/pictures/{}/{}", facts.name, facts.pull.number)
}
