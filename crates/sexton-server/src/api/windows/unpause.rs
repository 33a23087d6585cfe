//! The route that releases held runs: it lifts a run window, or ends manual pauses.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use sexton_core::{Input, PauseReason};
use sexton_store::{Db, WorkflowFilter};
use sexton_workflow::Projects;
use utoipa::ToSchema;

use crate::api::pauses::{self, InstallationPauses, PauseChange};
use crate::api::projects::{resumable_projects, set_project_pause};
use crate::api::routing::routes;
use crate::api::{AnyOperator, Body, Reply, Routes};
use crate::app::App;
use crate::error::{Error, ErrorKind};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(unpause))
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UnpauseRequest {
    /// `run_window` lifts a closed window until it next opens, and leaves manual pauses alone.
    /// `manual`, the default, ends manual pauses, and leaves windows alone.
    pub pause_resource: Option<PauseReason>,
    /// Required for a lift. Without it, `manual` resumes the installation and every paused
    /// workflow and project, as far as the caller's role reaches.
    pub workflow: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Unpaused {
    pub workflows: Vec<String>,
    pub projects: Vec<String>,
}

/// Lift a closed run window, or end manual pauses.
#[utoipa::path(post, path = "/runs/unpause", tag = "holds", request_body = Option<UnpauseRequest>, responses((status = OK, body = Unpaused)))]
async fn unpause(
    State(app): State<App>,
    AnyOperator(caller): AnyOperator,
    Body(request): Body<UnpauseRequest>,
) -> Reply<Unpaused> {
    let lifts = request.pause_resource == Some(PauseReason::RunWindow);
    let is_named = request.workflow.is_some();
    let unpaused = match request.workflow {
        Some(name) => Unpaused { workflows: vec![name], projects: Vec::new() },
        None if lifts => {
            return Err(Error::invalid("workflow", "name the workflow whose window to lift"));
        }
        None => {
            let (own, projects) = (caller.projects(), resumable_projects(&app, &caller).await?);
            let is_paused =
                InstallationPauses::of(&app.settings().await?.rules.shared_pauses).pause.is_some();
            if is_paused && pauses::may_resume_all(&caller) {
                drop(pauses::change_installation(&app, &caller, PauseChange::Now(None)).await?);
            }
            Unpaused { workflows: app.read(move |db| paused_workflows(db, own)).await?, projects }
        }
    };
    for project in &unpaused.projects {
        let caller = caller.in_project(project)?.about(format!("/projects/{project}"));
        unless_gone(
            set_project_pause(&app, &caller, project.clone(), PauseChange::Now(None)).await,
        )?;
    }
    let commands = unpaused.workflows.iter().map(async |name| {
        let input = if lifts {
            Input::LiftWindow { by: caller.name.clone() }
        } else {
            Input::PauseWorkflow(None)
        };
        let answer = app.command(&caller.about(format!("/workflows/{name}")), name, input).await;
        if is_named { answer.map(drop) } else { unless_gone(answer) }
    });
    futures_util::future::try_join_all(commands).await?;
    Ok(Json(unpaused))
}

/// Ignores "not found", so that a workflow or project deleted meanwhile does not keep the rest
/// paused.
fn unless_gone<T>(result: Result<T, Error>) -> Result<(), Error> {
    match result {
        Err(error) if error.kind != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

fn paused_workflows(db: &mut Db, projects: Projects) -> Result<Vec<String>, Error> {
    let (filter, mut names, mut after) =
        (WorkflowFilter { projects, held: true, ..WorkflowFilter::default() }, Vec::new(), None);
    loop {
        let page = db.workflows(&filter, after.as_deref(), 1000)?;
        names.extend(
            page.items
                .into_iter()
                .filter(|stored| stored.state.pause.is_some())
                .map(|stored| stored.state.name),
        );
        after = page.next;
        if after.is_none() {
            return Ok(names);
        }
    }
}
