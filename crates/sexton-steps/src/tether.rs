//! What ties a command's execution to this node, until its end is stored or it is left to another.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use sexton_core::CommandId;
use tokio_util::sync::CancellationToken;

/// Which commands a stopping server leaves running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leave {
    Nothing,
    /// Those on Kubernetes and over SSH.
    Roaming,
    All,
}

pub(crate) struct Tether {
    pub command: CommandId,
    /// Whether it belongs to no machine.
    roams: bool,
    is_findable: AtomicBool,
    /// Locked while the execution tells the host something, so that nothing follows a cut.
    is_cut: Mutex<bool>,
    pub cut: CancellationToken,
}

impl Tether {
    pub fn new(command: CommandId, roams: bool, attaches: bool) -> Self {
        let (is_cut, cut) = Default::default();
        Self { command, roams, is_findable: attaches.into(), is_cut, cut }
    }

    pub fn mark_findable(&self) {
        self.is_findable.store(true, Ordering::Relaxed);
    }

    pub fn can_be_left(&self, leave: Leave) -> bool {
        self.is_findable.load(Ordering::Relaxed)
            && (leave == Leave::All || (leave == Leave::Roaming && self.roams))
    }

    pub fn unless_cut(&self, tell: impl FnOnce()) {
        let is_cut = self.is_cut.lock();
        if !*is_cut {
            tell();
        }
    }

    pub fn cut(&self) {
        *self.is_cut.lock() = true;
        self.cut.cancel();
    }
}
