//! The second part of a pass: workflows that are due, lack a worker, or have just been woken.

use jiff::Timestamp;

use sexton_core::WorkflowId;

use super::cache::Locked;
use super::pass::Work;
use super::{PassScope, Reserve};
use crate::sql::Filter;
use crate::{Result, params};

/// The condition that a workflow lacks a worker, and that a node with these labels may give it one.
pub(super) fn can_serve<'a>(
    filter: &mut Filter<'a>,
    labels: &[String],
    shut_out: &'a [WorkflowId],
) -> String {
    let (shut_out, labelled) = (filter.param(shut_out), crate::nodes::has_labels(filter, labels));
    format!("starved_since IS NOT NULL AND NOT (id + 0 = ANY({shut_out})) AND {labelled}")
}

/// The workflows that may have none of the `free` workers, as only the reserve is left.
pub(super) fn shut_out(reserve: Option<Reserve<'_>>, free: usize) -> Vec<WorkflowId> {
    let in_use = reserve.filter(|reserve| (1..=reserve.workers).contains(&free));
    in_use.map(|reserve| reserve.running.keys().copied().collect()).unwrap_or_default()
}

impl Work<'_> {
    /// How many of the free workers a workflow may have.
    pub(super) fn workers_for(&self, id: WorkflowId) -> usize {
        let free = self.node.workers;
        let Some(reserve) = self.batch.reserve else { return free };
        match free.saturating_sub(reserve.workers) {
            0 if !reserve.running.contains_key(&id) && !self.served.contains(&id) => free.min(1),
            spare => spare,
        }
    }

    /// Decides the workflows that are due or lack a worker, those that have waited longest first.
    pub(super) fn take_due(&mut self, due: bool, starved: bool) -> Result<()> {
        let for_workers = self.node.workers.min(self.room);
        let most = if self.batch.scope == PassScope::All { self.room } else { for_workers };
        let mut found = Vec::new();
        if due && most > 0 {
            let sql = format!(
                "SELECT {} FROM states WHERE wake_at <= $1 ORDER BY wake_at, id LIMIT $2 FOR UPDATE SKIP LOCKED",
                Locked::COLUMNS
            );
            found = self.archive.db.all(&sql, &params![self.batch.now, most], |row| {
                Ok((row.get::<Timestamp>(2)?, Locked::read(row)?))
            })?;
            self.cache.expect(&found);
        }
        if starved && for_workers > 0 {
            let shut_out = shut_out(self.batch.reserve, self.node.workers);
            let mut filter = Filter::default();
            let starved = can_serve(&mut filter, self.node.labels, &shut_out);
            let limit = filter.param(for_workers);
            let sql = format!(
                "SELECT {} FROM states WHERE {starved} ORDER BY starved_since, id LIMIT {limit} FOR UPDATE SKIP LOCKED",
                Locked::COLUMNS
            );
            found.extend(
                self.archive
                    .db
                    .all(&sql, &filter.params, |row| Ok((row.get(3)?, Locked::read(row)?)))?,
            );
            found.sort_by_key(|(since, _)| *since);
            found.truncate(most);
        }
        let locked: Vec<_> = found.into_iter().map(|(_, locked)| locked).collect();
        self.cache.open(self.archive.db, &locked, self.suspects)?;
        self.room -= locked.len();
        self.archive
            .expect_runs(locked.iter().filter(|row| row.timing.starved_since.is_none()).count());
        self.node.takes_new_runs = true;
        for (position, row) in locked.iter().enumerate() {
            let share = self.node.workers.div_ceil(locked.len() - position);
            self.decide(row.id, share, [].into_iter())?;
        }
        Ok(())
    }

    /// Decides the workflows that this pass has woken, so that a wait list moves by more than one
    /// place in a commit. Those that it does not get to are woken in the database.
    pub(super) fn take_woken(&mut self) -> Result<()> {
        for _ in 0..self.room {
            let Some(&id) = self.pending.wake.first().filter(|_| self.node.workers > 0) else {
                break;
            };
            if !self.cache.is_open(id) {
                self.lock(&[id], "FOR UPDATE SKIP LOCKED")?;
                self.archive.expect_runs(0);
            }
            self.pending.wake.retain(|other| *other != id);
            self.decide(id, self.node.workers, [].into_iter())?;
        }
        Ok(())
    }
}
