//! Filters that format and move dates.
//!
//! Dates pass between filters as text (`2027-03-01`, or RFC 3339), so they print, compare and slice
//! like text. Only the result of `in_zone` is an object, because later filters need its zone.

use std::fmt;
use std::sync::Arc;

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};
use minijinja::value::{Kwargs, Object, ObjectRepr};
use minijinja::{Environment, Error, State, Value};
use sexton_time::{CalendarRule, Period};

use super::engine::{failure, require_defined};
use super::values::FilterContext;
use crate::problem::quote;

const RFC_3339: &str = "%Y-%m-%dT%H:%M:%S%:z";

pub fn rfc3339(at: Timestamp, zone: &TimeZone) -> String {
    at.to_zoned_datetime(zone.clone()).strftime(RFC_3339).to_string()
}

pub fn add_filters(engine: &mut Environment) {
    engine.add_filter("date", |state: &mut State, value: Value, format: Option<String>| {
        let format = format.as_deref().unwrap_or("%Y-%m-%d");
        jiff::fmt::strtime::format(format, &DateValue::read(state, &value)?.at).map_err(fail)
    });
    engine.add_filter("unix", |state: &mut State, value: Value| {
        DateValue::read(state, &value).map(|moment| moment.at.timestamp().as_second())
    });
    engine.add_filter("in_zone", |state: &mut State, value: Value, name: String| {
        let zone = sexton_time::zone(&name).map_err(fail)?.time_zone().clone();
        let at = DateValue::read(state, &value)?.at.with_time_zone(zone);
        Ok::<_, Error>(DateValue { at, form: Form::Zoned }.into_value())
    });
    for (name, sign) in [("add", 1), ("subtract", -1)] {
        engine.add_filter(name, move |state: &mut State, value: Value, amounts: Kwargs| {
            DateValue::read(state, &value)?.add(span(&amounts)? * sign).map(DateValue::into_value)
        });
    }
    for (name, end) in [("start_of", false), ("end_of", true)] {
        engine.add_filter(name, move |state: &mut State, value: Value, unit: Value| {
            require_defined(state, &unit)?;
            DateValue::read(state, &value)?.edge(period(&unit)?, end).map(DateValue::into_value)
        });
    }
    for (name, sign) in [("next_business_day", 1), ("previous_business_day", -1)] {
        engine.add_filter(
            name,
            move |state: &mut State, value: Value, names: &[Value], options: Kwargs| {
                let moment = DateValue::read(state, &value)?;
                let (rule, count) = business_days(state, names, &options)?;
                let calendars = &FilterContext::of(state).calendars;
                let date = rule.add_business_days(moment.at.date(), sign * count, calendars);
                moment
                    .on(date.map_err(fail)?.to_datetime(moment.at.time()))
                    .map(DateValue::into_value)
            },
        );
    }
    engine.add_test(
        "business_day",
        |state: &mut State, value: Value, names: &[Value], options: Kwargs| {
            let date = DateValue::read(state, &value)?.at.date();
            let (rule, _) = business_days(state, names, &options)?;
            rule.is_business_day(date, &FilterContext::of(state).calendars).map_err(fail)
        },
    );
}

/// Reads the arguments `('calendar', ..., weekend='fri,sat', count=2)`, all of them optional.
fn business_days(
    state: &State,
    names: &[Value],
    options: &Kwargs,
) -> Result<(CalendarRule, i32), Error> {
    const FUEL_FOR_A_DAY: u64 = 100;
    let mut rule = CalendarRule::default();
    for name in names {
        let name = name.to_string().parse().map_err(fail)?;
        FilterContext::of(state).calendars.check_name(&name).map_err(fail)?;
        rule.skip_on.push(name);
    }
    if let Some(weekend) = options.get::<Option<&str>>("weekend")? {
        rule.weekend = weekend.parse().map_err(fail)?;
    }
    let count = options.get::<Option<u16>>("count")?.unwrap_or(1);
    options.assert_all_used()?;
    state.consume_fuel(FUEL_FOR_A_DAY * u64::from(count))?;
    Ok((rule, count.into()))
}

/// Converts a local time to an instant by the same rule for clock changes as schedules use.
fn resolve(local: DateTime, zone: &TimeZone) -> Result<ZonedDateTime, Error> {
    match sexton_time::resolve_local(zone, local) {
        at if at == Timestamp::MIN || at == Timestamp::MAX => {
            Err(failure(format!("{local} is out of range")))
        }
        at => Ok(at.to_zoned_datetime(zone.clone())),
    }
}

fn fail(error: impl fmt::Display) -> Error {
    failure(error.to_string())
}

#[derive(Clone, Debug)]
struct DateValue {
    at: ZonedDateTime,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Date,
    Time,
    /// A time in a zone that `in_zone` chose.
    Zoned,
}

impl Object for DateValue {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.at.strftime(RFC_3339))
    }
}

impl DateValue {
    fn read(state: &mut State, value: &Value) -> Result<Self, Error> {
        require_defined(state, value)?;
        if let Some(moment) = value.downcast_object_ref::<Self>() {
            return Ok(moment.clone());
        }
        let zone = FilterContext::of(state).zone.clone();
        if let Some(seconds) = value.as_i64().filter(|_| value.is_number()) {
            let at = Timestamp::from_second(seconds).map_err(fail)?.to_zoned_datetime(zone);
            return Ok(Self { at, form: Form::Time });
        }
        let text = value.to_string();
        // Try ISO 8601 first: data may have years and annotations that the parser of typed dates
        // refuses.
        let typed;
        let pieces = match Pieces::parse(text.trim()) {
            Ok(pieces) => pieces,
            Err(_) => {
                typed = text.parse::<sexton_time::Moment>().map_err(fail)?.to_string();
                Pieces::parse(&typed).map_err(fail)?
            }
        };
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let at = match pieces.to_numeric_offset() {
            Some(offset) => offset.to_timestamp(local).map_err(fail)?.to_zoned_datetime(zone),
            None => resolve(local, &zone)?,
        };
        Ok(Self { at, form: if pieces.time().is_some() { Form::Time } else { Form::Date } })
    }

    fn into_value(self) -> Value {
        match self.form {
            Form::Date => self.at.date().to_string().into(),
            Form::Time => self.at.strftime(RFC_3339).to_string().into(),
            Form::Zoned => Value::from_object(self),
        }
    }

    fn on(&self, local: DateTime) -> Result<Self, Error> {
        Ok(Self { at: resolve(local, self.at.time_zone())?, form: self.form })
    }

    fn add(self, span: Span) -> Result<Self, Error> {
        let has_time = span.get_hours() != 0 || span.get_minutes() != 0 || span.get_seconds() != 0;
        let form = if has_time && self.form == Form::Date { Form::Time } else { self.form };
        // Days and longer move the wall clock, and shorter units are elapsed time.
        let days = span.hours(0).minutes(0).seconds(0);
        let elapsed = span.years(0).months(0).weeks(0).days(0);
        let moved = match days.is_zero() {
            true => self,
            false => self.on(self.at.datetime().checked_add(days).map_err(fail)?)?,
        };
        Ok(Self { at: moved.at.checked_add(elapsed).map_err(fail)?, form })
    }

    /// Returns the first second of the period, or of the day if there is none; or the last if `end`
    /// is true.
    fn edge(&self, period: Option<Period>, end: bool) -> Result<Self, Error> {
        let date = self.at.date();
        let (first, last) = period.map_or(Ok((date, date)), |it| it.around(date)).map_err(fail)?;
        if !end {
            return self.on(first.to_datetime(Time::midnight()));
        }
        let next = self.on(last.tomorrow().map_err(fail)?.to_datetime(Time::midnight()))?;
        Ok(Self { at: next.at.checked_sub(1.second()).map_err(fail)?, form: self.form })
    }
}

/// Reads what a schedule's `period` takes, or `day` as `None`.
fn period(unit: &Value) -> Result<Option<Period>, Error> {
    match unit.as_str() {
        Some(name) if name.eq_ignore_ascii_case("day") => Ok(None),
        Some(name) => name.parse().map(Some).map_err(|_| {
            let name = quote(name);
            failure(format!("{name} is not day, week, month, quarter or year, nor a fiscal year"))
        }),
        None => {
            let text = serde_json::to_string(unit).map_err(fail)?;
            let read = crate::yaml::read(&text, crate::read::schedule::period);
            read.map(|(period, _)| Some(period))
                .map_err(|problems| failure(problems.0[0].message.clone()))
        }
    }
}

fn span(amounts: &Kwargs) -> Result<Span, Error> {
    const UNITS: &str = "years, months, weeks, days, hours, minutes or seconds";
    let mut span = Span::new();
    let mut signs = Vec::new();
    for unit in amounts.args() {
        let amount: i64 = amounts.get(unit)?;
        signs.push(amount.signum());
        span = match unit.trim_end_matches('s') {
            "year" => span.try_years(amount),
            "month" => span.try_months(amount),
            "week" => span.try_weeks(amount),
            "day" => span.try_days(amount),
            "hour" => span.try_hours(amount),
            "minute" => span.try_minutes(amount),
            "second" => span.try_seconds(amount),
            _ => return Err(failure(format!("{} is not one of {UNITS}", quote(unit)))),
        }
        .map_err(fail)?;
    }
    if signs.is_empty() {
        return Err(failure(format!("say by how many {UNITS}, as in `add(days=1)`")));
    }
    if signs.contains(&1) && signs.contains(&-1) {
        return Err(failure("amounts must have one sign; use `add` and `subtract` in turn"));
    }
    Ok(span)
}
