//! The requests and replies of OpenAI's chat completions and of Anthropic's messages.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, InvalidHeaderValue};
use serde_json::{Value, json};

use super::prices::Tokens;
use super::providers::Endpoint;
use super::{Dialect, MaxTokensField, schema};

/// What to ask a model, ready for its endpoint.
pub struct Question<'a> {
    dialect: Dialect,
    model: &'a str,
    system: Option<String>,
    prompt: String,
    /// The dialect's own description of a structured reply.
    format: Option<Value>,
    /// Whether the reply comes inside [`schema::WRAPPER`].
    pub wrapped: bool,
}

pub enum Finish {
    Complete,
    /// At the output limit, or at the end of the model's context.
    Cut,
    Declined(String),
}

impl<'a> Question<'a> {
    pub fn new(
        endpoint: &Endpoint,
        model: &'a str,
        mut system: Option<String>,
        prompt: String,
        wanted: Option<&Value>,
    ) -> Self {
        let dialect = endpoint.dialect;
        let wrapped = dialect == Dialect::Openai && wanted.is_some_and(schema::needs_wrapper);
        let format = wanted.and_then(|wanted| match dialect {
            Dialect::Openai => {
                let (schema, strict) = schema::for_openai(wanted);
                Some(json!({ "name": "reply", "schema": schema, "strict": strict }))
            }
            Dialect::Anthropic => {
                Some(json!({ "type": "json_schema", "schema": schema::for_anthropic(wanted)? }))
            }
        });
        // Compatible servers do not show the model the schema, and some ignore it altogether.
        if let Some(wanted) = wanted
            && (format.is_none() || !endpoint.original)
        {
            let shown = format.as_ref().map_or(wanted, |format| &format["schema"]);
            let rule = format!("Answer with nothing but JSON that fits this JSON Schema: {shown}");
            system = Some(system.map_or(rule.clone(), |system| format!("{system}\n\n{rule}")));
        }
        Self { dialect, model, system, prompt, format, wrapped }
    }

    /// More tokens than the prompt can have: none is shorter than a byte, and servers add some
    /// around it, most of all for a schema.
    pub fn estimate(&self) -> u64 {
        let format = self.format.as_ref().map_or(0, |format| format.to_string().len() + 256);
        (self.prompt.len() + self.system.as_ref().map_or(0, String::len) + format + 80) as u64
    }

    /// The path and body of the request that counts the prompt, whose reply has `input_tokens`.
    pub fn count_request(&self) -> (&'static str, Value) {
        let mut body = json!({ "model": self.model });
        match self.dialect {
            Dialect::Openai => {
                body["input"] = self.messages();
                if let Some(format) = &self.format {
                    body["text"] = json!({ "format": format });
                    body["text"]["format"]["type"] = "json_schema".into();
                }
                ("responses/input_tokens", body)
            }
            Dialect::Anthropic => {
                body["messages"] = self.messages();
                if let Some(system) = &self.system {
                    body["system"] = system.as_str().into();
                }
                if let Some(format) = &self.format {
                    body["output_config"] = json!({ "format": format });
                }
                ("messages/count_tokens", body)
            }
        }
    }

    /// The path and body of the call itself.
    pub fn request(&self, limit: u64, field: MaxTokensField) -> (&'static str, Value) {
        match self.dialect {
            Dialect::Openai => {
                let mut body = json!({ "model": self.model, "messages": self.messages() });
                body[match field {
                    MaxTokensField::MaxTokens => "max_tokens",
                    MaxTokensField::MaxCompletionTokens => "max_completion_tokens",
                }] = limit.into();
                if let Some(format) = &self.format {
                    body["response_format"] =
                        json!({ "type": "json_schema", "json_schema": format });
                }
                ("chat/completions", body)
            }
            Dialect::Anthropic => {
                let (_, mut body) = self.count_request();
                body["max_tokens"] = limit.into();
                ("messages", body)
            }
        }
    }

    fn messages(&self) -> Value {
        let system = self.system.iter().filter(|_| self.dialect == Dialect::Openai);
        let turns = system.map(|text| ("system", text)).chain([("user", &self.prompt)]);
        turns.map(|(role, text)| json!({ "role": role, "content": text })).collect()
    }
}

impl Dialect {
    pub(super) fn authorize(
        self,
        headers: &mut HeaderMap,
        key: Option<&str>,
    ) -> Result<(), InvalidHeaderValue> {
        if self == Self::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        match (self, key) {
            (_, None) => None,
            (Self::Openai, Some(key)) => {
                headers.insert(AUTHORIZATION, format!("Bearer {key}").try_into()?)
            }
            (Self::Anthropic, Some(key)) => headers.insert("x-api-key", key.try_into()?),
        };
        Ok(())
    }

    /// `None` if the reply does not say, or says what cannot be true.
    pub(super) fn tokens(self, reply: &Value) -> Option<Tokens> {
        let usage = &reply["usage"];
        let count = |value: &Value| value.as_u64().filter(|count| *count <= u32::MAX.into());
        let optional = |value: &Value| if value.is_null() { Some(0) } else { count(value) };
        let tokens = match self {
            // The prompt's count includes cached tokens, and the completion's includes reasoning.
            Self::Openai => {
                let prompt = count(&usage["prompt_tokens"])?;
                let cache_read = optional(&usage["prompt_tokens_details"]["cached_tokens"])?;
                let cache_write = optional(&usage["prompt_tokens_details"]["cache_write_tokens"])?;
                // Some compatible servers show reasoning only in the total.
                let rest = optional(&usage["total_tokens"])?.saturating_sub(prompt);
                let output = count(&usage["completion_tokens"])?.max(rest);
                let fresh = prompt.checked_sub(cache_read + cache_write)?;
                Tokens { fresh, cache_read, cache_write, output }
            }
            Self::Anthropic => Tokens {
                fresh: count(&usage["input_tokens"])?,
                cache_read: optional(&usage["cache_read_input_tokens"])?,
                cache_write: optional(&usage["cache_creation_input_tokens"])?,
                output: count(&usage["output_tokens"])?,
            },
        };
        (tokens.input() > 0).then_some(tokens)
    }

    /// The text of a reply and how it ended; `None` if it is not a reply in this dialect.
    pub(super) fn answer(self, reply: &Value) -> Option<(String, Finish)> {
        let (content, reason, refusal) = match self {
            Self::Openai => {
                let choice = &reply["choices"][0];
                let message = choice.get("message").filter(|message| message.is_object())?;
                (&message["content"], &choice["finish_reason"], message["refusal"].as_str())
            }
            Self::Anthropic => (reply.get("content")?, &reply["stop_reason"], None),
        };
        let text = match content {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            Value::Array(blocks) => {
                let texts = blocks.iter().filter(|block| block["type"] == "text");
                texts.filter_map(|block| block["text"].as_str()).collect()
            }
            _ => return None,
        };
        let finish = match (refusal.filter(|why| !why.is_empty()), reason.as_str()) {
            (Some(why), _) | (_, Some(why @ ("content_filter" | "refusal" | "error"))) => {
                Finish::Declined(why.into())
            }
            (_, Some("length" | "max_tokens" | "model_context_window_exceeded")) => Finish::Cut,
            _ => Finish::Complete,
        };
        Some((text, finish))
    }
}

/// Whether the `error` of a 429 says that waiting will not help.
pub fn out_of_credit(error: &Value) -> bool {
    const CODES: [&str; 6] = [
        "credit_balance_exhausted",
        "enforced_spend_limit_reached",
        "insufficient_quota",
        "organization_spend_limit_exceeded",
        "organization_usage_limit_exceeded",
        "project_spend_limit_exceeded",
    ];
    let said = [&error["type"], &error["code"], &error["details"]["error_code"]];
    said.into_iter().filter_map(Value::as_str).any(|code| CODES.contains(&code))
}
