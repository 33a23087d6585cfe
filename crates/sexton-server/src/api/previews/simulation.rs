//! Plays workflows in the simulator, with the server's calendars.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::sim::{Scenario, SimulatedDeadline, Simulation, Totals};
use sexton_core::{Rules, RunView, Save, TriggerView};
use sexton_preview::Preview;
use sexton_store::{Page, Settings, StoredWorkflow};
use sexton_time::Zone;
use sexton_workflow::{Status, WindowEdit, Workflow};
use tokio::sync::Semaphore;
use utoipa::{IntoParams, ToSchema};

use crate::api::routing::routes;
use crate::api::workflows::read_as;
use crate::api::{AnyViewer, Body, List, Paging, Query, Routes};
use crate::app::{self, App};
use crate::error::{Error, ErrorKind};
use crate::lanes;

const MAX_WORKFLOWS: usize = 100;
/// Runs and step executions together. A simulation holds all its runs in memory.
const MAX_WORK: usize = 100_000;
const LONGEST: Duration = Duration::from_secs(20);
static AT_ONCE: Semaphore = Semaphore::const_new(2);

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(simulate))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SimulationRequest {
    #[schema(min_items = 1, max_items = 100)]
    workflows: Vec<SimulatedWorkflow>,
    /// A scenario file's text. By default 30 days from now are played, and every step succeeds.
    scenario: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SimulatedWorkflow {
    name: String,
    /// A text to play in place of the main version. The workflow then need not exist.
    source: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SimulationQuery {
    /// List only the runs with this status.
    status: Option<Status>,
}

#[derive(Serialize, ToSchema)]
struct SimulationView {
    #[schema(value_type = String, format = DateTime)]
    from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    until: Timestamp,
    totals: Totals,
    /// In order of `scheduled_for`. Each page is played anew, so give the scenario a `from`.
    runs: List<RunView>,
    /// The triggers as they are at the end.
    triggers: Vec<TriggerView>,
    deadlines: Vec<SimulatedDeadline>,
    /// What had no effect, or was not played.
    remarks: Vec<String>,
}

/// Simulate workflows, as `sexton simulate` does files.
///
/// A stored workflow is played with its attached triggers and its run window, but without its
/// pauses and its present runs. No step is executed.
#[utoipa::path(post, path = "/preview/simulation", tag = "previews", params(SimulationQuery, Paging), request_body = SimulationRequest, responses((status = OK, body = SimulationView)))]
async fn simulate(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(SimulationQuery { status }): Query<SimulationQuery>,
    Query(paging): Query<Paging>,
    Body(request): Body<SimulationRequest>,
) -> Result<Response, Error> {
    if !(1..=MAX_WORKFLOWS).contains(&request.workflows.len()) {
        return Err(Error::invalid(
            "workflows",
            format!("expected 1 to {MAX_WORKFLOWS} workflows"),
        ));
    }
    let ((after, limit), settings) = (paging.read::<usize>()?, app.settings().await?);
    let mut workflows = Vec::new();
    for asked in request.workflows {
        let stored = match app.workflow_for(&caller, &asked.name).await {
            Err(error) if error.kind == ErrorKind::NotFound && asked.source.is_some() => None,
            found => Some(found?),
        };
        workflows.push((asked, stored));
    }
    let permit = lanes::admit(&AT_ONCE).await?;
    app.preview(move |_, abandoned| {
        let (_permit, began) = (permit, Instant::now());
        let saves = workflows.into_iter().map(|(asked, stored)| deploy(asked, stored, &settings));
        let saves = saves.collect::<Result<Vec<_>, _>>()?;
        let played: Vec<_> = saves.iter().map(|save| &*save.workflow).collect();
        let (zone, context) = (Preview::zone_of(&played), app::context(&settings, ""));
        let zone = zone.unwrap_or_else(Zone::utc);
        let scenario = match request.scenario.as_deref().filter(|text| !text.trim().is_empty()) {
            Some(text) => Scenario::read(text, &played, &zone, &context)
                .map_err(|problems| Error::invalid("scenario", problems))?,
            None => Scenario::starting(context.now),
        };
        let mut remarks = scenario.gaps(&played);
        let rules = Rules { calendars: settings.rules.calendars.clone(), ..Rules::default() };
        let is_too_much = |work| {
            work > MAX_WORK || began.elapsed() > LONGEST || abandoned.load(Ordering::Relaxed)
        };
        let simulation =
            Simulation::run_unless(saves, rules, &scenario, &is_too_much).map_err(|_| {
                let limit = format!(
                    "{MAX_WORK} runs and step executions, or {} seconds",
                    LONGEST.as_secs()
                );
                Error::invalid(
                    "scenario",
                    format!("it passes the limit of {limit}; give an earlier `until`"),
                )
            })?;
        remarks.extend(simulation.remarks.iter().map(|remark| remark.in_words(&zone)));
        let runs: Vec<_> = simulation.runs().collect();
        let totals = Totals::of(&runs, &simulation, scenario.until);
        let runs =
            (1..).zip(runs.into_iter().filter(|run| status.is_none_or(|it| it == run.status)));
        let runs = runs.skip(after.unwrap_or(0)).take(limit + 1).collect();
        Ok(Json(SimulationView {
            from: scenario.from,
            until: scenario.until,
            totals,
            runs: List::of(
                Page::of(runs, limit, |(number, _): &(usize, _)| *number),
                |(_, run)| run,
            ),
            triggers: simulation.triggers(),
            deadlines: simulation.due_deadlines(),
            remarks,
        }))
    })
    .await
}

fn deploy(
    asked: SimulatedWorkflow,
    stored: Option<StoredWorkflow>,
    settings: &Settings,
) -> Result<Save, Error> {
    let (mut workflow, mut window) = match asked.source {
        Some(text) => {
            read_as(&asked.name, &text, settings).map(|it| (it.workflow, it.run_window))?
        }
        None => (
            stored.as_ref().map(|it| Workflow::clone(&it.current)).unwrap_or_default(),
            WindowEdit::Keep,
        ),
    };
    if let Some(StoredWorkflow { state, .. }) = stored {
        let attached = state.triggers.iter().filter(|trigger| !trigger.removed);
        workflow.triggers.extend(attached.filter_map(|trigger| trigger.attached.clone()));
        if let (WindowEdit::Keep, Some(live)) = (&window, state.window.as_deref()) {
            window = WindowEdit::Set(live.clone());
        }
    }
    Ok(Save::deploying(workflow.into(), window))
}
