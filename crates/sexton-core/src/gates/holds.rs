//! Gate 5: manual pauses, the run window and a missing watched file. Each holds the whole workflow.

use jiff::Timestamp;
use sexton_time::{Calendars, Window};

use super::{Facts, Verdict};
use crate::{Hold, PauseReason, Reason, Rules, ScopedPause, WorkflowState};

/// `is_held` says whether a pause or a closed window holds the workflow now.
pub(crate) fn judge(facts: Facts<'_>, is_held: bool) -> Verdict {
    if is_held {
        // Every decision asks to be woken when the workflow's hold changes.
        Verdict::Hold { until: None }
    } else if facts.state.missing_file().is_some() {
        // The scripts beside a missing file are likely to be missing too.
        Verdict::wait(Reason::Undeployed, "It waits for the workflow's file, which is missing.")
    } else {
        Verdict::Pass
    }
}

/// The narrowest pause that holds the workflow now.
pub(crate) fn manual_pause(state: &WorkflowState, rules: &Rules, now: Timestamp) -> Option<Hold> {
    let ScopedPause { scope, pause, .. } = rules.pauses(state).find(|it| it.holds_at(now))?;
    let why = pause.why.as_ref().map_or(".".into(), |why| format!(": {why}"));
    let is_to_come = rules.forecast_from.is_some_and(|from| from < pause.since);
    let verb = if is_to_come { "will be" } else { "was" };
    let message = format!("The {scope} {verb} paused by {}{why}", pause.by);
    Some(Hold { reason: PauseReason::Manual, message, until: pause.until })
}

/// The hold of a run window that is closed now.
pub(crate) fn closed_window(
    window: &Window,
    calendars: &Calendars,
    now: Timestamp,
) -> Option<Hold> {
    let why = window.why_closed(now, calendars)?;
    let until = window.next_open(now, calendars);
    let opens = match until {
        Some(until) => format!("It opens at {}.", window.zone().rfc3339(until)),
        None => "It will not open again.".into(),
    };
    let message = format!("The run window is closed. {}. {opens}", why.trim_end_matches('.'));
    Some(Hold { reason: PauseReason::RunWindow, message, until })
}
