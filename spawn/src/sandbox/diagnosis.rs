//! Working out whether a command failed because of where it ran.

use std::collections::BTreeSet;

use proofrun_core::evidence::{Refusal, RefusalKind};

use super::machine::adoption::{self, Adopted};
use super::refusal;
use super::store::Store;
use super::symptoms;
use crate::browse::Lack;

/// How one run differs from a shell.
pub struct Conditions<'a> {
    pub store: &'a Store,
    /// Whether it has any sandbox.
    pub is_confined: bool,
    pub is_plain_copy: bool,
    /// The toolchains that had been adopted when it started.
    pub adopted: &'a [Adopted],
}

#[derive(Default)]
pub struct Diagnosis {
    pub refusals: Vec<Refusal>,
    /// The command could not write to a toolchain, which has now been adopted for later runs.
    pub is_mended: bool,
}

impl Conditions<'_> {
    /// `output` is what `command` printed as it failed.
    pub fn diagnose(&self, command: &str, output: &str) -> Diagnosis {
        let mut diagnosis = self.adopt_toolchains(output);
        let mut possible = vec![symptoms::NO_ROOM, symptoms::NO_FALLOCATE];
        if self.is_confined {
            possible.extend([symptoms::NO_MOUNTS, symptoms::NO_INNER_SANDBOX]);
            possible.push(symptoms::NO_OTHER_USER);
        }
        if self.store.image.is_some() && diagnosis.refusals.is_empty() {
            possible.push(symptoms::ANOTHER_USERS_FILE);
        }
        // Any other run's failure is looked at again in a plain copy, where it may not happen.
        if self.store.image.is_some() && self.is_plain_copy {
            possible.push(symptoms::ANOTHER_DEVICE);
        }
        diagnosis.refusals.extend(possible.iter().filter_map(|it| it.find(output, command)));
        diagnosis.refusals.extend(Lack::shown_by(output));
        diagnosis.refusals.dedup();
        diagnosis
    }

    /// Adopts each toolchain that the output shows a failed write to.
    fn adopt_toolchains(&self, output: &str) -> Diagnosis {
        let Store { image: Some(image), machine, .. } = self.store else {
            return Diagnosis::default();
        };
        let mut wanted = BTreeSet::new();
        for line in output.lines() {
            let is_certain = symptoms::ANOTHER_USERS_FILE.is_shown_by(line);
            if is_certain || symptoms::is_about_a_failed_write(line) {
                let paths: Vec<_> = refusal::paths_in(line).filter(|it| it.is_absolute()).collect();
                if is_certain && paths.is_empty() {
                    wanted.extend(adoption::all_of_others(machine));
                }
                wanted.extend(paths.iter().filter_map(|it| image.closed_toolchain(it, machine)));
            }
        }
        wanted.retain(|toolchain| !self.adopted.iter().any(|it| it.covers(toolchain)));
        if wanted.is_empty() {
            return Diagnosis::default();
        }
        let adopted = image.adopt_later(wanted, machine, self.store.new_folder());
        let sentence = match &adopted {
            Ok(()) => {
                "This run could not write to another user's toolchain that is not on `PATH`. \
                Later runs can, and every run can if the job puts it on `PATH`."
                    .into()
            }
            Err(error) => format!("proofrun could not make a toolchain writable: {error}."),
        };
        let refusals = vec![Refusal { kind: RefusalKind::Difference, sentence }];
        Diagnosis { refusals, is_mended: adopted.is_ok() }
    }
}
