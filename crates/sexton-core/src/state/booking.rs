//! Pauses of a workflow or a trigger that are booked ahead.
//!
//! A booking stands apart from the present pause, so that neither booking nor resuming undoes the
//! other. When its time comes it becomes the present pause, unless that one lasts longer.

use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Pause, Refusal, TriggerState, WorkflowState};

/// The most pauses that one workflow, trigger or project, or the installation, may have booked.
pub const MAX_BOOKINGS: usize = 100;

/// A pause that begins at its `since`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Booking {
    #[serde(flatten)]
    pub pause: Pause,
    /// Set if it is for only this one of a schedule's run times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "09:00:00")]
    pub run_time: Option<civil::Time>,
}

#[derive(Clone, Debug)]
pub enum BookingChange {
    /// Replaces a booking that begins at the same time.
    Book(Pause),
    /// Cancels the booking that begins at this time.
    Cancel(Timestamp),
}

impl BookingChange {
    /// Applies the change to a list, which it keeps in order of time.
    pub fn apply_to(
        self,
        booked: &mut Vec<Booking>,
        run_time: Option<civil::Time>,
    ) -> Result<(), Refusal> {
        let (Self::Book(Pause { since, .. }) | Self::Cancel(since)) = self;
        let old = booked.iter().position(|it| (it.pause.since, it.run_time) == (since, run_time));
        match (self, old.map(|place| booked.remove(place))) {
            (Self::Cancel(_), None) => {
                Err(Refusal::NotFound(format!("no pause is booked to begin at {since}")))
            }
            (Self::Cancel(_), Some(_)) => Ok(()),
            (Self::Book(_), None) if booked.len() >= MAX_BOOKINGS => Err(Refusal::Conflict(
                format!("{MAX_BOOKINGS} pauses are booked, which is the limit; cancel some"),
            )),
            (Self::Book(pause), _) => {
                let place = booked.partition_point(|it| it.pause.since <= since);
                booked.insert(place, Booking { pause, run_time });
                Ok(())
            }
        }
    }
}

impl WorkflowState {
    /// Begins and ends its pauses up to `now`. Returns when the next booked one begins.
    pub(crate) fn follow_pauses(&mut self, now: Timestamp) -> Option<Timestamp> {
        for Booking { pause, .. } in self.booked.extract_if(.., |it| it.pause.since <= now) {
            if self.pause.as_ref().is_none_or(|own| own.end() < pause.end()) {
                self.pause = Some(Box::new(pause));
            }
        }
        self.pause.take_if(|pause| !pause.holds_at(now));
        self.booked.first().map(|it| it.pause.since)
    }
}

impl TriggerState {
    /// When a booked pause next begins, or a timed one ends.
    pub(crate) fn next_pause_change(&self) -> Option<Timestamp> {
        let begins = self.booked.first().map(|it| it.pause.since);
        begins.into_iter().chain(self.next_resume().map(|(at, _)| at)).min()
    }

    /// Makes the change that [`next_pause_change`](Self::next_pause_change) has given the time of.
    pub(crate) fn make_pause_change(&mut self, at: Timestamp) {
        if self.booked.first().is_some_and(|it| it.pause.since <= at) {
            let Booking { pause, run_time } = self.booked.remove(0);
            let own = self.pause_of(run_time);
            if own.as_ref().is_none_or(|own| own.end() < pause.end()) {
                *own = Some(pause);
            }
        } else if let Some((_, run_time)) = self.next_resume() {
            *self.pause_of(run_time) = None;
        }
    }

    /// Whether a present or booked pause of the trigger, or of one run time, takes in `slot`.
    pub(crate) fn is_paused_for(&self, slot: Timestamp, run_time: Option<civil::Time>) -> bool {
        let present = match run_time {
            Some(time) => self.run_times.get(&time).and_then(|it| it.pause.as_ref()),
            None => self.pause.as_ref(),
        };
        present.is_some_and(|pause| pause.holds_at(slot))
            || self.booked.iter().any(|it| it.run_time == run_time && it.pause.spans(slot))
    }
}
