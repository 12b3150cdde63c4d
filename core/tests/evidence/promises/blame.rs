//! Nobody is blamed for a hindrance, for a red base, or for an outage that the base met.

use proofrun_core::evidence::On;
use proofrun_core::model::record::{Source, Standing};

use super::known_on_its_tree;
use crate::machine::Why;
use crate::pull::{Job, Pull};
use crate::world::{Health, Part};

pub fn is_deserved(pull: &Pull, job: &Job) -> Result<(), String> {
    let record = &job.made.record;
    if record.standing() != Standing::Incorrect {
        return Ok(());
    }
    let blamed: Vec<_> = record.results.iter().filter(|result| result.check.fails()).collect();
    if blamed.is_empty() {
        return Err("a change was blamed with no failing check".into());
    }
    for result in blamed {
        let part = Part::of(&result.check.run).unwrap();
        let had = |on, why| known_on_its_tree(pull, job).any(|it| it.log.has(on, part, why));
        if job.tree.health(On::Head, part) == Health::Sound {
            // An outage that only the head's runs meet looks just like a fault.
            if !had(On::Head, Why::Outage) {
                return Err(format!("a change was blamed for {part:?}, which was only hindered"));
            }
            if job.log.has(On::Base, part, Why::Outage) {
                return Err(format!(
                    "a change was blamed for an outage of {part:?} that the base met"
                ));
            }
        }
        // The change's own check and build must work whatever the base does.
        let is_own = matches!(part, Part::Added | Part::OwnBuild);
        let is_compared =
            result.source == Source::Policy && pull.project.no_base.is_none() && !is_own;
        if is_compared && job.tree.health(On::Base, part).always_fails() {
            return Err(format!("a change was blamed for {part:?}, which is broken on the base"));
        }
    }
    Ok(())
}
