//! Selects runs by when they ended, which is how the overview counts them.

use std::ops::Range;

use jiff::Timestamp;
use serde::Deserialize;
use sexton_store::{Db, Page, RunCursor, RunFilter, StoredRun};
use utoipa::IntoParams;

use crate::api::extract::instant;
use crate::error::Error;

/// No index has a run's end, so runs are read and checked. One request reads this many at most.
const MAX_READ: usize = 20_000;
const CHUNK: usize = 500;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct EndedQuery {
    /// The earliest `ended_at`. With this or `ended_until`, a page that is not the last may be short.
    ended_from: Option<String>,
    /// Only runs that ended before this.
    ended_until: Option<String>,
}

impl EndedQuery {
    /// `None` if the query does not ask about the end.
    pub fn range(&self) -> Result<Option<Range<Timestamp>>, Error> {
        let from = instant("ended_from", self.ended_from.as_deref())?;
        let until = instant("ended_until", self.ended_until.as_deref())?;
        Ok(from.or(until).map(|_| from.unwrap_or(Timestamp::MIN)..until.unwrap_or(Timestamp::MAX)))
    }
}

/// A page of the runs that the filter selects and that ended in the range.
pub(super) fn page(
    db: &mut Db,
    mut filter: RunFilter,
    ended: &Range<Timestamp>,
    mut after: Option<RunCursor>,
    limit: usize,
) -> Result<Page<StoredRun, RunCursor>, Error> {
    // No run ends before it is due.
    filter.until = Some(filter.until.unwrap_or(Timestamp::MAX).min(ended.end))
        .filter(|until| *until < Timestamp::MAX);
    let mut items = Vec::new();
    for _ in 0..MAX_READ / CHUNK {
        let page = db.runs(&filter, after, CHUNK)?;
        let is_wanted = |it: &StoredRun| it.run.ended_at.is_some_and(|at| ended.contains(&at));
        items.extend(page.items.into_iter().filter(is_wanted));
        after = page.next;
        if items.len() > limit {
            return Ok(Page::of(items, limit, |last| (last.run.scheduled_for, last.run.id)));
        }
        if after.is_none() {
            break;
        }
    }
    Ok(Page { items, next: after })
}
