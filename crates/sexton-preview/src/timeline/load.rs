//! The upcoming slots of many schedules, counted together.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use sexton_time::{Calendars, Cursor, Schedule};

use super::Axis;
use crate::Preview;
use crate::upcoming::count_in_periods;

/// Large installations repeat a few schedules many times, so equal active periods are counted once.
pub struct Load<'a> {
    axis: &'a Axis,
    calendars: &'a Calendars,
    /// How many copies there are of each active period. The key begins with the schedule as
    /// written, to tell a paused run time from a removed one.
    active_periods: HashMap<(Schedule, Schedule, Cursor, Timestamp), u64>,
}

impl<'a> Load<'a> {
    pub fn new(axis: &'a Axis, calendars: &'a Calendars) -> Self {
        Self { axis, calendars, active_periods: HashMap::new() }
    }

    pub fn add(&mut self, preview: &Preview<'_>) {
        for (index, (_, written)) in preview.schedules.iter().enumerate() {
            for (schedule, cursor, end) in preview.active_periods(index, self.axis.span().start) {
                let key = (Schedule::clone(written), schedule.clone(), cursor, end);
                *self.active_periods.entry(key).or_default() += 1;
            }
        }
    }

    /// How many slots will run in each bucket.
    /// It stops counting once `abandoned` is set.
    pub fn counts(&self, abandoned: &AtomicBool) -> Vec<u64> {
        let active_periods =
            self.active_periods.iter().take_while(|_| !abandoned.load(Ordering::Relaxed));
        let active_periods = active_periods
            .map(|((_, it, cursor, end), copies)| ((it, cursor.clone(), *end), *copies));
        count_in_periods(active_periods, self.axis.edges(), self.calendars)
    }
}

#[cfg(test)]
mod tests {
    use sexton_time::{Timing, Zone};

    use super::*;

    #[test]
    fn like_schedules_add_up_and_each_counts_from_its_own_beginning() {
        let at = |time: &str| format!("2027-01-04T{time}Z").parse::<Timestamp>().unwrap();
        let (axis, calendars) =
            (Axis::new(at("09:00")..at("09:04"), &Zone::utc()), Calendars::default());
        let mut load = Load::new(&axis, &calendars);
        for (every, saved) in [("1m", "08:00"), ("1m", "08:30"), ("1m", "09:02"), ("2m", "08:00")] {
            let schedule = Schedule::new(Timing::Every(every.parse().unwrap()).into()).unwrap();
            load.add(&Preview::saved_at(at(saved), ("main", &schedule), None, None, &calendars));
        }
        assert_eq!(load.counts(&AtomicBool::new(false)), [3, 2, 4, 3]);
    }
}
