//! Signing in to a demo, which needs no password.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, State};
use axum::response::Redirect;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use utoipa::IntoParams;

use super::people;
use super::session::{self, Cookies};
use crate::api::routing::routes;
use crate::api::{Query, Role, Routes, browser};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(enter_demo))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DemoQuery {
    /// The key in the link that `sexton serve --demo` printed.
    key: String,
}

/// Sign in to a demo as its admin, and go to the dashboard.
///
/// Any other installation answers 404.
#[utoipa::path(get, path = "/session/demo", tag = "session", security(()), params(DemoQuery), responses((status = SEE_OTHER)))]
async fn enter_demo(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Query(query): Query<DemoQuery>,
) -> Result<(Cookies, Redirect), Error> {
    // Even a demo's link must be secret, as whoever signs in can run commands.
    if !app
        .config
        .demo_key
        .as_ref()
        .is_some_and(|key| key.as_bytes().ct_eq(query.key.as_bytes()).into())
    {
        return Err(Error::not_found("this is not the link of a running demo"));
    }
    let state = app.clone();
    let cookies = app.write_access(move |db| {
        let person = match db.person_named(crate::demo::BY)? {
            Some(person) => person,
            None => people::add(db, crate::demo::BY, &Role::Admin.into())?,
        };
        session::begin(db, &state.config, &person, session::how("the demo's link", peer.ip()))
    });
    Ok((cookies.await?, browser::redirect(&app.config, "/")))
}
