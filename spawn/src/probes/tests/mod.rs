mod bad_input;
mod bash;
mod c;
mod changes;
mod go;
mod java;
mod javascript;
mod php;
mod python;
mod ruby;
mod rust;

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

/// The first lines of the statements that change when one piece of a text is replaced.
#[track_caller]
fn changed_lines(path: &str, old: &str, from: &str, to: &str) -> Vec<usize> {
    let file = probed(placed(path, Some(old.as_bytes()), old.replace(from, to).as_bytes()));
    file.statements.iter().map(|statement| *statement.lines.start()).collect()
}

#[track_caller]
fn assert_reformatted(path: &str, old: &str, new: &str) {
    assert_eq!(placed(path, Some(old.as_bytes()), new.as_bytes()), Placement::Reformatted);
}
