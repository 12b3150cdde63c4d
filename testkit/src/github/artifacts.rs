//! Workflow artifacts, which GitHub keeps on another host.

use std::fs;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use super::state::State;
use super::wire::Reply;
use crate::http::Server;

/// An artifact is a file in the folder, and its id is the file's inode.
pub(super) struct Storage {
    folder: PathBuf,
    server: Server,
}

fn find(folder: &Path, id: &str) -> Option<PathBuf> {
    let mut files = fs::read_dir(folder).ok()?.flatten();
    files.find(|file| file.ino().to_string() == id).map(|file| file.path())
}

impl State {
    /// Makes each file in the folder an artifact that was uploaded unzipped.
    pub fn serve_artifacts(&mut self, folder: PathBuf) {
        let served = folder.clone();
        let server = Server::start(move |request| {
            // The address is signed, and the storage knows nothing of GitHub's tokens.
            if !request.token().is_empty() || !request.query().contains_key("sig") {
                return Some(Reply::new(403, "application/xml", "<Error/>"));
            }
            let file = find(&served, &request.resource()[1..])?;
            Some(Reply::new(200, "text/html", fs::read(file).ok()?))
        });
        self.artifacts = Some(Storage { folder, server });
    }

    pub(super) fn download_artifact(&self, id: &str) -> Option<Reply> {
        let Storage { folder, server } = self.artifacts.as_ref()?;
        find(folder, id)?;
        let location = format!("{}/{id}?sig=dummy", server.url());
        Some(Reply::new(302, "text/html", Vec::new()).header("Location", &location))
    }
}
