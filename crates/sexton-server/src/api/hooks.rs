//! Incoming webhooks. Senders authenticate with the trigger's secret instead of an API token.

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json, Router};
use encoding_rs::Encoding;
use jiff::Timestamp;
use serde::Serialize;
use sexton_core::{Input, RunView, fingerprint};
use sexton_scheduler::{Command, IdempotencyKey};
use sexton_store::{LASTING_KEY, StoredWorkflow, VaultKind};
use sexton_targets::VerifyError;
use sexton_workflow::{PackedJson, Status, TriggerKind, Verify, Webhook, stored_name};
use utoipa::ToSchema;

use super::routing::routes;
use super::triggers::{RefusalLog, definition};
use super::{Path, Routes};
use crate::app::App;
use crate::error::{Error, ErrorKind};
use crate::lanes;
use crate::vault::Contents;

const LONGEST_EVENT: usize = 100;
/// Bodies below this size are parsed in place, which is faster than handing them to another thread.
const SMALL_BODY: usize = 16 << 10;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(receive_webhook))
}

pub(super) fn router() -> Router<App> {
    Router::from(routes()).layer(Extension(RefusalLog::default()))
}

/// The reply to a delivery. It says no more about the run than a sender needs.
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
        (status = UNSUPPORTED_MEDIA_TYPE, description = "The body is not text in its stated character set, or in UTF-8."),
        (status = UNPROCESSABLE_ENTITY, description = "The inputs that it gives do not fit the workflow."),
        (status = TOO_MANY_REQUESTS, description = "It was turned away, and may be sent again."),
    ),
)]
async fn receive_webhook(
    State(app): State<App>,
    Extension(refusals): Extension<RefusalLog>,
    Path((workflow, trigger)): Path<(String, String)>,
    headers: HeaderMap,
    request: Request,
) -> Result<Response, Error> {
    let body = super::extract::bytes(request).await;
    let (name, trigger) = (stored_name(&workflow), stored_name(&trigger));
    let vault = app.current_vault().await?;
    let stored = app.read(move |db| Ok(db.workflow(&name)?)).await?;
    let found = stored.as_ref().and_then(|stored| {
        let TriggerKind::Webhook(webhook) = &definition(stored, &trigger).ok()?.kind else {
            return None;
        };
        Some((stored, webhook, stored.state.trigger(&trigger)?.key))
    });
    let Some((stored, webhook, key)) = found else {
        return Err(body.err().unwrap_or_else(unauthenticated));
    };
    let delivered = async {
        let body = body?;
        let key = authenticate(&vault, stored, &trigger, webhook, &headers, &body)?;
        deliver(&app, stored.state.name.clone(), trigger, (webhook.verify, key), headers, body)
            .await
    };
    delivered.await.map_err(|Refused { reply, reason }| {
        if !reply.is_server_fault() {
            refusals.add(&app, stored.id, key, &reason);
        }
        reply
    })
}

struct Refused {
    reply: Error,
    /// The reason shown on the webhook's page. It may say more than the reply to the sender.
    reason: String,
}

impl From<Error> for Refused {
    fn from(reply: Error) -> Self {
        Self { reason: reply.detail.clone(), reply }
    }
}

/// Makes the run of a delivery that has been authenticated.
async fn deliver(
    app: &App,
    workflow: String,
    trigger: String,
    (method, key): (Verify, Option<String>),
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refused> {
    let from_github = method == Verify::Github;
    let event = headers.get("x-github-event").and_then(|event| event.to_str().ok());
    let event = event.filter(|name| from_github && name.len() <= LONGEST_EVENT).map(str::to_owned);
    if event.as_deref() == Some("ping") {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    // GitHub signs no time, so a delivery could be replayed once its run had been deleted.
    let lasting = if from_github { LASTING_KEY } else { "" };
    let key = key.map(|key| IdempotencyKey {
        // A header cannot hold a line break, so this key never equals a submission's
        // `Idempotency-Key`.
        key: format!("{lasting}{trigger}\n{key}"),
        // A sender that signs its id may serialize the body differently on a retry, so its body is
        // not compared.
        fingerprint: if method == Verify::Bearer { fingerprint(&body) } else { 0 },
    });
    let is_small = body.len() <= SMALL_BODY;
    let read = move || payload(&headers, &body, from_github);
    let payload = if is_small { read()? } else { lanes::blocking(read).await? };
    let command = Command { workflow, key, audit: None };
    let answer = match app.ask(command, Input::Fire { trigger, payload, event }).await {
        Err(error) if error.kind == ErrorKind::Conflict => {
            return Err(turned_away(&error.detail, &error.detail));
        }
        answer => answer?,
    };
    let run = answer.run.ok_or_else(|| match answer.repeated {
        true => Error::conflict("this delivery has had its run, which is no longer kept").into(),
        false => turned_away("the workflow has been deleted", "the workflow was deleted"),
    })?;
    let RunView { id, workflow, trigger, status, .. } = run;
    if status.is_ended() && !answer.repeated {
        return Err(turned_away(
            &format!("its run {id} ended {status}"),
            &format!("its run ended {status}"),
        ));
    }
    Ok((StatusCode::ACCEPTED, Json(AcceptedDelivery { id, workflow, trigger, status }))
        .into_response())
}

fn turned_away(why: &str, reason: &str) -> Refused {
    let detail = format!("the delivery was turned away, and may be sent again: {why}");
    Refused { reply: Error::new(ErrorKind::Throttled, detail), reason: reason.into() }
}

/// The one answer to every failure to authenticate, so that nobody without the secret learns which
/// webhooks exist.
fn unauthenticated() -> Error {
    let detail = "the signature or token is missing or wrong, or there is no such webhook";
    Error::new(ErrorKind::Unauthenticated, detail)
}

/// Verifies a delivery. Returns the key by which a repeat of it is recognised.
fn authenticate(
    vault: &Contents,
    stored: &StoredWorkflow,
    trigger: &str,
    webhook: &Webhook,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Option<String>, Refused> {
    let workflow = &*stored.state.name;
    let refuse = |reason: String| {
        tracing::info!(workflow, trigger, "refused a webhook: {reason}");
        Refused { reply: unauthenticated(), reason }
    };
    let secret = vault.secret(&stored.current.project, &webhook.secret);
    let secret = secret.ok_or_else(|| refuse(vault.missing(VaultKind::Secret, &webhook.secret)))?;
    sexton_targets::verify(webhook.verify, secret, headers, body, Timestamp::now()).map_err(
        |error| match error {
            // This reveals nothing, as only a delivery with a valid signature is ever called stale.
            VerifyError::Stale => Error::new(ErrorKind::Unauthenticated, error.to_string()).into(),
            _ => refuse(error.to_string()),
        },
    )
}

/// Parses the body as JSON, or else takes it as text. Binary data is refused, as it could not be
/// passed on unchanged.
fn payload(headers: &HeaderMap, body: &[u8], from_github: bool) -> Result<PackedJson, Error> {
    let kind = headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let kind = kind.and_then(|kind| kind.parse::<mime::Mime>().ok());
    let charset = kind.as_ref().and_then(|kind| kind.get_param(mime::CHARSET));
    let encoding = charset.and_then(|name| Encoding::for_label(name.as_str().as_bytes()));
    let (text, encoding, is_malformed) = encoding.unwrap_or(encoding_rs::UTF_8).decode(body);
    if is_malformed {
        let detail = format!(
            "the body is not {} text; send JSON or text, name another `charset` in Content-Type, or encode binary data as base64",
            encoding.name()
        );
        return Err(Error::new(ErrorKind::UnsupportedFormat, detail));
    }
    // Unless it is told otherwise, GitHub sends its JSON as a field of a form.
    let is_form =
        from_github && kind.is_some_and(|kind| kind.subtype() == mime::WWW_FORM_URLENCODED);
    let mut fields = form_urlencoded::parse(if is_form { body } else { &[] });
    let text = fields.find(|(name, _)| name == "payload").map_or(text, |(_, json)| json);
    Ok(sexton_steps::parse_json(text.as_bytes()).unwrap_or_else(|_| text.into()).into())
}
