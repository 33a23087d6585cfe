//! The reverse of reading: values in the shape that a file gives them, as JSON.

use jiff::SignedDuration;
use serde_json::{Value, json};
use sexton_time::{
    Blackout, Days, Schedule, Timing, Weekdays, Window, format_duration, format_time,
};

use crate::{
    Body, Budget, Cost, DatedTime, Deadline, Due, Policy, Step, StepKind, Trigger, TriggerKind,
};

/// A trigger's keys, without its kind. [`read_trigger`](crate::read_trigger) reads them back.
pub fn write_trigger(trigger: &Trigger) -> Value {
    let own = match &trigger.kind {
        TriggerKind::Schedule(timing) => schedule(timing),
        TriggerKind::Webhook(webhook) => json!(webhook),
        TriggerKind::After(after) => json!(after),
        TriggerKind::Monitor(monitor) => join([
            schedule(&monitor.schedule),
            json!({
                "probe": probe(&monitor.probe),
                "match": monitor.matches,
                "uncertain": monitor.uncertain,
                "fire": monitor.fire,
            }),
        ]),
    };
    let policy = filled(write_policy(&trigger.policy));
    join([
        json!({ "id": trigger.id, "name": trigger.name }),
        own,
        json!({ "inputs": filled(json!(trigger.inputs)), "model": trigger.model, "policy": policy }),
        json!({ "date": trigger.date }),
    ])
}

pub fn write_window(window: &Window) -> Value {
    json!(window.spec())
}

pub fn write_blackout(blackout: &Blackout) -> Value {
    json!(blackout)
}

/// Writes the keys that the policy sets, with readable durations and costs.
pub fn write_policy(policy: &Policy) -> Value {
    let readable = json!({
        "late_after": duration(policy.late_after),
        "start_within": duration(policy.start_within),
        "jitter": duration(policy.jitter),
        "confirm_within": duration(policy.confirm_within),
        "cooldown": duration(policy.cooldown),
        "retry_delay": duration(policy.retry_delay),
        "max_retry_delay": duration(policy.max_retry_delay),
        "timeout": duration(policy.timeout),
        "step_timeout": duration(policy.step_timeout),
        "budget": policy.budget.map(budget),
        "deadline": policy.deadline.as_ref().map(deadline),
    });
    let mut written = join([json!(policy), readable]);
    if let Some(approvers) = written.as_object_mut().and_then(|it| it.shift_remove("approvers"))
        && policy.confirm()
    {
        written["confirm"] = approvers;
    }
    written
}

fn deadline(deadline: &Deadline) -> Value {
    let due = match &deadline.due {
        Due::Within(length) => json!({ "within": format_duration(*length) }),
        Due::At(DatedTime { at, days, business_days: 0, .. }) => {
            json!({ "at": format_time(*at), "days": (*days != 0).then_some(days) })
        }
        Due::At(DatedTime { at, business_days, calendar, .. }) => json!({
            "at": format_time(*at),
            "business_days": business_days,
            "skip_on": filled(json!(calendar.skip_on)),
            "weekend": calendar.weekend,
        }),
    };
    join([due, json!({ "notify": filled(json!(deadline.notify)) })])
}

/// Writes a budget, with its cost in dollars.
fn budget(budget: Budget) -> Value {
    join([json!(budget), json!({ "cost": budget.cost.map(Cost::dollars) })])
}

fn schedule(schedule: &Schedule) -> Value {
    let spec = schedule.spec();
    let timing = match &spec.timing {
        Some(Timing::Cron(list)) if list.len() == 1 => json!({ "cron": list[0] }),
        Some(Timing::Between { every, between, days }) => {
            let days = Some(days).filter(|days| **days != Weekdays::ALL);
            json!({ "every": every, "between": between, "days": days })
        }
        Some(Timing::At { times, on, period }) => join([
            json!({ "at": times.iter().copied().map(format_time).collect::<Vec<_>>() }),
            match on {
                Days::Weekdays(days) => json!({ "days": days }),
                Days::Every | Days::MonthDays(_) | Days::BusinessDays(_) => json!(on),
            },
            json!({ "period": Some(period).filter(|period| !crate::is_default(*period)) }),
        ]),
        other => json!(other),
    };
    let market = spec.market.map(|market| {
        let offset = duration(Some(market.offset).filter(|offset| !offset.is_zero()));
        join([json!({ "when": market.when, "exchange": market.exchange, "offset": offset })])
    });
    let rest = json!({
        "market": market,
        "timezone": spec.timezone,
        "calendar": Some(&spec.calendar).filter(|calendar| !crate::is_default(*calendar)),
        "start": spec.start,
        "end": spec.end,
    });
    join([timing, rest])
}

fn probe(step: &Step) -> Value {
    let action = match &step.kind {
        StepKind::Run { script, shell, working_dir } => {
            json!({ "run": script, "shell": filled(json!(shell)), "working_dir": working_dir })
        }
        StepKind::Command { argv, working_dir } => {
            json!({ "command": argv, "working_dir": working_dir })
        }
        StepKind::Http(http) => json!({ "http": join([
            json!({ "method": http.method, "url": http.url }),
            json!({ "query": pairs(&http.query), "headers": pairs(&http.headers) }),
            match &http.body {
                Some(Body::Json(value)) => json!({ "json": value }),
                Some(Body::Text(text)) => json!({ "body": text }),
                None => Value::Null,
            },
        ]) }),
        StepKind::Llm(llm) => json!({ "llm": llm }),
        // A probe is always one of the kinds above.
        _ => Value::Null,
    };
    let rest = json!({
        "id": Some(&step.id).filter(|id| *id != "probe"),
        "timeout": duration(step.timeout),
        "attempts": step.attempts,
        "env": pairs(&step.env),
        "models": filled(json!(step.models)),
        "with": filled(json!(step.with)),
        "expects": filled(json!(step.expects)),
    });
    let placement = step.placement.as_deref().map_or(json!({}), |it| {
        let cpu = it.cpu.map(|thousandths| format!("{thousandths}m"));
        json!({ "runner": it.runner, "image": it.image, "cpu": cpu, "memory": it.memory })
    });
    join([action, placement, rest])
}

/// Writes pairs as a map. Consecutive values with the same name become a list.
fn pairs(pairs: &[(String, String)]) -> Value {
    let entry = |same: &[(String, String)]| match same {
        [(name, value)] => (name.clone(), json!(value)),
        _ => (same[0].0.clone(), same.iter().map(|(_, value)| value.as_str()).collect()),
    };
    filled(pairs.chunk_by(|a, b| a.0 == b.0).map(entry).collect())
}

fn duration(duration: Option<SignedDuration>) -> Option<String> {
    duration.map(format_duration)
}

/// Replaces an empty list or map with null, which `join` drops.
fn filled(value: Value) -> Value {
    if value == json!({}) || value == json!([]) { Value::Null } else { value }
}

/// Merges maps, dropping null entries. Later maps override earlier ones.
fn join<const N: usize>(maps: [Value; N]) -> Value {
    let entries = maps.into_iter().flat_map(|map| match map {
        Value::Object(entries) => entries,
        _ => Default::default(),
    });
    entries.filter(|(_, value)| !value.is_null()).collect()
}
