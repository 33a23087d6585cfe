//! The loop: it collects messages, makes a pass, acts on the result, and sleeps until more is due.
//!
//! Whatever arrives during a pass goes into the next one. So batches grow with the load, and a lone
//! slot waits for nothing. It never sleeps long without reading the wall clock again, because
//! timers stand still while a machine is suspended.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use sexton_core::{Action, Input, Notice, Rescue};
use sexton_steps::{Leave, Workers};
use sexton_store::NextDue;

use crate::handle::Message;
use crate::mailbox::{Mailbox, Taken};
use crate::recover::Recovery;
use crate::{Batch, Decider, Handle, Messages, News, Pass, PassScope, Reserve};

const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// The wait after a pass that saw due work, but found all of it locked by other nodes.
const YIELD: Duration = Duration::from_millis(5);
/// Due slots wait this long for a worker to free up, before their runs are stored as queued.
const WORKER_WAIT: Duration = Duration::from_millis(250);
/// While workers do free up, but too slowly, slots are stored as queued once they are this late.
const MAX_LATENESS: SignedDuration = SignedDuration::from_secs(10);
/// How long a pass waits for more workers to free up, for each that has; and how long at most.
const GATHER: Duration = Duration::from_millis(4);
const LONGEST_GATHER: Duration = Duration::from_millis(25);
/// The longest that unhurried reports wait for another message, while nothing is due.
const UNHURRIED: Duration = Duration::from_millis(10);
/// The scheduler tidies up only if nothing is due for this long.
const QUIET: Duration = Duration::from_millis(500);
const TIDY_EVERY: Duration = Duration::from_secs(2);
/// How many times during one lease a node on PostgreSQL renews it, and checks for dead nodes.
const RENEWALS: u32 = 6;
const CHECKS: u32 = 12;
/// A clock that is this many seconds off the database's is worth a warning.
const NOTABLE_LAG: i64 = 3;
/// How long steps that were told to stop are waited for, beyond the grace period.
const LAST_WAIT: Duration = Duration::from_secs(15);

pub struct Scheduler {
    pub(crate) decider: Decider,
    pub(crate) workers: Workers,
    pub(crate) handle: Handle,
    messages: Receiver<Message>,
    pub(crate) mailbox: Mailbox,
    /// A batch whose commit was not answered, and when its pass began.
    pub(crate) in_doubt: Option<(Instant, Taken)>,
    /// How many workers it has.
    slots: usize,
    /// Whether other nodes may share the database, so that the lease matters.
    shared: bool,
    /// When the last pass that renewed the lease began.
    pub(crate) renewed: Option<Instant>,
    pub(crate) rescued: Option<Instant>,
    /// When it first wrote something since it last tidied up.
    untidy: Option<Instant>,
    next_due: NextDue,
    /// When the last pass ended, if it started or stopped steps.
    started_steps: Option<Instant>,
    /// Since when no worker has been free.
    saturated: Option<Instant>,
    /// When running steps are stopped, once the server has been told to stop.
    stop_steps_at: Option<Instant>,
    /// Which commands a stopping server leaves running, for the next to attach to.
    leave: Leave,
    /// Until when a stopping server answers commands, even if no step is left.
    lingers_until: Instant,
    has_begun: bool,
    clock_is_off: bool,
    pub(crate) recovery: Recovery,
}

impl Scheduler {
    pub fn new(
        decider: Decider,
        workers: Workers,
        handle: Handle,
        Messages(messages): Messages,
    ) -> Self {
        let (slots, shared) = (decider.info.slots, decider.store.is_shared());
        Self {
            decider,
            workers,
            handle,
            messages,
            mailbox: Mailbox::default(),
            in_doubt: None,
            slots,
            shared,
            renewed: None,
            rescued: None,
            untidy: None,
            next_due: NextDue::default(),
            started_steps: None,
            saturated: None,
            stop_steps_at: None,
            leave: Leave::Nothing,
            lingers_until: Instant::now(),
            has_begun: false,
            clock_is_off: false,
            recovery: Default::default(),
        }
    }

    /// Returns once it has been told to stop, and its steps have ended or can be left.
    pub fn run(mut self) {
        let mut sleep = Duration::ZERO;
        loop {
            self.receive(sleep);
            self.gather();
            if self.has_stopped() {
                break;
            }
            self.rescue_runs();
            sleep = self.pass().min(self.decider.lease() / CHECKS);
        }
        if self.workers.can_leave(self.leave)
            && let Err(error) = self.decider.leave()
        {
            tracing::warn!("could not give up this node's lease: {error}");
        }
        self.workers.runtime().block_on(self.workers.close(false));
    }

    /// Takes every message that has arrived, and waits up to `sleep` if there is none.
    pub(crate) fn receive(&mut self, sleep: Duration) {
        let wakes_at = Instant::now() + sleep;
        let first = match self.messages.recv_timeout(sleep) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return,
        };
        let mut next = Some(first);
        let mut waits_until = Some(wakes_at.min(Instant::now() + UNHURRIED));
        while let Some(message) = next {
            waits_until.take_if(|_| !matches!(message, Message::UnhurriedReport(..)));
            match message {
                Message::Report(workflow, input) | Message::UnhurriedReport(workflow, input) => {
                    if let Input::Finished(execution, _) = &input {
                        self.workers.finished(workflow, *execution);
                    }
                    self.mailbox.report(workflow, input);
                }
                Message::Command(request, reply) => self.mailbox.command(request, reply),
                Message::AllOrNothing(requests, reply) => {
                    self.mailbox.all_or_nothing(requests, reply)
                }
                Message::Log(chunk) => self.mailbox.log(chunk),
                Message::Stop { grace, linger, leave } => {
                    self.leave = leave;
                    // Lingering lets clients move to another node, so a node that is alone skips it.
                    let linger = if self.decider.is_alone() { Duration::ZERO } else { linger };
                    self.lingers_until = Instant::now() + linger;
                    let at = Instant::now() + grace;
                    self.stop_steps_at =
                        Some(self.stop_steps_at.map_or(at, |earlier| earlier.min(at)));
                }
                Message::Begin => self.has_begun = true,
                Message::Nudge => self.handle.heard_nudge(),
            }
            next = match waits_until.and_then(|at| at.checked_duration_since(Instant::now())) {
                Some(wait) => self.messages.recv_timeout(wait).ok(),
                None => self.messages.try_recv().ok(),
            };
        }
    }

    /// A commit costs much the same for one run as for a hundred. So while most workers are busy, a
    /// pass waits a moment for its batch to grow, and longer while it does grow.
    fn gather(&mut self) {
        let Some(began) = self.started_steps.take() else { return };
        let now = self.decider.now();
        let coming = [self.next_due.workflows, self.next_due.runs].into_iter().flatten();
        // What has only just fallen due has not been waiting for a worker, and must not now.
        let coming = coming.filter(|at| *at + LONGEST_GATHER > now).min();
        let until_due = coming.map(|at| time_until(at, now));
        let longest = until_due.unwrap_or(LONGEST_GATHER).clamp(GATHER, LONGEST_GATHER);
        while self.workers.running() > self.slots * 3 / 4
            && !self.mailbox.has_commands()
            && began.elapsed() < (GATHER * self.mailbox.endings().max(1) as u32).min(longest)
        {
            // Sleeping, unlike waiting on the channel, costs the workers no wake-up for each report.
            std::thread::sleep((began.elapsed() / 4).max(GATHER / 8));
            self.receive(Duration::ZERO);
        }
    }

    fn has_stopped(&mut self) -> bool {
        let Some(at) = self.stop_steps_at else { return false };
        let now = Instant::now();
        if now >= at {
            self.workers.stop_all_but(self.leave);
        }
        if self.workers.can_leave(self.leave) && now >= self.lingers_until {
            if self.handle.end_holds() && now < at {
                return false;
            }
            // Or a command that prints without pause would keep the mailbox from ever being empty.
            self.workers.let_go();
            // The last holder may have sent a report just now.
            self.receive(Duration::ZERO);
        }
        let is_stored = self.mailbox.is_empty() && self.in_doubt.is_none();
        let done = (self.workers.can_leave(self.leave) && is_stored) || now >= at + LAST_WAIT;
        done && now >= self.lingers_until
    }

    /// Rescues the runs of dead nodes.
    fn rescue_runs(&mut self) {
        let pause = self.decider.lease() / CHECKS;
        let due = self.rescued.is_none_or(|at| self.shared && at.elapsed() >= pause);
        // A failure here will also fail the pass, which reports it.
        if due
            && self.recovery.failures() == 0
            && let roaming = self.workers.roaming_runners()
            && let has_workers = self.slots > 0
            && self.stop_steps_at.is_none()
            && let Ok(lost) =
                self.decider.rescue(&Rescue { roaming, has_workers, ..Rescue::default() })
        {
            lost.into_iter().for_each(|(workflow, report)| self.mailbox.report(workflow, report));
            self.rescued = Some(Instant::now());
            let lag = self.decider.clock_lag();
            let was_off = std::mem::replace(&mut self.clock_is_off, lag.abs() >= NOTABLE_LAG);
            if self.clock_is_off && !was_off {
                let side = if lag > 0 { "behind" } else { "ahead of" };
                tracing::warn!("this node's clock is {} s {side} the database's", lag.abs());
            }
        }
    }

    fn usable_workers(&self) -> usize {
        if self.decider.is_outpaced() { 0 } else { self.slots }
    }

    /// Chooses how much due work the next pass takes, given its free `workers`.
    fn scope(&mut self, workers: usize, now: Timestamp) -> PassScope {
        self.saturated = (workers == 0).then(|| self.saturated.unwrap_or_else(Instant::now));
        let stalled = self.saturated.is_some_and(|since| since.elapsed() >= WORKER_WAIT);
        let late = |at: Option<_>| at.is_some_and(|due| now.duration_since(due) > MAX_LATENESS);
        let stands_back = self.shared && self.usable_workers() == 0;
        let behind = late(self.next_due.workflows) || (stands_back && late(self.next_due.runs));
        match () {
            () if self.stop_steps_at.is_some() || !self.has_begun => PassScope::Passive,
            // Due work is left to the nodes that can execute it, unless none does.
            () if stands_back && !behind => PassScope::Requests,
            () if stalled || behind => PassScope::All,
            () => PassScope::Workers,
        }
    }

    /// Makes one pass. Returns how long to wait for a message before the next.
    fn pass(&mut self) -> Duration {
        let (began, taken) = self.in_doubt.take().unwrap_or_else(|| {
            let began = Instant::now();
            (began, self.mailbox.take(self.recovery.most(), began))
        });
        let now = whole_micros(self.decider.now());
        // A step holds its worker until its report is stored, so a crash interrupts `slots` at most.
        let workers =
            self.usable_workers().saturating_sub(self.workers.running() + self.mailbox.endings());
        let all_or_nothing = taken.all_or_nothing;
        let widest = if all_or_nothing { PassScope::Requests } else { PassScope::All };
        let scope = self.scope(workers, now).min(widest);
        let renew = self.shared
            && self.renewed.is_none_or(|at| at.elapsed() >= self.decider.lease() / RENEWALS);
        let batch = Batch {
            requests: &taken.requests,
            all_or_nothing,
            logs: &taken.logs,
            now,
            workers,
            reserve: Some(Reserve {
                workers: reserved_workers(self.slots),
                running: self.workers.running_by_workflow(),
            }),
            scope,
            most: self.recovery.most_due(taken.entries()),
            renew,
        };
        let result = self.decider.watch_clock(now).and_then(|notice| {
            notice.into_iter().for_each(|notice| announce(&self.handle, &notice));
            self.decider.pass(&batch)
        });
        match result {
            Ok(pass) => {
                let worked = pass.worked;
                if self.recovery.failures() > 0 {
                    tracing::info!("the database works again");
                }
                self.recovery.succeeded();
                self.act(pass, taken, began);
                if scope >= PassScope::Workers {
                    self.decider.prefetch(&self.next_due, now);
                }
                if worked || all_or_nothing || !self.mailbox.is_empty() {
                    Duration::ZERO
                } else {
                    self.idle(scope, workers)
                }
            }
            Err(failure) => {
                self.recover(failure, taken, began);
                Duration::ZERO
            }
        }
    }

    /// Acts on a pass that has committed: starts and stops steps, and answers commands.
    fn act(&mut self, mut pass: Pass, taken: Taken, began: Instant) {
        if pass.wrote {
            self.untidy.get_or_insert(began);
            self.renewed = Some(began);
        }
        if pass.wrote || !self.shared {
            self.workers.renew_lease(began);
        }
        self.workers.stored(taken.requests.iter().filter_map(|request| match request.input {
            Input::Finished(execution, _) => Some(execution),
            _ => None,
        }));
        self.next_due = pass.next_due;
        let is_for_steps = |(_, action): &_| !matches!(action, Action::Answer { .. });
        self.started_steps = pass.actions.iter().any(is_for_steps).then(Instant::now);
        self.workers.act(std::mem::take(&mut pass.actions));
        self.handle.metrics().record(&pass, began.elapsed(), self.workers.running());
        let commands = !pass.answers.is_empty();
        let logs = taken.logs.iter().map(|chunk| chunk.execution.run).collect();
        taken.answer(pass.answers);
        self.handle.passed();
        if !pass.worked {
            return;
        }
        let ended: Vec<_> = pass.runs.iter().filter(|run| run.status.is_ended()).collect();
        ended.iter().for_each(|run| self.workers.run_ended(run.id, run.status));
        // A burst is not worth a line for each run: they are all in the history.
        match ended.len() {
            ..=8 => ended.iter().filter(|run| run.listed).for_each(|run| {
                tracing::info!(workflow = run.workflow, run = run.id, status = %run.status, "run ended");
            }),
            runs => tracing::debug!(runs, "runs ended"),
        }
        pass.notices.iter().for_each(log_notice);
        self.handle.publish(|| {
            Arc::new(News { runs: pass.runs, logs, notices: !pass.notices.is_empty(), commands })
        });
    }

    /// Tidies up if there is time before the next work is due. Returns how long to sleep.
    fn idle(&mut self, scope: PassScope, workers: usize) -> Duration {
        let now = self.decider.now();
        let until = |at: Option<Timestamp>| at.map_or(LONGEST_SLEEP, |at| time_until(at, now));
        let NextDue { workflows, runs, starved } = self.next_due;
        if scope < PassScope::Workers {
            return self.stop_steps_at.map_or(LONGEST_SLEEP, |_| QUIET / 5);
        }
        let worker_wait = self
            .saturated
            .map_or(Duration::ZERO, |since| WORKER_WAIT.saturating_sub(since.elapsed()));
        let sleep = until(workflows).max(worker_wait).min(until(runs)).min(LONGEST_SLEEP);
        if starved.is_some() && workers > 0 {
            return sleep.min(YIELD);
        }
        if sleep.is_zero() {
            // It was due when the pass began and yet was not taken, or it has fallen due since.
            let passed_over = workflows
                .into_iter()
                .chain(runs)
                .any(|at| now.duration_since(at) > SignedDuration::from_millis(1));
            return if passed_over { YIELD } else { Duration::ZERO };
        }
        let began = Instant::now();
        if sleep >= QUIET && self.untidy.take_if(|since| since.elapsed() >= TIDY_EVERY).is_some() {
            self.decider.tidy_up(now);
        }
        sleep.saturating_sub(began.elapsed())
    }
}

/// A tenth of the workers, unless there are so few that one would be a large share.
fn reserved_workers(slots: usize) -> usize {
    if slots < 5 { 0 } else { slots.div_ceil(10) }
}

/// Zero if `at` has passed.
fn time_until(at: Timestamp, now: Timestamp) -> Duration {
    at.duration_since(now).try_into().unwrap_or_default()
}

/// Rounds down to the precision that the store keeps.
fn whole_micros(at: Timestamp) -> Timestamp {
    Timestamp::from_microsecond(at.as_microsecond()).unwrap_or(at)
}

/// Logs a notice that was stored outside a pass, and tells subscribers of it.
pub(crate) fn announce(handle: &Handle, notice: &(String, Notice)) {
    log_notice(notice);
    let (runs, logs) = Default::default();
    handle.publish(|| Arc::new(News { runs, logs, notices: true, commands: false }));
}

pub fn log_notice((workflow, notice): &(String, Notice)) {
    if notice.kind.is_notification() {
        tracing::warn!(workflow, run = notice.run, kind = %notice.kind, "{}: {}", notice.title, notice.body);
    }
}
