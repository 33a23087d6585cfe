//! A trigger's recent pauses, halts and edits: the reasons for slots that left no run.

use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};
use sexton_workflow::is_default;

use crate::{Halt, Revision, TriggerState};

/// The state is written with every run, so the record is short.
const MOST_TURNS: usize = 12;
const LONGEST_WHY: usize = 80;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TriggerHistory {
    /// When the trigger was first deployed or attached, in microseconds since 1970.
    added: i64,
    #[serde(skip_serializing_if = "is_default")]
    turns: Vec<TriggerChange>,
    /// Earlier turns have been dropped.
    #[serde(skip_serializing_if = "is_default")]
    cut: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct TriggerChange {
    at: i64,
    #[serde(skip_serializing_if = "is_default")]
    standing: Standing,
    #[serde(skip_serializing_if = "is_default")]
    paused_times: Vec<civil::Time>,
    /// The schedule that ceased to apply.
    #[serde(skip_serializing_if = "is_default")]
    replaced: Option<OldSchedule>,
}

/// Whether a trigger was taking slots, and if not, why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Active,
    Paused {
        by: String,
        why: Option<String>,
    },
    Disabled,
    NeedsAttention,
    /// Undeployed, or dropped from the workflow.
    Removed,
    NotAdded,
    /// Before the record begins.
    Forgotten,
}

/// Where a schedule that has been replaced is written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldSchedule {
    In(Revision),
    /// It was attached, and is kept nowhere.
    Gone,
}

/// A stretch of time in which a trigger stayed as it was.
#[derive(Clone, Debug, PartialEq)]
pub struct TriggerPeriod {
    pub from: Timestamp,
    /// Exclusive.
    pub until: Timestamp,
    pub standing: Standing,
    pub paused_times: Vec<civil::Time>,
    /// Set if its schedule was not the one that it has now.
    pub schedule: Option<OldSchedule>,
}

impl TriggerHistory {
    pub(crate) fn beginning(at: Timestamp) -> Self {
        Self { added: at.as_microsecond(), ..Self::default() }
    }

    /// Dates to `now` whatever was recorded as later. Returns when the trigger last changed.
    pub(crate) fn clamp_to(&mut self, now: Timestamp) -> Timestamp {
        let limit = now.as_microsecond();
        self.added = self.added.min(limit);
        self.turns.iter_mut().for_each(|turn| turn.at = turn.at.min(limit));
        let last = self.turns.last().map_or(self.added, |turn| turn.at);
        Timestamp::from_microsecond(last).unwrap_or(now)
    }
}

impl TriggerState {
    /// Records how it stands from `at` on, if that is news.
    pub(crate) fn note_turn(&mut self, at: Timestamp, replaced: Option<OldSchedule>) {
        let standing = match (&self.halt, &self.pause) {
            _ if self.removed => Standing::Removed,
            (Some(Halt::Disabled(_)), _) => Standing::Disabled,
            (Some(Halt::NeedsAttention(_)), _) => Standing::NeedsAttention,
            (None, Some(pause)) => Standing::Paused {
                by: pause.by.clone(),
                why: pause.why.as_ref().map(|why| why.chars().take(LONGEST_WHY).collect()),
            },
            (None, None) => Standing::Active,
        };
        let paused = self.run_times.iter().filter(|(_, state)| state.pause.is_some());
        let paused_times: Vec<_> = paused.map(|(time, _)| *time).collect();
        let TriggerHistory { added, turns, cut } = &mut self.past;
        let first = TriggerChange { at: *added, ..TriggerChange::default() };
        let last = turns.last().unwrap_or(&first);
        if replaced.is_some() || (&standing, &paused_times) != (&last.standing, &last.paused_times)
        {
            let at = at.as_microsecond().max(last.at);
            turns.push(TriggerChange { at, standing, paused_times, replaced });
            if turns.len() > MOST_TURNS {
                turns.remove(0);
                *cut = true;
            }
        }
    }

    /// All of time, in order. What lies ahead assumes that nothing changes but that pauses end.
    pub fn periods(&self) -> Vec<TriggerPeriod> {
        let mut later = self.clone();
        while let Some((at, run_time)) = later.next_resume() {
            *later.pause_of(run_time) = None;
            // Taken out, so that the future cannot push the past off the record.
            let last = later.past.turns.pop();
            let earlier = std::mem::replace(&mut later.past.turns, last.into_iter().collect());
            later.note_turn(at, None);
            later.past.turns.splice(..0, earlier);
        }
        let TriggerHistory { added, turns, cut } = later.past;
        let standing = if cut { Standing::Forgotten } else { Standing::Active };
        let beginning = [
            TriggerChange {
                at: i64::MIN,
                standing: Standing::NotAdded,
                ..TriggerChange::default()
            },
            TriggerChange { at: added, standing, ..TriggerChange::default() },
        ];
        let (mut periods, mut until, mut schedule) = (Vec::new(), Timestamp::MAX, None);
        for TriggerChange { at, standing, paused_times, replaced } in
            beginning.into_iter().chain(turns).rev()
        {
            let from = Timestamp::from_microsecond(at).unwrap_or(Timestamp::MIN);
            if from < until {
                periods.push(TriggerPeriod { from, until, standing, paused_times, schedule });
            }
            (until, schedule) = (until.min(from), replaced.or(schedule));
        }
        periods.reverse();
        periods
    }
}
