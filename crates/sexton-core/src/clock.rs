//! Works out whether a clock that steps back has been corrected or has gone wrong.
//!
//! A server notes its clock's reading every few minutes. A longer stretch with no reading is a
//! *gap*: the server was down, or its clock jumped ahead. The two cannot be told apart at the time.
//!
//! - If the clock comes back into a gap, it had jumped. Nothing was decided in that gap, so
//!   schedules are rewound to its beginning.
//! - If it comes back to a time at which the server was running, those slots have had their runs.
//!   Schedules wait until it has caught up.
//! - A gap does not count toward the age of history until the clock has stayed put for a day.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::after;

const READ_EVERY: SignedDuration = SignedDuration::from_mins(2);
const SHORTEST_GAP: SignedDuration = SignedDuration::from_mins(5);
/// Schedules simply wait out a smaller step back.
const NOTABLE_STEP_BACK: SignedDuration = SignedDuration::from_mins(1);
/// How long the clock must stay put before a gap counts as time that has really passed.
const PROBATION: SignedDuration = SignedDuration::from_hours(24);
const MAX_GAPS: usize = 32;
/// For this long, an installation may turn out to have been made under a clock that was ahead.
const YOUTH: SignedDuration = SignedDuration::from_hours(7 * 24);
/// 2027-01-01. A clock that reads less has been reset, as by a flat battery, and not corrected.
const EARLIEST: Timestamp = Timestamp::constant(1_798_761_600, 0);

/// What an installation remembers of its clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClockHistory {
    first: Timestamp,
    latest: Timestamp,
    /// The readings before and after each gap, oldest first.
    gaps: Vec<(Timestamp, Timestamp)>,
    /// The clock is behind `latest`, and that has been notified.
    behind: bool,
}

/// What a reading of the clock has shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClockNews {
    /// The clock has come back from `had_reached`, after a jump that began at `jumped_at`.
    Corrected { jumped_at: Timestamp, had_reached: Timestamp },
    /// The clock reads a time at which the server has already been running.
    Behind { had_reached: Timestamp },
}

/// Tells each workflow to undo a jump of the clock at its next decision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    /// Applies to workflows last decided under an earlier [`Rules::epoch`](crate::Rules).
    pub epoch: i64,
    /// The last reading before the jump.
    pub jumped_at: Timestamp,
    /// The first reading after the correction.
    pub corrected_at: Timestamp,
}

impl ClockHistory {
    pub fn beginning(at: Timestamp) -> Self {
        Self { first: at, latest: at, gaps: Vec::new(), behind: false }
    }

    /// Whether a reading of `now` is worth noting.
    pub fn is_due(&self, now: Timestamp) -> bool {
        let since = now.duration_since(self.latest);
        !(-NOTABLE_STEP_BACK..READ_EVERY).contains(&since) || (self.behind && since.is_positive())
    }

    /// Whether `now` ends a gap, which must be stored before anything is decided by that time.
    pub fn is_after_gap(&self, now: Timestamp) -> bool {
        now.duration_since(self.latest) > SHORTEST_GAP
    }

    pub fn note(&mut self, now: Timestamp) -> Option<ClockNews> {
        let had_reached = self.latest;
        if self.is_after_gap(now) {
            self.gaps.push((had_reached, now));
            self.gaps.drain(..self.gaps.len().saturating_sub(MAX_GAPS));
        }
        if now >= had_reached {
            (self.latest, self.behind) = (now, false);
        }
        if had_reached.duration_since(now) <= NOTABLE_STEP_BACK {
            return None;
        }
        let Some(jumped_at) = self.gap_around(now) else {
            let is_news = !std::mem::replace(&mut self.behind, true);
            return is_news.then_some(ClockNews::Behind { had_reached });
        };
        self.gaps.retain(|(_, end)| *end <= now);
        (self.first, self.latest, self.behind) = (self.first.min(now), now, false);
        Some(ClockNews::Corrected { jumped_at, had_reached })
    }

    /// The beginning of the gap that `now` is in.
    fn gap_around(&self, now: Timestamp) -> Option<Timestamp> {
        // A clock that is corrected may land a little before the reading that it left.
        let holds = |(begin, end): &&(Timestamp, Timestamp)| {
            (after(*begin, -NOTABLE_STEP_BACK)..*end).contains(&now)
        };
        let is_young = self.latest.duration_since(self.first) < YOUTH;
        let before_first = is_young && (EARLIEST..after(self.first, -PROBATION)).contains(&now);
        self.gaps.iter().find(holds).map(|(begin, _)| *begin).or(before_first.then_some(now))
    }

    /// The time by which to judge the age of history: `now`, less the gaps of the last day.
    pub fn trusted(&self, now: Timestamp) -> Timestamp {
        let open = self.is_after_gap(now).then_some((self.latest, now));
        let mut trusted = now;
        // Newest first, so that a later gap does not count toward the probation of an earlier one.
        for (begin, end) in self.gaps.iter().copied().chain(open).rev() {
            if trusted.duration_since(end) >= PROBATION {
                break;
            }
            trusted = after(trusted, begin.duration_since(end));
        }
        trusted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 24 * 60;
    const YEAR: i64 = 365 * DAY;

    fn at(minutes: i64) -> Timestamp {
        "2028-06-01T00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minutes)
    }

    /// A server that was up for each of these spans of minutes.
    fn lived(spans: &[(i64, i64)]) -> ClockHistory {
        let mut history = ClockHistory::beginning(at(spans[0].0));
        for minute in spans.iter().flat_map(|(from, to)| *from..=*to) {
            assert_eq!(history.note(at(minute)), None);
        }
        history
    }

    #[test]
    fn a_step_back_is_a_correction_only_into_time_that_was_never_lived() {
        let corrected = |from, reached| {
            Some(ClockNews::Corrected { jumped_at: at(from), had_reached: at(reached) })
        };
        let behind = |reached| Some(ClockNews::Behind { had_reached: at(reached) });
        let month = (0, 30 * DAY);
        for (case, spans, now, expected) in [
            ("a small step", &[(0, 10)][..], 9, None),
            ("back from a year ahead", &[(0, 10), (YEAR, YEAR)], 11, corrected(10, YEAR)),
            ("from an hour ahead", &[(0, 10), (70, 71)], 12, corrected(10, 71)),
            ("after days there", &[(0, 10), (YEAR, YEAR + DAY)], DAY, corrected(10, YEAR + DAY)),
            ("after two jumps", &[(0, 10), (DAY, DAY), (YEAR, YEAR)], 11, corrected(10, YEAR)),
            ("an hour behind", &[(0, 100)], 40, behind(100)),
            ("an hour before the first start", &[(0, 10)], -50, behind(10)),
            ("made a year ahead", &[(0, 10)], -YEAR, corrected(-YEAR, 10)),
            ("a year behind", &[month], -YEAR, behind(month.1)),
            ("reset to 1970", &[(0, 10)], -58 * YEAR, behind(10)),
        ] {
            let mut history = lived(spans);
            assert_eq!(history.note(at(now)), expected, "{case}");
            assert_eq!(history.note(at(now + 1)), None, "{case}, said once");
        }
    }

    #[test]
    fn a_gap_adds_nothing_to_the_age_of_history_for_a_day() {
        for (case, spans, now, expected) in [
            ("no gap", &[(0, 10)][..], 11, 11),
            ("a gap that is not noted yet", &[(0, 10)], YEAR, 10),
            ("a fresh gap", &[(0, 10), (YEAR, YEAR + 3)], YEAR + 3, 13),
            ("two", &[(0, 10), (YEAR, YEAR + 3)], 2 * YEAR, 13),
            ("a day later", &[(0, 10), (YEAR, YEAR + DAY)], YEAR + DAY, YEAR + DAY),
        ] {
            assert_eq!(lived(spans).trusted(at(now)), at(expected), "{case}");
        }
    }
}
