//! Saving screenshots under names that depend only on the tour.

use std::collections::BTreeSet;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofrun_core::os::env;
use proofrun_core::{OrFail, Result};

use super::args::Viewport;

const MAX_STEM: usize = 80;

pub struct Screenshots {
    folder: Option<PathBuf>,
    /// Keeps tours of the same pages at two sizes apart.
    suffix: String,
    taken: BTreeSet<String>,
}

impl Screenshots {
    pub fn new(viewport: Viewport) -> Self {
        Self {
            folder: env("PROOFRUN_ARTIFACTS").map(PathBuf::from),
            suffix: if viewport == Viewport::DEFAULT { "".into() } else { format!("-{viewport}") },
            taken: BTreeSet::new(),
        }
    }

    /// Returns the file's name, or `None` if there is no folder to save it in.
    pub fn save(&mut self, section: &str, base64: &str) -> Result<Option<String>> {
        let name = self.name_for(section);
        let Some(folder) = &self.folder else { return Ok(None) };
        let png = STANDARD.decode(base64).or_fail("read a screenshot")?;
        std::fs::write(folder.join(&name), png).or_fail(format_args!("save {name}"))?;
        Ok(Some(name))
    }

    fn name_for(&mut self, section: &str) -> String {
        let words = section.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        let words = Vec::from_iter(words).join("-").to_lowercase();
        let stem = &words[..words.floor_char_boundary(MAX_STEM)];
        let stem = format!("{}{}", if stem.is_empty() { "index" } else { stem }, self.suffix);
        let (mut name, mut number) = (format!("{stem}.png"), 1);
        while !self.taken.insert(name.clone()) {
            number += 1;
            name = format!("{stem}-{number}.png");
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_section_gets_a_plain_name_of_its_own() {
        let mut screenshots = Screenshots::new(Viewport::DEFAULT);
        let names = ["/", "/index", "../A b", "/a?b"].map(|it| screenshots.name_for(it));
        assert_eq!(names, ["index.png", "index-2.png", "a-b.png", "a-b-2.png"]);
        assert!(screenshots.name_for(&"漢".repeat(200)).len() < 100);
    }
}
