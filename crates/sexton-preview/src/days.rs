//! A year of a schedule, a day at a time.

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Preview;

const DAYS: usize = 366;

/// What a schedule does on one of its own days.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScheduleDay {
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    pub runs: u64,
    pub skipped: u64,
    /// How many of this day's slots run on another.
    pub shifted_away: u64,
    /// How many slots of other days run on this one.
    pub shifted_in: u64,
    /// What skips or shifts this day's slots, else where those shifted in come from.
    pub note: Option<String>,
}

impl Preview<'_> {
    /// The days of the year that begins at `from` on which its only schedule runs, skips or shifts.
    pub fn year(&self, from: Timestamp) -> Vec<ScheduleDay> {
        let ([(_, schedule)], calendars) = (&self.schedules[..], self.calendars) else {
            return Vec::new();
        };
        let zone = schedule.zone();
        let dates: Vec<Date> = zone.local(from).date().series(1.day()).take(DAYS + 1).collect();
        let edges: Vec<_> =
            dates.iter().map(|date| zone.resolve((*date).into()).max(from)).collect();
        let until = edges.last().copied().unwrap_or(from);
        let counts = self.count_between(&edges);
        let day =
            |(date, runs): (&Date, u64)| ScheduleDay { date: *date, runs, ..Default::default() };
        let mut days: Vec<ScheduleDay> = dates.iter().zip(counts).map(day).collect();
        let place = |at: Timestamp| {
            (from..until).contains(&at).then(|| edges.partition_point(|edge| *edge <= at) - 1)
        };
        for skip in schedule.skipped(from, until, calendars) {
            if let Some(index) = place(skip.at) {
                days[index].skipped += skip.count;
                days[index].note = Some(skip.message);
            }
        }
        let short = |at: Timestamp| zone.local(at).strftime("%-d %b").to_string();
        // Slots from just outside the year may be shifted into it.
        let margin = (31 * 24).hours();
        let (before, after) = (from.checked_sub(margin), until.checked_add(margin));
        let saved = self
            .active_periods
            .iter()
            .flatten()
            .flatten()
            .map(|period| period.cursor.position())
            .min();
        let before = before.unwrap_or(from).max(saved.unwrap_or(Timestamp::MIN));
        for shift in schedule.shifted(before, after.unwrap_or(until), calendars) {
            if let Some(index) = place(shift.at) {
                days[index].shifted_away += shift.count;
                days[index].note =
                    Some(format!("{}: shifted to {}", shift.message, short(shift.to)));
            }
            if let Some(index) = place(shift.to) {
                let ScheduleDay { shifted_in, note, .. } = &mut days[index];
                let lead = note.take().map_or("Stands for".to_owned(), |note| note + ",");
                (*shifted_in, *note) =
                    (*shifted_in + shift.count, Some(format!("{lead} {}", short(shift.at))));
            }
        }
        days.retain(|day| day.runs + day.skipped + day.shifted_away > 0);
        days
    }
}
