//! Inviting people, changing their roles, and letting them back in.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_store::{Db, StoredPerson};
use sexton_workflow::{Grants, Rights};
use utoipa::{IntoParams, ToSchema};

use crate::access::{self, OneTimeLink};
use crate::api::etag::{Precondition, etag, tagged};
use crate::api::routing::routes;
use crate::api::{
    Admin, Body, Caller, List, Paging, Path, Query, Reply, Role, Routes, Viewer, browser,
};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_people, invite_person))
        .routes(routes!(change_person, remove_person))
        .routes(routes!(make_link))
        .routes(routes!(make_setup_link))
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Person {
    pub id: i64,
    pub name: String,
    pub role: Role,
    /// A role in each of some projects. The higher of the two roles counts.
    #[schema(value_type = BTreeMap<String, Role>)]
    pub grants: Grants,
    /// What an approval's `by` names as `group:NAME`.
    pub groups: Vec<String>,
    pub sign_in: SignInMethod,
    pub disabled: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub last_seen_at: Option<Timestamp>,
    /// Its `ETag`, for `If-Match`.
    pub etag: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SignInMethod {
    Password,
    Oidc,
    /// The person has not chosen a password yet.
    Invited,
}

impl From<StoredPerson> for Person {
    fn from(stored: StoredPerson) -> Self {
        let etag = etag_of(&stored);
        let sign_in = match (stored.federated, stored.password_hash) {
            (true, _) => SignInMethod::Oidc,
            (false, Some(_)) => SignInMethod::Password,
            (false, None) => SignInMethod::Invited,
        };
        let StoredPerson {
            id,
            name,
            rights: Rights { role, grants },
            groups,
            disabled,
            created_at,
            last_seen_at,
            ..
        } = stored;
        Self { id, name, role, grants, groups, sign_in, disabled, created_at, last_seen_at, etag }
    }
}

fn etag_of(person: &StoredPerson) -> String {
    etag(&(&person.name, &person.rights, &person.groups, person.disabled))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPerson {
    /// The name that the person signs in with, such as an email address.
    pub name: String,
    /// The role for the whole installation; by default `none`.
    #[serde(default)]
    pub role: Role,
    /// A role in each of some projects.
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    #[schema(value_type = BTreeMap<String, Role>)]
    pub grants: Grants,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Invitation {
    pub person: Person,
    pub link: OneTimeLink,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PersonChange {
    pub role: Option<Role>,
    /// Replaces all their grants.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, Role>>)]
    pub grants: Option<Grants>,
    /// Replaces their groups. With single sign-on, groups come from the provider instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(max_items = 100)]
    pub groups: Option<Vec<String>>,
    /// A disabled person's sessions and links end, and they cannot sign in.
    pub disabled: Option<bool>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LinkRequest {
    /// Clear the person's password and end their sessions now, instead of when the link is used.
    /// You cannot do this to yourself.
    pub reset: bool,
}

fn group_names(typed: Vec<String>) -> Result<Vec<String>, Error> {
    const MOST: usize = 100;
    if typed.len() > MOST {
        return Err(Error::invalid("groups", format!("a person can be in {MOST} groups at most")));
    }
    let names = typed.iter().map(|name| name.trim().trim_start_matches("group:"));
    let names = names.map(|name| access::name_in("groups", name));
    Ok(names.collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
}

pub(super) fn find(db: &mut Db, id: i64) -> Result<StoredPerson, Error> {
    db.person(id)?.ok_or_else(|| Error::not_found(format!("there is no person {id}")))
}

pub(super) fn add(db: &mut Db, name: &str, rights: &Rights) -> Result<StoredPerson, Error> {
    let taken = || Error::conflict(format!("there is a person named `{name}` already"));
    db.add_person(name, rights, None, Timestamp::now())?.ok_or_else(taken)
}

pub(super) fn set_rights(person: &mut StoredPerson, rights: Rights) -> Result<(), Error> {
    let detail = match &person.name {
        name if person.federated && rights.role != person.rights.role => {
            format!("the role of {name} comes from `[oidc.roles]`")
        }
        name if person.federated && rights != person.rights => {
            format!("the grants of {name} come from `[oidc.grants]`")
        }
        _ => {
            person.rights = rights;
            return Ok(());
        }
    };
    Err(Error::conflict(detail))
}

/// Changes one person, unless that would leave no admin. `what` follows their name in the audit log.
async fn change<T: Send + 'static>(
    app: &App,
    caller: &Caller,
    id: i64,
    what: &str,
    precondition: Precondition,
    work: impl FnOnce(&mut Db, StoredPerson) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let name = app.read(move |db| find(db, id)).await?.name;
    app.change_access(&caller.about(format!("{name}{what}")), move |db| {
        let (person, was_last) = (find(db, id)?, db.admins()? == [id]);
        precondition.check(&format!("the account of {name}"), Some(&etag_of(&person)))?;
        let value = work(db, person)?;
        if was_last && db.admins()?.is_empty() {
            let advice = "another admin must have signed in first";
            return Err(Error::conflict(format!("{name} is the last admin; {advice}")));
        }
        Ok(value)
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PeopleQuery {
    /// Only the person who signs in with this name.
    name: Option<String>,
}

/// List people, by name.
#[utoipa::path(get, path = "/people", tag = "access", params(PeopleQuery, Paging), responses((status = OK, body = List<Person>)))]
async fn list_people(
    State(app): State<App>,
    _: Viewer,
    Query(query): Query<PeopleQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<Person>> {
    if let Some(name) = query.name {
        let found = app.read(move |db| Ok(db.person_named(&access::composed(&name))?)).await?;
        return Ok(Json(List::whole(found.into_iter().map(Person::from).collect())));
    }
    let (after, limit) = paging.read::<String>()?;
    let page = app.read(move |db| Ok(db.people(&after.unwrap_or_default(), limit)?)).await?;
    Ok(Json(List::of(page, Person::from)))
}

/// Invite a person.
///
/// Sexton sends no message. Give the person the link from the reply.
#[utoipa::path(post, path = "/people", tag = "access", request_body = NewPerson, responses((status = CREATED, body = Invitation)))]
async fn invite_person(
    State(app): State<App>,
    Admin(caller): Admin,
    headers: HeaderMap,
    Body(new): Body<NewPerson>,
) -> Result<(StatusCode, Json<Invitation>), Error> {
    let (name, site) = (access::name(&new.name)?, browser::site(&app.config, &headers));
    let rights = access::first_rights(new.role, new.grants)?;
    let about = caller.about(format!("{name}, as {rights}"));
    let invite = move |db: &mut Db| {
        let person = add(db, &name, &rights)?;
        let link = OneTimeLink::make(db, Some(person.id), &caller.name, &site)?;
        Ok(Invitation { person: person.into(), link })
    };
    Ok((StatusCode::CREATED, Json(app.change_access(&about, invite).await?)))
}

/// Change a person's role, grants or groups, or disable them.
#[utoipa::path(patch, path = "/people/{id}", tag = "access", params(("id" = i64, Path), Precondition), request_body = PersonChange, responses((status = OK, body = Person)))]
async fn change_person(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(id): Path<i64>,
    precondition: Precondition,
    Body(PersonChange { role, grants, groups, disabled }): Body<PersonChange>,
) -> Result<Response, Error> {
    let state = disabled.map_or("", |disabled| if disabled { ", disabled" } else { ", enabled" });
    let groups = groups.map(group_names).transpose()?;
    let mut what = role.map(|role| format!(", as {role}")).unwrap_or_default() + state;
    let granted = grants.map(|grants| access::rights(Role::None, grants)).transpose()?;
    what.extend(granted.as_ref().map(|granted| format!(", with grants [{granted}]")));
    what.extend(groups.as_ref().map(|groups| format!(", in groups [{}]", groups.join(", "))));
    change(&app, &caller, id, &what, precondition, move |db, mut person| {
        let grants = granted.map_or_else(|| person.rights.grants.clone(), |it| it.grants);
        let rights = Rights { role: role.unwrap_or(person.rights.role), grants };
        set_rights(&mut person, rights)?;
        if person.federated && groups.as_ref().is_some_and(|groups| *groups != person.groups) {
            let detail = format!("the groups of {} come from the sign-on provider", person.name);
            return Err(Error::conflict(detail));
        }
        person.groups = groups.unwrap_or(person.groups);
        person.disabled = disabled.unwrap_or(person.disabled);
        db.update_person(&person)?;
        if person.disabled {
            db.end_credentials(Some(id), None, None)?;
        }
        Ok(tagged(etag_of(&person), Person::from(person)))
    })
    .await
}

/// Remove a person.
///
/// A removed person whom `[oidc.roles]` lists can sign in again. To keep them out, disable them
/// instead.
#[utoipa::path(delete, path = "/people/{id}", tag = "access", params(("id" = i64, Path), Precondition), responses((status = NO_CONTENT)))]
async fn remove_person(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(id): Path<i64>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    change(&app, &caller, id, "", precondition, move |db, _| Ok(db.delete_person(id)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Make a link with which a person chooses a new password.
///
/// Their earlier links stop working.
#[utoipa::path(post, path = "/people/{id}/link", tag = "access", params(("id" = i64, Path), Precondition), request_body = Option<LinkRequest>, responses((status = OK, body = OneTimeLink)))]
async fn make_link(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(id): Path<i64>,
    precondition: Precondition,
    headers: HeaderMap,
    Body(LinkRequest { reset }): Body<LinkRequest>,
) -> Reply<OneTimeLink> {
    let (by, site) = (caller.name.clone(), browser::site(&app.config, &headers));
    if reset && caller.session.is_some_and(|session| session.person == id) {
        return Err(Error::conflict(
            "a reset would sign you out before you could use the link; ask for a link without \
             `reset`, or change your password",
        ));
    }
    let what = if reset { ", reset" } else { "" };
    change(&app, &caller, id, what, precondition, move |db, mut person| {
        // With a password, a single sign-on user could get in after the provider has shut them out.
        if person.federated || person.disabled {
            let why = if person.disabled { "is disabled" } else { "uses single sign-on" };
            return Err(Error::conflict(format!("{} {why}", person.name)));
        }
        if reset {
            person.password_hash = None;
            db.update_person(&person)?;
            db.end_credentials(Some(id), None, None)?;
        }
        OneTimeLink::make(db, Some(id), &by, &site).map(Json)
    })
    .await
}

/// Make a link that sets up the first admin.
///
/// The server prints such a link when it starts with no admin.
#[utoipa::path(post, path = "/people/setup-link", tag = "access", responses((status = OK, body = OneTimeLink)))]
async fn make_setup_link(
    State(app): State<App>,
    Admin(caller): Admin,
    headers: HeaderMap,
) -> Reply<OneTimeLink> {
    let (by, site) = (caller.name.clone(), browser::site(&app.config, &headers));
    app.change_access(&caller, move |db| {
        let link = OneTimeLink::for_first_admin(db, &by, &site)?;
        link.map(Json).ok_or_else(|| Error::conflict("there is an admin; say whom the link is for"))
    })
    .await
}
