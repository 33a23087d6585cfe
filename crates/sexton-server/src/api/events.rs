//! The live event stream. It tells a client what to read again, and never carries the data itself.
//!
//! Invariants:
//! - The first event names every topic, so a client that reconnects misses nothing.
//! - Events are at least [`GAP`] apart, and each sums up all that happened since the last.
//! - The credential is checked before every event, and every [`POLL`] while nothing happens.
//! - A caller who sees only some projects hears nothing of the others, not even that they changed.
//! - The scheduler never waits for a listener. With no listener, nothing here runs.
//!
//! Failure cases:
//! - A listener falls behind the scheduler's news: it reports every topic that a pass can change.
//! - Another node changes something: no news arrives, but polling the database finds it.
//! - The credential is revoked or expires: the stream ends with `signed_out`.
//! - The database cannot check the credential: the stream ends, and the client reconnects.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use serde::Serialize;
use sexton_core::RunId;
use sexton_scheduler::News;
use sexton_store::{Activity, ProjectActivity};
use sexton_workflow::Role;
use tokio::sync::{broadcast, watch};
use tokio::time::{Interval, MissedTickBehavior};
use utoipa::ToSchema;

use super::routing::routes;
use super::{AnyViewer, Caller, Routes};
use crate::app::App;
use crate::error::Error;

/// The least time between two events.
const GAP: Duration = Duration::from_millis(250);
/// How often to check the credential, and to poll for changes made by other nodes.
const POLL: Duration = Duration::from_secs(1);
const MAX_RUNS: usize = 100;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(follow_events))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum EventTopic {
    Runs,
    Logs,
    Workflows,
    Notifications,
    Settings,
}

use EventTopic::*;

const EVERYTHING: [EventTopic; 5] = [Runs, Logs, Workflows, Notifications, Settings];
/// The topics that a scheduler pass can change.
const DECIDED: [EventTopic; 4] = [Runs, Logs, Workflows, Notifications];

/// The data of a `change` event.
#[derive(Serialize, ToSchema)]
pub(super) struct ChangeEvent {
    topics: BTreeSet<EventTopic>,
    /// The ids of the runs that changed or logged; null if there are too many, or they are not
    /// known.
    #[schema(value_type = Option<Vec<i64>>, required)]
    runs: Option<BTreeSet<RunId>>,
}

impl ChangeEvent {
    fn nothing() -> Self {
        Self { topics: BTreeSet::new(), runs: Some(BTreeSet::new()) }
    }

    fn add_any_of(&mut self, topics: &[EventTopic]) {
        self.topics.extend(topics);
        self.runs = None;
    }

    /// Records the changes of one scheduler pass. `None` means that some passes were missed.
    fn add(&mut self, news: Option<Arc<News>>) {
        let Some(news) = news else { return self.add_any_of(&DECIDED) };
        // A pass that changed no run has changed a trigger or a run window.
        let workflows = news.commands || news.notices || news.runs.len() + news.logs.len() == 0;
        let topics = [
            (Runs, !news.runs.is_empty()),
            (Logs, !news.logs.is_empty()),
            (Workflows, workflows),
            (Notifications, news.notices),
        ];
        self.topics.extend(topics.iter().filter(|(_, changed)| *changed).map(|(topic, _)| topic));
        let mut ids = news.runs.iter().map(|run| run.id).chain(news.logs.iter().copied());
        self.runs = self.runs.take().and_then(|mut runs| {
            ids.all(|id| !runs.insert(id) || runs.len() <= MAX_RUNS).then_some(runs)
        });
    }
}

struct Listener {
    app: App,
    caller: Caller,
    news: broadcast::Receiver<Arc<News>>,
    written: watch::Receiver<()>,
    poll: Interval,
    activity: Option<Activity>,
    /// For a caller who sees only some projects: their state at the last look.
    seen: Option<ProjectActivity>,
}

impl Listener {
    /// The next event, and whether more may follow.
    async fn next(&mut self) -> (Event, bool) {
        let mut change = ChangeEvent::nothing();
        loop {
            tokio::select! {
                biased;
                Ok(()) = self.written.changed() => change.add_any_of(&EVERYTHING),
                _ = self.poll.tick() => self.look_at_other_nodes(&mut change).await,
                news = self.news.recv() => change.add(news.ok()),
            }
            for _ in 0..self.news.len().min(1024) {
                match self.news.try_recv() {
                    Err(broadcast::error::TryRecvError::Empty) => break,
                    news => change.add(news.ok()),
                }
            }
            match self.narrow(&mut change).await {
                Ok(true) if change.topics.is_empty() => change = ChangeEvent::nothing(),
                Ok(true) => break,
                Ok(false) => return (Event::default().event("signed_out").data("{}"), false),
                // End the stream. The client reconnects, and is accepted once the credential can be
                // checked.
                Err(_) => return (Event::default().comment("the database does not answer"), false),
            }
        }
        let data = serde_json::to_string(&change).unwrap_or_default();
        (Event::default().event("change").data(data), true)
    }

    /// Keeps of a change what the caller may see. Returns false if they are no longer signed in.
    async fn narrow(&mut self, change: &mut ChangeEvent) -> Result<bool, Error> {
        let Some(rights) = self.app.present_rights(&self.caller).await? else { return Ok(false) };
        let projects = rights.projects(Role::Viewer);
        if rights != *self.caller.rights() {
            change.add_any_of(&EVERYTHING);
            (self.caller.permit.rights, self.seen) = (rights, None);
        }
        if projects.is_all() || change.topics.is_empty() {
            return Ok(true);
        }
        let (before, runs) = (self.seen.take(), change.runs.take());
        let read = self.app.read(move |db| {
            let now = db.project_activity(&projects, before.map(|it| it.audit))?;
            let owners = runs.map(|runs| db.projects_of_runs(&Vec::from_iter(runs))).transpose()?;
            let is_own = |(run, project): (_, String)| projects.contains(&project).then_some(run);
            Ok((now, owners.map(|it| it.into_iter().filter_map(is_own).collect())))
        });
        let (now, runs): (_, Option<BTreeSet<_>>) = read.await?;
        if let Some(before) = before {
            let has_runs = runs.as_ref().map(|runs| !runs.is_empty());
            let has_decided = now.decisions != before.decisions || now.is_audited;
            let has_logs = change.topics.contains(&Logs)
                && has_runs.unwrap_or(has_decided || now.has_started_runs);
            // These follow the database, as a look may see a change whose news is still on its way.
            let topics = [
                (Runs, has_decided || has_runs == Some(true)),
                (Logs, has_logs),
                (Workflows, has_decided),
                (Notifications, now.notifications != before.notifications),
                (Settings, now.is_audited),
            ];
            change.topics = topics.into_iter().filter(|it| it.1).map(|it| it.0).collect();
        }
        (change.runs, self.seen) = (runs, Some(now));
        if change.topics.is_empty() {
            tokio::time::sleep(GAP).await;
        }
        Ok(true)
    }

    async fn look_at_other_nodes(&mut self, change: &mut ChangeEvent) {
        if self.app.store.is_shared()
            && let Ok(now) = self.app.read(|db| Ok(db.activity()?)).await
        {
            match self.activity.replace(now) {
                Some(before) if before == now || before.nodes.max(now.nodes) < 2 => {}
                Some(before) if (before.audit, before.nodes) == (now.audit, now.nodes) => {
                    change.add_any_of(&DECIDED);
                }
                _ => change.add_any_of(&EVERYTHING),
            }
        }
    }
}

/// Follow what changes, as server-sent events.
///
/// The data of each `change` event is a `ChangeEvent`, which says what to fetch again. The first
/// event names every topic. At most four events are sent per second. When the token or session
/// ends, `signed_out` is sent and the stream closes.
#[utoipa::path(get, path = "/events", tag = "events", responses((status = OK, content_type = "text/event-stream", body = String)))]
async fn follow_events(State(app): State<App>, AnyViewer(caller): AnyViewer) -> impl IntoResponse {
    let (news, mut written) = (app.scheduler.subscribe(), app.written.subscribe());
    written.mark_changed();
    let mut poll = tokio::time::interval_at(tokio::time::Instant::now() + POLL, POLL);
    poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut listener = Listener { app, caller, news, written, poll, activity: None, seen: None };
    listener.look_at_other_nodes(&mut ChangeEvent::nothing()).await;
    let events = futures_util::stream::unfold(Some((listener, Duration::ZERO)), |state| async {
        let (mut listener, gap) = state?;
        tokio::time::sleep(gap).await;
        let (event, more) = listener.next().await;
        Some((Ok::<_, Infallible>(event), more.then_some((listener, GAP))))
    });
    // Without this, nginx holds the events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default()))
}
