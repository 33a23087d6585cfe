//! The installation's rules, which every decision reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use sexton_time::Calendars;
use sexton_workflow::Limits;

use crate::Pause;

/// Settings that apply to every workflow and seldom change.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Changes whenever another field does, or the time zone rules do.
    pub epoch: i64,
    pub limits: Limits,
    pub calendars: Arc<Calendars>,
    pub project_pauses: BTreeMap<String, Pause>,
    /// The last time that the clock came back from a jump ahead.
    pub rewind: Option<crate::Rewind>,
    /// Set in a forecast, which takes it that inputs will fit and that approval will come at once.
    pub is_forecast: bool,
}
