//! Gate 6: the cooldown, and the most starts in a rolling hour or day.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use sexton_time::format_duration;
use sexton_workflow::{Policy, Status};

use super::Ruling;
use crate::{Cause, Decision, Ending, QueueId, QueueKind, Reason, Result, Run, after};

/// A run that starts this soon after its slot counts as starting on it. Otherwise a few
/// milliseconds of lateness would make `cooldown: 20m` turn away a slot 20 minutes later.
const ON_TIME: SignedDuration = SignedDuration::from_secs(1);

/// At most `starts` starts in any `period`.
#[derive(Clone, Copy)]
struct Cap {
    reason: Reason,
    starts: usize,
    period: SignedDuration,
}

impl Cap {
    /// The first instant at which it allows another start.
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

impl Decision<'_> {
    fn caps_of(&self, policy: &Policy) -> impl Iterator<Item = Cap> + Clone + use<> {
        let limits = &self.rules.limits;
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

    fn counted_start(&self, run: &Run) -> Timestamp {
        let on_time = run.cause == Cause::Schedule && self.now < after(run.scheduled_for, ON_TIME);
        if on_time { run.scheduled_for } else { self.now }
    }

    pub(super) fn caps(&mut self, run: &mut Run) -> Result<Ruling> {
        let (at, caps) = (self.counted_start(run), self.caps_of(&run.policy));
        let state = &mut self.loaded.state;
        let next_slot = state.owner(run.queue).and_then(|index| state.triggers[index].wake_at);
        let starts = &state.record(run.queue).starts;
        let tightest = |starts: &VecDeque<i64>, at| {
            let full = caps.clone().filter_map(|cap| Some((cap.frees_at(starts)?, cap)));
            full.filter(|(frees_at, _)| *frees_at > at).max_by_key(|(frees_at, _)| *frees_at)
        };
        let can_wait = run.queue == QueueId::SUBMITTED || run.queue.kind() == QueueKind::Replay;
        if let Some((frees_at, cap)) = tightest(starts, at) {
            if !can_wait {
                let message = format!("It was turned away because {}.", cap.describe());
                return Ok(Ruling::End(Ending::new(Status::RateLimited, cap.reason, message)));
            }
            self.waits.wake_by(frees_at);
            return Ok(Ruling::Wait(cap.reason, format!("It waits because {}.", cap.describe())));
        }
        // Live runs go first: a backfill must not use up the start that the next slot needs.
        if run.queue.kind() == QueueKind::Replay
            && let Some(next_slot) = next_slot
            && tightest(starts, next_slot).is_none()
            && let starts = starts.iter().copied().chain([at.as_microsecond()]).collect()
            && let Some((_, cap)) = tightest(&starts, next_slot)
        {
            return Ok(Ruling::Wait(
                cap.reason,
                "It waits, to leave a start for the next slot.".into(),
            ));
        }
        Ok(Ruling::Pass)
    }

    pub(crate) fn count_start(&mut self, run: &Run) -> Result<()> {
        // A run of an older version must not drop the starts that today's caps count.
        let mut current = run.policy.clone();
        if run.revision != self.loaded.state.current().revision || run.cause == Cause::Rerun {
            let owner = self.loaded.state.owner(run.queue);
            let trigger = owner.map(|index| self.trigger(index)).transpose()?.flatten();
            current = self.current()?.policy_for(trigger.as_deref());
        }
        let at = self.counted_start(run);
        let caps = self.caps_of(&run.policy).chain(self.caps_of(&current));
        let most = caps.clone().map(|cap| cap.starts).max().unwrap_or(1);
        let longest = caps.map(|cap| cap.period).max().unwrap_or_default();
        let too_old = after(at, -longest).as_microsecond();
        let starts = &mut self.loaded.state.record(run.queue).starts;
        while starts.len() >= most || starts.front().is_some_and(|start| *start <= too_old) {
            starts.pop_front();
        }
        starts.push_back(at.as_microsecond());
        Ok(())
    }
}
