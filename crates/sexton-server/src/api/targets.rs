//! Targets: where messages go.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_store::{Db, DefaultTargets, MessageFilter, VaultKind, VaultPlace};
use sexton_targets::{Delivery, Message, Severity, Target, TargetView};
use sexton_workflow::{Named, Problems, Values};
use utoipa::ToSchema;

use super::etag::{Precondition, tagged};
use super::routing::routes;
use super::services::{self, ServiceSource};
use super::{Admin, AnyViewer, Body, Caller, List, Path, Reply, Role, Routes};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_targets))
        .routes(routes!(save_target, delete_target))
        .routes(routes!(add_default_target, remove_default_target))
        .routes(routes!(test_target))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TargetDetail {
    pub name: String,
    pub source: ServiceSource,
    #[serde(flatten)]
    pub target: TargetView,
    /// Whether the target gets every notification.
    pub default: bool,
    /// The target's settings, without the secret fields.
    #[schema(value_type = Object)]
    pub settings: Values,
    /// The names of the secret fields that have a value.
    pub hidden: Vec<String>,
    /// Its `ETag`, for `If-Match`.
    pub etag: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TargetTest {
    pub delivered: bool,
    pub problem: Option<String>,
}

async fn details(app: &App, caller: &Caller) -> Result<Vec<TargetDetail>, Error> {
    let (installation, vault) = (app.settings().await?, app.known_vault().await?);
    let visible = caller.projects();
    let detail = |(name, target): (&String, &Target)| {
        let mut settings = services::fields(target);
        if let Some(named) = settings.get_mut("projects") {
            *named = serde_json::json!(target.projects().and(&visible));
        }
        // Some services take their key in the body.
        let hidden = target
            .secret_fields()
            .iter()
            .chain((caller.rights().role < Role::Admin).then_some(&"body"));
        let hidden = hidden.filter(|field| settings.shift_remove(**field).is_some());
        let declared = app.config.targets.contains_key(name);
        TargetDetail {
            name: name.clone(),
            source: if declared { ServiceSource::File } else { ServiceSource::Api },
            target: target.view(),
            default: installation.default_targets.contains(name),
            hidden: hidden.map(ToString::to_string).collect(),
            settings,
            etag: services::etag_of(&vault, VaultKind::Target, "", name),
        }
    };
    let is_usable = |it: &Target| caller.has_any_of(it.projects());
    Ok(vault.targets.iter().filter(|(_, target)| is_usable(target)).map(detail).collect())
}

fn place(app: &App, name: &str) -> Result<VaultPlace, Error> {
    services::place(VaultKind::Target, name, |name| app.config.targets.contains_key(name))
}

async fn find(app: &App, name: &str) -> Result<(String, Target), Error> {
    let name = Named::Target.check(name).map_err(Problems::from)?;
    let vault = app.current_vault().await?;
    let missing = || Error::not_found(vault.missing(VaultKind::Target, &name));
    Ok((name.clone(), vault.targets.get(&name).ok_or_else(missing)?.clone()))
}

/// List the targets, without their secrets.
#[utoipa::path(get, path = "/targets", tag = "targets", responses((status = OK, body = List<TargetDetail>)))]
async fn list_targets(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
) -> Reply<List<TargetDetail>> {
    Ok(Json(List::whole(details(&app, &caller).await?)))
}

/// Add or replace a target.
///
/// Leaving a secret field out keeps it, and null removes it. If the host changes, secret fields
/// must be given again. Messages that have not reached the target are tried again.
#[utoipa::path(put, path = "/targets/{name}", tag = "targets", params(("name" = String, Path), Precondition), request_body = Target, responses((status = OK, body = TargetDetail)))]
async fn save_target(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    precondition: Precondition,
    Body(new): Body<Values>,
) -> Result<Response, Error> {
    let place = place(&app, &name)?;
    let (name, saved) = (place.name.clone(), place.name.clone());
    let change = move |db: &mut Db, old: Option<String>| {
        let same_kind =
            |old: &Target| new.get("kind").is_some_and(|kind| kind == <&str>::from(old));
        let old = old.and_then(|text| serde_json::from_str(&text).ok()).filter(same_kind);
        let secrets = old.as_ref().map_or(&[][..], Target::secret_fields);
        db.retry_messages(&MessageFilter { target: Some(name), ..MessageFilter::default() })?;
        services::edit(new, old, secrets, Target::hosts).map(Some)
    };
    services::change(&app, &caller, place, precondition, change).await?;
    app.outbox.wake();
    let detail = details(&app, &caller).await?.into_iter().find(|detail| detail.name == saved);
    detail.map(|detail| tagged(detail.etag.clone(), detail)).ok_or_else(services::deleted_meanwhile)
}

/// Delete a target.
///
/// Messages for it are kept, as undelivered.
#[utoipa::path(delete, path = "/targets/{name}", tag = "targets", params(("name" = String, Path), Precondition), responses((status = NO_CONTENT)))]
async fn delete_target(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    let place = place(&app, &name)?;
    let name = place.name.clone();
    let change = move |db: &mut Db, _| {
        db.change_setting(|defaults: &mut DefaultTargets| {
            defaults.chosen.remove(&name);
            Ok(None)
        })
    };
    services::change(&app, &caller, place, precondition, change).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn set_default(
    app: &App,
    caller: &Caller,
    name: &str,
    default: bool,
) -> Result<StatusCode, Error> {
    let name = match find(app, name).await {
        Ok((name, _)) => name,
        // A target that has been removed from the configuration file can still be taken off the
        // list of default targets.
        Err(_) if !default && app.settings().await?.default_targets.contains(name) => name.into(),
        Err(error) => return Err(error),
    };
    let stored = place(app, &name).ok().filter(|_| default);
    let change = move |defaults: &mut DefaultTargets| {
        if default {
            defaults.chosen.insert(name);
        } else if defaults.configured.contains(&name) {
            return Err(Error::conflict(format!(
                "`notify` in the server's configuration file names `{name}`; change it there"
            )));
        } else {
            defaults.chosen.remove(&name);
        }
        Ok(StatusCode::NO_CONTENT)
    };
    app.write(caller, |db| {
        let status = db.change_setting(change)?;
        match stored {
            Some(place) if db.vault()?.iter().all(|entry| entry.place != place) => {
                Err(services::deleted_meanwhile())
            }
            _ => Ok(status),
        }
    })
    .await
}

/// Make a target a default target.
///
/// It then gets every notification.
#[utoipa::path(put, path = "/targets/{name}/default", tag = "targets", params(("name" = String, Path)), responses((status = NO_CONTENT)))]
async fn add_default_target(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
) -> Result<StatusCode, Error> {
    set_default(&app, &caller, &name, true).await
}

/// Stop a target being a default target.
///
/// It then gets only the messages that a policy sends it.
#[utoipa::path(delete, path = "/targets/{name}/default", tag = "targets", params(("name" = String, Path)), responses((status = NO_CONTENT)))]
async fn remove_default_target(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
) -> Result<StatusCode, Error> {
    set_default(&app, &caller, &name, false).await
}

/// Send a target a test message, once.
///
/// The incident that it opens in PagerDuty is resolved at once.
#[utoipa::path(post, path = "/targets/{name}/test", tag = "targets", params(("name" = String, Path)), responses((status = OK, body = TargetTest)))]
async fn test_target(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
) -> Reply<TargetTest> {
    let ((name, target), at) = (find(&app, &name).await?, Timestamp::now());
    // An empty transaction, only to write the audit entry.
    app.write(&caller, |_| Ok(())).await?;
    let id = format!("{}-test-{:x}", app.store.id, at.as_microsecond());
    let message = Message {
        dedup_key: id.clone(),
        id,
        kind: "test".into(),
        severity: Severity::Info,
        title: "A test from Sexton".into(),
        body: format!("{} sent this to see that messages reach the target {name}.", caller.name),
        link: Some(app.public_url.clone()),
        at,
        ..Message::default()
    };
    let mut delivery = app.outbox.client.deliver(&target, &message).await;
    if delivery == Delivery::Delivered {
        delivery = app.outbox.client.deliver(&target, &Message { resolves: true, ..message }).await;
    }
    let problem = match delivery {
        Delivery::Delivered => None,
        Delivery::Retry { why, .. } | Delivery::Refused { why } => Some(why),
    };
    Ok(Json(TargetTest { delivered: problem.is_none(), problem }))
}
