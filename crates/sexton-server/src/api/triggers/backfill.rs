//! Planning, starting and ending backfills.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{BackfillOptions, Input};
use sexton_time::{Cursor, Moment, Zone};
use sexton_workflow::{Trigger, TriggerKind, is_default};
use utoipa::openapi::schema::AnyOfBuilder;
use utoipa::openapi::{KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type};
use utoipa::{PartialSchema, ToSchema};

use super::{TriggerDetail, TriggerPath, change, definition};
use crate::api::routing::routes;
use crate::api::{Body, Operator, Path, Reply, Routes, Viewer};
use crate::app::App;
use crate::error::Error;

/// How many of a plan's slots are listed.
const LISTED: usize = 100;
const LONGEST_RANGE: jiff::SignedDuration = jiff::SignedDuration::from_hours(50 * 366 * 24);

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(plan_backfill)).routes(routes!(start_backfill, cancel_backfill))
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BackfillRequest {
    /// The start of the range: a time with an offset, or a date, which is read in the schedule's
    /// own zone.
    #[schema(value_type = TimeOrDate)]
    pub from: Moment,
    /// The end of the range, which is not included, written like `from`. It defaults to now, and a
    /// later time counts as now.
    #[schema(value_type = Option<TimeOrDate>)]
    pub until: Option<Moment>,
    /// Its runs start no other workflows through `after` triggers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_after: bool,
    /// The `retry: false` steps that it may execute for a slot that has begun them already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat: Vec<String>,
}

/// The schema of a [`Moment`].
struct TimeOrDate;

impl ToSchema for TimeOrDate {}

impl PartialSchema for TimeOrDate {
    fn schema() -> RefOr<Schema> {
        let text = |format| {
            ObjectBuilder::new()
                .schema_type(Type::String)
                .format(Some(SchemaFormat::KnownFormat(format)))
        };
        let either =
            AnyOfBuilder::new().item(text(KnownFormat::DateTime)).item(text(KnownFormat::Date));
        Schema::AnyOf(either.build()).into()
    }
}

impl BackfillRequest {
    fn range(&self, trigger: &Trigger) -> Result<(Timestamp, Timestamp), Error> {
        let zone = trigger.schedule().map_or_else(Zone::utc, |schedule| schedule.zone().clone());
        let (from, now) = (self.from.first_instant(&zone), Timestamp::now());
        let until = self.until.map_or(now, |until| until.first_instant(&zone).min(now));
        match until.duration_since(from) {
            length if !length.is_positive() => {
                Err(Error::invalid("from", format!("it must be before {until:.0}")))
            }
            length if length > LONGEST_RANGE => {
                Err(Error::invalid("from", "a backfill may cover 50 years at most"))
            }
            _ => Ok((from, until)),
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BackfillPlan {
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    /// How many runs the backfill would make.
    pub count: u64,
    /// The slots of the first hundred runs.
    #[schema(value_type = Vec<String>, format = DateTime)]
    pub slots: Vec<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last: Option<Timestamp>,
    /// How many of those slots have a run that succeeded. They would run again.
    pub succeeded: u64,
    /// The most that all the runs could spend, in US dollars; null if they have no cost cap.
    pub most_cost: Option<f64>,
    /// The workflows that its successes would start in turn, through `after` triggers.
    pub starts: Vec<String>,
    /// The workflow's `retry: false` steps. It is refused if a slot has begun one that is not in `repeat`.
    pub once_only: Vec<String>,
}

/// Show what a backfill would run. It changes nothing.
#[utoipa::path(post, path = "/workflows/{name}/triggers/{id}/backfill/plan", tag = "triggers", params(TriggerPath), request_body = BackfillRequest, responses((status = OK, body = BackfillPlan)))]
async fn plan_backfill(
    State(app): State<App>,
    Viewer(caller): Viewer,
    Path(path): Path<TriggerPath>,
    Body(request): Body<BackfillRequest>,
) -> Result<axum::response::Response, Error> {
    let (stored, settings) = (app.workflow(&path.name).await?, app.settings().await?);
    app.preview(move |db, _| {
        let (trigger, calendars) = (definition(&stored, &path.id)?, &settings.rules.calendars);
        let (from, until) = request.range(trigger)?;
        let TriggerKind::Schedule(schedule) = &trigger.kind else {
            return Err(Error::conflict(format!(
                "`{}` is not a schedule, so it has no slots",
                path.id
            )));
        };
        let all =
            Cursor::covering(schedule, from, calendars).skip_before(schedule, calendars, until);
        let count = all.as_ref().map_or(0, |all| all.count);
        let key = stored.state.trigger(&path.id).map_or(0, |state| state.key);
        let budget = stored.current.policy_for(Some(trigger)).budget().cost;
        Ok(Json(BackfillPlan {
            from,
            until,
            count,
            slots: schedule
                .slots(from, calendars)
                .map(|slot| slot.at)
                .take_while(|at| *at < until)
                .take(LISTED)
                .collect(),
            last: all.map(|all| all.last),
            succeeded: db.succeeded_slots(stored.id, key, from, until)?,
            starts: if request.no_after {
                Vec::new()
            } else {
                db.downstream(&stored.state.name, &caller.projects())?
            },
            once_only: stored
                .current
                .steps
                .iter()
                .filter(|it| it.is_once_only())
                .map(|it| it.id.clone())
                .collect(),
            most_cost: (budget.0 > 0).then(|| budget.dollars() * count as f64),
        }))
    })
    .await
}

/// Start a backfill.
///
/// It runs a past range of a schedule's slots, one at a time. The schedule's regular runs go first.
#[utoipa::path(post, path = "/workflows/{name}/triggers/{id}/backfill", tag = "triggers", params(TriggerPath), request_body = BackfillRequest, responses((status = OK, body = TriggerDetail)))]
async fn start_backfill(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(path): Path<TriggerPath>,
    Body(request): Body<BackfillRequest>,
) -> Reply<TriggerDetail> {
    let (from, until) = request.range(definition(&app.workflow(&path.name).await?, &path.id)?)?;
    let options = BackfillOptions { no_after: request.no_after, repeat: request.repeat };
    change(
        &app,
        &caller,
        &path,
        Input::Backfill { trigger: path.id.clone(), from, until, options, by: caller.name.clone() },
    )
    .await
}

/// End a backfill.
///
/// A run that has already started finishes.
#[utoipa::path(delete, path = "/workflows/{name}/triggers/{id}/backfill", tag = "triggers", params(TriggerPath), responses((status = OK, body = TriggerDetail)))]
async fn cancel_backfill(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(path): Path<TriggerPath>,
) -> Reply<TriggerDetail> {
    change(
        &app,
        &caller,
        &path,
        Input::CancelBackfill { trigger: path.id.clone(), by: caller.name.clone() },
    )
    .await
}
