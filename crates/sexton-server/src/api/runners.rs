//! Runners: the places other than the server's machine where commands run.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use sexton_steps::{Runner, RunnerKind};
use sexton_store::{Db, VaultKind, VaultPlace};
use sexton_workflow::{Projects, Role, Values, stored_name};
use utoipa::ToSchema;

use super::etag::{Precondition, tagged};
use super::routing::routes;
use super::services::{self, ServiceSource};
use super::{Admin, AnyViewer, Body, Caller, List, Path, Reply, Routes};
use crate::app::App;
use crate::error::Error;
use crate::vault::Contents;

const SECRET_FIELDS: [&str; 1] = ["key"];

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_runners))
        .routes(routes!(save_runner, delete_runner))
        .routes(routes!(get_runner_status))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunnerDetail {
    pub name: String,
    pub kind: RunnerKind,
    pub source: ServiceSource,
    /// The projects that may use it; null for all.
    #[schema(value_type = Option<Vec<String>>, required)]
    pub projects: Projects,
    /// Its settings, without `key`. Only an admin sees them.
    #[schema(value_type = Object)]
    pub settings: Values,
    /// The names of the secret fields that have a value.
    pub hidden: Vec<String>,
    /// Its `ETag`, for `If-Match`.
    pub etag: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunnerStatus {
    pub ready: bool,
    pub problem: Option<String>,
}

fn details(app: &App, vault: &Contents, caller: &Caller) -> Vec<RunnerDetail> {
    let detail = |(name, runner): (&String, &Runner)| {
        let mut settings =
            if sees_settings(caller) { services::fields(runner) } else { Values::new() };
        let hidden = SECRET_FIELDS.into_iter().filter(|it| settings.shift_remove(*it).is_some());
        let place =
            VaultPlace { kind: VaultKind::Runner, project: String::new(), name: name.clone() };
        let source = match vault.revisions.contains_key(&place) {
            _ if app.config.runners.contains_key(name) => ServiceSource::File,
            true => ServiceSource::Api,
            false => ServiceSource::BuiltIn,
        };
        RunnerDetail {
            name: name.clone(),
            kind: runner.kind,
            source,
            projects: if runner.projects.is_all() {
                Projects::ALL
            } else {
                runner.projects.and(&caller.projects())
            },
            hidden: hidden.map(Into::into).collect(),
            settings,
            etag: services::etag_of(vault, VaultKind::Runner, "", name),
        }
    };
    vault
        .runners
        .iter()
        .filter(|(_, runner)| caller.has_any_of(&runner.projects))
        .map(detail)
        .collect()
}

fn sees_settings(caller: &Caller) -> bool {
    caller.rights().role == Role::Admin
}

fn place(app: &App, name: &str) -> Result<VaultPlace, Error> {
    services::place(VaultKind::Runner, name, |name| app.config.runners.contains_key(name))
}

/// List the runners.
#[utoipa::path(get, path = "/runners", tag = "runners", responses((status = OK, body = List<RunnerDetail>)))]
async fn list_runners(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
) -> Reply<List<RunnerDetail>> {
    Ok(Json(List::whole(details(&app, &*app.current_vault().await?, &caller))))
}

/// Add or replace a runner.
///
/// Leaving `key` out keeps it, and null removes it. If the host changes, the key must be given
/// again. While commands are there, the settings that say where it is cannot change.
#[utoipa::path(put, path = "/runners/{name}", tag = "runners", params(("name" = String, Path), Precondition), request_body = Runner, responses((status = OK, body = RunnerDetail)))]
async fn save_runner(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    precondition: Precondition,
    Body(new): Body<Values>,
) -> Result<Response, Error> {
    let place = place(&app, &name)?;
    let (name, saved) = (place.name.clone(), place.name.clone());
    let before = app.current_vault().await?.runners.get(&name).map(Runner::address);
    let change = move |db: &mut Db, old: Option<String>| {
        let same_kind =
            |old: &Runner| new.get("kind").is_some_and(|it| *it == old.kind.to_string());
        let old = old.and_then(|text| serde_json::from_str(&text).ok()).filter(same_kind);
        let host = |runner: &Runner| {
            runner.validate(&name).map(|()| runner.host.clone().unwrap_or_default())
        };
        let text = services::edit(new, old, &SECRET_FIELDS, host)?;
        let after = serde_json::from_str::<Runner>(&text).map_err(Error::internal)?.address();
        if before.is_some_and(|before| before != after) {
            for launch in db.launches()?.into_iter().filter(|it| it.runner == name) {
                if db.node_of_command(launch.command)?.is_some() {
                    return Err(Error::conflict(format!(
                        "run {} has a command there, which could then not be found; \
                         wait for it, cancel it, or add a runner with another name",
                        launch.command.run
                    )));
                }
            }
        }
        Ok(Some(text))
    };
    let vault = services::change(&app, &caller, place, precondition, change).await?;
    let detail = details(&app, &vault, &caller).into_iter().find(|detail| detail.name == saved);
    detail.map(|detail| tagged(detail.etag.clone(), detail)).ok_or_else(services::deleted_meanwhile)
}

/// Delete a runner.
///
/// Steps that have lost touch with it are then interrupted. `docker` goes back to its defaults.
#[utoipa::path(delete, path = "/runners/{name}", tag = "runners", params(("name" = String, Path), Precondition), responses((status = NO_CONTENT)))]
async fn delete_runner(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    services::change(&app, &caller, place(&app, &name)?, precondition, |_, _| Ok(None)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Try whether a runner would take a command.
///
/// The node that answers connects to it, and starts nothing.
#[utoipa::path(get, path = "/runners/{name}/status", tag = "runners", params(("name" = String, Path)), responses((status = OK, body = RunnerStatus)))]
async fn get_runner_status(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Path(name): Path<String>,
) -> Reply<RunnerStatus> {
    let (vault, name) = (app.current_vault().await?, stored_name(&name));
    if !vault.runners.get(&name).is_some_and(|runner| caller.has_any_of(&runner.projects)) {
        return Err(Error::not_found(vault.missing(VaultKind::Runner, &name)));
    }
    let problem = app.vault.runners.check(&name).await.err();
    let problem = problem.map(|it| match sees_settings(&caller) {
        true => it.to_string(),
        false => format!("{}; an admin of the installation can test it to see why", it.verdict),
    });
    Ok(Json(RunnerStatus { ready: problem.is_none(), problem }))
}
