//! A model server that refuses what providers document that they refuse.
//!
//! A model answers with the prompt, and parts of its name pick further behaviour: `endless` fills
//! any limit, `o3` lacks `max_tokens`, `codex` has only the Responses API, `deepseek` lacks
//! `json_schema`, `plain` lacks all structured output, and `small-N` has a small context. Every
//! prompt counts 1,000 tokens, of which 600 are cached.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

pub const KEY: &str = "sk-stand-in-key";

/// How servers refuse an output limit above 3,096, and the limit that should come of it.
pub const NO_ROOM: [(&str, u64); 6] = [
    (
        "This model's maximum context length is 4096 tokens. However, you requested 9192 tokens (1000 in the messages, 8192 in the completion).",
        3096,
    ),
    (
        "'max_tokens' or 'max_completion_tokens' is too large: 8192. This model's maximum context length is 4096 tokens and your request has 1000 input tokens (8192 > 4096 - 1000).",
        3096,
    ),
    (
        "This model's maximum context length is 4096 tokens. However, you requested 8192 output tokens and your prompt contains at least 1 input tokens.",
        2007,
    ),
    ("max_tokens=8192 cannot be greater than max_model_len=max_total_tokens=4096.", 2007),
    (
        "max_tokens is too large: 8192. This model supports at most 3000 completion tokens, whereas you provided 8192.",
        3000,
    ),
    ("`inputs` tokens + `max_new_tokens` must be <= 4096.", 2048),
];

pub type Calls = Arc<Mutex<Vec<Value>>>;
type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

/// Its address, and the calls that it has answered.
pub async fn start() -> (String, Calls) {
    let calls = Calls::default();
    let router = Router::new()
        .route("/v1/chat/completions", post(chat))
        .route("/v1/responses", post(respond))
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

fn is(body: &Value, kind: &str) -> bool {
    body["model"].as_str().unwrap().contains(kind)
}

fn has_one_type(node: &Value) -> bool {
    node.get("enum").is_none() || node["type"].is_string()
}

/// OpenAI's rules for a schema.
fn check_format(format: &Value) -> Result<(), (StatusCode, Json<Value>)> {
    demand(format["name"].is_string() && format["schema"]["type"] == "object", 400, "root")?;
    let closed = |node: &Value| {
        node["type"] != "object"
            || node["additionalProperties"] == false
                && node["required"].as_array().map(Vec::len)
                    == node["properties"].as_object().map(|all| all.len())
    };
    demand(format["strict"] == false || every_object(&format["schema"], &closed), 400, "strict")?;
    let plain = |node: &Value| {
        let is_alone = node.as_object().unwrap().len() == 1;
        node["$ref"].as_str().is_none_or(|to| is_alone && to.starts_with("#/$defs/"))
    };
    demand(every_object(&format["schema"], &plain), 400, "$ref cannot have keywords")
}

/// The text, the output tokens, and whether the limit cut it.
fn generate(body: &Value, limit: u64) -> (Value, u64, bool) {
    let prompt = body.get("messages").unwrap_or(&body["input"]).as_array().unwrap().last().unwrap()
        ["content"]
        .clone();
    let cut = is(body, "endless");
    (prompt, if cut { limit } else { 50 }, cut)
}

async fn chat(State(calls): State<Calls>, headers: HeaderMap, Json(body): Json<Value>) -> Answer {
    let key = headers.get("authorization").map_or("", |key| key.to_str().unwrap());
    demand(key == format!("Bearer {KEY}"), 401, &format!("Incorrect API key provided: {key}"))?;
    let unsupported = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
    demand(body["model"] != "o3" || body["max_tokens"].is_null(), 400, unsupported)?;
    let limit = body["max_completion_tokens"].as_u64().or(body["max_tokens"].as_u64()).unwrap_or(0);
    demand(limit > 0, 400, "the limit must be at least 1")?;
    let elsewhere = "This model is only supported in v1/responses and not in v1/chat/completions.";
    demand(!is(&body, "codex"), 404, elsewhere)?;
    for (index, (words, _)) in NO_ROOM.iter().enumerate() {
        demand(!is(&body, &format!("small-{index}")) || limit <= 3096, 400, words)?;
    }
    let (format, unavailable) =
        (&body["response_format"], "This response_format type is unavailable now");
    demand(!is(&body, "deepseek") || format["type"] != "json_schema", 400, unavailable)?;
    demand(!is(&body, "plain") || format.is_null(), 400, unavailable)?;
    format.get("json_schema").map(check_format).transpose()?;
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

async fn respond(State(calls): State<Calls>, Json(body): Json<Value>) -> Answer {
    demand(body.get("messages").is_none(), 400, "Unsupported parameter: 'messages'.")?;
    let limit = body["max_output_tokens"].as_u64().unwrap();
    demand(limit >= 16, 400, "Invalid 'max_output_tokens': Expected a value >= 16")?;
    body["text"].get("format").map(check_format).transpose()?;
    let (text, output, cut) = generate(&body, limit);
    calls.lock().unwrap().push(body);
    let message = |phase: &str, text: Value| json!({ "type": "message", "phase": phase, "content": [{ "type": "output_text", "text": text }] });
    Ok(Json(json!({
        "status": if cut { "incomplete" } else { "completed" },
        "incomplete_details": cut.then(|| json!({ "reason": "max_output_tokens" })),
        "error": null,
        "output": [
            { "type": "reasoning", "summary": [] },
            message("commentary", "Let me see.".into()),
            message("final_answer", text),
        ],
        "usage": {
            "input_tokens": 1000,
            "input_tokens_details": { "cached_tokens": 600, "cache_write_tokens": 0 },
            "output_tokens": output,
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
            && has_one_type(node)
            && ["minimum", "maxLength", "oneOf"].iter().all(|key| node.get(key).is_none())
    };
    let no_format = "This model does not support output_config.format";
    demand(!is(body, "plain") || body["output_config"].is_null(), 400, no_format)?;
    let is_recursive = |(name, definition): (&String, &Value)| {
        !every_object(definition, &|node| node["$ref"] != format!("#/$defs/{name}"))
    };
    let definitions = body["output_config"]["format"]["schema"]["$defs"].as_object();
    demand(!definitions.into_iter().flatten().any(is_recursive), 400, "recursive")?;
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
