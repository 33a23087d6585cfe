//! Records and lists the deliveries that webhooks refuse.
//!
//! Anybody can send a delivery, so refusals are counted in memory and written once a second. The
//! sender never waits for that write, and a crash loses only the last second's counts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use parking_lot::Mutex;
use sexton_core::{TriggerKey, WorkflowId};
use sexton_store::RefusedDeliveries;

use super::{TriggerPath, no_trigger};
use crate::api::routing::routes;
use crate::api::{List, Path, Reply, Routes, Viewer};
use crate::app::App;

const WRITE_EVERY: Duration = Duration::from_secs(1);
/// The most reasons in one write, over all webhooks. Further ones are not recorded.
const MAX_PENDING: usize = 200;
const LONGEST_REASON: usize = 300;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_refused_deliveries))
}

/// The count and the latest time of each webhook's refusals, by reason.
type Pending = BTreeMap<(WorkflowId, TriggerKey, String), (u64, Timestamp)>;

#[derive(Clone, Default)]
pub(crate) struct RefusalLog(Arc<Mutex<Pending>>);

impl RefusalLog {
    pub fn add(&self, app: &App, workflow: WorkflowId, trigger: TriggerKey, reason: &str) {
        let key = (workflow, trigger, reason.chars().take(LONGEST_REASON).collect());
        let mut pending = self.0.lock();
        if pending.is_empty() {
            tokio::spawn(self.clone().write_soon(app.clone()));
        }
        if pending.len() < MAX_PENDING || pending.contains_key(&key) {
            let (count, last_at) = pending.entry(key).or_default();
            (*count, *last_at) = (*count + 1, Timestamp::now());
        }
    }

    async fn write_soon(self, app: App) {
        tokio::time::sleep(WRITE_EVERY).await;
        let pending = std::mem::take(&mut *self.0.lock());
        let written = app.transact(move |db| {
            pending.into_iter().try_for_each(|((workflow, trigger, reason), (count, last_at))| {
                let refused = RefusedDeliveries { reason, count, last_at };
                db.add_refused_deliveries(workflow, trigger, &refused)
            })
        });
        if let Err(error) = written.await {
            tracing::warn!("cannot record the deliveries that webhooks refused: {error}");
        }
    }
}

/// List why a webhook has refused deliveries, latest first.
///
/// Deliveries are counted by reason, and the latest 20 reasons are kept. A refusal shows after a
/// second.
#[utoipa::path(get, path = "/workflows/{name}/triggers/{id}/refused-deliveries", tag = "triggers", params(TriggerPath), responses((status = OK, body = List<RefusedDeliveries>)))]
async fn list_refused_deliveries(
    State(app): State<App>,
    _: Viewer,
    Path(path): Path<TriggerPath>,
) -> Reply<List<RefusedDeliveries>> {
    let stored = app.workflow(&path.name).await?;
    let key = stored.state.trigger(&path.id).ok_or_else(|| no_trigger(&stored, &path.id))?.key;
    app.read(move |db| Ok(Json(List::whole(db.refused_deliveries(stored.id, key)?)))).await
}
