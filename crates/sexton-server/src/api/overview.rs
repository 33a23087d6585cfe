//! The installation at a glance: what kind it is, and its runs day by day.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use sexton_core::TriggerView;
use sexton_core::forecast::{DeadlineRecord, DeadlineState};
use sexton_store::{Tally, TriggerCounts};
use sexton_time::Zone;
use sexton_workflow::{Cost, Status};
use utoipa::{IntoParams, ToSchema};

use super::span::{self, SpanQuery};
use super::{AnyViewer, Query, Reply, Routes};
use crate::api::routing::routes;
use crate::app::App;
use crate::error::Error;

const MAX_DEADLINES: usize = 20;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_overview)).routes(routes!(get_installation))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ProjectQuery {
    project: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Overview {
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    /// Counts of triggers of every kind, by their current state.
    pub triggers: TriggerCounts,
    /// The same counts for schedules only. Schedules of a paused workflow or project count as
    /// paused.
    pub schedules: TriggerCounts,
    /// How many runs ended in the period, with any status.
    pub runs: u64,
    /// How many of them ended `failed`, `timed_out`, `over_budget` or `interrupted`.
    pub failures: u64,
    /// The share of successes among the runs that succeeded or failed, from 0 to 1; null if there
    /// are none.
    pub success_rate: Option<f64>,
    /// What those runs spent, in US dollars.
    pub cost: f64,
    /// The trigger that runs next.
    pub next: Option<TriggerView>,
    /// Every day of the period.
    pub days: Vec<OverviewDay>,
    /// Up to 20 unresolved deadlines that are at risk or missed; those due nearest to now first.
    pub deadlines: Vec<LateDeadline>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LateDeadline {
    pub workflow: String,
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    #[schema(value_type = String, format = DateTime)]
    pub due: Timestamp,
    pub state: DeadlineState,
    /// What was known when it came into that state.
    pub message: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OverviewDay {
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    pub runs: u64,
    pub cost: f64,
    /// How many runs ended with each status.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub outcomes: BTreeMap<Status, u64>,
}

fn runs(tallies: &[Tally], counts: impl Fn(Status) -> bool) -> u64 {
    tallies.iter().filter(|tally| counts(tally.status)).map(|tally| tally.runs).sum()
}

fn dollars(tallies: &[Tally]) -> f64 {
    Cost::saturating(tallies.iter().map(|tally| u128::from(tally.cost.0)).sum()).dollars()
}

/// Get the runs, failures and spend of a period, in all and day by day.
///
/// The period is by default the month that ends with today, and at most 366 days. A run counts in the
/// quarter of an hour in which it ended, also after its record is deleted. The default zone is UTC.
#[utoipa::path(get, path = "/overview", tag = "overview", params(SpanQuery, ProjectQuery), responses((status = OK, body = Overview)))]
async fn get_overview(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<SpanQuery>,
    Query(ProjectQuery { project }): Query<ProjectQuery>,
) -> Reply<Overview> {
    let (zone, from, until) = query.ends(&Zone::utc())?;
    let day = |at: Timestamp, shift: jiff::Span| {
        let date = zone.local(at).date().checked_add(shift).map_err(Error::internal)?;
        Ok::<_, Error>(zone.resolve(date.into()))
    };
    let until = until.map_or_else(|| day(Timestamp::now(), 1.day()), Ok)?;
    let from = from.map_or_else(|| day(until, (-1).month()), Ok)?;
    let (span, settings) = (span::bounded(from, until, 366)?, app.settings().await?);
    app.read(move |db| {
        let projects = &caller.projects_within(project.as_deref());
        let mut tallies = db.tallies(&span, projects)?;
        tallies.sort_unstable_by_key(|tally| tally.at);
        let dates = zone.local(from).date().series(1.day());
        let mut rest = &tallies[..];
        let days = dates.take_while(|date| zone.resolve((*date).into()) < until).map(|date| {
            let (own, later) =
                rest.split_at(rest.partition_point(|it| zone.local(it.at).date() <= date));
            rest = later;
            let mut outcomes = BTreeMap::new();
            own.iter().for_each(|it| *outcomes.entry(it.status).or_default() += it.runs);
            OverviewDay { date, runs: runs(own, |_| true), cost: dollars(own), outcomes }
        });
        let failures = runs(&tallies, Status::is_dead_letter);
        let succeeded = runs(&tallies, |status| status == Status::Succeeded);
        let is_paused = |name: &str| settings.rules.project_pause(name, Timestamp::now()).is_some();
        let [triggers, schedules] = db.trigger_counts(projects, is_paused)?;
        let late = db.late_deadlines(projects, Timestamp::now(), MAX_DEADLINES)?.into_iter();
        let late = late.map(|(workflow, DeadlineRecord { date, due, state, message, .. })| {
            LateDeadline { workflow, date, due, state, message }
        });
        Ok(Json(Overview {
            from,
            until,
            triggers,
            schedules,
            runs: runs(&tallies, |_| true),
            failures,
            success_rate: Some(succeeded + failures)
                .filter(|all| *all > 0)
                .map(|all| succeeded as f64 / all as f64),
            cost: dollars(&tallies),
            next: db.next_triggers(&settings.rules.calendars, projects, 1)?.pop(),
            days: days.collect(),
            deadlines: late.collect(),
        }))
    })
    .await
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Installation {
    /// The Sexton version of the node that answers.
    pub version: String,
    /// `sqlite` or `postgresql`.
    pub database: String,
    /// Whether this is a demo, whose history is made up and is deleted when the server stops.
    pub demo: bool,
}

/// Get what kind of installation this is.
#[utoipa::path(get, path = "/installation", tag = "overview", responses((status = OK, body = Installation)))]
async fn get_installation(State(app): State<App>, _: AnyViewer) -> Json<Installation> {
    Json(Installation {
        version: env!("CARGO_PKG_VERSION").into(),
        database: if app.store.is_shared() { "postgresql" } else { "sqlite" }.into(),
        demo: app.config.demo_key.is_some(),
    })
}
