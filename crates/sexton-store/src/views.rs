//! What the overview, the timeline and `why` read.

use std::ops::Range;

use jiff::Timestamp;
use sexton_core::{NodeId, QueueId, Run, WorkflowId};
use sexton_workflow::{Cost, Status};
use strum::IntoEnumIterator;

use crate::runs::{RUN, read_run};
use crate::sql::Filter;
use crate::{Db, Result, params};

/// The runs that ended with one status in one quarter of an hour.
#[derive(Clone, Debug)]
pub struct Tally {
    pub at: Timestamp,
    pub status: Status,
    pub runs: u64,
    pub cost: Cost,
}

/// Where a run stands in time, without its record.
#[derive(Clone, Copy, Debug)]
pub struct RunPlace {
    pub workflow: WorkflowId,
    pub queue: QueueId,
    pub scheduled_for: Timestamp,
}

fn place(row: &crate::sql::Row<'_>) -> Result<RunPlace> {
    Ok(RunPlace { workflow: row.get(0)?, queue: QueueId(row.get(1)?), scheduled_for: row.get(2)? })
}

impl Db {
    pub fn tallies(
        &mut self,
        span: &Range<Timestamp>,
        project: Option<&str>,
    ) -> Result<Vec<Tally>> {
        let mut filter = Filter::default();
        filter.and_if("at >= ?", Some(span.start));
        filter.and_if("at < ?", Some(span.end));
        filter.and_if("project = ?", project);
        let cost = crate::ledger::saturating_sum("cost");
        let sql = format!(
            "SELECT at, status, CAST(sum(runs) AS BIGINT), {cost} FROM tallies
             WHERE {filter} GROUP BY at, status"
        );
        self.all(&sql, &filter.params, |row| {
            Ok(Tally {
                at: row.get(0)?,
                status: row.parse(1)?,
                runs: row.get(2)?,
                cost: Cost(row.get(3)?),
            })
        })
    }

    /// The runs of one line, or with none all that are listed, in order of `scheduled_for`.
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

    /// Visits those of the same runs that have not succeeded, which an index of their own finds.
    pub fn each_unsuccessful_run(
        &mut self,
        workflows: &[WorkflowId],
        scheduled: &Range<Timestamp>,
        mut visit: impl FnMut(RunPlace, Status),
    ) -> Result<()> {
        let statuses: Vec<&str> = Status::iter().map(Into::into).collect();
        let sql = "SELECT workflow_id, line, scheduled_for, status FROM runs
            WHERE status <> 'succeeded' AND status <> 'running' AND status = ANY($4)
                AND scheduled_for >= $2 AND scheduled_for < $3 AND workflow_id = ANY($1)
            UNION ALL SELECT workflow_id, line, scheduled_for, status FROM runs
            WHERE phase >= 3 AND status = 'running'
                AND scheduled_for + 0 >= $2 AND scheduled_for + 0 < $3 AND workflow_id + 0 = ANY($1)";
        self.each(sql, &params![workflows, scheduled.start, scheduled.end, &statuses[..]], |row| {
            visit(place(row)?, row.parse(3)?);
            Ok(())
        })
    }

    /// The workflows whose state, or any of whose saved texts, holds this text.
    pub fn workflows_mentioning(&mut self, text: &str) -> Result<Vec<WorkflowId>> {
        let mut found = Vec::new();
        for (id, column, table) in
            [("id", "state", "states"), ("workflow_id", "body", "definitions")]
        {
            let mut filter = Filter::default();
            filter.and_contains(column, Some(text));
            let sql = format!("SELECT DISTINCT {id} FROM {table} WHERE {filter}");
            found.extend(self.all(&sql, &filter.params, |row| row.get::<WorkflowId>(0))?);
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// How many runs each node is executing.
    pub fn runs_by_node(&mut self) -> Result<Vec<(NodeId, u64)>> {
        let sql = "SELECT node_id, count(*) FROM runs WHERE phase >= 3 AND node_id IS NOT NULL GROUP BY node_id";
        self.all(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
