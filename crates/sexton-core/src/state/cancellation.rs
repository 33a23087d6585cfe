//! A bulk cancellation that one decision could not finish.

use serde::{Deserialize, Serialize};

use crate::{Phase, RunId, TriggerKey};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cancellation {
    pub key: TriggerKey,
    /// Runs with this id or higher came later, and are left alone.
    pub before: RunId,
    pub cause: Removal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Removal {
    Dropped,
    Undeployed,
    /// Holds the deleted trigger's id.
    Deleted(String),
}

impl Removal {
    /// The phases whose runs it ends.
    pub fn phases(&self) -> &'static [Phase] {
        match self {
            Self::Dropped | Self::Undeployed => &Phase::UNSTARTED,
            Self::Deleted(_) => &Phase::ALL,
        }
    }
}
