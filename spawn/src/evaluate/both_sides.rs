//! What an agent is told of one command that was run on both sides.

use std::fs::{self, File};
use std::path::Path;

use proofrun_core::Result;
use proofrun_core::model::difference::{Difference, Picture};
use serde_json::Value;

use crate::difference::{Compared, Content, Recording, compare};
use crate::driver::images::{self, Image};
use crate::driver::{ShellOutput, words};

/// Both agent CLIs pass a tool's result whole up to about 45 KB.
const MAX_DIFFERENCE: usize = 30_000;

type Done = (ShellOutput, Recording);

/// Returns MCP content.
pub fn describe(base: &Done, head: &Done, ran_at_once: bool) -> Result<Vec<Value>> {
    let compared = compare(&[&base.1], &head.1)?;
    let (base_time, head_time) = (base.0.took.as_secs_f64(), head.0.took.as_secs_f64());
    let caveat = if ran_at_once { ", which ran at the same time" } else { "" };
    let mut said =
        format!("It took {base_time:.2} s on the base and {head_time:.2} s on the head{caveat}. ");
    let ShellOutput { status, printed, .. } = &head.0;
    match &compared.comparison.difference {
        Some(difference) if base.1.output.digest == head.1.output.digest => {
            said += &format!("They differ:\n{}\n", text(difference));
            said += &format!("Both print the same. The head gave:\n{status}\n{printed}");
        }
        Some(difference) => {
            said += &format!("They differ, and the head ends with: {status}. ");
            said += "Lines with `-` are the base's, and lines with `+` the head's:\n";
            said += &text(difference);
        }
        None => said += &format!("Both gave this:\n{status}\n{printed}"),
    }
    for (side, (output, _)) in [("base", base), ("head", head)] {
        for refusal in &output.refusals {
            said += &format!("\nOn the {side}: {refusal}");
        }
    }
    let images = images::show(images(&base.1, &head.1, &compared));
    Ok([words(said.trim_end())].into_iter().chain(images).collect())
}

/// The pictures are not kept as artifacts, so their paths are left out.
fn text(difference: &Difference) -> String {
    let mut short = difference.shortened(MAX_DIFFERENCE);
    let pictures = std::mem::take(&mut short.pictures);
    let lines = [short.text()].into_iter().chain(pictures.iter().map(Picture::sentence));
    lines.collect::<Vec<_>>().join("\n").trim_start().to_owned()
}

/// Each side's version of the images that differ, then those with the change marked, then the rest.
fn images<'a>(base: &'a Recording, head: &'a Recording, compared: &'a Compared) -> Vec<Image<'a>> {
    let (mut differing, mut same) = (Vec::new(), Vec::new());
    for (path, on_head) in &head.files {
        match base.files.get(path) {
            Some(_) if !compared.differing_files.contains(path) => {
                same.extend(image(path, on_head, "the same on both"));
            }
            Some(on_base) => {
                differing.extend(image(path, on_base, "on the base"));
                differing.extend(image(path, on_head, "on the head"));
            }
            None => differing.extend(image(path, on_head, "only on the head")),
        }
    }
    let gone = base.files.iter().filter(|(path, _)| !head.files.contains_key(*path));
    differing.extend(gone.filter_map(|(path, on_base)| image(path, on_base, "only on the base")));

    let pictures = compared.comparison.difference.iter().flat_map(|it| &it.pictures);
    let marked = pictures.enumerate().filter_map(|(index, picture)| {
        let path = picture.marked.as_ref()?;
        let read = move || compared.draw(index).ok()?.remove(path);
        Some(Image {
            name: format!("{}, with what changed marked", picture.name),
            read: Box::new(read),
        })
    });
    differing.into_iter().chain(marked).chain(same).collect()
}

fn image<'a>(path: &Path, content: &'a Content, side: &str) -> Option<Image<'a>> {
    let copy = content.copy()?;
    let image =
        Image::of_file(path, File::open(copy).ok()?, content.size, move || fs::read(copy).ok())?;
    Some(Image { name: format!("{}, {side}", image.name), ..image })
}
