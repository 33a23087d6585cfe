//! Carries out a `POST` that has an `Idempotency-Key` at most once.
//!
//! The key is stored before the handler runs, and the reply after it. A repeat, on any node, gets
//! that reply. Keys belong to their caller, and only hashes of keys and requests are stored.
//!
//! Failure cases:
//! - The client leaves: the handler still finishes, so that its reply is there for the repeat.
//! - The repeat comes while the first request is under way: it waits for the reply.
//! - The handler refuses or fails: the key is freed, and a repeat is tried afresh.
//! - The node dies before the reply is stored: a repeat is refused, as the outcome is not known.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{CONTENT_TYPE, ETAG};
use axum::http::{HeaderMap, Method};
use axum::middleware::Next;
use axum::response::Response;
use jiff::{SignedDuration, Timestamp};
use sexton_store::KeptReply;
use sexton_workflow::{Bundle, Problem, Problems};
use sha2::{Digest, Sha256};

use super::{AnyViewer, extract};
use crate::app::App;
use crate::error::Error;

const HEADER: &str = "Idempotency-Key";
/// Set on the reply to a repeat.
pub(super) const REPLAYED: &str = "idempotent-replayed";
const LONGEST_KEY: usize = 255;
/// The largest body of any route, which is `/contents`. Each handler still applies its own limit.
const LARGEST_BODY: usize = Bundle::MAX_BYTES as usize;
const _: () = assert!(LARGEST_BODY >= super::workflows::DeployBatch::MAX_BYTES);
/// How long after the first request a repeat still waits for its reply.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);
/// This route commits its key together with the run, which is faster and leaves no doubt.
const SUBMIT: &str = "/workflows/{name}/runs";

/// The request's idempotency key, if it has one.
pub(super) fn key(headers: &HeaderMap) -> Result<Option<&str>, Error> {
    let Some(key) = headers.get(HEADER) else { return Ok(None) };
    match key.to_str().unwrap_or_default().trim().trim_matches('"') {
        key if (1..=LONGEST_KEY).contains(&key.len()) => Ok(Some(key)),
        _ => Err(Error::invalid(HEADER, format!("expected 1 to {LONGEST_KEY} ASCII characters"))),
    }
}

pub(super) async fn at_most_once(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    let applies =
        request.method() == Method::POST && extract::route(request.extensions()) != SUBMIT;
    if !applies || !request.headers().contains_key(HEADER) {
        return Ok(next.run(request).await);
    }
    let (mut parts, body) = request.into_parts();
    let AnyViewer(caller) = AnyViewer::from_request_parts(&mut parts, &app).await?;
    let body = extract::bytes_up_to(Request::from_parts(parts.clone(), body), LARGEST_BODY).await?;
    let key = key(&parts.headers)?.unwrap_or_default().as_bytes();
    // With the key in it, the fingerprint does not let anyone guess a secret in the body.
    let fingerprint = digest(&[key, parts.uri.to_string().as_bytes(), &body]);
    let key = digest(&[caller.name.as_bytes(), key]);
    let request = Request::from_parts(parts, body.into());
    let answer = tokio::spawn(async move {
        match claim(&app, &key, &fingerprint).await? {
            Some(reply) => replay(reply),
            None => keep(&app, key, next.run(request).await).await,
        }
    });
    answer.await.map_err(Error::internal)?
}

fn digest(parts: &[&[u8]]) -> String {
    let whole =
        parts.iter().fold(Sha256::new(), |all, part| all.chain_update(Sha256::digest(part)));
    hex::encode(whole.finalize())
}

/// Returns the reply to an earlier request with this key, or `None` once the key is ours.
async fn claim(app: &App, key: &str, fingerprint: &str) -> Result<Option<KeptReply>, Error> {
    let began = Timestamp::now();
    loop {
        let (key, own) = (key.to_owned(), fingerprint.to_owned());
        let look = app.transact(move |db| {
            let claimed = db.claim_key(&key, &own, Timestamp::now())?;
            Ok::<_, Error>((claimed, db.keyed_request(&key)?))
        });
        match look.await? {
            (true, _) => return Ok(None),
            (_, Some(first)) if first.fingerprint != fingerprint => {
                let message = "this key has been used for a different request";
                return Err(Problems::from(Problem::new("idempotency_key", HEADER, message)).into());
            }
            (_, Some(first)) if first.reply.is_some() => return Ok(first.reply),
            (_, Some(first)) if Timestamp::now().duration_since(first.at.min(began)) > PATIENCE => {
                return Err(Error::conflict(
                    "an earlier try of this request was never answered, and may have been carried \
                     out; check that before you send it as a new request",
                ));
            }
            _ => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Stores a successful response under its key, and frees the key of any other.
async fn keep(app: &App, key: String, response: Response) -> Result<Response, Error> {
    let (parts, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.map_err(Error::internal)?;
    let headers = [CONTENT_TYPE, ETAG].into_iter().filter_map(|name| {
        Some((name.to_string(), parts.headers.get(&name)?.to_str().ok()?.to_owned()))
    });
    let reply = KeptReply {
        status: parts.status.as_u16().into(),
        headers: headers.collect(),
        body: body.to_vec(),
    };
    let succeeded = parts.status.is_success();
    let stored = app.transact(move |db| match succeeded {
        true => db.keep_reply(&key, &reply),
        false => db.release_key(&key),
    });
    // The response is still true, so the client gets it.
    if let Err(error) = stored.await {
        tracing::warn!("cannot store the reply to a request with an idempotency key: {error}");
    }
    Ok(Response::from_parts(parts, body.into()))
}

fn replay(KeptReply { status, headers, body }: KeptReply) -> Result<Response, Error> {
    let status = u16::try_from(status).map_err(Error::internal)?;
    let response = Response::builder().status(status).header(REPLAYED, "true");
    let response =
        headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
    response.body(Body::from(body)).map_err(Error::internal)
}
