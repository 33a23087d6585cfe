//! Variables: plain settings that templates read as `vars.NAME`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use sexton_store::Variable;
use sexton_workflow::{Named, Problems};
use utoipa::ToSchema;

use super::description::routes;
use super::secrets::ProjectQuery;
use super::{Admin, Body, List, Path, Query, Reply, Routes, Viewer};
use crate::app::App;
use crate::error::Error;

const LONGEST_VALUE: usize = 64 << 10;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_variables)).routes(routes!(set_variable, delete_variable))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct VariableRequest {
    /// Text of 64 KiB at most.
    pub value: String,
}

/// List the variables, with their values.
#[utoipa::path(get, path = "/vars", tag = "variables", responses((status = OK, body = List<Variable>)))]
async fn list_variables(State(app): State<App>, _: Viewer) -> Reply<List<Variable>> {
    app.read(|db| Ok(Json(List::whole(db.variables()?)))).await
}

/// Set a variable.
///
/// A project's own variable goes before the installation's of the same name. A value is never
/// masked, and every viewer can read it.
#[utoipa::path(put, path = "/vars/{name}", tag = "variables", params(("name" = String, Path), ProjectQuery), request_body = VariableRequest, responses((status = OK, body = Variable)))]
async fn set_variable(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    Query(query): Query<ProjectQuery>,
    Body(VariableRequest { value }): Body<VariableRequest>,
) -> Reply<Variable> {
    let (project, caller) = query.read(caller)?;
    let name = Named::Variable.check(&name).map_err(Problems::from)?;
    if value.len() > LONGEST_VALUE {
        let why = format!("it is larger than the limit of {} KiB", LONGEST_VALUE >> 10);
        return Err(Error::invalid("value", why));
    } else if value.contains('\0') {
        return Err(Error::invalid("value", "it holds a NUL; encode it in base64"));
    }
    let (updated_at, updated_by) = (Timestamp::now(), caller.name.clone());
    let variable = Variable { name, project, value, updated_at, updated_by };
    app.write(&caller, |db| Ok(db.set_variable(&variable).map(|()| Json(variable))?)).await
}

/// Delete a variable.
#[utoipa::path(delete, path = "/vars/{name}", tag = "variables", params(("name" = String, Path), ProjectQuery), responses((status = NO_CONTENT)))]
async fn delete_variable(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    Query(query): Query<ProjectQuery>,
) -> Result<StatusCode, Error> {
    let (project, caller) = query.read(caller)?;
    let name = Named::Variable.check(&name).map_err(Problems::from)?;
    app.write(&caller, move |db| {
        if db.delete_variable(&name, project.as_deref())? {
            return Ok(StatusCode::NO_CONTENT);
        }
        let owner = project.map_or("the installation".into(), |it| format!("the project `{it}`"));
        Err(Error::not_found(format!("{owner} has no variable `{name}`")))
    })
    .await
}
