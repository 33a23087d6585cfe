//! Projects: pausing them, and what their commands may reach.

use std::path::{Component, PathBuf};

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{PauseScope, Rules};
use sexton_store::{Concerned, ProjectPauses, Sandboxes};
pub use sexton_workflow::Sandbox;
use sexton_workflow::{Named, Problems};
use utoipa::ToSchema;

use super::etag::{Precondition, etag, tagged};
use super::pauses::{self, PauseChange, PauseRequest, PauseView, ResumeQuery};
use super::routing::routes;
use super::{Admin, AnyViewer, Body, Caller, List, Operator, Path, Query, Reply, Routes, Viewer};
use crate::app::App;
use crate::error::Error;
use crate::lanes;

const MAX_PATHS: usize = 100;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_projects))
        .routes(routes!(get_project, set_project))
        .routes(routes!(pause_project))
        .routes(routes!(resume_project))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ProjectView {
    pub name: String,
    /// Its own pause, or else that of the whole installation.
    pub pause: Option<PauseView>,
    /// The pauses that are booked for it or for the installation, the soonest first.
    pub booked_pauses: Vec<PauseView>,
    #[serde(flatten)]
    pub sandbox: Sandbox,
    /// Its `ETag`, for `If-Match`. A pause does not change it.
    pub etag: String,
}

impl ProjectView {
    fn of(name: String, rules: &Rules, sandbox: Sandbox) -> Self {
        let now = Timestamp::now();
        let pause = rules.project_pause(&name, now).map(Into::into);
        let booked_pauses = PauseView::booked(rules.pauses_of_project(&name), now);
        Self { name, pause, booked_pauses, etag: etag(&sandbox), sandbox }
    }
}

fn projects_with_pauses(rules: &Rules) -> impl Iterator<Item = &String> {
    rules.project_pauses.keys().chain(rules.shared_pauses.booked_for_projects.keys())
}

/// List the projects that have a workflow, a pause, a grant or a setting.
#[utoipa::path(get, path = "/projects", tag = "holds", responses((status = OK, body = List<ProjectView>)))]
async fn list_projects(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
) -> Reply<List<ProjectView>> {
    let settings = app.settings().await?;
    app.read(move |db| {
        let (rules, Sandboxes(mut sandboxes)) = (&settings.rules, db.setting()?);
        let names = match caller.projects().names() {
            Some(granted) => granted.clone(),
            None => {
                let mut names = db.projects()?;
                names.extend(projects_with_pauses(rules).chain(sandboxes.keys()).cloned());
                names.extend(db.grant_holders()?.into_iter().flat_map(|it| it.1.into_keys()));
                names
            }
        };
        let view = |name: String| {
            let sandbox = sandboxes.remove(&name).unwrap_or_default();
            ProjectView::of(name, rules, sandbox)
        };
        Ok(Json(List::whole(names.into_iter().map(view).collect())))
    })
    .await
}

/// Get a project.
///
/// A project needs no creating, so every name has an answer.
#[utoipa::path(get, path = "/projects/{name}", tag = "projects", params(("name" = String, Path)), responses((status = OK, body = ProjectView)))]
async fn get_project(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
) -> Result<Response, Error> {
    reply(&app, Named::Project.check(&name).map_err(Problems::from)?).await
}

async fn view(app: &App, name: String) -> Result<ProjectView, Error> {
    let sandbox = app.current_vault().await?.sandbox(&name).clone();
    Ok(ProjectView::of(name, &app.settings().await?.rules, sandbox))
}

async fn reply(app: &App, name: String) -> Result<Response, Error> {
    let view = view(app, name).await?;
    Ok(tagged(view.etag.clone(), view))
}

/// `old` are the project's paths so far, which stay as they are. It blocks.
fn check_paths(
    app: &App,
    field: &str,
    paths: &mut Vec<PathBuf>,
    old: &[PathBuf],
) -> Result<(), Error> {
    if paths.len() > MAX_PATHS {
        return Err(Error::invalid(field, format!("the limit is {MAX_PATHS} paths")));
    }
    let data = app.config.data.canonicalize().map_err(Error::internal)?;
    for path in paths.iter_mut().filter(|path| !old.contains(path)) {
        let is_plain = path.components().all(|part| part != Component::ParentDir);
        // Links are followed now and never again, as a command might later change one.
        let real = sexton_steps::resolve(path);
        let why = if !path.is_absolute() || !is_plain || path.to_string_lossy().contains('\0') {
            "must begin with `/`, and have no `..`"
        } else if real.starts_with(&data) {
            "is in the server's data folder, which no confined command may reach"
        } else {
            *path = real;
            continue;
        };
        return Err(Error::invalid(field, format!("`{}` {why}", path.display())));
    }
    paths.sort();
    paths.dedup();
    Ok(())
}

/// Set what a project's commands may reach.
///
/// This needs an admin of the installation. It replaces the project's settings, and applies to the
/// steps that start from now on.
#[utoipa::path(put, path = "/projects/{name}", tag = "projects", params(("name" = String, Path), Precondition), request_body = SandboxRequest, responses((status = OK, body = ProjectView)))]
async fn set_project(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    precondition: Precondition,
    Body(SandboxRequest { trusted, mut read, mut write, run_as }): Body<SandboxRequest>,
) -> Result<Response, Error> {
    caller.require_everywhere()?;
    let name = Named::Project.check(&name).map_err(Problems::from)?;
    let (old, shared) = (app.current_vault().await?.sandbox(&name).clone(), app.clone());
    let checked = lanes::blocking(move || {
        check_paths(&shared, "read", &mut read, &old.read)?;
        check_paths(&shared, "write", &mut write, &old.write).map(|()| (read, write))
    });
    let (read, write) = checked.await?;
    let run_as = run_as.map(|user| user.trim().to_owned()).filter(|user| !user.is_empty());
    // The nodes that share a database may have other users than this one.
    if let Some(user) = run_as.as_deref().filter(|_| !app.store.is_shared()) {
        sexton_steps::check_run_as(user).map_err(|error| Error::invalid("run_as", error))?;
    }
    let (sandbox, project) = (Sandbox { trusted, read, write, run_as }, name.clone());
    let change = move |Sandboxes(all): &mut Sandboxes| {
        let old = etag(&all.remove(&project).unwrap_or_default());
        precondition.check(&format!("the project `{project}`"), Some(&old))?;
        all.extend((sandbox != Sandbox::default()).then_some((project, sandbox)));
        Ok::<_, Error>(())
    };
    app.write(&caller, move |db| db.change_setting(change)).await?;
    reply(&app, name).await
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxRequest {
    /// Confine none of its commands. Its editors can then do whatever the server's user can.
    pub trusted: bool,
    /// The files and folders that its confined commands may also read.
    #[schema(value_type = Vec<String>, max_items = 100)]
    pub read: Vec<PathBuf>,
    /// Those that they may also read and write.
    #[schema(value_type = Vec<String>, max_items = 100)]
    pub write: Vec<PathBuf>,
    /// The user that all its commands run as, in place of the server's `run_as`.
    pub run_as: Option<String>,
}

/// Pause a project.
///
/// This holds the runs of all its workflows.
#[utoipa::path(post, path = "/projects/{name}/pause", tag = "holds", params(("name" = String, Path)), request_body = Option<PauseRequest>, responses((status = OK, body = ProjectView)))]
async fn pause_project(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(name): Path<String>,
    Body(request): Body<PauseRequest>,
) -> Reply<ProjectView> {
    set_project_pause(&app, &caller, name, request.by(&caller)?).await
}

/// Resume a project.
///
/// For an operator of the installation, this also takes the project out of the installation's pause.
#[utoipa::path(post, path = "/projects/{name}/resume", tag = "holds", params(("name" = String, Path), ResumeQuery), responses((status = OK, body = ProjectView)))]
async fn resume_project(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(name): Path<String>,
    Query(query): Query<ResumeQuery>,
) -> Reply<ProjectView> {
    set_project_pause(&app, &caller, name, query.change()?).await
}

pub(super) async fn set_project_pause(
    app: &App,
    caller: &Caller,
    name: String,
    change: PauseChange,
) -> Reply<ProjectView> {
    let name = Named::Project.check(&name).map_err(Problems::from)?;
    let has_pause = projects_with_pauses(&app.settings().await?.rules).any(|it| *it == name);
    let (project, may_resume_all) = (name.clone(), pauses::may_resume_all(caller));
    app.write(caller, move |db| {
        // Refuse an unknown project, or a mistyped name would pause nothing and still report
        // success.
        if !has_pause && !db.projects()?.contains(&name) {
            return Err(Error::not_found(format!("no workflow is in a project named `{name}`")));
        }
        let now = Timestamp::now();
        pauses::change_shared_of_project(db, &name, &change, may_resume_all)?;
        if let PauseChange::Now(pause) = change {
            db.change_setting(|ProjectPauses(pauses): &mut ProjectPauses| {
                pauses.retain(|other, pause| *other != name && pause.holds_at(now));
                pauses.extend(pause.map(|pause| (name.clone(), pause)));
                Ok::<_, Error>(())
            })?;
        }
        Ok(db.wake_workflows(Concerned::Project(&name), now)?)
    })
    .await?;
    view(app, project).await.map(Json)
}

/// The projects that the caller can release from a pause.
pub(super) async fn resumable_projects(app: &App, caller: &Caller) -> Result<Vec<String>, Error> {
    let (rules, own) = (&app.settings().await?.rules, caller.projects());
    let mut names = app.read(|db| Ok(db.projects()?)).await?;
    names.extend(projects_with_pauses(rules).cloned());
    let is_held = |name: &String| {
        let scope = rules.project_pause(name, Timestamp::now()).map(|it| it.scope);
        scope.is_some_and(|it| it == PauseScope::Project || pauses::may_resume_all(caller))
    };
    Ok(names.into_iter().filter(|name| own.contains(name) && is_held(name)).collect())
}
