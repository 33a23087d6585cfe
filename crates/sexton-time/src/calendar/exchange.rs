//! Exchanges and their sessions.

use std::{fmt, ops::Range, str::FromStr, sync::LazyLock};

use jiff::{
    Timestamp,
    civil::{Date, Time},
};
use serde::{Deserialize, Serialize};

use super::{
    Calendars,
    data::{CHECKED, Coverage, Dated, Row, Table, rows},
    update::DataUpdate,
};
use crate::{
    Error, Weekdays, Zone,
    day::{DAY, Day, Second, WallTime, date_of, day_of, timestamp, wall_of, weekday_of},
    text::{nearest, quoted, serde_as_text, suggest},
};

pub(super) static EXCHANGES: Table<Sessions> =
    LazyLock::new(|| rows(include_str!("../../data/exchanges.tsv")));

pub(super) struct Sessions {
    coverage: Coverage,
    zone: Zone,
    weeks: Dated<Weekdays>,
    /// Closures by name. An empty name is a session outside the usual week.
    odd_days: Dated<&'static str>,
    hours: Dated<Hours>,
}

impl Sessions {
    pub fn decode(row: &Row<Self>) -> Option<Self> {
        let week = |days: &str| {
            let add = |set, day: char| Some(set | 1 << day.to_digit(7)?);
            days.chars().try_fold(0, add).map(Weekdays)
        };
        Some(Self {
            coverage: row.coverage()?,
            zone: row.field(4).parse().ok()?,
            weeks: row.dated(6, week)?.filled()?,
            odd_days: row.dated(7, Some)?,
            hours: row.dated(8, Hours::read)?.filled()?,
        })
    }
}

/// A session's times, in local seconds since its date began. `open` is negative for a session that
/// opens the evening before.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hours {
    pub open: WallTime,
    pub close: WallTime,
    pub pause: Option<(WallTime, WallTime)>,
    pub early: bool,
}

impl Hours {
    fn read(text: &str) -> Option<Self> {
        let minutes = text.trim_end_matches('!').split(',').flat_map(str::parse::<i16>);
        let mut edges = minutes.map(|it| WallTime::from(it) * 60);
        let mut pair = || edges.next().zip(edges.next());
        let (open, close) = pair()?;
        Some(Self { open, close, pause: pair(), early: text.ends_with('!') })
    }

    /// Applies an early close. A close during the break ends the session when the break starts.
    fn closing_at(self, close: WallTime) -> Self {
        match self.pause {
            _ if close >= self.close => self,
            Some((start, end)) if close <= end => {
                Self { close: close.min(start), pause: None, early: true, ..self }
            }
            _ => Self { close, early: true, ..self },
        }
    }
}

/// A stock or futures exchange, known by its ISO 10383 code. The default is New York, `XNYS`.
///
/// ```
/// use jiff::civil::date;
/// use sexton_time::{Calendars, Exchange};
///
/// let nyse: Exchange = "xnys".parse()?;
/// let session = nyse.session(date(2024, 11, 29), &Calendars::default()).unwrap();
/// assert_eq!(nyse.zone().rfc3339(session.close), "2024-11-29T13:00:00-05:00");
/// # Ok::<(), sexton_time::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Exchange(u8);

/// One trading day.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// The date at the exchange.
    pub date: Date,
    /// The opening bell.
    pub open: Timestamp,
    /// The closing bell.
    pub close: Timestamp,
    /// The lunch break, if any.
    pub pause: Option<Range<Timestamp>>,
    /// Whether the session closes earlier than usual.
    pub early_close: bool,
}

/// A closure or an early close that the built-in data does not know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Closure {
    /// The exchange.
    pub exchange: Exchange,
    /// The date at the exchange.
    pub date: Date,
    /// The local time of an early close. Without it, the exchange is closed all day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closes_at: Option<Time>,
    /// The reason, such as `Hurricane`.
    pub name: String,
}

impl Exchange {
    /// Every exchange, in the order of their codes.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..EXCHANGES.len() as u8).map(Self)
    }

    pub(crate) fn find(code: &str) -> Option<Self> {
        let is = |name: &str| !name.is_empty() && name.eq_ignore_ascii_case(code);
        Self::all().find(|it| is(it.code())).or_else(|| Self::all().find(|it| it.aliases().any(is)))
    }

    fn row(self) -> &'static Row<Sessions> {
        let at = usize::from(self.0);
        DataUpdate::in_use().and_then(|it| it.exchanges.get(at)).unwrap_or(&EXCHANGES[at])
    }

    fn data(self) -> &'static Sessions {
        let row = self.row();
        row.decoded.get_or_init(|| Sessions::decode(row).expect(CHECKED))
    }

    /// The ISO 10383 code, such as `XNYS`.
    pub fn code(self) -> &'static str {
        self.row().code
    }

    /// The full name, such as `New York Stock Exchange`.
    pub fn name(self) -> &'static str {
        self.row().title()
    }

    /// Other codes that mean the same sessions, such as `XNAS` and `NYSE`.
    pub fn aliases(self) -> impl Iterator<Item = &'static str> {
        EXCHANGES[usize::from(self.0)].field(5).split_whitespace()
    }

    /// The calendar of its holidays, such as `xnys_holidays`.
    pub fn calendar(self) -> crate::CalendarName {
        crate::CalendarName::built_in(super::name::Kind::Exchange(self))
    }

    /// The zone of its dates and bells.
    pub fn zone(self) -> &'static Zone {
        &self.data().zone
    }

    /// The first and last dates that its data covers.
    pub fn coverage(self) -> (Date, Date) {
        (date_of(self.covered().first), date_of(self.covered().last))
    }

    /// Returns the session on `date`, or `None` if the exchange is closed or the date is outside
    /// its [`coverage`](Self::coverage).
    pub fn session(self, date: Date, calendars: &Calendars) -> Option<Session> {
        let day = day_of(date);
        let hours = self.hours(day, calendars).ok().filter(|_| self.covered().contains(day))?;
        let at = |wall| timestamp(self.instant(day, wall));
        Some(Session {
            date,
            open: at(hours.open),
            close: at(hours.close),
            pause: hours.pause.map(|(start, end)| at(start)..at(end)),
            early_close: hours.early,
        })
    }

    /// Lists the sessions in `first..=last`.
    pub fn sessions(self, first: Date, last: Date, calendars: &Calendars) -> Vec<Session> {
        let days = day_of(first).max(self.covered().first)..=day_of(last).min(self.covered().last);
        days.filter_map(|day| self.session(date_of(day), calendars)).collect()
    }

    pub(crate) fn covered(self) -> Coverage {
        let row = self.row();
        row.decoded.get().map_or_else(|| row.coverage().expect(CHECKED), |it| it.coverage)
    }

    /// Returns the trading hours on `day`. On a closed day the error is the closure's name, or
    /// `None` for a weekday on which the exchange never trades.
    ///
    /// Outside the data's coverage this returns the usual hours, so that a skipped slot has a time.
    pub(crate) fn hours(self, day: Day, calendars: &Calendars) -> Result<Hours, Option<&str>> {
        let data = self.data();
        match data.odd_days.on(day) {
            None if !data.weeks.as_of(day).contains(weekday_of(day)) => return Err(None),
            None | Some("") => {}
            closure => return Err(closure),
        }
        let mut closures =
            calendars.closures.iter().filter(|it| it.exchange == self && day_of(it.date) == day);
        closures.try_fold(data.hours.as_of(day), |hours, closure| {
            match closure.closes_at.map(wall_of) {
                Some(close) if close > hours.open => Ok(hours.closing_at(close)),
                _ => Err(Some(closure.name.as_str())),
            }
        })
    }

    /// Returns the hours that `day` would have without a holiday or an early close.
    pub(crate) fn full_hours(self, day: Day) -> Hours {
        self.data().hours.latest(day, |hours| !hours.early)
    }

    /// Converts a time from the [`Hours`] of `day` to an instant.
    pub(crate) fn instant(self, day: Day, wall: WallTime) -> Second {
        self.zone().clock(day + wall.div_euclid(DAY)).resolve(wall.rem_euclid(DAY))
    }
}

impl Default for Exchange {
    fn default() -> Self {
        Self::find("XNYS").expect("New York is built in")
    }
}

impl FromStr for Exchange {
    type Err = Error;

    fn from_str(code: &str) -> Result<Self, Error> {
        Self::find(code.trim()).ok_or_else(|| {
            let typed = code.trim().to_lowercase();
            let named =
                Self::all().find(|it| typed.len() > 4 && it.name().to_lowercase().contains(&typed));
            let codes = Self::all().map(Self::code).chain(Self::all().flat_map(Self::aliases));
            let found = named.map(Self::code).or_else(|| nearest(code, codes));
            let hint = suggest(found, "use an ISO 10383 code such as `XNYS` or `XLON`");
            Error::new("unknown_exchange", format!("unknown exchange {}; {hint}", quoted(code)))
        })
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code())
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

serde_as_text!(Exchange);
