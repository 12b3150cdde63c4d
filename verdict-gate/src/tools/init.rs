//! `init`: the files that a repository starts with.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use proofrun_core::cli::log::{BOLD, DIM, GOOD, PLAIN, Page};
use proofrun_core::cli::{Exit, Output, Outputs};
use proofrun_core::git::Git;
use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::record::Record;
use proofrun_core::model::{Sha, text};
use proofrun_core::os::files;
use proofrun_core::{Error, OrFail, Result};

use super::proven_scripts;

const WORKFLOW: (&str, &str) =
    (".github/workflows/proofrun.yml", include_str!("../../templates/workflow.yml"));
const POLICY: (&str, &str) = (policy::PATH, include_str!("../../templates/policy.yml"));
const PERSONA: (&str, &str) =
    (".proofrun/personas/verifier.md", include_str!("../../templates/verifier.md"));

/// How many lines at the top of the policy tell an editor where its schema is.
const SCHEMA_LINES: usize = 2;
/// How the workflow names the default branch.
const BRANCHES: &str = "[main]";

const LEFT_TO_DO: &str = "\
1. Store the model's API key or subscription token:
     gh secret set PROOFRUN_API_KEY
2. Store it for Dependabot too, which has secrets of its own:
     gh secret set PROOFRUN_API_KEY --app dependabot
3. In the workflow, install your toolchains before the proofrun step.
4. If the policy does not say how to build and start your software, have an agent draft that:
     proofrun-spawn draft-policy
   Or write it yourself, and try it:
     proofrun-verdict-gate doctor --run
5. Commit these files to the default branch.
6. In that branch's protection or ruleset, require the status `proofrun`.
7. Check it all:
     proofrun-verdict-gate doctor";

const LEFT_TO_DO_ON_A_LAPTOP: &str = "\
1. If the policy does not say how to build and start your software, have an agent draft that.
   It uses your Claude Code login, or the key in PROOFRUN_API_KEY:
     proofrun-spawn draft-policy
   Or write it yourself, and try it:
     proofrun-verdict-gate doctor --run
2. Commit these files to the default branch.
3. Edit something, and verify that:
     proofrun-spawn
4. To verify pull requests too, add the workflow:
     proofrun-verdict-gate init --action OWNER/REPO@SHA";

const TRY_SCRIPTS: &str = "\
Read the policy's `build` and `setup`, which a model wrote. They now stop at the first command
that fails, so try them before you commit them:
     proofrun-verdict-gate doctor --run";

pub const OUTPUTS: [Output; 2] = [
    Output { name: "written", help: "The files that were written" },
    Output { name: "kept", help: "The files that were already there, and are unchanged" },
];

#[derive(Args)]
pub struct Init {
    /// The repository that holds proofrun, and the full SHA of a release commit. Without it, no workflow is written
    #[arg(long, value_name = "OWNER/REPO@SHA")]
    action: Option<Pin>,
    /// A record whose verdict's `build` and `setup` are added to the policy
    #[arg(long, value_name = "FILE")]
    record_file: Option<PathBuf>,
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
        let git = Git::here()?;
        let mut wanted = Vec::new();
        if let Some(Pin { repository, commit }) = &self.action {
            let branch =
                git.named_default_branch()?.map(|(name, _)| name).filter(|it| it != "main");
            // A JSON list is a YAML list.
            let branches = branch.map_or(BRANCHES.into(), |it| serde_json::json!([it]).to_string());
            for (name, template) in [WORKFLOW, POLICY, PERSONA] {
                let template = template.replace(BRANCHES, &branches);
                let text = template.replace("RELEASE_SHA", commit.as_str());
                wanted.push((name, text.replace("OWNER/proofrun", repository)));
            }
        } else if self.record_file.is_none() {
            // The schema's address needs a release, and none has been chosen.
            let lines = POLICY.1.split_inclusive('\n').skip(SCHEMA_LINES);
            wanted.extend([(POLICY.0, lines.collect()), (PERSONA.0, PERSONA.1.to_owned())]);
        }
        let mut edited = false;
        if let Some(record) = &self.record_file {
            edited = add_scripts(&git, &files::read_record(record)?, &mut wanted)?;
        }
        let (mut page, mut written, mut kept) = (Page::default(), Vec::new(), Vec::new());
        for (name, text) in wanted {
            let is_created =
                create(&git.folder().join(name), &text).or_fail(format_args!("write {name}"))?;
            if is_created || edited && name == policy::PATH {
                page.line(&[(GOOD, "Wrote "), (PLAIN, name)]);
                written.push(name);
            } else {
                page.line(&[(DIM, "Kept  "), (PLAIN, name), (DIM, ", which is already there")]);
                kept.push(name);
            }
        }
        outputs.set("written", written)?;
        outputs.set("kept", kept)?;
        page.line(&[]).line(&[(BOLD, "Left to do:")]);
        if self.record_file.is_some() {
            page.block("", PLAIN, TRY_SCRIPTS);
        }
        if self.action.is_some() {
            page.block("", PLAIN, LEFT_TO_DO);
        } else if self.record_file.is_none() {
            page.block("", PLAIN, LEFT_TO_DO_ON_A_LAPTOP);
        }
        outputs.show(&page).map(|()| Exit::Yes)
    }
}

/// Returns false if the file already exists, even as `.yaml`. A second workflow would run too, and
/// a second policy would hide the first.
fn create(path: &Path, text: &str) -> std::io::Result<bool> {
    if path.with_extension("yaml").exists() {
        return Ok(false);
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => file?.write_all(text.as_bytes()).map(|()| true),
    }
}

/// Adds a verdict's scripts to the policy that is there, or else to the one among the `wanted`
/// files. True if it edited a file.
fn add_scripts(git: &Git, record: &Record, wanted: &mut Vec<(&str, String)>) -> Result<bool> {
    let path = git.folder().join(policy::PATH);
    let place = wanted.iter().position(|(name, _)| *name == policy::PATH).unwrap_or_else(|| {
        wanted.push((policy::PATH, String::new()));
        wanted.len() - 1
    });
    if path.exists() {
        let bytes = files::read(&path, policy::MAX_BYTES)?;
        let text = proven_scripts::added_to(&String::from_utf8_lossy(&bytes), record)?;
        Policy::parse(&bytes, policy::PATH)?;
        let added = &text.as_bytes()[bytes.len()..];
        let appended =
            File::options().append(true).open(&path).and_then(|mut it| it.write_all(added));
        return appended
            .or_fail(format_args!("write {}", policy::PATH))
            .map(|()| !added.is_empty());
    }
    if path.with_extension("yaml").exists() {
        let help = format!("rename it to {}", policy::PATH);
        return Err(Error::input(".proofrun/policy.yaml is not read under that name", help));
    }
    wanted[place].1 = proven_scripts::added_to(&wanted[place].1, record)?;
    Ok(false)
}
