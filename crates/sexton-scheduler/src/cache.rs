//! Keeps workflows in memory between passes.
//!
//! A copy is used only under the lock on its row, and only if the row's serial is still the same.
//! So it does not matter what other nodes have written. A pass that fails drops every copy that it
//! has locked, as it may have changed them.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{LoadedWorkflow, Phase, Run, WorkflowId};
use sexton_store::{Db, LoadedState, LockedState, Result, Summary, Timing};

use crate::Suspects;
use crate::prefetch::Prefetcher;

/// Beyond this many workflows, only those with a step running are kept.
const CAPACITY: usize = 4_000;
/// A workflow with more runs in memory forgets them, and reads them again as it needs them.
const MAX_RUNS: usize = 2_000;
/// An idle workflow is kept if it is due within this time.
const SOON: SignedDuration = SignedDuration::from_secs(5);

pub(crate) struct Entry {
    pub loaded: LoadedWorkflow,
    pub serial: i64,
    /// What is stored now, so that the timing and the summary are written only when they change.
    pub timing: Timing,
    pub summary: Option<Summary>,
    /// Whether the current pass has locked it.
    is_open: bool,
}

impl Entry {
    pub fn new(LoadedState { workflow, serial }: LoadedState) -> Box<Self> {
        let (summary, timing) = (Summary::of(&workflow), Timing::default());
        Box::new(Self { loaded: workflow, serial, timing, summary, is_open: false })
    }

    /// Whether a report is to come. Runs that only wait may be many, and are not kept in memory.
    fn is_executing(&self) -> bool {
        self.loaded.state.count(&Phase::STARTED) > 0 && self.loaded.runs().any(Run::is_executing)
    }

    fn is_wanted_soon(&self, now: Timestamp) -> bool {
        let state = &self.loaded.state;
        let waits = state.starved_since.is_some() || state.waits_for.is_some();
        waits || self.is_executing() || state.wake_at.is_some_and(|at| at < now + SOON)
    }
}

pub(crate) struct Cache {
    pub entries: HashMap<WorkflowId, Box<Entry>>,
    /// The workflows that the current pass has locked.
    pub open: Vec<WorkflowId>,
    pub prefetcher: Prefetcher,
}

impl Cache {
    pub fn new(prefetcher: Prefetcher) -> Self {
        Self { entries: HashMap::default(), open: Vec::new(), prefetcher }
    }

    /// Takes over the prefetched copies of these due workflows, which are in order of wake-up.
    pub fn take_prefetched(&mut self, due: &[LockedState]) {
        let place = |row: &LockedState| (row.timing.wake_at.unwrap_or_default(), row.id);
        let Some(last) = due.last() else { return };
        let mut ready = self.prefetcher.take_through(place(last), due.len());
        for row in due {
            if let Some(entry) = ready.remove(&place(row)) {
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

    /// Opens locked workflows for this pass, and loads those that have no current copy. A workflow
    /// that cannot be read becomes the known suspect.
    pub fn open(
        &mut self,
        db: &mut Db,
        locked: &[LockedState],
        suspects: &mut Suspects,
    ) -> Result<()> {
        // The copy of a workflow that is open already is ahead of its row.
        let is_current = |row: &&LockedState| {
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
        db.load_states(ids, |id, state| {
            self.entries.insert(id, Entry::new(state.inspect_err(|_| unreadable(id))?));
            Ok(())
        })
    }

    /// Ends a pass. If it did not commit, the copies that it opened are dropped.
    pub fn close(&mut self, committed: bool, now: Timestamp) {
        for id in self.open.drain(..) {
            let crowded = self.entries.len() > CAPACITY;
            let Some(entry) = self.entries.get_mut(&id) else { continue };
            let state = &entry.loaded.state;
            let kept = entry.is_executing() || (!crowded && entry.is_wanted_soon(now));
            if !committed || !state.exists() || !kept {
                self.entries.remove(&id);
                continue;
            }
            entry.is_open = false;
            entry.loaded.stored(drop);
            if entry.loaded.loaded_runs() > MAX_RUNS {
                entry.loaded.unload();
            }
        }
    }

    pub fn trim(&mut self, now: Timestamp) {
        self.entries.retain(|_, entry| entry.is_wanted_soon(now));
        self.entries.shrink_to_fit();
        self.prefetcher.take_through((now - SOON, 0), 0);
    }
}
