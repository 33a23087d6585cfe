//! Checks many workflows' texts, and previews their deploys, in one request.

use std::collections::{HashMap, HashSet};

use axum::Json;
use axum::extract::{Request, State};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use sexton_core::{Proposal, Revision};
use sexton_store::{Db, Revisions, StoredWorkflow};
use sexton_workflow::{Document, Problems, WindowEdit, Workflow, yaml};
use utoipa::ToSchema;

use super::deploy::{DeployPreview, Previewer, deploying, unsaved};
use super::workflow::{TextCheck, read_named};
use crate::api::extract::bytes_up_to;
use crate::api::routing::routes;
use crate::api::triggers::TriggerViews;
use crate::api::workflows::DeployBatch;
use crate::api::{AnyViewer, Body, Caller, ProblemDetails, Routes};
use crate::app::App;
use crate::error::{Error, ErrorKind};
use crate::lanes;

/// How many workflows are in memory at a time, and share their reads of the database.
const READ_AT_ONCE: usize = 100;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(preview_deploys))
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreviewBatch {
    pub workflows: Vec<PreviewText>,
    /// Compare them with the drafts, as for a save that deploys none.
    pub draft: bool,
    /// Fill in the `upcoming` runs of each one's `changes`.
    pub upcoming: bool,
}

impl PreviewBatch {
    /// Fewer than a deploy takes, as the reply for a text can be far longer than the text.
    pub const MAX_WORKFLOWS: usize = 2_500;
    /// How many changed runs are listed for each workflow.
    pub const MAX_CHANGES: usize = 10;
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewText {
    /// The name that the workflow would be saved under.
    pub name: Option<String>,
    /// Instead of `name`: the name to use if the text gives none, such as the file's stem.
    pub default_name: Option<String>,
    /// Its text, in YAML or JSON.
    pub source: String,
    /// The id that its `files` would have. They need not be stored yet.
    pub bundle: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BatchPreview {
    /// One for each of the request's `workflows`, in their order.
    pub workflows: Vec<TextPreview>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct TextPreview {
    pub check: TextCheck,
    /// The workflows that it joins and that are not on the server. The same deploy may add them.
    pub unknown_joins: Vec<String>,
    /// Why a text with no errors cannot be deployed.
    pub refusal: Option<ProblemDetails>,
    /// Null if there are errors, or a refusal.
    pub comparison: Option<Comparison>,
}

/// How a text differs from the stored workflow of its name.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub effect: SaveEffect,
    /// The main version now; null if it is not deployed.
    pub version: Option<u32>,
    /// The project that it is in now, if the text has another.
    pub moves_from: Option<String>,
    /// The watched file that it comes from.
    pub file: Option<String>,
    /// The id of the main version's `files`, or with `draft` of the draft's.
    pub replaced_bundle: Option<String>,
    /// Whether the text changes or removes the live run window.
    pub changes_window: bool,
    /// What the deploy would change; null if it is `unchanged`, and with `draft`.
    pub changes: Option<DeployPreview>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SaveEffect {
    New,
    Changed,
    Unchanged,
}

/// Check many workflows, and preview what deploying each would change.
///
/// Each text is judged alone, so loops and repeated names are not found. `files` are not checked
/// against the steps. A request has 2,500 workflows and 32 MiB at most.
#[utoipa::path(post, path = "/preview/deploys", tag = "previews", request_body = PreviewBatch, responses((status = OK, body = BatchPreview)))]
async fn preview_deploys(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    request: Request,
) -> Result<Response, Error> {
    let bytes = bytes_up_to(request, DeployBatch::MAX_BYTES).await?;
    let views = TriggerViews::load(&app).await?;
    app.preview(move |db, abandoned| {
        let Body::<PreviewBatch>(asked) = Body::parse(&bytes)?;
        let most = PreviewBatch::MAX_WORKFLOWS;
        if asked.workflows.len() > most {
            let detail = format!("a request may preview {most} workflows at most");
            return Err(Error::new(ErrorKind::TooLarge, detail));
        }
        let (limit, lists_upcoming) = (PreviewBatch::MAX_CHANGES, asked.upcoming);
        let previewer = Previewer { views: &views, abandoned, from: None, limit, lists_upcoming };
        let comparer = Comparer { caller: &caller, previewer, draft: asked.draft };
        let mut workflows = Vec::with_capacity(asked.workflows.len());
        for texts in asked.workflows.chunks(READ_AT_ONCE) {
            workflows.extend(comparer.preview_all(db, texts)?);
        }
        Ok(Json(BatchPreview { workflows }))
    })
    .await
}

/// A text with no errors.
struct ValidText {
    document: Document,
    source: String,
    bundle: Option<String>,
}

/// What the server has of the workflows that some texts name, as far as the caller may see it.
struct Stored {
    workflows: HashMap<String, StoredWorkflow>,
    /// The standing revisions of those.
    revisions: Revisions,
    /// The names of the workflows that the texts join.
    joined: HashSet<String>,
}

impl Stored {
    /// The states come from one statement and a revision never changes, so no transaction is needed.
    fn load(db: &mut Db, caller: &Caller, proposed: &[&Workflow]) -> Result<Self, Error> {
        let names = Vec::from_iter(proposed.iter().map(|it| it.name.as_str()));
        let mut workflows = db.workflows_by_name(&names)?;
        workflows.retain(|it| caller.rights().sees(&it.state.project));
        let (mut revisions, mut others) = (Revisions::new(), Vec::new());
        for stored in workflows.iter().filter(|it| it.unreadable.is_none()) {
            let current = stored.state.current().revision;
            revisions.insert((stored.id, current), stored.current.clone());
            let standing = stored.state.standing_revisions().filter(|it| *it != current);
            others.extend(standing.map(|revision| (stored.id, revision)));
        }
        revisions.append(&mut db.revisions(&others)?);
        let joins = Vec::from_iter(proposed.iter().flat_map(|it| it.joins()).map(String::as_str));
        let mut joined = db.projects_of(&joins)?;
        joined.retain(|_, project| caller.rights().sees(project));
        Ok(Self {
            workflows: workflows.into_iter().map(|it| (it.state.name.clone(), it)).collect(),
            revisions,
            joined: joined.into_keys().collect(),
        })
    }
}

struct Comparer<'a> {
    caller: &'a Caller,
    previewer: Previewer<'a>,
    draft: bool,
}

impl Comparer<'_> {
    fn preview_all(&self, db: &mut Db, texts: &[PreviewText]) -> Result<Vec<TextPreview>, Error> {
        let mut read = Vec::new();
        for text in texts {
            lanes::require_wanted(self.previewer.abandoned)?;
            read.push(self.read(text));
        }
        let proposed = Vec::from_iter(read.iter().flatten().map(|it| &it.document.workflow));
        let stored = Stored::load(db, self.caller, &proposed)?;
        let previews = read.into_iter().map(|text| match text {
            Ok(text) => self.preview(db, &stored, text),
            Err(problems) => {
                Ok(TextPreview { check: TextCheck::failed(problems), ..Default::default() })
            }
        });
        previews.collect()
    }

    fn read(&self, text: &PreviewText) -> Result<ValidText, Problems> {
        let source = yaml::decode(text.source.as_bytes())?;
        let (name, default_name) = (text.name.as_deref(), text.default_name.as_deref());
        let document = read_named(name, default_name, &source, &self.previewer.views.settings)?;
        Ok(ValidText { document, source, bundle: text.bundle.clone() })
    }

    fn preview(&self, db: &mut Db, stored: &Stored, text: ValidText) -> Result<TextPreview, Error> {
        lanes::require_wanted(self.previewer.abandoned)?;
        let check = TextCheck::passed(&text.document, self.caller, &self.previewer.views.vault);
        let unknown = check.joins.iter().filter(|name| !stored.joined.contains(*name));
        let unknown_joins = unknown.cloned().collect();
        let (comparison, refusal) = match self.compare(db, stored, text) {
            Ok(comparison) => (Some(comparison), None),
            Err(error) if error.is_server_fault() => return Err(error),
            Err(error) => (None, Some(ProblemDetails::from(error))),
        };
        Ok(TextPreview { check, unknown_joins, refusal, comparison })
    }

    fn compare(&self, db: &mut Db, stored: &Stored, text: ValidText) -> Result<Comparison, Error> {
        let save = deploying(db, self.caller, text.document, &text.source, text.bundle)?;
        let before = match stored.workflows.get(&save.workflow.name) {
            Some(before) => before,
            None => &unsaved(&save.workflow.name),
        };
        if let Some(unreadable) = &before.unreadable {
            return Err(Error::conflict(&unreadable.problem));
        }
        let state = &before.state;
        let changes_window = match &save.window {
            WindowEdit::Keep => false,
            WindowEdit::Remove => state.window.is_some(),
            WindowEdit::Set(window) => state.exists() && state.window.as_deref() != Some(window),
        };
        let replaced = if self.draft { Some(state.draft) } else { state.main };
        let is_same = replaced.is_some_and(|it| it.revision == state.draft.revision)
            && state.has_draft(save.fingerprint());
        let effect = match state.exists() {
            false => SaveEffect::New,
            true if is_same && !changes_window => SaveEffect::Unchanged,
            true => SaveEffect::Changed,
        };
        let moves = state.exists() && state.project != save.workflow.project;
        let definition = |revision: Revision| stored.revisions.get(&(before.id, revision));
        let changes = if self.draft || effect == SaveEffect::Unchanged {
            None
        } else {
            let standing = state.standing_revisions();
            let definitions = standing.filter_map(|it| Some((it, definition(it)?.clone())));
            Some(self.previewer.preview(before, Proposal::Text(save), definitions.collect())?)
        };
        Ok(Comparison {
            effect,
            version: state.current().version,
            moves_from: moves.then(|| state.project.clone()),
            file: state.file.as_ref().map(|file| file.path.display().to_string()),
            replaced_bundle: replaced.and_then(|it| definition(it.revision)?.bundle.clone()),
            changes_window,
            changes,
        })
    }
}
