//! In a flood of messages all are listed, none is lost, and the next alert is not delayed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;
use sexton_core::{Notice, NoticeKind};
use sexton_store::testing::TestDatabase;
use sexton_store::{DeliveryLease, DeliveryResult, MessageFilter, Store, Wants, on_both_databases};

use crate::server::{Server, eventually};
use crate::stand_in::{Sent, StandIn};

on_both_databases!(
    slack_gets_a_flood_as_one_digest_and_the_next_alert_by_itself,
    pagerduty_gets_each_incident_and_a_new_one_does_not_wait_for_the_queue,
    repeats_do_not_pile_up_while_digests_fail,
    a_digest_holds_no_message_that_resolves_an_alert,
    waits_from_a_clock_that_was_far_ahead_do_not_silence_a_target,
);

const PEOPLE: Wants = Wants { resolves: false, digests: true };

/// Stores the messages that many workflows failing in one pass would store.
fn fail_at_once(store: &Store, workflows: usize, at: Timestamp) {
    notify_at_once(store, NoticeKind::DeadLetter, workflows, at);
}

fn notify_at_once(store: &Store, kind: NoticeKind, workflows: usize, at: Timestamp) {
    let notice = |number| {
        let notice = Notice {
            kind,
            trigger: None,
            run: None,
            date: None,
            title: format!("w{number} failed"),
            body: "The warehouse is down.".into(),
            targets: vec!["ops".into()],
        };
        (format!("w{number}"), notice)
    };
    let notices: Vec<_> = (0..workflows).map(notice).collect();
    store.write(|db| store.settings(db).and_then(|it| db.add_notices(&notices, &it, at))).unwrap();
}

/// Wakes the outbox.
fn wake(server: &Server) {
    server.ok("POST", "/messages/retry?status=refused", "");
}

fn until_none_is_listed(server: &Server) {
    eventually("an empty queue", || server.items("/messages").is_empty().then_some(()));
}

fn slack_gets_a_flood_as_one_digest_and_the_next_alert_by_itself(database: TestDatabase) {
    let (server, slack) = (Server::start(database), StandIn::answering("200 OK"));
    server.notify("ops", "slack", &slack);
    fail_at_once(&server.store(), 1000, Timestamp::now());
    wake(&server);
    let text = |sent: &Sent| sent.body["text"].as_str().unwrap().to_owned();
    let digest = text(&slack.wait_for(1)[0]);
    assert!(digest.starts_with("1000 messages from Sexton"), "{digest}");
    assert!(digest.contains("The warehouse is down.") && digest.ends_with("/inbox"), "{digest}");

    let run = server.fail("payroll");
    let alert = text(&slack.wait_for(2)[1]);
    assert!(alert.starts_with("payroll failed") && alert.ends_with(&format!("/runs/{run}")));
    until_none_is_listed(&server);
    assert_eq!(slack.sent().len(), 2);
}

fn pagerduty_gets_each_incident_and_a_new_one_does_not_wait_for_the_queue(database: TestDatabase) {
    let (server, pager) = (Server::start(database), StandIn::answering("202 Accepted"));
    server.notify("ops", "pagerduty", &pager);
    fail_at_once(&server.store(), 1000, Timestamp::now());
    server.fail("payroll");
    let is_alert = |sent: &Sent| sent.body["payload"]["source"] == "payroll";
    eventually("the alert", || pager.sent().into_iter().find(is_alert));
    let sent = pager.wait_for(3);
    let keys: BTreeSet<_> = sent.iter().map(|it| it.body["dedup_key"].as_str().unwrap()).collect();
    assert_eq!(keys.len(), sent.len());

    let listed = server.json("messages -n 2000");
    let listed = listed.as_array().unwrap();
    assert!(listed.len() > 500 && listed.len() + pager.sent().len() >= 1001);
    assert!(listed.iter().all(|it| it["status"] == "queued" && it["problem"] == Value::Null));
    assert!(server.exits(0, "messages").stdout.contains("queued"));
    assert_eq!(server.json("messages drop --yes")["count"], 0);
    assert!(server.json("messages drop --status queued --yes")["count"].as_u64() > Some(500));
    until_none_is_listed(&server);
}

/// Leases the next delivery, as if every wait were over.
fn next_lease(store: &Store) -> DeliveryLease {
    let made_due = store.write(|db| {
        db.execute("UPDATE outbox SET first_try_at = first_try_at - 61000000", &[])?;
        db.retry_messages(&MessageFilter::default())
    });
    made_due.unwrap();
    eventually("a delivery", || store.write(|db| db.lease_delivery("ops", PEOPLE)).unwrap())
}

fn repeats_do_not_pile_up_while_digests_fail(database: TestDatabase) {
    let store = Store::open(database.location.clone(), Default::default()).unwrap();
    let down = DeliveryResult::Retry { after: Default::default(), why: "down".into() };
    let refused = DeliveryResult::Refused { why: "no".into() };
    for (round, fate) in (1..).zip([&down, &refused, &down, &DeliveryResult::Delivered]) {
        fail_at_once(&store, 50, Timestamp::now());
        let lease = next_lease(&store);
        let counts: Vec<_> = lease.messages.iter().map(|message| message.count).collect();
        assert_eq!(counts, [round; 50]);
        assert!(store.write(|db| db.end_delivery(&lease, fate, Default::default())).unwrap());
    }
    let left = store.read(|db| db.undelivered(&MessageFilter::default(), None, 10));
    assert!(left.unwrap().items.is_empty());
}

fn a_digest_holds_no_message_that_resolves_an_alert(database: TestDatabase) {
    let store = Store::open(database.location.clone(), Default::default()).unwrap();
    let (now, hour) = (Timestamp::now(), jiff::SignedDuration::from_hours(1));
    fail_at_once(&store, 50, now - hour);
    // A digest also takes the messages that are not due yet.
    for at in [now - hour, now + hour] {
        notify_at_once(&store, NoticeKind::Recovered, 50, at);
        notify_at_once(&store, NoticeKind::DeadlineResolved, 50, at);
    }
    let lease = store.write(|db| db.lease_delivery("ops", PEOPLE)).unwrap().unwrap();
    let kinds = Vec::from_iter(lease.messages.iter().map(|message| message.kind));
    assert_eq!(kinds, [NoticeKind::DeadLetter; 50]);
}

fn waits_from_a_clock_that_was_far_ahead_do_not_silence_a_target(database: TestDatabase) {
    let (server, slack) = (Server::start(database), StandIn::answering("200 OK"));
    server.notify("ops", "slack", &slack);
    let (store, ahead) =
        (server.store(), Timestamp::now() + jiff::SignedDuration::from_hours(8760));
    let sql = "INSERT INTO turns (target, rests_until, busy_until) VALUES ('ops', $1, $1)";
    store.write(|db| db.execute(sql, &sexton_store::params![ahead])).unwrap();
    fail_at_once(&store, 1, ahead);
    wake(&server);
    slack.wait_for(1);
    server.fail("payroll");
    slack.wait_for(2);
}
