//! A step's token, and the variables that lead its command to the gateway.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::hmac;
use serde::{Deserialize, Serialize};
use sexton_core::{ExecutionId, WorkflowId};
use sexton_net::one_line;

use super::{Gateway, PATH, Refusal, Request};
use crate::job::Failure;
use crate::{Dialect, Job};

/// It is short, because any text that has a token's first 12 characters is masked.
const TOKEN_PREFIX: &str = "sk-step-";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// How a command reaches the gateway.
#[derive(Clone, Debug)]
pub struct Access {
    token: String,
    local_url: String,
}

/// What a token says. Whether its execution still runs is for the core to say.
#[derive(Serialize, Deserialize)]
pub(super) struct Claims {
    pub workflow: WorkflowId,
    pub execution: ExecutionId,
    pub project: String,
    providers: Vec<String>,
}

fn named_providers(job: &Job) -> &[String] {
    &job.own_step().action().models
}

impl Gateway {
    /// Gives a job that has `models` its token, which is the same every time and on every node.
    /// Call it after the job has its secrets, as the token is masked with them.
    pub fn admit(&self, job: &mut Job, workflow: WorkflowId, execution: ExecutionId) {
        let providers = named_providers(job).to_vec();
        if providers.is_empty() {
            return;
        }
        let claims =
            Claims { workflow, execution, project: job.workflow.project.clone(), providers };
        let claims = serde_json::to_vec(&claims).expect("it is plain data");
        let signature = BASE64.encode(hmac::sign(&self.key, &claims));
        let token = format!("{TOKEN_PREFIX}{signature}.{}", BASE64.encode(claims));
        job.scope.secrets.push(("gateway token".into(), token.clone()));
        job.gateway = Some(Access { token, local_url: self.local_url.clone() });
    }

    pub(super) fn authorize(&self, request: &Request) -> Result<Claims, Refusal> {
        let header = |name| request.headers.get(name)?.to_str().ok();
        let bearer = header("authorization").and_then(|value| Some(value.split_once(' ')?.1));
        let mut tokens = header("x-api-key").into_iter().chain(bearer);
        let claims = tokens.find_map(|token| self.verify(token.trim())).ok_or_else(|| {
            let why = "the API key is not the one that a step with `models` is given";
            Refusal::Unauthorized(why.into())
        })?;
        if !claims.providers.contains(&request.provider) {
            let name = one_line(&request.provider, 100);
            return Err(Refusal::Forbidden(format!("the step's `models` does not name `{name}`")));
        }
        Ok(claims)
    }

    fn verify(&self, token: &str) -> Option<Claims> {
        let (signature, claims) = token.strip_prefix(TOKEN_PREFIX)?.split_once('.')?;
        let claims = BASE64.decode(claims).ok()?;
        hmac::verify(&self.key, &claims, &BASE64.decode(signature).ok()?).ok()?;
        serde_json::from_slice(&claims).ok()
    }
}

/// The variables that lead a job's command to the gateway; none if its step has no `models`.
/// `server_url` is where the command reaches a server, or `None` if it runs on this machine.
pub(crate) fn variables(
    job: &Job,
    server_url: Option<&str>,
) -> Result<Vec<(String, String)>, Failure> {
    let Some(Access { token, local_url }) = &job.gateway else { return Ok(Vec::new()) };
    let gateway = format!("{}{PATH}", server_url.unwrap_or(local_url).trim_end_matches('/'));
    let mut variables = vec![("SEXTON_GATEWAY_URL".to_owned(), gateway.clone())];
    for name in named_providers(job) {
        let endpoint =
            job.providers.endpoint(name).map_err(|why| Failure::new("unknown_model", why))?;
        // Anthropic's SDKs add the `/v1` themselves.
        let (prefix, version) = match endpoint.dialect {
            Dialect::Openai => ("OPENAI", "/v1"),
            Dialect::Anthropic => ("ANTHROPIC", ""),
        };
        if !variables.iter().any(|(set, _)| set.starts_with(prefix)) {
            let url = format!("{gateway}/{}{version}", utf8_percent_encode(name, ESCAPED));
            variables.push((format!("{prefix}_BASE_URL"), url));
            variables.push((format!("{prefix}_API_KEY"), token.clone()));
        }
    }
    Ok(variables)
}
