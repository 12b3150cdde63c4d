//! Comparing the pixels of PNG images, and marking those that differ.

use std::io::Cursor;

use png::Decoder;
use proofrun_core::Result;
use proofrun_core::model::raster::{CHANNELS, Raster};
use sha2::{Digest as _, Sha256};

use super::recording::Digest;

/// A channel that is off by no more than this, in 255, is a speck of the renderer's.
const THRESHOLD: u8 = 16;
/// Noise is left out, and differences are marked, in squares of this many pixels.
const CELL: usize = 16;
/// With less than one part in this many left, next to nothing is compared.
const LEAST_SHARE: usize = 5;
const OUTLINE: [u8; CHANNELS] = [230, 0, 60, 255];
const OUTLINE_WIDTH: usize = 2;

pub struct Image {
    pub width: usize,
    pub height: usize,
    rgba: Vec<u8>,
}

/// A yes or a no for each square of an image.
#[derive(Clone)]
pub struct Cells {
    columns: usize,
    all: Vec<bool>,
}

/// What varies between the base's versions of one image.
pub struct Mask {
    cells: Cells,
    pub has_steady_size: bool,
}

/// Where the head's image differs.
pub struct Changed {
    pub pixels: u64,
    pub cells: Cells,
    /// A hash of those pixels, as they were and as they are.
    pub digest: Digest,
}

impl Image {
    /// Absent unless it is a still PNG image within the limit. Any other is compared as a file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        Raster::decode(bytes).map(|Raster { width, height, rgba }| Self { width, height, rgba })
    }

    pub fn is_png(bytes: &[u8]) -> bool {
        Decoder::new(Cursor::new(bytes)).read_header_info().is_ok()
    }

    pub fn size(&self) -> (u32, u32) {
        (self.width as u32, self.height as u32)
    }

    fn row(&self, y: usize, width: usize) -> &[u8] {
        &self.rgba[y * self.width * CHANNELS..][..width * CHANNELS]
    }

    /// Calls `found` with each pixel that both images have and that differs, unless its cell is skipped.
    fn each_difference(
        &self,
        other: &Self,
        skipped: &Cells,
        mut found: impl FnMut(usize, usize, &[u8], &[u8]),
    ) {
        let width = self.width.min(other.width);
        for y in 0..self.height.min(other.height) {
            let (ours, theirs) = (self.row(y, width), other.row(y, width));
            if ours == theirs {
                continue;
            }
            let cells = ours.chunks(CELL * CHANNELS).zip(theirs.chunks(CELL * CHANNELS));
            for (column, (ours, theirs)) in cells.enumerate() {
                if ours == theirs || skipped.has(column, y / CELL) {
                    continue;
                }
                let pixels = ours.as_chunks::<CHANNELS>().0.iter().zip(theirs.as_chunks().0);
                for (offset, (ours, theirs)) in pixels.enumerate() {
                    if is_apart(*ours, *theirs) {
                        found(column * CELL + offset, y, ours, theirs);
                    }
                }
            }
        }
    }

    /// A PNG in which `cells` have an outline, and all else is faded.
    pub fn marked(mut self, cells: &Cells) -> Result<Vec<u8>> {
        for (index, pixel) in self.rgba.chunks_exact_mut(CHANNELS).enumerate() {
            let (x, y) = (index % self.width, index / self.width);
            let is_marked = |x: usize, y: usize| cells.has(x / CELL, y / CELL);
            let is_on_edge = || {
                let near = |at: usize| [at.wrapping_sub(OUTLINE_WIDTH), at + OUTLINE_WIDTH];
                near(x).iter().any(|x| !is_marked(*x, y))
                    || near(y).iter().any(|y| !is_marked(x, *y))
            };
            if !is_marked(x, y) {
                pixel.iter_mut().for_each(|channel| *channel = 255 - (255 - *channel) / 3);
            } else if is_on_edge() {
                pixel.copy_from_slice(&OUTLINE);
            }
        }
        Raster { width: self.width, height: self.height, rgba: self.rgba }.encode()
    }
}

fn is_apart([r, g, b, a]: [u8; CHANNELS], other: [u8; CHANNELS]) -> bool {
    r.abs_diff(other[0]) > THRESHOLD
        || g.abs_diff(other[1]) > THRESHOLD
        || b.abs_diff(other[2]) > THRESHOLD
        || a.abs_diff(other[3]) > THRESHOLD
}

impl Cells {
    fn of(image: &Image) -> Self {
        let columns = image.width.div_ceil(CELL);
        Self { columns, all: vec![false; columns * image.height.div_ceil(CELL)] }
    }

    fn has(&self, column: usize, row: usize) -> bool {
        let index = row.saturating_mul(self.columns).saturating_add(column);
        column < self.columns && self.all.get(index) == Some(&true)
    }

    fn set_at_pixel(&mut self, x: usize, y: usize) {
        self.all[y / CELL * self.columns + x / CELL] = true;
    }

    /// Adds each cell that reaches past another image.
    fn set_outside(&mut self, ours: &Image, other: &Image) {
        for (index, cell) in self.all.iter_mut().enumerate() {
            let right = ours.width.min((index % self.columns + 1) * CELL);
            let bottom = ours.height.min((index / self.columns + 1) * CELL);
            *cell |= right > other.width || bottom > other.height;
        }
    }

    fn with_neighbours(&self) -> Self {
        let near = |at: usize| at.saturating_sub(1)..=at + 1;
        let is_near = |index: usize| {
            let (column, row) = (index % self.columns, index / self.columns);
            near(row).any(|row| near(column).any(|column| self.has(column, row)))
        };
        Self { columns: self.columns, all: (0..self.all.len()).map(is_near).collect() }
    }
}

impl Mask {
    /// Masks nothing yet.
    pub fn of(first: &Image) -> Self {
        Self { cells: Cells::of(first), has_steady_size: true }
    }

    /// Adds where another of the base's versions differs from the first.
    pub fn add(&mut self, first: &Image, other: &Image) {
        let known = self.cells.clone();
        first.each_difference(other, &known, |x, y, _, _| self.cells.set_at_pixel(x, y));
        self.cells.set_outside(first, other);
        self.has_steady_size &= first.size() == other.size();
    }

    pub fn leaves_enough(&self) -> bool {
        let all = self.cells.with_neighbours().all;
        all.iter().filter(|is_masked| !**is_masked).count() * LEAST_SHARE >= all.len()
    }

    /// How the head's image differs from the first, apart from the masked cells and their neighbours.
    pub fn compare(&self, first: &Image, head: &Image) -> Changed {
        let (mut cells, mut pixels) = (Cells::of(head), 0);
        let (mut hasher, mut unhashed) = (Sha256::new(), Vec::new());
        first.each_difference(head, &self.cells.with_neighbours(), |x, y, before, after| {
            cells.set_at_pixel(x, y);
            pixels += 1;
            unhashed.extend_from_slice(&((y * head.width + x) as u32).to_le_bytes());
            unhashed.extend_from_slice(before);
            unhashed.extend_from_slice(after);
            if unhashed.len() >= 64 * 1024 {
                hasher.update(&unhashed);
                unhashed.clear();
            }
        });
        if self.has_steady_size {
            cells.set_outside(head, first);
        }
        Changed { pixels, cells, digest: hasher.chain_update(unhashed).finalize().into() }
    }
}
