//! Calendars: the built-in ones, and what the company adds to them.

mod blackouts;
mod closures;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use jiff::civil::date;
use serde::{Deserialize, Serialize};
use sexton_preview::{CalendarDay, CalendarInfo, CalendarKind, calendar_days, find_calendars};
use sexton_store::{Db, Setting};
use sexton_time::{CalendarName, Calendars, CustomCalendar, Zone};
use sexton_workflow::{
    CalendarOptions, MAX_CALENDAR_BYTES, Problem, decode_calendar, read_calendar,
};
use utoipa::{IntoParams, ToSchema};

pub use self::blackouts::{BlackoutDays, BlackoutRequest, BlackoutView, YearlyDays};
pub use self::closures::{ClosureView, ExchangeView};
use super::etag::{Precondition, etag, tagged};
use super::{AnyViewer, Caller, Editor, List, Path, Query, Reply, Routes, span};
use crate::api::description::routes;
use crate::app::App;
use crate::error::Error;
use crate::lanes;

const MOST_CALENDARS: usize = 200;
/// The most days in all the company's calendars together, as every node keeps them in memory.
const MOST_DAYS: usize = 200_000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_calendars))
        .routes(routes!(get_calendar, save_calendar, delete_calendar))
        .routes(routes!(export_calendars))
        .routes(routes!(list_zones))
        .merge(blackouts::routes())
        .merge(closures::routes())
}

async fn change<S: Setting, T: Send + 'static>(
    app: &App,
    caller: &Caller,
    change: impl FnOnce(&mut S) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    app.write(caller, |db| db.change_calendars(Timestamp::now(), change)).await
}

fn at(field: &str) -> impl Fn(sexton_time::Error) -> Error {
    move |error| Error::invalid(field, error.message)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CalendarQuery {
    /// Words to search for. Each must begin a word of the calendar's name, place, codes or zone.
    search: Option<String>,
    #[param(inline)]
    kind: Option<CalendarKind>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CalendarView {
    #[serde(flatten)]
    pub info: CalendarInfo,
    /// Its `ETag`, for `If-Match`. Only the company's own calendars have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
}

impl CalendarView {
    fn of(info: CalendarInfo, calendars: &Calendars) -> Self {
        Self { etag: etag_of(&info.name, &calendars.custom), info }
    }
}

fn etag_of(name: &str, custom: &[CustomCalendar]) -> Option<String> {
    custom.iter().find(|calendar| calendar.name().as_str() == name).map(etag)
}

/// Takes one of the company's calendars out of the list, if the precondition holds.
fn remove(
    custom: &mut Vec<CustomCalendar>,
    name: &CalendarName,
    precondition: &Precondition,
) -> Result<(), Error> {
    let current = etag_of(name.as_str(), custom);
    precondition.check(&format!("the calendar `{name}`"), current.as_deref())?;
    custom.retain(|calendar| calendar.name() != name);
    Ok(())
}

/// List every calendar that `skip_on` and `closed_on` can name, the company's own first.
#[utoipa::path(get, path = "/calendars", tag = "calendars", params(CalendarQuery), responses((status = OK, body = List<CalendarView>)))]
async fn list_calendars(
    State(app): State<App>,
    _: AnyViewer,
    Query(query): Query<CalendarQuery>,
) -> Reply<List<CalendarView>> {
    let settings = app.settings().await?;
    lanes::blocking(move || {
        let calendars = &settings.rules.calendars;
        let mut found = find_calendars(&query.search.unwrap_or_default(), calendars);
        found.retain(|info| query.kind.is_none_or(|kind| kind == info.kind));
        let views = found.into_iter().map(|info| CalendarView::of(info, calendars));
        Ok(Json(List::whole(views.collect())))
    })
    .await
}

/// List the names of the time zones.
#[utoipa::path(get, path = "/zones", tag = "calendars", responses((status = OK, body = List<String>)))]
async fn list_zones(_: AnyViewer) -> Json<List<String>> {
    Json(List::whole(sexton_time::zone_names().map(Into::into).collect()))
}

/// Get all the company's blackouts, calendars and closures, for a client's own previews.
#[utoipa::path(get, path = "/calendar-data", tag = "calendars", responses((status = OK, body = Object)))]
async fn export_calendars(State(app): State<App>, _: AnyViewer) -> Reply<Calendars> {
    Ok(Json(Calendars::clone(&app.settings().await?.rules.calendars)))
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CalendarYear {
    #[serde(flatten)]
    pub calendar: CalendarView,
    pub year: i16,
    pub days: Vec<CalendarDay>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct YearQuery {
    /// The year whose days are listed; by default the current year.
    year: Option<i16>,
}

fn known(name: &str, calendars: &Calendars) -> Result<CalendarName, Error> {
    let name = name.parse().and_then(|name| calendars.check_name(&name).map(|()| name));
    name.map_err(|error| Error::not_found(error.message))
}

/// Get a calendar, with its days in one year.
#[utoipa::path(get, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path), YearQuery), responses((status = OK, body = CalendarYear)))]
async fn get_calendar(
    State(app): State<App>,
    _: AnyViewer,
    Path(name): Path<String>,
    Query(query): Query<YearQuery>,
) -> Reply<CalendarYear> {
    let calendars = app.settings().await?.rules.calendars.clone();
    lanes::blocking(move || {
        let name = known(&name, &calendars)?;
        let year = query.year.unwrap_or_else(|| Zone::utc().local(Timestamp::now()).year());
        let years = name
            .coverage(&calendars)
            .map_or(span::YEARS, |(first, last)| first.year()..=last.year());
        if !years.contains(&year) {
            return Err(Error::invalid(
                "year",
                format!("{name} covers {} to {}", years.start(), years.end()),
            ));
        }
        let days = calendar_days(&name, date(year, 1, 1), date(year, 12, 31), &calendars);
        let calendar = CalendarView::of(CalendarInfo::of(&name, &calendars), &calendars);
        Ok(Json(CalendarYear { calendar, year, days }))
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ImportQuery {
    /// The zone in which to turn times in UTC into dates. It overrides an `.ics` file's own zone.
    zone: Option<String>,
    /// Which list to take from a file that has several, such as `scotland`.
    division: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SavedCalendar {
    pub name: String,
    /// How many days the calendar blocks.
    pub count: usize,
    #[schema(value_type = Option<String>, format = Date)]
    pub first: Option<jiff::civil::Date>,
    #[schema(value_type = Option<String>, format = Date)]
    pub last: Option<jiff::civil::Date>,
    /// The lines that were left out, such as a footer.
    #[serde(default)]
    pub warnings: Vec<Problem>,
}

/// Make or replace one of the company's own calendars.
///
/// The body is lines or a table of dates, a YAML or JSON list, or an `.ics` file of up to 10 MiB.
/// It applies at once.
#[utoipa::path(
    put, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path), ImportQuery, Precondition),
    request_body(content((String = "text/plain"), (String = "text/calendar"))),
    responses((status = OK, body = SavedCalendar)),
)]
async fn save_calendar(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    Query(query): Query<ImportQuery>,
    precondition: Precondition,
    request: Request,
) -> Result<Response, Error> {
    let zone = span::zone(query.zone.as_deref())?;
    let bytes = super::extract::bytes_up_to(request, MAX_CALENDAR_BYTES).await?;
    let read = move || {
        let options = CalendarOptions { zone: zone.as_ref(), division: query.division.as_deref() };
        Ok(read_calendar(&name, &decode_calendar(&bytes)?, options)?)
    };
    let (calendar, warnings) = lanes::blocking(read).await?;
    let saved = SavedCalendar {
        name: calendar.name().to_string(),
        count: calendar.days().count(),
        first: calendar.days().next().map(|(date, _)| date),
        last: calendar.days().next_back().map(|(date, _)| date),
        warnings,
    };
    let save = move |Calendars { custom, .. }: &mut Calendars| {
        remove(custom, calendar.name(), &precondition)?;
        let etag = etag(&calendar);
        custom.push(calendar);
        custom.sort_by(|a, b| a.name().as_str().cmp(b.name().as_str()));
        let days: usize = custom.iter().map(|calendar| calendar.days().count()).sum();
        if custom.len() > MOST_CALENDARS || days > MOST_DAYS {
            return Err(Error::conflict(format!(
                "a company may have {MOST_CALENDARS} calendars, with {MOST_DAYS} days in all; delete some"
            )));
        }
        Ok(tagged(etag, saved))
    };
    change(&app, &caller, save).await
}

/// Delete one of the company's own calendars.
///
/// This is refused while a workflow uses it.
#[utoipa::path(delete, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path), Precondition), responses((status = NO_CONTENT)))]
async fn delete_calendar(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    const NAMED: usize = 10;
    let name = known(&name, &app.settings().await?.rules.calendars)?;
    if !name.is_custom() {
        return Err(Error::conflict(format!("`{name}` is built in")));
    }
    // This reads every workflow, so it runs before the transaction, which would block the
    // scheduler.
    let wanted = name.clone();
    let (uses, mut users) =
        app.read(move |db| Ok((db.calendar_uses(&wanted)?, users(db, &wanted)?))).await?;
    if !users.is_empty() {
        let more = users.drain(users.len().min(NAMED)..).count();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        return Err(Error::conflict(format!(
            "`{name}` is used by {}{more}; take it out there first",
            users.join(", ")
        )));
    }
    app.write(&caller, move |db| {
        db.change_calendars(Timestamp::now(), |calendars: &mut Calendars| {
            known(name.as_str(), calendars)?;
            remove(&mut calendars.custom, &name, &precondition)
        })?;
        if db.calendar_uses(&name)? != uses {
            return Err(Error::conflict(format!(
                "`{name}` is used by a workflow that was saved at the same moment; take it out there first"
            )));
        }
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

/// The workflows that list a calendar in main, the draft, an attached trigger, a backfill or the run window.
fn users(db: &mut Db, name: &CalendarName) -> Result<Vec<String>, Error> {
    let (ids, mut users) = (db.workflows_mentioning(name.as_str())?, Vec::new());
    for stored in db.workflows_by_id(&ids)? {
        let (state, draft) = match db.definition(stored.id, stored.state.draft.revision) {
            Ok(draft) if stored.unreadable.is_none() => (&stored.state, draft),
            // It mentions the calendar and cannot be read, so it counts as a user.
            Ok(_) | Err(sexton_store::Error::Unreadable(_)) => {
                users.push(stored.state.name);
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        let triggers = stored.current.triggers.iter().chain(&draft.triggers);
        let listed =
            triggers.filter_map(|trigger| trigger.schedule()).flat_map(|it| it.calendar_names());
        if listed.chain(state.calendar_names()).any(|listed| listed == name) {
            users.push(state.name.clone());
        }
    }
    users.sort();
    Ok(users)
}
