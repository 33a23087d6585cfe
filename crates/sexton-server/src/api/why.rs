//! Why a workflow did or did not run.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_core::{GateNote, Refusal, Revision, Run, RunView, WorkflowId};
use sexton_preview::{Inquiry, RunHistory, RunSearch, ScheduleWhy, WindowWhy};
use sexton_store::{CalendarsChanged, Db, RunFilter, StoredRun, StoredWorkflow};
use sexton_time::{Moment, Zone};
use sexton_workflow::{Workflow, stored_name};
use utoipa::{IntoParams, ToSchema};

use super::{Caller, Path, Query, Routes, Viewer, span};
use crate::api::routing::routes;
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
    /// What each join has for that date.
    pub joins: Vec<JoinWhy>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct JoinWhy {
    pub trigger: String,
    /// The workflows that have yet to succeed for the date.
    pub waits_for: Vec<String>,
    /// The run with which each of the others has.
    pub succeeded: BTreeMap<String, i64>,
    /// It also needs workflows that the caller may not see.
    #[serde(skip)]
    has_hidden: bool,
}

/// Returns what the joins have for a date, and the runs that they have made for it.
fn joins(
    db: &mut Db,
    stored: &StoredWorkflow,
    (only, caller): (Option<&str>, &Caller),
    date: Date,
) -> Result<(Vec<JoinWhy>, Vec<StoredRun>), Error> {
    let (mut joins, mut runs) = (Vec::new(), Vec::new());
    for (trigger, after) in stored.state.follows(&stored.current) {
        if !after.is_join() || only.is_some_and(|only| only != trigger) {
            continue;
        }
        let (workflow, own) = (Some(stored.state.name.clone()), Some(trigger.clone()));
        runs.extend(
            db.runs(
                &RunFilter { workflow, trigger: own, date: Some(date), ..Default::default() },
                None,
                10,
            )?
            .items,
        );
        let join = joins.push_mut(JoinWhy { trigger, ..JoinWhy::default() });
        for name in after.all {
            let projects = db.projects_of(&[&name])?;
            if !projects.values().all(|project| caller.rights().sees(project)) {
                join.has_hidden = true;
                continue;
            }
            match db.success(&name, date)? {
                Some(run) => drop(join.succeeded.insert(name, run)),
                None => join.waits_for.push(name),
            }
        }
    }
    Ok((joins, runs))
}

fn join_summary(join: &JoinWhy, runs: &[StoredRun], date: Date) -> String {
    let id = &join.trigger;
    match runs.iter().find(|it| it.run.trigger.as_ref() == Some(id)).map(StoredRun::view) {
        Some(run) => {
            let (status, why) =
                (run.status.to_string().replace('_', " "), run.message.unwrap_or_default());
            format!("The join {id} has run {} for {date}: {status}. {why}", run.id)
                .trim_end()
                .into()
        }
        None if join.waits_for.is_empty() && join.has_hidden => {
            format!("For {date}, the join {id} has no run. It needs a workflow of another project.")
        }
        None if join.waits_for.is_empty() => {
            format!(
                "All that the join {id} needs has succeeded for {date}, but no run of it is on record."
            )
        }
        None => {
            format!("For {date}, the join {id} still waits for {}.", join.waits_for.join(" and "))
        }
    }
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
    Viewer(caller): Viewer,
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
        let trigger = query.trigger.as_deref().map(stored_name);
        let (state, trigger) = (&stored.state, trigger.as_deref());
        if let Some(id) = trigger.filter(|id| !state.triggers.iter().any(|it| it.id == *id)) {
            return Err(Refusal::no_trigger(&state.name, id).into());
        }
        let inquiry = Inquiry {
            state,
            current: &stored.current,
            calendars: &settings.rules.calendars,
            calendars_changed: db.setting::<CalendarsChanged>()?.0,
            retention,
            pauses: settings.rules.pauses(state).collect(),
            moment,
            trigger,
            now: Timestamp::now(),
        };
        let happened = inquiry.answer(&mut Stored(db, stored.id))?;
        let zone = stored.current.zone().unwrap_or_else(Zone::utc);
        let date = zone.local(moment.first_instant(&zone)).date();
        let (joins, joined) = joins(db, &stored, (trigger, &caller), date)?;
        // A join's run belongs to its date, whenever it was made.
        let is_joined =
            |run: &&Run| joins.iter().any(|it| run.trigger.as_ref() == Some(&it.trigger));
        let others = happened.runs.iter().filter(|run| !is_joined(run)).map(|run| run.id);
        let mut ids: Vec<_> = others.collect();
        let has_more_to_say = joins.is_empty() || !ids.is_empty() || !happened.schedules.is_empty();
        let sentences = joins.iter().map(|join| join_summary(join, &joined, date));
        let sentences: Vec<_> =
            has_more_to_say.then_some(happened.summary).into_iter().chain(sentences).collect();
        ids.extend(joined.iter().rev().map(|it| it.run.id));
        let explained = |it: &StoredRun| ExplainedRun {
            run: it.view(),
            gates: it.run.decisions(&it.workflow.state),
        };
        Ok(Json(WhyView {
            summary: sentences.join(" "),
            joins,
            runs: db.runs_by_id(&ids)?.iter().map(explained).collect(),
            more_runs: happened.more_runs,
            schedules: happened.schedules,
            window: happened.window,
        }))
    })
    .await
}
