//! Serves the dashboard, whose files `build.rs` has built and compressed.

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

use crate::app::App;
use crate::error::Error;

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/dashboard.rs"));

const LEFT_OUT: &str = "This Sexton was built without its dashboard (SEXTON_DASHBOARD=skip).\n\
    The command line and the API work as usual: see /api/v1/docs/.\n";

fn file(name: &str) -> Option<&'static [u8]> {
    FILES.iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
}

/// Answers every path outside the API: with an asset, or with the single page, which picks its view
/// by the URL.
pub(crate) async fn serve(
    State(app): State<App>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Error> {
    let base = app.config.base_path();
    let name = uri.path().trim_start_matches('/');
    // A program that has mistyped a route must get an error, not the page.
    let for_browser = name.is_empty() || lists(&headers, header::ACCEPT, "text/html");
    let found = match method {
        Method::GET | Method::HEAD if name.starts_with("assets/") => asset(name, &headers),
        Method::GET | Method::HEAD if for_browser => Some(page(base)?),
        _ => None,
    };
    found.ok_or_else(|| {
        Error::not_found(format!("there is no such route; the API is at {base}/api/v1"))
    })
}

/// Whether a header such as `Accept` names this choice, and does not refuse it.
fn lists(headers: &HeaderMap, name: header::HeaderName, choice: &str) -> bool {
    let list = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    list.split(',').any(|item| {
        let (name, weight) = item.split_once(';').unwrap_or((item, ""));
        name.trim() == choice && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

fn page(base: &str) -> Result<Response, Error> {
    let Some(html) = file("index.html") else {
        return Ok((StatusCode::NOT_FOUND, LEFT_OUT).into_response());
    };
    // Only styles get the nonce: libraries add some as they run. No script is ever inline.
    let nonce = crate::data::random_hex().map_err(Error::internal)?;
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; \
         img-src 'self' data:; font-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    );
    let headers = [
        ("content-security-policy", policy.as_str()),
        ("content-type", "text/html; charset=utf-8"),
        ("cross-origin-opener-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
    ];
    // The page is served at any depth, so its links to assets cannot stay relative.
    let html = String::from_utf8_lossy(html)
        .replace("STYLE_NONCE", &nonce)
        .replace(r#""./assets/"#, &format!(r#""{base}/assets/"#))
        .replace(r#""base-path" content="""#, &format!(r#""base-path" content="{base}""#));
    Ok((headers, html).into_response())
}

/// Serves an asset. Its name holds a hash of its content, so it may be cached for ever.
fn asset(name: &str, request: &HeaderMap) -> Option<Response> {
    let kind = match name.rsplit_once('.')?.1 {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        "woff2" => "font/woff2",
        _ => return None,
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (header::VARY, "accept-encoding"),
    ];
    let compressed = [("br", "br"), ("gzip", "gz")]
        .into_iter()
        .filter(|(coding, _)| lists(request, header::ACCEPT_ENCODING, coding))
        .find_map(|(coding, ending)| Some((coding, file(&format!("{name}.{ending}"))?)));
    Some(match compressed {
        Some((coding, bytes)) => {
            (headers, [(header::CONTENT_ENCODING, coding)], bytes).into_response()
        }
        None => (headers, file(name)?).into_response(),
    })
}
