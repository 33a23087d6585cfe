//! A date's plan.

use std::collections::{BTreeSet, HashSet};

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sexton_core::forecast::{DeadlineRecord, DeadlineState, Plan, PlanRequest, WorkflowSnapshot};
use sexton_core::{Refusal, WorkflowId};
use sexton_store::Db;
use sexton_time::{Zone, parse_duration};
use sexton_workflow::stored_name;
use utoipa::{IntoParams, ToSchema};

use super::{AnyViewer, Caller, Query, Routes, extract, span};
use crate::api::routing::routes;
use crate::app::App;
use crate::deadlines::looked_until;
use crate::error::Error;

/// The most workflows that a plan begins from. Those with a deadline come first.
const MAX_WORKFLOWS: usize = 2000;
const MAX_THREADS: usize = 4;
const MAX_DAYS_AHEAD: i64 = 31;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_plan))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PlanQuery {
    /// Up to 31 days ahead. By default it is the date of the first deadline that is at risk or whose
    /// work has begun, and otherwise today.
    date: Option<String>,
    /// The zone that says which day is today. By default it is UTC.
    zone: Option<String>,
    /// Only this project's workflows, and those on their way.
    project: Option<String>,
    /// Only this workflow, and those on its way.
    workflow: Option<String>,
    /// Ask what would happen if runs took longer, as in `prices=40m,report=1h`. It changes nothing.
    late: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PlanView {
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    /// When the forecast begins.
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
    #[serde(flatten)]
    pub plan: Plan,
    /// Whether there are more workflows than the 2,000 that it has begun from.
    pub more_workflows: bool,
}

fn delays(text: Option<&str>) -> Result<Vec<(String, SignedDuration)>, Error> {
    let delay = |part: &str| {
        let expected =
            || Error::invalid("late", format!("`{part}` is not of the form WORKFLOW=40m"));
        let (name, length) = part.split_once('=').ok_or_else(expected)?;
        let length =
            parse_duration(length).map_err(|error| Error::invalid("late", error.message))?;
        Ok((stored_name(name.trim()), length))
    };
    text.into_iter()
        .flat_map(|text| text.split(','))
        .filter(|it| !it.is_empty())
        .map(delay)
        .collect()
}

/// The date that most needs looking at.
fn urgent_date(open: &[(WorkflowId, DeadlineRecord)], now: Timestamp) -> Option<Date> {
    let is_urgent = |it: &&DeadlineRecord| match it.state {
        DeadlineState::AtRisk => true,
        DeadlineState::OnTrack => it.slot <= now,
        DeadlineState::Missed => now.duration_since(it.due).as_hours() < 12,
        DeadlineState::Met => false,
    };
    let urgent = open.iter().map(|(_, it)| it).filter(|it| !it.is_resolved).filter(is_urgent);
    urgent.min_by_key(|it| (it.state == DeadlineState::OnTrack, it.due)).map(|it| it.date)
}

fn seeds(db: &mut Db, query: &PlanQuery, caller: &Caller) -> Result<Vec<WorkflowId>, Error> {
    if let Some(name) = query.workflow.as_deref().map(stored_name) {
        let stored = db.listed_workflow(&name)?.ok_or_else(|| Refusal::no_workflow(&name))?;
        caller.permit.require_for(&stored.state)?;
        return Ok(vec![stored.id]);
    }
    let projects = caller.projects_within(query.project.as_deref());
    let mut seeds = db.workflows_to_plan(true, &projects, MAX_WORKFLOWS + 1)?;
    seeds.extend(db.workflows_to_plan(false, &projects, MAX_WORKFLOWS + 1 - seeds.len())?);
    Ok(seeds)
}

/// Plays the sets on a few threads, which have the low priority of the one that starts them.
fn plan_of(sets: Vec<Vec<WorkflowSnapshot>>, request: &PlanRequest<'_>) -> Result<Plan, Error> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let (threads, sets) = (threads.min(sets.len()), Mutex::new(sets.into_iter()));
    let next = || sets.lock().next();
    let play = || {
        let mut part = Plan::default();
        std::iter::from_fn(next).try_for_each(|set| part.add(set, request)).map(|()| part)
    };
    std::thread::scope(|scope| {
        let mut plan = Plan::default();
        for thread in Vec::from_iter((0..threads).map(|_| scope.spawn(play))) {
            let part = thread.join().map_err(|_| Error::internal("a forecast panicked"))?;
            plan.append(part.map_err(Error::internal)?);
        }
        Ok(plan.sorted())
    })
}

/// Get a date's runs, past and expected, with their deadlines and critical paths.
///
/// What is still to come is the simulator's forecast, with each step taking its usual time.
#[utoipa::path(get, path = "/plan", tag = "previews", params(PlanQuery), responses((status = OK, body = PlanView)))]
async fn get_plan(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<PlanQuery>,
) -> Result<Response, Error> {
    let date = extract::date("date", query.date.as_deref())?;
    let (late, zone) = (delays(query.late.as_deref())?, span::zone(query.zone.as_deref())?);
    let today = zone.unwrap_or_else(Zone::utc).local(Timestamp::now()).date();
    if date.is_some_and(|date| {
        date.year() < 1970 || date.duration_since(today).as_hours() > 24 * MAX_DAYS_AHEAD
    }) {
        let message = format!(
            "a plan reaches from 1970 to {MAX_DAYS_AHEAD} days ahead; `sexton simulate` goes further"
        );
        return Err(Error::invalid("date", message));
    }
    let (settings, shared, visible) = (app.settings().await?, app.clone(), caller.projects());
    app.preview(move |_, _| {
        let mut histories = shared.histories.lock();
        let read = move |db: &mut Db| {
            let now = db.time()?;
            let (last_look, mut seeds) =
                (looked_until(db.last_look()?, now), seeds(db, &query, &caller)?);
            let more_workflows = seeds.drain(seeds.len().min(MAX_WORKFLOWS)..).count() > 0;
            let date = match date {
                Some(date) => date,
                None => {
                    let (mut open, own) =
                        (db.open_deadlines(now)?, HashSet::<_>::from_iter(&seeds));
                    open.retain(|(workflow, _)| own.contains(workflow));
                    urgent_date(&open, now).unwrap_or(today)
                }
            };
            let sets = db.gather(&seeds)?;
            let deadlines =
                db.deadlines_for(&Vec::from_iter(sets.iter().flatten().map(|it| it.id)), date)?;
            let sets = db.snapshots(sets, deadlines, (last_look, Some(date)), &mut histories)?;
            Ok::<_, Error>((
                PlanView { date, now, plan: Plan::default(), more_workflows },
                last_look,
                sets,
            ))
        };
        let (view, last_look, sets) = shared.store.read(|db| db.consistently(read))?;
        let sets: Vec<_> = sets.into_iter().flatten().collect();
        // Other projects' workflows are played too, as the caller's own may depend on them.
        let states = || sets.iter().flatten().map(|it| &it.member.state);
        let hidden = states().filter(|it| !visible.contains(&it.project));
        let hidden: BTreeSet<_> = hidden.map(|it| it.name.clone()).collect();
        let is_unknown = |name| hidden.contains(name) || states().all(|it| it.name != *name);
        if let Some((name, _)) = late.iter().find(|(name, _)| is_unknown(name)) {
            return Err(Error::invalid(
                "late",
                format!("this plan has no workflow named `{name}`"),
            ));
        }
        let request = PlanRequest {
            date: view.date,
            late: &late,
            rules: &settings.rules,
            last_look,
            now: view.now,
        };
        let mut plan = plan_of(sets, &request)?;
        plan.hide(&hidden);
        Ok(Json(PlanView { plan, ..view }))
    })
    .await
}
