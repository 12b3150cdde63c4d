//! Names under which something can be kept without overwriting what was kept before.

use std::path::Path;

use crate::{Error, OrFail, Result};

/// How many times one slug's work can be saved, or its leftovers kept, before a person tidies up.
const MAX_COPIES: u32 = 1000;

/// The first of `stem`, `stem.2` and `stem.3` that is not taken. No slug has a dot.
pub(super) fn first(stem: &str, taken: impl Fn(&str) -> bool) -> Result<String> {
    let numbered = |n| if n == 1 { stem.to_owned() } else { format!("{stem}.{n}") };
    (1..=MAX_COPIES).map(numbered).find(|name| !taken(name)).ok_or_else(|| {
        Error::input(
            format!("there are {MAX_COPIES} of {stem}"),
            "delete those that you do not need",
        )
    })
}

/// Returns where the folder now is.
pub(super) fn move_to(folder: &Path, stem: &str) -> Result<String> {
    let kept = first(stem, |name| Path::new(name).symlink_metadata().is_ok())?;
    std::fs::rename(folder, &kept).or_fail(format_args!("move {}", folder.display()))?;
    Ok(kept)
}
