//! The process's allocator.

use std::time::Duration;

use mimalloc::MiMalloc;

/// How long freed memory is kept for reuse.
const KEPT_FOR: Duration = Duration::from_millis(500);

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Gives freed memory back to the system from now on. By itself mimalloc does so only when more is
/// freed, so an idle server would keep what its start or its last burst took.
pub fn give_back_freed_memory() -> std::io::Result<()> {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEPT_FOR.as_millis() as _);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_mult, 1);
    let purge = || {
        loop {
            std::thread::sleep(KEPT_FOR);
            mimalloc::collect(false);
        }
    };
    std::thread::Builder::new().name("allocator".into()).spawn(purge).map(drop)
}
