use sexton_workflow::{MAX_STEPS, Problem, read, yaml};

use crate::{context, valid};

fn errors(text: &str) -> Vec<Problem> {
    read(text, &context()).expect_err(text).0
}

/// Each row has a file's text, the line and path of its only error, and part of the message.
#[track_caller]
fn each_has_one_error(rows: &[(&str, u32, &str, &str)]) {
    let wrong = rows.iter().filter_map(|&(text, line, path, words)| {
        let steps = if text.contains("steps:") { "" } else { "\nsteps: {run: a}" };
        let found = errors(&format!("{text}{steps}"));
        let is_right = matches!(&found[..], [only]
            if only.line == line && only.path == path && only.message.contains(words));
        (!is_right).then(|| format!("{text}\n{found:?}\n"))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn syntax_errors_name_what_was_typed() {
    each_has_one_error(&[
        ("on:\n  schedule:\n    - cron: */5 * * * *", 3, "", "in quotes"),
        ("on:\n  schedule:\n    - cron: * * * * *", 3, "", "in quotes"),
        ("on: {schedule: {cron: [*/5 * * * *]}}", 1, "", "in quotes"),
        ("on:\n  schedule:\n    - cron: @daily", 3, "", "quote it"),
        ("on:\n  schedule:\n    - cron: “0 9 * * *”", 3, "", "curly quotes"),
        ("steps:\n\t- run: a", 2, "", "tab"),
        ("steps:\n  - id: a\n\trun: a", 3, "", "tab"),
        ("steps:\n\u{a0}\u{a0}- run: a", 2, "", "no-break space"),
        ("env:\n  A: {{ inputs.x }}", 2, "", "in quotes"),
        ("env:\n  A: {{ inputs.x }}/y", 2, "", "in quotes"),
        ("steps:\n  - run: echo done: yes", 2, "", "in quotes"),
        ("steps:\n  - run: ! grep x y", 2, "", "starts with `!`"),
        ("steps:\n  - run: \"grep '\\d'\"", 2, "", "single quotes"),
        ("steps:\n  - run: \"$HOME/bin/x\" --all", 2, "", "whole value"),
        ("steps:\n  - run: [ -x a ] && a", 2, "", "whole value"),
        ("steps:\n  - id: a\n   run: a", 3, "", "indentation"),
        ("name: a\n---\nname: b", 3, "", "second document"),
        ("x-a: &a [*a]", 1, "", "its own anchor"),
    ]);
}

#[test]
fn errors_in_keys_and_values_have_a_path() {
    each_has_one_error(&[
        ("steps:\n  - rnu: a", 2, "steps[0].rnu", "did you mean `run`?"),
        ("name: a\nName: b", 2, "Name", "repeated"),
        ("env: {A: 1,\n  A: 2}", 2, "env.A", "repeated"),
        ("steps: []", 1, "steps", "1 to 2000 steps"),
        ("steps:\n  - id: a", 2, "steps[0]", "one of `run`"),
        ("steps:\n  - run: a\n    command: b", 3, "steps[0].command", "together with `run`"),
        ("steps:\n  - {id: a, run: a}\n  - {id: a, run: a}", 3, "steps[1].id", "already"),
        ("steps:\n  - http: {url: example.com}", 2, "steps[0].http.url", "`https://`"),
        ("name: ../a", 1, "name", "only letters"),
        ("model: gpt-5", 1, "model", "provider"),
        ("policy:\n  confirm: yes", 2, "policy.confirm", "`true` or `false`, found `yes`"),
        ("policy:\n  retries: -1", 2, "policy.retries", "from 0 to 10000, found `-1`"),
        ("policy:\n  timeout: 30", 2, "policy.timeout", "unit"),
        ("policy:\n  timeout: 0s", 2, "policy.timeout", "above zero"),
        ("policy:\n  overlap: qeue", 2, "policy.overlap", "did you mean `queue`?"),
        ("policy:\n  budget: {cost: '0,50'}", 2, "policy.budget.cost", "such as 0.50"),
        ("inputs:\n  a: {type: strng}", 2, "inputs.a.type", "did you mean `string`?"),
        ("inputs:\n  a: {type: string, default: 5}", 2, "inputs.a.default", "does not fit"),
        ("inputs:\n  a: {required: true}", 2, "inputs.a.required", "unless it has a `default`"),
    ]);
}

#[test]
fn errors_in_triggers_and_windows_point_at_their_key() {
    each_has_one_error(&[
        ("on:\n  schedule:\n    - id: a", 3, "on.schedule[0]", "a timing is needed"),
        ("on:\n  schedule:\n    - crn: '@daily'", 3, "on.schedule[0].crn", "`cron`"),
        ("on:\n  schedule:\n    at:\n    - 9:00\n    - 09:00", 5, "on.schedule.at[1]", "9:00"),
        ("on:\n  schedule: {every: 1d, days: mon}", 2, "on.schedule.days", "only with"),
        ("on:\n  webhook: {id: a}", 2, "on.webhook", "always authenticated"),
        ("on:\n  after: {workflow: report}", 2, "on.after.workflow", "follow itself"),
        ("on:\n  after: {workflow: a, status: running}", 2, "on.after.status", "not an option"),
        (
            "on:\n  schedule: {id: a, every: 1d}\n  after: {id: a, workflow: b}",
            3,
            "on.after.id",
            "already",
        ),
        (
            "inputs: {n: {type: integer}}\non:\n  schedule:\n    every: 1d\n    inputs: {n: x}",
            5,
            "on.schedule.inputs.n",
            "integer",
        ),
        (
            "inputs: {n: {}}\non:\n  schedule:\n  - every: 1d",
            4,
            "on.schedule[0].inputs.n",
            "needs a value",
        ),
        (
            "run_window:\n  time_zone: UTC\n  regular_hours:\n  - mon-fri 9:00-17:00\n  \
             - {active_start_day: sat, active_start_time: 9:00, active_end_day: mon, \
             active_end_time: 9:00}",
            5,
            "run_window.regular_hours[1]",
            "",
        ),
    ]);
}

#[test]
fn templates_may_name_only_what_will_be_there() {
    let step = |text: &str| {
        format!(
            "inputs: {{city: {{}}}}\nsteps:\n- {{id: load, run: a}}\n- {{id: load-it, run: a}}\n\
             - {{id: other, run: a, needs: []}}\n- needs: load-it\n  llm:\n    model: a/b\n    \
             prompt: |\n      First line.\n      {text}\n"
        )
    };
    for (text, words) in [
        ("{{ inputs.cty }}", "did you mean `city`?"),
        ("{{ city }}", "did you mean `inputs.city`?"),
        ("{{ steps.lod.output }}", "did you mean `load`?"),
        ("{{ steps.load.outputs }}", "did you mean `output`?"),
        ("{{ steps.other.output }}", "add `other` to its `needs`"),
        ("{{ steps.load-it.output }}", "write `steps['load-it']`"),
        ("{{ secrets[inputs.city] }}", "`secrets.NAME`"),
        ("{{ trigger.scheduled }}", "`trigger` has no `scheduled`"),
        ("{{ with.x }}", "`with` has no `x`"),
        ("{{ run.id | uper }}", "unknown filter `uper`"),
        ("{{ now() }}", "`now` is not defined"),
        ("{{ run.id + }}", "cannot read"),
    ] {
        each_has_one_error(&[(&step(text), 11, "steps[3].llm.prompt", words)]);
    }
    valid(&step("{% for row in steps.load.output %}{{ loop.index }} {{ row.x }}{% endfor %}"));
    each_has_one_error(&[
        ("steps:\n- run: |\n    a\n    b ${{secrets.X}}", 4, "steps[0].run", "`env`"),
        ("steps:\n- run: a\n  if: '{{ run.id }} > 1'", 3, "steps[0].if", "one expression"),
        ("steps:\n- run: a\n  if: run.id && true", 3, "steps[0].if", "write `and`"),
        ("steps:\n- {id: a, run: a, needs: b}\n- {id: b, run: a}", 2, "steps[0].needs", "cycle"),
    ]);
}

#[test]
fn all_errors_come_together_in_the_order_of_their_lines() {
    let text = "steps:\n- {run: a, needs: b}\non:\n  schedule:\n  - cron: 61 * * * *\n    \
                timezone: Mars\npolicy: {retries: x}\ncolour: red\n";
    assert_eq!(errors(text).iter().map(|it| it.line).collect::<Vec<_>>(), [2, 5, 6, 7, 8]);
}

#[test]
fn documents_past_a_limit_are_refused() {
    let aliases =
        (1..12).map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    for text in [
        "#".repeat(yaml::MAX_BYTES + 1),
        "[".repeat(100_000),
        "- ".repeat(100_000),
        format!("x-0: &a0 x\n{}", String::from_iter(aliases)),
        format!("steps:\n{}", "- run: a\n".repeat(MAX_STEPS + 1)),
        format!("env: {{A: {}}}\nsteps:\n{}", "x".repeat(9999), "- run: a\n".repeat(999)),
    ] {
        assert_eq!(errors(&text)[0].code, "too_large", "{text:.40}");
    }
}

#[test]
fn doubtful_files_get_a_warning() {
    for (text, code) in [
        ("steps: {command: ls -l}", "command_not_split"),
        ("steps: {llm: {prompt: Hi}}", "no_model"),
        ("steps: {wait: {probe: {llm: {prompt: Hi}}}}", "no_model"),
        ("steps: {run: a, retry: false, attempts: 2}", "attempts_without_retry"),
        ("steps: {run: a}\ninputs: {a: {defualt: 1}}", "unknown_schema_keyword"),
        ("steps: {run: a}\non: {schedule: {cron: 0 9 1-7 * 1}}", "day_or_weekday"),
        (
            "steps: {run: a}\ninputs: {a: {}}\non: {schedule: {every: 1d, inputs: {a: '{{ run.id }}'}}}",
            "template_in_schedule_inputs",
        ),
    ] {
        let codes: Vec<String> = valid(text).warnings.into_iter().map(|it| it.code).collect();
        assert_eq!(codes, [code], "{text}");
    }
    assert_eq!(valid("steps: {run: a}\nconcurrency_group: db").warnings, []);
    let text =
        "steps: {run: a}\non: {schedule: {at: 9:00, calendar: {skip_on: us_public_holidays}}}";
    let late = sexton_workflow::Context { now: "2050-11-01T00:00Z".parse().unwrap(), ..context() };
    assert_eq!(read(text, &late).unwrap().warnings[0].code, "calendar_ends");
}

#[test]
fn mistakes_in_control_flow_are_found_before_a_run() {
    each_has_one_error(&[
        ("steps: [{run: a, for_each: accounts}]", 1, "steps[0].for_each", "template in braces"),
        ("steps: [{run: a, for_each: {a: 1}}]", 1, "steps[0].for_each", "a list"),
        ("steps: [{run: a, max_parallel: 2}]", 1, "steps[0].max_parallel", "goes with `for_each`"),
        ("steps: [{command: [a, '{{ item }}']}]", 1, "steps[0].command[1]", "item"),
        ("name: a\nsteps: [{workflow: a}]", 2, "steps[0].workflow", "cycle"),
        ("name: a\nsteps: [{wait: {workflows: [a]}}]", 2, "steps[0].wait.workflows[0]", "cycle"),
        ("steps: [{wait: {for: 1m, stable: 1s}}]", 1, "steps[0].wait.stable", "goes with `file`"),
        ("steps: [{wait: {until: '25:00'}}]", 1, "steps[0].wait.until", "25"),
        (
            "steps: [{wait: {until: {at: '06:00', days: 1, skip_on: [xnys_holidays]}}}]",
            1,
            "steps[0].wait.until.skip_on",
            "goes with `business_days`",
        ),
        (
            "steps: [{timeout: 1m, wait: {for: 1s, timeout: 2m}}]",
            1,
            "steps[0].wait.timeout",
            "keep one",
        ),
        ("steps: [{run: a, give_up_at: '06:00'}]", 1, "steps[0].give_up_at", "does not apply"),
        ("steps: [{approval: {by: '{{ inputs }}'}}]", 1, "steps[0].approval.by", "no template"),
        ("steps: [{stop: '{{ secrets.KEY }}'}]", 1, "steps[0].stop", "secret"),
        ("steps: [{run: a, save: {key: '{{ secrets.KEY }}'}}]", 1, "steps[0].save.key", "secret"),
        ("outputs: {total: '{{ steps.nothing.output }}'}", 1, "outputs.total", "nothing"),
    ]);
}

#[test]
fn joins_and_deadlines_that_cannot_work_are_refused() {
    each_has_one_error(&[
        (
            "on: {schedule: {at: '18:00'}}\npolicy: {deadline: '06:00'}",
            1,
            "on.schedule",
            "before it can run",
        ),
        ("policy: {deadline: {at: '06:00', within: 1h}}", 1, "policy.deadline.within", "`at`"),
        ("policy: {deadline: {within: 1h, days: 1}}", 1, "policy.deadline.days", "goes with `at`"),
        ("name: w\non: {after: {all: [a, w]}}", 2, "on.after.all[1]", "follow itself"),
        ("on: {after: {all: [a, b], workflow: c}}", 1, "on.after.workflow", "`all`"),
    ]);
}

#[test]
fn periods_and_ranges_that_do_not_fit_are_refused_with_the_cause() {
    let fiscal = |keys| format!("at: '9:00', month_days: 1, period: {{year_ends: sat, {keys}}}");
    for (keys, path, words) in [
        (&*fiscal("weeks: [4, 4, 4], last_in: sep"), ".period.weeks", "add up to 12"),
        (&fiscal("weeks: 4-5-5, last_in: sep"), ".period.weeks", "add up to 14"),
        (&fiscal("weeks: [4, 4, 5]"), ".period", "`nearest`, `last_in`"),
        (&fiscal("weeks: [4, 4, 5], last_in: 13"), ".period.last_in", "not a month"),
        ("at: '9:00', month_days: 8, period: week", ".month_days", "from -7 to 7"),
        ("at: '9:00', business_days: 6, period: week", ".at", "no week has that many"),
        ("at: '9:00', month_days: 1, period: fortnight", ".period", "`quarter`"),
        ("at: '9:00', period: week", ".period", "`month_days` or `business_days`"),
        ("between: '09:00-17:00'", ".between", "`every`"),
        ("cron: '* * * * *', between: '09:00-17:00'", ".between", "`every`"),
        ("every: 1d, between: '09:00-17:00'", ".every", "afresh each day"),
        ("every: 1h, between: '09:00'", ".between", "not a range"),
        ("every: 1h, between: '09:00-09:00'", ".between", "ends when it starts"),
        ("every: 1h, days: weekdays", ".days", "`between`"),
        ("at: '9:00', calendar: {only_on: t2}", ".calendar.only_on", "`target2_holidays`"),
        ("at: '9:00', days: mon, calendar: {only_on: weekends}", ".calendar", "never fires"),
    ] {
        let text = format!("on: {{schedule: {{{keys}}}}}");
        each_has_one_error(&[(&text, 1, &format!("on.schedule{path}"), words)]);
    }
}
