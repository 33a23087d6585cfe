//! What a deploy would do to a workflow's upcoming runs, triggers and waiting runs.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{Proposal, Refusal, Revision, Save, TriggerStatus, TriggerView, WorkflowState};
use sexton_preview::{Changes, Preview, UpcomingSlot};
use sexton_store::{Db, StoredWorkflow};
use sexton_time::Moment;
use sexton_workflow::{Workflow, stored_name};
use utoipa::{IntoParams, ToSchema};

use super::upcoming::MAX_SLOTS;
use crate::api::routing::routes;
use crate::api::triggers::TriggerViews;
use crate::api::workflows::{read_as, revision};
use crate::api::{AnyViewer, Caller, Document, Path, Query, Routes, bundles, list, span};
use crate::app::App;
use crate::error::{Error, ErrorKind};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(preview_deploy))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DeployQuery {
    /// Preview a rollback to this version, instead of a deploy of the draft.
    version: Option<u32>,
    /// With a body: the id that its `files` would have. They need not be stored yet.
    bundle: Option<String>,
    /// Compare the runs from this date or time on; by default from now.
    from: Option<String>,
    /// The most changed runs to list; 20 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DeployPreview {
    #[serde(flatten)]
    pub changes: Changes,
    /// The first five runs that the workflow would have.
    pub upcoming: Vec<UpcomingSlot>,
    /// Whether the workflow has a schedule, before the deploy or after it.
    pub has_schedules: bool,
    /// The triggers that would stop or start again.
    pub triggers: Vec<TriggerChange>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TriggerChange {
    pub id: String,
    pub effect: TriggerEffect,
    /// How many of its waiting runs would be canceled.
    pub canceled_runs: u32,
    /// The whole change in words.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TriggerEffect {
    Removed,
    /// The trigger would exist, but something would keep it from starting runs.
    Stopped,
    Reactivated,
    /// An undeploy paused the trigger, and a deploy does not resume it.
    StaysPaused,
}

/// Preview what a deploy would change: upcoming runs within a year, triggers, and waiting runs.
///
/// With a body, that text is what would be deployed, and the workflow need not exist yet.
#[utoipa::path(
    post, path = "/workflows/{name}/deploy-preview", tag = "previews", params(("name" = String, Path), DeployQuery),
    request_body(content((Option<String> = "application/yaml"))),
    responses((status = OK, body = DeployPreview)),
)]
async fn preview_deploy(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Path(name): Path<String>,
    Query(asked): Query<DeployQuery>,
    Document(text): Document,
) -> Result<Response, Error> {
    let (views, limit) =
        (TriggerViews::load(&app).await?, list::limit(asked.limit, 20, MAX_SLOTS)?);
    let from = asked.from.as_deref().map(|text| span::moment("from", text)).transpose()?;
    let stored = match app.workflow_for(&caller, &name).await {
        Err(error) if error.kind == ErrorKind::NotFound => None,
        found => Some(found?),
    };
    app.preview(move |db, abandoned| {
        let deploy = match (&stored, text.trim().is_empty()) {
            (None, true) => return Err(Refusal::no_workflow(&name).into()),
            (Some(stored), true) => Proposal::Stored(revision(db, stored, asked.version)?),
            (_, false) if asked.version.is_some() => {
                return Err(Error::invalid("version", "give a version or a text, not both"));
            }
            (_, false) => {
                let read = read_as(&name, &text, &views.settings)?;
                Proposal::Text(deploying(db, &caller, read, &text, asked.bundle)?)
            }
        };
        let before = stored.unwrap_or_else(|| unsaved(&stored_name(&name)));
        let revisions = before.state.revisions_for(&deploy).into_iter();
        let definitions = revisions.map(|it| Ok((it, db.definition(before.id, it)?)));
        let definitions = definitions.collect::<Result<_, Error>>()?;
        let previewer = Previewer { views: &views, abandoned, from, limit, lists_upcoming: true };
        previewer.preview(&before, deploy, definitions).map(Json)
    })
    .await
}

/// Stands in for a workflow that does not exist yet.
pub(super) fn unsaved(name: &str) -> StoredWorkflow {
    let state = WorkflowState::named(name);
    StoredWorkflow { id: 0, state, current: Default::default(), unreadable: None }
}

/// The save that would deploy a text which has been read.
pub(super) fn deploying(
    db: &mut Db,
    caller: &Caller,
    mut read: sexton_workflow::Document,
    source: &str,
    bundle: Option<String>,
) -> Result<Box<Save>, Error> {
    caller.permit.require_in(&read.workflow.project)?;
    bundles::attach(db, caller, &mut read.workflow, bundle)?;
    Ok(Box::new(Save {
        workflow: read.workflow.into(),
        source: source.into(),
        window: read.run_window,
        deploy: true,
        if_revision: None,
        file: None,
        by: String::new(),
    }))
}

pub(super) struct Previewer<'a> {
    pub views: &'a TriggerViews,
    pub abandoned: &'a AtomicBool,
    /// Where the comparison of runs begins; by default now.
    pub from: Option<Moment>,
    /// The most changed runs to list.
    pub limit: usize,
    pub lists_upcoming: bool,
}

impl Previewer<'_> {
    /// Plays a deploy in memory. `definitions` are those of [`WorkflowState::revisions_for`].
    pub fn preview(
        &self,
        before: &StoredWorkflow,
        deploy: Proposal,
        definitions: Vec<(Revision, Arc<Workflow>)>,
    ) -> Result<DeployPreview, Error> {
        let Self { views, abandoned, from, limit, lists_upcoming } = *self;
        let (now, rules) = (Timestamp::now(), &views.settings.rules);
        let after = before.state.after_deploy(deploy, definitions, rules.clone(), now);
        let (state, current) = after.map_err(Error::internal)??;
        let after = StoredWorkflow { id: before.id, state, current, unreadable: None };
        let [old, new] = [before, &after].map(|it| {
            Preview::live(&it.state, &it.current, &rules.calendars).unless_abandoned(abandoned)
        });
        let from = from.map_or(now, |from| from.first_instant(&new.zone()).max(now));
        let query = sexton_preview::Query { from, until: None, limit };
        let changes = new.changes_from(&old, query);
        let upcoming = match lists_upcoming {
            true => new.upcoming(sexton_preview::Query { limit: 5, ..query }),
            false => Vec::new(),
        };
        let (old, new) = (views.all(before), views.all(&after));
        Ok(DeployPreview {
            changes,
            upcoming,
            has_schedules: old.iter().chain(&new).any(|it| it.kind == "schedule"),
            triggers: trigger_changes(&old, &new, before.state.main.is_none()),
        })
    }
}

fn trigger_changes(
    before: &[TriggerView],
    after: &[TriggerView],
    was_undeployed: bool,
) -> Vec<TriggerChange> {
    let removed = before.iter().filter(|old| after.iter().all(|new| new.id != old.id)).map(|old| {
        let runs = match old.waiting_runs {
            0 => String::new(),
            1 => ", and its waiting run is canceled".into(),
            runs => format!(", and its {runs} waiting runs are canceled"),
        };
        let backfill = if old.backfill.is_some() { ". Its backfill ends" } else { "" };
        let change = change(old, TriggerEffect::Removed, &format!("is removed{runs}{backfill}"));
        TriggerChange { canceled_runs: old.waiting_runs, ..change }
    });
    let kept = after.iter().filter_map(|new| {
        let old = before.iter().find(|old| old.id == new.id);
        let obstacle = new.obstacle.as_ref();
        if let Some(obstacle) =
            obstacle.filter(|_| old.is_none_or(|old| old.obstacle != new.obstacle))
        {
            let what = format!("will start no runs: {}", obstacle.message);
            Some(change(new, TriggerEffect::Stopped, &what))
        } else if old?.state == TriggerStatus::Disabled && new.state != TriggerStatus::Disabled {
            Some(change(new, TriggerEffect::Reactivated, "was disabled, and is reactivated"))
        } else if was_undeployed && new.attached && new.pause.is_some() {
            Some(change(new, TriggerEffect::StaysPaused, "stays paused until you resume it"))
        } else {
            None
        }
    });
    removed.chain(kept).collect()
}

fn change(trigger: &TriggerView, effect: TriggerEffect, what: &str) -> TriggerChange {
    let attached = if trigger.attached { "attached " } else { "" };
    let kind = if trigger.kind == "after" { "trigger" } else { &trigger.kind };
    let name = trigger.name.as_ref().unwrap_or(&trigger.id);
    let message = format!("The {attached}{kind} `{name}` {what}.");
    TriggerChange { id: trigger.id.clone(), effect, canceled_runs: 0, message }
}
