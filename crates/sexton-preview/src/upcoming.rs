//! The slots of several schedules, in one order.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_time::{Calendars, Cursor, Schedule, Skip, Slot};
use utoipa::ToSchema;

use crate::{Preview, ZonedTime};

pub(crate) const YEAR: SignedDuration = SignedDuration::from_hours(366 * 24);

/// At most `limit` slots in `from..until`.
#[derive(Clone, Copy, Debug)]
pub struct Query {
    pub from: Timestamp,
    pub until: Option<Timestamp>,
    pub limit: usize,
}

/// A slot of one of a workflow's schedules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UpcomingSlot {
    /// When it is due, after any shift.
    pub at: ZonedTime,
    /// The id of its schedule.
    pub trigger: String,
    /// The earliest slot that was shifted into it.
    pub shifted_from: Option<ZonedTime>,
    /// Every slot that was shifted into it.
    pub stands_for: Vec<ZonedTime>,
    /// Why it was shifted, and whether a pause or the run window will hold it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Present if it does not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<Box<Skipped>>,
    /// Present in a comparison of two workflows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

/// Why a slot, and any others of that day, do not run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Skipped {
    /// `blocked`, `market_closed` or `no_coverage`.
    pub reason: String,
    /// The holiday or blackout, by name.
    pub message: String,
    /// How many slots of that day are skipped for this reason.
    pub count: u64,
    /// The last of them.
    pub last: ZonedTime,
}

/// What an edit does to a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = SlotChange)]
pub enum Change {
    Added,
    Removed,
}

impl UpcomingSlot {
    fn plain(at: Timestamp, (trigger, schedule): (&str, &Schedule)) -> Self {
        Self {
            at: ZonedTime::new(at, schedule.zone()),
            trigger: trigger.to_owned(),
            shifted_from: None,
            stands_for: Vec::new(),
            note: None,
            skipped: None,
            change: None,
        }
    }
}

/// Merges ordered streams, giving each item with its stream's index. Ties keep the streams' order.
fn merged<T>(
    streams: impl Iterator<Item = impl Iterator<Item = T>>,
    at: impl Fn(&T) -> Timestamp,
) -> impl Iterator<Item = (usize, T)> {
    let mut streams: Vec<_> = streams.map(Iterator::peekable).collect();
    std::iter::from_fn(move || {
        let heads = streams.iter_mut().enumerate();
        let (_, index) =
            heads.filter_map(|(index, stream)| Some((at(stream.peek()?), index))).min()?;
        Some((index, streams[index].next()?))
    })
}

/// Adds up the slots between `edges` of some active periods, each with its number of copies.
pub(crate) fn count_in_periods<'a>(
    active_periods: impl Iterator<Item = ((&'a Schedule, Cursor, Timestamp), u64)>,
    edges: &[Timestamp],
    calendars: &Calendars,
) -> Vec<u64> {
    let mut totals = vec![0; edges.len() - 1];
    for ((schedule, cursor, end), copies) in active_periods {
        let edges: Vec<_> = edges.iter().map(|edge| end.min(*edge)).collect();
        let counts = cursor.count_between(&edges, schedule, calendars);
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count * copies);
    }
    totals
}

impl Preview<'_> {
    /// The slots that will run.
    pub fn upcoming(&self, query: Query) -> Vec<UpcomingSlot> {
        let slots = self.slots(query.from, query.until.unwrap_or(Timestamp::MAX)).take(query.limit);
        slots.map(|(index, slot)| self.worded(index, &slot)).collect()
    }

    /// The slots that will run and, among them, those that will not. After the last run, at most
    /// `limit` skipped ones follow.
    pub fn upcoming_and_skipped(&self, query: Query) -> Vec<UpcomingSlot> {
        let mut slots = self.upcoming(query);
        let last = slots.last().map_or(query.from, |slot| slot.at.instant());
        let until = match query.until {
            _ if slots.len() == query.limit => last,
            Some(until) => until,
            None => last.saturating_add(YEAR * 50).unwrap_or(Timestamp::MAX),
        };
        let mut skipped = self.skipped(query.from, until).peekable();
        slots.extend(std::iter::from_fn(|| skipped.next_if(|slot| slot.at.instant() <= last)));
        slots.extend(skipped.take(query.limit));
        slots.sort_by_key(|slot| slot.at.instant());
        slots
    }

    /// The slots in `from..until` that will not run, one entry for each day, schedule and reason.
    pub fn skipped(&self, from: Timestamp, until: Timestamp) -> impl Iterator<Item = UpcomingSlot> {
        let each = (0..self.schedules.len()).map(move |index| {
            self.active_periods(index, from).flat_map(move |(schedule, cursor, end)| {
                schedule.skipped(cursor.position().max(from), end.min(until), self.calendars)
            })
        });
        merged(each, |skip: &Skip| skip.at).take_while(|_| self.is_wanted()).map(
            |(index, Skip { at, last, count, reason, message })| {
                let last = ZonedTime::new(last, self.schedules[index].1.zone());
                let skipped = Skipped { reason: reason.code().to_owned(), message, count, last };
                UpcomingSlot {
                    skipped: Some(Box::new(skipped)),
                    ..UpcomingSlot::plain(at, self.schedules[index])
                }
            },
        )
    }

    /// How many slots will run between each of the rising `edges` and the next.
    pub fn count_between(&self, edges: &[Timestamp]) -> Vec<u64> {
        let active_periods =
            (0..self.schedules.len()).flat_map(|index| self.active_periods(index, edges[0]));
        count_in_periods(active_periods.map(|period| (period, 1)), edges, self.calendars)
    }

    /// One schedule's active periods after `from`, each as a schedule, a cursor and an end.
    pub(crate) fn active_periods(
        &self,
        index: usize,
        from: Timestamp,
    ) -> impl Iterator<Item = (&Schedule, Cursor, Timestamp)> {
        let (schedule, calendars) = (self.schedules[index].1, self.calendars);
        let written = self
            .active_periods
            .is_none()
            .then(|| (schedule, Cursor::covering(schedule, from, calendars), Timestamp::MAX));
        let live = self
            .active_periods
            .iter()
            .flat_map(move |all| &all[index])
            .filter(move |it| from < it.until);
        let live = live.map(move |it| {
            (&it.schedule, it.cursor.as_of(from, &it.schedule, calendars), it.until)
        });
        written.into_iter().chain(live).take_while(|_| self.is_wanted())
    }

    pub(crate) fn slots(
        &self,
        from: Timestamp,
        until: Timestamp,
    ) -> impl Iterator<Item = (usize, Slot)> {
        let each = (0..self.schedules.len()).map(move |index| {
            self.active_periods(index, from).flat_map(move |(schedule, cursor, end)| {
                cursor.into_slots(schedule, self.calendars).take_while(move |slot| slot.at < end)
            })
        });
        merged(each, |slot: &Slot| slot.at)
            .take_while(move |(_, slot)| slot.at < until && self.is_wanted())
    }

    pub(crate) fn worded(&self, index: usize, slot: &Slot) -> UpcomingSlot {
        let schedule = self.schedules[index].1;
        let zoned = |instant: Timestamp| ZonedTime::new(instant, schedule.zone());
        let closed =
            self.window.filter(|window| !window.is_open(slot.at, self.calendars)).map(|window| {
                match window.next_open(slot.at, self.calendars) {
                    Some(opens) => {
                        format!("the run window is closed until {}", zoned(opens).in_words())
                    }
                    None => "the run window is closed, and does not open again".to_owned(),
                }
            });
        UpcomingSlot {
            shifted_from: slot.shifted_from().map(zoned),
            stands_for: slot.stands_for.iter().copied().map(zoned).collect(),
            note: self
                .shift_note(schedule, slot)
                .into_iter()
                .chain(crate::pause_note(&self.pauses, slot.at, schedule.zone()))
                .chain(closed)
                .reduce(|a, b| format!("{a}; {b}")),
            ..UpcomingSlot::plain(slot.at, self.schedules[index])
        }
    }

    /// `stands for 24 Dec (Christmas Eve), 25 Dec (Christmas Day)`.
    fn shift_note(&self, schedule: &Schedule, slot: &Slot) -> Option<String> {
        let named = |instant: &Timestamp| {
            let date = schedule.zone().local(*instant).date();
            let blocked = schedule.spec().calendar.blocked_days(date, date, self.calendars);
            let name = blocked.first().map(|day| format!(" ({})", day.name)).unwrap_or_default();
            format!("{}{name}", date.strftime("%-d %b"))
        };
        Some(match &slot.stands_for[..] {
            [] => return None,
            all @ [first, _, _, .., last] => {
                format!("stands for {} slots, {} to {}", all.len(), named(first), named(last))
            }
            few => format!("stands for {}", few.iter().map(named).collect::<Vec<_>>().join(", ")),
        })
    }
}
