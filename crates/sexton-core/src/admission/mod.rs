//! Admission: slots arrive, queues advance, and triggers are stopped.
//!
//! This layer asks the gates, carries out their verdicts in `verdicts.rs`, and calls the lifecycle
//! for one run at a time.
//!
//! - Every changed run goes back through `put`, which first takes the follow-ups that the
//!   lifecycle has left. So a trigger is disabled before its next run is looked at.
//! - Slots, queues and cancellations stop at the decision's limit of changes, and leave enough in
//!   the state for the next decision to go on.
//! - Started runs get workers before queued runs do.

mod arrival;
mod cancel;
mod holds;
mod inputs;
mod judge;
mod monitor;
mod queues;
mod reports;
mod slots;
mod started;
mod triggers;
mod verdicts;

use sexton_workflow::Status;

pub(crate) use self::inputs::date_in;
use crate::decision::FollowUp;
use crate::state::StoppedStatus;
use crate::{Awaited, Decision, Phase, Result, Run, RunId, StepState};

impl Decision<'_> {
    /// Returns a run that has changed, or adds a new run.
    pub(crate) fn put(&mut self, mut run: Box<Run>) -> Result<()> {
        self.take_follow_ups()?;
        self.store_items(&mut run)?;
        if run.date.is_none() {
            run.date = Some(self.date_of(&run)?);
        }
        let is_asking =
            |(_, state): (_, &StepState)| matches!(state.awaited(), Some(Awaited::Approval { .. }));
        run.awaits_approval =
            run.status == Status::Running && run.stopping.is_none() && run.tasks().any(is_asking);
        run.steps.join();
        self.changes += 1;
        self.loaded.put(run);
        Ok(())
    }

    /// Takes a run, changes it and puts it back. A change that fails must not have touched the run.
    pub(crate) fn change(
        &mut self,
        id: RunId,
        change: impl FnOnce(&mut Self, &mut Run) -> Result<()>,
    ) -> Result<()> {
        let mut run = self.take(id)?;
        let result = change(self, &mut run);
        if result.is_ok() {
            self.put(run)?
        } else {
            self.loaded.leave(run)
        }
        result
    }

    fn take_follow_ups(&mut self) -> Result<()> {
        for follow_up in std::mem::take(&mut self.follow_ups) {
            match follow_up {
                FollowUp::DisableTrigger { index, why } => {
                    self.stop_trigger(index, StoppedStatus::Disabled(why))?
                }
            }
        }
        Ok(())
    }

    /// Does what a run's own `wake_at` was set for.
    pub(crate) fn wake(&mut self, id: RunId) -> Result<()> {
        self.change(id, |this, run| match run.phase() {
            _ if this.cancel_if_covered(run)? => Ok(()),
            Some(Phase::Delayed | Phase::Queued | Phase::Approving) => this.wake_waiting(run),
            Some(Phase::Started | Phase::Ready) => {
                this.to_advance.push(run.id);
                this.catch_up(run).map(drop)
            }
            Some(Phase::Stopping) | None => Ok(()),
        })
    }
}
