//! Monitors. A probe is a one-step run in a queue of its own, so it is stored, budgeted and
//! rescued like any other run.

use std::sync::Arc;

use sexton_time::Slot;
use sexton_workflow::{
    Fire, Judgement, Output, PackedOutput, Policy, Status, Trigger, TriggerKind, Uncertain,
};

use crate::gates::{Verdict, holds, missed};
use crate::state::{GateOutcome, ProbeResult};
use crate::{Cause, Change, Decision, Gate, Phase, QueueId, QueueKind, Reason, Result, Run};

impl Decision<'_> {
    /// Queues a probe for a monitor's slot, unless the last probe has not ended or a pause applies.
    pub(super) fn probe(
        &mut self,
        index: usize,
        monitor: &Arc<Trigger>,
        mut slot: Slot,
    ) -> Result<()> {
        let queue = QueueId::of(self.loaded.state.triggers[index].key, QueueKind::Probe);
        if self.loaded.state.queue(queue).count(&Phase::ALL) > 0
            || holds::manual_pause(&self.loaded.state, self.rules, self.now).is_some()
        {
            return Ok(());
        }
        let uncovered = slot.uncovered.take();
        let mut run = self.run_for(index, monitor, slot, Cause::Probe)?;
        // A failed probe is not retried: the next probe takes its place.
        run.policy = Arc::new(Policy { retries: None, ..(*run.policy).clone() });
        run.monitor = Some(monitor.clone());
        if let Some(calendar) = uncovered {
            self.apply_verdict(&mut run, Gate::Missed, missed::uncovered(&calendar))?;
        }
        self.put(run)
    }

    /// Takes what a probe found, and admits a run if the monitor fires.
    pub(super) fn read_probe(
        &mut self,
        probe: &Run,
        trigger: &Trigger,
        output: &PackedOutput,
        judgement: Judgement,
    ) -> Result<()> {
        let owner = self
            .loaded
            .state
            .owner(probe.queue)
            .filter(|index| self.loaded.state.triggers[*index].is_active());
        let (TriggerKind::Monitor(monitor), Some(index)) = (&trigger.kind, owner) else {
            return Ok(());
        };
        // Only the latest probe's output is kept, or replies would fill the disk. A run that the
        // monitor starts has its own copy.
        let earlier = self.loaded.state.triggers[index].last_probe.replace(probe.id);
        self.effects.changes.extend(earlier.filter(|id| *id != probe.id).map(Change::DropOutputs));
        let review = probe.policy.uncertain() == Uncertain::Review;
        let result = match (judgement.matched, judgement.uncertain && !review) {
            (false, _) => ProbeResult::Quiet,
            // Ranked below a certain match, so that a certain match after it still fires.
            (true, true) => ProbeResult::Uncertain,
            (true, false) => ProbeResult::Matched,
        };
        let last = &mut self.loaded.state.triggers[index].probe_result;
        let fires =
            result > *last || (result != ProbeResult::Quiet && monitor.fire == Fire::Always);
        *last = if result == ProbeResult::Quiet { result } else { result.max(*last) };
        if fires {
            let payload: serde_json::Value = match output.unpack() {
                Output::Value(value) => value,
                _ => Default::default(),
            };
            let mut run = self.fired_run(index, trigger, payload.into(), None)?;
            if run.status.is_waiting() && result == ProbeResult::Uncertain {
                let message = "The match was uncertain, and `uncertain` is `skip`.";
                let verdict = Verdict::end(Status::Skipped, Reason::Uncertain, message);
                self.apply_verdict(&mut run, Gate::Approval, verdict)?;
            } else if run.status.is_waiting() && judgement.uncertain {
                let message = "The match was uncertain.".into();
                run.note(Gate::Approval, GateOutcome::Waited, self.now, message);
            }
            self.admit(run)?;
        }
        Ok(())
    }
}
