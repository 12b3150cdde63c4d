//! A change as a verification is given it: its subject, and the suites that it has to pass.

use std::collections::BTreeMap;
use std::fmt::Debug;

use proofrun_core::evidence::{NoBase, Replacement, Required, Selection};
use proofrun_core::model::record::Subject;
use proofrun_core::model::suite::{Origin, Suite, Version};
use proofrun_core::model::verdict::{Check, Preparation};
use proofrun_core::model::{Sha, sha256};

use crate::world::{Part, Patch, PolicyEdit, Project, Tree};

fn sha(of: impl Debug) -> Sha {
    sha256(format!("{of:?}"))[..40].parse().unwrap()
}

/// `commit` counts the pushes, and `contract` the times that a person has changed the task.
pub fn subject(project: &Project, tree: &Tree, commit: u32, contract: u32) -> Subject {
    let software = Patch { skip_edits: 0, ..tree.patch.clone() };
    let has_preview = project.no_base == Some(NoBase::Preview);
    Subject {
        repository: Some("acme/shop".into()),
        pull: Some(1),
        base_branch: Some("main".into()),
        merge_queue: false,
        head: sha(commit),
        base: sha(&tree.base),
        tree: Some(sha(tree)),
        patch_id: Some(sha(&tree.patch)),
        software: (!tree.is_skipped()).then(|| sha(software).to_string()),
        policy: "policy".into(),
        contract: contract.to_string(),
        preview: has_preview.then(|| format!("https://{commit}.preview.example")),
        scope: Default::default(),
        head_lines: Vec::new(),
    }
}

pub fn check(part: Part) -> Check {
    let check = Check::passing(&format!("{part:?} works"), &part.command(), &[]);
    Check { same: part == Part::Pages, ..check }
}

pub fn selection(project: &Project, tree: &Tree) -> Selection {
    let edit = tree.patch.policy;
    let required = |suite, replaced_by| Required {
        suite,
        replaced: BTreeMap::from_iter((edit == replaced_by).then_some((0, Replacement::Edited))),
        has_own_scripts: edit == PolicyEdit::EditsScripts,
    };
    let parts: &[_] = match (project.has_policy_checks, project.has_comparison) {
        (true, true) => &[Part::Unit, Part::Pages, Part::Lint],
        (true, false) => &[Part::Unit, Part::Lint],
        (false, _) => &[],
    };
    let mut all = vec![required(policy_suite(parts), PolicyEdit::ReplacesCheck)];
    if project.has_kept_file && !tree.is_skipped() {
        all.push(required(kept_file(Part::Kept), PolicyEdit::ReplacesKeptFile));
    }
    let own = match edit {
        PolicyEdit::Nothing | PolicyEdit::EditsScripts => None,
        PolicyEdit::AddsCheck | PolicyEdit::ReplacesCheck => {
            Some(Suite { version: Version::Own, ..policy_suite(&[Part::Added]) })
        }
        PolicyEdit::AddsKeptFile | PolicyEdit::ReplacesKeptFile => {
            Some(Suite { preparation: Preparation::default(), ..kept_file(Part::Added) })
        }
    };
    Selection {
        required: all,
        own: own.into_iter().collect(),
        edits_scripts: edit == PolicyEdit::EditsScripts,
        ..Selection::default()
    }
}

fn policy_suite(parts: &[Part]) -> Suite {
    let checks = parts.iter().copied().map(check).collect();
    Suite { origin: Origin::Policy, checks, ..Suite::default() }
}

fn kept_file(part: Part) -> Suite {
    Suite {
        origin: Origin::Kept(format!(".proofrun/checks/{part:?}.yml")),
        preparation: Preparation {
            build: Part::KeptBuild.command(),
            setup: Part::KeptSetup.command(),
            ..Preparation::default()
        },
        checks: vec![check(part)],
        ..Suite::default()
    }
}
