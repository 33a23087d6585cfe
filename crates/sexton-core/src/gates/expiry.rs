//! How long a run may wait, whichever gate holds it: `start_within` and `confirm_within`.

use jiff::{SignedDuration, Timestamp};
use sexton_time::format_duration;
use sexton_workflow::Status;

use super::Verdict;
use crate::{Cause, Gate, Reason, Run, after, earlier};

/// The run's `start_within`, and when it runs out. Backfills and reruns are always late, so they
/// have none.
fn start_within(run: &Run) -> Option<(SignedDuration, Timestamp)> {
    let within =
        run.policy.start_within.filter(|_| !matches!(run.cause, Cause::Backfill | Cause::Rerun))?;
    Some((within, after(run.scheduled_for, within)))
}

/// When a waiting run's time is up.
pub(crate) fn first(run: &Run) -> Option<Timestamp> {
    earlier(start_within(run).map(|(_, at)| at), run.approve_by)
}

/// Ends a waiting run whose time is up, under the gate whose limit came first.
pub(crate) fn judge(run: &Run, now: Timestamp) -> (Gate, Verdict) {
    let Some(at) = first(run).filter(|at| *at <= now) else {
        return (Gate::Missed, Verdict::Pass);
    };
    if let Some((within, _)) = start_within(run).filter(|(_, start_by)| *start_by == at) {
        let message = format!("It had not started {} after its slot.", format_duration(within));
        return (Gate::Missed, Verdict::end(Status::Missed, Reason::StartWithin, message));
    }
    let within = format_duration(run.policy.confirm_within());
    let message = format!("Nobody approved it within {within}.");
    (Gate::Approval, Verdict::end(Status::Expired, Reason::Approval, message))
}
