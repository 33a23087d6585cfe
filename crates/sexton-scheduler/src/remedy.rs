//! Carries out what [`recover`](crate::recover) has decided about a failed pass.

use std::time::{Duration, Instant};

use sexton_core::WorkflowId;
use sexton_steps::Leave;
use sexton_store::Error;

use crate::mailbox::Taken;
use crate::recover::{Fault, Remedy};
use crate::scheduler::{Scheduler, announce};
use crate::{CommandError, Failure};

impl Scheduler {
    pub(crate) fn recover(&mut self, failure: Failure, taken: Taken, began: Instant) {
        let Failure { error, suspects, in_doubt } = failure;
        let fault = Fault::of(&error, in_doubt);
        if fault != Fault::Overtaken {
            self.handle.metrics().failed_passes.inc();
        }
        let remedy = self.recovery.failed(fault, &suspects, taken.contents());
        match remedy {
            Remedy::Reject => {
                match taken.logs.first() {
                    Some(chunk) => {
                        let run = chunk.execution.run;
                        tracing::error!(run, "a part of a log could not be stored: {error}");
                    }
                    None => taken.fail(&CommandError::Internal(error.to_string())),
                }
                return;
            }
            _ if fault == Fault::InDoubt => self.in_doubt = Some((began, taken)),
            _ => self.mailbox.put_back(taken),
        }
        match remedy {
            Remedy::Retry if fault == Fault::Data => {
                let batch = self.recovery.most();
                tracing::warn!(batch, "a pass failed, and is tried with a smaller batch: {error}");
            }
            Remedy::Wait { pause, refuse_commands } => {
                if refuse_commands {
                    let why = format!("nothing was done: {error}");
                    self.mailbox.refuse_commands(&CommandError::unavailable(why));
                }
                self.wait_for_database(&error, pause);
            }
            Remedy::Rejoin => self.rejoin(),
            Remedy::SetAside(workflow) => self.set_aside(workflow, &error),
            Remedy::Retry | Remedy::Reject => {}
        }
    }

    fn set_aside(&mut self, workflow: WorkflowId, why: &Error) {
        self.mailbox.park(workflow, Instant::now());
        match self.decider.set_aside(workflow, why, self.decider.now()) {
            Ok(notice) => notice.iter().for_each(|notice| announce(&self.handle, notice)),
            Err(error) => {
                let pause = self.recovery.pause();
                self.wait_for_database(&error, pause);
            }
        }
    }

    fn wait_for_database(&mut self, error: &Error, pause: Duration) {
        if let Error::Newer { .. } = error {
            let why = format!("this node has stopped deciding: {error}");
            if self.handle.mark_outdated(why.clone()) {
                tracing::error!("{why}");
            }
        } else if self.recovery.failures().is_power_of_two() {
            tracing::error!("cannot write to the database, and will keep trying: {error}");
        }
        std::thread::sleep(pause);
    }

    /// The others have taken this node for dead. Once its steps are gone, it starts again as a new
    /// one. Its commands go on meanwhile, and it attaches to those that no other node has taken.
    fn rejoin(&mut self) {
        self.mailbox.refuse_commands(&CommandError::unavailable(
            "this node had lost its lease, so it is not known whether this was done",
        ));
        self.workers.stop_all_but(Leave::All);
        if !self.workers.can_leave(Leave::All) {
            return std::thread::sleep(Duration::from_millis(50));
        }
        let left = self.workers.leave_commands();
        self.receive(Duration::ZERO);
        self.mailbox.forget(&left);
        match self.decider.rejoin() {
            Ok(()) => {
                tracing::warn!("this node had lost its lease, and has joined again");
                (self.renewed, self.rescued) = (None, None);
            }
            Err(error) => {
                let pause = self.recovery.pause();
                self.wait_for_database(&error, pause);
            }
        }
    }
}
