//! The running totals that a pass adds to: the ledger of spending, and the tallies of ended runs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sexton_core::{LoadedWorkflow, Run};
use sexton_workflow::{Cost, Usage};

use crate::sql::{BulkKind, bulk};
use crate::{Db, Result, params};

const TALLY_MICROS: i64 = 15 * 60 * 1_000_000;

/// By project, workflow and model.
pub(super) type Charges = BTreeMap<(String, String, String), Usage>;

/// Adds to a column, and stops at the largest number that it holds. A step may report any cost.
macro_rules! add {
    ($table:literal, $column:literal) => {
        concat!(
            $column,
            " = CASE WHEN ",
            $table,
            ".",
            $column,
            " > 9223372036854775807 - excluded.",
            $column,
            " THEN 9223372036854775807 ELSE ",
            $table,
            ".",
            $column,
            " + excluded.",
            $column,
            " END"
        )
    };
}

bulk!(TALLIES: "tallies" ["at", "project", "status", "runs", "cost"] BulkKind::Insert(concat!(
    "ON CONFLICT (at, project, status) DO UPDATE SET runs = tallies.runs + excluded.runs, ", add!("tallies", "cost")
)));
bulk!(LEDGER: "ledger" ["day", "project", "workflow", "model", "input_tokens", "output_tokens", "cost"] BulkKind::Insert(concat!(
    "ON CONFLICT (day, project, workflow, model) DO UPDATE SET ",
    add!("ledger", "input_tokens"), ", ", add!("ledger", "output_tokens"), ", ", add!("ledger", "cost")
)));

fn ledger_day(at: Timestamp) -> String {
    TimeZone::UTC.to_datetime(at).date().to_string()
}

impl Db {
    pub(super) fn add_to_tallies(
        &mut self,
        ended: &[(&LoadedWorkflow, &Run)],
        now: Timestamp,
    ) -> Result<()> {
        let mut tallies: BTreeMap<(&str, &str), (u64, Usage)> = BTreeMap::new();
        for (loaded, run) in ended {
            let (runs, usage) =
                tallies.entry((&loaded.state.project, run.status.into())).or_default();
            (*runs, *usage) = (*runs + 1, *usage + run.usage);
        }
        let at = now.as_microsecond() / TALLY_MICROS * TALLY_MICROS;
        let rows = tallies.into_iter().flat_map(|((project, status), (runs, usage))| {
            params![at, project, status, runs, usage.cost.0]
        });
        self.bulk(&TALLIES, &rows.collect::<Vec<_>>())
    }

    pub(super) fn add_to_ledger(&mut self, charges: &Charges, now: Timestamp) -> Result<()> {
        let day = ledger_day(now);
        let rows = charges.iter().flat_map(|((project, workflow, model), usage)| {
            let Usage { input_tokens, output_tokens, cost } = *usage;
            params![&day, project, workflow, model, input_tokens, output_tokens, cost.0]
        });
        self.bulk(&LEDGER, &rows.collect::<Vec<_>>())
    }

    /// Moves to today the spending that a wrong clock has dated later.
    pub(super) fn redate_ledger(&mut self, now: Timestamp) -> Result<()> {
        let mut charges = Charges::new();
        let sql = "DELETE FROM ledger WHERE day > $1
            RETURNING project, workflow, model, input_tokens, output_tokens, cost";
        self.each(sql, &params![ledger_day(now)], |row| {
            let (input_tokens, output_tokens, cost) = (row.get(3)?, row.get(4)?, Cost(row.get(5)?));
            *charges.entry((row.get(0)?, row.get(1)?, row.get(2)?)).or_default() +=
                Usage { input_tokens, output_tokens, cost };
            Ok(())
        })?;
        self.add_to_ledger(&charges, now)
    }
}
