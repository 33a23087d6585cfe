//! Finds the runs that are expected, by playing the workflows with nothing in their way.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp};
use sexton_workflow::{
    Overlap, Policy, Step, StepKind, Trigger, TriggerKind, WindowEdit, Workflow, is_template,
};

use super::links::intended_triggers;
use super::workers::UsualWorkers;
use super::{MAX_EXECUTIONS, Member, WorkflowSnapshot, unscheduled};
use crate::sim::player::Player;
use crate::{Input, Memory, Node, PeriodStatus, Rules, Save, Unavailable, after, just_before};

/// A deadline is watched from this long before its slot.
pub(super) const HORIZON: SignedDuration = SignedDuration::from_hours(24);
/// How much further a look plays, so that the next ones need not.
const SPARE: SignedDuration = SignedDuration::from_hours(6);
/// How far back a slot can be that is for a date with a slot still to come, in hours. The later
/// ones serve schedules that are too frequent for that.
const LOOK_BACKS: [i64; 3] = [7 * 24, 26, 0];

#[derive(Clone, Debug)]
pub(super) struct Expected {
    /// The position of its workflow.
    pub workflow: usize,
    pub trigger: Option<String>,
    pub date: Date,
    /// With no time taken, a run that follows others is made at the last of their slots.
    pub slot: Timestamp,
    pub run_times: Vec<Time>,
}

/// Reviews deadlines and makes plans. It keeps the expected runs from one look to the next.
#[derive(Default)]
pub struct Forecaster {
    /// By the name of the first workflow of a set.
    known: HashMap<String, Known>,
}

struct Known {
    outlines: Vec<(Timestamp, Workflow)>,
    epoch: i64,
    /// The looks that it serves.
    looks: Range<Timestamp>,
    runs: Arc<[Expected]>,
}

impl Forecaster {
    /// In order of their slots: at least those from `last_look` to the horizon, and the earlier ones
    /// for the same dates.
    pub(super) fn expected(
        &mut self,
        workflows: &[WorkflowSnapshot],
        rules: &Rules,
        last_look: Timestamp,
        now: Timestamp,
    ) -> Result<Arc<[Expected]>, Unavailable> {
        let outlines = outlines(workflows);
        self.known.retain(|_, known| now < known.looks.end);
        let key = workflows.first().map_or("", |it| it.name());
        let is_current = |it: &&Known| {
            it.epoch == rules.epoch && it.looks.start <= last_look && it.outlines == outlines
        };
        if let Some(known) = self.known.get(key).filter(is_current) {
            return Ok(known.runs.clone());
        }
        let (runs, reached) = play(&outlines, rules, last_look..after(now, HORIZON + SPARE))?;
        let looks = last_look..after(now, SPARE.min(reached.duration_since(now) / 2));
        let known = Known { outlines, epoch: rules.epoch, looks, runs: runs.into() };
        Ok(self.known.entry(key.into()).insert_entry(known).get().runs.clone())
    }
}

/// The expected runs with slots in a range and some before it, and how far they are complete.
fn play(
    outlines: &[(Timestamp, Workflow)],
    rules: &Rules,
    slots: Range<Timestamp>,
) -> Result<(Vec<Expected>, Timestamp), Unavailable> {
    let triggers = || outlines.iter().flat_map(|(_, workflow)| &workflow.triggers);
    let spans_days = has_date_templates(outlines)
        || triggers().any(|it| it.after().is_some_and(|it| it.is_join()));
    let is_alone = outlines.len() == 1;
    let mut best = (Vec::new(), slots.start);
    for hours in &LOOK_BACKS[if is_alone { 2 } else { usize::from(!spans_days) }..] {
        best = play_from(
            outlines,
            rules,
            after(slots.start, SignedDuration::from_hours(-hours))..slots.end,
        )?;
        if best.1 >= slots.end {
            break;
        }
    }
    Ok(best)
}

/// When the slots can be that lead to runs for a date: that day in each of the workflows' zones,
/// and the days from which a template can reach it.
pub(super) fn slots_for(outlines: &[(Timestamp, Workflow)], date: Date) -> Range<Timestamp> {
    let reach = SignedDuration::from_hours(if has_date_templates(outlines) { 7 * 24 } else { 0 });
    let zones = outlines.iter().flat_map(|(_, workflow)| {
        let triggers = workflow.triggers.iter().map(|it| Some(&**it));
        triggers.chain([None]).map(|trigger| workflow.zone_for(trigger))
    });
    let days = [date, date.tomorrow().unwrap_or(date)];
    let midnights = zones.flat_map(|zone| days.map(|day| zone.to_timestamp(day.into())));
    let (first, last) = midnights
        .flatten()
        .fold((Timestamp::MAX, Timestamp::MIN), |(first, last), at| (first.min(at), last.max(at)));
    // A second earlier, as a schedule has no slot at the instant of its deploy.
    after(first, -reach - SignedDuration::from_secs(1))..after(last, reach)
}

fn has_date_templates(outlines: &[(Timestamp, Workflow)]) -> bool {
    outlines
        .iter()
        .any(|(_, it)| it.date.is_some() || it.triggers.iter().any(|it| it.date.is_some()))
}

pub(super) fn play_from(
    outlines: &[(Timestamp, Workflow)],
    rules: &Rules,
    span: Range<Timestamp>,
) -> Result<(Vec<Expected>, Timestamp), Unavailable> {
    let rules = Rules {
        calendars: rules.calendars.clone(),
        forecast_from: Some(span.start),
        ..Rules::default()
    };
    let mut deploys = Vec::from_iter(outlines);
    deploys.sort_by_key(|(since, _)| *since);
    let mut memory = Memory::new(deploys.first().map_or("", |(_, it)| &it.name), rules, Vec::new());
    let mut player = Player::new(&mut memory, UsualWorkers::default(), span.start);
    for (since, workflow) in deploys {
        let before = just_before(*since);
        if *since > player.now && player.play_through(before.min(span.end), MAX_EXECUTIONS)? {
            player.now = *since;
        }
        let save = Save::deploying(Arc::new(workflow.clone()), WindowEdit::Keep);
        player.decide(
            Node::PASSIVE,
            Vec::new(),
            Some((&workflow.name, Input::Save(Box::new(save)))),
        )?;
    }
    player.play_through(span.end, MAX_EXECUTIONS)?;
    let reached = player.now;
    let positions: HashMap<&str, usize> =
        outlines.iter().map(|(_, it)| &*it.name).zip(0..).collect();
    let expected = memory.runs().filter_map(|run| {
        Some(Expected {
            workflow: positions[&*memory.workflow_of(run)?.0.state.name],
            trigger: run.trigger.clone(),
            date: run.date?,
            slot: run.scheduled_for,
            run_times: run.run_times.clone(),
        })
    });
    let mut expected: Vec<_> = expected.collect();
    expected.sort_by_key(|it| it.slot);
    Ok((expected, reached))
}

/// Each workflow's outline, with the time since which it has had triggers.
pub(super) fn outlines(workflows: &[WorkflowSnapshot]) -> Vec<(Timestamp, Workflow)> {
    let since = |member: &Member| {
        let periods = member.state.defined(&member.current).flat_map(|(state, _)| state.periods());
        periods
            .filter(|it| it.status != PeriodStatus::NotAdded)
            .map(|it| it.from)
            .min()
            .unwrap_or(Timestamp::MIN)
    };
    let scheduled = unscheduled::scheduled(workflows);
    workflows.iter().map(|it| (since(&it.member), outline(&it.member, &scheduled))).collect()
}

/// A workflow with only what says when its runs are made, and for which dates. Its paused triggers
/// are in it, as what follows them is still expected.
fn outline(Member { state, current, .. }: &Member, scheduled: &BTreeSet<&str>) -> Workflow {
    let policy = Arc::new(Policy { overlap: Some(Overlap::Allow), ..Policy::default() });
    let triggers = intended_triggers(state, current);
    let triggers: Vec<_> = triggers
        .filter(|it| matches!(it.kind, TriggerKind::Schedule(_) | TriggerKind::After(_)))
        .collect();
    // Inputs could only keep a run from being made, unless its date is worked out from them.
    let has_inputs = current.date.is_some() || triggers.iter().any(|it| it.date.is_some());
    let plain = |it: &Arc<Trigger>| {
        let inputs = if has_inputs { it.inputs.clone() } else { Default::default() };
        let mut plain = Trigger { inputs, policy: Policy::unset(), ..(**it).clone() };
        // A join's scheduled workflows say which dates are expected, whatever becomes of the others.
        if let TriggerKind::After(after) = &mut plain.kind
            && after.all.iter().any(|name| scheduled.contains(&**name))
        {
            after.all.retain(|name| scheduled.contains(&**name));
        }
        Arc::new(plain)
    };
    let triggers: Vec<_> = triggers.into_iter().map(plain).collect();
    let is_certain = |step: &&Step| {
        let is_call = matches!(&step.kind, StepKind::Workflow(child) if !is_template(&child.name));
        is_call && step.condition.is_none() && step.for_each.is_none()
    };
    let call =
        |step: &Step| Step { allow_failure: true, ..Step::new(step.id.clone(), step.kind.clone()) };
    let mut steps: Vec<_> = current.steps.iter().filter(is_certain).map(call).collect();
    if steps.is_empty() {
        steps.push(Step::new(String::new(), StepKind::Outputs(Default::default())));
    }
    Workflow {
        name: state.name.clone(),
        timezone: current.timezone.clone(),
        date: current.date.clone(),
        inputs: if has_inputs { current.inputs.clone() } else { Default::default() },
        pinned_ids: triggers.iter().map(|it| it.id.clone()).collect(),
        triggers,
        policy,
        steps,
        ..Workflow::default()
    }
}
