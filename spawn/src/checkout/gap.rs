//! What a checkout lacks because the repository has not fetched it.
//!
//! If both sides lack a submodule or an LFS file, it stays an empty folder or a pointer, and the
//! report says so. If only the base lacks one, or the head lacks one that the base has, a
//! verification that needs the base is an error. So is one whose policy's scripts fail while the
//! head lacks one that the change adds. An agent is told what is missing, but a failure that it
//! proves all the same stands until its check passes.

use std::path::{Path, PathBuf};

use proofrun_core::model::{Sha, text};

#[derive(Clone)]
pub enum Gap {
    /// `fetch` is the command that would supply it, if `.gitmodules` gives it a usable name.
    Submodule { path: PathBuf, fetch: Option<String> },
    /// These files are only pointers. There is at least one.
    Lfs { paths: Vec<PathBuf> },
}

impl Gap {
    pub fn paths(&self) -> &[PathBuf] {
        match self {
            Self::Submodule { path, .. } => std::slice::from_ref(path),
            Self::Lfs { paths } => paths,
        }
    }

    /// The same gap, as the repository that has this one at `folder` sees it.
    pub fn under(self, folder: &Path) -> Self {
        match self {
            Self::Submodule { path, fetch } => Self::Submodule { path: folder.join(path), fetch },
            Self::Lfs { paths } => {
                Self::Lfs { paths: paths.iter().map(|path| folder.join(path)).collect() }
            }
        }
    }

    /// What the report says of a gap that the workspace has too.
    pub fn note(&self) -> String {
        let first = self.paths()[0].display();
        match self {
            Self::Submodule { .. } => format!(
                "The submodule {first} is empty, as it is in the workspace. Check it out, or set \
                 `submodules: recursive`."
            ),
            Self::Lfs { paths } => format!(
                "There is only a pointer for {}, such as {first}. Run `git lfs fetch`, or set \
                 `lfs: true`.",
                text::count(paths.len(), "LFS file")
            ),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Submodule { .. } => "submodule",
            Self::Lfs { .. } => "LFS file",
        }
    }

    /// How to supply it for `commit`, which the workspace need not have checked out.
    pub fn fix(&self, commit: &Sha) -> String {
        let how = match self {
            Self::Submodule { fetch: Some(command), .. } => {
                format!("run `{command}`, where URL is the submodule's")
            }
            Self::Submodule { fetch: None, .. } => {
                return "give it a plain name in .gitmodules, or set `base: false` in the policy"
                    .into();
            }
            Self::Lfs { .. } => format!(
                "run `git lfs fetch origin {commit}`, or fetch it likewise in the submodule that has it"
            ),
        };
        format!("{how}; in a workflow, do that in a step before proofrun")
    }
}
