//! What waits for a pass, in order of arrival.
//!
//! - A workflow's reports are stored in the order in which they came, also while it is set aside.
//! - A chunk of a log is stored no later than its step's end.
//! - Commands that stand or fall together get a pass of their own, and never two such in a row.
//! - The mailbox is bounded. Commands need a permit from the [`Handle`](crate::Handle). A step keeps
//!   its worker until its end is stored, and its log has a limit, so `slots` bounds the rest.
//!   Reports that can come without end are merged.

use std::collections::VecDeque;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use sexton_core::{ExecutionId, Input, WorkflowId};
use sexton_store::LogChunk;

use crate::decider::SET_ASIDE_FOR;
use crate::handle::{Answers, Reply};
use crate::recover::Contents;
use crate::{Address, CommandError, Request};

/// A pass takes no more once its logs and commands are this large, so that it stays short.
const MAX_BYTES: usize = 16 << 20;

enum Entry {
    Report(WorkflowId, Input),
    Command(Box<Request>, Reply),
    AllOrNothing(Vec<Request>, Reply),
    Log(LogChunk),
}

#[derive(Default)]
pub(crate) struct Mailbox {
    entries: VecDeque<Entry>,
    commands: usize,
    /// How many of the reports are of steps that have ended.
    endings: usize,
    /// Whether the last pass was all or nothing, and so left the due work to the next.
    was_all_or_nothing: bool,
    /// The reports of workflows that have been set aside, and when to try them again.
    parked: HashMap<WorkflowId, (Instant, Vec<Input>)>,
}

/// What one pass has taken from the front of the mailbox.
#[derive(Default)]
pub(crate) struct Taken {
    pub requests: Vec<Request>,
    pub all_or_nothing: bool,
    /// One for each command among the requests, or one for all if they are all or nothing.
    replies: Vec<Reply>,
    pub logs: Vec<LogChunk>,
}

impl Taken {
    pub fn entries(&self) -> usize {
        self.requests.len() + self.logs.len()
    }

    pub fn contents(&self) -> Contents {
        let reporter = self.requests.iter().find_map(|request| match request.to {
            Address::Report(workflow) => Some(workflow),
            Address::Command(_) => None,
        });
        let (commands, logs) = (self.replies.len(), self.logs.len());
        let reports = if self.all_or_nothing { 0 } else { self.requests.len() - commands };
        Contents { commands, reports, logs, reporter }
    }

    pub fn answer(mut self, answers: Answers) {
        match self.replies.pop_if(|_| self.all_or_nothing) {
            Some(reply) => reply.send(Ok(answers)),
            None => {
                let replies = self.replies.into_iter().zip(answers);
                replies.for_each(|(reply, answer)| reply.send(Ok(vec![answer])))
            }
        }
    }

    pub fn fail(self, error: &CommandError) {
        self.replies.into_iter().for_each(|reply| reply.send(Err(error.clone())));
    }
}

/// Whether a report may come any number of times while the mailbox stands still.
fn repeats(report: &Input) -> bool {
    matches!(report, Input::Used(..) | Input::Lost { .. } | Input::Strand)
}

/// Merges a report into an earlier one of its workflow, if that can stand for both.
fn merge(earlier: &mut Input, report: &Input) -> bool {
    match (earlier, report) {
        (Input::Used(execution, sum), Input::Used(same, usage)) if execution == same => {
            *sum += *usage;
            true
        }
        (
            Input::Lost { run, node, rescue },
            Input::Lost { run: same, node: also, rescue: later },
        ) if (&*run, &*node) == (same, also) => {
            rescue.clone_from(later);
            true
        }
        (Input::Strand, Input::Strand) => true,
        _ => false,
    }
}

impl Mailbox {
    pub fn report(&mut self, workflow: WorkflowId, report: Input) {
        if let Some((_, parked)) = self.parked.get_mut(&workflow) {
            if !(repeats(&report) && parked.iter_mut().any(|earlier| merge(earlier, &report))) {
                parked.push(report);
            }
            return;
        }
        let takes_it = |entry: &mut Entry| match entry {
            Entry::Report(other, earlier) => *other == workflow && merge(earlier, &report),
            _ => false,
        };
        if !(repeats(&report) && self.entries.iter_mut().rev().any(takes_it)) {
            self.push(Entry::Report(workflow, report));
        }
    }

    pub fn command(&mut self, request: Box<Request>, reply: Reply) {
        self.push(Entry::Command(request, reply));
    }

    pub fn all_or_nothing(&mut self, requests: Vec<Request>, reply: Reply) {
        self.push(Entry::AllOrNothing(requests, reply));
    }

    pub fn log(&mut self, chunk: LogChunk) {
        self.push(Entry::Log(chunk));
    }

    fn push(&mut self, entry: Entry) {
        self.count(&entry, 1);
        self.entries.push_back(entry);
    }

    fn count(&mut self, entry: &Entry, change: isize) {
        let count = match entry {
            Entry::Command(..) | Entry::AllOrNothing(..) => &mut self.commands,
            Entry::Report(_, Input::Finished(..)) => &mut self.endings,
            _ => return,
        };
        *count = count.saturating_add_signed(change);
    }

    pub fn has_commands(&self) -> bool {
        self.commands > 0
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How many steps have ended whose reports wait for a later pass.
    pub fn endings(&self) -> usize {
        self.endings
    }

    /// Takes up to `most` entries.
    pub fn take(&mut self, most: usize, now: Instant) -> Taken {
        let back: Vec<_> = self.parked.extract_if(|_, (until, _)| *until <= now).collect();
        for (workflow, (_, reports)) in back {
            reports.into_iter().for_each(|report| self.push(Entry::Report(workflow, report)));
        }
        let (mut taken, mut bytes) = (Taken::default(), 0);
        taken.requests.reserve(self.entries.len().min(most));
        let must_wait = std::mem::take(&mut self.was_all_or_nothing);
        while taken.entries() < most
            && bytes < MAX_BYTES
            && let Some(entry) = self.entries.pop_front_if(|next| {
                !matches!(next, Entry::AllOrNothing(..)) || (taken.entries() == 0 && !must_wait)
            })
        {
            self.count(&entry, -1);
            match entry {
                Entry::Report(workflow, report) => {
                    taken.requests.push(Request::report(workflow, report))
                }
                Entry::Command(request, reply) => {
                    bytes += reply.bytes();
                    taken.requests.push(*request);
                    taken.replies.push(reply);
                }
                Entry::AllOrNothing(requests, reply) => {
                    self.was_all_or_nothing = true;
                    return Taken { requests, all_or_nothing: true, replies: vec![reply], ..taken };
                }
                Entry::Log(chunk) => {
                    bytes += chunk.text.len();
                    taken.logs.push(chunk);
                }
            }
        }
        taken
    }

    /// Returns what a failed pass had taken to the front of the mailbox.
    pub fn put_back(&mut self, taken: Taken) {
        let Taken { requests, all_or_nothing, mut replies, logs } = taken;
        if let Some(reply) = replies.pop_if(|_| all_or_nothing) {
            self.commands += 1;
            return self.entries.push_front(Entry::AllOrNothing(requests, reply));
        }
        let requests = requests.into_iter().rev().filter_map(|request| match request.to {
            Address::Report(workflow) => Some(Entry::Report(workflow, request.input)),
            Address::Command(_) => Some(Entry::Command(Box::new(request), replies.pop()?)),
        });
        for entry in requests.chain(logs.into_iter().rev().map(Entry::Log)) {
            self.count(&entry, 1);
            self.entries.push_front(entry);
        }
    }

    /// Answers every waiting command with an error, and keeps the rest.
    pub fn refuse_commands(&mut self, error: &CommandError) {
        if self.has_commands() {
            self.requeue(|this, entry| match entry {
                Entry::Command(_, reply) | Entry::AllOrNothing(_, reply) => {
                    reply.send(Err(error.clone()))
                }
                other => this.push(other),
            });
        }
    }

    /// Holds back a workflow's reports, and those that are still to come, while it is set aside.
    pub fn park(&mut self, workflow: WorkflowId, now: Instant) {
        self.parked.entry(workflow).or_insert((now + SET_ASIDE_FOR.unsigned_abs(), Vec::new()));
        self.requeue(|this, entry| match entry {
            Entry::Report(id, report) if id == workflow => this.report(id, report),
            other => this.push(other),
        });
    }

    /// Drops what these executions have said, as whoever attaches to them reads it again.
    pub fn forget(&mut self, executions: &HashSet<ExecutionId>) {
        let is_theirs = |report: &Input| matches!(report, Input::Used(it, _) | Input::Finished(it, _) if executions.contains(it));
        self.parked.values_mut().for_each(|(_, reports)| reports.retain(|it| !is_theirs(it)));
        self.requeue(|this, entry| match entry {
            Entry::Report(_, report) if is_theirs(&report) => {}
            Entry::Log(chunk) if executions.contains(&chunk.execution) => {}
            other => this.push(other),
        });
    }

    fn requeue(&mut self, mut each: impl FnMut(&mut Self, Entry)) {
        (self.commands, self.endings) = (0, 0);
        std::mem::take(&mut self.entries).into_iter().for_each(|entry| each(self, entry));
    }
}

#[cfg(test)]
mod tests {
    use sexton_core::{Outcome, Report};
    use sexton_workflow::Usage;

    use super::*;

    fn execution(run: i64) -> ExecutionId {
        ExecutionId { run, step: 0, item: None, number: 1 }
    }

    fn used(run: i64, input_tokens: u64) -> Input {
        Input::Used(execution(run), Usage { input_tokens, ..Usage::default() })
    }

    fn ended(run: i64) -> Input {
        Input::Finished(execution(run), Report { outcome: Outcome::Stopped, usage: None })
    }

    fn told(taken: Taken) -> Vec<String> {
        let tell = |request: Request| match request.input {
            Input::Used(execution, usage) => {
                format!("{} used {}", execution.run, usage.input_tokens)
            }
            other => format!("{} ended", other.run().unwrap()),
        };
        taken.requests.into_iter().map(tell).collect()
    }

    #[test]
    fn no_report_overtakes_a_parked_one_and_other_workflows_go_on() {
        let (mut mailbox, now) = (Mailbox::default(), Instant::now());
        mailbox.report(1, used(10, 5));
        mailbox.report(2, ended(20));
        let failed = mailbox.take(9, now);
        mailbox.put_back(failed);
        mailbox.park(1, now);
        mailbox.report(1, ended(10));
        assert_eq!(mailbox.endings(), 1);
        assert_eq!(told(mailbox.take(9, now)), ["20 ended"]);
        let later = now + SET_ASIDE_FOR.unsigned_abs();
        assert_eq!(told(mailbox.take(9, later)), ["10 used 5", "10 ended"]);
    }

    #[test]
    fn reports_of_usage_are_merged_while_the_queue_stands_still() {
        let mut mailbox = Mailbox::default();
        for _ in 0..1000 {
            [10, 11].into_iter().for_each(|run| mailbox.report(1, used(run, 2)));
        }
        assert_eq!(told(mailbox.take(9, Instant::now())), ["10 used 2000", "11 used 2000"]);
    }
}
