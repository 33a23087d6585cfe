//! The loop that turns time, reports and commands into committed decisions, and acts on them.
//!
//! It has one thread, and makes one pass at a time. Whatever arrives during a pass goes into the
//! next, so batches grow with the load and a lone slot waits for nothing. It never sleeps long
//! without reading the wall clock again. A worker's report is kept until a pass has committed it; a
//! command that cannot be committed is answered with an error.

mod handle;
mod queue;
mod recover;
mod remedy;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use sexton_core::Notice;
use sexton_store::{Batch, Decider, NextDue, Pass, PassScope, Reserve};

pub use self::handle::{Handle, Message, News};
use self::queue::{Queue, Taken};
use crate::workers::Workers;

const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// The wait when due work was seen, but other nodes had all of it.
const YIELD: Duration = Duration::from_millis(5);
/// Due slots wait this long for a worker to free up, before their runs are stored as queued.
const PATIENCE: Duration = Duration::from_millis(250);
/// And this long while workers do free up, but too slowly.
const MOST_LATENESS: SignedDuration = SignedDuration::from_secs(10);
/// The longest that a pass waits for more workers to free up, while work is waiting for them.
const GATHER: Duration = Duration::from_millis(4);
/// Housekeeping waits for a gap this long.
const QUIET: Duration = Duration::from_millis(500);
const REST_EVERY: Duration = Duration::from_secs(2);
/// How often in one lease a node that shares its database renews it, and looks for dead nodes.
const RENEWALS: u32 = 6;
const LOOKS: u32 = 12;
/// A clock that is this many seconds off the database's is worth a warning.
const NOTABLE_LAG: i64 = 3;
/// How long steps that were told to stop are waited for, beyond the grace period.
const LAST_WAIT: Duration = Duration::from_secs(15);

pub struct Scheduler {
    decider: Decider,
    workers: Workers,
    handle: Handle,
    messages: Receiver<Message>,
    queue: Queue,
    /// A batch whose commit was not answered, and when its pass began.
    in_doubt: Option<(Instant, Taken)>,
    slots: usize,
    /// Whether other nodes may share the database, so that the lease matters.
    shared: bool,
    /// When the last pass that renewed the lease began.
    renewed: Option<Instant>,
    rescued: Option<Instant>,
    /// Since when there has been something to tidy up.
    untidy: Option<Instant>,
    outlook: NextDue,
    /// Set by a pass that has acted on steps, for the next one.
    started_steps: Option<Instant>,
    /// Since when no worker has been free.
    saturated: Option<Instant>,
    /// When running steps are stopped, once the server has been told to stop.
    stop_steps_at: Option<Instant>,
    /// Until when it then answers commands, even if no step is left.
    lingers_until: Instant,
    has_begun: bool,
    clock_is_off: bool,
    recovery: recover::Recovery,
}

impl Scheduler {
    pub fn new(
        decider: Decider,
        workers: Workers,
        handle: Handle,
        messages: Receiver<Message>,
        slots: usize,
        shared: bool,
    ) -> Self {
        Self {
            decider,
            workers,
            handle,
            messages,
            queue: Queue::default(),
            in_doubt: None,
            slots,
            shared,
            renewed: None,
            rescued: None,
            untidy: None,
            outlook: NextDue::default(),
            started_steps: None,
            saturated: None,
            stop_steps_at: None,
            lingers_until: Instant::now(),
            has_begun: false,
            clock_is_off: false,
            recovery: Default::default(),
        }
    }

    /// Returns once it has been told to stop, and its steps have ended.
    pub fn run(mut self) {
        let mut sleep = Duration::ZERO;
        loop {
            self.receive(sleep);
            self.gather();
            if self.has_stopped() {
                break;
            }
            self.watch_others();
            sleep = self.pass().min(self.decider.lease() / LOOKS);
        }
        if self.workers.is_idle()
            && let Err(error) = self.decider.leave()
        {
            tracing::warn!("could not give up this node's lease: {error}");
        }
    }

    fn receive(&mut self, sleep: Duration) {
        let first = match self.messages.recv_timeout(sleep) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return,
        };
        let mut next = Some(first);
        while let Some(message) = next {
            match message {
                Message::Report(workflow, input) => {
                    if let sexton_core::Input::Finished(execution, _) = &input {
                        self.workers.finished(workflow, *execution);
                    }
                    self.queue.report(workflow, input);
                }
                Message::Command(request, reply) => self.queue.command(request, reply),
                Message::Log(chunk) => self.queue.log(chunk),
                Message::Stop { grace, linger } => {
                    // Alone, it has no node that clients could turn to.
                    let linger = if self.decider.is_alone() { Duration::ZERO } else { linger };
                    self.lingers_until = Instant::now() + linger;
                    let at = Instant::now() + grace;
                    self.stop_steps_at =
                        Some(self.stop_steps_at.map_or(at, |earlier| earlier.min(at)));
                }
                Message::Begin => self.has_begun = true,
                Message::Nudge => self.handle.heard_nudge(),
            }
            next = self.messages.try_recv().ok();
        }
    }

    /// A commit costs much the same for one run as for a hundred. So while most workers are busy, a
    /// pass waits a moment for its batch to grow.
    fn gather(&mut self) {
        let Some(began) = self.started_steps.take() else { return };
        while self.workers.running() > self.slots * 3 / 4
            && !self.queue.has_commands()
            && began.elapsed() < GATHER
        {
            // Sleeping, unlike waiting on the channel, costs the workers no wake-up for each report.
            std::thread::sleep(GATHER / 8);
            self.receive(Duration::ZERO);
        }
    }

    fn has_stopped(&mut self) -> bool {
        let Some(at) = self.stop_steps_at else { return false };
        let now = Instant::now();
        if now >= at {
            self.workers.stop_all();
        }
        let is_stored = self.queue.is_empty() && self.in_doubt.is_none();
        let done = (self.workers.is_idle() && is_stored) || now >= at + LAST_WAIT;
        done && now >= self.lingers_until
    }

    /// Rescues the runs of dead nodes.
    fn watch_others(&mut self) {
        let pause = self.decider.lease() / LOOKS;
        let due = self.rescued.is_none_or(|at| self.shared && at.elapsed() >= pause);
        // A failure here will also fail the pass, which reports it.
        if due
            && self.recovery.failures() == 0
            && let Ok(lost) = self.decider.rescue()
        {
            lost.into_iter().for_each(|(workflow, report)| self.queue.report(workflow, report));
            self.rescued = Some(Instant::now());
            let lag = self.decider.clock_lag();
            let was_off = std::mem::replace(&mut self.clock_is_off, lag.abs() >= NOTABLE_LAG);
            if self.clock_is_off && !was_off {
                let side = if lag > 0 { "behind" } else { "ahead of" };
                tracing::warn!("this node's clock is {} s {side} the database's", lag.abs());
            }
        }
    }

    fn usable_slots(&self) -> usize {
        if self.decider.is_outpaced() { 0 } else { self.slots }
    }

    fn scope(&mut self, workers: usize, now: Timestamp) -> PassScope {
        self.saturated = (workers == 0).then(|| self.saturated.unwrap_or_else(Instant::now));
        let stalled = self.saturated.is_some_and(|since| since.elapsed() >= PATIENCE);
        let late = |at: Option<_>| at.is_some_and(|due| now.duration_since(due) > MOST_LATENESS);
        let stands_back = self.shared && self.usable_slots() == 0;
        let behind = late(self.outlook.workflows) || (stands_back && late(self.outlook.runs));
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
            (began, self.queue.take(self.recovery.most(), began))
        });
        let now = whole_micros(self.decider.now());
        // A step holds its slot until its report is stored, so a crash interrupts `slots` at most.
        let workers =
            self.usable_slots().saturating_sub(self.workers.running() + self.queue.endings());
        let scope = self.scope(workers, now);
        let renew = self.shared
            && self.renewed.is_none_or(|at| at.elapsed() >= self.decider.lease() / RENEWALS);
        let batch = Batch {
            requests: &taken.requests,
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
                    self.decider.prepare(&self.outlook, now);
                }
                if worked || !self.queue.is_empty() {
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

    fn act(&mut self, mut pass: Pass, taken: Taken, began: Instant) {
        if pass.wrote {
            self.untidy.get_or_insert(began);
            self.renewed = Some(began);
            self.workers.renew_lease(began);
        }
        self.outlook = pass.outlook;
        self.started_steps = (!pass.actions.is_empty()).then(Instant::now);
        self.workers.act(std::mem::take(&mut pass.actions));
        self.handle.metrics().record(&pass, began.elapsed(), self.workers.running());
        let commands = !pass.answers.is_empty();
        let logs = taken.logs.iter().map(|chunk| chunk.execution.run).collect();
        taken.answer(pass.answers.into_iter().map(|answer| Ok(answer?)));
        self.handle.passed();
        if !pass.worked {
            return;
        }
        let ended: Vec<_> = pass.runs.iter().filter(|run| run.status.is_ended()).collect();
        ended.iter().for_each(|run| self.workers.forget(run.id));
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

    /// Uses the time until something is due. Returns how much of it is left.
    fn idle(&mut self, scope: PassScope, workers: usize) -> Duration {
        let now = self.decider.now();
        let until = |at: Option<Timestamp>| {
            at.map_or(LONGEST_SLEEP, |at| at.duration_since(now).try_into().unwrap_or_default())
        };
        let NextDue { workflows, runs, starved } = self.outlook;
        if scope < PassScope::Workers {
            return self.stop_steps_at.map_or(LONGEST_SLEEP, |_| QUIET / 5);
        }
        let patience =
            self.saturated.map_or(Duration::ZERO, |since| PATIENCE.saturating_sub(since.elapsed()));
        let sleep = until(workflows).max(patience).min(until(runs)).min(LONGEST_SLEEP);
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
        // A failure here costs only speed, and the next pass reports its cause.
        if sleep >= QUIET && self.untidy.take_if(|since| since.elapsed() >= REST_EVERY).is_some() {
            let _ = self.decider.rest(now);
        }
        sleep.saturating_sub(began.elapsed())
    }
}

/// A tenth of the workers, unless there are so few that one would be a large share.
fn reserved_workers(slots: usize) -> usize {
    if slots < 5 { 0 } else { slots.div_ceil(10) }
}

/// The store keeps microseconds.
fn whole_micros(at: Timestamp) -> Timestamp {
    Timestamp::from_microsecond(at.as_microsecond()).unwrap_or(at)
}

/// Tells of a notice that was stored outside a pass.
fn announce(handle: &Handle, notice: &(String, Notice)) {
    log_notice(notice);
    let (runs, logs) = Default::default();
    handle.publish(|| Arc::new(News { runs, logs, notices: true, commands: false }));
}

pub fn log_notice((workflow, notice): &(String, Notice)) {
    if notice.kind.is_notification() {
        tracing::warn!(workflow, run = notice.run, kind = %notice.kind, "{}: {}", notice.title, notice.body);
    }
}
