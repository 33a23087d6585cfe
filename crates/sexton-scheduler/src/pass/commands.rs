//! What a pass does for a command, around the core's decision: it checks the idempotency key and
//! the references before, and stores the key and the audit entry and builds the answer after.

use std::sync::Arc;

use sexton_core::{Input, LoadedWorkflow, Refusal, RunId, RunView};
use sexton_store::{Db, Result, StoredWorkflow};
use sexton_time::Calendars;
use sexton_workflow::Problem;

use super::definition_of;
use super::references::References;
use crate::{Answer, Request};

/// The result of checking a command, before the core sees it.
pub(super) enum Screened {
    /// The core is to decide it.
    Fresh,
    Refused(Refusal),
    /// An earlier command with its key made this run.
    Repeats(RunId),
    /// It has the same key as the command at this position of the same batch.
    Echoes(usize),
}

/// Checks the command at `position`. `taken` has the earlier inputs of the same decision.
pub(super) fn screen(
    db: &mut Db,
    references: &mut References,
    loaded: &LoadedWorkflow,
    calendars: &Calendars,
    requests: &[Request],
    position: usize,
    taken: &[(Option<usize>, Input)],
) -> Result<Screened> {
    // The core checks this too, but a repeat never reaches it, and a bad reference comes first.
    if let Input::Permitted(permit, input) = &requests[position].input
        && !matches!(input.inner(), Input::Save(_))
        && loaded.state.exists()
        && let Err(refusal) = permit.require_for(&loaded.state)
    {
        return Ok(Screened::Refused(refusal));
    }
    let key_at = |position: usize| requests[position].as_command()?.key.as_ref();
    let Some(key) = key_at(position) else {
        let earlier = taken.iter().map(|(_, input)| input);
        let problem =
            references.check(db, loaded, calendars, &requests[position].input, earlier)?;
        return Ok(problem.map_or(Screened::Fresh, |problem| {
            Screened::Refused(Refusal::Invalid(problem.into()))
        }));
    };
    let stored = db.run_key(loaded.id, &key.key)?;
    let stored = stored.map(|(fingerprint, run)| (fingerprint, Screened::Repeats(run)));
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

/// Answers one workflow's commands, and stores the key of each that was taken. Those are added to
/// `audited`, each with its project.
pub(super) fn answer(
    db: &mut Db,
    loaded: &LoadedWorkflow,
    requests: &[Request],
    replies: Vec<(usize, Result<Option<RunId>, Refusal>)>,
    screened: Vec<(usize, Screened)>,
    audited: &mut Vec<(usize, String)>,
    answers: &mut Vec<(usize, Result<Answer, Refusal>)>,
) -> Result<()> {
    if replies.is_empty() && screened.is_empty() {
        return Ok(());
    }
    let workflow = snapshot(loaded).map(Arc::new);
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
            audited
                .extend(command.audit.as_ref().map(|_| (position, loaded.state.project.clone())));
            // A delivery that was turned away may be sent again.
            if let (Some(key), Some(run)) =
                (&command.key, run.as_ref().filter(|run| !run.status.is_ended()))
            {
                db.add_run_key(loaded.id, &key.key, key.fingerprint, run.id)?;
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

fn view(db: &mut Db, loaded: &LoadedWorkflow, id: RunId) -> Result<Option<RunView>> {
    let Some(run) = loaded.run(id) else { return Ok(db.run(id)?.map(|stored| stored.view())) };
    let definition = definition_of(db, loaded, run)?;
    Ok(Some(run.view(&definition, &loaded.state)))
}

/// `None` for a workflow that has just been deleted.
fn snapshot(loaded: &LoadedWorkflow) -> Option<StoredWorkflow> {
    let current = loaded.loaded_definition(loaded.state.current().revision);
    let current = current.filter(|_| loaded.state.exists())?.clone();
    Some(StoredWorkflow { id: loaded.id, state: loaded.state.clone(), current, unreadable: None })
}
