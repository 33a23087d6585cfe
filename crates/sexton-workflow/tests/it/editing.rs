use proptest::prelude::*;
use serde_json::json;
use sexton_workflow::yaml::set_top_level;
use sexton_workflow::*;

use crate::{WHOLE, context, valid};

#[test]
fn what_is_written_is_read_back_the_same() {
    let Document { workflow, run_window, .. } = valid(WHOLE);
    for trigger in &workflow.triggers {
        let (kind, text) = ((&trigger.kind).into(), write_trigger(trigger).to_string());
        let again = read_trigger(kind, &text, &workflow, &context());
        assert_eq!(again, Ok((Trigger::clone(trigger), Vec::new())), "{text}");
    }
    let WindowEdit::Set(window) = run_window else { panic!("the file has a window") };
    let text = write_window(&window).to_string();
    assert_eq!(read_window(&text, &context()), Ok((window, Vec::new())));

    let blackouts = "- {name: erp, from: 2027-03-05, to: 2027-03-07}\n\
                     - {name: fridays, weekdays: Friday, enabled: false}\n\
                     - {name: month-end, month_days: [-1, 1]}\n\
                     - {name: year-end, yearly: {from: 12-20, to: 01-06}}";
    for blackout in read_blackouts(blackouts).unwrap() {
        assert_eq!(read_blackout(&write_blackout(&blackout).to_string()), Ok(blackout));
    }
}

#[test]
fn every_key_of_a_policy_is_written_as_people_write_it() {
    let policy = json!({
        "missed": "all", "late_after": "1m", "start_within": "2m", "jitter": "3m",
        "overlap": "keep_latest", "max_queued": 4, "confirm": true, "confirm_within": "5m",
        "uncertain": "review", "cooldown": "6m", "max_per_hour": 7, "max_per_day": 8,
        "max_parallel_steps": 9, "budget": { "input_tokens": 1, "output_tokens": 2, "cost": 0.1 },
        "schema_gating": false, "step_attempts": 10, "retries": 11, "retry_delay": "12m",
        "backoff": "linear", "max_retry_delay": "13m", "timeout": "1h 30m", "step_timeout": "15m",
        "disable_after": 0, "alert": ["a"], "dead_letter": ["b"],
    });
    let text = json!({ "policy": policy, "steps": { "run": "a" } }).to_string();
    assert_eq!(write_policy(&valid(&text).workflow.policy), policy);
}

#[test]
fn a_top_level_key_changes_and_the_rest_of_the_text_stays() {
    let (name, window) = (Some(json!("new")), Some(json!({ "time_zone": "UTC" })));
    for (before, key, value, after) in [
        ("# top\nname: old # why\na: 1\n", "name", &name, "# top\nname: new # why\na: 1\n"),
        ("\u{feff}# top\r\na: 1\r\n", "name", &name, "\u{feff}# top\r\nname: new\r\na: 1\r\n"),
        ("Name:\na: 1\n", "name", &name, "name: new\na: 1\n"),
        ("a: 1 # ä", "run_window", &window, "a: 1 # ä\nrun_window:\n  time_zone: UTC\n"),
        (
            "run_window:\n  x: [1,\n    2] # old\n\n# next\na: 1\n",
            "run_window",
            &window,
            "run_window:\n  time_zone: UTC\n\n# next\na: 1\n",
        ),
        (
            "a: 1\nrun_window:\n  x: |\n    y\n\n# b\nb: 2\n",
            "run_window",
            &None,
            "a: 1\n\n# b\nb: 2\n",
        ),
        ("# c\nrun_window:\n  x:\n# b\nb: 2\n", "run_window", &None, "# c\n# b\nb: 2\n"),
        ("a: 1 # c\n", "run_window", &None, "a: 1 # c\n"),
        ("{\n  \"a\": 1\n}", "name", &name, "{\n  \"name\": \"new\",\n  \"a\": 1\n}"),
        (r#"{"name": "old" , "a": 1}"#, "name", &name, r#"{"name": "new" , "a": 1}"#),
        (r#"{"a": "x", "run_window": {"x": [1]}}"#, "run_window", &None, r#"{"a": "x"}"#),
        (r#"{"run_window": null, "a": 1}"#, "run_window", &None, r#"{"a": 1}"#),
        ("run_window: {z: &z UTC}\na: *z\n", "run_window", &None, "a: UTC\n"),
    ] {
        assert_eq!(set_top_level(before, key, value.as_ref()), after, "{before}");
    }
}

#[test]
fn a_live_window_changes_only_the_keys_that_differ() {
    let source = "timezone: Asia/Tokyo\nrun_window:\n  # staffed\n  regular_hours: mon 9:00-17:00 # ask\n\n\
                  # work\nsteps: {run: a}\n";
    let window = |more: &str| {
        let text = format!("{{regular_hours: mon 9:00-17:00, {more}}}");
        read_window(&text, &context()).unwrap().0
    };
    let same = window("time_zone: Asia/Tokyo");
    assert_eq!(with_window(source, Some(&same), &context()), source);

    let changed = window("time_zone: UTC, closed_on: weekends");
    let edited = with_window(source, Some(&changed), &context());
    let added = "# ask\n  time_zone: UTC\n  closed_on:\n    - weekends\n";
    assert_eq!(edited, source.replace("# ask\n", added));
    let removed = with_window(&edited, Some(&window("time_zone: UTC")), &context());
    assert_eq!(removed, source.replace("# ask\n", "# ask\n  time_zone: UTC\n"));

    let anchored = "x-w: &w {time_zone: UTC, regular_hours: tue 9:00-17:00}\nrun_window:";
    for window in [
        "run_window: {time_zone: UTC, regular_hours: tue 9:00-17:00}",
        &format!("{anchored} *w"),
        &format!("{anchored} {{<<: *w}}"),
        &format!("{anchored}\n  <<: *w"),
        "run_window: null",
        "",
    ] {
        let source = format!("# work\nsteps: {{run: a}}\n{window}");
        let edited = with_window(&source, Some(&changed), &context());
        assert!(edited.starts_with("# work\n"), "{edited}");
        assert_eq!(valid(&edited).run_window, WindowEdit::Set(changed.clone()), "{edited}");
        assert_eq!(valid(&with_window(&edited, None, &context())).run_window, WindowEdit::Keep);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_is_read_back_from_the_yaml_that_is_written(
        text in "[-a1 .:#'\"\\\\\t\n{}*!~“”\u{a0}\u{1b}]{0,5}",
    ) {
        let value = json!({ "steps": [{ "run": text }] });
        let written = yaml::to_yaml(&value);
        let read = yaml::read(&written, |root| Some(root.json())).map(|(value, _)| value);
        prop_assert_eq!(read, Ok(value), "{}", written);
    }
}
