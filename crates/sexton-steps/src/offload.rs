//! Keeps work that takes much CPU from holding up the other steps on an async thread.
//!
//! The work stays where it is, and the thread's other tasks move to another thread. That costs
//! some tens of microseconds, which small work is spared.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Less than this is parsed, masked and packed in under a millisecond.
const LARGE_BYTES: usize = 32 << 10;

pub fn run<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        // `sexton run` has one thread, and no other workflow.
        _ => work(),
    }
}

/// For work that grows with the size of some data.
pub fn if_large<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes < LARGE_BYTES { work() } else { run(work) }
}

/// Lets each workflow prepare a few heavy steps at once, so that its burst cannot take the
/// machine's cores from everything else.
pub struct Turns {
    each: usize,
    by_workflow: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Turns {
    pub fn new() -> Self {
        let each = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        Self { each, by_workflow: Mutex::default() }
    }

    pub async fn take(&self, workflow: &str) -> OwnedSemaphorePermit {
        self.queue(workflow).acquire_owned().await.expect("it is never closed")
    }

    fn queue(&self, workflow: &str) -> Arc<Semaphore> {
        let mut queues = self.by_workflow.lock().unwrap_or_else(PoisonError::into_inner);
        queues.get(workflow).and_then(Weak::upgrade).unwrap_or_else(|| {
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = Arc::new(Semaphore::new(self.each));
            queues.insert(workflow.to_owned(), Arc::downgrade(&queue));
            queue
        })
    }
}
