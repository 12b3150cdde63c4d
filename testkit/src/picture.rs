//! PNG images for tests.

use std::io::Cursor;

/// An image of one colour, with a comment in it.
pub fn png(width: u32, height: u32, colour: [u8; 3], comment: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.add_text_chunk("Comment".into(), comment.into()).unwrap();
    let pixels = colour.repeat((width * height) as usize);
    encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
    bytes
}

/// A small file whose header says that it is a square image of this size.
pub fn claiming_to_be(side: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = png::Encoder::new(&mut bytes, side, side).write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, &[0; 16]).unwrap();
    drop(writer);
    bytes
}

/// The colour of an image's first pixel.
pub fn colour(bytes: &[u8]) -> [u8; 3] {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    reader.next_row().unwrap().unwrap().data()[..3].try_into().unwrap()
}
