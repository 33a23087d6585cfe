//! Gate 5: manual pauses and the run window. They hold the whole workflow, not single runs.

use jiff::{SignedDuration, Timestamp};
use sexton_time::Window;

use super::Ruling;
use crate::{
    Decision, Gate, Hold, Lift, Pause, PauseReason, Phase, Result, Run, Verdict, after, conflict,
};

/// How far ahead a window that was not seen to change is trusted not to.
const TRUSTED_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

/// A stretch of time in which the window stays as it is, so that it need not be asked again.
#[derive(Debug)]
pub(crate) struct WindowSpan {
    from: Timestamp,
    until: Timestamp,
    epoch: i64,
    closed: Option<Hold>,
}

impl Decision<'_> {
    pub(super) fn holds(&mut self, _: &mut Run) -> Result<Ruling> {
        Ok(if self.hold().0.is_some() { Ruling::Held } else { self.wait_for_file() })
    }

    pub(crate) fn manual_hold(&self) -> Option<Hold> {
        let state = &self.loaded.state;
        let hold = |what: &str, pause: &Pause| {
            let why = pause.why.as_ref().map_or(".".into(), |why| format!(": {why}"));
            let message = format!("The {what} was paused by {}{why}", pause.by);
            Some(Hold { reason: PauseReason::Manual, message, until: pause.until })
                .filter(|_| pause.holds_at(self.now))
        };
        let project = || hold("project", self.rules.project_pauses.get(&state.project)?);
        state.pause.as_ref().and_then(|pause| hold("workflow", pause)).or_else(project)
    }

    /// What holds runs now, and when that may change.
    fn hold(&mut self) -> (Option<Hold>, Option<Timestamp>) {
        if let Some(hold) = self.manual_hold() {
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

    fn window_span(&mut self) -> Option<&WindowSpan> {
        let window = self.loaded.state.window.as_ref()?;
        let (now, epoch, calendars) = (self.now, self.rules.epoch, &self.rules.calendars);
        let span = &mut self.loaded.window_span;
        span.take_if(|span| span.epoch != epoch || !(span.from..span.until).contains(&now));
        Some(span.get_or_insert_with(|| {
            let closed = window.why_closed(now, calendars).map(|why| {
                let until = window.next_open(now, calendars);
                let opens = match until {
                    Some(until) => format!("It opens at {}.", window.zone().rfc3339(until)),
                    None => "It will not open again.".into(),
                };
                let message =
                    format!("The run window is closed. {}. {opens}", why.trim_end_matches('.'));
                Hold { reason: PauseReason::RunWindow, message, until }
            });
            let until = closed
                .as_ref()
                .map_or_else(|| window.next_close(now, calendars), |hold| hold.until);
            WindowSpan { from: now, until: until.unwrap_or(after(now, TRUSTED_FOR)), epoch, closed }
        }))
    }

    /// Brings the stored hold up to date. Returns when to do so again.
    pub(crate) fn update_hold(&mut self) -> Option<Timestamp> {
        let now = self.now;
        self.loaded.state.pause.take_if(|pause| !pause.holds_at(now));
        let queued = self.loaded.state.count(&[Phase::Queued]) > 0;
        let (hold, changes_at) = if queued { self.hold() } else { (None, None) };
        let state = &mut self.loaded.state;
        if let Some(ended) = std::mem::replace(&mut state.hold, hold.map(Box::new))
            && state.hold.is_none()
        {
            state.last_hold = queued.then(|| Box::new(Hold { until: Some(now), ..*ended }));
        } else if !queued {
            state.last_hold = None;
        }
        changes_at
    }

    /// Tells a run that leaves its line what held it there.
    pub(crate) fn note_hold(&self, run: &mut Run) {
        let state = &self.loaded.state;
        let ended = state.last_hold.as_ref().filter(|hold| hold.until > Some(run.created_at));
        if let Some(hold) = state.hold.as_ref().or(ended)
            && run.phase() == Some(Phase::Queued)
            && run.created_at < self.now
        {
            run.note(Gate::Holds, Verdict::Waited, run.created_at, hold.message.clone());
        }
        if let Some(lift) = state.lift.as_ref().filter(|_| run.started_at.is_some()) {
            let message = format!("The closed run window was lifted by {}.", lift.by);
            run.note(Gate::Holds, Verdict::Passed, self.now, message);
        }
    }

    pub(crate) fn set_window(&mut self, window: Option<Window>) {
        let state = &mut self.loaded.state;
        if state.window.as_deref() != window.as_ref() {
            (state.window, state.lift) = (window.map(Box::new), None);
            self.loaded.window_span = None;
        }
    }

    pub(crate) fn lift_window(&mut self, by: String) -> Result<()> {
        let Some(span) = self.window_span() else {
            return conflict(format!("`{}` has no run window to lift", self.loaded.state.name));
        };
        if let Some(until) = span.closed.as_ref().map(|hold| hold.until) {
            self.loaded.state.lift = Some(Box::new(Lift { by, until }));
        }
        Ok(())
    }
}
