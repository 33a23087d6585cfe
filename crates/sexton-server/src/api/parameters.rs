//! Refuses a query parameter that its route does not have, so that a mistyped filter does not
//! select everything. The OpenAPI document says which parameters a route has.

use std::sync::{LazyLock, OnceLock};

use axum::extract::Request;
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use axum::routing::MethodFilter;
use sexton_net::one_line;
use sexton_workflow::{Problem, Problems};

use super::description::query_parameters;
use super::extract;
use super::routing::Route;
use crate::error::Error;

/// Providers add parameters of their own, such as `iss` and `scope`.
const OPEN_ROUTE: &str = "/oidc/callback";

static ROUTES: LazyLock<Vec<(Route, OnceLock<Vec<String>>)>> = LazyLock::new(|| {
    super::described_routes().into_iter().map(|it| (it, OnceLock::new())).collect()
});

fn known(method: &Method, path: &str) -> Option<&'static [String]> {
    let method = MethodFilter::try_from(method.clone()).ok()?;
    let (route, names) = ROUTES.iter().find(|(it, _)| it.method == method && it.path == path)?;
    Some(names.get_or_init(|| query_parameters((route.operation)())))
}

pub(super) async fn refuse_unknown(request: Request, next: Next) -> Result<Response, Error> {
    let route = extract::route(request.extensions());
    let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
    if let Some(query) = request.uri().query()
        && route != OPEN_ROUTE
        && let Some(known) = known(method, route)
    {
        let names = form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name);
        let names = names.filter(|name| !known.iter().any(|known| known == name));
        let problems: Vec<_> = names.take(Problems::MAX).map(|it| unknown(&it, known)).collect();
        if !problems.is_empty() {
            return Err(Problems(problems).into());
        }
    }
    Ok(next.run(request).await)
}

fn unknown(name: &str, known: &[String]) -> Problem {
    let hint = match sexton_time::nearest(name, known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "this route takes none".to_owned(),
        None => format!("expected one of {}", known.join(", ")),
    };
    let name = one_line(name, 70);
    Problem::new("unknown_parameter", &name, format!("unknown query parameter `{name}`; {hint}"))
}
