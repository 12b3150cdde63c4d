//! What follows from what is true of a check. `docs/evidence.md` has the same table.

use super::question::Depth;
use super::truth::{Judged, Truth, Unproven};
use crate::model::record::Label;

/// Why a check is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// A check of the policy's, or a build or a setup of the policy's or a kept file's.
    Policy,
    Kept,
    SaysPasses,
    SaysFails {
        alters_behaviour: bool,
    },
    EarlierFailure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consequence {
    Stands,
    Incorrect(Label),
    /// It is reported, and is no evidence.
    ProvesNothing,
    /// It is reported, and does not block.
    Note,
    Stale,
    BaseBroken,
    /// There is no verdict, and nobody is blamed.
    Error,
    /// The verdict goes back to the agent.
    GoesBack,
    Ends,
    /// It ends if the base does what it did at the proof. The carrying has those exceptions.
    MayEnd,
    Stays,
}

pub fn consequence(column: Column, truth: &Truth) -> Consequence {
    use Column::{EarlierFailure, Kept, Policy, SaysFails, SaysPasses};
    use Consequence::*;

    match (truth, column) {
        (Truth::Passes | Truth::New, Policy | Kept | SaysPasses) => Stands,
        (Truth::Passes | Truth::New, SaysFails { .. }) => GoesBack,
        (Truth::Passes | Truth::New, EarlierFailure) => Ends,
        // A tour whose login has stopped working would otherwise guard nothing from then on.
        (Truth::Unproven(Unproven::BothExit(_)), Policy) => BaseBroken,
        (Truth::Unproven(_), Policy | Kept | SaysPasses) => ProvesNothing,
        (Truth::Unproven(_), SaysFails { .. }) => GoesBack,
        (Truth::Unproven(_), EarlierFailure) => Stays,
        (_, SaysPasses) => GoesBack,

        (Truth::Regression, Policy | Kept | SaysFails { .. }) => Incorrect(Label::Regression),
        (Truth::Regression, EarlierFailure) => Stays,

        (Truth::FailsOnBoth { alike: true }, Policy) => BaseBroken,
        (Truth::FailsOnBoth { alike: true }, Kept) => Stale,
        (Truth::FailsOnBoth { alike: true }, SaysFails { alters_behaviour: true }) => {
            Incorrect(Label::NotFixed)
        }
        (Truth::FailsOnBoth { alike: true }, SaysFails { alters_behaviour: false }) => Note,
        (Truth::FailsOnBoth { alike: true }, EarlierFailure) => MayEnd,

        (Truth::FailsOnBoth { alike: false }, Policy | Kept) => BaseBroken,
        (Truth::FailsOnBoth { alike: false }, SaysFails { .. }) => Incorrect(Label::FailsItsClaim),
        (Truth::FailsOnBoth { alike: false }, EarlierFailure) => Stays,

        (Truth::Hindered(_) | Truth::Unsteady | Truth::Fails, Policy | Kept) => Error,
        (Truth::Hindered(_) | Truth::Unsteady | Truth::Fails, SaysFails { .. }) => GoesBack,
        (Truth::Hindered(_) | Truth::Fails, EarlierFailure) => Stays,
        (Truth::Unsteady, EarlierFailure) => Error,
    }
}

impl Column {
    /// How far a failure has to be looked into to find its row.
    pub fn depth(self) -> Depth {
        match self {
            Self::Policy => Depth::Blame,
            // The head's second run is its first in a plain copy.
            Self::SaysPasses => Depth::HeadAgain,
            Self::Kept | Self::SaysFails { .. } | Self::EarlierFailure => Depth::Whole,
        }
    }
}

/// What a check did beside the base, before anything is held against the change.
pub fn label(judged: &Judged) -> Option<Label> {
    match judged.truth {
        _ if judged.base.is_none() => None,
        Truth::New => Some(Label::New),
        Truth::Passes => Some(Label::Unchanged),
        Truth::Regression => Some(Label::Regression),
        Truth::FailsOnBoth { .. } => Some(Label::AlreadyFailing),
        Truth::Hindered(_) | Truth::Unsteady | Truth::Fails | Truth::Unproven(_) => None,
    }
}
