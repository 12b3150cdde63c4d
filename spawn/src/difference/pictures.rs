//! The files that show how an image differs: before, after and marked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofrun_core::Result;
use proofrun_core::model::difference::{Picture, Sides};

use super::image::{Cells, Image};
use super::recording;
use crate::sandbox::artifacts;

/// An image that differs. It can be drawn for as long as the recordings last.
#[derive(Default)]
pub struct Drawing {
    pub name: String,
    pub before: Option<PathBuf>,
    pub after: Option<PathBuf>,
    pub changed: Option<Cells>,
    pub pixels: u64,
    pub size: Option<Sides<(u32, u32)>>,
}

impl Drawing {
    /// Its description, if it is picture `number` of the difference that has this digest.
    pub fn picture(&self, digest: &str, number: usize) -> Picture {
        let path = |version: &str| format!("differences/{digest}/{}-{version}.png", number + 1);
        Picture {
            name: self.name.clone(),
            before: self.before.as_ref().map(|_| path("before")),
            after: self.after.as_ref().map(|_| path("after")),
            marked: self.changed.as_ref().map(|_| path("marked")),
            pixels: self.pixels,
            size: self.size,
        }
    }

    /// Each of the files that `picture` names, with its content. One that holds a secret is left out.
    pub fn files(&self, picture: &Picture) -> Result<BTreeMap<String, Vec<u8>>> {
        let read = |copy: Option<&Path>| -> Result<_> {
            Ok(copy.map(recording::read).transpose()?.and_then(artifacts::cleaned))
        };
        let (before, after) = (read(self.before.as_deref())?, read(self.after.as_deref())?);
        let image = after.as_deref().and_then(Image::decode).zip(self.changed.as_ref());
        let marked = image.map(|(image, cells)| image.marked(cells)).transpose()?;
        let all = [(&picture.before, before), (&picture.after, after), (&picture.marked, marked)];
        Ok(all.into_iter().filter_map(|(path, bytes)| path.clone().zip(bytes)).collect())
    }
}
