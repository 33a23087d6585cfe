//! Reading what a run was given and what its steps gave, which may be far larger than its record.

use foldhash::HashMap;
use jiff::Timestamp;
use sexton_core::{ExecutionId, RunData, RunId, Start, StepStatus};
use sexton_workflow::{Output, PackedOutput, Values};

use crate::db::Row;
use crate::{Db, Result, params};

/// The most bytes of output in one list of executions.
const MAX_OUTPUT: u64 = 4 * Output::MAX_BYTES as u64;
/// The most executions without an output in one list.
const MAX_FAILURES: usize = 1000;

/// An execution that has ended.
#[derive(Clone, Debug)]
pub struct StoredExecution {
    pub id: ExecutionId,
    pub attempt: u32,
    pub status: StepStatus,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub output: Option<Output>,
    /// Set if it has an output that is not in `output`: its stored size.
    pub omitted_bytes: Option<u64>,
    pub child: Option<RunId>,
}

/// A run's executions, as far as they fit in one reply.
#[derive(Clone, Debug)]
pub struct ExecutionList {
    /// In order of their starts.
    pub executions: Vec<StoredExecution>,
    /// How many early ones, none of them with an output, were left out.
    pub omitted: u64,
}

impl Db {
    /// Of the outputs, the smallest are read first.
    pub fn executions(&mut self, run: RunId) -> Result<ExecutionList> {
        let sql = "SELECT step, number, attempt, status, started_at, ended_at, reason, message,
                octet_length(output) + CASE WHEN output = $2 THEN
                    (SELECT CAST(coalesce(sum(octet_length(i.output)), 0) AS BIGINT) FROM items i WHERE i.run_id = $1 AND i.step = e.step)
                ELSE 0 END, child
            FROM executions e WHERE run_id = $1 ORDER BY started_at DESC, step DESC, number DESC";
        let (mut executions, mut failures) = (Vec::new(), 0);
        self.each(sql, &params![run, PackedOutput::OF_ITEMS], |row| {
            let omitted_bytes: Option<u64> = row.get(8)?;
            failures += usize::from(omitted_bytes.is_none());
            if omitted_bytes.is_some() || failures <= MAX_FAILURES {
                executions.push(StoredExecution {
                    id: ExecutionId { run, step: row.get(0)?, item: None, number: row.get(1)? },
                    attempt: row.get(2)?,
                    status: row.parse(3)?,
                    started_at: row.get(4)?,
                    ended_at: row.get(5)?,
                    reason: row.get(6)?,
                    message: row.get(7)?,
                    output: None,
                    omitted_bytes,
                    child: row.get(9)?,
                });
            }
            Ok(())
        })?;
        executions.reverse();

        let sized = executions.iter().filter_map(|it| Some((it.omitted_bytes?, it.id.step)));
        let (mut sized, mut total) = (Vec::from_iter(sized), 0);
        sized.sort_unstable();
        let fitting = sized.into_iter().take_while(|(bytes, _)| {
            total += bytes;
            total <= MAX_OUTPUT
        });
        let mut outputs = self.outputs(run, &Vec::from_iter(fitting.map(|(_, step)| step)))?;
        for execution in executions.iter_mut().filter(|it| it.omitted_bytes.is_some()) {
            execution.output = outputs.remove(&execution.id.step).map(|packed| packed.unpack());
            execution.omitted_bytes.take_if(|_| execution.output.is_some());
        }
        Ok(ExecutionList { executions, omitted: failures.saturating_sub(MAX_FAILURES) as u64 })
    }

    /// The outputs of the steps at these positions, with those of their items put together.
    pub fn outputs(&mut self, run: RunId, steps: &[usize]) -> Result<HashMap<usize, PackedOutput>> {
        let mut outputs = self.stored_outputs(run, steps)?;
        for (step, output) in outputs.iter_mut().filter(|(_, output)| output.is_of_items()) {
            *output = self.item_outputs(run, *step)?;
        }
        Ok(outputs)
    }

    /// Gives a step the stored values that it reads: outputs, saved state, inputs and payload.
    /// Returns false if its run has been deleted.
    pub fn supply(&mut self, start: &mut Start) -> Result<bool> {
        let run = start.execution.run;
        let mut outputs = self.stored_outputs(run, start.reads())?;
        let state =
            start.step().reads_state.then(|| self.saved_state(start.workflow_id)).transpose()?;
        let state = state.map(|saved| {
            saved.into_iter().map(|it| (it.name, it.value.unpack())).collect::<Values>().into()
        });
        start.supply(|step| outputs.remove(&step), |step| self.item_outputs(run, step), state)?;
        if start.data_apart {
            let Some(data) = self.run_data(run)? else { return Ok(false) };
            start.supply_data(data);
        }
        Ok(true)
    }

    /// A step has one output at most.
    fn stored_outputs(
        &mut self,
        run: RunId,
        steps: &[usize],
    ) -> Result<HashMap<usize, PackedOutput>> {
        if steps.is_empty() {
            return Ok(HashMap::default());
        }
        let steps: Vec<i64> = steps.iter().map(|step| *step as i64).collect();
        let sql = "SELECT step, output FROM executions WHERE run_id = $1 AND step = ANY($2) AND output IS NOT NULL";
        let outputs = self.all(sql, &params![run, &*steps], |row| {
            Ok((row.get(0)?, PackedOutput::from_json(row.get(1)?)))
        });
        Ok(outputs?.into_iter().collect())
    }

    /// The inputs and payload of a run that has them stored apart; `None` once it has been deleted.
    pub fn run_data(&mut self, run: RunId) -> Result<Option<RunData>> {
        let field = |row: &Row<'_>, index| -> Result<_> {
            Ok(row.get::<Option<&str>>(index)?.map(serde_json::from_str).transpose()?)
        };
        self.one("SELECT inputs, payload FROM run_data WHERE run_id = $1", &params![run], |row| {
            Ok(RunData { inputs: field(row, 0)?, payload: field(row, 1)? })
        })
    }
}
