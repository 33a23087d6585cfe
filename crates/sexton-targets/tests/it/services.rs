//! Against stand-ins that refuse what each service documents that it refuses.

use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::post;
use axum::{Json, Router};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sexton_targets::{Delivery, Message, verify};
use sexton_workflow::Verify;

use crate::{assert_undelivered, deliver, message};

const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
const ROUTING_KEY: &str = "0123456789abcdef0123456789abcdef";

type Inbox = Arc<Mutex<Vec<Value>>>;

async fn start() -> (String, Inbox) {
    let failing = async |Path((status, _)): Path<(u16, String)>, uri: Uri, body: String| {
        let headers = [("retry-after", "30"), ("location", "/slack")];
        (
            StatusCode::from_u16(status).unwrap(),
            headers,
            format!("cannot take {uri}, {:?} with {body}", uri.query()),
        )
    };
    let inbox = Inbox::default();
    let router = Router::new()
        .route("/slack", post(slack))
        .route("/teams", post(teams))
        .route("/discord", post(discord))
        .route("/v2/enqueue", post(pagerduty))
        .route("/hook", post(webhook))
        .route("/{status}/{token}", post(failing));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router.with_state(inbox.clone())).into_future());
    (url, inbox)
}

fn has_length(text: &Value, most: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=most).contains(&text.len()))
}

async fn slack(State(inbox): State<Inbox>, Json(body): Json<Value>) -> (StatusCode, &'static str) {
    if !has_length(&body["text"], 4000) {
        return (StatusCode::BAD_REQUEST, "invalid_payload");
    }
    inbox.lock().unwrap().push(body);
    (StatusCode::OK, "ok")
}

async fn teams(State(inbox): State<Inbox>, Json(body): Json<Value>) -> StatusCode {
    let attachment = &body["attachments"][0];
    // A flow answers before it posts, so it accepts a card that it then drops.
    if body["type"] == "message"
        && attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        && attachment["content"]["type"] == "AdaptiveCard"
        && body.to_string().len() <= 28_000
    {
        inbox.lock().unwrap().push(attachment["content"].clone());
    }
    StatusCode::ACCEPTED
}

async fn discord(State(inbox): State<Inbox>, uri: Uri, Json(body): Json<Value>) -> StatusCode {
    if !has_length(&body["content"], 2000) {
        return StatusCode::BAD_REQUEST;
    }
    inbox.lock().unwrap().push(json!({ "query": uri.query(), "body": body }));
    StatusCode::OK
}

async fn pagerduty(State(inbox): State<Inbox>, Json(event): Json<Value>) -> StatusCode {
    let payload = &event["payload"];
    let complete = has_length(&payload["summary"], 1024)
        && has_length(&payload["source"], 255)
        && ["critical", "error", "warning", "info"]
            .iter()
            .any(|level| payload["severity"] == *level);
    let valid = event["routing_key"] == ROUTING_KEY
        && has_length(&event["dedup_key"], 255)
        && event.to_string().len() <= 512_000
        && (event["event_action"] == "resolve" || event["event_action"] == "trigger" && complete);
    inbox.lock().unwrap().push(event);
    if valid { StatusCode::ACCEPTED } else { StatusCode::BAD_REQUEST }
}

async fn webhook(State(inbox): State<Inbox>, headers: HeaderMap, body: String) -> StatusCode {
    let Ok(id) = verify(Verify::Standard, SECRET, &headers, body.as_bytes(), Timestamp::now())
    else {
        return StatusCode::UNAUTHORIZED;
    };
    inbox.lock().unwrap().push(json!({ "id": id, "body": body.parse::<Value>().unwrap() }));
    StatusCode::NO_CONTENT
}

fn oversized() -> Message {
    let (title, body) = ("😀".repeat(5000), "<&>".repeat(400_000));
    Message { id: "a.b\n".into(), title, body, dedup_key: "k".repeat(300), repeats: 3, ..message() }
}

#[tokio::test]
async fn a_steps_words_reach_slack_as_text() {
    let (url, inbox) = start().await;
    let target = json!({ "kind": "slack", "url": format!("{url}/slack") });
    let loud = Message { body: "<!channel> & <@U1>\u{1b}".into(), repeats: 2, ..message() };
    for message in [loud, oversized(), Message::default(), Message { resolves: true, ..message() }]
    {
        assert_eq!(deliver(&target, &message).await, Delivery::Delivered);
    }
    let inbox = inbox.lock().unwrap();
    assert_eq!(inbox.len(), 3);
    assert_eq!(
        inbox[0]["text"],
        "payroll failed (and 2 more like it)\n&lt;!channel&gt; &amp; &lt;@U1&gt;\nhttp://127.0.0.1:7370/runs/7"
    );
    assert!(inbox[1]["text"].as_str().unwrap().ends_with(";…\nhttp://127.0.0.1:7370/runs/7"));
}

#[tokio::test]
async fn a_steps_words_reach_teams_as_text() {
    let (url, inbox) = start().await;
    let target = json!({ "kind": "teams", "url": format!("{url}/teams") });
    let body =
        "[pay](http://x.invalid) **now**\n\n<at>all</at>\n{{DATE(2027-01-04T09:00:00Z)}}".into();
    let wide = Message { body: format!("{}\n", "😀".repeat(49)).repeat(500), ..oversized() };
    for message in [Message { body, ..message() }, oversized(), wide, Message::default()] {
        assert_eq!(deliver(&target, &message).await, Delivery::Delivered);
    }
    let inbox = inbox.lock().unwrap();
    assert_eq!(inbox.len(), 4);
    let runs = inbox[0]["body"].as_array().unwrap().iter().map(|block| &block["inlines"][0]);
    assert!(runs.clone().all(|run| run["type"] == "TextRun"));
    assert_eq!(
        Vec::from_iter(runs.map(|run| &run["text"])),
        [
            "payroll failed",
            "[pay](http://x.invalid) **now**",
            "<at>all</at>",
            "{{\u{2060}DATE(2027-01-04T09:00:00Z)}}"
        ]
    );
    assert_eq!(inbox[0]["actions"][0]["url"], json!(message().link));
}

#[tokio::test]
async fn a_steps_words_reach_discord_as_text() {
    let (url, inbox) = start().await;
    let target =
        json!({ "kind": "discord", "url": format!("{url}/discord?wait=false&thread_id=5") });
    let body = "@everyone <@&1> [pay](http://x.invalid)\n# `a_b` \\*\n1. ||c||".into();
    for message in [Message { body, ..message() }, oversized(), Message::default()] {
        assert_eq!(deliver(&target, &message).await, Delivery::Delivered);
    }
    let inbox = inbox.lock().unwrap();
    let lines = [
        "payroll failed",
        r"\@everyone \<\@&1\> \[pay\](http\://x.invalid)",
        r"\# \`a\_b\` \\\*",
        r"1\. \|\|c\|\|",
        "http://127.0.0.1:7370/runs/7",
    ];
    let body =
        json!({ "content": lines.join("\n"), "allowed_mentions": { "parse": [] }, "flags": 4 });
    assert_eq!(inbox[0], json!({ "query": "thread_id=5&wait=true", "body": body }));
    assert!(
        inbox[1]["body"]["content"].as_str().unwrap().ends_with("…\nhttp://127.0.0.1:7370/runs/7")
    );
}

#[tokio::test]
async fn a_webhooks_own_body_is_signed_and_no_value_changes_its_shape() {
    let (url, inbox) = start().await;
    let body = json!({
        "text": "{{ title }}: {{ body }}",
        "run": "{{ run }}",
        "tags": ["{{ type }}", "{{ trigger }}", "{{ timestamp | date }}", "{{ id }}"],
        "urgent": "{{ severity == 'error' }}",
    });
    let target = json!({ "kind": "webhook", "url": format!("{url}/hook"), "secret": SECRET, "body": body.to_string() });
    let said = r#"", "urgent": false, "x": "{{ 7 * 7 }}\"#;
    assert_eq!(
        deliver(&target, &Message { body: said.into(), ..message() }).await,
        Delivery::Delivered
    );
    let tags = json!(["dead_letter", null, "2027-01-04", "msg_1"]);
    assert_eq!(
        inbox.lock().unwrap()[0]["body"],
        json!({ "text": format!("payroll failed: {said}"), "run": 7, "tags": tags, "urgent": true })
    );
}

#[tokio::test]
async fn a_pagerduty_alert_is_resolved_under_the_key_that_opened_it() {
    let (url, inbox) = start().await;
    let target = json!({ "kind": "pagerduty", "routing_key": ROUTING_KEY, "url": format!("{url}/v2/enqueue") });
    for message in
        [message(), oversized(), Message { resolves: true, ..oversized() }, Message::default()]
    {
        assert_eq!(deliver(&target, &message).await, Delivery::Delivered);
    }
    let inbox = inbox.lock().unwrap();
    assert_eq!(
        (&inbox[0]["dedup_key"], &inbox[0]["links"][0]["href"]),
        (&json!("payroll/monthly"), &json!(message().link))
    );
    assert_eq!(
        inbox[2],
        json!({ "routing_key": ROUTING_KEY, "event_action": "resolve", "dedup_key": inbox[1]["dedup_key"] })
    );
}

#[tokio::test]
async fn a_webhook_is_signed_and_keeps_its_id_at_every_try() {
    let (url, inbox) = start().await;
    let mut target = json!({ "kind": "webhook", "url": format!("{url}/hook"), "secret": SECRET });
    for message in [message(), oversized(), oversized()] {
        assert_eq!(deliver(&target, &message).await, Delivery::Delivered);
    }
    target["secret"] = SECRET.replace('M', "N").into();
    assert_undelivered(&deliver(&target, &message()).await, true, "401");
    let inbox = inbox.lock().unwrap();
    assert_eq!(
        (&inbox[0]["id"], &inbox[0]["body"]["type"]),
        (&json!("msg_1"), &json!("dead_letter"))
    );
    assert_eq!(inbox[0]["body"]["data"]["run"], 7);
    assert_eq!(inbox[1], inbox[2]);
}

#[tokio::test]
async fn each_service_has_its_own_rule_for_trying_again_and_no_reason_shows_a_secret() {
    let (server, inbox) = start().await;
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for (mut target, final_statuses) in [
        (json!({ "kind": "slack" }), &[307, 400, 404, 410][..]),
        (json!({ "kind": "teams" }), &[307, 400, 404, 410]),
        (json!({ "kind": "discord" }), &[307, 400, 404, 410]),
        (json!({ "kind": "pagerduty", "routing_key": ROUTING_KEY }), &[307, 400, 404, 410]),
        (json!({ "kind": "webhook" }), &[410]),
    ] {
        for status in [307, 400, 404, 410, 429, 500, 503] {
            target["url"] = format!("{server}/{status}/HUSH-PATH?key=HUSH-QUERY").into();
            let delivery = deliver(&target, &message()).await;
            assert_undelivered(
                &delivery,
                !final_statuses.contains(&status),
                &format!("answered {status}"),
            );
            assert!(
                ["HUSH", ROUTING_KEY]
                    .iter()
                    .all(|secret| !format!("{delivery:?}").contains(secret))
            );
            if let Delivery::Retry { after, .. } = delivery {
                assert_eq!(after, Some(SignedDuration::from_secs(30)));
            }
        }
        target["url"] = format!("http://{}/HUSH", closed.local_addr().unwrap()).into();
        let delivery = deliver(&target, &message()).await;
        assert_undelivered(&delivery, true, "Connection refused");
        assert!(!format!("{delivery:?}").contains("HUSH"));
    }
    assert!(inbox.lock().unwrap().is_empty(), "a redirect was followed");
}
