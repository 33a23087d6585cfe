//! The stored [`ClockHistory`], and the writes that undo a jump of the clock.

use jiff::Timestamp;
use sexton_core::{ClockHistory, Rewind, RunId};

use crate::db::json;
use crate::runs::purge::CHUNK;
use crate::runs::{RUN, read_run};
use crate::{Concerned, Db, Error, Result, params};

impl Db {
    /// Locks and reads the history. `None` if there is none yet, or if it cannot be read.
    pub fn lock_clock_history(&mut self) -> Result<Option<ClockHistory>> {
        Ok(self
            .one("SELECT body FROM clock FOR UPDATE", &[], |row| Ok(row.json(0).ok()))?
            .flatten())
    }

    pub fn set_clock_history(&mut self, history: &ClockHistory) -> Result<()> {
        let sql =
            "INSERT INTO clock VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET body = excluded.body";
        self.execute(sql, &[json(history)?]).map(drop)
    }

    /// The time by which to judge the age of history: the earlier of this machine's clock and the
    /// database's, less any jump ahead that is still in doubt.
    pub fn trusted_time(&mut self) -> Result<Timestamp> {
        let now = self.time()?.min(Timestamp::now());
        let stored = self.one("SELECT body FROM clock", &[], |row| row.json::<ClockHistory>(0))?;
        Ok(stored.map_or_else(|| self.first_clock_history(now), Ok)?.trusted(now))
    }

    /// A database of format 1 has no history of its clock, but its newest run shows how far it came.
    pub fn first_clock_history(&mut self, now: Timestamp) -> Result<ClockHistory> {
        let newest = self.one("SELECT max(scheduled_for) FROM runs", &[], |row| row.get(0))?;
        Ok(ClockHistory::beginning(Option::flatten(newest).unwrap_or(now)))
    }

    /// Undoes a jump of the clock in everything but the workflows' states and waiting runs. It makes
    /// every workflow due, and the core rewinds those at their next decision.
    pub fn rewind(&mut self, jumped_at: Timestamp, now: Timestamp) -> Result<()> {
        self.advance_epoch()?;
        let epoch = self.epoch()?;
        self.change_setting(|rewind: &mut Option<Rewind>| {
            Ok::<_, Error>(rewind.replace(Rewind { epoch, jumped_at, corrected_at: now }))
        })?;
        self.wake_workflows(Concerned::All, now)?;
        self.drop_unstarted_slots(jumped_at, now)?;
        for sql in [
            "UPDATE signals SET wake_at = $1 WHERE wake_at > $1",
            "UPDATE outbox SET wake_at = $1 WHERE wake_at > $1",
            "UPDATE outbox SET first_try_at = $1 WHERE first_try_at > $1",
            "UPDATE turns SET rests_until = $1 WHERE rests_until > $1",
            "UPDATE turns SET busy_until = $1 WHERE busy_until > $1",
            "UPDATE turns SET leased_until = $1 WHERE leased_until > $1",
            "UPDATE notifications SET at = $1, first_at = $1 WHERE at > $1",
        ] {
            self.execute(sql, &params![now])?;
        }
        // The jump began a new billing period. Setting an allowance counts its period again.
        self.redate_ledger(now)?;
        for account in self.accounts()? {
            self.set_allowance(account.project.as_deref(), account.allowance, now)?;
        }
        Ok(())
    }

    /// Deletes the records of the slots that were missed or turned away under the wrong clock, so
    /// that those slots come when they are really due.
    fn drop_unstarted_slots(&mut self, jumped_at: Timestamp, now: Timestamp) -> Result<()> {
        let sql = format!(
            "SELECT {RUN} FROM runs WHERE scheduled_for >= $1 AND slot IS NOT NULL AND phase IS NULL"
        );
        let mut unstarted: Vec<RunId> = Vec::new();
        self.each(&sql, &params![jumped_at], |row| {
            let run = read_run(row).ok();
            let run = run.filter(|run| run.started_at.is_none() && run.created_at > now);
            unstarted.extend(run.map(|run| run.id));
            Ok(())
        })?;
        unstarted.chunks(CHUNK).try_for_each(|runs| self.delete_runs(runs).map(drop))
    }
}
