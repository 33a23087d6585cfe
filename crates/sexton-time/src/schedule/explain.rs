//! Why a schedule does or does not fire at a time or on a date, rule by rule.

use std::ops::Range;

use jiff::civil::Date;

use super::{
    Bounds, Schedule,
    outcome::{DayClassifier, Outcome},
    skipped::by_outcome,
};
use crate::{
    CalendarName, Calendars, Cursor, Market, MarketWhen, Moment, Period, Shift, Stretch,
    calendar::{
        Entry,
        business::{DayStatus, MAX_SHIFT_DAYS},
        exchange::Hours,
    },
    day::{DAY, Day, Second, WallTime, date_of, day_of, floor, time_of, timestamp, wall_of},
    format_time,
    slot_set::{Mapping, SlotSet, SlotSummary},
    text::join,
    weekday_name, words,
    zone::MAX_CLOCK_CHANGE,
};

/// What one rule did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The rule let the slot through.
    Allows,
    /// The rule stopped the slot.
    Blocks,
    /// The rule moved this slot away, or another slot here.
    Moves,
}

/// One rule's entry in an [`Explanation`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// `timing`, `clock_change`, `start`, `end`, `market`, `calendar` or `shift`.
    pub rule: &'static str,
    /// What the rule did.
    pub effect: Effect,
    /// The facts, in a sentence without a full stop.
    pub message: String,
}

/// Why a schedule does or does not fire at a time or on a date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    /// The slots that fire at that time or on that date, including those shifted there.
    pub fires: Option<Stretch>,
    /// The rules that were consulted, in the order in which they apply.
    pub findings: Vec<Finding>,
}

/// Collects the findings for one date or instant.
struct Explainer<'a> {
    schedule: &'a Schedule,
    calendars: &'a Calendars,
    day: Day,
    instants: Range<Second>,
    whole_day: bool,
    findings: Vec<Finding>,
}

impl Schedule {
    /// Explains a date, a local time in the schedule's zone, or an instant.
    ///
    /// ```
    /// use sexton_time::{CalendarRule, Calendars, Schedule, ScheduleSpec, Timing};
    ///
    /// let schedule = Schedule::new(ScheduleSpec {
    ///     calendar: CalendarRule { skip_on: vec!["fi_public_holidays".parse()?], ..Default::default() },
    ///     ..Timing::Cron(vec!["0 8 * * *".parse()?]).into()
    /// })?;
    /// let why = schedule.explain("2027-01-06".parse()?, &Calendars::default());
    /// assert!(why.fires.is_none());
    /// assert_eq!(why.findings[1].message, "6 January 2027 is Epiphany in fi_public_holidays");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn explain(&self, moment: Moment, calendars: &Calendars) -> Explanation {
        let (day, start) =
            (day_of(moment.local(self.zone()).date()), floor(moment.first_instant(self.zone())));
        let whole_day = matches!(moment, Moment::Date(_));
        let end = if whole_day { self.zone().clock(day).resolve(DAY) } else { start + 1 };
        let mut explainer = Explainer {
            schedule: self,
            calendars,
            day,
            instants: start..end,
            whole_day,
            findings: Vec::new(),
        };
        // A time that the clocks skip at the end of a day runs on the next.
        let yesterday = self.zone().day_at(start - 1);
        if !whole_day
            && explainer
                .timing_sets(yesterday)
                .iter()
                .any(|it| it.mapping == Mapping::Pinned(start))
        {
            explainer.day = yesterday;
        }
        explainer.own_slots();
        let mut cursor = Cursor::covering(self, timestamp(start), calendars);
        let fires = cursor
            .skip_before(self, calendars, timestamp(end))
            .filter(|it| it.first.uncovered.is_none());
        if fires.is_some() {
            explainer.shifted_here();
        }
        Explanation { fires, findings: explainer.findings }
    }
}

fn day_name(day: Day) -> String {
    let date = date_of(day);
    format!("{} {}", weekday_name(date.weekday()), words::date(date))
}

impl Explainer<'_> {
    fn add_finding(&mut self, rule: &'static str, effect: Effect, message: String) {
        self.findings.push(Finding { rule, effect, message });
    }

    fn time(&self, instant: Second) -> String {
        format_time(self.schedule.zone().local(timestamp(instant)).time())
    }

    /// `a slot at 08:00`, or `12 slots from 09:00 to 20:00`.
    fn describe_slots(&self, SlotSummary { first, last, count }: SlotSummary) -> String {
        match count {
            1 => format!("a slot at {}", self.time(first)),
            2 => format!("slots at {} and {}", self.time(first), self.time(last)),
            _ => format!("{count} slots from {} to {}", self.time(first), self.time(last)),
        }
    }

    /// Returns the slots that the timing gives on `day`, before bounds, market and calendars.
    fn timing_sets(&self, day: Day) -> Vec<SlotSet> {
        let mut sets = Vec::new();
        if self.schedule.next_timing_day(day, day, self.calendars).is_some() {
            self.schedule
                .timing_sets(day, self.schedule.zone().clock(day), &mut |slots| sets.push(slots));
        }
        sets
    }

    /// Returns the range in which to look for the day's own slots. For a whole day, it is widened
    /// to allow for a clock change.
    fn asked(&self) -> Range<Second> {
        if self.whole_day {
            self.instants.start - MAX_CLOCK_CHANGE..self.instants.end + MAX_CLOCK_CHANGE
        } else {
            self.instants.clone()
        }
    }

    /// Adds the findings about the slots whose unshifted time is the one asked about.
    fn own_slots(&mut self) {
        let (schedule, day) = (self.schedule, self.day);
        let mut classifier = DayClassifier::new(schedule, self.calendars);
        let has_day = schedule.next_day(day, day, self.calendars).is_some();
        let outcomes = if has_day {
            by_outcome(&mut classifier, day, self.asked(), |_| true)
        } else {
            Vec::new()
        };
        let trading =
            outcomes.iter().find(|(outcome, _)| !matches!(outcome, Outcome::Closed(_))).copied();
        let asked = if schedule.is_bell() {
            Some((self.instants.start, self.instants.end - 1))
        } else {
            self.timing()
        };
        self.period();
        let Some((first, last)) = asked else { return };
        if !self.bounds(first, last) {
            return;
        }
        if let Some(market) = schedule.spec().market {
            self.market(market, first, trading);
        }
        let Some((outcome, summary)) = trading else { return };
        self.only_on();
        if outcome == Outcome::Unlisted {
            return;
        }
        schedule.spec().calendar.skip_on.iter().for_each(|name| self.calendar(name));
        match outcome {
            Outcome::Uncovered(_) if self.findings.iter().all(|it| it.effect != Effect::Blocks) => {
                if let Some((_, message)) = schedule.skip_reason(day, outcome, self.calendars) {
                    self.add_finding("calendar", Effect::Blocks, message);
                }
            }
            Outcome::Shifted(to) => {
                let message = format!(
                    "{} {} to {}",
                    self.describe_slots(summary),
                    if summary.count == 1 { "moves" } else { "move" },
                    day_name(to)
                );
                self.add_finding("shift", Effect::Moves, words::capitalised(&message));
            }
            _ if schedule.spec().calendar.shift == Shift::None
                || schedule.blockers(date_of(day), self.calendars).is_empty() => {}
            _ => {
                if let Some((_, message)) = schedule.skip_reason(day, outcome, self.calendars) {
                    self.add_finding(
                        "shift",
                        Effect::Blocks,
                        format!("It cannot be moved: {message}"),
                    );
                }
            }
        }
    }

    /// Adds the timing's findings, and returns its first and last slot in the range asked about.
    fn timing(&mut self) -> Option<(Second, Second)> {
        let all = self.timing_sets(self.day);
        let asked: Vec<SlotSet> =
            all.iter().filter_map(|slots| slots.during(self.asked())).collect();
        let (found, date) = (SlotSummary::of(asked.clone()), day_name(self.day));
        let (effect, message) = match (found, SlotSummary::of(all.clone())) {
            (Some(found), _) => {
                (Effect::Allows, format!("{date} has {}", self.describe_slots(found)))
            }
            (None, None) => (Effect::Blocks, format!("{date} has no slot")),
            (None, Some(others)) => {
                let time = self.schedule.zone().local(timestamp(self.instants.start)).time();
                let repeats =
                    all.iter().any(|it| it.within(wall_of(time)..wall_of(time) + 1).is_some());
                let (slots, time) = (self.describe_slots(others), format_time(time));
                let none = if repeats {
                    format!("the second {time} of the day is not one")
                } else {
                    format!("none at {time}")
                };
                (Effect::Blocks, format!("{date} has {slots}, but {none}"))
            }
        };
        self.add_finding("timing", effect, message);
        for slots in asked.iter().filter(|slots| matches!(slots.mapping, Mapping::Pinned(_))) {
            let (missing, instead) =
                (format_time(time_of(slots.first_wall())), self.time(slots.first()));
            self.add_finding(
                "clock_change",
                Effect::Moves,
                format!("The clocks skip {missing} that day, so it runs at {instead}"),
            );
        }
        if found.is_none() && !self.schedule.business_days().is_empty() {
            self.schedule.spec().calendar.skip_on.iter().for_each(|name| self.calendar(name));
        }
        found.map(|summary| (summary.first, summary.last))
    }

    /// Adds findings for `start` and `end`, and returns whether they allow any of `first..=last`.
    fn bounds(&mut self, first: Second, last: Second) -> bool {
        let (schedule, day) = (self.schedule, self.day);
        let Bounds { days, instants, .. } = schedule.bounds().into_owned();
        let bounds = [
            ("start", "starts", schedule.spec().start, day < days.0 || last < instants.start),
            ("end", "ends", schedule.spec().end, day > days.1 || first >= instants.end),
        ];
        for (rule, verb, moment, outside) in bounds {
            let Some(moment) = moment else { continue };
            let effect = if outside { Effect::Blocks } else { Effect::Allows };
            self.add_finding(
                rule,
                effect,
                format!("The schedule {verb} on {}", schedule.describe_moment(moment)),
            );
        }
        !bounds.iter().any(|(.., outside)| *outside)
    }

    fn market(
        &mut self,
        market: Market,
        first: Second,
        trading: Option<(Outcome<'_>, SlotSummary)>,
    ) {
        let (exchange, code) = (market.exchange, market.exchange.code());
        let slot = trading.map_or(first, |(_, summary)| summary.first) - market.offset.as_secs();
        let today = exchange.zone().day_at(slot);
        let edge = |day: Day, wall: fn(Hours) -> WallTime| {
            exchange.hours(day, self.calendars).ok().map(|hours| exchange.instant(day, wall(hours)))
        };
        // A session may open on the evening before its date, or close at the midnight after it.
        let day = match market.when {
            MarketWhen::TradingDays => today,
            _ if self.whole_day && trading.is_none() => self.day,
            MarketWhen::Close if edge(today - 1, |it| it.close) == Some(slot) => today - 1,
            MarketWhen::Close => today,
            _ => today + Day::from(edge(today + 1, |it| it.open).is_some_and(|open| open <= slot)),
        };
        let (date, clock) = (words::date(date_of(day)), |wall: i32| format_time(time_of(wall)));
        let mut message = match exchange.hours(day, self.calendars) {
            _ if !exchange.covered().contains(day) => format!("{code} has no data for {date}"),
            Err(Some(name)) => format!("{code} is closed on {date} for {name}"),
            Err(None) => format!("{code} does not trade on {}", day_name(day)),
            Ok(hours) => {
                let pause = hours.pause.map(|(from, to)| {
                    format!(", with a break from {} to {}", clock(from), clock(to))
                });
                format!(
                    "{code} trades from {}{} to {} {} on {date}{}{}",
                    clock(hours.open),
                    if hours.open < 0 { " the day before" } else { "" },
                    clock(hours.close),
                    words::zone(exchange.zone()),
                    if hours.early { " (an early close)" } else { "" },
                    pause.unwrap_or_default(),
                )
            }
        };
        let open = trading.filter(|(outcome, _)| *outcome != Outcome::Uncovered(code));
        if let Some((_, summary)) = open.filter(|_| self.whole_day || market.when.is_bell()) {
            message += &format!(
                ", which {} {}",
                if market.when.is_bell() { "gives" } else { "keeps" },
                self.describe_slots(summary)
            );
        }
        self.add_finding(
            "market",
            if open.is_some() { Effect::Allows } else { Effect::Blocks },
            message,
        );
    }

    /// Says which days a fiscal period has, as no wall calendar shows that.
    fn period(&mut self) {
        if let period @ Period::Fiscal(_) = self.schedule.period() {
            let days = period.of(self.day);
            let [first, last] = [days.start, days.end - 1].map(day_name);
            let message = format!("Its fiscal period is {first} to {last}");
            self.add_finding("timing", Effect::Allows, message);
        }
    }

    fn only_on(&mut self) {
        let (rule, date) = (&self.schedule.spec().calendar, words::date(date_of(self.day)));
        let listed = rule.only_on.iter().find_map(|name| {
            match self.calendars.entry(name, self.day, rule.weekend) {
                Entry::Blocked(label) => Some(format!("{date} is {label} in {name}")),
                _ => None,
            }
        });
        match (listed, rule.listing(self.day, self.calendars)) {
            (Some(listed), _) => {
                self.add_finding("calendar", Effect::Allows, listed + ", which `only_on` lists")
            }
            (_, DayStatus::Uncovered(name)) => self.calendar(name),
            (_, DayStatus::Blocked) => {
                let names = join(&rule.only_on, "or");
                let message = format!("It runs only on days in {names}, and {date} is not one");
                self.add_finding("calendar", Effect::Blocks, message);
            }
            (_, DayStatus::Clear) => {}
        }
    }

    fn calendar(&mut self, name: &CalendarName) {
        let date = words::date(date_of(self.day));
        let (effect, message) =
            match self.calendars.entry(name, self.day, self.schedule.spec().calendar.weekend) {
                Entry::Clear => (Effect::Allows, format!("{date} is not in {name}")),
                Entry::Blocked(label) => (Effect::Blocks, format!("{date} is {label} in {name}")),
                Entry::Uncovered => (
                    Effect::Blocks,
                    format!("{name} has no data for {date}, and a slot is never guessed"),
                ),
            };
        self.add_finding("calendar", effect, message);
    }

    /// Adds findings for the other days whose slots were shifted here.
    fn shifted_here(&mut self) {
        let (schedule, calendars) = (self.schedule, self.calendars);
        let mut classifier = DayClassifier::new(schedule, calendars);
        let shift = schedule.spec().calendar.shift;
        let is_due_then = |slots: SlotSet| {
            let mut shifted =
                SlotSet::fixed(slots.pattern, slots.lo..slots.hi, schedule.zone().clock(self.day));
            shifted.any(|it| it.during(self.asked()).is_some())
        };
        let mut sources: Vec<Date> = Vec::new();
        for day in
            (self.day - MAX_SHIFT_DAYS..=self.day + MAX_SHIFT_DAYS).filter(|_| shift != Shift::None)
        {
            if classifier.outcome(day, shift) == Outcome::Shifted(self.day)
                && schedule.next_day(day, day, calendars).is_some()
            {
                let mut is_due = false;
                classifier.slot_sets(day, |slots, outcome| {
                    is_due |= outcome == Outcome::Shifted(self.day) && is_due_then(slots)
                });
                sources.extend(is_due.then(|| date_of(day)));
            }
        }
        if let [first, _, _, _, _, .., last] = sources[..] {
            let (days, first, last) = (sources.len(), words::date(first), words::date(last));
            return self.add_finding(
                "shift",
                Effect::Moves,
                format!("Moved here from {days} blocked days, {first} to {last}"),
            );
        }
        for date in sources {
            let message = format!(
                "Moved here from {}, {}",
                words::date(date),
                schedule.blockers(date, calendars)
            );
            self.add_finding("shift", Effect::Moves, message);
        }
    }
}
