//! The recordings of one evaluation, and what comparing them has shown.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use proofrun_core::evidence::RecordingId;
use proofrun_core::model::difference::{Comparison, Difference};
use proofrun_core::{Error, Result};

use super::files::{Compared, compare};
use super::recording::Recording;
use crate::sync::{lock, remembered};

#[derive(Default)]
pub struct Recordings {
    all: Mutex<Vec<Arc<Recording>>>,
    /// By what was compared, since a check that is repeated mostly does the same again.
    compared: Mutex<HashMap<String, Arc<Compared>>>,
}

impl Recordings {
    /// One that is just like an earlier one gets that one's id, and takes no room.
    pub fn add(&self, recording: Recording) -> RecordingId {
        let mut all = lock(&self.all);
        let known = all.iter().position(|other| other.is_like(&recording));
        RecordingId(known.unwrap_or_else(|| {
            all.push(recording.into());
            all.len() - 1
        }))
    }

    pub fn compare(&self, run: RecordingId, with: &[RecordingId]) -> Result<Comparison> {
        let mut with = with.to_vec();
        with.dedup();
        let get = |id: &RecordingId| {
            lock(&self.all).get(id.0).cloned().ok_or_else(|| Error::system("a recording is lost"))
        };
        let make = || {
            let others = with.iter().map(get).collect::<Result<Vec<_>>>()?;
            compare(&Vec::from_iter(others.iter().map(Arc::as_ref)), &*get(&run)?).map(Arc::new)
        };
        Ok(remembered(&self.compared, format!("{run:?} {with:?}"), make)?.comparison.clone())
    }

    /// The files that show one of a difference's pictures, by their paths among the artifacts.
    pub fn draw(&self, difference: &Difference, index: usize) -> Result<BTreeMap<String, Vec<u8>>> {
        let has_it = |compared: &&Arc<Compared>| {
            let found = compared.comparison.difference.as_ref();
            found.is_some_and(|it| it.pictures.get(index) == difference.pictures.get(index))
        };
        let compared = lock(&self.compared).values().find(has_it).cloned();
        compared.map_or(Ok(BTreeMap::new()), |it| it.draw(index))
    }
}
