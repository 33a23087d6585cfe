//! Runs read-only requests in the lanes of [`crate::lanes`], so that they cannot delay writes.

use std::sync::atomic::AtomicBool;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sexton_store::Db;

use crate::app::AppState;
use crate::error::Error;
use crate::lanes;

/// Middleware that runs the blocking work of a `GET` in the read lane.
pub(super) async fn assign(request: Request, next: Next) -> Response {
    if request.method().is_safe() {
        lanes::in_read_lane(next.run(request)).await
    } else {
        next.run(request).await
    }
}

impl AppState {
    /// Computes a response in the preview lane, and serializes it there too, as it may be large.
    /// The flag is set once the client has left.
    pub(super) async fn preview<T: IntoResponse>(
        &self,
        work: impl FnOnce(&mut Db, &AtomicBool) -> Result<T, Error> + Send + 'static,
    ) -> Result<Response, Error> {
        lanes::preview(&self.store, |db, abandoned| Ok(work(db, abandoned)?.into_response())).await
    }
}
