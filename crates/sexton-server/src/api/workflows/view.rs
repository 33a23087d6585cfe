//! Workflows as the API shows them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_core::{MissingFile, Pause, Phase, TriggerView};
use sexton_store::{Db, StoredWorkflow};
use sexton_workflow::{Step, Workflow, write_policy};
use utoipa::ToSchema;

use crate::api::pauses::PauseView;
use crate::api::triggers::TriggerViews;
use crate::api::windows::WindowState;
use crate::error::Error;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkflowView {
    pub name: String,
    pub project: String,
    pub description: Option<String>,
    /// The main version; null while it is not deployed.
    pub version: Option<u32>,
    /// The draft's revision, which goes up with each save that changes it.
    pub revision: u32,
    /// Whether the draft differs from the main version.
    pub draft_differs: bool,
    /// Whether the commands of a new run are confined.
    pub confined: bool,
    /// The watched file that it comes from. The next change to that file replaces any other edit.
    pub file: Option<String>,
    /// Set while the watched file is missing. The workflow then starts no runs.
    pub missing_file: Option<MissingFile>,
    /// Set in a list if its stored data cannot be read. The other fields may then be empty.
    pub unreadable: Option<String>,
    /// Why deleting it would be refused.
    pub why_undeletable: Option<String>,
    pub pause: Option<Pause>,
    /// Its project's own pause, or else that of the whole installation.
    pub project_pause: Option<PauseView>,
    /// The pauses that are booked for it, its project or the installation, the soonest first.
    pub booked_pauses: Vec<PauseView>,
    pub window: Option<WindowState>,
    pub waiting_runs: u32,
    /// How many of the waiting runs are held by a pause or by the run window.
    pub held_runs: u32,
    pub started_runs: u32,
    pub triggers: Vec<TriggerView>,
    /// Its `ETag`, which changes with the draft and with the run window.
    pub etag: String,
}

impl WorkflowView {
    pub(crate) fn of(stored: &StoredWorkflow, views: &TriggerViews) -> Self {
        let StoredWorkflow { state, current, .. } = stored;
        let (now, rules) = (jiff::Timestamp::now(), &views.settings.rules);
        Self {
            name: state.name.clone(),
            project: state.project.clone(),
            description: current.description.clone(),
            version: state.current().version,
            revision: state.draft.revision,
            draft_differs: state.main.is_none_or(|main| main.revision != state.draft.revision),
            confined: !current.is_trusted(None) && !views.vault.sandbox(&state.project).trusted,
            file: state.file.as_ref().map(|file| file.path.display().to_string()),
            missing_file: state.missing_file(),
            unreadable: stored.unreadable.as_ref().map(|it| it.problem.clone()),
            why_undeletable: state.why_undeletable(),
            pause: state.pause.as_deref().filter(|pause| pause.holds_at(now)).cloned(),
            project_pause: rules.project_pause(&state.project, now).map(Into::into),
            booked_pauses: PauseView::booked(rules.pauses(state), now),
            window: WindowState::of(state, &rules.calendars),
            waiting_runs: state.count(&Phase::UNSTARTED),
            held_runs: state.hold.as_ref().map_or(0, |_| state.count(&[Phase::Queued])),
            started_runs: state.count(&Phase::STARTED),
            triggers: views.all(stored),
            etag: format!("\"{}-{}\"", state.draft.revision, state.window_tag()),
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkflowDetail {
    #[serde(flatten)]
    pub workflow: WorkflowView,
    /// The draft's text, with the live run window in it.
    pub source: String,
    /// The text of its watched file, if that has another run window than `source`.
    pub file_source: Option<String>,
    /// The id of the draft's `files`, for `GET /bundles/{id}`.
    pub bundle: Option<String>,
    /// When the draft was saved.
    #[schema(value_type = String, format = DateTime)]
    pub saved_at: jiff::Timestamp,
    pub saved_by: String,
    /// The live run window.
    #[schema(value_type = Option<Object>)]
    pub run_window: Option<Value>,
    /// This and the following fields describe the main version, or the draft if there is none.
    pub steps: Vec<GraphStep>,
    /// A JSON Schema for each input.
    #[schema(value_type = Object)]
    pub inputs: sexton_workflow::Values,
    #[schema(value_type = Object)]
    pub policy: Value,
    pub timezone: Option<String>,
    pub model: Option<String>,
}

impl WorkflowDetail {
    pub(crate) fn of(
        db: &mut Db,
        stored: &StoredWorkflow,
        views: &TriggerViews,
    ) -> Result<Self, Error> {
        let current: &Workflow = &stored.current;
        let revision = stored.state.draft.revision;
        let (saved_at, saved_by) = db.saved(stored.id, revision)?;
        let source = super::texts::with_live_window(db, stored, revision, &views.settings)?;
        let in_file = stored.state.file.as_ref().map(|_| db.source(stored.id, revision));
        Ok(Self {
            file_source: in_file.transpose()?.filter(|text| *text != source),
            source,
            bundle: db.bundle_of(stored.id, revision)?,
            saved_at,
            saved_by,
            workflow: WorkflowView::of(stored, views),
            run_window: stored.state.window.as_deref().map(sexton_workflow::write_window),
            steps: GraphStep::all(&current.steps),
            inputs: current.inputs.clone(),
            policy: write_policy(&current.policy),
            timezone: current.timezone.clone(),
            model: current.model.clone(),
        })
    }
}

/// A step's place in the graph.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct GraphStep {
    pub id: String,
    /// `run`, `command`, `http`, `llm`, `stop`, `wait`, `approval`, `workflow` or `outputs`.
    pub kind: String,
    pub needs: Vec<String>,
    /// Whether it executes once for each item of a list.
    pub for_each: bool,
    /// Whether it is one of the `finally` steps, which run however the others end.
    pub finally: bool,
    /// Whether it has `retry: false`, so that a rerun executes it again only if `repeat` names it.
    pub once_only: bool,
    /// Where its command runs; null for the server's own machine.
    pub runner: Option<String>,
    /// The image as it is written, which may be a template. A runner of the kind `ssh` ignores it.
    pub image: Option<String>,
}

impl GraphStep {
    pub(crate) fn all(steps: &[Step]) -> Vec<Self> {
        let place = |step: &Step| Self {
            id: step.id.clone(),
            kind: <&str>::from(&step.kind).into(),
            needs: step.needs.iter().map(|need| steps[*need].id.clone()).collect(),
            for_each: step.for_each.is_some(),
            finally: step.finally,
            once_only: step.is_once_only(),
            runner: step.runner().map(Into::into),
            image: step.action().placement.as_ref().and_then(|it| it.image.clone()),
        };
        steps.iter().map(place).collect()
    }
}
