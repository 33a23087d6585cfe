//! The nodes that share the database.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_store::NodeInfo;
use utoipa::ToSchema;

use super::routing::routes;
use super::{Admin, List, Path, Reply, Routes, Viewer};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_nodes)).routes(routes!(declare_node_dead))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeView {
    pub id: i64,
    #[serde(flatten)]
    pub info: NodeInfo,
    /// When the node last wrote to the database. The only node of a database writes nothing while
    /// it is idle.
    #[schema(value_type = String, format = DateTime)]
    pub seen_at: Timestamp,
    /// How many runs the node is executing.
    pub started_runs: u64,
    /// Set for a node that has stopped while its commands may be running: about when they will have
    /// ended, unless a server starts on its data folder.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub lost_at: Option<Timestamp>,
}

/// List the nodes that are alive, and then those that have stopped and still have runs.
#[utoipa::path(get, path = "/nodes", tag = "overview", responses((status = OK, body = List<NodeView>)))]
async fn list_nodes(State(app): State<App>, _: Viewer) -> Reply<List<NodeView>> {
    app.read(|db| {
        let runs: BTreeMap<_, _> = db.runs_by_node()?.into_iter().collect();
        let view = |(id, info, seen_at), lost_at| NodeView {
            id,
            info,
            seen_at,
            started_runs: runs.get(&id).copied().unwrap_or(0),
            lost_at,
        };
        let mut nodes = Vec::from_iter(db.nodes()?.into_iter().map(|node| view(node, None)));
        for absent in db.absent_nodes()?.into_iter().filter(|it| !it.has_heir) {
            let lost_at = absent.seen_at + absent.info.terms.lost_after;
            nodes.push(view((absent.node, absent.info, absent.seen_at), Some(lost_at)));
        }
        Ok(Json(List::whole(nodes)))
    })
    .await
}

/// Declare that the commands of a node that has stopped are gone.
///
/// Their runs are interrupted now, and give up their places. If the commands are still running, the
/// next runs can overlap them.
#[utoipa::path(delete, path = "/nodes/{id}", tag = "overview", params(("id" = i64, Path)), responses((status = NO_CONTENT)))]
async fn declare_node_dead(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(id): Path<i64>,
) -> Result<StatusCode, Error> {
    app.write(&caller, move |db| {
        if db.nodes()?.iter().any(|(node, ..)| *node == id) {
            return Err(Error::conflict(format!(
                "node {id} still has its lease; stop it, and wait until it is listed as stopped"
            )));
        }
        match db.declare_node_dead(id)? {
            true => Ok(StatusCode::NO_CONTENT),
            false => Err(Error::not_found(format!("there is no node {id} with runs"))),
        }
    })
    .await
}
