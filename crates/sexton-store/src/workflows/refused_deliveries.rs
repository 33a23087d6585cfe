//! The deliveries that each webhook has refused. They are counted by reason, so a flood of one kind
//! adds no rows and hides no other kind.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{TriggerKey, WorkflowId};

use crate::{Db, Result, params};

/// How many reasons are kept for each webhook.
const MAX_REASONS: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct RefusedDeliveries {
    pub reason: String,
    /// How many deliveries were refused for that reason.
    pub count: u64,
    #[schema(value_type = String, format = DateTime)]
    pub last_at: Timestamp,
}

impl Db {
    /// Adds to the count of a reason, unless the workflow has been deleted.
    pub fn add_refused_deliveries(
        &mut self,
        workflow: WorkflowId,
        trigger: TriggerKey,
        RefusedDeliveries { reason, count, last_at }: &RefusedDeliveries,
    ) -> Result<()> {
        let sql = "INSERT INTO refused_deliveries SELECT id, $2, $3, $4, $5 FROM workflows WHERE id = $1 AND name IS NOT NULL
            ON CONFLICT (workflow_id, trigger_key, reason) DO UPDATE
            SET deliveries = refused_deliveries.deliveries + excluded.deliveries, last_at = excluded.last_at";
        self.execute(sql, &params![workflow, trigger, reason, *count, *last_at])?;
        let sql = "DELETE FROM refused_deliveries WHERE workflow_id = $1 AND trigger_key = $2 AND reason NOT IN (
            SELECT reason FROM refused_deliveries WHERE workflow_id = $1 AND trigger_key = $2 ORDER BY last_at DESC LIMIT $3)";
        self.execute(sql, &params![workflow, trigger, MAX_REASONS]).map(drop)
    }

    /// Latest first.
    pub fn refused_deliveries(
        &mut self,
        workflow: WorkflowId,
        trigger: TriggerKey,
    ) -> Result<Vec<RefusedDeliveries>> {
        let sql = "SELECT reason, deliveries, last_at FROM refused_deliveries
            WHERE workflow_id = $1 AND trigger_key = $2 ORDER BY last_at DESC";
        self.all(sql, &params![workflow, trigger], |row| {
            Ok(RefusedDeliveries { reason: row.get(0)?, count: row.get(1)?, last_at: row.get(2)? })
        })
    }
}
