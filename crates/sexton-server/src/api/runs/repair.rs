//! Rerunning one run, with or without changes.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use sexton_core::{Input, Repair, RunId, RunView, VersionChoice};
use sexton_store::{Db, StoredRun};
use sexton_workflow::{Status, Values, is_default};
use utoipa::ToSchema;

use super::actions::act;
use super::{RunRefusal, accepted};
use crate::api::routing::routes;
use crate::api::{Body, Operator, Path, Routes};
use crate::app::App;
use crate::error::Error;

const LONGEST_WHY: usize = 2000;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(rerun_run))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RerunRequest {
    /// Keep the steps that succeeded, with their outputs and files.
    pub failed_only: bool,
    /// Keep them too, except this step and all that depend on it.
    #[serde(skip_serializing_if = "is_default")]
    pub from_step: Option<String>,
    /// Keep them too, and count these steps as succeeded, each with this output.
    #[serde(skip_serializing_if = "is_default")]
    #[schema(value_type = Object)]
    pub mark_done: Values,
    /// Why they count as done. `mark_done` needs it.
    #[serde(skip_serializing_if = "is_default")]
    #[schema(max_length = 2000)]
    pub why: Option<String>,
    /// Use this version, and match steps by their ids.
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<VersionName>,
    /// The inputs to change.
    #[serde(skip_serializing_if = "is_default")]
    #[schema(value_type = Object)]
    pub inputs: Values,
    /// The `retry: false` steps to execute again, although they have begun before.
    #[serde(skip_serializing_if = "is_default")]
    pub repeat: Vec<String>,
}

/// A version's number, or `main`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum VersionName {
    Number(u32),
    Word(String),
}

impl VersionName {
    fn choice(self) -> Result<VersionChoice, Error> {
        match self {
            Self::Number(number) => Ok(VersionChoice::Number(number)),
            Self::Word(word) if word.eq_ignore_ascii_case("main") => Ok(VersionChoice::Main),
            Self::Word(word) => (word.parse().map(VersionChoice::Number))
                .map_err(|_| Error::invalid("version", "expected `main`, or a version's number")),
        }
    }
}

/// Rerun or repair a run.
///
/// This makes a new run for the same time and date. It has the same version and inputs, unless the
/// request changes them. It is refused if it would execute a `retry: false` step that has begun
/// before and is not in `repeat`.
#[utoipa::path(post, path = "/runs/{id}/rerun", tag = "runs", params(("id" = i64, Path)), request_body = Option<RerunRequest>, responses((status = ACCEPTED, body = RunView)))]
async fn rerun_run(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(run): Path<RunId>,
    Body(request): Body<RerunRequest>,
) -> Result<(StatusCode, Json<RunView>), Error> {
    let RerunRequest { failed_only, from_step, mark_done, why, version, inputs, repeat } = request;
    if why.as_ref().is_some_and(|why| why.chars().count() > LONGEST_WHY) {
        return Err(Error::invalid("why", format!("the limit is {LONGEST_WHY} characters")));
    }
    let (by, version) = (caller.name.clone(), version.map(VersionName::choice).transpose()?);
    let repair = Repair { by, failed_only, from_step, mark_done, why, version, inputs, repeat };
    accepted(act(&app, &caller, run, Input::Rerun(run, Box::new(repair))).await?)
}

/// Sets apart the runs whose place a later one has taken.
pub(super) fn without_mended(
    db: &mut Db,
    runs: Vec<StoredRun>,
) -> Result<(Vec<StoredRun>, Vec<RunRefusal>), Error> {
    let (mut kept, mut left_out) = (Vec::new(), Vec::new());
    for stored in runs {
        let id = stored.run.id;
        let has_failed = stored.run.status.is_ended() && stored.run.status != Status::Succeeded;
        match if has_failed { db.successor_of(stored.workflow.id, &stored.run)? } else { None } {
            None => kept.push(stored),
            Some(later) => {
                let verb =
                    if later.status == Status::Succeeded { "mended by" } else { "repeated as" };
                left_out.push(RunRefusal {
                    id,
                    message: format!("run {id} has been {verb} run {}", later.id),
                });
            }
        }
    }
    Ok((kept, left_out))
}
