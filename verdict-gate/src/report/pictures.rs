//! The pictures in the comment and the job summary.

use proofrun_core::model::figure::{Figure, Version};
use proofrun_core::model::wording::sentence;

use super::markdown::inline;
use super::view::Report;
use crate::decide::memory::Album;
use crate::decide::pictures::{self, Selection};

const LEFT_OUT: &str = "This picture is left out, since it is not a PNG image or is too large.";

impl Report<'_> {
    /// The pictures of the finding that has this index, or else those that the checks saved.
    pub(super) fn pictures(&self, finding: Option<usize>) -> Option<String> {
        let (selection, repository) = (self.selection()?.ok()?, self.repository_url()?);
        let album = self.facts?.memory.album.as_ref().filter(|it| it.page == selection.page)?;
        let figures = selection.figures.iter().filter(|(owner, _)| *owner == finding);
        Some(figures.map(|(_, figure)| table(figure, album, repository)).collect())
    }

    /// Why there are no pictures, although the policy asks for them.
    pub(super) fn missing_pictures(&self) -> Option<String> {
        let why = match self.selection()? {
            Err(why) => why.to_owned(),
            Ok(_) => {
                let clauses = self.decision.no_pictures.as_ref()?.sentences();
                clauses.iter().map(|clause| sentence(clause)).collect::<Vec<_>>().join(" ")
            }
        };
        Some(format!("> The pictures are not shown here. {}\n\n", inline(&why, 600)))
    }

    fn selection(&self) -> Option<Result<Selection<'_>, &'static str>> {
        pictures::select(self.facts?, self.record()?)
    }
}

/// It is one paragraph, so that it can be taken out again.
fn table(figure: &Figure<'_>, album: &Album, repository: &str) -> String {
    let cell = |version: &Version<'_>| match &album.commit {
        Some(commit) if album.ids.contains(&version.id()) => {
            let url = format!("{repository}/blob/{commit}/{}?raw=true", Album::file(&version.id()));
            format!(r#"<td valign="top"><img src="{url}" alt="{}"></td>"#, version.title)
        }
        _ => format!("<td>{LEFT_OUT}</td>"),
    };
    let heading = |version: &Version<'_>| format!(r#"<th align="left">{}</th>"#, version.title);
    let (versions, caption) = (&figure.versions, inline(&figure.caption, 200));
    format!(
        "<table><tr>{}</tr><tr>{}</tr><tr><td colspan=\"{}\">{caption}</td></tr></table>\n\n",
        versions.iter().map(heading).collect::<String>(),
        versions.iter().map(cell).collect::<String>(),
        versions.len()
    )
}

/// A comment's words, without the figures that link to the album.
pub fn without_pictures(words: &str, album: &Album) -> String {
    let link = album.commit.as_ref().map(|commit| format!("/blob/{commit}/"));
    let is_figure = |paragraph: &str| link.as_ref().is_some_and(|link| paragraph.contains(link));
    words.split_inclusive("\n\n").filter(|paragraph| !is_figure(paragraph)).collect()
}
