//! Pairs of requests of which only one may succeed, sent at the same moment: to one server on
//! SQLite, and to two nodes on PostgreSQL.

use sexton_store::testing::TestDatabase;
use sexton_store::{Location, on_both_databases};

use crate::server::Server;

on_both_databases!(checks_hold_against_a_request_at_the_same_moment);

const STEP: &str = "steps: [{ run: 'true' }]";
const ROUNDS: usize = 20;

type Call<'a> = (&'a str, String, String);

fn checks_hold_against_a_request_at_the_same_moment(database: TestDatabase) {
    let is_shared = matches!(database.location, Location::Postgres(_));
    let a = Server::node(database, &[], &[]);
    let other = is_shared.then(|| Server::node(a.database.shared(), &[], &[]));
    let b = other.as_ref().unwrap_or(&a);
    // Sends both requests at once, and returns whether each succeeded.
    let race = |first: Call, second: Call| {
        let requests = [(&a, first), (b, second)]
            .map(|(node, (method, path, body))| node.request(method, &path).body(body));
        let sent = requests.map(|request| std::thread::spawn(|| Server::answer(request)));
        sent.map(|thread| {
            let (status, answer) = thread.join().unwrap();
            assert!(status < 500, "{answer}");
            status < 300
        })
    };
    let deploy = |name: &str, on: String| {
        ("PUT", format!("/workflows/{name}?deploy=true"), format!("on: {{ {on} }}\n{STEP}"))
    };
    for round in 0..ROUNDS {
        let (name, twin, calendar) =
            (format!("w{round}"), format!("t{round}"), format!("/calendars/c{round}"));
        let path = format!("/workflows/{name}");
        let schedule = format!("{{ at: '09:00', calendar: {{ skip_on: c{round} }} }}");
        a.ok("PUT", &calendar, "2049-01-04");
        a.deploy(&name, &format!("on: {{ schedule: {schedule} }}\n{STEP}"));
        a.deploy(&name, STEP);
        let window =
            format!("{{ time_zone: UTC, regular_hours: [mon 09:00-17:00], closed_on: c{round} }}");
        let listing = match round % 4 {
            0 => deploy(&name, format!("schedule: {schedule}")),
            1 => ("POST", format!("{path}/triggers"), schedule),
            2 => ("PUT", format!("{path}/run-window"), window),
            _ => ("POST", format!("{path}/deploy"), r#"{"version": 1}"#.into()),
        };
        let [listed, deleted] = race(listing, ("DELETE", calendar, String::new()));
        assert_ne!(listed, deleted, "a calendar in round {round}");

        let follows =
            |name: &str, upstream: &str| deploy(name, format!("after: {{ workflow: {upstream} }}"));
        let [one, two] = race(follows(&name, &twin), follows(&twin, &name));
        assert_ne!(one, two, "a loop in round {round}");

        let attach =
            || ("POST", format!("{path}/triggers"), "{ id: extra, at: '09:00' }".to_owned());
        let [one, two] = race(attach(), attach());
        assert_ne!(one, two, "a trigger's id in round {round}");

        let target = r#"{"kind": "webhook", "url": "http://127.0.0.1:9/"}"#
            .replace("http://127.0.0.1:9", &a.url);
        a.ok("PUT", "/targets/t", &target);
        race(
            ("PUT", "/targets/t/default".into(), String::new()),
            ("DELETE", "/targets/t".into(), String::new()),
        );
        assert_eq!(
            a.ok("PUT", "/targets/t", &target)["default"],
            false,
            "a target in round {round}"
        );
    }
}
