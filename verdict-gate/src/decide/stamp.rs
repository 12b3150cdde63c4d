//! What a status says about its record. Statuses are never edited, so they outlast the comment.

use std::fmt;

use proofrun_core::model::Sha;

use super::encoded::EncodedRecord;
use super::failing;
use crate::github::types::Status;

/// How many hex digits of each hash are kept, which is 128 bits.
const DIGITS: usize = 32;
/// A stamp is the fragment of the status's link, where nobody has to read it.
const LEAD: &str = "#record/";
/// The first release put it at the end of the description.
const FIRST_LEAD: &str = " · record ";
/// The most failing checks that a link lists.
const MAX_LISTED: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    digest: String,
    pub created: u64,
    /// The ids of the record's failing checks. `None` if it has some that the status does not list,
    /// because they are too many or an earlier release wrote it.
    pub failing: Option<Vec<String>>,
    patch: Option<String>,
}

impl Stamp {
    pub fn of(encoded: &EncodedRecord) -> Self {
        let record = &encoded.record;
        Self {
            digest: encoded.digest[..DIGITS].to_owned(),
            created: record.created,
            failing: Some(failing::ids(record)).filter(|ids| ids.len() <= MAX_LISTED),
            patch: record.subject.patch_id.as_ref().map(|id| id.as_str()[..DIGITS].to_owned()),
        }
    }

    pub fn read(status: &Status) -> Option<Self> {
        let in_link = status.target_url.as_ref().and_then(|url| url.rsplit_once(LEAD));
        let (_, stamp) =
            in_link.or_else(|| status.description.as_ref()?.rsplit_once(FIRST_LEAD))?;
        let [digest, created, failing, patch] = stamp.split('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        (digest.len() == DIGITS).then_some(Self {
            digest: digest.to_owned(),
            created: created.parse().ok()?,
            failing: match failing {
                "-" => Some(Vec::new()),
                "f" => None,
                ids => Some(ids.split('.').map(str::to_owned).collect()),
            },
            patch: (patch.len() == DIGITS).then(|| patch.to_owned()),
        })
    }

    pub fn vouches_for(&self, encoded: &EncodedRecord) -> bool {
        encoded.digest.starts_with(&self.digest)
    }

    pub fn is_of_same_record(&self, other: &Self) -> bool {
        self.digest == other.digest
    }

    /// `None` if either patch is unknown.
    pub fn has_patch(&self, id: Option<&Sha>) -> Option<bool> {
        Some(id?.as_str().starts_with(self.patch.as_ref()?))
    }
}

/// Writes the stamp as the fragment of a link.
impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failing = match &self.failing {
            Some(ids) if ids.is_empty() => "-".into(),
            Some(ids) => ids.join("."),
            None => "f".into(),
        };
        let patch = self.patch.as_deref().unwrap_or("-");
        write!(f, "{LEAD}{}/{}/{failing}/{patch}", self.digest, self.created)
    }
}
