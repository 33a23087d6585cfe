//! Checks a workflow's text.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_store::Settings;
use sexton_workflow::{Problem, Problems, WindowEdit, write_window};
use utoipa::{IntoParams, ToSchema};

use crate::api::routing::routes;
use crate::api::workflows::{GraphStep, read_as};
use crate::api::{AnyViewer, Caller, Document, Query, Routes, bundles};
use crate::app::{self, App};
use crate::error::Error;
use crate::vault::Contents;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(preview_workflow))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct NameQuery {
    /// The name that the workflow would be saved under.
    name: Option<String>,
    /// Instead of `name`: the name to use if the text gives none, such as the file's stem.
    default_name: Option<String>,
}

/// A text's errors and warnings, and the names in it.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct TextCheck {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The workflow's name; null if there are errors.
    pub name: Option<String>,
    pub project: Option<String>,
    /// The workflows that its `after` triggers follow.
    pub follows: Vec<String>,
    /// Those among them that a join names. A deploy needs them to exist.
    pub joins: Vec<String>,
    /// The workflows that its steps call by a plain name.
    pub calls: Vec<String>,
}

impl TextCheck {
    pub(super) fn passed(
        read: &sexton_workflow::Document,
        caller: &Caller,
        vault: &Contents,
    ) -> Self {
        let (workflow, mut warnings) = (&read.workflow, read.warnings.clone());
        // Which secrets and targets a project has is for those who may see it.
        if caller.rights().sees(&workflow.project) {
            warnings.extend(vault.warnings(workflow));
        }
        Self {
            errors: Vec::new(),
            warnings,
            name: Some(workflow.name.clone()),
            project: Some(workflow.project.clone()),
            follows: workflow.follows().map(|(_, upstream)| upstream.into()).collect(),
            joins: workflow.joins().cloned().collect(),
            calls: workflow.calls().map(|(_, child)| child.into()).collect(),
        }
    }

    pub(super) fn failed(problems: Problems) -> Self {
        Self { errors: problems.0, ..Self::default() }
    }
}

#[derive(Debug, Default, Serialize, ToSchema)]
struct WorkflowPreview {
    #[serde(flatten)]
    check: TextCheck,
    /// The workflow's steps; empty if there are errors.
    steps: Vec<GraphStep>,
    /// The text's run window in the long form; null if it has none.
    #[schema(value_type = Option<Object>)]
    run_window: Option<Value>,
}

/// Reads a text that must have `name`, or else has `default_name` unless it gives its own.
pub(super) fn read_named(
    name: Option<&str>,
    default_name: Option<&str>,
    text: &str,
    settings: &Settings,
) -> Result<sexton_workflow::Document, Problems> {
    match name {
        Some(name) => read_as(name, text, settings),
        None => {
            let context = app::context(settings, default_name.unwrap_or("workflow"));
            sexton_workflow::read(text, &context)
        }
    }
}

/// Check a workflow's text, as a save would.
#[utoipa::path(
    post, path = "/preview/workflow", tag = "previews", params(NameQuery),
    request_body(content((String = "application/yaml"), (Object = "application/json"))),
    responses((status = OK, body = WorkflowPreview)),
)]
async fn preview_workflow(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<NameQuery>,
    Document(text): Document,
) -> Result<Response, Error> {
    let (settings, vault) = (app.settings().await?, app.known_vault().await?);
    app.preview(move |db, _| {
        let (name, default_name) = (query.name.as_deref(), query.default_name.as_deref());
        let mut read = match read_named(name, default_name, &text, &settings) {
            Ok(read) => read,
            Err(problems) => {
                let check = TextCheck::failed(problems);
                return Ok(Json(WorkflowPreview { check, ..Default::default() }));
            }
        };
        if name.is_some() {
            let owner = db.projects_of(&[&read.workflow.name])?;
            if owner.values().all(|project| caller.rights().sees(project)) {
                bundles::attach(db, &caller, &mut read.workflow, None)?;
                read.warnings.extend(bundles::warnings(db, &caller, &read.workflow, &text)?);
            }
        }
        Ok(Json(WorkflowPreview {
            check: TextCheck::passed(&read, &caller, &vault),
            steps: GraphStep::all(&read.workflow.steps),
            run_window: match &read.run_window {
                WindowEdit::Set(window) => Some(write_window(window)),
                WindowEdit::Keep | WindowEdit::Remove => None,
            },
        }))
    })
    .await
}
