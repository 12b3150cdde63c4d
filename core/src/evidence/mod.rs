//! The rules of evidence: what is true of a check, and what follows from that. There is no I/O here.
//!
//! Every run is added to one log. The judge reads it, and either asks for the next
//! run or says what is true of each check. One table then says what follows. [`evaluate`]
//! takes a change through all of that, and is the only way to a pass.

mod alike;
mod answer;
mod carrying;
mod claims;
mod comparison;
mod conclusion;
mod control;
mod coverage;
mod errors;
mod evaluation;
mod excess;
mod explanation;
mod fate;
mod hearing;
mod inquiry;
mod judge;
mod log;
mod naming;
mod probe;
mod proof;
mod question;
mod refusal;
mod rehearsal;
mod relapse;
mod remark;
mod reproduction;
mod rerun;
mod runner;
mod screening;
mod seeding;
mod selection;
mod sighting;
mod steadiness;
mod table;
mod trial;
mod truth;
mod verdicts;
mod withdrawal;
mod wording;

pub use answer::{Accepted, Standard};
pub use carrying::{carry, carry_at_the_gate, end_accepted};
pub use control::is_vacuous;
pub use evaluation::{Case, Reuse, Unjudged, evaluate, unjudged};
pub use hearing::Hearing;
pub use probe::{Content, FileToCover, Probe, ProbeId, ProbeKind};
pub use question::{Conditions, NoBase};
pub use refusal::{HiddenFailure, Refusal, RefusalKind};
pub use rehearsal::rehearse;
pub use reproduction::reproduce;
pub use rerun::Rerun;
pub use runner::{On, Request, Runner, Times};
pub use seeding::{BadData, MAX_DATA_BYTES, MAX_DATA_FILES, SeededOnHead};
pub use selection::{Replacement, Required, Selection};
pub use trial::{Executed, RecordingId, Trial};
pub use wording::account;
