//! A monitor's latest probes.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::Deserialize;
use sexton_core::{QueueId, QueueKind, RunView};
use utoipa::IntoParams;

use super::{TriggerPath, no_trigger};
use crate::api::routing::routes;
use crate::api::{List, Path, Query, Reply, Routes, Viewer, list};
use crate::app::App;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_probes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ProbeQuery {
    /// How many probes to list; 10 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

/// List a monitor's latest probes, newest first.
#[utoipa::path(get, path = "/workflows/{name}/triggers/{id}/probes", tag = "triggers", params(TriggerPath, ProbeQuery), responses((status = OK, body = List<RunView>)))]
async fn list_probes(
    State(app): State<App>,
    _: Viewer,
    Path(path): Path<TriggerPath>,
    Query(query): Query<ProbeQuery>,
) -> Reply<List<RunView>> {
    let (stored, limit) = (app.workflow(&path.name).await?, list::limit(query.limit, 10, 1000)?);
    let key = stored.state.trigger(&path.id).ok_or_else(|| no_trigger(&stored, &path.id))?.key;
    app.read(move |db| {
        let (queue, ever) =
            (QueueId::of(key, QueueKind::Probe), Timestamp::UNIX_EPOCH..Timestamp::MAX);
        let probes = db.runs_between(stored.id, Some(queue), &ever, true, limit)?;
        let probes = db.runs_by_id(&Vec::from_iter(probes.iter().map(|probe| probe.id)))?;
        Ok(Json(List::whole(probes.iter().map(|probe| probe.view()).collect())))
    })
    .await
}
