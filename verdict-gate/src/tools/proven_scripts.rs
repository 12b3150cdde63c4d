//! `init --record-file`: giving a policy the `build` and `setup` of a verdict that worked.

use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::record::{Evidence, Record, Source};
use proofrun_core::model::yaml_text::{addition, entry};
use proofrun_core::{Error, Result};

const COMMENT: &str = "# A model wrote this for a verification, and proofrun replayed it.";

/// The text of a policy with the verdict's scripts added. Nothing that it had is changed.
pub fn added_to(text: &str, record: &Record) -> Result<String> {
    let was_replayed = record.evidence == Evidence::Replayed
        && record.results.iter().any(|result| result.source == Source::Agent);
    let Some(verdict) = record.verdict().filter(|_| was_replayed) else {
        return Err(Error::input(
            "the record has no verdict of an agent's that proofrun replayed",
            "verify a change with `proofrun-spawn --record-file FILE`, and give that file",
        ));
    };
    if [&verdict.build, &verdict.setup, &verdict.seed].iter().all(|it| it.trim().is_empty()) {
        let message = "the record's verdict needed no `build` or `setup`";
        return Err(Error::input(message, "leave out `--record-file`"));
    }
    let before = Policy::parse(text.as_bytes(), policy::PATH)?;
    let (mut after, mut added) = (before.clone(), String::new());
    let mut obstacle = None;
    for (key, script, slot) in [
        ("build", &verdict.build, &mut after.build),
        ("setup", &verdict.setup, &mut after.setup),
        ("seed", &verdict.seed, &mut after.seed),
    ] {
        if script.trim().is_empty() || slot.as_ref() == Some(script) {
            continue;
        }
        if script.contains("PROOFRUN_FILES") {
            obstacle =
                Some(format!("the verdict's `{key}` needs its `files`, which a policy lacks"));
        }
        if slot.replace(script.clone()).is_some() {
            obstacle = Some(format!("{} already has a `{key}`", policy::PATH));
        }
        added += &entry(key, script, 0);
    }
    if after == before {
        return Ok(text.to_owned());
    }
    if !before.projects.is_empty() {
        obstacle = Some("the policy has projects, and these scripts may be for only one".into());
    }
    let whole = text.to_owned() + &addition(text, &format!("{COMMENT}\n{added}"));
    if Policy::parse(whole.as_bytes(), policy::PATH).ok() != Some(after) {
        obstacle.get_or_insert(format!("keys cannot be added at the end of {}", policy::PATH));
    }
    match obstacle {
        None => Ok(whole),
        Some(why) => Err(Error::input(
            format!("{why}, so nothing was written"),
            format!("add what you need of this by hand:\n{}", added.trim_end()),
        )),
    }
}
