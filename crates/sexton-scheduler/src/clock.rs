//! Keeps the stored [`ClockHistory`], and undoes a jump of the clock once it has been corrected.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use sexton_core::{ClockHistory, ClockNews, Notice, NoticeKind};
use sexton_store::{Db, Result};

use crate::{Decider, Failure, Suspects};

/// The least time between two looks at a clock that stays off.
const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Watch {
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
        let stored = db.lock_clock_history()?;
        let mut history = stored.clone().map_or_else(|| db.first_clock_history(now), Ok)?;
        // One node whose own clock lags says nothing about the time by which the others decide.
        let is_lagging = history.clone().note(now).is_some()
            && db.nodes()?.len() > 1
            && history.clone().note(db.time()?).is_none();
        let news = if is_lagging { None } else { history.note(now) };
        if stored.as_ref() != Some(&history) {
            db.set_clock_history(&history)?;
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
    Notice::new(NoticeKind::Clock, title.into(), body)
}
