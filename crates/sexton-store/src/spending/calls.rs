//! Each run's model calls.

use sexton_core::{CallRecord, ExecutionId, RunId};
use sexton_workflow::{Cost, Usage};

use crate::db::{BulkKind, bulk};
use crate::runs::purge::CHUNK;
use crate::{Db, Page, Result, params};

bulk!(CALLS: "calls" ["run_id", "step", "item", "number", "model", "started_at", "ended_at",
    "input_tokens", "output_tokens", "cost", "is_estimate", "note"] BulkKind::Insert(""));

impl Db {
    pub fn add_calls(&mut self, calls: &[CallRecord]) -> Result<()> {
        let rows = calls.iter().flat_map(|call| {
            let CallRecord { execution, usage, .. } = *call;
            params![
                execution.run,
                execution.step,
                execution.item,
                execution.number,
                &call.model,
                call.started_at,
                call.ended_at,
                usage.input_tokens,
                usage.output_tokens,
                usage.cost.0,
                call.is_estimate,
                call.note.as_ref()
            ]
        });
        self.bulk(&CALLS, &rows.collect::<Vec<_>>())
    }

    /// A run's calls, each with its id, from the last that was settled to the first.
    pub fn calls(
        &mut self,
        run: RunId,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page<(i64, CallRecord), i64>> {
        let sql = "SELECT id, step, item, number, model, started_at, ended_at, input_tokens,
            output_tokens, cost, is_estimate, note
            FROM calls WHERE run_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
        let found = self.all(sql, &params![run, before.unwrap_or(i64::MAX), limit + 1], |row| {
            let (input_tokens, output_tokens, cost) = (row.get(7)?, row.get(8)?, Cost(row.get(9)?));
            let call = CallRecord {
                execution: ExecutionId {
                    run,
                    step: row.get(1)?,
                    item: row.get(2)?,
                    number: row.get(3)?,
                },
                model: row.get(4)?,
                started_at: row.get(5)?,
                ended_at: row.get(6)?,
                usage: Usage { input_tokens, output_tokens, cost },
                is_estimate: row.get(10)?,
                note: row.get(11)?,
            };
            Ok((row.get(0)?, call))
        })?;
        Ok(Page::of(found, limit, |(id, _)| *id))
    }

    /// Deletes a chunk of these runs' calls. Returns whether there may be more.
    pub(crate) fn delete_calls(&mut self, runs: &[RunId]) -> Result<bool> {
        let sql =
            "DELETE FROM calls WHERE id IN (SELECT id FROM calls WHERE run_id = ANY($1) LIMIT $2)";
        Ok(self.execute(sql, &params![runs, CHUNK])? == CHUNK as u64)
    }
}
