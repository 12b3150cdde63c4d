//! Comparing whole recordings: the exit status, the output and each file, by what kind it is.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use proofrun_core::Result;
use proofrun_core::model::difference::{Comparison, Sides};
use proofrun_core::model::text;
use proofrun_core::secrets::redact;

use super::description::{Description, visible};
use super::image::{Image, Mask};
use super::names::{Pairing, pair};
use super::pictures::Drawing;
use super::recording::{Content, MAX_KEPT, Recording};
use super::sections;
use crate::sync::both;

/// How many pictures a difference has.
const MAX_PICTURES: usize = 12;
/// How many of the base's different versions are compared, if they are small enough.
const MAX_VERSIONS: u64 = 12;
const MAX_NAME: usize = 200;

/// A comparison, with the means to draw its pictures.
pub struct Compared {
    pub comparison: Comparison,
    pub differing_files: BTreeSet<PathBuf>,
    drawings: Vec<Drawing>,
}

#[derive(Default)]
struct Comparer {
    description: Description,
    drawings: Vec<Drawing>,
    /// Enough was left of the output, or of one file.
    has_substance: bool,
}

/// Compares `head` with `bases`, which is not empty. They all ended in the same way.
pub fn compare(bases: &[&Recording], head: &Recording) -> Result<Compared> {
    let mut comparer = Comparer::default();
    comparer.contents(None, bases.iter().map(|it| &it.output).collect(), &head.output)?;
    let (on_bases, on_head) = (Vec::from_iter(bases.iter().map(|it| files(it))), files(head));
    let mut differing_files = BTreeSet::new();
    for (path, pairing) in pair(&on_bases, &on_head) {
        let name = path.as_os_str().as_bytes();
        let name =
            text::shorten(&visible(&redact::bytes(name, 0..name.len())), MAX_NAME).into_owned();
        let known = comparer.description.parts;
        match pairing {
            Pairing::Both(bases, head) => {
                comparer.contents(Some(&name), bases.into_iter().copied().collect(), head)?
            }
            Pairing::OnlyOnBase(base) => comparer.lone_file(name, base, false)?,
            Pairing::OnlyOnHead(head) => comparer.lone_file(name, head, true)?,
            Pairing::Varies(_) => comparer.description.leave_out(Some(&name), None),
        }
        if comparer.description.parts > known {
            differing_files.insert(path.to_path_buf());
        }
    }

    let Comparer { mut description, mut drawings, has_substance } = comparer;
    let left_out = std::mem::take(&mut description.left_out);
    let exit = Some(Sides { base: bases[0].exit, head: head.exit }).filter(|it| it.base != it.head);
    let loses_nothing = exit.is_none() && !description.has_loss;
    let mut difference = description.finish(exit);
    if let Some(difference) = &mut difference {
        difference.more_pictures = drawings.len().saturating_sub(MAX_PICTURES);
        drawings.truncate(MAX_PICTURES);
        let numbered = drawings.iter().enumerate();
        difference.pictures = numbered.map(|(at, it)| it.picture(&difference.digest, at)).collect();
    }
    let comparison = Comparison { difference, is_blank: !has_substance, loses_nothing, left_out };
    Ok(Compared { comparison, differing_files, drawings })
}

fn files(recording: &Recording) -> Vec<(&PathBuf, &Content)> {
    recording.files.iter().collect()
}

impl Compared {
    /// The files that show picture `index` of the difference, by their paths among the artifacts.
    pub fn draw(&self, index: usize) -> Result<BTreeMap<String, Vec<u8>>> {
        let picture = self.comparison.difference.as_ref().and_then(|it| it.pictures.get(index));
        let both = self.drawings.get(index).zip(picture);
        both.map_or(Ok(BTreeMap::new()), |(drawing, picture)| drawing.files(picture))
    }
}

impl Comparer {
    /// Compares the output, or the file of this name.
    fn contents(&mut self, file: Option<&str>, bases: Vec<&Content>, head: &Content) -> Result<()> {
        let bases = versions(bases);
        if let [only] = bases[..]
            && only.digest == head.digest
        {
            self.has_substance |= !only.is_blank;
            return Ok(());
        }
        let all = bases.iter().copied().chain([head]).map(Content::read);
        let Some(mut all) = all.collect::<Result<Option<Vec<_>>>>()? else {
            self.whole(file, &bases, head);
            return Ok(());
        };
        let drawing = file.map(|name| Drawing {
            name: name.to_owned(),
            before: bases[0].copy().map(Path::to_owned),
            after: head.copy().map(Path::to_owned),
            ..Drawing::default()
        });
        if drawing.and_then(|drawing| self.images(drawing, &all)).is_some() {
            return Ok(());
        }
        if file.is_some() && all.iter().any(|bytes| memchr::memchr(0, bytes).is_some()) {
            self.whole(file, &bases, head);
        } else if let Some(head) = all.pop() {
            self.has_substance |= sections::compare(file, all, head, &mut self.description);
        }
        Ok(())
    }

    /// For what has no lines and no pixels, or is too large. It is left out if it varies at all.
    fn whole(&mut self, file: Option<&str>, bases: &[&Content], head: &Content) {
        let [base] = bases else { return self.description.leave_out(file, None) };
        let before = text::count(base.size as usize, "byte");
        let after = format!("{}, with other content", text::count(head.size as usize, "byte"));
        let identity = [base.digest, head.digest].concat();
        self.description.add_whole(file, Some(&before), Some(&after), &identity);
    }

    /// `all` has the base's versions and then the head's. Does nothing unless each is an image.
    fn images(&mut self, drawing: Drawing, all: &[Vec<u8>]) -> Option<()> {
        let [first, others @ .., head] = all else { return None };
        let (first, head) = both(|| Image::decode(first), || Image::decode(head));
        let first = first?;
        let mut mask = Mask::of(&first);
        for other in others {
            mask.add(&first, &Image::decode(other)?);
        }
        let Some(head) = head else {
            let what = "something else, or an image that is damaged or too large";
            self.description.add_whole(Some(&drawing.name), Some("an image"), Some(what), b"");
            return Some(());
        };
        self.has_substance |= mask.leaves_enough();
        if !mask.leaves_enough() {
            self.description.leave_out(Some(&drawing.name), None);
        }
        let changed = mask.compare(&first, &head);
        let size = Some(Sides { base: first.size(), head: head.size() })
            .filter(|it| mask.has_steady_size && it.base != it.head);
        if changed.pixels > 0 || size.is_some() {
            self.description.hash(format!("{} {size:?}", drawing.name).as_bytes());
            self.description.hash(&changed.digest);
            self.description.has_loss = true;
            let (pixels, changed) = (changed.pixels, Some(changed.cells));
            self.drawings.push(Drawing { changed, pixels, size, ..drawing });
        }
        Some(())
    }

    /// A file that only one side saves. Its content may vary, so only its name is hashed.
    fn lone_file(&mut self, name: String, content: &Content, is_heads: bool) -> Result<()> {
        let identity = [u8::from(is_heads)];
        if content.read()?.is_none_or(|bytes| !Image::is_png(&bytes)) {
            let what = format!("a file of {}", text::count(content.size as usize, "byte"));
            let (base, head) = if is_heads { (None, Some(&*what)) } else { (Some(&*what), None) };
            self.description.add_whole(Some(&name), base, head, &identity);
            return Ok(());
        }
        self.description.hash(name.as_bytes());
        self.description.hash(&identity);
        self.description.has_loss |= !is_heads;
        let copy = content.copy().map(Path::to_owned);
        let (before, after) = if is_heads { (None, copy) } else { (copy, None) };
        self.drawings.push(Drawing { name, before, after, ..Drawing::default() });
        Ok(())
    }
}

/// The different versions among the base's: the first, and as many of the latest as fit in memory.
fn versions(runs: Vec<&Content>) -> Vec<&Content> {
    let mut versions: Vec<&Content> = Vec::new();
    for run in runs {
        if versions.iter().all(|known| known.digest != run.digest) {
            versions.push(run);
        }
    }
    let largest = versions.iter().map(|it| it.size).max().unwrap_or(0);
    let most = (2 * MAX_KEPT / largest.max(1)).clamp(2, MAX_VERSIONS) as usize;
    versions.drain(1..=versions.len().saturating_sub(most));
    versions
}
