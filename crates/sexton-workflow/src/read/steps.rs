//! Steps, and the order among them.

use std::collections::HashMap;
use std::mem::take;

use super::actions::{self, Process};
use super::flow::{self, Patience};
use super::policy::MAX_TRIES;
use super::references::{Graph, ROOTS, TemplateChecker, Uses};
use super::{Context, keys, schemas};
use crate::graph::{Upstream, order};
use crate::problem::{quote, shorten, suggest};
use crate::yaml::{self, Fields, Node};
use crate::{Named, OUTPUTS_STEP, Step, StepKind, Values, Workflow};

pub const MAX_STEPS: usize = 2000;
/// The names that templates can use in a monitor's probe, and in the workflow's `env` and
/// `working_dir`.
const WITHOUT_STEPS: &[&str] = &["inputs", "trigger", "run", "secrets", "vars", "env", "state"];

/// What reading a step needs to know of its workflow.
pub(super) struct StepReader<'a> {
    pub workflow: &'a Workflow,
    pub context: &'a Context<'a>,
    /// The workflow's process settings, and what their templates read.
    defaults: (Process, Uses),
}

/// A place in the list of steps.
enum Entry<'t> {
    Step(Option<Fields<'t>>),
    Outputs(Node<'t>),
    Finally(Option<Fields<'t>>),
}

impl<'t> Entry<'t> {
    fn fields(&self) -> Option<&Fields<'t>> {
        match self {
            Self::Step(fields) | Self::Finally(fields) => fields.as_ref(),
            Self::Outputs(_) => None,
        }
    }
}

/// Reads `steps`, `outputs` and `finally`. `workflow` must already have its inputs, model and
/// triggers.
pub fn read_all(top: &Fields, workflow: &Workflow, context: &Context) -> Option<Vec<Step>> {
    let list = top.require("steps")?;
    let (nodes, last) = (list.items(), top.get("finally").map(Node::items).unwrap_or_default());
    let count = nodes.len() + last.len();
    if nodes.is_empty() || count > MAX_STEPS {
        let count = if nodes.is_empty() { 0 } else { count };
        let message = format!("a workflow has 1 to {MAX_STEPS} steps; this has {count}");
        return list.fail(if nodes.is_empty() { "missing_key" } else { "too_large" }, message);
    }
    let mut shared = TemplateChecker::new(WITHOUT_STEPS, &workflow.inputs);
    let defaults = Process::read(top, &mut shared);
    if defaults.bytes() * count > 4 * yaml::MAX_BYTES {
        let message = "with the workflow's `env` in each, the steps pass the limit of 4 MiB";
        return list.fail("too_large", message);
    }
    let reader = StepReader { workflow, context, defaults: (defaults, shared.uses) };
    let known =
        [keys::ACTIONS, keys::CONTROLS, keys::STEP, keys::FLOW, keys::PROCESS, keys::PLACEMENT];
    let entries: Vec<Entry> = (nodes.iter().map(|node| Entry::Step(node.fields_of(&known))))
        .chain(top.get("outputs").map(Entry::Outputs))
        .chain(last.iter().map(|node| Entry::Finally(node.fields_of(&known))))
        .collect();
    let mut graph = assign_ids(&entries, nodes.len());
    let needs = resolve_needs(&entries, nodes.len(), &mut graph);
    let mut steps = Vec::with_capacity(entries.len());
    for (position, (entry, needs)) in entries.iter().zip(needs).enumerate() {
        let mut checker = TemplateChecker::new(ROOTS, &workflow.inputs);
        checker.step = Some((&graph, position));
        checker.is_finally = matches!(entry, Entry::Finally(_));
        let id = graph.ids[position].clone();
        let step = match entry {
            Entry::Outputs(node) => outputs(*node, checker),
            _ => entry.fields().and_then(|fields| reader.step(fields, id, checker)),
        };
        if let Some((fields, step)) = entry.fields().zip(step.as_ref())
            && !names_a_model(workflow)
        {
            warn_of_no_model(fields.node, step);
        }
        steps.extend(step.map(|step| Step { needs, ..step }));
    }
    Some(steps)
}

/// Reads a monitor's probe: a single step, which cannot read other steps.
pub fn monitor_probe(
    node: Node,
    workflow: &Workflow,
    has_model: bool,
    context: &Context,
) -> Option<Step> {
    let mut checker = TemplateChecker::new(WITHOUT_STEPS, &workflow.inputs);
    let reader = StepReader { workflow, context, defaults: Default::default() };
    let step = using(reader.probe(node, &mut checker)?, checker.uses);
    if !has_model {
        warn_of_no_model(node, &step);
    }
    Some(step)
}

fn outputs(node: Node, mut checker: TemplateChecker) -> Option<Step> {
    let values = checker.stored(|it| it.values(node))?;
    Some(using(Step::new(OUTPUTS_STEP.into(), StepKind::Outputs(values)), checker.uses))
}

fn names_a_model(workflow: &Workflow) -> bool {
    let triggers = &workflow.triggers;
    workflow.model.is_some() || (!triggers.is_empty() && triggers.iter().all(|t| t.model.is_some()))
}

/// Warns of an `llm` step with no model. It is not an error, because an attached trigger may name
/// one.
fn warn_of_no_model(node: Node, step: &Step) {
    if matches!(&step.action().kind, StepKind::Llm(llm) if llm.model.is_none()) {
        let message = "this step fails unless it, its trigger or the workflow names a `model`";
        node.descend(if step.is_action() { "llm" } else { "wait.probe.llm" })
            .warn("no_model", message);
    }
}

/// `main` is how many of the entries stand under `steps`.
fn assign_ids(entries: &[Entry], main: usize) -> Graph {
    let mut graph = Graph { ids: Vec::new(), positions: HashMap::new(), upstream: None };
    let last = entries.iter().filter(|entry| !matches!(entry, Entry::Finally(_))).count();
    for (position, entry) in entries.iter().enumerate() {
        let node = entry.fields().and_then(|fields| fields.get("id"));
        let id = node.and_then(|node| node.name(Named::Step).or(node.scalar().map(str::to_owned)));
        let id = id.unwrap_or_else(|| match entry {
            Entry::Step(_) => format!("step-{}", position + 1),
            Entry::Outputs(_) => OUTPUTS_STEP.to_owned(),
            Entry::Finally(_) => format!("finally-{}", position - last + 1),
        });
        let first = *graph.positions.entry(id.clone()).or_insert(position);
        if let Some(fields) = entry.fields().filter(|_| first != position) {
            let place = match first < main {
                true => format!("steps[{first}]"),
                false => format!("finally[{}]", first.saturating_sub(last)),
            };
            let message = format!("`{place}` already has the id {}", quote(&id));
            node.unwrap_or(fields.node).error("repeated_id", message);
        }
        graph.ids.push(id);
    }
    graph
}

/// Returns the positions that each step needs. If all are valid and form no cycle, also sets
/// `graph.upstream`. The entries after the `main` ones follow all that come before them.
fn resolve_needs(entries: &[Entry], main: usize, graph: &mut Graph) -> Vec<Vec<usize>> {
    let written = |position: usize| entries[position].fields()?.get("needs");
    let find = |node: Node| {
        let id = node.text()?;
        let found = graph.positions.get(id).copied();
        let found = found.or_else(|| graph.positions.get(&Named::Step.check(id).ok()?).copied());
        if found.is_none() && !node.is_at_error_limit() {
            let hint = suggest(id, graph.ids.iter().map(String::as_str));
            node.error("unknown_step", format!("there is no step {}; {hint}", quote(id)));
        }
        if found >= Some(main) {
            return node.fail("unknown_step", format!("{} runs after all the steps", quote(id)));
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
    let mut needs: Vec<Vec<usize>> = (0..main).map(&mut needs_of).collect();
    if entries.len() > main {
        let needed: Vec<usize> = distinct(needs.concat());
        needs.push((0..main).filter(|step| needed.binary_search(step).is_err()).collect());
        needs.extend((main..entries.len() - 1).map(|previous| vec![previous]));
    }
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

/// Records on a step what its templates read.
fn using(step: Step, uses: Uses) -> Step {
    let (reads, secrets) = (distinct(uses.steps), distinct(uses.secrets));
    Step { reads, secrets, reads_state: uses.state, ..step }
}

impl StepReader<'_> {
    fn step(&self, fields: &Fields, id: String, mut checker: TemplateChecker) -> Option<Step> {
        for key in ["needs", "stop"].into_iter().filter(|_| checker.is_finally) {
            if let Some(node) = fields.get(key) {
                let message =
                    format!("`finally` runs all its steps in order, so it has no `{key}`");
                node.error("conflicting_keys", message);
            }
        }
        let save = |checker: &mut TemplateChecker| {
            checker
                .seeing("output", |it| it.stored(|it| fields.read("save", |node| save(node, it))))
        };
        // With `for_each`, what is read once is collected apart from what each item reads.
        let mut for_each = flow::for_each(fields, &mut checker);
        let mut saves = for_each.as_ref().and_then(|_| save(&mut checker));
        let mut once = take(&mut checker.uses);
        checker.roots.extend(fields.get("for_each").iter().flat_map(|_| ["item", "index"]));
        let mut condition = fields.read("if", |node| checker.expression(node));
        if let Some(for_each) = for_each.as_mut().filter(|_| !checker.uses.item) {
            for_each.condition = condition.take();
            once.add(&take(&mut checker.uses));
        }
        let step = self.body(fields, id, &[keys::ACTIONS, keys::CONTROLS].concat(), &mut checker);
        let artifacts = super::paths::artifacts(fields, &mut checker);
        match &mut for_each {
            Some(for_each) => {
                for_each.reads = distinct(take(&mut once.steps));
                for_each.items_read_data = checker.uses.data;
                checker.uses.add(&once);
            }
            None => saves = save(&mut checker),
        }
        let at_most_once = fields.read("retry", Node::boolean) == Some(false);
        let attempt_delay = fields.read("attempt_delay", Node::duration);
        let allow_failure = fields.read("allow_failure", Node::boolean).unwrap_or(false);
        let step = step?;
        if at_most_once && step.attempts > Some(1) {
            let message =
                "with `retry: false` this step is executed once, whatever `attempts` says";
            fields.node.descend("attempts").warn("attempts_without_retry", message);
        }
        let step = Step {
            condition,
            at_most_once,
            for_each: for_each.map(Box::new),
            attempt_delay,
            allow_failure,
            artifacts,
            save: saves.unwrap_or_default(),
            finally: checker.is_finally,
            ..step
        };
        Some(using(step, checker.uses))
    }

    /// Reads the probe of a monitor or of a wait. What it reads is left in `checker`.
    pub(super) fn probe(&self, node: Node, checker: &mut TemplateChecker) -> Option<Step> {
        let fields =
            node.fields_of(&[keys::ACTIONS, keys::STEP, keys::PROCESS, keys::PLACEMENT])?;
        let id = fields.read("id", |node| node.name(Named::Step));
        let outer = checker.with.take();
        let probe = self.body(&fields, id.unwrap_or("probe".into()), keys::ACTIONS, checker);
        checker.with = outer;
        probe
    }

    /// Reads the keys that steps and probes share. `kinds` are the keys that say what it does.
    fn body(
        &self,
        fields: &Fields,
        id: String,
        kinds: &[&str],
        checker: &mut TemplateChecker,
    ) -> Option<Step> {
        let with = fields.read("with", |node| checker.values(node)).unwrap_or_default();
        checker.with = Some(with.keys().cloned().collect());
        let expects = fields.read("expects", |node| expects(node, &with)).unwrap_or_default();
        let mut patience = Patience::default();
        patience.read(fields, self.context);
        let attempts = fields.read("attempts", |node| node.integer(1..=MAX_TRIES));
        let (key, node) = fields.exactly_one(kinds)?;
        let is_action = keys::ACTIONS.contains(&key);
        let stray = keys::PROCESS.iter().chain(keys::PLACEMENT).filter(|_| !is_action);
        for stray in stray.chain((!matches!(key, "wait" | "approval")).then_some(&"give_up_at")) {
            if let Some(node) = fields.get(stray) {
                node.error(
                    "conflicting_keys",
                    format!("`{stray}` does not apply to `{key}` steps"),
                );
            }
        }
        let models = fields.read("models", |node| actions::providers(node, key));
        let (kind, env, placement) = match is_action {
            true => actions::read(fields, (key, node), checker, &self.defaults.0)?,
            false => (self.control((key, node), checker, &mut patience)?, Vec::new(), None),
        };
        let (timeout, give_up_at) = (patience.timeout, patience.give_up_at.map(Box::new));
        let step =
            Step { timeout, give_up_at, attempts, env, with, expects, ..Step::new(id, kind) };
        let step = Step { models: models.unwrap_or_default(), placement, ..step };
        if step.is_process() {
            checker.uses.add(&self.defaults.1);
        }
        Some(step)
    }
}

fn save(node: Node, checker: &mut TemplateChecker) -> Option<Values> {
    let entries = node.entries()?.into_iter();
    let value =
        |(_, key, value): (_, Node, Node)| Some((key.name(Named::State)?, checker.json(value)));
    Some(entries.filter_map(value).collect())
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
