//! Builds the request to a model, in the form that its provider accepts.
//!
//! No setting says which form that is. A request starts in the likeliest form, and is adapted when
//! the provider rejects it. A rejected request costs nothing.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Value, json};
use sexton_core::Rates;

use super::dialect::Api;
use super::endpoint::Endpoint;
use super::error::ProviderError;
use super::{Dialect, MaxTokensField, schema};

/// OpenAI's models that work only with the Responses API. Any others are recognised by their error.
static RESPONSES_ONLY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(gpt-[\d.]+|o\d)-pro|^(gpt-.*)?codex|^o\d.*-deep-research|^computer-use";
    Regex::new(pattern).expect("a test uses the pattern")
});

pub struct ModelRequest<'a> {
    endpoint: &'a Endpoint,
    model: &'a str,
    system: Option<String>,
    prompt: String,
    output: Option<OutputFormat>,
    pub api: Api,
    limit_field: MaxTokensField,
    /// The highest rates of a host to which OpenRouter may send the call.
    pub max_price: Option<Rates>,
}

/// The JSON Schema that the reply must fit, and how the provider is told of it.
struct OutputFormat {
    schema: Value,
    strict: bool,
    mode: FormatMode,
}

/// How a structured reply is asked for, from the strictest way to the loosest.
#[derive(Clone, Copy, PartialEq)]
enum FormatMode {
    Schema,
    AnyJson,
    PromptOnly,
}

impl<'a> ModelRequest<'a> {
    pub fn new(
        endpoint: &'a Endpoint,
        model: &'a str,
        system: Option<String>,
        prompt: String,
        wanted: Option<&Value>,
    ) -> Self {
        let output = wanted.map(|wanted| {
            let ((schema, strict), mode) = match endpoint.dialect {
                Dialect::Openai if endpoint.lacks_json_schema() => {
                    (schema::for_openai(wanted), FormatMode::AnyJson)
                }
                Dialect::Openai => (schema::for_openai(wanted), FormatMode::Schema),
                Dialect::Anthropic => match schema::for_anthropic(wanted) {
                    Some(schema) => ((schema, true), FormatMode::Schema),
                    None => ((wanted.clone(), false), FormatMode::PromptOnly),
                },
            };
            OutputFormat { schema, strict, mode }
        });
        let api = match endpoint.dialect {
            Dialect::Openai if endpoint.first_party && RESPONSES_ONLY.is_match(model) => {
                Api::Responses
            }
            Dialect::Openai => Api::Chat,
            Dialect::Anthropic => Api::Messages,
        };
        let limit_field = endpoint.limit_field();
        Self { endpoint, model, system, prompt, output, api, limit_field, max_price: None }
    }

    /// Changes whatever the provider rejected, and returns a description of the change for the log.
    /// Returns `None` if no change would help.
    pub fn adapt(&mut self, error: &ProviderError, limit: &mut u64) -> Option<String> {
        if !error.is_about_request() {
            return None;
        }
        let is_chat = self.api == Api::Chat;
        let is_elsewhere = error.is_not_found() && RESPONSES_ONLY.is_match(self.model);
        if is_chat && (is_elsewhere || error.wants_responses()) {
            self.api = Api::Responses;
            return Some("through the Responses API".into());
        }
        if error.wants_lower_limit() {
            *limit = error.lower_limit(*limit, self.estimate())?;
            return Some(format!("with an output limit of {limit}"));
        }
        if is_chat && self.endpoint.adapt_limit_field(&mut self.limit_field, error) {
            return Some("with `max_completion_tokens`".into());
        }
        let output = self.output.as_mut().filter(|_| error.is_about_format())?;
        let (mode, how) = match (output.mode, self.api) {
            (FormatMode::PromptOnly, _) => return None,
            (FormatMode::Schema, Api::Chat | Api::Responses) => {
                (FormatMode::AnyJson, "for any JSON, with the schema in the prompt")
            }
            _ => (FormatMode::PromptOnly, "with the schema only in the prompt"),
        };
        output.mode = mode;
        Some(how.into())
    }

    /// Returns an upper bound on the prompt's tokens: one for each byte, plus a margin for what
    /// servers add, which is largest for a schema.
    pub fn estimate(&self) -> u64 {
        let format = self.format().map_or(0, |format| format.to_string().len() + 256);
        (self.prompt.len() + self.system().map_or(0, |system| system.len()) + format + 80) as u64
    }

    /// The path and body of the request that counts the prompt, whose reply has `input_tokens`.
    pub fn count_request(&self) -> (&'static str, Value) {
        let form = if self.api == Api::Chat { Api::Responses } else { self.api };
        (self.api.count_path(), self.body(form))
    }

    /// The path and body of the call itself.
    pub fn call_request(&self, limit: u64) -> (&'static str, Value) {
        let mut body = self.body(self.api);
        let (path, field) = self.api.path_and_limit_field(self.limit_field);
        body[field] = limit.into();
        if let Some(rates) = self.max_price {
            body["provider"] = json!({ "max_price": max_price(rates) });
        }
        if self.api == Api::Responses {
            // Unlike a chat completion, a response is kept by OpenAI unless it is told not to.
            body["store"] = false.into();
        }
        (path, body)
    }

    /// A request's body, without its output limit.
    fn body(&self, api: Api) -> Value {
        let mut body = json!({ "model": self.model });
        let mut messages = vec![json!({ "role": "user", "content": self.prompt })];
        match (self.system(), api) {
            (Some(system), Api::Messages) => body["system"] = system.into(),
            (Some(system), _) => messages.insert(0, json!({ "role": "system", "content": system })),
            (None, _) => {}
        }
        body[if api == Api::Responses { "input" } else { "messages" }] = messages.into();
        match (self.format(), api) {
            (Some(Value::Object(mut format)), Api::Chat) if format.contains_key("schema") => {
                let kind = format.shift_remove("type");
                body["response_format"] = json!({ "type": kind, "json_schema": format });
            }
            (Some(format), Api::Chat) => body["response_format"] = format,
            (Some(format), Api::Responses) => body["text"] = json!({ "format": format }),
            (Some(format), Api::Messages) => body["output_config"] = json!({ "format": format }),
            (None, _) => {}
        }
        body
    }

    fn format(&self) -> Option<Value> {
        let OutputFormat { schema, strict, mode } = self.output.as_ref()?;
        match (mode, self.api) {
            (FormatMode::Schema, Api::Messages) => {
                Some(json!({ "type": "json_schema", "schema": schema }))
            }
            (FormatMode::Schema, _) => Some(
                json!({ "type": "json_schema", "name": "reply", "schema": schema, "strict": strict }),
            ),
            (FormatMode::AnyJson, _) => Some(json!({ "type": "json_object" })),
            (FormatMode::PromptOnly, _) => None,
        }
    }

    fn system(&self) -> Option<String> {
        // Compatible servers do not show the model the schema, and some ignore it altogether.
        let is_unseen = |output: &&OutputFormat| {
            output.mode != FormatMode::Schema || !self.endpoint.first_party
        };
        let rule = self.output.as_ref().filter(is_unseen).map(|OutputFormat { schema, .. }| {
            format!("Answer with nothing but JSON that fits this JSON Schema: {schema}")
        });
        match (&self.system, rule) {
            (Some(system), Some(rule)) => Some(format!("{system}\n\n{rule}")),
            (system, rule) => rule.or_else(|| system.clone()),
        }
    }
}

/// The most that OpenRouter may charge. No fee per request is reserved, so none is allowed.
pub fn max_price(Rates { input, output }: Rates) -> Value {
    json!({ "prompt": input.dollars(), "completion": output.dollars(), "request": 0 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Providers;

    /// These hosts cannot be stood in for, so this looks at the first request without sending it.
    #[test]
    fn a_known_host_is_asked_in_its_own_form_and_at_its_own_rates_from_the_start() {
        let at = |kind, url| json!({ "kind": kind, "base_url": url });
        let providers = json!({
            "eu": at("openai", "https://eu.api.openai.com/v1"),
            "deepseek": at("openai", "https://api.deepseek.com"),
            "claude": at("anthropic", "https://api.anthropic.com"),
        });
        let providers: Providers = serde_json::from_value(providers).unwrap();
        for (name, path, part, output_rate) in [
            ("eu/gpt-5.4", "chat/completions", "max_completion_tokens", Some(16.5)),
            ("eu/gpt-5-pro", "responses", "max_output_tokens", Some(120.0)),
            ("eu/gpt-5-codex", "responses", "json_schema", Some(10.0)),
            ("deepseek/deepseek-chat", "chat/completions", "json_object", None),
            ("claude/claude-sonnet-4-6", "messages", "output_config", Some(16.5)),
        ] {
            let (endpoint, model) = providers.find(name).unwrap();
            let schema = json!({ "type": "string" });
            let request = ModelRequest::new(endpoint, model, None, "hi".into(), Some(&schema))
                .call_request(9);
            assert!(request.0 == path && request.1.to_string().contains(part), "{request:?}");
            let rates = endpoint.worst_rates(model, 100);
            assert_eq!(rates.map(|rates| rates.output.dollars()), output_rate, "{name}");
        }
    }
}
