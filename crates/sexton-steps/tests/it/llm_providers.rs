//! Where providers differ: their errors, their prices, and the forms of request that they take.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::{Value, json};
use sexton_core::{Outcome, Report};
use sexton_steps::{Job, Providers, Stream};
use sexton_workflow::{Cost, Usage};

use crate::harness::*;
use crate::llm::ask;
use crate::model_stand_in;

fn raw(status: u16, body: &Value) -> String {
    format!("HTTP/1.1 {status} x\r\n\r\n{body}")
}

fn saying(message: &str) -> Value {
    json!({ "error": { "message": message } })
}

/// The report of a call that gets this reply. It must not have been repeated.
async fn answered(rig: &Rig, model: &str, reply: String) -> Report {
    let (url, requests) = serve_raw(reply).await;
    let report = rig.execute(ask(&url, model, json!({ "prompt": "hi" }))).await;
    assert_eq!(*requests.lock().unwrap(), 1, "{report:?}");
    report
}

#[tokio::test]
async fn a_busy_provider_is_waited_out_for_as_long_as_it_asks() {
    let rig = Rig::new();
    let delay = json!({ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "41s" });
    let quota = "You exceeded your current quota, please check your plan and billing details.";
    let gemini = json!([{ "error": { "code": 429, "message": quota, "details": [{}, delay] } }]);
    let in_flight = json!({ "limit_source": "openrouter_in_flight_budget" });
    let overloaded = json!({ "error": { "type": "overloaded_error", "message": "Overloaded" } });
    for (reply, seconds, part) in [
        (raw(529, &overloaded), None, "529: Overloaded"),
        ("HTTP/1.1 503 x\r\nretry-after: 9\r\n\r\nbusy".into(), Some(9), "503 Service Unavailable"),
        (raw(429, &gemini), Some(41), "exceeded your current quota"),
        (
            raw(429, &saying("Limit 30000, Used 29000. Please try again in 1m30s.")),
            Some(90),
            "Used",
        ),
        (raw(429, &saying("Please retry in 0.2s.")), Some(1), "429"),
        (raw(200, &json!({ "error": { "code": 429, "message": "upstream" } })), None, "upstream"),
        (raw(200, &overloaded), None, "Overloaded"),
        (raw(402, &json!({ "error": { "message": "held", "metadata": in_flight } })), None, "held"),
    ] {
        let report = answered(&rig, "gpt/any", reply).await;
        let Outcome::RateLimited { retry_after, answer: Some(answer) } = &report.outcome else {
            panic!("{part}: {report:?}");
        };
        assert!(answer.contains(part), "{answer}");
        assert_eq!(*retry_after, seconds.map(SignedDuration::from_secs), "{part}");
        assert_eq!(report.usage, Some(Usage::default()));
    }
}

#[tokio::test]
async fn an_error_that_waiting_cannot_mend_fails_at_once_in_its_own_words_and_is_free() {
    let rig = Rig::new();
    let mut cases = [
        (429, "Request too large for gpt-4o: Limit 30000, Requested 35064.", "model_error"),
        (429, "Quota exceeded for metric: requests, limit: 0, model: pro", "model_error"),
        (400, "Your credit balance is too low to access the Anthropic API.", "out_of_credit"),
        (400, "You have reached your specified workspace API usage limits.", "out_of_credit"),
        (402, "This request requires more credits, or fewer max_tokens.", "out_of_credit"),
        (400, "This model's maximum context length is 4096 tokens. However, you requested 13192 tokens (5000 in the messages, 8192 in the completion).", "model_error"),
        (500, "The server had an error", "model_error"),
    ]
    .map(|(status, words, reason)| (raw(status, &saying(words)), reason, words))
    .to_vec();
    let upstream =
        json!({ "code": 502, "message": "Provider error", "metadata": { "raw": "down" } });
    let choice =
        json!({ "message": { "content": "Half" }, "finish_reason": "error", "error": upstream });
    cases.extend([
        (raw(200, &json!({ "error": upstream })), "model_error", "Provider error: down"),
        (raw(200, &json!({ "choices": [choice] })), "model_error", "Provider error: down"),
        (raw(200, &json!({ "error": { "code": 402, "message": "Pay" } })), "out_of_credit", "Pay"),
        ("HTTP/1.1 429 x\r\nx-should-retry: false\r\n\r\nnever".into(), "model_error", "never"),
    ]);
    for (reply, reason, words) in cases {
        let report = answered(&rig, "gpt/gpt-5-mini", reply).await;
        assert_failed(&report, reason, words);
        assert_eq!(report.usage, Some(Usage::default()), "{words}");
    }

    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 3 });
    let billed = raw(200, &json!({ "choices": [choice], "usage": usage }));
    assert_eq!(answered(&rig, "gpt/any", billed).await.usage.unwrap().output_tokens, 3);
}

#[tokio::test]
async fn a_limit_that_a_budget_has_made_too_low_to_answer_in_ends_the_run() {
    let rig = Rig::new();
    let words = "Could not finish the message. Please try again with higher max_tokens.";
    assert_failed(&answered(&rig, "gpt/any", raw(400, &saying(words))).await, "model_error", words);
    *rig.link.affordable.lock().unwrap() = Some(3);
    let report = answered(&rig, "gpt/any", raw(400, &saying(words))).await;
    assert_eq!(report.outcome, Outcome::OverBudget);
}

#[tokio::test]
async fn a_reply_that_was_broken_off_is_never_passed_on() {
    let choice = json!({ "message": { "content": "Half" }, "finish_reason": "insufficient_system_resource" });
    let report = answered(&Rig::new(), "gpt/any", raw(200, &json!({ "choices": [choice] }))).await;
    assert_failed(&report, "bad_reply", "did not finish its reply: insufficient_system_resource");
}

#[tokio::test]
async fn the_cost_follows_the_model_that_answered_and_what_a_router_has_charged() {
    let rig = Rig::new();
    let byok =
        json!({ "cost": 0.5, "is_byok": true, "cost_details": { "upstream_inference_cost": 2 } });
    // A hundred thousand tokens in, and as many out.
    for (asked, served, mut usage, dollars) in [
        ("gpt/gpt-4o", "gpt-4o-2024-05-13", json!({}), 2.0),
        ("gpt/an-alias", "gpt-5-mini-2025-08-07", json!({}), 0.225),
        ("gpt/an-alias", "claude-haiku-4-5", json!({}), 0.6),
        ("gpt/gpt-5-mini", "unlisted", json!({}), 0.225),
        ("gpt/tiny", "gpt-5-mini", json!({ "cost": 9 }), 0.00000011),
        ("gpt/openai/gpt-5-mini:nitro", "", json!({}), 0.225),
        ("gpt/anthropic/claude-haiku-4.5", "anthropic/claude-4.5-haiku-20251001", json!({}), 0.6),
        ("openrouter/openai/gpt-oss-20b", "", json!({}), 0.017),
        ("gpt/openai/gpt-oss-20b", "", json!({}), 0.0),
        ("openrouter/qwen/qwen2.5-vl-72b-instruct:free", "", json!({}), 0.0),
        ("openrouter/openrouter/auto", "new/model", json!({ "cost": 0.95 }), 0.95),
        ("openrouter/openai/gpt-5-mini", "", byok, 2.5),
        ("gpt/gpt-5-mini", "", json!({ "cost": 700 }), 0.225),
    ] {
        (usage["prompt_tokens"], usage["completion_tokens"]) = (100_000.into(), 100_000.into());
        let choices = json!([{ "message": { "content": "ok" } }]);
        let reply = json!({ "model": served, "choices": choices, "usage": usage, "error": null });
        let report = answered(&rig, asked, raw(200, &reply)).await;
        assert_eq!(report.usage.map(|usage| usage.cost), Cost::from_dollars(dollars), "{asked}");
        let rates = rig.link.calls.lock().unwrap().remove(0).rates;
        let unpriced = ["gpt/an-alias", "gpt/openai/gpt-oss-20b", "openrouter/openrouter/auto"];
        assert_eq!(rates.is_none(), unpriced.contains(&asked), "{asked}");
    }
}

#[tokio::test]
async fn under_a_cost_cap_openrouter_may_charge_no_more_than_was_reserved() {
    let (url, calls) = model_stand_in::start().await;
    let rig = Rig::new();
    let reserved = json!({ "max_price": { "prompt": 0.25, "completion": 2.0, "request": 0 } });
    for (model, caps_cost, sent) in [
        ("openrouter/openai/gpt-5-mini", true, reserved),
        ("openrouter/openai/gpt-5-mini", false, Value::Null),
        ("gpt/gpt-5-mini", true, Value::Null),
    ] {
        *rig.link.caps_cost.lock().unwrap() = caps_cost;
        rig.execute(ask(&url, model, json!({ "prompt": "hi" }))).await;
        assert_eq!(calls.lock().unwrap().remove(0)["provider"], sent, "{model}");
    }

    let refusal = raw(404, &saying("No endpoints found that satisfy the max price"));
    let report = answered(&rig, "openrouter/openai/gpt-5-mini", refusal).await;
    assert_eq!(report.usage, Some(Usage::default()));
    assert_failed(&report, "model_error", "give the model a higher price");

    // The core refuses a call that has no rates, if its cost is capped.
    rig.execute(ask(&url, "openrouter/openai/gpt-5-mini:online", json!({ "prompt": "hi" }))).await;
    assert_eq!(rig.link.calls.lock().unwrap().pop().unwrap().rates, None);
}

#[tokio::test]
async fn keeping_a_newer_model_in_one_region_costs_a_tenth_more() {
    let at = |url| json!({ "kind": "openai", "base_url": url });
    let providers = json!({
        "eu": at("https://eu.api.openai.com/v1"),
        "global": at("https://api.openai.com/v1"),
        "routed": at("https://openrouter.ai/api/v1"),
    });
    let providers: Providers = serde_json::from_value(providers).unwrap();
    for (provider, model, output) in [
        ("eu", "gpt-5.4", 16.5),
        ("eu", "gpt-5-mini", 2.0),
        ("global", "gpt-5.4", 15.0),
        ("routed", "openai/gpt-oss-20b", 0.14),
    ] {
        let prices = providers.built_in_prices(provider);
        let (_, price) = prices.iter().find(|(name, _)| *name == model).unwrap();
        assert_eq!(price.output, output, "{provider}/{model}");
    }

    let rig = Rig::new();
    for (region, dollars) in [("global", 0.018), ("us", 0.0198)] {
        let usage = json!({ "input_tokens": 1000, "output_tokens": 1000, "inference_geo": region });
        let reply = json!({ "content": [{ "type": "text", "text": "ok" }], "usage": usage });
        let (url, _) = serve_raw(raw(200, &reply)).await;
        let job = ask(&url, "claude/claude-sonnet-4-6", json!({ "prompt": "hi" }));
        assert_eq!(rig.execute(job).await.usage.map(|it| it.cost), Cost::from_dollars(dollars));
    }
}

#[tokio::test]
async fn a_model_that_has_only_the_responses_api_is_called_through_it() {
    let ((url, calls), rig) = (model_stand_in::start().await, Rig::new());
    let schema = json!({ "type": "array", "items": { "type": "integer" } });
    let llm = json!({ "system": "Be brief.", "prompt": r#"{"value": [1]}"#, "schema": schema });
    let report = rig.execute(ask(&url, "gpt/gpt-5-codex", llm)).await;
    // 400 fresh at 1.25, 600 cached at 0.125 and 50 out at 10.
    let usage = Usage { input_tokens: 1000, output_tokens: 50, cost: Cost(1_075_000) };
    assert_eq!((report.usage, output(report)), (Some(usage), json!([1])));
    let sent = calls.lock().unwrap().remove(0);
    assert_eq!((&sent["max_output_tokens"], &sent["store"]), (&json!(8192), &json!(false)));
    assert_eq!(sent["text"]["format"]["strict"], true);
    assert!(sent["input"][0]["content"].as_str().unwrap().starts_with("Be brief."));

    let job = ask(&url, "gpt/endless-codex", json!({ "prompt": "go on" }));
    assert_failed(&rig.execute(job.clone()).await, "reply_cut", "raise `max_output_tokens`");
    for (affordable, used) in [(30, 30), (15, 0)] {
        *rig.link.affordable.lock().unwrap() = Some(affordable);
        let report = rig.execute(job.clone()).await;
        assert_eq!(
            (report.outcome, report.usage.unwrap().output_tokens),
            (Outcome::OverBudget, used)
        );
    }
}

#[tokio::test]
async fn an_output_limit_that_the_model_has_no_room_for_is_lowered() {
    let ((url, calls), rig) = (model_stand_in::start().await, Rig::new());
    for (index, (_, expected)) in model_stand_in::NO_ROOM.iter().enumerate() {
        let report =
            rig.execute(ask(&url, &format!("gpt/small-{index}"), json!({ "prompt": "hi" })));
        assert_eq!(output(report.await), "hi");
        assert_eq!(calls.lock().unwrap().remove(0)["max_tokens"], *expected, "{index}");
    }
    assert!(rig.link.text(Stream::System).contains("Asking again with an output limit of 3096."));
    let report = rig.execute(ask(&url, "gpt/endless-small-0", json!({ "prompt": "hi" }))).await;
    assert_failed(&report, "reply_cut", "refused a higher limit");
}

#[tokio::test]
async fn a_server_without_structured_output_gets_the_schema_in_the_prompt() {
    let ((url, calls), rig) = (model_stand_in::start().await, Rig::new());
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    for (model, format) in [
        ("gpt/deepseek-chat", json!({ "type": "json_object" })),
        ("gpt/plain", Value::Null),
        ("claude/plain", Value::Null),
    ] {
        let job = |prompt| ask(&url, model, json!({ "prompt": prompt, "schema": schema }));
        assert_eq!(output(rig.execute(job(r#"{"n": 1}"#)).await), json!({ "n": 1 }));
        assert_failed(&rig.execute(job(r#"{"n": "x"}"#)).await, "bad_reply", "does not fit");
        let sent = calls.lock().unwrap().pop().unwrap();
        assert_eq!((&sent["response_format"], &sent["output_config"]), (&format, &Value::Null));
        assert!(sent.to_string().contains("fits this JSON Schema"));
    }
}

#[tokio::test]
async fn schemas_as_pydantic_and_zod_write_them_are_sent_in_forms_that_providers_take() {
    let ((url, calls), rig) = (model_stand_in::start().await, Rig::new());
    let object = |properties: Value| {
        let required: Vec<_> = properties.as_object().unwrap().keys().collect();
        json!({ "type": "object", "properties": properties, "required": required })
    };
    let with = |mut schema: Value, definitions: Value| {
        schema["$defs"] = definitions;
        schema
    };
    let level = json!({ "Level": { "enum": ["low", "high"], "title": "Level", "type": "string" } });
    let described = object(json!({
        "a": { "$ref": "#/$defs/Level", "description": "How bad" },
        "b": { "allOf": [{ "$ref": "#/$defs/Level" }], "description": "How soon" },
    }));
    let nullable = object(json!({
        "a": { "type": ["string", "null"], "enum": ["x", null] },
        "b": { "enum": ["x", 1] },
    }));
    let repeated = object(json!({ "a": { "type": "string" }, "b": { "$ref": "#/properties/a" } }));
    let node = object(json!({
        "value": { "type": "integer" },
        "next": { "anyOf": [{ "$ref": "#/$defs/Node" }, { "type": "null" }] },
    }));
    let recursive = with(json!({ "$ref": "#/$defs/Node" }), json!({ "Node": node }));
    let tree = object(json!({ "kids": { "type": "array", "items": { "$ref": "#" } } }));
    let nested = json!({ "type": "array", "items": { "$ref": "#" } });
    for (schema, reply, is_recursive) in [
        (with(described, level), json!({ "a": "low", "b": "high" }), false),
        (nullable, json!({ "a": null, "b": 1 }), false),
        (repeated, json!({ "a": "x", "b": "y" }), false),
        (recursive, json!({ "value": 1, "next": { "value": 2, "next": null } }), true),
        (tree, json!({ "kids": [{ "kids": [] }] }), true),
        (nested, json!([[], [[]]]), true),
    ] {
        let wrapped = if reply.is_array() { json!({ "value": reply }) } else { reply.clone() };
        for (model, said) in [("gpt/any", &wrapped), ("claude/any", &reply)] {
            let llm = json!({ "prompt": said.to_string().replace("}}", "} }"), "schema": schema });
            assert_eq!(output(rig.execute(ask(&url, model, llm)).await), reply, "{schema}");
        }
        let [openai, anthropic] = &std::mem::take(&mut *calls.lock().unwrap())[..] else {
            panic!()
        };
        let format = &openai["response_format"]["json_schema"];
        assert_eq!(format["strict"], true, "{format}");
        sexton_workflow::validate(&format["schema"], &wrapped).unwrap();
        assert_eq!(format.to_string().contains("How bad"), schema.to_string().contains("How bad"));
        match &anthropic["output_config"]["format"]["schema"] {
            Value::Null => assert!(is_recursive, "{schema}"),
            sent => sexton_workflow::validate(sent, &reply).unwrap(),
        }
    }
    assert!(!rig.link.text(Stream::System).contains("Asking again"));
}

#[tokio::test]
async fn an_enum_value_in_another_letter_case_gets_the_schemas_spelling() {
    let ((url, _), rig) = (model_stand_in::start().await, Rig::new());
    let schema = json!({
        "type": "object",
        "properties": {
            "topics": { "type": "array", "items": { "anyOf": [{ "$ref": "#/$defs/T" }, { "type": "null" }] } },
            "kind": { "const": "bug report" },
            "note": { "anyOf": [{ "$ref": "#/$defs/T" }, { "type": "string" }] },
        },
        "$defs": { "T": { "type": "string", "enum": ["Topic one", "it", "IT"] } },
    });
    let reply = async |text: &str| {
        rig.execute(ask(&url, "claude/any", json!({ "prompt": text, "schema": schema }))).await
    };
    let said =
        r#"{"topics": ["Topic One", "IT", null], "kind": "Bug Report", "note": "TOPIC ONE"}"#;
    assert_eq!(
        output(reply(said).await),
        json!({ "topics": ["Topic one", "IT", null], "kind": "bug report", "note": "TOPIC ONE" })
    );
    assert_failed(&reply(r#"{"topics": ["It"]}"#).await, "bad_reply", "does not fit");
}

#[tokio::test]
async fn credentials_in_an_address_are_sent_but_never_shown() {
    let echo = |status| {
        axum::Router::new().fallback(move |request: axum::extract::Request| async move {
            let basic = request.headers()["authorization"].to_str().unwrap();
            (status, format!("no {} for {basic}, ana-user, p@ss-word", request.uri()))
        })
    };
    use axum::http::StatusCode as Status;
    for status in [Status::NOT_FOUND, Status::TOO_MANY_REQUESTS, Status::OK] {
        let url = serve(echo(status)).await.replace("//", "//ana-user:p%40ss-word@");
        let url = format!("{url}/v1?api-version=7&key=query-secret");
        let providers = json!({ "p": { "kind": "openai", "base_url": url } });
        let providers: Arc<Providers> = Arc::new(serde_json::from_value(providers).unwrap());
        let job = Job { providers: providers.clone(), ..ask("", "p/m", json!({ "prompt": "hi" })) };
        let shown = format!("{:?} {}", Rig::new().execute(job).await, json!(providers.views()));
        assert!(shown.contains("completions?api-version=7&key=*** for Basic ***"), "{shown}");
        assert!(["secret", "ana-user", "ss-word"].iter().all(|it| !shown.contains(it)), "{shown}");
    }
}
