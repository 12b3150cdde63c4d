//! Reading and writing the pixels of PNG images.

use std::io::Cursor;

use png::{ColorType, Compression, Decoder, Encoder, Transformations};

use crate::{OrFail, Result};

/// The most pixels of an image that is compared or shown.
pub const MAX_PIXELS: usize = 32 * 1024 * 1024;
pub const CHANNELS: usize = 4;

/// An image's pixels, and nothing else that its file held.
pub struct Raster {
    pub width: usize,
    pub height: usize,
    pub rgba: Vec<u8>,
}

impl Raster {
    /// Absent unless it is a still PNG image within the limit.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut decoder = Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(Transformations::ALPHA | Transformations::STRIP_16);
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let mut reader = decoder.read_info().ok()?;
        let (width, height) = (reader.info().width as usize, reader.info().height as usize);
        if width.checked_mul(height)? > MAX_PIXELS || reader.info().is_animated() {
            return None;
        }
        let mut pixels = vec![0; reader.output_buffer_size()?];
        let rgba = match reader.next_frame(&mut pixels).ok()?.color_type {
            ColorType::GrayscaleAlpha => {
                pixels.chunks_exact(2).flat_map(|it| [it[0], it[0], it[0], it[1]]).collect()
            }
            _ => pixels,
        };
        (rgba.len() == width * height * CHANNELS).then_some(Self { width, height, rgba })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut encoder = Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(ColorType::Rgba);
        encoder.set_compression(Compression::Fast);
        let written = encoder.write_header().and_then(|mut it| it.write_image_data(&self.rgba));
        written.or_fail("write a picture")?;
        Ok(bytes)
    }
}
