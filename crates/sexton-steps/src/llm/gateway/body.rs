//! Reads a command's call, and writes it out again with the few fields that the gateway changes.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use sexton_core::Rates;

use super::Refusal;
use super::bounds::{Bounds, take_media, visit_prompt};
use crate::MaxTokensField;
use crate::llm::dialect::Api;
use crate::llm::request::max_price;

/// The output limit of a capped call that names none. Nearly every model accepts it.
const DEFAULT_LIMIT: u64 = 16_384;
/// OpenAI's Responses API refuses a lower limit.
const LEAST_IN_RESPONSES: u64 = 16;
const LONGEST_MODEL: usize = 200;
/// Every field that some server takes an output limit from. The last is llama.cpp's.
const LIMIT_FIELDS: [&str; 4] =
    ["max_completion_tokens", "max_output_tokens", "max_tokens", "n_predict"];
/// The fields that the routes for counting accept.
const COUNTED_IN_RESPONSES: &[&str] = &[
    "input",
    "instructions",
    "model",
    "parallel_tool_calls",
    "previous_response_id",
    "reasoning",
    "text",
    "tool_choice",
    "tools",
    "truncation",
];
const COUNTED_IN_MESSAGES: &[&str] =
    &["messages", "model", "output_config", "system", "thinking", "tool_choice", "tools"];

/// A route that costs money.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Chat,
    Responses,
    Messages,
    Embeddings,
}

impl Route {
    /// The API whose fields of usage it has.
    pub fn api(self) -> Api {
        match self {
            Self::Chat | Self::Embeddings => Api::Chat,
            Self::Responses => Api::Responses,
            Self::Messages => Api::Messages,
        }
    }
}

pub struct CallBody {
    route: Route,
    /// Each stays as the command wrote it, unless it is replaced.
    fields: BTreeMap<String, Box<RawValue>>,
    pub model: String,
    /// The command's own output limit, for each choice.
    pub limit: Option<u64>,
    pub choices: u64,
    /// The lowest limit with which the provider would take it.
    least_limit: u64,
    pub is_streamed: bool,
    /// The stream will end with a chunk of usage that the command has not asked for.
    pub hides_usage: bool,
    pub bounds: Bounds,
}

fn whole_number(request: &Value, field: &str) -> Result<Option<u64>, Refusal> {
    match &request[field] {
        Value::Null => Ok(None),
        value => match value.as_u64() {
            Some(number) => Ok(Some(number.min(i32::MAX as u64))),
            None => {
                Err(Refusal::invalid(format!("`{field}` must be a whole number, zero or more")))
            }
        },
    }
}

impl CallBody {
    pub fn read(route: Route, text: &Bytes) -> Result<Self, Refusal> {
        let unreadable = |error| Refusal::invalid(format!("the body is no JSON object: {error}"));
        let fields = serde_json::from_slice(text).map_err(unreadable)?;
        let request: Value = serde_json::from_slice(text).map_err(unreadable)?;
        let is_name = |name: &&str| {
            (1..=LONGEST_MODEL).contains(&name.len()) && !name.contains(char::is_control)
        };
        let model = request["model"].as_str().filter(is_name);
        let model = model.ok_or_else(|| Refusal::invalid("`model` must be a model's name"))?.into();
        if request["background"] == true {
            return Err(Refusal::invalid("the usage of a `background` call would never be known"));
        }
        let mut limit = None;
        for field in LIMIT_FIELDS {
            limit = limit.or(whole_number(&request, field)?);
        }
        // Anthropic takes zero as a request only to fill its cache, but Ollama as no limit at all.
        let limit = limit.map(|limit| limit.max((route != Route::Messages).into()));
        let least_limit = match (route, request["thinking"]["budget_tokens"].as_u64()) {
            (Route::Responses, _) => LEAST_IN_RESPONSES,
            (Route::Messages, Some(thinking)) => thinking.saturating_add(1),
            _ => 1,
        };
        let choices = whole_number(&request, "n")?.unwrap_or(1).max(1);
        let is_streamed = request["stream"] == true;
        let hides_usage = is_streamed
            && route == Route::Chat
            && request["stream_options"]["include_usage"] != true;
        let bounds = Bounds::of(route, request, text.len());
        let mut body = Self {
            route,
            fields,
            model,
            limit,
            choices,
            least_limit,
            is_streamed,
            hides_usage,
            bounds,
        };
        if hides_usage {
            body.set_within("stream_options", "include_usage", true.into());
        }
        Ok(body)
    }

    /// The output tokens that it would like over all its choices, and the fewest that are of use.
    pub fn output_tokens(&self) -> (u64, u64) {
        let wanted = self.limit.unwrap_or(DEFAULT_LIMIT).max(1) * self.choices;
        match self.route {
            Route::Embeddings => (0, 0),
            // The usage would not show that a lowered limit had cut one of several choices.
            _ if self.choices > 1 => (wanted, wanted),
            _ => (wanted, self.least_limit),
        }
    }

    fn set(&mut self, field: &str, value: &Value) {
        self.fields.insert(field.into(), to_raw_value(value).expect("it is JSON already"));
    }

    fn get(&self, field: &str) -> Value {
        self.fields
            .get(field)
            .and_then(|it| serde_json::from_str(it.get()).ok())
            .unwrap_or_default()
    }

    fn set_within(&mut self, field: &str, key: &str, value: Value) {
        let mut object = Some(self.get(field)).filter(Value::is_object).unwrap_or_default();
        object[key] = value;
        self.set(field, &object);
    }

    /// Gives it this output limit, and no other.
    pub fn set_limit(&mut self, limit: u64, in_chat: MaxTokensField) {
        self.fields.retain(|field, _| !LIMIT_FIELDS.contains(&field.as_str()));
        self.set(self.route.api().path_and_limit_field(in_chat).1, &limit.into());
    }

    /// Keeps OpenRouter to hosts that charge no more than was reserved, or than the command allows.
    pub fn set_max_price(&mut self, rates: Rates) {
        let (mut prices, own) = (max_price(rates), self.get("provider"));
        for (kind, price) in own["max_price"].as_object().into_iter().flatten() {
            let is_lower = |most| price.as_f64().is_some_and(|price| price < most);
            if prices[kind].as_f64().is_none_or(is_lower) {
                prices[kind] = price.clone();
            }
        }
        self.set_within("provider", "max_price", prices);
    }

    pub fn text(&self) -> String {
        serde_json::to_string(&self.fields).expect("it is JSON already")
    }

    /// The body of a request that counts its input.
    pub fn count_text(&self) -> String {
        let counted = match self.route {
            Route::Responses => COUNTED_IN_RESPONSES,
            Route::Messages => COUNTED_IN_MESSAGES,
            Route::Chat | Route::Embeddings => return self.chat_count_text(),
        };
        let fields = self.fields.iter().filter(|(field, _)| counted.contains(&field.as_str()));
        serde_json::to_string(&BTreeMap::from_iter(fields)).expect("it is JSON already")
    }

    /// No route counts a chat. So its JSON is counted as one message, with its images and files
    /// attached, which comes to a little more than the chat itself.
    fn chat_count_text(&self) -> String {
        let fields = ["messages", "tools", "functions", "response_format"];
        let mut chat = Value::from_iter(fields.map(|field| (field, self.get(field))));
        let mut content = Vec::new();
        visit_prompt(&mut chat, &mut |part| content.extend(take_media(part).map(as_input)));
        content.push(json!({ "type": "input_text", "text": chat.to_string() }));
        json!({ "model": self.model, "input": [{ "role": "user", "content": content }] })
            .to_string()
    }
}

/// Turns an image or a file of a chat into the form of the Responses API.
fn as_input(mut part: Value) -> Value {
    if part["file"].is_object() {
        part = part["file"].take();
        part["type"] = "input_file".into();
    } else if let image @ Value::Object(_) = &part["image_url"] {
        let detail = image["detail"].as_str().unwrap_or("auto");
        part = json!({ "type": "input_image", "image_url": image["url"], "detail": detail });
    }
    part
}
