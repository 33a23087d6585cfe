//! The core's [`DecisionStore`] on a database: what a decision reads beyond its loaded workflow.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use sexton_core::{
    Account, DecisionStore, FlowStore, Group, Item, ItemPage, ItemPhase, NodeId, Origin, Phase,
    QueueId, Requester, Revision, Run, RunData, RunId, TriggerKey, Unavailable, WorkflowId,
};
use sexton_workflow::{PackedJson, Workflow};

use crate::db::{Lock, json};
use crate::runs::dates::days;
use crate::runs::{RUN, read_run};
use crate::{Db, Result, Settings, params};

/// How many runs of a queue are read at once.
const PAGE: usize = 128;

/// Lives for one pass. It keeps the groups and allowances that it has read, until they are written.
pub struct SqlDecisionStore<'a> {
    pub db: &'a mut Db,
    settings: &'a Settings,
    /// Run ids that have been drawn for this pass and not used yet, highest first.
    ids: Vec<RunId>,
    /// How many runs the pass expects to make yet.
    expected_runs: usize,
    groups: BTreeMap<String, Group>,
    accounts: BTreeMap<String, Account>,
    /// Items that have changed. They are written together, before any item is read.
    items: BTreeMap<(RunId, usize, u32), Item>,
}

impl<'a> SqlDecisionStore<'a> {
    pub fn new(db: &'a mut Db, settings: &'a Settings) -> Self {
        let (ids, groups, accounts, items) = Default::default();
        Self { db, settings, ids, expected_runs: 0, groups, accounts, items }
    }

    /// Drops the unused run ids. Call it after locking more workflows: a run's id must be drawn
    /// under its workflow's lock, to be higher than the ids that other nodes have given that workflow.
    pub fn expect_runs(&mut self, count: usize) {
        self.ids.clear();
        self.expected_runs = count;
    }

    fn lock_shared(&mut self) -> Result<()> {
        if self.groups.is_empty() && self.accounts.is_empty() {
            self.db.lock(Lock::Shared)
        } else {
            Ok(())
        }
    }

    fn write_items(&mut self) -> Result<()> {
        self.db.put_items(&std::mem::take(&mut self.items))
    }

    /// Stores the items that have changed, and the groups and allowances that decisions have read.
    pub fn write_shared(&mut self) -> Result<()> {
        self.write_items()?;
        for (name, group) in &self.groups {
            let sql = "INSERT INTO concurrency_groups VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = excluded.body";
            self.db.execute(sql, &[name.into(), json(group)?])?;
        }
        for account in self.accounts.values() {
            self.db.execute(
                "UPDATE accounts SET body = $2 WHERE id = $1",
                &[account.id.into(), json(account)?],
            )?;
        }
        Ok(())
    }
}

impl DecisionStore for SqlDecisionStore<'_> {
    fn next_run_id(&mut self) -> Result<RunId, Unavailable> {
        loop {
            if let Some(id) = self.ids.pop() {
                return Ok(id);
            }
            let count = self.expected_runs.max(1);
            self.ids = self.db.0.run_ids(count)?;
            self.ids.sort_unstable_by(|a, b| b.cmp(a));
            // Ids that go unused are lost, so more are asked for only as more prove to be needed.
            self.expected_runs = count + count / 2 + usize::from(count == 1);
        }
    }

    fn run(&mut self, workflow: WorkflowId, id: RunId) -> Result<Option<Run>, Unavailable> {
        Ok(self
            .db
            .bare_runs(&[id])?
            .pop()
            .filter(|(owner, _)| *owner == workflow)
            .map(|(_, run)| run))
    }

    fn data(&mut self, run: RunId) -> Result<RunData, Unavailable> {
        Ok(self.db.run_data(run)?.unwrap_or_default())
    }

    fn has_slot(
        &mut self,
        workflow: WorkflowId,
        queue: QueueId,
        at: Timestamp,
        unshifted: Timestamp,
    ) -> Result<bool, Unavailable> {
        let sql = "SELECT id FROM runs WHERE workflow_id = $1 AND scheduled_for = $2 AND line = $3 AND slot = $4";
        Ok(self.db.one(sql, &params![workflow, at, queue.0, unshifted], |_| Ok(()))?.is_some())
    }

    fn page(
        &mut self,
        workflow: WorkflowId,
        (queue, phase): (QueueId, Phase),
        after: RunId,
    ) -> Result<Vec<Run>, Unavailable> {
        let sql = format!(
            "SELECT {RUN} FROM runs WHERE phase = $1 AND workflow_id = $2 AND line = $3 AND id > $4
             ORDER BY phase, workflow_id, line, id LIMIT {PAGE}"
        );
        Ok(self.db.all(&sql, &params![phase as i64, workflow, queue.0, after], read_run)?)
    }

    fn success(&mut self, workflow: &str, date: Date) -> Result<Option<PackedJson>, Unavailable> {
        Ok(self.db.success_payload(workflow, date)?)
    }

    fn flow(&mut self) -> &mut dyn FlowStore {
        self
    }

    fn definition(
        &mut self,
        workflow: WorkflowId,
        revision: Revision,
    ) -> Result<Arc<Workflow>, Unavailable> {
        Ok(self.db.definition(workflow, revision)?)
    }

    fn revision_of(
        &mut self,
        workflow: WorkflowId,
        version: u32,
    ) -> Result<Option<Revision>, Unavailable> {
        Ok(self.db.revision_of(workflow, version)?)
    }

    fn can_serve(&mut self, node: NodeId, runs_on: &[String]) -> Result<bool, Unavailable> {
        Ok(self.db.nodes()?.iter().any(|(id, info, _)| *id == node && info.serves(runs_on)))
    }

    fn group(&mut self, name: &str) -> Result<&mut Group, Unavailable> {
        let mut stored = None;
        if !self.groups.contains_key(name) {
            self.lock_shared()?;
            stored = self.db.one(
                "SELECT body FROM concurrency_groups WHERE name = $1",
                &params![name],
                |row| row.json(0),
            )?;
        }
        Ok(self.groups.entry(name.to_owned()).or_insert_with(|| stored.unwrap_or_default()))
    }

    fn accounts(&mut self, project: &str) -> Result<Vec<&mut Account>, Unavailable> {
        for scope in ["", project] {
            if self.settings.allowances.contains(scope) && !self.accounts.contains_key(scope) {
                self.lock_shared()?;
                let account = self.db.account(scope)?;
                self.accounts.extend(account.map(|account| (scope.to_owned(), account)));
            }
        }
        let binding =
            self.accounts.iter_mut().filter(|(scope, _)| scope.is_empty() || *scope == project);
        Ok(binding.map(|(_, account)| account).collect())
    }
}

impl FlowStore for SqlDecisionStore<'_> {
    fn add_pages(
        &mut self,
        run: RunId,
        step: usize,
        pages: &[ItemPage],
    ) -> Result<(), Unavailable> {
        Ok(self.db.add_item_pages(run, step, pages)?)
    }

    fn page_with(
        &mut self,
        run: RunId,
        step: usize,
        position: u32,
    ) -> Result<Option<ItemPage>, Unavailable> {
        Ok(self.db.item_page(run, step, position)?)
    }

    fn put_item(&mut self, run: RunId, step: usize, item: Item) -> Result<(), Unavailable> {
        self.items.insert((run, step, item.position), item);
        Ok(())
    }

    fn items(
        &mut self,
        run: RunId,
        step: usize,
        phase: ItemPhase,
        most: usize,
    ) -> Result<Vec<Item>, Unavailable> {
        self.write_items()?;
        Ok(self.db.open_items(run, step, phase, most)?)
    }

    fn copy_items(
        &mut self,
        from: (RunId, usize),
        to: (RunId, usize),
        range: Range<u32>,
    ) -> Result<u32, Unavailable> {
        self.write_items()?;
        Ok(self.db.copy_items(from, to, range)?)
    }

    fn add_requester(
        &mut self,
        workflow: WorkflowId,
        date: Date,
        requester: &Requester,
    ) -> Result<(), Unavailable> {
        let [a, b, c] = params![workflow, days(date), requester.execution.run];
        self.db.execute(
            "INSERT INTO requesters VALUES ($1, $2, $3, $4)",
            &[a, b, c, json(requester)?],
        )?;
        Ok(())
    }

    fn take_requesters(
        &mut self,
        workflow: WorkflowId,
        date: Option<Date>,
    ) -> Result<Vec<Requester>, Unavailable> {
        let (first, last) = date.map_or((i64::MIN, i64::MAX), |date| (days(date), days(date)));
        let sql = "DELETE FROM requesters WHERE workflow_id = $1 AND date >= $2 AND date <= $3 RETURNING body";
        Ok(self.db.all(sql, &params![workflow, first, last], |row| row.json(0))?)
    }

    fn claim_date(
        &mut self,
        workflow: WorkflowId,
        join: TriggerKey,
        date: Date,
    ) -> Result<bool, Unavailable> {
        let sql = "INSERT INTO joined_dates VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        Ok(self.db.execute(sql, &params![workflow, join, days(date)])? == 1)
    }

    fn begun_by(
        &mut self,
        workflow: WorkflowId,
        origin: Origin,
        step: &str,
    ) -> Result<Option<RunId>, Unavailable> {
        let sql =
            "SELECT run_id FROM begun_steps WHERE workflow_id = $1 AND origin = $2 AND step = $3";
        Ok(self.db.one(sql, &params![workflow, origin.0, step], |row| row.get(0))?)
    }

    fn add_begun(
        &mut self,
        workflow: WorkflowId,
        run: &Run,
        step: &str,
    ) -> Result<(), Unavailable> {
        Ok(self.db.add_begun(workflow, run.origin(), run, step)?)
    }

    fn remove_begun(
        &mut self,
        workflow: WorkflowId,
        run: &Run,
        step: &str,
    ) -> Result<(), Unavailable> {
        let sql = "DELETE FROM begun_steps WHERE workflow_id = $1 AND origin = $2 AND step = $3 AND run_id = $4";
        Ok(self.db.execute(sql, &params![workflow, run.origin().0, step, run.id]).map(drop)?)
    }

    fn first_begun(
        &mut self,
        workflow: WorkflowId,
        trigger: &str,
        slots: Range<Timestamp>,
        step: &str,
    ) -> Result<Option<(Timestamp, RunId)>, Unavailable> {
        let sql = "SELECT scheduled_for, run_id FROM begun_steps WHERE workflow_id = $1 AND trigger_id = $2
            AND step = $3 AND scheduled_for >= $4 AND scheduled_for < $5 ORDER BY scheduled_for LIMIT 1";
        let values = params![workflow, trigger, step, slots.start, slots.end];
        Ok(self.db.one(sql, &values, |row| Ok((row.get(0)?, row.get(1)?)))?)
    }
}
