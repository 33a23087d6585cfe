//! Keeps the stored [`ClockHistory`], and undoes a jump of the clock once it has been corrected.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use sexton_core::{ClockHistory, ClockNews, Notice, NoticeKind, Rewind, RunId};

use super::{Decider, Failure, Suspects};
use crate::purge::CHUNK;
use crate::runs::{RUN, read_run};
use crate::sql::json;
use crate::{Concerned, Db, Error, Result, params};

/// The least time between two looks at a clock that stays off.
const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Watch {
    history: Option<ClockHistory>,
    looked: Option<Instant>,
}

impl Decider {
    /// Notes a reading of the clock, if one is due. Call it before a pass at `now`, and make no pass
    /// if it fails. Returns the notice that it has stored, if the clock has gone back.
    pub fn watch_clock(&mut self, now: Timestamp) -> Result<Option<(String, Notice)>, Failure> {
        let Watch { history, looked } = &self.clock;
        let is_urgent = history.as_ref().is_none_or(|history| history.is_after_gap(now));
        let is_due = history.as_ref().is_some_and(|history| history.is_due(now))
            && looked.is_none_or(|at| at.elapsed() >= LOOK_EVERY);
        if !is_urgent && !is_due {
            return Ok(None);
        }
        self.clock.looked = Some(Instant::now());
        match self.note_clock(now) {
            Ok(notice) => Ok(notice),
            Err(error) if is_urgent => Err(Failure {
                error,
                suspects: Suspects::Nobody,
                in_doubt: self.in_doubt.is_some(),
            }),
            // The pass that follows reports a database that does not work.
            Err(_) => Ok(None),
        }
    }

    /// Notes a reading of the clock, whether or not one is due.
    pub fn note_clock(&mut self, now: Timestamp) -> Result<Option<(String, Notice)>> {
        let (history, notice) =
            self.store.with_writer(|db| db.transaction(|db| self.store_reading(db, now)))?;
        self.clock.history = Some(history);
        Ok(notice)
    }

    fn store_reading(
        &self,
        db: &mut Db,
        now: Timestamp,
    ) -> Result<(ClockHistory, Option<(String, Notice)>)> {
        db.check_format()?;
        let stored =
            db.one("SELECT body FROM clock FOR UPDATE", &[], |row| Ok(row.json(0).ok()))?;
        let stored: Option<ClockHistory> = stored.flatten();
        let mut history = stored.clone().map_or_else(|| db.first_clock_history(now), Ok)?;
        // One node whose own clock lags says nothing about the time by which the others decide.
        let is_lagging = history.clone().note(now).is_some()
            && db.nodes()?.len() > 1
            && history.clone().note(db.time()?).is_none();
        let news = if is_lagging { None } else { history.note(now) };
        if stored.as_ref() != Some(&history) {
            let sql = "INSERT INTO clock VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET body = excluded.body";
            db.execute(sql, &[json(&history)?])?;
        }
        let notice = news.map(|news| (String::new(), notice(news, now)));
        if notice.is_some() {
            // Before the rewind, as the store's copy of the settings must hold nothing uncommitted.
            let settings = self.store.settings(db)?;
            if let Some(ClockNews::Corrected { jumped_at, .. }) = news {
                db.rewind(jumped_at, now)?;
            }
            db.add_notices(notice.as_slice(), &settings, now)?;
        }
        Ok((history, notice))
    }
}

fn notice(news: ClockNews, now: Timestamp) -> Notice {
    let (title, body) = match news {
        ClockNews::Corrected { had_reached, .. } => (
            "The clock had jumped ahead, and is back",
            format!(
                "It had reached {had_reached:.0}, and now reads {now:.0}. Schedules go on from now. \
                 A slot that ran under the wrong clock does not run again, and pauses that ended then stay ended."
            ),
        ),
        ClockNews::Behind { had_reached } => (
            "The clock has gone back",
            format!(
                "It had reached {had_reached:.0}, and now reads {now:.0}. \
                 So that no slot runs twice, schedules wait until it has caught up. Check the server's clock."
            ),
        ),
    };
    let (kind, targets) = (NoticeKind::Clock, Vec::new());
    Notice { kind, trigger: None, run: None, title: title.into(), body, targets }
}

impl Db {
    /// The time by which to judge the age of history: the earlier of this machine's clock and the
    /// database's, less any jump ahead that is still in doubt.
    pub fn trusted_time(&mut self) -> Result<Timestamp> {
        let now = self.time()?.min(Timestamp::now());
        let stored = self.one("SELECT body FROM clock", &[], |row| row.json::<ClockHistory>(0))?;
        Ok(stored.map_or_else(|| self.first_clock_history(now), Ok)?.trusted(now))
    }

    /// A database of format 1 has no history of its clock, but its newest run shows how far it came.
    fn first_clock_history(&mut self, now: Timestamp) -> Result<ClockHistory> {
        let newest = self.one("SELECT max(scheduled_for) FROM runs", &[], |row| row.get(0))?;
        Ok(ClockHistory::beginning(Option::flatten(newest).unwrap_or(now)))
    }

    /// Each workflow rewinds its own state at its next decision. This does the rest.
    fn rewind(&mut self, jumped_at: Timestamp, now: Timestamp) -> Result<()> {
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
