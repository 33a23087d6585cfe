//! The OpenAPI document, and a page for reading it that needs no other host.

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::State;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use serde_json::{Map, Value, json};
use utoipa_swagger_ui::Config;

use super::{PREFIX, Path, describe};
use crate::app::App;
use crate::error::Error;

const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:";

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/openapi.json", get(document))
        .route("/docs", get(async || Redirect::permanent("docs/")))
        .route("/docs/", get(async || file("index.html")))
        .route("/docs/{file}", get(async |Path(name): Path<String>| file(&name)))
}

/// The document as it is published, with each operation's `x-` keys last and sorted. utoipa keeps
/// them in a hash map, whose order would change the text every time.
pub fn openapi_document() -> Value {
    let mut document = json!(describe());
    let paths = document["paths"].as_object_mut().into_iter().flat_map(Map::values_mut);
    let operations = paths.filter_map(Value::as_object_mut).flat_map(Map::values_mut);
    for operation in operations.filter_map(Value::as_object_mut) {
        let mut fields = Vec::from_iter(std::mem::take(operation));
        fields.sort_by_key(|(key, _)| key.starts_with("x-").then(|| key.clone()));
        *operation = Map::from_iter(fields);
    }
    document
}

async fn document(State(app): State<App>) -> impl IntoResponse {
    static DOCUMENT: OnceLock<String> = OnceLock::new();
    let json = DOCUMENT.get_or_init(|| {
        let mut document = openapi_document();
        document["servers"] = json!([{ "url": format!("{}{PREFIX}", app.config.base_path()) }]);
        document.to_string()
    });
    ([(CONTENT_TYPE, "application/json")], json.as_str())
}

fn file(name: &str) -> Result<Response, Error> {
    let config = Config::new(["../openapi.json"]).use_base_layout().validator_url("none");
    let file = utoipa_swagger_ui::serve(name, Arc::new(config)).map_err(Error::internal)?;
    let file = file.ok_or_else(|| Error::not_found("the reference has no such file"))?;
    let headers = [(CONTENT_TYPE, file.content_type.as_str()), (CONTENT_SECURITY_POLICY, POLICY)];
    Ok((headers, file.bytes.into_owned()).into_response())
}
