//! Blackout windows: the days of `tenant_blackouts`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sexton_store::{Blackouts, Page};
use sexton_time::Blackout;
use sexton_workflow::{Problems, read_blackout, write_blackout, yaml};
use utoipa::ToSchema;

use super::change;
use crate::api::etag::{Precondition, etag, tagged};
use crate::api::routing::routes;
use crate::api::{AnyViewer, Document, Editor, List, Paging, Path, Query, Reply, Routes};
use crate::app::App;
use crate::error::Error;
use crate::lanes;

const MAX_BLACKOUTS: usize = 1000;
/// The keys of each kind of rule.
const RULES: [&[&str]; 4] = [&["from", "to"], &["weekdays"], &["month_days"], &["yearly"]];

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_blackouts, add_blackout)).routes(routes!(
        get_blackout,
        change_blackout,
        delete_blackout
    ))
}

/// Exactly one of: `from` with `to`, `weekdays`, `month_days`, `yearly`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct BlackoutDays {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = Date)]
    pub from: Option<String>,
    /// The last day, which is included.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = Date)]
    pub to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = json!(["fri"]))]
    pub weekdays: Option<Vec<String>>,
    /// Days of the month. -1 is the last day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub month_days: Option<Vec<i32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yearly: Option<YearlyDays>,
}

/// A range of days in every year. It may span New Year.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct YearlyDays {
    #[schema(example = "12-20")]
    pub from: String,
    #[schema(example = "01-06")]
    pub to: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct BlackoutRequest {
    /// Required for a new blackout window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(flatten)]
    pub days: BlackoutDays,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BlackoutView {
    pub id: i64,
    pub name: String,
    pub enabled: bool,
    #[serde(flatten)]
    pub days: BlackoutDays,
    /// Its rule, in words.
    pub description: String,
    /// Its `ETag`, for `If-Match`.
    pub etag: String,
}

impl BlackoutView {
    fn of(id: i64, blackout: &Blackout) -> Result<Self, Error> {
        let days = serde_json::from_value(write_blackout(blackout)).map_err(Error::internal)?;
        let Blackout { name, enabled, .. } = blackout.clone();
        Ok(Self { id, name, enabled, days, description: blackout.describe(), etag: etag(blackout) })
    }

    fn reply(self) -> Response {
        tagged(self.etag.clone(), self)
    }
}

fn missing(id: i64) -> Error {
    Error::not_found(format!("there is no blackout window {id}"))
}

/// Returns the blackout window to change. Fails if the precondition does not hold.
fn checked<'a>(
    blackouts: &'a mut Blackouts,
    id: i64,
    precondition: &Precondition,
) -> Result<&'a mut Blackout, Error> {
    let blackout = blackouts.windows.get_mut(&id).ok_or_else(|| missing(id))?;
    precondition
        .check(&format!("the blackout window `{}`", blackout.name), Some(&etag(blackout)))?;
    Ok(blackout)
}

/// List the blackout windows, oldest first.
#[utoipa::path(get, path = "/blackout-windows", tag = "calendars", params(Paging), responses((status = OK, body = List<BlackoutView>)))]
async fn list_blackouts(
    State(app): State<App>,
    _: AnyViewer,
    Query(paging): Query<Paging>,
) -> Reply<List<BlackoutView>> {
    let (after, limit) = paging.read_up_to::<i64>(MAX_BLACKOUTS, MAX_BLACKOUTS)?;
    let Blackouts { windows, .. } = app.read(|db| Ok(db.setting()?)).await?;
    let later = windows.iter().filter(|(id, _)| Some(**id) > after);
    let views = later.map(|(id, it)| BlackoutView::of(*id, it)).collect::<Result<_, _>>()?;
    Ok(Json(List::page(Page::of(views, limit, |last: &BlackoutView| last.id))))
}

/// Get a blackout window.
#[utoipa::path(get, path = "/blackout-windows/{id}", tag = "calendars", params(("id" = i64, Path)), responses((status = OK, body = BlackoutView)))]
async fn get_blackout(
    State(app): State<App>,
    _: AnyViewer,
    Path(id): Path<i64>,
) -> Result<Response, Error> {
    let Blackouts { windows, .. } = app.read(|db| Ok(db.setting()?)).await?;
    BlackoutView::of(id, windows.get(&id).ok_or_else(|| missing(id))?).map(BlackoutView::reply)
}

/// Add a blackout window.
///
/// It applies at once to the schedules and run windows that list `tenant_blackouts`.
#[utoipa::path(post, path = "/blackout-windows", tag = "calendars", request_body = BlackoutRequest, responses((status = CREATED, body = BlackoutView)))]
async fn add_blackout(
    State(app): State<App>,
    Editor(caller): Editor,
    Document(text): Document,
) -> Result<(StatusCode, Response), Error> {
    let blackout = lanes::blocking(move || Ok(read_blackout(&text)?)).await?;
    let caller = caller.about(format!("/blackout-windows ({})", blackout.name));
    let add = move |Blackouts { last_id, windows }: &mut Blackouts| {
        if windows.len() >= MAX_BLACKOUTS {
            return Err(Error::conflict(format!(
                "there are {MAX_BLACKOUTS} blackout windows, which is the limit; delete some"
            )));
        }
        *last_id += 1;
        BlackoutView::of(*last_id, windows.entry(*last_id).or_insert(blackout))
    };
    Ok((StatusCode::CREATED, change(&app, &caller, add).await?.reply()))
}

/// Change a blackout window, or switch it on or off.
///
/// Keys that are left out stay as they are. A rule of another kind replaces the rule.
#[utoipa::path(patch, path = "/blackout-windows/{id}", tag = "calendars", params(("id" = i64, Path), Precondition), request_body = BlackoutRequest, responses((status = OK, body = BlackoutView)))]
async fn change_blackout(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(id): Path<i64>,
    precondition: Precondition,
    Document(text): Document,
) -> Result<Response, Error> {
    let read = move || {
        let keys = |root: yaml::Node| {
            Some(
                root.entries()?
                    .iter()
                    .map(|(key, _, value)| ((*key).to_owned(), value.json()))
                    .collect(),
            )
        };
        Ok(yaml::read(&text, keys)?.0)
    };
    let patch = lanes::blocking(read).await?;
    let apply = move |blackouts: &mut Blackouts| {
        let blackout = checked(blackouts, id, &precondition)?;
        *blackout = patched(blackout, patch)?;
        BlackoutView::of(id, blackout)
    };
    change(&app, &caller, apply).await.map(BlackoutView::reply)
}

fn patched(blackout: &Blackout, mut patch: sexton_workflow::Values) -> Result<Blackout, Problems> {
    // Read-only keys are ignored, so that a client can send back what it has read.
    patch.retain(|key, value| !value.is_null() && !["id", "description", "etag"].contains(&&**key));
    let is_given = |rule: &[&str]| rule.iter().any(|key| patch.contains_key(*key));
    let dropped: Vec<_> = RULES
        .iter()
        .filter(|rule| !is_given(rule) && RULES.iter().any(|it| is_given(it)))
        .collect();
    let Value::Object(mut keys) = write_blackout(blackout) else { return Ok(blackout.clone()) };
    keys.retain(|key, _| !dropped.iter().any(|rule| rule.contains(&key.as_str())));
    keys.extend(patch);
    // Line numbers are dropped, as they would refer to the merged text, which the client never saw.
    read_blackout(&json!(keys).to_string())
        .map_err(|problems| Problems(problems.0.into_iter().map(|it| it.at(0, 0)).collect()))
}

/// Delete a blackout window.
#[utoipa::path(delete, path = "/blackout-windows/{id}", tag = "calendars", params(("id" = i64, Path), Precondition), responses((status = NO_CONTENT)))]
async fn delete_blackout(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(id): Path<i64>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    let delete = move |blackouts: &mut Blackouts| {
        checked(blackouts, id, &precondition)?;
        Ok(blackouts.windows.remove(&id))
    };
    change(&app, &caller, delete).await.map(|_| StatusCode::NO_CONTENT)
}
