//! A workflow's saved state, which its steps' `save` sets and its templates read as `state`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_store::{Db, SavedValue};
use sexton_workflow::{Named, Output, PackedJson};
use utoipa::ToSchema;

use super::description::routes;
use super::{Body, Caller, Editor, List, Path, Reply, Routes, Viewer};
use crate::app::{self, App};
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
}

impl From<SavedValue> for SavedValueView {
    fn from(SavedValue { name, value, date, saved_at, run, saved_by }: SavedValue) -> Self {
        Self { name, value: value.unpack(), date, saved_at, run, saved_by }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetValueRequest {
    /// Any JSON.
    pub value: Value,
}

fn workflow_id(db: &mut Db, name: &str) -> Result<i64, Error> {
    let name = app::stored_name(name);
    let id = db.workflow_ids(&[&name], &[])?.into_values().next();
    id.ok_or_else(|| sexton_core::Refusal::no_workflow(&name).into())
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
#[utoipa::path(put, path = "/workflows/{name}/state/{key}", tag = "workflows", params(("name" = String, Path), ("key" = String, Path)), request_body = SetValueRequest, responses((status = OK, body = SavedValueView)))]
async fn set_value(
    State(app): State<App>,
    Editor(caller): Editor,
    Path((name, key)): Path<(String, String)>,
    Body(request): Body<SetValueRequest>,
) -> Reply<SavedValueView> {
    let key = Named::State.check(&key).map_err(|problem| Error::invalid("key", problem.message))?;
    let (value, by) = (PackedJson::from(request.value), caller.name.clone());
    if value.json().len() > Output::MAX_BYTES {
        return Err(Error::invalid("value", format!("the limit is {} bytes", Output::MAX_BYTES)));
    }
    app.write(&caller, move |db| {
        let workflow = workflow_id(db, &name)?;
        db.set_saved_value(workflow, (&key, &value), &by, Timestamp::now())?;
        let saved = db.saved_state(workflow)?.into_iter().find(|saved| saved.name == key);
        saved.map(|saved| Json(saved.into())).ok_or_else(|| no_value(&key))
    })
    .await
}

/// Remove a saved value, so that the next run of any date may save it.
#[utoipa::path(delete, path = "/workflows/{name}/state/{key}", tag = "workflows", params(("name" = String, Path), ("key" = String, Path)), responses((status = NO_CONTENT)))]
async fn clear_value(
    State(app): State<App>,
    Editor(caller): Editor,
    Path((name, key)): Path<(String, String)>,
) -> Result<StatusCode, Error> {
    clear(&app, &caller, name, Some(Named::State.check(&key).unwrap_or(key))).await
}

/// Remove all of a workflow's saved values.
#[utoipa::path(delete, path = "/workflows/{name}/state", tag = "workflows", params(("name" = String, Path)), responses((status = NO_CONTENT)))]
async fn clear_state(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
) -> Result<StatusCode, Error> {
    clear(&app, &caller, name, None).await
}

async fn clear(
    app: &App,
    caller: &Caller,
    name: String,
    key: Option<String>,
) -> Result<StatusCode, Error> {
    app.write(caller, move |db| {
        let workflow = workflow_id(db, &name)?;
        match (db.clear_saved_state(workflow, key.as_deref())?, key) {
            (0, Some(key)) => Err(no_value(&key)),
            _ => Ok(StatusCode::NO_CONTENT),
        }
    })
    .await
}

fn no_value(key: &str) -> Error {
    Error::not_found(format!("nothing is saved as `{key}`"))
}
