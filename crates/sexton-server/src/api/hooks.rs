//! Incoming webhooks. Their senders have the trigger's secret, and no token.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use sexton_core::{Input, RunView, fingerprint};
use sexton_store::{Command, IdempotencyKey, LASTING_KEY, VaultKind};
use sexton_targets::Refusal;
use sexton_workflow::{Status, TriggerKind, Verify};
use utoipa::ToSchema;

use super::description::routes;
use super::triggers::definition;
use super::{ApiError, Path, Routes};
use crate::app::{App, stored_name};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(receive_webhook))
}

/// All that a sender learns of its run.
#[derive(Serialize, ToSchema)]
struct AcceptedDelivery {
    id: i64,
    workflow: String,
    trigger: Option<String>,
    status: Status,
}

/// Deliver a webhook.
///
/// This route is not under `/api/v1`, and is authenticated as the trigger's `verify` says. A
/// delivery that is sent twice makes one run. `trigger.payload` is the body as JSON, else as text.
#[utoipa::path(
    post, path = "/hooks/{workflow}/{id}", tag = "triggers", security(()), servers((url = "/")),
    params(("workflow" = String, Path), ("id" = String, Path, description = "The trigger's id.")),
    request_body(content((Object = "application/json"), (String = "text/plain"))),
    responses(
        (status = ACCEPTED, body = AcceptedDelivery, description = "Its run is stored."),
        (status = NO_CONTENT, description = "GitHub's `ping`, which starts nothing."),
        (status = UNAUTHORIZED, description = "It is forged or too old, or there is no such webhook."),
        (status = PAYLOAD_TOO_LARGE, description = "The body is larger than 1 MiB."),
        (status = UNPROCESSABLE_ENTITY, description = "The inputs that it gives do not fit the workflow."),
        (status = TOO_MANY_REQUESTS, description = "It was turned away, and may be sent again."),
    ),
)]
async fn receive_webhook(
    State(app): State<App>,
    Path((workflow, trigger)): Path<(String, String)>,
    headers: HeaderMap,
    request: Request,
) -> Result<Response, ApiError> {
    let body = super::extract::bytes(request).await?;
    let (workflow, trigger) = (stored_name(&workflow), stored_name(&trigger));
    let (method, key) = authenticate(&app, &workflow, &trigger, &headers, &body).await?;
    let from_github = method == Verify::Github;
    if from_github && headers.get("x-github-event").is_some_and(|event| event == "ping") {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    // GitHub signs no time, so a delivery could be replayed once its run had been deleted.
    let lasting = if from_github { LASTING_KEY } else { "" };
    let key = key.map(|key| IdempotencyKey {
        // No header holds a line break, so no submission's key can be the same.
        key: format!("{lasting}{trigger}\n{key}"),
        // A sender that signs its id may well write the body anew for each try.
        fingerprint: if method == Verify::Bearer { fingerprint(&body) } else { 0 },
    });
    let form = from_github.then(|| github_form(&headers, &body)).flatten();
    let payload = payload(form.as_ref().map_or(&body[..], String::as_bytes)).into();
    let command = Command { workflow, key, audit: None };
    let answer = match app.scheduler.ask(command, Input::Fire { trigger, payload }).await {
        Err(error) if error.status == StatusCode::CONFLICT => {
            return Err(turned_away(error.detail));
        }
        answer => answer?,
    };
    let run = answer.run.ok_or_else(|| match answer.repeated {
        true => ApiError::conflict("this delivery has had its run, which is no longer kept"),
        false => turned_away("the workflow has been deleted".into()),
    })?;
    let RunView { id, workflow, trigger, status, .. } = run;
    if status.is_ended() && !answer.repeated {
        return Err(turned_away(format!("its run {id} ended {status}")));
    }
    Ok((StatusCode::ACCEPTED, Json(AcceptedDelivery { id, workflow, trigger, status }))
        .into_response())
}

fn turned_away(why: String) -> ApiError {
    let detail = format!("the delivery was turned away, and may be sent again: {why}");
    ApiError::new(StatusCode::TOO_MANY_REQUESTS, detail)
}

/// Whoever lacks the secret gets one answer, whatever exists. The cause goes to the log.
async fn authenticate(
    app: &App,
    workflow: &str,
    trigger: &str,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<(Verify, Option<String>), ApiError> {
    let unauthorized = |detail: String| ApiError::new(StatusCode::UNAUTHORIZED, detail);
    let unknown = || {
        unauthorized(
            "the signature or token is missing or wrong, or there is no such webhook".into(),
        )
    };
    let (name, vault) = (workflow.to_owned(), app.current_vault().await?);
    let stored = app.read(move |db| Ok(db.workflow(&name)?)).await?.ok_or_else(unknown)?;
    let Ok(TriggerKind::Webhook(webhook)) = definition(&stored, trigger).map(|it| &it.kind) else {
        return Err(unknown());
    };
    let refuse = |why: &dyn std::fmt::Display| {
        tracing::info!(workflow, trigger, "refused a webhook: {why}");
        unknown()
    };
    let secret = vault.secret(&stored.current.project, &webhook.secret);
    let secret =
        secret.ok_or_else(|| refuse(&vault.missing(VaultKind::Secret, &webhook.secret)))?;
    match sexton_targets::verify(webhook.verify, secret, headers, body, Timestamp::now()) {
        Ok(key) => Ok((webhook.verify, key)),
        // Only a delivery that is rightly signed is ever called stale.
        Err(stale @ Refusal::Stale) => Err(unauthorized(stale.to_string())),
        Err(refusal) => Err(refuse(&refusal)),
    }
}

/// Unless it is told otherwise, GitHub sends its JSON as a field of a form.
fn github_form(headers: &HeaderMap, body: &[u8]) -> Option<String> {
    let kind = headers.get(header::CONTENT_TYPE)?.as_bytes();
    kind.starts_with(b"application/x-www-form-urlencoded").then_some(())?;
    Some(form_urlencoded::parse(body).find(|(name, _)| name == "payload")?.1.into())
}

fn payload(body: &[u8]) -> Value {
    sexton_steps::parse_json(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into())
}
