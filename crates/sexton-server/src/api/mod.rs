//! The REST API. Each module has the routes of one topic, from which the OpenAPI document is made.

mod caller;
mod error;
mod extract;
mod list;
pub mod runs;
pub mod triggers;
pub mod windows;
pub mod workflows;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::get;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

pub use self::caller::{Admin, Caller, Editor, Role, Viewer};
pub use self::error::{ApiError, ProblemDetails};
pub(crate) use self::extract::{Body, Document, Path, Query};
pub use self::list::{List, Paging};
use crate::app::App;

pub const PREFIX: &str = "/api/v1";

pub(crate) type Routes = OpenApiRouter<App>;
/// What a handler answers with.
pub(crate) type Reply<T> = Result<axum::Json<T>, ApiError>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Sexton", description = "A workflow scheduler that knows the calendar."),
    servers((url = "/api/v1")),
    security(("token" = [])),
    components(schemas(ProblemDetails))
)]
struct Description;

fn routes() -> Routes {
    Routes::with_openapi(Description::openapi())
        .merge(workflows::routes())
        .merge(windows::routes())
        .merge(triggers::routes())
        .merge(runs::routes())
}

/// The OpenAPI document.
pub fn describe() -> utoipa::openapi::OpenApi {
    let mut document = routes().into_openapi();
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", scheme);
    let content = Content::new(Some(Ref::from_schema_name("ProblemDetails")));
    let problem = ResponseBuilder::new()
        .description("What went wrong.")
        .content(error::MEDIA_TYPE, content)
        .build();
    for item in document.paths.paths.values_mut() {
        let operations =
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".into(), problem.clone().into());
        }
    }
    document
}

pub(crate) fn router(app: App) -> Router {
    let api = Router::from(routes())
        .route("/openapi.json", get(async || axum::Json(describe())))
        .fallback(async || ApiError::not_found("there is no such route; see /api/v1/openapi.json"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this route has no such method")
        });
    Router::new()
        .nest(PREFIX, api)
        .route("/healthz", get(health))
        .layer(DefaultBodyLimit::max(extract::MOST_BODY_BYTES))
        .with_state(app)
}

async fn health(State(app): State<App>) -> Result<&'static str, ApiError> {
    if app.scheduler.is_alive() {
        Ok("ok\n")
    } else {
        Err(ApiError::unavailable("the scheduler is not making progress"))
    }
}
