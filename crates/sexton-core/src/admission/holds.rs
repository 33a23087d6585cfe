//! Keeps the workflow's hold up to date: the pause or closed run window that keeps its runs queued.
//!
//! The hold is stored once, in the workflow's state. Queued runs only show it, so pausing a backlog
//! writes no run.

use jiff::{SignedDuration, Timestamp};

use crate::gates::holds;
use crate::loaded::WindowSpan;
use crate::{Decision, Hold, Phase, after, earlier};

/// When to look again at a window for which no next opening or closing was found.
const TRUSTED_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

impl Decision<'_> {
    /// What holds runs now, and when that may change.
    pub(super) fn hold(&mut self) -> (Option<Hold>, Option<Timestamp>) {
        if let Some(hold) = holds::manual_pause(&self.loaded.state, self.rules, self.now) {
            let until = hold.until;
            return (Some(hold), until);
        }
        let now = self.now;
        self.loaded.state.lift.take_if(|lift| lift.until.is_some_and(|until| until <= now));
        let lifted = self.loaded.state.lift.is_some();
        match self.window_span() {
            Some(span) => (span.closed.clone().filter(|_| !lifted), Some(span.until)),
            None => (None, None),
        }
    }

    pub(crate) fn window_span(&mut self) -> Option<&WindowSpan> {
        let window = self.loaded.state.window.as_ref()?;
        let (now, epoch, calendars) = (self.now, self.rules.epoch, &self.rules.calendars);
        let span = &mut self.loaded.window_span;
        span.take_if(|span| span.epoch != epoch || !(span.from..span.until).contains(&now));
        Some(span.get_or_insert_with(|| {
            let closed = holds::closed_window(window, calendars, now);
            let until = closed
                .as_ref()
                .map_or_else(|| window.next_close(now, calendars), |hold| hold.until);
            WindowSpan { from: now, until: until.unwrap_or(after(now, TRUSTED_FOR)), epoch, closed }
        }))
    }

    /// Brings the stored hold up to date. Returns when to do so again.
    pub(crate) fn update_hold(&mut self) -> Option<Timestamp> {
        let now = self.now;
        let own_begins = self.loaded.state.follow_pauses(now);
        let queued = self.loaded.state.count(&[Phase::Queued]) > 0;
        let (hold, changes_at) = if queued { self.hold() } else { (None, None) };
        let pauses = self.rules.pauses(&self.loaded.state).filter(|_| queued);
        let begins = pauses.filter(|it| it.is_ahead(now)).map(|it| it.pause.since).min();
        let state = &mut self.loaded.state;
        if let Some(ended) = std::mem::replace(&mut state.hold, hold.map(Box::new))
            && state.hold.is_none()
        {
            state.last_hold = queued.then(|| Box::new(Hold { until: Some(now), ..*ended }));
        } else if !queued {
            state.last_hold = None;
        }
        earlier(changes_at, earlier(begins, own_begins))
    }
}
