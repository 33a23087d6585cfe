//! Calendars: the built-in ones, and what the company adds to them.

mod blackouts;
mod closures;
mod own;
mod update;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use jiff::civil::date;
use serde::{Deserialize, Serialize};
use sexton_preview::{CalendarDay, CalendarInfo, CalendarKind, calendar_days, find_calendars};
use sexton_store::{Feed, Feeds, Setting};
use sexton_time::{CalendarName, Calendars, Zone};
use utoipa::{IntoParams, ToSchema};

pub use self::blackouts::{BlackoutDays, BlackoutRequest, BlackoutView, YearlyDays};
pub use self::closures::{ClosureView, ExchangeView};
pub use self::own::{AddedDay, CalendarEdit, CalendarSource, SavedCalendar};
pub use self::update::{CalendarUpdate, Extension, InstalledUpdate, UpdateOutcome};
use super::etag::etag;
use super::{AnyViewer, Caller, List, Path, Query, Reply, Routes, span};
use crate::api::routing::routes;
use crate::app::App;
use crate::error::Error;
use crate::lanes;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_calendars))
        .routes(routes!(get_calendar))
        .routes(routes!(export_calendars))
        .routes(routes!(list_zones))
        .merge(own::routes())
        .merge(update::routes())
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
    /// Words to search for. Each must begin a word of the calendar's name, title, keywords or zone.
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
    /// The end that the company has given its calendar: a date, or `forever`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covers_until: Option<String>,
    /// Set if it follows a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<FeedView>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FeedView {
    /// The rest of the URL is not shown, as it may be a secret.
    pub host: String,
    pub zone: Option<String>,
    pub division: Option<String>,
    /// When it was last fetched with success.
    #[schema(value_type = String, format = DateTime)]
    pub fetched_at: Timestamp,
    /// Why the latest fetch failed.
    pub problem: Option<String>,
}

impl CalendarView {
    fn of(info: CalendarInfo, calendars: &Calendars, Feeds(feeds): &Feeds) -> Self {
        let own = calendars.custom.iter().find(|calendar| calendar.name().as_str() == info.name);
        let follows = feeds.get(&info.name).cloned().map(|feed| {
            let Feed { host, zone, division, fetched_at, problem, .. } = feed;
            FeedView { host, zone, division, fetched_at, problem }
        });
        let covers_until = own.and_then(|it| it.covers_until).map(|it| it.to_string());
        Self { etag: own.map(etag), covers_until, follows, info }
    }
}

async fn feeds(app: &App) -> Result<Feeds, Error> {
    app.read(|db| Ok(db.setting()?)).await
}

/// List every calendar that `skip_on`, `only_on` and `closed_on` can name, the company's own first.
#[utoipa::path(get, path = "/calendars", tag = "calendars", params(CalendarQuery), responses((status = OK, body = List<CalendarView>)))]
async fn list_calendars(
    State(app): State<App>,
    _: AnyViewer,
    Query(query): Query<CalendarQuery>,
) -> Reply<List<CalendarView>> {
    let (settings, feeds) = (app.settings().await?, feeds(&app).await?);
    lanes::blocking(move || {
        let calendars = &settings.rules.calendars;
        let mut found = find_calendars(&query.search.unwrap_or_default(), calendars);
        found.retain(|info| query.kind.is_none_or(|kind| kind == info.kind));
        let views = found.into_iter().map(|info| CalendarView::of(info, calendars, &feeds));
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
    let (calendars, feeds) = (app.settings().await?.rules.calendars.clone(), feeds(&app).await?);
    lanes::blocking(move || {
        let name = known(&name, &calendars)?;
        let year = query.year.unwrap_or_else(|| Zone::utc().local(Timestamp::now()).year());
        let years = name
            .coverage(&calendars)
            .filter(|_| calendars.find(&name).is_none())
            .map_or(span::YEARS, |(first, last)| first.year()..=last.year());
        if !years.contains(&year) {
            return Err(Error::invalid(
                "year",
                format!("{name} covers {} to {}", years.start(), years.end()),
            ));
        }
        let days = calendar_days(&name, date(year, 1, 1), date(year, 12, 31), &calendars);
        let calendar = CalendarView::of(CalendarInfo::of(&name, &calendars), &calendars, &feeds);
        Ok(Json(CalendarYear { calendar, year, days }))
    })
    .await
}
