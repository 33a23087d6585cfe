//! Finding, reading and pausing workflows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Reply, Task};
use crate::reply::{self, PAGE, brief, pick, pick_each, with};
use crate::{Api, Call};

const WORKFLOW: &str = "name project description version file missing_file unreadable pause project_pause booked_pauses";
const TRIGGER: &str =
    "id description state message obstacle pause booked_pauses next_run last_outcome";

/// A workflow's state, with some fields of its triggers.
pub(super) fn summary(workflow: &Value, more_of_triggers: &str) -> Value {
    let triggers = pick_each(&workflow["triggers"], &format!("{TRIGGER} {more_of_triggers}"));
    with(pick(workflow, WORKFLOW), json!({ "triggers": brief(&triggers) }))
}

/// The `ETag` without its quotes, which a model would be apt to lose.
pub(super) fn etag(workflow: &Value) -> &str {
    workflow["etag"].as_str().unwrap_or_default().trim_matches('"')
}

/// The text that an edit starts from. For a watched file that is the file's own, so that a diff fits.
pub(super) fn source(workflow: &Value) -> &str {
    workflow["file_source"].as_str().or(workflow["source"].as_str()).unwrap_or_default()
}

/// List workflows, each with its triggers in words, its next run and its last outcome. One with no
/// `version` is not deployed.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindWorkflows {
    /// Part of the name.
    search: Option<String>,
    project: Option<String>,
    cursor: Option<String>,
}

impl Task for FindWorkflows {
    async fn run(self, api: &dyn Api) -> Reply {
        let call = Call::get(&["workflows"]).query(self).query(json!({ "limit": PAGE }));
        Ok(reply::list(&api.send(call).await?, |workflow| summary(workflow, "")))
    }
}

/// Read a workflow: its draft's YAML, the `etag` that save_draft needs, and its triggers. An
/// `attached` trigger is not in the YAML, and is edited in the dashboard.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadWorkflow {
    workflow: String,
    /// Give this version's YAML in place of the draft's.
    version: Option<u32>,
    cursor: Option<String>,
}

impl Task for ReadWorkflow {
    async fn run(self, api: &dyn Api) -> Reply {
        let from = reply::offset(self.cursor.as_deref())?;
        let stored = api.send(Call::get(&["workflows", &self.workflow])).await?;
        let old = match self.version.map(|it| it.to_string()) {
            Some(it) => {
                Some(api.send(Call::get(&["workflows", &self.workflow, "versions", &it])).await?)
            }
            None => None,
        };
        let (text, next) = reply::text_page(source(old.as_ref().unwrap_or(&stored)), from);
        let text =
            json!({ "etag": etag(&stored), "text": text, "next": next.map(|it| it.to_string()) });
        let state = pick(&stored, "revision draft_differs window waiting_runs started_runs");
        Ok(with(with(summary(&stored, "kind attached timezone"), state), text))
    }
}

/// Pause or resume. A paused workflow holds its runs, and starts them when it resumes. A paused
/// trigger makes no runs, and catches none up.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    workflow: String,
    /// A trigger's id, to pause only that.
    trigger: Option<String>,
    /// True to resume.
    resume: Option<bool>,
    why: Option<String>,
    /// Books the pause for this time, in RFC 3339. With `resume`, cancels that booking.
    from: Option<String>,
    /// When to resume by itself, in RFC 3339.
    until: Option<String>,
}

impl Task for Pause {
    async fn run(self, api: &dyn Api) -> Reply {
        let Self { workflow, trigger, resume, why, from, until } = self;
        let verb = match resume {
            Some(true) if until.is_some() => {
                return Err("`until` belongs to a pause; leave out `resume`".to_owned().into());
            }
            Some(true) => "resume",
            _ => "pause",
        };
        let call = match &trigger {
            Some(id) => Call::post(&["workflows", &workflow, "triggers", id, verb]),
            None => Call::post(&["workflows", &workflow, verb]),
        };
        let call = match resume {
            Some(true) => call.query(json!({ "from": from })),
            _ => call.json(json!({ "why": why, "from": from, "until": until })),
        };
        let changed = api.send(call).await?;
        Ok(match trigger {
            Some(_) => pick(&changed, TRIGGER),
            None => with(summary(&changed, ""), pick(&changed, "held_runs")),
        })
    }
}
