//! The defaults and choices that a form for a trigger needs, so that no client has to repeat them.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sexton_time::CalendarRule;
use sexton_workflow::{Fire, Limits, Missed, Policy, Status, Verify, write_policy};
use strum::IntoEnumIterator;
use utoipa::{IntoParams, ToSchema};

use super::query::check_kind;
use crate::api::routing::routes;
use crate::api::{AnyViewer, Query, Reply, Routes};
use crate::app::App;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_trigger_options))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OptionsQuery {
    /// `schedule` (the default), `webhook`, `monitor` or `after`.
    kind: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct TriggerOptions {
    /// The values of `fire`, `verify`, `calendar.shift` and `calendar.weekend` in a trigger that
    /// leaves them out.
    #[schema(value_type = Object)]
    defaults: Value,
    /// The value of each policy key that neither the trigger nor its workflow sets, as a workflow
    /// file would have it.
    #[schema(value_type = Object)]
    policy_defaults: Value,
    /// The policy defaults for a trigger that follows a `market`.
    #[schema(value_type = Object)]
    market_policy_defaults: Value,
    /// The statuses with which a run can end, and so those that an `after` trigger can follow.
    ended_statuses: Vec<Status>,
}

/// Get the defaults for a kind of trigger, and the statuses that end a run.
#[utoipa::path(get, path = "/trigger-options", tag = "triggers", params(OptionsQuery), responses((status = OK, body = TriggerOptions)))]
async fn get_trigger_options(
    State(app): State<App>,
    _: AnyViewer,
    Query(query): Query<OptionsQuery>,
) -> Reply<TriggerOptions> {
    let kind = query.kind.as_deref().unwrap_or("schedule");
    check_kind(kind)?;
    let Limits { max_per_hour, max_per_day, .. } = app.config.limits();
    let defaults = Policy { max_per_hour, max_per_day, ..Policy::defaults(kind) };
    let missed = (kind == "schedule").then_some(Missed::MARKET_DEFAULT).or(defaults.missed);
    let CalendarRule { shift, weekend, .. } = CalendarRule::default();
    Ok(Json(TriggerOptions {
        defaults: json!({
            "fire": Fire::default(),
            "verify": Verify::default(),
            "calendar": { "shift": shift, "weekend": weekend },
        }),
        policy_defaults: write_policy(&defaults),
        market_policy_defaults: write_policy(&Policy { missed, ..defaults }),
        ended_statuses: Status::iter().filter(|status| status.is_ended()).collect(),
    }))
}
