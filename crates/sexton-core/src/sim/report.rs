//! What a simulation comes to, for the command line and the API.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use sexton_workflow::{Status, Usage};
use utoipa::ToSchema;

use super::Simulation;
use crate::forecast::DeadlineState;
use crate::{Cause, RunId, RunView};

#[derive(Serialize, ToSchema)]
#[schema(as = SimulationTotals)]
pub struct Totals {
    /// The number of runs by status. A record of several missed slots counts once for each slot.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub outcomes: BTreeMap<Status, u64>,
    input_tokens: u64,
    output_tokens: u64,
    cost: f64,
    pub longest_wait: Option<LongestWait>,
    #[serde(skip)]
    pub usage: Usage,
}

#[derive(Serialize, ToSchema)]
pub struct LongestWait {
    #[schema(value_type = i64)]
    run: RunId,
    #[schema(value_type = String, format = DateTime)]
    pub scheduled_for: Timestamp,
    pub seconds: f64,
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
        let longest_wait = waits.max_by_key(|(wait, _)| *wait).map(|(wait, run)| LongestWait {
            run: run.id,
            scheduled_for: run.scheduled_for,
            seconds: wait.as_secs_f64(),
        });
        let Usage { input_tokens, output_tokens, cost } = usage;
        Self { outcomes, input_tokens, output_tokens, cost: cost.dollars(), longest_wait, usage }
    }
}

#[derive(Serialize, ToSchema)]
pub struct SimulatedDeadline {
    pub workflow: String,
    trigger: Option<String>,
    #[schema(value_type = String, format = Date)]
    date: Date,
    #[schema(value_type = String, format = DateTime)]
    pub due: Timestamp,
    pub state: DeadlineState,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub warned_at: Option<Timestamp>,
    pub message: Option<String>,
}

impl Simulation {
    pub fn due_deadlines(&self) -> Vec<SimulatedDeadline> {
        let all = self.deadlines.iter().cloned();
        all.map(|(workflow, it)| SimulatedDeadline {
            workflow,
            trigger: it.trigger,
            date: it.date,
            due: it.due,
            state: it.state,
            warned_at: it.warned_at,
            message: it.message,
        })
        .collect()
    }
}
