mod email;
mod incoming;
mod services;
mod settings;

use serde_json::Value;
use sexton_targets::{Delivery, Message, Target, TargetClient};

fn target(settings: Value) -> Target {
    serde_json::from_value(settings).unwrap()
}

fn message() -> Message {
    Message {
        id: "msg_1".into(),
        kind: "dead_letter".into(),
        title: "payroll failed".into(),
        body: "step `pay` exited with code 1".into(),
        link: Some("http://127.0.0.1:7370/runs/7".into()),
        at: "2027-01-04T09:00:00Z".parse().unwrap(),
        workflow: Some("payroll".into()),
        run: Some(7),
        dedup_key: "payroll/monthly".into(),
        ..Message::default()
    }
}

async fn deliver(settings: &Value, message: &Message) -> Delivery {
    TargetClient::default().deliver(&target(settings.clone()), message).await
}

/// Asserts whether a failed try is to be repeated, and a part of its reason.
#[track_caller]
fn assert_undelivered(delivery: &Delivery, again: bool, part: &str) {
    match (delivery, again) {
        (Delivery::Retry { why, .. }, true) | (Delivery::Refused { why }, false)
            if why.contains(part) => {}
        _ => panic!("expected again = {again} and `{part}`, got {delivery:?}"),
    }
}
