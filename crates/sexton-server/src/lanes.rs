//! Keeps slow requests from holding up webhooks, commands, sign-ins and steps.
//!
//! What a `GET` reads, and every preview, runs in a [`Lane`]: a limited number of threads, and a
//! limited share of the database's connections. Work that waits for its lane holds no thread. When
//! a client leaves, its request's future is dropped, which tells the work to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sexton_store::{Db, Lane};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use crate::app::Shared;
use crate::error::Error;

const LONGEST_WAIT: Duration = Duration::from_secs(30);

static READ_THREADS: Semaphore = Semaphore::const_new(32);
static PREVIEW_THREADS: Semaphore = Semaphore::const_new(32);

tokio::task_local! {
    /// Present while a `GET` is being answered.
    static IN_A_GET: ();
}

/// Middleware that sends the blocking work of a `GET` to the lane for reads.
pub async fn sort(request: Request, next: Next) -> Response {
    if request.method().is_safe() {
        IN_A_GET.scope((), next.run(request)).await
    } else {
        next.run(request).await
    }
}

/// Sets its flag when it is dropped, as it is with the future that waits for the work.
#[derive(Default)]
struct Abandon(Arc<AtomicBool>);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

async fn admit(threads: &'static Semaphore) -> Result<SemaphorePermit<'static>, Error> {
    let busy = |_| Error::unavailable("the server is busy with other reads; try again");
    let permit = tokio::time::timeout(LONGEST_WAIT, threads.acquire()).await.map_err(busy)?;
    permit.map_err(Error::internal)
}

/// Runs blocking work at once, in no lane.
pub async fn at_once<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

impl Shared {
    /// Runs blocking work, such as reading a large document, off the async threads.
    pub async fn blocking<T: Send + 'static>(
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = if is_in_a_get() { Some(admit(&READ_THREADS).await?) } else { None };
        at_once(move || (work(), permit).0).await
    }

    /// Reads the database. For a `GET` that is done in the lane for reads.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if !is_in_a_get() {
            return self.read_at_once(work).await;
        }
        let abandon = Abandon::default();
        let mut db = self.store.reader(Lane::Reads, abandon.0.clone());
        Self::blocking(move || work(&mut db)).await
    }

    /// For a short read that must not wait behind lists, even if a `GET` asks for it.
    pub async fn read_at_once<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let store = self.store.clone();
        at_once(move || store.read(work)).await
    }

    /// Computes and serializes an answer that may take long, on a thread of low priority. The flag
    /// is set once the client has left.
    pub async fn preview<T: IntoResponse>(
        &self,
        work: impl FnOnce(&mut Db, &AtomicBool) -> Result<T, Error> + Send + 'static,
    ) -> Result<Response, Error> {
        let (permit, abandon) = (admit(&PREVIEW_THREADS).await?, Abandon::default());
        let (abandoned, (answer, answered)) = (abandon.0.clone(), oneshot::channel());
        let mut db = self.store.reader(Lane::Previews, abandoned.clone());
        // A thread cannot raise its priority again, so it cannot be one of a pool.
        let thread = std::thread::Builder::new().name("preview".into()).spawn(move || {
            let _permit = permit;
            // Elsewhere this would apply to the whole process.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(10);
            let _ = answer.send(work(&mut db, &abandoned).map(IntoResponse::into_response));
        });
        thread.map_err(Error::internal)?;
        answered.await.map_err(|_| Error::internal("a preview panicked"))?
    }
}

fn is_in_a_get() -> bool {
    IN_A_GET.try_with(|()| ()).is_ok()
}
