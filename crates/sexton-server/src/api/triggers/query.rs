//! Finds the triggers that a filter selects, a page at a time.

use std::sync::Arc;

use serde::Deserialize;
use sexton_core::{TriggerState, TriggerStatus, TriggerView};
use sexton_store::{Db, Page, StoredWorkflow, WorkflowFilter};
use sexton_workflow::{TriggerKind, stored_name};
use utoipa::IntoParams;

use super::TriggerViews;
use crate::access::Caller;
use crate::error::Error;

const MAX_WORKFLOWS_AT_ONCE: usize = 1024;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TriggerQuery {
    pub workflow: Option<String>,
    pub project: Option<String>,
    /// Text to find in the workflow's name, or in the trigger's name or id.
    pub search: Option<String>,
    /// `schedule`, `webhook`, `monitor` or `after`.
    pub kind: Option<String>,
    #[param(inline)]
    pub state: Option<TriggerStatus>,
}

pub(super) fn check_kind(kind: &str) -> Result<(), Error> {
    if TriggerKind::NAMES.contains(&kind) {
        return Ok(());
    }
    Err(Error::invalid("kind", format!("`{kind}` is not one of {}", TriggerKind::NAMES.join(", "))))
}

/// A workflow's name and a trigger's id.
type Cursor = (String, String);

/// One trigger of a workflow.
pub struct Selected {
    pub workflow: Arc<StoredWorkflow>,
    index: usize,
}

impl Selected {
    pub fn trigger(&self) -> &TriggerState {
        &self.workflow.state.triggers[self.index]
    }

    pub fn view(&self, views: &TriggerViews) -> Option<TriggerView> {
        views.one(&self.workflow, self.trigger())
    }

    fn place(&self) -> (&String, &String) {
        (&self.workflow.state.name, &self.trigger().id)
    }
}

impl TriggerQuery {
    pub fn page(
        &self,
        db: &mut Db,
        caller: &Caller,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<Page<Selected, Cursor>, Error> {
        self.kind.as_deref().map_or(Ok(()), check_kind)?;
        // The workflow in which the last page ended may have more triggers.
        let resumed = after.as_ref().map(|(workflow, _)| workflow.clone());
        let mut cursor = self.workflow.as_deref().map(stored_name).or(resumed);
        let (filter, mut found) = (self.filter(caller), Vec::new());
        if let Some(name) = &cursor {
            let first =
                db.listed_workflow(name)?.filter(|it| filter.projects.contains(&it.state.project));
            found.extend(first.into_iter().flat_map(|stored| self.triggers_of(stored)));
            found.retain(|it| after.as_ref().is_none_or(|(name, id)| it.place() > (name, id)));
        }
        let (mut at_once, mut more) = (limit + 1, self.workflow.is_none());
        while more && found.len() <= limit {
            let page = db.workflows(&filter, cursor.as_deref(), at_once)?;
            found.extend(page.items.into_iter().flat_map(|stored| self.triggers_of(stored)));
            (more, cursor) = (page.next.is_some(), page.next);
            at_once = (at_once * 2).min(MAX_WORKFLOWS_AT_ONCE);
        }
        let cursor = |last: &Selected| (last.place().0.clone(), last.place().1.clone());
        Ok(Page::of(found, limit, cursor))
    }

    fn filter(&self, caller: &Caller) -> WorkflowFilter {
        use TriggerStatus::*;
        let every_state = || vec![Active, Paused, Disabled, NeedsAttention, Ended];
        WorkflowFilter {
            projects: caller.projects_within(self.project.as_deref()),
            trigger_search: self.search.clone(),
            trigger_kind: self.kind.clone(),
            trigger_states: self.state.map_or_else(every_state, |state| vec![state]),
            ..WorkflowFilter::default()
        }
    }

    /// The workflow's triggers that the filter selects, in order of id.
    fn triggers_of(&self, stored: StoredWorkflow) -> Vec<Selected> {
        let workflow = Arc::new(stored);
        let search = self.search.as_deref().map(str::to_lowercase);
        let is_wanted = |trigger: &TriggerState| {
            if let Some(unreadable) = &workflow.unreadable {
                let is_wanted = |kind| self.kind.as_ref().is_none_or(|wanted| wanted == kind);
                return !trigger.removed
                    && unreadable.trigger_kinds.iter().any(is_wanted)
                    && self.state.is_none_or(|state| state == TriggerStatus::NeedsAttention);
            }
            let Some(definition) = trigger.definition(&workflow.current) else { return false };
            let names = [Some(&workflow.state.name), Some(&trigger.id), definition.name.as_ref()];
            let has =
                |part: &str| names.iter().flatten().any(|it| it.to_lowercase().contains(part));
            self.kind.as_deref().is_none_or(|kind| kind == <&str>::from(&definition.kind))
                && search.as_deref().is_none_or(has)
                && self.state.is_none_or(|state| state == trigger.status())
        };
        let wanted = workflow.state.triggers.iter().enumerate().filter(|(_, it)| is_wanted(it));
        let mut selected: Vec<_> =
            wanted.map(|(index, _)| Selected { workflow: workflow.clone(), index }).collect();
        selected.sort_by(|a, b| a.trigger().id.cmp(&b.trigger().id));
        selected
    }
}
