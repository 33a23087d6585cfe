//! Changing the company's own calendars, and finding the runs that a change moves.

pub mod feeds;

use std::sync::atomic::{AtomicBool, Ordering};

use sexton_preview::{MoveFinder, MovedRuns};
use sexton_store::{Db, WorkflowFilter};
use sexton_time::{Calendars, CustomCalendar};

use crate::error::Error;

const MAX_CALENDARS: usize = 200;
/// The most days in all the company's calendars together, as every node keeps them in memory.
const MAX_DAYS: usize = 200_000;

/// Adds a calendar, or replaces the one of its name. Returns it as it is kept.
pub fn put(calendars: &mut Calendars, mut new: CustomCalendar) -> Result<CustomCalendar, Error> {
    // Saving the same dates again must not cut short the time that the upgrade gave.
    new.grace_until = calendars.find(new.name()).and_then(|old| old.grace_until);
    let custom = &mut calendars.custom;
    custom.retain(|old| old.name() != new.name());
    custom.push(new.clone());
    custom.sort_by(|a, b| a.name().as_str().cmp(b.name().as_str()));
    let days: usize = custom.iter().map(|calendar| calendar.days().count()).sum();
    if custom.len() > MAX_CALENDARS || days > MAX_DAYS {
        return Err(Error::conflict(format!(
            "a company may have {MAX_CALENDARS} calendars, with {MAX_DAYS} days in all; delete some"
        )));
    }
    Ok(new)
}

/// Shows `finder` every workflow that has a schedule. Call it in the preview lane.
pub fn moved_runs(
    db: &mut Db,
    mut finder: MoveFinder<'_>,
    abandoned: &AtomicBool,
) -> Result<MovedRuns, Error> {
    let filter = WorkflowFilter { trigger_kind: Some("schedule".into()), ..Default::default() };
    let mut after = None;
    loop {
        let page = db.workflows(&filter, after.as_deref(), 200)?;
        page.items.iter().for_each(|stored| finder.add(&stored.state, &stored.current));
        after = page.next.filter(|_| !abandoned.load(Ordering::Relaxed));
        if after.is_none() {
            return Ok(finder.finish());
        }
    }
}
