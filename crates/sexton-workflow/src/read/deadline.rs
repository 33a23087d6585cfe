//! A policy's `deadline`.

use std::sync::Arc;

use super::policy::time_limit;
use super::{Context, flow, keys};
use crate::yaml::{Fields, Node};
use crate::{Deadline, Due, Named, Scope, Trigger, TriggerKind, Workflow};

/// How many of a schedule's next slots are compared with their deadlines.
const SLOTS_CHECKED: usize = 400;

pub fn read(node: Node, context: &Context) -> Option<Deadline> {
    if node.scalar().is_some() {
        return Some(Deadline {
            due: Due::At(flow::dated_time(node, context)?),
            notify: Vec::new(),
        });
    }
    let fields = node.fields_of(&[keys::DATED_TIME, keys::DEADLINE])?;
    let notify = fields.each("notify", |node| node.name(Named::Target));
    let due = match fields.exactly_one(&["at", "within"])? {
        ("at", _) => Due::At(flow::dated_time_in(&fields, context)?),
        (_, within) => {
            for (key, stray) in
                keys::DATED_TIME.iter().filter_map(|key| Some((key, fields.get(key)?)))
            {
                stray.error("conflicting_keys", format!("`{key}` goes with `at`"));
            }
            Due::Within(time_limit(within)?)
        }
    };
    Some(Deadline { due, notify })
}

/// Refuses a schedule that has a slot at or after its own deadline.
pub fn check_slots(fields: &Fields, trigger: &Trigger, workflow: &Workflow, context: &Context) {
    let deadline = trigger.policy.deadline.as_ref().or(workflow.policy.deadline.as_ref());
    let (Some(Deadline { due: due @ Due::At(_), .. }), TriggerKind::Schedule(schedule)) =
        (deadline, &trigger.kind)
    else {
        return;
    };
    let (zone, template) = (schedule.zone(), trigger.date.as_ref().or(workflow.date.as_ref()));
    let calendars = template.map(|_| Arc::new(context.calendars.clone())).unwrap_or_default();
    let date_of = |at| {
        let (date, zone, calendars) =
            (zone.local(at).date(), zone.time_zone().clone(), calendars.clone());
        let mut scope = Scope { zone, calendars, ..Scope::default() };
        (scope.trigger.scheduled_for, scope.run.date) = (at, date);
        template.map_or(Some(date), |template| scope.date(template).ok())
    };
    let mut slots = schedule.slots(context.now, context.calendars).take(SLOTS_CHECKED);
    let too_late = slots.find_map(|slot| {
        let due = due.on((slot.at, date_of(slot.at)?), zone.time_zone(), context.calendars);
        (due <= slot.at).then_some([slot.at, due])
    });
    if let Some([slot, due]) =
        too_late.map(|times| times.map(|at| zone.local(at).strftime("%F %R")))
    {
        let message = format!(
            "the slot of {slot} has its deadline at {due}, before it can run; \
             count the deadline from a later day with `days: 1`, or use `within`"
        );
        fields.node.descend("policy.deadline").error("deadline_before_slot", message);
    }
}
