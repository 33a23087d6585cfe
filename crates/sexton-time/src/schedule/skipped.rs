//! The slots that do not run at their own time, and why.

use jiff::Timestamp;

use super::{
    Schedule,
    outcome::{DayClassifier, Outcome},
};
use crate::{
    Calendars, Shift,
    calendar::business::MAX_SHIFT_DAYS,
    day::{Day, Second, ceil, date_of, timestamp},
    slot_set::{SlotSet, SlotSummary},
    text::join,
    words,
    zone::MAX_CLOCK_CHANGE,
};

/// Why slots do not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// A calendar blocks their day, and they are not shifted.
    Blocked,
    /// The exchange has a holiday, or has closed early.
    MarketClosed,
    /// A calendar or the exchange has no data for their day.
    NoCoverage,
}

impl SkipReason {
    /// Its stable name, such as `no_coverage`.
    pub fn code(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::MarketClosed => "market_closed",
            Self::NoCoverage => "no_coverage",
        }
    }
}

/// Slots of one day that do not run, for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip {
    /// The first slot.
    pub at: Timestamp,
    /// The last slot.
    pub last: Timestamp,
    /// The number of slots.
    pub count: u64,
    /// The kind of reason.
    pub reason: SkipReason,
    /// The reason by name: `Epiphany (fi_public_holidays)`.
    pub message: String,
}

/// Slots of one day that run on another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shifted {
    /// The first slot's unshifted time.
    pub at: Timestamp,
    /// The last slot's unshifted time.
    pub last: Timestamp,
    /// The number of slots.
    pub count: u64,
    /// When the first slot runs.
    pub to: Timestamp,
    /// The names of the holidays or blackouts that block their day.
    pub message: String,
}

impl Schedule {
    /// Lists the slots in `from..until` that do not run, a day at a time. This excludes shifted
    /// slots, which do run. An exchange's nights and weekends, and the days that `only_on` does not
    /// list, have no slots to skip.
    pub fn skipped<'a>(
        &'a self,
        from: Timestamp,
        until: Timestamp,
        calendars: &'a Calendars,
    ) -> impl Iterator<Item = Skip> + 'a {
        let can_skip = self.is_market() || self.calendar_names().next().is_some();
        self.outcomes(from, until, calendars, can_skip).filter_map(
            move |(day, outcome, summary)| {
                let (reason, message) = self.skip_reason(day, outcome, calendars)?;
                let SlotSummary { first, last, count } = summary;
                Some(Skip { at: timestamp(first), last: timestamp(last), count, reason, message })
            },
        )
    }

    /// Lists the slots in `from..until` that run on another day, a day at a time.
    pub fn shifted<'a>(
        &'a self,
        from: Timestamp,
        until: Timestamp,
        calendars: &'a Calendars,
    ) -> impl Iterator<Item = Shifted> + 'a {
        let shifts = self.spec().calendar.shift != Shift::None;
        self.outcomes(from, until, calendars, shifts).filter_map(move |(day, outcome, summary)| {
            let (Outcome::Shifted(to), at) = (outcome, timestamp(summary.first)) else {
                return None;
            };
            Some(Shifted {
                at,
                last: timestamp(summary.last),
                count: summary.count,
                to: self.zone().resolve(date_of(to).to_datetime(self.zone().local(at).time())),
                message: self.blockers(date_of(day), calendars),
            })
        })
    }

    /// Summarises the slots in `from..until` that are not `Kept`, by day and outcome, in order. If
    /// `wanted` is false, yields nothing and skips the search.
    fn outcomes<'a>(
        &'a self,
        from: Timestamp,
        until: Timestamp,
        calendars: &'a Calendars,
        wanted: bool,
    ) -> impl Iterator<Item = (Day, Outcome<'a>, SlotSummary)> + 'a {
        let instants = ceil(from)..ceil(until);
        let (first, last) = (
            self.zone().day_at(instants.start - MAX_CLOCK_CHANGE - 1),
            self.zone().day_at(instants.end + MAX_CLOCK_CHANGE),
        );
        let next = move |from: Day| self.next_day(from, last, calendars).filter(|_| wanted);
        let mut classifier = DayClassifier::new(self, calendars);
        std::iter::successors(next(first), move |day| next(day + 1)).flat_map(move |day| {
            let mut outcomes = by_outcome(&mut classifier, day, instants.clone(), |outcome| {
                outcome != Outcome::Kept
            });
            outcomes.sort_by_key(|(_, summary)| summary.first);
            outcomes.into_iter().map(move |(outcome, summary)| (day, outcome, summary))
        })
    }

    pub(super) fn skip_reason(
        &self,
        day: Day,
        outcome: Outcome<'_>,
        calendars: &Calendars,
    ) -> Option<(SkipReason, String)> {
        Some(match outcome {
            Outcome::Kept | Outcome::Shifted(_) | Outcome::Unlisted => return None,
            Outcome::Closed(name) => {
                (SkipReason::MarketClosed, format!("{name} ({})", self.spec().market?.exchange))
            }
            Outcome::Uncovered(name) if self.uncounted(day, calendars).is_some() => (
                SkipReason::NoCoverage,
                format!(
                    "{name} has no data for part of the {} of {}, so its business days cannot be counted",
                    self.period(),
                    words::date(date_of(day))
                ),
            ),
            Outcome::Uncovered(name) => (
                SkipReason::NoCoverage,
                format!("{name} has no data for {}", words::date(date_of(day))),
            ),
            Outcome::Dropped if self.spec().calendar.shift == Shift::None => {
                (SkipReason::Blocked, self.blockers(date_of(day), calendars))
            }
            Outcome::Dropped => {
                let blockers = self.blockers(date_of(day), calendars);
                (
                    SkipReason::Blocked,
                    format!("{blockers}, with no business day within {MAX_SHIFT_DAYS} days"),
                )
            }
        })
    }

    /// Names what blocks `date`: `Epiphany (fi_public_holidays)`. Empty if nothing does.
    pub(super) fn blockers(&self, date: jiff::civil::Date, calendars: &Calendars) -> String {
        let days = self.spec().calendar.blocked_days(date, date, calendars);
        join(days.iter().map(|day| format!("{} ({})", day.name, day.calendar)), "and")
    }
}

/// Summarises the unshifted slots of `day` within `instants`, for each `wanted` outcome.
pub(super) fn by_outcome<'a>(
    classifier: &mut DayClassifier<'a>,
    day: Day,
    instants: std::ops::Range<Second>,
    wanted: impl Fn(Outcome<'a>) -> bool,
) -> Vec<(Outcome<'a>, SlotSummary)> {
    let mut groups: Vec<(Outcome<'a>, Vec<SlotSet>)> = Vec::new();
    classifier.slot_sets(day, |slots, outcome| {
        let Some(slots) = slots.during(instants.clone()).filter(|_| wanted(outcome)) else {
            return;
        };
        match groups.iter_mut().find(|(other, _)| *other == outcome) {
            Some((_, sets)) => sets.push(slots),
            None => groups.push((outcome, vec![slots])),
        }
    });
    groups
        .into_iter()
        .filter_map(|(outcome, sets)| Some((outcome, SlotSummary::of(sets)?)))
        .collect()
}
