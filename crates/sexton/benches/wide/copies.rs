//! Fills PostgreSQL with copies of runs that the seeder has made, which is far quicker than
//! deciding each.

use jiff::Timestamp;
use sexton_store::{Store, params};

/// Copies the runs of the slot `$2`, with their executions and tallies, to `$3` microseconds
/// earlier. Their ids follow `$1`. A seeded run begins and ends at its slot, so its body holds only
/// one instant and one date.
const COPY: &str = "
    WITH originals AS (
        SELECT *, $1 + row_number() OVER (ORDER BY id) AS copy_id FROM runs WHERE scheduled_for = $2
    ), copied_runs AS (
        INSERT INTO runs (id, workflow_id, line, trigger_id, status, node_id, listed,
            scheduled_for, slot, date, body)
        SELECT o.copy_id, o.workflow_id, o.line, o.trigger_id, o.status, o.node_id, o.listed,
            o.scheduled_for - $3, o.slot - $3, o.date - $3 / 86400000000,
            replace(replace(o.body, CAST($2 AS TEXT), CAST($2 - $3 AS TEXT)), $4, $5)
        FROM originals o
    ), copied_executions AS (
        INSERT INTO executions (run_id, step, number, attempt, status, reason, message, output,
            started_at, ended_at)
        SELECT o.copy_id, e.step, e.number, e.attempt, e.status, e.reason, e.message, e.output,
            e.started_at - $3, e.ended_at - $3
        FROM originals o JOIN executions e ON e.run_id = o.id
    )
    INSERT INTO tallies (at, project, status, runs, cost)
    SELECT t.at - $3, t.project, t.status, t.runs, t.cost FROM tallies t WHERE t.at = $2
    ON CONFLICT (at, project, status) DO UPDATE SET runs = tallies.runs + excluded.runs";

/// Keeps the lowest ids for the copies, as the pruner looks for old runs in order of id. Call it
/// before any run is made.
pub fn reserve_ids(store: &Store, count: usize) {
    store.write(|db| db.execute("SELECT setval('run_ids', $1)", &params![count])).unwrap();
}

/// Gives each of the `earlier` slots the runs of the slot in `day` that has the same time of day.
/// No slot has more than `most` runs.
pub fn copy_day(store: &Store, day: &[Timestamp], earlier: &[Timestamp], most: usize) {
    let date = |at: Timestamp| at.strftime("%F").to_string();
    for (index, slot) in earlier.iter().enumerate() {
        let is_alike = |other: &&Timestamp| (other.as_second() - slot.as_second()) % 86_400 == 0;
        let original = *day.iter().find(is_alike).unwrap();
        let shift = original.as_microsecond() - slot.as_microsecond();
        let values = params![index * most, original, shift, date(original), date(*slot)];
        store.write(|db| db.execute(COPY, &values)).unwrap();
    }
    // Over the weeks of a real history, PostgreSQL would have done these by itself.
    for upkeep in ["VACUUM ANALYZE", "CHECKPOINT"] {
        store.read(|db| db.execute(upkeep, &[])).unwrap();
    }
}
