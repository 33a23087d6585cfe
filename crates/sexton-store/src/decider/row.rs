//! A workflow's two rows: its state, and the copies from it that queries need.

use jiff::{SignedDuration, Timestamp};
use sexton_core::{LoadedWorkflow, TriggerKey, TriggerStatus, WorkflowId, earlier};
use sexton_workflow::TriggerKind;

use super::cache::Cache;
use crate::sql::{BulkKind, Param, Write, bulk, json};
use crate::workflows::bracketed;
use crate::{Result, params};

/// A workflow on a wait list is woken by others, and this often in case such a wake-up was lost.
const WAIT_LIST_POLL: SignedDuration = SignedDuration::from_secs(30);

bulk!(STATES: "states" ["id", "serial", "state"] BulkKind::Update);
bulk!(TIMED_STATES: "states" ["id", "serial", "state", "wake_at", "starved_since"] BulkKind::Update);
bulk!(SUMMARIES: "workflows" ["id", "project", "revision", "runs_on", "triggers", "trigger_kinds",
    "file", "hold", "paused", "uses_calendars", "active_triggers", "paused_triggers", "stopped_triggers", "ended_triggers"] BulkKind::Update);

/// The columns of `states` by which a workflow is found when it needs a decision.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Timing {
    pub wake_at: Option<Timestamp>,
    pub starved_since: Option<Timestamp>,
}

/// What a row of `workflows` is made from.
#[derive(PartialEq)]
pub(super) struct Summary {
    /// The project and `runs_on` change only with it.
    revision: u32,
    /// Changes whenever a trigger is added.
    last_key: TriggerKey,
    file: Option<String>,
    hold: Option<&'static str>,
    paused: bool,
    uses_calendars: bool,
    /// How many triggers are active, paused, stopped and ended.
    triggers: [u32; 4],
    kinds: [bool; TriggerKind::NAMES.len()],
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
            triggers: [0; 4],
            kinds: Default::default(),
        };
        for trigger in &state.triggers {
            let Some(definition) = trigger.definition(current) else { continue };
            summary.uses_calendars |=
                definition.schedule().is_some_and(|schedule| schedule.uses_live_calendars());
            for (has, kind) in summary.kinds.iter_mut().zip(TriggerKind::NAMES) {
                *has |= *kind == <&str>::from(&definition.kind);
            }
            summary.triggers[match trigger.status() {
                TriggerStatus::Active => 0,
                TriggerStatus::Paused => 1,
                TriggerStatus::Disabled | TriggerStatus::NeedsAttention => 2,
                TriggerStatus::Ended => 3,
            }] += 1;
        }
        Some(summary)
    }

    fn row(&self, loaded: &LoadedWorkflow) -> [Param<'static>; 14] {
        let state = &loaded.state;
        let [active, paused, stopped, ended] = self.triggers;
        let kinds = TriggerKind::NAMES.iter().zip(self.kinds).filter(|(_, has)| *has);
        params![
            loaded.id,
            state.project.clone(),
            self.revision,
            state.runs_on.iter().map(|label| bracketed(label)).collect::<String>(),
            state.triggers.iter().map(|trigger| bracketed(&trigger.id)).collect::<String>(),
            kinds.map(|(kind, _)| bracketed(kind)).collect::<String>(),
            self.file.clone(),
            self.hold,
            self.paused,
            self.uses_calendars,
            active,
            paused,
            stopped,
            ended
        ]
    }
}

/// What a pass writes of the workflows that it has opened.
#[derive(Default)]
pub(super) struct WorkflowRows {
    states: Vec<Param<'static>>,
    timed: Vec<Param<'static>>,
    summaries: Vec<Param<'static>>,
    pub deleted: Vec<WorkflowId>,
    /// Those, and the ones whose summary changes.
    pub recounted: Vec<WorkflowId>,
    /// Whether a workflow has come to lack a worker, which another node may have.
    pub newly_starved: bool,
}

impl WorkflowRows {
    pub fn of(cache: &mut Cache, now: Timestamp) -> Result<Self> {
        let mut rows = Self::default();
        rows.states.reserve(cache.open.len() * STATES.columns.len());
        rows.timed.reserve(cache.open.len() * TIMED_STATES.columns.len());
        for id in &cache.open {
            let Some(entry) = cache.entries.get_mut(id) else { continue };
            let state = &entry.loaded.state;
            if state.draft.revision == 0 {
                rows.deleted.push(*id);
                rows.recounted.push(*id);
                continue;
            }
            entry.serial += 1;
            let row = [(*id).into(), entry.serial.into(), json(state)?];
            let poll = state.waits_for.as_ref().map(|_| now + WAIT_LIST_POLL);
            let timing = Timing {
                wake_at: earlier(state.wake_at, poll),
                starved_since: state.starved_since,
            };
            // SQLite rewrites an index whenever its column is set, even to the value that it has.
            if timing == entry.timing {
                rows.states.extend(row);
            } else {
                rows.timed.extend(row);
                rows.timed.extend(params![timing.wake_at, timing.starved_since]);
            }
            rows.newly_starved |=
                entry.timing.starved_since.is_none() && timing.starved_since.is_some();
            let summary = Summary::of(&entry.loaded);
            if summary != entry.summary {
                rows.summaries.extend(summary.iter().flat_map(|it| it.row(&entry.loaded)));
                rows.recounted.push(*id);
                entry.summary = summary;
            }
        }
        Ok(rows)
    }

    pub fn writes(&self) -> [Write<'_>; 3] {
        [(&STATES, &self.states), (&TIMED_STATES, &self.timed), (&SUMMARIES, &self.summaries)]
    }
}
