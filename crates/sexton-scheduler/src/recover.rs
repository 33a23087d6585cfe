//! What the scheduler does when a pass fails. It is a pure decision; `remedy.rs` carries it out.
//!
//! - If the database is at fault, nothing is dropped: the scheduler waits and tries again.
//! - If the data is, batches are halved until the pass holds one thing: a command, a report, a
//!   chunk of a log or a due workflow. Only that thing is then refused or set aside. So every
//!   failure either shrinks the batch or removes its cause, and no pass repeats for ever.

use std::time::Duration;

use sexton_core::WorkflowId;
use sexton_store::Error;

use crate::Suspects;

/// The most entries of the mailbox, and the most due workflows, in one transaction.
pub(crate) const MAX_IN_A_PASS: usize = 1024;
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Why a pass failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// What it read changed under it.
    Overtaken,
    /// The other nodes have taken this one for dead.
    Fenced,
    /// A later release has migrated the database.
    Outdated,
    Database,
    /// Its commit was not answered.
    InDoubt,
    Data,
}

impl Fault {
    pub fn of(error: &Error, in_doubt: bool) -> Self {
        match error {
            Error::Fenced => Self::Fenced,
            _ if in_doubt => Self::InDoubt,
            Error::Overtaken(_) => Self::Overtaken,
            Error::Newer { .. } => Self::Outdated,
            _ if error.is_transient() => Self::Database,
            _ => Self::Data,
        }
    }
}

/// What the failed pass had taken from the mailbox.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Contents {
    pub commands: usize,
    pub reports: usize,
    pub logs: usize,
    /// The workflow of the first report.
    pub reporter: Option<WorkflowId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Remedy {
    /// Try again at once, with a batch of [`Recovery::most`].
    Retry,
    /// Try again after a pause. Reports and logs are always kept.
    Wait { pause: Duration, refuse_commands: bool },
    /// Stop every step, and register as a new node.
    Rejoin,
    /// Leave this workflow alone for a while, and keep its reports until then.
    SetAside(WorkflowId),
    /// The batch is one command or one chunk of a log, which cannot be stored.
    Reject,
}

#[derive(Debug, Default)]
pub(crate) struct Recovery {
    /// The size that batches are held to while a fault is being narrowed down.
    narrowed: Option<usize>,
    /// Passes in a row that the database has failed.
    failures: u32,
}

impl Recovery {
    /// The most entries that the next pass may take from the mailbox.
    pub fn most(&self) -> usize {
        self.narrowed.unwrap_or(MAX_IN_A_PASS)
    }

    /// The most due workflows that a pass with so many entries may take.
    pub fn most_due(&self, entries: usize) -> usize {
        self.narrowed.map_or(MAX_IN_A_PASS, |most| most.saturating_sub(entries))
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn succeeded(&mut self) {
        self.failures = 0;
        self.narrowed = self.narrowed.map(|most| most * 2).filter(|most| *most < MAX_IN_A_PASS);
    }

    pub fn failed(&mut self, fault: Fault, suspects: &Suspects, batch: Contents) -> Remedy {
        let opened = match suspects {
            Suspects::Nobody => &[][..],
            Suspects::Among(opened) => opened,
            Suspects::Known(workflow) => std::slice::from_ref(workflow),
        };
        let size = batch.commands + batch.reports + batch.logs + opened.len();
        let half = (size.min(self.most()) / 2).max(1);
        match (fault, suspects) {
            (Fault::Overtaken, _) => Remedy::Retry,
            (Fault::Fenced, _) => Remedy::Rejoin,
            (Fault::InDoubt, _) => Remedy::Wait { pause: self.pause(), refuse_commands: false },
            (Fault::Outdated, _) => Remedy::Wait { pause: self.pause(), refuse_commands: true },
            (Fault::Database, _) | (Fault::Data, Suspects::Nobody) => {
                // The first failure may be only a connection that had been cut.
                let is_repeat = self.failures > 0;
                // A pass that the database ends for taking too long would otherwise never succeed.
                if is_repeat && !opened.is_empty() {
                    self.narrowed = Some(half);
                }
                Remedy::Wait { pause: self.pause(), refuse_commands: is_repeat }
            }
            // With a command in the batch, that may be at fault and the workflow sound.
            (Fault::Data, Suspects::Known(workflow)) if batch.commands == 0 => {
                Remedy::SetAside(*workflow)
            }
            (Fault::Data, _) if self.narrowed != Some(1) => {
                self.narrowed = Some(half);
                Remedy::Retry
            }
            (Fault::Data, _) if batch.commands + batch.logs > 0 => Remedy::Reject,
            (Fault::Data, _) => match batch.reporter.or(opened.first().copied()) {
                Some(workflow) => Remedy::SetAside(workflow),
                None => Remedy::Wait { pause: self.pause(), refuse_commands: false },
            },
        }
    }

    /// Counts a failure of the database, and returns how long to wait for it.
    pub fn pause(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        (Duration::from_millis(10) * self.failures.min(10).pow(2)).min(LONGEST_WAIT)
    }
}

#[cfg(test)]
mod tests {
    use Fault::*;
    use Remedy::*;
    use Suspects::*;

    use super::*;

    fn batch(commands: usize, reports: usize, logs: usize) -> Contents {
        Contents { commands, reports, logs, reporter: (reports > 0).then_some(7) }
    }

    #[test]
    fn each_failure_has_its_remedy() {
        let wait = |ms, refuse_commands| Wait { pause: Duration::from_millis(ms), refuse_commands };
        let (fresh, failing, single) = ((None, 0), (None, 1), (Some(1), 0));
        let (two, all) = (|| Among(vec![1, 2]), MAX_IN_A_PASS);
        #[rustfmt::skip]
        let cases = [
            ("settings changed", fresh, Overtaken, two(), batch(1, 1, 0), Retry, all),
            ("lease lost", fresh, Fenced, two(), batch(0, 1, 0), Rejoin, all),
            ("newer format", fresh, Outdated, Nobody, batch(1, 0, 0), wait(10, true), all),
            ("connection cut", fresh, Database, Nobody, batch(1, 1, 1), wait(10, false), all),
            ("database down", failing, Database, Nobody, batch(1, 1, 1), wait(40, true), all),
            ("down for long", (None, 99), Database, Nobody, batch(0, 0, 0), wait(1000, true), all),
            ("pass too slow", failing, Database, two(), batch(0, 6, 0), wait(40, true), 4),
            ("commit unanswered", failing, InDoubt, two(), batch(1, 1, 0), wait(40, false), all),
            ("unreadable settings", single, Data, Nobody, batch(0, 0, 1), wait(10, false), 1),
            ("unreadable beside a healthy report", fresh, Data, Known(3), batch(0, 1, 1), SetAside(3), all),
            ("unreadable beside a command", fresh, Data, Known(3), batch(1, 2, 0), Retry, 2),
            ("a report and a due workflow", fresh, Data, two(), batch(0, 1, 0), Retry, 1),
            ("one workflow and a log", fresh, Data, Among(vec![1]), batch(0, 0, 1), Retry, 1),
            ("a lone report", single, Data, Among(vec![7]), batch(0, 1, 0), SetAside(7), 1),
            ("a report, nothing opened", single, Data, Among(vec![]), batch(0, 1, 0), SetAside(7), 1),
            ("a lone due workflow", single, Data, Among(vec![2]), batch(0, 0, 0), SetAside(2), 1),
            ("a lone command", single, Data, Known(3), batch(1, 0, 0), Reject, 1),
            ("a lone log", single, Data, Among(vec![]), batch(0, 0, 1), Reject, 1),
            ("an empty pass", single, Data, Among(vec![]), batch(0, 0, 0), wait(10, false), 1),
        ];
        for (case, (narrowed, failures), fault, suspects, batch, remedy, most) in cases {
            let mut recovery = Recovery { narrowed, failures };
            assert_eq!(recovery.failed(fault, &suspects, batch), remedy, "{case}");
            assert_eq!(recovery.most(), most, "{case}");
        }
    }

    /// Reports come from the workflows below 100, and the others are due.
    #[test]
    fn one_bad_workflow_is_set_aside_and_every_other_is_stored() {
        for bad in 0..200 {
            let (mut reports, mut due) = (Vec::from_iter(0..100), Vec::from_iter(100..200));
            let (mut recovery, mut set_aside) = (Recovery::default(), Vec::new());
            for _ in 0..60 {
                let taken = reports.len().min(recovery.most());
                let mut opened = reports[..taken].to_vec();
                opened.extend(due.iter().take(recovery.most_due(taken)));
                if opened.contains(&bad) {
                    let reporter = reports.first().copied();
                    let batch = Contents { reports: taken, reporter, ..Contents::default() };
                    let SetAside(id) = recovery.failed(Data, &Among(opened), batch) else {
                        continue;
                    };
                    set_aside.push(id);
                    opened = vec![id];
                } else {
                    recovery.succeeded();
                }
                reports.retain(|id| !opened.contains(id));
                due.retain(|id| !opened.contains(id));
            }
            assert_eq!((set_aside, reports.len() + due.len()), (vec![bad], 0));
            assert_eq!(recovery.most(), MAX_IN_A_PASS);
        }
    }
}
