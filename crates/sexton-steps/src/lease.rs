//! Stops a node's requests and model calls when its lease lapses, with no help from the scheduler's
//! thread, which may be stuck waiting for the database. Commands have a longer lease of their own.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sexton_core::{Outcome, Report};
use tokio_util::sync::CancellationToken;

pub(crate) struct Lease {
    length: Duration,
    until: Mutex<Instant>,
}

impl Lease {
    /// A lease that has lapsed until it is first renewed.
    pub fn new(length: Duration) -> Self {
        Self { length, until: Mutex::new(Instant::now()) }
    }

    fn until(&self) -> Instant {
        *self.until.lock()
    }

    /// Renews the lease for a pass that began at `began`.
    pub fn renew(&self, began: Instant) {
        *self.until.lock() = began + self.length;
    }

    /// Executes a step within the lease. A command is only begun within it.
    pub async fn cover(
        &self,
        is_command: bool,
        step: impl Future<Output = Report>,
        stop: &CancellationToken,
    ) -> Report {
        // After a freeze or an outage the run may have been given to another node. The next pass
        // either renews the lease or finds that out.
        while self.until() < Instant::now() + self.length / 4 {
            if tokio::time::timeout(Duration::from_millis(20), stop.cancelled()).await.is_ok() {
                return Report { outcome: Outcome::Stopped, usage: None };
            }
        }
        let watch = async {
            while let Some(left) = self.until().checked_duration_since(Instant::now()) {
                tokio::time::sleep(left).await;
            }
            stop.cancel();
            std::future::pending().await
        };
        // The watch comes first, so that a step that was frozen sends nothing more.
        tokio::select! {
            biased;
            never = watch, if !is_command => never,
            report = step => report,
        }
    }
}
