//! Plays the simulator from the present state.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use sexton_workflow::{Status, TriggerKind, Workflow};

use super::history::RunRecord;
use super::workers::{Delay, UsualWorkers, takes_its_usual_time};
use super::{WorkflowSnapshot, unscheduled};
use crate::sim::player::Player;
use crate::{
    Awaited, Cause, ExecutionId, FlowStore, Input, Memory, Node, Outcome, Report, Requester, Rules,
    Run, StepStatus, TaskId, Unavailable, WorkflowId, WorkflowState, after,
};

/// How long past its end a forecast goes on for runs that are still under way.
const OVERTIME_HOURS: usize = 24;
const HOUR: SignedDuration = SignedDuration::from_hours(1);

pub(super) struct Question<'a> {
    pub until: Timestamp,
    /// The runs for these dates are played to their ends.
    pub dates: &'a BTreeSet<Date>,
    /// No step ends before this.
    pub stalled_until: Option<Timestamp>,
    /// Workflows whose runs for those dates are to take this much longer.
    pub late: &'a [(String, SignedDuration)],
    pub most_executions: usize,
}

pub(super) struct Forecast {
    /// The runs that have not ended, and those to come, by the position of their workflow.
    pub runs: Vec<Vec<RunRecord>>,
    /// It says nothing of what comes after this.
    pub reached: Timestamp,
}

type Ending = (ExecutionId, Timestamp, Outcome);

pub(super) fn forecast(
    workflows: &[WorkflowSnapshot],
    rules: &Rules,
    now: Timestamp,
    question: &Question<'_>,
) -> Result<Forecast, Unavailable> {
    let rules = Rules { forecast_from: Some(now), rewind: None, ..rules.clone() };
    let mut memory = Memory::new(workflows.first().map_or("", |it| it.name()), rules, Vec::new());
    let mut workers = UsualWorkers::default();
    workers.histories = workflows.iter().map(|it| it.history.clone()).collect();
    workers.stalled_until = question.stalled_until;
    let (mut endings, awaited) = (Vec::new(), unscheduled::awaited(workflows));
    let deadlines = workflows.iter().flat_map(|it| &it.deadlines).filter(|it| !it.is_resolved);
    let dates: BTreeSet<_> = deadlines.map(|it| it.date).collect();
    for (workflow, snapshot) in (1..).zip(workflows) {
        let late = question.late.iter().filter(|(name, _)| name == snapshot.name());
        for (_, by) in late {
            let delay = |date: &Date| Delay { workflow, date: *date, by: *by, since: None };
            workers.delays.extend(question.dates.iter().map(delay));
        }
        // A run that waits for somebody begins at once in a forecast. A stall must put it off.
        if let Some(until) = question.stalled_until
            && (awaited.contains(snapshot.name()) || asks_to_confirm(&snapshot.member.current))
        {
            let by = until.duration_since(now);
            let delay = |date: &Date| Delay { workflow, date: *date, by, since: None };
            workers.delays.extend(dates.iter().map(delay));
        }
        let mut current = snapshot.member.current.clone();
        if awaited.contains(snapshot.name()) {
            // Whoever starts it will bring its inputs.
            Arc::make_mut(&mut current).inputs.clear();
        }
        restore(&mut memory, &mut workers, &mut endings, (snapshot, current), now)?;
    }
    let last_real = workflows.iter().flat_map(|it| &it.active).map(|run| run.id).max().unwrap_or(0);

    let mut player = Player::new(&mut memory, workers, now);
    for (execution, at, outcome) in endings {
        player.finish(execution, at, Report { outcome, usage: None });
    }
    let deployed = workflows.iter().filter(|it| it.member.state.main.is_some());
    for snapshot in deployed.filter(|it| awaited.contains(it.name())) {
        for date in dates.iter().filter(|date| !snapshot.has_run_for(**date)) {
            let input =
                Input::Submit { inputs: Default::default(), date: Some(*date), by: String::new() };
            player.decide(Node::PASSIVE, Vec::new(), Some((snapshot.name(), input)))?;
        }
    }
    let mut is_whole = player.play_through(question.until, question.most_executions)?;
    for _ in 0..OVERTIME_HOURS {
        let mut active = player.backend.workflows.iter().flat_map(|loaded| loaded.runs());
        if !is_whole || !active.any(|run| run.date.is_some_and(|it| question.dates.contains(&it))) {
            break;
        }
        drop(active);
        is_whole = player.play_through(after(player.now, HOUR), question.most_executions)?;
    }
    let (reached, mut runs) = (player.now, vec![Vec::new(); workflows.len()]);
    for run in memory.runs() {
        let Some((loaded, definition)) = memory.workflow_of(run) else { continue };
        let record = RunRecord::of(run, definition, &loaded.state);
        let id = record.id.filter(|id| *id <= last_real);
        runs[loaded.id as usize - 1].push(RunRecord { id, is_forecast: true, ..record });
    }
    Ok(Forecast { runs, reached })
}

fn asks_to_confirm(workflow: &Workflow) -> bool {
    workflow.policy.confirm() || workflow.triggers.iter().any(|it| it.policy.confirm())
}

fn restore(
    memory: &mut Memory,
    workers: &mut UsualWorkers,
    endings: &mut Vec<Ending>,
    (snapshot, current): (&WorkflowSnapshot, Arc<Workflow>),
    now: Timestamp,
) -> Result<(), Unavailable> {
    let (name, member) = (snapshot.name(), &snapshot.member);
    let current = (member.state.current().revision, current);
    let id = memory
        .restore(state_of(snapshot, now), snapshot.definitions.iter().cloned().chain([current]));
    for run in snapshot.history.runs.iter().filter(|run| run.status == Status::Succeeded) {
        memory.restore_success(id, run.date);
    }
    let ended = snapshot.history.runs.iter().map(|run| (&run.trigger, Some(run.date)));
    for (trigger, date) in ended.chain(snapshot.active.iter().map(|run| (&run.trigger, run.date))) {
        let is_join = member
            .trigger(trigger.as_deref())
            .and_then(|it| it.after())
            .is_some_and(|it| it.is_join());
        let trigger =
            trigger.as_deref().filter(|_| is_join).and_then(|id| member.state.trigger(id));
        if let Some((trigger, date)) = trigger.zip(date) {
            memory.flow().claim_date(id, trigger.key, date)?;
        }
    }
    for signal in &snapshot.signals {
        memory.restore_signal((name.into(), signal.clone()), now);
    }
    for run in snapshot.active.iter().filter(|run| run.cause != Cause::Probe) {
        let (mut run, workflow) = (run.clone(), snapshot.definition(run.revision));
        run.date = Some(run.date_in(workflow, &member.state));
        resume_lists(memory, workers, &mut run, workflow)?;
        resume_tasks(memory, workers, endings, (id, name), &mut run, workflow, now);
        if run.status == Status::AwaitingApproval {
            (run.status, run.approve_by) = (Status::Queued, None);
        }
        run.node = run.is_executing().then_some(Node::UNLIMITED.id);
        (run.is_pinned, run.folder_node, run.handed_over_at) = (false, None, None);
        (run.awaits_approval, run.wake_at) = (false, Some(now));
        memory.restore_run(id, run);
    }
    Ok(())
}

/// The workflow's state, without what a forecast does not play: monitors and backfills.
fn state_of(snapshot: &WorkflowSnapshot, now: Timestamp) -> WorkflowState {
    let mut state = snapshot.member.state.clone();
    for trigger in &mut state.triggers {
        let definition = trigger.definition(&snapshot.member.current);
        trigger.removed |= definition.is_some_and(|it| matches!(it.kind, TriggerKind::Monitor(_)));
        trigger.backfill = None;
    }
    match snapshot.has_node {
        true => state.runs_on.clear(),
        // The forecast's node has no label, so any one keeps the runs from starting.
        false if state.runs_on.is_empty() => state.runs_on.push(String::new()),
        false => {}
    }
    WorkflowState {
        wake_at: Some(now),
        starved_since: None,
        stranded: !snapshot.has_node,
        rewinding: None,
        ..state
    }
}

/// Replaces the items that are yet to be executed with a list of the forecast's own.
fn resume_lists(
    memory: &mut Memory,
    workers: &mut UsualWorkers,
    run: &mut Run,
    workflow: &Workflow,
) -> Result<(), Unavailable> {
    for (index, step) in workflow.steps.iter().enumerate().take(run.steps.len()) {
        let Some(items) = &mut run.steps[index].items else { continue };
        // Those that have failed are executed again only if the run is retried, or are left failed.
        let failed = if run.attempts <= run.policy.retries() {
            std::mem::take(&mut items.failed)
        } else {
            0
        };
        let again = items.delayed + items.again + failed;
        let left = items.total - items.begun + again;
        let (count, page) = workers.list((run.id, index), step, &run.policy, items.begun, left);
        memory.flow().add_pages(run.id, index, &[page])?;
        (items.total, items.done) = (items.begun + count, items.done + again);
        (items.delayed, items.again, items.copying) = (0, 0, None);
    }
    Ok(())
}

/// Gives an end to each task that only its history can tell of, and lets the others go on as they are.
fn resume_tasks(
    memory: &mut Memory,
    workers: &mut UsualWorkers,
    endings: &mut Vec<Ending>,
    (id, name): (WorkflowId, &str),
    run: &mut Run,
    workflow: &Workflow,
    now: Timestamp,
) {
    let open = run
        .tasks()
        .filter(|(_, it)| matches!(it.status, StepStatus::Running | StepStatus::Waiting));
    for task in open.map(|(task, _)| task).collect::<Vec<TaskId>>() {
        let (execution, step) = (run.execution(task), &workflow.steps[task.step]);
        let (date, is_stopping) = (run.date.unwrap_or_default(), run.stopping.is_some());
        let state = run.task_mut(task);
        let awaited = state.wait.as_ref().map(|wait| &wait.on);
        let is_usual = takes_its_usual_time(step)
            && !task.is_list(step)
            && !matches!(awaited, Some(Awaited::Save { .. }));
        if let Some(Awaited::Workflows { missing, .. }) = awaited {
            let requester =
                Requester { workflow: name.into(), execution, reach: Default::default() };
            missing
                .iter()
                .for_each(|other| memory.restore_signal(requester.awaits(other, date), now));
        } else if is_usual && !is_stopping {
            let began = state.started_at.unwrap_or(now);
            let end = workers.end_of((id, date), (step, task.item.is_some()), began, now);
            (state.status, state.wait, state.call) = (StepStatus::Running, None, None);
            state.open_calls.clear();
            endings.push((execution, end, Outcome::Succeeded(Default::default())));
        } else if state.status == StepStatus::Running {
            // A step that only steers is simply begun again, as after a crash.
            endings.push((execution, now, Outcome::Stopped));
        }
    }
}
