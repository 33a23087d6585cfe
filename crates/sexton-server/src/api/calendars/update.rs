//! Installing newer holidays, sessions and zone rules without a new release.

use axum::Json;
use axum::extract::{Request, State};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_preview::{MoveFinder, MovedRuns};
use sexton_store::Db;
use sexton_time::{CalendarName, Calendars, DataUpdate};
use sexton_workflow::{MAX_CALENDAR_BYTES, Problem, Problems, decode_calendar};
use utoipa::{IntoParams, ToSchema};

use crate::api::routing::routes;
use crate::api::{Admin, AnyViewer, Query, Reply, Routes, extract};
use crate::app::App;
use crate::calendars::moved_runs;
use crate::error::Error;
use crate::lanes;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_update, install_update))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CalendarUpdate {
    /// The versions of the file's sources.
    pub sources: String,
    #[schema(value_type = String, format = DateTime)]
    pub made_at: Timestamp,
    /// The file itself, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl CalendarUpdate {
    fn of(update: &DataUpdate) -> Self {
        Self { sources: update.sources(), made_at: update.made(), file: None }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FileQuery {
    /// Include the file, for a client's own previews.
    file: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct InstalledUpdate {
    /// Null while the data is that of the release.
    pub update: Option<CalendarUpdate>,
}

/// Get the installed update of the built-in calendars and zone rules.
#[utoipa::path(get, path = "/calendar-update", tag = "calendars", params(FileQuery), responses((status = OK, body = InstalledUpdate)))]
async fn get_update(
    State(app): State<App>,
    _: AnyViewer,
    Query(query): Query<FileQuery>,
) -> Reply<InstalledUpdate> {
    let update = app.read(|db| Ok(db.data_update()?)).await?;
    let update = update.map(|update| {
        let file = (query.file == Some(true)).then(|| update.text().into());
        CalendarUpdate { file, ..CalendarUpdate::of(update) }
    });
    Ok(Json(InstalledUpdate { update }))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UpdateOutcome {
    #[serde(flatten)]
    pub update: CalendarUpdate,
    /// The calendars whose last day changes.
    pub extended: Vec<Extension>,
    pub moved: MovedRuns,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Extension {
    pub calendar: String,
    #[schema(value_type = String, format = Date)]
    pub before: Date,
    #[schema(value_type = String, format = Date)]
    pub after: Date,
}

fn extensions(update: &'static DataUpdate) -> Vec<Extension> {
    let last_day = |name: &CalendarName| Some(name.coverage(&Calendars::default())?.1);
    let changed = CalendarName::all().filter_map(|name| {
        let (before, after) = (last_day(&name)?, update.on_trial(|| last_day(&name))?);
        (before != after).then(|| Extension { calendar: name.to_string(), before, after })
    });
    changed.collect()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct InstallQuery {
    /// Only say what would change.
    dry_run: Option<bool>,
}

fn refusal(error: sexton_time::Error) -> Error {
    Problems::from(Problem::new(error.code, "", error.message)).into()
}

/// Install newer holidays, exchange sessions and zone rules.
///
/// The body is a file from `scripts/calendars/make_data.py`. It applies at once, on every node. A
/// damaged file is refused, and so is one that is older than the data in use.
#[utoipa::path(
    put, path = "/calendar-update", tag = "calendars", params(InstallQuery),
    request_body(content((String = "text/plain"))), responses((status = OK, body = UpdateOutcome)),
)]
async fn install_update(
    State(app): State<App>,
    Admin(caller): Admin,
    Query(query): Query<InstallQuery>,
    request: Request,
) -> Reply<UpdateOutcome> {
    let bytes = extract::bytes_up_to(request, MAX_CALENDAR_BYTES).await?;
    let calendars = app.settings().await?.rules.calendars.clone();
    let compare = move |db: &mut Db, abandoned: &_| {
        let update = DataUpdate::read(&decode_calendar(&bytes)?).map_err(refusal)?;
        update.check_newer(db.data_update()?).map_err(refusal)?;
        let finder = MoveFinder::new((&calendars, &calendars), Some(update), Timestamp::now());
        Ok((update, extensions(update), moved_runs(db, finder, abandoned)?))
    };
    let (update, extended, moved) = lanes::preview(&app.store, compare).await?;
    if query.dry_run != Some(true) {
        app.write(&caller, move |db| {
            db.advance_epoch()?;
            update.check_newer(db.data_update()?).map_err(refusal)?;
            Ok(db.put_data_update(update, Timestamp::now())?)
        })
        .await?;
        update.install();
    }
    Ok(Json(UpdateOutcome { update: CalendarUpdate::of(update), extended, moved }))
}
