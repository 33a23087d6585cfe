use std::collections::HashMap;

use axum::extract::{Path, Query};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::routing::any;
use axum::{Json, Router};
use jiff::SignedDuration;
use serde_json::{Map, Value, json};
use sexton_core::Outcome;
use sexton_steps::Job;
use sexton_workflow::Output;

use crate::harness::*;

pub async fn server() -> String {
    let echo = async |method: Method, uri: Uri, headers: HeaderMap, body: String| {
        let pair = |name: &_| (format!("{name}"), json!(headers[name].to_str().unwrap()));
        let headers: Map<_, _> = headers.keys().map(pair).collect();
        Json(
            json!({ "method": method.as_str(), "uri": uri.to_string(), "headers": headers, "text": body }),
        )
    };
    let redirect = async |Path(status): Path<u16>, Query(query): Query<HashMap<String, String>>| {
        (StatusCode::from_u16(status).unwrap(), [("location", query["to"].clone())])
    };
    let router = Router::new()
        .route("/redirect/{status}", any(redirect))
        .route("/loop", any(async || (StatusCode::FOUND, [("location", "/loop")])))
        .route("/hang", any(std::future::pending::<()>))
        .route("/huge", any(async || "x".repeat(5 << 20)))
        .fallback(echo);
    serve(router).await
}

pub fn request(method: &str, url: &str, mut more: Value) -> Job {
    (more["method"], more["url"]) = (method.into(), url.into());
    job(json!({ "kind": { "http": more } }))
}

pub fn get(url: &str) -> Job {
    request("GET", url, json!({}))
}

#[tokio::test]
async fn a_request_is_sent_as_written_with_values_as_data() {
    let (rig, server) = (Rig::new(), server().await);
    let more = json!({
        "query": [["q", "{{ inputs.text }}"]],
        "headers": [["X-Key", "{{ secrets.TOKEN }}"]],
        "body": { "json": { "n": "{{ inputs.n }}" } },
    });
    let mut job = with_secret(
        request("POST", &format!("{server}/a/{{{{ inputs.text }}}}?z=1"), more),
        "hush-hush\n",
    );
    job.scope.inputs = Some(json!({ "text": "b/c&d", "n": 4 }).into());
    let reply = output(rig.execute(job).await);
    assert_eq!(
        (&reply["status"], &reply["headers"]["content-type"]),
        (&json!(200), &json!("application/json"))
    );
    let seen = &reply["body"];
    assert_eq!(seen["uri"], "/a/b%2Fc%26d?z=1&q=b%2Fc%26d");
    assert_eq!(seen["text"], r#"{"n":4}"#);
    assert_eq!(seen["headers"]["content-type"], "application/json");
    assert_eq!(seen["headers"]["idempotency-key"], "\"7-work\"");
    assert_eq!(seen["headers"]["x-key"], "***");
    assert!(rig.link.chunks.lock().unwrap().is_empty());

    let own_key = json!({ "headers": [["Idempotency-Key", "mine"]] });
    let reply =
        output(rig.execute(request("POST", &server.replace("//", "//me:pw@"), own_key)).await);
    let headers = &reply["body"]["headers"];
    assert_eq!(headers["idempotency-key"], "mine");
    assert_eq!(headers["content-length"], "0");
    assert_eq!(headers["authorization"], "Basic bWU6cHc=");
}

#[tokio::test]
async fn a_failure_names_its_cause_and_nothing_is_sent_twice() {
    let rig = Rig::new();
    for (reply, reason, part) in [
        (
            "HTTP/1.1 503 x\r\n\r\nback\nsoon hush-hush",
            "http_status",
            "503 Service Unavailable: back soon ***",
        ),
        ("HTTP/1.1 304 x\r\n\r\n", "http_status", "304 Not Modified"),
        ("", "http_error", "connection closed before message completed"),
        ("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf", "http_error", "no whole reply came"),
        ("SSH-2.0\r\n", "http_error", "invalid HTTP"),
    ] {
        let (url, requests) = serve_raw(reply).await;
        assert_failed(&rig.execute(with_secret(get(&url), "hush-hush")).await, reason, part);
        assert_eq!(*requests.lock().unwrap(), 1);
    }
    let (_held, closed) = closed_port();
    assert_failed(&rig.execute(get(&closed)).await, "http_error", "Connection refused");
    let not_tls = server().await.replace("http:", "https:");
    assert_failed(&rig.execute(get(&not_tls)).await, "http_error", "cannot connect to 127.0.0.1");
    assert_failed(&rig.execute(get("just/a/path")).await, "bad_request", "must start with http://");
    let split = request("GET", &closed, json!({ "headers": [["A", "b\r\nC: d"]] }));
    assert_failed(&rig.execute(split).await, "bad_request", "line break");
}

#[tokio::test]
async fn a_connection_is_used_again_unless_it_has_been_closed() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let (rig, (listener, url)) = (Rig::new(), listen().await);
    // Each connection answers twice with its number, and is then closed without a word.
    tokio::spawn(async move {
        for number in 1.. {
            let (mut stream, _) = listener.accept().await.unwrap();
            for _ in 0..2 {
                if stream.read(&mut [0; 8192]).await.unwrap() > 0 {
                    let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\n{number}");
                    stream.write_all(reply.as_bytes()).await.unwrap();
                }
            }
        }
    });
    let mut served_by = Vec::new();
    for _ in 0..4 {
        served_by.push(output(rig.execute(get(&url)).await)["body"].clone());
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!(served_by, ["1", "1", "2", "2"]);
}

#[tokio::test]
async fn a_429_is_waited_out_for_as_long_as_it_asks() {
    let rig = Rig::new();
    let date = "date: Sun, 06 Nov 1994 08:49:00 GMT";
    for (header, milliseconds) in [
        ("retry-after: 120", Some(120_000)),
        ("retry-after: 1.5", Some(1500)),
        ("retry-after: 1\r\nretry-after-ms: 250", Some(250)),
        ("retry-after: Sun, 06 Nov 1994 08:49:37 GMT", Some(37_000)),
        ("retry-after: Sunday, 06-Nov-94 08:49:37 GMT", Some(37_000)),
        ("retry-after: Sun Nov  6 08:00:00 1994", Some(0)),
        ("retry-after: 1e999", Some(86_400_000)),
        ("retry-after: NaN", None),
        ("retry-after: -1", None),
        ("other: 1", None),
    ] {
        let (url, _) = serve_raw(format!("HTTP/1.1 429 x\r\n{date}\r\n{header}\r\n\r\n")).await;
        let retry_after = milliseconds.map(SignedDuration::from_millis);
        assert_eq!(
            rig.execute(get(&url)).await.outcome,
            Outcome::RateLimited { retry_after, answer: None },
            "{header}"
        );
    }
}

#[tokio::test]
async fn a_failure_carries_the_wait_that_its_reply_asks_for() {
    let rig = Rig::new();
    for (status, asked, seconds) in [(503, "90", 90), (403, "5", 5), (503, "9999999", 86_400)] {
        let reply = format!("HTTP/1.1 {status} x\r\nretry-after: {asked}\r\n\r\nsoon hush-hush");
        let job = with_secret(get(&serve_raw(reply).await.0), "hush-hush");
        let outcome = rig.execute(job).await.outcome;
        let Outcome::RetryLater { reason, message, wait } = outcome else { panic!("{outcome:?}") };
        assert_eq!((reason, wait.as_secs()), ("http_status", seconds));
        assert!(message.ends_with(": soon ***"), "{message}");
    }
}

#[tokio::test]
async fn a_urls_login_follows_a_redirect_only_within_its_origin() {
    let (rig, here, there) = (Rig::new(), server().await, server().await);
    let with_login = |url: &str, login: &str| url.replace("//", &format!("//{login}@"));
    for (to, expected) in [
        ("/moved".into(), json!("Basic bWU6cEB3")),
        (format!("{here}/moved"), json!("Basic bWU6cEB3")),
        (format!("{here}/redirect/307?to={here}/moved"), json!("Basic bWU6cEB3")),
        (there.clone(), Value::Null),
        (format!("{there}/redirect/307?to=/moved"), Value::Null),
        (with_login(&there, "a:b"), json!("Basic YTpi")),
    ] {
        let url = with_login(&format!("{here}/redirect/302"), "me:p%40w");
        let seen =
            output(rig.execute(request("GET", &url, json!({ "query": [["to", to]] }))).await);
        assert_eq!(seen["body"]["headers"]["authorization"], expected, "{to}");
    }
}

#[tokio::test]
async fn a_secret_link_may_redirect_to_the_host_that_serves_its_file() {
    let (rig, here, there) = (Rig::new(), server().await, server().await);
    let link = format!("{here}/redirect/307?id=2PACX1vQ7x&to={there}/files/2PACX1vQ7x");
    let seen = output(rig.execute(with_secret(get("{{ secrets.TOKEN }}"), &link)).await);
    assert_eq!(seen["body"]["uri"], "***");
}

#[tokio::test]
async fn no_credential_follows_a_redirect_to_another_host() {
    let (rig, here, there) = (Rig::new(), server().await, server().await);
    let redirected = |method, status: u16, to: &str, body: Value| {
        let headers = json!([["X-Api-Key", "plain"], ["Accept", "text/csv"]]);
        let more = json!({ "query": [["to", to]], "headers": headers, "body": body });
        request(method, &format!("{here}/redirect/{status}"), more)
    };
    let seen =
        output(rig.execute(redirected("PUT", 307, "/moved", json!({ "text": "data" }))).await);
    assert_eq!((&seen["body"]["method"], &seen["body"]["text"]), (&json!("PUT"), &json!("data")));
    assert_eq!(seen["body"]["headers"]["x-api-key"], "plain");

    let seen =
        output(rig.execute(redirected("POST", 303, &there, json!({ "text": "data" }))).await);
    assert_eq!((&seen["body"]["method"], &seen["body"]["text"]), (&json!("GET"), &json!("")));
    assert_eq!(seen["body"]["headers"]["accept"], "text/csv");
    assert_eq!(seen["body"]["headers"].get("x-api-key"), None);

    for job in [
        redirected("POST", 307, &there, json!({ "text": "{{ secrets.TOKEN }}" })),
        redirected("GET", 302, &format!("{there}/?key=hush-hush"), Value::Null),
    ] {
        assert_failed(
            &rig.execute(with_secret(job, "hush-hush")).await,
            "http_redirect",
            "a secret would go",
        );
    }
    let moved = rig.execute(redirected("POST", 301, "/moved", Value::Null)).await;
    assert_failed(&moved, "http_redirect", "to /moved, but a POST cannot follow");
    assert_failed(
        &rig.execute(get(&format!("{here}/loop"))).await,
        "http_redirect",
        "more than 10",
    );
}

#[tokio::test]
async fn a_reply_is_bounded_in_size_and_time() {
    let (rig, server) = (Rig::new(), server().await);
    let output = unpacked(rig.execute(get(&format!("{server}/huge"))).await);
    assert!(matches!(output, Output::Cut { bytes: 5_242_880, .. }));
    let mut job = get(&format!("{server}/hang"));
    job.time_limit = Some(SignedDuration::from_millis(50));
    assert_failed(&rig.execute(job).await, "step_timeout", "50ms");
    let stop = async { rig.stop.cancel() };
    let (report, ()) = tokio::join!(rig.execute(get(&format!("{server}/hang"))), stop);
    assert_eq!(report.outcome, Outcome::Stopped);
}
