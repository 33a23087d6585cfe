//! The connections that are kept open between requests.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::connect::Connection;

/// Shorter than the keep-alive of common servers (2 s and up). A request that meets a closing
/// connection fails, because it cannot safely be sent again.
const IDLE: Duration = Duration::from_millis(1500);
const LANES: usize = 16;
const LONGEST_WAIT: Duration = Duration::from_millis(25);

#[derive(Clone, Default)]
pub(super) struct Pool(Arc<Mutex<HashMap<String, Arc<Origin>>>>);

/// The connections to one scheme, host and port.
pub(super) struct Origin {
    /// The last to have been used is last.
    idle: Mutex<Vec<(Instant, Connection)>>,
    lanes: Semaphore,
}

impl Pool {
    pub fn origin(&self, name: &str) -> Arc<Origin> {
        let mut origins = self.0.lock();
        if let Some(origin) = origins.get(name) {
            return origin.clone();
        }
        let origin = Arc::new(Origin { idle: Mutex::default(), lanes: Semaphore::new(LANES) });
        origins.insert(name.to_owned(), origin.clone());
        tokio::spawn(self.clone().tend(name.to_owned()));
        origin
    }

    /// Closes an origin's idle connections, and forgets it once nobody uses it.
    async fn tend(self, name: String) {
        loop {
            tokio::time::sleep(IDLE).await;
            let mut origins = self.0.lock();
            let Some(origin) = origins.get(&name) else { return };
            origin.idle.lock().retain(|(since, _)| since.elapsed() < IDLE);
            if Arc::strong_count(origin) == 1 && origin.idle.lock().is_empty() {
                return drop(origins.remove(&name));
            }
        }
    }
}

impl Origin {
    /// Lets a burst share a few connections, where each request would otherwise open its own. It
    /// limits nothing: a request that finds them all busy for a moment goes ahead anyway.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        tokio::time::timeout(LONGEST_WAIT, self.lanes.acquire()).await.ok()?.ok()
    }

    /// A connection that is not known to have been closed.
    pub fn take(&self) -> Option<Connection> {
        loop {
            let (since, mut connection) = self.idle.lock().pop()?;
            let mut is_open = || connection.driver.as_mut().now_or_never().is_none();
            if since.elapsed() < IDLE && is_open() && connection.sender.is_ready() {
                return Some(connection);
            }
        }
    }

    pub fn put(&self, connection: Connection) {
        self.idle.lock().push((Instant::now(), connection));
    }
}
