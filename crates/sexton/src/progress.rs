//! Runs many requests at once, and shows their progress on the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::Result;

/// How many requests are sent at once. Those that arrive together share one commit.
const AT_ONCE: usize = 16;

/// A progress line. It is shown only on a terminal, and is erased when dropped.
pub struct Progress(pub &'static str);

impl Progress {
    pub fn show(&self, done: u64, all: u64) {
        Self::write(&format!("{} {done} of {all}", self.0));
    }

    fn write(text: &str) {
        if io::stderr().is_terminal() {
            let _ = io::stderr().write_all(format!("\r\x1b[K{text}").as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        Self::write("");
    }
}

/// Does `work` for each item, several at a time, and returns the results in the items' order. No
/// new item is started after an error, so put an error that concerns only one item inside `R`.
pub fn each<T: Sync, R: Send>(
    doing: &'static str,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Vec<Result<R>> {
    let (progress, results) = (Progress(doing), Mutex::new(Vec::new()));
    let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let worker = || {
        while !failed.load(Relaxed) {
            let position = next.fetch_add(1, Relaxed);
            let Some(result) = items.get(position).map(&work) else { return };
            failed.fetch_or(result.is_err(), Relaxed);
            let Ok(mut results) = results.lock() else { return };
            results.push((position, result));
            progress.show(results.len() as u64, items.len() as u64);
        }
    };
    std::thread::scope(|scope| (0..AT_ONCE.min(items.len())).for_each(|_| _ = scope.spawn(worker)));
    let mut results = results.into_inner().unwrap_or_default();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
