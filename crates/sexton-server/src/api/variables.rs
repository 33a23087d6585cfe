//! Variables: plain settings that templates read as `vars.NAME`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_store::Db;
pub use sexton_store::Variable;
use sexton_workflow::{Named, Problems};
use utoipa::ToSchema;

use super::etag::{Precondition, etag, tagged};
use super::project_query::ProjectQuery;
use super::routing::routes;
use super::{AnyAdmin, AnyViewer, Body, List, Path, Query, Reply, Routes};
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

#[derive(Serialize, ToSchema)]
struct VariableView {
    #[serde(flatten)]
    variable: Variable,
    /// Its `ETag`, for `If-Match`.
    etag: String,
}

impl From<Variable> for VariableView {
    fn from(variable: Variable) -> Self {
        Self { etag: etag(&variable.value), variable }
    }
}

fn check(
    db: &mut Db,
    (name, project): (&str, Option<&str>),
    precondition: &Precondition,
) -> Result<(), Error> {
    // This locks out other changes of settings until the transaction ends.
    db.advance_epoch()?;
    let mut all = db.variables()?.into_iter();
    let current = all.find(|it| it.name == name && it.project.as_deref() == project);
    let current = current.map(|it| VariableView::from(it).etag);
    precondition.check(&format!("the variable `{name}`"), current.as_deref())
}

/// List the variables, with their values.
#[utoipa::path(get, path = "/vars", tag = "variables", responses((status = OK, body = List<VariableView>)))]
async fn list_variables(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
) -> Reply<List<VariableView>> {
    let (mut all, projects) = (app.read(|db| Ok(db.variables()?)).await?, caller.projects());
    all.retain(|it| it.project.as_ref().is_none_or(|project| projects.contains(project)));
    Ok(Json(List::whole(all.into_iter().map(Into::into).collect())))
}

/// Set a variable.
///
/// A project's own variable overrides an installation-wide variable of the same name. A value is
/// never masked, and every viewer can read it.
#[utoipa::path(put, path = "/vars/{name}", tag = "variables", params(("name" = String, Path), ProjectQuery, Precondition), request_body = VariableRequest, responses((status = OK, body = VariableView)))]
async fn set_variable(
    State(app): State<App>,
    AnyAdmin(caller): AnyAdmin,
    Path(name): Path<String>,
    Query(query): Query<ProjectQuery>,
    precondition: Precondition,
    Body(VariableRequest { value }): Body<VariableRequest>,
) -> Result<Response, Error> {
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
    app.write(&caller, move |db| {
        check(db, (&variable.name, variable.project.as_deref()), &precondition)?;
        db.set_variable(&variable)?;
        let view = VariableView::from(variable);
        Ok(tagged(view.etag.clone(), view))
    })
    .await
}

/// Delete a variable.
#[utoipa::path(delete, path = "/vars/{name}", tag = "variables", params(("name" = String, Path), ProjectQuery, Precondition), responses((status = NO_CONTENT)))]
async fn delete_variable(
    State(app): State<App>,
    AnyAdmin(caller): AnyAdmin,
    Path(name): Path<String>,
    Query(query): Query<ProjectQuery>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    let (project, caller) = query.read(caller)?;
    let name = Named::Variable.check(&name).map_err(Problems::from)?;
    app.write(&caller, move |db| {
        check(db, (&name, project.as_deref()), &precondition)?;
        if db.delete_variable(&name, project.as_deref())? {
            return Ok(StatusCode::NO_CONTENT);
        }
        let owner = project.map_or("the installation".into(), |it| format!("the project `{it}`"));
        Err(Error::not_found(format!("{owner} has no variable `{name}`")))
    })
    .await
}
