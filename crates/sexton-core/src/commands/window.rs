//! Setting a workflow's run window, and lifting it while it is closed.

use sexton_time::Window;

use crate::{Decision, Lift, Result, conflict};

impl Decision<'_> {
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
