mod bad_input;
mod changes;
mod javascript;
mod python;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod sample;

use std::path::Path;

use super::{Placement, ProbedFile, Source, Target, place};

const TARGET: Target<'static> = Target { folder: "/hits", file: 7 };

fn placed(path: &str, old: Option<&[u8]>, new: &[u8]) -> Placement {
    place(Source { path: Path::new(path), old, new }, TARGET)
}

#[track_caller]
fn probed(placement: Placement) -> ProbedFile {
    match placement {
        Placement::Probed(file) => file,
        other => panic!("it was not probed: {other:?}"),
    }
}
