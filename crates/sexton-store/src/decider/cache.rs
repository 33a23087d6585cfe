//! Workflows in memory. A copy is used only under the row's lock, and only if its serial matches.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{LoadedWorkflow, Phase, WorkflowId};
use sexton_workflow::Workflow;

use super::Suspects;
use super::row::{Summary, Timing};
use super::scout::Prefetcher;
use crate::sql::Row;
use crate::{Db, Result, params};

/// Beyond this many workflows, only those with a step running are kept.
const CAPACITY: usize = 4_000;
/// Beyond this many runs, a workflow's are read again when they are needed.
const MOST_RUNS: usize = 2_000;
/// An idle workflow is kept if it is due within this time.
const SOON: SignedDuration = SignedDuration::from_secs(5);

pub(super) struct Entry {
    pub loaded: LoadedWorkflow,
    pub serial: i64,
    /// What its row's other columns hold, so that only those that change are written.
    pub timing: Timing,
    pub summary: Option<Summary>,
    is_open: bool,
}

impl Entry {
    pub const SELECT: &str = "SELECT s.id, s.serial, w.name, s.state, d.body, s.wake_at
        FROM states s CROSS JOIN workflows w
        LEFT JOIN definitions d ON d.workflow_id = w.id AND d.revision = w.revision WHERE w.id = s.id AND";

    pub fn read(row: &Row<'_>) -> Result<Box<Self>> {
        // A list that is read from JSON has room for four, and most have one large member.
        let mut state = crate::workflows::state(row, 2)?;
        state.triggers.shrink_to_fit();
        let (mut loaded, mut summary) = (LoadedWorkflow::new(row.get(0)?, state), None);
        if row.get::<Option<&str>>(4)?.is_some() {
            let mut current: Workflow = row.json(4)?;
            current.steps.shrink_to_fit();
            loaded.load_definition(loaded.state.current().revision, current.into());
            summary = Summary::of(&loaded);
        }
        Ok(Box::new(Self {
            loaded,
            serial: row.get(1)?,
            timing: Timing::default(),
            summary,
            is_open: false,
        }))
    }

    fn is_wanted_soon(&self, now: Timestamp) -> bool {
        let state = &self.loaded.state;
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

pub(super) struct Cache {
    pub entries: HashMap<WorkflowId, Box<Entry>>,
    /// The workflows that the current pass has locked.
    pub open: Vec<WorkflowId>,
    pub scout: Prefetcher,
}

impl Cache {
    pub fn new(scout: Prefetcher) -> Self {
        Self { entries: HashMap::default(), open: Vec::new(), scout }
    }

    /// Takes over what has been loaded ahead of these rows, which are in the order of their turns.
    pub fn expect(&mut self, due: &[(Timestamp, Locked)]) {
        let Some((at, last)) = due.last() else { return };
        let mut ready = self.scout.take_through((*at, last.id), due.len());
        for (at, row) in due {
            if let Some(entry) = ready.remove(&(*at, row.id)) {
                self.entries.entry(row.id).or_insert(entry);
            }
        }
    }

    pub fn is_open(&self, id: WorkflowId) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.is_open)
    }

    /// `None` unless the workflow exists and this pass has locked it.
    pub fn open_entry(&mut self, id: WorkflowId) -> Option<&mut Entry> {
        self.entries.get_mut(&id).map(|entry| &mut **entry).filter(|entry| entry.is_open)
    }

    /// Makes sure of a current copy of each locked row that is not deleted. One that cannot be
    /// read becomes the known suspect.
    pub fn open(&mut self, db: &mut Db, locked: &[Locked], suspects: &mut Suspects) -> Result<()> {
        // The copy of a workflow that is open already is ahead of its row.
        let is_current = |row: &&Locked| {
            self.entries.get(&row.id).is_some_and(|kept| kept.is_open || kept.serial == row.serial)
        };
        let stale: Vec<_> =
            locked.iter().filter(|row| !is_current(row)).map(|row| row.id).collect();
        self.load(db, &stale, |id| *suspects = Suspects::Known(id))?;
        for row in locked {
            if let Some(entry) = self.entries.get_mut(&row.id).filter(|entry| !entry.is_open) {
                (entry.is_open, entry.timing) = (true, row.timing);
                self.open.push(row.id);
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
        db.each(&format!("{} s.id = ANY($1)", Entry::SELECT), &params![ids], |row| {
            let id = row.get(0)?;
            let entry = Entry::read(row).inspect_err(|_| unreadable(id))?;
            self.entries.insert(id, entry);
            Ok(())
        })
    }

    /// Ends a pass. If it did not commit, what it changed in memory is void.
    pub fn close(&mut self, committed: bool, now: Timestamp) {
        for id in self.open.drain(..) {
            let crowded = self.entries.len() > CAPACITY;
            let Some(entry) = self.entries.get_mut(&id) else { continue };
            let state = &entry.loaded.state;
            let kept = state.count(&Phase::STARTED) > 0 || (!crowded && entry.is_wanted_soon(now));
            if !committed || state.draft.revision == 0 || !kept {
                self.entries.remove(&id);
                continue;
            }
            entry.is_open = false;
            entry.loaded.stored(drop);
            if entry.loaded.loaded_runs() > MOST_RUNS {
                entry.loaded.unload();
            }
        }
    }

    pub fn trim(&mut self, now: Timestamp) {
        self.entries.retain(|_, entry| entry.is_wanted_soon(now));
        self.entries.shrink_to_fit();
        self.scout.take_through((now - SOON, 0), 0);
    }
}
