//! Looks at the deadlines every few seconds, on a thread of low priority.
//!
//! - A look reads one consistent snapshot and locks nothing, so it never delays a slot.
//! - Its changes and its notices commit together, and only if no other node has stored a look
//!   meanwhile. So each warning is made once, through crashes too.
//! - A set of workflows that cannot be read or played is logged, and keeps its deadlines as they are.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use sexton_core::forecast::{
    DeadlineRecord, Forecaster, WorkflowSnapshot, lost_deadlines, next_moment,
};
use sexton_core::{Notice, WorkflowId, earlier};
use sexton_store::{Db, DeadlineChange, HistoryCache, Settings, Watched};
use sexton_workflow::Projects;

use crate::app::App;
use crate::error::Error;
use crate::lanes;

/// Looks are a hundred times as far apart as they take, within these bounds.
const INTERVALS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(30));

/// What a look reads, all as of one instant.
struct Snapshot {
    settings: Arc<Settings>,
    last: Option<Timestamp>,
    now: Timestamp,
    sets: Vec<sexton_store::Result<Vec<WorkflowSnapshot>>>,
    was_watched: Watched,
    /// Those of them that still have a deadline.
    watched: Watched,
}

#[derive(Default)]
struct Look {
    changes: Vec<(WorkflowId, DeadlineChange)>,
    notices: Vec<(String, Notice)>,
    next_moment: Option<Timestamp>,
}

pub async fn watch(app: App) {
    let forecaster = Arc::new(Mutex::new(Forecaster::default()));
    let (mut interval, mut is_moment) = (INTERVALS.0, true);
    loop {
        let (shared, forecaster, began) = (app.clone(), forecaster.clone(), Instant::now());
        // Another node's recent look serves as well, unless a deadline is just about due.
        let least_age = if is_moment { Duration::ZERO } else { interval * 3 / 4 };
        let looked = lanes::preview(&app.store, move |_, _| {
            look(&shared, &mut forecaster.lock(), least_age)
        });
        let until_moment = looked.await.unwrap_or_else(|error| {
            tracing::warn!("cannot look at the deadlines: {error}");
            None
        });
        let took = began.elapsed();
        interval = (took * 100).clamp(INTERVALS.0, INTERVALS.1);
        // However many deadlines fall due one after another, looks take a tenth of the time at most.
        let wait = until_moment
            .map_or(interval, |wait| wait.saturating_sub(took).max(took * 10).min(interval));
        is_moment = wait < interval;
        tokio::time::sleep(wait).await;
    }
}

/// A look that finds no deadline stores nothing. A slot may still have passed since it was made.
pub fn looked_until(last_look: Option<Timestamp>, now: Timestamp) -> Timestamp {
    last_look.unwrap_or(now - 2 * INTERVALS.1)
}

/// Returns `None` if the last look is younger than `least_age`, or there is nothing to look at.
fn snapshot(
    app: &App,
    db: &mut Db,
    histories: &mut HistoryCache,
    least_age: Duration,
) -> Result<Option<Snapshot>, Error> {
    let (settings, last, now) = (app.store.settings(db)?, db.last_look()?, db.time()?);
    if last.is_some_and(|last| last <= now && now.duration_since(last).unsigned_abs() < least_age) {
        return Ok(None);
    }
    let since = looked_until(last, now);
    let open = db.open_deadlines(since)?;
    let mut seeds = db.workflows_to_plan(true, &Projects::ALL, usize::MAX >> 1)?;
    let was_watched: Watched = db.setting()?;
    let watched = Watched(seeds.iter().copied().filter(|id| was_watched.0.contains(id)).collect());
    seeds.extend(open.iter().map(|(workflow, _)| *workflow));
    let sets = if seeds.is_empty() {
        Vec::new()
    } else {
        let sets = db.gather(&seeds)?;
        db.snapshots(sets, open, (since, None), histories)?
    };
    let is_idle = last.is_none() && sets.is_empty();
    Ok((!is_idle).then_some(Snapshot { settings, last, now, sets, was_watched, watched }))
}

/// Returns how long after its start the next look must come.
fn look(
    app: &App,
    forecaster: &mut Forecaster,
    least_age: Duration,
) -> Result<Option<Duration>, Error> {
    let read = {
        let mut histories = app.histories.lock();
        app.store.read(|db| db.consistently(|db| snapshot(app, db, &mut histories, least_age)))?
    };
    let Some(Snapshot { settings, last, now, sets, was_watched, mut watched }) = read else {
        return Ok(None);
    };
    let (mut look, looked_at) = (Look::default(), (!sets.is_empty()).then_some(now));
    for set in sets {
        let reviewed = set.map_err(Error::from).and_then(|mut set| {
            let before: Vec<_> = set.iter().map(|it| it.deadlines.clone()).collect();
            let review =
                || forecaster.review(&mut set, &settings.rules, looked_until(last, now), now);
            let notices = catch_unwind(AssertUnwindSafe(review))
                .map_err(|_| Error::internal("it panicked"))?;
            look.notices.extend(notices.map_err(Error::internal)?);
            look.notices.extend(lost_deadlines(&set, &mut watched.0));
            look.next_moment = earlier(look.next_moment, next_moment(&set, now));
            set.into_iter().zip(before).for_each(|(after, before)| look.add_changes(before, after));
            Ok(())
        });
        if let Err(error) = reviewed {
            tracing::warn!("cannot forecast some deadlines: {error}");
        }
    }
    let is_stored = app.store.write(|db| {
        let watched = Some(&watched).filter(|it| **it != was_watched);
        let is_stored = db.store_look((last, looked_at), &look.changes, watched)?;
        db.add_notices(if is_stored { &look.notices } else { &[] }, &settings, now)
            .map(|()| is_stored)
    })?;
    if is_stored && !(look.changes.is_empty() && look.notices.is_empty()) {
        look.notices.iter().for_each(sexton_scheduler::log_notice);
        app.outbox.wake();
        app.written.send_replace(());
    }
    Ok(look.next_moment.map(|at| at.duration_since(now).unsigned_abs()))
}

impl Look {
    fn add_changes(&mut self, before: Vec<DeadlineRecord>, after: WorkflowSnapshot) {
        let mut before: BTreeMap<_, _> = before.into_iter().map(|it| (it.key(), it)).collect();
        let changed =
            after.deadlines.into_iter().filter(|it| before.remove(&it.key()).as_ref() != Some(it));
        self.changes.extend(changed.map(|it| (after.member.id, DeadlineChange::Put(it))));
        self.changes
            .extend(before.into_values().map(|it| (after.member.id, DeadlineChange::Remove(it))));
    }
}
