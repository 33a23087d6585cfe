//! The timeline: schedules' past runs and future slots on one axis, and their load.

use std::collections::BTreeMap;

use crate::api::description::routes;
use axum::Json;
use axum::extract::State;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{LineId, LineKind, TriggerState, TriggerStatus, TriggerView, WorkflowId};
use sexton_preview::{Axis, Band, MOST_MARKS, Mark, Preview, bands};
use sexton_store::{Db, Page, StoredWorkflow, WorkflowFilter};
use sexton_time::Zone;
use sexton_workflow::Status;
use utoipa::{IntoParams, ToSchema};

use super::span::{self, DAY, SpanQuery};
use super::triggers::TriggerQuery;
use super::{ApiError, List, Paging, Query, Reply, Routes, Viewer};
use crate::app::{self, App};

const MOST_DAYS: i32 = 93;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_timeline)).routes(routes!(get_load))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ScheduleQuery {
    workflow: Option<String>,
    project: Option<String>,
    /// Part of the workflow's name.
    search: Option<String>,
    #[param(inline)]
    state: Option<TriggerStatus>,
}

/// By default, the week that has today in its middle.
fn axis(query: &SpanQuery) -> Result<Axis, ApiError> {
    let (zone, from, until) = query.ends(&Zone::utc())?;
    let usual = || zone.resolve(zone.local(Timestamp::now() - DAY * 3).date().into());
    let from = from.or(until.map(|until| until - DAY * 7)).unwrap_or_else(usual);
    Ok(Axis::new(span::bounded(from, until.unwrap_or(from + DAY * 7), MOST_DAYS)?, &zone))
}

/// The line of a trigger's own runs, which leaves out backfills and reruns.
fn line(stored: &StoredWorkflow, trigger: &TriggerState) -> (WorkflowId, LineId) {
    (stored.id, LineId::of(trigger.key, LineKind::Live))
}

fn workflows_of<'a>(lines: impl Iterator<Item = &'a (WorkflowId, LineId)>) -> Vec<WorkflowId> {
    let mut ids: Vec<_> = lines.map(|(workflow, _)| *workflow).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Timeline {
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
    /// The edges of the buckets: one more than there are buckets.
    #[schema(value_type = Vec<String>)]
    pub buckets: Vec<Timestamp>,
    pub items: Vec<TimelineRow>,
    /// The `cursor` of the next page; null on the last.
    pub next: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TimelineRow {
    pub trigger: TriggerView,
    /// Whether its runs and upcoming slots are so many that each mark stands for a bucket.
    pub bucketed: bool,
    pub marks: Vec<Mark>,
    /// By the calendars and the run window as they are now.
    pub bands: Vec<Band>,
}

/// Get a page of schedules, each with its runs, its slots and what lies behind them.
///
/// The range is at most 93 days, and a page at most 200 schedules: 50 by default.
#[utoipa::path(get, path = "/timeline", tag = "overview", params(SpanQuery, ScheduleQuery, Paging), responses((status = OK, body = Timeline)))]
async fn get_timeline(
    State(app): State<App>,
    _: Viewer,
    Query(span): Query<SpanQuery>,
    Query(ScheduleQuery { workflow, project, search, state }): Query<ScheduleQuery>,
    Query(paging): Query<Paging>,
) -> Reply<Timeline> {
    let (axis, (after, limit), settings) =
        (axis(&span)?, paging.read_up_to(50, 200)?, app.settings().await?);
    let query = TriggerQuery { workflow, project, search, kind: Some("schedule".into()), state };
    app.read(move |db| {
        let Page { items, next } = query.page(db, &settings, after, limit)?;
        let (calendars, span) = (&settings.rules.calendars, axis.span());
        let triggers = items
            .iter()
            .filter_map(|(view, stored)| Some((view, &**stored, stored.state.trigger(&view.id)?)));
        let mut runs =
            run_marks(db, triggers.clone().map(|(_, stored, trigger)| (stored, trigger)), &axis)?;
        let row = |(view, stored, trigger): (&TriggerView, &StoredWorkflow, &TriggerState)| {
            let preview = Preview::live_trigger(&stored.state, trigger, &stored.current, calendars);
            let (marks, bucketed) = preview.marks(
                trigger,
                &axis,
                runs.remove(&line(stored, trigger)).unwrap_or_default(),
            );
            let bands = preview
                .schedules
                .iter()
                .flat_map(|(_, it)| bands(it, preview.window, span.clone(), calendars));
            TimelineRow { trigger: view.clone(), bucketed, marks, bands: bands.collect() }
        };
        let List { items, next } =
            List::of(Page { items: triggers.map(row).collect(), next }, |row| row);
        let buckets = axis.edges().to_vec();
        Ok(Json(Timeline {
            from: span.start,
            until: span.end,
            now: Timestamp::now(),
            buckets,
            items,
            next,
        }))
    })
    .await
}

/// Each trigger's runs on the axis: one by one, or counted in buckets where they are many.
fn run_marks<'a>(
    db: &mut Db,
    triggers: impl Iterator<Item = (&'a StoredWorkflow, &'a TriggerState)>,
    axis: &Axis,
) -> Result<HashMap<(WorkflowId, LineId), Vec<Mark>>, ApiError> {
    let (span, mut marks, mut dense) = (axis.span(), HashMap::default(), HashMap::default());
    for (stored, trigger) in triggers {
        let key = line(stored, trigger);
        let runs = db.runs_between(key.0, Some(key.1), &span, false, MOST_MARKS + 1)?;
        if runs.len() > MOST_MARKS {
            dense.insert(key, (stored, vec![0_u64; axis.buckets()], BTreeMap::<_, u64>::new()));
        } else {
            let mark = |run: &sexton_core::Run| Mark::of_run(run, run.shown_status(&stored.state));
            marks.insert(key, runs.iter().map(mark).collect());
        }
    }
    let ids = workflows_of(dense.keys());
    if !ids.is_empty() {
        db.each_run_place(&ids, &span, |run| {
            if let Some((_, succeeded, _)) = dense.get_mut(&(run.workflow, run.line)) {
                succeeded[axis.bucket_of(run.scheduled_for)] += 1;
            }
        })?;
        db.each_unsuccessful_run(&ids, &span, |run, status| {
            if let Some((stored, succeeded, others)) = dense.get_mut(&(run.workflow, run.line)) {
                let is_held = status == Status::Queued && stored.state.hold.is_some();
                let bucket = axis.bucket_of(run.scheduled_for);
                succeeded[bucket] = succeeded[bucket].saturating_sub(1);
                *others
                    .entry((bucket, if is_held { Status::Paused } else { status }))
                    .or_default() += 1;
            }
        })?;
    }
    marks.extend(dense.into_iter().map(|(key, (_, succeeded, others))| {
        let succeeded = succeeded
            .into_iter()
            .enumerate()
            .map(|(bucket, count)| ((bucket, Status::Succeeded), count));
        let counts = succeeded.chain(others).filter(|(_, count)| *count > 0);
        (
            key,
            counts
                .map(|((bucket, status), count)| Mark::of_runs(axis, bucket, status, count))
                .collect(),
        )
    }));
    Ok(marks)
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TimelineLoad {
    /// The edges of the buckets, as the timeline has them.
    #[schema(value_type = Vec<String>)]
    pub buckets: Vec<Timestamp>,
    /// How many runs are on record in each.
    pub runs: Vec<u64>,
    /// How many slots are still to come in each.
    pub upcoming: Vec<u64>,
}

/// Count the runs and upcoming slots in each bucket, over all the schedules that a filter selects.
#[utoipa::path(get, path = "/timeline/load", tag = "overview", params(SpanQuery, ScheduleQuery), responses((status = OK, body = TimelineLoad)))]
async fn get_load(
    State(app): State<App>,
    _: Viewer,
    Query(span): Query<SpanQuery>,
    Query(ScheduleQuery { workflow, project, search, state }): Query<ScheduleQuery>,
) -> Reply<TimelineLoad> {
    use TriggerStatus::*;
    let (axis, settings) = (axis(&span)?, app.settings().await?);
    let trigger_states = state.map_or(vec![Active, Paused, Disabled, Ended], |state| vec![state]);
    let filter = WorkflowFilter { project, search, trigger_states, ..Default::default() };
    app.read(move |db| {
        let (mut runs, mut upcoming) = (vec![0; axis.buckets()], vec![0; axis.buckets()]);
        let (mut lines, mut after) = (HashSet::default(), None);
        loop {
            let page = match &workflow {
                Some(name) => Page {
                    items: db.workflow(&app::stored_name(name))?.into_iter().collect(),
                    next: None,
                },
                None => db.workflows(&filter, after.as_deref(), 1000)?,
            };
            for stored in &page.items {
                for trigger in stored
                    .state
                    .triggers
                    .iter()
                    .filter(|it| state.is_none_or(|state| state == it.status()))
                {
                    let preview = Preview::live_trigger(
                        &stored.state,
                        trigger,
                        &stored.current,
                        &settings.rules.calendars,
                    );
                    if !preview.schedules.is_empty() {
                        lines.insert(line(stored, trigger));
                        upcoming
                            .iter_mut()
                            .zip(preview.count_between(axis.edges()))
                            .for_each(|(sum, count)| *sum += count);
                    }
                }
            }
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        db.each_run_place(&workflows_of(lines.iter()), &axis.span(), |run| {
            runs[axis.bucket_of(run.scheduled_for)] +=
                u64::from(lines.contains(&(run.workflow, run.line)));
        })?;
        Ok(Json(TimelineLoad { buckets: axis.edges().to_vec(), runs, upcoming }))
    })
    .await
}
