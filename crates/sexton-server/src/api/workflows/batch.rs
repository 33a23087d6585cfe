//! Deploys many workflows in one transaction.
//!
//! The texts are read and checked at a low priority. Only the decisions and their writes take the
//! scheduler's time.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;

use axum::Json;
use axum::extract::{Request, State};
use serde::{Deserialize, Serialize};
use sexton_core::Input;
use sexton_scheduler::Command;
use sexton_store::{AuditEntry, Db};
use sexton_workflow::{Problem, Problems, stored_name, yaml};
use utoipa::ToSchema;

use super::{SaveOptions, decided, read_as, save_input};
use crate::api::extract::bytes_up_to;
use crate::api::routing::routes;
use crate::api::triggers::TriggerViews;
use crate::api::{AnyEditor, Body, Caller, Reply, Routes};
use crate::app::{self, App};
use crate::error::{Error, ErrorKind};
use crate::lanes;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(deploy_workflows))
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeployBatch {
    /// In any order: they may follow, join and call each other.
    pub workflows: Vec<BatchWorkflow>,
    /// The names of workflows to undeploy at the same instant.
    pub undeploy: Vec<String>,
    /// Save `workflows` as drafts, and deploy none.
    pub draft: bool,
    /// Let the texts move their workflows to other projects. That needs the role editor in both.
    #[serde(rename = "move")]
    pub may_move: bool,
}

impl DeployBatch {
    /// No run starts on the node while a batch is stored, and these keep that short.
    pub const MAX_WORKFLOWS: usize = 20_000;
    pub const MAX_BYTES: usize = 32 << 20;
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchWorkflow {
    pub name: String,
    /// Its text, in YAML or JSON.
    pub source: String,
    /// What its `files` hold, from `POST /bundles`. By default, what they held at the last save.
    pub bundle: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BatchReceipt {
    /// One for each of the request's `workflows`, in their order.
    pub workflows: Vec<WorkflowReceipt>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkflowReceipt {
    pub name: String,
    /// The main version; null if it is not deployed.
    pub version: Option<u32>,
    /// The draft's revision.
    pub revision: u32,
    pub warnings: Vec<Problem>,
}

/// Deploy many workflows at once.
///
/// All of it is done, or nothing. Each text is saved as by `PUT /workflows/{name}?deploy=true`, and
/// needs the role editor in its project. A request has 20,000 workflows and 32 MiB at most.
///
/// A refusal has the status of its first cause. The `path` of each of its `errors` begins with the
/// workflow's place in the request, such as `workflows[3]` or `undeploy[0]`.
#[utoipa::path(post, path = "/deploys", tag = "workflows", request_body = DeployBatch, responses((status = OK, body = BatchReceipt)))]
async fn deploy_workflows(
    State(app): State<App>,
    AnyEditor(caller): AnyEditor,
    request: Request,
) -> Reply<BatchReceipt> {
    let bytes = bytes_up_to(request, DeployBatch::MAX_BYTES).await?;
    let views = TriggerViews::load(&app).await?;
    let prepare = move |db: &mut Db, abandoned: &AtomicBool| {
        prepare(db, caller, &views, Body::parse(&bytes)?.0, abandoned)
    };
    let Prepared { names, commands, warnings } = lanes::preview(&app.store, prepare).await?;
    let answers = app.scheduler.ask_all(commands).await?;
    lanes::blocking(move || {
        let answers = names.all_of(answers.into_iter().map(|answer| Ok(answer?)))?;
        let receipts = answers.iter().zip(warnings).map(|(answer, warnings)| {
            let state = &decided(answer)?.state;
            let (version, revision) = (state.main.and_then(|it| it.version), state.draft.revision);
            Ok(WorkflowReceipt { name: state.name.clone(), version, revision, warnings })
        });
        Ok(Json(BatchReceipt { workflows: receipts.collect::<Result<_, Error>>()? }))
    })
    .await
}

struct Prepared {
    names: Names,
    /// The saves, and then the undeploys.
    commands: Vec<(Command, Input)>,
    /// Those of each save.
    warnings: Vec<Vec<Problem>>,
}

fn prepare(
    db: &mut Db,
    mut caller: Caller,
    views: &TriggerViews,
    DeployBatch { workflows, undeploy, draft, may_move }: DeployBatch,
    abandoned: &AtomicBool,
) -> Result<Prepared, Error> {
    let (saves, most) = (workflows.len(), DeployBatch::MAX_WORKFLOWS);
    if saves + undeploy.len() > most {
        let detail = format!("a request may deploy and undeploy {most} workflows at most");
        return Err(Error::new(ErrorKind::TooLarge, detail));
    }
    let typed = workflows.iter().map(|it| &it.name).chain(&undeploy);
    let names = Names { all: typed.map(|name| stored_name(name)).collect(), saves };
    let mut seen = HashSet::new();
    names.all_of(names.all.iter().map(|name| match seen.insert(name) {
        true => Ok(()),
        false => Err(Error::invalid("", "the request names this workflow twice")),
    }))?;
    caller.permit.may_move = may_move;
    let saved = workflows.into_iter().map(|BatchWorkflow { name, source, bundle }| {
        lanes::require_wanted(abandoned)?;
        let source = yaml::decode(source.as_bytes())?;
        let document = read_as(&name, &source, &views.settings)?;
        // The decision checks this too, but a request that must fail should not take its time.
        caller.permit.require_in(&document.workflow.project)?;
        let options = SaveOptions { deploy: !draft, bundle, ..SaveOptions::default() };
        save_input(db, &caller, &views.vault, document, source.into(), options)
    });
    let (inputs, warnings): (Vec<_>, _) = names.all_of(saved)?.into_iter().unzip();
    let undeploys = undeploy.iter().map(|_| Input::Undeploy { by: caller.name.clone() });
    let inputs = inputs.into_iter().chain(undeploys);
    let commands = inputs.zip(&names.all).enumerate().map(|(position, (input, name))| {
        // The audit log has each workflow in its own project, as if it had been sent alone.
        let (method, rest) = if position < saves { ("PUT", "") } else { ("POST", "/undeploy") };
        let audit = AuditEntry {
            actor: caller.name.clone(),
            action: format!("{method} /workflows/{{name}}{rest}"),
            subject: format!("/workflows/{name}{rest}"),
        };
        (app::command(name, audit), caller.permitted(input))
    });
    Ok(Prepared { commands: commands.collect(), warnings, names })
}

/// The workflows of a request: those that it saves, and then those that it undeploys.
struct Names {
    all: Vec<String>,
    saves: usize,
}

impl Names {
    /// Takes a result for each workflow. If some are errors, returns one error that names them.
    fn all_of<T>(&self, results: impl Iterator<Item = Result<T, Error>>) -> Result<Vec<T>, Error> {
        let (mut values, mut first, mut problems) = (Vec::new(), None, Vec::new());
        for (position, result) in results.enumerate() {
            match result {
                Ok(value) => values.push(value),
                Err(error) if error.is_server_fault() => return Err(error),
                Err(error) => {
                    first.get_or_insert_with(|| {
                        let name = sexton_net::one_line(&self.all[position], 200);
                        Error::new(error.kind, format!("nothing was done: `{name}`: {error}"))
                    });
                    problems.extend(self.problems_at(position, error));
                }
            }
            if problems.len() >= Problems::MAX {
                problems.truncate(Problems::MAX);
                break;
            }
        }
        first.map_or(Ok(values), |error| Err(Error { problems, ..error }))
    }

    fn problems_at(&self, position: usize, error: Error) -> impl Iterator<Item = Problem> {
        let place = match position.checked_sub(self.saves) {
            None => format!("workflows[{position}]"),
            Some(position) => format!("undeploy[{position}]"),
        };
        let whole = error.problems.is_empty().then(|| Problem::new("refused", "", &error.detail));
        error.problems.into_iter().chain(whole).map(move |problem| {
            let dot = if problem.path.is_empty() { "" } else { "." };
            Problem { path: format!("{place}{dot}{}", problem.path), ..problem }
        })
    }
}
