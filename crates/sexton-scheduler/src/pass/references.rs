//! Checks what a command refers to: calendars, other workflows and concurrency groups.
//!
//! It is done in the command's own transaction and under [`Lock::Shared`], so another node cannot
//! delete the calendar, or deploy the other half of a loop, at the same moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;
use sexton_core::{Input, LoadedWorkflow};
use sexton_store::{Db, Lock, Result};
use sexton_time::{Calendars, Schedule, Window};
use sexton_workflow::{
    Problem, Rights, Role, StepKind, Trigger, Wait, WindowEdit, Workflow, find_loop,
};

/// The checks of one pass, and what they have read or done once for all of its commands.
#[derive(Default)]
pub(super) struct References {
    /// The commands stand or fall together, so only their end result must be free of loops.
    is_one_change: bool,
    may_loop: bool,
    is_locked: bool,
    /// The projects in each concurrency group.
    groups: Option<BTreeMap<String, BTreeSet<String>>>,
    /// The calendars whose use has been counted.
    counted: HashSet<String>,
}

impl References {
    pub fn new(is_one_change: bool) -> Self {
        Self { is_one_change, ..Self::default() }
    }

    /// Why a command must be refused. `earlier` has the inputs that the same decision takes before it.
    pub fn check<'a>(
        &mut self,
        db: &mut Db,
        loaded: &LoadedWorkflow,
        calendars: &Calendars,
        input: &Input,
        earlier: impl Iterator<Item = &'a Input>,
    ) -> Result<Option<Problem>> {
        let input = input.inner();
        let (versions, attached, window) = match input {
            Input::Save(save) => {
                let window =
                    if let WindowEdit::Set(window) = &save.window { Some(window) } else { None };
                (vec![save.workflow.clone()], None, window)
            }
            Input::Attach(trigger) | Input::AttachNew(trigger) => (Vec::new(), Some(trigger), None),
            Input::Deploy { version, .. } => {
                (to_deploy(db, loaded, *version, earlier)?, None, None)
            }
            Input::SetWindow(window) => (Vec::new(), None, window.as_ref()),
            _ => return Ok(None),
        };
        for version in &versions {
            if let Some(problem) = self.out_of_reach(db, version)? {
                return Ok(Some(problem));
            }
        }
        if let Some((rights, after)) =
            attached.and_then(|it| it.saved_with.as_ref().zip(it.after()))
            && let Some(problem) =
                forbidden(db, rights, after.upstream(), Role::Viewer, "on.after")?
        {
            return Ok(Some(problem));
        }
        let triggers = versions.iter().flat_map(|version| &version.triggers);
        let triggers: Vec<_> = triggers.chain(attached).cloned().collect();
        let is_draft = matches!(input, Input::Save(save) if !save.deploy);
        match self.unknown_calendar(db, calendars, &triggers, window)? {
            None if !is_draft => self.after_problem(db, loaded, &triggers),
            problem => Ok(problem),
        }
    }

    /// What a version names in a project where whoever saved it lacks the role. A name that is made
    /// later, or comes from a template, is checked when it is used.
    fn out_of_reach(&mut self, db: &mut Db, version: &Workflow) -> Result<Option<Problem>> {
        let Some(rights) = version.saved_with.as_ref().filter(|it| it.role < Role::Operator) else {
            return Ok(None);
        };
        let follows = Vec::from_iter(version.follows().map(|(_, name)| name.to_owned()));
        let calls = Vec::from_iter(version.calls().map(|(_, name)| name.to_owned()));
        let awaits = version.steps.iter().flat_map(|step| match &step.kind {
            StepKind::Wait(Wait::Workflows(names)) => &names[..],
            _ => &[],
        });
        for (names, least, path) in [
            (follows, Role::Viewer, "on.after"),
            (awaits.cloned().collect(), Role::Viewer, "steps"),
            (calls, Role::Operator, "steps"),
        ] {
            if let Some(problem) = forbidden(db, rights, &names, least, path)? {
                return Ok(Some(problem));
            }
        }
        let Some(group) = &version.concurrency_group else { return Ok(None) };
        if self.groups.is_none() {
            self.lock(db)?;
            self.groups = Some(db.projects_by_group()?);
        }
        let Some(owners) = self.groups.as_ref().and_then(|all| all.get(group)) else {
            return Ok(None);
        };
        let is_foreign = !owners.contains(&version.project)
            && owners.iter().any(|project| rights.role_in(project) < Role::Operator);
        Ok(is_foreign.then(|| {
        let message = format!(
            "the group `{group}` belongs to another project, and joining it needs the role operator there; choose another name"
        );
        Problem::new("out_of_reach", "concurrency_group", message)
    }))
    }

    fn unknown_calendar(
        &mut self,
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
        self.lock(db)?;
        let closing = window.iter().flat_map(|window| &window.spec().closed_on);
        let names = schedules().flat_map(Schedule::calendar_names).chain(closing);
        let mut own: Vec<_> = names.filter(|name| name.is_custom()).collect();
        if let Some(error) = own.iter().find_map(|name| calendars.check_name(name).err()) {
            return Ok(Some(Problem::new(error.code, "", error.message)));
        }
        own.retain(|name| self.counted.insert(name.as_str().into()));
        if !own.is_empty() {
            db.count_calendar_uses(&own)?;
        }
        Ok(None)
    }

    /// The missing workflow that these would join, or the loop of `after` triggers that they would close.
    fn after_problem(
        &mut self,
        db: &mut Db,
        loaded: &LoadedWorkflow,
        triggers: &[Arc<Trigger>],
    ) -> Result<Option<Problem>> {
        let after = || triggers.iter().filter_map(|trigger| trigger.after());
        let joined: Vec<&str> = after().flat_map(|after| &after.all).map(String::as_str).collect();
        let known = db.workflow_ids(&joined, &[])?;
        if let Some(name) = joined.iter().find(|name| !known.contains_key(**name)) {
            return Ok(Some(Problem::unknown_join(name)));
        }
        let upstream = after().flat_map(|after| after.upstream());
        let mut pairs: Vec<_> =
            upstream.map(|it| (loaded.state.name.clone(), it.clone())).collect();
        if pairs.is_empty() {
            return Ok(None);
        }
        self.lock(db)?;
        if self.is_one_change {
            self.may_loop = true;
            return Ok(None);
        }
        pairs.extend(db.follower_pairs(loaded.id)?);
        Ok(loop_in(&pairs).map(|(_, problem)| problem))
    }

    /// Looks for the loop that [`Self::check`] has put off, once the `after` triggers are stored.
    pub fn closed_loop(&self, db: &mut Db) -> Result<Option<(HashSet<String>, Problem)>> {
        // No workflow has the id 0.
        Ok(if self.may_loop { loop_in(&db.follower_pairs(0)?) } else { None })
    }

    fn lock(&mut self, db: &mut Db) -> Result<()> {
        if std::mem::replace(&mut self.is_locked, true) { Ok(()) } else { db.lock(Lock::Shared) }
    }
}

/// The workflows of a loop among pairs of a follower and what it follows, and the loop in words.
fn loop_in(pairs: &[(String, String)]) -> Option<(HashSet<String>, Problem)> {
    let names = find_loop(pairs.iter().map(|(follower, followed)| (&**follower, &**followed)))?;
    let message = format!("these would start each other for ever: {}", names.join(" after "));
    Some((names.into_iter().map(Into::into).collect(), Problem::new("cycle", "on.after", message)))
}

/// The versions that a deploy may make live.
fn to_deploy<'a>(
    db: &mut Db,
    loaded: &LoadedWorkflow,
    version: Option<u32>,
    earlier: impl Iterator<Item = &'a Input>,
) -> Result<Vec<Arc<Workflow>>> {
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
    Ok(stored.into_iter().chain(saved).collect())
}

fn forbidden(
    db: &mut Db,
    rights: &Rights,
    names: &[String],
    least: Role,
    path: &str,
) -> Result<Option<Problem>> {
    let projects = db.projects_of(&Vec::from_iter(names.iter().map(String::as_str)))?;
    let found = projects.into_iter().find(|(_, project)| rights.role_in(project) < least);
    let verb = if least == Role::Viewer { "see" } else { "run" };
    Ok(found.map(|(name, _)| {
        let message = format!("there is no workflow named `{name}` that you may {verb}");
        Problem::new("out_of_reach", path, message)
    }))
}
