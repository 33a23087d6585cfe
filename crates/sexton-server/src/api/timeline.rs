//! The timeline: schedules' past runs and future slots on one axis, and their load.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{QueueId, QueueKind, TriggerStatus, TriggerView, WorkflowId};
use sexton_preview::{
    Axis, Band, Load, MAX_MARKS, Mark, Preview, bands, diverted_slots, trigger_bands,
};
use sexton_store::{Db, Page};
use sexton_time::{Calendars, Zone};
use sexton_workflow::Status;
use utoipa::{IntoParams, ToSchema};

use super::span::{self, DAY, SpanQuery};
use super::triggers::{Selected, TriggerQuery, TriggerViews};
use super::why::Stored;
use super::{AnyViewer, List, Paging, Query, Routes};
use crate::api::routing::routes;
use crate::app::App;
use crate::error::Error;

const MAX_DAYS: i32 = 93;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_timeline)).routes(routes!(get_load))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ScheduleQuery {
    workflow: Option<String>,
    project: Option<String>,
    /// Text to find in the workflow's name, or in the schedule's name or id.
    search: Option<String>,
    #[param(inline)]
    state: Option<TriggerStatus>,
}

impl From<ScheduleQuery> for TriggerQuery {
    fn from(ScheduleQuery { workflow, project, search, state }: ScheduleQuery) -> Self {
        Self { workflow, project, search, kind: Some("schedule".into()), state }
    }
}

/// The default range is seven days, with today in the middle.
fn axis(query: &SpanQuery) -> Result<Axis, Error> {
    let (zone, from, until) = query.ends(&Zone::utc())?;
    let usual = || zone.resolve(zone.local(Timestamp::now() - DAY * 3).date().into());
    let from = from.or(until.map(|until| until - DAY * 7)).unwrap_or_else(usual);
    Ok(Axis::new(span::bounded(from, until.unwrap_or(from + DAY * 7), MAX_DAYS)?, &zone))
}

fn queue(schedule: &Selected, kind: QueueKind) -> (WorkflowId, QueueId) {
    (schedule.workflow.id, QueueId::of(schedule.trigger().key, kind))
}

fn preview<'a>(schedule: &'a Selected, calendars: &'a Calendars) -> Preview<'a> {
    let workflow = &schedule.workflow;
    Preview::live_trigger(&workflow.state, schedule.trigger(), &workflow.current, calendars)
}

fn workflows_of<'a>(queues: impl Iterator<Item = &'a (WorkflowId, QueueId)>) -> Vec<WorkflowId> {
    let mut ids: Vec<_> = queues.map(|(workflow, _)| *workflow).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

#[derive(Serialize, ToSchema)]
struct Timeline {
    #[schema(value_type = String, format = DateTime)]
    from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    until: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    now: Timestamp,
    /// The edges of the buckets: one more than there are buckets.
    #[schema(value_type = Vec<String>)]
    buckets: Vec<Timestamp>,
    items: Vec<TimelineRow>,
    /// The `cursor` of the next page; null on the last.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct TimelineRow {
    trigger: TriggerView,
    /// Whether the row has so many runs and upcoming slots that each mark counts a whole bucket.
    bucketed: bool,
    marks: Vec<Mark>,
    /// The runs of its backfills and its reruns. A mark with no `run_id` stands for a bucket.
    replays: Vec<Mark>,
    /// The row's background: pauses, a backfill's range, and the periods that the current calendars
    /// and run window close.
    bands: Vec<Band>,
}

/// Get a page of schedules, each with its runs, slots, holidays and pauses.
///
/// The range is at most 93 days, and a page at most 200 schedules: 50 by default.
#[utoipa::path(get, path = "/timeline", tag = "overview", params(SpanQuery, ScheduleQuery, Paging), responses((status = OK, body = Timeline)))]
async fn get_timeline(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(span): Query<SpanQuery>,
    Query(query): Query<ScheduleQuery>,
    Query(paging): Query<Paging>,
) -> Result<Response, Error> {
    let (axis, (after, limit), views) =
        (axis(&span)?, paging.read_up_to(50, 200)?, TriggerViews::load(&app).await?);
    app.preview(move |db, abandoned| {
        let Page { items, next } = TriggerQuery::from(query).page(db, &caller, after, limit)?;
        let (calendars, span) = (&views.settings.rules.calendars, axis.span());
        let mut runs = run_marks(db, &items, QueueKind::Live, &axis)?;
        runs.extend(run_marks(db, &items, QueueKind::Replay, &axis)?);
        let mut rows = Vec::new();
        for schedule in items.iter().take_while(|_| !abandoned.load(Ordering::Relaxed)) {
            let Some(trigger) = schedule.view(&views) else { continue };
            let (stored, state) = (&schedule.workflow, schedule.trigger());
            let [live, replays] = [QueueKind::Live, QueueKind::Replay]
                .map(|kind| runs.remove(&queue(schedule, kind)).unwrap_or_default());
            let history = &mut Stored(db, stored.id);
            let diverted = diverted_slots(state, &stored.current, &span, calendars, history)?;
            let rules = &views.settings.rules;
            let preview = preview(schedule, calendars).with_pauses(rules, &stored.state);
            let (marks, bucketed) = preview.marks(&axis, live, diverted);
            let by_rules = preview
                .schedules
                .iter()
                .flat_map(|(_, it)| bands(it, preview.window, span.clone(), calendars));
            let by_people = trigger_bands(state, rules.pauses(&stored.state), &span);
            let bands = by_rules.chain(by_people).collect();
            rows.push(TimelineRow { trigger, bucketed, marks, replays, bands });
        }
        let List { items, next } = List::page(Page { items: rows, next });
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

/// The runs in one queue of each trigger: one by one, or counted in buckets where they are many.
fn run_marks(
    db: &mut Db,
    schedules: &[Selected],
    kind: QueueKind,
    axis: &Axis,
) -> Result<HashMap<(WorkflowId, QueueId), Vec<Mark>>, Error> {
    let (span, mut marks, mut dense) = (axis.span(), HashMap::default(), HashMap::default());
    for schedule in schedules {
        let (stored, key) = (&schedule.workflow, queue(schedule, kind));
        let runs = db.runs_between(key.0, Some(key.1), &span, false, MAX_MARKS + 1)?;
        if runs.len() > MAX_MARKS {
            dense.insert(key, (stored, vec![0_u64; axis.buckets()], BTreeMap::<_, u64>::new()));
        } else {
            let mark = |run: &sexton_core::Run| Mark::of_run(run, run.shown_status(&stored.state));
            marks.insert(key, runs.iter().map(mark).collect());
        }
    }
    let ids = workflows_of(dense.keys());
    if !ids.is_empty() {
        db.each_run_place(&ids, &span, |run| {
            if let Some((_, succeeded, _)) = dense.get_mut(&(run.workflow, run.queue)) {
                succeeded[axis.bucket_of(run.scheduled_for)] += 1;
            }
        })?;
        db.each_unsuccessful_run(&ids, &span, |run, status| {
            if let Some((stored, succeeded, others)) = dense.get_mut(&(run.workflow, run.queue)) {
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

#[derive(Serialize, ToSchema)]
struct TimelineLoad {
    /// The edges of the buckets, as the timeline has them.
    #[schema(value_type = Vec<String>)]
    buckets: Vec<Timestamp>,
    /// How many stored runs are in each bucket.
    runs: Vec<u64>,
    /// How many upcoming slots are in each bucket.
    upcoming: Vec<u64>,
    /// How many schedules were counted.
    schedules: usize,
    /// The `cursor` of the next page; null on the last.
    next: Option<String>,
}

/// Count the runs and upcoming slots in each bucket, over a page of schedules.
///
/// A page has 1,000 schedules by default. Add the pages up for the load of every schedule that the
/// filter selects.
#[utoipa::path(get, path = "/timeline/load", tag = "overview", params(SpanQuery, ScheduleQuery, Paging), responses((status = OK, body = TimelineLoad)))]
async fn get_load(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(span): Query<SpanQuery>,
    Query(query): Query<ScheduleQuery>,
    Query(paging): Query<Paging>,
) -> Result<Response, Error> {
    let (axis, (after, limit), settings) =
        (axis(&span)?, paging.read_up_to(1000, 1000)?, app.settings().await?);
    app.preview(move |db, abandoned| {
        let List { items, next } =
            List::page(TriggerQuery::from(query).page(db, &caller, after, limit)?);
        let (calendars, mut runs) = (&settings.rules.calendars, vec![0; axis.buckets()]);
        let mut load = Load::new(&axis, calendars);
        let wanted = items.iter().take_while(|_| !abandoned.load(Ordering::Relaxed));
        wanted.for_each(|schedule| load.add(&preview(schedule, calendars)));
        let queues: HashSet<_> = items.iter().map(|it| queue(it, QueueKind::Live)).collect();
        db.each_run_place(&workflows_of(queues.iter()), &axis.span(), |run| {
            runs[axis.bucket_of(run.scheduled_for)] +=
                u64::from(queues.contains(&(run.workflow, run.queue)));
        })?;
        let (buckets, upcoming) = (axis.edges().to_vec(), load.counts(abandoned));
        Ok(Json(TimelineLoad { buckets, runs, upcoming, schedules: items.len(), next }))
    })
    .await
}
