//! A schedule in English.

use jiff::civil::{DateTime, Weekday};

use super::{Schedule, timing::hourly};
use crate::{
    Cron, Days, Interval, Market, MarketWhen, Moment, Period, Shift, Timing, Weekdays,
    cron::DAYS_FROM_SUNDAY,
    day::{WallTime, date_of, time_of, weekday_of},
    format_time,
    pattern::{Grid, bits},
    rrule::{Frequency, Parts},
    text::join,
    weekday_name, words,
};

const EVERY_DAY: &str = "every day";

impl Schedule {
    /// The whole schedule in one English sentence, without a full stop.
    ///
    /// ```
    /// use sexton_time::{Schedule, Timing};
    ///
    /// let schedule = Schedule::new(Timing::Cron(vec!["30 17 * * 5L".parse()?]).into())?;
    /// assert_eq!(schedule.describe(), "The last Friday of every month at 17:30 UTC");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn describe(&self) -> String {
        let spec = self.spec();
        let mut text = self.describe_timing();
        match spec.market {
            Some(Market { when: MarketWhen::Hours, exchange, .. }) => {
                text += &format!(", during {} trading hours", exchange.name());
            }
            Some(Market { when: MarketWhen::TradingDays, exchange, .. }) => {
                text += &format!(", on {} trading days", exchange.name());
            }
            _ => {}
        }
        if let Period::Fiscal(year) = self.period() {
            text += &format!(" ({})", year.describe());
        }
        if !spec.calendar.only_on.is_empty() {
            let names = spec.calendar.only_on.iter().map(|name| name.describe());
            text += &format!(", only on {}", join(names, "or"));
        }
        for (word, bound) in [("from", spec.start), ("until", spec.end)] {
            text.extend(bound.map(|moment| format!(", {word} {}", self.describe_moment(moment))));
        }
        let blocked = |word| join(spec.calendar.skip_on.iter().map(|name| name.describe()), word);
        text += &match spec.calendar.shift {
            _ if spec.calendar.skip_on.is_empty() => String::new(),
            Shift::None => format!("; not on {}", blocked("or")),
            Shift::NextBusinessDay => format!("; on {}, the next business day", blocked("and")),
            Shift::PreviousBusinessDay => {
                format!("; on {}, the previous business day", blocked("and"))
            }
        };
        if spec.calendar.weekend != Weekdays::SATURDAY_AND_SUNDAY
            && !spec.calendar.weekend.is_empty()
        {
            text += &format!(" (the weekend is {})", words::weekday_list(spec.calendar.weekend));
        }
        words::capitalised(&text)
    }

    pub(super) fn describe_moment(&self, moment: Moment) -> String {
        let local = moment.local(self.zone());
        match moment {
            Moment::Date(date) => words::date(date),
            _ => format!("{} at {}", words::date(local.date()), format_time(local.time())),
        }
    }

    pub(super) fn describe_timing(&self) -> String {
        let time = time_of(self.bounds().origin.wall);
        let text = match &self.spec().timing {
            None => return self.spec().market.map(bell).unwrap_or_default(),
            Some(Timing::Every(every @ Interval::Seconds(_))) => return interval(*every),
            Some(Timing::Between { every, between, days }) => {
                let days = (*days != Weekdays::ALL).then(|| words::weekdays(*days) + ", ");
                let ([first, last], every) = (between.ends(), interval(*every));
                let next = if between.is_overnight() { " the next day" } else { "" };
                format!("{}{every} from {first} to {last}{next}", days.unwrap_or_default())
            }
            Some(Timing::Every(Interval::Days(step))) if step % 7 == 0 => {
                let day = weekday_name(weekday_of(self.bounds().origin.day));
                format!(
                    "{} on {day} at {}",
                    words::every((step / 7).into(), "week"),
                    format_time(time)
                )
            }
            Some(Timing::Every(Interval::Days(step))) => {
                format!("{} at {}", words::every((*step).into(), "day"), format_time(time))
            }
            Some(Timing::Cron(crons)) => {
                let each = crons.iter().map(|cron| days_and_times(&cron_days(cron), cron.times));
                each.collect::<Vec<_>>().join(", and ")
            }
            Some(Timing::Hourly { minute }) => days_and_times(EVERY_DAY, hourly(*minute)),
            Some(Timing::At { times, on, period }) => {
                let mut times = times.clone();
                times.sort_unstable();
                format!(
                    "{} at {}",
                    run_days(on, period),
                    join(times.into_iter().map(format_time), "and")
                )
            }
            Some(Timing::Once(moment)) => {
                format!(
                    "once, on {}",
                    self.describe_moment(Moment::Local(moment.local(self.zone())))
                )
            }
            Some(Timing::Rrule(rule)) => {
                let start = date_of(self.bounds().origin.day).to_datetime(time);
                let times = self.0.series.as_ref().map_or(Grid::only(0), |series| series.times());
                let limit = match (rule.parts.count, rule.parts.until) {
                    (Some(count), _) => format!(", {}", words::counted(count.into(), "time")),
                    (_, Some(until)) => {
                        format!(", up to {}", words::date(until.local(self.zone()).date()))
                    }
                    _ => String::new(),
                };
                let text = days_and_times(&rule_days(&rule.parts, start), times);
                return format!("{text} {}{limit}", words::zone(self.zone()));
            }
        };
        let ends_in_a_time = text.rsplit(' ').next().is_some_and(|word| word.find(':') == Some(2));
        let zone_is_irrelevant = matches!(
            text.split(' ').collect::<Vec<_>>()[..],
            ["every", "second" | "minute"] | ["every", _, "seconds" | "minutes"]
        );
        match (zone_is_irrelevant, ends_in_a_time) {
            (true, _) => text,
            (_, true) => format!("{text} {}", words::zone(self.zone())),
            _ => format!("{text}, {}", words::zone(self.zone())),
        }
    }
}

fn bell(Market { when, exchange, offset }: Market) -> String {
    let length = words::length(offset.as_secs().unsigned_abs());
    let lead = match offset.signum() {
        0 => "at".to_owned(),
        1 => format!("{length} after"),
        _ => format!("{length} before"),
    };
    format!("{lead} the {} {when}, on every trading day", exchange.name())
}

/// `every hour`, `every 15 minutes`.
fn interval(every: Interval) -> String {
    let length = words::length(every.seconds().unsigned_abs());
    format!("every {}", length.strip_prefix("1 ").filter(|it| !it.contains(' ')).unwrap_or(&length))
}

fn run_days(days: &Days, period: &Period) -> String {
    match days {
        Days::Every => EVERY_DAY.to_owned(),
        Days::Weekdays(days) => words::weekdays(*days),
        Days::MonthDays(days) if *period == Period::Month => {
            format!("{} of every month", words::month_days(days))
        }
        Days::MonthDays(days) => format!("the {} day of every {period}", words::ordinals(days)),
        Days::BusinessDays(days) => {
            format!("the {} business day of every {period}", words::ordinals(days))
        }
    }
}

fn days_and_times(days: &str, times: Grid) -> String {
    let listed = || (0..times.len()).map(|rank| clock(times.nth(rank)));
    match (times.len(), days) {
        (..=6, _) => format!("{days} at {}", join(listed(), "and")),
        (_, EVERY_DAY) => frequency(times),
        _ => format!("{}, {}", days.trim_end_matches(','), frequency(times)),
    }
}

fn clock(wall: WallTime) -> String {
    format_time(time_of(wall))
}

/// Returns the gap between the numbers, if they are evenly spaced around a cycle of `size`.
fn even_step(numbers: &[i32], size: i32) -> Option<u64> {
    let step = size / numbers.len() as i32;
    (step * numbers.len() as i32 == size && numbers.windows(2).all(|it| it[1] - it[0] == step))
        .then_some(step as u64)
}

/// Describes many times of day: `every 15 minutes from 09:00 to 17:45`.
fn frequency(times: Grid) -> String {
    let [hours, minutes, seconds] = [times.hours.into(), times.minutes, times.seconds]
        .map(|set: u64| bits(set).collect::<Vec<_>>());
    let numbers = |numbers: &[i32]| words::runs(numbers, |number| number.to_string());
    let past = |minute: i32| clock(minute * 60 + seconds[0])[2..].to_owned();
    let starts: Vec<i32> =
        hours.iter().copied().filter(|hour| !hours.contains(&((hour + 23) % 24))).collect();
    let span = match starts[..] {
        [first] => {
            let last = (first + hours.len() as i32 - 1) % 24;
            let (from, to) = (times.nth(0) % 3600, times.nth(times.len() - 1) % 3600);
            Some(format!(" from {} to {}", clock(first * 3600 + from), clock(last * 3600 + to)))
        }
        _ => None,
    };
    let text = match (even_step(&seconds, 60), even_step(&minutes, 60), even_step(&hours, 24)) {
        (Some(60), Some(60), _) if span.is_some() => "every hour".to_owned(),
        (Some(60), Some(60), Some(1)) => format!("every hour at {}", past(minutes[0])),
        (Some(60), Some(60), Some(step)) => {
            return format!("every {step} hours from {}", clock(times.nth(0)));
        }
        (Some(60), Some(60), None) => {
            return format!(
                "at {}",
                join((0..times.len()).map(|rank| clock(times.nth(rank))), "and")
            );
        }
        (Some(60), Some(step), _) if span.is_some() || minutes[0] + seconds[0] == 0 => {
            words::every(step, "minute")
        }
        (Some(60), Some(step), _) => {
            format!("{} from {}", words::every(step, "minute"), past(minutes[0]))
        }
        (Some(60), None, _) => format!("every hour at {}", words::runs(&minutes, past)),
        (step, every_minute, _) => {
            let within = match step.filter(|_| seconds[0] == 0) {
                Some(step) => words::every(step, "second"),
                None => format!("every minute at seconds {}", numbers(&seconds)),
            };
            let unit = if minutes.len() == 1 { "minute" } else { "minutes" };
            if every_minute == Some(1) {
                within
            } else {
                format!("{within} in {unit} {} of the hour", numbers(&minutes))
            }
        }
    };
    match span {
        Some(span) => text + &span,
        None if starts.is_empty() => text,
        None => format!("{text} in the hours {}", words::runs(&hours, |hour| format!("{hour:02}"))),
    }
}

fn cron_days(cron: &Cron) -> String {
    let months: Vec<i32> = bits(cron.months).collect();
    let of_months =
        if months.len() == 12 { "every month".to_owned() } else { words::months(&months) };
    let in_months = if months.len() == 12 { String::new() } else { format!(" in {of_months}") };
    let weekdays =
        |set: u8| bits(set).map(|day| Weekday::Sunday.wrapping_add(day)).collect::<Weekdays>();

    let plain: Vec<i32> = bits(cron.month_days.plain)
        .chain(bits(cron.month_days.from_end).map(|it| -1 - it))
        .collect();
    let mut month_days = Vec::new();
    if plain.len() > 8
        && plain[0] == 1
        && plain.windows(2).all(|it| it[1] - it[0] == 2)
        && plain.contains(&31)
    {
        month_days.push("the odd days".to_owned());
    } else if !plain.is_empty() {
        month_days.push(words::month_days(&plain));
    }
    month_days.extend(bits(cron.month_days.nearest_weekday).map(|day| match day {
        0 => "the last weekday".to_owned(),
        _ => format!("the weekday nearest the {}", words::ordinal(day)),
    }));
    let month_days = format!("{} of {of_months}", join(month_days, "and"));

    let numbered = (1..=5).chain([-1]).flat_map(|nth: i32| {
        let days = bits(cron.week_days.nth[nth.max(0) as usize]);
        days.map(move |day| {
            format!("the {} {}", words::ordinal(nth), DAYS_FROM_SUNDAY[day as usize])
        })
    });
    let numbered = join(numbered, "and");
    let plain = weekdays(cron.week_days.plain);
    let week_days = match (plain.is_empty(), numbered.is_empty()) {
        (_, true) => words::weekdays(plain) + &in_months,
        (true, _) => format!("{numbered} of {of_months}"),
        _ => format!("{} and {numbered} of {of_months}", words::weekdays(plain)),
    };
    match (cron.picks_month_days(), cron.picks_week_days(), cron.either) {
        (false, _, true) | (_, false, true) => format!("{EVERY_DAY}{in_months}"),
        (false, ..) => week_days,
        (_, false, _) => month_days,
        (.., true) => format!("{month_days}, and also {week_days},"),
        _ if numbered.is_empty() => {
            format!("{month_days}, if it is a {},", join(plain.iter().map(weekday_name), "or"))
        }
        _ => format!("{month_days}, if it is {numbered},"),
    }
}

fn rule_days(rule: &Parts, start: DateTime) -> String {
    let unit = match rule.frequency {
        Frequency::Daily => "day",
        Frequency::Weekly => "week",
        Frequency::Monthly => "month",
        Frequency::Yearly => "year",
    };
    let plain: Weekdays =
        rule.week_days.iter().filter(|(nth, _)| *nth == 0).map(|(_, day)| *day).collect();
    let numbered = rule.week_days.iter().filter(|(nth, _)| *nth != 0);
    let numbered =
        numbered.map(|(nth, day)| format!("the {} {}", words::ordinal(*nth), weekday_name(*day)));
    let list = if plain == Weekdays::MONDAY_TO_FRIDAY {
        "weekdays".to_owned()
    } else {
        words::weekday_list(plain)
    };
    let mut days = vec![join(numbered.chain((!plain.is_empty()).then_some(list)), "and")];
    if !rule.month_days.is_empty() {
        days.push(words::month_days(&rule.month_days));
    }
    if !rule.year_days.is_empty() {
        days.push(format!("the {} day of the year", words::ordinals(&rule.year_days)));
    }
    days.retain(|it| !it.is_empty());
    let mut days = match rule.frequency {
        Frequency::Daily if days.is_empty() => String::new(),
        _ if rule.picks_days() => days.join(", if it is "),
        Frequency::Yearly if rule.months.is_empty() => start.strftime("%-d %B").to_string(),
        Frequency::Weekly => weekday_name(start.weekday()).to_owned(),
        _ => words::month_days(&[start.day().into()]),
    };
    match (&rule.positions[..], days.as_str()) {
        ([], _) => {}
        (positions, "weekdays") => days = format!("the {} weekday", words::ordinals(positions)),
        (positions, "") => days = format!("the {} of its times", words::ordinals(positions)),
        (positions, _) => {
            days = format!("the {} of its days that are {days}", words::ordinals(positions))
        }
    }
    let mut text = words::every(rule.interval.unsigned_abs().into(), unit);
    if !days.is_empty() {
        text += &format!(" on {days}");
    }
    if !rule.weeks.is_empty() {
        text += &format!(" in the {} week", words::ordinals(&rule.weeks));
    }
    if !rule.months.is_empty() {
        text += &format!(" in {}", words::months(&rule.months));
    }
    text
}
