//! Keeps a paused run time paused through an edit of its schedule.

use jiff::civil::Time;
use sexton_time::Schedule;

use crate::{Pause, TriggerState};

impl TriggerState {
    /// Moves the pause of each run time that `schedule` no longer has to the time that replaces it.
    /// A schedule with fewer than two run times has no pauses but the trigger's, which takes over.
    pub(super) fn carry_pauses_to(&mut self, schedule: &Schedule) {
        if self.booked.is_empty() && self.run_times.values().all(|state| state.pause.is_none()) {
            return;
        }
        let (times, of_all) = (schedule.run_times(), self.pause_of_all_run_times().cloned());
        let old: Vec<_> = self.run_times.keys().copied().collect();
        for (from, to) in replacements(&old, times) {
            *self.pause_of(Some(to)) = self.pause_of(Some(from)).take();
            let booked = self.booked.iter_mut().filter(|it| it.run_time == Some(from));
            booked.for_each(|it| it.run_time = Some(to));
        }
        self.booked.retain(|it| it.run_time.is_none_or(|time| times.contains(&time)));
        if times.len() == 1 {
            self.booked.iter_mut().for_each(|it| it.run_time = None);
        }
        let left = match times {
            [] => of_all,
            [only] => self.pause_of(Some(*only)).take(),
            _ => None,
        };
        self.pause = self.pause.take().or(left);
    }

    /// The pause that ends first, if every run time is paused.
    pub(super) fn pause_of_all_run_times(&self) -> Option<&Pause> {
        let pauses: Option<Vec<_>> = self.run_times.values().map(|it| it.pause.as_ref()).collect();
        pauses?.into_iter().min_by_key(|pause| (pause.until.is_none(), pause.until))
    }
}

/// Pairs the times that an edit removes with those that it adds. If they are equally many, they
/// pair in order. Otherwise the nearest pair first.
fn replacements(old: &[Time], new: &[Time]) -> Vec<(Time, Time)> {
    let [removed, added] = [(old, new), (new, old)].map(|(these, others)| {
        let mut only: Vec<_> = these.iter().filter(|it| !others.contains(it)).copied().collect();
        only.sort_unstable();
        only
    });
    if removed.len() == added.len() {
        return removed.into_iter().zip(added).collect();
    }
    let mut candidates: Vec<_> =
        removed.iter().flat_map(|from| added.iter().map(move |to| (*from, *to))).collect();
    candidates.sort_by_key(|(from, to)| from.duration_until(*to).abs());
    let mut pairs: Vec<(Time, Time)> = Vec::new();
    for (from, to) in candidates {
        if pairs.iter().all(|pair| pair.0 != from && pair.1 != to) {
            pairs.push((from, to));
        }
    }
    pairs
}
