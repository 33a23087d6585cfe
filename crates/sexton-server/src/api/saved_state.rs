//! A workflow's saved state, which its steps' `save` sets and its templates read as `state`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_store::{Db, SavedValue};
use sexton_workflow::{Named, Output, PackedJson, stored_name};
use utoipa::ToSchema;

use super::etag::{Precondition, etag, tagged};
use super::routing::routes;
use super::{Body, Editor, List, Path, Reply, Routes, Viewer};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_state, clear_state)).routes(routes!(set_value, clear_value))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SavedValueView {
    pub name: String,
    pub value: Value,
    /// The date of the last run that saved it. No run for an earlier date overwrites it.
    #[schema(value_type = Option<String>, format = Date)]
    pub date: Option<Date>,
    #[schema(value_type = String, format = DateTime)]
    pub saved_at: Timestamp,
    /// The run that saved it, or else `saved_by` says who set it.
    pub run: Option<i64>,
    pub saved_by: Option<String>,
    /// Its `ETag`, for `If-Match`.
    pub etag: String,
}

impl From<SavedValue> for SavedValueView {
    fn from(SavedValue { name, value, date, saved_at, run, saved_by }: SavedValue) -> Self {
        let etag = etag(&value.json());
        Self { name, value: value.unpack(), date, saved_at, run, saved_by, etag }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetValueRequest {
    /// Any JSON.
    pub value: Value,
}

fn workflow_id(db: &mut Db, name: &str) -> Result<i64, Error> {
    let name = stored_name(name);
    let id = db.workflow_ids(&[&name], &[])?.into_values().next();
    id.ok_or_else(|| sexton_core::Refusal::no_workflow(&name).into())
}

fn saved(db: &mut Db, workflow: i64, key: &str) -> Result<Option<SavedValueView>, Error> {
    Ok(db.saved_state(workflow)?.into_iter().find(|saved| saved.name == key).map(Into::into))
}

fn check(db: &mut Db, workflow: i64, key: &str, precondition: &Precondition) -> Result<(), Error> {
    // A run saves under this lock too.
    db.lock_states(&[workflow])?;
    let current = saved(db, workflow, key)?.map(|saved| saved.etag);
    precondition.check(&format!("the saved value `{key}`"), current.as_deref())
}

/// List the values that a workflow's steps have saved.
#[utoipa::path(get, path = "/workflows/{name}/state", tag = "workflows", params(("name" = String, Path)), responses((status = OK, body = List<SavedValueView>)))]
async fn list_state(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
) -> Reply<List<SavedValueView>> {
    app.read(move |db| {
        let workflow = workflow_id(db, &name)?;
        Ok(Json(List::whole(db.saved_state(workflow)?.into_iter().map(Into::into).collect())))
    })
    .await
}

/// Set a saved value.
#[utoipa::path(put, path = "/workflows/{name}/state/{key}", tag = "workflows", params(("name" = String, Path), ("key" = String, Path), Precondition), request_body = SetValueRequest, responses((status = OK, body = SavedValueView)))]
async fn set_value(
    State(app): State<App>,
    Editor(caller): Editor,
    Path((name, key)): Path<(String, String)>,
    precondition: Precondition,
    Body(request): Body<SetValueRequest>,
) -> Result<Response, Error> {
    let key = Named::State.check(&key).map_err(|problem| Error::invalid("key", problem.message))?;
    let (value, by) = (PackedJson::from(request.value), caller.name.clone());
    if value.json().len() > Output::MAX_BYTES {
        return Err(Error::invalid("value", format!("the limit is {} bytes", Output::MAX_BYTES)));
    }
    app.write(&caller, move |db| {
        let workflow = workflow_id(db, &name)?;
        check(db, workflow, &key, &precondition)?;
        db.set_saved_value(workflow, (&key, &value), &by, Timestamp::now())?;
        let saved = saved(db, workflow, &key)?.ok_or_else(|| no_value(&key))?;
        Ok(tagged(saved.etag.clone(), saved))
    })
    .await
}

/// Remove a saved value, so that the next run of any date may save it.
#[utoipa::path(delete, path = "/workflows/{name}/state/{key}", tag = "workflows", params(("name" = String, Path), ("key" = String, Path), Precondition), responses((status = NO_CONTENT)))]
async fn clear_value(
    State(app): State<App>,
    Editor(caller): Editor,
    Path((name, key)): Path<(String, String)>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    let key = stored_name(&key);
    app.write(&caller, move |db| {
        let workflow = workflow_id(db, &name)?;
        check(db, workflow, &key, &precondition)?;
        match db.clear_saved_state(workflow, Some(&key))? {
            0 => Err(no_value(&key)),
            _ => Ok(StatusCode::NO_CONTENT),
        }
    })
    .await
}

/// Remove all of a workflow's saved values.
#[utoipa::path(delete, path = "/workflows/{name}/state", tag = "workflows", params(("name" = String, Path)), responses((status = NO_CONTENT)))]
async fn clear_state(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
) -> Result<StatusCode, Error> {
    app.write(&caller, move |db| {
        let workflow = workflow_id(db, &name)?;
        db.clear_saved_state(workflow, None)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

fn no_value(key: &str) -> Error {
    Error::not_found(format!("nothing is saved as `{key}`"))
}
