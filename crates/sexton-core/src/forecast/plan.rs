//! A date's runs, past and expected, with their deadlines.

use std::collections::BTreeSet;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_workflow::Status;
use utoipa::ToSchema;

use super::expected::{self, Expected};
use super::explain::Outlook;
use super::history::RunRecord;
use super::present::{Question, forecast};
use super::review::follow;
use super::{DeadlineRecord, DeadlineState, Links, MAX_EXECUTIONS, WorkflowSnapshot};
use crate::{Rules, RunId, Unavailable, after};

/// The most runs, and the most deadlines, that a plan lists of one workflow.
const MAX_OF_ONE: usize = 48;
/// The most executions that are played for a workflow which leads to no deadline.
const MAX_WITHOUT_DEADLINE: usize = 500;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    /// In order of their starts.
    pub runs: Vec<PlannedRun>,
    /// In order of when they are due.
    pub deadlines: Vec<DeadlineView>,
    /// The workflows that have more runs or deadlines than the 48 that are listed.
    pub shortened: Vec<String>,
}

/// A run that has been made, or is expected. Times in the future are the forecast's.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PlannedRun {
    pub workflow: String,
    pub project: String,
    pub trigger: Option<String>,
    /// Null until it has been made.
    #[schema(value_type = Option<i64>)]
    pub run: Option<RunId>,
    /// Its status now; null until it has been made.
    pub status: Option<Status>,
    /// How it has ended or will end. Null if it will not end, or not even be made.
    pub outcome: Option<Status>,
    /// Why it does not succeed.
    pub message: Option<String>,
    /// For a run that will not be made, the slot that should have led to it.
    #[schema(value_type = String, format = DateTime)]
    pub scheduled_for: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ends_at: Option<Timestamp>,
    /// The median of its workflow's recent successes.
    pub usual_seconds: Option<f64>,
    /// The steps that the forecast counts as instant, as they have no history.
    pub unknown_steps: Vec<String>,
    /// The workflows whose success it waits for, through its trigger or a step.
    pub after: Vec<String>,
    /// The workflow that calls it.
    pub parent: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DeadlineView {
    pub workflow: String,
    pub trigger: Option<String>,
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    /// The slot that leads to its run.
    #[schema(value_type = String, format = DateTime)]
    pub slot: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub due: Timestamp,
    pub state: DeadlineState,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub warned_at: Option<Timestamp>,
    /// When its run has succeeded, or will. Null if it will not.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expected_end: Option<Timestamp>,
    /// The workflows that decide when it ends, upstream first and its own last.
    pub critical_path: Vec<String>,
    /// For one that is at risk or missed: the workflow on that path that holds it up.
    pub cause: Option<String>,
    /// And that in words.
    pub message: Option<String>,
    /// For one that is at risk: the latest time at which mending the cause still helps.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub act_by: Option<Timestamp>,
}

pub struct PlanRequest<'a> {
    pub date: Date,
    /// Workflows whose runs for the date are to take this much longer.
    pub late: &'a [(String, SignedDuration)],
    pub rules: &'a Rules,
    pub last_look: Timestamp,
    pub now: Timestamp,
}

impl Plan {
    pub const FOREIGN_CAUSE: &str = "It depends on a workflow of another project.";

    /// Takes out all that it says of these workflows.
    pub fn hide(&mut self, hidden: &BTreeSet<String>) {
        let is_shown = |name: &String| !hidden.contains(name);
        self.runs.retain(|run| is_shown(&run.workflow));
        self.deadlines.retain(|deadline| is_shown(&deadline.workflow));
        self.shortened.retain(is_shown);
        for run in &mut self.runs {
            run.after.retain(is_shown);
            run.parent = run.parent.take().filter(is_shown);
        }
        for deadline in
            self.deadlines.iter_mut().filter(|it| !it.critical_path.iter().all(is_shown))
        {
            deadline.critical_path.retain(is_shown);
            deadline.cause = deadline.cause.take().filter(is_shown);
            deadline.message.iter_mut().for_each(|it| *it = Self::FOREIGN_CAUSE.into());
        }
    }

    /// Adds a set of workflows, whose snapshots have the date's ended runs and stored deadlines.
    pub fn add(
        &mut self,
        mut workflows: Vec<WorkflowSnapshot>,
        request: &PlanRequest<'_>,
    ) -> Result<(), Unavailable> {
        let PlanRequest { date, late, rules, last_look, now } = *request;
        let outlines = expected::outlines(&workflows);
        let slots = expected::slots_for(&outlines, date);
        let hours = SignedDuration::from_hours;
        let has_deadline = workflows.iter().any(|it| Links::of(&it.member).has_deadline);
        let mut expected = Vec::new();
        if slots.end > after(now, hours(-7 * 24)) && (has_deadline || workflows.len() > 1) {
            expected = expected::play_from(&outlines, rules, slots.clone())?.0;
            expected.retain(|it| it.date == date);
        }
        workflows.iter_mut().for_each(|it| it.deadlines.retain(|it| it.date == date));
        follow(&mut workflows, &expected, rules, (last_look.min(now), now), usize::MAX);

        let dues = workflows
            .iter()
            .flat_map(|it| &it.deadlines)
            .filter(|it| it.is_undecided())
            .map(|it| it.due);
        let until = dues.chain(expected.last().map(|it| it.slot)).max().unwrap_or(slots.end);
        let most_executions =
            if has_deadline { MAX_EXECUTIONS } else { MAX_WITHOUT_DEADLINE * workflows.len() };
        let dates = BTreeSet::from([date]);
        let forecast = forecast(
            &workflows,
            rules,
            now,
            &Question { until, dates: &dates, stalled_until: None, late, most_executions },
        )?;
        let outlook = Outlook::new(&workflows, &forecast, now);
        let deployed = workflows.iter().filter(|it| it.member.state.main.is_some());
        let followed: BTreeSet<_> = deployed.flat_map(|it| Links::of(&it.member).follows).collect();
        for (position, snapshot) in workflows.iter().enumerate() {
            let runs = outlook.runs(position).filter(|run| run.date == date);
            let mut runs: Vec<_> = runs.map(|run| planned(snapshot, run)).collect();
            let lost =
                expected.iter().find(|it| it.workflow == position && it.slot <= forecast.reached);
            let is_awaited =
                snapshot.member.state.main.is_some() || followed.contains(snapshot.name());
            let lost = lost.filter(|_| is_awaited && runs.is_empty());
            runs.extend(lost.map(|it| never_made(snapshot, it)));
            let views =
                snapshot.deadlines.iter().filter_map(|it| view(&outlook, position, snapshot, it));
            let mut deadlines: Vec<_> = views.collect();
            let is_cut = [
                keep_nearest(&mut runs, now, |it| it.scheduled_for),
                keep_nearest(&mut deadlines, now, |it| it.due),
            ];
            if is_cut.contains(&true) || forecast.reached < until {
                self.shortened.push(snapshot.name().into());
            }
            self.runs.append(&mut runs);
            self.deadlines.append(&mut deadlines);
        }
        Ok(())
    }

    pub fn append(&mut self, mut other: Self) {
        self.runs.append(&mut other.runs);
        self.deadlines.append(&mut other.deadlines);
        self.shortened.append(&mut other.shortened);
    }

    /// Puts what has been added in order.
    pub fn sorted(mut self) -> Self {
        let times = |it: &PlannedRun| {
            (it.starts_at.unwrap_or(it.scheduled_for), it.ends_at.unwrap_or(Timestamp::MAX))
        };
        self.runs.sort_by(|a, b| (times(a), &a.workflow).cmp(&(times(b), &b.workflow)));
        self.deadlines.sort_by(|a, b| (a.due, &a.workflow).cmp(&(b.due, &b.workflow)));
        self.shortened.sort();
        self
    }
}

/// Keeps the items that are nearest to now. Returns whether any was dropped.
fn keep_nearest<T>(items: &mut Vec<T>, now: Timestamp, time: impl Fn(&T) -> Timestamp) -> bool {
    let is_cut = items.len() > MAX_OF_ONE;
    items.sort_by_key(|it| time(it).duration_since(now).abs());
    items.truncate(MAX_OF_ONE);
    is_cut
}

fn never_made(snapshot: &WorkflowSnapshot, run: &Expected) -> PlannedRun {
    let member = &snapshot.member;
    let follows = member.trigger(run.trigger.as_deref()).and_then(|it| it.after());
    let follows = follows.into_iter().flat_map(|it| it.upstream()).map(String::as_str);
    PlannedRun {
        workflow: snapshot.name().into(),
        project: member.state.project.clone(),
        trigger: run.trigger.clone(),
        run: None,
        status: None,
        outcome: None,
        message: None,
        scheduled_for: run.slot,
        starts_at: None,
        ends_at: None,
        usual_seconds: snapshot.history.usual_length().map(|it| it.as_secs_f64()),
        unknown_steps: snapshot.history.unknown_steps(&member.current),
        after: follows.chain(Links::of(member).awaits).map(str::to_owned).collect(),
        parent: None,
    }
}

fn planned(snapshot: &WorkflowSnapshot, run: &RunRecord) -> PlannedRun {
    let (trigger, slot, run_times) = (run.trigger.clone(), run.scheduled_for, Vec::new());
    let plain =
        never_made(snapshot, &Expected { workflow: 0, trigger, date: run.date, slot, run_times });
    let active = snapshot.active.iter().find(|it| Some(it.id) == run.id);
    let status = active.map(|it| it.shown_status(&snapshot.member.state));
    PlannedRun {
        run: run.id,
        status: status.or((!run.is_forecast).then_some(run.status)),
        outcome: Some(run.status).filter(|status| status.is_ended()),
        // A message about a run that is yet to be made could name others that are, by made-up ids.
        message: run.message.clone().filter(|_| run.id.is_some() || !run.status.is_ended()),
        starts_at: run.started_at,
        ends_at: run.ended_at,
        unknown_steps: if run.is_forecast { plain.unknown_steps.clone() } else { Vec::new() },
        parent: run.parent.clone(),
        ..plain
    }
}

fn view(
    outlook: &Outlook<'_>,
    position: usize,
    snapshot: &WorkflowSnapshot,
    deadline: &DeadlineRecord,
) -> Option<DeadlineView> {
    let (state, explained) =
        (outlook.state_of(position, deadline), outlook.explain(position, deadline));
    let is_late = state.is_late();
    // The runs of a deadline long past may have been deleted, so it keeps the words that it had.
    let message =
        deadline.message.clone().filter(|_| deadline.is_resolved).unwrap_or(explained.message);
    (!explained.is_stopped || !deadline.is_undecided()).then(|| DeadlineView {
        workflow: snapshot.name().into(),
        trigger: deadline.trigger.clone(),
        date: deadline.date,
        slot: deadline.slot,
        due: deadline.due,
        state,
        warned_at: deadline.warned_at,
        expected_end: explained.expected_end,
        critical_path: explained.critical_path,
        cause: explained.cause.filter(|_| is_late),
        message: is_late.then_some(message),
        act_by: explained.act_by.filter(|_| state == DeadlineState::AtRisk),
    })
}
