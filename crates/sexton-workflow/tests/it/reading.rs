use jiff::SignedDuration;
use proptest::prelude::*;
use serde_json::json;
use sexton_workflow::*;

use crate::{WHOLE, context, valid};

fn pairs(env: &[(String, String)]) -> String {
    env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_template_in_a_script_is_found_after_any_number_of_braces() {
    let braces = "{{-".repeat(300_000);
    let text = |end: &str| format!("steps:\n  - run: 'echo {braces} x {end}'");
    assert_eq!(valid(&text("")).warnings, []);
    let problems = read(&text("{{ inputs.x }}"), &context()).unwrap_err();
    assert_eq!(problems[0].code, "template_in_script");
}

#[test]
fn steps_know_what_they_need_and_read() {
    let Document { workflow, warnings, .. } = valid(WHOLE);
    assert_eq!(warnings, []);
    let found: Vec<_> =
        workflow.steps.iter().map(|s| json!([s.needs, s.reads, s.secrets])).collect();
    let wanted = json!([
        [[], [], ["SHARED"]],
        [[0], [0], []],
        [[], [], ["SHARED"]],
        [[1, 2], [0, 1, 2], ["REPORT_TOKEN"]],
    ]);
    assert_eq!(json!(found), wanted);
    assert_eq!(
        pairs(&workflow.steps[0].env),
        "TOKEN={{ secrets.SHARED }} TICKERS={{ inputs.tickers | join(',') }} REGION=us"
    );
    assert!(matches!(&workflow.steps[3].kind, StepKind::Http(http) if http.method == "POST"));
    assert!(workflow.steps[3].at_most_once && workflow.steps[3].env.is_empty());
}

#[test]
fn triggers_get_ids_by_position_and_the_zone_that_applies() {
    let workflow = valid(WHOLE).workflow;
    let zone = |id: &str| {
        let trigger = workflow.triggers.iter().find(|trigger| trigger.id == id).unwrap();
        trigger.schedule().unwrap().zone().name().to_owned()
    };
    assert_eq!(zone("schedule-3"), "Europe/Helsinki");
    assert_eq!(zone("schedule-5"), "Asia/Tokyo");
    assert_eq!(zone("schedule-10"), "America/New_York");
    assert_eq!(zone("monitor-2"), "Europe/Helsinki");
    assert_eq!((workflow.name.as_str(), workflow.max_concurrent_runs), ("report", Some(2)));
}

#[test]
fn a_workflow_survives_being_stored() {
    let workflow = valid(WHOLE).workflow;
    assert_eq!(serde_json::from_str::<Workflow>(&json!(workflow).to_string()).unwrap(), workflow);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let json = yaml::read(WHOLE, |root| Some(root.json())).unwrap().0;
    let utf16: Vec<u8> =
        format!("\u{feff}{WHOLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        format!("\u{feff}{}", WHOLE.replace('\n', "\r\n")),
        WHOLE.replace('\n', "\r"),
        format!("%YAML 1.2\n---\n{WHOLE}...\n# end"),
        format!("{WHOLE}---\n"),
        yaml::decode(&utf16).unwrap(),
        yaml::to_yaml(&json),
        json.to_string(),
        format!("{json:#}").replace("  ", "\t"),
    ] {
        assert_eq!(valid(&text), valid(WHOLE), "{text}");
    }
}

#[test]
fn what_people_type_means_what_the_plain_form_does() {
    for (typed, plain) in [
        ("on: {schedule: {cron: 0 9 * * 1-5}}", "on: {schedule: [{cron: ['0 9 * * 1-5']}]}"),
        ("On: {Schedule: {At: 9:00 PM, Days: MON}}", "on: {schedule: {at: '21:00', days: [mon]}}"),
        (
            "policy: {overlap: Keep-Latest, confirm: TRUE}",
            "policy: {overlap: keep_latest, confirm: true}",
        ),
        ("policy: {overlap: forbid, timeout: none}", "policy: {overlap: skip}"),
        ("policy: {budget: {cost: $0.50}}", "policy: {budget: {cost: 0.5}}"),
        ("policy: {budget: 0}", "policy: {budget: {cost: 0}}"),
        (
            "policy: {cooldown: 2 Days, max_queued: 10_000}",
            "policy: {cooldown: 48h, max_queued: 10000}",
        ),
        ("policy: {max_concurrent_runs: 1}", "max_concurrent_runs: 1"),
        ("on:\npolicy:\ninputs: ~\nenv: {}", ""),
        (
            "env: {A: 5, B: true, C: 1.10, D: no, E: }",
            "env: {A: '5', B: 'true', C: '1.10', D: 'no', E: ''}",
        ),
        ("working_dir: ~", "working_dir: '~'"),
        ("name: pa\u{308}iva\u{308} 1.2", "name: päivä 1.2"),
        (
            "x-base: &base {retries: 1, timeout: 1h}\npolicy: {retries: 3, <<: *base}",
            "policy: {retries: 3, timeout: 1h}",
        ),
    ] {
        let typed = format!("{typed}\nsteps:\n  run: true");
        assert_eq!(valid(&typed), valid(&format!("{plain}\nsteps: [{{run: 'true'}}]")), "{typed}");
    }
}

#[test]
fn data_keeps_the_types_of_yaml_1_2_and_loses_no_digit() {
    let text = "[no, 08:00, 00100, 123456789012345678901234, 1e3, -5, .5, 0x10, True, ~, '5', !!str 5, inf]";
    let wanted = json!([
        "no",
        "08:00",
        "00100",
        "123456789012345678901234",
        1000.0,
        -5,
        0.5,
        16,
        true,
        null,
        "5",
        "5",
        "inf"
    ]);
    assert_eq!(yaml::read(text, |root| Some(root.json())).unwrap().0, wanted);
}

#[test]
fn a_file_keeps_removes_or_sets_the_window() {
    let window = |text: &str| valid(&format!("{text}\nsteps: {{run: a}}")).run_window;
    assert_eq!(window(""), WindowEdit::Keep);
    assert_eq!(window("run_window: null"), WindowEdit::Remove);
    let set = window("timezone: Asia/Tokyo\nrun_window: {regular_hours: mon 9:00-17:00}");
    assert!(matches!(set, WindowEdit::Set(window) if window.zone().name() == "Asia/Tokyo"));
}

#[test]
fn a_server_limits_intervals_and_caps() {
    let min_interval = SignedDuration::from_mins(5);
    let limits = Limits { min_interval, max_per_hour: Some(120), max_per_day: None };
    let errors = |every: &str, cap: u32| {
        let text = format!(
            "on: {{schedule: {{every: {every}}}}}\npolicy: {{max_per_hour: {cap}}}\nsteps: {{run: a}}"
        );
        read(&text, &Context { limits, ..context() }).err().map_or(0, |problems| problems.len())
    };
    assert_eq!([errors("5m", 120), errors("299s", 120), errors("5m", 121)], [0, 1, 1]);
}

#[test]
fn the_largest_graph_is_read() {
    let mut text = "steps:\n  - {id: s0, run: a}\n".to_owned();
    for n in 1..MAX_STEPS {
        text += &format!("  - {{id: s{n}, command: [a, '{{{{ steps.s{}.output }}}}']}}\n", n / 2);
    }
    assert_eq!(valid(&text).workflow.steps[MAX_STEPS - 1].reads, [(MAX_STEPS - 1) / 2]);
}

#[test]
fn a_loop_of_after_is_found_among_workflows() {
    let pairs = [("report", "load"), ("audit", "load"), ("load", "fetch")];
    assert_eq!(find_loop(pairs), None);
    let found = find_loop(pairs.into_iter().chain([("fetch", "audit")]));
    assert_eq!(found.unwrap(), ["load", "fetch", "audit"]);
}

#[test]
fn the_json_schema_accepts_a_whole_workflow_and_no_unknown_key() {
    let json = |text: &str| yaml::read(text, |root| Some(root.json())).unwrap().0;
    assert_eq!(validate(json_schema(), &json(WHOLE)), Ok(()));
    assert!(validate(json_schema(), &json(&WHOLE.replace("jitter", "jiter"))).is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_file_gives_errors_with_lines_and_never_panics(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, "[-:{}\\[\\]*&'\"\t\n ä0-9.]{0,2}"), 1..4),
    ) {
        let mut letters: Vec<char> = WHOLE.chars().collect();
        for (at, length, text) in edits {
            let at = at.index(letters.len() - length);
            letters.splice(at..at + length, text.chars());
        }
        let text = String::from_iter(letters);
        for problem in read(&text, &context()).err().iter().flat_map(|problems| problems.iter()) {
            prop_assert!(problem.line > 0 && problem.column > 0, "{problem}");
            prop_assert!(problem.message != "the document is not valid", "{text}");
        }
        yaml::set_top_level(&text, "run_window", None);
    }
}

#[test]
fn a_date_is_read_in_one_way_everywhere() {
    let read = |date: &str| {
        let file = format!(
            "on: {{schedule: [{{every: 1d, start: '{date} 9:00', end: '{date}'}}, {{once: '{date}'}}]}}\n\
             run_window: {{time_zone: UTC, regular_hours: 'mon-fri 09:00-17:00', special_hours: {{start_date: '{date}'}}}}\n\
             steps: [{{run: x}}]"
        );
        let blackout = format!("{{name: a, from: '{date}', to: '{date}'}}");
        (crate::valid(&file), sexton_workflow::read_blackout(&blackout).unwrap())
    };
    for date in ["24.12.2027", "24 Dec 2027", "December 24, 2027", "24/12/2027"] {
        assert_eq!(read(date), read("2027-12-24"), "{date}");
    }
}

#[test]
fn a_variable_that_no_shell_will_expand_is_warned_of() {
    for (step, expected) in [
        ("run: x, env: {PATH: '/opt/bin:$PATH'}", Some("`export PATH=\"/opt/bin:$PATH\"`")),
        ("run: x, env: {A: 'a${b}'}", Some("`${b}` is not expanded")),
        ("run: x, env: {A: '$(date +%F)'}", Some("`$(date +%F)`")),
        ("run: x, env: {A: ~/data}", Some("`export A=\"$HOME/data\"`")),
        ("run: x, env: {A: '${{ secrets.A }}'}", Some("the `$` before")),
        ("run: x, working_dir: $HOME/app", Some("start it with `~`")),
        ("command: [ls, $HOME]", Some("use `run`")),
        ("http: {url: 'https://example.com', headers: {A: Bearer $TOKEN}}", Some("secrets.NAME")),
        ("run: echo $HOME, working_dir: ~/app", None),
        ("command: [sh, -ec, 'echo $HOME']", None),
        ("run: x, env: {A: $5, B: pa$$WORD, C: $2y$10$ABC, D: '^a$', E: \"{{ '$' }}HOME\"}", None),
        ("http: {url: 'https://example.com/?$top=1'}", None),
    ] {
        let warnings = crate::valid(&format!("steps: [{{{step}}}]")).warnings;
        assert_eq!(warnings.len(), usize::from(expected.is_some()), "{step}");
        for (warning, words) in warnings.iter().zip(expected) {
            assert_eq!(warning.code, "unexpanded_variable");
            assert!(warning.message.contains(words), "{warning}");
        }
    }
}
