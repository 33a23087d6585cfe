use std::borrow::Cow;

use serde_json::json;
use sexton_workflow::{Admission, Output, RunScope, Scope, TriggerKind, TriggerScope};

const SECRET: &str = "hunter2-token";

pub fn scope() -> Scope {
    let inputs = json!({
        "tickers": ["NOK", "ERIC"], "n": 3, "on": true, "nothing": null, "up": "..",
        "text": "a&b/ä <{{ run.id }}>", "base": "https://example.com/api/",
    });
    Scope {
        inputs: Some(inputs.into()),
        outputs: vec![
            ("price".into(), Output::Value(json!("3.5")).into()),
            ("check-it".into(), Output::Value(json!("false")).into()),
            ("skipped".into(), Output::default().into()),
            ("dump".into(), Output::Cut { head: "x".into(), bytes: 2_000_000 }.into()),
        ],
        trigger: TriggerScope {
            kind: "schedule",
            scheduled_for: "2027-03-30T21:30:00Z".parse().unwrap(),
            ..TriggerScope::default()
        },
        run: RunScope { id: 7, attempt: 2, ..RunScope::default() },
        secrets: vec![
            ("TOKEN".into(), SECRET.into()),
            ("HOOK".into(), "https://example.com/a?b=c\n".into()),
        ],
        zone: sexton_time::zone("Europe/Helsinki").unwrap().time_zone().clone(),
        ..Scope::default()
    }
}

#[test]
fn values_print_as_text_or_json() {
    for (template, wanted) in [
        ("{{ inputs.tickers | join(',') }}\n", "NOK,ERIC\n"),
        (
            "{{ inputs.tickers }} {{ inputs.on }} [{{ inputs.nothing }}]",
            r#"["NOK","ERIC"] true []"#,
        ),
        ("{{ inputs.text }}", "a&b/ä <{{ run.id }}>"),
        ("{{ inputs.text | tojson }}", r#""a&b/ä <{{ run.id }}>""#),
        ("${#list} {{ run.id }}.{{ run.attempt }} {#x}", "${#list} 7.2 {#x}"),
        ("{% for t in inputs.tickers %}{{ loop.index }}{{ t }} {% endfor %}", "1NOK 2ERIC "),
        ("{{ steps['check-it'].output }}", "false"),
        ("{{ inputs.nope | default('d') }}{{ 'x' if false }}", "d"),
    ] {
        assert_eq!(scope().text(template).unwrap(), wanted, "{template}");
    }
    assert!(matches!(scope().text(r#"{"a":{"b":1}}"#), Ok(Cow::Borrowed(_))));
}

#[test]
fn a_url_encodes_its_values_but_not_its_base() {
    for (template, wanted) in [
        ("https://x.test/{{ 'a/b c' }}?q={{ 'ä&' }}", "https://x.test/a%2Fb%20c?q=%C3%A4%26"),
        ("{{ secrets.HOOK }}", "https://example.com/a?b=c"),
        ("{{ inputs.base }}/x/{{ 'a/b' }}", "https://example.com/api/x/a%2Fb"),
        ("https://x.test/?to={{ 'https://y/' }}", "https://x.test/?to=https%3A%2F%2Fy%2F"),
        ("https://x.test/{{ 'a/b' | safe }}/{{ 'a b' | urlencode }}", "https://x.test/a/b/a%20b"),
    ] {
        assert_eq!(scope().url(template).unwrap(), wanted, "{template}");
    }
    assert!(scope().url("https://x.test/a/{{ inputs.up }}/b").is_err());
}

#[test]
fn a_lone_template_keeps_its_type() {
    let template = json!({
        "list": "{{ inputs.tickers }}", "n": ["{{inputs.n}}", "{{ inputs.n }}{{ inputs.n }}", 1],
        "map": "{{ {'a': {'b': '}}'} } }}\n", "null": "{{ steps.skipped.output }}",
    });
    let wanted = json!({
        "list": ["NOK", "ERIC"], "n": [3, "33", 1], "map": { "a": { "b": "}}" } }, "null": null,
    });
    assert_eq!(scope().json(&template).unwrap(), wanted);
}

#[test]
fn conditions_compare_printed_numbers_as_numbers() {
    for (expression, wanted) in [
        ("inputs.n == 3 and inputs.on", true),
        ("{{ inputs.n != 3 }}", false),
        ("steps.price.output < 4", true),
        ("steps.price.output > 10", false),
        ("steps.price.output == 3.5", true),
        ("steps['check-it'].output", false),
        ("steps['check-it'].output == false", true),
        ("steps.skipped.output", false),
        ("trigger.scheduled_for | date >= '2027-03-31'", true),
    ] {
        assert_eq!(scope().condition(expression), Ok(wanted), "{expression}");
    }
}

#[test]
fn errors_name_their_cause() {
    let long = format!("{{{{ 1{} }}}}", "+1".repeat(100_000));
    for (template, wanted) in [
        ("{{ inputs.nope }}", "`inputs.nope` is undefined"),
        ("a {{ inputs.nope }}", "`inputs.nope` is undefined"),
        ("{{ inputs.nope < 4 }}", "`inputs.nope` is undefined"),
        ("{{ inputs.nope | tojson }}", "`inputs.nope` is undefined"),
        ("{{ inputs.nope | upper }}", "`inputs.nope` is undefined"),
        ("{{ [inputs.nope] }}", "undefined"),
        ("{{ inputs.nothing < 4 }}", "cannot compare none with number"),
        ("{{ steps.dump.output }}", "the output of step `dump` was cut"),
        ("{{ steps.dump.output | default('') }}", "the output of step `dump` was cut"),
        ("{{ steps }}", "the output of step `dump` was cut"),
        ("{{ 'x' * 9000000 }}", "larger than 8 MiB"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "work"),
        (&long, "500 parts"),
        ("{{ 'soon' | date }}", "`soon` is not a date"),
    ] {
        let error = scope().json(&json!(template)).unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn errors_never_show_a_secret() {
    for template in [
        "{{ secrets.TOKEN | date }}",
        "{{ secrets.TOKEN | upper | date }}",
        "{{ inputs[secrets.TOKEN | upper] }}",
        "{{ 1 | add(days=secrets.TOKEN) }}",
    ] {
        let error = scope().text(template).unwrap_err().to_string();
        assert!(!error.to_lowercase().contains(SECRET), "{error}");
    }
}

#[test]
fn dates_are_shown_and_moved_in_the_zone() {
    for (filters, wanted) in [
        ("", "2027-03-31T00:30:00+03:00"),
        ("| date", "2027-03-31"),
        ("| subtract(months=1) | date('%d.%m.%Y %H:%M')", "28.02.2027 00:30"),
        ("| subtract(days=4)", "2027-03-27T00:30:00+02:00"),
        ("| subtract(hours=96)", "2027-03-26T23:30:00+02:00"),
        ("| subtract(months=1) | start_of('month')", "2027-02-01T00:00:00+02:00"),
        ("| end_of('quarter')", "2027-03-31T23:59:59+03:00"),
        ("| date | start_of('week') | add(weeks=1)", "2027-04-05"),
        ("| in_zone('America/New_York') | start_of('day')", "2027-03-30T00:00:00-04:00"),
        (
            "| date | end_of({'weeks': [4, 4, 5], 'year_ends': 'sat', 'nearest': '01-31'})",
            "2027-05-01",
        ),
        ("| date | start_of(dict(weeks=[4, 5, 4], year_ends='sat', last_in='sep'))", "2027-03-28"),
        ("| unix", "1806442200"),
    ] {
        let template = format!("{{{{ trigger.scheduled_for {filters} }}}}");
        assert_eq!(scope().text(&template).unwrap(), wanted, "{filters}");
    }
}

#[test]
fn business_days_follow_the_named_calendars() {
    for (expression, wanted) in [
        ("'2027-03-30' | previous_business_day", "2027-03-29"),
        ("'2027-03-30' | previous_business_day('fi_public_holidays')", "2027-03-25"),
        (
            "'2027-03-25T09:00' | next_business_day('FI_public_holidays')",
            "2027-03-30T09:00:00+03:00",
        ),
        ("'2027-03-25' | next_business_day(weekend='fri,sat', count=2)", "2027-03-29"),
        ("'2027-03-26' is business_day('xnys_holidays')", "false"),
    ] {
        assert_eq!(
            scope().text(&format!("{{{{ {expression} }}}}")).unwrap(),
            wanted,
            "{expression}"
        );
    }
    assert!(scope().text("{{ '2027-03-30' | next_business_day('nope') }}").is_err());
}

#[test]
fn a_step_is_admitted_by_its_condition_and_what_it_expects() {
    let admit = |keys: &str, gating| {
        let text = format!("inputs: {{n: {{}}}}\nsteps: {{run: a, {keys}}}");
        let mut scope = scope();
        (scope.admit(&crate::valid(&text).workflow.steps[0], gating).unwrap(), scope)
    };
    assert_eq!(admit("if: inputs.n > 3, with: {a: '{{ 1 // 0 }}'}", true).0, Admission::Skip);
    let unfit = "with: {a: '{{ inputs.n }}'}, expects: {a: {maximum: 2}}";
    let (admission, scope) = admit(unfit, false);
    assert_eq!((admission, scope.text("{{ with.a }}").unwrap()), (Admission::Run, "3".into()));
    for (keys, wanted) in [
        (unfit, "with.a: 3 is greater than the maximum of 2"),
        (
            "with: {a: '{{ secrets.TOKEN }}'}, expects: {a: {type: number}}",
            "with.a: the value is not of type \"number\"",
        ),
    ] {
        let Admission::InvalidInputs(problems) = admit(keys, true).0 else { panic!("{keys}") };
        assert_eq!(problems.to_string(), wanted);
    }
}

#[test]
fn a_monitor_judges_its_probe() {
    let triggers = crate::valid(crate::WHOLE).workflow.triggers;
    let dip = triggers.iter().find(|trigger| trigger.id == "dip").unwrap();
    let TriggerKind::Monitor(monitor) = &dip.kind else { panic!("not a monitor") };
    for (price, stale, wanted) in
        [(3, false, (true, false)), (3, true, (true, true)), (4, true, (false, false))]
    {
        let output = Output::Value(json!({ "body": { "price": price, "stale": stale } }));
        let judgement = scope().judge(monitor, &output.into()).unwrap();
        assert_eq!((judgement.matched, judgement.uncertain), wanted);
    }
}

#[test]
fn the_deepest_templates_fit_an_ordinary_stack() {
    let nest = format!("{{% set a = {}a{} %}}", "[".repeat(30), "]".repeat(30));
    let branches = format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(248));
    let nested =
        format!("{{% set a = 1 %}}{}{{{{ a == a }}}}{{{{ a ~ '' }}}}{{{{ a }}}}", nest.repeat(7));
    assert_eq!(scope().text(&branches).unwrap(), "");
    for (template, words) in [(nested, "128 deep"), (nest.repeat(9999), "500")] {
        let error = scope().text(&template).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let looped = "{% set a = 1 %}{% for i in range(50000) %}{% set a = [a] %}{% endfor %}{{ a }}";
    assert_eq!(scope().text(looped).unwrap(), "1");
}

#[test]
fn a_local_time_follows_the_rule_of_schedules_when_the_clocks_change() {
    for (expression, expected) in [
        ("'2027-03-28T03:30' | add(hours=0)", "2027-03-28T04:00:00+03:00"),
        ("'28.3.2027 3:30' | date('%H:%M')", "04:00"),
        ("'2027-03-27T03:30' | add(days=1)", "2027-03-28T04:00:00+03:00"),
        ("'2027-04-28T03:30' | subtract(months=1)", "2027-03-28T04:00:00+03:00"),
        ("'2027-03-29T03:30' | subtract(days=1, hours=1)", "2027-03-28T02:00:00+02:00"),
        ("'2027-03-27T03:30' | next_business_day(weekend='fri,sat')", "2027-03-28T04:00:00+03:00"),
        ("'2027-03-28T02:30' | add(hours=1)", "2027-03-28T04:30:00+03:00"),
        ("'2027-10-30T03:30' | add(days=1)", "2027-10-31T03:30:00+03:00"),
        ("'2027-10-31T03:30+02:00' | add(minutes=1)", "2027-10-31T03:31:00+02:00"),
        ("'24 Dec 2027' | add(days=1)", "2027-12-25"),
    ] {
        let template = format!("{{{{ {expression} }}}}");
        assert_eq!(scope().text(&template).as_deref(), Ok(expected), "{expression}");
    }
}

#[test]
fn only_a_step_with_plain_templates_over_little_data_is_light() {
    let large = || json!(vec![1; 10_000]);
    let with_output =
        Scope { outputs: vec![("a".into(), Output::Value(large()).into())], ..Scope::default() };
    let mut with_payload = Scope::default();
    with_payload.trigger.payload = Some(large().into());
    for (scope, keys, expected) in [
        (&Scope::default(), "env: {A: 'run {{ run.id }}'}", true),
        (&Scope::default(), "env: {A: '{{ trigger.scheduled_for | add(days=1) }}'}", true),
        (&with_payload, "env: {A: plain}", true),
        (&with_payload, "env: {A: '{{ trigger.payload[0] }}'}", false),
        (&with_output, "if: run.id", false),
        (&Scope::default(), "env: {A: '{{ range(99999) | sum }}'}", false),
        (&Scope::default(), "with: {a: 1}, expects: {a: {type: number}}", false),
    ] {
        let workflow = crate::valid(&format!("steps: [{{run: x, {keys}}}]")).workflow;
        assert_eq!(scope.is_light(&workflow.steps[0]), expected, "{keys}");
    }
}
