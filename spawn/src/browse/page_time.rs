//! Telling a run how much processor time its pages took, for a comparison's `within`.
//!
//! The run names a file, which grows by one byte for each millisecond. So several browsers can add
//! to it at once, and the run never has to open what a command may have replaced.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use proofrun_core::os::env;
use proofrun_core::{OrFail, Result};

use super::protocol::Work;

/// Has the file's path, while a command is measured.
pub const VARIABLE: &str = "PROOFRUN_PAGE_TIME";

/// What has been reported of each document, since a script may snap one several times.
#[derive(Default)]
pub struct PageTime(HashMap<String, usize>);

impl PageTime {
    pub fn add(&mut self, work: &Work) -> Result<()> {
        let Some(path) = env(VARIABLE) else { return Ok(()) };
        let reported = self.0.insert(work.document.clone(), work.ms).unwrap_or(0);
        let marks = vec![0; work.ms.saturating_sub(reported)];
        let file = File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(&marks)).or_fail("note a page's time")
    }
}

/// The milliseconds that were added to this file, if any page was printed. The file is removed.
pub fn take(file: &Path) -> Option<u64> {
    let ms = file.symlink_metadata().ok()?.len();
    let _ = fs::remove_file(file);
    Some(ms)
}
