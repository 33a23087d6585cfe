//! Calendars that run out, that follow a URL, and that an update renews, on a live server.

use jiff::civil::{Date, date};
use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::calendars::day;
use crate::server::{Server, eventually};
use crate::stand_in::StandIn;

fn skipping(calendar: &str) -> String {
    format!(
        "on: {{schedule: {{id: noon, at: '12:00', calendar: {{skip_on: {calendar}}}}}}}\nsteps: [{{run: 'true'}}]"
    )
}

#[track_caller]
fn says(server: &Server, line: &str, code: i32, words: &str) {
    let done = server.sexton(&line.split(' ').collect::<Vec<_>>());
    let text = done.stdout + &done.stderr;
    assert!(done.code == code && text.contains(words), "{line}: {} {text}", done.code);
}

fn notice(server: &Server, title: &str) -> Option<Value> {
    server
        .items("/notifications")
        .into_iter()
        .find(|it| it["title"].as_str().unwrap().contains(title))
}

#[test]
fn a_calendar_warns_before_it_runs_out_and_can_be_extended_day_by_day() {
    let files = [("plant.txt", "2044-03-07 Refit\n"), ("line.yaml", &skipping("plant"))];
    let server = Server::with(TestDatabase::sqlite(), &files, &[]);
    says(&server, "calendars set plant plant.txt", 0, "covers up to 2044-12-31");
    server.deploy("line", &skipping("plant"));
    for (line, code, words) in [
        ("why line 2045-12-25", 0, "plant has no data for 25 December 2045"),
        ("next line --from 2044-12-30", 0, "plant is known only until 2044-12-31"),
        ("why line.yaml 2045-12-25 --calendar plant.txt", 0, "does not run"),
        ("why line.yaml 2045-12-25 --calendar plant.txt --covers-until forever", 0, "It runs"),
        ("calendars add plant 2045-12-26 --why Holiday", 0, "covers up to 2045-12-31"),
        ("why line 2045-12-25", 0, "It will run"),
        ("calendars remove plant 2045-12-27", 2, "does not list 2045-12-27"),
        ("calendars remove plant 2044-03-07", 0, "blocks 1 day"),
        ("calendars set plant --covers-until forever", 0, "never runs out"),
        ("calendars add target2_holidays 2045-12-27", 1, "built in"),
        ("calendars finnish", 0, "fi_public_holidays"),
        ("calendars usa 2030", 0, "Thanksgiving"),
        ("calendars t2", 0, "TARGET2"),
        ("calendars us bonds", 0, "SIFMA"),
        ("calendars bank of nowhere", 2, "no calendar matches"),
        ("calendars lse", 0, "London"),
    ] {
        says(&server, line, code, words);
    }
    assert_eq!(notice(&server, "running out"), None);
    server.ok("PATCH", "/calendars/plant", json!({ "covers_until": day(30) }));
    eventually("a warning", || notice(&server, "is running out of calendar"));
}

fn a_followed_calendar_keeps_its_dates_and_edits_and_tells_of_changes(database: TestDatabase) {
    let server = Server::start(database);
    let site = StandIn::answering("404 Not Found");
    let publish = |text: String| {
        site.behave(move |sent| match &*sent.path {
            "/moved" => Some(("200 OK", text.clone())),
            _ => Some(("302 Found\r\nlocation: /moved", String::new())),
        })
    };
    let set = format!("calendars set bank {}/private-token --covers-until forever", site.url);
    says(&server, &set, 2, "answered 404");
    publish(format!("{} Old\n{} Wrong", day(5), day(6)));
    says(&server, &set, 0, "blocks 2 days");
    server.deploy("pay", &skipping("bank"));
    server.ok(
        "PATCH",
        "/calendars/bank",
        json!({ "add": [{ "date": day(9) }], "remove": [day(6)] }),
    );
    let blocked = || {
        let days = server.get("/calendar-data")["custom"][0]["days"].clone();
        Vec::from_iter(days.as_object().unwrap().keys().cloned())
    };

    for (text, cause) in [("[]", "has no date"), ("<html>Sign in", "web page")] {
        publish(text.into());
        says(&server, "calendars refresh bank", 1, cause);
        assert!(notice(&server, "cannot be fetched").unwrap()["body"].to_string().contains(cause));
        assert_eq!(blocked(), [day(5), day(9)]);
    }
    publish(format!("{} Wrong\n{} New", day(6), day(7)));
    says(&server, "calendars refresh bank", 0, "pay (noon): no longer runs at 12:00");
    assert_eq!(blocked(), [day(7), day(9)]);
    says(&server, "calendars refresh bank", 0, "No run");
    let changed = notice(&server, "has changed").unwrap();
    assert!(changed["count"] == 1 && changed["body"].to_string().contains("now runs at 12:00"));
    // Once the publisher has dropped the removed day too, it may announce that day anew.
    for days in [day(7), format!("{}\n{}", day(6), day(7))] {
        publish(days);
        says(&server, "calendars refresh bank", 0, "Fetched");
    }
    assert_eq!(blocked(), [day(6), day(7), day(9)]);

    let shown =
        ["/calendars/bank", "/calendar-data", "/notifications", "/audit"].map(|it| server.get(it));
    assert_eq!(shown[0]["follows"]["problem"], Value::Null);
    assert!(!(json!(shown).to_string() + &server.log()).contains("private-token"));
    server.ok("PUT", "/calendars/bank", day(3));
    says(&server, "calendars refresh bank", 1, "follows no URL");
}

on_both_databases!(a_followed_calendar_keeps_its_dates_and_edits_and_tells_of_changes);

#[test]
fn a_fetch_that_fell_due_while_the_server_was_down_is_made() {
    let mut server = Server::node(TestDatabase::postgres(), &[], &[]);
    let site = StandIn::with(|_| Some(("200 OK", day(5))));
    server.ok("PUT", "/calendars/bank/source", json!({ "url": site.url }));
    site.behave(|_| Some(("200 OK", day(6))));
    server.kill();
    let overdue = |sexton_store::Feeds(feeds): &mut sexton_store::Feeds| {
        feeds.values_mut().for_each(|feed| feed.next_fetch = jiff::Timestamp::now());
        Ok::<_, sexton_store::Error>(())
    };
    server.store().write(|db| db.change_setting(overdue)).unwrap();
    server.restart();
    eventually("the notice", || notice(&server, "bank has changed"));
    assert_eq!(site.sent().len(), 2);
}

/// A file in which Finland's only holiday is on `holiday`.
fn data_file(made: &str, holiday: &str) -> String {
    let number = (holiday.parse::<Date>().unwrap() - date(1970, 1, 1)).get_days();
    let body = format!(
        "made {made}\n[holidays 99.0]\nfi\tFinland\t2000-01-01\t2060-12-31\t\tNew day={number}\n\
         [settlement 99.0]\n[exchanges 99.0]\n[zones 2099a]\n"
    );
    format!("sexton calendar data 1 {:08x}\n{body}", crc32fast::hash(body.as_bytes()))
}

#[test]
fn an_update_is_shown_first_and_then_reaches_every_node() {
    let new = data_file("2027-01-02T00:00:00Z", "2055-03-04");
    let files = [
        ("new.txt", &*new),
        ("old.txt", &data_file("2027-01-01T00:00:00Z", "2055-03-05")),
        ("cut.txt", &new[..new.len() - 5]),
        ("pay.yaml", &skipping("fi_public_holidays")),
    ];
    let server = Server::node(TestDatabase::postgres(), &files, &[]);
    let mut other = server.beside(&[], &[]);
    server.deploy("pay", &skipping("fi_public_holidays"));
    says(&server, "calendars update cut.txt --yes", 2, "damaged");
    says(&server, "calendars update new.txt", 2, "pay (noon): now runs at 12:00");
    says(
        &server,
        "calendars update new.txt --dry-run",
        0,
        "covers up to 2060-12-31, not 2050-12-31",
    );
    says(&server, "why pay 2055-03-04", 0, "has no data");

    says(&server, "calendars update new.txt --yes", 0, "Installed");
    says(&other, "why pay 2055-03-04", 0, "New day");
    says(&server, "why pay.yaml 2055-03-04 --server", 0, "New day");
    says(&server, "calendars update old.txt --yes", 2, "older than the installed one");
    other.kill();
    other.restart();
    says(&other, "why pay 2055-03-04", 0, "New day");
}
