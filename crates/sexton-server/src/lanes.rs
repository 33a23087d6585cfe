//! Keeps slow requests from holding up webhooks, commands, sign-ins and steps.
//!
//! Lists and previews run in a [`Lane`]: a limited number of threads, and a limited share of the
//! database's connections. Work that waits for its lane holds no thread. When a client leaves, its
//! request's future is dropped, which tells the work to stop.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sexton_store::{Db, Lane, Store};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use crate::error::Error;

const LONGEST_WAIT: Duration = Duration::from_secs(30);

static READ_THREADS: Semaphore = Semaphore::const_new(32);
static PREVIEW_THREADS: Semaphore = Semaphore::const_new(32);

tokio::task_local! {
    /// Present inside [`in_read_lane`].
    static IN_READ_LANE: ();
}

/// Runs a future whose calls to [`blocking`] and [`read`] wait for the read lane.
pub async fn in_read_lane<T>(work: impl Future<Output = T>) -> T {
    IN_READ_LANE.scope((), work).await
}

fn is_in_read_lane() -> bool {
    IN_READ_LANE.try_with(|()| ()).is_ok()
}

/// Sets its flag when dropped. The future that waits for the work holds it, so the flag tells the
/// work that nobody waits any more.
#[derive(Default)]
struct AbandonOnDrop(Arc<AtomicBool>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Waits for a place, but not for long.
pub async fn admit(threads: &'static Semaphore) -> Result<SemaphorePermit<'static>, Error> {
    let busy = |_| Error::unavailable("the server is busy with other reads; try again");
    let permit = tokio::time::timeout(LONGEST_WAIT, threads.acquire()).await.map_err(busy)?;
    permit.map_err(Error::internal)
}

/// Runs blocking work at once, outside any lane.
pub async fn at_once<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let value = spawn_blocking(Box::new(|| Ok(Box::new(work()?)))).await?;
    Ok(*value.downcast().expect("it is what the work has returned"))
}

type AnyValue = Result<Box<dyn Any + Send>, Error>;

/// Not generic, or each of some hundred callers would get its own copy of tokio's tasks.
async fn spawn_blocking(work: Box<dyn FnOnce() -> AnyValue + Send>) -> AnyValue {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

/// Runs blocking work, such as parsing a large document, off the async threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let permit = if is_in_read_lane() { Some(admit(&READ_THREADS).await?) } else { None };
    at_once(move || (work(), permit).0).await
}

/// Reads the database: through the read lane inside [`in_read_lane`], and otherwise at once.
pub async fn read<T: Send + 'static>(
    store: &Arc<Store>,
    work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    if !is_in_read_lane() {
        return read_at_once(store, work).await;
    }
    let abandon = AbandonOnDrop::default();
    let mut db = store.reader(Lane::Reads, abandon.0.clone());
    blocking(move || work(&mut db)).await
}

/// Reads the database outside any lane, for a short read that must not wait behind lists.
pub async fn read_at_once<T: Send + 'static>(
    store: &Arc<Store>,
    work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let store = store.clone();
    at_once(move || store.read(work)).await
}

/// Runs work that may take long on a thread of low priority, in the preview lane. The flag that
/// `work` gets is set once the caller has stopped waiting.
pub async fn preview<T: Send + 'static>(
    store: &Arc<Store>,
    work: impl FnOnce(&mut Db, &AtomicBool) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let (permit, abandon) = (admit(&PREVIEW_THREADS).await?, AbandonOnDrop::default());
    let (abandoned, (answer, answered)) = (abandon.0.clone(), oneshot::channel());
    let mut db = store.reader(Lane::Previews, abandoned.clone());
    // A thread cannot raise its priority again, so a pool's thread will not do.
    let thread = std::thread::Builder::new().name("preview".into()).spawn(move || {
        let _permit = permit;
        // On other systems `nice` applies to the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(10);
        let _ = answer.send(work(&mut db, &abandoned));
    });
    thread.map_err(Error::internal)?;
    answered.await.map_err(|_| Error::internal("a preview panicked"))?
}

/// Ends a long [`preview`] once its caller has stopped waiting.
pub fn require_wanted(abandoned: &AtomicBool) -> Result<(), Error> {
    match abandoned.load(Ordering::Relaxed) {
        true => Err(Error::unavailable("nobody waits for the answer")),
        false => Ok(()),
    }
}
