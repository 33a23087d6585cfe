//! Lists of calendars, and of their days.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_time::{BlockedDay, CalendarName, Calendars, format_time};
use utoipa::ToSchema;

/// What a calendar is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CalendarKind {
    /// `weekends` and `tenant_blackouts`.
    General,
    Custom,
    Country,
    Subdivision,
    /// A payment system or a bond market, such as TARGET2.
    Settlement,
    Exchange,
}

/// A calendar that `skip_on`, `only_on` and `closed_on` can list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CalendarInfo {
    pub name: String,
    pub kind: CalendarKind,
    /// Its place or exchange, or what else it holds.
    pub title: String,
    /// Other words that people know it by, such as `NYSE` or `Finnish`.
    pub keywords: Vec<String>,
    /// The first day that it knows, if it has limits.
    #[schema(value_type = Option<String>, format = Date)]
    pub first_day: Option<Date>,
    /// The last day that it knows.
    #[schema(value_type = Option<String>, format = Date)]
    pub last_day: Option<Date>,
    /// An exchange's code, for `market.exchange`.
    pub exchange: Option<String>,
    /// That exchange's zone.
    pub timezone: Option<String>,
}

/// A day that a calendar blocks, or on which its exchange closes early.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct CalendarDay {
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    pub calendar: String,
    /// The name of the holiday or blackout.
    pub name: String,
    /// The local time of an early close. Such a day is not blocked.
    pub closes_at: Option<String>,
}

impl From<BlockedDay> for CalendarDay {
    fn from(BlockedDay { date, calendar, name }: BlockedDay) -> Self {
        Self { date, calendar: calendar.to_string(), name, closes_at: None }
    }
}

impl CalendarInfo {
    pub fn of(name: &CalendarName, calendars: &Calendars) -> Self {
        let is_own = name.is_custom() || calendars.find(name).is_some();
        let (kind, title) = match (name.place(), name.exchange()) {
            (Some(place), _) if name.as_str().matches('_').count() > 2 => {
                (CalendarKind::Subdivision, place)
            }
            (Some(place), _) => (CalendarKind::Country, place),
            (_, Some(exchange)) => (CalendarKind::Exchange, exchange.name()),
            _ if is_own => (CalendarKind::Custom, "The company's own calendar"),
            _ if let Some(system) = name.settlement() => (CalendarKind::Settlement, system),
            _ if name.as_str() == "weekends" => (CalendarKind::General, "The weekend's days"),
            _ => (CalendarKind::General, "The company's blackout windows"),
        };
        let (first_day, last_day) = name.coverage(calendars).unzip();
        Self {
            name: name.to_string(),
            kind,
            title: title.to_owned(),
            keywords: name.keywords().into_iter().map(Into::into).collect(),
            first_day: first_day.filter(|_| !is_own),
            last_day,
            exchange: name.exchange().map(|it| it.code().to_owned()),
            timezone: name.exchange().map(|it| it.zone().to_string()),
        }
    }
}

/// The calendars in which every word of `search` starts a word of the name, title, keywords or zone.
pub fn find_calendars(search: &str, calendars: &Calendars) -> Vec<CalendarInfo> {
    let words = |text: &str| -> Vec<String> {
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|it| !it.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let wanted = words(search);
    let built_in = CalendarName::all().filter(|name| calendars.find(name).is_none());
    let names = calendars.custom.iter().map(|it| it.name().clone()).chain(built_in);
    names
        .filter_map(|name| {
            let info = CalendarInfo::of(&name, calendars);
            let (keywords, zone) = (info.keywords.join(" "), info.timezone.as_deref());
            let known =
                words(&format!("{name} {} {keywords} {}", info.title, zone.unwrap_or_default()));
            wanted.iter().all(|word| known.iter().any(|it| it.starts_with(word))).then_some(info)
        })
        .collect()
}

/// A calendar's days from `first` to `last`, both inclusive, with its exchange's early closes.
pub fn calendar_days(
    name: &CalendarName,
    first: Date,
    last: Date,
    calendars: &Calendars,
) -> Vec<CalendarDay> {
    let mut days: Vec<CalendarDay> =
        calendars.days(name, first, last).into_iter().map(Into::into).collect();
    if let Some(exchange) = name.exchange() {
        let short = exchange
            .sessions(first, last, calendars)
            .into_iter()
            .filter(|session| session.early_close);
        days.extend(short.map(|session| CalendarDay {
            date: session.date,
            calendar: name.to_string(),
            name: "Early close".to_owned(),
            closes_at: Some(format_time(exchange.zone().local(session.close).time())),
        }));
    }
    days.sort();
    days
}
