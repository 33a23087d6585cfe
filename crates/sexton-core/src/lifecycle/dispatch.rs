//! Chooses the steps of a run that can start, and hands them to workers.

use std::sync::Arc;

use jiff::SignedDuration;
use sexton_workflow::{ItemScope, Step, Workflow};

use crate::{
    Action, Awaited, Change, CommandState, Decision, Result, Run, Stage, Start, StepState,
    StepStatus, StoredWait, TaskId, after, earlier, steps_of,
};

/// How soon to look again at a run that another node has been asked to go on with.
const HAND_OVER: SignedDuration = SignedDuration::from_secs(1);

/// Whether a step is still to be executed, and everything that it needs is done.
pub(super) fn is_ready(run: &Run, steps: &[Step], index: usize) -> bool {
    let step = &steps[index];
    if !matches!(run.steps[index].status, StepStatus::Pending | StepStatus::Throttled)
        || step.finally != run.finally.is_some()
    {
        return false;
    }
    if step.finally {
        return !steps[index - 1].finally || run.steps[index - 1].status.is_ended();
    }
    // A rerun may execute a step again although it keeps those between it and its reader.
    let mut earlier = step.needs.iter().chain(&step.reads).chain(step.reads_for(false));
    run.stop_message.is_none() && earlier.all(|need| run.steps[*need].is_done())
}

/// The first step, from `from` on, that waits or could be ready. It passes over the steps that need
/// a pending step above them without looking at each.
pub(super) fn next_candidate(run: &Run, workflow: &Workflow, from: usize) -> Option<usize> {
    run.steps.stretches_from(from).find_map(|(steps, state)| match state.status {
        StepStatus::Pending if from > steps.start => {
            let unchained = workflow.unchained_steps();
            let next = unchained.get(unchained.partition_point(|step| *step < from));
            next.copied().filter(|step| steps.contains(step))
        }
        StepStatus::Pending | StepStatus::Throttled | StepStatus::Waiting => {
            Some(steps.start.max(from))
        }
        _ => None,
    })
}

impl Decision<'_> {
    pub(super) fn start_steps(&mut self, run: &mut Run, workflow: &Arc<Workflow>) -> Result<()> {
        // The run's node is going down, so the remaining steps wait for the next attempt.
        if run.has_step(StepStatus::Interrupted) && run.finally.is_none() {
            return Ok(());
        }
        let monitor = run.monitor.clone();
        let steps = steps_of(workflow, monitor.as_deref());
        let mut busy = run.steps.matching(StepState::is_busy).count();
        let mut from = 0;
        while let Some(index) = next_candidate(run, workflow, from) {
            from = index + 1;
            let (task, state) = (TaskId::of(index), &run.steps[index]);
            if state.status != StepStatus::Waiting {
                if !is_ready(run, steps, index) {
                    continue;
                }
                if let Some(at) = state.not_before.filter(|at| *at > self.now) {
                    run.wake_at = earlier(run.wake_at, Some(at));
                    continue;
                }
                if busy >= run.policy.max_parallel_steps() as usize {
                    continue;
                }
                busy += 1;
                if state.marked.is_some() {
                    self.succeed_as_marked(run, &steps[index], task)?;
                    return self.conclude(run);
                }
                if state.items.is_some() && self.keeps_its_list(run, &steps[index], task)? {
                    // A retry or a rerun goes on with the list that it has.
                    let state = run.task_mut(task);
                    (state.executions, state.started_at) = (state.executions + 1, Some(self.now));
                    state.wait_on(StoredWait { on: Awaited::Items, due: None, give_up_at: None });
                }
            }
            match run.steps[index].awaited() {
                Some(Awaited::Items) => self.start_items(run, workflow, index)?,
                _ => self.start_task(run, workflow, task)?,
            }
        }
        Ok(())
    }

    /// Starts a task if it is due and there is a worker. Otherwise it sees that the run is looked at
    /// again in time.
    pub(super) fn start_task(
        &mut self,
        run: &mut Run,
        workflow: &Arc<Workflow>,
        task: TaskId,
    ) -> Result<()> {
        let Some(state) = run.task(task).filter(|it| it.status != StepStatus::Running) else {
            return Ok(());
        };
        let (due, stage) = match state.wait.as_deref() {
            None => (state.not_before, Stage::Begin),
            Some(StoredWait { on: Awaited::Poll(it), due, .. }) => (*due, Stage::Poll(it.polls)),
            Some(StoredWait { on: Awaited::Save { output, .. }, .. }) => {
                (None, Stage::Save(output.clone()))
            }
            Some(wait) => {
                run.wake_at = earlier(run.wake_at, wait.next());
                return Ok(());
            }
        };
        if due.is_some_and(|at| at > self.now) {
            run.wake_at = earlier(run.wake_at, due);
        } else if self.can_start(run) {
            let refusal = match workflow.steps.get(task.step) {
                Some(step) if stage == Stage::Begin && task.item.is_none() => {
                    self.claim(run, step)?
                }
                _ => None,
            };
            let start = self.begin(run, workflow, task, refusal.map_or(stage, Stage::Refuse))?;
            self.effects.actions.push(Action::Start(Box::new(start)));
        }
        Ok(())
    }

    /// Whether this node can execute a step of the run now. If not, the run is marked for a node
    /// that can.
    pub(super) fn can_start(&mut self, run: &mut Run) -> bool {
        if let Some(node) = run.node.filter(|node| *node != self.node.id) {
            // At most one request in a while, or two nodes would pass a run back and forth for as
            // long as its own node has no worker.
            let last = run.handed_over_at.filter(|at| after(*at, HAND_OVER) > self.now);
            if last.is_none() {
                self.effects.actions.push(Action::HandOver { run: run.id, node });
            }
            run.handed_over_at = last.or(Some(self.now));
            run.wake_at = earlier(run.wake_at, run.handed_over_at.map(|at| after(at, HAND_OVER)));
            return false;
        }
        run.wants_worker |= !self.has_worker();
        self.has_worker()
    }

    fn begin(
        &mut self,
        run: &mut Run,
        workflow: &Arc<Workflow>,
        task: TaskId,
        stage: Stage,
    ) -> Result<Start> {
        let monitor = run.monitor.clone();
        let step = &steps_of(workflow, monitor.as_deref())[task.step];
        self.node.workers -= 1;
        (run.node, run.handed_over_at) = (Some(self.node.id), None);
        run.is_pinned |= self.node.has_peers && step.uses_files();
        if run.finally.is_none() {
            (run.reason, run.message) = (None, None);
        }
        let state = run.task_mut(task);
        state.status = StepStatus::Running;
        if step.action().is_process()
            && !task.is_list(step)
            && matches!(stage, Stage::Begin | Stage::Poll(_))
        {
            let command = CommandState { launched_at: self.now, used: Default::default() };
            state.command = Some(Box::new(command));
        }
        match stage {
            Stage::Begin | Stage::Refuse(_) => {
                state.executions += 1;
                (state.started_at, state.not_before, state.error) = (Some(self.now), None, None);
                run.steps[task.step].items.iter_mut().for_each(|items| items.executions += 1);
            }
            // Only the latest probe's log is kept, or a long wait would fill the disk.
            Stage::Poll(_) if step.action().is_action() => {
                self.effects.changes.push(Change::DropLogs(run.execution(task)));
            }
            Stage::Poll(_) | Stage::Save(_) => {}
        }
        self.order(run, workflow, task, stage)
    }

    /// What a worker is told of a task that is running.
    pub(super) fn order(
        &mut self,
        run: &Run,
        workflow: &Arc<Workflow>,
        task: TaskId,
        stage: Stage,
    ) -> Result<Start> {
        let steps = steps_of(workflow, run.monitor.as_deref());
        let (step, is_item) = (&steps[task.step], task.item.is_some());
        let mut scope = self.scope(run, workflow);
        let status = |read: &usize| run.shown_step_status(*read, &steps[*read]).into();
        scope.statuses = step.reads_for(is_item).iter().map(status).collect();
        scope.item = run
            .items
            .get(&task)
            .map(|item| ItemScope { index: item.position, value: item.value.clone() });
        let skips_data = is_item && step.for_each.as_ref().is_some_and(|it| !it.items_read_data);
        Ok(Start {
            execution: run.execution(task),
            stage,
            command: run.task(task).and_then(|state| state.command.as_deref().copied()),
            attaches: false,
            workflow_id: self.loaded.id,
            workflow: workflow.clone(),
            scope,
            data_apart: run.data_apart && !skips_data,
            model: run.model.clone().or_else(|| workflow.model.clone()),
            time_limit: step.execution_limit(&run.policy),
            schema_gating: run.policy.schema_gating(),
            caps_cost: step.action().is_process() && self.caps(run)?.cost,
            folder: self.loaded.state.folder(),
            monitor: run.monitor.clone(),
            continues: run.continues.clone(),
        })
    }
}
