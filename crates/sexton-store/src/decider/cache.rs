//! Workflows in memory. A copy is used only under the row's lock, and only if its serial matches.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{Phase, Roster, WorkflowId};
use sexton_workflow::Workflow;

use super::row::{Summary, Timing};
use crate::sql::Row;
use crate::{Db, Result, params};

/// Beyond this many workflows, only those with a step running are kept.
const CAPACITY: usize = 1_000;
/// Beyond this many runs, a workflow's are read again when they are needed.
const MOST_RUNS: usize = 2_000;
/// An idle workflow is kept if it is due within this time.
const SOON: SignedDuration = SignedDuration::from_secs(5);
const PREPARED_AT_ONCE: usize = 500;

pub(super) struct Entry {
    pub roster: Roster,
    pub serial: i64,
    /// What its row's other columns hold, so that only those that change are written.
    pub timing: Timing,
    pub summary: Option<Summary>,
    is_open: bool,
}

impl Entry {
    fn is_wanted_soon(&self, now: Timestamp) -> bool {
        let state = &self.roster.state;
        let waits = state.starved_since.is_some() || state.waits_for.is_some();
        waits || state.count(&Phase::STARTED) > 0 || state.wake_at.is_some_and(|at| at < now + SOON)
    }
}

/// What locking a row reads of it.
pub(super) struct Locked {
    pub id: WorkflowId,
    serial: i64,
    pub timing: Timing,
}

impl Locked {
    pub const COLUMNS: &str = "id, serial, wake_at, starved_since";

    pub fn read(row: &Row<'_>) -> Result<Self> {
        let timing = Timing { wake_at: row.get(2)?, starved_since: row.get(3)? };
        Ok(Self { id: row.get(0)?, serial: row.get(1)?, timing })
    }
}

#[derive(Default)]
pub(super) struct Cache {
    pub entries: HashMap<WorkflowId, Box<Entry>>,
    /// The workflows that the current pass has locked.
    pub open: Vec<WorkflowId>,
    /// How far along the index of wake-ups it has loaded ahead.
    prepared: Option<(Timestamp, WorkflowId)>,
}

impl Cache {
    pub fn is_open(&self, id: WorkflowId) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.is_open)
    }

    /// `None` unless the workflow exists and this pass has locked it.
    pub fn open_entry(&mut self, id: WorkflowId) -> Option<&mut Entry> {
        self.entries.get_mut(&id).map(|entry| &mut **entry).filter(|entry| entry.is_open)
    }

    /// Makes sure of a current copy of each locked row that is not deleted, and adds it to `blame`.
    /// If one cannot be read, `blame` is left holding that one alone.
    pub fn open(
        &mut self,
        db: &mut Db,
        locked: &[Locked],
        blame: &mut Vec<WorkflowId>,
    ) -> Result<()> {
        // The copy of a workflow that is open already is ahead of its row.
        let is_current = |row: &&Locked| {
            self.entries.get(&row.id).is_some_and(|kept| kept.is_open || kept.serial == row.serial)
        };
        let stale: Vec<_> =
            locked.iter().filter(|row| !is_current(row)).map(|row| row.id).collect();
        self.load(db, &stale, |id| *blame = vec![id])?;
        for row in locked {
            if let Some(entry) = self.entries.get_mut(&row.id).filter(|entry| !entry.is_open) {
                (entry.is_open, entry.timing) = (true, row.timing);
                self.open.push(row.id);
                blame.push(row.id);
            }
        }
        Ok(())
    }

    fn load(
        &mut self,
        db: &mut Db,
        ids: &[WorkflowId],
        mut unreadable: impl FnMut(WorkflowId),
    ) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        ids.iter().for_each(|id| drop(self.entries.remove(id)));
        let sql = "SELECT s.id, s.serial, w.name, s.state, d.body FROM states s JOIN workflows w ON w.id = s.id
            LEFT JOIN definitions d ON d.workflow_id = w.id AND d.revision = w.revision WHERE s.id = ANY($1)";
        db.each(sql, &params![ids], |row| {
            let id = row.get(0)?;
            let entry = read_entry(id, row).inspect_err(|_| unreadable(id))?;
            self.entries.insert(id, entry);
            Ok(())
        })
    }

    /// Ends a pass. If it did not commit, what it changed in memory is void.
    pub fn close(&mut self, committed: bool, now: Timestamp) {
        for id in self.open.drain(..) {
            let crowded = self.entries.len() > CAPACITY;
            let Some(entry) = self.entries.get_mut(&id) else { continue };
            let state = &entry.roster.state;
            let kept = state.count(&Phase::STARTED) > 0 || (!crowded && entry.is_wanted_soon(now));
            if !committed || state.draft.revision == 0 || !kept {
                self.entries.remove(&id);
                continue;
            }
            entry.is_open = false;
            entry.roster.stored(drop);
            if entry.roster.loaded_runs() > MOST_RUNS {
                entry.roster.unload();
            }
        }
    }

    pub fn prepare(&mut self, db: &mut Db, until: Timestamp) -> Result<bool> {
        if self.entries.len() >= CAPACITY {
            return Ok(false);
        }
        let (at, id) = self.prepared.filter(|(at, _)| *at <= until).unwrap_or((Timestamp::MIN, 0));
        let sql = "SELECT wake_at, id FROM states WHERE wake_at IS NOT NULL AND (wake_at, id) > ($1, $2) AND wake_at <= $3
            ORDER BY wake_at, id LIMIT $4";
        let due = db.all(sql, &params![at, id, until, PREPARED_AT_ONCE], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
        self.prepared = due.last().copied().or(self.prepared);
        let missing: Vec<_> =
            due.iter().map(|(_, id)| *id).filter(|id| !self.entries.contains_key(id)).collect();
        self.load(db, &missing, drop)?;
        Ok(due.len() == PREPARED_AT_ONCE)
    }

    pub fn trim(&mut self, now: Timestamp) {
        self.entries.retain(|_, entry| entry.is_wanted_soon(now));
        self.entries.shrink_to_fit();
    }
}

fn read_entry(id: WorkflowId, row: &Row<'_>) -> Result<Box<Entry>> {
    // A list that is read from JSON has room for four, and most have one large member.
    let mut state = crate::workflows::state(row, 2)?;
    state.triggers.shrink_to_fit();
    let (mut roster, mut summary) = (Roster::new(id, state), None);
    if row.get::<Option<&str>>(4)?.is_some() {
        let mut current: Workflow = row.json(4)?;
        current.steps.shrink_to_fit();
        roster.load_definition(roster.state.current().revision, current.into());
        summary = Summary::of(&roster);
    }
    Ok(Box::new(Entry {
        roster,
        serial: row.get(1)?,
        timing: Timing::default(),
        summary,
        is_open: false,
    }))
}
