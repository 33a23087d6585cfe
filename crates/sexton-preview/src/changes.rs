//! Which upcoming runs an edit adds and removes.

use std::cmp::Ordering;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Change, Preview, Query, UpcomingSlot, ZonedTime, upcoming::YEAR};

/// A comparison stops after this many slots that both sides have.
const MAX_ALIKE: usize = 600_000;

/// The difference between two workflows' upcoming slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Changes {
    /// The slots that are added or removed, in order.
    pub slots: Vec<UpcomingSlot>,
    /// Every change before this instant is listed.
    pub until: ZonedTime,
}

impl Preview<'_> {
    /// Whether two schedules are sure to give the same slots, so that they need not be compared.
    fn is_twin(&self, index: usize, other: &Preview<'_>, twin: usize) -> bool {
        let ((id, schedule), (other_id, other_schedule)) =
            (self.schedules[index], other.schedules[twin]);
        match (&self.active_periods, &other.active_periods) {
            (None, None) => schedule == other_schedule,
            // A trigger whose schedule stays the same keeps its cursor.
            (Some(ours), Some(theirs)) => {
                let [ours, theirs] = [&ours[index], &theirs[twin]]
                    .map(|all| all.iter().map(|it| (&it.schedule, it.until)));
                id == other_id && ours.eq(theirs)
            }
            _ => false,
        }
    }

    /// Compares these schedules with `old` ones, for a year if the query has no end. Only times
    /// count: a slot that passes to another schedule is no change.
    pub fn changes_from(&self, old: &Preview<'_>, query: Query) -> Changes {
        let mut until = query
            .until
            .unwrap_or_else(|| query.from.saturating_add(YEAR).unwrap_or(Timestamp::MAX));
        let (mut new, mut old) = (self.clone(), old.clone());
        if std::ptr::eq(new.calendars, old.calendars) || new.calendars == old.calendars {
            for index in (0..new.schedules.len()).rev() {
                if let Some(twin) =
                    (0..old.schedules.len()).find(|it| new.is_twin(index, &old, *it))
                {
                    new.remove(index);
                    old.remove(twin);
                }
            }
        }
        let mut after = new.slots(query.from, until).peekable();
        let mut before = old.slots(query.from, until).peekable();
        let (mut slots, mut alike) = (Vec::new(), 0);
        loop {
            let [added, removed] = [after.peek(), before.peek()]
                .map(|it| it.map_or(Timestamp::MAX, |(_, slot)| slot.at));
            if added.min(removed) == Timestamp::MAX
                || slots.len() == query.limit
                || alike == MAX_ALIKE
            {
                until = until.min(added).min(removed);
                break;
            }
            let (side, next, change) = match added.cmp(&removed) {
                Ordering::Less => (&new, after.next(), Change::Added),
                Ordering::Greater => (&old, before.next(), Change::Removed),
                Ordering::Equal => {
                    after.next();
                    before.next();
                    alike += 1;
                    continue;
                }
            };
            slots.extend(next.map(|(index, slot)| UpcomingSlot {
                change: Some(change),
                ..side.worded(index, &slot)
            }));
        }
        Changes { slots, until: ZonedTime::new(until, &self.zone()) }
    }
}
