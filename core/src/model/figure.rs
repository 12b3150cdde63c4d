//! The pictures that a report shows side by side.

use std::collections::BTreeMap;
use std::path::Path;

use crate::model::difference::Picture;
use crate::model::sha256;

/// The most bytes that the report page has, with its pictures.
pub const MAX_PAGE: usize = 20 * 1024 * 1024;
const BEFORE: &str = "Before";
const AFTER: &str = "After";

/// The versions of one picture.
pub struct Figure<'a> {
    /// Untrusted text.
    pub caption: String,
    pub versions: Vec<Version<'a>>,
}

pub struct Version<'a> {
    /// Such as `Before`.
    pub title: &'static str,
    /// Its path among the artifacts. Untrusted text.
    pub path: &'a str,
}

impl<'a> Figure<'a> {
    pub fn of_difference(picture: &'a Picture) -> Self {
        let all = [(BEFORE, &picture.before), (AFTER, &picture.after), ("Marked", &picture.marked)];
        let version = |(title, path): (_, &'a Option<String>)| {
            Some(Version { title, path: path.as_deref()? })
        };
        Self {
            caption: picture.sentence(),
            versions: all.into_iter().filter_map(version).collect(),
        }
    }

    /// The images that checks saved, among these artifacts. Those that both sides saved come first.
    pub fn of_saved(paths: &'a [String]) -> Vec<Self> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (side, title) in [("base/", BEFORE), ("head/", AFTER)] {
            for path in paths.iter().filter(|path| is_named_as_image(path)) {
                if let Some(name) = path.strip_prefix(side) {
                    by_name.entry(name).or_default().push(Version { title, path });
                }
            }
        }
        let figure = |(name, versions): (&str, _)| Self { caption: name.to_owned(), versions };
        let mut figures: Vec<_> = by_name.into_iter().map(figure).collect();
        figures.sort_by_key(|figure| figure.versions.len() == 1);
        figures
    }
}

impl Version<'_> {
    /// A name that is safe in an attribute, a path or an address.
    pub fn id(&self) -> String {
        sha256(self.path)[..16].to_owned()
    }
}

fn is_named_as_image(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    ["png", "jpg", "jpeg"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
