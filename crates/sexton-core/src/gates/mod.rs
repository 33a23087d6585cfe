//! The gates between a slot and a started run.
//!
//! Gates 1 to 3 are met once, on arrival: see [`slots`] and [`overlap`]. From then on a run stands
//! in a line, and only the first of each line is judged, by [`Decision::judge`].

mod allowance;
mod approval;
mod caps;
pub(crate) mod holds;
mod overlap;
mod room;
mod slots;

use jiff::Timestamp;
use sexton_time::format_duration;
use sexton_workflow::Status;

use crate::{
    Cause, Decision, Ending, Gate, Phase, QueueId, QueueKind, Reason, Resource, Result, Run, RunId,
    Verdict, after, earlier,
};

/// What a gate says.
pub(crate) enum Ruling {
    Pass,
    Wait(Reason, String),
    /// Waits with the whole workflow; the run itself records nothing.
    Held,
    End(Ending),
}

/// What the first runs of the lines are waiting for.
#[derive(Default)]
pub(crate) struct Waits {
    pub until: Option<Timestamp>,
    pub resource: Option<Resource>,
    pub worker: bool,
}

impl Waits {
    fn wake_by(&mut self, at: Timestamp) {
        self.until = earlier(self.until, Some(at));
    }
}

impl Decision<'_> {
    /// The first gate that does not let a queued run start now.
    fn judge(&mut self, run: &mut Run) -> Result<Option<(Gate, Ruling)>> {
        type Judge<'a> = fn(&mut Decision<'a>, &mut Run) -> Result<Ruling>;
        let gates: &[(Gate, Judge<'_>)] = if run.queue.kind() == QueueKind::Probe {
            &[(Gate::Room, Self::worker), (Gate::Allowance, Self::allowance)]
        } else {
            &[
                (Gate::Overlap, Self::turn),
                (Gate::Approval, Self::approval),
                (Gate::Holds, Self::holds),
                // A cap is judged only once there is room.
                (Gate::Room, Self::place),
                (Gate::Room, Self::worker),
                (Gate::Caps, Self::caps),
                (Gate::Allowance, Self::allowance),
                // Last, so that nothing is stopped for a run that never starts.
                (Gate::Overlap, Self::replace),
            ]
        };
        for (gate, judge) in gates {
            match judge(self, run)? {
                Ruling::Pass => {}
                ruling => return Ok(Some((*gate, ruling))),
            }
        }
        Ok(None)
    }

    /// Starts or ends every queued run that the gates allow, oldest first.
    pub(crate) fn advance_queues(&mut self) -> Result<()> {
        self.continue_cancellations()?;
        self.waits = Waits::default();
        let mut stuck = Vec::new();
        while !self.is_spent()
            && !self.node.passive
            && let Some(id) = self.oldest_head(&stuck)?
        {
            let mut run = self.take(id)?;
            let (queue, before) = (run.queue, (run.status, run.reason));
            let mut starved = false;
            if !self.lapse(&mut run)? {
                match self.judge(&mut run)? {
                    None => self.start(&mut run)?,
                    Some((gate, ruling)) => {
                        starved = matches!(ruling, Ruling::Wait(Reason::NoWorker, _));
                        self.enforce(&mut run, gate, ruling)?;
                    }
                }
            }
            self.track_queue(&run, starved);
            if run.phase() == Some(Phase::Queued) {
                stuck.push(queue);
            } else if self.waits_its_turn(&run) {
                // The lines beside it may have been waiting for this run.
                stuck.retain(|other| other.trigger() != queue.trigger());
            }
            if before == (run.status, run.reason) { self.loaded.leave(run) } else { self.put(run) }
        }
        Ok(())
    }

    /// The oldest run that heads a line. One that is replacing another comes before all others,
    /// and backfills and reruns after.
    fn oldest_head(&mut self, stuck: &[QueueId]) -> Result<Option<RunId>> {
        let mut oldest = None;
        let mut from = QueueId(0);
        while let Some((&queue, &counts)) = self.loaded.state.queues.range(from..).next() {
            from = QueueId(queue.0 + 1);
            if counts.count(&[Phase::Queued]) > 0
                && !stuck.contains(&queue)
                && let Some(id) = self.loaded.next(self.store, (queue, Phase::Queued), 0)?
            {
                let rank = (!counts.replacing, queue.kind() == QueueKind::Replay);
                oldest = earlier(oldest, Some((rank, id)));
            }
        }
        Ok(oldest.map(|(_, id)| id))
    }

    /// Records a gate's ruling on the run.
    pub(crate) fn enforce(&mut self, run: &mut Run, gate: Gate, ruling: Ruling) -> Result<()> {
        match ruling {
            Ruling::Pass | Ruling::Held => {}
            Ruling::Wait(reason, _) if run.reason == Some(reason) => {}
            Ruling::Wait(reason, message) => {
                run.note(gate, Verdict::Waited, self.now, message.clone());
                (run.reason, run.message) = (Some(reason), Some(message));
            }
            Ruling::End(ending) => self.turn_away(run, gate, ending)?,
        }
        Ok(())
    }

    /// Ends a run that has not started.
    pub(crate) fn turn_away(&mut self, run: &mut Run, gate: Gate, ending: Ending) -> Result<()> {
        run.note(gate, Verdict::Ended, self.now, ending.message.clone());
        self.end(run, Some(ending))
    }

    /// Ends a waiting run whose time is up, and otherwise sets its wake-up. Returns whether it ended.
    pub(crate) fn lapse(&mut self, run: &mut Run) -> Result<bool> {
        // A backfill or a rerun is late by its nature.
        let within = run
            .policy
            .start_within
            .filter(|_| !matches!(run.cause, Cause::Backfill | Cause::Rerun));
        let start_by = within.map(|within| after(run.scheduled_for, within));
        run.wake_at = earlier(earlier(start_by, run.approve_by), run.delayed_until);
        match (within, earlier(start_by, run.approve_by)) {
            (_, None) => return Ok(false),
            (_, Some(deadline)) if self.now < deadline => return Ok(false),
            (Some(within), deadline) if deadline == start_by => {
                let message =
                    format!("It had not started {} after its slot.", format_duration(within));
                let ending = Ending::new(Status::Missed, Reason::StartWithin, message);
                self.turn_away(run, Gate::Missed, ending)?;
            }
            _ => self.expire(run)?,
        }
        Ok(true)
    }

    pub(crate) fn wake_waiting(&mut self, run: &mut Run) -> Result<()> {
        if !self.lapse(run)?
            && let Some(until) = run.delayed_until.filter(|until| *until <= self.now)
        {
            self.end_jitter(run, until)?;
        }
        Ok(())
    }
}
