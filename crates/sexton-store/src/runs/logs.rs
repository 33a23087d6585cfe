//! What steps have printed.

use jiff::Timestamp;
use sexton_core::{ExecutionId, RunId, TaskId};

use crate::db::{BulkKind, Filter, bulk};
use crate::{Db, Result, params};

#[derive(Clone, Debug, PartialEq)]
pub struct LogChunk {
    pub execution: ExecutionId,
    pub at: Timestamp,
    pub stream: String,
    pub text: String,
    /// Where it ends in its stream, if it is a command's own output.
    pub position: Option<u64>,
}

bulk!(LOGS: "logs" ["run_id", "step", "item", "number", "at", "stream", "text", "position"] BulkKind::Insert(""));

impl Db {
    /// Stores chunks of logs, except those of runs that have been deleted meanwhile.
    pub fn add_logs(&mut self, chunks: &[LogChunk]) -> Result<()> {
        if chunks.is_empty() {
            return Ok(());
        }
        let runs: Vec<RunId> = chunks.iter().map(|chunk| chunk.execution.run).collect();
        let runs: Vec<RunId> =
            self.all("SELECT id FROM runs WHERE id = ANY($1)", &params![&*runs], |row| row.get(0))?;
        let kept = chunks.iter().filter(|chunk| runs.contains(&chunk.execution.run));
        let rows = kept.flat_map(|LogChunk { execution, at, stream, text, position }| {
            params![
                execution.run,
                execution.step,
                execution.item,
                execution.number,
                *at,
                stream,
                text,
                position.map(|it| it as i64)
            ]
        });
        self.bulk(&LOGS, &rows.collect::<Vec<_>>())
    }

    /// A run's chunks after the one with the id `after`, each with its id. `only` narrows them to
    /// a step, or to one of its items.
    pub fn logs(
        &mut self,
        run: RunId,
        only: Option<TaskId>,
        after: i64,
        limit: usize,
    ) -> Result<Vec<(i64, LogChunk)>> {
        let mut filter = of_task(run, only);
        filter.and_if("id > ?", Some(after));
        let most = filter.param(limit);
        let sql = format!(
            "SELECT id, step, item, number, at, stream, text FROM logs WHERE {filter} ORDER BY id LIMIT {most}"
        );
        self.all(&sql, &filter.params, |row| {
            let execution =
                ExecutionId { run, step: row.get(1)?, item: row.get(2)?, number: row.get(3)? };
            let (at, stream, text) = (row.get(4)?, row.get(5)?, row.get(6)?);
            Ok((row.get(0)?, LogChunk { execution, at, stream, text, position: None }))
        })
    }

    /// How much of one of an execution's streams is stored.
    pub fn log_position(&mut self, execution: ExecutionId, stream: &str) -> Result<u64> {
        let mut filter = of_task(execution.run, Some(execution.task()));
        filter.and_if("number = ?", Some(execution.number));
        filter.and_if("stream = ?", Some(stream));
        let sql = format!("SELECT coalesce(max(position), 0) FROM logs WHERE {filter}");
        Ok(self.one(&sql, &filter.params, |row| row.get(0))?.unwrap_or(0))
    }

    /// The `after` with which [`logs`](Self::logs) gives the last `count` chunks.
    pub fn log_tail(&mut self, run: RunId, only: Option<TaskId>, count: usize) -> Result<i64> {
        let mut filter = of_task(run, only);
        let count = filter.param(count);
        let sql =
            format!("SELECT id FROM logs WHERE {filter} ORDER BY id DESC LIMIT 1 OFFSET {count}");
        Ok(self.one(&sql, &filter.params, |row| row.get(0))?.unwrap_or(0))
    }

    pub(crate) fn drop_logs(&mut self, execution: ExecutionId) -> Result<()> {
        let mut filter = of_task(execution.run, Some(execution.task()));
        filter.and_if("number = ?", Some(execution.number));
        self.execute(&format!("DELETE FROM logs WHERE {filter}"), &filter.params).map(drop)
    }
}

fn of_task<'a>(run: RunId, task: Option<TaskId>) -> Filter<'a> {
    let mut filter = Filter::default();
    filter.and_if("run_id = ?", Some(run));
    filter.and_if("step = ?", task.map(|task| task.step));
    filter.and_if("item = ?", task.and_then(|task| task.item));
    filter
}
