//! Messages arrive: in order, grouped, and whatever happens to the server or the target.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};
use crate::stand_in::{Sent, StandIn};

on_both_databases!(
    a_dead_letter_survives_a_kill_and_a_target_that_is_down,
    repeats_go_as_one_and_delivered_messages_are_pruned,
    a_resolve_never_overtakes_its_trigger,
    a_restart_sends_an_email_only_to_those_who_lack_it,
    what_did_not_arrive_is_listed_and_can_be_retried_or_dropped,
);

const FAILS: &str = "steps: [{ id: pay, run: 'echo no funds >&2; exit 3' }]";

impl Server {
    /// Adds a default target.
    pub fn notify(&self, name: &str, kind: &str, service: &StandIn) {
        let mut target = json!({ "kind": kind, "url": service.url });
        if kind == "pagerduty" {
            target["routing_key"] = "k".repeat(32).into();
        }
        self.ok("PUT", &format!("/targets/{name}"), target);
        self.ok("PUT", &format!("/targets/{name}/default"), "");
    }

    pub fn fail(&self, name: &str) -> i64 {
        self.deploy(name, FAILS);
        self.run_when(self.submit(name), "failed")["id"].as_i64().unwrap()
    }

    fn succeed(&self, name: &str) {
        self.deploy(name, "steps: [{ run: 'true' }]");
        self.run_when(self.submit(name), "succeeded");
    }

    /// Waits until `count` messages have had a failed attempt and are still undelivered.
    #[track_caller]
    fn undelivered(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} undelivered messages"), || {
            let mut items = self.items("/messages");
            items.retain(|item| item["status"] != "queued");
            (items.len() == count).then_some(items)
        })
    }

    /// Kills the server, and starts it as if a minute had gone by for its messages.
    fn restart_a_minute_later(&mut self) {
        self.kill();
        for sql in [
            "UPDATE outbox SET first_try_at = first_try_at - 61000000, wake_at = wake_at - 61000000",
            "UPDATE turns SET leased_until = 0, rests_until = 0",
        ] {
            self.store().write(|db| db.execute(sql, &[])).unwrap();
        }
        self.restart();
    }

    #[track_caller]
    pub fn until_outbox_has(&self, count: u64, condition: &str) {
        let (store, sql) = (self.store(), format!("SELECT count(*) FROM outbox WHERE {condition}"));
        let found = || store.read(|db| db.one(&sql, &[], |row| row.get::<u64>(0))).unwrap();
        eventually(&sql, || found().filter(|found| *found == count));
    }
}

fn ids(sent: &[Sent]) -> BTreeSet<&str> {
    sent.iter().map(|sent| sent.header("webhook-id")).collect()
}

fn a_dead_letter_survives_a_kill_and_a_target_that_is_down(database: TestDatabase) {
    let (mut server, service) = (Server::start(database), StandIn::answering("503 Down"));
    server.arguments = vec!["--public-url".into(), "https://sexton.example.com".into()];
    server.notify("ops", "webhook", &service);
    let run = server.fail("payroll");
    let waiting = &server.undelivered(1)[0];
    assert_eq!((&waiting["status"], &waiting["run"]), (&json!("retrying"), &json!(run)));
    assert!(waiting["problem"].as_str().unwrap().contains("503"), "{waiting}");

    // The server is killed in the middle of a delivery attempt.
    service.behave(|_| None);
    let tries = service.wait_for(service.sent().len() + 1).len();
    server.kill();
    service.answer("200 OK");
    server.restart();
    server.undelivered(0);

    let sent = service.wait_for(tries + 1);
    assert_eq!(ids(&sent).len(), 1);
    let data = &sent[tries].body["data"];
    assert_eq!(data["title"], "payroll failed");
    assert_eq!(data["link"], format!("https://sexton.example.com/runs/{run}"));
    let why = data["body"].as_str().unwrap();
    assert!(why.contains("pay") && why.contains("no funds"), "{why}");
}

fn repeats_go_as_one_and_delivered_messages_are_pruned(database: TestDatabase) {
    let (mut server, service) = (Server::start(database), StandIn::answering("200 OK"));
    server.notify("ops", "webhook", &service);
    server.fail("noisy");
    assert_eq!(service.wait_for(1)[0].body["data"]["repeats"], 0);
    let last = (0..4).map(|_| server.fail("noisy")).max().unwrap();
    server.fail("other");
    assert_eq!(service.wait_for(2)[1].body["data"]["workflow"], "other");
    server.until_outbox_has(2, "wake_at IS NULL");
    let inbox = server.items("/notifications");
    assert_eq!((&inbox[0]["count"], &inbox[1]["count"]), (&json!(1), &json!(5)));

    server.restart_a_minute_later();
    let sent = service.wait_for(3);
    let data = &sent[2].body["data"];
    assert_eq!((&data["repeats"], &data["run"]), (&json!(3), &json!(last)));
    assert_eq!((sent.len(), ids(&sent).len()), (3, 3));
    server.until_outbox_has(1, "TRUE");
}

fn a_resolve_never_overtakes_its_trigger(database: TestDatabase) {
    let mut server = Server::start(database);
    let (pager, other) = (StandIn::answering("500 Oops"), StandIn::answering("200 OK"));
    server.notify("pager", "pagerduty", &pager);
    server.notify("other", "webhook", &other);
    server.fail("w");
    pager.wait_for(1);
    server.succeed("w");
    server.fail("w");
    server.succeed("w");
    // The first incident's message, then the second's, and then one resolve for both.
    server.undelivered(3);
    server.kill();
    let refused = pager.sent();
    assert!(refused.iter().all(|sent| sent.body["event_action"] == "trigger"));
    pager.answer("202 Accepted");
    server.restart_a_minute_later();
    server.until_outbox_has(0, "wake_at IS NOT NULL");

    let sent = &pager.sent()[refused.len()..];
    let actions: Vec<_> = sent.iter().map(|sent| &sent.body["event_action"]).collect();
    assert_eq!(actions, ["trigger", "trigger", "resolve"]);
    assert!(sent.iter().all(|it| it.body["dedup_key"] == refused[0].body["dedup_key"]));
    assert!(other.sent().iter().all(|sent| sent.body["type"] == "dead_letter"));
}

fn a_restart_sends_an_email_only_to_those_who_lack_it(database: TestDatabase) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../sexton-targets/tests/smtp_server.py");
    let mut smtp = Command::new("python3");
    smtp.args([script, "none", "."]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut smtp = smtp.spawn().unwrap();
    let mut lines = BufReader::new(smtp.stdout.take().unwrap()).lines().map(Result::unwrap);
    let port: u16 = lines.next().expect("the tests need aiosmtpd").parse().unwrap();
    let mail_to = |other: &str| {
        let (from, to) = ("sexton@example.com", ["ops@example.com", other]);
        json!({ "kind": "email", "host": "127.0.0.1", "port": port, "from": from, "to": to })
    };
    let mut server = Server::start(database);
    server.ok("PUT", "/targets/mail", mail_to("full@example.com"));
    server.ok("PUT", "/targets/mail/default", "");
    server.fail("payroll");
    server.undelivered(1);
    server.restart_a_minute_later();
    server.ok("PUT", "/targets/mail", mail_to("mended@example.com"));
    server.undelivered(0);

    smtp.wait().unwrap();
    let received: Vec<_> = lines.map(|it| it.parse::<Value>().unwrap()["to"][0].clone()).collect();
    assert_eq!(received, ["ops@example.com", "mended@example.com"]);
}

fn what_did_not_arrive_is_listed_and_can_be_retried_or_dropped(database: TestDatabase) {
    let (server, service) = (Server::start(database), StandIn::answering("410 Gone"));
    server.ok("PUT", "/targets/gone", json!({ "kind": "webhook", "url": service.url }));
    server.deploy("w", &format!("policy: {{ dead_letter: [gone, later, never] }}\n{FAILS}"));
    server.submit("w");
    server.undelivered(3);
    let of = |target| server.sexton(&["messages", "--target", target, "--json"]).json()[0].clone();
    assert_eq!((&of("gone")["status"], &of("gone")["tries"]), (&json!("refused"), &json!(1)));
    assert!(of("later")["problem"].as_str().unwrap().contains("there is no target `later`"));
    let inbox = server.items("/notifications?unread=true");
    assert_eq!(inbox.iter().filter(|it| it["kind"] == "undelivered").count(), 3);

    service.answer("200 OK");
    assert_eq!(server.sexton(&["messages", "retry", &of("gone")["id"].to_string()]).code, 0);
    server.ok("PUT", "/targets/later", json!({ "kind": "webhook", "url": service.url }));
    assert_eq!(server.undelivered(1)[0]["target"], "never");
    assert_eq!(service.sent().len(), 3);
    assert_eq!(server.sexton(&["messages", "drop", "--yes", "--json"]).json()["count"], 1);
    assert_eq!(server.call("POST", "/messages/999/retry", "").0, 404);

    let first = server.get("/notifications?limit=3");
    let rest = server.items(&format!("/notifications?cursor={}", first["next"].as_str().unwrap()));
    assert_eq!(rest[0]["kind"], "dead_letter");
    assert_eq!(server.sexton(&["inbox", "read", &rest[0]["id"].to_string()]).code, 0);
    assert_eq!(server.get("/notifications/unread")["count"], 3);
    assert_eq!(server.sexton(&["inbox", "read", "--json"]).json()["count"], 3);
    assert_eq!(server.sexton(&["inbox", "--json"]).json(), json!([]));
}

#[test]
fn a_refused_message_is_dropped_once_a_later_one_has_overruled_it() {
    let mut server = Server::start(TestDatabase::sqlite());
    let pager = StandIn::answering("400 Bad Request");
    server.notify("pager", "pagerduty", &pager);
    server.fail("w");
    server.undelivered(1);
    pager.answer("202 Accepted");
    server.succeed("w");
    server.undelivered(0);

    server.restart_a_minute_later();
    server.fail("w");
    pager.wait_for(3);
    server.until_outbox_has(0, "wake_at IS NOT NULL");
    pager.answer("400 Bad Request");
    server.succeed("w");
    assert_eq!(server.undelivered(1)[0]["kind"], "recovered");
    pager.answer("202 Accepted");
    server.restart_a_minute_later();
    server.fail("w");
    server.undelivered(0);
}

#[test]
fn a_steps_words_reach_slack_as_text_and_at_its_pace() {
    let slack = StandIn::answering("429 Slow\r\nretry-after: 2");
    let config = format!("notify = ['ops']\n[targets.ops]\nkind = 'slack'\nurl = '{}'", slack.url);
    let server = Server::with(TestDatabase::sqlite(), &[("sexton.toml", &config)], &[]);
    server.deploy("loud", "steps: [{ run: 'echo \"<!channel> & co\" >&2; exit 1' }]");
    let run = server.submit("loud");
    slack.wait_for(1);
    slack.answer("200 OK");
    server.fail("second");

    let sent = slack.wait_for(3);
    assert!(sent[1].at - sent[0].at >= Duration::from_millis(1990));
    assert!(sent[2].at - sent[1].at >= Duration::from_millis(990));
    let text = sent[0].body["text"].as_str().unwrap();
    assert!(text.contains("&lt;!channel&gt; &amp; co") && !text.contains('<'), "{text}");
    assert!(text.ends_with(&format!("{}/runs/{run}", server.url)), "{text}");
}

#[test]
fn neither_a_silent_target_nor_a_message_that_keeps_failing_holds_up_others() {
    let server = Server::start(TestDatabase::sqlite());
    let silent = StandIn::with(|_| None);
    let picky = StandIn::with(|sent| {
        let status = if sent.body["data"]["workflow"] == "bad" { "400 No" } else { "200 OK" };
        Some((status, String::new()))
    });
    server.notify("a-silent", "webhook", &silent);
    server.notify("picky", "webhook", &picky);
    server.fail("bad");
    silent.wait_for(1);
    server.fail("good");
    let is_good = |sent: &Sent| sent.body["data"]["workflow"] == "good";
    eventually("the good message", || picky.sent().into_iter().find(is_good));
    assert_eq!(silent.sent().len(), 1);
}

#[test]
fn two_nodes_deliver_each_message_once() {
    let (server, service) = (Server::start(TestDatabase::postgres()), StandIn::answering("200 OK"));
    let twin = server.twin(None);
    server.notify("ops", "webhook", &service);
    let names: Vec<_> = (0..20).map(|number| format!("w{number}")).collect();
    names.iter().for_each(|name| drop(server.deploy(name, FAILS)));
    for (name, node) in names.iter().zip([&server, &twin].iter().cycle()) {
        node.submit(name);
    }
    server.until_outbox_has(20, "wake_at IS NULL");
    let sent = service.sent();
    assert_eq!((sent.len(), ids(&sent).len()), (20, 20));
}

#[test]
fn chats_and_a_webhooks_own_body_are_set_from_the_command_line() {
    let (server, service) = (Server::start(TestDatabase::sqlite()), StandIn::answering("200 OK"));
    let body = r#"body={"key": "hush", "text": "{{ title }}", "run": "{{ run }}"}"#;
    for (kind, more) in [("teams", None), ("discord", None), ("webhook", Some(body))] {
        server.folder.write("url", &format!("{}/{kind}\n", service.url));
        let mut set =
            server.command(&["targets", "set", kind, &format!("kind={kind}"), "--secret", "url"]);
        set.args(more).stdin(std::fs::File::open(server.folder.path().join("url")).unwrap());
        assert!(set.output().unwrap().status.success());
        server.ok("PUT", &format!("/targets/{kind}/default"), "");
    }
    let run = server.fail("payroll");
    let mut sent = service.wait_for(3);
    sent.sort_by_key(|it| it.path.clone());
    assert!(sent[0].body["content"].as_str().unwrap().starts_with("payroll failed\n"));
    assert_eq!(
        sent[1].body["attachments"][0]["content"]["body"][0]["inlines"][0]["text"],
        "payroll failed"
    );
    assert_eq!(sent[2].body, json!({ "key": "hush", "text": "payroll failed", "run": run }));

    let token = server.sexton(&["tokens", "create", "ci", "--role", "editor"]).stdout;
    let seen = server.sexton(&["targets", "--json", "--token", token.trim()]).stdout;
    assert!(seen.contains("discord") && !seen.contains("hush"), "{seen}");
    assert!(server.get("/targets").to_string().contains("hush"));
}
