//! Checking a text, saving it as a draft, and deploying that.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sexton_net::Method;
use similar::TextDiff;

use super::workflows::{etag, source, summary};
use super::{Reply, Task, find};
use crate::reply::{PAGE, brief, filled, items, pick, pick_each, with};
use crate::{Api, Call};

/// What deploying a text would do.
async fn preview(api: &dyn Api, workflow: &str, text: &str, from: Option<&str>) -> Reply {
    let call = Call::post(&["workflows", workflow, "deploy-preview"]).text(text);
    let preview = api.send(call.query(json!({ "limit": PAGE, "from": from }))).await?;
    let moved =
        json!({ "runs_that_would_move": pick_each(&preview["slots"], "change at trigger note") });
    Ok(with(
        moved,
        json!({
            "compared_until": preview["until"],
            "next_runs": pick_each(&preview["upcoming"], "at trigger note"),
            "trigger_changes": brief(&pick_each(&preview["triggers"], "message")),
        }),
    ))
}

/// Check a workflow's YAML without saving it. Gives its errors, or else its warnings, its next runs,
/// and the upcoming runs that deploying it would add and remove.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckWorkflow {
    /// Its name. It need not exist.
    workflow: String,
    /// The whole YAML; by default the draft's.
    text: Option<String>,
    /// Look at the runs from this date or time on, such as a reply's `compared_until`.
    from: Option<String>,
}

impl Task for CheckWorkflow {
    async fn run(self, api: &dyn Api) -> Reply {
        let Self { workflow, text, from } = self;
        if let Some(text) = text {
            return check(api, &workflow, &text, from.as_deref()).await;
        }
        let draft = api.send(Call::get(&["workflows", &workflow])).await?;
        let preview = check(api, &workflow, source(&draft), from.as_deref()).await?;
        Ok(with(with(pick(&draft, "revision"), preview), changed_files(api, &draft).await?))
    }
}

/// A deploy also brings the `files` that somebody has sent with an earlier draft.
async fn changed_files(api: &dyn Api, workflow: &Value) -> Reply {
    let call =
        Call::get(&["workflows", workflow["name"].as_str().unwrap_or_default(), "changed-files"]);
    let files = api.send(call.query(json!({ "from": workflow["version"] }))).await?;
    Ok(json!({ "changed_files": brief(&files["items"]) }))
}

/// Fails if the text has errors.
async fn check(api: &dyn Api, workflow: &str, text: &str, from: Option<&str>) -> Reply {
    let call = Call::post(&["preview", "workflow"]).query(json!({ "name": workflow })).text(text);
    let checked = api.send(call).await?;
    let problems = |kind: &str| brief(&pick_each(&checked[kind], "line path message"));
    if !items(&checked["errors"]).is_empty() {
        return Err(json!({ "errors": problems("errors") }).to_string().into());
    }
    Ok(with(preview(api, workflow, text, from).await?, json!({ "warnings": problems("warnings") })))
}

/// Save YAML as a workflow's draft, which changes no run until it is deployed; only a changed
/// `run_window` applies at once. Gives the runs that would move, and the `revision` to deploy. For a
/// workflow from a watched file it saves nothing, and gives a diff to apply to that file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SaveDraft {
    workflow: String,
    /// The whole YAML. Keep the comments, and all that you were not asked to change.
    text: String,
    /// From read_workflow or the last save. Leave it out only for a new workflow.
    etag: Option<String>,
}

impl Task for SaveDraft {
    async fn run(self, api: &dyn Api) -> Reply {
        let Self { workflow, text, etag: tag } = self;
        let stored = find(api, Call::get(&["workflows", &workflow])).await?;
        let tag = tag.map(|tag| tag.trim_matches('"').to_owned());
        if !stored.is_null() && tag.as_deref() != Some(etag(&stored)) {
            let why = if tag.is_some() {
                "has changed since that `etag`"
            } else {
                "exists, so `etag` is needed"
            };
            return Err(crate::Failure {
                status: Some(412),
                detail: format!("`{workflow}` {why}"),
            });
        }
        // The preview comes first, so that it counts a run window that the save applies.
        let preview = check(api, &workflow, &text, None).await?;
        if let Some(file) = stored["file"].as_str() {
            let todo = "Nothing was saved. Apply the diff to the file, and the server deploys it.";
            let diff = diff(file, source(&stored), &text);
            return Ok(with(
                json!({ "saved": false, "todo": todo, "file": file, "diff": diff }),
                preview,
            ));
        }
        let header = Some(
            tag.map_or(("If-None-Match", "*".into()), |tag| ("If-Match", format!("\"{tag}\""))),
        );
        let call = Call { header, ..Call::new(Method::PUT, &["workflows", &workflow]) };
        let saved = api.send(call.text(text)).await?;
        let (window, preview) =
            (brief(&saved["window"]), with(preview, changed_files(api, &saved).await?));
        let saved = json!({ "saved": true, "revision": saved["revision"], "etag": etag(&saved), "window": window });
        Ok(with(filled(saved), preview))
    }
}

/// A unified diff that keeps the file's line endings, as a model writes only `\n`.
fn diff(file: &str, old: &str, new: &str) -> String {
    let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let new: String = new.lines().flat_map(|line| [line, ending]).collect();
    let diff = TextDiff::configure().timeout(Duration::from_millis(100)).diff_lines(old, &new);
    diff.unified_diff().header(file, file).to_string()
}

/// Deploy a workflow's draft, once the user has seen what would move. It is refused if anybody has
/// saved the draft since.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deploy {
    workflow: String,
    /// The revision that was previewed, from save_draft, or from check_workflow on the draft.
    revision: u32,
}

impl Task for Deploy {
    async fn run(self, api: &dyn Api) -> Reply {
        let call = Call::post(&["workflows", &self.workflow, "deploy"]);
        let deployed = api.send(call.json(json!({ "revision": self.revision }))).await?;
        Ok(with(summary(&deployed, ""), json!({ "etag": etag(&deployed) })))
    }
}
