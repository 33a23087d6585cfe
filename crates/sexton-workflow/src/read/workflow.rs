//! The top level of a workflow file.

use std::sync::Arc;

use sexton_time::Zone;

use super::references::TemplateChecker;
use super::{Context, Document, WindowEdit, keys, paths, policy, schemas, steps, triggers, window};
use crate::yaml::{Fields, Node};
use crate::{Named, Workflow, is_template};

/// Reads a workflow. Warnings are recorded in the enclosing YAML document, not in the result.
pub fn workflow_from(node: Node, context: &Context) -> Option<Document> {
    if node.is_null() {
        return node.fail("missing_key", "the workflow is empty; it needs at least `steps`");
    }
    let fields =
        node.fields_of(&[keys::WORKFLOW, keys::CONCURRENCY, keys::PROCESS, keys::PLACEMENT])?;
    let zone: Option<Zone> = fields.read("timezone", Node::parse);
    let mut workflow = Workflow {
        name: name(&fields, context).unwrap_or_default(),
        project: (fields.read("project", |node| node.name(Named::Project)))
            .unwrap_or_else(|| Workflow::DEFAULT_PROJECT.to_owned()),
        description: fields.read("description", Node::string),
        timezone: zone.as_ref().map(|zone| zone.name().to_owned()),
        model: fields.read("model", model),
        inputs: fields.read("inputs", schemas::named).unwrap_or_default(),
        runs_on: fields.each("runs_on", |node| node.name(Named::Label)),
        files: fields.read("files", paths::files).unwrap_or_default(),
        ..Workflow::default()
    };
    workflow.date = fields.read("date", |node| date(node, &workflow));
    let policy_fields =
        fields.read("policy", |node| node.fields_of(&[keys::POLICY, keys::CONCURRENCY]));
    if let Some(policy_fields) = &policy_fields {
        workflow.policy = Arc::new(policy::read(policy_fields, None, context));
    }
    concurrency(&mut workflow, &fields, policy_fields.as_ref());
    if let Some(on) = fields.get("on") {
        (workflow.triggers, workflow.pinned_ids) = triggers::read_all(on, &workflow, context);
    }
    workflow.steps = steps::read_all(&fields, &workflow, context).unwrap_or_default();
    let run_window = match fields.written("run_window") {
        None => WindowEdit::Keep,
        Some(node) if node.is_null() => WindowEdit::Remove,
        Some(node) => WindowEdit::Set(window::read(node, zone, context)?),
    };
    Some(Document { workflow, run_window, warnings: Vec::new() })
}

fn name(fields: &Fields, context: &Context) -> Option<String> {
    if let Some(node) = fields.get("name") {
        return node.name(Named::Workflow);
    }
    Named::Workflow.check(context.name).map_or_else(
        |problem| fields.node.fail(&problem.code, problem.message + "; rename it, or set `name`"),
        Some,
    )
}

/// Reads the template for the date that a run is for.
pub(super) fn date(node: Node, workflow: &Workflow) -> Option<String> {
    let text = TemplateChecker::new(&["trigger", "inputs", "run"], &workflow.inputs).text(node)?;
    if !is_template(&text) && sexton_time::parse_date(&text).is_err() {
        return node.expected(
            "a template that gives a date, such as `{{ trigger.scheduled_for | date }}`",
        );
    }
    Some(text)
}

/// Reads a model's name, which has the form `provider/model`.
pub(super) fn model(node: Node) -> Option<String> {
    let text = node.text()?.trim();
    match text.split_once('/') {
        Some((provider, model))
            if !provider.is_empty()
                && !model.is_empty()
                && !text.contains(|letter: char| letter.is_whitespace() || letter == '{') =>
        {
            Some(text.to_owned())
        }
        _ => node.expected("a provider and a model, such as `openai/gpt-5-mini`"),
    }
}

fn concurrency<'t>(workflow: &mut Workflow, top: &Fields<'t>, policy: Option<&Fields<'t>>) {
    let find = |key: &str| match (top.get(key), policy.and_then(|policy| policy.get(key))) {
        (Some(_), Some(second)) => {
            second.fail("repeated_key", format!("`{key}` is also set at the top level; keep one"))
        }
        (first, second) => first.or(second),
    };
    let (limit, group) = (find("max_concurrent_runs"), find("concurrency_group"));
    workflow.max_concurrent_runs = limit.and_then(|node| node.integer(1..=policy::MAX_COUNT));
    workflow.concurrency_group = group.and_then(|node| node.name(Named::Group));
}
