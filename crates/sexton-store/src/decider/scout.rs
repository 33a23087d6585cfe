//! Loads workflows shortly before their turn, on a thread of its own, so that a pass need not.
//!
//! It only saves time. What it has loaded is checked under the row's lock like any other copy, and
//! whatever it fails to load is loaded by the pass, which reports the cause.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use sexton_core::WorkflowId;

use super::cache::Entry;
use crate::{Db, Result, Store, params};

/// How long before they are due workflows are loaded.
const AHEAD: SignedDuration = SignedDuration::from_secs(3);
const MOST_READY: usize = 4_000;
const AT_ONCE: usize = 256;

/// A workflow's place among those that are due.
pub(super) type Place = (Timestamp, WorkflowId);
type Ready = Mutex<BTreeMap<Place, Box<Entry>>>;

pub(super) struct Prefetcher {
    /// Each says up to when to load.
    orders: Sender<Timestamp>,
    ready: Arc<Ready>,
    /// When it was last sent out, and how many workflows have had their turn since.
    sent: Option<Timestamp>,
    passed: usize,
    /// Whether it goes on during a burst. That pays only where a pass would wait for its reads:
    /// a copy that is made on another core costs about as much to fetch as one from SQLite.
    keeps_pace: bool,
}

impl Prefetcher {
    pub fn start(store: &Arc<Store>) -> Self {
        let ((orders, inbox), ready) = (mpsc::channel(), Arc::<Ready>::default());
        let (weak, shelf) = (Arc::downgrade(store), ready.clone());
        let thread = std::thread::Builder::new().name("scout".into());
        // Without the thread, orders go nowhere.
        let _ = thread.spawn(move || obey(&inbox, &weak, &shelf));
        Self { orders, ready, sent: None, passed: 0, keeps_pace: store.is_shared() }
    }

    /// `soonest` is the first wake-up of any workflow.
    pub fn keep_ahead(&mut self, soonest: Option<Timestamp>, now: Timestamp) {
        let is_stale = |sent| now.duration_since(sent).abs() >= AHEAD / 3;
        if soonest.is_some_and(|due| due < now + AHEAD)
            && ((self.keeps_pace && self.passed >= AT_ONCE) || self.sent.is_none_or(is_stale))
        {
            (self.sent, self.passed) = (Some(now), 0);
            let _ = self.orders.send(now + AHEAD);
        }
    }

    /// Hands over the copies up to the last of `count` workflows whose turn has come. Some may be of
    /// workflows that other nodes have taken.
    pub fn take_through(&mut self, last: Place, count: usize) -> BTreeMap<Place, Box<Entry>> {
        self.passed += count;
        let mut ready = self.ready.lock();
        let later = ready.split_off(&(last.0, last.1.saturating_add(1)));
        std::mem::replace(&mut ready, later)
    }
}

fn obey(orders: &Receiver<Timestamp>, store: &Weak<Store>, ready: &Ready) {
    const START: Place = (Timestamp::MIN, 0);
    let mut reached = START;
    for until in orders {
        let Some(store) = store.upgrade() else { return };
        // The clock has stepped back.
        if reached.0 > until {
            reached = START;
        }
        while ready.lock().len() + AT_ONCE <= MOST_READY
            && let Ok(found) = store.read(|db| next_due(db, reached, until))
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

fn next_due(
    db: &mut Db,
    after: Place,
    until: Timestamp,
) -> Result<Vec<(Place, Option<Box<Entry>>)>> {
    let sql = format!(
        "{} s.wake_at IS NOT NULL AND (s.wake_at, s.id) > ($1, $2) AND s.wake_at <= $3
         ORDER BY s.wake_at, s.id LIMIT {AT_ONCE}",
        Entry::SELECT
    );
    db.all(&sql, &params![after.0, after.1, until], |row| {
        Ok(((row.get(5)?, row.get(0)?), Entry::read(row).ok()))
    })
}
