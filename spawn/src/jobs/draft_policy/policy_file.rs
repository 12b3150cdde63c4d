//! The working tree's policy file, which a draft is only ever added to.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::yaml_text;
use proofrun_core::os::files;
use proofrun_core::{Error, OrFail, Result};

const COMMENT: &str = "# A model drafted this, and proofrun ran it and saw it work.";
/// A file that these keys cannot be added to has no room for a draft.
const SCRIPT_KEYS: &str = "build: a\nsetup: a\nseed: a\nchecks: []\n";

pub struct PolicyFile {
    pub path: PathBuf,
    /// What it holds, if it is there.
    pub text: Option<String>,
    /// Its settings, such as `limits` and `sandbox`, which the drafting follows too.
    pub settings: Policy,
}

impl PolicyFile {
    /// Fails if the file says anything about how the software is run.
    pub fn open(root: &Path) -> Result<Self> {
        let path = root.join(policy::PATH);
        let text = read(&path)?;
        let folder = || {
            let entries = fs::read_dir(root.join(policy::FOLDER)).into_iter().flatten().flatten();
            let name =
                |it: fs::DirEntry| format!("{}/{}", policy::FOLDER, it.file_name().display());
            Ok(entries.map(name).collect())
        };
        let settings = Policy::load(text.as_deref().map(str::as_bytes), folder)?;
        let file = Self { path, text, settings };
        if !file.settings.projects.is_empty() || file.with(SCRIPT_KEYS).is_err() {
            return Err(Error::input(
                format!("there is a policy in {} already, so none was drafted", policy::PATH),
                "move it aside, or leave only settings such as `limits` and `sandbox` in it, each \
                 starting a line",
            ));
        }
        Ok(file)
    }

    /// The policy that the file would hold with a draft added.
    pub fn with(&self, draft: &str) -> Result<Policy> {
        let whole = self.text.clone().unwrap_or_default() + &self.addition(draft);
        Policy::parse(whole.as_bytes(), policy::PATH)
    }

    /// Fails if anyone has written to the file since it was opened.
    pub fn add(&self, draft: &str) -> Result<()> {
        if read(&self.path)? != self.text {
            let message = format!("{} changed while the draft was being made", policy::PATH);
            return Err(Error::input(message, ""));
        }
        let write = || {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            let mut file =
                File::options().append(true).create_new(self.text.is_none()).open(&self.path)?;
            file.write_all(self.addition(draft).as_bytes())
        };
        write().or_fail(format_args!("write {}", policy::PATH))
    }

    fn addition(&self, draft: &str) -> String {
        let text = self.text.as_deref().unwrap_or_default();
        yaml_text::addition(text, &format!("{COMMENT}\n{draft}"))
    }
}

/// The file's text, with its own line ends. A link could lead the draft to be written anywhere.
fn read(path: &Path) -> Result<Option<String>> {
    let Ok(about) = path.symlink_metadata() else { return Ok(None) };
    if !about.is_file() {
        return Err(Error::input(format!("{} is not a plain file", policy::PATH), "move it aside"));
    }
    let bytes = files::read(path, policy::MAX_BYTES)?;
    String::from_utf8(bytes).map(Some).or_fail(format_args!("read {}", policy::PATH))
}
