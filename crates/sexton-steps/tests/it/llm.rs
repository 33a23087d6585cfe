use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::{Value, json};
use sexton_core::{Outcome, Rates};
use sexton_steps::{Job, Provider, Providers, Stream};
use sexton_workflow::{Cost, Usage};

use crate::harness::*;
use crate::model_stand_in::{self, KEY};

/// A step that calls `model` on a provider of either dialect, `gpt` or `claude`, at `url`.
pub fn ask(url: &str, model: &str, llm: Value) -> Job {
    let prices = json!({ "tiny": { "input": 0.0000011, "output": 0 } });
    let providers = json!({
        "gpt": { "kind": "openai", "base_url": format!("{url}/v1/"), "api_key": KEY, "prices": prices },
        "counting": { "kind": "openai", "base_url": url, "api_key": KEY, "count_tokens": true },
        "claude": { "kind": "anthropic", "base_url": url, "api_key": KEY },
        "openrouter": { "kind": "openai", "base_url": url, "api_key": KEY },
        "wrong": { "kind": "openai", "base_url": url, "api_key": "sk-revoked-key" },
    });
    let providers = Arc::new(serde_json::from_value(providers).unwrap());
    Job { model: Some(model.into()), providers, ..job(json!({ "kind": { "llm": llm } })) }
}

fn dollars(amount: f64) -> Cost {
    Cost::from_dollars(amount).unwrap()
}

#[tokio::test]
async fn a_call_is_reserved_at_its_worst_and_settled_as_its_provider_bills_it() {
    let (url, calls) = model_stand_in::start().await;
    let llm =
        json!({ "prompt": "Run {{ run.id }}", "system": "Be brief.", "max_output_tokens": 400 });
    for (model, reserved, rates, cost) in [
        // 400 fresh at 0.25, 600 cached at 0.025 and 50 out at 2.
        ("gpt/gpt-5-mini-2025-08-07", 5 + 9 + 80, Some((0.25, 2.0)), Cost(215_000)),
        ("counting/gpt-5-mini", 1028, Some((0.25, 2.0)), Cost(215_000)),
        // 300 fresh at 1, 100 written at 1.25, 600 read at 0.1 and 50 out at 5.
        ("claude/claude-haiku-4-5", 1028, Some((1.25, 5.0)), Cost(735_000)),
        ("gpt/tiny", 94, Some((0.0000011, 0.0)), Cost(2)),
        ("gpt/org/unpriced", 94, None, Cost(0)),
    ] {
        let rig = Rig::new();
        let report = rig.execute(ask(&url, model, llm.clone())).await;
        assert_eq!(
            report.usage,
            Some(Usage { input_tokens: 1000, output_tokens: 50, cost }),
            "{model}"
        );
        assert_eq!(output(report), "Run 7");
        let call = rig.link.calls.lock().unwrap().remove(0);
        let rates =
            rates.map(|(input, output)| Rates { input: dollars(input), output: dollars(output) });
        assert_eq!(
            (&*call.model, call.input_tokens, call.output_tokens, call.rates),
            (model, reserved, 400, rates)
        );
        let sent = calls.lock().unwrap().remove(0);
        assert_eq!(
            (&sent["model"], &sent["max_tokens"]),
            (&json!(model.split_once('/').unwrap().1), &json!(400))
        );
        assert!(sent.to_string().contains("Be brief."));
    }
}

#[tokio::test]
async fn the_granted_limit_is_sent_and_a_cut_reply_is_never_passed_on() {
    let (url, calls) = model_stand_in::start().await;
    for model in ["gpt/endless", "claude/endless"] {
        let rig = Rig::new();
        let job = ask(&url, model, json!({ "prompt": "go on", "max_output_tokens": 400 }));
        assert_failed(
            &rig.execute(job.clone()).await,
            "reply_cut",
            "400 tokens; raise `max_output_tokens`",
        );
        *rig.link.affordable.lock().unwrap() = Some(30);
        let report = rig.execute(job.clone()).await;
        assert_eq!(
            (report.outcome, report.usage.unwrap().output_tokens),
            (Outcome::OverBudget, 30)
        );
        calls.lock().unwrap().clear();
        *rig.link.affordable.lock().unwrap() = Some(0);
        let report = rig.execute(job).await;
        assert_eq!((report.outcome, report.usage), (Outcome::Stopped, Some(Usage::default())));
        assert!(calls.lock().unwrap().is_empty());
    }
}

#[tokio::test]
async fn the_steps_own_model_wins_and_gets_the_limit_field_that_it_takes() {
    let (url, calls) = model_stand_in::start().await;
    let job = ask(&url, "claude/other", json!({ "prompt": "hi", "model": "gpt/o3" }));
    assert_eq!(output(Rig::new().execute(job).await), "hi");
    assert_eq!(calls.lock().unwrap()[0]["max_completion_tokens"], 8192);
}

#[tokio::test]
async fn a_structured_reply_is_held_to_the_steps_schema() {
    let ((url, calls), rig) = (model_stand_in::start().await, Rig::new());
    let properties = json!({ "n": { "type": "integer", "minimum": 1 } });
    let optional = json!({ "type": "object", "properties": properties });
    let required = json!({ "type": "object", "properties": properties, "required": ["n"] });
    let list = json!({ "type": "array", "items": required });
    let reply = async |model, schema: &Value, text: &str| {
        rig.execute(ask(&url, model, json!({ "prompt": text, "schema": schema }))).await
    };
    for model in ["claude/any", "gpt/any"] {
        for schema in [&json!({ "type": "object" }), &optional, &required] {
            assert_eq!(
                output(reply(model, schema, "```json\n{\"n\": 2}\n```").await),
                json!({ "n": 2 })
            );
        }
        let unfit = reply(model, &required, r#"{"n": 0}"#).await;
        assert_failed(&unfit, "bad_reply", "does not fit `schema`: n: ");
        assert_eq!(unfit.usage.unwrap().output_tokens, 50);
        assert_failed(&reply(model, &required, "Sure!").await, "bad_reply", "not JSON");
    }
    assert!(!rig.link.text(Stream::System).contains("Asking again"));
    assert_eq!(
        calls.lock().unwrap().last().unwrap()["response_format"]["json_schema"]["strict"],
        true
    );
    assert_eq!(output(reply("claude/any", &list, r#"[{"n": 1}]"#).await), json!([{ "n": 1 }]));
    assert_eq!(
        output(reply("gpt/any", &list, r#"{"value": [{"n": 1}]}"#).await),
        json!([{ "n": 1 }])
    );
}

#[tokio::test]
async fn only_a_call_that_surely_cost_nothing_is_free() {
    let (rig, free) = (Rig::new(), Some(Usage::default()));
    let reply =
        |status: u16, body: &str| format!("HTTP/1.1 {status} x\r\nretry-after: 7\r\n\r\n{body}");
    let error = |status, error: Value| reply(status, &json!({ "error": error }).to_string());
    let spend_limit = json!({ "details": { "error_code": "enforced_spend_limit_reached" } });
    let refusal = r#"{"choices": [{"message": {"content": null, "refusal": "No."}}]}"#;
    for (raw, reason, part, usage) in [
        (
            error(400, json!({ "code": 400, "message": "too long" })),
            "model_error",
            "Request: too long",
            free,
        ),
        (error(429, json!({ "type": "insufficient_quota" })), "out_of_credit", "429", free),
        (
            error(429, json!({ "code": "project_spend_limit_exceeded" })),
            "out_of_credit",
            "429",
            free,
        ),
        (error(429, spend_limit), "out_of_credit", "429", free),
        (reply(504, ""), "model_error", "Gateway Timeout", None),
        (String::new(), "model_error", "no whole reply", None),
        (reply(200, "<html>"), "bad_reply", "<html>, which is not a model's reply", None),
        (reply(200, r#"{"choices": [{"mess"#), "bad_reply", "not a model's reply", None),
        (
            "HTTP/1.1 200 x\r\ncontent-length: 9\r\n\r\n{".into(),
            "bad_reply",
            "no whole reply",
            None,
        ),
        (reply(200, &" ".repeat(9 << 20)), "bad_reply", "larger than 8 MiB", None),
        (reply(200, refusal), "model_declined", "No.", None),
    ] {
        let (url, requests) = serve_raw(raw).await;
        let report = rig.execute(ask(&url, "gpt/any", json!({ "prompt": "hi" }))).await;
        assert_failed(&report, reason, part);
        assert_eq!((report.usage, *requests.lock().unwrap()), (usage, 1), "{part}");
    }
    let call = async |url: &str| rig.execute(ask(url, "gpt/any", json!({ "prompt": "hi" }))).await;
    let report = call(&serve_raw(error(429, json!({ "type": "rate_limit_error" }))).await.0).await;
    let retry_after = Some(SignedDuration::from_secs(7));
    assert!(
        matches!(report.outcome, Outcome::RateLimited { retry_after: it, .. } if it == retry_after)
    );
    assert_eq!(report.usage, free);
    let (_held, closed) = closed_port();
    assert_eq!(call(&closed).await.usage, free);
    let silent =
        call(&serve_raw(reply(200, r#"{"choices": [{"message": {"content": "ok"}}]}"#)).await.0)
            .await;
    assert_eq!((silent.usage, output(silent)), (None, json!("ok")));

    let url = serve(axum::Router::new().fallback(std::future::pending::<()>)).await;
    let time_limit = Some(SignedDuration::from_millis(50));
    let report =
        rig.execute(Job { time_limit, ..ask(&url, "gpt/any", json!({ "prompt": "hi" })) }).await;
    assert_failed(&report, "step_timeout", "50ms");
    assert_eq!(report.usage, None);
}

#[tokio::test]
async fn a_missing_model_or_wrong_key_is_explained_and_the_key_is_not_shown() {
    let ((url, _), rig) = (model_stand_in::start().await, Rig::new());
    let job = |model| ask(&url, model, json!({ "prompt": "hi" }));
    assert_failed(&rig.execute(job("wrong/any")).await, "model_error", "provided: Bearer ***");
    assert_failed(&rig.execute(job("tiny")).await, "unknown_model", "names no provider");
    assert_failed(
        &rig.execute(job("gtp/any")).await,
        "unknown_model",
        "there are anthropic, claude,",
    );
    assert_failed(
        &rig.execute(Job { model: None, ..job("") }).await,
        "unknown_model",
        "set `model`",
    );
    let providers: &Providers = &job("").providers;
    let shown = format!("{providers:?} {:?} {}", providers.declared(), json!(providers.views()));
    assert!(shown.contains("claude") && !shown.contains(KEY));
}

#[test]
fn a_provider_that_cannot_work_names_the_field() {
    let (kind, url) = ("openai", "http://127.0.0.1:1/v1");
    for (provider, field) in [
        (json!({ "base_url": url }), "kind"),
        (json!({ "kind": kind }), "base_url"),
        (json!({ "kind": kind, "base_url": "localhost:8080" }), "base_url"),
        (json!({ "kind": kind, "base_url": url, "api_key_env": "SURELY_NOT_SET" }), "api_key_env"),
        (
            json!({ "kind": kind, "base_url": url, "api_key_env": "SEXTON_SECRET_KEY" }),
            "api_key_env",
        ),
        (
            json!({ "kind": kind, "base_url": url, "prices": { "m": { "input": -1, "output": 1 } } }),
            "prices.m",
        ),
    ] {
        let provider: Provider = serde_json::from_value(provider).unwrap();
        assert_eq!(provider.validate("local").unwrap_err().field, field);
    }
    let key_alone: Provider = serde_json::from_value(json!({ "api_key": KEY })).unwrap();
    assert_eq!(key_alone.validate("anthropic"), Ok(()));
}
