//! Keeps heavy work from holding up the other steps on an async thread. Work on files goes to
//! another thread ([`blocking`]). For computing ([`run`]):
//!
//! - The work stays on its thread, and tokio moves that thread's other tasks to another. The move
//!   costs tens of microseconds, so small work skips it.
//! - The work cannot be interrupted: a stop or a time limit takes effect after it.
//! - On a runtime with one thread there is nowhere to move to, so the other tasks wait.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Less than this is parsed, masked and packed in under a millisecond.
const LARGE_BYTES: usize = 32 << 10;

/// Runs `work` without blocking the thread's other tasks.
pub fn run<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        // `sexton run` has one thread, and no other workflow.
        _ => work(),
    }
}

/// As [`run`], but only if the work's input of `bytes` bytes is large enough to be worth it.
pub fn if_large<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes < LARGE_BYTES { work() } else { run(work) }
}

/// Works on files away from the threads that other steps use.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Limits how many heavy steps of one workflow render their templates at once, so that one
/// workflow's burst cannot take every core.
pub struct RenderLimiter {
    permits_each: usize,
    by_workflow: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl RenderLimiter {
    pub fn new() -> Self {
        let permits_each =
            std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        Self { permits_each, by_workflow: Mutex::default() }
    }

    pub async fn acquire(&self, workflow: &str) -> OwnedSemaphorePermit {
        self.semaphore(workflow).acquire_owned().await.expect("it is never closed")
    }

    fn semaphore(&self, workflow: &str) -> Arc<Semaphore> {
        let mut semaphores = self.by_workflow.lock();
        semaphores.get(workflow).and_then(Weak::upgrade).unwrap_or_else(|| {
            semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
            let semaphore = Arc::new(Semaphore::new(self.permits_each));
            semaphores.insert(workflow.to_owned(), Arc::downgrade(&semaphore));
            semaphore
        })
    }
}
