//! Executes `http` steps: renders the request, follows redirects, and turns the reply into an
//! output.

use std::borrow::Cow;

use bytes::Bytes;
use percent_encoding::{CONTROLS, percent_encode};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value};
use sexton_core::Outcome;
use sexton_net::{self as net, Mask, Reply, Request};
use sexton_workflow::{Body, Http, Output};

use crate::job::Failure;
use crate::{Job, descriptors, output};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const MAX_REDIRECTS: usize = 10;
/// The only headers that follow a redirect to another host: any other may be a credential.
const HARMLESS: [HeaderName; 5] = [
    header::ACCEPT,
    header::ACCEPT_LANGUAGE,
    header::CONTENT_TYPE,
    header::USER_AGENT,
    IDEMPOTENCY_KEY,
];

pub async fn execute(
    client: &net::Client,
    job: &Job,
    step: &Http,
    mask: &Mask,
) -> Result<Outcome, Failure> {
    let mut request = render(job, step)?;
    for _ in 0..=MAX_REDIRECTS {
        let reply = loop {
            match client.send(&request, Output::MAX_BYTES, None).await {
                Err(error) if descriptors::ran_out_connecting(&error) => {
                    descriptors::back_off(error).await
                }
                sent => break sent.map_err(broken)?,
            }
        };
        if !follow(&mut request, &reply, job, mask)? {
            return crate::offload::if_large(reply.body.len(), || conclude(&request, &reply, mask));
        }
    }
    let host = net::host(&request.url);
    Err(Failure::new("http_redirect", format!("{host} redirected more than {MAX_REDIRECTS} times")))
}

fn broken(error: net::Error) -> Failure {
    Failure::new("http_error", error.to_string())
}

fn render(job: &Job, step: &Http) -> Result<Request, Failure> {
    let invalid = |message| Failure::new("bad_request", message);
    let scope = &job.scope;
    let method = Method::from_bytes(scope.text(&step.method)?.to_ascii_uppercase().as_bytes())
        .map_err(|_| invalid(format!("`{}` is not an HTTP method", step.method)))?;
    let mut url = net::parse_url(&scope.url(&step.url)?)
        .map_err(|why| invalid(format!("`{}` is not a usable URL: {why}", step.url)))?;
    for (name, value) in &step.query {
        url.query_pairs_mut().append_pair(name, &scope.text(value)?);
    }
    // Leave room for the headers that are added later.
    let mut headers = HeaderMap::with_capacity(step.headers.len() + 6);
    for (name, value) in &step.headers {
        let value = HeaderValue::try_from(scope.text(value)?.trim()).map_err(|_| {
            invalid(format!("the header `{name}` holds a line break or a control character"))
        })?;
        let name = HeaderName::try_from(name)
            .map_err(|_| invalid(format!("`{name}` is not a header's name")))?;
        headers.append(name, value);
    }
    // As a header, `user:password@` follows redirects by the same rule as other credentials.
    if let Some(credentials) = net::take_credentials(&mut url) {
        headers.entry(header::AUTHORIZATION).or_insert(credentials);
    }
    if let header::Entry::Vacant(key) = headers.entry(IDEMPOTENCY_KEY) {
        let quoted = HeaderValue::try_from(["\"", &job.idempotency_key, "\""].concat());
        key.insert(quoted.map_err(|_| invalid("the idempotency key is not printable".into()))?);
    }
    let (body, content_type) = match &step.body {
        None => return Ok(Request { method, url, headers, body: Bytes::new() }),
        Some(Body::Json(json)) => (scope.json(json)?.to_string(), "application/json"),
        Some(Body::Text(text)) => (scope.text(text)?.into_owned(), "text/plain; charset=utf-8"),
    };
    headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
    Ok(Request { method, url, headers, body: body.into() })
}

/// Changes `request` as a redirect asks. Returns false if the reply is not a redirect.
fn follow(request: &mut Request, reply: &Reply, job: &Job, mask: &Mask) -> Result<bool, Failure> {
    let status = reply.status.as_u16();
    let (301..=303 | 307 | 308, Some(location)) = (status, reply.headers.get(header::LOCATION))
    else {
        return Ok(false);
    };
    let from = net::host(&request.url);
    let location = percent_encode(location.as_bytes(), CONTROLS).to_string();
    let refuse = |why: &str| {
        let to = location.split(['?', '#']).next().unwrap_or_default();
        Failure::new("http_redirect", format!("{from} redirected ({status}) to {to}, but {why}"))
    };
    let next =
        request.url.join(&location).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut next = next.ok_or_else(|| refuse("that is not a usable URL"))?;
    let upgrade = next.scheme() == "https"
        && (next.host(), next.port(), request.url.port()) == (request.url.host(), None, None);
    if status <= 303 && !matches!(request.method, Method::GET | Method::HEAD) {
        // These redirects mean that the request was not acted on, so a GET would only seem to
        // succeed.
        if status == 301 || (status == 302 && upgrade && request.url.scheme() == "http") {
            return Err(refuse(&format!("a {} cannot follow that; change `url`", request.method)));
        }
        (request.method, request.body) = (Method::GET, Bytes::new());
        request.headers.remove(header::CONTENT_TYPE);
        request.headers.remove(header::CONTENT_LENGTH);
    }
    if next.origin() != request.url.origin() && !upgrade {
        let in_body = !request.body.is_empty() && !job.scope.secrets.is_empty();
        // Only a whole secret in the URL is refused. Shared links often redirect to a file host
        // with a part of the link.
        let secrets = job.scope.secrets.iter().map(|(_, secret)| secret.as_str());
        let has_whole = |url| Mask::without_parts(secrets.chain(job.providers.keys())).finds(url);
        let url = next.as_str().as_bytes();
        if in_body || (mask.finds(url) && has_whole(url)) {
            return Err(refuse("a secret would go with it to another host; change `url`"));
        }
        let all = request.headers.iter();
        let kept =
            all.filter(|(name, value)| HARMLESS.contains(name) && !mask.finds(value.as_bytes()));
        request.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    }
    if let Some(credentials) = net::take_credentials(&mut next) {
        request.headers.insert(header::AUTHORIZATION, credentials);
    }
    request.url = next;
    Ok(true)
}

/// Turns the final reply into the step's outcome.
fn conclude(request: &Request, reply: &Reply, mask: &Mask) -> Result<Outcome, Failure> {
    let (status, headers, text) = (reply.status, &reply.headers, reply.text());
    if status == StatusCode::TOO_MANY_REQUESTS {
        return Ok(Outcome::RateLimited { retry_after: net::retry_after(headers), answer: None });
    }
    if !status.is_success() {
        let said = text.unwrap_or_default();
        let (reason, message) =
            ("http_status", net::refusal(&request.url, status, said.as_bytes(), mask));
        return match net::retry_after(headers) {
            Some(wait) => Ok(Outcome::RetryLater { reason, message: mask.text(&message), wait }),
            None => Err(Failure::new(reason, message)),
        };
    }
    if reply.has_more.clone().map_err(broken)? {
        let length = headers.get(header::CONTENT_LENGTH);
        let length = length.and_then(|length| length.to_str().ok()?.parse().ok());
        let bytes = length.unwrap_or(0).max(reply.body.len() as u64 + 1);
        let start = text.unwrap_or_default();
        return Ok(Outcome::Succeeded(output::cut(start.as_bytes(), bytes, mask).into()));
    }
    let mut fields = Map::with_capacity(3);
    fields.insert("status".into(), status.as_u16().into());
    fields.insert("headers".into(), headers_value(headers));
    // The request has had its effect, so only a template that reads `body` fails.
    match text {
        Ok(text) => fields.insert("body".into(), body_value(headers, text)),
        Err(why) => fields.insert("body_error".into(), why.into()),
    };
    Ok(Outcome::Succeeded(output::whole(fields.into(), mask).into()))
}

fn headers_value(headers: &HeaderMap) -> Value {
    let mut fields = Map::with_capacity(headers.keys_len());
    for (name, value) in headers {
        // Latin-1 is the historical character set of headers.
        let value = str::from_utf8(value.as_bytes())
            .map_or_else(|_| encoding_rs::mem::decode_latin1(value.as_bytes()), Cow::Borrowed);
        match fields.entry(name.as_str()).or_insert(Value::Null) {
            Value::String(earlier) => earlier.extend([", ", &value]),
            vacant => *vacant = value.into(),
        }
    }
    fields.into()
}

/// Parses the body as JSON if it is declared so or looks like an object or a list. Otherwise it is
/// text.
fn body_value(headers: &HeaderMap, body: Cow<'_, str>) -> Value {
    let declared = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let is_json = declared.is_some_and(|kind| kind.to_ascii_lowercase().contains("json"))
        || body.trim_ascii_start().starts_with(['{', '[']);
    let json = is_json.then(|| output::parse(body.as_bytes()).ok()).flatten();
    json.unwrap_or_else(|| body.into())
}
