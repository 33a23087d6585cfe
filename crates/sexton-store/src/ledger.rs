//! Adding up what has been spent.

use jiff::civil::Date;
use sexton_workflow::{Cost, Usage};

use crate::sql::Filter;
use crate::{Db, Result};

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
    pub project: Option<String>,
    pub workflow: Option<String>,
    pub model: Option<String>,
}

/// One group of the ledger. What it is not grouped by is `None`.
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
    /// By day if it is grouped by that, and then the dearest first.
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
        filter.and_if("project = ?", wanted.project.as_ref());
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
}
