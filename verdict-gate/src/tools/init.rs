//! `init`: the files that a repository starts with.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::str::FromStr;

use clap::Args;
use proofrun_core::cli::log::{BOLD, DIM, GOOD, PLAIN, Page};
use proofrun_core::cli::{Exit, Output, Outputs};
use proofrun_core::git::Git;
use proofrun_core::model::{Sha, policy, text};
use proofrun_core::{Error, OrFail, Result};

const FILES: [(&str, &str); 3] = [
    (".github/workflows/proofrun.yml", include_str!("../../templates/workflow.yml")),
    (policy::PATH, include_str!("../../templates/policy.yml")),
    (".proofrun/personas/verifier.md", include_str!("../../templates/verifier.md")),
];

const LEFT_TO_DO: &str = "\
1. Store the model's API key or subscription token:
     gh secret set PROOFRUN_API_KEY
2. Store it for Dependabot too, which has secrets of its own:
     gh secret set PROOFRUN_API_KEY --app dependabot
3. Commit these files to the default branch.
4. In that branch's protection or ruleset, require the status `proofrun`.
5. Check it all:
     proofrun-verdict-gate doctor";

pub const OUTPUTS: [Output; 2] = [
    Output { name: "written", help: "The files that were written" },
    Output { name: "kept", help: "The files that were already there, and are unchanged" },
];

#[derive(Args)]
pub struct Init {
    /// The repository that holds proofrun, and the full SHA of a release commit
    #[arg(long, value_name = "OWNER/REPO@SHA")]
    action: Pin,
}

#[derive(Clone)]
struct Pin {
    repository: String,
    commit: Sha,
}

impl FromStr for Pin {
    type Err = Error;

    fn from_str(raw: &str) -> Result<Self> {
        let is_name = |name: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            name.len() <= 100 && !name.trim_matches('.').is_empty() && name.chars().all(allowed)
        };
        let pin = raw.split_once('@').and_then(|(repository, commit)| {
            let (owner, name) = repository.split_once('/')?;
            let pin = Self { repository: repository.to_owned(), commit: commit.parse().ok()? };
            (is_name(owner) && is_name(name)).then_some(pin)
        });
        pin.ok_or_else(|| {
            Error::input(
                format!("{:?} is not OWNER/REPO@SHA", text::shorten(raw, 200)),
                "give all 40 hex digits of a release's commit, since a tag or a branch can move",
            )
        })
    }
}

impl Init {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (git, Pin { repository, commit }) = (Git::here()?, self.action);
        let (mut page, mut written, mut kept) = (Page::default(), Vec::new(), Vec::new());
        for (name, template) in FILES {
            let text = template.replace("RELEASE_SHA", commit.as_str());
            let text = text.replace("OWNER/proofrun", &repository);
            if create(&git.folder().join(name), &text).or_fail(format_args!("write {name}"))? {
                page.line(&[(GOOD, "Wrote "), (PLAIN, name)]);
                written.push(name);
            } else {
                page.line(&[(DIM, "Kept  "), (PLAIN, name), (DIM, ", which is already there")]);
                kept.push(name);
            }
        }
        outputs.set("written", written)?;
        outputs.set("kept", kept)?;
        page.line(&[]).line(&[(BOLD, "Left to do:")]).block("", PLAIN, LEFT_TO_DO);
        outputs.show(&page).map(|()| Exit::Yes)
    }
}

/// Returns false if the file already exists, even as `.yaml`. A second workflow would run too, and
/// a second policy would hide the first.
fn create(path: &Path, text: &str) -> std::io::Result<bool> {
    if path.with_extension("yaml").exists() {
        return Ok(false);
    }
    path.parent().map(fs::create_dir_all).transpose()?;
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => file?.write_all(text.as_bytes()).map(|()| true),
    }
}
