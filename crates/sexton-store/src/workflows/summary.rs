//! A workflow's row in `workflows`: the facts from its state by which lists filter it.

use sexton_core::forecast::Links;
use sexton_core::{LoadedWorkflow, TriggerKey, TriggerStatus, WorkflowId, WorkflowState};
use sexton_workflow::{TriggerKind, Workflow};

use super::bracketed;
use super::write::StateWrites;
use crate::db::{BulkKind, bulk};
use crate::{Db, Param, Result, params};

/// How many workflows an upgrade reads at a time.
const CHUNK: usize = 500;

bulk!(pub(super) SUMMARIES: "workflows" ["id", "project", "revision", "runs_on", "triggers", "trigger_kinds",
    "trigger_names", "file", "hold", "paused", "uses_calendars", "has_deadline", "links",
    "active_triggers", "paused_triggers", "stopped_triggers", "ended_triggers",
    "active_schedules", "paused_schedules", "stopped_schedules", "ended_schedules"] BulkKind::Update);

/// What the row is made from. The row is written only when this has changed.
#[derive(PartialEq)]
pub struct Summary {
    /// The project and `runs_on` change only with the revision.
    revision: u32,
    /// Changes whenever a trigger is added.
    last_key: TriggerKey,
    file: Option<String>,
    hold: Option<&'static str>,
    paused: bool,
    uses_calendars: bool,
    has_deadline: bool,
    /// How many triggers are active, paused, stopped and ended.
    triggers: [u32; 4],
    /// The same for schedules alone. None of a paused workflow's counts as active.
    schedules: [u32; 4],
    kinds: [bool; TriggerKind::NAMES.len()],
    /// The triggers' names in lower case, which SQLite knows only for ASCII.
    names: String,
}

impl Summary {
    pub fn of(loaded: &LoadedWorkflow) -> Option<Self> {
        let state = &loaded.state;
        let revision = state.current().revision;
        let current = loaded.loaded_definition(revision)?;
        let mut summary = Self {
            revision,
            last_key: state.last_key,
            file: state.file.as_ref().map(|file| file.path.to_string_lossy().into()),
            hold: state.hold.as_ref().map(|hold| hold.reason.into()),
            paused: state.pause.is_some(),
            uses_calendars: state
                .window
                .as_ref()
                .is_some_and(|window| window.uses_live_calendars()),
            has_deadline: Links::any_deadline(state, current),
            triggers: [0; 4],
            schedules: [0; 4],
            kinds: Default::default(),
            names: String::new(),
        };
        for (trigger, definition) in state.defined(current) {
            summary.uses_calendars |=
                definition.schedule().is_some_and(|schedule| schedule.uses_live_calendars());
            for (has, kind) in summary.kinds.iter_mut().zip(TriggerKind::NAMES) {
                *has |= *kind == <&str>::from(&definition.kind);
            }
            summary.names.extend(definition.name.as_ref().map(|it| bracketed(&it.to_lowercase())));
            let status = trigger.status();
            summary.triggers[counted_as(status)] += 1;
            if matches!(definition.kind, TriggerKind::Schedule(_)) {
                let is_held = summary.paused && status == TriggerStatus::Active;
                summary.schedules
                    [counted_as(if is_held { TriggerStatus::Paused } else { status })] += 1;
            }
        }
        Some(summary)
    }

    /// The values of [`SUMMARIES`].
    pub(super) fn row(&self, loaded: &LoadedWorkflow) -> impl Iterator<Item = Param<'static>> {
        let state = &loaded.state;
        let kinds = TriggerKind::NAMES.iter().zip(self.kinds).filter(|(_, has)| *has);
        let facts = params![
            loaded.id,
            state.project.clone(),
            self.revision,
            state.runs_on.iter().map(|label| bracketed(label)).collect::<String>(),
            state.triggers.iter().map(|trigger| bracketed(&trigger.id)).collect::<String>(),
            kinds.map(|(kind, _)| bracketed(kind)).collect::<String>(),
            self.names.clone(),
            self.file.clone(),
            self.hold,
            self.paused,
            self.uses_calendars,
            self.has_deadline,
            loaded.loaded_definition(self.revision).map(|it| links(state, it)).unwrap_or_default()
        ];
        facts.into_iter().chain(self.triggers.into_iter().chain(self.schedules).map(Param::from))
    }
}

impl Db {
    /// Makes every summary anew, after an upgrade. A workflow that cannot be read keeps its own.
    pub(crate) fn summarise_all(&mut self) -> Result<()> {
        let ids: Vec<WorkflowId> = self.all("SELECT id FROM states", &[], |row| row.get(0))?;
        for ids in ids.chunks(CHUNK) {
            let mut writes = StateWrites::default();
            self.load_states(ids, |_, loaded| {
                if let Ok(loaded) = loaded
                    && let Some(summary) = Summary::of(&loaded.workflow)
                {
                    writes.summary(&loaded.workflow, &summary);
                }
                Ok(())
            })?;
            self.write_decisions(&writes, &[], &[])?.finish(self)?;
        }
        Ok(())
    }
}

/// The position of a status among the four counts: active, paused, stopped and ended.
fn counted_as(status: TriggerStatus) -> usize {
    match status {
        TriggerStatus::Active => 0,
        TriggerStatus::Paused => 1,
        TriggerStatus::Disabled | TriggerStatus::NeedsAttention => 2,
        TriggerStatus::Ended => 3,
    }
}

/// The value of the column `links`.
fn links(state: &WorkflowState, current: &Workflow) -> String {
    Links::in_state(state, current).tags().iter().map(|tag| bracketed(tag)).collect()
}
