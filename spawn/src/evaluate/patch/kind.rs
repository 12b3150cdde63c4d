//! What a changed file is, going by its path.

/// How the names of lock files end.
const LOCK_FILES: &str = ".lock -lock.json -lock.yaml .lock.json shrinkwrap.json go.sum";
/// How the names of other files end that tools write, and that are never tests.
const TOOL_OUTPUT: &str = ".min.js .map .snap";
const GENERATED: &str = ".min.mjs .min.css .bundle.js .pb.go .pb.cc .pb.h _pb2.py _pb2.pyi \
    _pb2_grpc.py .g.dart .freezed.dart .designer.cs .gen.go .gen.ts .generated.ts";
/// The folders that hold other people's code, or a tool's.
const FOREIGN_FOLDERS: &str = "vendor vendored _vendor third_party third-party thirdparty \
    node_modules bower_components .yarn dist __generated__";
const DOCUMENTS: &str = ".md .rst .adoc .csv .tsv .svg .po .pot";

/// In the order in which they are given room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Source,
    Test,
    /// Prose, and data such as tables and translations.
    Document,
    /// A hunk that changes only the layout of code.
    Formatting,
    /// Vendored, minified or written by a tool.
    Generated,
}

impl Kind {
    /// `is_generated` is what is known of the file besides its path.
    pub fn of(path: &str, is_generated: Option<bool>) -> Self {
        if is_generated.unwrap_or_else(|| is_named_as_generated(path)) {
            Self::Generated
        } else if is_test(path) {
            Self::Test
        } else if ends_with_any(path, DOCUMENTS) {
            Self::Document
        } else {
            Self::Source
        }
    }
}

pub fn is_test(path: &str) -> bool {
    let is_test_word = |word: &str| {
        ["test", "tests", "spec", "specs", "testdata", "fixtures", "e2e"].contains(&word)
            || word.ends_with("Test")
            || word.ends_with("Tests")
    };
    !is_lock_file(path)
        && !ends_with_any(path, TOOL_OUTPUT)
        && path.split(['/', '.', '_', '-']).any(is_test_word)
}

pub fn is_lock_file(path: &str) -> bool {
    ends_with_any(path, LOCK_FILES)
}

fn is_named_as_generated(path: &str) -> bool {
    [LOCK_FILES, TOOL_OUTPUT, GENERATED].iter().any(|endings| ends_with_any(path, endings))
        || foreign_folder(path).is_some()
}

/// The start of the path, up to the slash after its first folder of other people's code.
pub fn foreign_folder(path: &str) -> Option<&str> {
    let mut folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]);
    folders.find(|folder| {
        let name = folder.rsplit('/').nth(1).unwrap_or_default();
        FOREIGN_FOLDERS.split(' ').any(|foreign| foreign == name)
    })
}

/// `endings` are in lower case, with spaces between them.
pub fn ends_with_any(path: &str, endings: &str) -> bool {
    let path = path.to_lowercase();
    endings.split(' ').any(|ending| path.ends_with(ending))
}
