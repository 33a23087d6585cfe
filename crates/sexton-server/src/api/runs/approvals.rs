//! A run's requests for approval, and the answers to them.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_core::{
    ApprovalAnswer, ApprovalView, Input, ItemPhase, RunAction, RunId, RunView, WaitView,
};
use sexton_store::{Db, Page, StoredRun};
use sexton_workflow::{Approvers, Role, Status, StepKind, Values};
use utoipa::ToSchema;

use super::actions::act;
use super::{accepted, find};
use crate::api::routing::routes;
use crate::api::{Body, Caller, List, Operator, Paging, Path, Query, Reply, Routes, Viewer};
use crate::app::App;
use crate::error::Error;

const LONGEST_COMMENT: usize = 2000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_approvals))
        .routes(routes!(approve_run))
        .routes(routes!(reject_run))
}

/// A request that awaits an answer. Send its `step`, `item` and `execution` with the answer.
#[derive(Debug, Serialize, ToSchema)]
struct PendingApproval {
    /// Null for the policy's `confirm`.
    step: Option<String>,
    item: Option<u32>,
    execution: u32,
    /// The item itself, if the step has `for_each`.
    value: Option<Value>,
    #[serde(flatten)]
    asked: ApprovalView,
    #[schema(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    gives_up_at: Option<Timestamp>,
    /// Which of `approve` and `reject` the caller may do.
    actions: Vec<RunAction>,
}

/// A step's position and an item's index, by which requests are ordered.
type Place = (usize, Option<u32>);

impl PendingApproval {
    /// `None` if the wait is for something else.
    fn of(step: &str, execution: u32, wait: WaitView) -> Option<Self> {
        let WaitView { approval, since, gives_up_at, .. } = wait;
        let (step, item, value, actions) = (Some(step.into()), None, None, Vec::new());
        Some(Self { step, item, execution, value, asked: approval?, since, gives_up_at, actions })
    }

    fn of_confirm(stored: &StoredRun, view: &RunView) -> Self {
        let anyone = Approvers { by: Vec::new(), asker: true };
        let Approvers { by, asker } = stored.run.policy.approvers.clone().unwrap_or(anyone);
        Self {
            step: None,
            item: None,
            execution: 0,
            value: None,
            asked: ApprovalView { message: None, by, asker, inputs: Values::new() },
            since: Some(stored.run.created_at),
            gives_up_at: view.waits_until,
            actions: Vec::new(),
        }
    }
}

fn pending(db: &mut Db, stored: &StoredRun) -> Result<Vec<(Place, PendingApproval)>, Error> {
    let (run, view) = (&stored.run, stored.view());
    if run.status == Status::AwaitingApproval {
        return Ok(vec![((0, None), PendingApproval::of_confirm(stored, &view))]);
    } else if view.status != Status::AwaitingApproval {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for (position, (step, shown)) in stored.steps().iter().zip(view.steps).enumerate() {
        let own = |wait: Box<WaitView>| {
            PendingApproval::of(&step.id, run.steps[position].executions, *wait)
        };
        found.extend(shown.wait.and_then(own).map(|request| ((position, None), request)));
        let active = shown.items.map_or(0, |items| items.active as usize);
        if active == 0 || !matches!(step.kind, StepKind::Approval(_)) {
            continue;
        }
        for stored in db.items((run.id, position), &[ItemPhase::Active], None, active)?.items {
            let view = run.item_view(position, step, &stored);
            let (item, value) = (Some(view.index), Some(view.item));
            let request =
                view.wait.and_then(|it| PendingApproval::of(&step.id, stored.state.executions, it));
            found.extend(
                request.map(|it| ((position, item), PendingApproval { item, value, ..it })),
            );
        }
    }
    Ok(found)
}

async fn groups_of(app: &App, caller: &Caller) -> Result<Vec<String>, Error> {
    let session = caller.session;
    let person = app.read(move |db| Ok(session.map(|it| db.person(it.person)).transpose()?));
    Ok(person.await?.flatten().map(|person| person.groups).unwrap_or_default())
}

/// List a run's requests for approval, and what the caller may do about each.
#[utoipa::path(get, path = "/runs/{id}/approvals", tag = "runs", params(("id" = i64, Path), Paging), responses((status = OK, body = List<PendingApproval>)))]
async fn list_approvals(
    State(app): State<App>,
    Viewer(caller): Viewer,
    Path(id): Path<RunId>,
    Query(paging): Query<Paging>,
) -> Reply<List<PendingApproval>> {
    let (after, limit) = paging.read::<Place>()?;
    let groups = groups_of(&app, &caller).await?;
    app.read(move |db| {
        let stored = find(db, id)?;
        let mut requests = pending(db, &stored)?;
        requests.retain(|(place, _)| Some(*place) > after);
        let page = Page::of(requests, limit, |(place, _)| *place);
        Ok(Json(List::of(page, |(_, request)| {
            let approvers = Approvers { by: request.asked.by.clone(), asker: request.asked.asker };
            let may = |action: &RunAction| {
                let (who, approves) = ((&*caller.name, &*groups), *action == RunAction::Approve);
                caller.rights().role_in(&stored.workflow.state.project) >= Role::Operator
                    && stored.run.why_no_answer(&approvers, who, approves).is_none()
            };
            let actions = [RunAction::Approve, RunAction::Reject].into_iter().filter(may).collect();
            PendingApproval { actions, ..request }
        })))
    })
    .await
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalRequest {
    #[schema(max_length = 2000)]
    pub comment: Option<String>,
    /// The values that an `approval` step asks for.
    #[schema(value_type = Object)]
    pub inputs: Values,
    /// The id of the `approval` step. It is needed if the run has several requests.
    pub step: Option<String>,
    /// The item's index, if that step has `for_each`.
    pub item: Option<u32>,
    /// As `/runs/{id}/approvals` gave it. With it, the answer cannot apply to a later request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution: Option<u32>,
}

/// Approve a run or its step.
#[utoipa::path(post, path = "/runs/{id}/approve", tag = "runs", params(("id" = i64, Path)), request_body = Option<ApprovalRequest>, responses((status = OK, body = RunView)))]
async fn approve_run(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(run): Path<RunId>,
    Body(request): Body<ApprovalRequest>,
) -> Reply<RunView> {
    answer(&app, &caller, run, request, true).await
}

/// Reject a run or its step.
///
/// The run must be awaiting approval. It ends `rejected`.
#[utoipa::path(post, path = "/runs/{id}/reject", tag = "runs", params(("id" = i64, Path)), request_body = Option<ApprovalRequest>, responses((status = OK, body = RunView)))]
async fn reject_run(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(run): Path<RunId>,
    Body(request): Body<ApprovalRequest>,
) -> Reply<RunView> {
    answer(&app, &caller, run, request, false).await
}

async fn answer(
    app: &App,
    caller: &Caller,
    run: RunId,
    ApprovalRequest { comment, inputs, step, item, execution }: ApprovalRequest,
    approved: bool,
) -> Reply<RunView> {
    let comment = comment.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    if comment.as_ref().is_some_and(|text| text.chars().count() > LONGEST_COMMENT) {
        return Err(Error::invalid(
            "comment",
            format!("the limit is {LONGEST_COMMENT} characters"),
        ));
    }
    let (by, groups) = (caller.name.clone(), groups_of(app, caller).await?);
    let answer = ApprovalAnswer {
        approved,
        by,
        groups,
        comment,
        inputs,
        step,
        item,
        execution,
        is_scripted: false,
    };
    Ok(accepted(act(app, caller, run, Input::Answer(run, Box::new(answer))).await?)?.1)
}
