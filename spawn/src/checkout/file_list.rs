//! A compact list of a checkout's tracked files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Folders make up most of a path, so each is stored once for the files that follow it.
#[derive(Default)]
pub struct FileList {
    /// Each entry is ended by a NUL. One that starts with `/` is a folder, and any other is the name
    /// of a file in the folder before it.
    entries: Vec<u8>,
    last_folder: PathBuf,
}

#[derive(Clone, Copy)]
pub struct ListedFile<'a> {
    /// From the checkout's root, and empty for the root itself.
    pub folder: &'a Path,
    pub name: &'a OsStr,
}

impl ListedFile<'_> {
    pub fn path(self) -> PathBuf {
        self.folder.join(self.name)
    }
}

impl FileList {
    /// `path` is from the checkout's root, as git lists it.
    pub fn push(&mut self, path: &Path) {
        let folder = path.parent().unwrap_or(Path::new(""));
        if folder.as_os_str() != self.last_folder.as_os_str() {
            self.entries.push(b'/');
            self.push_entry(folder.as_os_str());
            folder.clone_into(&mut self.last_folder);
        }
        self.push_entry(path.file_name().unwrap_or_default());
    }

    fn push_entry(&mut self, entry: &OsStr) {
        self.entries.extend_from_slice(entry.as_bytes());
        self.entries.push(0);
    }

    /// In the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = ListedFile<'_>> {
        let (mut entries, mut folder) = (self.entries.split(|&byte| byte == 0), Path::new(""));
        std::iter::from_fn(move || {
            loop {
                match entries.next()? {
                    [] => {}
                    [b'/', path @ ..] => folder = Path::new(OsStr::from_bytes(path)),
                    name => return Some(ListedFile { folder, name: OsStr::from_bytes(name) }),
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_come_back_as_they_were_added() {
        let paths: [&[u8]; 8] =
            [b".a", b"a/b", b"a/c/d", b"a/c/e", b"a/f", b"g", b"h\xff/i \n\xfe", b"j"];
        let (paths, mut list) = (paths.map(OsStr::from_bytes), FileList::default());
        assert_eq!(list.iter().count(), 0);
        for path in paths {
            list.push(Path::new(path));
        }
        let listed: Vec<_> = list.iter().map(|file| file.path().into_os_string()).collect();
        assert_eq!(listed, paths);
    }
}
