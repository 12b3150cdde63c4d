//! Setting a repository up and looking at it: `init`, `doctor`, `schema` and `status`.

mod doctor;
mod init;
mod schema;
mod scripts;
mod status;

use testkit::{Cmd, Repo, World};

const RELEASE: &str = "0123456789abcdef0123456789abcdef01234567";
const WORKFLOW: &str = ".github/workflows/proofrun.yml";
const POLICY: &str = ".proofrun/policy.yml";
const PERSONA: &str = ".proofrun/personas/verifier.md";

fn init(repo: &Repo) -> Cmd {
    repo.verdict_gate().arg("init").flag("action", format!("acme/checks@{RELEASE}"))
}

/// A repository whose `main` has what `init` writes.
fn initialised() -> Repo {
    let repo = World::new().repo("app");
    init(&repo).exits(0);
    repo.commit("Add proofrun");
    repo
}
