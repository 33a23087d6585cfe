//! Checks what a command's triggers and window refer to: calendars, and the workflows they follow.
//!
//! It is done in the command's own transaction and under [`Lock::Shared`], so another node cannot
//! delete the calendar, or deploy the other half of a loop, at the same moment.

use std::sync::Arc;

use sexton_core::{Input, LoadedWorkflow};
use sexton_store::{Db, Lock, Result};
use sexton_time::{Calendars, Schedule, Window};
use sexton_workflow::{Problem, Trigger, TriggerKind, WindowEdit, find_loop};

/// Why a command must be refused. `earlier` has the inputs that the same decision takes before it.
pub(super) fn check<'a>(
    db: &mut Db,
    loaded: &LoadedWorkflow,
    calendars: &Calendars,
    input: &Input,
    earlier: impl Iterator<Item = &'a Input>,
) -> Result<Option<Problem>> {
    let input = input.inner();
    let (triggers, window) = match input {
        Input::Save(save) => {
            let window =
                if let WindowEdit::Set(window) = &save.window { Some(window) } else { None };
            (save.workflow.triggers.clone(), window)
        }
        Input::Attach(trigger) | Input::AttachNew(trigger) => (vec![trigger.clone()], None),
        Input::Deploy { version, .. } => (to_deploy(db, loaded, *version, earlier)?, None),
        Input::SetWindow(window) => (Vec::new(), window.as_ref()),
        _ => return Ok(None),
    };
    let is_draft = matches!(input, Input::Save(save) if !save.deploy);
    match unknown_calendar(db, calendars, &triggers, window)? {
        None if !is_draft => after_loop(db, loaded, &triggers),
        problem => Ok(problem),
    }
}

/// The triggers that a deploy may make live.
fn to_deploy<'a>(
    db: &mut Db,
    loaded: &LoadedWorkflow,
    version: Option<u32>,
    earlier: impl Iterator<Item = &'a Input>,
) -> Result<Vec<Arc<Trigger>>> {
    let revision = match version {
        Some(version) => db.revision_of(loaded.id, version)?,
        None => Some(loaded.state.draft.revision).filter(|revision| *revision > 0),
    };
    let stored = revision.map(|revision| db.definition(loaded.id, revision)).transpose()?;
    // A save just before it changes the draft, unless the core refuses that save.
    let saved = earlier.filter_map(|input| match input.inner() {
        Input::Save(save) if version.is_none() => Some(save.workflow.clone()),
        _ => None,
    });
    Ok(stored.into_iter().chain(saved).flat_map(|workflow| workflow.triggers.clone()).collect())
}

fn unknown_calendar(
    db: &mut Db,
    calendars: &Calendars,
    triggers: &[Arc<Trigger>],
    window: Option<&Window>,
) -> Result<Option<Problem>> {
    let schedules = || triggers.iter().filter_map(|trigger| trigger.schedule());
    if !schedules().any(Schedule::uses_live_calendars)
        && !window.is_some_and(Window::uses_live_calendars)
    {
        return Ok(None);
    }
    db.lock(Lock::Shared)?;
    let closing = window.iter().flat_map(|window| &window.spec().closed_on);
    let names = schedules().flat_map(Schedule::calendar_names).chain(closing);
    let own: Vec<_> = names.filter(|name| name.is_custom()).collect();
    if let Some(error) = own.iter().find_map(|name| calendars.check_name(name).err()) {
        return Ok(Some(Problem::new(error.code, "", error.message)));
    }
    if !own.is_empty() {
        db.count_calendar_uses(&own)?;
    }
    Ok(None)
}

/// The loop of `after` triggers that these would close.
fn after_loop(
    db: &mut Db,
    loaded: &LoadedWorkflow,
    triggers: &[Arc<Trigger>],
) -> Result<Option<Problem>> {
    let upstream = |trigger: &Trigger| match &trigger.kind {
        TriggerKind::After(after) => Some((loaded.state.name.clone(), after.workflow.clone())),
        _ => None,
    };
    let mut pairs: Vec<_> = triggers.iter().filter_map(|trigger| upstream(trigger)).collect();
    if pairs.is_empty() {
        return Ok(None);
    }
    db.lock(Lock::Shared)?;
    pairs.extend(db.follower_pairs(loaded.id)?);
    let found = find_loop(pairs.iter().map(|(follower, followed)| (&**follower, &**followed)));
    Ok(found.map(|names| {
        let message = format!("these would start each other for ever: {}", names.join(" after "));
        Problem::new("cycle", "on.after", message)
    }))
}
