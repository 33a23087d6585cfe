use serde_json::json;

use crate::Folder;

const REPORT: &str = "
timezone: Europe/Helsinki
on:
  schedule:
    cron: 0 8 * * 1-5
    calendar: { skip_on: [fi_public_holidays, tenant_blackouts], shift: next_business_day }
steps:
  - { id: fetch, run: touch ran }
  - { id: post, http: { url: 'https://example.com/' } }
";
const DECEMBER: [&str; 6] =
    ["simulate", "report.yaml", "--from", "2025-12-01", "--until", "2026-01-01"];

#[test]
fn a_month_shows_how_long_runs_take_and_what_they_cost() {
    let folder = Folder::with(&[("report.yaml", REPORT)]);
    let done = folder.sexton(&[&DECEMBER[..], &["--takes", "40m", "--cost", "0.12"]].concat());
    for part in [
        "Mon 15 Dec - Fri 19 Dec",
        "08:00  succeeded  stands for 24 Dec, 25 Dec, 26 Dec; took 40m; $0.12",
        "20 runs: 20 succeeded.\nSpent: $2.40.",
    ] {
        assert!(done.stdout.contains(part), "{part}: {}", done.stdout);
    }
    assert!(!folder.path().join("ran").exists());
}

#[test]
fn flags_script_single_steps_and_bring_blackouts() {
    let blackouts = "- { name: upgrade, from: 2025-12-01, to: 2025-12-30 }";
    let folder = Folder::with(&[("report.yaml", REPORT), ("blackouts.yaml", blackouts)]);
    let flags = ["--blackouts", "blackouts.yaml", "--takes", "post=6m", "--json"];
    let played = folder.sexton(&[&DECEMBER[..], &flags].concat()).json();
    assert_eq!(played["totals"]["outcomes"], json!({ "failed": 1 }));
    assert_eq!(played["runs"][0]["ended_at"], "2025-12-31T06:05:01Z");
    let wrong = folder.sexton(&["simulate", "report.yaml", "--takes", "pots=1m"]);
    assert!(wrong.code == 2 && wrong.stderr.contains("the steps are fetch, post"), "{wrong:?}");
}

#[test]
fn a_dense_schedule_is_folded_and_its_waits_explained() {
    let flow = "{on: {schedule: {every: 5m}}, steps: [{id: work, run: x}],
        run_window: {time_zone: UTC, regular_hours: ['mon-sun 07:00-17:00']}}";
    let done = Folder::with(&[("flow.yaml", flow)]).sexton(&["simulate", "flow.yaml"]);
    assert!(done.stdout.lines().count() < 30, "{}", done.stdout);
    for part in ["waited 14h for the run window", "8640 runs", "Longest wait: 14h"] {
        assert!(done.stdout.contains(part), "{part}: {}", done.stdout);
    }
}

#[test]
fn a_wait_for_a_pause_is_told_from_one_for_the_run_window() {
    let pause = "{from: 2027-01-11, until: 2027-01-12, events: [
        {at: 2027-01-11, do: pause_workflow, until: 2027-01-11T10:00}]}";
    let folder = Folder::with(&[("report.yaml", REPORT), ("pause.yaml", pause)]);
    let done = folder.sexton(&["simulate", "report.yaml", "--scenario", "pause.yaml"]);
    assert!(done.stdout.contains("waited 2h for a pause to end"), "{done:?}");
}

#[test]
fn a_scenario_is_played_and_its_mistakes_are_shown() {
    let outage = "{from: 2027-01-11, until: 2027-01-14, events: [
        {at: 2027-01-11, do: down}, {at: 2027-01-12, do: submit}, {at: 2027-01-13T12:00, do: up}]}";
    let folder = Folder::with(&[
        ("report.yaml", REPORT),
        ("outage.yaml", outage),
        ("bad.yaml", "steps: {ftech: {}}"),
    ]);
    let done = folder.sexton(&["simulate", "report.yaml", "--scenario", "outage.yaml", "--json"]);
    let played = done.json();
    assert_eq!(
        (&played["runs"][0]["status"], &played["runs"][0]["count"]),
        (&json!("missed"), &json!(2))
    );
    assert_eq!(played["totals"]["longest_wait"]["seconds"], 4.0 * 3600.0);
    assert_eq!(played["triggers"][0]["state"], "active");
    assert!(done.stderr.contains("no effect: the server is down"), "{done:?}");
    let bad = folder.sexton(&["simulate", "report.yaml", "--scenario", "bad.yaml"]);
    assert!(bad.code == 1 && bad.stderr.contains("bad.yaml:1:9"), "{bad:?}");
}
