//! The triggers under `on`, and attached ones.

use std::collections::HashSet;
use std::sync::Arc;

use strum::IntoEnumIterator;

use super::references::{TemplateChecker, find_template};
use super::{Context, deadline, keys, policy, schedule, steps, workflow};
use crate::problem::{quote, suggest};
use crate::yaml::{Fields, Node};
use crate::{
    After, Monitor, Named, Projects, Status, Trigger, TriggerKind, Values, Webhook, Workflow,
};

const MAX_TRIGGERS: usize = 200;
const MAX_JOINED: usize = 200;
pub const MAX_LABEL_CHARS: usize = 120;

/// Reads `on`. Returns the triggers, and the workflow's `pinned_ids`.
pub fn read_all(
    on: Node,
    workflow: &Workflow,
    context: &Context,
) -> (Vec<Arc<Trigger>>, Vec<String>) {
    let Some(fields) = on.fields(keys::ON) else { return Default::default() };
    let nodes = |kind| fields.get(kind).map(Node::items).unwrap_or_default();
    let count: usize = keys::ON.iter().map(|kind| nodes(kind).len()).sum();
    if count > MAX_TRIGGERS {
        on.error(
            "too_large",
            format!("{count} triggers are more than the limit of {MAX_TRIGGERS}"),
        );
        return Default::default();
    }
    let all = keys::ON.iter().flat_map(|kind| nodes(kind));
    let stated: HashSet<_> = all.filter_map(|node| node.child("id")?.scalar()).collect();
    let (mut triggers, mut ids) = (Vec::new(), HashSet::new());
    for kind in keys::ON {
        let is_free = |id: &String| !stated.contains(id.as_str());
        let mut spare =
            (nodes(kind).len() + 1..).map(|number| format!("{kind}-{number}")).filter(is_free);
        for (position, node) in nodes(kind).into_iter().enumerate() {
            let own = Some(format!("{kind}-{}", position + 1)).filter(is_free);
            let name = &own.or_else(|| spare.next()).unwrap_or_default();
            let Some(trigger) = trigger_from(kind, node, workflow, &Context { name, ..*context })
            else {
                continue;
            };
            if !ids.insert(trigger.id.clone()) {
                let message = format!("another trigger already has the id `{}`", trigger.id);
                node.descend("id").error("repeated_id", message);
            }
            triggers.push(Arc::new(trigger));
        }
    }
    let pinned = triggers.iter().filter(|it| it.is_numbered() && stated.contains(it.id.as_str()));
    let pinned = pinned.map(|trigger| trigger.id.clone()).collect();
    (triggers, pinned)
}

/// Reads one trigger of `workflow`. Without an `id` of its own it takes the context's name.
pub fn trigger_from(
    kind: &str,
    node: Node,
    workflow: &Workflow,
    context: &Context,
) -> Option<Trigger> {
    use keys::{AFTER, DAYS, MONITOR, SCHEDULE, TIMINGS, TRIGGER, WEBHOOK};
    let fields = node.fields_of(match kind {
        "schedule" => &[TIMINGS, DAYS, SCHEDULE, TRIGGER],
        "monitor" => &[MONITOR, TIMINGS, DAYS, SCHEDULE, TRIGGER],
        "webhook" => &[WEBHOOK, TRIGGER],
        "after" => &[AFTER, TRIGGER],
        _ => {
            let hint = suggest(kind, keys::ON.iter().copied());
            return node.fail("invalid_value", format!("{} is no trigger; {hint}", quote(kind)));
        }
    })?;
    let id = fields.read("id", |node| node.name(Named::Trigger));
    let name = label(&fields, "name");
    let model = fields.read("model", workflow::model);
    let inputs = inputs(&fields, workflow, kind != "schedule");
    let own_policy = fields.read("policy", |node| node.fields(keys::POLICY));
    let own_policy =
        own_policy.map(|own_policy| policy::read(&own_policy, Some(&workflow.policy), context));
    let date = fields.read("date", |node| workflow::date(node, workflow));
    let kind = match kind {
        "schedule" => TriggerKind::Schedule(schedule::read(&fields, workflow, context)?),
        "monitor" => TriggerKind::Monitor(Box::new(monitor(&fields, workflow, context)?)),
        "webhook" => TriggerKind::Webhook(webhook(&fields)?),
        _ => TriggerKind::After(after(&fields, workflow)?),
    };
    let id = id.unwrap_or_else(|| context.name.to_owned());
    let policy = Arc::new(own_policy.unwrap_or_default());
    let trigger = Trigger { id, name, kind, inputs, model, policy, date, saved_with: None };
    deadline::check_slots(&fields, &trigger, workflow, context);
    Some(trigger)
}

/// Reads an optional label. An empty string counts as none.
pub fn label(fields: &Fields, key: &str) -> Option<String> {
    fields.get(key).filter(|node| node.scalar() != Some(""))?.label(MAX_LABEL_CHARS)
}

fn inputs(fields: &Fields, workflow: &Workflow, are_templates: bool) -> Values {
    let given = match fields.get("inputs") {
        None => Some(Values::new()),
        Some(node) if are_templates => {
            TemplateChecker::new(&["trigger"], &Values::new()).values(node)
        }
        Some(node) => plain_values(node),
    };
    let Some(given) = given.filter(|_| !fields.node.is_at_error_limit()) else {
        return Values::new();
    };
    let fitted = workflow.fit_written_inputs(&given, are_templates);
    for problem in fitted.err().into_iter().flat_map(|problems| problems.0) {
        match problem.code.as_str() {
            "missing_input" => fields.node.error_for_missing_key(problem),
            code => fields.node.descend(&problem.path).error(code, problem.message),
        }
    }
    given
}

fn plain_values(node: Node) -> Option<Values> {
    node.each_scalar(&mut |node, text| {
        if find_template(text).is_some() {
            let message = "a schedule's inputs are not templates, so the braces stay as they are; \
                           put the template in the step that needs the value";
            node.warn("template_in_schedule_inputs", message);
        }
    });
    Some(node.entries()?.iter().map(|(name, _, value)| ((*name).into(), value.json())).collect())
}

fn webhook(fields: &Fields) -> Option<Webhook> {
    let verify = fields.read("verify", |node| node.option(keys::VERIFY));
    let Some(secret) = fields.get("secret") else {
        return fields
            .missing("a webhook is always authenticated; `secret` names the secret to use");
    };
    if secret.scalar().is_some_and(crate::is_template) {
        return secret.expected("the name of a secret, without braces");
    }
    Some(Webhook { secret: secret.name(Named::Secret)?, verify: verify.unwrap_or_default() })
}

fn monitor(fields: &Fields, workflow: &Workflow, context: &Context) -> Option<Monitor> {
    let schedule = schedule::read(fields, workflow, context);
    let has_model = workflow.model.is_some() || fields.get("model").is_some();
    let probe = fields
        .require("probe")
        .and_then(|node| steps::monitor_probe(node, workflow, has_model, context));
    let mut checker = TemplateChecker::new(&["output", "inputs", "trigger"], &workflow.inputs);
    let matches = fields.require("match").and_then(|node| checker.expression(node));
    let uncertain = fields.read("uncertain", |node| checker.expression(node));
    let fire = fields.read("fire", |node| node.option(keys::FIRE)).unwrap_or_default();
    Some(Monitor { schedule: schedule?, probe: probe?, matches: matches?, uncertain, fire })
}

fn after(fields: &Fields, own: &Workflow) -> Option<After> {
    let endings: Vec<(&str, Status)> =
        Status::iter().filter(|status| status.is_ended()).map(|it| (it.into(), it)).collect();
    let status = match fields.get("status") {
        Some(node) if node.items().is_empty() => node.expected("at least one status"),
        Some(node) => node.list(|node| node.option(&endings)),
        None => Some(vec![Status::Succeeded]),
    };
    let other = |node: Node| match node.name(Named::Workflow)? {
        name if name == own.name => {
            node.fail("cycle", format!("`{name}` would follow itself, in an endless loop"))
        }
        name => Some(name),
    };
    let (key, node) = fields.exactly_one(&["workflow", "all"])?;
    if key == "workflow" {
        return Some(After {
            workflow: other(node)?,
            all: Vec::new(),
            status: status?,
            reach: Projects::ALL,
        });
    }
    if status? != [Status::Succeeded] {
        let message = "a join waits for successes, so `status` goes with `workflow`";
        return fields.node.descend("status").fail("conflicting_keys", message);
    }
    if !(1..=MAX_JOINED).contains(&node.items().len()) {
        return node.expected(&format!("1 to {MAX_JOINED} workflows"));
    }
    let (mut all, mut seen) = (node.list(other)?, HashSet::new());
    all.retain(|name| seen.insert(name.clone()));
    Some(After {
        workflow: String::new(),
        all,
        status: vec![Status::Succeeded],
        reach: Projects::ALL,
    })
}
