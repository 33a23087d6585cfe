//! Searches the logs of many runs, a bounded stretch for each request.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_store::{Db, LogChunk, Page, StoredRun};
use utoipa::{IntoParams, ToSchema};

use super::{RunQuery, step_id};
use crate::api::routing::routes;
use crate::api::{AnyViewer, List, Paging, Query, Routes};
use crate::app::App;
use crate::error::Error;

/// A request ends after the run that reaches either of these.
const MAX_RUNS: usize = 1000;
const MAX_BYTES: usize = 64 << 20;
const MAX_MATCHES_IN_A_RUN: usize = 100;
const LONGEST_TEXT: usize = 200;
/// How much of a long line is shown on each side of the match, in characters.
const CONTEXT: usize = 200;
const CHUNKS_AT_ONCE: usize = 500;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(search_logs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct GrepQuery {
    /// Plain text to find within a line, in any letter case.
    #[param(min_length = 1, max_length = 200)]
    grep: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LogMatches {
    /// By run, newest first.
    pub items: Vec<LogMatch>,
    /// Set if older runs are left to search.
    pub next: Option<String>,
    /// How many runs were searched.
    pub searched: usize,
    /// Those that were searched only in part: they have over 100 matches, or 64 MiB of logs.
    pub partly_searched: Vec<i64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LogMatch {
    pub run: i64,
    pub workflow: String,
    pub step: String,
    pub item: Option<u32>,
    pub stream: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// The line, or of a long one the part around the match.
    pub line: String,
}

/// Find the lines in runs' logs that have some text.
///
/// One request searches up to 1,000 runs and about 64 MiB, and ends with the run that brings it to
/// `limit` lines. Go on with `next`, also if it has found nothing.
#[utoipa::path(get, path = "/logs", tag = "runs", params(GrepQuery, RunQuery, Paging), responses((status = OK, body = LogMatches)))]
async fn search_logs(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(GrepQuery { grep }): Query<GrepQuery>,
    Query(query): Query<RunQuery>,
    Query(paging): Query<Paging>,
) -> Result<Response, Error> {
    if !(1..=LONGEST_TEXT).contains(&grep.chars().count()) || grep.contains('\n') {
        return Err(Error::invalid(
            "grep",
            format!("expected one line of 1 to {LONGEST_TEXT} characters"),
        ));
    }
    let pattern = regex::RegexBuilder::new(&regex::escape(&grep)).case_insensitive(true).build();
    let (pattern, filter, (after, limit)) =
        (pattern.map_err(Error::internal)?, query.filter(&caller)?, paging.read()?);
    app.preview(move |db, _| {
        let Page { items: runs, mut next } = db.runs(&filter, after, MAX_RUNS)?;
        let mut search = Search { pattern, matches: Vec::new(), bytes: 0 };
        let (mut searched, mut partly_searched) = (0, Vec::new());
        for stored in &runs {
            if stored.run.started_at.is_some() && !search.run(db, stored)? {
                partly_searched.push(stored.run.id);
            }
            searched += 1;
            if searched < runs.len() && (search.matches.len() >= limit || search.bytes >= MAX_BYTES)
            {
                next = Some((stored.run.scheduled_for, stored.run.id));
                break;
            }
        }
        let List { items, next } = List::page(Page { items: search.matches, next });
        Ok(Json(LogMatches { items, next, searched, partly_searched }))
    })
    .await
}

struct Search {
    pattern: regex::Regex,
    matches: Vec<LogMatch>,
    bytes: usize,
}

impl Search {
    /// Returns whether it has searched the whole of the run's log.
    fn run(&mut self, db: &mut Db, stored: &StoredRun) -> Result<bool, Error> {
        let (first_match, first_byte, mut after) = (self.matches.len(), self.bytes, 0);
        // A chunk may end in the middle of a line, and chunks of other streams may follow it.
        let mut unended: BTreeMap<_, LogChunk> = BTreeMap::new();
        loop {
            let chunks = db.logs(stored.run.id, None, after, CHUNKS_AT_ONCE)?;
            let is_last = chunks.len() < CHUNKS_AT_ONCE;
            for (id, mut chunk) in chunks {
                (after, self.bytes) = (id, self.bytes + chunk.text.len());
                let stream = (chunk.execution, chunk.stream.clone());
                // Measured before the join, so that a very long line is not scanned at each chunk.
                let rest_bytes = chunk.text.rfind('\n').map(|end| chunk.text.len() - end - 1);
                if let Some(mut start) = unended.remove(&stream) {
                    start.text += &chunk.text;
                    chunk.text = start.text;
                }
                let rest = match rest_bytes {
                    Some(bytes) => chunk.text.split_off(chunk.text.len() - bytes),
                    None => std::mem::take(&mut chunk.text),
                };
                self.find_in(stored, &chunk);
                unended.extend(
                    (!rest.is_empty()).then_some((stream, LogChunk { text: rest, ..chunk })),
                );
                if self.matches.len() > first_match + MAX_MATCHES_IN_A_RUN
                    || self.bytes > first_byte + MAX_BYTES
                {
                    self.matches.truncate(first_match + MAX_MATCHES_IN_A_RUN);
                    return Ok(false);
                }
            }
            if is_last {
                unended.values().for_each(|chunk| self.find_in(stored, chunk));
                return Ok(true);
            }
        }
    }

    fn find_in(&mut self, stored: &StoredRun, chunk: &LogChunk) {
        if !self.pattern.is_match(&chunk.text) {
            return;
        }
        let found = chunk.text.lines().filter_map(|line| Some((line, self.pattern.find(line)?)));
        for (line, found) in found.take(MAX_MATCHES_IN_A_RUN + 1) {
            let start =
                line[..found.start()].char_indices().nth_back(CONTEXT).map_or(0, |(at, _)| at);
            let shown = sexton_net::shorten(&line[start..], 2 * CONTEXT + LONGEST_TEXT);
            self.matches.push(LogMatch {
                run: stored.run.id,
                workflow: stored.workflow.state.name.clone(),
                step: step_id(stored, chunk.execution.step),
                item: chunk.execution.item,
                stream: chunk.stream.clone(),
                at: chunk.at,
                line: if start > 0 { format!("…{shown}") } else { shown },
            });
        }
    }
}
