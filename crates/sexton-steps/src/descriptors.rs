//! Budgets this process's file descriptors, so that a step waits for one instead of failing.
//!
//! - Half of the limit, up to 128, is set aside for the database, the outbox and short-lived files.
//! - Steps and the API's connections [`reserve`] from the rest before they open anything, first
//!   come first served.
//! - Idle HTTP connections cannot be counted, so under a low limit none is kept ([`http_client`]).
//! - An open can still fail, as when the whole system has run out. The step then waits and tries
//!   again ([`retry_open`], [`back_off`]).

use std::fmt::Display;
use std::io;
use std::sync::{LazyLock, Once};
use std::time::Duration;

use nix::libc::{EBUSY, EMFILE, ENFILE};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

/// What each step reserves: a command's spool, the socket to its keeper, and a file that it reads.
/// An HTTP request needs no more.
pub(crate) const PER_STEP: u32 = 3;
pub(crate) const RETRY: Duration = Duration::from_millis(50);

struct Budget {
    /// The soft limit that this process was started with.
    original: u64,
    limit: usize,
    shared: usize,
    free: Semaphore,
}

/// The first use raises the soft limit as far as it goes.
static BUDGET: LazyLock<Budget> = LazyLock::new(|| {
    const MOST: u64 = 1 << 20;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).expect("every Unix has this limit");
    // macOS reports no hard limit, and then refuses more than 10,240.
    let mut wanted = [MOST, 10_240].into_iter().map(|limit| hard.min(limit));
    let raised =
        wanted.find(|it| *it <= soft || setrlimit(Resource::RLIMIT_NOFILE, *it, hard).is_ok());
    let limit = raised.unwrap_or(soft).max(soft).min(MOST) as usize;
    let shared = (limit - (limit / 2).min(128)).max(2 * PER_STEP as usize);
    Budget { original: soft, limit, shared, free: Semaphore::new(shared) }
});

/// The soft limit that commands get.
pub(crate) fn original_limit() -> u64 {
    BUDGET.original
}

/// The client for steps. It keeps idle connections only if the limit is so high that they could
/// not crowd out the database and the outbox in the seconds for which they are kept.
pub(crate) fn http_client() -> sexton_net::Client {
    const LOW_LIMIT: usize = 4096;
    match BUDGET.limit {
        ..=LOW_LIMIT => sexton_net::Client::without_keep_alive(),
        _ => sexton_net::Client::default(),
    }
}

/// How many commands may be starting at once. Each holds its keeper's descriptors too until then,
/// which is more than it reserved.
pub(crate) fn most_starting() -> usize {
    (BUDGET.limit / 128).clamp(1, 256)
}

/// Caps the number of workers at what the limit leaves room for, and logs a warning if that is
/// fewer.
pub fn usable_workers(workers: usize) -> usize {
    let Budget { limit, shared, .. } = *BUDGET;
    // An eighth stays free for the API's connections.
    let most = (shared - shared / 8) / PER_STEP as usize;
    if workers > most {
        tracing::warn!(
            "the limit of {limit} open files leaves room for {most} steps at once, not {workers}; \
             the others wait. Raise it with `ulimit -n` or systemd's `LimitNOFILE`"
        );
    }
    workers.min(most)
}

/// Waits until `count` descriptors are free. They count as used until the permit is dropped.
pub async fn reserve(count: u32) -> SemaphorePermit<'static> {
    BUDGET.free.acquire_many(count).await.expect("it is never closed")
}

/// Whether an error says that this process, or the whole system, has no descriptor left.
pub(crate) fn ran_out(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(EMFILE | ENFILE))
}

/// Whether a request failed before anything was sent, because no descriptor was free.
pub(crate) fn ran_out_connecting(error: &sexton_net::Error) -> bool {
    !error.was_sent
        && match error.os_error {
            // glibc's name lookup can report the shortage as `EBUSY`.
            Some(code) => matches!(code, EMFILE | ENFILE | EBUSY),
            // Loading the TLS roots hides the cause, so check whether there is a shortage now.
            None => io::pipe().is_err_and(|error| ran_out(&error)),
        }
}

/// Calls `open` again until it no longer fails for lack of a descriptor.
pub(crate) async fn retry_open<T>(mut open: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match open() {
            Err(error) if ran_out(&error) => back_off(error).await,
            opened => return opened,
        }
    }
}

/// Sleeps before the next try at getting a descriptor. Only the process's first wait is logged.
pub(crate) async fn back_off(error: impl Display) {
    static LOGGED: Once = Once::new();
    LOGGED.call_once(|| tracing::warn!("steps are waiting for file descriptors: {error}"));
    tokio::time::sleep(RETRY).await;
}
