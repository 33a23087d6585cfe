//! Why a schedule does or does not fire at a time or on a date, rule by rule.

use std::ops::Range;

use jiff::civil::Date;

use super::{
    Schedule,
    fate::{Fate, Judge},
    market::SLACK,
    skipped::by_fate,
};
use crate::{
    CalendarName, Calendars, Cursor, Market, MarketWhen, Moment, Shift, Stretch,
    calendar::{Entry, business::REACH, exchange::Hours},
    day::{DAY, Day, Second, Wall, date_of, day_of, floor, time_of, timestamp, wall_of},
    format_time,
    track::{Mapping, Tally, Track},
    weekday_name, words,
};

/// What one rule did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It let the slot through.
    Allows,
    /// It stopped the slot.
    Blocks,
    /// It put the slot, or another, at a different time.
    Moves,
}

/// One rule's part in an [`Explanation`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// `timing`, `clock_change`, `start`, `end`, `market`, `calendar` or `shift`.
    pub rule: &'static str,
    /// What it did.
    pub effect: Effect,
    /// The facts, in a sentence without a full stop.
    pub message: String,
}

/// Why a schedule does or does not fire at a time or on a date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    /// The slots that fire then, its own and those shifted there.
    pub fires: Option<Stretch>,
    /// The rules that had a say, in the order in which they apply.
    pub findings: Vec<Finding>,
}

struct Inquiry<'a> {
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
        let mut inquiry = Inquiry {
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
            && inquiry
                .timing_tracks(yesterday)
                .iter()
                .any(|it| it.mapping == Mapping::Pinned(start))
        {
            inquiry.day = yesterday;
        }
        inquiry.own_slots();
        let mut cursor = Cursor::covering(self, timestamp(start), calendars);
        let fires = cursor
            .skip_before(self, calendars, timestamp(end))
            .filter(|it| it.first.uncovered.is_none());
        if fires.is_some() {
            inquiry.arrivals();
        }
        Explanation { fires, findings: inquiry.findings }
    }
}

fn day_name(day: Day) -> String {
    let date = date_of(day);
    format!("{} {}", weekday_name(date.weekday()), words::date(date))
}

impl Inquiry<'_> {
    fn find(&mut self, rule: &'static str, effect: Effect, message: String) {
        self.findings.push(Finding { rule, effect, message });
    }

    fn time(&self, instant: Second) -> String {
        format_time(self.schedule.zone().local(timestamp(instant)).time())
    }

    /// `a slot at 08:00`, or `12 slots from 09:00 to 20:00`.
    fn slots(&self, Tally { first, last, count }: Tally) -> String {
        match count {
            1 => format!("a slot at {}", self.time(first)),
            2 => format!("slots at {} and {}", self.time(first), self.time(last)),
            _ => format!("{count} slots from {} to {}", self.time(first), self.time(last)),
        }
    }

    /// All of a day's slots by the timing alone.
    fn timing_tracks(&self, day: Day) -> Vec<Track> {
        let mut tracks = Vec::new();
        if self.schedule.next_timing_day(day, day, self.calendars).is_some() {
            self.schedule.timing_tracks(day, self.schedule.zone().clock(day), &mut |track| {
                tracks.push(track)
            });
        }
        tracks
    }

    /// The instants that the day's own slots are looked for in.
    fn asked(&self) -> Range<Second> {
        if self.whole_day {
            self.instants.start - SLACK..self.instants.end + SLACK
        } else {
            self.instants.clone()
        }
    }

    fn own_slots(&mut self) {
        let (schedule, day) = (self.schedule, self.day);
        let mut judge = Judge::new(schedule, self.calendars);
        let has_day = schedule.next_day(day, day, self.calendars).is_some();
        let fates =
            if has_day { by_fate(&mut judge, day, self.asked(), |_| true) } else { Vec::new() };
        let trading = fates.iter().find(|(fate, _)| !matches!(fate, Fate::Closed(_))).copied();
        let asked = if schedule.is_bell() {
            Some((self.instants.start, self.instants.end - 1))
        } else {
            self.timing()
        };
        let Some((first, last)) = asked else { return };
        if !self.bounds(first, last) {
            return;
        }
        if let Some(market) = schedule.spec().market {
            self.market(market, first, trading);
        }
        let Some((fate, tally)) = trading else { return };
        for name in schedule.calendar_names() {
            self.calendar(name);
        }
        match fate {
            Fate::Moved(to) => {
                let message = format!(
                    "{} {} to {}",
                    self.slots(tally),
                    if tally.count == 1 { "moves" } else { "move" },
                    day_name(to)
                );
                self.find("shift", Effect::Moves, words::capitalised(&message));
            }
            _ if schedule.spec().calendar.shift == Shift::None
                || schedule.blockers(date_of(day), self.calendars).is_empty() => {}
            _ => {
                if let Some((_, message)) = schedule.skip_reason(day, fate, self.calendars) {
                    self.find("shift", Effect::Blocks, format!("It cannot be moved: {message}"));
                }
            }
        }
    }

    /// Gives the first and last slot that the timing has then.
    fn timing(&mut self) -> Option<(Second, Second)> {
        let all = self.timing_tracks(self.day);
        let asked: Vec<Track> = all.iter().filter_map(|track| track.during(self.asked())).collect();
        let (found, date) = (Tally::of(asked.clone()), day_name(self.day));
        let (effect, message) = match (found, Tally::of(all.clone())) {
            (Some(found), _) => (Effect::Allows, format!("{date} has {}", self.slots(found))),
            (None, None) => (Effect::Blocks, format!("{date} has no slot")),
            (None, Some(others)) => {
                let time = self.schedule.zone().local(timestamp(self.instants.start)).time();
                let repeats =
                    all.iter().any(|it| it.within(wall_of(time)..wall_of(time) + 1).is_some());
                let (slots, time) = (self.slots(others), format_time(time));
                let none = if repeats {
                    format!("the second {time} of the day is not one")
                } else {
                    format!("none at {time}")
                };
                (Effect::Blocks, format!("{date} has {slots}, but {none}"))
            }
        };
        self.find("timing", effect, message);
        for track in asked.iter().filter(|track| matches!(track.mapping, Mapping::Pinned(_))) {
            let (missing, instead) =
                (format_time(time_of(track.first_wall())), self.time(track.first()));
            self.find(
                "clock_change",
                Effect::Moves,
                format!("The clocks skip {missing} that day, so it runs at {instead}"),
            );
        }
        if found.is_none() && !self.schedule.business_days().is_empty() {
            self.schedule.calendar_names().iter().for_each(|name| self.calendar(name));
        }
        found.map(|tally| (tally.first, tally.last))
    }

    /// Says whether `start` and `end` leave anything of `first..=last`.
    fn bounds(&mut self, first: Second, last: Second) -> bool {
        let (schedule, day) = (self.schedule, self.day);
        let (days, instants) = (schedule.0.days, &schedule.0.instants);
        let bounds = [
            ("start", "starts", schedule.spec().start, day < days.0 || last < instants.start),
            ("end", "ends", schedule.spec().end, day > days.1 || first >= instants.end),
        ];
        for (rule, verb, moment, outside) in bounds {
            let Some(moment) = moment else { continue };
            let effect = if outside { Effect::Blocks } else { Effect::Allows };
            self.find(
                rule,
                effect,
                format!("The schedule {verb} on {}", schedule.describe_moment(moment)),
            );
        }
        !bounds.iter().any(|(.., outside)| *outside)
    }

    fn market(&mut self, market: Market, first: Second, trading: Option<(Fate<'_>, Tally)>) {
        let (exchange, code) = (market.exchange, market.exchange.code());
        let slot = trading.map_or(first, |(_, tally)| tally.first) - market.offset.as_secs();
        let today = exchange.zone().day_at(slot);
        let edge = |day: Day, wall: fn(Hours) -> Wall| {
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
        let open = trading.filter(|(fate, _)| *fate != Fate::Uncovered(code));
        if let Some((_, tally)) = open.filter(|_| self.whole_day || market.when.is_bell()) {
            message += &format!(
                ", which {} {}",
                if market.when.is_bell() { "gives" } else { "keeps" },
                self.slots(tally)
            );
        }
        self.find("market", if open.is_some() { Effect::Allows } else { Effect::Blocks }, message);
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
        self.find("calendar", effect, message);
    }

    /// Names the other days whose slots were shifted here.
    fn arrivals(&mut self) {
        let (schedule, calendars) = (self.schedule, self.calendars);
        let mut judge = Judge::new(schedule, calendars);
        let shift = schedule.spec().calendar.shift;
        let lands_then = |track: Track| {
            let mut landings =
                Track::fixed(track.pattern, track.lo..track.hi, schedule.zone().clock(self.day));
            landings.any(|it| it.during(self.asked()).is_some())
        };
        let mut sources: Vec<Date> = Vec::new();
        for day in (self.day - REACH..=self.day + REACH).filter(|_| shift != Shift::None) {
            if judge.fate(day, shift) == Fate::Moved(self.day)
                && schedule.next_day(day, day, calendars).is_some()
            {
                let mut lands = false;
                judge.tracks(day, |track, fate| {
                    lands |= fate == Fate::Moved(self.day) && lands_then(track)
                });
                sources.extend(lands.then(|| date_of(day)));
            }
        }
        if let [first, _, _, _, _, .., last] = sources[..] {
            let (days, first, last) = (sources.len(), words::date(first), words::date(last));
            return self.find(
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
            self.find("shift", Effect::Moves, message);
        }
    }
}
