//! What the overview, the timeline and `why` read.

use std::ops::Range;

use jiff::Timestamp;
use sexton_core::{NodeId, QueueId, Run, WorkflowId};
use sexton_workflow::Status;
use strum::IntoEnumIterator;

use super::{RUN, STARTED, read_run};
use crate::db::Filter;
use crate::{Db, Result, params};

/// A run's workflow, queue and time, which can be read from an index alone.
#[derive(Clone, Copy, Debug)]
pub struct RunPlace {
    pub workflow: WorkflowId,
    pub queue: QueueId,
    pub scheduled_for: Timestamp,
}

fn place(row: &crate::db::Row<'_>) -> Result<RunPlace> {
    Ok(RunPlace { workflow: row.get(0)?, queue: QueueId(row.get(1)?), scheduled_for: row.get(2)? })
}

impl Db {
    /// The runs of one queue, or without a `queue` all listed runs, in order of `scheduled_for`.
    pub fn runs_between(
        &mut self,
        workflow: WorkflowId,
        queue: Option<QueueId>,
        scheduled: &Range<Timestamp>,
        newest_first: bool,
        limit: usize,
    ) -> Result<Vec<Run>> {
        let mut filter = Filter::default();
        filter.and_if("workflow_id = ?", Some(workflow));
        filter.and_if("scheduled_for >= ?", Some(scheduled.start));
        filter.and_if("scheduled_for < ?", Some(scheduled.end));
        match queue {
            Some(queue) => filter.and_if("line = ?", Some(queue.0)),
            None => filter.and("listed = 1"),
        }
        let (most, order) = (filter.param(limit), if newest_first { "DESC" } else { "ASC" });
        // Ordering by `line` too keeps the database on the workflow's own index.
        let sql = format!(
            "SELECT {RUN} FROM runs WHERE {filter} ORDER BY scheduled_for {order}, line {order} LIMIT {most}"
        );
        self.all(&sql, &filter.params, read_run)
    }

    /// Visits every run of some workflows in a range. It reads an index alone.
    pub fn each_run_place(
        &mut self,
        workflows: &[WorkflowId],
        scheduled: &Range<Timestamp>,
        mut visit: impl FnMut(RunPlace),
    ) -> Result<()> {
        let sql = "SELECT workflow_id, line, scheduled_for FROM runs
            WHERE workflow_id = ANY($1) AND scheduled_for >= $2 AND scheduled_for < $3";
        self.each(sql, &params![workflows, scheduled.start, scheduled.end], |row| {
            place(row).map(&mut visit)
        })
    }

    /// Visits the runs in the same range that have not succeeded. They have an index of their own.
    pub fn each_unsuccessful_run(
        &mut self,
        workflows: &[WorkflowId],
        scheduled: &Range<Timestamp>,
        mut visit: impl FnMut(RunPlace, Status),
    ) -> Result<()> {
        let statuses: Vec<&str> = Status::iter().map(Into::into).collect();
        let sql = &format!("SELECT workflow_id, line, scheduled_for, status FROM runs
            WHERE status <> 'succeeded' AND status <> 'running' AND status = ANY($4)
                AND scheduled_for >= $2 AND scheduled_for < $3 AND workflow_id = ANY($1)
            UNION ALL SELECT workflow_id, line, scheduled_for, status FROM runs
            WHERE phase >= {STARTED} AND status = 'running'
                AND scheduled_for + 0 >= $2 AND scheduled_for + 0 < $3 AND workflow_id + 0 = ANY($1)");
        self.each(sql, &params![workflows, scheduled.start, scheduled.end, &statuses[..]], |row| {
            visit(place(row)?, row.parse(3)?);
            Ok(())
        })
    }

    /// How many runs each node is executing.
    pub fn runs_by_node(&mut self) -> Result<Vec<(NodeId, u64)>> {
        let sql = &format!(
            "SELECT node_id, count(*) FROM runs WHERE phase >= {STARTED} AND node_id IS NOT NULL GROUP BY node_id"
        );
        self.all(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
