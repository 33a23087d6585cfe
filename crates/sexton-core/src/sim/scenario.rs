//! Scenario files: how steps behave, and what happens when.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sexton_time::Zone;
use sexton_workflow::yaml::{self, Node};
use sexton_workflow::{Context, Problems, TriggerKind, Usage, Workflow};

use super::event::{Event, EventKind};
use crate::{Allowance, Period, after};

#[derive(Clone, Debug)]
pub struct Scenario {
    pub from: Timestamp,
    /// Exclusive.
    pub until: Timestamp,
    pub allowance: Option<Allowance>,
    /// Each step's first, second, ... execution over the whole scenario; the last repeats. A
    /// key is `STEP`, for that step of any workflow, or `WORKFLOW/STEP`.
    pub steps: HashMap<String, Vec<ScriptedExecution>>,
    /// How a step behaves that has no script.
    pub usual: ScriptedExecution,
    /// In order of time.
    pub events: Vec<Event>,
}

/// One scripted execution.
#[derive(Clone, Debug)]
pub struct ScriptedExecution {
    pub takes: SignedDuration,
    pub result: ScriptedResult,
    pub retry_after: Option<SignedDuration>,
    pub usage: Usage,
    pub output: Option<Value>,
}

impl Default for ScriptedExecution {
    fn default() -> Self {
        let takes = SignedDuration::from_secs(1);
        Self {
            takes,
            result: ScriptedResult::Succeed,
            retry_after: None,
            usage: Usage::default(),
            output: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptedResult {
    Succeed,
    Fail,
    RateLimited,
}

impl Scenario {
    const USUAL_LENGTH: SignedDuration = SignedDuration::from_hours(30 * 24);

    /// Thirty days in which every step succeeds and nothing else happens.
    pub fn starting(from: Timestamp) -> Self {
        let until = after(from, Self::USUAL_LENGTH);
        Self {
            from,
            until,
            allowance: None,
            steps: HashMap::new(),
            usual: ScriptedExecution::default(),
            events: Vec::new(),
        }
    }

    pub(super) fn script_of(&self, workflow: &str, step: &str) -> &[ScriptedExecution] {
        let own = (!self.steps.is_empty()).then(|| self.steps.get(&format!("{workflow}/{step}")));
        own.flatten().or_else(|| self.steps.get(step)).map_or(&[], Vec::as_slice)
    }

    /// Changes every execution of a workflow's step.
    pub fn change_step(
        &mut self,
        workflow: &str,
        id: &str,
        change: impl Fn(&mut ScriptedExecution),
    ) {
        let script = self.script_of(workflow, id).to_vec();
        let script = self.steps.entry(format!("{workflow}/{id}")).or_insert(script);
        if script.is_empty() {
            script.push(self.usual.clone());
        }
        script.iter_mut().for_each(change);
    }

    /// Says what will keep a simulation of these workflows from showing all that they do.
    pub fn gaps(&self, workflows: &[&Workflow]) -> Vec<String> {
        let mut gaps = Vec::new();
        let mut triggers = workflows.iter().flat_map(|workflow| &workflow.triggers);
        if triggers.all(|it| it.schedule().is_none()) && self.events.is_empty() {
            gaps.push("There is no schedule. Start runs with the events of a scenario.".into());
        }
        let calls = workflows.iter().flat_map(|it| it.calls()).map(|link| (link, "calls"));
        let follows = workflows.iter().flat_map(|it| it.follows()).map(|link| (link, "follows"));
        for ((name, other), verb) in calls.chain(follows) {
            if workflows.iter().all(|workflow| workflow.name != other) {
                gaps.push(format!("{name} {verb} {other}, which is not played. Name it too."));
            }
        }
        gaps
    }

    /// Reads a scenario for some workflows. Times without an offset are in `zone`.
    pub fn read(
        text: &str,
        workflows: &[&Workflow],
        zone: &Zone,
        context: &Context<'_>,
    ) -> Result<Self, Problems> {
        let read = yaml::read(text, |root| {
            let fields = root.fields(&["from", "until", "allowance", "steps", "events"])?;
            let mut scenario = Self::starting(
                fields.read("from", |node| node.instant(zone)).unwrap_or(context.now),
            );
            if let Some(node) = fields.get("until") {
                scenario.until = node.instant(zone)?;
                if scenario.until <= scenario.from {
                    return node.fail("invalid_value", "`until` must be later than `from`");
                }
            }
            scenario.allowance = fields.read("allowance", allowance);
            let name = workflows.first().map_or(context.name, |first| &first.name);
            let context = Context { name, now: scenario.from, ..*context };
            scenario.events = fields
                .each("events", |node| Event::read(node, scenario.from, workflows, zone, &context));
            scenario.events.sort_by_key(|event| event.at);

            let deployed = scenario.events.iter().filter_map(|event| match &event.kind {
                EventKind::Deploy(Some(save)) => Some(&*save.workflow),
                _ => None,
            });
            let keys = deployed.chain(workflows.iter().copied()).flat_map(|workflow| {
                step_ids(workflow).flat_map(|id| [id.to_owned(), format!("{}/{id}", workflow.name)])
            });
            let keys: Vec<String> = keys.collect();
            let ids: Vec<&str> = keys.iter().map(String::as_str).collect();
            for (id, key, script) in fields.read("steps", Node::entries).unwrap_or_default() {
                if !ids.contains(&id) {
                    let hint = sexton_time::nearest(id, ids.iter().copied());
                    let hint =
                        hint.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                    key.error("unknown_step", format!("the workflow has no step `{id}`{hint}"));
                }
                scenario.steps.extend(script.list(execution).map(|script| (id.to_owned(), script)));
            }
            Some(scenario)
        });
        read.map(|(scenario, _)| scenario)
    }
}

/// The ids that a scenario can script: those of the steps, and of the monitors' probes.
fn step_ids(workflow: &Workflow) -> impl Iterator<Item = &str> {
    let probes = workflow.triggers.iter().filter_map(|trigger| match &trigger.kind {
        TriggerKind::Monitor(monitor) => Some(&monitor.probe),
        _ => None,
    });
    workflow.steps.iter().chain(probes).map(|step| step.id.as_str())
}

fn allowance(node: Node<'_>) -> Option<Allowance> {
    let fields = node.fields(&["cost", "tokens"])?;
    let cost = fields.read("cost", Node::cost).unwrap_or_default();
    let tokens = fields.read("tokens", |node| node.integer(0..=u64::MAX)).unwrap_or_default();
    Some(Allowance { cost, tokens, period: Period::default() })
}

fn execution(node: Node<'_>) -> Option<ScriptedExecution> {
    use ScriptedResult::*;
    const RESULTS: &[(&str, ScriptedResult)] = &[
        ("succeed", Succeed),
        ("success", Succeed),
        ("ok", Succeed),
        ("fail", Fail),
        ("rate_limited", RateLimited),
    ];
    let fields =
        node.fields_of(&[&["takes", "result", "retry_after", "output"], Node::USAGE_KEYS])?;
    let usual = ScriptedExecution::default();
    Some(ScriptedExecution {
        takes: fields.read("takes", Node::duration).unwrap_or(usual.takes),
        result: fields.read("result", |node| node.option(RESULTS)).unwrap_or(usual.result),
        retry_after: fields.read("retry_after", Node::duration),
        usage: fields.usage(),
        output: fields.get("output").map(Node::json),
    })
}
