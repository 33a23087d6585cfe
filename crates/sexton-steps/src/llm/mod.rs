//! Executes `llm` steps: counts the prompt, reserves budget, calls the model and reports the usage.
//!
//! - The model is not called before [`Link::reserve`] grants budget, and the output limit that is
//!   sent never exceeds the grant. Under a cost cap, OpenRouter is also sent the reserved rates as
//!   the most that it may charge.
//! - The step's usage is zero until a request is sent, and unknown (`None`) from then on. It is
//!   known again only when the provider rejects the request or states what it used.
//! - Unknown usage is charged at what was reserved. So a call that may have cost something is
//!   charged even after a stop, a timeout or a broken connection.
//! - A request is sent again only if it cost nothing: it never left, or the provider rejected its
//!   form (see [`request`]). Rate limits and other errors are reported, and the core decides on a
//!   retry.

mod address;
mod client;
mod dialect;
mod endpoint;
mod error;
pub mod gateway;
mod prices;
mod providers;
mod reported;
mod request;
mod schema;

use std::time::Duration;

use serde_json::Value;
use sexton_core::{Call, Outcome};
use sexton_net::{self as net, Mask};
use sexton_workflow::{Cost, Llm, Output, Usage};

use crate::job::Failure;
use crate::{Job, Link, Stream, output};
use client::ProviderClient;
use dialect::FinishReason;
use error::ErrorClass;
pub use prices::Price;
use prices::ReportedUsage;
pub use providers::{Dialect, MaxTokensField, Provider, ProviderView, Providers};
use request::ModelRequest;

/// The output limit for a step that sets none. It leaves a reasoning model room to think.
const DEFAULT_LIMIT: u64 = 8192;
/// How often a rejected request may be sent again in another form.
const MAX_ADAPTATIONS: usize = 10;
const LARGEST_REPLY: usize = 8 << 20;
const COUNT_TIMEOUT: Duration = Duration::from_secs(15);

pub async fn execute(
    client: &net::Client,
    job: &Job,
    step: &Llm,
    link: &dyn Link,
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
    let mut request =
        ModelRequest::new(endpoint, model, system.map(Into::into), prompt, step.schema.as_ref());
    let provider = ProviderClient { client, endpoint, mask };

    let count_request = || {
        let (path, body) = request.count_request();
        endpoint.post(path, body.to_string())
    };
    let counted = if endpoint.count_tokens { count(client, count_request()).await } else { None };
    let input_tokens = counted.unwrap_or_else(|| request.estimate());
    let wanted = step.max_output_tokens.unwrap_or(DEFAULT_LIMIT);
    let rates = endpoint.worst_rates(model, input_tokens);
    let call = Call {
        model: name.into(),
        input_tokens,
        output_tokens: wanted,
        least_output_tokens: 0,
        rates,
    };
    let Some(grant) = link.reserve(call).await else { return Ok(Outcome::Stopped) };
    let mut limit = grant.output_tokens;
    request.max_price = rates.filter(|_| grant.caps_cost && endpoint.is_openrouter());

    let reply = provider.call(&mut request, &mut limit, link, usage).await?;
    let reported = request.api.reported_usage(&reply.json).filter(|_| reply.status.is_success());
    if let Some(reported) = &reported {
        let cost = endpoint.cost(model, reported);
        *usage = Some(endpoint.usage(model, reported));
        link.log(Stream::System, mask.text(&usage_line(name, reported, cost, limit)));
    } else if usage.is_none() {
        let line = "did not state its usage, so the call is charged what it reserved";
        link.log(Stream::System, mask.text(&format!("{name} {line}\n")));
    }
    let is_limited_by_budget = limit == grant.output_tokens && limit < wanted;
    if let Some(error) = &reply.error {
        let message = provider.quote(&reply, &error.message);
        return match error.class() {
            ErrorClass::OutOfCredit => Err(Failure::new("out_of_credit", message)),
            ErrorClass::Wait if reply.may_repeat => {
                let retry_after = reply.retry_after.or_else(|| error.delay());
                Ok(Outcome::RateLimited { retry_after, answer: Some(message) })
            }
            _ if is_limited_by_budget && error.wants_higher_limit() => Ok(Outcome::OverBudget),
            _ if request.max_price.is_some() && error.is_over_max_price() => {
                let advice = "a cost cap admits only hosts that charge no more than was reserved; \
                    give the model a higher price in its provider's settings";
                Err(Failure::new("model_error", format!("{message} ({advice})")))
            }
            _ => Err(Failure::new("model_error", message)),
        };
    }

    let Some((text, finish)) = request.api.answer(&reply.json) else {
        let said = provider.quote(&reply, &String::from_utf8_lossy(&reply.body));
        return Err(Failure::new("bad_reply", format!("{said}, which is not a model's reply")));
    };
    let cut_off =
        |why: String| Err(Failure::new("reply_cut", format!("the reply was cut short {why}")));
    match finish {
        FinishReason::Complete => interpret(&text, step.schema.as_ref(), endpoint.dialect, mask),
        FinishReason::Declined(why) => {
            Err(Failure::new("model_declined", format!("{name} declined to answer: {why}")))
        }
        FinishReason::Unfinished(why) => {
            Err(Failure::new("bad_reply", format!("{name} did not finish its reply: {why}")))
        }
        FinishReason::Cut
            if reported.is_some_and(|reported| reported.tokens.output < limit / 2) =>
        {
            cut_off(format!(
                "well under its limit: the prompt leaves too little of {name}'s context"
            ))
        }
        FinishReason::Cut if is_limited_by_budget => Ok(Outcome::OverBudget),
        FinishReason::Cut if limit < wanted => {
            cut_off(format!("at {limit} tokens, as {name} refused a higher limit for this prompt"))
        }
        FinishReason::Cut => cut_off(format!("at {limit} tokens; raise `max_output_tokens`")),
    }
}

/// Asks the provider to count a prompt's tokens, and adds a margin, as the count is an estimate.
/// Returns `None` if the provider gives no count.
async fn count(client: &net::Client, request: net::Request) -> Option<u64> {
    let reply = client.send(&request, LARGEST_REPLY, Some(COUNT_TIMEOUT)).await.ok()?;
    let json: Value = serde_json::from_slice(&reply.body).ok()?;
    let is_count = |count: &u64| reply.status.is_success() && (1..1 << 32).contains(count);
    json["input_tokens"].as_u64().filter(is_count).map(|count| count + count / 50 + 8)
}

/// Describes a call's tokens and cost in one line for the log.
fn usage_line(name: &str, reported: &ReportedUsage, cost: Option<Cost>, limit: u64) -> String {
    let other = reported.model.filter(|model| !name.ends_with(model));
    let other = other.map_or(String::new(), |model| format!(" ({})", net::one_line(model, 200)));
    let (input, output) = (reported.tokens.input(), reported.tokens.output);
    let cost = cost.map_or("no known price".into(), |cost| cost.to_string());
    let warning = if output > limit {
        format!(
            "; the server ignored the limit of {limit}, so check the provider's `max_tokens_field`"
        )
    } else {
        String::new()
    };
    format!("{name}{other}: {input} tokens in, {output} out, {cost}{warning}\n")
}

/// Turns a complete reply into an output: its text, or JSON that fits the step's schema.
fn interpret(
    text: &str,
    schema: Option<&Value>,
    dialect: Dialect,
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
    if dialect == Dialect::Openai {
        schema::unwrap(schema, &mut value);
    }
    let fits = |value: &Value| sexton_workflow::validate(schema, value).is_ok();
    let mut is_fit = fits(&value);
    if !is_fit {
        schema::fix_enum_case(schema, &mut value);
        is_fit = fits(&value);
    }
    if !is_fit {
        // Validate again after masking, as the message quotes and shortens values.
        mask.value(&mut value);
        let problems = sexton_workflow::validate(schema, &value).err();
        return Err(unfit(
            problems.map_or_else(|| "it holds a secret".into(), |all| all.to_string()),
        ));
    }
    Ok(Outcome::Succeeded(output::whole(value, mask).into()))
}
