//! A list of paths for a prompt, in which a large vendored folder takes one line.

use proofrun_core::model::text::fenced;

use super::kind::foreign_folder;

/// A vendored folder with more changed files than this is given as their count.
const MAX_IN_FOLDER: usize = 10;

/// At most `most` lines of these sorted paths, in a code fence.
pub fn path_list(paths: &[&str], most: usize) -> String {
    let mut lines = Vec::new();
    for group in paths.chunk_by(|one, other| foreign_folder(one) == foreign_folder(other)) {
        match foreign_folder(group[0]).filter(|_| group.len() > MAX_IN_FOLDER) {
            Some(folder) => lines.push(format!("{folder}** ({} files)", group.len())),
            None => lines.extend(group.iter().map(|path| (*path).to_owned())),
        }
    }
    let list = fenced(&lines[..lines.len().min(most)].join("\n"));
    if lines.len() > most { list + "\nThis list is shortened." } else { list }
}
