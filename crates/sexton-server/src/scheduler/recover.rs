//! What the scheduler does when a pass fails.
//!
//! If the database is at fault, it waits and tries again. If the data is, it halves the batch until
//! one workflow is left, and sets that one aside so that the others go on.

use std::time::{Duration, Instant};

use sexton_store::{Error, Failure};

use super::inbox::Taken;
use super::{LONGEST_SLEEP, Scheduler, log_notice};
use crate::api::ApiError;

#[derive(Default)]
pub(super) struct Recovery {
    /// The size that batches are held to while a fault is being narrowed down.
    narrowed: Option<usize>,
    /// A batch whose commit was not answered, and when its pass began.
    in_doubt: Option<(Instant, Taken)>,
    /// Passes in a row that the database has failed.
    failures: u32,
}

impl Recovery {
    pub fn most(&self) -> usize {
        self.narrowed.unwrap_or(usize::MAX)
    }

    pub fn in_doubt(&self) -> Option<(Instant, Taken)> {
        self.in_doubt
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub fn succeeded(&mut self) {
        if self.is_failing() {
            tracing::info!("the database works again");
        }
        *self = Self {
            narrowed: self.narrowed.and_then(|most| most.checked_mul(2)),
            ..Self::default()
        };
    }
}

impl Scheduler {
    /// Returns how long to wait for a message before the next pass.
    pub(super) fn recover(&mut self, failure: Failure, taken: Taken, began: Instant) -> Duration {
        let Failure { error, workflows, in_doubt } = failure;
        self.recovery.in_doubt = in_doubt.then_some((began, taken));
        match error {
            Error::Overtaken(_) => {}
            Error::Fenced => self.rejoin(),
            _ if error.is_transient() || in_doubt => {
                // A pass that the database ends for taking too long would otherwise never succeed.
                if self.recovery.is_failing() && workflows.len() > 1 {
                    self.recovery.narrowed = Some(workflows.len() / 2);
                }
                self.wait_for_database(&error)
            }
            _ => {
                let set_aside = match workflows[..] {
                    [workflow] => self.set_aside(workflow, &error),
                    _ => false,
                };
                let size = workflows.len().max(taken.requests);
                if size > 1 {
                    self.recovery.narrowed = Some(size / 2);
                } else if !set_aside {
                    tracing::error!("a request could not be stored: {error}");
                    self.inbox.done(taken, [Err(ApiError::internal(&error))].into_iter());
                    return if taken.requests == 0 && workflows.is_empty() {
                        LONGEST_SLEEP
                    } else {
                        Duration::ZERO
                    };
                }
            }
        }
        Duration::ZERO
    }

    /// Returns whether that took reports out of the inbox.
    fn set_aside(&mut self, workflow: i64, why: &Error) -> bool {
        match self.decider.set_aside(workflow, why, self.decider.now()) {
            Ok(notice) => notice.iter().for_each(log_notice),
            Err(error) => self.wait_for_database(&error),
        }
        self.inbox.park(workflow)
    }

    fn wait_for_database(&mut self, error: &Error) {
        self.recovery.failures += 1;
        self.handle.metrics().failed_passes.inc();
        if self.recovery.failures.is_power_of_two() {
            tracing::error!("cannot write to the database, and will keep trying: {error}");
        }
        // The first failure may be only a connection that had been cut.
        if self.recovery.failures > 1 && self.recovery.in_doubt.is_none() {
            self.inbox.fail_commands(&ApiError::unavailable(format!("nothing was done: {error}")));
        }
        std::thread::sleep(
            (Duration::from_millis(10) * self.recovery.failures.min(10).pow(2)).min(LONGEST_SLEEP),
        );
    }

    /// The others have taken this node for dead. Once its steps are gone, it starts again as a new one.
    fn rejoin(&mut self) {
        self.recovery.in_doubt = None;
        self.inbox.fail_commands(&ApiError::unavailable(
            "this node had lost its lease, so it is not known whether this was done",
        ));
        self.workers.stop_all();
        if !self.workers.is_idle() {
            return std::thread::sleep(Duration::from_millis(50));
        }
        match self.decider.rejoin() {
            Ok(()) => {
                tracing::warn!("this node had lost its lease, and has joined again");
                (self.renewed, self.rescued) = (None, None);
            }
            Err(error) => self.wait_for_database(&error),
        }
    }
}
