//! Deadlines, and the forecasts that warn of them in time.
//!
//! Nothing here knows a rule of scheduling. The simulator is played twice for each set of workflows
//! that affect each other:
//!
//! 1. `expected`: with no pauses and no time taken. Each run that comes of that is *expected*, and
//!    may have a deadline. So a run that never starts has one too.
//! 2. `present`: from the state of now, with each step taking its usual time. That says which of
//!    those runs will succeed, and when.
//!
//! A *look* makes both, and `review` brings the deadlines up to date with them.
//!
//! - A deadline is worked out afresh at each look until its slot has passed. Then it stays.
//! - A forecast that reaches its limit of executions says nothing of the deadlines beyond it.
//! - A forecast changes nothing that a decision reads.

mod deadline;
mod expected;
mod explain;
mod history;
mod links;
mod plan;
mod present;
mod review;
mod unscheduled;
mod workers;

use std::sync::Arc;

use jiff::civil::Date;
use sexton_workflow::Workflow;

pub use self::deadline::{DeadlineRecord, DeadlineState};
pub use self::expected::Forecaster;
pub use self::history::History;
pub use self::links::{Links, gather};
pub use self::plan::{DeadlineView, Plan, PlanRequest, PlannedRun};
pub use self::review::{history_since, next_moment, quiet_for};
pub use self::unscheduled::lost_deadlines;
use crate::{Revision, Run, Signal, WorkflowId, WorkflowState};

/// A forecast stops once it has played this many executions.
const MAX_EXECUTIONS: usize = 50_000;

/// A workflow, as far as its links to others can be read from it.
#[derive(Clone, Debug)]
pub struct Member {
    pub id: WorkflowId,
    pub state: WorkflowState,
    /// What it now runs.
    pub current: Arc<Workflow>,
}

/// All that a forecast knows of a workflow. Those of one forecast must be of the same instant.
#[derive(Clone, Debug)]
pub struct WorkflowSnapshot {
    pub member: Member,
    /// The other revisions that its active runs have.
    pub definitions: Vec<(Revision, Arc<Workflow>)>,
    /// The runs that have not ended, with the items that hold places.
    pub active: Vec<Run>,
    /// Those that it has yet to take.
    pub signals: Vec<Signal>,
    pub history: Arc<History>,
    /// Whether a live node can execute its steps.
    pub has_node: bool,
    /// Those that are unresolved, or whose slots had not come at the last look.
    pub deadlines: Vec<DeadlineRecord>,
}

impl WorkflowSnapshot {
    fn name(&self) -> &str {
        &self.member.state.name
    }

    fn has_run_for(&self, date: Date) -> bool {
        let date_of = |run: &Run| run.date_in(self.definition(run.revision), &self.member.state);
        self.history
            .runs
            .iter()
            .map(|run| run.date)
            .chain(self.active.iter().map(date_of))
            .any(|it| it == date)
    }

    fn definition(&self, revision: Revision) -> &Arc<Workflow> {
        let own = self.definitions.iter().find(|(other, _)| *other == revision);
        own.map_or(&self.member.current, |(_, definition)| definition)
    }
}
