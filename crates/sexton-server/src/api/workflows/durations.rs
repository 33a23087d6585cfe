//! How long a workflow's runs have taken.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_core::StepStatus;
use sexton_core::forecast::Member;
use sexton_store::{StoredWorkflow, TimedRun};
use sexton_workflow::Status;
use utoipa::{IntoParams, ToSchema};

use crate::api::routing::routes;
use crate::api::{Path, Query, Reply, Routes, Viewer};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_durations))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DurationsQuery {
    /// How many of the latest ended runs to look at; 60 by default.
    #[param(minimum = 1, maximum = 500)]
    runs: Option<usize>,
}

#[derive(Debug, Serialize, ToSchema)]
struct Durations {
    /// Those that started, oldest first.
    runs: Vec<RunDuration>,
}

#[derive(Debug, Serialize, ToSchema)]
struct RunDuration {
    id: i64,
    status: Status,
    #[schema(value_type = String, format = Date)]
    date: Date,
    #[schema(value_type = String, format = DateTime)]
    started_at: Timestamp,
    seconds: f64,
    /// The seconds that each step took which succeeded in this run, by the step's id.
    steps: BTreeMap<String, f64>,
}

/// Get how long a workflow's latest runs, and their steps, took.
#[utoipa::path(get, path = "/workflows/{name}/durations", tag = "workflows", params(("name" = String, Path), DurationsQuery), responses((status = OK, body = Durations)))]
async fn get_durations(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
    Query(query): Query<DurationsQuery>,
) -> Reply<Durations> {
    let most = query.runs.unwrap_or(60);
    if !(1..=500).contains(&most) {
        return Err(Error::invalid("runs", "expected 1 to 500"));
    }
    let StoredWorkflow { id, state, current, .. } = app.workflow(&name).await?;
    let member = Member { id, state, current };
    app.read(move |db| {
        let duration = |TimedRun { run, definition, steps }| {
            let steps = steps.into_iter().filter(|(_, status, _)| *status == StepStatus::Succeeded);
            let steps = steps.filter_map(|(step, _, length)| {
                Some((definition.steps.get(step)?.id.clone(), length.as_secs_f64()))
            });
            Some(RunDuration {
                id: run.id,
                status: run.status,
                date: run.date_in(&definition, &member.state),
                started_at: run.started_at.filter(|_| run.monitor.is_none())?,
                seconds: run.ended_at?.duration_since(run.started_at?).as_secs_f64(),
                steps: steps.collect(),
            })
        };
        Ok(Json(Durations {
            runs: db.timed_runs(&member, most)?.into_iter().filter_map(duration).collect(),
        }))
    })
    .await
}
