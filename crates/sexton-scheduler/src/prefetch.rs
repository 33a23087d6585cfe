//! Loads workflows shortly before they are due, on a thread of its own, so that a pass need not.
//!
//! It only saves time. A prefetched copy is checked under the row's lock like any other. A workflow
//! that it fails to load is loaded by the pass, which reports the cause.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use sexton_core::WorkflowId;
use sexton_store::{Db, Result, Store};

use crate::cache::Entry;

/// How long before they are due workflows are loaded.
const AHEAD: SignedDuration = SignedDuration::from_secs(3);
const MAX_READY: usize = 4_000;
const AT_ONCE: usize = 256;

/// A workflow's wake-up and id, by which due workflows are ordered.
pub(crate) type Place = (Timestamp, WorkflowId);
type Ready = Mutex<BTreeMap<Place, Box<Entry>>>;

pub(crate) struct Prefetcher {
    /// Each request names the time up to which to load.
    requests: Sender<Timestamp>,
    ready: Arc<Ready>,
    /// When the last request was sent, and how many workflows have been decided since.
    sent: Option<Timestamp>,
    passed: usize,
    /// Whether it goes on during a burst. That pays only on PostgreSQL, where a pass waits for reads:
    /// a copy that is made on another core costs about as much to fetch as one from SQLite.
    keeps_pace: bool,
}

impl Prefetcher {
    pub fn start(store: &Arc<Store>) -> Self {
        let ((requests, received), ready) = (mpsc::channel(), Arc::<Ready>::default());
        let (weak, loaded) = (Arc::downgrade(store), ready.clone());
        let thread = std::thread::Builder::new().name("prefetcher".into());
        // Without the thread, requests go nowhere.
        let _ = thread.spawn(move || serve(&received, &weak, &loaded));
        Self { requests, ready, sent: None, passed: 0, keeps_pace: store.is_shared() }
    }

    pub fn ready(&self) -> usize {
        self.ready.lock().len()
    }

    /// Asks the thread to load more, if that is due. `soonest` is the first wake-up of any workflow.
    pub fn keep_ahead(&mut self, soonest: Option<Timestamp>, now: Timestamp) {
        let is_stale = |sent| now.duration_since(sent).abs() >= AHEAD / 3;
        if soonest.is_some_and(|due| due < now + AHEAD)
            && ((self.keeps_pace && self.passed >= AT_ONCE) || self.sent.is_none_or(is_stale))
        {
            (self.sent, self.passed) = (Some(now), 0);
            let _ = self.requests.send(now + AHEAD);
        }
    }

    /// Removes and returns the copies up to the place `last`, where a pass has taken `count` due
    /// workflows. Some of the copies may be of workflows that other nodes have taken.
    pub fn take_through(&mut self, last: Place, count: usize) -> BTreeMap<Place, Box<Entry>> {
        self.passed += count;
        let mut ready = self.ready.lock();
        let later = ready.split_off(&(last.0, last.1.saturating_add(1)));
        std::mem::replace(&mut ready, later)
    }
}

fn serve(requests: &Receiver<Timestamp>, store: &Weak<Store>, ready: &Ready) {
    const START: Place = (Timestamp::MIN, 0);
    let mut reached = START;
    for until in requests {
        let Some(store) = store.upgrade() else { return };
        // The clock has stepped back.
        if reached.0 > until {
            reached = START;
        }
        while ready.lock().len() + AT_ONCE <= MAX_READY
            && let Ok(found) = store.read(|db| load_batch(db, reached, until))
        {
            let is_last = found.len() < AT_ONCE;
            reached = found.last().map_or(reached, |(place, _)| *place);
            ready.lock().extend(found.into_iter().filter_map(|(place, it)| Some((place, it?))));
            if is_last {
                break;
            }
        }
    }
}

/// The next workflows that are due, each with `None` if it cannot be read.
fn load_batch(
    db: &mut Db,
    after: Place,
    until: Timestamp,
) -> Result<Vec<(Place, Option<Box<Entry>>)>> {
    let mut found = Vec::new();
    db.load_upcoming_states(after, until, AT_ONCE, |place, state| {
        found.push((place, state.ok().map(Entry::new)));
    })?;
    Ok(found)
}
