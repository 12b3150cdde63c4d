//! The pictures among the artifacts, as the page embeds them.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use imagesize::{ImageSize, ImageType};
use proofrun_core::model::figure::{Figure, Version};
use proofrun_core::model::raster::MAX_PIXELS;

use crate::sandbox::artifacts::{self, Artifact};

const MAX_BYTES: u64 = 3 * 1024 * 1024;
const MAX_IMAGES: usize = 60;

pub struct Gallery<'a> {
    folder: &'a Path,
    artifacts: &'a [Artifact],
    /// How many more bytes of images, and how many more images, the page has room for.
    bytes: u64,
    count: usize,
}

pub struct Embedded {
    pub caption: String,
    pub frames: Vec<Frame>,
}

pub struct Frame {
    pub title: &'static str,
    /// An error completes "This picture is left out, since ...".
    pub image: Result<Image, &'static str>,
}

pub struct Image {
    pub id: String,
    pub format: &'static str,
    pub base64: String,
    pub size: ImageSize,
}

impl<'a> Gallery<'a> {
    pub fn new(folder: &'a Path, artifacts: &'a [Artifact], bytes: u64) -> Self {
        Self { folder, artifacts, bytes, count: MAX_IMAGES }
    }

    /// The figures that are embedded first get the room.
    pub fn embed(&mut self, figure: Figure<'_>) -> Embedded {
        let frame = |it: &Version<'_>| Frame { title: it.title, image: self.image(it) };
        Embedded { frames: figure.versions.iter().map(frame).collect(), caption: figure.caption }
    }

    fn image(&mut self, version: &Version<'_>) -> Result<Image, &'static str> {
        const MISSING: &str = "it is not among this run's artifacts";
        const TOO_LARGE: &str = "it is too large";
        const NO_IMAGE: &str = "it is not a PNG or JPEG image";
        let artifact = self.artifacts.iter().find(|it| it.name == Path::new(version.path));
        let artifact = artifact.ok_or(MISSING)?;
        if artifact.size > MAX_BYTES {
            return Err(TOO_LARGE);
        }
        if artifact.size > self.bytes || self.count == 0 {
            return Err("the page has no more room");
        }
        let bytes = artifacts::read(self.folder, artifact).ok_or(MISSING)?;
        let format = match imagesize::image_type(&bytes) {
            Ok(ImageType::Png) => "png",
            Ok(ImageType::Jpeg) => "jpeg",
            _ => return Err(NO_IMAGE),
        };
        let size = imagesize::blob_size(&bytes).map_err(|_| NO_IMAGE)?;
        if size.width.saturating_mul(size.height) > MAX_PIXELS {
            return Err(TOO_LARGE);
        }
        self.bytes -= artifact.size;
        self.count -= 1;
        Ok(Image { id: version.id(), format, base64: STANDARD.encode(bytes), size })
    }
}
