//! The items of steps with `for_each`, and their lists.

use std::collections::BTreeMap;
use std::ops::Range;

use sexton_core::{Item, ItemPage, ItemPhase, RunId};
use sexton_workflow::{OutputList, PackedOutput};

use crate::db::{BulkKind, Filter, Row, bulk, json};
use crate::{Db, Page, Result, params};

bulk!(PAGES: "item_pages" ["run_id", "step", "first_item", "list"] BulkKind::Insert(""));
bulk!(ITEMS: "items" ["run_id", "step", "item", "phase", "rank", "body", "output"] BulkKind::Insert(
    "ON CONFLICT (run_id, step, item) DO UPDATE SET
        phase = excluded.phase, rank = excluded.rank, body = excluded.body, output = excluded.output"
));

const FAILED: i64 = ItemPhase::Failed as i64;
/// Queries repeat `phase < DONE`, which is the condition of the index `items_open`.
const DONE: i64 = ItemPhase::Done as i64;

/// Reads the columns `item` and `body`.
fn read_item(row: &Row<'_>) -> Result<Item> {
    let mut item: Item = row.json(1)?;
    item.position = row.get(0)?;
    Ok(item)
}

impl Db {
    pub(crate) fn add_item_pages(
        &mut self,
        run: RunId,
        step: usize,
        pages: &[ItemPage],
    ) -> Result<()> {
        let rows = pages.iter().flat_map(|page| params![run, step, page.first, page.values.json()]);
        self.bulk(&PAGES, &rows.collect::<Vec<_>>())
    }

    pub(crate) fn item_page(
        &mut self,
        run: RunId,
        step: usize,
        item: u32,
    ) -> Result<Option<ItemPage>> {
        let sql = "SELECT first_item, list FROM item_pages WHERE run_id = $1 AND step = $2 AND first_item <= $3
            ORDER BY run_id DESC, step DESC, first_item DESC LIMIT 1";
        self.one(sql, &params![run, step, item], |row| {
            Ok(ItemPage { first: row.get(0)?, values: row.json(1)? })
        })
    }

    /// Adds or replaces items, each given with its run, its step and its position.
    pub(crate) fn put_items(&mut self, items: &BTreeMap<(RunId, usize, u32), Item>) -> Result<()> {
        let mut rows = Vec::with_capacity(items.len() * ITEMS.columns.len());
        for (&(run, step, position), item) in items {
            rows.extend(params![run, step, position, item.phase() as i64, item.rank()]);
            rows.extend([json(item)?, item.output.as_ref().map(PackedOutput::json).into()]);
        }
        self.bulk(&ITEMS, &rows)
    }

    /// The first items of a phase other than `Done`, by rank and position.
    pub fn open_items(
        &mut self,
        run: RunId,
        step: usize,
        phase: ItemPhase,
        most: usize,
    ) -> Result<Vec<Item>> {
        let sql = format!(
            "SELECT item, body FROM items WHERE run_id = $1 AND step = $2 AND phase = $3 AND phase < {DONE}
             ORDER BY rank, item LIMIT $4"
        );
        self.all(&sql, &params![run, step, phase as i64, most], read_item)
    }

    /// See [`sexton_core::FlowStore::copy_items`].
    pub(crate) fn copy_items(
        &mut self,
        from: RunId,
        to: RunId,
        step: usize,
        range: Range<u32>,
    ) -> Result<u32> {
        let params = params![from, to, step, range.start, range.end];
        let sql = "INSERT INTO item_pages SELECT $2, step, first_item, list FROM item_pages
            WHERE run_id = $1 AND step = $3 AND first_item >= $4 AND first_item < $5";
        self.execute(sql, &params)?;
        let sql = format!(
            "INSERT INTO items SELECT $2, step, item, CASE phase WHEN {DONE} THEN phase ELSE {FAILED} END, 0, body, output
             FROM items WHERE run_id = $1 AND step = $3 AND item >= $4 AND item < $5"
        );
        Ok(self.execute(&sql, &params)? as u32)
    }

    /// A page of the items that have begun, in order. With no `phases` it has those of all.
    pub fn items(
        &mut self,
        (run, step): (RunId, usize),
        phases: &[ItemPhase],
        after: Option<u32>,
        limit: usize,
    ) -> Result<Page<Item, u32>> {
        let numbers: Vec<i64> = phases.iter().map(|phase| *phase as i64).collect();
        let mut filter = Filter::default();
        filter.and_if("run_id = ?", Some(run));
        filter.and_if("step = ?", Some(step));
        filter.and_if("item > ?", after);
        filter.and_if("phase = ANY(?)", Some(&numbers[..]).filter(|it| !it.is_empty()));
        if !phases.is_empty() && !phases.contains(&ItemPhase::Done) {
            filter.and(format!("phase < {DONE}"));
        }
        let most = filter.param(limit + 1);
        let sql = format!("SELECT item, body FROM items WHERE {filter} ORDER BY item LIMIT {most}");
        Ok(Page::of(self.all(&sql, &filter.params, read_item)?, limit, |last| last.position))
    }

    pub fn item_output(
        &mut self,
        run: RunId,
        step: usize,
        item: u32,
    ) -> Result<Option<PackedOutput>> {
        let sql = "SELECT output FROM items WHERE run_id = $1 AND step = $2 AND item = $3 AND output IS NOT NULL";
        self.one(sql, &params![run, step, item], |row| Ok(PackedOutput::from_json(row.get(0)?)))
    }

    /// The outputs of all of a step's items, as one list.
    pub fn item_outputs(&mut self, run: RunId, step: usize) -> Result<PackedOutput> {
        let mut list = OutputList::default();
        let sql = "SELECT output FROM items WHERE run_id = $1 AND step = $2 ORDER BY item";
        self.each(sql, &params![run, step], |row| row.get(0).map(|json| list.push(json)))?;
        Ok(list.finish())
    }

    /// Deletes up to `most` of the items of some runs, and their lists with the last. Returns
    /// whether there may be more.
    pub(super) fn delete_items(&mut self, runs: &[RunId], most: usize) -> Result<bool> {
        let sql = "DELETE FROM items WHERE (run_id, step, item) IN
            (SELECT run_id, step, item FROM items WHERE run_id = ANY($1) LIMIT $2)";
        if self.execute(sql, &params![runs, most])? == most as u64 {
            return Ok(true);
        }
        self.execute("DELETE FROM item_pages WHERE run_id = ANY($1)", &params![runs]).map(|_| false)
    }
}
