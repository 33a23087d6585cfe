//! Finds the most input that a command's call can have, and what in it has no known bound.

use serde_json::Value;
use sexton_net::one_line;

use super::body::Route;

/// What a chat template adds to a prompt, in tokens.
const TEMPLATE: u64 = 80;
/// What a provider adds to explain tools or a schema.
const INSTRUCTIONS: u64 = 1024;
/// The definition that a provider adds for one of its own kinds of tool.
const BUILT_IN_TOOL: u64 = 8192;

/// Fields that bring in input which the request does not show, or have the model sample more than
/// its limit covers.
const UNBOUNDED_FIELDS: [&str; 14] = [
    "best_of",
    "compaction",
    "container",
    "conversation",
    "fallbacks",
    "mcp_servers",
    "models",
    "n_cmpl",
    "plugins",
    "prediction",
    "preset",
    "resumption",
    "thread",
    "web_search_options",
];
/// The provider's kinds of tool that the command itself executes, by how their types begin.
const CLIENT_TOOLS: [&str; 7] = [
    "apply_patch",
    "bash_2",
    "browser_toolset",
    "computer",
    "local_shell",
    "memory_",
    "text_editor_",
];

pub struct Bounds {
    /// The input's tokens, unless `hidden` or `unbounded` is set. A byte is at most one token.
    pub input_tokens: u64,
    pub has_images: bool,
    /// Input that only the provider can count. This and the next two name a part of the request.
    pub hidden: Option<String>,
    /// What no count could bound.
    pub unbounded: Option<String>,
    /// What is billed beyond the model's prices.
    pub surcharge: Option<String>,
    pub has_hour_cache: bool,
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn kind(value: &Value) -> &str {
    value["type"].as_str().unwrap_or_default()
}

impl Bounds {
    /// `request` is an object, whose text has `bytes` bytes.
    pub fn of(route: Route, mut request: Value, bytes: usize) -> Self {
        let mut media = Vec::new();
        let mut has_hour_cache = items(&request["tools"]).chain([&request]).any(is_cached_an_hour);
        visit_prompt(&mut request, &mut |part| {
            has_hour_cache |= is_cached_an_hour(part);
            media.extend(take_media(part));
        });
        let images = media.iter().filter(|part| is_image(part)).count() as u64;
        let text = bytes.saturating_sub(media.iter().map(|part| part.to_string().len()).sum());
        let attached = media.iter().find(|part| !is_image(part));
        let hidden = attached.map(|part| format!("an input of type `{}`", kind(part)));
        let earlier = is_set(&request["previous_response_id"]);
        Self {
            input_tokens: text as u64 + added(route, &request) + images * image(route, &request),
            has_images: images > 0,
            hidden: hidden.or(earlier.then(|| "`previous_response_id`".into())),
            unbounded: unbounded(&request),
            surcharge: surcharge(&request, &media),
            has_hour_cache,
        }
    }
}

/// Calls `visit` for each message, item and block of a prompt, but not for a tool's arguments.
pub fn visit_prompt(request: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    fn within(value: &mut Value, keys: [&str; 3], visit: &mut impl FnMut(&mut Value)) {
        for key in keys {
            let parts = match value.get_mut(key) {
                Some(Value::Array(parts)) => &mut parts[..],
                Some(part) => std::slice::from_mut(part),
                None => continue,
            };
            for part in parts.iter_mut().filter(|part| part.is_object()) {
                visit(part);
                within(part, ["content", "output", "source"], visit);
            }
        }
    }
    within(request, ["messages", "input", "system"], visit);
}

fn is_image(part: &Value) -> bool {
    matches!(kind(part), "image" | "image_url" | "input_image" | "computer_screenshot")
}

/// Takes out a part whose tokens do not follow from its bytes.
pub fn take_media(part: &mut Value) -> Option<Value> {
    let is_media = match kind(part) {
        "file" | "input_file" | "container_upload" | "item_reference" => true,
        "input_audio" | "audio_url" | "input_video" | "video_url" => true,
        "document" => !matches!(kind(&part["source"]), "text" | "content"),
        // The provider has kept the text of this one.
        "reasoning" => !is_set(&part["encrypted_content"]) && !is_set(&part["content"]),
        // A reference to a stored item may leave out its type.
        "" if is_set(&part["id"]) && part["role"].is_null() => {
            part["type"] = "item_reference".into();
            true
        }
        _ => is_image(part),
    };
    is_media.then(|| part.take())
}

fn is_cached_an_hour(part: &Value) -> bool {
    part["cache_control"]["ttl"].as_str().is_some_and(|ttl| ttl != "5m")
}

/// The tokens that are allowed for an image which the provider has not counted.
fn image(route: Route, request: &Value) -> u64 {
    match request["model"].as_str().unwrap_or_default() {
        _ if route == Route::Messages => 5_000,
        // Its tokens are cheap, so OpenAI bills an image as 33 times as many.
        model if model.contains("gpt-4o-mini") => 50_000,
        _ => 16_384,
    }
}

fn is_own_tool(tool: &Value) -> bool {
    matches!(kind(tool), "" | "function" | "custom" | "namespace")
}

/// The tokens that the provider adds to what the request holds.
fn added(route: Route, request: &Value) -> u64 {
    if route == Route::Embeddings {
        return 0;
    }
    let formats = [&request["text"]["format"], &request["output_config"]["format"]];
    let fields =
        ["tools", "functions", "response_format", "output_format"].map(|key| &request[key]);
    let instructions = if fields.into_iter().chain(formats).any(is_set) { INSTRUCTIONS } else { 0 };
    let built_in = items(&request["tools"]).filter(|tool| !is_own_tool(tool)).count() as u64;
    TEMPLATE + instructions + built_in * BUILT_IN_TOOL
}

fn unbounded(request: &Value) -> Option<String> {
    let is_hosted = |tool: &&Value| match kind(tool) {
        "shell" => !matches!(kind(&tool["environment"]), "" | "local"),
        kind => !is_own_tool(tool) && !CLIENT_TOOLS.iter().any(|start| kind.starts_with(start)),
    };
    if let Some(tool) = items(&request["tools"]).find(is_hosted) {
        return Some(format!("the tool `{}`, which the provider runs", one_line(kind(tool), 60)));
    }
    let edits = &request["context_management"];
    let compacts =
        items(edits).chain(items(&edits["edits"])).any(|it| kind(it).contains("compact"));
    let field = UNBOUNDED_FIELDS.into_iter().find(|field| is_set(&request[field]));
    let field = field.or(request["prompt"].is_object().then_some("prompt"));
    field.or(compacts.then_some("context_management")).map(|field| format!("`{field}`"))
}

fn surcharge(request: &Value, media: &[Value]) -> Option<String> {
    let unusual = |field: &str, value: &Value, usual: &[&str]| {
        let value = value.as_str().filter(|value| !usual.contains(value))?;
        Some(format!("`{field}: {}`", one_line(value, 60)))
    };
    let is_search = request["model"].as_str().is_some_and(|model| model.contains("-search"));
    let is_recording = |part: &&Value| kind(part).contains("audio") || kind(part).contains("video");
    unusual("service_tier", &request["service_tier"], &["auto", "default", "flex", "standard_only"])
        .or_else(|| unusual("speed", &request["speed"], &["standard"]))
        .or_else(|| unusual("ttl", &request["prompt_cache_options"]["ttl"], &["30m"]))
        .or_else(|| {
            items(&request["modalities"]).find_map(|it| unusual("modalities", it, &["text"]))
        })
        .or_else(|| media.iter().find(is_recording).map(|_| "audio or video".into()))
        .or_else(|| is_search.then(|| "a model that searches the web".into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn bounds(request: Value) -> Bounds {
        let bytes = request.to_string().len();
        Bounds::of(Route::Messages, request, bytes)
    }

    fn saying(part: Value) -> Value {
        json!({ "messages": [{ "role": "user", "content": [part] }] })
    }

    #[test]
    fn an_image_counts_as_an_image_wherever_it_is_and_only_if_it_is_one() {
        let image = json!({ "type": "image", "source": { "data": "A".repeat(100_000) } });
        for (part, expected) in [
            (image.clone(), 5_000),
            (json!({ "type": "tool_result", "content": [image] }), 5_000),
            (json!({ "type": "tool_use", "input": image }), 100_000),
        ] {
            let tokens = bounds(saying(part)).input_tokens;
            assert!((expected..expected + 300).contains(&tokens), "{tokens}, not {expected}");
        }
    }

    #[test]
    fn what_has_no_bound_is_named() {
        let tool = |kind| json!({ "tools": [{ "type": kind }] });
        let document = |kind| saying(json!({ "type": "document", "source": { "type": kind } }));
        let edit = |kind| json!({ "context_management": { "edits": [{ "type": kind }] } });
        for (request, expected) in [
            (tool("function"), ""),
            (tool("bash_20250124"), ""),
            (tool("web_search_20250305"), "unbounded the tool `web_search_20250305`"),
            (tool("a_tool_of_next_year"), "unbounded the tool"),
            (document("text"), ""),
            (document("url"), "hidden an input of type `document`"),
            (edit("clear_tool_uses_20250919"), ""),
            (edit("compact_20260112"), "unbounded `context_management`"),
            (json!({ "previous_response_id": "r" }), "hidden `previous_response_id`"),
            (json!({ "input": [{ "id": "msg_1" }] }), "hidden an input of type `item_reference`"),
            (json!({ "service_tier": "flex", "plugins": [], "prediction": null }), ""),
            (json!({ "service_tier": "priority" }), "surcharge `service_tier: priority`"),
            (json!({ "modalities": ["text", "audio"] }), "surcharge `modalities: audio`"),
        ] {
            let Bounds { hidden, unbounded, surcharge, .. } = bounds(request.clone());
            let found = [("hidden", hidden), ("unbounded", unbounded), ("surcharge", surcharge)];
            let found = found.into_iter().find_map(|(how, what)| Some(format!("{how} {}", what?)));
            let found = found.unwrap_or_default();
            assert!(found.starts_with(expected), "{request}: {found}");
            assert_eq!(found.is_empty(), expected.is_empty(), "{request}: {found}");
        }
    }
}
