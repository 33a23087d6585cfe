//! Allowances, model calls, the ledger of spending, and the totals behind the charts.

mod allowances;
mod calls;
pub mod ledger;
pub mod tallies;

/// In an upsert, adds to a column and stops at the largest number that the column holds. A step may
/// report any cost.
macro_rules! saturating_add {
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
use saturating_add;
