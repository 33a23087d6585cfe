//! The first part of a pass: requests, signals, and runs whose time has come.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sexton_core::{Action, ExecutionId, Grant, Input, RunId, WorkflowId};
use sexton_workflow::PackedJson;

use super::pass::Work;
use super::{Address, PassScope};
use crate::{Error, Result, params};

/// What one transaction owes a workflow that it has not locked, or another node.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Signal {
    Fire { trigger: String, payload: PackedJson },
    Stop(ExecutionId),
    Grant(ExecutionId, u64),
}

/// An input on its way to a workflow. At one instant they are taken in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// By position in the batch.
    Report(usize),
    Wake(RunId),
    Signal(i64),
    Command(usize),
}

impl Work<'_> {
    /// Decides the workflows that have a request, a signal or a run whose time has come.
    pub(super) fn take_inputs(&mut self, runs_due: bool) -> Result<()> {
        let mut inputs = self.address_requests()?;
        let asked: Vec<_> = inputs.iter().map(|(workflow, _)| *workflow).collect();
        self.lock(&asked, "ORDER BY id FOR UPDATE")?;
        if runs_due {
            self.take_node_signals()?;
        }
        let mut signals = HashMap::default();
        if runs_due && matches!(self.batch.scope, PassScope::Workers | PassScope::All) {
            signals = self.find_due_inputs(&mut inputs)?;
        }
        inputs.sort_unstable();
        self.load_runs(&inputs)?;
        let is_new_run =
            |(_, source): &&(_, Source)| matches!(source, Source::Command(_) | Source::Signal(_));
        self.archive.expect_runs(inputs.iter().filter(is_new_run).count());
        for group in inputs.chunk_by(|a, b| a.0 == b.0) {
            let requests = self.batch.requests;
            let inputs = group.iter().filter_map(|(_, source)| match *source {
                Source::Report(position) => Some((None, requests[position].input.clone())),
                Source::Command(position) => {
                    Some((Some(position), requests[position].input.clone()))
                }
                Source::Wake(run) => Some((None, Input::Wake(run))),
                Source::Signal(id) => Some((None, signals.remove(&id)?)),
            });
            self.decide(group[0].0, self.node.workers, inputs)?;
        }
        Ok(())
    }

    /// Finds each request's workflow, and makes a row for one that is saved for the first time.
    fn address_requests(&mut self) -> Result<Vec<(WorkflowId, Source)>> {
        let requests = self.batch.requests;
        let names = |saves_only: bool| {
            let wanted = requests
                .iter()
                .filter(|request| !saves_only || matches!(request.input, Input::Save(_)));
            let mut names: Vec<&str> =
                wanted.filter_map(|request| Some(&*request.as_command()?.workflow)).collect();
            names.sort_unstable();
            names.dedup();
            names
        };
        let ids = self.archive.db.workflow_ids(&names(false), &names(true))?;
        let address = |(position, request): (usize, &super::Request)| match &request.to {
            Address::Report(workflow) => (*workflow, Source::Report(position)),
            // No workflow has the id 0, so the command is refused like one for a deleted workflow.
            Address::Command(command) => {
                (ids.get(&command.workflow).copied().unwrap_or(0), Source::Command(position))
            }
        };
        Ok(requests.iter().enumerate().map(address).collect())
    }

    fn take_node_signals(&mut self) -> Result<()> {
        let (node, sql) =
            (self.node.id, "DELETE FROM signals WHERE node_id = $1 RETURNING workflow_id, body");
        self.archive.db.each(sql, &params![node], |row| {
            let action = match row.json(1)? {
                Signal::Stop(execution) => Action::Stop { execution, node },
                Signal::Grant(execution, output_tokens) => {
                    Action::Grant { execution, node, grant: Grant { output_tokens } }
                }
                Signal::Fire { .. } => return Ok(()),
            };
            self.pending.actions.push((row.get(0)?, action));
            Ok(())
        })
    }

    /// Adds the due runs and signals of the workflows that no other node is deciding.
    fn find_due_inputs(
        &mut self,
        inputs: &mut Vec<(WorkflowId, Source)>,
    ) -> Result<HashMap<i64, Input>> {
        let (db, now) = (&mut *self.archive.db, self.batch.now);
        let sql = "SELECT workflow_id, id FROM signals WHERE wake_at <= $1 AND node_id IS NULL ORDER BY wake_at, id LIMIT $2";
        let mut found = db.all(sql, &params![now, self.room.div_ceil(2)], |row| {
            Ok((row.get(0)?, Source::Signal(row.get(1)?)))
        })?;
        let sql = "SELECT workflow_id, id FROM runs WHERE wake_at <= $1 ORDER BY wake_at LIMIT $2";
        found.extend(db.all(sql, &params![now, self.room - found.len()], |row| {
            Ok((row.get(0)?, Source::Wake(row.get(1)?)))
        })?);
        let open = self.cache.open.len();
        self.lock(
            &found.iter().map(|(workflow, _)| *workflow).collect::<Vec<_>>(),
            "FOR UPDATE SKIP LOCKED",
        )?;
        self.room -= self.cache.open.len() - open;
        found.retain(|(workflow, _)| self.cache.is_open(*workflow));
        let ids =
            found.iter().filter_map(
                |(_, source)| if let Source::Signal(id) = source { Some(*id) } else { None },
            );
        let ids: Vec<_> = ids.collect();
        inputs.extend(found);
        // Read again under the lock, as another node may have taken them since.
        let mut signals = HashMap::default();
        if !ids.is_empty() {
            self.archive.db.each(
                "DELETE FROM signals WHERE id = ANY($1) RETURNING id, body",
                &params![&*ids],
                |row| {
                    if let Signal::Fire { trigger, payload } = row.json(1)? {
                        signals.insert(row.get(0)?, Input::Fire { trigger, payload, event: None });
                    }
                    Ok(())
                },
            )?;
        }
        Ok(signals)
    }

    /// Reads in one query the runs that the inputs are about.
    fn load_runs(&mut self, inputs: &[(WorkflowId, Source)]) -> Result<()> {
        let missing = inputs.iter().filter_map(|(workflow, source)| {
            let run = match source {
                Source::Report(position) | Source::Command(position) => {
                    self.batch.requests[*position].input.run()?
                }
                Source::Wake(run) => *run,
                Source::Signal(_) => return None,
            };
            self.cache.entries.get(workflow)?.loaded.run(run).is_none().then_some(run)
        });
        let missing: Vec<_> = missing.collect();
        if !missing.is_empty() {
            let found = match self.archive.db.bare_runs(&missing) {
                // Each decision then reads its own, so that only the right workflow is blamed.
                Err(Error::Unreadable(_)) => Vec::new(),
                found => found?,
            };
            for (workflow, run) in found {
                if let Some(entry) = self.cache.open_entry(workflow) {
                    entry.loaded.load(run);
                }
            }
        }
        Ok(())
    }
}
