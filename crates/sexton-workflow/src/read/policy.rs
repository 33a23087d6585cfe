//! The `policy` of a workflow or a trigger.

use jiff::SignedDuration;

use super::{flow, keys};
use crate::yaml::{Fields, Node};
use crate::{Budget, Limits, Named, Policy, Usage};

pub const MAX_COUNT: u32 = 1_000_000;
pub const MAX_TRIES: u32 = 10_000;

/// Reads a policy. When it is a trigger's, `base` is the workflow's policy.
pub fn read(fields: &Fields, base: Option<&Policy>, limits: &Limits) -> Policy {
    let count = |key, least, most| fields.read(key, |node| node.integer(least..=most));
    // A key with no default may be set to `none`, unless that would remove an inherited value.
    let optional = |key: &str| match fields.get(key)? {
        node if !is_none(node) => Some(node),
        node if base.is_some_and(|base| crate::write_policy(base).get(key).is_some()) => node.fail(
            "invalid_value",
            format!("a trigger can change the workflow's `{key}`, but not remove it"),
        ),
        _ => None,
    };
    let targets = |key| {
        let node = fields.get(key)?;
        if is_none(node) { Some(Vec::new()) } else { node.list(|node| node.name(Named::Target)) }
    };
    let approvers = fields.get("confirm").filter(|node| node.is_map());
    Policy {
        missed: fields.read("missed", |node| node.option(keys::MISSED)),
        late_after: fields.read("late_after", time_limit),
        start_within: optional("start_within").and_then(time_limit),
        jitter: optional("jitter").and_then(Node::duration),
        overlap: fields.read("overlap", |node| node.option(keys::OVERLAP)),
        max_queued: count("max_queued", 1, MAX_COUNT),
        confirm: approvers.map(|_| true).or_else(|| fields.read("confirm", Node::boolean)),
        approvers: approvers.and_then(|node| Some(flow::approvers(&node.fields(keys::APPROVERS)?))),
        confirm_within: fields.read("confirm_within", time_limit),
        uncertain: fields.read("uncertain", |node| node.option(keys::UNCERTAIN)),
        cooldown: optional("cooldown").and_then(Node::duration),
        max_per_hour: optional("max_per_hour").and_then(|node| cap(node, limits.max_per_hour)),
        max_per_day: optional("max_per_day").and_then(|node| cap(node, limits.max_per_day)),
        max_parallel_steps: count("max_parallel_steps", 1, MAX_COUNT),
        budget: fields.read("budget", |node| budget(node, base.is_some())),
        schema_gating: fields.read("schema_gating", Node::boolean),
        step_attempts: count("step_attempts", 1, MAX_TRIES),
        retries: count("retries", 0, MAX_TRIES),
        retry_delay: fields.read("retry_delay", Node::duration),
        backoff: fields.read("backoff", |node| node.option(keys::BACKOFF)),
        max_retry_delay: fields.read("max_retry_delay", Node::duration),
        timeout: optional("timeout").and_then(time_limit),
        step_timeout: optional("step_timeout").and_then(time_limit),
        disable_after: count("disable_after", 0, MAX_COUNT),
        alert: targets("alert"),
        dead_letter: targets("dead_letter"),
    }
}

/// Reads a budget. `budget: 0` removes every cap.
fn budget(node: Node, inherits: bool) -> Option<Budget> {
    let budget = match node.scalar() {
        Some("0") => Budget::UNLIMITED,
        _ => node.fields(Node::USAGE_KEYS)?.amounts(),
    };
    match inherits {
        true => Some(budget).filter(|budget| *budget != Budget::default()),
        // A workflow inherits no caps, so a zero is the same as leaving the cap out.
        false => Budget::of(budget.over(Usage::default())),
    }
}

fn is_none(node: Node) -> bool {
    node.scalar().is_some_and(|text| text.eq_ignore_ascii_case("none"))
}

/// Reads a time limit. Zero is refused, since nothing could meet it.
pub fn time_limit(node: Node) -> Option<SignedDuration> {
    match node.duration()? {
        limit if limit < SignedDuration::from_millis(1) => node.expected("a duration above zero"),
        limit => Some(limit),
    }
}

fn cap(node: Node, ceiling: Option<u32>) -> Option<u32> {
    let cap = node.integer(1..=MAX_COUNT)?;
    match ceiling {
        Some(most) if cap > most => {
            node.fail("over_limit", format!("{cap} is more than this server's limit of {most}"))
        }
        _ => Some(cap),
    }
}
