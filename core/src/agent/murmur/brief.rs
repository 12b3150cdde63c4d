//! The prompt that has Murmur verify a change.
//!
//! Murmur's system prompt is its own, so this carries the persona too. It names the diff and the
//! contract rather than quoting them: the agent has the repository, and the CLI takes 128 KiB.

use crate::Result;
use crate::agent::request::Change;
use crate::model::persona::Persona;
use crate::model::text::{fenced, quoted, shorten};
use crate::model::verdict::Verdict;
use crate::secrets::redact;

const MAX_PART: usize = 8000;

pub fn write(change: &Change, persona: &Persona) -> Result<String> {
    let (Change { head, base, .. }, policy) = (change, change.trusted.policy()?);
    let part = |text: &str| fenced(&shorten(&redact::text(text), MAX_PART));
    let repository = change.repository.as_deref().unwrap_or("your workspace's repository");
    let pull = change.pull.map(|number| format!(", from `refs/pull/{number}/head` if need be"));
    let trusted = change.trusted.commit.as_ref().map_or(base, |(_, commit)| commit);
    let contract = Some(&policy.contract).filter(|paths| !paths.is_empty());
    let sections = [
        Some(persona.as_verifier()),
        Some(format!(
            "# This request\n\nVerify commit {head} of {repository}, merged into the base {base}. \
             Drop any earlier request.\n\nThis machine does not have the place described above, \
             so make it first. Fetch both commits{}. Merge the head into the base in one clean \
             checkout, check the base out in another, and set those variables yourself. Read the \
             change with `git diff {base}...{head}`. Push nothing, and post nothing.",
            pull.unwrap_or_default()
        )),
        policy.setup.map(|setup| format!("Then run the policy's `setup`:\n{}", part(&setup))),
        change.preview.as_ref().map(|url| format!("$PREVIEW_URL is {url}.")),
        contract.map(|paths| {
            format!(
                "The contract is these paths, as they are in {trusted}:\n{}",
                part(&quoted(paths))
            )
        }),
        Some(change.claim.as_ref().map_or_else(
            || "What its author says is in the commits' messages.".into(),
            |claim| format!("# What its author says\n\n{}", part(claim)),
        )),
        Some(Verdict::request(head)),
    ];
    Ok(sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
}
