//! Fan-out: starting a step's items, and ending the step when they have ended.
//!
//! - Only the items that hold one of the step's places are in memory, in `Run::items`. A decision
//!   loads them with the run, and stores each that has changed when it puts the run back.
//! - An item leaves memory when it ends or begins a delay, and is counted at that moment.
//! - A free place goes to a delayed item that is due, then to one that failed in an earlier attempt
//!   or run, then to the next of the list. So an item that has succeeded is never started again.

use std::sync::Arc;

use serde_json::value::RawValue;
use sexton_workflow::{PackedJson, PackedOutput, Policy, Step, Workflow};

use super::waits::failure;
use crate::{
    Awaited, Decision, Execution, Item, ItemPage, ItemPhase, ItemTry, Items, Outcome, Result, Run,
    StepState, StepStatus, TaskId, Unavailable, earlier,
};

/// The most items of one step that hold a place, whatever `max_parallel` says.
const MAX_ACTIVE: u32 = 1000;
/// How many of an earlier run's items one decision copies for a rerun.
const COPIED_AT_ONCE: u32 = 1000;
/// How many of an item's tries its row keeps.
const MAX_TRIES: usize = 20;

/// How many of a step's items may hold a place at once.
pub(crate) fn max_parallel(policy: &Policy, step: &Step) -> u32 {
    let own = step.for_each.as_ref().and_then(|for_each| for_each.max_parallel);
    own.unwrap_or(policy.max_parallel_steps()).min(MAX_ACTIVE)
}

fn counts(run: &mut Run, step: usize) -> &mut Items {
    run.steps[step].items.get_or_insert_default()
}

impl Decision<'_> {
    pub(super) fn add_items(
        &mut self,
        run: &mut Run,
        step: usize,
        total: u32,
        pages: &[ItemPage],
    ) -> Result<Awaited> {
        self.store.flow().add_pages(run.id, step, pages)?;
        counts(run, step).total = total;
        Ok(Awaited::Items)
    }

    /// Gives a step's free places to its items, as far as there are workers.
    pub(super) fn start_items(
        &mut self,
        run: &mut Run,
        workflow: &Arc<Workflow>,
        index: usize,
    ) -> Result<()> {
        if counts(run, index).copying.is_some() {
            return self.copy_items(run, &workflow.steps[index], index);
        }
        if counts(run, index).is_interrupted {
            return Ok(());
        }
        let own = run.items.keys().copied().filter(|task| task.step == index);
        for task in own.collect::<Vec<_>>() {
            self.start_task(run, workflow, task)?;
        }
        let places = max_parallel(&run.policy, &workflow.steps[index]);
        loop {
            let Items { total, begun, active, delayed, again, .. } = *counts(run, index);
            if active >= places || (delayed + again == 0 && begun == total) {
                return Ok(());
            }
            // Asking for one item when there is no worker tells whether a worker is wanted.
            let most = ((places - active) as usize).min(self.node.workers).max(1);
            let (phase, next) = self.next_items(run, index, most)?;
            if next.is_empty() {
                return Ok(());
            }
            for mut item in next {
                // Like a new run, a new item takes no worker while other workflows wait for one.
                run.wants_worker |= !self.node.takes_new_runs;
                if !self.node.takes_new_runs || !self.can_start(run) {
                    return Ok(());
                }
                let items = counts(run, index);
                match phase {
                    None => items.begun += 1,
                    Some(ItemPhase::Delayed) => items.delayed -= 1,
                    Some(_) => {
                        (items.again, item.state) = (items.again - 1, item.state.for_retry())
                    }
                }
                (items.active, item.output, item.state.not_before) = (items.active + 1, None, None);
                let task = TaskId { step: index, item: Some(item.position) };
                run.items.insert(task, item);
                self.start_task(run, workflow, task)?;
            }
            // So that the next query does not find them again.
            self.store_items(run)?;
        }
    }

    /// Up to `most` items that could start now, all from one phase. `None` is the list itself.
    fn next_items(
        &mut self,
        run: &mut Run,
        step: usize,
        most: usize,
    ) -> Result<(Option<ItemPhase>, Vec<Item>)> {
        let (now, store) = (self.now, self.store.flow());
        let Items { total, begun, delayed, again, .. } = *counts(run, step);
        let missing = || Unavailable("some items of a step are missing".into());
        if delayed > 0 {
            let mut items = store.items(run.id, step, ItemPhase::Delayed, most)?;
            let due = items.partition_point(|item| item.state.not_before <= Some(now));
            run.wake_at = earlier(run.wake_at, items.get(due).and_then(|it| it.state.not_before));
            items.truncate(due);
            if due > 0 {
                return Ok((Some(ItemPhase::Delayed), items));
            }
        }
        if again > 0 {
            let items = store.items(run.id, step, ItemPhase::Failed, most.min(again as usize))?;
            items.first().ok_or_else(missing)?;
            return Ok((Some(ItemPhase::Failed), items));
        }
        if begun == total {
            return Ok((None, Vec::new()));
        }
        let page = store.page_with(run.id, step, begun)?.ok_or_else(missing)?;
        let values: Vec<&RawValue> =
            serde_json::from_str(page.values.json()).map_err(|error| Unavailable(error.into()))?;
        let fresh = (page.first..).zip(values).skip((begun - page.first) as usize).take(most);
        let item = |(position, value)| {
            let (output, state, tries, is_changed) = Default::default();
            Item { position, value: PackedJson::of(&value), output, state, tries, is_changed }
        };
        Ok((None, fresh.map(item).collect()))
    }

    /// Copies some more of the earlier run's items into a rerun, and asks for the next decision.
    fn copy_items(&mut self, run: &mut Run, step: &Step, index: usize) -> Result<()> {
        let (id, items) = (run.id, counts(run, index));
        let Some((source, from)) = items.copying else { return Ok(()) };
        let until = (from + COPIED_AT_ONCE).min(items.total);
        let copied = self.store.flow().copy_items(source, (id, index), from..until)?;
        if copied < until.min(items.begun).saturating_sub(from) {
            let message =
                format!("the items of run {}, which it goes on from, have been deleted", source.0);
            self.record(run, TaskId::of(index), step, failure("for_each", message))?;
            return self.conclude(run);
        }
        items.copying = (until < items.total).then_some((source, until));
        run.wake_at = Some(self.now);
        Ok(())
    }

    /// Records an execution that has ended on its item, and frees the item's place if it is done
    /// with it.
    pub(super) fn count_item(&mut self, run: &mut Run, execution: &Execution) -> Result<()> {
        let task = execution.id.task();
        let Some(item) = run.items.get_mut(&task) else { return Ok(()) };
        if item.tries.len() == MAX_TRIES {
            item.tries.remove(0);
        }
        let Execution { attempt, status, started_at, ended_at, child, .. } = *execution;
        let (number, message) = (execution.id.number, execution.message.clone());
        item.tries.push(ItemTry { number, attempt, status, started_at, ended_at, message, child });
        item.output.clone_from(&execution.output);
        self.release_item(run, task)
    }

    /// Stores an item and drops it from memory, unless it still holds its place.
    pub(super) fn release_item(&mut self, run: &mut Run, task: TaskId) -> Result<()> {
        if run.items.get(&task).is_none_or(|item| item.phase() == ItemPhase::Active) {
            return Ok(());
        }
        let Some(item) = run.items.remove(&task) else { return Ok(()) };
        let items = counts(run, task.step);
        items.active -= 1;
        *items.count_mut(item.phase()) += 1;
        items.is_interrupted |= item.state.status == StepStatus::Interrupted;
        if item.state.status == StepStatus::Failed && items.error.is_none() {
            let error = item.state.error.as_deref().unwrap_or_default();
            items.error = Some(format!("item {}: {error}", item.position));
        }
        Ok(self.store.flow().put_item(run.id, task.step, item)?)
    }

    /// Stores the items in memory that have changed.
    pub(crate) fn store_items(&mut self, run: &mut Run) -> Result<()> {
        for (task, item) in &mut run.items {
            if std::mem::take(&mut item.is_changed) {
                self.store.flow().put_item(run.id, task.step, item.clone())?;
            }
        }
        Ok(())
    }

    /// Ends a step whose items can do no more in this attempt. Returns whether it did.
    pub(super) fn end_items(&mut self, run: &mut Run, index: usize, step: &Step) -> Result<bool> {
        let task = TaskId::of(index);
        let is_running = |(task, state): (TaskId, &StepState)| {
            task.step == index && state.status == StepStatus::Running
        };
        let items = counts(run, index).clone();
        if items.is_interrupted && !run.tasks().any(is_running) {
            self.record(run, task, step, Outcome::Stopped)?;
        } else if items.copying.is_some()
            || items.is_interrupted
            || items.done + items.failed < items.total
        {
            return Ok(false);
        } else if items.failed == 0 {
            self.succeed(run, task, step, PackedOutput::of_items())?;
        } else {
            let Items { failed, total, error, .. } = items;
            let first = if failed > 1 { "first " } else { "" };
            let message =
                format!("{failed} of {total} items failed, {first}{}", error.unwrap_or_default());
            self.record(run, task, step, failure("items_failed", message))?;
        }
        Ok(true)
    }
}
