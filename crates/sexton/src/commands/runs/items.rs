//! The items of a step with `for_each`.

use sexton_core::{ItemCounts, ItemView, RunId};

use super::detail::excerpt;
use crate::client::{Call, Client};
use crate::status::{self, Tone};
use crate::{local_time, output};

pub fn call<'a>(client: &'a Client, run: RunId, step: &str) -> Call<'a> {
    client.get(&["runs", &run.to_string(), "steps", step, "items"])
}

pub fn table(items: &[ItemView]) -> String {
    let row = |it: &ItemView| {
        let took =
            it.tries.last().and_then(|last| status::took(Some(last.started_at), last.ended_at));
        let waits = it.wait.as_ref().map(|wait| format!("waits for {}", wait.what));
        let retries = it.retries_at.map(|at| format!("next try {}", local_time::relative(at)));
        let notes: Vec<_> = [it.message.clone(), waits, retries].into_iter().flatten().collect();
        let (index, status, tries) =
            (it.index.to_string(), it.status.to_string(), it.executions.to_string());
        let took = took.unwrap_or("-".into());
        (Tone::from(it.status), [index, status, excerpt(&it.item), tries, took, notes.join("; ")])
    };
    let header = ["INDEX", "STATUS", "ITEM", "TRIES", "TOOK", "NOTE"];
    output::status_table(header, items.iter().map(row))
}

/// `40 items: 37 done, 3 failed`.
pub fn tally(counts: &ItemCounts) -> String {
    let ItemCounts { total, pending, active, done, failed } = *counts;
    let parts = [(done, "done"), (failed, "failed"), (active, "active"), (pending, "pending")];
    let parts = parts.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = parts.map(|(count, word)| format!("{count} {word}")).collect();
    let total = output::count(total as usize, "item");
    if parts.is_empty() { total } else { format!("{total}: {}", parts.join(", ")) }
}
