//! The store's part in a command: names, idempotency keys, and the answer.

use foldhash::HashMap;
use jiff::Timestamp;
use sexton_core::{Change, Input, LoadedWorkflow, Refusal, RunId, RunView, WorkflowId};
use sexton_time::Calendars;
use sexton_workflow::Problem;

use super::references;
use super::{Answer, Request};
use crate::sql::{BulkKind, bulk, json};
use crate::{Db, Result, StoredWorkflow, params};

bulk!(NEW_WORKFLOWS: "workflows" ["name"] BulkKind::Insert("ON CONFLICT (name) DO NOTHING"));

/// What the store makes of a command before the core sees it.
pub(super) enum Screened {
    Fresh,
    Refused(Refusal),
    /// Its key has made this run.
    Repeats(RunId),
    /// Its key is that of the command at this position of the same batch.
    Echoes(usize),
}

impl Db {
    /// The ids of the workflows with these names. Those among `saved` are added if they are new.
    pub(super) fn workflow_ids(
        &mut self,
        names: &[&str],
        saved: &[&str],
    ) -> Result<HashMap<String, WorkflowId>> {
        if names.is_empty() {
            return Ok(HashMap::default());
        }
        if !saved.is_empty() {
            let names: Vec<_> = saved.iter().map(|name| (*name).into()).collect();
            self.bulk(&NEW_WORKFLOWS, &names)?;
            // Asking first spares waiting for another node that is rewriting a state.
            let sql = "INSERT INTO states (id) SELECT id FROM workflows WHERE name = ANY($1)
                AND NOT EXISTS (SELECT 1 FROM states WHERE id = workflows.id)";
            self.execute(sql, &params![saved])?;
        }
        let sql = "SELECT name, id FROM workflows WHERE name = ANY($1)";
        Ok(self
            .all(sql, &params![names], |row| Ok((row.get(0)?, row.get(1)?)))?
            .into_iter()
            .collect())
    }

    /// Stores a change at once, so that later decisions of the pass see it.
    pub(super) fn store_change(
        &mut self,
        workflow: WorkflowId,
        change: &Change,
        now: Timestamp,
    ) -> Result<()> {
        match change {
            Change::Saved { revision, save } => {
                let sql = "INSERT INTO definitions (workflow_id, revision, saved_at, saved_by, source, body) VALUES ($1, $2, $3, $4, $5, $6)";
                let [a, b, c, d, e] = params![workflow, *revision, now, &save.by, &*save.source];
                self.execute(sql, &[a, b, c, d, e, json(&save.workflow)?])?;
            }
            // With no `deployed_at`, so that its version is listed once.
            Change::Copied { from, to, workflow: body } => {
                let sql = "INSERT INTO definitions (workflow_id, revision, version, saved_at, saved_by, source, body)
                    SELECT workflow_id, $3, version, saved_at, saved_by, source, $4 FROM definitions
                    WHERE workflow_id = $1 AND revision = $2";
                let [a, b, c] = params![workflow, *from, *to];
                self.execute(sql, &[a, b, c, json(body)?])?;
            }
            Change::Versioned { revision, version } => {
                let sql = "UPDATE definitions SET version = $3, deployed_at = $4 WHERE workflow_id = $1 AND revision = $2";
                self.execute(sql, &params![workflow, *revision, *version, now])?;
            }
            Change::Follows(follows) => {
                self.execute("DELETE FROM followers WHERE workflow_id = $1", &params![workflow])?;
                for (trigger, after) in follows {
                    let row =
                        [workflow.into(), trigger.into(), (&after.workflow).into(), json(after)?];
                    self.execute("INSERT INTO followers VALUES ($1, $2, $3, $4)", &row)?;
                }
            }
            Change::KeepOutputs { from, to } => {
                let sql = "INSERT INTO executions SELECT $2, step, 0, 0, status, started_at, ended_at, reason, message, output
                    FROM executions WHERE run_id = $1 AND output IS NOT NULL";
                self.execute(sql, &params![*from, *to])?;
            }
            Change::KeepData { from, to } => {
                let sql = "INSERT INTO run_data SELECT $2, inputs, payload FROM run_data WHERE run_id = $1";
                self.execute(sql, &params![*from, *to])?;
            }
            Change::DropOutputs(run) => {
                self.execute(
                    "UPDATE executions SET output = NULL WHERE run_id = $1",
                    &params![*run],
                )?;
                self.execute("DELETE FROM logs WHERE run_id = $1", &params![*run])?;
            }
            Change::DropRun(run) => drop(self.delete_runs(&[*run])?),
            Change::Detached { trigger, before: RunId::MAX } => {
                self.begin_purge(workflow, Some(trigger))?
            }
            Change::Detached { trigger, before } => {
                let sql = "INSERT INTO purges (workflow_id, trigger_id, through_run_id) VALUES ($1, $2, $3)";
                self.execute(sql, &params![workflow, trigger, before - 1])?;
            }
        }
        Ok(())
    }

    /// Frees a deleted workflow's name at once, and leaves its history to be purged.
    pub(super) fn bury(&mut self, workflow: WorkflowId) -> Result<()> {
        for sql in [
            "UPDATE workflows SET name = NULL, hold = NULL, file = NULL, paused = 0, uses_calendars = 0,
                active_triggers = 0, paused_triggers = 0, stopped_triggers = 0, ended_triggers = 0 WHERE id = $1",
            "DELETE FROM states WHERE id = $1",
            "UPDATE runs SET phase = NULL, wake_at = NULL, listed = 0 WHERE phase IN (0, 1, 2) AND workflow_id = $1",
            "DELETE FROM followers WHERE workflow_id = $1",
            "DELETE FROM signals WHERE workflow_id = $1 AND node_id IS NULL",
        ] {
            self.execute(sql, &params![workflow])?;
        }
        self.begin_purge(workflow, None)
    }
}

/// `taken` holds the commands for the same workflow that come before this one.
pub(super) fn screen(
    db: &mut Db,
    loaded: &LoadedWorkflow,
    calendars: &Calendars,
    requests: &[Request],
    position: usize,
    taken: &[(Option<usize>, Input)],
) -> Result<Screened> {
    let key_at = |position: usize| requests[position].as_command()?.key.as_ref();
    let Some(key) = key_at(position) else {
        let earlier = taken.iter().map(|(_, input)| input);
        let problem = references::check(db, loaded, calendars, &requests[position].input, earlier)?;
        return Ok(problem.map_or(Screened::Fresh, |problem| {
            Screened::Refused(Refusal::Invalid(problem.into()))
        }));
    };
    let sql = "SELECT fingerprint, run_id FROM run_keys WHERE workflow_id = $1 AND key = $2";
    let stored = db.one(sql, &params![loaded.id, &key.key], |row| {
        Ok((row.get::<i64>(0)? as u64, Screened::Repeats(row.get(1)?)))
    })?;
    let mut earlier =
        taken.iter().filter_map(|(position, _)| Some((key_at((*position)?)?, (*position)?)));
    let echo = || {
        earlier
            .find(|(other, _)| other.key == key.key)
            .map(|(other, position)| (other.fingerprint, Screened::Echoes(position)))
    };
    Ok(match stored.or_else(echo) {
        None => Screened::Fresh,
        Some((fingerprint, repeat)) if fingerprint == key.fingerprint => repeat,
        Some(_) => {
            let problem = Problem::new(
                "idempotency_key",
                "Idempotency-Key",
                "this key has been used for a different request",
            );
            Screened::Refused(Refusal::Invalid(problem.into()))
        }
    })
}

/// Answers one workflow's commands, and stores the key and the audit entry of each that was taken.
pub(super) fn answer(
    db: &mut Db,
    loaded: &LoadedWorkflow,
    requests: &[Request],
    replies: Vec<(usize, Result<Option<RunId>, Refusal>)>,
    screened: Vec<(usize, Screened)>,
    now: Timestamp,
    answers: &mut Vec<(usize, Result<Answer, Refusal>)>,
) -> Result<()> {
    if replies.is_empty() && screened.is_empty() {
        return Ok(());
    }
    let workflow = StoredWorkflow::of(loaded).map(std::sync::Arc::new);
    let first = answers.len();
    for (position, reply) in replies {
        let run = reply
            .as_ref()
            .ok()
            .copied()
            .flatten()
            .map(|run| view(db, loaded, run))
            .transpose()?
            .flatten();
        if let (Ok(_), Some(command)) = (&reply, requests[position].as_command()) {
            command.audit.iter().try_for_each(|entry| db.audit(entry, now))?;
            // A delivery that was turned away may be sent again.
            if let (Some(key), Some(run)) =
                (&command.key, run.as_ref().filter(|run| !run.status.is_ended()))
            {
                db.execute(
                    "INSERT INTO run_keys VALUES ($1, $2, $3, $4)",
                    &params![loaded.id, &key.key, key.fingerprint as i64, run.id],
                )?;
            }
        }
        answers.push((
            position,
            reply.map(|_| Answer { workflow: workflow.clone(), run, repeated: false }),
        ));
    }
    for (position, screened) in screened {
        let answer = match screened {
            Screened::Refused(refusal) => Err(refusal),
            Screened::Repeats(run) => Ok(Answer {
                workflow: workflow.clone(),
                run: view(db, loaded, run)?,
                repeated: true,
            }),
            Screened::Echoes(other) => {
                match answers[first..].iter().find(|(position, _)| *position == other) {
                    Some((_, answer)) => answer.clone().map(|answer| {
                        let repeated =
                            answer.run.as_ref().is_some_and(|run| !run.status.is_ended());
                        Answer { repeated, ..answer }
                    }),
                    None => continue,
                }
            }
            Screened::Fresh => continue,
        };
        answers.push((position, answer));
    }
    Ok(())
}

pub(super) fn view(db: &mut Db, loaded: &LoadedWorkflow, id: RunId) -> Result<Option<RunView>> {
    let Some(run) = loaded.run(id) else { return Ok(db.run(id)?.map(|stored| stored.view())) };
    let definition = loaded.loaded_definition(run.revision).cloned();
    let definition = definition.map_or_else(|| db.definition(loaded.id, run.revision), Ok)?;
    Ok(Some(run.view(&definition, &loaded.state)))
}

impl StoredWorkflow {
    /// `None` for a workflow that has just been deleted.
    fn of(loaded: &LoadedWorkflow) -> Option<Self> {
        let current = loaded
            .loaded_definition(loaded.state.current().revision)
            .filter(|_| loaded.state.draft.revision > 0)?;
        Some(Self { id: loaded.id, state: loaded.state.clone(), current: current.clone() })
    }
}
