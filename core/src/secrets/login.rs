//! Finding the login that a person has stored for a vendor's CLI.

use std::path::PathBuf;

use crate::model::agent_kind::LoginSources;
use crate::os::{env, places};

impl LoginSources {
    /// The file that holds the person's own login, if there is one.
    pub fn stored(&self) -> Option<PathBuf> {
        let folder = env(self.folder_variable).map(PathBuf::from);
        let folder = folder.or_else(|| Some(places::home()?.join(self.folder)))?;
        Some(folder.join(self.file)).filter(|file| file.exists())
    }
}
