//! A workflow's row: its state, and the copies from it that queries need.

use jiff::{SignedDuration, Timestamp};
use sexton_core::{Roster, TriggerStatus};

use super::cache::Cache;
use crate::sql::{BulkKind, Param, json};
use crate::{Db, Result, params};

/// A workflow on a wait list is woken by others, and this often in case such a wake-up was lost.
const WAIT_LIST_POLL: SignedDuration = SignedDuration::from_secs(30);

bulk!(STATES: "workflows" ["id", "serial", "state"] BulkKind::Update);
bulk!(TIMED_STATES: "workflows" ["id", "serial", "state", "wake_at"] BulkKind::Update);
bulk!(STARVED: "workflows" ["id", "starved_since"] BulkKind::Update);
bulk!(SUMMARIES: "workflows" ["id", "project", "revision", "runs_on", "file", "hold", "paused", "uses_calendars",
    "active_triggers", "paused_triggers", "stopped_triggers", "ended_triggers"] BulkKind::Update);

/// The columns of a workflow's row by which it is found when it needs a decision.
#[derive(Clone, Copy, Default)]
pub(super) struct Timing {
    pub wake_at: Option<Timestamp>,
    pub starved_since: Option<Timestamp>,
}

/// The columns of a workflow's row that seldom change.
#[derive(PartialEq)]
pub(super) struct Summary {
    /// The project and `runs_on` change only with it.
    revision: u32,
    file: Option<String>,
    hold: Option<&'static str>,
    paused: bool,
    uses_calendars: bool,
    /// How many triggers are active, paused, stopped and ended.
    triggers: [u32; 4],
}

impl Summary {
    pub fn of(roster: &Roster) -> Option<Self> {
        let state = &roster.state;
        let revision = state.current().revision;
        let current = roster.loaded_definition(revision)?;
        let mut summary = Self {
            revision,
            file: state.file.as_ref().map(|file| file.path.to_string_lossy().into()),
            hold: state.hold.as_ref().map(|hold| hold.reason.into()),
            paused: state.pause.is_some(),
            uses_calendars: state
                .window
                .as_ref()
                .is_some_and(|window| window.uses_live_calendars()),
            triggers: [0; 4],
        };
        for trigger in &state.triggers {
            let Some(definition) = trigger.definition(current) else { continue };
            summary.uses_calendars |=
                definition.schedule().is_some_and(|schedule| schedule.uses_live_calendars());
            summary.triggers[match trigger.status() {
                TriggerStatus::Active => 0,
                TriggerStatus::Paused => 1,
                TriggerStatus::Disabled | TriggerStatus::NeedsAttention => 2,
                TriggerStatus::Ended => 3,
            }] += 1;
        }
        Some(summary)
    }

    fn row<'a>(&self, roster: &'a Roster) -> [Param<'a>; 12] {
        let runs_on: String =
            roster.state.runs_on.iter().map(|label| format!("[{label}]")).collect();
        let Self {
            revision,
            ref file,
            hold,
            paused,
            uses_calendars,
            triggers: [active, resting, stopped, ended],
        } = *self;
        params![
            roster.id,
            &roster.state.project,
            revision,
            runs_on,
            file.clone(),
            hold,
            paused,
            uses_calendars,
            active,
            resting,
            stopped,
            ended
        ]
    }
}

/// Returns whether a workflow has come to lack a worker, which another node may have.
pub(super) fn write_workflows(db: &mut Db, cache: &mut Cache, now: Timestamp) -> Result<bool> {
    let (mut states, mut timed, mut starved, mut summaries) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut newly_starved = false;
    for id in &cache.open {
        let Some(entry) = cache.entries.get_mut(id) else { continue };
        let state = &entry.roster.state;
        if state.draft.revision == 0 {
            db.bury(*id)?;
            continue;
        }
        entry.serial += 1;
        let row = [(*id).into(), entry.serial.into(), json(state)?];
        let poll = state.waits_for.as_ref().map(|_| now + WAIT_LIST_POLL);
        let wake_at = state.wake_at.into_iter().chain(poll).min();
        // An index is rewritten whenever its column is set, even to the value that it has.
        if wake_at == entry.timing.wake_at {
            states.extend(row);
        } else {
            timed.extend(row.into_iter().chain([wake_at.into()]));
        }
        if state.starved_since != entry.timing.starved_since {
            newly_starved |= entry.timing.starved_since.is_none();
            starved.extend(params![*id, state.starved_since]);
        }
        let summary = Summary::of(&entry.roster);
        if summary != entry.summary {
            summaries.push(*id);
            entry.summary = summary;
        }
    }
    let summaries = summaries.iter().filter_map(|id| {
        let entry = cache.entries.get(id)?;
        Some(entry.summary.as_ref()?.row(&entry.roster))
    });
    db.bulk(&SUMMARIES, &summaries.flatten().collect::<Vec<_>>())?;
    db.bulk(&STARVED, &starved)?;
    db.bulk(&STATES, &states)?;
    db.bulk(&TIMED_STATES, &timed)?;
    Ok(newly_starved)
}
