use serde_json::json;
use sexton_store::testing::TestDatabase;

use crate::Folder;
use crate::server::Server;

const REPORT: &str = r#"
timezone: Europe/Helsinki
on:
  schedule:
    - id: morning
      cron: "0 8 * * 1-5"
      calendar: { skip_on: [fi_public_holidays], shift: next_business_day }
    - id: evening
      at: "18:00"
      days: [wed]
      calendar: { skip_on: [fi_public_holidays, tenant_blackouts] }
run_window: { time_zone: Europe/Helsinki, regular_hours: "mon-fri 07:00-17:00" }
steps: [{ id: work, run: "true" }]
"#;

/// Runs `sexton` with space-separated arguments, in a folder with the report workflow and an older
/// version of it.
fn sexton(words: &str) -> crate::Done {
    let old = REPORT.replace("[wed]", "[thu]");
    let blackouts = "- { name: erp-upgrade, from: 2027-01-13, to: 2027-01-14 }";
    let folder =
        Folder::with(&[("report.yaml", REPORT), ("old.yaml", &old), ("off.yaml", blackouts)]);
    folder.sexton(&words.split(' ').collect::<Vec<_>>())
}

#[test]
fn next_shows_runs_shifts_and_skips_in_one_order() {
    let done = sexton("next report.yaml --from 2027-01-05 --until 2027-01-08 --skipped");
    let rows: Vec<&str> = done.stdout.lines().skip(3).collect();
    let expected = [
        "  Tue  5 Jan 2027  08:00 EET  morning",
        "x Wed  6 Jan 2027  18:00 EET  evening  skipped: Epiphany (fi_public_holidays)",
        "  Thu  7 Jan 2027  08:00 EET  morning  stands for 6 Jan (Epiphany)",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn next_gives_json_with_each_zones_offset() {
    let slots = sexton("next report.yaml --from 2027-01-06T00:00Z -n 1 --json").json();
    let expected = json!([{
        "at": "2027-01-07T08:00:00+02:00", "trigger": "morning", "note": "stands for 6 Jan (Epiphany)",
        "shifted_from": "2027-01-06T08:00:00+02:00", "stands_for": ["2027-01-06T08:00:00+02:00"],
    }]);
    assert_eq!(slots, expected);
    let bare = sexton("next @daily --tz asia/tokyo --from 2027-01-01 --json").json();
    assert_eq!(bare[9]["at"], "2027-01-10T00:00:00+09:00");
}

#[test]
fn next_reads_blackouts_and_tells_of_a_closed_window() {
    let range = "next report.yaml --from 2027-01-13T12:00 --until 12h --skipped";
    assert!(
        sexton(range)
            .stdout
            .contains("the run window is closed until Thu 14 Jan 2027 at 07:00 EET")
    );
    assert!(
        sexton(&format!("{range} --blackouts off.yaml")).stdout.contains("skipped: erp-upgrade")
    );
}

#[test]
fn next_accounts_for_the_triggers_that_it_cannot_foresee() {
    let flow = "on: { monitor: { id: dip, every: 5m, probe: { run: echo }, match: output } }
steps: [{ run: echo }]";
    let server = Server::with(TestDatabase::sqlite(), &[("workflows/watch.yaml", flow)], &[]);
    for subject in ["workflows/watch.yaml", "watch"] {
        let done = server.exits(0, &format!("next {subject}"));
        let said = "The runs of `dip` cannot be foreseen. Every 5 minutes: probes";
        assert!(done.stdout.is_empty() && done.stderr.starts_with(said), "{done:?}");
        assert_eq!(server.json(&format!("next {subject}")), json!([]));
    }
}

#[test]
fn against_lists_what_an_edit_adds_and_removes() {
    let slots =
        sexton("next report.yaml --against old.yaml --from 2027-01-04 --until 2027-01-14 --json")
            .json();
    let found: Vec<_> =
        slots.as_array().unwrap().iter().map(|it| json!([it["change"], it["at"]])).collect();
    let expected =
        json!([["removed", "2027-01-07T18:00:00+02:00"], ["added", "2027-01-13T18:00:00+02:00"]]);
    assert_eq!(json!(found), expected);
    assert!(sexton("next report.yaml --against report.yaml").stderr.starts_with("No run changes"));
}

#[test]
fn an_ics_export_reads_back_as_the_same_days() {
    let text = sexton("next report.yaml --from 2027-01-05 -n 2 --ics").stdout;
    assert!(
        text.contains("DTSTART:20270105T060000Z\r\n") && text.ends_with("END:VCALENDAR\r\n"),
        "{text}"
    );
    let read = sexton_time::CustomCalendar::from_ics("runs", &text, None).unwrap();
    let days: Vec<String> = read.days().map(|(date, label)| format!("{date} {label}")).collect();
    assert_eq!(days, ["2027-01-05 report: morning", "2027-01-07 report: morning"]);
}

#[test]
fn why_answers_for_schedules_and_the_window() {
    for (time, runs, summary) in [
        ("2027-01-06", false, "It does not run on Wed 6 Jan 2027."),
        ("2027-01-07 8:00 am", true, "It runs on Thu 7 Jan 2027 at 08:00 EET."),
        (
            "2027-01-13T16:00Z",
            false,
            "It is due on Wed 13 Jan 2027 at 18:00 EET, but the run window is closed.",
        ),
        ("2027-01-13", true, "It is due twice on Wed 13 Jan 2027."),
    ] {
        let why = sexton(&format!("why report.yaml {time} --json")).json();
        assert_eq!((&why["runs"], &why["summary"]), (&json!(runs), &json!(summary)));
    }
    let text = sexton("why report.yaml 2027-01-06").stdout;
    assert!(
        text.contains("✗ calendar  6 January 2027 is Epiphany in fi_public_holidays"),
        "{text}"
    );
}

#[test]
fn calendars_are_searched_and_shown() {
    assert!(sexton("calendars germany").stdout.contains("de_by_public_holidays"));
    assert!(sexton("calendars finland 2027").stdout.contains("Fri 25 Jun  Midsummer Eve"));
    assert!(sexton("calendars nasdaq 2024").stdout.contains("Fri 29 Nov  Early close at 13:00"));
}

#[test]
fn wrong_usage_exits_with_2_and_says_what_is_wrong() {
    for (words, expected) in [
        ("next missing.yaml", "cannot read missing.yaml"),
        ("next report.yaml --from soon", "`soon` is not a date"),
        ("next report.yaml --from 2027-02-01 --until 2027-01-01", "is before --from"),
        ("next @daily --tz Europe/Helsingki", "Europe/Helsinki"),
        ("calendars xnys 2070", "covers 2000-2050"),
        ("calendars fi_pubilc_holidays", "`fi_public_holidays`"),
    ] {
        let done = sexton(words);
        assert!(done.code == 2 && done.stderr.contains(expected), "{words}: {done:?}");
    }
}
