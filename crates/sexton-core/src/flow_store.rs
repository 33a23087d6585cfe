//! What control flow stores beside a workflow's state and its runs.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;

use crate::{
    Item, ItemPage, ItemPhase, Origin, Requester, Run, RunId, TriggerKey, Unavailable, WorkflowId,
};

pub(crate) type Stored<T> = Result<T, Unavailable>;

/// Items, the requesters that wait for a workflow's success, and what must happen only once. Unlike
/// the rest of a decision's store, it reads back at once what has been written. All of it commits
/// with the decision.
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
    fn copy_items(
        &mut self,
        from: (RunId, usize),
        to: (RunId, usize),
        range: Range<u32>,
    ) -> Stored<u32>;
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
    /// Records that a join has had its run for a date. Returns false if it had one already.
    fn claim_date(&mut self, workflow: WorkflowId, join: TriggerKey, date: Date) -> Stored<bool>;
    /// The run that has begun a `retry: false` step for an origin.
    fn begun_by(
        &mut self,
        workflow: WorkflowId,
        origin: Origin,
        step: &str,
    ) -> Stored<Option<RunId>>;
    /// Records that a run has begun such a step, in place of any other run.
    fn add_begun(&mut self, workflow: WorkflowId, run: &Run, step: &str) -> Stored<()>;
    /// Takes that back, if this run is the one on record.
    fn remove_begun(&mut self, workflow: WorkflowId, run: &Run, step: &str) -> Stored<()>;
    /// The first of a trigger's slots in a range for which the step has begun, with its run.
    fn first_begun(
        &mut self,
        workflow: WorkflowId,
        trigger: &str,
        slots: Range<Timestamp>,
        step: &str,
    ) -> Stored<Option<(Timestamp, RunId)>>;
}
