//! The live event stream.

use std::io::{BufRead, BufReader, Lines};
use std::time::Instant;

use reqwest::blocking::Response;
use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::access::{revoke, token};
use crate::server::Server;

on_both_databases!(a_stream_tells_of_changes_until_its_token_is_revoked);

const QUICK: &str = "steps: [{ id: a, run: echo one }]";

struct Stream(Lines<BufReader<Response>>);

impl Stream {
    /// Opens a stream, and skips its first event, which names every topic.
    fn open(server: &Server) -> Self {
        let request =
            server.anonymous("GET", "/api/v1/events").bearer_auth(token(server, "page", "viewer"));
        let mut stream = Self(BufReader::new(request.send().unwrap()).lines());
        assert_eq!(stream.next().unwrap().1["topics"].as_array().unwrap().len(), 5);
        stream
    }

    fn until(&mut self, topic: &str) -> Value {
        let has_topic = |data: &Value| data["topics"].as_array().unwrap().contains(&topic.into());
        self.map(|(_, data)| data).find(has_topic).unwrap()
    }
}

impl Iterator for Stream {
    type Item = (String, Value);

    fn next(&mut self) -> Option<Self::Item> {
        let mut field =
            |name| self.0.find_map(|line| Some(line.unwrap().strip_prefix(name)?.to_owned()));
        Some((field("event: ")?, field("data: ")?.parse().unwrap()))
    }
}

fn a_stream_tells_of_changes_until_its_token_is_revoked(database: TestDatabase) {
    let server = Server::start(database);
    let mut stream = Stream::open(&server);
    server.deploy("quick", QUICK);
    stream.until("workflows");
    let id = server.submit("quick");
    assert_eq!(stream.until("logs")["runs"], json!([id]));
    token(&server, "another", "viewer");
    stream.until("settings");
    revoke(&server, "page");
    assert_eq!(stream.last().unwrap().0, "signed_out");
}

#[test]
fn a_burst_is_summed_up() {
    let server = Server::with(TestDatabase::sqlite(), &[], &["--slots", "0"]);
    server.deploy("quick", QUICK);
    let began = Instant::now();
    let stream = Stream::open(&server);
    (0..150).for_each(|_| _ = server.submit("quick"));
    revoke(&server, "page");
    let events = stream.count() as u128;
    assert!(events <= began.elapsed().as_millis() / 250, "{events} in {:?}", began.elapsed());
}

#[test]
fn a_stream_tells_of_what_another_node_does() {
    let server = Server::with(TestDatabase::postgres(), &[], &["--slots", "0"]);
    let other = Server::start(server.database.shared());
    let mut stream = Stream::open(&server);
    other.deploy("tick", &format!("on: {{ schedule: {{ every: 1s }} }}\n{QUICK}"));
    stream.until("settings");
    // These events come from the scheduler, not from a request.
    assert!(
        stream.any(
            |(_, data)| data["topics"] == json!(["runs", "logs", "workflows", "notifications"])
        )
    );
}
