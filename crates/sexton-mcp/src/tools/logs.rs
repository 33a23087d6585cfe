//! Reading a run's log a page at a time.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, Task};
use crate::reply::{self, TEXT_PAGE, filled, items};
use crate::{Api, Call};

const CHUNKS_IN_A_PAGE: usize = 200;
/// How far the end of a log is looked for, in pages of the API.
const MOST_PAGES: usize = 100;

/// Read what a run's steps have printed: by default the end of it. While the run goes on, `next`
/// gives what is printed later.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadLogs {
    run: i64,
    /// Only this step's log.
    step: Option<String>,
    /// With `step`: only the item with this index.
    item: Option<u32>,
    /// `start` for the beginning, or a reply's `next`.
    cursor: Option<String>,
}

impl ReadLogs {
    /// One of the API's pages as text, and the API's cursor after it.
    async fn page(&self, api: &dyn Api, after: &str) -> Result<(String, Option<String>), crate::Failure> {
        let query = json!({ "step": self.step, "item": self.item, "limit": CHUNKS_IN_A_PAGE, "cursor": after });
        let page = api.send(Call::get(&["runs", &self.run.to_string(), "logs"]).query(query)).await?;
        Ok((render(items(&page["items"])), page["next"].as_str().map(str::to_owned)))
    }

    async fn end(&self, api: &dyn Api) -> Reply {
        let (mut log, mut next, mut left_out) = (String::new(), Some(String::new()), 0);
        let mut is_at_end = false;
        for _ in 0..MOST_PAGES {
            let (text, after) = self.page(api, next.as_deref().unwrap_or_default()).await?;
            log += &text;
            let excess = log.ceil_char_boundary(log.len().saturating_sub(TEXT_PAGE));
            log.drain(..excess);
            (left_out, next) = (left_out + excess, after);
            is_at_end = next.is_none() || text.is_empty();
            if is_at_end {
                break;
            }
        }
        Ok(filled(json!({
            "earlier_bytes": (left_out > 0).then_some(left_out),
            "log": log,
            "note": (!is_at_end).then_some("The log goes on; name a `step` or an `item`."),
            "next": next.map(|after| format!("0:{after}")),
        })))
    }
}

impl Task for ReadLogs {
    async fn run(self, api: &dyn Api) -> Reply {
        // A cursor is a place within one of the API's pages, which may be far too long for a reply.
        let (from, after) = match self.cursor.as_deref() {
            None | Some("") => return self.end(api).await,
            Some("start") => ("0", ""),
            Some(cursor) => cursor.split_once(':').unwrap_or((cursor, "")),
        };
        let from = reply::offset(Some(from))?;
        let (text, next) = self.page(api, after).await?;
        let (log, next) = match reply::text_page(&text, from) {
            (log, Some(rest)) => (log, Some(format!("{rest}:{after}"))),
            (log, None) => (log, next.map(|after| format!("0:{after}"))),
        };
        Ok(filled(json!({ "log": log, "next": next })))
    }
}

/// Joins chunks, with a heading wherever another execution begins to print.
fn render(chunks: &[Value]) -> String {
    let mut text = String::new();
    let is_same = |a: &Value, b: &Value| ["step", "item", "execution"].iter().all(|key| a[key] == b[key]);
    for chunks in chunks.chunk_by(is_same) {
        let (first, step) = (&chunks[0], chunks[0]["step"].as_str().unwrap_or_default());
        let item = first["item"].as_u64().map(|item| format!(", item {item}")).unwrap_or_default();
        let _ = writeln!(text, "\n--- {step}{item}, execution {} ---", first["execution"]);
        text.extend(chunks.iter().filter_map(|chunk| chunk["text"].as_str()));
    }
    text
}
