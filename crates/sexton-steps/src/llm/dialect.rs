//! How each API is authorized, and how its replies are read.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, InvalidHeaderValue};
use serde_json::Value;
use sexton_workflow::Cost;

use super::prices::{ReportedUsage, Tokens};
use super::{Dialect, MaxTokensField};

/// A provider's API. `Chat` and `Responses` belong to the `openai` dialect, `Messages` to
/// `anthropic`.
#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

pub enum FinishReason {
    Complete,
    /// Cut off at the output limit, or at the end of the model's context.
    Cut,
    Declined(String),
    /// Broken off for another reason.
    Unfinished(String),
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
}

impl Api {
    /// The path of a call, and its field for the output limit.
    pub fn path_and_limit_field(self, in_chat: MaxTokensField) -> (&'static str, &'static str) {
        match (self, in_chat) {
            (Self::Chat, MaxTokensField::MaxTokens) => ("chat/completions", "max_tokens"),
            (Self::Chat, _) => ("chat/completions", "max_completion_tokens"),
            (Self::Responses, _) => ("responses", "max_output_tokens"),
            (Self::Messages, _) => ("messages", "max_tokens"),
        }
    }

    /// Where a prompt is counted. A chat's is counted in the form of the Responses API.
    pub fn count_path(self) -> &'static str {
        match self {
            Self::Chat | Self::Responses => "responses/input_tokens",
            Self::Messages => "messages/count_tokens",
        }
    }

    /// Reads the usage that a reply states. Returns `None` if it states none, or impossible
    /// figures.
    pub fn reported_usage(self, reply: &Value) -> Option<ReportedUsage<'_>> {
        let usage = &reply["usage"];
        // If the account brings its own key for the upstream provider, `cost` is only OpenRouter's
        // fee.
        let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
        let upstream = upstream.filter(|_| usage["is_byok"] == true).unwrap_or(0.0);
        Some(ReportedUsage {
            tokens: self.tokens(usage)?,
            model: reply["model"].as_str().filter(|model| !model.is_empty()),
            cost: usage["cost"].as_f64().and_then(|cost| Cost::from_dollars(cost + upstream)),
            regional: usage["inference_geo"] == "us",
        })
    }

    fn tokens(self, usage: &Value) -> Option<Tokens> {
        let count = |value: &Value| value.as_u64().filter(|count| *count <= u32::MAX.into());
        let optional = |value: &Value| if value.is_null() { Some(0) } else { count(value) };
        // OpenAI's input includes cached tokens, and its output includes reasoning.
        let openai = |input: &str, output: &str| {
            let (prompt, details) = (count(&usage[input])?, &usage[format!("{input}_details")]);
            let cache_read = optional(&details["cached_tokens"])?;
            let cache_write = optional(&details["cache_write_tokens"])?;
            // Some compatible servers show reasoning only in the total.
            let rest = optional(&usage["total_tokens"])?.saturating_sub(prompt);
            let output = count(&usage[output])?.max(rest);
            let fresh = prompt.checked_sub(cache_read + cache_write)?;
            Some(Tokens { fresh, cache_read, cache_write, hour_cache_write: 0, output })
        };
        let tokens = match self {
            Self::Chat => openai("prompt_tokens", "completion_tokens")?,
            Self::Responses => openai("input_tokens", "output_tokens")?,
            Self::Messages => {
                let written = optional(&usage["cache_creation_input_tokens"])?;
                let hourly = optional(&usage["cache_creation"]["ephemeral_1h_input_tokens"])?;
                Tokens {
                    fresh: count(&usage["input_tokens"])?,
                    cache_read: optional(&usage["cache_read_input_tokens"])?,
                    cache_write: written.saturating_sub(hourly),
                    hour_cache_write: hourly,
                    output: count(&usage["output_tokens"])?,
                }
            }
        };
        (tokens.input() > 0).then_some(tokens)
    }

    /// The text of a reply and how it ended; `None` if it is not a reply of this API.
    pub fn answer(self, reply: &Value) -> Option<(String, FinishReason)> {
        let (text, reason, refusal) = match self {
            Self::Chat => {
                let choice = &reply["choices"][0];
                let message = choice.get("message").filter(|message| message.is_object())?;
                (text(&message["content"])?, &choice["finish_reason"], message["refusal"].as_str())
            }
            Self::Responses => {
                let items = reply["output"].as_array()?.iter();
                let answers =
                    items.filter(|item| item["type"] == "message" && item["phase"] != "commentary");
                let mut parts = answers.clone().filter_map(|it| it["content"].as_array()).flatten();
                let reason = match &reply["incomplete_details"]["reason"] {
                    Value::Null => &reply["status"],
                    reason => reason,
                };
                let text = answers.filter_map(|item| text(&item["content"])).collect();
                (text, reason, parts.find_map(|part| part["refusal"].as_str()))
            }
            Self::Messages => (text(reply.get("content")?)?, &reply["stop_reason"], None),
        };
        let finish = match (refusal.filter(|why| !why.is_empty()), reason.as_str().unwrap_or("")) {
            (Some(why), _) | (_, why @ ("content_filter" | "refusal")) => {
                FinishReason::Declined(why.into())
            }
            (
                _,
                "length" | "max_tokens" | "max_output_tokens" | "model_context_window_exceeded",
            ) => FinishReason::Cut,
            (_, why @ ("abort" | "insufficient_system_resource" | "schema_enforcement_failed")) => {
                FinishReason::Unfinished(why.into())
            }
            (_, why) if self == Self::Responses && !matches!(why, "completed" | "") => {
                FinishReason::Unfinished(why.into())
            }
            _ => FinishReason::Complete,
        };
        Some((text, finish))
    }
}

/// The text of a message's content, which is a string or a list of blocks.
fn text(content: &Value) -> Option<String> {
    match content {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        Value::Array(blocks) => {
            let is_text =
                |block: &&Value| block["type"] == "text" || block["type"] == "output_text";
            Some(blocks.iter().filter(is_text).filter_map(|block| block["text"].as_str()).collect())
        }
        _ => None,
    }
}
