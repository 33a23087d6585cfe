//! What control flow stores beside a workflow's state and its runs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::civil::Date;
use sexton_workflow::{OutputList, PackedOutput};

use crate::{Item, ItemPage, ItemPhase, Requester, RunId, Unavailable, WorkflowId};

type Stored<T> = Result<T, Unavailable>;

/// Items, and those that wait for a workflow's success. Unlike the rest of a decision's store, it
/// reads back at once what has been written. All of it commits with the decision.
pub trait FlowStore {
    fn add_pages(&mut self, run: RunId, step: usize, pages: &[ItemPage]) -> Stored<()>;
    /// The page of a step's list that has the value at `position`.
    fn page_with(&mut self, run: RunId, step: usize, position: u32) -> Stored<Option<ItemPage>>;
    fn put_item(&mut self, run: RunId, step: usize, item: Item) -> Stored<()>;
    /// The first `most` items in a phase, by [`Item::rank`] and position, without their outputs.
    fn items(
        &mut self,
        run: RunId,
        step: usize,
        phase: ItemPhase,
        most: usize,
    ) -> Stored<Vec<Item>>;
    /// Copies the pages that begin in a range and the items in it, and returns how many items there
    /// were. Those that are not done go first in the phase `Failed`.
    fn copy_items(&mut self, from: RunId, to: RunId, step: usize, range: Range<u32>)
    -> Stored<u32>;
    fn add_requester(
        &mut self,
        workflow: WorkflowId,
        date: Date,
        requester: &Requester,
    ) -> Stored<()>;
    /// Removes those that wait for a workflow's success on a date, or on any.
    fn take_requesters(
        &mut self,
        workflow: WorkflowId,
        date: Option<Date>,
    ) -> Stored<Vec<Requester>>;
}

/// A [`FlowStore`] in memory.
#[derive(Debug, Default)]
pub struct MemoryFlowStore {
    steps: BTreeMap<(RunId, usize), StepItems>,
    requesters: Vec<(WorkflowId, Date, Requester)>,
}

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
        from: RunId,
        to: RunId,
        step: usize,
        range: Range<u32>,
    ) -> Stored<u32> {
        let source = self.step(from, step);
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
}
