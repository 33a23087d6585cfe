//! The totals below a simulation's timeline.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use sexton_core::sim::Simulation;
use sexton_core::{Cause, RunId, RunView, TriggerStatus, TriggerView};
use sexton_time::{Zone, format_duration};
use sexton_workflow::{Status, Usage};

use crate::output::{count, safe, spending};

#[derive(Serialize)]
pub struct Totals {
    /// The number of runs by status. A record of several missed slots counts once for each slot.
    outcomes: BTreeMap<Status, u64>,
    input_tokens: u64,
    output_tokens: u64,
    cost: f64,
    longest_wait: Option<Wait>,
    #[serde(skip)]
    usage: Usage,
}

#[derive(Serialize)]
struct Wait {
    run: RunId,
    scheduled_for: Timestamp,
    seconds: f64,
}

/// Returns how long a run waited to start, or has waited so far. Backfills are late on purpose, so
/// they have no wait.
pub fn wait_of(run: &RunView, until: Timestamp) -> Option<SignedDuration> {
    let end = run.started_at.or(run.status.is_waiting().then_some(until))?;
    let wait = end.duration_since(run.scheduled_for);
    (wait.is_positive() && run.cause != Cause::Backfill).then_some(wait)
}

impl Totals {
    pub fn of(runs: &[RunView], simulation: &Simulation, until: Timestamp) -> Self {
        let mut outcomes = BTreeMap::new();
        for run in runs {
            *outcomes.entry(run.status).or_default() += run.count.unwrap_or(1);
        }
        // Probes are not listed, but they spend.
        let usage = simulation.memory.runs().fold(Usage::default(), |sum, run| sum + run.usage);
        let waits = runs.iter().rev().filter_map(|run| Some((wait_of(run, until)?, run)));
        let longest_wait = waits.max_by_key(|(wait, _)| *wait).map(|(wait, run)| Wait {
            run: run.id,
            scheduled_for: run.scheduled_for,
            seconds: wait.as_secs_f64(),
        });
        let Usage { input_tokens, output_tokens, cost } = usage;
        Self { outcomes, input_tokens, output_tokens, cost: cost.dollars(), longest_wait, usage }
    }

    pub fn draw(&self, triggers: &[TriggerView], zone: &Zone) -> String {
        let outcomes: Vec<_> =
            self.outcomes.iter().map(|(status, n)| format!("{n} {status}")).collect();
        let runs = count(self.outcomes.values().sum::<u64>() as usize, "run");
        let mut lines = vec![match outcomes.is_empty() {
            true => "No runs.".to_owned(),
            false => format!("{runs}: {}.", outcomes.join(", ")),
        }];
        if self.usage != Usage::default() {
            lines.push(format!("Spent: {}.", spending(self.usage).join("; ")));
        }
        lines.extend(self.longest_wait.as_ref().map(|wait| {
            let length = format_duration(SignedDuration::from_secs_f64(wait.seconds));
            let slot = zone.local(wait.scheduled_for);
            format!("Longest wait: {length}, for the run of {}.", slot.strftime("%a %-d %b %H:%M"))
        }));
        for trigger in triggers.iter().filter(|trigger| trigger.state != TriggerStatus::Active) {
            let why = trigger.message.as_deref().unwrap_or_default();
            lines.push(
                format!("Trigger {}: {}. {why}", trigger.id, trigger.state).trim_end().into(),
            );
        }
        safe(&lines.join("\n")).into()
    }
}
