//! Both dialects against a real llama.cpp server, which `scripts/test-model` starts.

use serde_json::json;
use sexton_core::Outcome;

use crate::harness::*;
use crate::llm::ask;

const MODELS: [&str; 2] = ["gpt/tiny", "claude/tiny"];

fn server() -> String {
    std::env::var("MODEL_SERVER").expect("run this through scripts/test-model")
}

#[tokio::test]
#[ignore = "needs a model server"]
async fn it_answers_within_what_was_reserved() {
    let llm = json!({ "prompt": "What is the capital of France? Answer in one word.", "max_output_tokens": 200 });
    let mut prompts = Vec::new();
    for model in MODELS {
        let rig = Rig::new();
        let report = rig.execute(ask(&server(), model, llm.clone())).await;
        let (used, reserved) = (report.usage.unwrap(), rig.link.calls.lock().unwrap().remove(0));
        println!("{model}: reserved {} for {used:?}: {:?}", reserved.input_tokens, report.outcome);
        assert!(
            used.input_tokens <= reserved.input_tokens && (1..=200).contains(&used.output_tokens)
        );
        assert!(!output(report).as_str().unwrap().is_empty());
        prompts.push(used.input_tokens);
    }
    // The second prompt is cached, which the dialects count differently.
    assert_eq!(prompts[0], prompts[1]);
}

#[tokio::test]
#[ignore = "needs a model server"]
async fn a_budgets_limit_holds() {
    for model in MODELS {
        let rig = Rig::new();
        *rig.link.affordable.lock().unwrap() = Some(3);
        let report =
            rig.execute(ask(&server(), model, json!({ "prompt": "Tell a long story." }))).await;
        assert_eq!((report.outcome, report.usage.unwrap().output_tokens), (Outcome::OverBudget, 3));
    }
}

#[tokio::test]
#[ignore = "needs a model server"]
async fn a_structured_reply_fits_its_schema() {
    let schema = json!({ "type": "string", "enum": ["Paris", "Rome"] });
    let llm = json!({ "prompt": "What is the capital of France?", "schema": schema, "max_output_tokens": 100 });
    let city = output(Rig::new().execute(ask(&server(), MODELS[0], llm)).await);
    assert!(city == "Paris" || city == "Rome", "{city}");
}

#[tokio::test]
#[ignore = "needs a model server"]
async fn a_prompt_that_is_too_long_is_refused_and_free() {
    for model in MODELS {
        let llm = json!({ "prompt": "word ".repeat(2000) });
        let report = Rig::new().execute(ask(&server(), model, llm)).await;
        assert_failed(&report, "model_error", "context size");
        assert_eq!(report.usage, Some(Default::default()));
    }
}
