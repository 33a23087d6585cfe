//! A `POST` with an `Idempotency-Key` is carried out at most once.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::Server;

on_both_databases!(a_repeat_gets_the_first_reply_and_does_nothing);

const WORKFLOW: &str =
    "on: {schedule: {id: main, once: 2099-01-01T00:00, policy: {overlap: allow}}}
steps: [{run: 'true'}]";
const RUN_NOW: &str = "/workflows/pay/triggers/main/run";

/// The status, whether the reply was a replay, and its body.
fn post(server: &Server, path: &str, key: &str, body: &str) -> (u16, bool, Value) {
    let request = server.request("POST", path).header("Idempotency-Key", key);
    let response = request.body(body.to_owned()).send().unwrap();
    let replayed = response.headers().contains_key("idempotent-replayed");
    (response.status().as_u16(), replayed, response.json().unwrap())
}

fn a_repeat_gets_the_first_reply_and_does_nothing(database: TestDatabase) {
    let mut server = Server::start(database);
    assert_eq!(post(&server, RUN_NOW, "now", "").0, 404, "a refusal leaves the key free");
    server.deploy("pay", WORKFLOW);
    let run = server.submit("pay");
    server.run_when(run, "succeeded");
    let (rerun, ids) = (format!("/runs/{run}/rerun"), json!({ "ids": [run] }).to_string());
    let requests = [
        (RUN_NOW, "now", ""),
        ("/workflows/pay/runs", "start", ""),
        (&rerun, "rerun", ""),
        ("/runs/rerun", "many", &ids),
        ("/workflows/pay/triggers", "attach", "once: 2099-01-02T00:00"),
    ];
    let first = requests.map(|(path, key, body)| post(&server, path, key, body));
    server.restart();
    for ((path, key, body), (status, replayed, reply)) in requests.into_iter().zip(first) {
        assert!(status < 300 && !replayed, "{path}: {reply}");
        let again = post(&server, path, key, body);
        assert_eq!((again.0, again.1, &again.2["id"]), (status, true, &reply["id"]), "{path}");
    }
    assert_eq!(server.runs("").len(), 5);
    assert_eq!(server.get("/triggers")["items"].as_array().unwrap().len(), 2);

    let (status, _, other) = post(&server, &rerun, "rerun", r#"{"failed_only": true}"#);
    assert_eq!((status, &other["errors"][0]["code"]), (422, &json!("idempotency_key")));
    let anonymous = server.anonymous("POST", &format!("/api/v1{RUN_NOW}"));
    assert_eq!(Server::answer(anonymous.header("Idempotency-Key", "now")).0, 401);
}

#[test]
fn repeats_that_reach_two_nodes_at_once_make_one_run() {
    let database = TestDatabase::postgres();
    let nodes = [database.shared(), database]
        .map(|database| Server::with(database, &[(".sexton/secret-key", &"1".repeat(64))], &[]));
    nodes[0].deploy("pay", WORKFLOW);
    let replies: Vec<_> = std::thread::scope(|scope| {
        let send = |node| scope.spawn(move || post(node, RUN_NOW, "now", ""));
        let threads: Vec<_> = nodes.iter().cycle().take(8).map(send).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let runs = nodes[1].runs("");
    assert_eq!(runs.len(), 1);
    assert!(replies.iter().all(|reply| reply.0 == 202 && reply.2["id"] == runs[0]["id"]));
    assert_eq!(replies.iter().filter(|reply| !reply.1).count(), 1);
}

#[test]
fn a_request_that_a_crash_left_unanswered_is_not_carried_out_again() {
    let server = Server::start(TestDatabase::sqlite());
    server.deploy("pay", WORKFLOW);
    post(&server, RUN_NOW, "now", "");
    let crash = "UPDATE replies SET status = NULL, at = at - 60000000";
    server.store().write(|db| db.execute(crash, &[])).unwrap();
    let (status, _, problem) = post(&server, RUN_NOW, "now", "");
    assert!(problem["detail"].as_str().unwrap().contains("may have been carried out"), "{problem}");
    assert_eq!((status, server.runs("").len()), (409, 1));
}

#[test]
fn a_key_does_not_lower_the_limit_on_an_upload() {
    let server = Server::start(TestDatabase::sqlite());
    // Larger than the body of any other route.
    let content = "a".repeat(33 << 20);
    let (status, replayed, receipt) = post(&server, "/contents", "upload", &content);
    assert_eq!((status, replayed), (200, false), "{receipt}");
    assert_eq!(post(&server, "/contents", "upload", &content), (200, true, receipt));
}
