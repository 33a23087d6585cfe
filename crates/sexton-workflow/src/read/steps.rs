//! Steps, and the order among them.

use std::collections::HashMap;

use super::actions::{self, Process};
use super::policy::{MAX_TRIES, time_limit};
use super::references::{Graph, ROOTS, TemplateChecker};
use super::{keys, schemas};
use crate::graph::{Upstream, order};
use crate::problem::{quote, shorten, suggest};
use crate::yaml::{self, Fields, Node};
use crate::{Named, Step, StepKind, Values, Workflow};

pub const MAX_STEPS: usize = 2000;
/// The names that templates can use in a probe and in the workflow's `env` and `working_dir`.
const WITHOUT_STEPS: &[&str] = &["inputs", "trigger", "run", "secrets", "vars", "env"];

/// Reads the steps. `workflow` must already have its inputs, model and triggers.
pub fn read_all(top: &Fields, workflow: &Workflow) -> Option<Vec<Step>> {
    let list = top.require("steps")?;
    let nodes = list.items();
    if !(1..=MAX_STEPS).contains(&nodes.len()) {
        let message = format!("a workflow has 1 to {MAX_STEPS} steps; this has {}", nodes.len());
        return list.fail(if nodes.is_empty() { "missing_key" } else { "too_large" }, message);
    }
    let mut shared = TemplateChecker::new(WITHOUT_STEPS, &workflow.inputs);
    let defaults = Process::read(top, &mut shared);
    if defaults.bytes() * nodes.len() > 4 * yaml::MAX_BYTES {
        let message = "with the workflow's `env` in each, the steps pass the limit of 4 MiB";
        return list.fail("too_large", message);
    }
    let known = [keys::ACTIONS, keys::STEP, keys::FLOW, keys::PROCESS];
    let maps: Vec<Option<Fields>> = nodes.iter().map(|node| node.fields_of(&known)).collect();
    let mut graph = assign_ids(&maps);
    let needs = resolve_needs(&maps, &mut graph);
    let mut steps = Vec::with_capacity(maps.len());
    for (position, (fields, needs)) in maps.iter().zip(needs).enumerate() {
        let Some(fields) = fields else { continue };
        let checker = TemplateChecker {
            step: Some((&graph, position)),
            ..TemplateChecker::new(ROOTS, &workflow.inputs)
        };
        let id = graph.ids[position].clone();
        if let Some(step) = read_one(fields, id, checker, (&defaults, &shared.secrets)) {
            if !names_a_model(workflow) {
                warn_of_no_model(fields, &step);
            }
            steps.push(Step { needs, ..step });
        }
    }
    Some(steps)
}

/// Reads a monitor's probe: a single step, which cannot read other steps.
pub fn probe(node: Node, workflow: &Workflow, has_model: bool) -> Option<Step> {
    let fields = node.fields_of(&[keys::ACTIONS, keys::STEP, keys::PROCESS])?;
    let id = fields.read("id", |node| node.name(Named::Step)).unwrap_or_else(|| "probe".to_owned());
    let checker = TemplateChecker::new(WITHOUT_STEPS, &workflow.inputs);
    let step = read_one(&fields, id, checker, (&Process::default(), &[]))?;
    if !has_model {
        warn_of_no_model(&fields, &step);
    }
    Some(step)
}

fn names_a_model(workflow: &Workflow) -> bool {
    let triggers = &workflow.triggers;
    workflow.model.is_some() || (!triggers.is_empty() && triggers.iter().all(|t| t.model.is_some()))
}

/// Warns of an `llm` step with no model. It is not an error, because an attached trigger may name
/// one.
fn warn_of_no_model(fields: &Fields, step: &Step) {
    if matches!(&step.kind, StepKind::Llm(llm) if llm.model.is_none()) {
        let message = "this step fails unless it, its trigger or the workflow names a `model`";
        fields.node.descend("llm").warn("no_model", message);
    }
}

fn assign_ids(maps: &[Option<Fields>]) -> Graph {
    let mut graph = Graph { ids: Vec::new(), positions: HashMap::new(), upstream: None };
    for (position, fields) in maps.iter().enumerate() {
        let node = fields.as_ref().and_then(|fields| fields.get("id"));
        let id = node.and_then(|node| node.name(Named::Step).or(node.scalar().map(str::to_owned)));
        let id = id.unwrap_or_else(|| format!("step-{}", position + 1));
        let first = *graph.positions.entry(id.clone()).or_insert(position);
        if let Some(fields) = fields.as_ref().filter(|_| first != position) {
            let message = format!("`steps[{first}]` already has the id {}", quote(&id));
            node.unwrap_or(fields.node).error("repeated_id", message);
        }
        graph.ids.push(id);
    }
    graph
}

/// Returns the positions that each step needs. If all are valid and form no cycle, also sets
/// `graph.upstream`.
fn resolve_needs(maps: &[Option<Fields>], graph: &mut Graph) -> Vec<Vec<usize>> {
    let written = |position: usize| maps[position].as_ref().and_then(|fields| fields.get("needs"));
    let find = |node: Node| {
        let id = node.text()?;
        let found = graph.positions.get(id).copied();
        let found = found.or_else(|| graph.positions.get(&Named::Step.check(id).ok()?).copied());
        if found.is_none() && !node.is_at_error_limit() {
            let hint = suggest(id, graph.ids.iter().map(String::as_str));
            node.error("unknown_step", format!("there is no step {}; {hint}", quote(id)));
        }
        found
    };
    let mut is_sound = true;
    let mut needs_of = |position: usize| {
        let Some(node) = written(position) else { return Vec::from_iter(position.checked_sub(1)) };
        let found = node.list(find);
        is_sound &= found.is_some();
        distinct(found.unwrap_or_default())
    };
    let needs: Vec<Vec<usize>> = (0..maps.len()).map(&mut needs_of).collect();
    match order(&needs) {
        Ok(order) => graph.upstream = is_sound.then(|| Upstream::new(&needs, &order)),
        Err(cycle) => {
            let ids = cycle.iter().chain(&cycle[..1]).map(|step| format!("`{}`", graph.ids[*step]));
            let chain = shorten(&ids.collect::<Vec<_>>().join(" needs "), 250);
            let mut message = format!("the steps form a cycle: {chain}");
            if cycle.iter().any(|step| written(*step).is_none()) {
                message += "; a step without `needs` follows the one above it";
            }
            if let Some(node) = cycle.iter().find_map(|step| written(*step)) {
                node.error("cycle", message);
            }
        }
    }
    needs
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}

/// Reads one step. `defaults` is the workflow's process settings, and the secrets that those read.
fn read_one(
    fields: &Fields,
    id: String,
    mut checker: TemplateChecker,
    defaults: (&Process, &[String]),
) -> Option<Step> {
    let condition = fields.read("if", |node| checker.expression(node));
    let with = fields.read("with", |node| checker.values(node)).unwrap_or_default();
    checker.with = Some(with.keys().cloned().collect());
    let expects = fields.read("expects", |node| expects(node, &with)).unwrap_or_default();
    let timeout = fields.read("timeout", time_limit);
    let attempts = fields.read("attempts", |node| node.integer(1..=MAX_TRIES));
    let at_most_once = fields.read("retry", Node::boolean) == Some(false);
    if at_most_once && attempts > Some(1) {
        let message = "with `retry: false` this step is executed once, whatever `attempts` says";
        fields.node.descend("attempts").warn("attempts_without_retry", message);
    }
    let artifacts = super::artifacts::read(fields, &mut checker);
    let (kind, env) = actions::read(fields, &mut checker, defaults.0)?;
    if matches!(kind, StepKind::Run { .. } | StepKind::Command { .. }) {
        checker.secrets.extend_from_slice(defaults.1);
    }
    let (reads, secrets) = (distinct(checker.reads), distinct(checker.secrets));
    let needs = Vec::new();
    Some(Step {
        id,
        kind,
        needs,
        reads,
        secrets,
        condition,
        timeout,
        attempts,
        at_most_once,
        env,
        artifacts,
        with,
        expects,
    })
}

fn expects(node: Node, with: &Values) -> Option<Values> {
    let schemas = schemas::named(node)?;
    let unknown = schemas.keys().filter(|name| !with.contains_key(*name));
    for name in unknown.take_while(|_| !node.is_at_error_limit()) {
        let hint = suggest(name, with.keys().map(String::as_str));
        node.descend(name).error("unknown_name", format!("`with` has no {}; {hint}", quote(name)));
    }
    Some(schemas)
}
