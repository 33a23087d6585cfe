//! What steps have printed.

use jiff::Timestamp;
use sexton_core::{ExecutionId, RunId};

use crate::db::{BulkKind, bulk};
use crate::{Db, Result, params};

#[derive(Clone, Debug, PartialEq)]
pub struct LogChunk {
    pub execution: ExecutionId,
    pub at: Timestamp,
    pub stream: String,
    pub text: String,
}

bulk!(LOGS: "logs" ["run_id", "step", "number", "at", "stream", "text"] BulkKind::Insert(""));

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
        let rows = kept.flat_map(|LogChunk { execution, at, stream, text }| {
            params![execution.run, execution.step, execution.number, *at, stream, text]
        });
        self.bulk(&LOGS, &rows.collect::<Vec<_>>())
    }

    /// A run's chunks after the one with the id `after`, each with its id.
    pub fn logs(&mut self, run: RunId, after: i64, limit: usize) -> Result<Vec<(i64, LogChunk)>> {
        let sql = "SELECT id, step, number, at, stream, text FROM logs WHERE run_id = $1 AND id > $2 ORDER BY id LIMIT $3";
        self.all(sql, &params![run, after, limit], |row| {
            let execution = ExecutionId { run, step: row.get(1)?, number: row.get(2)? };
            Ok((
                row.get(0)?,
                LogChunk { execution, at: row.get(3)?, stream: row.get(4)?, text: row.get(5)? },
            ))
        })
    }
}
