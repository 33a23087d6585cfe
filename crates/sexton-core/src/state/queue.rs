//! Run queues: the runs of one source, in order of arrival. The state holds only their counts.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_workflow::is_default;

use super::micros;

/// A trigger's number within its workflow, from 1 up. It is never reused.
pub type TriggerKey = u32;

/// A trigger has up to three queues. Submitted runs have a queue of their own.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct QueueId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKind {
    Live,
    /// Backfills and reruns, which give way to the live queue.
    Replay,
    Probe,
}

impl QueueId {
    pub const SUBMITTED: Self = Self(0);
    /// Children that use their parent's place in a concurrency group. They have a queue of their
    /// own, so that they never stand behind a run that waits for that place.
    pub const LENT: Self = Self(3);
    const KINDS: [QueueKind; 3] = [QueueKind::Live, QueueKind::Replay, QueueKind::Probe];

    pub fn of(trigger: TriggerKey, kind: QueueKind) -> Self {
        Self(trigger * 4 + kind as u32)
    }

    pub fn all_of(trigger: TriggerKey) -> [Self; 3] {
        Self::KINDS.map(|kind| Self::of(trigger, kind))
    }

    pub fn trigger(self) -> Option<TriggerKey> {
        Some(self.0 / 4).filter(|key| *key > 0)
    }

    pub fn kind(self) -> QueueKind {
        Self::KINDS.get((self.0 % 4) as usize).copied().unwrap_or(QueueKind::Live)
    }

    /// Whether its runs belong to no trigger.
    pub(crate) fn is_submitted(self) -> bool {
        self.trigger().is_none()
    }

    /// Whether it is the live queue of a trigger, which is where `overlap` applies.
    pub(crate) fn is_triggers_live(self) -> bool {
        !self.is_submitted() && self.kind() == QueueKind::Live
    }

    /// The same trigger's queue of another kind.
    pub fn beside(self, kind: QueueKind) -> Self {
        Self::of(self.0 / 4, kind)
    }
}

/// How far a run that has not ended has got. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Waiting out its jitter: it has not yet reached the overlap gate.
    Delayed = 0,
    Queued = 1,
    Approving = 2,
    Started = 3,
    /// Started, with a step that lacks only a worker.
    Ready = 4,
    /// Told to stop; it keeps its place until its steps have ended.
    Stopping = 5,
}

impl Phase {
    pub const ALL: [Self; 6] =
        [Self::Delayed, Self::Queued, Self::Approving, Self::Started, Self::Ready, Self::Stopping];
    pub const WAITING: [Self; 2] = [Self::Queued, Self::Approving];
    pub const UNSTARTED: [Self; 3] = [Self::Delayed, Self::Queued, Self::Approving];
    /// Started, and not being stopped.
    pub const GOING: [Self; 2] = [Self::Started, Self::Ready];
    pub const STARTED: [Self; 3] = [Self::Started, Self::Ready, Self::Stopping];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunQueue {
    /// How many runs are in each [`Phase`].
    pub(crate) counts: [u32; 6],
    /// Since when its first run has lacked nothing but a worker.
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub(crate) starved_since: Option<Timestamp>,
    /// People have been notified of that wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) starvation_notified: bool,
    /// Its first run is stopping another run, and has first claim on the place that this frees.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replacing: bool,
}

impl RunQueue {
    pub fn count(&self, phases: &[Phase]) -> u32 {
        phases.iter().map(|phase| self.counts[*phase as usize]).sum()
    }

    /// How many runs a new run would overlap. Runs that are being stopped do not count.
    pub(crate) fn active(&self) -> u32 {
        self.count(&Phase::WAITING) + self.count(&Phase::GOING)
    }
}
