//! The steps that steer a run (`stop`, `wait`, `approval` and `workflow`), and `for_each`.

use jiff::SignedDuration;
use serde_json::Value;
use sexton_time::{CalendarRule, Weekdays, parse_time};

use super::policy::{MAX_COUNT, time_limit};
use super::references::TemplateChecker;
use super::steps::StepReader;
use super::{Context, keys, schedule, schemas};
use crate::problem::quote;
use crate::yaml::{Fields, Node};
use crate::{
    Approval, Approvers, Child, DatedTime, ForEach, MAX_ITEMS, Named, StepKind, Wait, is_template,
};

const STABLE: SignedDuration = SignedDuration::from_secs(10);
const PROBE_EVERY: SignedDuration = SignedDuration::from_mins(1);
/// How far a TIME may be from its date.
const MAX_DAYS: i32 = 3660;

/// When a waiting step gives up. Either key may stand on the step, or inside its `wait` or
/// `approval`.
#[derive(Default)]
pub struct Patience {
    pub timeout: Option<SignedDuration>,
    pub give_up_at: Option<DatedTime>,
}

impl Patience {
    pub fn read(&mut self, fields: &Fields, context: &Context) {
        let twice = |key: &str| {
            let message = format!("`{key}` is also set on the step; keep one");
            fields.node.descend(key).error("repeated_key", message);
        };
        if let Some(timeout) = fields.read("timeout", time_limit) {
            self.timeout.replace(timeout).inspect(|_| twice("timeout"));
        }
        if let Some(time) = fields.read("give_up_at", |node| dated_time(node, context)) {
            self.give_up_at.replace(time).inspect(|_| twice("give_up_at"));
        }
    }
}

impl StepReader<'_> {
    /// Reads the value of one of [`keys::CONTROLS`].
    pub(super) fn control(
        &self,
        (key, node): (&str, Node),
        checker: &mut TemplateChecker,
        patience: &mut Patience,
    ) -> Option<StepKind> {
        let mut waiting = |known| {
            let fields = node.fields_of(&[known, keys::PATIENCE])?;
            patience.read(&fields, self.context);
            Some(fields)
        };
        Some(match key {
            "stop" => {
                StepKind::Stop(checker.stored(|it| node.filled().and_then(|_| it.text(node)))?)
            }
            // The short forms, `wait: 10m` and `approval: Pay?`.
            "wait" if node.scalar().is_some() => StepKind::Wait(Wait::For(node.duration()?)),
            "approval" if node.scalar().is_some() => StepKind::Approval(Approval {
                message: checker.stored(|it| it.text(node)),
                approvers: Approvers::default(),
                inputs: Default::default(),
            }),
            "wait" => StepKind::Wait(self.wait(&waiting(keys::WAIT)?, checker)?),
            "approval" => {
                let fields = waiting(keys::APPROVAL)?;
                StepKind::Approval(Approval {
                    message: fields.read("message", |node| checker.stored(|it| it.text(node))),
                    approvers: approvers(&fields),
                    inputs: fields.read("inputs", schemas::named).unwrap_or_default(),
                })
            }
            _ => StepKind::Workflow(checker.stored(|it| self.child(node, it))?),
        })
    }

    fn wait(&self, fields: &Fields, checker: &mut TemplateChecker) -> Option<Wait> {
        let (key, node) = fields.exactly_one(&["for", "until", "file", "probe", "workflows"])?;
        for (option, owner) in [("stable", "file"), ("match", "probe"), ("every", "probe")] {
            if let Some(stray) = fields.get(option).filter(|_| key != owner) {
                stray.error("conflicting_keys", format!("`{option}` goes with `{owner}`"));
            }
        }
        Some(match key {
            "for" => Wait::For(node.duration()?),
            "until" => Wait::Until(dated_time(node, self.context)?),
            "file" => Wait::File {
                pattern: checker.stored(|it| node.filled().and_then(|_| it.text(node)))?,
                stable: fields.read("stable", Node::duration).unwrap_or(STABLE),
            },
            "probe" => {
                let probe = self.probe(node, checker);
                let matches =
                    fields.read("match", |node| checker.seeing("output", |it| it.expression(node)));
                let every = fields.read("every", time_limit).unwrap_or(PROBE_EVERY);
                Wait::Probe { probe: Box::new(probe?), matches, every }
            }
            _ if node.items().is_empty() => return node.expected("at least one workflow"),
            _ => {
                let mut names = node.list(|node| self.other_workflow(node, "wait for"))?;
                names.sort_unstable();
                names.dedup();
                Wait::Workflows(names)
            }
        })
    }

    fn child(&self, node: Node, checker: &mut TemplateChecker) -> Option<Child> {
        let (name, inputs) = match node.scalar() {
            Some(_) => (node, None),
            None => {
                let fields = node.fields(keys::CHILD)?;
                let inputs = fields.read("inputs", |node| checker.values(node));
                (fields.require("name")?, inputs)
            }
        };
        let name = match is_template(name.text()?) {
            true => checker.text(name)?,
            false => self.other_workflow(name, "call")?,
        };
        Some(Child { name, inputs: inputs.unwrap_or_default() })
    }

    fn other_workflow(&self, node: Node, verb: &str) -> Option<String> {
        let name = node.name(Named::Workflow)?;
        if name == self.workflow.name {
            return node.fail("cycle", format!("`{name}` would {verb} itself, which is a cycle"));
        }
        Some(name)
    }
}

/// Reads `for_each` and `max_parallel`. The caller fills in what the templates read.
pub fn for_each(fields: &Fields, checker: &mut TemplateChecker) -> Option<ForEach> {
    let max_parallel = fields.read("max_parallel", |node| node.integer(1..=MAX_COUNT));
    let Some(node) = fields.get("for_each") else {
        return fields.get("max_parallel")?.fail(
            "conflicting_keys",
            "`max_parallel` goes with `for_each`; the policy's `max_parallel_steps` limits steps",
        );
    };
    let list = checker.stored(|it| it.json(node));
    match &list {
        Value::Array(items) if items.len() > MAX_ITEMS => {
            let message = format!("{} items are more than the limit of {MAX_ITEMS}", items.len());
            node.error("too_large", message);
        }
        Value::Array(_) => {}
        Value::String(text) if is_template(text) || text.contains('\n') => {}
        // One word would be one item, but it is far more likely a template without its braces.
        Value::String(text) => {
            let message = format!(
                "`for_each` takes a list, as in `[a, b]`, or a template in braces that gives one; found {}",
                quote(text)
            );
            node.error("invalid_value", message);
        }
        _ => drop(node.expected::<()>("a list, or a template that gives one")),
    }
    Some(ForEach { list, max_parallel, condition: None, reads: Vec::new(), items_read_data: false })
}

/// Reads the keys `by` and `self`.
pub fn approvers(fields: &Fields) -> Approvers {
    let approver = |node: Node| match node.filled()?.trim() {
        text if is_template(text) => node.expected("a person or `group:NAME`, with no template"),
        text => Some(match text.strip_prefix("group:") {
            Some(group) => format!("group:{}", group.trim()),
            None => text.to_owned(),
        }),
    };
    Approvers {
        by: fields.each("by", approver),
        asker: fields.read("self", Node::boolean).unwrap_or(false),
    }
}

/// Reads a TIME: `"22:00"`, or a map that also counts days from the run's date.
pub fn dated_time(node: Node, context: &Context) -> Option<DatedTime> {
    let mut time = DatedTime {
        at: Default::default(),
        days: 0,
        business_days: 0,
        calendar: CalendarRule::default(),
    };
    if node.scalar().is_some() {
        return Some(DatedTime { at: node.parse_with(parse_time)?, ..time });
    }
    let fields = node.fields(keys::DATED_TIME)?;
    if let Some((key, node)) = fields.at_most_one(&["days", "business_days"]) {
        let count = if key == "days" { &mut time.days } else { &mut time.business_days };
        *count = node.integer(-MAX_DAYS..=MAX_DAYS)?;
    }
    for key in ["skip_on", "weekend"] {
        if let Some(stray) = fields.get(key).filter(|_| fields.get("business_days").is_none()) {
            stray.error("conflicting_keys", format!("`{key}` goes with `business_days`"));
        }
    }
    time.calendar.skip_on = fields.each("skip_on", |node| schedule::calendar_name(node, context));
    time.calendar.weekend =
        fields.read("weekend", schedule::weekdays).unwrap_or(Weekdays::SATURDAY_AND_SUNDAY);
    Some(DatedTime { at: fields.require("at")?.parse_with(parse_time)?, ..time })
}
