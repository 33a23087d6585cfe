//! A model server that refuses what OpenAI and Anthropic document that they refuse.
//!
//! The model's name picks its behaviour: `endless` fills any limit, `o3` lacks `max_tokens`, and
//! others answer with the prompt. Every prompt counts 1,000 tokens, of which 600 are cached.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

pub const KEY: &str = "sk-stand-in-key";

pub type Calls = Arc<Mutex<Vec<Value>>>;
type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

/// Its address, and the calls that it has answered.
pub async fn start() -> (String, Calls) {
    let calls = Calls::default();
    let router = Router::new()
        .route("/v1/chat/completions", post(chat))
        .route("/v1/responses/input_tokens", post(count_response))
        .route("/v1/messages", post(messages))
        .route("/v1/messages/count_tokens", post(count_messages));
    (crate::harness::serve(router.with_state(calls.clone())).await, calls)
}

fn demand(holds: bool, status: u16, message: &str) -> Result<(), (StatusCode, Json<Value>)> {
    let error = json!({ "error": { "type": "invalid_request_error", "message": message } });
    holds.then_some(()).ok_or((StatusCode::from_u16(status).unwrap(), Json(error)))
}

fn every_object(value: &Value, holds: &impl Fn(&Value) -> bool) -> bool {
    match value {
        Value::Object(fields) => {
            holds(value) && fields.values().all(|inner| every_object(inner, holds))
        }
        Value::Array(items) => items.iter().all(|inner| every_object(inner, holds)),
        _ => true,
    }
}

/// The text, the output tokens, and whether the limit cut it.
fn generate(body: &Value, limit: u64) -> (Value, u64, bool) {
    let prompt = body["messages"].as_array().unwrap().last().unwrap()["content"].clone();
    let cut = body["model"] == "endless";
    (prompt, if cut { limit } else { 50 }, cut)
}

async fn chat(State(calls): State<Calls>, headers: HeaderMap, Json(body): Json<Value>) -> Answer {
    let key = headers.get("authorization").map_or("", |key| key.to_str().unwrap());
    demand(key == format!("Bearer {KEY}"), 401, &format!("Incorrect API key provided: {key}"))?;
    let unsupported = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
    demand(body["model"] != "o3" || body["max_tokens"].is_null(), 400, unsupported)?;
    let limit = body["max_completion_tokens"].as_u64().or(body["max_tokens"].as_u64()).unwrap_or(0);
    demand(limit > 0, 400, "the limit must be at least 1")?;
    if let Some(format) = body["response_format"].get("json_schema") {
        demand(format["name"].is_string() && format["schema"]["type"] == "object", 400, "root")?;
        let closed = |node: &Value| {
            node["type"] != "object"
                || node["additionalProperties"] == false
                    && node["required"].as_array().map(Vec::len)
                        == node["properties"].as_object().map(|all| all.len())
        };
        demand(
            format["strict"] == false || every_object(&format["schema"], &closed),
            400,
            "strict",
        )?;
    }
    let (text, output, cut) = generate(&body, limit);
    calls.lock().unwrap().push(body);
    Ok(Json(json!({
        "choices": [{
            "message": { "role": "assistant", "content": text, "refusal": null },
            "finish_reason": if cut { "length" } else { "stop" },
        }],
        "usage": {
            "prompt_tokens": 1000,
            "prompt_tokens_details": { "cached_tokens": 600 },
            "completion_tokens": output,
            "completion_tokens_details": { "reasoning_tokens": output / 2 },
            "total_tokens": 1000 + output,
        },
    })))
}

async fn count_response(Json(body): Json<Value>) -> Answer {
    demand(body["input"].is_array() && body.get("messages").is_none(), 400, "input")?;
    Ok(Json(json!({ "object": "response.input_tokens", "input_tokens": 1000 })))
}

fn check_messages(headers: &HeaderMap, body: &Value) -> Result<(), (StatusCode, Json<Value>)> {
    demand(headers.get("x-api-key").is_some_and(|key| key == KEY), 401, "invalid x-api-key")?;
    demand(headers.get("anthropic-version").is_some_and(|it| it == "2023-06-01"), 400, "version")?;
    demand(body["messages"][0]["role"] == "user", 400, "unexpected role")?;
    let supported = |node: &Value| {
        (node["type"] != "object" || node["additionalProperties"] == false)
            && ["minimum", "maxLength", "oneOf"].iter().all(|key| node.get(key).is_none())
    };
    demand(every_object(&body["output_config"], &supported), 400, "unsupported schema")
}

async fn count_messages(headers: HeaderMap, Json(body): Json<Value>) -> Answer {
    check_messages(&headers, &body)?;
    demand(body.get("max_tokens").is_none(), 400, "max_tokens: Extra inputs are not permitted")?;
    Ok(Json(json!({ "input_tokens": 1000 })))
}

async fn messages(
    State(calls): State<Calls>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Answer {
    check_messages(&headers, &body)?;
    let limit = body["max_tokens"].as_u64().unwrap_or(0);
    demand(limit > 0, 400, "max_tokens: Field required")?;
    let (text, output, cut) = generate(&body, limit);
    calls.lock().unwrap().push(body);
    Ok(Json(json!({
        "content": [{ "type": "thinking", "thinking": "Hmm." }, { "type": "text", "text": text }],
        "stop_reason": if cut { "max_tokens" } else { "end_turn" },
        "usage": {
            "input_tokens": 300,
            "cache_creation_input_tokens": 100,
            "cache_read_input_tokens": 600,
            "output_tokens": output,
            "output_tokens_details": { "thinking_tokens": output / 2 },
        },
    })))
}
