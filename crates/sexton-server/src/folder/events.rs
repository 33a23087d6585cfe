//! The operating system's events about changes in the folder.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use sexton_workflow::{Listing, is_workflow_file};
use tokio::sync::Notify;

/// A device and an inode.
pub type Inode = (u64, u64);

pub fn inode(path: &Path) -> Option<Inode> {
    path.metadata().ok().map(|meta| (meta.dev(), meta.ino()))
}

/// Watches each folder by its real path. Swapping a symbolic link sends no event to the old
/// folder's watch, so the links' targets are compared too.
#[derive(Default)]
pub struct Events {
    watcher: Option<RecommendedWatcher>,
    watched: HashMap<PathBuf, Option<Inode>>,
    /// The folder and the links in it, each with its target at the last listing.
    targets: Vec<(PathBuf, Option<Inode>)>,
    state: Arc<Mutex<EventState>>,
    has_warned: bool,
}

#[derive(Default)]
struct EventState {
    /// Files that have been written to, and not closed since.
    unclosed: HashSet<PathBuf>,
    /// Something was moved or removed, which may have ended a watch.
    reshaped: bool,
    /// The real paths of the files that workflows list under `files`.
    listed: HashSet<PathBuf>,
}

impl EventState {
    fn is_followed(&self, path: &Path) -> bool {
        is_workflow_file(path) || self.listed.contains(path)
    }

    /// Records an event. Returns whether the folder needs another scan.
    fn record(&mut self, event: Event) -> bool {
        if event.need_rescan() {
            (self.unclosed, self.reshaped) = (HashSet::new(), true);
            return true;
        }
        let file = event.paths.first().filter(|path| self.is_followed(path));
        match event.kind {
            EventKind::Modify(ModifyKind::Data(_)) => {
                // Only Linux also tells when a file is closed.
                self.unclosed.extend(file.filter(|_| cfg!(target_os = "linux")).cloned());
                file.is_some()
            }
            EventKind::Access(AccessKind::Close(AccessMode::Write)) => {
                file.is_some_and(|file| self.unclosed.remove(file))
            }
            EventKind::Access(_) => false,
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)) => {
                self.unclosed.retain(|file| !event.paths.iter().any(|path| file.starts_with(path)));
                self.reshaped = true;
                true
            }
            _ => true,
        }
    }
}

impl Events {
    pub fn new(changed: Arc<Notify>) -> Self {
        let mut events = Self::default();
        let state = events.state.clone();
        let handler = move |event: notify::Result<Event>| {
            if event.ok().is_none_or(|event| state.lock().record(event)) {
                changed.notify_one();
            }
        };
        events.watcher = notify::recommended_watcher(handler).inspect_err(warn).ok();
        events
    }

    /// Lists a folder. Each subfolder is watched before it is read, so no change is missed in
    /// between.
    pub fn list(&mut self, folder: &Path) -> std::io::Result<Listing> {
        let reshaped = std::mem::take(&mut self.state.lock().reshaped);
        let before = std::mem::take(&mut self.watched);
        self.targets = vec![(folder.to_owned(), inode(folder))];
        let mut enter = |real: &Path| {
            let now = inode(real);
            if self.watched.insert(real.to_owned(), now).is_none()
                && (reshaped || before.get(real) != Some(&now))
                && let Some(watcher) = &mut self.watcher
                && let Err(error) = watcher.watch(real, RecursiveMode::NonRecursive)
                && real.read_dir().is_ok()
                && !std::mem::replace(&mut self.has_warned, true)
            {
                warn(&error);
            }
        };
        let listing = Listing::of(folder, &mut enter);
        for link in listing.iter().flat_map(|listing| &listing.links) {
            self.targets.push((link.clone(), inode(link)));
            // Events for a linked file come from its target's folder, so watch that too.
            if is_workflow_file(link)
                && let Ok(real) = link.canonicalize()
            {
                real.parent().into_iter().for_each(&mut enter);
            }
        }
        for left in before.keys().filter(|path| !self.watched.contains_key(*path)) {
            // This fails, harmlessly, if the watch has already ended with its folder.
            let _ = self.watcher.as_mut().map(|watcher| watcher.unwatch(left));
        }
        listing
    }

    /// Sets the files, besides the workflows' own, whose writes count as changes.
    pub fn follow(&self, real_paths: HashSet<PathBuf>) {
        self.state.lock().listed = real_paths;
    }

    pub fn follow_too(&self, real_paths: Vec<PathBuf>) {
        self.state.lock().listed.extend(real_paths);
    }

    pub fn is_followed(&self, path: &Path) -> bool {
        self.state.lock().is_followed(path)
    }

    /// Whether the folder or a link in it leads elsewhere than when it was listed.
    pub fn is_swapped(&self) -> bool {
        self.targets.iter().any(|(path, target)| inode(path) != *target)
    }

    /// The files that somebody has written to and not closed.
    pub fn unclosed(&self) -> Vec<Inode> {
        let paths = self.state.lock().unclosed.clone();
        let found = paths.iter().filter_map(|path| path.metadata().ok());
        // Setting a file's time is reported as a write too, but then `mtime` differs from `ctime`.
        let written =
            found.filter(|it| (it.mtime(), it.mtime_nsec()) == (it.ctime(), it.ctime_nsec()));
        written.map(|meta| (meta.dev(), meta.ino())).collect()
    }
}

fn warn(error: &notify::Error) {
    tracing::warn!("the folder cannot be watched, so changes are noticed only by polling: {error}");
}
