//! Making a cached copy of a Python virtual environment belong to its checkout.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use proofrun_core::{OrFail, Result};

use super::{children, python};

/// Anything longer is a program, not a launcher or a list of paths.
const MAX_LAUNCHER: u64 = 256 * 1024;

/// If `copy` is a virtual environment, its launchers and editable installs name the `workspace` in
/// full. Left so, they would run the workspace's code in place of the checkout's.
pub fn relocate(copy: &str, workspace: &Path, checkout: &Path) -> Result<()> {
    let venv = checkout.canonicalize().or_fail("resolve the checkout")?.join(copy);
    if !venv.join("pyvenv.cfg").exists() {
        return Ok(());
    }
    let installed = python::libraries(&venv).flat_map(|folder| children(&folder));
    for file in children(&venv.join("bin")).chain(installed.filter(|it| python::sets_paths(it))) {
        // This runs outside the sandbox, so it follows no link.
        let plain = file.canonicalize().is_ok_and(|real| real == file)
            && file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_LAUNCHER);
        let Some(text) = plain.then(|| fs::read(&file).ok()).flatten() else { continue };
        let moved = repoint(&text, workspace, checkout);
        if moved != text && !text.contains(&0) {
            fs::write(&file, moved).or_fail(format_args!("adapt `{copy}` to its checkout"))?;
        }
    }
    Ok(())
}

fn repoint(text: &[u8], from: &Path, to: &Path) -> Vec<u8> {
    let (from, to) = (from.as_os_str().as_bytes(), to.as_os_str().as_bytes());
    let (mut moved, mut done) = (Vec::new(), 0);
    for start in memchr::memmem::find_iter(text, from) {
        let end = start + from.len();
        if text.get(end).is_none_or(|next| b"/'\"\r\n".contains(next)) {
            moved.extend([&text[done..start], to].concat());
            done = end;
        }
    }
    [&moved, &text[done..]].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_folder_whose_name_only_starts_alike_is_left() {
        let moved = super::repoint(b"/a/b/src '/a/b' /a/b2 /a/b", "/a/b".as_ref(), "/c".as_ref());
        assert_eq!(moved, b"/c/src '/c' /a/b2 /c");
    }
}
