//! What control flow stores, kept in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use sexton_workflow::{OutputList, PackedOutput};

use crate::flow_store::Stored;
use crate::{
    FlowStore, Item, ItemPage, ItemPhase, Origin, Requester, Run, RunId, TriggerKey, WorkflowId,
};

/// A [`FlowStore`] in memory.
#[derive(Debug, Default)]
pub struct MemoryFlowStore {
    steps: BTreeMap<(RunId, usize), StepItems>,
    requesters: Vec<(WorkflowId, Date, Requester)>,
    joined: BTreeSet<(WorkflowId, TriggerKey, Date)>,
    begun: BTreeMap<(WorkflowId, Origin, String), BegunBy>,
}

/// The trigger, the slot and the id of the run that has begun a step.
type BegunBy = (Option<String>, Timestamp, RunId);

#[derive(Debug, Default)]
struct StepItems {
    pages: BTreeMap<u32, ItemPage>,
    /// Each with its entry in `order`.
    items: BTreeMap<u32, (Item, (ItemPhase, i64))>,
    order: BTreeSet<(ItemPhase, i64, u32)>,
}

impl StepItems {
    fn put(&mut self, item: Item, (phase, rank): (ItemPhase, i64)) {
        let position = item.position;
        if let Some((_, (phase, rank))) = self.items.insert(position, (item, (phase, rank))) {
            self.order.remove(&(phase, rank, position));
        }
        self.order.insert((phase, rank, position));
    }
}

impl MemoryFlowStore {
    fn step(&mut self, run: RunId, step: usize) -> &mut StepItems {
        self.steps.entry((run, step)).or_default()
    }

    /// The items of a step that have begun, in order.
    pub fn items_of(&self, run: RunId, step: usize) -> impl Iterator<Item = &Item> {
        self.steps.get(&(run, step)).into_iter().flat_map(|it| it.items.values().map(|(it, _)| it))
    }

    pub(crate) fn outputs(&self, run: RunId, step: usize) -> PackedOutput {
        let mut list = OutputList::default();
        self.items_of(run, step)
            .for_each(|it| list.push(it.output.as_ref().map(PackedOutput::json)));
        list.finish()
    }
}

impl FlowStore for MemoryFlowStore {
    fn add_pages(&mut self, run: RunId, step: usize, pages: &[ItemPage]) -> Stored<()> {
        self.step(run, step).pages.extend(pages.iter().map(|page| (page.first, page.clone())));
        Ok(())
    }

    fn page_with(&mut self, run: RunId, step: usize, position: u32) -> Stored<Option<ItemPage>> {
        Ok(self.step(run, step).pages.range(..=position).next_back().map(|(_, page)| page.clone()))
    }

    fn put_item(&mut self, run: RunId, step: usize, item: Item) -> Stored<()> {
        let place = (item.phase(), item.rank());
        self.step(run, step).put(item, place);
        Ok(())
    }

    fn items(
        &mut self,
        run: RunId,
        step: usize,
        phase: ItemPhase,
        most: usize,
    ) -> Stored<Vec<Item>> {
        let step = self.step(run, step);
        let found = step.order.range((phase, i64::MIN, 0)..=(phase, i64::MAX, u32::MAX)).take(most);
        Ok(found.map(|(.., position)| step.items[position].0.clone()).collect())
    }

    fn copy_items(
        &mut self,
        from: (RunId, usize),
        (to, step): (RunId, usize),
        range: Range<u32>,
    ) -> Stored<u32> {
        let source = self.step(from.0, from.1);
        let pages: Vec<_> = source.pages.range(range.clone()).map(|(_, it)| it.clone()).collect();
        let items: Vec<_> = source.items.range(range).map(|(_, it)| it.clone()).collect();
        self.add_pages(to, step, &pages)?;
        let count = items.len() as u32;
        for (item, (phase, _)) in items {
            self.step(to, step).put(item, (phase.max(ItemPhase::Failed), 0));
        }
        Ok(count)
    }

    fn add_requester(
        &mut self,
        workflow: WorkflowId,
        date: Date,
        requester: &Requester,
    ) -> Stored<()> {
        self.requesters.push((workflow, date, requester.clone()));
        Ok(())
    }

    fn take_requesters(
        &mut self,
        workflow: WorkflowId,
        date: Option<Date>,
    ) -> Stored<Vec<Requester>> {
        let wanted =
            |it: &mut (_, Date, _)| it.0 == workflow && date.is_none_or(|date| date == it.1);
        Ok(self.requesters.extract_if(.., wanted).map(|(.., requester)| requester).collect())
    }

    fn claim_date(&mut self, workflow: WorkflowId, join: TriggerKey, date: Date) -> Stored<bool> {
        Ok(self.joined.insert((workflow, join, date)))
    }

    fn begun_by(
        &mut self,
        workflow: WorkflowId,
        origin: Origin,
        step: &str,
    ) -> Stored<Option<RunId>> {
        Ok(self.begun.get(&(workflow, origin, step.into())).map(|(.., run)| *run))
    }

    fn add_begun(&mut self, workflow: WorkflowId, run: &Run, step: &str) -> Stored<()> {
        let record = (run.trigger.clone(), run.scheduled_for, run.id);
        self.begun.insert((workflow, run.origin(), step.into()), record);
        Ok(())
    }

    fn remove_begun(&mut self, workflow: WorkflowId, run: &Run, step: &str) -> Stored<()> {
        if self.begun_by(workflow, run.origin(), step)? == Some(run.id) {
            self.begun.remove(&(workflow, run.origin(), step.into()));
        }
        Ok(())
    }

    fn first_begun(
        &mut self,
        workflow: WorkflowId,
        trigger: &str,
        slots: Range<Timestamp>,
        step: &str,
    ) -> Stored<Option<(Timestamp, RunId)>> {
        let found = self.begun.iter().filter(|((owner, _, id), (its_trigger, slot, _))| {
            (*owner, &**id, its_trigger.as_deref()) == (workflow, step, Some(trigger))
                && slots.contains(slot)
        });
        Ok(found.map(|(_, (_, slot, run))| (*slot, *run)).min())
    }
}
