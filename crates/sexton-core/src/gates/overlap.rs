//! Gate 3: what happens when a run meets an earlier run of its trigger.

use sexton_workflow::{Overlap, Status};

use super::{Facts, GateNotice, Verdict, Wait};
use crate::{Cause, NoticeKind, Phase, QueueKind, Reason, Run, RunId};

/// People are notified of a run that has kept this many slots from starting.
const BLOCKED_SLOTS: u32 = 3;

/// Whether a run's policy ends the runs that wait before it.
pub(crate) fn replaces_waiting(run: &Run) -> bool {
    matches!(run.policy.overlap(), Overlap::KeepLatest | Overlap::Replace)
}

/// Whether a run stops the started runs of its queue once it has passed the other gates.
pub(crate) fn replaces_started(run: &Run) -> bool {
    run.policy.overlap() == Overlap::Replace && !run.in_turn && run.queue.is_triggers_live()
}

/// Whether a run starts only when the runs before it in its queue have ended.
pub(crate) fn waits_its_turn(run: &Run) -> bool {
    run.in_turn || (is_serial(run) && !run.queue.is_submitted())
}

fn is_serial(run: &Run) -> bool {
    !matches!(run.policy.overlap(), Overlap::Allow | Overlap::Replace)
}

/// Whether the verdicts on an arriving run name the oldest active run of its queue. Finding that
/// run may take a query, so the caller does it only then.
pub(crate) fn names_oldest_active(facts: Facts<'_>, run: &Run) -> bool {
    run.policy.overlap() == Overlap::Skip
        || facts.state.stats(run.queue).blocked == BLOCKED_SLOTS - 1
}

/// Counts the slots that arrive while an earlier run is active. A run that a pause or a window holds
/// is not at fault, and does not count.
pub(crate) fn blocking(
    facts: Facts<'_>,
    run: &Run,
    oldest_active: Option<RunId>,
    is_held: bool,
) -> Verdict {
    let queue = facts.state.queue(run.queue);
    if queue.active() == if is_held { queue.count(&[Phase::Queued]) } else { 0 } {
        return Verdict::CountBlocked { slots: 0, notify: None };
    }
    if !is_serial(run) || run.cause != Cause::Schedule {
        return Verdict::Pass;
    }
    let slots = facts.state.stats(run.queue).blocked.saturating_add(1);
    let notify = oldest_active.filter(|_| slots == BLOCKED_SLOTS).map(|id| GateNotice {
        kind: NoticeKind::Blocking,
        run: id,
        what: "is blocked by one run",
        body: format!("Run {id} has not ended, and has now blocked {BLOCKED_SLOTS} slots."),
    });
    Verdict::CountBlocked { slots, notify }
}

/// Applies the `overlap` policy to an arriving run.
pub(crate) fn on_arrival(run: &Run, oldest_active: Option<RunId>) -> Verdict {
    match oldest_active {
        Some(other) if run.policy.overlap() == Overlap::Skip => {
            let message = format!("Run {other} was still active, and `overlap` is `skip`.");
            Verdict::end(Status::Skipped, Reason::Overlap, message)
        }
        _ if replaces_waiting(run) => Verdict::ReplaceWaiting,
        _ => Verdict::Pass,
    }
}

/// Skips an arriving run that would have to wait beyond `max_queued`.
pub(crate) fn queue_limit(facts: Facts<'_>, run: &Run) -> Verdict {
    let queue = facts.state.queue(run.queue);
    let waiting = if replaces_waiting(run) { 0 } else { queue.count(&Phase::WAITING) };
    let must_wait = waiting > 0 || (queue.active() > 0 && waits_its_turn(run));
    let most = run.policy.max_queued();
    if must_wait && waiting >= most {
        let message = format!("The queue is full: `max_queued` is {most}.");
        return Verdict::end(Status::Skipped, Reason::QueueFull, message);
    }
    Verdict::Pass
}

/// As [`turn`], for a run that is joining the back of its queue.
pub(crate) fn turn_on_arrival(facts: Facts<'_>, run: &Run) -> Verdict {
    let is_behind = facts.state.queue(run.queue).count(&[Phase::Queued]) > 0;
    if is_behind && waits_its_turn(run) { wait_for_turn() } else { turn(facts, run) }
}

/// Makes a run wait for the earlier runs of its trigger. Live runs go before backfills and reruns.
pub(crate) fn turn(facts: Facts<'_>, run: &Run) -> Verdict {
    let queue = facts.state.queue(run.queue);
    if waits_its_turn(run) && queue.count(&Phase::STARTED) + queue.count(&[Phase::Approving]) > 0 {
        return wait_for_turn();
    }
    if run.queue.is_submitted() || run.policy.overlap() == Overlap::Allow {
        return Verdict::Pass;
    }
    let [live, replay] =
        [QueueKind::Live, QueueKind::Replay].map(|kind| facts.state.queue(run.queue.beside(kind)));
    match run.queue.kind() {
        QueueKind::Live if replay.count(&Phase::STARTED) > 0 => {
            Verdict::wait(Reason::Overlap, "It waits for a backfill's run or a rerun to end.")
        }
        QueueKind::Replay if live.count(&Phase::WAITING) + live.count(&Phase::STARTED) > 0 => {
            Verdict::wait(Reason::Overlap, "It waits for the trigger's live runs, which go first.")
        }
        _ => Verdict::Pass,
    }
}

fn wait_for_turn() -> Verdict {
    Verdict::wait(Reason::Overlap, "It waits for the earlier runs of its trigger.")
}

pub(crate) fn replace_started(run: &Run) -> Verdict {
    if replaces_started(run) { Verdict::ReplaceStarted } else { Verdict::Pass }
}

/// Makes a run wait until the runs that it replaces have ended, with their `finally` steps.
pub(crate) fn replaced_have_stopped(facts: Facts<'_>, run: &Run) -> Verdict {
    if !replaces_started(run) || facts.state.queue(run.queue).count(&Phase::STARTED) == 0 {
        return Verdict::Pass;
    }
    let wait = Wait::new(Reason::Overlap, "It waits for the run that it replaces to stop.");
    Verdict::Wait(Wait { is_replacing: true, ..wait })
}
