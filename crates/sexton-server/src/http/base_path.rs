//! Serving under the path of `public_url`. Some proxies strip that path and others pass it on, so
//! every route answers both with and without it.

use axum::Router;
use axum::extract::{OriginalUri, Request};
use axum::middleware::map_request;

/// Wraps the routes, so that they never see the base path.
pub(super) fn under(base: &str, routes: Router) -> Router {
    if base.is_empty() {
        return routes;
    }
    let base = base.to_owned();
    let strip = move |request: Request| std::future::ready(without(&base, request));
    Router::new().fallback_service(routes).layer(map_request(strip))
}

fn without(base: &str, mut request: Request) -> Request {
    let asked = request.uri().path_and_query().map_or("", |it| it.as_str());
    let rest = asked.strip_prefix(base).and_then(|rest| match rest.chars().next() {
        Some('/') => rest.parse().ok(),
        Some('?') | None => format!("/{rest}").parse().ok(),
        Some(_) => None,
    });
    if let Some(uri) = rest {
        *request.uri_mut() = uri;
        // The inner router sets it again. The audit log takes its subjects from it.
        request.extensions_mut().remove::<OriginalUri>();
    }
    request
}
