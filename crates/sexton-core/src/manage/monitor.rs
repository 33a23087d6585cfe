//! Monitors. A probe is a one-step run in a line of its own, so that it is stored, budgeted and
//! rescued as any run is.

use std::sync::Arc;

use sexton_time::Slot;
use sexton_workflow::{
    Fire, Output, PackedOutput, Policy, Status, Trigger, TriggerKind, Uncertain,
};

use crate::{
    Cause, Change, Decision, Ending, Gate, Outcome, Phase, ProbeResult, QueueId, QueueKind, Reason,
    Result, Run, Verdict,
};

impl Decision<'_> {
    pub(crate) fn probe(
        &mut self,
        index: usize,
        monitor: &Arc<Trigger>,
        mut slot: Slot,
    ) -> Result<()> {
        let queue = QueueId::of(self.loaded.state.triggers[index].key, QueueKind::Probe);
        if self.loaded.state.queue(queue).count(&Phase::ALL) > 0 || self.manual_hold().is_some() {
            return Ok(());
        }
        let uncovered = slot.uncovered.take();
        let mut run = self.run_for(index, monitor, slot, Cause::Probe)?;
        // The next probe is its retry.
        run.policy = Arc::new(Policy { retries: None, ..(*run.policy).clone() });
        run.monitor = Some(monitor.clone());
        if let Some(calendar) = uncovered {
            self.skip_uncovered(&mut run, &calendar)?;
        }
        self.put(run);
        Ok(())
    }

    /// Judges a probe's output, and starts a run if that is a signal.
    pub(crate) fn read_probe(
        &mut self,
        probe: &Run,
        trigger: &Trigger,
        packed: PackedOutput,
    ) -> Result<Outcome> {
        let owner = self
            .loaded
            .state
            .owner(probe.queue)
            .filter(|index| self.loaded.state.triggers[*index].is_active());
        let (TriggerKind::Monitor(monitor), Some(index)) = (&trigger.kind, owner) else {
            return Ok(Outcome::Succeeded(packed));
        };
        // A month of whole replies would fill the disk, and a run that fires has its own copy.
        let earlier = self.loaded.state.triggers[index].last_probe.replace(probe.id);
        self.effects.changes.extend(earlier.filter(|id| *id != probe.id).map(Change::DropOutputs));
        let output = packed.unpack();
        let workflow = self.definition(probe.revision)?;
        let judgement = match self.scope(probe, &workflow).judge(monitor, &output) {
            Ok(judgement) => judgement,
            Err(error) => {
                return Ok(Outcome::Failed { reason: "template", message: error.to_string() });
            }
        };
        let review = probe.policy.uncertain() == Uncertain::Review;
        let signal = match (judgement.matched, judgement.uncertain && !review) {
            (false, _) => ProbeResult::Quiet,
            // A match that was only skipped must not use up the certain one that may follow.
            (true, true) => ProbeResult::Uncertain,
            (true, false) => ProbeResult::Matched,
        };
        let last = &mut self.loaded.state.triggers[index].signal;
        let fires =
            signal > *last || (signal != ProbeResult::Quiet && monitor.fire == Fire::Always);
        *last = if signal == ProbeResult::Quiet { signal } else { signal.max(*last) };
        if fires {
            let payload: serde_json::Value = match output {
                Output::Value(value) => value,
                Output::Cut { .. } => Default::default(),
            };
            let mut run = self.signalled_run(index, trigger, payload.into(), None)?;
            if run.status.is_waiting() && signal == ProbeResult::Uncertain {
                let message = "The match was uncertain, and `uncertain` is `skip`.";
                self.turn_away(
                    &mut run,
                    Gate::Approval,
                    Ending::new(Status::Skipped, Reason::Uncertain, message),
                )?;
            } else if run.status.is_waiting() {
                if judgement.uncertain {
                    run.note(
                        Gate::Approval,
                        Verdict::Waited,
                        self.now,
                        "The match was uncertain.".into(),
                    );
                }
                self.arrive(&mut run)?;
            }
            self.put(run);
        }
        Ok(Outcome::Succeeded(packed))
    }
}
