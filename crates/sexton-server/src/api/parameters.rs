//! Refuses a query parameter that its route does not have, so that a mistyped filter does not
//! select everything. The OpenAPI document says which parameters a route has.

use std::sync::LazyLock;

use axum::extract::Request;
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use foldhash::HashMap;
use sexton_net::one_line;
use sexton_workflow::{Problem, Problems};

use super::description::query_parameters;
use super::extract;
use crate::error::Error;

/// Providers add parameters of their own, such as `iss` and `scope`.
const OPEN_ROUTE: &str = "/oidc/callback";

static KNOWN: LazyLock<HashMap<(Method, String), Vec<String>>> = LazyLock::new(query_parameters);

pub(super) async fn refuse_unknown(request: Request, next: Next) -> Result<Response, Error> {
    let route = extract::route(request.extensions());
    let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
    if let Some(query) = request.uri().query()
        && route != OPEN_ROUTE
        && let Some(known) = KNOWN.get(&(method.clone(), route.to_owned()))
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
