//! Reading a run's log a page at a time.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, Task};
use crate::reply::{self, TEXT_PAGE, filled, items};
use crate::{Api, Call};

const CHUNKS_IN_A_PAGE: usize = 200;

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

impl Task for ReadLogs {
    async fn run(self, api: &dyn Api) -> Reply {
        // A cursor is a place within one of the API's pages, which may be far too long for a reply.
        let place = match self.cursor.as_deref() {
            None => None,
            Some("start") => Some(("0", "")),
            Some(cursor) => Some(cursor.split_once(':').unwrap_or((cursor, ""))),
        };
        let (from, after) = place.unzip();
        let from = reply::offset(from)?;
        let query = json!({
            "step": self.step, "item": self.item, "limit": CHUNKS_IN_A_PAGE, "cursor": after, "tail": place.is_none(),
        });
        let page =
            api.send(Call::get(&["runs", &self.run.to_string(), "logs"]).query(query)).await?;
        let chunks = items(&page["items"]);
        let (text, next_page) = (render(chunks), page["next"].as_str().map(|it| format!("0:{it}")));
        Ok(filled(match after {
            Some(after) => {
                let (log, rest) = reply::text_page(&text, from);
                json!({ "log": log, "next": rest.map(|rest| format!("{rest}:{after}")).or(next_page) })
            }
            None => {
                let from = text.ceil_char_boundary(text.len().saturating_sub(TEXT_PAGE));
                let is_cut = from > 0 || chunks.len() == CHUNKS_IN_A_PAGE;
                let note =
                    is_cut.then_some("This is the end. The cursor `start` gives the beginning.");
                json!({ "note": note, "log": text[from..], "next": next_page })
            }
        }))
    }
}

/// Joins chunks, with a heading wherever another execution begins to print.
fn render(chunks: &[Value]) -> String {
    let mut text = String::new();
    let is_same =
        |a: &Value, b: &Value| ["step", "item", "execution"].iter().all(|key| a[key] == b[key]);
    for chunks in chunks.chunk_by(is_same) {
        let (first, step) = (&chunks[0], chunks[0]["step"].as_str().unwrap_or_default());
        let item = first["item"].as_u64().map(|item| format!(", item {item}")).unwrap_or_default();
        let _ = writeln!(text, "\n--- {step}{item}, execution {} ---", first["execution"]);
        text.extend(chunks.iter().filter_map(|chunk| chunk["text"].as_str()));
    }
    text
}
