//! Gate 1: whether a slot that is late still runs, and how long jitter delays a slot.

use jiff::{SignedDuration, Timestamp};
use sexton_time::{Stretch, format_duration};
use sexton_workflow::{Missed, Policy, Status};

use super::{Facts, Verdict};
use crate::{Cause, Reason, Run, after, fingerprint};

/// What becomes of a trigger's overdue slots when the oldest is more than `late_after` late.
pub(crate) enum Overdue {
    RunAll,
    MissTheLate,
    RunTheNewest,
}

/// Judges overdue slots together and before they have runs, because there may be millions.
pub(crate) fn overdue(policy: &Policy, is_monitor: bool) -> Overdue {
    match policy.missed() {
        Missed::All if !is_monitor => Overdue::RunAll,
        Missed::Skip if !is_monitor => Overdue::MissTheLate,
        _ => Overdue::RunTheNewest,
    }
}

/// Why [`overdue`] left slots out, to follow "This slot was".
pub(crate) fn why_missed(policy: &Policy) -> String {
    let late = format_duration(policy.late_after());
    match policy.missed() {
        Missed::Skip => format!("found more than {late} late, and `missed` is `skip`"),
        _ => format!(
            "overdue, and under `missed: once` only the newest slot runs when one is more than {late} late"
        ),
    }
}

/// Ends the one run that records a stretch of missed slots.
pub(crate) fn stretch(Stretch { count, last, .. }: &Stretch, why: &str) -> Verdict {
    let message = match count {
        1 => format!("This slot was {why}."),
        _ => format!("{count} slots, up to {last}, were {why}."),
    };
    Verdict::end(Status::Missed, Reason::Late, message)
}

/// Ends the run of a slot on a date that a calendar does not cover.
pub(crate) fn uncovered(calendar: &str) -> Verdict {
    let message =
        format!("The calendar {calendar} does not cover this date, and Sexton does not guess.");
    Verdict::end(Status::Skipped, Reason::NoCoverage, message)
}

/// Passes an arriving run, with a note if its slot was found late.
pub(crate) fn on_arrival(facts: Facts<'_>, run: &Run) -> Verdict {
    let late_by = facts.now.duration_since(run.scheduled_for);
    let is_new_slot = run.cause == Cause::Schedule && run.created_at == facts.now;
    if !is_new_slot || late_by <= run.policy.late_after() {
        return Verdict::Pass;
    }
    let late_by = format_duration(SignedDuration::from_secs(late_by.as_secs()));
    Verdict::PassWithNote(format!(
        "It was found {late_by} late, and the `missed` policy lets it run."
    ))
}

/// When a slot's jitter ends, if that is still ahead. A given slot always gets the same delay,
/// which stops short of the trigger's next slot.
pub(crate) fn jitter_ends(
    facts: Facts<'_>,
    run: &Run,
    next_slot: impl FnOnce() -> Option<Timestamp>,
) -> Option<Timestamp> {
    let jitter = run.policy.jitter.filter(|_| !run.in_turn)?;
    let longest =
        next_slot().map_or(jitter, |next| jitter.min(next.duration_since(run.scheduled_for)));
    let seed = format!("{}/{}/{}", facts.state.name, run.trigger.as_ref()?, run.slot()?);
    let millis =
        fingerprint(seed.as_bytes()).checked_rem(u64::try_from(longest.as_millis()).ok()?)?;
    let until = after(run.scheduled_for, SignedDuration::from_millis(millis as i64));
    (until > facts.now).then_some(until)
}

/// Delays a run until its jitter ends. The run's own wake-up ends the wait.
pub(crate) fn during_jitter(run: &Run, until: Timestamp) -> Verdict {
    let delay = format_duration(until.duration_since(run.scheduled_for));
    Verdict::wait(Reason::Jitter, format!("Jitter delays it by {delay}."))
}

/// Judges a run whose jitter ended at `until`. If the server was down then, the `missed` policy
/// applies as it would to a late slot.
pub(crate) fn after_jitter(facts: Facts<'_>, run: &Run, until: Timestamp) -> Verdict {
    if facts.now <= after(until, run.policy.late_after()) {
        return Verdict::Pass;
    }
    match run.policy.missed() {
        Missed::All => Verdict::CatchUp,
        Missed::Once if facts.state.next_slot(run.queue).is_none_or(|next| next > facts.now) => {
            Verdict::Pass
        }
        _ => {
            let late = format_duration(run.policy.late_after());
            let message = format!("This slot was found more than {late} late.");
            Verdict::end(Status::Missed, Reason::Late, message)
        }
    }
}
