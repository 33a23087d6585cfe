//! Workflows: their saved texts, their states, and the summaries by which they are listed.

mod changes;
pub mod decision_store;
pub mod definitions;
mod files;
pub mod followers;
pub mod refused_deliveries;
pub mod saved_state;
pub mod states;
pub mod summary;
pub mod trigger_counts;
pub mod unreadable;
pub mod versions;
pub mod wake;
pub mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use sexton_core::{TriggerView, WorkflowId, WorkflowState};
use sexton_time::Calendars;
use sexton_workflow::{Projects, Workflow};

use self::unreadable::{Unreadable, stored_or_stand_in};
use crate::db::{Filter, Param, Row};
use crate::{Db, Page, Result, params};

#[derive(Clone, Debug)]
pub struct StoredWorkflow {
    pub id: WorkflowId,
    pub state: WorkflowState,
    /// What a new run runs: main, else the draft.
    pub current: Arc<Workflow>,
    /// Set in a list, for a workflow that cannot be read. The other fields then hold what is known.
    pub unreadable: Option<Unreadable>,
}

#[derive(Clone, Debug, Default)]
pub struct WorkflowFilter {
    pub projects: Projects,
    /// Part of the name.
    pub search: Option<String>,
    /// Part of the name, or of a trigger's name or id. This finds some other workflows too.
    pub trigger_search: Option<String>,
    /// Only those that are paused by hand, or have runs held.
    pub held: bool,
    /// Only those with a trigger in one of these states.
    pub trigger_states: Vec<sexton_core::TriggerStatus>,
    /// Only those with a trigger of this kind.
    pub trigger_kind: Option<String>,
}

const SELECT: &str = "SELECT w.id, w.name, s.state, d.body, w.project, w.revision, w.triggers, w.trigger_kinds
    FROM workflows w JOIN states s ON s.id = w.id
    LEFT JOIN definitions d ON d.workflow_id = w.id AND d.revision = w.revision WHERE w.revision > 0 AND";

/// Writes one member of a list that is kept in a single column, such as `[gpu][eu]`.
pub(crate) fn bracketed(member: &str) -> String {
    format!("[{member}]")
}

/// The members of such a list.
pub(crate) fn members(bracketed: &str) -> impl Iterator<Item = String> {
    bracketed.split(['[', ']']).filter(|member| !member.is_empty()).map(str::to_owned)
}

/// Reads a state from the columns `name` and `state`, of which `name` is at the given index.
pub(crate) fn state(row: &Row<'_>, name: usize) -> Result<WorkflowState> {
    let mut state: WorkflowState = row.json(name + 1)?;
    state.name = row.get(name)?;
    Ok(state)
}

fn stored(row: &Row<'_>) -> Result<StoredWorkflow> {
    Ok(StoredWorkflow {
        id: row.get(0)?,
        state: state(row, 1)?,
        current: row.json(3)?,
        unreadable: None,
    })
}

impl Db {
    pub fn workflow(&mut self, name: &str) -> Result<Option<StoredWorkflow>> {
        self.one(&format!("{SELECT} w.name = $1"), &params![name], stored)
    }

    /// As [`Db::workflow`], but with a stand-in if it cannot be read, as in a list.
    pub fn listed_workflow(&mut self, name: &str) -> Result<Option<StoredWorkflow>> {
        self.one(&format!("{SELECT} w.name = $1"), &params![name], stored_or_stand_in)
    }

    pub fn workflows_by_name(&mut self, names: &[&str]) -> Result<Vec<StoredWorkflow>> {
        self.all(&format!("{SELECT} w.name = ANY($1)"), &params![names], stored_or_stand_in)
    }

    pub fn workflows_by_id(&mut self, ids: &[WorkflowId]) -> Result<Vec<StoredWorkflow>> {
        self.all(&format!("{SELECT} w.id = ANY($1)"), &params![ids], stored_or_stand_in)
    }

    /// In order of name.
    pub fn workflows(
        &mut self,
        wanted: &WorkflowFilter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<StoredWorkflow, String>> {
        use sexton_core::TriggerStatus::*;
        let mut filter = Filter::default();
        filter.and_if("w.name > ?", after.or(Some("")));
        match wanted.projects.names().filter(|names| names.len() > 1) {
            // The names are sorted first, so that only the page's own workflows are read in full.
            Some(names) => filter.and_if(
                "w.name IN (SELECT name FROM workflows WHERE project = ANY(?))",
                Some(Param::Texts(names.iter().cloned().collect())),
            ),
            None => filter.and_in("w.project", &wanted.projects),
        }
        filter.and_contains("w.name", wanted.search.as_deref());
        filter.and_contains(
            "w.name || w.triggers || w.trigger_names",
            wanted.trigger_search.as_deref().map(str::to_lowercase).as_deref(),
        );
        filter.and_contains("w.trigger_kinds", wanted.trigger_kind.as_deref());
        // The next two conditions only let the database use its small indexes.
        if wanted.trigger_kind.as_ref().is_some_and(|kind| kind != "schedule") {
            filter.and("w.trigger_kinds <> '' AND w.trigger_kinds <> '[schedule]'");
        }
        if !wanted.trigger_states.is_empty() && !wanted.trigger_states.contains(&Active) {
            filter.and("w.paused_triggers + w.stopped_triggers + w.ended_triggers > 0");
        }
        if wanted.held {
            filter.and("w.id IN (SELECT id FROM workflows WHERE hold IS NOT NULL OR paused = 1)");
        }
        let counts = [
            (&[Active][..], "active"),
            (&[Paused], "paused"),
            (&[Disabled, NeedsAttention], "stopped"),
            (&[Ended], "ended"),
        ];
        let counts = counts
            .iter()
            .filter(|(states, _)| states.iter().any(|state| wanted.trigger_states.contains(state)));
        let counts: Vec<_> = counts.map(|(_, count)| format!("w.{count}_triggers")).collect();
        if !counts.is_empty() {
            filter.and(format!("{} > 0", counts.join(" + ")));
        }
        let most = filter.param(limit + 1);
        let found = self.all(
            &format!("{SELECT} {filter} ORDER BY w.name LIMIT {most}"),
            &filter.params,
            stored_or_stand_in,
        )?;
        Ok(Page::of(found, limit, |last| last.state.name.clone()))
    }

    /// The triggers that run next, soonest first.
    pub fn next_triggers(
        &mut self,
        calendars: &Calendars,
        projects: &Projects,
        limit: usize,
    ) -> Result<Vec<TriggerView>> {
        // A workflow wakes no later than its next slot, but also for other things.
        const SPARE: usize = 50;
        let mut filter = Filter::default();
        filter.and("s.wake_at IS NOT NULL AND w.active_triggers > 0");
        filter.and_in("w.project", projects);
        let most = filter.param(limit + SPARE);
        let sql = format!("{SELECT} {filter} ORDER BY s.wake_at, s.id LIMIT {most}");
        let waking = self.all(&sql, &filter.params, |row| Ok(stored(row).ok()))?;
        let views = waking
            .iter()
            .flatten()
            .flat_map(|found| found.state.trigger_views(&found.current, calendars));
        let mut next: Vec<_> =
            views.filter(|view| view.next_run.is_some() && view.kind == "schedule").collect();
        next.sort_by_key(|view| view.next_run);
        next.truncate(limit);
        Ok(next)
    }

    /// The projects that have a workflow. The query skips along the index, one project at a time.
    pub fn projects(&mut self) -> Result<BTreeSet<String>> {
        let sql = "SELECT project FROM workflows WHERE project > $1 AND name IS NOT NULL ORDER BY project LIMIT 1";
        let mut projects = BTreeSet::new();
        while let Some(next) =
            self.one(sql, &params![projects.last().map_or("", String::as_str)], |row| row.get(0))?
        {
            projects.insert(next);
        }
        Ok(projects)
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
}
