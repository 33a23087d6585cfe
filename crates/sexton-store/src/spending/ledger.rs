//! The ledger: all spending, by UTC day, project, workflow and model.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use sexton_workflow::{Cost, Projects, Usage};

use super::saturating_add;
use crate::db::{BulkKind, Filter, bulk};
use crate::{Db, Result, params};

/// What one pass adds to the ledger, by project, workflow and model.
pub type Charges = BTreeMap<(String, String, String), Usage>;

bulk!(LEDGER: "ledger" ["day", "project", "workflow", "model", "input_tokens", "output_tokens", "cost"] BulkKind::Insert(concat!(
    "ON CONFLICT (day, project, workflow, model) DO UPDATE SET ",
    saturating_add!("ledger", "input_tokens"), ", ", saturating_add!("ledger", "output_tokens"), ", ", saturating_add!("ledger", "cost")
)));

fn ledger_day(at: Timestamp) -> String {
    TimeZone::UTC.to_datetime(at).date().to_string()
}

/// What spending can be grouped by. Each is a column of the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Dimension {
    Day,
    Project,
    Workflow,
    Model,
}

#[derive(Clone, Debug, Default)]
pub struct LedgerFilter {
    pub from: Date,
    /// Exclusive.
    pub until: Date,
    pub projects: Projects,
    pub workflow: Option<String>,
    pub model: Option<String>,
}

/// The sum of one group of ledger rows. A field that they are not grouped by is `None`.
#[derive(Clone, Debug, Default)]
pub struct Spending {
    pub day: Option<String>,
    pub project: Option<String>,
    pub workflow: Option<String>,
    /// Also `None` for usage that a command reported.
    pub model: Option<String>,
    pub usage: Usage,
}

/// SQL for the exact sum of a column of amounts, or [`Usage::MAX`] if that is less. A plain sum
/// that passes it is an error on both databases, so the high and low 32 bits are added apart.
pub(crate) fn saturating_sum(column: &str) -> String {
    let (high, low) = (format!("sum({column} >> 32)"), format!("sum({column} & 4294967295)"));
    format!(
        "CAST(CASE WHEN {high} + {low} / 4294967296 >= 2147483648 THEN {}
            ELSE {high} * 4294967296 + {low} END AS BIGINT)",
        Usage::MAX
    )
}

impl Db {
    /// Sorted by day, if they are grouped by day, and then by cost, highest first.
    pub fn spending(
        &mut self,
        wanted: &LedgerFilter,
        by: &[Dimension],
        (skip, limit): (usize, usize),
    ) -> Result<Vec<Spending>> {
        use Dimension::*;
        let mut filter = Filter::default();
        filter.and_if("day >= ?", Some(wanted.from.to_string()));
        filter.and_if("day < ?", Some(wanted.until.to_string()));
        filter.and_in("project", &wanted.projects);
        filter.and_if("workflow = ?", wanted.workflow.as_ref());
        filter.and_if("model = ?", wanted.model.as_ref());
        let column = |it: Dimension| if by.contains(&it) { it.to_string() } else { "''".into() };
        let columns = [Day, Project, Workflow, Model].map(column).join(", ");
        let (limit, skip) = (filter.param(limit), filter.param(skip));
        let sums = ["input_tokens", "output_tokens", "cost"].map(saturating_sum).join(", ");
        let sql = format!(
            "SELECT {columns}, {sums}
             FROM ledger WHERE {filter} GROUP BY 1, 2, 3, 4 ORDER BY 1, 7 DESC, 2, 3, 4 LIMIT {limit} OFFSET {skip}"
        );
        self.all(&sql, &filter.params, |row| {
            Ok(Spending {
                day: row.optional_text(0)?,
                project: row.optional_text(1)?,
                workflow: row.optional_text(2)?,
                model: row.optional_text(3)?,
                usage: Usage {
                    input_tokens: row.get(4)?,
                    output_tokens: row.get(5)?,
                    cost: Cost(row.get(6)?),
                },
            })
        })
    }

    pub fn total_spent(&mut self, wanted: &LedgerFilter) -> Result<Usage> {
        Ok(self.spending(wanted, &[], (0, 1))?.pop().unwrap_or_default().usage)
    }

    pub fn add_to_ledger(&mut self, charges: &Charges, now: Timestamp) -> Result<()> {
        let day = ledger_day(now);
        let rows = charges.iter().flat_map(|((project, workflow, model), usage)| {
            let Usage { input_tokens, output_tokens, cost } = *usage;
            params![&day, project, workflow, model, input_tokens, output_tokens, cost.0]
        });
        self.bulk(&LEDGER, &rows.collect::<Vec<_>>())
    }

    /// Moves to today the spending that a wrong clock has dated later.
    pub(crate) fn redate_ledger(&mut self, now: Timestamp) -> Result<()> {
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
