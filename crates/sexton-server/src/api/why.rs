//! Why a workflow did or did not run.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{GateNote, Refusal, Revision, Run, RunView, WorkflowId};
use sexton_preview::{Inquiry, RunHistory, RunSearch, ScheduleWhy, WindowWhy};
use sexton_store::{CalendarsChanged, Db, StoredRun};
use sexton_time::Moment;
use sexton_workflow::Workflow;
use utoipa::{IntoParams, ToSchema};

use super::{Path, Query, Routes, Viewer, span};
use crate::api::description::routes;
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(explain))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WhyQuery {
    /// A date, a local time, or a time with an offset. A date is each schedule's own day.
    at: String,
    /// The zone of a local time; by default each schedule's own.
    zone: Option<String>,
    /// Only this trigger.
    trigger: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WhyView {
    /// The answer, in a sentence or two.
    pub summary: String,
    /// The runs scheduled for that time. If a slot was shifted or missed, this includes the run
    /// that records it.
    pub runs: Vec<ExplainedRun>,
    /// Whether there are more runs than the 50 that are listed.
    pub more_runs: bool,
    /// For each schedule, what its rules and its history say about that time.
    pub schedules: Vec<ScheduleWhy>,
    /// What the run window says, for a time that is still ahead.
    pub window: Option<WindowWhy>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ExplainedRun {
    #[serde(flatten)]
    pub run: RunView,
    /// Every gate's decision, in the gates' order.
    pub gates: Vec<GateNote>,
}

/// One workflow's history in the database.
pub(super) struct Stored<'a>(pub &'a mut Db, pub WorkflowId);

impl RunHistory for Stored<'_> {
    type Error = sexton_store::Error;

    fn runs(&mut self, search: RunSearch) -> Result<Vec<Run>, Self::Error> {
        self.0.runs_between(
            self.1,
            search.queue,
            &search.scheduled,
            search.newest_first,
            search.limit,
        )
    }

    fn definition(&mut self, revision: Revision) -> Result<Arc<Workflow>, Self::Error> {
        self.0.definition(self.1, revision)
    }
}

/// Explain what happened at a time or on a date, or what will.
#[utoipa::path(get, path = "/workflows/{name}/why", tag = "previews", params(("name" = String, Path), WhyQuery), responses((status = OK, body = WhyView)))]
async fn explain(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
    Query(query): Query<WhyQuery>,
) -> Result<Response, Error> {
    let moment = match (span::moment("at", &query.at)?, span::zone(query.zone.as_deref())?) {
        (Moment::Local(local), Some(zone)) => Moment::Instant(zone.resolve(local)),
        (moment, _) => moment,
    };
    let (stored, settings) = (app.workflow(&name).await?, app.settings().await?);
    let retention = app.config.retention.runs;
    app.preview(move |db, _| {
        let (state, trigger) = (&stored.state, query.trigger.as_deref());
        if let Some(id) = trigger.filter(|id| !state.triggers.iter().any(|it| it.id == *id)) {
            return Err(Refusal::no_trigger(&state.name, id).into());
        }
        let pauses = [state.pause.as_deref(), settings.rules.project_pauses.get(&state.project)];
        let inquiry = Inquiry {
            state,
            current: &stored.current,
            calendars: &settings.rules.calendars,
            calendars_changed: db.setting::<CalendarsChanged>()?.0,
            retention,
            is_paused_at: &|at| pauses.iter().flatten().any(|pause| pause.holds_at(at)),
            moment,
            trigger,
            now: Timestamp::now(),
        };
        let happened = inquiry.answer(&mut Stored(db, stored.id))?;
        let ids: Vec<_> = happened.runs.iter().map(|run| run.id).collect();
        let explained = |it: &StoredRun| ExplainedRun {
            run: it.view(),
            gates: it.run.decisions(&it.workflow.state),
        };
        Ok(Json(WhyView {
            summary: happened.summary,
            runs: db.runs_by_id(&ids)?.iter().map(explained).collect(),
            more_runs: happened.more_runs,
            schedules: happened.schedules,
            window: happened.window,
        }))
    })
    .await
}
