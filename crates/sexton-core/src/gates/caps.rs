//! Gate 6: the cooldown, and the most starts in a rolling hour or day.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use sexton_time::format_duration;
use sexton_workflow::{Limits, Policy, Status};

use super::{Facts, Verdict, Wait};
use crate::{Cause, QueueKind, Reason, Run, after};

/// A run that starts this soon after its slot counts as starting on the slot. Otherwise a few
/// milliseconds of lateness would make `cooldown: 20m` turn away a slot 20 minutes later.
const ON_TIME: SignedDuration = SignedDuration::from_secs(1);

/// At most `starts` starts in any `period`.
#[derive(Clone, Copy)]
pub(crate) struct Cap {
    reason: Reason,
    pub starts: usize,
    pub period: SignedDuration,
}

impl Cap {
    /// The first instant at which the cap allows another start.
    fn frees_at(self, starts: &VecDeque<i64>) -> Option<Timestamp> {
        let start = starts.get(starts.len().checked_sub(self.starts)?)?;
        Some(after(Timestamp::from_microsecond(*start).ok()?, self.period))
    }

    fn describe(self) -> String {
        let period = format_duration(self.period);
        match self.reason {
            Reason::Cooldown => format!("the last start was less than {period} ago (`cooldown`)"),
            key => format!("{} runs started in the last {period} (`{key}`)", self.starts),
        }
    }
}

/// The caps of a policy, each lowered to the installation's ceiling.
pub(crate) fn of(policy: &Policy, limits: &Limits) -> impl Iterator<Item = Cap> + Clone + use<> {
    let most = |own: Option<u32>, ceiling: Option<u32>, reason, hours| {
        let starts = own.into_iter().chain(ceiling).filter(|most| *most > 0).min()? as usize;
        Some(Cap { reason, starts, period: SignedDuration::from_hours(hours) })
    };
    let caps = [
        policy.cooldown.map(|period| Cap { reason: Reason::Cooldown, starts: 1, period }),
        most(policy.max_per_hour, limits.max_per_hour, Reason::MaxPerHour, 1),
        most(policy.max_per_day, limits.max_per_day, Reason::MaxPerDay, 24),
    ];
    caps.into_iter().flatten()
}

/// The instant under which caps count a run that starts now.
pub(crate) fn counted_start(run: &Run, now: Timestamp) -> Timestamp {
    let on_time = run.cause == Cause::Schedule && now < after(run.scheduled_for, ON_TIME);
    if on_time { run.scheduled_for } else { now }
}

/// At a full cap, a trigger's live run ends. Submitted runs, backfills and reruns wait.
pub(crate) fn judge(facts: Facts<'_>, run: &Run) -> Verdict {
    let (at, caps) = (counted_start(run, facts.now), of(&run.policy, facts.limits));
    let starts = &facts.state.stats(run.queue).starts;
    let tightest = |starts: &VecDeque<i64>, at| {
        let full = caps.clone().filter_map(|cap| Some((cap.frees_at(starts)?, cap)));
        full.filter(|(frees_at, _)| *frees_at > at).max_by_key(|(frees_at, _)| *frees_at)
    };
    let can_wait = run.queue.is_submitted() || run.queue.kind() == QueueKind::Replay;
    if let Some((frees_at, cap)) = tightest(starts, at) {
        if !can_wait {
            let message = format!("It was turned away because {}.", cap.describe());
            return Verdict::end(Status::RateLimited, cap.reason, message);
        }
        let wait = Wait::new(cap.reason, format!("It waits because {}.", cap.describe()));
        return Verdict::Wait(Wait { until: Some(frees_at), ..wait });
    }
    // Live runs go first: a backfill must not use up the start that the next slot needs.
    if run.queue.kind() == QueueKind::Replay
        && let Some(next_slot) = facts.state.next_slot(run.queue)
        && tightest(starts, next_slot).is_none()
        && let starts = starts.iter().copied().chain([at.as_microsecond()]).collect()
        && let Some((_, cap)) = tightest(&starts, next_slot)
    {
        return Verdict::wait(cap.reason, "It waits, to leave a start for the next slot.");
    }
    Verdict::Pass
}
