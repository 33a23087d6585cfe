//! Counts of ended runs and their cost, kept for each quarter of an hour: for each project, and for all.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use sexton_core::{LoadedWorkflow, Run};
use sexton_workflow::{Cost, Projects, Status, Usage};

use super::ledger::saturating_sum;
use super::saturating_add;
use crate::db::{BulkKind, Filter, bulk};
use crate::{Db, Result, params};

const TALLY_MICROS: i64 = 15 * 60 * 1_000_000;
/// The project of the rows that sum up all the others.
const ALL: &str = "";

bulk!(TALLIES: "tallies" ["at", "project", "status", "runs", "cost"] BulkKind::Insert(concat!(
    "ON CONFLICT (at, project, status) DO UPDATE SET runs = tallies.runs + excluded.runs, ", saturating_add!("tallies", "cost")
)));

/// The runs that ended with one status in one quarter of an hour.
#[derive(Clone, Debug)]
pub struct Tally {
    pub at: Timestamp,
    pub status: Status,
    pub runs: u64,
    pub cost: Cost,
}

impl Db {
    pub fn add_to_tallies(
        &mut self,
        ended: &[(&LoadedWorkflow, &Run)],
        now: Timestamp,
    ) -> Result<()> {
        let mut tallies: BTreeMap<(&str, &str), (u64, Usage)> = BTreeMap::new();
        for (loaded, run) in ended {
            for project in [ALL, &loaded.state.project] {
                let (runs, usage) = tallies.entry((project, run.status.into())).or_default();
                (*runs, *usage) = (*runs + 1, *usage + run.usage);
            }
        }
        let at = now.as_microsecond() / TALLY_MICROS * TALLY_MICROS;
        let rows = tallies.into_iter().flat_map(|((project, status), (runs, usage))| {
            params![at, project, status, runs, usage.cost.0]
        });
        self.bulk(&TALLIES, &rows.collect::<Vec<_>>())
    }

    /// Adds the rows for all projects, which format 1 did not keep.
    pub(crate) fn total_tallies(&mut self) -> Result<()> {
        let cost = saturating_sum("cost");
        let sql = format!(
            "INSERT INTO tallies SELECT at, $1, status, sum(runs), {cost} FROM tallies GROUP BY at, status"
        );
        self.execute(&sql, &params![ALL]).map(drop)
    }

    pub fn tallies(&mut self, span: &Range<Timestamp>, projects: &Projects) -> Result<Vec<Tally>> {
        let mut filter = Filter::default();
        filter.and_if("at >= ?", Some(span.start));
        filter.and_if("at < ?", Some(span.end));
        filter.and_in("project", projects);
        filter.and_if(if projects.is_all() { "project = ?" } else { "project <> ?" }, Some(ALL));
        let cost = saturating_sum("cost");
        let sql = format!(
            "SELECT at, status, CAST(sum(runs) AS BIGINT), {cost} FROM tallies
             WHERE {filter} GROUP BY at, status"
        );
        self.all(&sql, &filter.params, |row| {
            Ok(Tally {
                at: row.get(0)?,
                status: row.parse(1)?,
                runs: row.get(2)?,
                cost: Cost(row.get(3)?),
            })
        })
    }
}
