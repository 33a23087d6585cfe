//! `llm` steps: count the prompt, reserve, call within the grant, and settle.
//!
//! The step's usage is zero until a request leaves, unknown from then on, and known again only
//! when the provider refuses the request or states what it used. So however the step ends, a call
//! that may have cost something is charged.

mod dialect;
mod prices;
mod providers;
mod schema;

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::Value;
use sexton_core::{Call, Outcome};
use sexton_workflow::{Llm, Output, Usage};

use crate::job::Failure;
use crate::mask::Mask;
use crate::net::{StatusCode, Url};
use crate::{Job, Link, Stream, net, output};
use dialect::{Finish, Question};
pub use prices::{ModelPrice, Price, PriceTier, built_in_prices};
use providers::Endpoint;
pub use providers::{Dialect, MaxTokensField, Provider, ProviderView, Providers};

/// For a step that sets none. It leaves a reasoning model room, and current models all accept it.
const DEFAULT_LIMIT: u64 = 8192;
const LARGEST_REPLY: usize = 8 << 20;
const COUNT_PATIENCE: Duration = Duration::from_secs(15);

pub async fn execute(
    client: &net::Client,
    job: &Job,
    step: &Llm,
    link: &impl Link,
    mask: &Mask,
    usage: &mut Option<Usage>,
) -> Result<Outcome, Failure> {
    let unknown = |why: String| Failure::new("unknown_model", why);
    let own = step.model.as_deref().map(|model| job.scope.text(model)).transpose()?;
    let name = own.as_deref().or(job.model.as_deref()).ok_or_else(|| {
        unknown("it has no model; set `model` on the step, the trigger or the workflow".into())
    })?;
    let (endpoint, model) = job.providers.find(name).map_err(unknown)?;
    let system = step.system.as_deref().map(|system| job.scope.text(system)).transpose()?;
    let prompt = job.scope.text(&step.prompt)?.into();
    let question =
        Question::new(endpoint, model, system.map(Into::into), prompt, step.schema.as_ref());
    let service = Service { client, endpoint, mask };

    let price = endpoint.price(model);
    let input_tokens = service.count(&question).await.unwrap_or_else(|| question.estimate());
    let wanted = step.max_output_tokens.unwrap_or(DEFAULT_LIMIT);
    let rates = prices::worst_rates(&price, input_tokens);
    let call = Call { model: name.into(), input_tokens, output_tokens: wanted, rates };
    let Some(grant) = link.reserve(call).await else { return Ok(Outcome::Stopped) };
    let limit = grant.output_tokens;

    let reply = service.call(&question, limit, usage).await?;
    if reply.status == StatusCode::TOO_MANY_REQUESTS {
        if dialect::out_of_credit(&reply.json()["error"]) {
            return Err(Failure::new("out_of_credit", reply.refusal(mask)));
        }
        return Ok(Outcome::RateLimited { retry_after: reply.retry_after });
    }
    if !reply.status.is_success() {
        return Err(Failure::new("model_error", reply.refusal(mask)));
    }

    let json = reply.json();
    let tokens = endpoint.dialect.tokens(&json);
    *usage = tokens.map(|tokens| Usage {
        input_tokens: tokens.input(),
        output_tokens: tokens.output,
        cost: prices::cost(&price, tokens).unwrap_or_default(),
    });
    link.log(Stream::System, mask.text(&receipt(name, *usage, rates.is_some(), limit)));
    let Some((text, finish)) = endpoint.dialect.answer(&json) else {
        let message = format!("{}, which is not a model's reply", reply.refusal(mask));
        return Err(Failure::new("bad_reply", message));
    };
    let cut_off =
        |why: String| Err(Failure::new("reply_cut", format!("the reply was cut short {why}")));
    match finish {
        Finish::Complete => interpret(&text, step.schema.as_ref(), question.wrapped, mask),
        Finish::Declined(why) => {
            Err(Failure::new("model_declined", format!("{name} declined to answer: {why}")))
        }
        Finish::Cut if tokens.is_some_and(|tokens| tokens.output < limit / 2) => cut_off(format!(
            "well under its limit: the prompt leaves too little of {name}'s context"
        )),
        Finish::Cut if limit < wanted => Ok(Outcome::OverBudget),
        Finish::Cut => cut_off(format!("at {limit} tokens; raise `max_output_tokens`")),
    }
}

/// One line for the log, on what a call used.
fn receipt(model: &str, usage: Option<Usage>, priced: bool, limit: u64) -> String {
    let Some(Usage { input_tokens, output_tokens, cost }) = usage else {
        return format!(
            "{model} did not state its usage, so the call is charged what it reserved\n"
        );
    };
    let cost = if priced { cost.to_string() } else { "no known price".into() };
    let warning = if output_tokens > limit {
        format!(
            "; the server ignored the limit of {limit}, so check the provider's `max_tokens_field`"
        )
    } else {
        String::new()
    };
    format!("{model}: {input_tokens} tokens in, {output_tokens} out, {cost}{warning}\n")
}

/// The output of a complete reply: its text, or the JSON that fits the step's schema.
fn interpret(
    text: &str,
    schema: Option<&Value>,
    wrapped: bool,
    mask: &Mask,
) -> Result<Outcome, Failure> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Failure::new("bad_reply", "the model's reply has no text"));
    }
    let Some(schema) = schema.filter(|_| text.len() <= Output::MAX_BYTES) else {
        return Ok(Outcome::Succeeded(
            output::text(text.as_bytes(), text.len() as u64, mask).into(),
        ));
    };
    let unfit =
        |why: String| Failure::new("bad_reply", format!("the reply does not fit `schema`: {why}"));
    let fenced =
        text.strip_prefix("```").map(|rest| rest.trim_start_matches("json").trim_end_matches('`'));
    let mut value = output::parse(fenced.unwrap_or(text).as_bytes()).map_err(|why| {
        unfit(format!("it is not JSON ({why}): {}", net::shorten(&mask.text(text), 200)))
    })?;
    if wrapped && let Some(inner) = value.get_mut(schema::WRAPPER) {
        value = inner.take();
    }
    if sexton_workflow::validate(schema, &value).is_err() {
        // Once more for the message, which quotes and shortens values.
        mask.value(&mut value);
        let problems = sexton_workflow::validate(schema, &value).err();
        return Err(unfit(
            problems.map_or_else(|| "it holds a secret".into(), |all| all.to_string()),
        ));
    }
    Ok(Outcome::Succeeded(output::whole(value, mask).into()))
}

struct Service<'a> {
    client: &'a net::Client,
    endpoint: &'a Endpoint,
    mask: &'a Mask,
}

struct Reply {
    url: Url,
    status: StatusCode,
    retry_after: Option<SignedDuration>,
    body: Vec<u8>,
}

impl Reply {
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    fn refusal(&self, mask: &Mask) -> String {
        let json = self.json();
        let said = json["error"]["message"].as_str().map_or(&self.body[..], str::as_bytes);
        net::refusal(&self.url, self.status, said, mask)
    }
}

impl Service<'_> {
    /// The provider's own count of the prompt, with a margin, as it promises only an estimate.
    async fn count(&self, question: &Question<'_>) -> Option<u64> {
        if !self.endpoint.count_tokens {
            return None;
        }
        let mut free = None;
        let asked =
            tokio::time::timeout(COUNT_PATIENCE, self.post(question.count_request(), &mut free));
        let reply = asked.await.ok()?.ok().filter(|reply| reply.status.is_success())?;
        let count =
            reply.json()["input_tokens"].as_u64().filter(|count| (1..1 << 32).contains(count))?;
        Some(count + count / 50 + 8)
    }

    async fn call(
        &self,
        question: &Question<'_>,
        limit: u64,
        usage: &mut Option<Usage>,
    ) -> Result<Reply, Failure> {
        // Ollama quietly ignores the newer field, and so the budget, while a model that lacks the
        // older one says so. That makes the older one the safe first try.
        let chosen = self.endpoint.max_tokens_field;
        let newer = MaxTokensField::MaxCompletionTokens;
        let first = chosen.or(self.endpoint.original.then_some(newer));
        let request = question.request(limit, first.unwrap_or(MaxTokensField::MaxTokens));
        let reply = self.post(request, usage).await?;
        let wants_newer = first.is_none()
            && self.endpoint.dialect == Dialect::Openai
            && reply.status == StatusCode::BAD_REQUEST
            && reply.refusal(self.mask).contains("max_completion_tokens");
        if wants_newer { self.post(question.request(limit, newer), usage).await } else { Ok(reply) }
    }

    async fn post(
        &self,
        (path, body): (&str, Value),
        usage: &mut Option<Usage>,
    ) -> Result<Reply, Failure> {
        let mut request = net::Request::post_json(self.endpoint.url(path), body.to_string());
        let key = self.endpoint.key.as_ref().map(|key| key.0.as_str());
        self.endpoint.dialect.authorize(&mut request.headers, key).map_err(|_| {
            Failure::new("model_error", "the provider's key holds a control character")
        })?;
        *usage = None;
        let reply = self.client.send(&request, LARGEST_REPLY, None).await.map_err(|error| {
            *usage = (!error.was_sent).then(Usage::default);
            Failure::new("model_error", error.to_string())
        })?;
        let (status, retry_after) = (reply.status, net::retry_after(&reply.headers));
        // Behind a gateway that gave up waiting, the model may well have finished.
        if !status.is_success() && !matches!(status.as_u16(), 504 | 524) {
            *usage = Some(Usage::default());
        }
        let bad = |why: String| Failure::new("bad_reply", why);
        match reply.has_more {
            Ok(true) if status.is_success() => {
                Err(bad(format!("the reply is larger than {} MiB", LARGEST_REPLY >> 20)))
            }
            Err(error) if status.is_success() => Err(bad(error.to_string())),
            _ => Ok(Reply { url: request.url, status, retry_after, body: reply.body }),
        }
    }
}
