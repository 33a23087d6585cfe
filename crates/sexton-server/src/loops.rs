//! Keeps the background loops alive.
//!
//! A loop that panics or returns is started again. The health check then fails for a while and
//! names the loop, so a loop that keeps failing cannot go unnoticed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const RESTART_AFTER: Duration = Duration::from_secs(2);
/// The health check fails for this long after a loop's last failure.
const FAILING_FOR: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct Loops {
    /// When each loop last failed, if it ever has.
    failures: Arc<Mutex<BTreeMap<&'static str, Instant>>>,
}

impl Loops {
    /// Runs a loop for as long as the runtime lives. `start` is called again after each failure.
    pub fn supervise<F: Future<Output = ()> + Send + 'static>(
        &self,
        name: &'static str,
        mut start: impl FnMut() -> F + Send + 'static,
    ) {
        let failures = self.failures.clone();
        tokio::spawn(async move {
            loop {
                match tokio::spawn(start()).await {
                    Err(error) if error.is_cancelled() => return,
                    Err(panic) => tracing::error!("the {name} failed, and starts again: {panic}"),
                    Ok(()) => tracing::error!("the {name} stopped, and starts again"),
                }
                failures.lock().insert(name, Instant::now());
                tokio::time::sleep(RESTART_AFTER).await;
            }
        });
    }

    /// Says which loop is failing, if any is.
    pub fn health_problem(&self) -> Option<String> {
        let failures = self.failures.lock();
        let (name, _) = failures.iter().find(|(_, at)| at.elapsed() < FAILING_FOR)?;
        Some(format!("the {name} has failed; the server's log says why"))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[tokio::test]
    async fn a_loop_that_panics_fails_the_health_check_and_starts_again() {
        let (loops, starts) = (Loops::default(), Arc::new(AtomicU32::new(0)));
        let counted = starts.clone();
        loops.supervise("pruner", move || {
            let earlier = counted.fetch_add(1, Ordering::Relaxed);
            async move {
                assert!(earlier > 0, "a fault");
                std::future::pending().await
            }
        });
        while starts.load(Ordering::Relaxed) < 2 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        assert!(loops.health_problem().is_some_and(|why| why.contains("the pruner has failed")));
        loops.failures.lock().values_mut().for_each(|at| *at -= FAILING_FOR);
        assert_eq!(loops.health_problem(), None);
    }
}
