//! A run from its start to its end: steps, retries, budgets and stopping.
//!
//! Each function works on one run that the caller has taken, and touches no other run and no
//! trigger's schedule. What reaches further leaves as a [`FollowUp`](crate::decision::FollowUp).
//!
//! - A task, which is a step or an item, is marked as running only when a worker is free for it.
//!   Tasks of a run that are running at the same time share one node.
//! - A run ends only when none of its tasks is running and its children have ended. Until then a
//!   stopped run keeps its place, and the first reason to stop it stands.
//! - Every started run ends through `wrap_up`, which executes `finally` exactly once.
//! - `end` gives back all that `start` took: the place in a group, and reservations.
//! - The steps that die with a node count as interrupted. The run is retried at once if it has retries
//!   left, unless an interrupted or failed step has `retry: false`. Waits are not disturbed.

mod budget;
mod calls;
mod children;
mod dispatch;
mod end;
mod items;
mod notices;
mod once;
mod places;
mod rescue;
mod scope;
mod start;
mod steps;
mod waits;

use std::iter::successors;

use jiff::{SignedDuration, Timestamp};
use sexton_time::format_duration;
use sexton_workflow::{Backoff, Policy, Status};

use self::dispatch::{is_ready, next_candidate};
pub(crate) use self::items::max_parallel;
use crate::{Decision, Ending, Reason, Result, Run, StepStatus, after, earlier, steps_of};

impl Decision<'_> {
    /// Starts a run's due retry, model calls and ready steps, and sets its wake-up.
    pub(crate) fn advance(&mut self, run: &mut Run) -> Result<()> {
        if !self.catch_up(run)? {
            return Ok(());
        }
        (run.wake_at, run.wants_worker) = (times_out_at(run), false);
        let workflow = self.definition(run.revision)?;
        if let Some(retry_at) = run.retry_at {
            if retry_at > self.now {
                run.wake_at = earlier(run.wake_at, run.retry_at);
                return Ok(());
            }
            if !self.has_worker() {
                run.wants_worker = true;
                return Ok(());
            }
            begin_attempt(run);
        }
        self.grant_calls(run)?;
        if run.status == Status::Running && run.stopping.is_none() {
            self.start_steps(run, &workflow)?;
        }
        Ok(())
    }

    /// Applies what time has brought a started run: its time limit, and the ends of its waits.
    /// Returns whether the run goes on.
    pub(crate) fn catch_up(&mut self, run: &mut Run) -> Result<bool> {
        let goes_on = |run: &Run| run.status.is_started() && run.stopping.is_none();
        if goes_on(run) {
            self.time_out(run)?;
        }
        if goes_on(run) && run.has_step(StepStatus::Waiting) {
            let workflow = self.definition(run.revision)?;
            if self.end_waits(run, &workflow.steps)? {
                self.conclude(run)?;
            }
        }
        Ok(goes_on(run))
    }

    /// Stops a started run that has reached its time limit.
    fn time_out(&mut self, run: &mut Run) -> Result<()> {
        match run.policy.timeout.filter(|_| times_out_at(run).is_some_and(|at| at <= self.now)) {
            Some(limit) => {
                let message = format!("It reached its time limit of {}.", format_duration(limit));
                self.stop(run, Ending::new(Status::TimedOut, Reason::Timeout, message))
            }
            None => Ok(()),
        }
    }

    /// After a task has ended: ends the attempt if nothing in it can still run.
    pub(crate) fn conclude(&mut self, run: &mut Run) -> Result<()> {
        if run.status.is_ended() {
            return Ok(());
        }
        if !run.is_executing() {
            run.node = run.node.filter(|_| run.is_pinned);
            if run.stopping.is_none() && run.retry_at.is_none() {
                self.conclude_attempt(run)?;
            } else if let Some(ending) = run.stopping.clone().filter(|_| !run.has_children()) {
                self.wrap_up(run, Some(ending))?;
            }
        }
        self.to_advance.extend((!run.status.is_ended()).then_some(run.id));
        Ok(())
    }

    /// For a run that has no task running, and is not being stopped.
    fn conclude_attempt(&mut self, run: &mut Run) -> Result<()> {
        let (workflow, monitor) = (self.definition(run.revision)?, run.monitor.clone());
        let steps = steps_of(&workflow, monitor.as_deref());
        let with = |status| {
            run.steps
                .matching(move |state| state.status == status && !state.is_done())
                .map(|(index, state)| (&steps[index], state))
                .filter(|(step, _)| step.finally == run.finally.is_some())
        };
        let interrupted = with(StepStatus::Interrupted)
            .next()
            .map(|(step, _)| format!("The server stopped while step {} was running.", step.id));
        let can_go_on = || {
            let next = |from| next_candidate(run, &workflow, from);
            with(StepStatus::Waiting).next().is_some()
                || successors(next(0), |last| next(last + 1)).any(|it| is_ready(run, steps, it))
        };
        if (interrupted.is_none() || run.finally.is_some()) && can_go_on() {
            return Ok(());
        }
        let failed = with(StepStatus::Failed).next().map(|(step, state)| {
            format!("Step {} failed: {}", step.id, state.error.as_deref().unwrap_or_default())
        });
        let fails = |message| Ending::new(Status::Failed, Reason::StepFailed, message);
        if let Some(finally) = &run.finally {
            let ending = finally.ending.clone().or(failed.or(interrupted).map(fails));
            return self.stop_tasks(run, ending, false);
        }
        let interrupts = |message| Ending::new(Status::Interrupted, Reason::ServerStopped, message);
        let Some(ending) = interrupted.map(interrupts).or(failed.map(fails)) else {
            let stops = |message| Ending::new(Status::Skipped, Reason::Stopped, message);
            return self.wrap_up(run, run.stop_message.clone().map(stops));
        };
        let broken = || with(StepStatus::Failed).chain(with(StepStatus::Interrupted));
        let is_last = run.attempts > run.policy.retries() || run.stop_message.is_some();
        if is_last || broken().any(|(step, _)| step.at_most_once) {
            return self.stop(run, ending);
        }
        let wait = match ending.status {
            Status::Interrupted => SignedDuration::ZERO,
            _ => retry_delay(&run.policy, run.attempts),
        };
        let asked = with(StepStatus::Failed).filter_map(|(_, state)| state.not_before).max();
        (run.status, run.retry_at) = (Status::Retrying, asked.max(Some(after(self.now, wait))));
        (run.reason, run.message) = (Some(ending.reason), Some(ending.message));
        Ok(())
    }
}

/// When a run reaches its time limit, which does not cover `finally`.
fn times_out_at(run: &Run) -> Option<Timestamp> {
    Some(after(run.started_at?, run.policy.timeout?)).filter(|_| run.finally.is_none())
}

/// A retry keeps the steps that are done, and those that wait.
fn begin_attempt(run: &mut Run) {
    (run.status, run.retry_at) = (Status::Running, None);
    run.attempts += 1;
    run.steps.change_all(|step| match step.status {
        _ if step.is_done() => {}
        StepStatus::Waiting => step.items.iter_mut().for_each(|items| items.retry()),
        _ => *step = std::mem::take(step).for_retry(),
    });
}

/// The wait before retry `n`, counted from 1.
pub(crate) fn retry_delay(policy: &Policy, n: u32) -> SignedDuration {
    let factor = match policy.backoff() {
        Backoff::Fixed => Some(1),
        Backoff::Linear => i32::try_from(n).ok(),
        Backoff::Exponential => 2_i32.checked_pow(n - 1),
    };
    policy.retry_delay().saturating_mul(factor.unwrap_or(i32::MAX)).min(policy.max_retry_delay())
}
