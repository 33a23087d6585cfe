//! The audit log.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_store::{AuditEntry, AuditFilter};
use utoipa::{IntoParams, ToSchema};

use super::audit_names::{actions_described_as, describe_action, describe_subject};
use crate::api::extract::instant;
use crate::api::routing::routes;
use crate::api::{AnyViewer, List, Paging, Query, Reply, Routes};
use crate::app::App;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit_log))
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditRecord {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// Who acted: a person's name, `token:` and a token's name, or a part of the server.
    pub actor: String,
    /// A route, such as `POST /runs/{id}/cancel`, or words, such as `sign-in`.
    pub action: String,
    /// What the action was done to.
    pub subject: String,
    /// The action in words, such as `Cancel a run`.
    pub description: String,
    /// The subject in words, such as `Run 12`. It is empty if the action has no one subject.
    pub subject_name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AuditQuery {
    actor: Option<String>,
    /// Only entries whose action or description contains this text.
    action: Option<String>,
    /// Only entries whose subject contains this text.
    subject: Option<String>,
    /// Only entries at or after this time.
    from: Option<String>,
    /// Only entries before this time.
    until: Option<String>,
}

/// List changes and sign-ins, newest first.
#[utoipa::path(get, path = "/audit", tag = "access", params(AuditQuery, Paging), responses((status = OK, body = List<AuditRecord>)))]
async fn list_audit_log(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<AuditQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<AuditRecord>> {
    let AuditQuery { actor, action, subject, from, until } = query;
    let (from, until) = (instant("from", from.as_deref())?, instant("until", until.as_deref())?);
    let also_actions = action.as_deref().map(actions_described_as).unwrap_or_default();
    let filter = AuditFilter {
        projects: caller.projects(),
        actor,
        action,
        also_actions,
        subject,
        from,
        until,
    };
    let (before, limit) = paging.read()?;
    let page = app.read(move |db| Ok(db.audit_log(&filter, before, limit)?)).await?;
    Ok(Json(List::of(page, |(id, at, entry)| {
        let (description, subject_name) =
            (describe_action(&entry.action), describe_subject(&entry));
        let AuditEntry { actor, action, subject } = entry;
        AuditRecord { id, at, actor, action, subject, description, subject_name }
    })))
}
